"""A co-occurrence matrix as bands of rows, counted one at a time, so that working memory stays bounded."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.parallel import ordered_map
from .._base.scratch import scratch_array
from .tokens import END, TokenMap

PASS_POSITIONS = 1 << 22, 1 << 25  # The least and most that one pass over the corpus indexes, at 8 bytes each.
BAND_PAIRS = 1 << 20  # Pairs that one job counts, which also bounds its cells.


class Band(NamedTuple):
    """Consecutive rows of a sparse matrix, from row `first` on, in CSR form."""

    first: int
    indptr: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.float64]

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


def spans(sizes: NDArray[Any], budget: int) -> list[tuple[int, int]]:
    """Runs of items whose sizes add up to about `budget`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // budget)) + 1
    return list(pairwise([0, *cuts.tolist(), len(sizes)]))


def count_bands(
    tokens: TokenMap, counts: NDArray[np.int64], weights: NDArray[np.float64], threads: int, *, successors: bool = False
) -> Iterator[Band]:
    """Count the words that have `counts`, as if rarer ones were absent. A word given a count of 0 gets an empty row.

    With `successors`, count only the words that follow, and let a rare word stand between two others.
    """
    from ..kernels import cooccurrence as kernels

    size = len(counts)
    kept = scratch_array(len(tokens) + 2, np.int32)
    kept[0], length = END, 1
    for block in tokens.blocks():
        length += kernels.keep_known(block, size, successors, kept[length:])
    kept = kept[:length]
    pairs = counts * len(weights) * (1 if successors else 2)

    def count(first: int, starts: NDArray[np.int64], positions: NDArray[np.int64], span: tuple[int, int]) -> Band:
        start, stop = span
        room = int(np.minimum(pairs[first + start : first + stop], size).sum())
        rows = kernels.count_rows(kept, starts[start : stop + 1], positions, weights, not successors, size, room)
        return Band(first + start, *rows)

    for first, stop in spans(counts, int(np.clip(length // 16, *PASS_POSITIONS))):
        starts = np.concatenate([[0], np.cumsum(counts[first:stop])])
        positions = np.empty(starts[-1], np.int64)
        kernels.index_positions(kept, first, starts, positions)
        yield from ordered_map(partial(count, first, starts, positions), spans(pairs[first:stop], BAND_PAIRS), threads)
