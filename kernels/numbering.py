"""Numbering strings by a hash table: the pieces of a text between its spaces, or the words of a corpus."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from .jit import Array, in_place_kernel, inlined, inner
from .llvm import Emitter, primitive

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Multiplying by it spreads keys evenly over the upper bits.
_EACH_BYTE = np.uint64(0x0101010101010101)


class StringTable(NamedTuple):
    """String k is spelled[ends[k] : ends[k + 1]]. A used slot has a string's number plus one.

    The number of slots is a power of two, and larger than that of the strings.
    """

    slots: Array
    ends: Array
    spelled: Array


@primitive(types.uint64)
def _load_unaligned(e: Emitter, text: Any, start: Any) -> Any:
    return e.builder.load(e.bitcast(e.gep(text.data, [start]), ir.IntType(64).as_pointer()), align=1)


@primitive(types.int64)
def _trailing_zeros(e: Emitter, bits: Any) -> Any:
    return e.cttz(bits, ir.IntType(1)(0))


@inner
def _eight_bytes(text: Array, start: int) -> Any:
    """As one number, with the first byte lowest. Past the text's end they are zeros."""
    if start + 8 <= len(text):
        return _load_unaligned(text, start)
    eight = np.uint64(0)
    for k in range(len(text) - start):
        eight |= np.uint64(text[start + k]) << np.uint64(8 * k)
    return eight


@inner
def _first_bytes(text: Array, start: int, count: int) -> Any:
    """Up to eight bytes, and at least one."""
    unwanted = np.uint64(64 - 8 * count if count < 8 else 0)
    return _eight_bytes(text, start) << unwanted


@inlined
def _is_string(table: StringTable, number: int, text: Array, start: int, size: int) -> bool:
    first = table.ends[np.uint64(number)]
    if table.ends[np.uint64(number + 1)] - first != size:
        return False
    done = 0
    while done < size:
        if _first_bytes(text, start + done, size - done) != _first_bytes(table.spelled, first + done, size - done):
            return False
        done += 8
    return True


@inner
def _find(table: StringTable, known: int, text: Array, start: int, size: int) -> tuple[Any, int]:
    """A string's slot and its number; or -1 for that, if it is not among the first `known` strings.

    Later strings count as empty slots, so another thread may be adding those meanwhile.
    """
    hashed = np.uint64(size)
    done = 0
    while done < size:
        hashed ^= _first_bytes(text, start + done, size - done)
        hashed = (hashed ^ hashed >> np.uint64(32)) * _GOLDEN_RATIO
        done += 8
    last = np.uint64(len(table.slots) - 1)
    slot = (hashed ^ hashed >> np.uint64(32)) * _GOLDEN_RATIO >> np.uint64(32) & last
    while True:
        number = table.slots[slot] - 1
        if not 0 <= number < known:
            return slot, -1
        if _is_string(table, number, text, start, size):
            return slot, number
        slot = slot + np.uint64(1) & last


@inner
def _add(table: StringTable, slot: Any, number: int, text: Array, start: int, size: int) -> None:
    first = table.ends[number]
    for k in range(size):
        table.spelled[np.uint64(first + k)] = text[np.uint64(start + k)]
    table.ends[number + 1] = first + size
    table.slots[slot] = number + 1


@in_place_kernel
def number_strings(text: Array, offsets: Array, table: StringTable, known: int, adds: bool, numbers: Array) -> int:
    """Look up string k, which is text[offsets[k] : offsets[k + 1]], wherever numbers[k] is still -1.

    The table has `known` strings. If it `adds` the others, it must have room for them. Returns how many it then has.
    """
    for k in range(len(numbers)):
        if numbers[k] >= 0:
            continue
        size = offsets[k + 1] - offsets[k]
        slot, number = _find(table, known, text, offsets[k], size)
        if number < 0 and adds:
            number = known
            known += 1
            _add(table, slot, number, text, offsets[k], size)
        numbers[k] = number
    return known


@inner
def is_space(byte: int, spaces: int) -> Any:
    """`spaces` has a bit for each character that counts as one."""
    return byte <= 32 and spaces >> byte & 1 == 1


@inlined
def _next_space(text: Array, start: int, limit: int, spaces: int) -> Any:
    stop = start
    while stop < limit:
        eight = _eight_bytes(text, stop)
        # Taking 33 from each byte sets the top bit of the first that was under 33, and of none before it.
        low = (eight - _EACH_BYTE * np.uint64(33)) & ~eight & _EACH_BYTE * np.uint64(128)
        stop += _trailing_zeros(low) >> 3
        if low and stop < limit:
            if is_space(text[np.uint64(stop)], spaces):
                return stop
            stop += 1
    return limit


@in_place_kernel
def number_pieces(text: Array, offsets: Array, spaces: int, table: StringTable, ids: Array, lengths: Array) -> int:
    """Cut document k, which is text[offsets[k] : offsets[k + 1]], at its spaces into lengths[k] pieces.

    `ids` gets each piece's number in the table, which starts empty. Returns how many distinct pieces there are.
    """
    count = 0
    known = 0
    for document in range(len(lengths)):
        start = offsets[document]
        limit = offsets[document + 1]
        before = count
        while start < limit:
            stop = _next_space(text, start, limit, spaces)
            if stop > start:
                slot, number = _find(table, known, text, start, stop - start)
                if number < 0:
                    number = known
                    known += 1
                    _add(table, slot, number, text, start, stop - start)
                ids[np.uint64(count)] = number
                count += 1
            start = stop + 1
        lengths[document] = count - before
    return known


@in_place_kernel
def renumber(ids: Array, lengths: Array, numbers: Array, counts: Array, out: Array) -> int:
    """Write numbers[ids] to `out`, with -1 after each document that has a token, and count each id.

    Tokens beyond the sum of `lengths` get no -1 after them. Returns how many numbers it wrote.
    """
    done = 0
    written = 0
    for document in range(len(lengths) + 1):
        stop = done + lengths[document] if document < len(lengths) else len(ids)
        for k in range(done, stop):
            own = np.uint64(ids[np.uint64(k)])
            out[np.uint64(written)] = numbers[own]
            counts[own] += 1
            written += 1
        if stop > done and document < len(lengths):
            out[written] = -1
            written += 1
        done = stop
    return written


@in_place_kernel
def add_counts(numbers: Array, counts: Array, totals: Array) -> None:
    """Like `np.add.at`, which would hold the GIL."""
    for k in range(len(numbers)):
        totals[numbers[k]] += counts[k]
