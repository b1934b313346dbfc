"""Skip-gram and CBOW, a batch of neighbouring centres at a time.

A step has four parts: choose the input rows, make the hidden vectors, apply the loss, and spread the hidden vectors'
change back over the input rows. Neighbouring centres share most of their windows, so each part is a small matrix
product. Threads update one table without locks (Hogwild). A race loses one small step, which descent does not notice.
"""

from typing import Any, NamedTuple

import numpy as np

from . import simd, tiles
from .jit import Array, in_place_kernel, inlined
from .losses import LOOKAHEAD, STREAM_AHEAD, Noise, Paths, Work, hierarchical_softmax, negative_sampling
from .sampling import Picks, Windows
from .tiles import BATCH, ROWS


class Shape(NamedTuple):
    """A step takes up to `batch` centres, and predicts up to `most_targets` targets.

    `nearness` holds tiles: for each centre of a batch, the weights of the tokens from `low` up to `high` places after
    the batch's first centre.
    """

    batch: int
    most_targets: int
    low: int
    high: int
    nearness: Array


class Averaging(NamedTuple):
    """How CBOW joins its contexts: their mean or their sum, each of which then takes the whole change.

    That is word2vec.c's rule. Where the contexts weigh more than `most_moves`, they divide that many changes.
    `shares` is room for a whole window's tiles.
    """

    mean: bool
    most_moves: float
    shares: Array
    identity: Array


class Positions(NamedTuple):
    """rows[BATCH - shape.low + d] is the row of the weights for a context d places after its centre."""

    rows: Array
    gain: float


class Tags(NamedTuple):
    """In Doc2Vec, centre k's window also holds its document's tags: rows[left[k] : right[k]]."""

    rows: Array
    gains: Array
    left: Array
    right: Array


@inlined
def _next_batch(picks: Picks, windows: Windows, shape: Shape, k: int) -> tuple[int, int, int, int]:
    """How many centres from number k on make a batch, the first one's place, and the span of their contexts.

    A batch ends before a repeated input, whose row would take several steps at once and could overshoot.
    """
    inputs, place = picks.rows, windows.first + k
    simd.prefetch_item(inputs, place + STREAM_AHEAD)
    simd.prefetch_item(picks.gains, place + STREAM_AHEAD)
    simd.prefetch_item(windows.left, k + STREAM_AHEAD)
    simd.prefetch_item(windows.right, k + STREAM_AHEAD)
    a, b = inputs[np.uint64(place)], inputs[np.uint64(place + 1)]
    c, d = inputs[np.uint64(place + 2)], inputs[np.uint64(place + 3)]
    two = a != b
    three = two & (c != a) & (c != b)
    four = three & (d != a) & (d != b) & (d != c)
    count = simd.least(1 + two + three + four, shape.batch, windows.centres - k, BATCH if k else windows.first_batch)
    left, right = windows.left[np.uint64(k)], windows.right[np.uint64(k + count - 1)]
    return count, place, simd.most(left, place + shape.low), simd.least(right, place + shape.high)


@inlined
def _weigh(windows: Windows, shape: Shape, k: int, count: int, start: int, stop: int, weights: Array) -> Any:
    """Store what tokens start:stop weigh in the windows of centres k:k + count. Returns each centre's sum."""
    mass = tiles.full(0.0)
    for place in range(start, stop, ROWS):
        weight = tiles.load(shape.nearness, place - windows.first - k - shape.low)
        weight = tiles.first_rows(tiles.in_windows(weight, place, windows.left, windows.right, k, count), stop - place)
        tiles.store(weights, place - start, weight)
        mass = mass + weight
    return tiles.sum_rows(mass)


@in_place_kernel
def skipgram(
    table: Array,
    picks: Picks,
    windows: Windows,
    shape: Shape,
    noise: Noise | None,
    paths: Paths | None,
    work: Work,
    rate: float,
) -> tuple[float, float]:
    """Each centre's input row predicts its window's targets. Returns the summed loss and the pairs' summed weight."""
    inputs, gains = picks
    loss = pairs = 0.0
    used = k = simd.most(0)  # For a plain 0, Numba would work out the types of each call a second time.
    while k < windows.centres:
        count, place, start, stop = _next_batch(picks, windows, shape, k)
        while start < stop:  # A wide window takes several steps, because one long step would overshoot.
            targets = simd.least(shape.most_targets, stop - start)
            mass = _weigh(windows, shape, k, count, start, start + targets, work.pairs)
            tiles.take(work.hidden, table, inputs, place)
            tiles.clear(work.change)
            if paths is not None:
                loss += hierarchical_softmax(table, paths, work, start, targets, rate)
                tiles.prefetch(table, inputs, place + LOOKAHEAD)
            if noise is not None:
                tiles.copy(work.upcoming, 0, inputs, place + LOOKAHEAD, BATCH)
                more, used = negative_sampling(table, noise, work, start, targets, mass, used, BATCH, rate)
                loss += more
            tiles.add_to(table, inputs, gains, place, work.change)
            pairs += simd.total(mass) / ROWS
            start += targets
        k += count
    return loss, pairs


