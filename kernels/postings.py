"""Scoring documents by the words that they share with a query."""

from typing import NamedTuple

import numpy as np

from .jit import Array, in_place_kernel


class Postings(NamedTuple):
    """Word w is in documents[starts[w] : starts[w + 1]], with the term frequencies `tf`.

    `norms` has two numbers for each document, which `add_matches` shows.
    """

    starts: Array
    documents: Array
    tf: Array
    norms: Array


@in_place_kernel
def add_matches(postings: Postings, sublinear_tf: Array, words: Array, factors: Array, scores: Array) -> None:
    """For each of `words` with its two factors a and b, and each document d that uses the word n times:

    scores[d] += a * sublinear_tf[n] * norms[d, 0] + b * n / (n + norms[d, 1])
    """
    starts, documents, tf, norms = postings
    for k in range(len(words)):
        a = factors[k, 0]
        b = factors[k, 1]
        for posting in range(np.uint64(starts[words[k]]), np.uint64(starts[words[k] + 1])):
            d = np.uint64(documents[posting])
            n = tf[posting]
            bm25 = b * np.float32(n) / (np.float32(n) + norms[d, 1]) if b else b
            scores[d] += a * sublinear_tf[n] * norms[d, 0] + bm25
