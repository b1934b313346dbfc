"""fastText's rules, to the bit: from a line to its bag of rows, and from a hidden vector to the likeliest labels."""

from typing import Any, NamedTuple

import numpy as np

from . import simd
from .features import Bags
from .jit import Array, in_place_kernel, inlined, inner, kernel, subroutine
from .pooling import Codes, add_weighted, add_weighted_codes
from .tokenising import is_space

SPACES = sum(1 << byte for byte in b"\0\t\n\v\f\r ")
SMOOTHING = 1e-5  # fastText adds this to a probability before it takes the logarithm.
_FNV_START = np.uint32(2166136261)
_FNV_PRIME = np.uint32(16777619)
_OPENING = np.uint8(ord("<"))
_CLOSING = np.uint8(ord(">"))
_HIERARCHICAL = 1  # fastText's numbers for its losses.
_SOFTMAX = 3


class Dictionary(NamedTuple):
    """Entry k is spelled[ends[k] : ends[k + 1]]. After the words and the labels come "</s>" and the labels' prefix.

    `slots` is a hash table of the words' and labels' numbers, or -1. A bucket's row is places[bucket], or -1 if it was
    pruned.
    """

    spelled: Array
    ends: Array
    slots: Array
    places: Array
    n_words: int
    min_ngram: int
    max_ngram: int
    word_ngrams: int


class InputMatrix(NamedTuple):
    """The input matrix, in one of two forms."""

    dense: Array | None
    codes: Codes | None


class Output(NamedTuple):
    """With hierarchical softmax, subtree len(rows) + n has the children joins[n], and rows[n] chooses between them."""

    rows: Array
    joins: Array
    loss: int


@inner
def _hash(hashed: Any, byte: Any) -> Any:
    """A step of FNV-1a, for which fastText takes a byte as signed."""
    return np.uint32((hashed ^ np.uint32(np.int8(byte))) * _FNV_PRIME)


@inner
def _is_entry(text: Array, start: int, stop: int, spelled: Array, ends: Array, entry: int) -> bool:
    if ends[entry + 1] - ends[entry] != stop - start:
        return False
    for k in range(stop - start):  # noqa: SIM110 (Numba has no generator expressions.)
        if text[np.uint64(start + k)] != spelled[np.uint64(ends[entry] + k)]:
            return False
    return True


@inner
def _find(dictionary: Dictionary, text: Array, start: int, stop: int) -> tuple[Any, Any]:
    """A token's hash, and its slot or the empty one that it would take."""
    hashed = _FNV_START
    slots = dictionary.slots
    for k in range(start, stop):
        hashed = _hash(hashed, text[np.uint64(k)])
    slot = np.int64(hashed) & (len(slots) - 1)
    while slots[slot] >= 0 and not _is_entry(text, start, stop, dictionary.spelled, dictionary.ends, slots[slot]):
        slot = (slot + 1) & (len(slots) - 1)
    return hashed, slot


@in_place_kernel
def fill_slots(dictionary: Dictionary) -> None:
    for entry in range(len(dictionary.ends) - 3):
        _, slot = _find(dictionary, dictionary.spelled, dictionary.ends[entry], dictionary.ends[entry + 1])
        dictionary.slots[slot] = entry


@inner
def _add_ngrams(dictionary: Dictionary, text: Array, start: int, stop: int, rows: Array, count: int) -> int:
    """The rows of the character n-grams of "<token>". Returns the new count of rows."""
    places = dictionary.places
    buckets = np.uint32(len(dictionary.places))
    for first in range(start - 1, stop if buckets else start - 1):
        if first >= start and text[np.uint64(first)] & 0xC0 == 0x80:
            continue
        hashed = _FNV_START
        at = first
        for length in range(1, dictionary.max_ngram + 1):
            hashed = _hash(hashed, _OPENING if at < start else text[np.uint64(at)] if at < stop else _CLOSING)
            at += 1
            while at < stop and text[np.uint64(at)] & 0xC0 == 0x80:
                hashed = _hash(hashed, text[np.uint64(at)])
                at += 1
            if length >= dictionary.min_ngram and (length > 1 or first >= start):
                row = places[np.uint32(hashed % buckets)]
                rows[np.uint64(count)] = row
                count += row >= 0
            if at > stop:
                break
    return count


@inner
def _add_word(dictionary: Dictionary, text: Array, start: int, stop: int, entry: int, rows: Array, count: int) -> int:
    rows[count] = entry
    count += entry >= 0
    if _is_entry(text, start, stop, dictionary.spelled, dictionary.ends, len(dictionary.ends) - 3):
        return count
    return _add_ngrams(dictionary, text, start, stop, rows, count)