@in_place_kernel
def cbow(
    table: Array,
    picks: Picks,
    windows: Windows,
    shape: Shape,
    noise: Noise | None,
    paths: Paths | None,
    work: Work,
    rate: float,
    averaging: Averaging,
    positions: Positions | None,
    tags: Tags | None,
) -> tuple[float, float]:
    """A window's input rows together predict its centre's target. Returns the summed loss and the centres' count."""
    inputs, gains = picks
    shares, upcoming = work.weights, inputs[LOOKAHEAD:]
    loss = centres = 0.0
    used = k = simd.most(0)  # For a plain 0, Numba would work out the types of each call a second time.
    while k < windows.centres:
        count, place, start, stop = _next_batch(picks, windows, shape, k)
        if tags is not None:  # Doc2Vec draws each window's size, so any of a batch's may reach farthest.
            for centre in range(k, k + count):
                start, stop = simd.least(start, windows.left[centre]), simd.most(stop, windows.right[centre])
            start, stop = simd.most(start, place + shape.low), simd.least(stop, place + shape.high)
        mass = _weigh(windows, shape, k, count, start, stop, averaging.shares)
        if tags is not None:
            first_tag, last_tag = simd.most(tags.left[k]), simd.most(tags.right[k + count - 1])
            for j in range(first_tag, last_tag, ROWS):
                mass = mass + tiles.sum_rows(tiles.in_windows(tiles.full(1.0), j, tags.left, tags.right, k, count))
        has_context, share = simd.by_sign(0.0 - mass, 1.0, 0.0), 1.0 / simd.maximum(mass, 1e-20)
        offset = BATCH - shape.low - place

        tiles.clear(work.hidden)
        for j in range(start, stop, ROWS):
            tile = tiles.load(averaging.shares, j - start) * (share if averaging.mean else has_context)
            if positions is None:
                tiles.store(shares, j - start, tile)
            if positions is not None:
                tiles.store(shares, 0, tile)
                tiles.collect_by_position(table, inputs, j, shares, work.hidden, positions.rows, offset + j)
        if positions is None:
            tiles.collect(table, inputs, start, stop - start, shares, work.hidden, upcoming)
        if positions is not None:
            tiles.prefetch(table, inputs, stop + LOOKAHEAD - BATCH)
        if tags is not None:
            for j in range(first_tag, last_tag, ROWS):
                tile = tiles.in_windows(share if averaging.mean else has_context, j, tags.left, tags.right, k, count)
                tiles.store(shares, 0, tile)
                tiles.collect(table, tags.rows, j, simd.least(ROWS, last_tag - j), shares, work.hidden, tags.rows)

        tiles.clear(work.change)
        for j in range(0, BATCH, ROWS):
            tiles.store(work.pairs, j, tiles.load(averaging.identity, j) * has_context)
        if paths is not None:
            loss += hierarchical_softmax(table, paths, work, place, count, rate)
        if noise is not None:
            more, used = negative_sampling(table, noise, work, place, count, has_context, used, 0, rate)
            loss += more

        taken = averaging.most_moves / simd.maximum(mass, averaging.most_moves)
        for j in range(start, stop, ROWS):
            tile = tiles.load(averaging.shares, j - start) * taken
            if positions is None:
                tiles.store(shares, j - start, tile * tiles.by_row(gains, j))
            if positions is not None:
                rows, gain = positions
                tiles.store(shares, 0, tile)
                tiles.spread_by_position(table, inputs, gains, j, shares, work.change, rows, offset + j, gain)
        if positions is None:
            tiles.spread(table, inputs, start, stop - start, shares, work.change, upcoming)
        if tags is not None:
            for j in range(first_tag, last_tag, ROWS):
                tile = tiles.in_windows(taken, j, tags.left, tags.right, k, count)
                tiles.store(shares, 0, tile * tiles.by_row(tags.gains, j))
                tiles.spread(table, tags.rows, j, simd.least(ROWS, last_tag - j), shares, work.change, tags.rows)
        centres += simd.total(has_context) / ROWS
        k += count
    return loss, centres
