"""The loop in which a thread spends a whole round: it claims a chunk, trains on it, and merges its private rows.

Threads update one table without locks (Hogwild). A race loses one small step, which descent does not notice. But the
most frequent rows would pass from core to core on nearly every write, so each thread trains its own copies of those.

Changes d to one row merge as sum(d) * min(1, relaxation * sum(|d|**2) / |sum(d)|**2). That adds changes that are
unrelated. Changes that agree, because several workers each fixed the same error, give `relaxation` times their mean.
As in successive over-relaxation, from 2 on that would overshoot by more than it corrects.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import atomics, simd, system
from .jit import Array, in_place_kernel, inner, subroutine
from .llvm import GROUP, reference

_LOOKAHEAD = 4  # Rows ahead that are fetched.
CLAIMED, FINISHED, POSTPONED = range(3)  # A round's counters. The last counts merges that met a lock.
STRIPE_ROWS = 32  # Hot rows under one lock.


# The merge rule


@inner
def damping(square_of_sum: Any, sum_of_squares: Any) -> Any:
    """What the rule multiplies the sum of the changes by. `sum_of_squares` includes the relaxation."""
    return sum_of_squares / square_of_sum if square_of_sum > sum_of_squares else np.float32(1)


@in_place_kernel
def differences(table: Array, rows: Array, trained: Array, copies: Array, changes: Array) -> int:
    """changes[k] = trained[copies[k]] - table[rows[k]]. The rows that changed move to the front; returns how many."""
    count = 0
    for k in range(len(rows)):
        ahead = simd.imin(k + _LOOKAHEAD, len(rows) - 1)
        simd.prefetch(table[rows[ahead]])
        simd.prefetch(trained[copies[ahead]])
        simd.add_scaled(changes[count], trained[copies[k]], -1.0, table[rows[k]])
        rows[count] = rows[k]
        count += simd.dot(changes[count], changes[count]) != 0
    return count


@in_place_kernel
def add_up(rows: Array, changes: Array, first: int, totals: Array, squares: Array) -> None:
    """Add one shard's changes to the sums for the rows from `first` on. A total counts only if its square is not 0."""
    for k in range(len(rows)):
        slot = rows[k] - first
        if squares[slot] == 0:
            simd.scale(totals[slot], 1.0, changes[k])
        else:
            simd.add_scaled(totals[slot], totals[slot], 1.0, changes[k])
        squares[slot] += simd.dot(changes[k], changes[k])


@in_place_kernel
def apply(table: Array, relaxations: Array, totals: Array, squares: Array) -> None:
    """Add the merged changes to these rows, each of which has a relaxation of its own."""
    for k in range(len(squares)):
        if squares[k] != 0:
            factor = damping(simd.dot(totals[k], totals[k]), relaxations[k] * squares[k])
            simd.add_scaled(table[k], table[k], factor, totals[k])


# The round


class Round(NamedTuple):
    """Some chunks, which threads claim in order. Each leaves its summed loss, and how many terms that has.

    Threads take no further chunk once the flag `stopping` is set.
    """

    counters: Array
    stopping: Array
    losses: Array
    terms: Array


class Copies(NamedTuple):
    """Which rows of the `shared` table a thread has its own copies of, in the table that it trains.

    Under Hogwild the two tables are one. The first rows have copies from row `offset` on, which began as `snapshot`,
    and are merged back after every `period` chunks.

    With `slots` a row is copied when it is first used, and the caller merges. slots[row] is 1 more than the copy's row,
    or 0 if there is none. The last entry counts the copies.
    """

    shared: Array
    snapshot: Array
    offset: int
    period: int
    relaxation: float
    locks: Array
    slots: Array


class Region(NamedTuple):
    """Member k has row start + step * k of the table."""

    start: int
    step: int


class Gathered(NamedTuple):
    """Rows of the table that a thread trains, and what each multiplies the learning rate by."""

    rows: Array
    multipliers: Array


@inner
def use_own_copies(copies: Copies, rows: Array) -> None:
    """Under Hogwild, put this thread's copies in the place of the hot rows.

    In a loop of its own this takes vector instructions. Within another, it becomes a branch that often mispredicts.
    """
    hot = np.uint32(len(copies.snapshot))
    offset = np.uint32(copies.offset)
    for k in range(len(rows)):
        rows[k] += offset if rows[k] < hot else np.uint32(0)


