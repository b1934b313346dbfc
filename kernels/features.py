"""From a text's tokens to its bag of weighted features: words, pairs of neighbours, and character n-grams.

A feature is known by its *key*, a 32-bit hash of its spelling. Keys are stored with classifiers, so the hashes here
are part of a file format.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd
from .jit import Array, in_place_kernel, inner, kernel

KINDS = 3  # A text has a run of keys for its words, one for its pairs, and one for its character n-grams.
N_NGRAM_SIZES = 4  # An n-gram has from 2 to 5 characters of "<word>".
BANDS = 8  # A text's MinHash signature is cut into so many.
MIN_HASHES = 8 * BANDS
SAMPLED_WORDS = 40
_EDGE = np.uint64(0x20)  # Stands for the edge of a word, and for that of a text.
_WORD = np.uint64(1)
_PAIR = np.uint64(2)
_NGRAM = np.uint64(3)
_LOOKAHEAD = 16  # Keys ahead whose slot is fetched.


class Words(NamedTuple):
    """Word w is the UTF-8 bytes spelled[ends[w] : ends[w + 1]]."""

    spelled: Array
    ends: Array
    hashes: Array


class Texts(NamedTuple):
    """Text t has the words ids[starts[t] : stops[t]]."""

    ids: Array
    starts: Array
    stops: Array


class KeyLists(NamedTuple):
    """List r has keys[ends[r] : ends[r + 1]], and each of those occurs counts[k] times in it."""

    keys: Array
    counts: Array
    ends: Array


class Index(NamedTuple):
    """A hash table of keys. A slot has a key and its feature's number plus one, or zeros.

    `idf` has each feature's inverse document frequency, after that of a feature that is not known.
    """

    slots: Array
    idf: Array


class Bags(NamedTuple):
    """Bag b has the rows[ends[b] : ends[b + 1]] of a table, each with a weight."""

    rows: Array
    weights: Array
    ends: Array


@inner
def _hash_combine(hashed: Any, more: Any) -> Any:
    mixed = (hashed ^ np.uint64(more)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(32))


@in_place_kernel
def hash_words(words: Words) -> None:
    for word in range(len(words.hashes)):
        hashed = _WORD
        for k in range(words.ends[word], words.ends[word + 1]):
            hashed = _hash_combine(hashed, words.spelled[np.uint64(k)])
        words.hashes[word] = hashed


@in_place_kernel
def hash_texts(words: Words, texts: Texts, hashes: Array) -> None:
    for text in range(len(hashes)):
        hashed = _WORD
        for k in range(texts.starts[text], texts.stops[text]):
            hashed = _hash_combine(hashed, words.hashes[np.uint64(texts.ids[np.uint64(k)])])
        hashes[text] = _hash_combine(hashed, _EDGE)


@in_place_kernel
def count_words(texts: Texts, counts: Array) -> None:
    for text in range(len(texts.starts)):
        for k in range(texts.starts[text], texts.stops[text]):
            counts[np.uint64(texts.ids[np.uint64(k)])] += 1


@in_place_kernel
def copy_tokens(texts: Texts, numbers: Array, out: Array) -> int:
    """The texts' tokens one after another, with numbers[w] for word w. Returns how many there are."""
    count = 0
    for text in range(len(texts.starts)):
        for k in range(texts.starts[text], texts.stops[text]):
            out[count] = numbers[texts.ids[k]]
            count += 1
    return count


@kernel
def hash_bands(hashes: Array, inverse_weights: Array, draws: Array, texts: Texts, keys: Array) -> None:
    """keys[t] has a hash of each band of text t's weighted MinHash signature.

    A word's hash picks a row of `draws`, which are exponential. Divided by its weight, they are its times in so many
    races, each of which it wins with a probability in proportion to that weight. The signature lists the winners.
    A long text enters only a sample of its words, drawn by their hashes and weights, so that its copies enter the same.
    """
    least = np.empty(MIN_HASHES, np.float32)
    winners = np.empty(MIN_HASHES, np.uint32)
    for text in range(len(keys)):
        for race in range(len(least)):
            least[race] = np.inf
            winners[race] = 0
        total = np.float32(0)
        for k in range(texts.starts[text], texts.stops[text]):
            total += 1 / inverse_weights[np.uint64(texts.ids[np.uint64(k)])]
        for k in range(texts.starts[text], texts.stops[text]):
            word = np.uint64(texts.ids[np.uint64(k)])
            name = np.uint32(hashes[word])
            row = np.uint64(name) & np.uint64(len(draws) - 1)
            scale = inverse_weights[word]
            if np.float32(name) * scale * total > np.float32(SAMPLED_WORDS * 2.0**32):
                continue
            for race in range(len(least)):
                time = draws[row, race] * scale
                before = least[race]
                winner = winners[race]
                least[race] = time if time < before else before
                winners[race] = name if time < before else winner
        for band in range(BANDS):
            hashed = _WORD
            for race in range(band, MIN_HASHES, BANDS):
                hashed = _hash_combine(hashed, winners[race])
            keys[text, band] = hashed


@in_place_kernel
def max_key_counts(words: Words, texts: Texts, has_ngrams: bool, sizes: Array) -> None:
    """The most keys that `list_keys` can give each text."""
    for text in range(len(sizes)):
        size = 1 + 2 * (texts.stops[text] - texts.starts[text])
        if has_ngrams:
            for k in range(texts.starts[text], texts.stops[text]):
                size += N_NGRAM_SIZES * (1 + words.ends[texts.ids[k] + 1] - words.ends[texts.ids[k]])
        sizes[text] = size


