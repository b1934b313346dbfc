"""Doc2Vec. In PV-DBOW a tag predicts its document's words, and PV-DM is CBOW with the tags in every window.

Tokens and tags both come with -1 after each document.
"""

from typing import Any, NamedTuple

import numpy as np

from . import losses, simd, tiles
from .hogwild import Copies, gather, round_kernel
from .jit import Array, in_place_kernel, inlined, inner, subroutine
from .llvm import GROUP
from .losses import LOOKAHEAD, HiddenBatch, Noise
from .sampling import PADDING, Windows, below, random_bits, subsample
from .tiles import BATCH, ROWS
from .word2vec import CbowStep, Chunks, ThreadState, loss_weight_at, train_on_windows

_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio. Its multiples cover a range evenly, in a mixed order.
_SIGNS = np.array([1, -1, 1, -1], np.float32)  # Of the running sums that make the two halves of a window.


@inner
def _end(items: Array, start: int) -> int:
    """Where the document that begins at `start` ends."""
    while items[start] >= 0:
        start += 1
    return start


@subroutine
def _give_tags(
    table: Array, copies: Copies, multipliers: Array, cbow: CbowStep | None, tokens: Array, tags: Array
) -> None:
    """Give each centre its document's tags."""
    if cbow is not None:
        own: Any = cbow.tags
        members = own.gathered.rows
        centre = count = start = first_tag = simd.integer(0)
        while start < len(tokens):
            stop = _end(tokens, start)
            size = _end(tags, first_tag) - first_tag
            tiles.copy(members, count, tags, first_tag, size)
            for _ in range(start, stop):
                own.left[centre] = count
                own.right[centre] = count + size
                centre += 1
            count += size
            start = stop + 1
            first_tag += size + 1
        for k in range(count, count + PADDING):
            members[k] = 0
        gather(table, copies, multipliers, own.region, members[: count + PADDING], own.gathered)


