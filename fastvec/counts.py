"""How often words meet, and the PMI of those counts."""

import math
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from itertools import islice
from numbers import Integral
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ._base import machine, store
from ._base.arrays import SetOnce, frozen
from ._base.checks import InputError, InputTypeError, PathLike, real_number
from ._base.destination import Destination
from ._base.notices import progress_bar
from ._base.schema import COUNT, POSITIVE, Checker, Interval
from ._base.threads import long_running, running, thread_count
from .corpus import as_corpus
from .corpus.corpus import places_of, protect_source
from .corpus.pairs import CsrBlock, block_spans, count_blocks
from .corpus.selection import Selection, frequent_words
from .corpus.tokens import words_digest
from .corpus.vocabulary import WORD_TYPES, HasVocabulary, Vocabulary, check_recipe, vocabulary_of, word_list
from .settings import CooccurrenceSettings, ReadingOptions
from .text.recipe import Recipe
from .text.tokenizer import Tokenize, Word

_SAMPLE_EVERY = 32  # An estimate of the size counts one row in this many. More rows would be slower.
_USUAL_CONTEXTS = 10  # Of a token. Defaults follow a corpus's size, which a user's matrix does not give.
_ROUNDING = 1e-5  # A product such as X.T @ X in float32 is only this symmetric.

Advance: TypeAlias = Callable[[int], object]  # Moves a progress bar on by a number of tokens.
# Later versions may hold rules of reading that an earlier reader would not know, or none. Older headers need no change.
COUNTS_FILE = store.Kind("co-occurrence", (dict, dict, dict), {"settings": dict, "n_tokens": COUNT, "digest": COUNT})
_CSR_ARRAYS = ("data", "indices", "indptr")


def no_pairs_error(subsampled: bool = False) -> InputError:
    cause, remedy = (" and survive subsampling", "set subsample=0, ") if subsampled else ("", "")
    return InputError(
        f"the corpus has no pairs: no document holds two words that reach min_count{cause}; "
        f"{remedy}lower min_count, or make longer documents with split="
    )


def _scaled_weights(settings: CooccurrenceSettings, reach: int) -> tuple[NDArray[np.float64], int]:
    """Weights by distance, scaled to whole numbers so that they add up exactly in any order, and that scale."""
    distances = np.arange(1.0, reach + 1)
    if settings.weighting == "harmonic":
        denominator = math.lcm(*range(1, min(reach, 22) + 1))  # Past 22, sums would outgrow float64's exact range.
        return denominator / distances, denominator
    return (settings.window + 1 - distances, settings.window) if settings.weighting == "linear" else (np.ones(reach), 1)


def _require_room(cells: int, cell_bytes: int) -> None:
    remedy = (
        "raise min_count, set max_vocab or narrow the window; "
        "GloVe can also train on counts that were written to a file with path="
    )
    machine.require_memory(cells * cell_bytes, f"a matrix of about {cells:,} cells", remedy)