@inner
def _list_ngrams(spelled: Array, start: int, stop: int, keys: Array, count: int) -> int:
    """Each character ends an n-gram of each length that there is room for. Returns the new count of keys."""
    one = two = three = four = _hash_combine(_NGRAM, _EDGE)  # The hashes of the last characters.
    for seen in range(1, stop - start + 2):
        character = np.uint64(spelled[np.uint64(start)]) if start < stop else _EDGE
        start += 1
        while start < stop and spelled[np.uint64(start)] & 0xC0 == 0x80:
            character = character << np.uint64(8) | spelled[np.uint64(start)]
            start += 1
        five = _hash_combine(four, character)
        four = _hash_combine(three, character)
        three = _hash_combine(two, character)
        two = _hash_combine(one, character)
        one = _hash_combine(_NGRAM, character)
        at = np.uint64(count)
        keys[at] = two
        keys[at + np.uint64(1)] = three
        keys[at + np.uint64(2)] = four
        keys[at + np.uint64(3)] = five
        count += simd.imin(seen, N_NGRAM_SIZES)
        if start > stop:
            break
    return count


@in_place_kernel
def list_keys(words: Words, texts: Texts, has_ngrams: bool, out: KeyLists) -> None:
    """The key of every feature in turn, repeats included. A text's first and last word each pair with its edge."""
    keys, _, ends = out
    ends[0] = count = 0
    for text in range(len(texts.starts)):
        ids = texts.ids[texts.starts[text] : texts.stops[text]]
        length = len(ids)
        before = _EDGE
        for k in range(length):
            hashed = words.hashes[np.uint64(ids[k])]
            keys[np.uint64(count + k)] = hashed
            keys[np.uint64(count + length + k)] = _hash_combine(_hash_combine(_PAIR, before), hashed)
            before = hashed
        keys[count + 2 * length] = _hash_combine(_hash_combine(_PAIR, before), _EDGE)
        ends[KINDS * text + 1] = count + length
        count += 2 * length + (length > 0)
        ends[KINDS * text + 2] = count
        if has_ngrams:
            for k in range(length):
                count = _list_ngrams(words.spelled, words.ends[ids[k]], words.ends[ids[k] + 1], keys, count)
        ends[KINDS * text + 3] = count


@in_place_kernel
def count_repeats(lists: KeyLists, places: Array) -> None:
    """Leave each key once in its list. `places` is a hash table with 8 slots for each key of the longest list."""
    keys, counts, ends = lists
    kept = stop = simd.integer(0)
    for number in range(1, len(ends)):
        start = stop
        stop = ends[number]
        size = 1
        while size < 4 * (stop - start):
            size *= 2
        for empty in range(size):
            places[empty] = 2**31 - 1
        for k in range(start, stop):
            key = keys[np.uint64(k)]
            keys[np.uint64(kept)] = key
            counts[np.uint64(kept)] = 0
            slot = key & (size - 1)
            # An empty slot leads to the key's own new place, so whether a key is new takes no branch.
            place = simd.imin(places[np.uint64(slot)], kept)
            while keys[np.uint64(place)] != key:
                slot = (slot + 1) & (size - 1)
                place = simd.imin(places[np.uint64(slot)], kept)
            places[np.uint64(slot)] = place
            counts[np.uint64(place)] += 1
            kept += place == kept
        ends[number] = kept


@inner
def _slot_of(slots: Array, key: Any) -> Any:
    """The key's slot, or the empty one that it would take."""
    last = np.uint64(len(slots) - 1)
    slot = np.uint64(key) & last
    while (slots[slot, 0] != key) & (slots[slot, 1] != 0):
        slot = (slot + np.uint64(1)) & last
    return slot


@in_place_kernel
def fill_slots(keys: Array, slots: Array) -> None:
    for number in range(len(keys)):
        slot = _slot_of(slots, keys[number])
        slots[slot, 0] = keys[number]
        slots[slot, 1] = number + 1


@in_place_kernel
def tfidf(lists: KeyLists, index: Index, norms: Array, out: Bags) -> None:
    """A feature weighs (1 + ln count) * idf, and then each list is scaled to its kind's norm.

    An unknown feature counts towards that norm and is left out, so a text of which little is known weighs little.
    """
    keys, counts, ends = lists
    slots = index.slots
    flat = index.slots[0]
    last = np.uint64(len(index.slots) - 1)
    out.ends[0] = kept = 0
    for part in range(len(ends) - 1):
        first = kept
        squares = np.float32(0)
        for k in range(ends[part], ends[part + 1]):
            ahead = keys[np.uint64(simd.imin(k + _LOOKAHEAD, len(keys) - 1))]
            simd.prefetch_item(flat, np.int64(np.uint64(ahead) & last) * 2)
            number = slots[_slot_of(slots, keys[np.uint64(k)]), 1]
            count = counts[np.uint64(k)]
            weight = index.idf[number]
            if count > 1:
                weight *= np.float32(1) + np.log(np.float32(count))
            out.rows[np.uint64(kept)] = number - 1
            out.weights[np.uint64(kept)] = weight
            squares += weight * weight
            kept += number > 0
        scale = norms[part % KINDS] / np.sqrt(squares)
        for k in range(first, kept):
            out.weights[np.uint64(k)] *= scale
        out.ends[part // KINDS + 1] = kept


@in_place_kernel
def add_counts(key_counts: Array) -> int:
    """Each entry has a key in the upper 32 bits and a count in the lower. Join sorted ones by key; returns how many."""
    last = 0
    for k in range(1, len(key_counts)):
        key_count = key_counts[k]
        before = key_counts[np.uint64(last)]
        is_new = key_count >> np.uint64(32) != before >> np.uint64(32)
        last += is_new
        key_counts[np.uint64(last)] = key_count if is_new else before + (key_count & np.uint64(0xFFFFFFFF))
    return last + (len(key_counts) > 0)
