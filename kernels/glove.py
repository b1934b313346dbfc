"""GloVe on blocks of cells.

Words fall into classes by their number modulo `classes`. Block (a, b) has the cells with a word of class a and a
context of class b. The blocks of one diagonal, b - a = d, share no row, so threads cannot race.
"""

from typing import NamedTuple

import numpy as np

from . import simd
from .jit import Array, inner, kernel
from .llvm import GROUP
from .sampling import below, random_bits


class Cells(NamedTuple):
    """Block d * classes + a is starts[block] : starts[block + 1]. A cell has its word and context // classes, and ln X."""

    classes: int
    starts: Array
    pairs: Array
    logs: Array


class Objective(NamedTuple):
    log_x_max: float
    exponent: float
    rate: float


@inner
def _block(word: int, context: int, classes: int) -> int:
    a, b = np.uint32(word) % np.uint32(classes), np.uint32(context) % np.uint32(classes)
    return int((np.int64(b) - a + classes * (b < a)) * classes + a)


@kernel
def size_blocks(first: int, indptr: Array, columns: Array, classes: int, sizes: Array) -> None:
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            sizes[_block(first + row, columns[k], classes)] += 1


@kernel
def fill_blocks(first: int, indptr: Array, columns: Array, logs: Array, cells: Cells, filled: Array) -> None:
    for row in range(len(indptr) - 1):
        word = first + row
        for k in range(indptr[row], indptr[row + 1]):
            block = _block(word, columns[k], cells.classes)
            place = filled[block]
            cells.pairs[place, 0] = word // cells.classes
            cells.pairs[place, 1] = np.uint32(columns[k]) // np.uint32(cells.classes)
            cells.logs[place] = logs[k]
            filled[block] += 1


@kernel
def shuffle_blocks(cells: Cells, first: int, last: int, seed: int) -> None:
    pairs, logs = cells.pairs, cells.logs
    for block in range(first, last):
        start = cells.starts[block]
        for k in range(start + 1, cells.starts[block + 1]):
            other = start + np.int64(below(random_bits(seed, k), k - start + 1))
            pairs[k, 0], pairs[other, 0] = pairs[other, 0], pairs[k, 0]
            pairs[k, 1], pairs[other, 1] = pairs[other, 1], pairs[k, 1]
            logs[k], logs[other] = logs[other], logs[k]


@inner
def _rows(cells: Cells, a: int, b: int, k: int) -> tuple[np.uint64, np.uint64]:
    word, context = cells.pairs[np.uint64(k), 0], cells.pairs[np.uint64(k), 1]
    return np.uint64(2 * (word * cells.classes + a)), np.uint64(2 * (context * cells.classes + b) + 1)


@inner
def _train_block(table: Array, extras: Array, cells: Cells, objective: Objective, block: int, slopes: Array) -> float:
    a = block % cells.classes
    b = (a + block // cells.classes) % cells.classes
    loss, stop, rate = 0.0, cells.starts[block + 1], np.float32(objective.rate)
    for start in range(cells.starts[block], stop, GROUP):
        count = min(GROUP, stop - start)
        for k in range(count):
            i, j = _rows(cells, a, b, min(start + k + GROUP, stop - 1))
            simd.prefetch(table[i])
            simd.prefetch(table[j])
            i, j = _rows(cells, a, b, start + k)
            slopes[k] = simd.dot(table[i], table[j]) + extras[i, 0] + extras[j, 0]
        logs = simd.load(cells.logs, start)
        error = simd.split(count, simd.load(slopes, 0) - logs, 0.0)
        weight = simd.decay(objective.exponent * simd.maximum(objective.log_x_max - logs, 0.0))
        simd.store(slopes, 0, weight * error)
        loss += simd.total(weight * error * error)
        for k in range(count):
            i, j = _rows(cells, a, b, start + k)
            move_i, move_j = -rate * slopes[k] / np.sqrt(extras[i, 1]), -rate * slopes[k] / np.sqrt(extras[j, 1])
            simd.cross_add(table[i], move_i, table[j], move_j)
            growth = np.float32(KAPPA) * slopes[k] * slopes[k]
            extras[i, 0], extras[i, 1] = extras[i, 0] + move_i, extras[i, 1] + growth
            extras[j, 0], extras[j, 1] = extras[j, 0] + move_j, extras[j, 1] + growth
    return loss


KAPPA = 0.1


@kernel
def train_blocks(table: Array, extras: Array, cells: Cells, objective: Objective, first: int, last: int) -> Array:
    """Descend on f(X) (w . c + b + d - ln X)**2 by AdaGrad. Returns each block's loss.

    extras[row] has the row's bias and its one sum of squared gradients. `cells.logs` has GROUP spare entries.
    """
    losses, slopes = np.empty(last - first), np.zeros(GROUP, np.float32)
    for block in range(first, last):
        losses[block - first] = _train_block(table, extras, cells, objective, block, slopes)
    return losses