@subroutine
def gather(table: Array, copies: Copies, multipliers: Array, region: Region, members: Array, found: Gathered) -> None:
    """Fill `found` with the members' rows, or this thread's copies of them. `members` may be `found.rows` itself."""
    rows = found.rows
    for k in range(len(members)):
        row = np.uint32(region.start + region.step * members[k])
        rows[k] = row
        found.multipliers[k] = multipliers[row]
    use_own_copies(copies, rows[: len(members)])
    slots = copies.slots
    for k in range(len(members) if len(slots) else 0):
        if not slots[rows[k]]:
            simd.scale(table[slots[-1]], 1.0, copies.shared[rows[k]])
            slots[-1] += 1
            slots[rows[k]] = slots[-1]
        rows[k] = slots[rows[k]] - 1


@inner
def _merge_row(shared: Array, copy: Array, snapshot: Array, relaxation: float) -> None:
    """Merge a thread's change with the one that the others have made meanwhile, and start again from the result."""
    sum_of_squares = square_of_sum = simd.split(0, 0.0, 0.0)
    for column in range(0, len(shared), GROUP):
        mine = simd.load(copy, column) - simd.load(snapshot, column)
        theirs = simd.load(shared, column) - simd.load(snapshot, column)
        sum_of_squares = sum_of_squares + mine * mine + theirs * theirs
        square_of_sum = square_of_sum + (mine + theirs) * (mine + theirs)
        simd.store(copy, column, mine + theirs)
    factor = damping(simd.total(square_of_sum), np.float32(relaxation) * simd.total(sum_of_squares))
    for column in range(0, len(shared), GROUP):
        merged = simd.load(snapshot, column) + factor * simd.load(copy, column)
        simd.store(shared, column, merged)
        simd.store(copy, column, merged)
        simd.store(snapshot, column, merged)


@subroutine
def merge(table: Array, copies: Copies, waits: bool) -> int:
    """Merging reads and then writes a row, so without a lock one merge could undo another.

    Unless it `waits`, a thread that meets a lock keeps those changes for its next merge. Returns how many it met.
    """
    met = 0
    for stripe in range(len(copies.locks)):
        has_lock = atomics.change(copies.locks, stripe, 0, 1)
        met += not has_lock
        while waits and not has_lock:
            system.pause()
            has_lock = atomics.change(copies.locks, stripe, 0, 1)
        if has_lock:
            for row in range(stripe * STRIPE_ROWS, simd.imin((stripe + 1) * STRIPE_ROWS, len(copies.snapshot))):
                _merge_row(table[row], table[copies.offset + row], copies.snapshot[row], copies.relaxation)
            atomics.write(copies.locks, stripe, 0)
    return met


def round_kernel(train_chunk: Callable[..., tuple[float, float]]) -> Callable[[Array, Round, Copies, Any], None]:
    """The kernel for a whole round, from `train_chunk(table, copies, job, chunk)`, which returns a loss and its terms.

    `job` is a named tuple of whatever that function needs. A thread finishes each chunk that it claims, so a round that
    is stopped has done its first chunks and no others.
    """
    train = subroutine(train_chunk)

    def train_round(table: Array, round: Round, own_copies: Copies, own_job: Any) -> None:
        copies = reference(own_copies)
        job = reference(own_job)
        counters = round.counters
        for row in range(len(copies.snapshot)):
            simd.scale(copies.snapshot[row], 1.0, table[row])
            simd.scale(table[copies.offset + row], 1.0, copies.snapshot[row])
        trained = 0
        is_last = False
        while not is_last:
            chunk = atomics.add(counters, CLAIMED, 1)
            if chunk < len(round.losses):
                round.losses[chunk], round.terms[chunk] = train(table, copies, job, chunk)
                atomics.add(counters, FINISHED, 1)
                trained += 1
            is_last = chunk >= len(round.losses) or atomics.read(round.stopping, 0) != 0
            if is_last or trained % copies.period == 0:
                atomics.add(counters, POSTPONED, merge(table, copies, is_last))

    return in_place_kernel(train_round)
