"""The one matrix that holds all that a run learns, and the named regions of its rows."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._base.arrays import Matrix, row_slices
from .._base.machine import require_memory
from .._base.threads import ThreadPool, thread_count
from ..kernels.llvm import padded

Result = TypeVar("Result")

# Bytes between what different threads write. It is Apple's cache line, and other cores fetch lines of 64 in pairs.
SEPARATION = 128
_BLOCKS_PER_THREAD = 3  # With fewer, starting the threads would take longer than their work.


def aligned_array(length: int, dtype: DTypeLike, zeroed: bool = True) -> NDArray[Any]:
    """An array that starts on a cache line, and shares none with any other."""
    size = length * np.dtype(dtype).itemsize
    raw = (np.zeros if zeroed else np.empty)(size + 2 * SEPARATION, np.uint8)
    start = -raw.ctypes.data % SEPARATION
    return raw[start : start + size].view(dtype)


def aligned_rows(count: int, dim: int, zeroed: bool = True) -> Matrix:
    """A matrix as kernels need it: padded and aligned."""
    return aligned_array(count * padded(dim), np.float32, zeroed).reshape(count, padded(dim))


def over_blocks(function: Callable[[slice], Result], matrix: Matrix, threads: int | None = None) -> list[Result]:
    parts = row_slices(matrix)
    with closing(ThreadPool(min(thread_count(threads), 1 + len(parts) // _BLOCKS_PER_THREAD))) as pool:
        return pool.map(function, parts)


def usual_bound(dim: int) -> float:
    """Of a random row's numbers. It is wider than word2vec.c's 0.5 / dim, which spends long moving away from zero."""
    return min(0.1, 0.8 / math.sqrt(dim))


def randomise(
    rows: Matrix, seed: int, scale: float = 1, threads: int | None = None, copy: Matrix | None = None
) -> None:
    """A `copy` gets the same numbers."""
    bound = scale * usual_bound(rows.shape[1])

    def fill(block: slice) -> None:
        part = rows[block]  # Each 64 random bits make four numbers.
        bits = np.random.SFC64([seed, block.start]).random_raw(-(-part.size // 4)).view(np.int16)
        values = bits[: part.size].reshape(part.shape) * np.float32(bound / 2**15)
        part[:] = values
        if copy is not None:
            copy[block] = values

    over_blocks(fill, rows, threads)


class Layout:
    """The rows of each region, such as "inputs" or "contexts". A region that was not laid out has none.

    `groups` maps the names of some regions to the length of each. Those of a group take rows in turn, so that a
    frequent word's rows all come early: schedulers assume that the first rows are the busiest.

    "inputs" and "contexts" are word2vec.c's syn0 and syn1neg.
    """

    def __init__(self, groups: Mapping[tuple[str, ...], int]) -> None:
        self.size = 0
        self._regions: dict[str, range] = {}
        for names, length in groups.items():
            first = self.size
            self.size += len(names) * length
            self._regions |= {name: range(first + k, self.size, len(names)) for k, name in enumerate(names)}

    def __getitem__(self, name: str) -> range:
        return self._regions.get(name, range(0))

    def part(self, name: str) -> slice:
        return slice(self[name].start, self[name].stop, self[name].step)

    def factors(self, **by_region: Any) -> NDArray[np.float32]:
        """A number for each row: 1, unless its region is given one, or one for each member."""
        factors = np.ones(self.size, np.float32)
        for name, values in by_region.items():
            factors[self.part(name)] = values
        return factors


class VectorTable:
    """`rows` is what kernels see: the layout's rows, and then room for threads' `copies` of some.

    `vectors` and `table[region]` are unpadded views. `columns` makes rows wider than `dim`, for what else a method
    keeps in them.
    """

    def __init__(self, layout: Layout, dim: int, copies: int = 0, columns: int = 0) -> None:
        words = len(layout["inputs"])  # The final vectors take one more row for each.
        size = 4 * (layout.size + copies + words) * padded(columns or dim)
        what = f"tables of {words:,} words by {dim:,} dimensions"
        require_memory(size, what, "lower dim, raise min_count or set max_vocab")
        self.layout = layout
        self.rows = aligned_rows(layout.size + copies, columns or dim)
        self.vectors: Matrix = self.rows[: layout.size, :dim]

    def __getitem__(self, region: str) -> Matrix:
        return self.vectors[self.layout.part(region)]
