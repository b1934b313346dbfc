"""Skip-gram and CBOW with negative sampling.

Threads update one table without locks (Hogwild). A race loses one small step, which descent does not notice.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd
from .jit import Array, inner, kernel
from .llvm import GROUP
from .sampling import Windows

MAX_CONTEXTS, MAX_TERMS = 10, 50  # What one row can take in one step. With more, it overshoots and diverges.
_LOOKAHEAD = 8  # How many tokens ahead rows are fetched.


class Pools(NamedTuple):
    """How noise words are spent. A step with n positives needs n * `negatives` negative terms.

    They are estimated from the next `size[n]` words of the noise, of which `fresh[n]` are then used up.
    A step has at most len(size) - 1 positives.
    """

    negatives: int
    size: Array
    fresh: Array


class _Step(NamedTuple):
    """Room for one step: the rows it meets, positives first; how far each moves; and a running sum."""

    targets: Array
    moves: Array
    partial: Array


@kernel
def noise_needed(windows: Windows, pools: Pools, cbow: bool) -> int:
    most = len(pools.size) - 1
    count: int = pools.size.max() + pools.fresh.max() + 3 * GROUP  # The last step reads and prefetches ahead.
    for k in range(len(windows.left)):
        positives = 1 if cbow else windows.right[k] - windows.left[k] - 1
        if positives > most:
            count += positives // most * pools.fresh[most]
            positives %= most
        count += pools.fresh[positives]
    return count


@kernel
def _new_step(table: Array, pools: Pools) -> _Step:
    room = len(pools.size) + pools.size.max() + 4 * GROUP
    return _Step(np.zeros(room, np.uint32), np.zeros(room, np.float32), np.zeros(table.shape[1], np.float32))


@inner
def _score(table: Array, step: _Step, positives: int, pools: Pools, noise: Array, rate: float, x: Array) -> Any:
    """Put a pool of noise after the positives, and set each target's move. Returns the loss.

    loss = -sum(weight * ln sigmoid(sign * u . x)) over the targets' rows u.
    """
    pool = pools.size[np.uint64(positives)]
    for k in range(0, pool + GROUP - 1, GROUP):
        simd.copy_ids(step.targets, positives + k, noise, k)
    count, noise_weight = positives + pool, np.float32(positives * pools.negatives) / np.float32(pool)
    loss = simd.split(0, 0.0, 0.0)
    for k in range(0, count, GROUP):
        sign = simd.split(positives - k, 1.0, -1.0)
        weight = simd.split(count - k, simd.split(positives - k, 1.0, noise_weight), 0.0)
        margin = sign * simd.dots(table, step.targets, k, count - k, x)
        decay = simd.decay(margin)
        doubt = simd.by_sign(margin, 1.0, decay) / (1.0 + decay)  # 1 - sigmoid(margin)
        simd.store(step.moves, k, rate * sign * weight * doubt)
        loss = loss + weight * (simd.log1p(decay) + simd.maximum(0.0 - margin, 0.0))
    return simd.total(loss)


@inner
def _descend(table: Array, step: _Step, positives: int, pools: Pools, x: Array, base: Array, result: Array) -> None:
    """Each target's row moves along x, and result = base + the move of x."""
    count = positives + pools.size[np.uint64(positives)]
    for k in range(0, count, GROUP):
        so_far, updated = base if k == 0 else step.partial, result if k + GROUP >= count else step.partial
        simd.exchange(table, step.targets, step.moves, k, count - k, x, so_far, updated)


@inner
def _input_row(windows: Windows, place: int) -> Any:
    return np.uint32(windows.rows[np.uint64(place)] - 1)


@inner
def _look_ahead(table: Array, windows: Windows, place: int, positives: int, pools: Pools, noise: Array) -> int:
    """Fetch rows for later steps, while this one's sigmoid is still in flight. Returns how much noise it used up."""
    simd.prefetch(table[_input_row(windows, place + _LOOKAHEAD)])
    simd.prefetch(table[windows.rows[np.uint64(place + _LOOKAHEAD)]])
    fresh: int = pools.fresh[np.uint64(positives)]
    for k in range(fresh):
        simd.prefetch(table[noise[np.uint64(pools.size[-1] + 4 + k)]])
    return fresh


@inner
def _skipgram(
    table: Array, windows: Windows, noise: Array, pools: Pools, rate: float, step: _Step
) -> tuple[float, int]:
    loss, pairs, used = 0.0, 0, 0
    for k in range(len(windows.left)):
        place = windows.first + k
        centre = table[_input_row(windows, place)]
        start, stop = windows.left[k], windows.right[k] - 1
        while start < stop:  # A wide window takes several steps, because one long step would overshoot.
            contexts = min(len(pools.size) - 1, stop - start)
            for lane in (0, GROUP):
                simd.copy_around(step.targets, lane, windows.rows, start + lane, place, 0)
            loss += _score(table, step, contexts, pools, noise[used:], rate, centre)
            used += _look_ahead(table, windows, place, contexts, pools, noise[used:])
            _descend(table, step, contexts, pools, centre, centre, centre)
            start, pairs = start + contexts, pairs + contexts
    return loss, pairs


@kernel
def skipgram(table: Array, windows: Windows, noise: Array, pools: Pools, rate: float) -> tuple[float, int]:
    """Each centre's input row predicts its contexts. Returns the summed loss, and the number of pairs."""
    return _skipgram(table, windows, noise, pools, rate, _new_step(table, pools))


@inner
def _aim_at_contexts(step: _Step, windows: Windows, centre: int, start: int, count: int, weight: Any) -> None:
    """Make the step's targets the input rows of a group of contexts."""
    simd.copy_around(step.targets, 0, windows.rows, start, centre, -1)
    simd.store(step.moves, 0, simd.split(count, weight, 0.0))


@inner
def _cbow(
    table: Array, windows: Windows, noise: Array, pools: Pools, rate: float, step: _Step, spare: Array
) -> tuple[float, int]:
    zero, mean, move = spare[0], spare[1], spare[2]
    most_moves = max(1.0, min(MAX_CONTEXTS, MAX_TERMS / pools.negatives))  # One word may fill a whole window.
    loss, centres, used = 0.0, 0, 0
    for k in range(len(windows.left)):
        place, left, right = windows.first + k, windows.left[k], windows.right[k]
        if right - left == 1:
            continue
        contexts = right - left - 1
        share = np.float32(1) / np.float32(contexts)
        for done in range(0, contexts, GROUP):
            _aim_at_contexts(step, windows, place, left + done, contexts - done, share)
            simd.collect(table, step.targets, step.moves, 0, contexts - done, mean if done else zero, mean)
        step.targets[0] = windows.rows[np.uint64(place)]
        loss += _score(table, step, 1, pools, noise[used:], rate, mean)
        used += _look_ahead(table, windows, place, 1, pools, noise[used:])
        _descend(table, step, 1, pools, mean, zero, move)
        # Each context takes the mean's whole move, as in word2vec.c. Divided among them, it needs thrice the rate.
        for done in range(0, contexts, GROUP):
            _aim_at_contexts(step, windows, place, left + done, contexts - done, min(1.0, most_moves * share))
            simd.spread(table, step.targets, step.moves, 0, contexts - done, move)
        centres += 1
    return loss, centres


@kernel
def cbow(table: Array, windows: Windows, noise: Array, pools: Pools, rate: float) -> tuple[float, int]:
    """The mean of the contexts' input rows predicts each centre. Returns the summed loss, and the number of centres."""
    return _cbow(table, windows, noise, pools, rate, _new_step(table, pools), np.zeros((3, table.shape[1]), np.float32))
