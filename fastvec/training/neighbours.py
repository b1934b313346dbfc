"""What a model takes from counts of neighbouring tokens, besides what it learns by descent."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.linalg import has_vector, unit
from .._base.threads import ordered_map, thread_count
from ..corpus.pairs import CsrBlock, count_by_piece
from ..corpus.selection import Selection
from ..kernels.cooccurrence import keep_largest
from ..vectors.prediction import PairCounts

_PAIRS_KEPT = 64  # For each item.
_BACKWARD = 0.5  # In a sequence, what came just before an item in one history often comes after it in another.


def _keep(pairs: PairCounts, rows: NDArray[np.int64], block: CsrBlock) -> None:
    """Add a block to the counts so far. Its word k is their word rows[k]."""
    own = rows[block.first : block.stop]
    size = len(pairs.words)
    total = block._replace(columns=rows[block.columns].astype(np.int32)).matrix(size)
    earlier = PairCounts(pairs.words[own], pairs.counts[own])
    if earlier.counts.any():
        starts = np.arange(len(own) + 1) * pairs.words.shape[1]
        total += CsrBlock(0, starts, earlier.words.ravel(), earlier.counts.ravel()).matrix(size)
        total.sort_indices()
    keep_largest(own, total.indptr.astype(np.int64), total.indices.astype(np.int32), total.data, *pairs)


def largest_pairs(
    words: Selection, window: int, is_ordered: bool, earlier: PairCounts | None, rows: NDArray[np.int64]
) -> PairCounts:
    """Each item's commonest pairs, added to any `earlier` ones. The model has this corpus's word k at rows[k].

    In a sequence, a pair d apart counts 1 / d. Only the largest counts go on from one piece of a corpus to the next,
    so that memory follows the items and not their pairs.
    """
    shape = max(rows.max() + 1, len(earlier.words) if earlier else 0), _PAIRS_KEPT
    pairs = PairCounts(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
    for array, known in zip(pairs, earlier or (), strict=False):
        array[: len(known), : known.shape[1]] = known[:, :_PAIRS_KEPT]
    distances = np.arange(1.0, min(window, words.tokens.longest_document) + 1)
    weights = 1 / distances if is_ordered else np.ones(len(distances))
    for blocks in count_by_piece(words.tokens, len(rows), weights, _BACKWARD if is_ordered else 1.0, thread_count()):
        list(ordered_map(partial(_keep, pairs, rows), blocks))
    return pairs


def smoothed(vectors: Matrix, words: Selection, weight: float) -> Matrix:
    """Each word's unit vector, plus `weight` times the mean of those of the tokens beside it.

    In walks those are a node's neighbours, in proportion to their edges' weights.
    """
    units = unit(vectors)
    sums = np.zeros_like(units)
    totals = np.zeros(len(units), np.float32)

    def add(block: CsrBlock) -> None:
        counts: Any = block.matrix(len(units)).astype(np.float32)
        sums[block.first : block.stop] += counts @ units
        totals[block.first : block.stop] += counts.sum(axis=1)

    for blocks in count_by_piece(words.tokens, len(units), np.ones(1), 1.0, thread_count()):
        list(ordered_map(add, blocks))
    sums *= (weight * has_vector(units) / np.maximum(totals, 1))[:, None]
    return np.add(units, sums, out=sums)
