"""The rule that merges what was learned on private copies of rows.

Changes d to one row merge as sum(d) * min(1, relaxation * sum(|d|**2) / |sum(d)|**2). That adds changes that are
unrelated. Changes that agree, because several workers each fixed the same error, give `relaxation` times their mean.
As in successive over-relaxation, from 2 on that would overshoot by more than it corrects.
"""

from typing import Any

import numpy as np

from . import simd
from .jit import Array, in_place_kernel, inner

_LOOKAHEAD = 4  # Rows ahead that are fetched.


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
    """Add one share's changes to the sums for the rows from `first` on. A total counts only if its square is not 0."""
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
            share = damping(simd.dot(totals[k], totals[k]), relaxations[k] * squares[k])
            simd.add_scaled(table[k], table[k], share, totals[k])
