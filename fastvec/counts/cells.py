"""The three places that a co-occurrence matrix's cells can come from: a corpus, a stored file, or memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import machine, store
from .._base.arrays import SetOnce, frozen
from .._base.checks import InputError
from .._base.notices import progress_bar
from .._base.schema import COUNT, POSITIVE, Checker, Interval
from ..corpus.bands import Band, band_spans
from ..corpus.pairs import count_bands
from ..corpus.selection import Selection
from ..corpus.stored import WORD_TYPES, check_recipe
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


def to_csr(bands: Iterable[Band], size: int, room: int, dtype: type[np.floating[Any]], cell_bytes: int) -> Any:
    """Stack bands as they come. `room` cells are reserved at first, and pages that are never written cost nothing."""
    from scipy.sparse import csr_array

    indptr, columns, values = np.zeros(size + 1, np.int64), np.empty(room, np.int32), np.empty(room, dtype)
    for band in bands:
        start, stop = indptr[band.first], indptr[band.first] + len(band.values)
        if stop > len(values):
            _require_room(stop, cell_bytes)
            for array in (columns, values):
                array.resize(stop + stop // 16, refcheck=False)
        indptr[band.first : band.stop + 1] = start + band.indptr
        columns[start:stop], values[start:stop] = band.columns, band.values
    for array in (columns, values):
        array.resize(indptr[-1], refcheck=False)
    return csr_array((values, columns, indptr.astype(index_type(int(indptr[-1])))), shape=(size, size))


def index_type(cells: int) -> type[np.signedinteger[Any]]:
    return np.int32 if cells < 2**31 else np.int64


# Versions 2 and 3 may hold rules of reading that an earlier reader would not know. Older headers need no change.
COUNTS_FILE = store.Kind("co-occurrence", (dict, dict), {"settings": dict, "n_tokens": COUNT, "digest": COUNT})


def check_words(check: Checker, header: store.Header, words: Any, counts: Any) -> None:
    """All that a file or a pickle holds besides the cells."""
    check_recipe(check, header)
    with check.parsing("settings", TypeError, ValueError, OverflowError):
        CooccurrenceSettings(**header["settings"])
    check.require(len(check.column("word", words, WORD_TYPES)), "it has no words")
    check.shape("count", counts, np.int64, (len(words),))
    check.values("count", counts, Interval(1, header["n_tokens"]))


def check_band(check: Checker, band: Band, size: int) -> None:
    check.require(band.fits(size), "a cell lies outside the matrix")
    check.values("values", band.values, POSITIVE)
    descents = np.flatnonzero(band.columns[1:] <= band.columns[:-1]) + 1
    check.require(np.isin(descents, band.indptr).all(), "a row's cells are out of order")


def checked_matrix(check: Checker, arrays: Mapping[str, Any], size: int) -> Any:
    """A pickle's CSR arrays as a matrix. SciPy checks their bounds no more than kernels do."""
    from scipy.sparse import csr_array

    (cells,) = check.shape("data", arrays.get("data"), np.float64, (None,))
    for name, length in (("indices", cells), ("indptr", size + 1)):
        is_wide = getattr(arrays.get(name), "dtype", None) == np.int64
        check.shape(name, arrays.get(name), np.int64 if is_wide else np.int32, (length,))
    check_band(check, Band(0, arrays["indptr"], arrays["indices"], arrays["data"]), size)
    return csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), (size, size))