def to_csr(blocks: Iterable[CsrBlock], size: int, capacity: int, dtype: type[np.floating[Any]], cell_bytes: int) -> Any:
    """Stack blocks as they come. `capacity` cells are reserved at first. Pages that are never written cost nothing."""
    from scipy.sparse import csr_array

    indptr = np.zeros(size + 1, np.int64)
    columns = np.empty(capacity, np.int32)
    values = np.empty(capacity, dtype)
    for block in blocks:
        start = indptr[block.first]
        stop = indptr[block.first] + len(block.values)
        if stop > len(values):
            _require_room(stop, cell_bytes)
            for array in (columns, values):
                array.resize(stop + stop // 16, refcheck=False)
        indptr[block.first : block.stop + 1] = start + block.indptr
        columns[start:stop] = block.columns
        values[start:stop] = block.values
    for array in (columns, values):
        array.resize(indptr[-1], refcheck=False)
    return csr_array((values, columns, indptr.astype(index_type(int(indptr[-1])))), shape=(size, size))


def index_type(cells: int) -> type[np.signedinteger[Any]]:
    return np.int32 if cells < 2**31 else np.int64


def check_words(check: Checker, header: store.Header, words: Any, counts: Any) -> None:
    """All that a file or a pickle holds besides the cells."""
    if "tokenizer" in header:
        check_recipe(check, header)
    with check.parsing("settings", TypeError, ValueError, OverflowError):
        CooccurrenceSettings(**header["settings"])
    check.require(len(check.column("word", words, WORD_TYPES)), "it has no words")
    check.shape("count", counts, np.int64, (len(words),))
    check.values("count", counts, Interval(1, header["n_tokens"]))


def check_block(check: Checker, block: CsrBlock, size: int) -> None:
    check.require(block.fits(size), "a cell lies outside the matrix")
    check.values("values", block.values, POSITIVE)
    descents = np.flatnonzero(block.columns[1:] <= block.columns[:-1]) + 1
    check.require(np.isin(descents, block.indptr).all(), "a row's cells are out of order")


def checked_matrix(check: Checker, arrays: Mapping[str, Any], size: int) -> Any:
    """A pickle's CSR arrays as a matrix. SciPy checks their bounds no more than kernels do."""
    from scipy.sparse import csr_array

    (cells,) = check.shape("data", arrays.get("data"), np.float64, (None,))
    for name, length in (("indices", cells), ("indptr", size + 1)):
        is_wide = getattr(arrays.get(name), "dtype", None) == np.int64
        check.shape(name, arrays.get(name), np.int64 if is_wide else np.int32, (length,))
    check_block(check, CsrBlock(0, arrays["indptr"], arrays["indices"], arrays["data"]), size)
    return csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), (size, size))


def _in_order(words: Any, matrix: Any) -> list[Word]:
    """The word of each row."""
    if isinstance(words, set | frozenset):
        raise InputTypeError("a set has no order; pass words as a list, with the word of each row in turn")
    if isinstance(words, Mapping) and all(isinstance(row, Integral) for row in words.values()):
        if sorted(words.values()) != list(range(len(words))):
            raise InputError("words must map each word to its own row, from 0 on; or else pass them as a list")
        words = sorted(words, key=words.__getitem__)
    listed = word_list("words", words)
    for labels in map(list, getattr(matrix, "axes", ())):  # A DataFrame's. Mere positions may be its default ones.
        if labels not in (listed, list(range(len(labels)))) and set(labels) == set(listed):
            raise InputError("the table's labels are not in the order of words; pass matrix.loc[words, words]")
    return listed


def _symmetric(given: Any, words: pa.Array) -> Any:
    """A user's matrix as a CSR array that a file could hold."""
    from scipy.sparse import csr_array, issparse

    try:
        matrix = csr_array(given if issparse(given) else np.asarray(given), copy=True)
        matrix.check_format()
        matrix = matrix.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"matrix must be a dense or sparse matrix of real numbers ({error})") from None
    if matrix.shape != (len(words),) * 2:
        raise InputError(f"matrix needs a row and a column for each of {len(words):,} words, not shape {matrix.shape}")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()

    def refuse_any(cells: Any, problem: str, remedy: str) -> None:
        for row, column in islice(zip(*cells.nonzero(), strict=True), 1):
            pair = f"{words[int(row)].as_py()!r} and {words[int(column)].as_py()!r}"
            raise InputError(f"matrix has {matrix[row, column]:g} for {pair}, {problem}; {remedy}")

    is_count = (matrix.data >= POSITIVE.lowest) & (matrix.data <= POSITIVE.highest)
    wrong = csr_array((~is_count, matrix.indices, matrix.indptr), matrix.shape)
    refuse_any(wrong, "and a count is 0 or a positive number within float32's range", "pass counts, not PMI or logs")
    if not matrix.nnz:
        raise InputError("matrix has only zeros, so no word meets another")
    mirrored = matrix.T.tocsr()
    differs = abs(matrix - mirrored) > _ROUNDING * matrix
    refuse_any(differs, "but not the other way round, and it must be symmetric", "pass matrix + matrix.T")
    return (matrix + mirrored) / 2


# A matrix's cells: in a corpus that is yet to be counted, in a file, or in memory


