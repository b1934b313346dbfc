"""A classifier's step, four texts at a time: a weighted sum of rows makes a hidden vector, which predicts labels."""

from typing import Any, NamedTuple

import numpy as np

from . import losses, simd, tiles
from .features import Bags
from .hogwild import Copies, Region, gather, round_kernel, use_own_copies
from .jit import Array, in_place_kernel, inner, subroutine
from .llvm import GROUP
from .losses import Classes, HiddenBatch, Noise, Paths, Workspace
from .sampling import PADDING, below, random_bits
from .system import array_at
from .tiles import BATCH, ROWS

DROPOUT_STEPS = 256  # Dropout is a whole number of these, so that 64 random bits decide for eight rows.
_LOOKAHEAD = 2 * GROUP  # Rows ahead that are fetched.


class Examples(NamedTuple):
    """Text t has bag t and the classes labels[ends[t] : ends[t + 1]]. An epoch takes it visits[t] times on average."""

    bags: Bags
    labels: Array
    ends: Array
    visits: Array


class ExampleChunks(NamedTuple):
    """Chunk k is some `Examples` of sizes[k] texts. addresses[k] has those of their six arrays, in order."""

    addresses: Array
    sizes: Array
    rates: Array
    seeds: Array


class ClassifierState(NamedTuple):
    """One thread's view of a model, with one of the three losses.

    Attributes:
        first_input: The table's row for a bag's row 0. The labels' rows come before it, and `multipliers` are theirs.
        batch: How many texts take their steps together.
        draws_label: Whether a step predicts just one of its text's labels. Only `classes` can do otherwise.
        order, spans, targets: For each place in the order of training, its text, its span of labels and the first one.
        kept: A batch's bags after dropout.
    """

    classes: Classes | None
    noise: Noise | None
    paths: Paths | None
    multipliers: Array
    first_input: int
    batch: int
    dropout: int
    draws_label: bool
    order: Array
    spans: Array
    targets: Array
    kept: Bags
    work: Workspace


@in_place_kernel
def add_squares(examples: Examples, squares: Array) -> None:
    """Add each weight's square to its row's entry, as often as its text is visited."""
    rows, weights, ends = examples.bags
    for text in range(len(examples.visits)):
        visits = np.float32(examples.visits[text])
        for k in range(ends[text], ends[text + 1]):
            squares[rows[np.uint64(k)]] += visits * weights[np.uint64(k)] * weights[np.uint64(k)]


@inner
def _examples_at(addresses: Array, size: int) -> Examples:
    bag_ends = array_at(addresses[2], size + 1, np.int64)
    rows = array_at(addresses[0], bag_ends[size], np.uint32)
    weights = array_at(addresses[1], bag_ends[size], np.float32)
    ends = array_at(addresses[4], size + 1, np.int64)
    labels = array_at(addresses[3], ends[size], np.int32)
    return Examples(Bags(rows, weights, bag_ends), labels, ends, array_at(addresses[5], size, np.float64))


@inner
def _shuffle(examples: Examples, state: ClassifierState, seed: int) -> int:
    """Put each text at as many random places as it has visits, rounded at random. Returns the number of places."""
    order = state.order
    count = 0
    for text in range(len(examples.visits)):
        fraction = below(random_bits(seed, text), 1 << 24) / (1 << 24)
        for _ in range(int(examples.visits[text] + fraction)):
            other = below(random_bits(seed + 1, count), count + 1)
            order[count] = order[other]
            order[other] = text
            count += 1
    for place in range(count):
        start = examples.ends[order[place]]
        stop = examples.ends[order[place] + 1]
        if state.draws_label:  # A text that has no label is never visited.
            start += np.int64(below(random_bits(seed + 2, place), stop - start))
            stop = start + 1
            state.targets[place] = examples.labels[start]
        state.spans[place, 0] = start
        state.spans[place, 1] = stop
    for place in range(count, count + PADDING):
        state.targets[place] = 0
    return count


