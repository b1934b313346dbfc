"""`Tokenizer`'s word rule on UTF-8, by a table with an entry for each code point."""

from typing import Any, NamedTuple

import numpy as np

from .jit import Array, in_place_kernel, inlined, inner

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


class Tokens(NamedTuple):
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
def split_words(text: Array, offsets: Array, table: Array, entries: Array, wanted: Array, out: Tokens) -> int:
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
