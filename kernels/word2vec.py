"""Skip-gram and CBOW, a batch of neighbouring centres at a time.

A step has four parts: choose the input rows, make the hidden vectors, apply the loss, and spread the hidden vectors'
gradient back over the input rows. Neighbouring centres share most of their windows, so each part is a small matrix
product.

A *target* is a word to predict: a context word in skip-gram, and the centre in CBOW. A *place* is a token's index after
subsampling, with the documents' ends removed. `tiles.py` defines *batch* and *tile*.
"""

from typing import Any, NamedTuple

import numpy as np

from . import losses, simd, tiles
from .hogwild import Copies, Gathered, Region, gather, round_kernel
from .jit import Array, inner, subroutine
from .losses import LOOKAHEAD, HiddenBatch, Noise, Paths, Workspace
from .sampling import PADDING, Subsampler, TokenStream, Windows, draw_windows, random_bits, subsample
from .tiles import BATCH, ROWS

LOSS_SAMPLE = 8  # In a large corpus, the reported loss comes from one run of centres in this many.
_SAMPLED_RUN = 32  # Centres in such a run.


class WindowShape(NamedTuple):
    """The windows of a `batch` of centres. `reach` is their longer side.

    `sides` has the tokens before a centre, those after it, and the largest random size, or 0 if none is drawn.

    `weights` holds tiles: for each centre of a batch, the weights of the tokens from `low` up to `high` places after
    the batch's first centre.
    """

    batch: int
    sides: tuple[int, int, int]
    reach: int
    low: int
    high: int
    weights: Array


class Positions(NamedTuple):
    """members[BATCH - shape.low + d] is the weight vector for a context d places after its centre."""

    region: Region
    members: Array
    multiplier: float
    gathered: Gathered


class Tags(NamedTuple):
    """In Doc2Vec, centre k's window also holds its document's tags: those from left[k] up to right[k]."""

    region: Region
    gathered: Gathered
    left: Array
    right: Array


class SkipGramStep(NamedTuple):
    """A wide window takes several steps of up to `max_targets`, because one long step would overshoot."""

    max_targets: int


class CbowStep(NamedTuple):
    """The contexts are joined by their `mean`, or else their sum, and each then takes the whole gradient.

    That is word2vec.c's rule. Contexts that weigh more than `max_gradient_weight` divide that many gradients.
    `weights` is a workspace for a whole window's tiles.
    """

    mean: bool
    max_gradient_weight: float
    weights: Array
    identity: Array
    positions: Positions | None
    tags: Tags | None


class ThreadState(NamedTuple):
    """One thread's view of a model: which architecture and losses it has, and the arrays for some `centres`."""

    multipliers: Array
    region: Region  # Of the inputs.
    shape: WindowShape
    skipgram: SkipGramStep | None
    cbow: CbowStep | None
    noise: Noise | None
    paths: Paths | None
    measures_all: bool
    centres: int
    words: Array
    left: Array
    right: Array
    inputs: Gathered
    work: Workspace


class Chunks(NamedTuple):
    """Chunk k is the tokens from starts[k] up to stops[k]. It leaves the number of its centres in kept[k]."""

    tokens: TokenStream
    subsampler: Subsampler
    starts: Array
    stops: Array
    rates: Array
    seeds: Array
    kept: Array


class Decay(NamedTuple):
    """Word w is in group w % groups. Chunk k decays both `regions`' rows of group[k], unless that is -1."""

    weight: float
    regions: tuple[Region, Region]
    words: int
    groups: int
    group: Array


@inner
def _next_batch(inputs: Array, windows: Windows, shape: WindowShape, k: int) -> tuple[int, int, int, int]:
    """How many centres from number k on make a batch, the first one's place, and the span of their contexts.

    A batch ends before a repeated input, whose row would take several steps at once and could overshoot.
    """
    place = windows.first + k
    a = inputs[np.uint64(place)]
    b = inputs[np.uint64(place + 1)]
    c = inputs[np.uint64(place + 2)]
    d = inputs[np.uint64(place + 3)]
    two = a != b
    three = two & (c != a) & (c != b)
    four = three & (d != a) & (d != b) & (d != c)
    # The first batch has a random size, so that a token's place in its batch varies between epochs.
    count = simd.imin(
        1 + two + three + four,
        shape.batch,
        windows.centres - k,
        BATCH if k else 1 + windows.phase // LOSS_SAMPLE % BATCH,
    )
    start = simd.imax(windows.left[np.uint64(k)], place + shape.low)
    stop = simd.imin(windows.right[np.uint64(k + count - 1)], place + shape.high)
    return count, place, start, stop


