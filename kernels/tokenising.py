"""From UTF-8 to numbered tokens: `Tokenizer`'s word rule, and a hash table that numbers strings."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from . import simd
from .jit import Array, in_place_kernel, inlined, inner
from .llvm import Emitter, primitive

# An entry has the character's UTF-8 as a token spells it in its lowest four bytes, then its combining class in one
# byte, and then these bits. An entry of zero stands for a character that is not described yet.
CLASS_SHIFT = 32
LETTER = 1 << 40
MARK = 1 << 41
JOINER = 1 << 42  # Any number of these tie two letters.
HYPHEN = 1 << 43  # One of these does.
SYMBOL = 1 << 44  # A token by itself, unless it ties letters.
UNSPACED_LETTER = 1 << 45  # A token by itself, with its marks.
# Whether the entry holds may depend on the character's neighbours. Where it does not, the kernel leaves the piece out.
IRREGULAR = 1 << 46
ONLY_AFTER_LETTER = 1 << 47
ONLY_FIRST_LETTER = 1 << 48
COMPOSES_FORWARDS = 1 << 49
COMPOSES_BACKWARDS = 1 << 50
DESCRIBED = 1 << 51

_IN_WORD = LETTER | UNSPACED_LETTER | MARK
_CLASS = 255 << CLASS_SHIFT
_DEPENDENT = IRREGULAR | ONLY_AFTER_LETTER | ONLY_FIRST_LETTER | COMPOSES_BACKWARDS | _CLASS
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Multiplying by it spreads keys evenly over the upper bits.
_EACH_BYTE = np.uint64(0x0101010101010101)


# The word rule, by a table with an entry for each code point


class PieceTokens(NamedTuple):
    """Token k is spelled[ends[k] : ends[k + 1]]. Piece p has sizes[p] tokens, from starts[p] on."""

    spelled: Array
    ends: Array
    starts: Array
    sizes: Array


@inner
def _decode(text: Array, start: int) -> tuple[Any, Any]:
    """The code point at `start` in valid UTF-8, and where the next one begins."""
    lead = np.int64(text[np.uint64(start)])
    if lead < 0x80:
        return lead, start + 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & 0x7F >> size
    for k in range(1, size):
        point = point << 6 | text[np.uint64(start + k)] & 0x3F
    return point, start + size


@inlined
def _is_regular(entry: int, previous: int, earlier: int) -> bool:
    """`earlier` has the bits of all the piece's characters so far."""
    if entry & IRREGULAR or (entry & ONLY_FIRST_LETTER and earlier & _IN_WORD):
        return False
    if entry & ONLY_AFTER_LETTER and not previous & _IN_WORD:
        return False
    # NFC sorts marks by their combining classes, and a mark may compose with a letter across those of lower classes.
    if 0 < entry & _CLASS < previous & _CLASS:
        return False
    return not (entry & COMPOSES_BACKWARDS and (previous & COMPOSES_FORWARDS or (previous & _CLASS and entry & _CLASS)))


@inlined
def _look_up(text: Array, start: int, limit: int, table: Array, entries: Array, wanted: Array) -> int:
    """Fill `entries` with those of a piece's characters and a zero. Returns their number, or -1 if it is left out."""
    count = 0
    previous = 0
    earlier = 0
    is_regular = limit - start < len(entries)
    while start < limit:
        point, start = _decode(text, start)
        entry = table[np.uint64(point)]
        if not entry:
            wanted[np.uint64(point)] = True
        if not entry or (entry & _DEPENDENT and not _is_regular(entry, previous, earlier)):
            is_regular = False
        if is_regular:
            entries[np.uint64(count)] = entry
        count += 1
        previous = entry
        earlier |= entry
    if not is_regular:
        return -1
    entries[count] = 0
    return count


@inlined
def _token_end(entries: Array, start: int) -> Any:
    """Where the token at `start` ends: a run of letters and their marks, tied to others by joiners or by one hyphen."""
    ahead = start + 1
    if entries[start] & UNSPACED_LETTER:
        while entries[np.uint64(ahead)] & MARK:
            ahead += 1
        return ahead
    if not entries[start] & LETTER:
        return ahead if entries[start] & SYMBOL else start
    while True:
        while entries[np.uint64(ahead)] & (LETTER | MARK):
            ahead += 1
        stop = ahead
        while entries[np.uint64(ahead)] & JOINER:
            ahead += 1
        if ahead == stop and entries[np.uint64(ahead)] & HYPHEN:
            ahead += 1
        if not entries[np.uint64(ahead)] & LETTER:
            return stop


@in_place_kernel
def split_words(text: Array, offsets: Array, table: Array, entries: Array, wanted: Array, out: PieceTokens) -> int:
    """The tokens of each piece, which is text[offsets[p] : offsets[p + 1]]. Returns how many there are.

    A piece gets the size -1 if it is irregular, is too long for the workspace `entries`, or has a character that is not
    described. `wanted` is set at those characters' code points.
    """
    count = 0
    written = 0
    for piece in range(len(out.sizes)):
        length = _look_up(text, offsets[piece], offsets[piece + 1], table, entries, wanted)
        out.starts[piece] = count
        start = 0
        while start < length:
            stop = _token_end(entries, start)
            if stop == start:
                start += 1
                continue
            for k in range(start, stop):
                spelling = entries[np.uint64(k)] & 0xFFFFFFFF
                while True:
                    out.spelled[np.uint64(written)] = spelling & 0xFF
                    written += 1
                    spelling >>= 8
                    if not spelling:
                        break
            count += 1
            out.ends[count] = written
            start = stop
        out.sizes[piece] = count - out.starts[piece] if length >= 0 else -1
    return count


@in_place_kernel
def expand(pieces: Array, counts: Array, starts: Array, sizes: Array, words: Array, ids: Array, lengths: Array) -> int:
    """Replace each piece p by words[starts[p] : starts[p] + sizes[p]], less those that are -1.

    Document k has counts[k] of `pieces`, and gets lengths[k] of `ids`. Returns how long `ids` must be for all of them.
    """
    done = 0
    written = 0
    for document in range(len(counts)):
        before = written
        for k in range(done, done + counts[document]):
            piece = np.uint64(pieces[np.uint64(k)])
            for token in range(starts[piece], starts[piece] + sizes[piece]):
                word = words[np.uint64(token)]
                if written < len(ids):
                    ids[np.uint64(written)] = word
                written += word >= 0
        done += counts[document]
        lengths[document] = written - before
    return written


# Numbering the pieces of a text between its spaces, or the words of a corpus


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
        stop += simd.trailing_zeros(low) >> 3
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