class Cells(SetOnce, ABC):
    """A square sparse matrix that is read a block of rows at a time. `counts` has each word's count in the corpus."""

    def __init__(self, counts: NDArray[np.int64]) -> None:
        self.counts = counts

    @abstractmethod
    def _read(self, advance: Advance) -> Iterator[CsrBlock]: ...

    @abstractmethod
    def most(self) -> int:
        """The number of cells, or before they are counted, the most that the words' counts allow."""

    def _likely(self) -> int:
        return self.most()

    def blocks(self, progress: bool | None = False) -> Iterator[CsrBlock]:
        cells = 0
        with progress_bar(progress, "Counting", int(self.counts.sum())) as bar:
            for block in self._read(bar.update):
                cells += len(block.values)
                yield block
        if not cells:
            raise no_pairs_error()

    def capacity(self, cell_bytes: int) -> int:
        """How many cells to reserve memory for. A matrix that is unlikely to fit is refused before the long work."""
        cells = self.most() if self.most() * cell_bytes <= machine.memory() / 2 else self._likely()
        _require_room(cells, cell_bytes)
        return cells

    def in_memory(self, progress: bool | None = False, cell_bytes: int = 12) -> "MemoryCells":
        """`cell_bytes` is the memory that the caller will need for each cell, all told."""
        matrix = to_csr(self.blocks(progress), len(self.counts), self.capacity(cell_bytes), np.float64, cell_bytes)
        return MemoryCells(self.counts, matrix)


