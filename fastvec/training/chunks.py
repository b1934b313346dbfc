"""Cutting an epoch of skip-gram or CBOW into chunks, and making each one's random choices."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus import Corpus
from ..corpus.frequencies import keep_probabilities, noise_shares
from ..kernels import sampling, word2vec
from ..kernels.llvm import GROUP
from ..kernels.word2vec import MAX_CONTEXTS, MAX_TERMS
from ..settings import Word2VecSettings

TERMS_A_NOISE_WORD = 4  # At most, in one step. A smaller pool is faster and scores lower on analogies.
TERMS_A_DRAW = {"skipgram": 15, "cbow": 2}  # Over all the steps that reuse a noise word while it is in cache.
_MAX_CHUNK_WORK = 800_000_000  # Tokens x window x negatives x dim, so that Ctrl-C never waits long.


class Chunk(NamedTuple):
    windows: sampling.Windows
    noise: NDArray[np.uint32]
    rate: float


def noise_pools(settings: Word2VecSettings) -> word2vec.Pools:
    most = 1 if settings.method == "cbow" else max(1, min(MAX_CONTEXTS, MAX_TERMS // settings.negatives))
    positives = np.arange(most + 1)
    terms = positives * settings.negatives
    if not settings.share_negatives:
        return word2vec.Pools(settings.negatives, terms, terms)
    # Targets are scored a whole group at a time, so a pool grows to fill its last group at no cost.
    targets = -(-(positives + -(-terms // TERMS_A_NOISE_WORD)) // GROUP) * GROUP
    # CBOW has few terms, so it pays to have no more noise words than that. Rows are worked on in pairs.
    size = np.minimum(targets - positives, terms | 1) if settings.method == "cbow" else targets - positives
    return word2vec.Pools(settings.negatives, size, np.minimum(size, -(-terms // TERMS_A_DRAW[settings.method])))


class Chunks:
    """A chunk depends only on the corpus, the settings, the epoch and its step; never on threads or machines."""

    def __init__(self, corpus: Corpus, settings: Word2VecSettings) -> None:
        assert settings.epochs
        assert settings.subsample is not None
        assert settings.min_learning_rate is not None
        self.corpus, self.settings, self.epochs = corpus, settings, settings.epochs
        counts = corpus.counts[: len(corpus.vocabulary.frequent(settings.min_count, settings.max_vocab))]
        self.words, self.pools = len(counts), noise_pools(settings)
        self.kernel = word2vec.cbow if settings.method == "cbow" else word2vec.skipgram
        self._keep = (np.concatenate([[1], keep_probabilities(counts, settings.subsample), [0]]) * 2**31).astype(
            np.uint32
        )
        self._alias = sampling.alias_table(noise_shares(counts, settings.noise_exponent) * len(counts))
        self._rates = settings.learning_rate, settings.min_learning_rate
        self._reach = min(settings.window, corpus.tokens.longest_document)
        length = len(corpus.tokens)
        # A small corpus gets 128 chunks, to mix it well. A huge one gets longer chunks, or threads wait on the GIL.
        usual = min(max(length // 10_000, 20_000), 100_000)
        wanted = min(max(length // 128, 500), usual)
        self.length = max(
            1, min(wanted, _MAX_CHUNK_WORK // (self._reach * settings.negatives * max(settings.dim, 100)))
        )
        self.steps = math.ceil(length / self.length)
        self._order = lru_cache(maxsize=2)(self._draw_order)

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunks, (self.corpus, self.settings)

    def _draw_order(self, epoch: int) -> tuple[NDArray[np.int64], list[int]]:
        generator = np.random.default_rng([self.settings.seed, epoch + 1])
        return generator.permutation(self.steps), generator.integers(1 << 62, size=3).tolist()

    def progress(self, epoch: int, step: float) -> float:
        return (epoch * self.steps + step) / (self.epochs * self.steps)

    def _kept(self, start: int, seed: int) -> tuple[NDArray[np.int32], int, int]:
        """The chunk's surviving tokens, with enough of its neighbours' that no window is cut short."""
        tokens, stop, margin = self.corpus.tokens, start + self.length, 8 * self._reach + 32
        while True:
            low = max(0, start - margin)
            kept, first, last = sampling.subsample(
                tokens.read(low, stop + margin), low, self._keep, seed, start - low, stop - low
            )
            if (first >= self._reach or low == 0) and (len(kept) - last >= self._reach or stop + margin >= len(tokens)):
                return kept, first, last
            margin *= 8

    def draw(self, epoch: int, step: int) -> Chunk:
        order, (keep_seed, window_seed, noise_seed) = self._order(epoch)
        settings, start = self.settings, int(order[step]) * self.length
        windows = sampling.draw_windows(
            *self._kept(start, keep_seed), settings.window, settings.shrink_window, window_seed + step
        )
        needed = word2vec.noise_needed(windows, self.pools, settings.method == "cbow")
        rate = self._rates[0] + (self._rates[1] - self._rates[0]) * self.progress(epoch, step)
        return Chunk(windows, sampling.draw_noise(self._alias, needed, noise_seed + step), rate)