class Cells(SetOnce, ABC):
    """A square sparse matrix that is read a band of rows at a time. `counts` has each word's count in the corpus."""

    def __init__(self, counts: NDArray[np.int64]) -> None:
        self.counts = counts

    @abstractmethod
    def _read(self, advance: Advance) -> Iterator[Band]: ...

    @abstractmethod
    def most(self) -> int:
        """The number of cells, or before they are counted, the most that the words' counts allow."""

    def _likely(self) -> int:
        return self.most()

    def bands(self, progress: bool | None = False) -> Iterator[Band]:
        cells = 0
        with progress_bar(progress, "Counting", int(self.counts.sum())) as bar:
            for band in self._read(bar.update):
                cells += len(band.values)
                yield band
        if not cells:
            raise no_pairs_error()

    def room(self, cell_bytes: int) -> int:
        """How many cells to reserve memory for. A matrix that is unlikely to fit is refused before the long work."""
        cells = self.most() if self.most() * cell_bytes <= machine.memory() / 2 else self._likely()
        _require_room(cells, cell_bytes)
        return cells

    def in_memory(self, progress: bool | None = False, cell_bytes: int = 12) -> "MemoryCells":
        """`cell_bytes` is the memory that the caller will need for each cell, all told."""
        matrix = to_csr(self.bands(progress), len(self.counts), self.room(cell_bytes), np.float64, cell_bytes)
        return MemoryCells(self.counts, matrix)


class CorpusCells(Cells):
    """Counted anew on each reading."""

    def __init__(
        self, counts: NDArray[np.int64], corpus: Selection, settings: CooccurrenceSettings, threads: int
    ) -> None:
        super().__init__(counts)
        self._corpus, self._threads = corpus, threads
        self._weights, self._denominator = _scaled_weights(
            settings, min(settings.window, corpus.tokens.longest_document)
        )

    def _count(self, counts: NDArray[np.int64], advance: Advance) -> Iterator[Band]:
        for band in count_bands(self._corpus.tokens, counts, self._weights, self._threads, advance=advance):
            np.divide(band.values, self._denominator, out=band.values)
            yield band

    def _read(self, advance: Advance) -> Iterator[Band]:
        return self._count(self.counts, advance)

    def most(self) -> int:
        return int(np.minimum(2.0 * len(self._weights) * self.counts, len(self.counts)).sum())

    def _likely(self) -> int:
        sample = self.counts * (np.arange(len(self.counts)) % _SAMPLE_EVERY == _SAMPLE_EVERY // 2)
        return _SAMPLE_EVERY * sum(len(band.values) for band in self._count(sample, lambda _: None))


class StoredCells(Cells):
    def __init__(self, counts: NDArray[np.int64], stored: store.Stored) -> None:
        super().__init__(counts)
        self._stored, self.path = stored, stored.path

    def check(self) -> None:
        """Read every cell once, since memory is reserved by the header's count of them."""
        check = self._stored.check
        check.fields(self._stored.header, {"n_cells": COUNT})
        for name, number in (("contexts", pa.int32()), ("values", pa.float64())):
            self._stored.check_pages(name)
            kind = self._stored.parquet.schema_arrow.field(name).type
            check.require(pa.types.is_large_list(kind) and kind.value_type == number, f"{name!r} is of a wrong type")
        rows = cells = 0
        for band in self._read(lambda _: None):
            rows = band.stop
            cells += len(band.values)
        check.require((rows, cells) == (len(self.counts), self.most()) and cells, "its cells and its sizes disagree")

    def _read(self, advance: Advance) -> Iterator[Band]:
        check = self._stored.check
        first = 0
        for group in range(self._stored.parquet.num_row_groups):
            self._stored.check_unchanged()
            with check.parsing("cells", OSError, pa.ArrowException):
                lists = self._stored.parquet.read_row_group(group, ["contexts", "values"], use_threads=False)
            columns, values = (column.combine_chunks() for column in lists.columns)
            agree = columns.offsets == values.offsets and not columns.values.null_count
            check.require(agree, "its contexts and their values disagree")
            band = Band(first, *(np.array(part) for part in (columns.offsets, columns.values, values.values)))
            check_band(check, band, len(self.counts))
            yield band
            first += len(lists)
            advance(int(self.counts[band.first : first].sum()))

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

    def _read(self, advance: Advance) -> Iterator[Band]:
        indptr = self._indptr.astype(np.int64)
        for first, stop in band_spans(np.diff(indptr)):
            cells = slice(indptr[first], indptr[stop])
            yield Band(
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
