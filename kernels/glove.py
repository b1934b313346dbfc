"""GloVe on blocks of cells.

Words fall into strata by their number modulo `strata`. Block (a, b) has the cells with a word of stratum a and a
context of stratum b. The blocks of one diagonal, b - a = d, share no row, so threads cannot race.

The matrix is symmetric, so only its upper half is stored, and each pair stands for two cells. A pair's row word is
thus the more frequent one. A step takes several pairs of one row word, which has many even in a small block.
"""

from typing import NamedTuple

import numpy as np

from . import atomics, simd, system
from .jit import Array, in_place_kernel, inner, kernel
from .llvm import GROUP

# AdaGrad keeps one sum a row, of SQUARE_SCALE * slope**2. That stands for the square of a typical component.
SQUARE_SCALE = 0.003
PADDING = GROUP  # Pairs after the last one, since a step reads a whole group of them.
_SEARCHES = 20  # For a free block, before a thread gives up its core. More waste time where cores are too few.


class Pairs(NamedTuple):
    """Those with a row word of stratum a and a column word of stratum b start at starts[a * strata + b].

    They are sorted by row word. A pair has both words' numbers // strata in `members`, and ln X in `logs`.
    """

    strata: int
    starts: Array
    members: Array
    logs: Array


class Weights(NamedTuple):
    """A row of `table` has a vector of `width` numbers, then its bias, then its one sum of squared gradients.

    Word w has row 2 w as a word, and row 2 w + 1 as a context.
    """

    table: Array
    width: int


class Objective(NamedTuple):
    log_x_max: float
    exponent: float
    rate: float


class Turns(NamedTuple):
    """How far an epoch has come. Every stratum must meet the `diagonals` in order, which alone fixes the result.

    Flag b of `contexts` is the number of blocks that the contexts of stratum b have been through. Flag a of `words` is
    twice that number for the words of stratum a, plus 1 while a thread is at work on them. losses[k, a] is the loss of
    their block k. Threads take no further block once the flag `stopping` is set.
    """

    diagonals: Array
    words: Array
    contexts: Array
    losses: Array
    stopping: Array


class GloveWorkspace(NamedTuple):
    """One thread's arrays, with a number for each pair of a step."""

    rows: Array
    next_rows: Array
    row_word_moves: Array
    moves: Array
    sums: Array


def new_workspace() -> GloveWorkspace:
    # The arrays lie between 128 unused bytes on each side, so that two threads' workspaces never share a cache line.
    arrays = np.zeros((4 + len(GloveWorkspace._fields) + 4, GROUP), np.float32)[4:-4]
    return GloveWorkspace(*arrays[:2].view(np.uint32), *arrays[2:])


@kernel
def upper_half(first: int, indptr: Array, columns: Array, values: Array) -> tuple[Array, Array, Array]:
    """The cells of some CSR rows from the main diagonal on, in float32."""
    ends = np.zeros(len(indptr), np.int64)
    kept_columns = np.empty(len(columns), np.int32)
    kept_values = np.empty(len(columns), np.float32)
    kept = 0
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            if columns[k] >= first + row:
                kept_columns[kept] = columns[k]
                kept_values[kept] = values[k]
                kept += 1
        ends[row + 1] = kept
    return ends, kept_columns[:kept], kept_values[:kept]


@in_place_kernel
def size_blocks(first: int, indptr: Array, columns: Array, sizes: Array) -> int:
    """Add the pairs to the sizes of their blocks. Returns how many are of a word with itself."""
    strata = np.uint32(len(sizes))
    on_diagonal = 0
    for row in range(len(indptr) - 1):
        own_sizes = sizes[(first + row) % strata]
        for k in range(indptr[row], indptr[row + 1]):
            own_sizes[np.uint32(columns[k]) % strata] += 1
            on_diagonal += columns[k] == first + row
    return on_diagonal


@in_place_kernel
def fill_blocks(first: int, indptr: Array, columns: Array, logs: Array, pairs: Pairs, filled: Array) -> None:
    """Put each pair at the place that `filled` has for its block, and move that on."""
    strata = np.uint32(pairs.strata)
    for row in range(len(indptr) - 1):
        row_word = (first + row) // strata
        places = filled[(first + row) % strata]
        for k in range(indptr[row], indptr[row + 1]):
            b = np.uint32(columns[k]) % strata
            place = np.uint64(places[b])
            pairs.members[place, 0] = row_word
            pairs.members[place, 1] = np.uint32(columns[k]) // strata
            pairs.logs[place] = logs[k]
            places[b] += 1


