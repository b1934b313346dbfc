"""Counting which words meet: index each word's positions, then sum one row at a time in a dense accumulator.

That needs no hashing or sorting, and its result cannot depend on how rows are shared among threads.
"""

from typing import NamedTuple

import numpy as np

from . import simd
from .jit import Array, in_place_kernel, inner, kernel


class _Accumulator(NamedTuple):
    """One row as it is summed: a sum for every word, and a list of the words met so far.

    Marking them in the bitmap `fine` puts them in order. `coarse`, a bitmap over that one, skips its empty stretches.
    """

    sums: Array
    met: Array
    fine: Array
    coarse: Array


@kernel
def keep_known(tokens: Array, size: int, rare_ends_window: bool, kept: Array) -> int:
    """Copy tokens to `kept`, which needs one entry more. Words from `size` on vanish, or turn into document ends."""
    count = 0
    for token in tokens:
        kept[np.uint64(count)] = token if token < size else -1
        count += (token < size) | rare_ends_window
    return count


@in_place_kernel
def mark_neighbours(tokens: Array, marks: Array) -> tuple[int, int]:
    """Mark each word that stands beside another, as if those from len(marks) on were absent.

    Returns the first and last token that count, or len(marks) if none does.
    """
    size = len(marks)
    first = last = size
    for token in tokens:
        if token >= size:
            continue
        if last == size:
            first = token
        # Threads share the marks, so one is written only if it changes.
        elif token >= 0 and last >= 0 and not (marks[np.uint64(token)] and marks[np.uint64(last)]):
            marks[np.uint64(token)] = True
            marks[np.uint64(last)] = True
        last = token
    return first, last


@kernel
def index_positions(tokens: Array, start: int, stop: int, wanted: Array) -> tuple[Array, Array]:
    """positions[starts[w] : starts[w + 1]] are the places of word w from `start` to `stop`, if it is wanted."""
    starts = np.zeros(len(wanted) + 2, np.int64)
    for word in tokens[start:stop]:
        if word >= 0 and wanted[word]:
            starts[word + 2] += 1
    for word in range(len(wanted)):
        starts[word + 2] += starts[word + 1]
    # starts[w + 1] is now where word w begins. Filling moves it on to where the word ends.
    positions = np.empty(starts[-1], np.uint32)
    for place in range(start, stop):
        word = tokens[place]
        if word >= 0 and wanted[word]:
            positions[starts[word + 1]] = place
            starts[word + 1] += 1
    return starts[:-1], positions


@inner
def _mark(bits: Array, number: int) -> None:
    bits[number >> 6] |= np.uint64(1) << np.uint64(number & 63)


@inner
def _take_lowest(bits: Array, place: int) -> int:
    """Clear the lowest bit of bits[place], and return its number."""
    lowest: int = simd.trailing_zeros(bits[place])
    bits[place] &= bits[place] - np.uint64(1)
    return place * 64 + lowest


@inner
def _add(row: _Accumulator, count: int, word: int, amount: float) -> int:
    """Add to a row in which `count` words have been met. Returns the new count."""
    row.met[np.uint64(count)] = word
    count += row.sums[np.uint64(word)] == 0
    row.sums[np.uint64(word)] += amount
    return int(count)


@inner
def _move_out(row: _Accumulator, count: int, columns: Array, values: Array, cells: int) -> int:
    """Append a row's cells, in order, to the first `cells`, and leave the row empty. Returns the new total."""
    sums, met, fine, coarse = row
    for k in range(count):
        _mark(fine, met[k])
        _mark(coarse, met[k] >> 6)
    for stretch in range(len(coarse)):
        while coarse[stretch]:
            place = _take_lowest(coarse, stretch)
            while fine[place]:
                word = _take_lowest(fine, place)
                columns[cells] = word
                values[cells] = sums[word]
                sums[word] = 0
                cells += 1
    return cells


