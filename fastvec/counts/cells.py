"""A square sparse matrix that is read a block of rows at a time: from a corpus, a file or memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from .._base import machine, store
from .._base.arrays import frozen
from .._base.checks import InputError, real_number
from .._base.notices import progress_bar
from .._base.schema import COUNT, POSITIVE, Checker
from ..corpus.pairs import CsrBlock, block_spans, count_blocks
from ..corpus.selection import Selection
from ..settings import CooccurrenceSettings

_SAMPLE_EVERY = 32  # An estimate of the size counts one row in this many. More rows would be slower.
Advance: TypeAlias = Callable[[int], object]  # Moves a progress bar on by a number of tokens.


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


def to_csr(blocks: Iterable[CsrBlock], size: int, capacity: int, dtype: DTypeLike, cell_bytes: int) -> Any:
    """Stack blocks as they come. `capacity` cells are reserved at first. Pages that are never written cost nothing."""
    from scipy.sparse import csr_array

    _require_room(capacity, cell_bytes)
    indptr = np.zeros(size + 1, np.int64)
    columns = np.empty(capacity, np.int32)
    values = np.empty(capacity, dtype)
    for block in blocks:
        start = indptr[block.first]
        stop = start + len(block.values)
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


def _check_block(check: Checker, block: CsrBlock, size: int) -> None:
    check.require(block.fits(size), "a cell lies outside the matrix")
    check.values("values", block.values, POSITIVE)
    descents = np.flatnonzero(block.columns[1:] <= block.columns[:-1]) + 1
    check.require(np.isin(descents, block.indptr).all(), "a row's cells are out of order")


class Cells:
    """`counts` has each word's count in the corpus. There are `size` cells, or at most so many if not yet counted."""

    def __init__(self, counts: NDArray[np.int64], size: int) -> None:
        self.counts = counts
        self.size = size

    def _read(self, advance: Advance) -> Iterator[CsrBlock]:
        raise NotImplementedError

    def _likely_size(self) -> int:
        return self.size

    def blocks(self, progress: bool | None = False) -> Iterator[CsrBlock]:
        cells = 0
        with progress_bar(progress, "Counting", int(self.counts.sum())) as bar:
            for block in self._read(bar.update):
                cells += len(block.values)
                yield block
        if not cells:
            raise no_pairs_error()

    def in_memory(self, progress: bool | None = False, cell_bytes: int = 12) -> "MemoryCells":
        """`cell_bytes` is the memory that the caller will need for each cell, all told."""
        capacity = self.size if self.size * cell_bytes <= machine.memory() / 2 else self._likely_size()
        return MemoryCells(self.counts, to_csr(self.blocks(progress), len(self.counts), capacity, float, cell_bytes))