@subroutine
def _bag_words(dictionary: Dictionary, text: Array, spans: Array, out: Bags) -> None:
    out.ends[0] = count = simd.integer(0)
    for word in range(len(spans)):
        start = spans[word, 0]
        stop = spans[word, 1]
        entry = dictionary.slots[_find(dictionary, text, start, stop)[1]]
        count = _add_word(dictionary, text, start, stop, entry if entry < dictionary.n_words else -1, out.rows, count)
        out.ends[word + 1] = count
        for k in range(out.ends[word], count):
            out.weights[np.uint64(k)] = 1 / (count - out.ends[word])


@subroutine
def _bag_lines(
    dictionary: Dictionary, text: Array, spans: Array, adds_end: bool, hashes: Array, out: Bags, labels: Bags
) -> None:
    """`hashes` is a workspace for a line's words."""
    spelled, ends, slots, places, n_words, _, _, word_ngrams = dictionary
    line_end = len(ends) - 3
    prefix = len(ends) - 2
    prefix_length = ends[prefix + 1] - ends[prefix]
    rows = out.rows
    out.ends[0] = labels.ends[0] = count = n_labels = simd.integer(0)
    for line in range(len(spans)):
        at = spans[line, 0]
        limit = spans[line, 1]
        words = 0
        has_ended = False
        while not has_ended:
            while at < limit and is_space(text[np.uint64(at)], SPACES):
                at += 1
            source = text
            start = at
            while at < limit and not is_space(text[np.uint64(at)], SPACES):
                at += 1
            stop = at
            if start == stop:
                if not adds_end:
                    break
                source = spelled
                start = ends[line_end]
                stop = ends[line_end + 1]
            has_ended = _is_entry(source, start, stop, spelled, ends, line_end)
            hashed, slot = _find(dictionary, source, start, stop)
            if slots[slot] >= n_words:
                labels.rows[n_labels] = slots[slot] - n_words
                n_labels += 1
            elif slots[slot] >= 0 or not _is_entry(
                source, start, simd.imin(stop, start + prefix_length), spelled, ends, prefix
            ):
                count = _add_word(dictionary, source, start, stop, slots[slot], rows, count)
                hashes[words] = np.int32(hashed)
                words += 1
        for first in range(words if len(places) else 0):
            joined = np.uint64(hashes[first])
            for other in range(first + 1, simd.imin(first + word_ngrams, words)):
                joined = joined * np.uint64(116049371) + np.uint64(hashes[other])
                row = places[joined % np.uint64(len(places))]
                rows[np.uint64(count)] = row
                count += row >= 0
        out.ends[line + 1] = count
        labels.ends[line + 1] = n_labels
        share = np.float32(1 / (count - out.ends[line]))
        for k in range(out.ends[line], count):
            out.weights[np.uint64(k)] = share


@kernel
def _empty_bags(dictionary: Dictionary, spans: Array, word_ngrams: int) -> tuple[Bags, int]:
    """Bags that can hold the rows of these texts, and the most tokens that those can have."""
    size = 0
    for text in range(len(spans)):
        size += spans[text, 1] - spans[text, 0]
    tokens = size // 2 + 2 * len(spans)  # A token and the space after it take at least two bytes.
    ngram_lengths = min(max(dictionary.max_ngram - max(dictionary.min_ngram, 1) + 1, 0), size + 2)
    most = tokens * (1 + max(min(word_ngrams, tokens), 0)) + ngram_lengths * (size + tokens)
    return Bags(np.empty(most, np.uint32), np.empty(most, np.float32), np.empty(len(spans) + 1, np.int64)), tokens


@kernel
def word_bags(dictionary: Dictionary, text: Array, spans: Array) -> Bags:
    """A bag for each word text[spans[k, 0] : spans[k, 1]], whose mean is its vector."""
    bags, _ = _empty_bags(dictionary, spans, simd.integer(0))
    _bag_words(dictionary, text, spans, bags)
    return bags


@kernel
def line_bags(dictionary: Dictionary, text: Array, spans: Array, adds_end: bool) -> tuple[Bags, Bags]:
    """A bag for each line text[spans[k, 0] : spans[k, 1]], and its labels, whose weights mean nothing.

    A line stops at its first "</s>". If it `adds_end`, one stands at the end of each.
    """
    bags, tokens = _empty_bags(dictionary, spans, dictionary.word_ngrams)
    labels = Bags(np.empty(tokens, np.uint32), bags.weights, np.empty(len(spans) + 1, np.int64))
    _bag_lines(dictionary, text, spans, adds_end, np.empty(tokens, np.int64), bags, labels)
    return bags, labels


