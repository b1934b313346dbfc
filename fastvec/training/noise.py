"""How many noise words a step takes, and the table that they are drawn from."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..kernels.tiles import BATCH
from ..settings import Word2VecSettings
from .windows import Band

# How many of one centre's negative terms a noise word stands for at most, in a small vocabulary and in a large one.
# The higher number is about a fifth faster, but in a large vocabulary it would cost some 0.02 on analogies.
TERMS_A_NOISE_WORD = {"skipgram": (4.0, 2.6), "cbow": (1.25, 0.42), "positions": (1.25, 0.7)}
_LARGE_VOCABULARY = 30_000


def alias_table(shares: NDArray[np.float64], items: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Walker's table, from which `draw_noise` draws each of `items` with its share of the chance.

    Every item has a slot of size 1. In turn, the heavy items fill up the light ones' slots. One that has thereby given
    more than it can spare is light itself, and the next heavy item fills up its slot.
    """
    kept = shares * len(shares)
    is_heavy = kept >= min(1, kept.max())  # Rounding can leave equal shares all just below 1.
    light, heavy = np.flatnonzero(~is_heavy), np.flatnonzero(is_heavy)
    given, spare = np.cumsum(np.append(0, 1 - kept[light])), np.cumsum(kept[heavy] - 1)
    aliases = np.empty_like(items)
    aliases[light] = items[heavy.take(spare.searchsorted(given[:-1], "right"), mode="clip")]
    aliases[heavy] = items[np.append(heavy[1:], heavy[-1])]
    kept[heavy] = 1 + spare - given.take(given.searchsorted(spare), mode="clip")
    return np.column_stack([items, aliases, np.clip(kept * 2**32, 0, 2**32 - 1)]).astype(np.uint32)


class NoisePlan(NamedTuple):
    """A step that predicts n words takes size[n] noise words. A batch's windows cover up to `span` tokens."""

    size: NDArray[np.int64]
    batch: int
    span: int
    is_cbow: bool

    @classmethod
    def of(cls, settings: Word2VecSettings, band: Band, most_words: int, vocabulary: int) -> Self:
        words, is_cbow = np.arange(most_words + 1), settings.method == "cbow"
        span = len(band.weights)
        if not settings.share_negatives:
            # One of the words of a whole window is the centre itself, which needs no noise.
            size = settings.negatives * np.maximum(words - (span <= most_words and settings.side == "both"), 1)
            return cls(size, 1, span, is_cbow)
        heaviest = np.array([band.heaviest(count) for count in words.tolist()])
        terms = settings.negatives * (np.ones(len(words)) if is_cbow else heaviest)
        kind = "positions" if settings.has_positions else settings.method
        terms_each = TERMS_A_NOISE_WORD[kind][vocabulary >= _LARGE_VOCABULARY]
        wanted = np.maximum(np.ceil(terms / terms_each - 1e-9), 1).astype(np.int64)
        size = wanted + -(words + wanted) % BATCH  # Targets are scored a whole tile at a time, so filling it is free.
        return cls(size, BATCH, span, is_cbow)

    def draws(self, centres: int, document_length: float) -> int:
        """About how many noise words these centres use up. If it is too few, some serve twice."""
        most = len(self.size) - 1
        words = self.batch if self.is_cbow else min(self.span, math.ceil(2 * document_length) + self.batch)
        steps = math.ceil(words / most)
        return 1 + math.ceil(centres / self.batch * steps * int(self.size[math.ceil(words / steps)]))
