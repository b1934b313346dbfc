"""GloVe on blocks of cells.

Words fall into classes by their number modulo `classes`. Block (a, b) has the cells with a word of class a and a
context of class b. The blocks of one diagonal, b - a = d, share no row, so threads cannot race.

The matrix is symmetric, so a pair of words is stored once, for both its cells. The more frequent word of a pair is its
*lead*, and the other its *partner*. A step takes several pairs of one lead, and a lead has many even in a small block.
"""

from typing import NamedTuple

import numpy as np

from . import atomics, fused, simd
from .jit import Array, in_place_kernel, inner, kernel
from .llvm import GROUP

# AdaGrad keeps one sum a row, of GAIN * slope**2. GAIN stands for the square of a typical rate-scaled component.
GAIN = 0.003
PADDING = GROUP  # Spare pairs at the end, since a step reads a whole group of them.
_SEARCHES = 100  # For a free block, before a thread gives up its core. More waste time where cores are too few.


class Pairs(NamedTuple):
    """Those with a lead of class a and a partner of class b start at starts[a * classes + b], and are sorted by lead.

    A pair has (lead // classes, partner // classes) in `members`, and ln X in `logs`.
    """

    classes: int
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
    """How far an epoch has come. Every class must meet the `diagonals` in order, which alone fixes the result.

    contexts[b] is the number of blocks that the contexts of class b have been through. words[a] is twice that number
    for the words of class a, plus 1 while a thread is at work on them. losses[k, a] is the loss of their block k.
    """

    diagonals: Array
    words: Array
    contexts: Array
    losses: Array


class Workspace(NamedTuple):
    """One thread's room for a number about each pair of a step."""

    rows: Array
    next_rows: Array
    lead_moves: Array
    moves: Array
    sums: Array


def new_workspace() -> Workspace:
    # The arrays lie between 128 unused bytes on each side, so that two threads' workspaces never share a cache line.
    arrays = np.zeros((4 + len(Workspace._fields) + 4, GROUP), np.float32)[4:-4]
    return Workspace(*arrays[:2].view(np.uint32), *arrays[2:])


@kernel
def upper_half(first: int, indptr: Array, columns: Array, values: Array) -> tuple[Array, Array, Array]:
    """The cells of some CSR rows from the main diagonal on, in float32."""
    ends, partners = np.zeros(len(indptr), np.int64), np.empty(len(columns), np.int32)
    counts, kept = np.empty(len(columns), np.float32), 0
    for row in range(len(indptr) - 1):
        for k in range(indptr[row], indptr[row + 1]):
            if columns[k] >= first + row:
                partners[kept], counts[kept] = columns[k], values[k]
                kept += 1
        ends[row + 1] = kept
    return ends, partners[:kept], counts[:kept]


@in_place_kernel
def size_blocks(first: int, indptr: Array, columns: Array, sizes: Array) -> int:
    """Add the pairs to sizes[lead's class, partner's class]. Returns how many are of a word with itself."""
    classes, doubles = np.uint32(len(sizes)), 0
    for row in range(len(indptr) - 1):
        of_lead = sizes[(first + row) % classes]
        for k in range(indptr[row], indptr[row + 1]):
            of_lead[np.uint32(columns[k]) % classes] += 1
            doubles += columns[k] == first + row
    return doubles


@in_place_kernel
def fill_blocks(first: int, indptr: Array, columns: Array, logs: Array, pairs: Pairs, filled: Array) -> None:
    classes = np.uint32(pairs.classes)
    for row in range(len(indptr) - 1):
        lead, of_lead = (first + row) // classes, filled[(first + row) % classes]
        for k in range(indptr[row], indptr[row + 1]):
            partner, b = np.uint32(columns[k]) // classes, np.uint32(columns[k]) % classes
            place = np.uint64(of_lead[b])
            pairs.members[place, 0], pairs.members[place, 1], pairs.logs[place] = lead, partner, logs[k]
            of_lead[b] += 1


