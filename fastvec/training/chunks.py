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


def keep_thresholds(chances: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Each word's chance of surviving, as `sampling.subsample` takes them."""
    return np.asarray(np.concatenate([[1], chances, [0]]) * 2**31).astype(np.uint32)


class Chunks:
    """A chunk depends only on the corpus, the settings, the epoch and its step; never on threads or machines."""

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
        length = len(corpus.tokens)
        # A small corpus gets 128 chunks, to mix it well. A huge one gets longer chunks, or threads wait on the GIL.
        usual = min(max(length // 400, 20_000), 100_000)
        wanted = min(max(length // 128, 500), usual)
        token_work = self.step.reach * settings.negatives * max(settings.dim, 100)
        self.length = max(1, min(wanted, _MAX_CHUNK_WORK // token_work))
        self.steps = math.ceil(length / self.length)
        self._order = lru_cache(maxsize=2)(self._draw_order)

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunks, (self.corpus, self.settings, self._gains)

    def _draw_order(self, epoch: int) -> tuple[NDArray[np.int64], list[int]]:
        generator = np.random.default_rng([self.settings.seed, epoch + 1])
        return generator.permutation(self.steps), generator.integers(1 << 62, size=2).tolist()

    def progress(self, epoch: int, step: float) -> float:
        return (epoch * self.steps + step) / (self.epochs * self.steps)

    def _kept(self, start: int, seed: int) -> tuple[NDArray[np.int32], int, int]:
        """The chunk's surviving tokens, with enough of its neighbours' that no window is cut short."""
        tokens, stop, reach = self.corpus.tokens, start + self.length, self.step.reach
        margin = 8 * reach + 32
        while True:
            low = max(0, start - margin)
            kept = tokens.read(low, stop + margin)
            count, first, last = sampling.subsample(kept, low, self._keep, seed, start - low, stop - low)
            if (first >= reach or low == 0) and (count - last >= reach or stop + margin >= len(tokens)):
                return kept[:count], first, last
            margin *= 8

    def draw(self, epoch: int, step: int) -> Chunk:
        order, (keep_seed, seed) = self._order(epoch)
        rate = self._rates[0] + (self._rates[1] - self._rates[0]) * self.progress(epoch, step)
        return self.step.prepare(*self._kept(int(order[step]) * self.length, keep_seed), seed + step, rate)
