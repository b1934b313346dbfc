"""How a batch of hidden vectors predicts: by negative sampling, by hierarchical softmax, or among all classes.

The first two are sums of logistic losses, -weight * ln sigmoid(sign * u . x), over hidden vectors x and target rows u.
Each moves its target rows at once, and adds the hidden vectors' moves to `work.change`.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd, tiles
from .jit import Array, inlined
from .tiles import BATCH, ROWS

LOOKAHEAD = 2 * BATCH  # Tokens ahead whose rows are fetched. Fewer arrive too late, and more crowd the nearest cache.
NEGLIGIBLE = 1e-4  # A tile of classes whose errors add up to less takes no step. With many classes, that is most.
# Hundreds of logistic losses that all err at once would throw a text's rows far off, and training would diverge. So a
# step is shortened if their errors add up to more than this, besides 1 for each right answer.
MOST_ERRORS = 4
STREAM_AHEAD = 48  # Entries of a chunk's arrays. Among so many scattered rows, the CPU does not see that they stream.


class Noise(NamedTuple):
    """The rows and gains of each place's target and of a stream of noise, and how that is spent.

    A step on n targets estimates its negative terms from the next `size[n]` draws, and moves `advance[n]` draws
    on. Past `limit`, the stream starts again. If it `skips_targets`, a pair takes no negative term from a draw that is
    its own target.
    """

    targets: Array
    target_gains: Array
    rows: Array
    gains: Array
    limit: int
    negatives: int
    size: Array
    advance: Array
    skips_targets: bool


class Paths(NamedTuple):
    """Target k's path in the tree has lengths[k] nodes, from rows[k * depth] on. turns[k] has a bit for each."""

    rows: Array
    gains: Array
    depth: int
    lengths: Array
    turns: Array


class Classes(NamedTuple):
    """Class c scores table[rows[c]] . x + offsets[c], less the `margin` if it is a right answer.

    Past the `size` classes, offsets are hugely negative. If they are `exclusive` the loss is softmax's, and otherwise
    each class has a logistic loss of its own. A class's row moves at `gain` times the rate, and if it is `steady`,
    no further for a long x than for one of length 1.
    """

    size: int
    rows: Array
    offsets: Array
    margin: float
    exclusive: bool
    gain: float
    steady: bool


class Work(NamedTuple):
    """Room for one step. `hidden` and `change` are batches; `pairs`, `weights` and `moves` are tiles."""

    hidden: Array
    change: Array
    pairs: Array  # How much each hidden vector is to predict each target.
    weights: Array  # Room for the terms' weights, and then for the targets' moves, which carry their gains.
    moves: Array  # The dot products, and then each target's share in each hidden vector's move.
    targets: Array
    gains: Array
    upcoming: Array  # Rows to fetch for later steps.


@inlined
def _descend(table: Array, work: Work, weights: Array, count: int, rate: float) -> Any:
    """One step on `count` targets, whose `weights` carry their signs. Returns the loss, and spends `work.weights`."""
    loss = tiles.full(0.0)
    for k in range(0, count, ROWS):
        tiles.store(work.moves, k, tiles.dots(table, work.targets, k, work.hidden))
    for k in range(0, count, ROWS):  # Each pass is one long chain of operations. In a loop of their own they overlap.
        weight = tiles.load(weights, k)
        sign = simd.by_sign(weight, -1.0, 1.0)
        margin = sign * tiles.load(work.moves, k)
        decay = simd.decay(margin)
        error = simd.by_sign(margin, 1.0, decay) / (1.0 + decay)  # 1 - sigmoid(margin)
        move = rate * weight * error
        tiles.store(work.moves, k, move)
        tiles.store(work.weights, k, move * tiles.by_row(work.gains, k))
        loss = loss + sign * weight * (simd.log1p(decay) + simd.maximum(0.0 - margin, 0.0))
    tiles.collect(table, work.targets, 0, count, work.moves, work.change, work.upcoming)
    tiles.spread(table, work.targets, 0, count, work.weights, work.hidden, work.upcoming)
    return simd.total(loss)


@inlined
def negative_sampling(
    table: Array, noise: Noise, work: Work, start: int, count: int, mass: Any, used: int, named: int, rate: float
) -> tuple[float, int]:
    """Tell the targets from `start` on from noise. Returns the loss, and how much of the noise is now used.

    A hidden vector whose pairs weigh `mass` needs mass * negatives negative terms. The batch shares one pool of noise
    words, weighted to give that sum, which leaves the expected gradient as it is. The caller has `named` some
    upcoming rows already.
    """
    pool = noise.size[np.uint64(count)]
    tiles.copy(work.targets, 0, noise.targets, start, count)
    tiles.copy(work.gains, 0, noise.target_gains, start, count)
    tiles.copy(work.targets, count, noise.rows, used, pool)
    tiles.copy(work.gains, count, noise.gains, used, pool)
    tiles.fill(work.pairs, count, pool, mass * -noise.negatives / pool)
    for k in range(0, pool * noise.skips_targets, ROWS):
        others = mass
        for target in range(count):
            own = tiles.repeat_row(work.pairs, target)
            others = others - tiles.where_row(own, noise.rows, used + k, work.targets[np.uint64(target)])
        tiles.store(work.pairs, count + k, tiles.first_rows(others * -noise.negatives / pool, pool - k))
    tiles.copy(work.upcoming, named, noise.targets, start + count + LOOKAHEAD - BATCH, BATCH)
    tiles.copy(work.upcoming, named + BATCH, noise.rows, used + pool, count + pool - BATCH - named)
    simd.prefetch_item(noise.targets, start + STREAM_AHEAD)
    simd.prefetch_item(noise.target_gains, start + STREAM_AHEAD)
    simd.prefetch_item(noise.rows, used + pool + STREAM_AHEAD)
    simd.prefetch_item(noise.gains, used + pool + STREAM_AHEAD)
    used += noise.advance[np.uint64(count)]
    return _descend(table, work, work.pairs, count + pool, rate), used if used < noise.limit else 0