@inner
def _turns(output: Output, hidden: Array, node: int, smoothing: float) -> tuple[float, float]:
    """The probabilities of going left and right at a node of the tree."""
    odds = np.exp(min(-np.float64(simd.dot(output.rows[node], hidden)), 700.0))
    return odds / (1 + odds) + smoothing, 1 / (1 + odds) + smoothing


@inner
def _greedy_probability(output: Output, hidden: Array) -> float:
    """That of the label to which the likelier turns lead. No subtree that is much less likely has the best label."""
    labels = len(output.rows)
    subtree = 2 * labels - 2
    probability = 1.0
    while subtree >= labels:
        left, right = _turns(output, hidden, subtree - labels, SMOOTHING)
        probability *= max(left, right)
        subtree = output.joins[subtree - labels, int(right > left)]
    return probability


@inner
def _score(output: Output, hidden: Array, exact: bool, least: float, chances: Array) -> None:
    """Each label's probability as fastText reports it, or if `exact` without its smoothing and its table of sigmoids.

    `chances` has entries for the subtrees too. One whose probability is below `least` gives its labels 0.
    """
    labels = len(output.rows)
    smoothing = SMOOTHING * (not exact)
    if output.loss == _HIERARCHICAL:
        chances[2 * labels - 2] = 1
        for node in range(labels - 2, -1, -1):
            left = right = 0.0
            if chances[labels + node] >= least:
                left, right = _turns(output, hidden, node, smoothing)
            chances[output.joins[node, 0]] = chances[labels + node] * left
            chances[output.joins[node, 1]] = chances[labels + node] * right
        return
    highest = -np.inf
    total = 0.0
    for label in range(labels):
        chances[label] = score = simd.dot(output.rows[label], hidden)
        highest = max(highest, score)
    for label in range(labels):
        score = chances[label]
        if output.loss == _SOFTMAX:
            chances[label] = np.exp(score - highest)
        elif exact or -8 <= score <= 8:
            chances[label] = 1 / (1 + np.exp(-score if exact else 8 - np.floor(np.float32(score + 8) * 32) / 32))
        else:
            chances[label] = score > 0
        total += chances[label]
    for label in range(labels):
        chances[label] = chances[label] / (total if output.loss == _SOFTMAX else 1) + smoothing


@in_place_kernel
def probabilities(output: Output, hidden: Array, exact: bool, chances: Array, out: Array) -> None:
    for text in range(len(out)):
        _score(output, hidden[text][: output.rows.shape[1]], exact, 0.0, chances)
        for label in range(out.shape[1]):
            out[text, label] = chances[label]


