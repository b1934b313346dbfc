"""Private copies of rows, and the rule that merges what was learned on them.

Changes d to one row merge as sum(d) * min(1, boldness * sum(|d|**2) / |sum(d)|**2). That adds changes that are
unrelated. Changes that agree, because several workers each fixed the same error, give `boldness` times their mean:
from 2 on, that would overshoot by more than it corrects.
"""

from typing import Any

import numpy as np

from . import simd
from .jit import Array, inner, kernel
from .layout import Layout, is_input_row


@inner
def damping(total: Array, sum_of_squares: Any) -> Any:
    square_of_sum = simd.dot(total, total)
    return sum_of_squares / square_of_sum if square_of_sum > sum_of_squares else np.float32(1)


@kernel
def mark(needed: Array, ids: Array) -> None:
    for row in ids:
        needed[row] = True


@kernel
def copy_rows(table: Array, rows: Array, private: Array, places: Array) -> None:
    """private[k] = table[rows[k]], and places[rows[k]] = k."""
    for k in range(len(rows)):
        simd.prefetch(table[rows[min(k + 4, len(rows) - 1)]])
        simd.scale(private[k], 1.0, table[rows[k]])
        places[rows[k]] = k


@kernel
def renumber(places: Array, ids: Array) -> None:
    for k in range(len(ids)):
        ids[k] = places[ids[k]]


@kernel
def keep_changes(table: Array, rows: Array, private: Array) -> int:
    """Turn private[k] into its change from table[rows[k]]. Changed rows move to the front; returns how many."""
    count = 0
    for k in range(len(rows)):
        simd.prefetch(table[rows[min(k + 4, len(rows) - 1)]])
        simd.add_scaled(private[count], private[k], -1.0, table[rows[k]])
        rows[count] = rows[k]
        count += simd.dot(private[count], private[count]) != 0
    return count


@kernel
def merge(
    table: Array,
    rows: tuple[Array, ...],
    changes: tuple[Array, ...],
    layout: Layout,
    boldness: float,
    first: int,
    last: int,
) -> None:
    """Add the merged changes to table[first:last]. Share s changed rows[s], which ascend, by changes[s].

    `boldness` is for context rows; input rows get 1.
    Shares are added in order, so the bits do not depend on how the table is divided among threads.
    """
    block = 64  # Rows whose sums stay in the nearest cache.
    totals, squares = np.zeros((block, table.shape[1]), np.float32), np.zeros(block, np.float32)
    cursors = np.zeros(len(rows), np.int64)
    for share in range(len(rows)):
        while cursors[share] < len(rows[share]) and rows[share][cursors[share]] < first:
            cursors[share] += 1
    for low in range(first, last, block):
        high = min(low + block, last)
        for share in range(len(rows)):
            cursors[share] = _add_up(rows[share], changes[share], cursors[share], low, high, totals, squares)
        _apply(table[low:high], totals, squares, layout, boldness, low)


@inner
def _add_up(rows: Array, changes: Array, k: int, low: int, high: int, totals: Array, squares: Array) -> int:
    while k < len(rows) and rows[k] < high:
        slot = rows[k] - low
        simd.add_scaled(totals[slot], totals[slot], 1.0, changes[k])
        squares[slot] += simd.dot(changes[k], changes[k])
        k += 1
    return k


@inner
def _apply(rows: Array, totals: Array, squares: Array, layout: Layout, boldness: float, first: int) -> None:
    """Also clears the sums."""
    for slot in range(len(rows)):
        if squares[slot] != 0:
            allowed = squares[slot] * np.float32(1.0 if is_input_row(layout, first + slot) else boldness)
            simd.add_scaled(rows[slot], rows[slot], damping(totals[slot], allowed), totals[slot])
            totals[slot, :] = squares[slot] = 0
