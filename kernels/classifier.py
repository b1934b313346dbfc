"""A classifier's step, four texts at a time: a weighted sum of rows makes a hidden vector, which predicts labels."""

from typing import NamedTuple

import numpy as np

from . import simd, tiles
from .features import Bags
from .jit import Array, in_place_kernel, inlined
from .llvm import GROUP
from .losses import Classes, Noise, Paths, Work, all_classes, hierarchical_softmax, negative_sampling
from .sampling import random_bits
from .tiles import BATCH, ROWS

DROPOUT_STEPS = 256  # Dropout is a whole number of these, so that 64 random bits decide for eight rows.
_LOOKAHEAD = 2 * GROUP  # Rows ahead that are fetched.


class Lessons(NamedTuple):
    """Training takes the texts in this `order`, `batch` at a time.

    Text t has bag t, and the classes labels[ends[t] : ends[t + 1]].
    """

    order: Array
    bags: Bags
    labels: Array
    ends: Array
    batch: int


@inlined
def _drop_out(bags: Bags, text: int, dropout: int, seed: int, kept: Bags, count: int) -> int:
    """Add a text's rows to the `count` that are kept, but for a random share of them. Returns the new count."""
    start, bits = bags.ends[text], np.uint64(0)
    for k in range(bags.ends[text + 1] - start):
        bits = bits >> np.uint64(8) if k % 8 else random_bits(seed, k)
        kept.rows[np.uint64(count)] = bags.rows[np.uint64(start + k)]
        kept.weights[np.uint64(count)] = bags.weights[np.uint64(start + k)]
        count += int(np.int64(bits & np.uint64(255)) >= dropout)
    if count % 2:  # Rows are summed in twos.
        kept.rows[count], kept.weights[count] = kept.rows[count - 1], 0
        count += 1
    return count


@in_place_kernel
def train(
    table: Array,
    lessons: Lessons,
    classes: Classes | None,
    noise: Noise | None,
    paths: Paths | None,
    work: Work,
    kept: Bags,
    dropout: int,
    seed: int,
    rate: float,
) -> float:
    """Returns the summed loss, of which one kind is given. `kept` is room for a batch's bags, and comes as zeros.

    `noise` and `paths` have one target for each place in the order of training.
    """
    order, bags, labels, ends, batch = lessons
    rows, weights, stops = kept
    loss, used, boost = 0.0, simd.most(0), DROPOUT_STEPS / (DROPOUT_STEPS - dropout)
    for first in range(0, len(order), batch):
        texts = order[first : first + batch]
        for b in range(len(texts)):
            stops[b + 1] = _drop_out(bags, texts[b], dropout, seed + first + b, kept, stops[b])
        tiles.clear(work.hidden)
        for b in range(len(texts)):
            hidden = work.hidden[b]
            for k in range(stops[b], stops[b + 1], GROUP):
                for ahead in range(k + _LOOKAHEAD, simd.least(k + _LOOKAHEAD + GROUP, stops[len(texts)])):
                    simd.prefetch(table[rows[np.uint64(ahead)]])
                simd.collect(table, rows, weights, k, simd.least(stops[b + 1] - k, GROUP), hidden, hidden)
            simd.scale(hidden, boost, hidden)
        tiles.clear(work.change)
        if classes is not None:
            loss += all_classes(table, classes, work, texts, labels, ends, rate)
        for k in range(BATCH * BATCH):  # For the other losses, each text meets its own target alone.
            work.pairs[k] = k // BATCH == k % BATCH < len(texts)
        if paths is not None:
            loss += hierarchical_softmax(table, paths, work, first, len(texts), rate)
        if noise is not None:
            has_text = tiles.full(0.0)
            for k in range(0, BATCH, ROWS):
                has_text = has_text + tiles.sum_rows(tiles.load(work.pairs, k))
            more, used = negative_sampling(table, noise, work, first, len(texts), has_text, used, 0, rate)
            loss += more
        for b in range(len(texts)):
            change = work.change[b]
            for k in range(stops[b], stops[b + 1]):
                row = table[rows[np.uint64(k)]]
                simd.add_scaled(row, row, weights[np.uint64(k)], change)
    return loss
