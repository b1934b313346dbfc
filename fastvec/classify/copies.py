"""Which texts are copies or near copies of each other, by MinHash with locality-sensitive hashing."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import spans
from .._base.threads import ordered_map
from ..kernels.features import BANDS, MIN_HASHES, Texts, Words, count_words, hash_bands

_PART_TOKENS = 1 << 18


@cache
def _draws() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_exponential((1 << 10, MIN_HASHES), np.float32)


def _weights(words: Words, texts: Texts) -> NDArray[np.float32]:
    """By IDF, boilerplate makes no two texts alike. A word seen once, such as a ticket's number, makes none differ."""
    counts = np.zeros(len(words.hashes), np.int64)
    count_words(texts, counts)
    counts = np.maximum(counts, 1)
    idf = np.maximum(np.log(len(texts.starts) / counts), 0.1)
    return np.asarray(idf * (1.001 - 1 / counts), np.float32)


def _components(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    """For each row, the first of those that are linked to it, through others too. Equal keys in a column link two."""
    firsts = np.arange(len(keys))
    links = []
    for column in keys.T:
        order = np.argsort(column)
        is_linked = column[order[1:]] == column[order[:-1]]
        links.append([order[:-1][is_linked], order[1:][is_linked]])
    ends = np.hstack(links)
    while (firsts[ends[0]] != firsts[ends[1]]).any():
        roots = firsts[ends]
        np.minimum.at(firsts, roots.max(axis=0), roots.min(axis=0))
        while (firsts != firsts[firsts]).any():
            firsts = firsts[firsts]
    return firsts


def copy_groups(words: Words, texts: Texts) -> NDArray[np.int64]:
    """For each text, the number of the first text in its group of copies and near copies.

    Two texts whose words have a weighted Jaccard similarity of J are linked with probability 1 - (1 - J**8)**8. That is
    0.99 for 0.9, and 0.03 for 0.5.
    """
    inverse_weights = 1 / _weights(words, texts)
    keys = np.empty((len(texts.starts), BANDS), np.uint64)

    def hash_part(span: tuple[int, int]) -> None:
        part = slice(*span)
        own = Texts(texts.ids, texts.starts[part], texts.stops[part])
        hash_bands(words.hashes, inverse_weights, _draws(), own, keys[part])

    list(ordered_map(hash_part, spans(texts.stops - texts.starts, _PART_TOKENS)))
    return _components(keys)