@inner
def _train_pairs(
    weights: Weights, pairs: Pairs, objective: Objective, a: int, b: int, side: int, workspace: Workspace
) -> float:
    """Leads of class a against partners of class b. On side 0 the leads are the words, and on side 1 the contexts."""
    table, width = weights
    members, (rows, next_rows, lead_moves, moves, sums) = pairs.members, workspace
    first_lead, first_partner = 2 * a + side, 2 * b + 1 - side
    stride = 2 * pairs.classes  # From one row of a class to the next.
    bias, squares = np.uint64(width), np.uint64(width + 1)
    loss, start, stop = 0.0, pairs.starts[a * pairs.classes + b], pairs.starts[a * pairs.classes + b + 1]
    while start < stop:
        number = members[np.uint64(start), 0]
        if side and a == b and number == members[np.uint64(start), 1]:  # A word with itself has only one cell.
            start += 1
            continue
        # One step takes up to GROUP pairs of one lead. Spare lanes repeat the last pair, with no weight.
        count = 0
        for k in range(GROUP):
            count += (start + k < stop) & (members[np.uint64(start + k), 0] == number)
            rows[k] = first_partner + stride * members[np.uint64(start + count - 1), 1]
        for k in range(GROUP):
            next_rows[k] = first_partner + stride * members[np.uint64(min(start + count + k, stop - 1)), 1]
        simd.prefetch(table[np.uint64(first_lead + stride * members[np.uint64(min(start + count, stop - 1)), 0])])
        lead = table[np.uint64(first_lead + stride * number)]
        vector, logs = lead[:width], simd.load(pairs.logs, start)
        dots = fused.dots_and_prefetch(table, rows, count, vector, next_rows)
        error = simd.split(count, dots + lead[bias] + simd.gather(table, rows, bias) - logs, 0.0)
        slope = error * simd.decay(objective.exponent * simd.maximum(objective.log_x_max - logs, 0.0))
        loss += simd.total(slope * error)

        growth = GAIN * slope * slope
        lead[squares] += simd.total(growth)
        descent = slope * (-objective.rate / np.sqrt(lead[squares]))
        lead[bias] += simd.total(descent)
        simd.store(lead_moves, 0, descent)

        partner_sums = simd.gather(table, rows, squares) + growth
        simd.store(sums, 0, partner_sums)
        simd.store(moves, 0, -objective.rate * slope / simd.sqrt(partner_sums))
        fused.exchange(table, rows, count, vector, lead_moves, moves)
        for k in range(GROUP - 1, -1, -1):  # Backwards, so that the last pair's sum outlasts its repeats.
            table[rows[k], bias] += moves[k]
            table[rows[k], squares] = sums[k]
        start += count
    return loss


@inner
def _take_block(turns: Turns, stop: int, a: int) -> int:
    """Find a class of words, from a on, whose next block is free and before turn `stop`, and take it; or return -1."""
    classes = len(turns.words)
    for _ in range(_SEARCHES * classes):
        state = atomics.read(turns.words, a)
        if state & 1 == 0 and state < 2 * stop:
            is_next = atomics.read(turns.contexts, (a + turns.diagonals[state >> 1]) % classes) == state >> 1
            if is_next and atomics.change(turns.words, a, state, state + 1):
                return a
        a = a + 1 if a + 1 < classes else 0
    return -1


@in_place_kernel
def train_blocks(
    weights: Weights, pairs: Pairs, objective: Objective, turns: Turns, stop: int, a: int, most: int, room: Workspace
) -> int:
    """Descend on f(X) (w . c + b + d - ln X)**2 by AdaGrad, in up to `most` free blocks. Returns how many there were.

    Any number of threads may call this at once, each with a class `a` at which to start looking.
    """
    for done in range(most):
        a = _take_block(turns, stop, a)
        if a < 0:
            return done
        turn = turns.words[a] >> 1
        b, loss = (a + turns.diagonals[turn]) % pairs.classes, 0.0
        for side in range(2):
            loss += _train_pairs(weights, pairs, objective, b if side else a, a if side else b, side, room)
        turns.losses[turn, a] = loss
        atomics.write(turns.contexts, b, turn + 1)
        atomics.write(turns.words, a, 2 * turn + 2)
    return most
