"""A sparse matrix as bands, which are runs of consecutive rows, so that it need never be in memory whole."""

import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.arrays import spans
from .._base.parallel import ordered_map

BAND_CELLS = 1 << 20  # With more, each thread holds more memory; with fewer, Python's share of the time grows.
_SPOOL_MEMORY_BYTES = 1 << 18  # A spool this small stays in memory, where writing to it holds the GIL.


class Band(NamedTuple):
    """Consecutive rows of a sparse matrix, from row `first` on, in CSR form."""

    first: int
    indptr: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.floating[Any]]

    @property
    def stop(self) -> int:
        return self.first + len(self.indptr) - 1

    def fits(self, size: int) -> bool:
        """Whether every cell lies within a matrix of `size` rows and columns."""
        in_order = self.indptr[0] == 0 and (np.diff(self.indptr) >= 0).all()
        whole = self.indptr[-1] == len(self.columns) == len(self.values)
        return bool(in_order and whole and self.stop <= size and ((self.columns >= 0) & (self.columns < size)).all())

    def rows(self) -> NDArray[np.int32]:
        """The row of each cell."""
        return np.repeat(np.arange(self.first, self.stop, dtype=np.int32), np.diff(self.indptr))


def band_spans(cells: NDArray[Any]) -> list[tuple[int, int]]:
    """The bands for a square matrix with about so many cells in each row.

    Making a band starts by clearing a sum for every column, so a wide matrix needs larger bands to repay that.
    """
    return spans(cells, max(BAND_CELLS, 2 * len(cells)))


class Spool:
    """A square matrix of `size` rows, set aside in nameless temporary files until it is closed."""

    def __init__(self, bands: Iterable[Band], size: int, dtype: DTypeLike = np.float64) -> None:
        self.indptr = np.zeros(size + 1, np.int64)
        self._cells = 0
        self._dtype = dtype
        self._lock = threading.Lock()
        self._files = [tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES) for _ in range(2)]  # noqa: SIM115
        try:
            for band in bands:
                self.append(band)
        except BaseException:
            self.close()
            raise

    def append(self, band: Band) -> None:
        """If it leaves out some rows, only the bands as they were given can be read back."""
        self.indptr[band.first : band.stop + 1] = self._cells + band.indptr
        self._cells += len(band.columns)
        try:
            for file, array in zip(self._files, (band.columns, band.values), strict=True):
                file.write(array.data)
                file.flush()
        except OSError as error:
            raise OSError(f"the counts will not fit in {tempfile.gettempdir()}; set TMPDIR to a larger disk") from error

    def read(self, first: int, stop: int, columns: NDArray[np.int32], values: NDArray[Any]) -> None:
        """Copy the cells of some rows to the start of two arrays."""
        start, end = self.indptr[[first, stop]].tolist()
        with self._lock:
            for file, array in zip(self._files, (columns, values), strict=True):
                file.seek(start * array.itemsize)
                file.readinto(array[: end - start].data)

    def spans(self) -> list[tuple[int, int]]:
        return band_spans(np.diff(self.indptr))

    def band(self, first: int, stop: int) -> Band:
        indptr = self.indptr[first : stop + 1] - self.indptr[first]
        band = Band(first, indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], self._dtype))
        self.read(first, stop, band.columns, band.values)
        return band

    def __iter__(self) -> Iterator[Band]:
        return starmap(self.band, self.spans())

    def close(self) -> None:
        for file in self._files:
            file.close()


def summed(spools: Sequence[Spool], threads: int) -> Iterator[Band]:
    """The sum of some matrices. Each is read once, from start to end."""
    from ..kernels.cooccurrence import sum_rows

    size = len(spools[0].indptr) - 1

    def add(span: tuple[int, int]) -> Band:
        first, stop = span
        starts = np.array([spool.indptr[first : stop + 1] - spool.indptr[first] for spool in spools])
        starts[1:] += np.cumsum(starts[:-1, -1])[:, None]  # One matrix's cells follow another's.
        columns, values = np.empty(starts[-1, -1], np.int32), np.empty(starts[-1, -1])
        for spool, start in zip(spools, starts[:, 0], strict=True):
            spool.read(first, stop, columns[start:], values[start:])
        return Band(first, *sum_rows(starts, columns, values, size))

    return ordered_map(add, band_spans(np.diff(sum(spool.indptr for spool in spools))), threads)
