"""How a batch of hidden vectors predicts: by negative sampling, by hierarchical softmax, or among all classes.

The first two are sums of logistic losses, -weight * ln sigmoid(sign * u . x), over hidden vectors x and target rows u.
Each moves its target rows at once, and leaves the hidden vectors' moves in `work.gradient`.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd, tiles
from .hogwild import Copies, Gathered, Region, gather
from .jit import Array, inner
from .sampling import PADDING, draw_noise
from .tiles import BATCH, ROWS

LOOKAHEAD = 2 * BATCH  # Tokens ahead whose rows are fetched. Fewer arrive too late, and more crowd the nearest cache.
PATHS_PER_STEP = 4
MAX_DRAWS = 1 << 20  # Of noise at a time. A window of thousands would ask for gigabytes, and uses these again.
NEGLIGIBLE = 1e-4  # A tile of classes whose errors add up to less takes no step. With many classes, that is most.
# Hundreds of logistic losses that all err at once would throw a text's rows far off, and training would diverge. So a
# step is shortened if their errors add up to more than this, besides 1 for each right answer.
MAX_ERRORS = 4


class Noise(NamedTuple):
    """Negative sampling among the classes of a `region`. The last three fields belong to one thread.

    A step on n targets estimates its negative terms from the next pool_sizes[n] draws, and moves strides[n] draws on.
    If it `skips_targets`, a pair takes no negative term from a draw that is its own target.
    """

    region: Region
    aliases: Array
    negatives: int
    pool_sizes: Array
    strides: Array
    draws_per_centre: float  # About. If that is too few, some serve twice.
    skips_targets: bool
    targets: Gathered  # For each place.
    draws: Gathered
    cursor: Array  # The next draw, and the one at which they start again.


class Paths(NamedTuple):
    """Hierarchical softmax over a tree whose nodes are a `region`. The last three fields belong to one thread.

    Class c's path is tree[c, : lengths[c]], and turns[c] has a bit for each of those nodes. Place k's nodes are
    nodes[starts[k] : starts[k + 1]].
    """

    region: Region
    tree: Array
    lengths: Array
    turns: Array
    nodes: Gathered
    starts: Array
    own_turns: Array


class Classes(NamedTuple):
    """Class c scores table[c] . x + offsets[c], less the `margin` if it is a right answer.

    Past the `size` classes, offsets are hugely negative. If they are `exclusive` the loss is softmax's, and otherwise
    each class has a logistic loss of its own. A class's row moves at `multiplier` times the rate, and if steps are
    `normalised`, no further for a long x than for one of length 1. `gathered` belongs to one thread.
    """

    size: int
    offsets: Array
    margin: float
    exclusive: bool
    multiplier: float
    normalised: bool
    gathered: Gathered


class Workspace(NamedTuple):
    """For one step. `hidden` and `gradient` are batches; `pairs`, `weights` and `moves` are tiles."""

    hidden: Array
    gradient: Array  # How the hidden vectors are to move.
    lanes: Array  # The numbers of a batch's rows, from 0.
    pairs: Array  # How much each hidden vector is to predict each target.
    weights: Array  # The terms' weights, and then the targets' moves, which carry their multipliers.
    moves: Array  # The dot products, and then each target's share in each hidden vector's move.
    targets: Array
    multipliers: Array
    upcoming: Array  # Rows to fetch for later steps.


@inner
def prepare(
    table: Array,
    copies: Copies,
    multipliers: Array,
    noise: Noise | None,
    paths: Paths | None,
    classes: Array,
    centres: int,
    seed: int,
) -> None:
    """Look up the rows that the losses need to predict each place's class. `classes` ends in `PADDING` zeros."""
    if noise is not None:
        gather(table, copies, multipliers, noise.region, classes, noise.targets)
        noise.cursor[0] = 0
        noise.cursor[1] = 1 + simd.imin(int(centres * noise.draws_per_centre), MAX_DRAWS)
        # The last step may start on the last draw, and it reads as far ahead again to fetch rows.
        drawn = noise.draws.rows[: noise.cursor[1] + 2 * noise.pool_sizes[-1] + len(noise.pool_sizes) + PADDING]
        draw_noise(noise.aliases, seed + (1 << 61), drawn)
        gather(table, copies, multipliers, noise.region, drawn, noise.draws)
    if paths is not None:
        for place in range(len(classes)):
            length = paths.lengths[classes[place]]
            tiles.copy(paths.nodes.rows, paths.starts[place], paths.tree[classes[place]], 0, length)
            paths.starts[place + 1] = paths.starts[place] + length
            paths.own_turns[place] = paths.turns[classes[place]]
        # The last step reads on past the last path, for the rows that it fetches ahead.
        nodes = paths.nodes.rows[: paths.starts[len(classes)] + PATHS_PER_STEP * paths.tree.shape[1] + PADDING]
        for k in range(paths.starts[len(classes)], len(nodes)):
            nodes[k] = 0
        gather(table, copies, multipliers, paths.region, nodes, paths.nodes)


