"""Passing what words have learned on to their character n-grams, and back."""

import numpy as np

from . import simd
from .jit import Array, in_place_kernel
from .merging import damping

# Unrelated changes of n words add up to sqrt(n) times one of them, and come back to each word as noise. Where thousands
# share most of their n-grams, as URLs do, that diverges. So an n-gram takes at most this many times their mean change.
# With 16, the endings that thousands of English words share would learn too slowly: 0.04 on CBOW's analogies.
MOST_MEANS = 128
_LOOKAHEAD = 12  # Rows ahead that are fetched.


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
    """Add to n-gram g the changes of the words owners[starts[g] : starts[g + 1]], by the rule in `merging`.

    An n-gram of n words takes n / (n + shrinkage) of that. `squares` has each change's squared length, and `total` is
    a workspace of one row.
    """
    last = len(owners) - 1
    for ngram in range(len(ngrams)):
        simd.scale(total, 0.0, total)
        sum_of_squares = np.float32(0)
        for k in range(starts[ngram], starts[ngram + 1]):
            simd.prefetch(changes[owners[np.uint64(simd.imin(k + _LOOKAHEAD, last))]])
            word = owners[np.uint64(k)]
            simd.add_scaled(total, total, 1.0, changes[word])
            sum_of_squares += squares[word]
        words = starts[ngram + 1] - starts[ngram]
        share = damping(simd.dot(total, total), np.float32(relaxation) * sum_of_squares)
        share *= np.float32(words / (words + shrinkage + 1e-9))
        most = np.float32(MOST_MEANS * relaxation / words)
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
            simd.prefetch(ngrams[parts[np.uint64(simd.imin(k + _LOOKAHEAD, last))]])
            simd.add_scaled(mean, mean, 1.0, ngrams[parts[np.uint64(k)]])
        simd.scale(mean, 1 / (1 + starts[word + 1] - starts[word]), mean)
        simd.scale(table[rows[word]], 1.0, mean)
