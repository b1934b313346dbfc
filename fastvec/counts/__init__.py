"""How often words meet, and the PMI of those counts."""

import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, Self, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import frozen
from .._base.checks import InputError, InputTypeError, PathLike
from .._base.destination import Destination
from .._base.schema import COUNT, Checker, Interval
from .._base.threads import long_running, running, thread_count
from ..corpus import as_corpus
from ..corpus.corpus import places_of, protect_source
from ..corpus.selection import Selection, frequent_words
from ..corpus.tokens import words_digest
from ..corpus.vocabulary import WORD_TYPES, HasVocabulary, Vocabulary, check_recipe, vocabulary_of
from ..settings import CooccurrenceSettings, ReadingOptions
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenize, Word
from .cells import Cells, CorpusCells, MemoryCells, StoredCells
from .cells import no_pairs_error as no_pairs_error
from .cells import pmi_matrix as pmi_matrix
from .user_matrix import symmetric_csr, words_in_order

_USUAL_CONTEXTS = 10  # Of a token. Defaults follow a corpus's size, which a user's matrix does not give.
# Later versions may hold rules of reading that an earlier reader would not know, or none. Older headers need no change.
COUNTS_FILE = store.Kind("co-occurrence", (dict, dict, dict), {"settings": dict, "n_tokens": COUNT, "digest": COUNT})
_CSR_ARRAYS = ("data", "indices", "indptr")


def _check_words(check: Checker, header: store.Header, words: Any, counts: Any) -> None:
    """All that a file or a pickle holds besides the cells."""
    if "tokenizer" in header:
        check_recipe(check, header)
    with check.parsing("settings", TypeError, ValueError, OverflowError):
        CooccurrenceSettings(**header["settings"])
    check.require(len(check.column("word", words, WORD_TYPES)), "it has no words")
    check.shape("count", counts, np.int64, (len(words),))
    check.values("count", counts, Interval(1, header["n_tokens"]))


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
        array = Vocabulary.checked(words_in_order(words, matrix), None).array
        matrix = symmetric_csr(matrix, array)
        counts = np.ceil(matrix.sum(axis=1)).clip(1, 2**62 // len(array)).astype(np.int64)
        n_tokens = max(int(counts.sum()) // _USUAL_CONTEXTS, int(counts.max()))
        digest = words_digest(array)
        for name in _CSR_ARRAYS:
            digest = zlib.crc32(getattr(matrix, name).data, digest)
        settings = CooccurrenceSettings(window=1, min_count=1)
        return cls(Vocabulary(array, counts), settings, n_tokens, digest, MemoryCells(counts, matrix))

    @classmethod
    @long_running
    def open(cls, path: PathLike, *, threads: int | None = None) -> Self:
        """Map a saved matrix. GloVe reads it a block at a time; `matrix` reads it all."""
        stored = store.Stored(path, COUNTS_FILE)
        words, counts = (stored.head(name, stored.parquet.metadata.num_rows) for name in ("word", "count"))
        counts = stored.check.column("count", counts, [pa.int64()]).to_numpy()
        _check_words(stored.check, stored.header, words, counts)
        return cls._described(stored.header, words, StoredCells(counts, stored))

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
        return f"<Cooccurrence: {len(self.counts):,} words, {self._cells.size:,} cells, window {self.settings.window}>"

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
    return {"cells": counts._cells.size} | vocabulary_of(counts).describe() | asdict(counts.settings)


def _pickled(counts: Cooccurrence) -> tuple[Any, ...]:
    """The file's header, words and CSR arrays. Cells in a file need not fit in memory, so they pickle as its path."""
    vocabulary = vocabulary_of(counts)
    if isinstance(counts._cells, StoredCells):
        header_alone = store.Contents(COUNTS_FILE, _header(counts), {}, {})
        return *header_alone.pickled(), vocabulary.own_tokenizer, str(counts._cells.stored.path)
    table = {"word": vocabulary.array, "count": counts.counts}
    arrays = {name: getattr(counts.matrix, name) for name in _CSR_ARRAYS}
    return *store.Contents(COUNTS_FILE, _header(counts), table, arrays).pickled(), vocabulary.own_tokenizer, None


def _unpickled(header: Any, table: Any, arrays: Any, own_tokenizer: Tokenize | None, path: str | None) -> Cooccurrence:
    _, header, table, arrays = store.Contents.unpickled([COUNTS_FILE], header, table, arrays)
    check = Checker("the pickle")
    if path is None:
        _check_words(check, header, table.get("word"), table.get("count"))
        cells = MemoryCells.unpickled(table["count"], arrays, check)
        return Cooccurrence._described(header, table["word"], cells, own_tokenizer)
    stored = Cooccurrence.open(path)
    words = vocabulary_of(stored).array
    _check_words(check, header, words, stored.counts)
    if (stored._digest, stored.settings) != (header["digest"], CooccurrenceSettings(**header["settings"])):
        raise InputError(f"{path} holds other counts than those that were pickled; count again")
    return Cooccurrence._described(header, words, stored._cells, own_tokenizer)


COUNTS = store.Storable(
    COUNTS_FILE, Cooccurrence, lambda path, *_: Cooccurrence.open(path), _describe, _pickled, _unpickled
)


def lazy_cooccurrence(corpus: Selection, settings: CooccurrenceSettings, threads: int) -> Cooccurrence:
    """A matrix whose cells are counted only when they are read."""
    cells = CorpusCells(corpus, settings, threads)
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
        frequent = frequent_words(corpus, settings.min_count, settings.max_vocab)
        counts = lazy_cooccurrence(frequent, settings, thread_count())
        if destination is None:
            counts._cells = counts._cells.in_memory(progress)
        else:
            destination.protect(places_of(corpus).paths())
            _save(counts, destination, progress)
            counts._cells = Cooccurrence.open(destination.path)._cells
    return counts