class HiddenBatch(NamedTuple):
    """The hidden vectors of a step are the first `BATCH` of matrix[rows]. Its loss counts `loss_weight` times."""

    matrix: Array
    rows: Array
    rate: float
    loss_weight: float


@inner
def _descend(table: Array, batch: HiddenBatch, work: Workspace, weights: Array, count: int, adds: bool) -> Any:
    """One step on `count` targets, whose `weights` carry their signs. Returns the loss, and spends `work.weights`."""
    for k in range(0, count, ROWS):
        tiles.store(work.moves, k, tiles.dots(table, work.targets, k, batch.matrix, batch.rows))
    loss = tiles.full(0.0)
    for k in range(0, count if batch.loss_weight else 0, ROWS):
        weight = tiles.load(weights, k)
        margin = simd.with_sign(tiles.load(work.moves, k), weight)
        softplus = simd.log1p(simd.exp_neg_abs(margin)) + simd.maximum(0.0 - margin, 0.0)  # -ln sigmoid(margin)
        loss = loss + simd.with_sign(weight, weight) * softplus
    for k in range(0, count, ROWS):  # Each pass is one long chain of operations. In a loop of their own they overlap.
        weight = tiles.load(weights, k)
        margin = simd.with_sign(tiles.load(work.moves, k), weight)
        move = batch.rate * weight / (1.0 + simd.exp(margin))  # rate * weight * (1 - sigmoid(margin))
        tiles.store(work.moves, k, move)
        tiles.store(work.weights, k, move * tiles.by_row(work.multipliers, k))
    # The hidden vectors' gradient is moves.T @ the targets' rows, and those rows gain weights @ the hidden vectors.
    tiles.backward(
        table,
        work.targets,
        count,
        work.moves,
        work.gradient,
        adds,
        work.weights,
        batch.matrix,
        batch.rows,
        work.upcoming,
    )
    return batch.loss_weight * simd.total(loss)


@inner
def negative_sampling(
    table: Array,
    noise: Noise,
    batch: HiddenBatch,
    work: Workspace,
    start: int,
    count: int,
    context_weight: Any,
    n_prefetched: int,
    adds: bool,
) -> float:
    """One step on the `count` targets from place `start` on, and on a pool of noise words. Returns the loss.

    `work.pairs` has a signed weight for each pair: the caller's positive ones, and then negative ones for the noise.
    `context_weight` is each hidden vector's sum of the positive ones.

    A hidden vector needs context_weight * negatives negative terms. The batch shares one pool of noise words,
    weighted to give that sum, which leaves the expected gradient as it is. The caller has filled the first
    `n_prefetched` entries of `work.upcoming`.
    """
    targets = noise.targets
    draws = noise.draws
    used = noise.cursor[0]
    pool = noise.pool_sizes[np.uint64(count)]
    tiles.copy(work.targets, 0, targets.rows, start, count)
    tiles.copy(work.multipliers, 0, targets.multipliers, start, count)
    tiles.copy(work.targets, count, draws.rows, used, pool)
    tiles.copy(work.multipliers, count, draws.multipliers, used, pool)
    tiles.fill(work.pairs, count, pool, context_weight * -noise.negatives / pool)
    for k in range(0, pool if noise.skips_targets else 0, ROWS):
        others = context_weight
        for target in range(count):
            own = tiles.repeat_row(work.pairs, target)
            others = others - tiles.where_row(own, draws.rows, used + k, work.targets[np.uint64(target)])
        tiles.store(work.pairs, count + k, tiles.first_rows(others * -noise.negatives / pool, pool - k))
    tiles.copy(work.upcoming, n_prefetched, targets.rows, start + count + LOOKAHEAD - BATCH, BATCH)
    tiles.copy(work.upcoming, n_prefetched + BATCH, draws.rows, used + pool, count + pool - BATCH - n_prefetched)
    used += noise.strides[np.uint64(count)]
    noise.cursor[0] = used if used < noise.cursor[1] else 0
    loss: float = _descend(table, batch, work, work.pairs, count + pool, adds)
    return loss


@inner
def hierarchical_softmax(
    table: Array, paths: Paths, batch: HiddenBatch, work: Workspace, start: int, count: int
) -> float:
    """Predict each turn on the way to each of the targets from `start` on, and return the loss.

    Up to `PATHS_PER_STEP` paths take their steps together. All of them move the root, which more would overshoot.
    """
    loss = 0.0
    for first in range(start, start + count, PATHS_PER_STEP):
        last = simd.imin(first + PATHS_PER_STEP, start + count)
        offset = paths.starts[np.uint64(first)]
        for place in range(first, last):
            weight = tiles.repeat_row(work.pairs, place - start)
            begin = paths.starts[np.uint64(place)] - offset
            length = paths.starts[np.uint64(place + 1)] - offset - begin
            for k in range(0, length, ROWS):
                signs = tiles.signs(paths.own_turns[np.uint64(place)] >> k)
                tiles.store(work.weights, begin + k, signs * weight)
        nodes = paths.starts[np.uint64(last)] - offset
        tiles.store(work.weights, nodes, tiles.full(0.0))
        tiles.copy(work.targets, 0, paths.nodes.rows, offset, nodes)
        tiles.copy(work.multipliers, 0, paths.nodes.multipliers, offset, nodes)
        tiles.copy(work.upcoming, 0, paths.nodes.rows, offset + nodes, nodes)
        loss += _descend(table, batch, work, work.weights, nodes, True)
    return loss


