"""Examples from running text: which tokens are a centre's contexts, and what each of them weighs."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import recycled
from ...kernels import doc2vec, sampling
from ...kernels.sampling import PADDING, Windows
from ...kernels.tiles import BATCH


class Spans(NamedTuple):
    """Item k has members[starts[k] : stops[k]]. Each array ends in `PADDING` spare entries."""

    members: NDArray[np.int32]
    starts: NDArray[np.int32]
    stops: NDArray[np.int32]


class Examples(NamedTuple):
    """Each place has an input and a target, and `windows` says which places meet. Both end in `PADDING` spare entries.

    Inputs are numbers in a region of the table, and targets are numbers of classes. In word2vec both are the words,
    but a place's input may as well be its document, or its target a label.
    """

    inputs: NDArray[np.int32]
    targets: NDArray[np.int32]
    windows: Windows
    document_length: float  # The mean.
    tags: Spans | None = None  # For each centre, more inputs from the region "tags".


def _padded(values: NDArray[Any]) -> NDArray[np.int32]:
    return np.concatenate([values, np.zeros(PADDING, np.int32)], dtype=np.int32)


def _bounds(tokens: NDArray[np.int32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each document starts, and where the -1 after it is."""
    stops = np.flatnonzero(tokens < 0)
    return np.concatenate([[0], stops + 1])[:-1], stops


def tags_of_centres(tokens: NDArray[np.int32], tags: NDArray[np.int32]) -> Spans:
    """Give each token its document's tags. Both arrays have -1 after each document."""
    starts, stops = _bounds(tokens)
    bounds = (_padded((bound - np.arange(len(bound))).repeat(stops - starts)) for bound in _bounds(tags))
    return Spans(_padded(tags[tags >= 0]), *bounds)


def tags_as_centres(tokens: NDArray[np.int32], tags: NDArray[np.int32], run: int) -> Examples:
    """Each tag predicts its document's tokens, a `run` of them at a time. Both arrays have -1 after each document."""
    is_tag = tags >= 0
    owners = np.cumsum(~is_tag)[is_tag]
    starts, stops = (bound[owners] for bound in _bounds(tokens))
    pairs, runs = int((stops - starts).sum()), int(((stops - starts + run - 1) // run).sum())
    centres = BATCH * math.ceil(runs / BATCH)
    inputs, left, right = np.zeros((3, centres + PADDING), np.int32)
    targets, windows = recycled(pairs + PADDING + BATCH * run, np.int32), Windows(0, centres, left, right, BATCH)
    doc2vec.deal(_padded(tokens), starts, stops, tags[is_tag], run, inputs, targets, windows)
    targets[pairs:] = 0
    return Examples(inputs, targets, windows, pairs / max(len(owners), 1))


class Nearness(NamedTuple):
    """weights[k, b] is for centre b of a batch, and the token that is low + k places after its first centre."""

    low: int
    weights: NDArray[np.float64]

    @property
    def high(self) -> int:
        return self.low + len(self.weights)

    def heaviest(self, tokens: int) -> float:
        """The most that a run of this many tokens weighs for any one centre."""
        sums = np.cumsum(np.pad(self.weights, ((1, tokens), (0, 0))), axis=0)
        return float((sums[tokens:] - sums[: len(sums) - tokens]).max())

    def longest_run(self, most_weight: float) -> int:
        """The length of the fewest even parts of the tokens that no centre finds heavier than `most_weight`."""
        longest = max(tokens for tokens in range(1, 33) if tokens == 1 or self.heaviest(tokens) <= most_weight + 1e-9)
        return math.ceil(len(self.weights) / math.ceil(len(self.weights) / longest))


@dataclass(frozen=True)
class Context:
    """A window, which reaches no farther than the longest document.

    If it `shrinks`, its size is uniform from 1 to `window`. A step that takes one centre `alone` draws that size, as in
    the textbook. Otherwise a step takes a batch of neighbouring centres, and weighs each context by its expectation,
    unless it `always_draws`, which only examples with tags may.
    """

    window: int
    longest_document: int
    side: str = "both"
    shrinks: bool = True
    alone: bool = False
    always_draws: bool = False

    @property
    def draws(self) -> bool:
        return self.shrinks and (self.alone or self.always_draws)

    @property
    def reach(self) -> int:
        return min(self.window, self.longest_document)

    def chances(self) -> NDArray[np.float64]:
        """For each distance from 1, the chance that a window of random size reaches it."""
        return (self.window - np.arange(self.reach)) / self.window

    def shares(self, document_length: float) -> NDArray[np.float64]:
        """For each distance, its expected share in the mean of a window of random size, times the expected contexts.

        A window of size s has n(s) contexts, as far as its document has them, and gives each the share 1 / n(s).
        """
        contexts = np.minimum(2 * np.arange(1, self.reach + 1), max(document_length - 1, 1))
        chances = np.append(np.ones(self.reach - 1), 1 + self.window - self.reach) / self.window  # Of each size.
        return np.asarray(np.cumsum((chances / contexts)[::-1])[::-1] * (chances @ contexts))

    def nearness(self, expected: NDArray[np.float64]) -> Nearness:
        """The weights in a step. Where windows shrink, a context's is on average the one `expected` at its distance."""
        reach = self.reach
        places = np.arange(-reach, reach + (1 if self.alone else BATCH))
        offsets = places[:, None] - np.arange(BATCH)
        distances = np.abs(offsets)
        on_side = {"both": offsets != 0, "left": offsets < 0, "right": offsets > 0}[self.side]
        weights = np.asarray(on_side & (distances <= reach), np.float64)
        if self.shrinks and not self.draws:
            weights *= expected.take(distances - 1, mode="clip")
            # The outermost tokens are in few of the batch's windows, and weigh little there. Leaving them out saves
            # much work. The centres that still meet a token at such a distance weigh it more, which keeps the mean.
            trim = min(BATCH, reach) - 1 if reach == self.window else 0
            weights *= BATCH / np.clip(reach - trim + BATCH - distances, 1, BATCH)
            weights[:trim] = weights[len(weights) - trim :] = 0
        used = np.flatnonzero(weights.any(axis=1))
        return Nearness(int(places[used[0]]), weights[used[0] : used[-1] + 1])

    def examples(self, tokens: NDArray[np.int32], first: int, last: int, seed: int) -> Examples:
        """Make tokens[first:last] the centres. `tokens` has word numbers, and -1 after each document."""
        words, left, right = room = recycled(3 * (len(tokens) + PADDING), np.int32).reshape(3, -1)
        room[:] = 0  # Kernels touch the rows of spare entries too, so those must name a row.
        before, after = (self.reach * (self.side != other) for other in ("right", "left"))
        widest = self.window if self.draws else 0
        drawn = sampling.draw_windows(tokens, first, last, before, after, widest, seed, words, left, right)
        count, first, centres = drawn
        windows, words = Windows(first, centres, left, right, 1 + seed % BATCH), words[: count + PADDING]
        return Examples(words, words, windows, len(tokens) / (1 + len(tokens) - count))
