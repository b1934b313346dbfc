"""Scoring documents by the words that they share with a query."""

from typing import NamedTuple

import numpy as np

from .jit import Array, in_place_kernel


class Postings(NamedTuple):
    """Word w is in documents[starts[w] : starts[w + 1]], and `uses` says how often. `sizes` has two for a document."""

    starts: Array
    documents: Array
    uses: Array
    sizes: Array


@in_place_kernel
def add_matches(postings: Postings, damped: Array, words: Array, factors: Array, scores: Array) -> None:
    """For each of `words` with its two factors a and b, and each document d that uses the word n times:

    scores[d] += a * damped[n] * sizes[d, 0] + b * n / (n + sizes[d, 1])
    """
    starts, documents, uses, sizes = postings
    for k in range(len(words)):
        a, b = factors[k, 0], factors[k, 1]
        for posting in range(np.uint64(starts[words[k]]), np.uint64(starts[words[k] + 1])):
            d, n = np.uint64(documents[posting]), uses[posting]
            scores[d] += a * damped[n] * sizes[d, 0] + (b * np.float32(n) / (np.float32(n) + sizes[d, 1]) if b else b)
