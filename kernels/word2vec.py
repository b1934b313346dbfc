"""Skip-gram and CBOW with negative sampling.

Threads update one table without locks (Hogwild). A race loses one small step, which descent does not notice.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd
from .jit import Array, inner, kernel
from .llvm import GROUP
from .sampling import Windows

_MOST_MOVES = 10  # More CBOW contexts share this many moves, or a word that fills its window would diverge.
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
def _add_noise(table: Array, step: _Step, positives: int, pools: Pools, noise: Array, used: int) -> int:
    """Put a pool of noise words after the positives. Returns the new count of used noise."""
    size, fresh = pools.size[np.uint64(positives)], pools.fresh[np.uint64(positives)]
    for k in range(0, size + GROUP - 1, GROUP):
        simd.copy_ids(step.targets, positives + k, noise, used + k)
    for k in range(fresh):
        simd.prefetch(table[noise[np.uint64(used + pools.size[-1] + 4 + k)]])
    return used + fresh  # type: ignore[no-any-return]


@inner
def _contrast(
    table: Array, step: _Step, positives: int, pools: Pools, rate: float, x: Array, base: Array, result: Array
) -> Any:
    """Descend on loss = -sum(weight * ln sigmoid(sign * u . x)) over the targets u. Returns the loss.

    Each u moves along x, and result = base + the move of x.
    """
    pool = pools.size[np.uint64(positives)]
    count, noise_weight = positives + pool, np.float32(positives * pools.negatives) / np.float32(pool)
    loss = simd.split(0, 0.0, 0.0)
    for k in range(0, count, GROUP):
        sign = simd.split(positives - k, 1.0, -1.0)
        weight = simd.split(count - k, simd.split(positives - k, 1.0, noise_weight), 0.0)
        margin = sign * simd.dots(table, step.targets, k, x)
        decay = simd.decay(margin)
        doubt = simd.by_sign(margin, 1.0, decay) / (1.0 + decay)  # 1 - sigmoid(margin)
        simd.store(step.moves, k, rate * sign * weight * doubt)
        loss = loss + weight * (simd.log1p(decay) + simd.maximum(0.0 - margin, 0.0))
    for k in range(0, count, GROUP):
        so_far, updated = base if k == 0 else step.partial, result if k + GROUP >= count else step.partial
        simd.exchange(table, step.targets, step.moves, k, x, so_far, updated)
    return simd.total(loss)


@inner
def _input_row(windows: Windows, place: int) -> Any:
    return np.uint32(windows.rows[np.uint64(place)] - 1)


@inner
def _prefetch_token(table: Array, windows: Windows, place: int) -> None:
    simd.prefetch(table[_input_row(windows, place)])
    simd.prefetch(table[windows.rows[np.uint64(place)]])


@inner
def _skipgram(
    table: Array, windows: Windows, noise: Array, pools: Pools, rate: float, step: _Step
) -> tuple[float, int]:
    loss, pairs, used = 0.0, 0, 0
    for k in range(len(windows.left)):
        place = windows.first + k
        _prefetch_token(table, windows, place + _LOOKAHEAD)
        centre = table[_input_row(windows, place)]
        start, stop = windows.left[k], windows.right[k] - 1
        while start < stop:  # A wide window takes several steps, because one long step would overshoot.
            contexts = min(len(pools.size) - 1, stop - start)
            before = max(0, min(contexts, place - start))
            for lane in (0, GROUP):  # Copy the window, then close the gap where the centre stood.
                simd.copy_ids(step.targets, lane, windows.rows, start + lane)
            for lane in (before, before + GROUP):
                simd.copy_ids(step.targets, lane, windows.rows, start + lane + 1)
            used = _add_noise(table, step, contexts, pools, noise, used)
            loss += _contrast(table, step, contexts, pools, rate, centre, centre, centre)
            start, pairs = start + contexts, pairs + contexts
    return loss, pairs


@kernel
def skipgram(table: Array, windows: Windows, noise: Array, pools: Pools, rate: float) -> tuple[float, int]:
    """Each centre's input row predicts its contexts. Returns the summed loss, and the number of pairs."""
    return _skipgram(table, windows, noise, pools, rate, _new_step(table, pools))


@inner
def _cbow(
    table: Array, windows: Windows, noise: Array, pools: Pools, rate: float, step: _Step, spare: Array
) -> tuple[float, int]:
    zero, mean, move = spare[0], spare[1], spare[2]
    loss, centres, used = 0.0, 0, 0
    for k in range(len(windows.left)):
        place, left, right = windows.first + k, windows.left[k], windows.right[k]
        _prefetch_token(table, windows, place + _LOOKAHEAD)
        if right - left == 1:
            continue
        step.targets[0] = windows.rows[np.uint64(place)]
        used = _add_noise(table, step, 1, pools, noise, used)
        share = np.float32(1) / np.float32(right - left - 1)
        for other in range(left, right - 1):
            simd.add_scaled(
                mean, zero if other == left else mean, share, table[_input_row(windows, other + (other >= place))]
            )
        loss += _contrast(table, step, 1, pools, rate, mean, zero, move)
        # Each context takes the mean's whole move, as in word2vec.c. Divided among them, it needs thrice the rate.
        for other in range(left, right - 1):
            row = table[_input_row(windows, other + (other >= place))]
            simd.add_scaled(row, row, min(np.float32(1), _MOST_MOVES * share), move)
        centres += 1
    return loss, centres


@kernel
def cbow(table: Array, windows: Windows, noise: Array, pools: Pools, rate: float) -> tuple[float, int]:
    """The mean of the contexts' input rows predicts each centre. Returns the summed loss, and the number of centres."""
    return _cbow(table, windows, noise, pools, rate, _new_step(table, pools), np.zeros((3, table.shape[1]), np.float32))
