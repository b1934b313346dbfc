"""What each token near a batch of centres weighs for each of them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.tiles import BATCH
from ..settings import Word2VecSettings


class Band(NamedTuple):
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
        """The length of the fewest even parts of the band that no centre finds heavier than `most_weight`."""
        longest = max(tokens for tokens in range(1, 33) if tokens == 1 or self.heaviest(tokens) <= most_weight + 1e-9)
        return math.ceil(len(self.weights) / math.ceil(len(self.weights) / longest))


def window_band(settings: Word2VecSettings, reach: int, alone: bool) -> Band:
    """With `alone`, a batch is one centre, whose window the caller shrinks at random."""
    places = np.arange(-reach, reach + (1 if alone else BATCH))
    offsets = places[:, None] - np.arange(BATCH)
    distances = np.abs(offsets)
    on_side = {"both": offsets != 0, "left": offsets < 0, "right": offsets > 0}[settings.side]
    weights = np.asarray(on_side & (distances <= reach), np.float64)
    if settings.shrink_window and not alone:
        # A window of random size reaches a token with this chance.
        chances = (settings.window - np.arange(reach + BATCH)) / settings.window
        if settings.method == "cbow" and not settings.has_positions:
            # A small window gives each of its contexts a large share of the mean: in all, the sum of 1 / size.
            chances = np.pad(np.cumsum(1 / np.arange(reach, 0, -1))[::-1], (0, BATCH)) * (reach + 1) / (2 * reach)
        weights *= chances[np.maximum(distances - 1, 0)]
        # The outermost tokens are in few of the batch's windows, and weigh little there. Leaving them out saves much
        # work. The centres that still meet a token at such a distance stand in for the others, so the mean is kept.
        trim = min(BATCH, reach) - 1 if reach == settings.window else 0
        weights *= BATCH / np.clip(reach - trim + BATCH - distances, 1, BATCH)
        weights[:trim] = weights[len(weights) - trim :] = 0
    used = np.flatnonzero(weights.any(axis=1))
    return Band(int(places[used[0]]), weights[used[0] : used[-1] + 1])
