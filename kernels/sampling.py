"""The random choices of training: which tokens are kept, how wide their windows are, and which words are noise.

Each random number is a hash of a seed and a position, so a choice does not depend on who makes it, or when.
The caller supplies the arrays to fill, since allocating in a kernel makes it much slower to compile.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd, system
from .jit import Array, inner, subroutine

PADDING = 24  # Entries after the last token, for vector reads and prefetches that look ahead.
_LOOKAHEAD = 32  # Draws ahead whose slot is fetched.


class TokenStream(NamedTuple):
    """Where a text's int32 tokens lie. Those from position starts[g] up to starts[g + 1] begin at addresses[g].

    The addresses are offsets in the file with this `descriptor`, or in memory if that is -1. A read that fails sets
    failed[0]. An `owner` keeps the memory alive.
    """

    starts: Array
    addresses: Array
    descriptor: int
    failed: Array
    owner: Array


def stream_of(ids: Array) -> TokenStream:
    return TokenStream(np.array([0, len(ids)]), np.array([ids.ctypes.data]), -1, np.zeros(1, bool), ids)


class Subsampler(NamedTuple):
    """A token survives with a chance of its threshold in 2**31.

    thresholds[0] is for a document's end, thresholds[t + 1] for token t, and the last entry for all later tokens. If
    there are `numbers`, token t then becomes numbers[t].
    """

    thresholds: Array
    numbers: Array
    seed: int


class Windows(NamedTuple):
    """Centre k, of `centres`, is at the place first + k. Its window is the places left[k] : right[k]."""

    first: int
    centres: int
    left: Array
    right: Array
    phase: int  # It is random, so that a token does not stand in the same lane of a batch in every epoch.


@inner
def random_bits(seed: Any, position: int) -> Any:
    """Output number `position` of the SplitMix64 generator."""
    z = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inner
def _quick_bits(seed: Any, position: int) -> Any:
    """31 random bits, for half the work. One round of mixing is enough to compare with a threshold."""
    z = np.uint64(seed) + np.uint64(position) * np.uint64(0x9E3779B97F4A7C15)
    return (z ^ (z >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(33)


@inner
def below(bits: Any, limit: int) -> Any:
    """An integer from 0 to limit - 1, made from the upper 32 bits."""
    return ((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32)


@inner
def draw_noise(aliases: Array, seed: int, noise: Array) -> None:
    """Slot k yields aliases[k, 0] with chance aliases[k, 2] / 2**32, and otherwise aliases[k, 1]."""
    for k in range(len(noise)):
        simd.prefetch_item(aliases, 3 * below(random_bits(seed, k + _LOOKAHEAD), len(aliases)))
        bits = random_bits(seed, k)
        slot = below(bits, len(aliases))
        noise[k] = aliases[slot, np.uint64(np.uint32(bits) >= aliases[slot, 2])]  # A branch would mispredict.


@inner
def _read(tokens: TokenStream, start: int, stop: int, out: Array) -> None:
    starts = tokens.starts
    group = simd.imin(start // starts[1], len(starts) - 2)  # Exact if the groups are of one size, as they mostly are.
    position = start
    while position < stop:
        if starts[group] <= position < starts[group + 1]:
            end = simd.imin(stop, starts[group + 1])
            address = tokens.addresses[group] + 4 * (position - starts[group])
            if not system.read(tokens.descriptor, address, out[position - start : end - start]):
                tokens.failed[0] = True
            position = end
        group += 1 if position >= starts[group] else -1


@subroutine
def subsample(tokens: TokenStream, subsampler: Subsampler, start: int, stop: int, out: Array) -> int:
    """Write the tokens from `start` up to `stop` that survive to the front of `out`, and return how many they are."""
    thresholds, numbers, seed = subsampler
    _read(tokens, start, stop, out)
    count = 0
    for k in range(stop - start):
        token = out[np.uint64(k)]
        out[np.uint64(count)] = token
        entry = simd.imin(np.uint32(token + 1), len(thresholds) - 1)
        count += _quick_bits(seed, start + k) < thresholds[np.uint64(entry)]
    for k in range(count if len(numbers) else 0):
        out[k] = numbers[out[k]]
    return count


@inner
def draw_windows(
    tokens: Array, first: int, last: int, sides: Any, seed: int, words: Array, left: Array, right: Array
) -> tuple[int, int, int]:
    """Copy the tokens to `words` without the documents' ends, and fill in the windows of tokens[first:last].

    `sides` has how many tokens of its document a window has before and after its centre. If its third number is not 0,
    they are at most a random 1 to that. Returns the number of words, the first centre's place, and how many centres.
    """
    before, after, widest = sides
    count = centres = skipped = stop = 0
    while stop < len(tokens):
        start = stop
        opening = count
        while stop < len(tokens) and tokens[np.uint64(stop)] >= 0:
            words[np.uint64(count)] = tokens[np.uint64(stop)]
            count += 1
            skipped += stop < first
            stop += 1
        for k in range(simd.imax(start, first), simd.imin(stop, last)):
            radius = 1 + np.int64(below(random_bits(seed, k - first), widest)) if widest else before + after
            place = opening + k - start
            left[np.uint64(centres)] = simd.imax(place - simd.imin(before, radius), opening)
            right[np.uint64(centres)] = simd.imin(place + simd.imin(after, radius) + 1, count)
            centres += 1
        stop += 1
    return count, skipped, centres
