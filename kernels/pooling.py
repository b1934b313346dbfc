"""One vector for each bag of rows, such as a document's words or a word's n-grams.

Bag k has the next lengths[k] of `ids`. Each is a row of `table`, or -1 for a member that has no vector.
"""

import numpy as np

from . import simd
from .features import Bags
from .jit import Array, in_place_kernel, inlined

NO_SCALES = np.empty(0, np.float32)
_LOOKAHEAD = 6  # Rows ahead that are fetched.


@inlined
def _fetch_ahead(table: Array, ids: Array, k: int) -> None:
    simd.prefetch(table[np.uint64(simd.imax(ids[np.uint64(simd.imin(k + _LOOKAHEAD, len(ids) - 1))], 0))])


@in_place_kernel
def add_up(table: Array, ids: Array, lengths: Array, averages: bool, total: Array, out: Array) -> None:
    """out[k] is the sum of bag k's rows, or their mean. `total` is a workspace of one row, in the sum's precision."""
    stop = 0
    for bag in range(len(lengths)):
        start = stop
        stop += lengths[bag]
        count = 0
        for column in range(len(total)):
            total[column] = 0
        for k in range(start, stop):
            _fetch_ahead(table, ids, k)
            if ids[k] >= 0:
                row = table[np.uint64(ids[k])]
                count += 1
                for column in range(len(total)):
                    total[column] += row[column]
        divisor = count if averages and count else 1
        for column in range(len(total)):
            out[bag, column] = total[column] / divisor


@in_place_kernel
def maxima(table: Array, ids: Array, lengths: Array, out: Array) -> None:
    """out[k] has the largest number in each column of bag k's rows. It stays as it is if there are none."""
    stop = 0
    for bag in range(len(lengths)):
        start = stop
        stop += lengths[bag]
        largest = out[bag]
        is_first = True
        for k in range(start, stop):
            _fetch_ahead(table, ids, k)
            if ids[k] >= 0:
                row = table[np.uint64(ids[k])]
                for column in range(len(row)):
                    largest[column] = row[column] if is_first | (row[column] > largest[column]) else largest[column]
                is_first = False


@in_place_kernel
def drop(ids: Array, lengths: Array, is_found: Array, drops_repeats: bool, last_seen: Array) -> None:
    """Set an id to -1 unless its row `is_found`, or if its bag has had it before. `last_seen` comes as zeros."""
    stop = 0
    for bag in range(len(lengths)):
        start = stop
        stop += lengths[bag]
        for k in range(start, stop):
            row = np.uint64(ids[k])
            is_repeat = drops_repeats & (last_seen[row] == bag + 1)
            ids[k] = ids[k] if is_found[row] & ~is_repeat else -1
            last_seen[row] = bag + 1


@in_place_kernel
def add_weighted(table: Array, scales: Array, bags: Bags, out: Array) -> None:
    """out[k] is the weighted sum of bag k's rows, and then the sum of the weights' squares.

    Unless `scales` is `NO_SCALES`, row r is scales[r] * table[r].
    """
    rows, weights, ends = bags
    for bag in range(len(out)):
        total = out[bag]
        squares = np.float32(0)
        for column in range(len(total)):
            total[column] = 0
        for k in range(ends[bag], ends[bag + 1]):
            simd.prefetch(table[rows[np.uint64(simd.imin(k + 2 * _LOOKAHEAD, ends[-1] - 1))]])
            row = table[rows[np.uint64(k)]]
            weight = weights[np.uint64(k)]
            factor = weight * scales[rows[np.uint64(k)]] if len(scales) else weight
            for column in range(len(row)):
                total[column] += factor * np.float32(row[column])
            squares += weight * weight
        total[-1] = squares
