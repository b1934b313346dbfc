"""One vector for each bag of rows, and for a word's n-grams, the way back too.

Bag k has the next lengths[k] of `ids`. Each is a row of `table`, or -1 for a member that has no vector.
"""

from typing import NamedTuple

import numpy as np

from . import simd
from .features import Bags
from .hogwild import damping
from .jit import Array, in_place_kernel, inlined

# Unrelated changes of n words add up to sqrt(n) times one of them, and come back to each word as noise. Where thousands
# share most of their n-grams, as URLs do, that diverges. So an n-gram takes at most this many times their mean change.
# With 16, the endings that thousands of English words share would learn too slowly: 0.04 on CBOW's analogies.
MAX_MEANS = 128
_NGRAM_LOOKAHEAD = 12  # Rows ahead that are fetched.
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


class Codes(NamedTuple):
    """Row r has centroids[codes[r, c // width], c] in column c, times norms[norm_codes[r]] if there are any."""

    codes: Array
    centroids: Array
    width: int
    norm_codes: Array
    norms: Array


@in_place_kernel
def add_weighted_codes(table: Codes, bags: Bags, out: Array) -> None:
    """As `add_weighted`, for product-quantised rows."""
    codes, centroids, width, norm_codes, norms = table
    rows, weights, ends = bags
    dim = centroids.shape[1]
    for bag in range(len(out)):
        total = out[bag]
        for column in range(len(total)):
            total[column] = 0
        for k in range(ends[bag], ends[bag + 1]):
            simd.prefetch(codes[rows[np.uint64(simd.imin(k + 2 * _LOOKAHEAD, ends[-1] - 1))]])
            row = rows[np.uint64(k)]
            weight = weights[np.uint64(k)]
            factor = weight * norms[norm_codes[row]] if len(norm_codes) else weight
            pairs = dim // 2 if width == 2 else 0  # fastText's default gets a loop without an inner one.
            for part in range(pairs):
                centroid = centroids[codes[row, part]]
                total[2 * part] += factor * centroid[2 * part]
                total[2 * part + 1] += factor * centroid[2 * part + 1]
            for part in range(pairs, codes.shape[1]):
                centroid = centroids[codes[row, np.uint64(part)]]
                for column in range(part * width, simd.imin(part * width + width, dim)):
                    total[np.uint64(column)] += factor * centroid[np.uint64(column)]
            total[-1] += weight * weight


# Passing what words have learned on to their character n-grams, and back


@in_place_kernel
def push(
    ngrams: Array,
    starts: Array,
    owners: Array,
    changes: Array,
    squares: Array,
    relaxation: float,
    shrinkage: float,
    total: Array,
) -> None:
    """Add to n-gram g the changes of the words owners[starts[g] : starts[g + 1]], by the merge rule in `hogwild`.

    An n-gram of n words takes n / (n + shrinkage) of that. `squares` has each change's squared length, and `total` is
    a workspace of one row.
    """
    last = len(owners) - 1
    for ngram in range(len(ngrams)):
        simd.scale(total, 0.0, total)
        sum_of_squares = np.float32(0)
        for k in range(starts[ngram], starts[ngram + 1]):
            simd.prefetch(changes[owners[np.uint64(simd.imin(k + _NGRAM_LOOKAHEAD, last))]])
            word = owners[np.uint64(k)]
            simd.add_scaled(total, total, 1.0, changes[word])
            sum_of_squares += squares[word]
        words = starts[ngram + 1] - starts[ngram]
        share = damping(simd.dot(total, total), np.float32(relaxation) * sum_of_squares)
        share *= np.float32(words / (words + shrinkage + 1e-9))
        most = np.float32(MAX_MEANS * relaxation / words)
        simd.add_scaled(ngrams[ngram], ngrams[ngram], share if share < most else most, total)


@in_place_kernel
def take_changes(table: Array, rows: Array, own: Array, composed: Array, squares: Array, share: float) -> None:
    """Turn composed[w] into table[rows[w]]'s change from it, and add that share of it to the word's own row."""
    for word in range(len(own)):
        change = composed[word]
        simd.add_scaled(change, table[rows[word]], -1.0, change)
        simd.add_scaled(own[word], own[word], share, change)
        squares[word] = simd.dot(change, change)


@in_place_kernel
def compose(table: Array, rows: Array, own: Array, composed: Array, starts: Array, parts: Array, ngrams: Array) -> None:
    """table[rows[w]] = composed[w] = the mean of own[w] and ngrams[parts[starts[w] : starts[w + 1]]]."""
    last = len(parts) - 1
    for word in range(len(own)):
        mean = composed[word]
        simd.scale(mean, 1.0, own[word])
        for k in range(starts[word], starts[word + 1]):
            simd.prefetch(ngrams[parts[np.uint64(simd.imin(k + _NGRAM_LOOKAHEAD, last))]])
            simd.add_scaled(mean, mean, 1.0, ngrams[parts[np.uint64(k)]])
        simd.scale(mean, 1 / (1 + starts[word + 1] - starts[word]), mean)
        simd.scale(table[rows[word]], 1.0, mean)
