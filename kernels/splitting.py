"""Cutting UTF-8 text at ASCII white space and numbering the distinct pieces, and cutting ASCII pieces into tokens."""

from typing import Any, NamedTuple

import numpy as np

from .jit import Array, in_place_kernel, inlined

_EXACT_BYTES = 7  # Pieces up to this long are equal if their lengths and hashes are, since 257**7 < 2**64.


class Pieces(NamedTuple):
    """Each piece's number in turn, how many pieces each document has, and the distinct pieces' bytes and offsets."""

    numbers: Array
    lengths: Array
    spelled: Array
    ends: Array


@inlined
def is_space(byte: int, spaces: int) -> Any:
    """`spaces` has a bit for each character that counts as one."""
    return byte <= 32 and spaces >> byte & 1 == 1


@inlined
def same(text: Array, start: int, stop: int, spelled: Array, other: int) -> bool:
    for k in range(stop - start):  # noqa: SIM110 (Numba has no generator expressions.)
        if text[np.uint64(start + k)] != spelled[np.uint64(other + k)]:
            return False
    return True


@in_place_kernel
def number_pieces(
    text: Array, offsets: Array, spaces: int, bits: int, slots: Array, hashes: Array, out: Pieces
) -> tuple[int, int]:
    """Document k is text[offsets[k] : offsets[k + 1]]. Returns how many pieces there are, and how many distinct ones.

    `slots` is a hash table of 2**bits zeros, more than there are pieces; a used slot has a piece's number plus one.
    """
    numbers, lengths, spelled, ends = out
    count = distinct = 0
    for document in range(len(lengths)):
        stop = offsets[document]
        limit = offsets[document + 1]
        while stop < limit:
            start = stop
            hashed = np.uint64(0)
            while stop < limit and not is_space(text[np.uint64(stop)], spaces):
                hashed = hashed * np.uint64(257) + text[np.uint64(stop)]
                stop += 1
            if stop > start:
                slot = hashed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits)
                while slots[slot]:
                    known = slots[slot] - 1
                    alike = hashes[known] == hashed and ends[known + 1] - ends[known] == stop - start
                    if alike and (stop - start <= _EXACT_BYTES or same(text, start, stop, spelled, ends[known])):
                        break
                    slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
                number = slots[slot] - 1
                if number < 0:
                    number = distinct
                    distinct += 1
                    slots[slot] = distinct
                    hashes[number] = hashed
                    ends[distinct] = ends[number] + stop - start
                    for k in range(stop - start):
                        spelled[ends[number] + k] = text[start + k]
                numbers[count] = number
                count += 1
                lengths[document] += 1
            stop += 1
    return count, distinct


# What an ASCII character is to a tokeniser, as bits.
LETTER = 1
JOINER = 2
HYPHEN = 4
SYMBOL = 8


@in_place_kernel
def split_ascii(text: Array, offsets: Array, kinds: Array, folded: Array, out: Pieces) -> int:
    """The tokens of each piece, by `Tokenizer`'s word rule: runs of letters, tied by any joiners or by one hyphen.

    `folded` has each character as a token spells it. `out.numbers` is not used. Returns how many tokens there are.
    """
    _, lengths, spelled, ends = out
    count = size = 0
    for piece in range(len(lengths)):
        start = offsets[piece]
        limit = offsets[piece + 1]
        while start < limit:
            stop = ahead = start
            while ahead < limit and kinds[text[np.uint64(ahead)]] & LETTER:
                stop = ahead = ahead + 1
                while ahead < limit and kinds[text[np.uint64(ahead)]] & JOINER:
                    ahead += 1
                ahead += ahead == stop and ahead < limit and kinds[text[np.uint64(ahead)]] & HYPHEN != 0
            if stop == start and not kinds[text[np.uint64(start)]] & SYMBOL:
                start += 1
                continue
            for k in range(start, stop + (stop == start)):
                spelled[np.uint64(size)] = folded[text[np.uint64(k)]]
                size += 1
                start = k + 1
            count += 1
            ends[count] = size
            lengths[piece] += 1
    return count
