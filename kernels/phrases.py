"""Joining pairs of tokens."""

import numpy as np

from .jit import Array, kernel


@kernel
def join_pairs(tokens: Array, starts: Array, seconds: Array, first_phrase: int) -> tuple[Array, int]:
    """From the left, replace word a and then seconds[k], for k in starts[a]:starts[a + 1], with first_phrase + k.

    Also returns how many tokens were used: a last word that could start a phrase waits for the next block.
    """
    joined = np.empty(len(tokens), np.int32)
    count = used = 0
    while used < len(tokens) - (tokens[-1] >= 0):
        token = tokens[used]
        used += 1
        if token >= 0:
            low, high = starts[token], starts[token + 1]
            while low < high:
                middle = (low + high) // 2
                if seconds[middle] == tokens[used]:
                    token, used = first_phrase + middle, used + 1
                    break
                low, high = (middle + 1, high) if seconds[middle] < tokens[used] else (low, middle)
        joined[count] = token
        count += 1
    return joined[:count], used
