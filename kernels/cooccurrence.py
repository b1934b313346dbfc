"""Counting which words meet: index each word's positions, then sum one row at a time in a dense accumulator.

That needs no hashing, sorting or merging, and its result cannot depend on how rows are shared among threads.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from . import simd
from .jit import Array, inner, kernel


@kernel
def keep_known(tokens: Array, size: int, rare_ends_window: bool, kept: Array) -> int:
    """Copy tokens to `kept`, which needs one spare entry. Words from `size` on vanish, or turn into document ends."""
    count = 0
    for token in tokens:
        kept[np.uint64(count)] = token if token < size else -1
        count += (token < size) | rare_ends_window
    return count


@kernel
def index_positions(tokens: Array, first: int, starts: Array, positions: Array) -> None:
    """Fill positions[starts[k] : starts[k + 1]] with the places of word first + k, as far as there is room."""
    filled = starts[:-1].copy()
    for place in range(len(tokens)):
        k = np.uint64(tokens[place] - first)
        if k < np.uint64(len(filled)) and filled[k] < starts[k + np.uint64(1)]:
            positions[np.uint64(filled[k])] = place
            filled[k] += 1


@inner
def _mark(bits: Array, number: int) -> None:
    bits[number >> 6] |= np.uint64(1) << np.uint64(number & 63)


@inner
def _take_lowest(bits: Array, place: int) -> int:
    """Clear the lowest bit of bits[place], and return its number."""
    lowest: int = np.int64(trailing_zeros(bits[place]))  # type: ignore[assignment]
    bits[place] &= bits[place] - np.uint64(1)
    return place * 64 + lowest


@kernel
def count_rows(
    tokens: Array, starts: Array, positions: Array, weights: Array, both_sides: bool, size: int, room: int
) -> tuple[Array, Array, Array]:
    """CSR rows for the indexed words. weights[r - 1] is that of a pair r apart. `tokens` begins and ends with -1."""
    indptr, columns, values = np.zeros(len(starts), np.int64), np.empty(room, np.int32), np.empty(room, np.float64)
    sums, met = np.zeros(size, np.float64), np.empty(size + 1, np.int32)
    # Columns come out in order from a bitmap; a second bitmap over the first skips its empty stretches.
    fine, coarse = np.zeros(size // 64 + 1, np.uint64), np.zeros(size // 4096 + 1, np.uint64)
    cells = 0
    for row in range(len(starts) - 1):
        count = 0
        for k in range(starts[row], starts[row + 1]):
            ahead = positions[min(k + 8, len(positions) - 1)]
            simd.prefetch_item(tokens, ahead - 8)
            simd.prefetch_item(tokens, ahead + 8)
            for direction in range(-1 if both_sides else 1, 2, 2):
                place = positions[k]
                for weight in weights:
                    place += direction
                    word = tokens[np.uint64(place)]
                    if word < 0:
                        break
                    met[np.uint64(count)] = word
                    count += sums[np.uint64(word)] == 0
                    sums[np.uint64(word)] += weight
        for k in range(count):
            _mark(fine, met[k])
            _mark(coarse, met[k] >> 6)
        for stretch in range(len(coarse)):
            while coarse[stretch]:
                place = _take_lowest(coarse, stretch)
                while fine[place]:
                    word = _take_lowest(fine, place)
                    columns[cells], values[cells], sums[word] = word, sums[word], 0
                    cells += 1
        indptr[row + 1] = cells
    return indptr, columns[:cells], values[:cells]