@inner
def _train_pairs(
    weights: Weights, pairs: Pairs, objective: Objective, a: int, b: int, side: int, workspace: GloveWorkspace
) -> float:
    """Row words of stratum a against column words of stratum b. On side 1 the row words are the contexts."""
    table, width = weights
    rows, next_rows, row_word_moves, moves, sums = workspace
    members = pairs.members
    first_row_word = 2 * a + side
    first_column_word = 2 * b + 1 - side
    stride = 2 * pairs.strata  # From one row of a stratum to the next.
    bias = np.uint64(width)
    squares = np.uint64(width + 1)
    loss = 0.0
    start = pairs.starts[a * pairs.strata + b]
    stop = pairs.starts[a * pairs.strata + b + 1]
    while start < stop:
        number = members[np.uint64(start), 0]
        if side and a == b and number == members[np.uint64(start), 1]:  # A word with itself has only one cell.
            start += 1
            continue
        # One step takes up to GROUP pairs of one row word. The other lanes repeat the last pair, with no weight.
        count = 0
        for k in range(GROUP):
            count += (start + k < stop) & (members[np.uint64(start + k), 0] == number)
            rows[k] = first_column_word + stride * members[np.uint64(start + count - 1), 1]
        for k in range(GROUP):
            next_rows[k] = first_column_word + stride * members[np.uint64(simd.imin(start + count + k, stop - 1)), 1]
        next_number = members[np.uint64(simd.imin(start + count, stop - 1)), 0]
        simd.prefetch_to_write(table[np.uint64(first_row_word + stride * next_number)])
        own = table[np.uint64(first_row_word + stride * number)]
        vector = own[:width]
        logs = simd.load(pairs.logs, start)
        dots = simd.dots_and_prefetch(table, rows, count, vector, next_rows)
        error = simd.split(count, dots + own[bias] + simd.gather(table, rows, bias) - logs, 0.0)
        slope = error * simd.exp_neg_abs(objective.exponent * simd.maximum(objective.log_x_max - logs, 0.0))
        loss += simd.total(slope * error)

        growth = SQUARE_SCALE * slope * slope
        own[squares] += simd.total(growth)
        descent = slope * (-objective.rate / np.sqrt(own[squares]))
        own[bias] += simd.total(descent)
        simd.store(row_word_moves, 0, descent)

        column_sums = simd.gather(table, rows, squares) + growth
        simd.store(sums, 0, column_sums)
        simd.store(moves, 0, -objective.rate * slope / simd.sqrt(column_sums))
        simd.exchange(table, rows, count, vector, row_word_moves, moves)
        for k in range(GROUP - 1, -1, -1):  # Backwards, so that the last pair's sum outlasts its repeats.
            table[rows[k], bias] += moves[k]
            table[rows[k], squares] = sums[k]
        start += count
    return loss


@inner
def _take_block(turns: Turns, stop: int, a: int) -> int:
    """Wait for a stratum of words, from a on, whose next block is free, and take it.

    Returns -1 if every block before turn `stop` has been taken, or the round is stopping.
    """
    strata = len(turns.words)
    searches = 0
    is_any_left = True
    while is_any_left and not atomics.read(turns.stopping, 0):
        is_any_left = False
        for _ in range(strata):
            state = atomics.read(turns.words, a)
            turn = state >> 1
            is_any_left |= state < 2 * stop - 1
            if state & 1 == 0 and turn < stop:
                is_next = atomics.read(turns.contexts, (a + turns.diagonals[turn]) % strata) == turn
                if is_next and atomics.change(turns.words, a, state, state + 1):
                    return a
            a = a + 1 if a + 1 < strata else 0
        searches += 1
        if searches >= _SEARCHES:
            system.pause()
    return -1


@in_place_kernel
def train_blocks(
    weights: Weights, pairs: Pairs, objective: Objective, turns: Turns, stop: int, a: int, workspace: GloveWorkspace
) -> None:
    """Descend on f(X) (w . c + b + d - ln X)**2 by AdaGrad, in the blocks before turn `stop`.

    Any number of threads may call this at once, each with a stratum `a` at which to start looking.
    """
    while True:
        a = _take_block(turns, stop, a)
        if a < 0:
            return
        turn = atomics.read(turns.words, a) >> 1
        b = (a + turns.diagonals[turn]) % pairs.strata
        loss = 0.0
        for side in range(2):
            loss += _train_pairs(weights, pairs, objective, b if side else a, a if side else b, side, workspace)
        turns.losses[turn, a] = loss
        atomics.write(turns.contexts, b, turn + 1)
        atomics.write(turns.words, a, 2 * turn + 2)
