"""The vector of a text that a Doc2Vec model has not seen: one tag's steps, with all other rows frozen.

It reads the model's own arrays. A step takes a batch of words, and lists the terms of their logistic losses.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd, unpadded
from .jit import Array, in_place_kernel, inlined, inner
from .llvm import GROUP
from .sampling import below, random_bits
from .tiles import BATCH

_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio. Its multiples cover a range evenly, in a mixed order.
_SIGNS = np.array([1, -1, 1, -1], np.float32)  # Of the running sums that make the two halves of a window.


class Text(NamedTuple):
    """Subsampling keeps words[k] if a random 32 bits are at most keep[k]. `kept` is a buffer for an epoch's places."""

    words: Array
    keep: Array
    kept: Array
    seed: int


class Contexts(NamedTuple):
    """PV-DM's windows. `sums` is a ring of the running sums of word vectors that a batch needs, in 2**n rows."""

    vectors: Array
    window: int
    shrinks: bool
    mean: bool
    sums: Array


class Noise(NamedTuple):
    """Word w owns the numbers from cumulative[w - 1] up to cumulative[w]. `each` of the `draws` go to a place."""

    vectors: Array
    cumulative: Array
    negatives: int
    each: int
    draws: Array
    numbers: Array


class Paths(NamedTuple):
    """Place k's path is nodes[starts[k] : starts[k + 1]], and `turns` has the branch taken at each node."""

    vectors: Array
    starts: Array
    nodes: Array
    turns: Array


class Terms(NamedTuple):
    """A step's workspace. Term j is -|w| ln sigmoid(sign(w) u . x), with w = weights[j] and u the row rows[j].

    x is scales[b] * hidden[b], with b = lanes[j]. The tag takes the part shares[b] of its change.
    """

    hidden: Array
    scales: Array
    shares: Array
    weights: Array
    moves: Array
    rows: Array
    lanes: Array


@inner
def _bits(seed: int, choice: int, turn: int) -> Any:
    """Random bits for a choice. Over its turns they spread evenly, so sums vary less than with independent ones."""
    return random_bits(seed, choice) + np.uint64(turn) * np.uint64(_GOLDEN)


@inner
def _descend(vector: Array, vectors: Array, terms: Terms, count: int, rate: float) -> None:
    hidden, scales, shares, weights, moves, rows, lanes = terms
    for j in range(count):
        moves[j] = scales[lanes[j]] * unpadded.dot(hidden[lanes[j]], vectors[rows[j]])
    for j in range(0, count, GROUP):
        weight = simd.load(weights, j)
        margin = simd.by_sign(weight, -1.0, 1.0) * simd.load(moves, j)
        odds = simd.exp_neg_abs(margin)
        simd.store(moves, j, rate * weight * simd.by_sign(margin, 1.0, odds) / (1.0 + odds))  # 1 - sigmoid(margin)
    for j in range(count):
        unpadded.add_scaled(vector, vector, moves[j] * shares[lanes[j]], vectors[rows[j]])


@inlined
def _draw(noise: Noise, seed: int, first: int, count: int) -> None:
    cumulative = noise.cumulative
    total = noise.cumulative[-1]
    draws = noise.draws
    numbers = noise.numbers
    size = len(cumulative)
    for k in range(count):
        draws[k] = 0
        numbers[k] = below(_bits(seed, -1, first + k), total)
    while size > 1:  # The bisections run side by side, so that their loads overlap.
        half = size // 2
        middles = cumulative[half - 1 :]
        for k in range(count):
            draws[k] += np.uint32(half * (middles[draws[k]] <= numbers[k]))
        size -= half


@inlined
def _join_windows(
    vector: Array, text: Text, contexts: Contexts, first: int, count: int, epoch: int, terms: Terms
) -> None:
    """Make the hidden vectors of the batch from `first` on, among `count` kept words."""
    sums = contexts.sums
    window = contexts.window
    ring = len(contexts.sums) - 1
    if not first:
        sums[0] = 0
    for j in range(first + window if first else 0, simd.imin(first + BATCH + window, count)):
        word = np.uint64(text.words[text.kept[j]])  # Row j & ring is the sum of the first j words' vectors.
        unpadded.add_scaled(sums[np.uint64((j + 1) & ring)], sums[np.uint64(j & ring)], 1.0, contexts.vectors[word])
    for k in range(first, simd.imin(first + BATCH, count)):
        radius = window - contexts.shrinks * np.int64(below(_bits(text.seed, 2 * text.kept[k] + 1, epoch), window))
        left = simd.imax(k - radius, 0)
        right = simd.imin(k + radius + 1, count)
        b = np.uint64(k - first)
        terms.rows[0] = right & ring
        terms.rows[1] = (k + 1) & ring
        terms.rows[2] = k & ring
        terms.rows[3] = left & ring
        simd.collect(sums, terms.rows, _SIGNS, 0, 4, vector, terms.hidden[b])
        (terms.scales if contexts.mean else terms.shares)[b] = 1 / (right - left)


@inner
def _note(terms: Terms, j: int, row: int, lane: int, weight: float) -> int:
    terms.rows[np.uint64(j)] = row
    terms.lanes[np.uint64(j)] = lane
    terms.weights[np.uint64(j)] = weight
    return j + 1


@inlined
def _list_noise(text: Text, noise: Noise, first: int, last: int, terms: Terms) -> int:
    j: int = simd.imax(0)
    weight = -noise.negatives / noise.each
    for k in range(first, last):
        word = text.words[text.kept[np.uint64(k)]]
        j = _note(terms, j, word, k - first, 1.0)
        for at in range(k * noise.each, (k + 1) * noise.each):
            draw = noise.draws[np.uint64(at)]
            j = _note(terms, j, draw, k - first, weight * (draw != word))
            unpadded.prefetch(noise.vectors[noise.draws[np.uint64(at + BATCH * noise.each)]])
    return j


@inlined
def _list_paths(text: Text, paths: Paths, first: int, last: int, terms: Terms) -> int:
    j: int = simd.imax(0)
    for k in range(first, last):
        for at in range(paths.starts[text.kept[k]], paths.starts[text.kept[k] + 1]):
            j = _note(terms, j, paths.nodes[at], k - first, 1.0 - 2 * paths.turns[at])
    return j


@in_place_kernel
def infer(
    vector: Array,
    text: Text,
    contexts: Contexts | None,
    noise: Noise | None,
    paths: Paths | None,
    terms: Terms,
    rates: Array,
) -> None:
    """Train `vector` on the text, for an epoch at each of the rates."""
    drawn = simd.imax(0)
    for epoch in range(len(rates)):
        count = simd.imax(0)
        for place in range(len(text.words)):
            text.kept[count] = place
            count += _bits(text.seed, 2 * place, epoch) >> np.uint64(32) <= text.keep[place]
        if noise is not None:
            _draw(noise, text.seed, drawn, count * noise.each)
            drawn += count * noise.each
        for first in range(0, count, BATCH):
            last = simd.imin(first + BATCH, count)
            if contexts is None:
                for b in range(BATCH):
                    simd.scale(terms.hidden[b], 1.0, vector)
            if contexts is not None:
                _join_windows(vector, text, contexts, first, count, epoch, terms)
            if paths is not None:
                _descend(vector, paths.vectors, terms, _list_paths(text, paths, first, last, terms), rates[epoch])
            if noise is not None:
                _descend(vector, noise.vectors, terms, _list_noise(text, noise, first, last, terms), rates[epoch])