@inner
def loss_step(
    table: Array,
    noise: Noise | None,
    paths: Paths | None,
    batch: HiddenBatch,
    work: Workspace,
    start: int,
    count: int,
    context_weight: Any,
    n_prefetched: int,
) -> float:
    """One step on the sum of the losses that are given, with the arguments of `negative_sampling`."""
    loss = 0.0
    if paths is not None:
        tiles.clear(work.gradient)
        loss += hierarchical_softmax(table, paths, batch, work, start, count)
    if noise is not None:
        loss += negative_sampling(
            table, noise, batch, work, start, count, context_weight, n_prefetched, paths is not None
        )
    return loss


@inner
def _to_probabilities(scores: Array, classes: Classes) -> None:
    total = tiles.full(0.0)
    if classes.exclusive:
        highest = tiles.load(scores, 0)
        for k in range(0, classes.size, ROWS):
            highest = simd.maximum(highest, tiles.load(scores, k))
        tiles.store(scores, classes.size + ROWS, highest)
        for r in range(ROWS):
            highest = simd.maximum(highest, tiles.repeat_row(scores, classes.size + ROWS + r))
        for k in range(0, classes.size, ROWS):
            tile = simd.exp_neg_abs(tiles.load(scores, k) - highest)
            tiles.store(scores, k, tile)
            total = total + tile
        total = 1.0 / tiles.sum_rows(total)
    for k in range(0, classes.size, ROWS):
        tile = tiles.load(scores, k)
        if classes.exclusive:
            tiles.store(scores, k, tile * total)
        else:
            odds = simd.exp_neg_abs(tile)
            tiles.store(scores, k, simd.by_sign(tile, odds, 1.0) / (1.0 + odds))


@inner
def all_classes(table: Array, classes: Classes, work: Workspace, labels: Array, spans: Array, rate: float) -> float:
    """Hidden vector b predicts labels[spans[b, 0] : spans[b, 1]]. Returns their sum of -ln p."""
    errors = work.pairs
    rows = classes.gathered.rows
    for k in range(0, classes.size, ROWS):
        tiles.store(errors, k, tiles.dots(table, rows, k, work.hidden, work.lanes) + tiles.by_row(classes.offsets, k))
    for b in range(len(spans)):
        for k in range(spans[b, 0], spans[b, 1]):
            errors[labels[k] * BATCH + b] -= classes.margin
    _to_probabilities(errors, classes)

    # The first row of `limits` has the most that each text's errors may add up to, and the second its multiplier.
    limits = work.multipliers
    tiles.store(limits, 0, tiles.full(0.0))
    loss = 0.0
    for b in range(len(spans)):
        answers = spans[b, 1] - spans[b, 0]
        squares = simd.dot(work.hidden[b], work.hidden[b]) * classes.normalised
        limits[b] = MAX_ERRORS + answers
        limits[BATCH + b] = classes.multiplier / np.sqrt(1 + squares)
        for k in range(spans[b, 0], spans[b, 1]):
            loss -= np.log(errors[labels[k] * BATCH + b])
            errors[labels[k] * BATCH + b] -= 1 / answers if classes.exclusive else 1
    most = tiles.repeat_row(limits, 0)
    total = tiles.full(1e-30)
    if not classes.exclusive:
        for k in range(0, classes.size, ROWS):
            total = total + simd.maximum(tiles.load(errors, k), 0.0 - tiles.load(errors, k))
    share = most / simd.maximum(tiles.sum_rows(total), most)
    kept = 0
    for k in range(0, classes.size, ROWS):
        error = tiles.first_rows(tiles.load(errors, k), classes.size - k) * share
        tiles.store(work.moves, kept, error * -rate)
        tiles.store(work.weights, kept, error * -rate * tiles.repeat_row(limits, 1))
        tiles.copy(work.targets, kept, rows, k, ROWS)
        kept += ROWS * (simd.total(simd.maximum(error, 0.0 - error)) >= NEGLIGIBLE)
    tiles.collect(table, work.targets, 0, kept, work.moves, work.gradient, False, work.targets)
    if classes.multiplier > 0:
        tiles.spread(table, work.targets, 0, kept, work.weights, work.hidden, work.lanes, work.targets)
    return loss