@inner
def _drop_out(state: ClassifierState, bags: Bags, text: int, seed: int, count: int) -> int:
    """Add a text's rows to the `count` that are kept, but for a random share of them. Returns the new count."""
    rows, weights, _ = state.kept
    start = bags.ends[text]
    bits = np.uint64(0)
    for k in range(bags.ends[text + 1] - start):
        bits = bits >> np.uint64(8) if k % 8 else random_bits(seed, k)
        rows[np.uint64(count)] = state.first_input + bags.rows[np.uint64(start + k)]
        weights[np.uint64(count)] = bags.weights[np.uint64(start + k)]
        count += int(np.int64(bits & np.uint64(255)) >= state.dropout)
    if count % 2:  # Rows are summed in twos.
        rows[count] = rows[count - 1]
        weights[count] = 0
        count += 1
    return count


@subroutine
def _steps(
    table: Array,
    copies: Copies,
    state: ClassifierState,
    classes: Classes | None,
    examples: Examples,
    places: int,
    seed: int,
    rate: float,
) -> float:
    rows, weights, stops = state.kept
    work = state.work
    boost = DROPOUT_STEPS / (DROPOUT_STEPS - state.dropout)
    if classes is not None:
        members = classes.gathered.rows
        for k in range(len(members)):
            members[k] = k * (k < classes.size)
        gather(table, copies, state.multipliers, Region(0, 1), members, classes.gathered)
    loss = 0.0
    for first in range(0, places, state.batch):
        size = simd.imin(state.batch, places - first)
        for b in range(size):
            stops[b + 1] = _drop_out(state, examples.bags, state.order[first + b], seed + first + b, stops[b])
        use_own_copies(copies, rows[: stops[size]])
        tiles.clear(work.hidden)
        for b in range(size):
            hidden = work.hidden[b]
            for k in range(stops[b], stops[b + 1], GROUP):
                for ahead in range(k + _LOOKAHEAD, simd.imin(k + _LOOKAHEAD + GROUP, stops[size])):
                    simd.prefetch_to_write(table[rows[np.uint64(ahead)]])
                simd.collect(table, rows, weights, k, simd.imin(stops[b + 1] - k, GROUP), hidden, hidden)
            simd.scale(hidden, boost, hidden)

        for k in range(BATCH * BATCH):  # Each text meets its own target alone.
            target = k // BATCH
            text = k % BATCH
            work.pairs[k] = target == text and text < size
        has_text = tiles.full(0.0)
        for k in range(0, BATCH, ROWS):
            has_text = has_text + tiles.sum_rows(tiles.load(work.pairs, k))
        batch = HiddenBatch(work.hidden, work.lanes, rate, 1.0)
        loss += losses.loss_step(table, state.noise, state.paths, batch, work, first, size, has_text, 0)
        if classes is not None:
            loss += losses.all_classes(table, classes, work, examples.labels, state.spans[first : first + size], rate)

        for b in range(size):
            gradient = work.gradient[b]
            for k in range(stops[b], stops[b + 1]):
                row = table[rows[np.uint64(k)]]
                simd.add_scaled(row, row, weights[np.uint64(k)], gradient)
    return loss


class ClassifierJob(NamedTuple):
    chunks: ExampleChunks
    state: ClassifierState


@round_kernel
def train(table: Array, copies: Copies, job: ClassifierJob, chunk: int) -> Any:
    chunks = job.chunks
    state = job.state
    seed = chunks.seeds[chunk]
    examples = _examples_at(chunks.addresses[chunk], chunks.sizes[chunk])
    places = _shuffle(examples, state, seed + (1 << 60))
    targets = state.targets[: places + PADDING]
    losses.prepare(table, copies, state.multipliers, state.noise, state.paths, targets, places, seed)
    return _steps(table, copies, state, state.classes, examples, places, seed, chunks.rates[chunk]), float(places)