class CorpusCells(Cells):
    """Counted anew on each reading."""

    def __init__(self, corpus: Selection, settings: CooccurrenceSettings, threads: int) -> None:
        reach = min(settings.window, corpus.tokens.longest_document)
        super().__init__(corpus.counts, int(np.minimum(2.0 * reach * corpus.counts, len(corpus.counts)).sum()))
        self._corpus = corpus
        self._threads = threads
        self._weights, self._denominator = _scaled_weights(settings, reach)

    def _read(self, advance: Advance, every: int = 1) -> Iterator[CsrBlock]:
        """Only one row in `every` is counted."""
        counts = self.counts * (np.arange(len(self.counts)) % every == every // 2)
        for block in count_blocks(self._corpus.tokens, counts, self._weights, self._threads, advance=advance):
            np.divide(block.values, self._denominator, out=block.values)
            yield block

    def _likely_size(self) -> int:
        return _SAMPLE_EVERY * sum(len(block.values) for block in self._read(lambda _: None, _SAMPLE_EVERY))


class StoredCells(Cells):
    def __init__(self, counts: NDArray[np.int64], stored: store.Stored) -> None:
        """It reads every cell once, since memory is reserved by the header's count of them."""
        check = stored.check
        check.fields(stored.header, {"n_cells": COUNT})
        super().__init__(counts, stored.header["n_cells"])
        self.stored = stored
        for name, number in (("contexts", pa.int32()), ("values", pa.float64())):
            stored.check_pages(name)
            kind = stored.parquet.schema_arrow.field(name).type
            check.require(pa.types.is_large_list(kind) and kind.value_type == number, f"{name!r} is of a wrong type")
        rows = cells = 0
        for block in self._read(lambda _: None):
            rows = block.stop
            cells += len(block.values)
        check.require((rows, cells) == (len(counts), self.size) and cells, "its cells and its sizes disagree")

    def _read(self, advance: Advance) -> Iterator[CsrBlock]:
        check = self.stored.check
        first = 0
        for group in range(self.stored.parquet.num_row_groups):
            self.stored.check_unchanged()
            with check.parsing("cells", OSError, pa.ArrowException):
                lists = self.stored.parquet.read_row_group(group, ["contexts", "values"], use_threads=False)
            columns, values = (column.combine_chunks() for column in lists.columns)
            agree = columns.offsets == values.offsets and not columns.values.null_count
            check.require(agree, "its contexts and their values disagree")
            block = CsrBlock(first, *(np.array(part) for part in (columns.offsets, columns.values, values.values)))
            _check_block(check, block, len(self.counts))
            yield block
            first += len(lists)
            advance(int(self.counts[block.first : first].sum()))


class MemoryCells(Cells):
    def __init__(self, counts: NDArray[np.int64], matrix: Any) -> None:
        super().__init__(counts, len(matrix.data))
        self._values = frozen(matrix.data)
        self._columns = frozen(matrix.indices)
        self._indptr = frozen(matrix.indptr)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For the pickles of a user's subclass of `Cooccurrence`. Earlier ones have no `size`."""
        vars(self).update(state, size=len(state["_values"]))

    @classmethod
    def unpickled(cls, counts: NDArray[np.int64], arrays: Mapping[str, Any], check: Checker) -> Self:
        """SciPy checks the arrays' bounds no more than kernels do."""
        from scipy.sparse import csr_array

        (cells,) = check.shape("data", arrays.get("data"), np.float64, (None,))
        for name, length in (("indices", cells), ("indptr", len(counts) + 1)):
            is_wide = getattr(arrays.get(name), "dtype", None) == np.int64
            check.shape(name, arrays.get(name), np.int64 if is_wide else np.int32, (length,))
        _check_block(check, CsrBlock(0, arrays["indptr"], arrays["indices"], arrays["data"]), len(counts))
        return cls(counts, csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), (len(counts),) * 2))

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
            columns = self._columns[cells].astype(np.int32)
            yield CsrBlock(first, indptr[first : stop + 1] - cells.start, columns, self._values[cells])
            advance(int(self.counts[first:stop].sum()))

    def in_memory(self, progress: bool | None = False, cell_bytes: int = 12) -> "MemoryCells":
        return self


def pmi_matrix(cells: MemoryCells, shift: float, smoothing: float, positive: bool, dtype: DTypeLike) -> Any:
    """ln X_ij - ln X_i - ln p(j) - ln shift, where X_i is a row's sum, and p(j) in proportion to X_j ** smoothing."""
    if real_number("shift", shift) <= 0:
        raise InputError(f"shift must be above 0, not {shift}")
    sums = cells.matrix().sum(axis=1)
    logs = np.log(np.maximum(sums, np.finfo(float).tiny))
    of_word = logs + math.log(shift)
    of_context = real_number("smoothing", smoothing, 0, 1) * logs - np.log(np.sum(sums**smoothing, where=sums > 0))

    def of_block(block: CsrBlock) -> CsrBlock:
        pmi = np.log(block.values) - of_word[block.first : block.stop].repeat(np.diff(block.indptr))
        pmi -= of_context[block.columns]
        if not positive:
            return block._replace(values=pmi)
        kept = np.flatnonzero(pmi > 0)
        return CsrBlock(block.first, kept.searchsorted(block.indptr), block.columns[kept], pmi[kept])

    cell_bytes = 24  # For the counts and their PMI.
    return to_csr(map(of_block, cells.blocks()), len(sums), cells.size, dtype, cell_bytes)