@inner
def loss_weight_at(state: ThreadState, windows: Windows, k: int) -> float:
    """Unless it `measures_all`, a thread works out the loss of only one run of centres in `LOSS_SAMPLE`."""
    is_sampled = (k // _SAMPLED_RUN + windows.phase) % LOSS_SAMPLE == 0
    is_short = windows.centres < LOSS_SAMPLE * _SAMPLED_RUN
    return 1.0 if state.measures_all or is_short else float(LOSS_SAMPLE * is_sampled)


@inner
def _store_window_weights(
    windows: Windows, shape: WindowShape, k: int, count: int, start: int, stop: int, weights: Array
) -> Any:
    """Store what tokens start:stop weigh in the windows of centres k:k + count. Returns each centre's sum."""
    context_weight = tiles.full(0.0)
    for place in range(start, stop, ROWS):
        weight = tiles.load(shape.weights, place - windows.first - k - shape.low)
        weight = tiles.first_rows(tiles.in_windows(weight, place, windows.left, windows.right, k, count), stop - place)
        tiles.store(weights, place - start, weight)
        context_weight = context_weight + weight
    return tiles.sum_rows(context_weight)


@subroutine
def skipgram_steps(table: Array, state: ThreadState, skipgram: SkipGramStep, windows: Windows, rate: float) -> Any:
    """Each centre's input row predicts its window's targets. Returns the summed loss and the pairs' summed weight."""
    inputs, multipliers = state.inputs
    work = state.work
    loss = pairs = 0.0
    k = simd.integer(0)
    while k < windows.centres:
        count, place, start, stop = _next_batch(inputs, windows, state.shape, k)
        loss_weight = loss_weight_at(state, windows, k)
        while start < stop:
            targets = simd.imin(skipgram.max_targets, stop - start)
            context_weight = _store_window_weights(windows, state.shape, k, count, start, start + targets, work.pairs)
            batch = HiddenBatch(table, inputs[np.uint64(place) :], rate, loss_weight)
            tiles.copy(work.upcoming, 0, inputs, place + LOOKAHEAD, BATCH)
            loss += losses.loss_step(
                table, state.noise, state.paths, batch, work, start, targets, context_weight, BATCH
            )
            tiles.add_to(table, inputs, multipliers, place, work.gradient)
            pairs += simd.total(context_weight) / ROWS  # Each of the tile's rows repeats the centres' sums.
            start += targets
        k += count
    return loss, pairs


@subroutine
def cbow_steps(
    table: Array,
    state: ThreadState,
    cbow: CbowStep,
    positions: Positions | None,
    tags: Tags | None,
    windows: Windows,
    rate: float,
) -> Any:
    """A window's input rows together predict its centre's target. Returns the summed loss and the centres' count."""
    inputs, multipliers = state.inputs
    shape = state.shape
    work = state.work
    shares = work.weights  # Each context's share in each hidden vector, and after the loss, in each gradient.
    upcoming = inputs[LOOKAHEAD:]
    loss = centres = 0.0
    k = simd.integer(0)
    while k < windows.centres:
        count, place, start, stop = _next_batch(inputs, windows, shape, k)
        if tags is not None:  # Doc2Vec draws each window's size, so any of a batch's may reach farthest.
            for centre in range(k, k + count):
                start = simd.imax(simd.imin(start, windows.left[centre]), place + shape.low)
                stop = simd.imin(simd.imax(stop, windows.right[centre]), place + shape.high)
        context_weight = _store_window_weights(windows, shape, k, count, start, stop, cbow.weights)
        if tags is not None:
            tag_rows = tags.gathered.rows
            first_tag = simd.imax(tags.left[k])
            last_tag = simd.imax(tags.right[k + count - 1])
            for j in range(first_tag, last_tag, ROWS):
                context_weight = context_weight + tiles.sum_rows(
                    tiles.in_windows(tiles.full(1.0), j, tags.left, tags.right, k, count)
                )
        has_context = simd.by_sign(0.0 - context_weight, 1.0, 0.0)
        scale = 1.0 / simd.maximum(context_weight, 1e-20) if cbow.mean else has_context
        offset = BATCH - shape.low - place

        for j in range(start, stop, ROWS):
            tiles.store(shares, j - start, tiles.load(cbow.weights, j - start) * scale)
        if positions is None:
            tiles.collect(table, inputs, start, stop - start, shares, work.hidden, False, upcoming)
        if positions is not None:
            tiles.clear(work.hidden)
            offsets = positions.gathered.rows
            for j in range(start, stop, ROWS):
                own = shares[BATCH * (j - start) :]
                tiles.collect_by_position(table, inputs, j, own, work.hidden, offsets, offset + j)
            tiles.prefetch(table, inputs, stop + LOOKAHEAD - BATCH)
        if tags is not None:
            for j in range(first_tag, last_tag, ROWS):
                tiles.store(shares, 0, tiles.in_windows(scale, j, tags.left, tags.right, k, count))
                tiles.collect(table, tag_rows, j, simd.imin(ROWS, last_tag - j), shares, work.hidden, True, tag_rows)

        for j in range(0, BATCH, ROWS):
            tiles.store(work.pairs, j, tiles.load(cbow.identity, j) * has_context)
        batch = HiddenBatch(work.hidden, work.lanes, rate, loss_weight_at(state, windows, k))
        loss += losses.loss_step(table, state.noise, state.paths, batch, work, place, count, has_context, 0)

        taken = cbow.max_gradient_weight / simd.maximum(context_weight, cbow.max_gradient_weight)
        if positions is None:
            for j in range(start, stop, ROWS):
                tile = tiles.load(cbow.weights, j - start) * taken
                tiles.store(shares, j - start, tile * tiles.by_row(multipliers, j))
            tiles.spread(table, inputs, start, stop - start, shares, work.gradient, work.lanes, upcoming)
        if positions is not None:
            multiplier = positions.multiplier * positions.gathered.multipliers[0]
            for j in range(start, stop, ROWS):
                tiles.store(shares, 0, tiles.load(cbow.weights, j - start) * taken)
                tiles.spread_by_position(
                    table, inputs, multipliers, j, shares, work.gradient, offsets, offset + j, multiplier
                )
        if tags is not None:
            for j in range(first_tag, last_tag, ROWS):
                tile = tiles.in_windows(taken, j, tags.left, tags.right, k, count)
                tiles.store(shares, 0, tile * tiles.by_row(tags.gathered.multipliers, j))
                tiles.spread(
                    table, tag_rows, j, simd.imin(ROWS, last_tag - j), shares, work.gradient, work.lanes, tag_rows
                )
        centres += simd.total(has_context) / ROWS
        k += count
    return loss, centres


@inner
def _gather_positions(table: Array, copies: Copies, multipliers: Array, positions: Positions | None) -> None:
    if positions is not None:
        gather(table, copies, multipliers, positions.region, positions.members, positions.gathered)


@inner
def _steps(
    table: Array,
    copies: Copies,
    state: ThreadState,
    skipgram: SkipGramStep | None,
    cbow: CbowStep | None,
    windows: Windows,
    rate: float,
) -> Any:
    """Numba compiles nothing that stands under a test of an argument which is None."""
    result = 0.0, 0.0
    if skipgram is not None:
        result = skipgram_steps(table, state, skipgram, windows, rate)
    if cbow is not None:
        _gather_positions(table, copies, state.multipliers, cbow.positions)
        result = cbow_steps(table, state, cbow, cbow.positions, cbow.tags, windows, rate)
    return result


@inner
def prepare(
    table: Array, copies: Copies, state: ThreadState, tokens: Array, first: int, last: int, seed: int
) -> Windows:
    """Make tokens[first:last] the centres, and look up every row that their steps need."""
    places, start, centres = draw_windows(
        tokens, first, last, state.shape.sides, seed, state.words, state.left, state.right
    )
    words = state.words[: places + PADDING]
    for place in range(places, len(words)):  # Steps touch these rows too, with no weight.
        words[place] = 0
    gather(table, copies, state.multipliers, state.region, words, state.inputs)
    losses.prepare(table, copies, state.multipliers, state.noise, state.paths, words, centres, seed)
    phase = simd.imax(random_bits(seed, -1) >> np.uint64(32))
    return Windows(start, centres, state.left, state.right, phase)


@inner
def train_on_windows(
    table: Array, copies: Copies, state: ThreadState, tokens: Array, first: int, last: int, chunks: Chunks, chunk: int
) -> tuple[float, float]:
    """Take tokens[first:last] as centres, so few at a time that what `prepare` makes stays in the cache."""
    loss = terms = 0.0
    for start in range(first, last, state.centres):
        stop = simd.imin(start + state.centres, last)
        low = simd.imax(start - state.shape.reach, 0)
        around = tokens[low : stop + state.shape.reach]
        windows = prepare(table, copies, state, around, start - low, stop - low, chunks.seeds[chunk] + start)
        more_loss, more_terms = _steps(table, copies, state, state.skipgram, state.cbow, windows, chunks.rates[chunk])
        loss += more_loss
        terms += more_terms
        chunks.kept[chunk] += windows.centres
    return loss, terms


@inner
def _decay(table: Array, copies: Copies, state: ThreadState, decay: Decay, group: int, rate: float) -> None:
    """Descend on weight * |row - mean|**2 / 2, by the implicit step, which no rate can carry past the mean.

    The mean itself is not penalised: it gives every dot product the negative offset that most pairs of words need.
    """
    rows, multipliers = state.inputs
    mean = state.work.hidden[0]
    parts = 1 + decay.words // (decay.groups * len(rows))  # Of a group, so that each fits in `rows`.
    step = parts * decay.groups
    for first in range(group, step, decay.groups):
        count = (decay.words - first + step - 1) // step
        for region in decay.regions:
            for k in range(count):
                rows[k] = first + k * step
            gather(table, copies, state.multipliers, region, rows[:count], state.inputs)
            tiles.clear(state.work.hidden)
            for k in range(count):
                simd.add_scaled(mean, mean, 1 / count, table[rows[k]])
            for k in range(count):
                pull = rate * decay.weight * multipliers[k]
                row = table[rows[k]]
                simd.add_scaled(row, row, -pull / (1 + pull), row)
                simd.add_scaled(row, row, pull / (1 + pull), mean)


class WindowsJob(NamedTuple):
    """`tokens` has room for a chunk and a `margin` on each side, into which its windows may reach."""

    chunks: Chunks
    state: ThreadState
    decay: Decay
    margin: int
    tokens: Array


@round_kernel
def train(table: Array, copies: Copies, job: WindowsJob, chunk: int) -> tuple[float, float]:
    chunks = job.chunks
    state = job.state
    if chunks.tokens.failed[0]:  # The caller raises an error when the round ends, which should be soon.
        return 0.0, 0.0
    if job.decay.group[chunk] >= 0:
        _decay(table, copies, state, job.decay, job.decay.group[chunk], chunks.rates[chunk])
    start = chunks.starts[chunk]
    stop = chunks.stops[chunk]
    low = simd.imax(start - job.margin, 0)
    high = simd.imin(stop + job.margin, chunks.tokens.starts[-1])
    first = subsample(chunks.tokens, chunks.subsampler, low, start, job.tokens)
    last = first + subsample(chunks.tokens, chunks.subsampler, start, stop, job.tokens[first:])
    count = last + subsample(chunks.tokens, chunks.subsampler, stop, high, job.tokens[last:])
    return train_on_windows(table, copies, state, job.tokens[:count], first, last, chunks, chunk)
