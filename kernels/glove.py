"""GloVe on blocks of cells.

Words fall into classes by their number modulo `classes`. Block (a, b) has the cells with a word of class a and a
context of class b. The blocks of one diagonal, b - a = d, share no row, so threads cannot race.
"""

from typing import NamedTuple

import numpy as np

from . import simd
from .jit import Array, inner, kernel
from .llvm import GROUP

# AdaGrad keeps one sum a row, of GAIN * slope**2. GAIN stands for the square of a typical rate-scaled component.
GAIN = 0.003
PADDING = 2 * GROUP  # Spare cells at the end, for reads that look ahead.


class Cells(NamedTuple):
    """Block d * classes + a is starts[block] : starts[block + 1], sorted by word.

    A cell has (word // classes, context // classes) in `pairs`, and ln X in `logs`.
    """

    classes: int
    starts: Array
    pairs: Array
    logs: Array


class Objective(NamedTuple):
    log_x_max: float
    exponent: float
    rate: float


class _Step(NamedTuple):
    rows: Array
    moves: Array
    sums: Array
    before: Array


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


@inner
def _train_block(table: Array, width: int, cells: Cells, objective: Objective, block: int, step: _Step) -> float:
    classes, pairs, (rows, moves, sums, before) = cells.classes, cells.pairs, step
    a = block % classes
    b = (a + block // classes) % classes
    bias, squares = np.uint64(width), np.uint64(width + 1)
    loss, start, stop = 0.0, cells.starts[block], cells.starts[block + 1]
    while start < stop:
        # One step takes up to GROUP cells of one word. Spare lanes repeat the last cell, with no weight.
        count = 0
        for k in range(GROUP):
            count += (start + k < stop) & (pairs[np.uint64(start + k), 0] == pairs[np.uint64(start), 0])
            rows[k] = 2 * (pairs[np.uint64(start + count - 1), 1] * classes + b) + 1
        for k in range(start + GROUP, start + GROUP + count):
            simd.prefetch(table[np.uint64(2 * (pairs[np.uint64(k), 1] * classes + b) + 1)])
        simd.prefetch(table[np.uint64(2 * (pairs[np.uint64(start + count), 0] * classes + a))])
        word = table[np.uint64(2 * (pairs[np.uint64(start), 0] * classes + a))]
        vector, logs = word[:width], simd.load(cells.logs, start)
        prediction = simd.dots(table, rows, 0, count, vector) + word[bias] + simd.gather(table, rows, bias)
        error = simd.split(count, prediction - logs, 0.0)
        slope = error * simd.decay(objective.exponent * simd.maximum(objective.log_x_max - logs, 0.0))
        loss += simd.total(slope * error)

        growth = GAIN * slope * slope
        word[squares] += simd.total(growth)
        word_moves = slope * (-objective.rate / np.sqrt(word[squares]))
        word[bias] += simd.total(word_moves)
        simd.scale(before, 1.0, vector)
        simd.store(moves, 0, word_moves)
        simd.collect(table, rows, moves, 0, count, vector, vector)

        context_sums = simd.gather(table, rows, squares) + growth
        simd.store(sums, 0, context_sums)
        simd.store(moves, 0, -objective.rate * slope / simd.sqrt(context_sums))
        simd.spread(table, rows, moves, 0, count, before)
        for k in range(GROUP - 1, -1, -1):  # Backwards, so that the last cell's sum outlasts its repeats.
            table[rows[k], bias] += moves[k]
            table[rows[k], squares] = sums[k]
        start += count
    return loss


@kernel
def train_blocks(table: Array, width: int, cells: Cells, objective: Objective, first: int, last: int) -> Array:
    """Descend on f(X) (w . c + b + d - ln X)**2 by AdaGrad. Returns each block's loss.

    A row has a vector of `width` numbers, then its bias, then its one sum of squared gradients.
    """
    losses = np.empty(last - first)
    step = _Step(
        np.zeros(GROUP, np.uint32),
        np.zeros(GROUP, np.float32),
        np.zeros(GROUP, np.float32),
        np.zeros(width, np.float32),
    )
    for block in range(first, last):
        losses[block - first] = _train_block(table, width, cells, objective, block, step)
    return losses