@inlined
def hierarchical_softmax(table: Array, paths: Paths, work: Work, start: int, count: int, rate: float) -> float:
    """Predict each turn on the way to each of the targets from `start` on. Returns the loss."""
    loss = 0.0
    for token in range(start, start + count):
        length, weight = paths.lengths[np.uint64(token)], tiles.repeat_row(work.pairs, token - start)
        tiles.copy(work.targets, 0, paths.rows, token * paths.depth, length)
        tiles.copy(work.gains, 0, paths.gains, token * paths.depth, length)
        tiles.copy(work.upcoming, 0, paths.rows, (token + BATCH) * paths.depth, length)
        for k in range(0, length, ROWS):
            signs = tiles.signs(paths.turns[np.uint64(token)] >> k)
            tiles.store(work.weights, k, tiles.first_rows(signs * weight, length - k))
        loss += _descend(table, work, work.weights, length, rate)
    return loss


@inlined
def _to_probabilities(scores: Array, classes: Classes) -> None:
    highest, total = tiles.load(scores, 0), tiles.full(0.0)
    if classes.exclusive:
        for k in range(0, classes.size, ROWS):
            highest = simd.maximum(highest, tiles.load(scores, k))
        tiles.store(scores, classes.size + ROWS, highest)
        for r in range(ROWS):
            highest = simd.maximum(highest, tiles.repeat_row(scores, classes.size + ROWS + r))
        for k in range(0, classes.size, ROWS):
            tile = simd.decay(tiles.load(scores, k) - highest)
            tiles.store(scores, k, tile)
            total = total + tile
        total = 1.0 / tiles.sum_rows(total)
    for k in range(0, classes.size, ROWS):
        tile = tiles.load(scores, k)
        if classes.exclusive:
            tiles.store(scores, k, tile * total)
        else:
            decay = simd.decay(tile)
            tiles.store(scores, k, simd.by_sign(tile, decay, 1.0) / (1.0 + decay))


@inlined
def all_classes(
    table: Array, classes: Classes, work: Work, texts: Array, labels: Array, ends: Array, rate: float
) -> float:
    """Hidden vector b predicts labels[ends[t] : ends[t + 1]], where t = texts[b]. Returns their sum of -ln p."""
    errors, loss, kept = work.pairs, 0.0, simd.most(0)
    for k in range(0, classes.size, ROWS):
        tiles.store(errors, k, tiles.dots(table, classes.rows, k, work.hidden) + tiles.by_row(classes.offsets, k))
    for b in range(len(texts)):
        for k in range(ends[texts[b]], ends[texts[b] + 1]):
            errors[labels[k] * BATCH + b] -= classes.margin
    _to_probabilities(errors, classes)

    # For each text, the first row of `work.gains` has the most that its errors may add up to, and the second its gain.
    tiles.store(work.gains, 0, tiles.full(0.0))
    for b in range(len(texts)):
        start, stop = ends[texts[b]], ends[texts[b] + 1]
        squares = simd.dot(work.hidden[b], work.hidden[b]) * classes.steady
        work.gains[b], work.gains[BATCH + b] = MOST_ERRORS + stop - start, classes.gain / np.sqrt(1 + squares)
        for k in range(start, stop):
            loss -= np.log(errors[labels[k] * BATCH + b])
            errors[labels[k] * BATCH + b] -= 1 / (stop - start) if classes.exclusive else 1
    most, total = tiles.repeat_row(work.gains, 0), tiles.full(1e-30)
    for k in range(0, classes.size * (not classes.exclusive), ROWS):
        total = total + simd.maximum(tiles.load(errors, k), 0.0 - tiles.load(errors, k))
    share = most / simd.maximum(tiles.sum_rows(total), most)
    for k in range(0, classes.size, ROWS):
        error = tiles.first_rows(tiles.load(errors, k), classes.size - k) * share
        tiles.store(work.moves, kept, error * -rate)
        tiles.store(work.weights, kept, error * -rate * tiles.repeat_row(work.gains, 1))
        tiles.copy(work.targets, kept, classes.rows, k, ROWS)
        kept += ROWS * (simd.total(simd.maximum(error, 0.0 - error)) >= NEGLIGIBLE)
    tiles.collect(table, work.targets, 0, kept, work.moves, work.change, work.targets)
    tiles.spread(table, work.targets, 0, kept * (classes.gain > 0), work.weights, work.hidden, work.targets)
    return loss
