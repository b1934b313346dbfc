"""The random choices of training: which tokens are kept, how wide their windows are, and which words are noise.

Each random number is a hash of a seed and a position, so a choice does not depend on who makes it, or when.
Word w has its input vector in row 2 w of the table, and its context vector in row 2 w + 1.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import Array, inner, kernel

PADDING = 16  # Spare entries after the last token, for vector reads and prefetches that look ahead.


class Windows(NamedTuple):
    """`rows` has each token's context row. Centre k is at first + k, within the window left[k] : right[k]."""

    rows: Array
    first: int
    left: Array
    right: Array


@inner
def random_bits(seed: Any, position: int) -> Any:
    """Output number `position` of the SplitMix64 generator."""
    z = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inner
def below(bits: Any, limit: int) -> Any:
    """An integer from 0 to limit - 1, made from the upper 32 bits."""
    return ((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@kernel
def alias_table(shares: Array) -> Array:
    """Walker's table for weights with a mean of 1: a slot yields slot[0] with chance slot[2] / 2**32, else slot[1]."""
    size = len(shares)
    table = np.empty((size, 3), np.uint32)
    left = np.empty(size, np.float64)
    queue = np.empty(size, np.int64)  # Underfull slots from the front, overfull ones from the back.
    under, over = 0, size
    for word in range(size):
        table[word, 0], table[word, 1], table[word, 2], left[word] = word, word, 0, shares[word]
        if left[word] < 1:
            queue[under] = word
            under += 1
        else:
            over -= 1
            queue[over] = word
    for done in range(size):
        if done == over or over == size:
            break
        taker, giver = queue[done], queue[over]
        table[taker, 1], table[taker, 2] = giver, max(left[taker], 0.0) * 2.0**32
        left[giver] -= 1 - left[taker]
        over += left[giver] < 1
    return table


@kernel
def draw_noise(alias: Array, count: int, seed: int) -> Array:
    """The context rows of `count` noise words."""
    noise = np.empty(count, np.uint32)
    for k in range(count):
        bits = random_bits(seed, k)
        slot = below(bits, len(alias))
        word = alias[slot, np.uint64(np.uint32(bits) >= alias[slot, 2])]  # An index, since a branch would mispredict.
        noise[k] = 2 * word + 1
    return noise


@kernel
def subsample(tokens: Array, position: int, keep: Array, seed: int, start: int, stop: int) -> tuple[Array, int, int]:
    """The tokens that survive, and where `start` and `stop` fall among them. `position` is that of tokens[0].

    keep[0] is for document ends, keep[w + 1] for word w, and the last entry for every word past the vocabulary.
    """
    kept = np.empty(len(tokens), np.int32)
    count = first = last = 0
    for k in range(len(tokens)):
        kept[np.uint64(count)] = tokens[k]
        threshold = keep[min(np.uint64(tokens[k] + 1), np.uint64(len(keep) - 1))]
        count += random_bits(seed, position + k) >> np.uint64(33) < threshold
        first = count if k < start else first
        last = count if k < stop else last
    return kept[:count], first, last


@kernel
def draw_windows(kept: Array, first: int, last: int, window: int, shrink: bool, seed: int) -> Windows:
    """The windows of the words in kept[first:last]. Document ends bound them, and are then left out."""
    rows = np.ones(len(kept) + PADDING, np.uint32)
    left, right = np.empty(last - first, np.int32), np.empty(last - first, np.int32)
    count = centres = skipped = stop = 0
    while stop < len(kept):
        start, opening = stop, count
        while stop < len(kept) and kept[np.uint64(stop)] >= 0:
            rows[np.uint64(count)] = 2 * kept[np.uint64(stop)] + 1
            count, stop = count + 1, stop + 1
        skipped += max(0, min(stop, first) - start)
        for k in range(max(start, first), min(stop, last)):
            radius = 1 + np.int64(below(random_bits(seed, k - first), window)) if shrink else window
            place = opening + k - start
            left[np.uint64(centres)] = max(place - radius, opening)
            right[np.uint64(centres)] = min(place + radius + 1, count)
            centres += 1
        stop += 1
    return Windows(rows[: count + PADDING], skipped, left[:centres], right[:centres])
