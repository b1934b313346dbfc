"""Exact nearest neighbours among the rows of a matrix. Nothing here knows of words.

A search takes memory that depends on neither the number of rows nor the number of queries.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base import arrays
from .._base.arrays import frozen, row_blocks, row_slices, slices
from .._base.checks import InputError, one_of, whole_number
from .._base.checksum import Mapped
from .._base.linalg import norms, unit
from .._base.machine import require_memory
from .._base.notices import tracked
from .int8 import Int8Matrix

METRICS = ("cosine", "euclidean")
MAX_ANSWERS = 500_000_000  # One call may give this many: over a hundred each for three million words.
_FEW_ANSWERS = 100_000  # These always fit, and asking the system for its memory would slow a single query.
# 8 MB of scores, which are filtered while they are still in cache.
_QUERIES = 2048
_TILE = 1024
_FEW_VALUES = 200  # These are sorted sooner than the highest are picked out.
_PRODUCTS = 1 << 23  # Where a caller needs every score, this many are made in one pass over the matrix.

# How vectors are held. Indexing gives float32 rows, and `@` gives every row's dot product with one vector.
Storage: TypeAlias = NDArray[np.float32] | Int8Matrix | Mapped


def read_only(matrix: Any) -> Storage:
    return matrix if isinstance(matrix, Int8Matrix | Mapped) else frozen(np.asarray(matrix, np.float32))


def scores(matrix: NDArray[Any], query: NDArray[Any], metric: str) -> NDArray[np.float64]:
    """Cosines or distances, as they are reported."""
    if metric == "euclidean":
        return norms(matrix - query.astype(np.float64))
    dots = np.einsum("...i,...i->...", matrix, query, dtype=np.float64)
    return np.asarray(np.minimum(np.maximum(dots / np.maximum(norms(matrix) * norms(query), 1e-300), -1), 1))


def highest(values: NDArray[Any], count: int) -> NDArray[np.int64]:
    """The places of up to `count` values, the highest first. Ties go to the earlier place, and -inf never counts."""
    count = min(count, len(values))
    if not count:
        return np.empty(0, np.int64)
    if len(values) <= _FEW_VALUES:
        best = (-values).argsort(kind="stable")[:count]
        return best if values[best[-1]] > -np.inf else best[values[best] > -np.inf]
    # The highest of a sample bound the others' from below, and are quicker to find.
    sample = values[:: max(1, len(values) // (_TILE * count))]
    bound = np.partition(sample, -count)[-count]
    hits = np.flatnonzero(values >= bound if bound > -np.inf else values > bound)
    return hits[np.argsort(-values[hits], kind="stable")[:count]]


def products(matrix: Storage, points: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    """For each point in turn, every row's dot product with it."""
    for block in slices(len(points), _PRODUCTS // len(matrix)):
        batch = points[block]
        if len(batch) == 1:
            yield matrix @ batch[0]
            continue
        out = np.empty((len(batch), len(matrix)), np.float32)
        for part in row_slices(matrix):
            np.matmul(batch, matrix[part].T, out=out[:, part])
        yield from out


def check_size(queries: int, count: int, answer_bytes: int) -> None:
    """Refuse more answers than can be held, before the search for them begins."""
    if queries * count < _FEW_ANSWERS:
        return
    what = f"{count:,} neighbours for each of {queries:,} words"
    remedy = "lower topn, or ask about fewer at a time"
    if queries * count > MAX_ANSWERS:
        raise InputError(f"{what} are over the limit of {MAX_ANSWERS:,} in one call; {remedy}")
    require_memory(queries * count * answer_bytes, what, remedy)


def _closeness(
    rows: NDArray[np.float32], lengths: NDArray[np.float64], queries: NDArray[Any], metric: str, out: NDArray[Any]
) -> None:
    if metric == "euclidean":  # -|q - x|**2 / 2, less a constant. float32 would cancel away small distances.
        np.matmul(queries, rows.astype(np.float64).T, out=out)
        out -= lengths**2 / 2
    elif len(queries) < rows.shape[1]:  # Scale whichever is smaller: the scores or the rows.
        np.matmul(queries, rows.T, out=out)
        out /= np.maximum(lengths, 1e-37)
    else:
        np.matmul(queries, unit(rows, lengths).T, out=out)


class Found(NamedTuple):
    """A line of rows and scores for each query. For query k, only the first `sizes[k]` are answers."""

    rows: NDArray[np.int64]
    scores: NDArray[np.float64]
    sizes: NDArray[np.int64]


class Candidates:
    """The rows that may be answers: all, or those whose numbers are given in ascending order."""

    def __init__(self, matrix: Storage, rows: NDArray[np.int64] | None = None) -> None:
        self.rows = np.arange(len(matrix)) if rows is None else rows
        are_first = not len(self.rows) or self.rows[-1] == len(self.rows) - 1
        chosen = slice(len(self.rows)) if are_first else rows  # The most frequent words need no copy.
        if isinstance(matrix, Int8Matrix):
            self._matrix: Storage = matrix.part(chosen)
            self.lengths = self._matrix.lengths()
        else:
            self._matrix = matrix[chosen]
            self.lengths = np.concatenate([np.empty(0), *map(norms, row_blocks(self._matrix))])
        self._inverse_lengths = (1 / np.maximum(self.lengths, 1e-37)).astype(np.float32)
        self._zeros = np.flatnonzero(self.lengths == 0)  # They are never answers. Taking them out would take a copy.
        self._most = len(self.rows) - len(self._zeros)

    def nearest(self, points: NDArray[Any], count: int, metric: str = "cosine") -> NDArray[np.int64]:
        """For each point, the places of its `count` nearest candidates, nearest first. Ties go to the earlier one."""
        count = min(count, self._most)
        check_size(len(points), count, 16)
        if not count or not len(points):
            return np.empty((len(points), count), np.int64)
        blocks = slices(len(points), _QUERIES * _TILE // max(_TILE, count))
        batches = tracked((points[block] for block in blocks), "Ranking", "queries", len(points))
        return np.concatenate([self._nearest_by_tiles(batch, count, metric) for batch in batches])

    def _nearest_by_tiles(self, points: NDArray[Any], count: int, metric: str) -> NDArray[np.int64]:
        queries = unit(points) if metric == "cosine" else points.astype(np.float64)
        best = np.full((len(queries), count), -np.inf)
        places = np.zeros((len(queries), count), np.int64)
        tile = max(count, _TILE * max(1, (4 if isinstance(self._matrix, Int8Matrix) else 128) // len(queries)))
        workspace: NDArray[Any] = np.empty(len(queries) * min(tile, len(self.rows)), queries.dtype)
        for part in slices(len(self.rows), tile):
            closeness = workspace[: len(queries) * (part.stop - part.start)].reshape(len(queries), -1)
            _closeness(self._matrix[part], self.lengths[part], queries, metric, closeness)
            closeness[:, np.flatnonzero(self.lengths[part] == 0)] = -np.inf
            # Few scores beat a query's worst so far, so only those are sorted.
            if part.start:
                changed = np.flatnonzero(closeness.max(axis=1) > best[:, -1])
                closeness = closeness[changed]
                hits = np.flatnonzero(closeness > best[changed, -1:].astype(closeness.dtype))
            else:
                changed = np.arange(len(queries))
                hits = np.flatnonzero(closeness >= np.partition(closeness, -count)[:, -count, None])
            query, column = np.divmod(hits, closeness.shape[1])
            owners = np.concatenate([changed.repeat(count), changed[query]])
            values = np.concatenate([best[changed].ravel(), closeness.ravel()[hits]])
            order = np.lexsort((-values, owners))
            winners = order[owners[order].searchsorted(changed)[:, None] + np.arange(count)]
            best[changed] = values[winners]
            places[changed] = np.concatenate([places[changed].ravel(), part.start + column])[winners]
        return places

    def search(
        self, points: NDArray[Any], left_out: NDArray[np.int64], topn: int, metric: str, answer_bytes: int
    ) -> Found:
        """Each point's `topn` nearest rows, apart from those in its line of `left_out`, which is padded with -1.

        `answer_bytes` is the memory that the caller will need for each answer.
        """
        topn = whole_number("topn", topn, 0)
        check_size(len(points), min(topn, self._most), answer_bytes)
        places = self.nearest(points, topn + left_out.shape[1], one_of("metric", metric, METRICS))
        rows = self.rows[places]
        exact = np.empty(places.shape)
        unwanted = np.empty(places.shape, bool)
        values_each = max(1, places.shape[1] * max(points.shape[1], left_out.shape[1]))
        for part in slices(len(points), arrays.BLOCK_VALUES // values_each):
            exact[part] = scores(self._matrix[places[part]], points[part, None], metric)
            unwanted[part] = (rows[part, :, None] == left_out[part, None]).any(axis=2)
        order = np.lexsort((-exact if metric == "cosine" else exact, unwanted))[:, :topn]
        sizes = np.minimum((~unwanted).sum(axis=1), order.shape[1])
        if metric == "cosine":  # A point at the origin has no direction, so nothing is near it.
            sizes *= points.any(axis=1)
        each = np.arange(len(points))[:, None]
        return Found(rows[each, order], exact[each, order], sizes)

    def every_score(self, point: NDArray[np.float64], metric: str) -> NDArray[np.float32]:
        """Each candidate's cosine with one point or its distance from it, to float32's precision."""
        if metric == "euclidean":
            return np.concatenate([scores(rows, point, metric) for rows in row_blocks(self._matrix)], dtype=np.float32)
        cosines: NDArray[np.float32] = self._matrix @ (point / (math.sqrt(point.dot(point)) or 1)).astype(np.float32)
        cosines *= self._inverse_lengths
        return cosines

    def nearest_to(
        self, point: NDArray[np.float64], left_out: set[int], topn: int, answer_bytes: int
    ) -> tuple[NDArray[Any], list[float]]:
        """What `search` gives for one point by cosine, in half the time where the rows are few."""
        topn = whole_number("topn", topn, 0)
        check_size(1, min(topn, self._most), answer_bytes)
        cosines = self.every_score(point, "cosine")
        cosines[self._zeros] = -np.inf
        places = highest(cosines, topn + len(left_out) if point.dot(point) else 0)
        exact = scores(self._matrix[places], point, "cosine")
        rows = self.rows[places]
        order = [k for k in (-exact).argsort(kind="stable").tolist() if rows.item(k) not in left_out][:topn]
        return rows[order], exact[order].tolist()

    def rank(self, point: NDArray[np.float64], left_out: set[int], row: int) -> int:
        """Where a row stands among the point's neighbours by cosine. The first is 1."""
        every = self.every_score(point, "cosine")
        place = self.rows.searchsorted(row)
        every[np.isin(self.rows, list(left_out))] = every[self._zeros] = -np.inf
        return 1 + int(np.count_nonzero(every[:place] >= every[place]) + np.count_nonzero(every[place:] > every[place]))