@inner
def _rise(heap: Array, place: int, label: int, chances: Array) -> None:
    while place and chances[heap[(place - 1) // 2]] > chances[label]:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = label


@inlined
def _move_least_to_end(heap: Array, size: int, chances: Array) -> None:
    last = heap[size - 1]
    place = 0
    heap[size - 1] = heap[0]
    while 2 * place + 1 < size - 1:
        child = 2 * place + 1
        child += child + 1 < size - 1 and chances[heap[child + 1]] <= chances[heap[child]]
        heap[place] = heap[child]
        place = child
    _rise(heap, place, last, chances)


@subroutine
def _select(
    output: Output, hidden: Array, threshold: float, chances: Array, sizes: Array, labels: Array, found: Array
) -> None:
    """Sigmoids from a table often tie. Labels pass through a binary heap as in fastText, so ties fall alike."""
    k = found.shape[1]
    least = threshold + SMOOTHING * (1 - 1e-9)
    for text in range(len(found)):
        vector = hidden[text][: output.rows.shape[1]]
        bound = 0.9 * _greedy_probability(output, vector) if k == 1 and output.loss == _HIERARCHICAL else 0.0
        _score(output, vector, False, max(least, bound), chances)
        heap = labels[text]
        size = 0
        for label in range(len(output.rows) * (hidden[text, -1] > 0)):
            chances[label] = np.float32(chances[label]) if chances[label] >= least else 0
            if chances[label] > 0 and (size < k or chances[label] >= chances[heap[0]]):
                _rise(heap, size, label, chances)
                size += 1
                if size > k:
                    _move_least_to_end(heap, size, chances)
                    size -= 1
        sizes[text] = size
        for left in range(size, 0, -1):
            _move_least_to_end(heap, left, chances)
            found[text, left - 1] = chances[heap[left - 1]]


@kernel
def likeliest(output: Output, hidden: Array, k: int, threshold: float) -> tuple[Array, Array, Array]:
    """For each text, how many labels it gets, a row that begins with those, and a row of their probabilities."""
    k = min(k, len(output.rows)) if k > 0 else len(output.rows)
    sizes = np.empty(len(hidden), np.int64)
    labels = np.empty((len(hidden), k + 1), np.int32)  # The heap holds one more for a moment.
    found = np.empty((len(hidden), k), np.float32)
    _select(output, hidden, threshold, np.empty(2 * len(output.rows), np.float64), sizes, labels, found)
    return sizes, labels, found


# For one item, a call of a kernel takes longer than its work. So each of the next ones does a whole job.


@kernel
def _one_span(text: Array) -> Array:
    spans = np.empty((1, 2), np.int64)
    spans[0, 0] = 0
    spans[0, 1] = len(text)
    return spans


@kernel
def _hidden(dense: Array | None, codes: Codes | None, output: Output, bags: Bags) -> Array:
    hidden = np.empty((len(bags.ends) - 1, output.rows.shape[1] + 1), np.float32)
    if dense is not None:
        add_weighted(dense, np.empty(0, np.float32), bags, hidden)
    if codes is not None:
        add_weighted_codes(codes, bags, hidden)
    return hidden


@kernel
def word_vector(dictionary: Dictionary, rows: InputMatrix, output: Output, dim: int, word: bytes) -> Array:
    text = np.frombuffer(word, np.uint8)
    return np.asarray(_hidden(rows.dense, rows.codes, output, word_bags(dictionary, text, _one_span(text)))[0, :dim])


@kernel
def sentence_vector(
    dictionary: Dictionary, rows: InputMatrix, output: Output, dim: int, line: bytes, is_supervised: bool
) -> Array:
    """A classifier's hidden vector, or else the mean of the words' unit vectors."""
    text = np.frombuffer(line, np.uint8)
    if is_supervised:
        bags, _ = line_bags(dictionary, text, _one_span(text), is_supervised)
        return np.asarray(_hidden(rows.dense, rows.codes, output, bags)[0, :dim])
    total = np.zeros(output.rows.shape[1], np.float32)
    word = _one_span(text)
    count = start = 0
    for stop in range(len(text) + 1):
        if stop == len(text) or is_space(text[stop], SPACES - 1):  # Here a zero byte is no space.
            if start < stop:
                word[0, 0] = start
                word[0, 1] = stop
                vector = _hidden(rows.dense, rows.codes, output, word_bags(dictionary, text, word))[0][: len(total)]
                length = np.sqrt(simd.dot(vector, vector))
                if length > 0:
                    simd.add_scaled(total, total, 1 / length, vector)
                    count += 1
            start = stop + 1
    simd.scale(total, 1 / max(count, 1), total)
    return total[:dim]


@kernel
def predict_line(
    dictionary: Dictionary,
    rows: InputMatrix,
    output: Output,
    dim: int,
    line: bytes,
    adds_end: bool,
    k: int,
    threshold: float,
) -> tuple[Array, Array]:
    text = np.frombuffer(line, np.uint8)
    bags, _ = line_bags(dictionary, text, _one_span(text), adds_end)
    sizes, labels, found = likeliest(output, _hidden(rows.dense, rows.codes, output, bags), k, threshold)
    return labels[0, : sizes[0]], found[0, : sizes[0]]


@in_place_kernel
def hash_of(text: bytes) -> int:
    hashed = _FNV_START
    for byte in text:
        hashed = _hash(hashed, byte)
    return int(hashed)


@in_place_kernel
def nearest_centroids(points: Array, centroids: Array, distances: Array, bits: Array, codes: Array) -> None:
    """codes[p] is the column of `centroids` that is nearest to points[p]. `bits` is `distances`, seen as integers.

    Those sort as the distances do. With its column in its last byte, the least gives the answer in one vector pass.
    """
    for point in range(len(points)):
        for centroid in range(len(distances)):
            distances[centroid] = 0
        for axis in range(len(centroids)):
            coordinate = points[point, axis]
            along = centroids[axis]
            for centroid in range(len(distances)):
                distances[centroid] += (along[centroid] - coordinate) * (along[centroid] - coordinate)
        least = np.int32(2**31 - 1)
        for centroid in range(len(bits)):
            least = min(least, np.int32(bits[centroid] & np.int32(-256) | np.int32(centroid)))
        codes[point] = least & 255
