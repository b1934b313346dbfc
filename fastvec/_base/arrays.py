"""Arrays' memory: blocks that bound it, read-only arrays, those that may outgrow it, and those that are reused."""

import math
import os
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Matrix: TypeAlias = NDArray[np.float32]

IN_MEMORY_BYTES = 1 << 29
BLOCK_VALUES = 1 << 18  # Of a matrix. So many stay in a core's cache, and a temporary copy of them does not count.
BLOCK_ITEMS = 1 << 11  # Of a list, such as words. So many hide NumPy's cost for each call.


def slices(length: int, size: int | None = None) -> list[slice]:
    """Blocks of `size` items, and a shorter last one."""
    step = BLOCK_ITEMS if size is None else max(size, 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def row_slices(matrix: Any, values: int | None = None) -> list[slice]:
    """Blocks of whole rows, with up to so many values in each."""
    return slices(matrix.shape[0], (values or BLOCK_VALUES) // max(math.prod(matrix.shape[1:]), 1))


def row_blocks(matrix: Any) -> Iterator[NDArray[Any]]:
    return (matrix[rows] for rows in row_slices(matrix))


def spans(sizes: NDArray[Any], budget: int) -> list[tuple[int, int]]:
    """Runs of items whose sizes add up to about `budget`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // budget)) + 1
    return list(pairwise([0, *cuts.tolist(), len(sizes)]))


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Forbid writing to an array, and return a view of it, whose shape can change without harm."""
    array.flags.writeable = False
    if isinstance(array.base, np.ndarray):  # A view of a writable array could be made writable again.
        array.base.flags.writeable = False
    return array.view()


class SetOnce:
    """Its public attributes cannot be replaced, because kernels trust that they agree with each other."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and not name.startswith("_"):
            raise AttributeError(f"{type(self).__name__}.{name} cannot be changed")
        super().__setattr__(name, value)


def scratch_array(length: int, dtype: DTypeLike) -> NDArray[Any]:
    """An empty array. A large one maps a nameless temporary file, which the system pages in and out as it must."""
    size = length * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(length, dtype)
    with tempfile.TemporaryFile() as file:
        try:
            if hasattr(os, "posix_fallocate"):  # Otherwise a full disk would kill the process inside a kernel.
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            raise OSError(
                f"{size / 1e9:,.1f} GB will not fit in {tempfile.gettempdir()}; set TMPDIR to a larger disk"
            ) from error
        return np.asarray(np.memmap(file, dtype, "w+", shape=(length,)))


def recycled(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`, for an array that each short job needs anew. Arrow's pool keeps freed memory for the next one.

    Dask sets `malloc` to give it back at once, and faulting the pages in again would take a sixth of a worker's time.
    """
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)