class CorpusCells(Cells):
    """Counted anew on each reading."""

    def __init__(
        self, counts: NDArray[np.int64], corpus: Selection, settings: CooccurrenceSettings, threads: int
    ) -> None:
        super().__init__(counts)
        self._corpus = corpus
        self._threads = threads
        self._weights, self._denominator = _scaled_weights(
            settings, min(settings.window, corpus.tokens.longest_document)
        )

    def _count(self, counts: NDArray[np.int64], advance: Advance) -> Iterator[CsrBlock]:
        for block in count_blocks(self._corpus.tokens, counts, self._weights, self._threads, advance=advance):
            np.divide(block.values, self._denominator, out=block.values)
            yield block

    def _read(self, advance: Advance) -> Iterator[CsrBlock]:
        return self._count(self.counts, advance)

    def most(self) -> int:
        return int(np.minimum(2.0 * len(self._weights) * self.counts, len(self.counts)).sum())

    def _likely(self) -> int:
        sample = self.counts * (np.arange(len(self.counts)) % _SAMPLE_EVERY == _SAMPLE_EVERY // 2)
        return _SAMPLE_EVERY * sum(len(block.values) for block in self._count(sample, lambda _: None))


class StoredCells(Cells):
    def __init__(self, counts: NDArray[np.int64], stored: store.Stored) -> None:
        super().__init__(counts)
        self._stored = stored
        self.path = stored.path

    def check(self) -> None:
        """Read every cell once, since memory is reserved by the header's count of them."""
        check = self._stored.check
        check.fields(self._stored.header, {"n_cells": COUNT})
        for name, number in (("contexts", pa.int32()), ("values", pa.float64())):
            self._stored.check_pages(name)
            kind = self._stored.parquet.schema_arrow.field(name).type
            check.require(pa.types.is_large_list(kind) and kind.value_type == number, f"{name!r} is of a wrong type")
        rows = cells = 0
        for block in self._read(lambda _: None):
            rows = block.stop
            cells += len(block.values)
        check.require((rows, cells) == (len(self.counts), self.most()) and cells, "its cells and its sizes disagree")

    def _read(self, advance: Advance) -> Iterator[CsrBlock]:
        check = self._stored.check
        first = 0
        for group in range(self._stored.parquet.num_row_groups):
            self._stored.check_unchanged()
            with check.parsing("cells", OSError, pa.ArrowException):
                lists = self._stored.parquet.read_row_group(group, ["contexts", "values"], use_threads=False)
            columns, values = (column.combine_chunks() for column in lists.columns)
            agree = columns.offsets == values.offsets and not columns.values.null_count
            check.require(agree, "its contexts and their values disagree")
            block = CsrBlock(first, *(np.array(part) for part in (columns.offsets, columns.values, values.values)))
            check_block(check, block, len(self.counts))
            yield block
            first += len(lists)
            advance(int(self.counts[block.first : first].sum()))

    def most(self) -> int:
        return int(self._stored.header["n_cells"])


class MemoryCells(Cells):
    def __init__(self, counts: NDArray[np.int64], matrix: Any) -> None:
        super().__init__(counts)
        self._values, self._columns, self._indptr = (
            frozen(part) for part in (matrix.data, matrix.indices, matrix.indptr)
        )

    def matrix(self) -> Any:
        """A new SciPy array over the read-only cells, so that nothing done to it can reach a kernel."""
        from scipy.sparse import csr_array

        matrix = csr_array((self._values.view(), self._columns.view(), self._indptr.view()), (len(self.counts),) * 2)
        matrix.has_canonical_format = True  # Or SciPy would try to sort the columns in place.
        return matrix

    def _read(self, advance: Advance) -> Iterator[CsrBlock]:
        indptr = self._indptr.astype(np.int64)
        for first, stop in block_spans(np.diff(indptr)):
            cells = slice(indptr[first], indptr[stop])
            yield CsrBlock(
                first,
                indptr[first : stop + 1] - indptr[first],
                self._columns[cells].astype(np.int32),
                self._values[cells],
            )
            advance(int(self.counts[first:stop].sum()))

    def most(self) -> int:
        return len(self._values)

    def in_memory(self, progress: bool | None = False, cell_bytes: int = 12) -> "MemoryCells":
        return self


# The matrix as users see it


def _pmi_blocks(
    blocks: Iterable[CsrBlock], sums: NDArray[np.float64], shift: float, smoothing: float, positive: bool
) -> Iterator[CsrBlock]:
    """ln X_ij - ln X_i - ln p(j) - ln shift, with p(j) in proportion to X_j ** smoothing. `sums` has each X_i."""
    if real_number("shift", shift) <= 0:
        raise InputError(f"shift must be above 0, not {shift}")
    logs = np.log(np.maximum(sums, np.finfo(float).tiny))
    of_word = logs + math.log(shift)
    of_context = real_number("smoothing", smoothing, 0, 1) * logs - np.log(np.sum(sums**smoothing, where=sums > 0))
    for block in blocks:
        pmi = (
            np.log(block.values)
            - of_word[block.first : block.stop].repeat(np.diff(block.indptr))
            - of_context[block.columns]
        )
        if positive:
            kept = np.flatnonzero(pmi > 0)
            yield CsrBlock(block.first, kept.searchsorted(block.indptr), block.columns[kept], pmi[kept])
        else:
            yield block._replace(values=pmi)


def pmi_matrix(
    cells: MemoryCells, shift: float, smoothing: float, positive: bool, dtype: type[np.floating[Any]]
) -> Any:
    sums = cells.matrix().sum(axis=1)
    # The counts and their PMI.
    blocks = _pmi_blocks(cells.blocks(), sums, shift, smoothing, positive)
    cell_bytes = 24
    return to_csr(blocks, len(sums), cells.capacity(cell_bytes), dtype, cell_bytes)


class Cooccurrence(HasVocabulary):
    """How often each word has each other word in its window. `fastvec.cooccurrence` makes one.

    `counts["roman", "empire"]` is one cell, and `matrix` has them all. `settings` has the options that counted it.
    """

    def __init__(
        self, vocabulary: Vocabulary, settings: CooccurrenceSettings, n_tokens: int, digest: int, cells: Cells
    ) -> None:
        super().__init__(vocabulary)
        self.settings = settings
        self.n_tokens = n_tokens
        self._digest = digest
        self._cells = cells

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For the first releases' pickles. The very first held the SciPy array itself."""
        vocabulary = state["_vocabulary"]
        cells = MemoryCells(vocabulary.counts, state["matrix"]) if "matrix" in state else state["_cells"]
        digest = state["digest"] if "digest" in state else state["_digest"]
        Cooccurrence.__init__(self, vocabulary, state["settings"], state["n_tokens"], digest, cells)

    @classmethod
    def _described(
        cls, header: store.Header, words: pa.Array, cells: Cells, own_tokenizer: Tokenize | None = None
    ) -> Self:
        recipe = Recipe.from_json(header, own_tokenizer) if "tokenizer" in header else None
        vocabulary = Vocabulary(words, cells.counts, recipe)
        return cls(vocabulary, CooccurrenceSettings(**header["settings"]), header["n_tokens"], header["digest"], cells)

    @classmethod
    def from_matrix(cls, matrix: Any, words: Iterable[Word]) -> Self:
        """One's own counts, for GloVe or SVD: a symmetric matrix, dense or sparse, with a row for each of `words`.

        `words` may also map each word to its row. Every word is kept, in its place, and its row's sum stands for its
        count. The matrix is copied.
        """
        array = Vocabulary.checked(_in_order(words, matrix), None).array
        matrix = _symmetric(matrix, array)
        counts = np.ceil(matrix.sum(axis=1)).clip(1, 2**62 // len(array)).astype(np.int64)
        n_tokens = max(int(counts.sum()) // _USUAL_CONTEXTS, int(counts.max()))
        digest = words_digest(array)
        for part in (matrix.data, matrix.indices, matrix.indptr):
            digest = zlib.crc32(part.data, digest)
        settings = CooccurrenceSettings(window=1, min_count=1)
        return cls(Vocabulary(array, counts), settings, n_tokens, digest, MemoryCells(counts, matrix))

    @classmethod
    @long_running
    def open(cls, path: PathLike, *, threads: int | None = None) -> Self:
        """Map a saved matrix. GloVe reads it a block at a time; `matrix` reads it all."""
        stored = store.Stored(path, COUNTS_FILE)
        words, counts = (stored.head(name, stored.parquet.metadata.num_rows) for name in ("word", "count"))
        counts = stored.check.column("count", counts, [pa.int64()]).to_numpy()
        check_words(stored.check, stored.header, words, counts)
        cells = StoredCells(counts, stored)
        cells.check()
        return cls._described(stored.header, words, cells)

    @property
    def counts(self) -> NDArray[np.int64]:
        """How often each word occurs in the corpus."""
        return frozen(self._cells.counts)

    def _in_memory(self) -> MemoryCells:
        self._cells = cells = self._cells.in_memory()
        return cells

    @property
    def matrix(self) -> Any:
        """A symmetric, read-only SciPy CSR array of float64, with rows and columns in the order of `words`."""
        return self._in_memory().matrix()

    def __getitem__(self, pair: tuple[Word, Word]) -> float:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputTypeError(f"a cell takes two words, as in counts['roman', 'empire'], not {pair!r}")
        return float(self.matrix[self._vocabulary.find(pair[0]), self._vocabulary.find(pair[1])])

    def __repr__(self) -> str:
        return (
            f"<Cooccurrence: {len(self.counts):,} words, {self._cells.most():,} cells, window {self.settings.window}>"
        )

    def pmi(self, shift: float = 1, smoothing: float = 1) -> Any:
        """PMI - ln(shift) as a CSR array. A pair that never met has no cell: its PMI is minus infinity, not 0."""
        return pmi_matrix(self._in_memory(), shift, smoothing, False, np.float64)

    def ppmi(self, shift: float = 1, smoothing: float = 1) -> Any:
        """max(PMI - ln(shift), 0) as a CSR array. `smoothing` raises the contexts' sums to that power."""
        return pmi_matrix(self._in_memory(), shift, smoothing, True, np.float64)

    @long_running
    def save(self, path: PathLike, *, threads: int | None = None, progress: bool | None = None) -> None:
        """Write one Parquet row a word, with lists of its contexts' numbers and their values."""
        _save(self, path, False)


def cells_of(counts: Cooccurrence) -> Cells:
    return counts._cells


def digest_of(counts: Cooccurrence) -> int:
    """That of the corpus which was counted."""
    return counts._digest


def _header(counts: Cooccurrence) -> store.Header:
    recipe = vocabulary_of(counts).recipe
    facts = {"settings": asdict(counts.settings), "n_tokens": counts.n_tokens, "digest": counts._digest}
    return facts | (recipe.to_json() if recipe else {})


def _save(counts: Cooccurrence, path: PathLike, progress: bool | None) -> None:
    sizes = []

    def groups() -> Iterator[dict[str, Any]]:
        for block in counts._cells.blocks(progress):
            sizes.append(len(block.values))
            yield {
                "word": vocabulary_of(counts).array[block.first : block.stop],
                "count": pa.array(counts.counts[block.first : block.stop]),
                "contexts": pa.LargeListArray.from_arrays(block.indptr, block.columns),
                "values": pa.LargeListArray.from_arrays(block.indptr, block.values),
            }

    store.write(path, COUNTS_FILE, lambda: _header(counts) | {"n_cells": sum(sizes)}, groups())


def _describe(counts: Cooccurrence) -> dict[str, Any]:
    return {"cells": counts._cells.most()} | vocabulary_of(counts).describe() | asdict(counts.settings)


def _pickled(counts: Cooccurrence) -> tuple[Any, ...]:
    """The file's header, words and CSR arrays. Cells in a file need not fit in memory, so they pickle as its path."""
    vocabulary = vocabulary_of(counts)
    if isinstance(counts._cells, StoredCells):
        header_alone = store.Contents(COUNTS_FILE, _header(counts), {}, {})
        return *header_alone.pickled(), vocabulary.own_tokenizer, str(counts._cells.path)
    table = {"word": vocabulary.array, "count": counts.counts}
    arrays = {name: getattr(counts.matrix, name) for name in _CSR_ARRAYS}
    return *store.Contents(COUNTS_FILE, _header(counts), table, arrays).pickled(), vocabulary.own_tokenizer, None


def _unpickled(header: Any, table: Any, arrays: Any, own_tokenizer: Tokenize | None, path: str | None) -> Cooccurrence:
    _, header, table, arrays = store.Contents.unpickled([COUNTS_FILE], header, table, arrays)
    check = Checker("the pickle")
    if path is None:
        check_words(check, header, table.get("word"), table.get("count"))
        matrix = checked_matrix(check, arrays, len(table["count"]))
        return Cooccurrence._described(header, table["word"], MemoryCells(table["count"], matrix), own_tokenizer)
    stored = Cooccurrence.open(path)
    words = vocabulary_of(stored).array
    check_words(check, header, words, stored.counts)
    if (stored._digest, stored.settings) != (header["digest"], CooccurrenceSettings(**header["settings"])):
        raise InputError(f"{path} holds other counts than those that were pickled; count again")
    return Cooccurrence._described(header, words, stored._cells, own_tokenizer)


COUNTS = store.Storable(
    COUNTS_FILE, Cooccurrence, lambda path, *_: Cooccurrence.open(path), _describe, _pickled, _unpickled
)


def lazy_cooccurrence(corpus: Selection, settings: CooccurrenceSettings, threads: int) -> Cooccurrence:
    """A matrix whose cells are counted only when they are read."""
    cells = CorpusCells(corpus.counts, corpus, settings, threads)
    return Cooccurrence(vocabulary_of(corpus), settings, corpus.n_tokens, corpus.tokens.digest, cells)


def opened_if_counts(source: Any) -> Any:
    """The stored counts that `source` names, or else `source` as it is."""
    is_stored = isinstance(source, str | os.PathLike) and store.kind_of(source) == COUNTS_FILE.name
    return Cooccurrence.open(source) if is_stored else source


def cooccurrence(
    corpus: Any,
    window: int = 5,
    weighting: str = "uniform",
    min_count: int = 5,
    max_vocab: int | None = None,
    threads: int | None = None,
    *,
    path: PathLike | None = None,
    progress: bool | None = None,
    **reading: Unpack[ReadingOptions],
) -> Cooccurrence:
    """Count the pairs of words within `window` of each other, in a corpus or any source of one.

    A pair r apart weighs 1 ("uniform"), 1 / r ("harmonic") or (window - r + 1) / window ("linear").
    With `path` the cells stream into that file, so they need not fit in memory.
    Raw text takes `Corpus.build`'s options.
    """
    settings = CooccurrenceSettings(window=window, weighting=weighting, min_count=min_count, max_vocab=max_vocab)
    destination = None if path is None else Destination.of(path)
    protect_source(destination, corpus)
    with running(threads, progress):
        corpus = as_corpus(corpus, **reading)
        counts = lazy_cooccurrence(
            frequent_words(corpus, settings.min_count, settings.max_vocab), settings, thread_count()
        )
        if destination is not None:
            destination.protect(places_of(corpus).paths())
            _save(counts, destination, progress)
        cells = counts._cells.in_memory(progress) if destination is None else Cooccurrence.open(destination.path)._cells
    return Cooccurrence(vocabulary_of(counts), settings, counts.n_tokens, counts._digest, cells)
