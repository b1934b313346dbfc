"""The three places that a co-occurrence matrix's cells can come from: a corpus, a stored file, or memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import machine, store
from .._base.frozen import frozen
from .._base.progress import progress_bar
from ..corpus import Corpus
from ..corpus.pairs import BAND_PAIRS, Band, count_bands, spans
from ..settings import CooccurrenceSettings

_SAMPLE_EVERY = 32  # Rows for each one counted in an estimate. Fewer would be more exact, and slower.
_SMALLER = "raise min_count, set max_vocab or narrow the window"


def no_pairs_error() -> ValueError:
    return ValueError(
        "the corpus has no pairs: no document holds two words that reach min_count; "
        "lower min_count, or make longer documents with split="
    )


def _scaled_weights(settings: CooccurrenceSettings, reach: int) -> tuple[NDArray[np.float64], int]:
    """Weights by distance, and their common denominator. Whole numbers add up exactly, in any order."""
    distances = np.arange(1.0, reach + 1)
    if settings.weighting == "harmonic":
        denominator = math.lcm(*range(1, min(reach, 22) + 1))  # Past 22, the rare distances round in float64.
        return denominator / distances, denominator
    return (settings.window + 1 - distances, settings.window) if settings.weighting == "linear" else (np.ones(reach), 1)


def to_csr(bands: Iterable[Band], size: int, room: int, dtype: type[np.floating[Any]]) -> Any:
    """Stack bands as they come. `room` is only reserved: pages that are never written cost nothing."""
    from scipy.sparse import csr_array

    indptr, columns, values = np.zeros(size + 1, np.int64), np.empty(room, np.int32), np.empty(room, dtype)
    for band in bands:
        start, stop = indptr[band.first], indptr[band.first] + len(band.values)
        if stop > room:
            raise ValueError(
                "the matrix does not fit in memory; set max_vocab, narrow the window, or count to a file with path="
            )
        indptr[band.first : band.stop + 1] = start + band.indptr
        columns[start:stop], values[start:stop] = band.columns, band.values
    for array in (columns, values):
        array.resize(indptr[-1], refcheck=False)
    return csr_array((values, columns, indptr.astype(index_type(int(indptr[-1])))), shape=(size, size))


def index_type(cells: int) -> type[np.signedinteger[Any]]:
    return np.int32 if cells < 2**31 else np.int64


class Cells(ABC):
    """A square sparse matrix that is read a band of rows at a time. `counts` has each word's count in the corpus."""

    def __init__(self, counts: NDArray[np.int64]) -> None:
        self.counts = counts

    @abstractmethod
    def _read(self) -> Iterator[Band]: ...

    @abstractmethod
    def most(self) -> int:
        """The number of cells, or an upper bound if they have not been counted."""

    def _likely(self) -> int:
        return self.most()

    def bands(self, progress: bool | None = False) -> Iterator[Band]:
        cells = 0
        with progress_bar(progress, "Counting", int(self.counts.sum())) as bar:
            for band in self._read():
                cells += len(band.values)
                yield band
                bar.update(int(self.counts[band.first : band.stop].sum()))
        if not cells:
            raise no_pairs_error()

    def room(self, cell_bytes: int) -> int:
        """How many cells to reserve memory for. A matrix that is unlikely to fit is refused before the long work."""
        most = self.most()
        likely = self._likely() if most * cell_bytes > machine.memory() else most
        remedy = f"{_SMALLER}; GloVe can also train on counts that were written to a file with path="
        machine.require_memory(likely * cell_bytes, f"a matrix of about {likely:,} cells", remedy)
        return int(min(most, machine.memory() / cell_bytes))

    def in_memory(self, progress: bool | None = False, cell_bytes: int = 12) -> "MemoryCells":
        """`cell_bytes` is the memory that the caller will need for each cell, all told."""
        return MemoryCells(
            self.counts, to_csr(self.bands(progress), len(self.counts), self.room(cell_bytes), np.float64)
        )


class CorpusCells(Cells):
    """Counted anew on each reading."""

    def __init__(self, counts: NDArray[np.int64], corpus: Corpus, settings: CooccurrenceSettings, threads: int) -> None:
        super().__init__(counts)
        self._corpus, self._threads = corpus, threads
        self._weights, self._denominator = _scaled_weights(
            settings, min(settings.window, corpus.tokens.longest_document)
        )

    def _count(self, counts: NDArray[np.int64]) -> Iterator[Band]:
        for band in count_bands(self._corpus.tokens, counts, self._weights, self._threads):
            np.divide(band.values, self._denominator, out=band.values)
            yield band

    def _read(self) -> Iterator[Band]:
        return self._count(self.counts)

    def most(self) -> int:
        return int(np.minimum(2.0 * len(self._weights) * self.counts, len(self.counts)).sum())

    def _likely(self) -> int:
        sample = self.counts * (np.arange(len(self.counts)) % _SAMPLE_EVERY == _SAMPLE_EVERY // 2)
        return _SAMPLE_EVERY * sum(len(band.values) for band in self._count(sample))


class StoredCells(Cells):
    def __init__(self, counts: NDArray[np.int64], stored: store.Stored) -> None:
        super().__init__(counts)
        self._stored = stored

    def _read(self) -> Iterator[Band]:
        first = 0
        for group in range(self._stored.parquet.num_row_groups):
            lists = self._stored.parquet.read_row_group(group, ["contexts", "values"], use_threads=False)
            columns, values = (column.combine_chunks() for column in lists.columns)
            band = Band(first, *(np.array(part) for part in (columns.offsets, columns.values, values.values)))
            # The file was whole when it was opened, but it may have been overwritten since, and kernels check nothing.
            if not band.fits(len(self.counts)):
                raise ValueError(f"{self._stored.path} is damaged: a cell lies outside the matrix; count again")
            yield band
            first += len(lists)

    def most(self) -> int:
        return int(self._stored.header["n_cells"])


class MemoryCells(Cells):
    def __init__(self, counts: NDArray[np.int64], matrix: Any) -> None:
        super().__init__(counts)
        self._values, self._columns, self._indptr = (
            frozen(part) for part in (matrix.data, matrix.indices, matrix.indptr)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return MemoryCells, (self.counts, self.matrix())

    def matrix(self) -> Any:
        """A new SciPy array over the read-only cells, so that nothing done to it can reach a kernel."""
        from scipy.sparse import csr_array

        matrix = csr_array((self._values.view(), self._columns.view(), self._indptr.view()), (len(self.counts),) * 2)
        matrix.has_canonical_format = True  # Or SciPy would try to sort the columns in place.
        return matrix

    def _read(self) -> Iterator[Band]:
        indptr = self._indptr.astype(np.int64)
        for first, stop in spans(np.diff(indptr), BAND_PAIRS):
            cells = slice(indptr[first], indptr[stop])
            yield Band(
                first,
                indptr[first : stop + 1] - indptr[first],
                self._columns[cells].astype(np.int32),
                self._values[cells],
            )

    def most(self) -> int:
        return len(self._values)

    def in_memory(self, progress: bool | None = False, cell_bytes: int = 12) -> "MemoryCells":
        return self
