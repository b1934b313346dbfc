"""Cutting an epoch of skip-gram or CBOW into chunks, and choosing the tokens that each one keeps."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..corpus.frequencies import keep_probabilities
from ..corpus.selection import Selection
from ..kernels import sampling
from ..settings import Word2VecSettings
from .gains import Gains
from .step import Chunk, Step

_MAX_CHUNK_WORK = 800_000_000  # Tokens x window x negatives x dim, so that Ctrl-C never waits long.
_MAX_CHUNK_TOKENS = 100_000
_MOST_JOINED, _FEWEST_STRETCHES = 4, 32


def keep_thresholds(chances: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Each word's chance of surviving, as `sampling.subsample` takes them."""
    return np.asarray(np.concatenate([[1], chances, [0]]) * 2**31).astype(np.uint32)


class Chunks:
    """A chunk depends only on the corpus, the settings, the epoch and its steps; never on threads or machines.

    An epoch takes stretches of the corpus in a shuffled order. Each is `joined` steps of about `length` tokens, which
    many threads can take side by side, and which a few threads take as one chunk, to spend less time in Python.
    """

    def __init__(self, corpus: Selection, settings: Word2VecSettings, gains: Gains | None = None) -> None:
        assert settings.epochs
        assert settings.subsample is not None
        assert settings.min_learning_rate is not None
        self.corpus, self.settings, self.epochs, self._gains = corpus, settings, settings.epochs, gains
        self.step = Step(settings, corpus.counts, corpus.tokens.longest_document)
        if gains:
            self.step.set_gains(gains)
        self.layout = self.step.layout
        self._keep = keep_thresholds(keep_probabilities(corpus.counts, settings.subsample))
        self._rates = settings.learning_rate, settings.min_learning_rate
        total, token_work = len(corpus.tokens), self.step.reach * settings.negatives * max(settings.dim, 100)
        longest = max(1, min(_MAX_CHUNK_TOKENS, _MAX_CHUNK_WORK // token_work))
        # A small corpus gets 128 steps, to share among threads. A huge one gets longer ones, or they wait on the GIL.
        self.length = min(max(total // 128, 500), max(total // 400, 20_000), longest)
        self.joined = max(1, min(_MOST_JOINED, longest // self.length, total // (_FEWEST_STRETCHES * self.length)))
        self._stretches = math.ceil(total / (self.length * self.joined))
        self.steps = self._stretches * self.joined
        self._order = lru_cache(maxsize=2)(self._draw_order)

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunks, (self.corpus, self.settings, self._gains)

    def _draw_order(self, epoch: int) -> tuple[NDArray[np.int64], list[int]]:
        generator = np.random.default_rng([self.settings.seed, epoch + 1])
        return generator.permutation(self._stretches), generator.integers(1 << 62, size=2).tolist()

    def progress(self, epoch: int, step: float) -> float:
        return (epoch * self.steps + step) / (self.epochs * self.steps)

    def _kept(self, start: int, stop: int, seed: int) -> tuple[NDArray[np.int32], int, int]:
        """The chunk's surviving tokens, with enough of its neighbours' that no window is cut short."""
        tokens, reach = self.corpus.tokens, self.step.reach
        margin = 8 * reach + 32
        while True:
            low = max(0, start - margin)
            kept = tokens.read(low, stop + margin)
            count, first, last = sampling.subsample(kept, low, self._keep, seed, start - low, stop - low)
            if (first >= reach or low == 0) and (count - last >= reach or stop + margin >= len(tokens)):
                return kept[:count], first, last
            margin *= 8

    def draw(self, epoch: int, steps: range) -> Chunk:
        """The steps follow each other within one stretch."""
        order, (keep_seed, seed) = self._order(epoch)
        turn, part = divmod(steps.start, self.joined)
        place = int(order[turn]) * self.joined + part
        start, stop = (len(self.corpus.tokens) * end // self.steps for end in (place, place + len(steps)))
        rate = self._rates[0] + (self._rates[1] - self._rates[0]) * self.progress(epoch, steps.start)
        # Each word takes an epoch's weight decay at once, when a stretch begins. So the cost does not grow with tokens.
        has_decay = self.settings.weight_decay and not part
        shrunk = range(turn, self.layout.words if has_decay else 0, self._stretches)
        chunk = self.step.prepare(*self._kept(start, stop, keep_seed), seed + steps.start, rate, shrunk)
        return chunk._replace(steps=len(steps))