@inner
def group_targets(tokens: Array, tags: Array, run: int, state: ThreadState) -> tuple[int, int]:
    """Make each tag the centre of every `run` of its document's tokens. Returns how many centres and targets there are.

    The runs fill the batches' first lanes, then their second ones, and so on. So a batch has tags from far apart,
    which can share noise. The centres' windows follow each other in `state.words`.
    """
    inputs = state.inputs.rows
    left = state.left
    right = state.right
    runs = start = first_tag = simd.integer(0)
    while start < len(tokens):
        stop = _end(tokens, start)
        last_tag = _end(tags, first_tag)
        runs += (last_tag - first_tag) * ((stop - start + run - 1) // run)
        start = stop + 1
        first_tag = last_tag + 1
    centres = (runs + BATCH - 1) // BATCH * BATCH
    for k in range(centres + PADDING):
        inputs[k] = left[k] = right[k] = 0

    k = start = simd.integer(0)
    stop = _end(tokens, start)
    for tag in tags:
        if tag < 0:
            start = stop + 1
            stop = _end(tokens, start) if start < len(tokens) else start
            continue
        for first in range(start, stop, run):
            inputs[k] = tag
            left[k] = first
            right[k] = simd.imin(first + run, stop)
            k += BATCH if k + BATCH < centres else BATCH + 1 - centres

    targets = 0
    for k in range(centres):
        length = right[k] - left[k]
        tiles.copy(state.words, targets, tokens, left[k], length)
        left[k] = targets
        targets += length
        right[k] = targets
    for place in range(targets, targets + PADDING):
        state.words[place] = 0
    return centres, targets


@inner
def _name_upcoming(noise: Noise | None, upcoming: Array, start: int, count: int) -> None:
    if noise is not None:
        tiles.copy(upcoming, 0, noise.targets.rows, start, count)


@subroutine
def dbow_steps(table: Array, state: ThreadState, windows: Windows, rate: float) -> Any:
    """Each centre's input row predicts its targets from `group_targets`. Returns the summed loss and their count."""
    inputs, multipliers = state.inputs
    work = state.work
    loss = pairs = 0.0
    for k in range(0, windows.centres, BATCH):
        start = simd.imax(windows.left[k])
        targets = windows.right[k + BATCH - 1] - start
        context_weight = tiles.full(0.0)
        for j in range(0, targets, ROWS):
            own = tiles.in_windows(tiles.full(1.0), start + j, windows.left, windows.right, k, BATCH)
            tiles.store(work.pairs, j, own)
            context_weight = context_weight + own
        batch = HiddenBatch(table, inputs[k:], rate, loss_weight_at(state, windows, k))
        named = simd.imax(targets - BATCH, 0)
        _name_upcoming(state.noise, work.upcoming, start + targets + LOOKAHEAD, named)
        loss += losses.loss_step(
            table, state.noise, state.paths, batch, work, start, targets, tiles.sum_rows(context_weight), named
        )
        tiles.add_to(table, inputs, multipliers, k, work.gradient)
        pairs += targets
    return loss, pairs


@inner
def _train_on_documents(
    table: Array,
    copies: Copies,
    with_windows: ThreadState | None,
    dbow: ThreadState | None,
    tokens: Array,
    tags: Array,
    chunks: Chunks,
    chunk: int,
) -> tuple[float, float]:
    loss = terms = 0.0
    if with_windows is not None:
        _give_tags(table, copies, with_windows.multipliers, with_windows.cbow, tokens, tags)
        loss, terms = train_on_windows(table, copies, with_windows, tokens, 0, len(tokens), chunks, chunk)
    if dbow is not None:
        centres, targets = group_targets(tokens, tags, dbow.shape.reach, dbow)
        gather(table, copies, dbow.multipliers, dbow.region, dbow.inputs.rows[: centres + PADDING], dbow.inputs)
        words = dbow.words[: targets + PADDING]
        seed = chunks.seeds[chunk] + (1 << 59)
        losses.prepare(table, copies, dbow.multipliers, dbow.noise, dbow.paths, words, centres, seed)
        windows = Windows(0, centres, dbow.left, dbow.right, seed >> 20)
        more_loss, more_terms = dbow_steps(table, dbow, windows, chunks.rates[chunk])
        loss += more_loss
        terms += more_terms
    return loss, terms


class DocumentsJob(NamedTuple):
    """The chunks of the words and of their tags, a buffer for each, and the state for each kind of step."""

    words: Chunks
    tags: Chunks
    word_buffer: Array
    tag_buffer: Array
    with_windows: ThreadState | None
    dbow: ThreadState | None


@inner
def _subsample(chunks: Chunks, chunk: int, buffer: Array) -> int:
    return subsample(chunks.tokens, chunks.subsampler, chunks.starts[chunk], chunks.stops[chunk], buffer)


@inner
def _without_ends(items: Array) -> int:
    count = 0
    for item in items:
        count += item >= 0
    return count


@round_kernel
def train(table: Array, copies: Copies, job: DocumentsJob, chunk: int) -> Any:
    words = job.word_buffer[: _subsample(job.words, chunk, job.word_buffer)]
    tags = job.tag_buffer[: _subsample(job.tags, chunk, job.tag_buffer)]
    result = _train_on_documents(table, copies, job.with_windows, job.dbow, words, tags, job.words, chunk)
    job.words.kept[chunk] = _without_ends(words)
    job.tags.kept[chunk] = _without_ends(tags)
    return result


# Inference: one tag's steps on an unseen text, with all other rows frozen. It reads the model's own arrays. A step
# takes a batch of words, and lists the terms of their logistic losses.


class UnseenText(NamedTuple):
    """Subsampling keeps words[k] if a random 32 bits are at most keep[k]. `kept` is a buffer for an epoch's places."""

    words: Array
    keep: Array
    kept: Array
    seed: int


class FrozenContexts(NamedTuple):
    """PV-DM's windows. `sums` is a ring of the running sums of word vectors that a batch needs, in 2**n rows."""

    vectors: Array
    window: int
    shrinks: bool
    mean: bool
    sums: Array


class FrozenNoise(NamedTuple):
    """Word w owns the numbers from cumulative[w - 1] up to cumulative[w]. `each` of the `draws` go to a place."""

    vectors: Array
    cumulative: Array
    negatives: int
    each: int
    draws: Array
    numbers: Array


class FrozenPaths(NamedTuple):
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
        moves[j] = scales[lanes[j]] * simd.dot_unpadded(hidden[lanes[j]], vectors[rows[j]])
    for j in range(0, count, GROUP):
        weight = simd.load(weights, j)
        margin = simd.by_sign(weight, -1.0, 1.0) * simd.load(moves, j)
        odds = simd.exp_neg_abs(margin)
        simd.store(moves, j, rate * weight * simd.by_sign(margin, 1.0, odds) / (1.0 + odds))  # 1 - sigmoid(margin)
    for j in range(count):
        simd.add_unpadded(vector, vector, moves[j] * shares[lanes[j]], vectors[rows[j]])


@inlined
def _draw(noise: FrozenNoise, seed: int, first: int, count: int) -> None:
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
    vector: Array, text: UnseenText, contexts: FrozenContexts, first: int, count: int, epoch: int, terms: Terms
) -> None:
    """Make the hidden vectors of the batch from `first` on, among `count` kept words."""
    sums = contexts.sums
    window = contexts.window
    ring = len(contexts.sums) - 1
    if not first:
        sums[0] = 0
    for j in range(first + window if first else 0, simd.imin(first + BATCH + window, count)):
        word = np.uint64(text.words[text.kept[j]])  # Row j & ring is the sum of the first j words' vectors.
        simd.add_unpadded(sums[np.uint64((j + 1) & ring)], sums[np.uint64(j & ring)], 1.0, contexts.vectors[word])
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
def _list_noise(text: UnseenText, noise: FrozenNoise, first: int, last: int, terms: Terms) -> int:
    j: int = simd.integer(0)
    weight = -noise.negatives / noise.each
    for k in range(first, last):
        word = text.words[text.kept[np.uint64(k)]]
        j = _note(terms, j, word, k - first, 1.0)
        for at in range(k * noise.each, (k + 1) * noise.each):
            draw = noise.draws[np.uint64(at)]
            j = _note(terms, j, draw, k - first, weight * (draw != word))
            simd.prefetch_unpadded(noise.vectors[noise.draws[np.uint64(at + BATCH * noise.each)]])
    return j


@inlined
def _list_paths(text: UnseenText, paths: FrozenPaths, first: int, last: int, terms: Terms) -> int:
    j: int = simd.integer(0)
    for k in range(first, last):
        for at in range(paths.starts[text.kept[k]], paths.starts[text.kept[k] + 1]):
            j = _note(terms, j, paths.nodes[at], k - first, 1.0 - 2 * paths.turns[at])
    return j


@in_place_kernel
def infer(
    vector: Array,
    text: UnseenText,
    contexts: FrozenContexts | None,
    noise: FrozenNoise | None,
    paths: FrozenPaths | None,
    terms: Terms,
    rates: Array,
) -> None:
    """Train `vector` on the text, for an epoch at each of the rates."""
    drawn = simd.integer(0)
    for epoch in range(len(rates)):
        count = simd.integer(0)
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