@kernel
def _empty_row(size: int) -> _Accumulator:
    bitmaps = np.zeros(size // 64 + 1, np.uint64), np.zeros(size // 4096 + 1, np.uint64)
    return _Accumulator(np.zeros(size, np.float64), np.empty(size + 1, np.int32), bitmaps[0], bitmaps[1])


@kernel
def count_rows(
    tokens: Array, starts: Array, positions: Array, weights: Array, backward: float, size: int, max_cells: int
) -> tuple[Array, Array, Array]:
    """CSR rows for the indexed words. `tokens` begins and ends with -1.

    weights[r - 1] is that of a context r places after a word. One before it weighs `backward` times as much.
    """
    indptr = np.zeros(len(starts), np.int64)
    columns = np.empty(max_cells, np.int32)
    values = np.empty(max_cells, np.float64)
    row = _empty_row(size)
    for number in range(len(starts) - 1):
        count = 0
        for k in range(starts[number], starts[number + 1]):
            ahead = np.int64(positions[min(k + 8, len(positions) - 1)])
            simd.prefetch_item(tokens, ahead - 8)
            simd.prefetch_item(tokens, ahead + 8)
            for direction in range(-1 if backward else 1, 2, 2):
                scale = backward if direction < 0 else 1.0
                place = np.int64(positions[k])
                for weight in weights:
                    place += direction
                    word = tokens[np.uint64(place)]
                    if word < 0:
                        break
                    count = _add(row, count, word, scale * weight)
        indptr[number + 1] = _move_out(row, count, columns, values, indptr[number])
    return indptr, columns[: indptr[-1]], values[: indptr[-1]]


@kernel
def sum_rows(starts: Array, columns: Array, values: Array, size: int) -> tuple[Array, Array, Array]:
    """The sum of several matrices as CSR rows. Row r of matrix m has the cells starts[m, r] : starts[m, r + 1]."""
    indptr = np.zeros(starts.shape[1], np.int64)
    row = _empty_row(size)
    all_columns = np.empty(len(columns), np.int32)
    sums = np.empty(len(columns), np.float64)
    for number in range(len(indptr) - 1):
        count = 0
        for matrix in range(len(starts)):
            for k in range(starts[matrix, number], starts[matrix, number + 1]):
                count = _add(row, count, columns[np.uint64(k)], values[np.uint64(k)])
        indptr[number + 1] = _move_out(row, count, all_columns, sums, indptr[number])
    return indptr, all_columns[: indptr[-1]], sums[: indptr[-1]]


# Joining the pairs that are phrases


@inner
def _pair_at(tokens: Array, place: int, starts: Array, seconds: Array) -> int:
    """The number of the pair that starts at a place, or -1."""
    if place + 1 >= len(tokens) or tokens[place] < 0:
        return -1
    low = starts[tokens[place]]
    high = starts[tokens[place] + 1]
    pair: int = low + np.searchsorted(seconds[low:high], tokens[place + 1])
    return pair if pair < high and seconds[pair] == tokens[place + 1] else -1


@kernel
def join_pairs(tokens: Array, starts: Array, seconds: Array, strengths: Array, first_phrase: int) -> tuple[Array, int]:
    """Replace word a and then seconds[k], for k in starts[a]:starts[a + 1], with first_phrase + k.

    Of two pairs that overlap, the stronger is joined, or the left one if they are equal. In a run of ever stronger
    pairs that means the last, and every second one before it.

    Also returns how many tokens were used: a run that may go on in the next block waits for it.
    """
    joined = np.empty(len(tokens), np.int32)
    count = used = 0
    while used < len(tokens):
        stop = used  # The run's pairs start at used, used + 1, ... and stop - 1.
        strength = -1
        while True:
            pair = _pair_at(tokens, stop, starts, seconds)
            if pair < 0 or strengths[pair] <= strength:
                break
            stop += 1
            strength = strengths[pair]
        if stop == len(tokens) - 1 and tokens[stop] >= 0:
            break
        if (stop - used) % 2 == 0:
            joined[count] = tokens[used]
            count += 1
            used += 1
        while used < stop:
            joined[count] = first_phrase + _pair_at(tokens, used, starts, seconds)
            count += 1
            used += 2
    return joined[:count], used


@in_place_kernel
def keep_largest(rows: Array, indptr: Array, columns: Array, values: Array, words: Array, counts: Array) -> None:
    """Fill these `rows` of `words` and `counts` with the largest cells of their CSR rows, but for the diagonal's.

    The largest come first, and of equal ones the earlier. Spare places have a count of 0.
    """
    last = words.shape[1] - 1
    for number, row in enumerate(rows):
        counts[row] = 0
        for cell in range(indptr[number], indptr[number + 1]):
            value = np.float32(values[cell])
            if value <= counts[row, last] or columns[cell] == row:
                continue
            place = last
            while place and counts[row, place - 1] < value:
                words[row, place] = words[row, place - 1]
                counts[row, place] = counts[row, place - 1]
                place -= 1
            words[row, place] = columns[cell]
            counts[row, place] = value
