"""Joining pairs of tokens."""

import numpy as np

from .jit import Array, inner, kernel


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
