"""How far each word's distance stands above those that chance gave it, and whether that is significant."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

FALSE_DISCOVERY_RATE = 0.05
_BAND = 300  # Distances in a band of like frequency, at least. Fewer would follow the trend closer, and more noisily.
_MOST_BANDS = 40
_BAND_WEIGHT = 10  # A word's own spread is steadied as if by this many more runs that gave its band's spread.
_TAIL = 0.05


class Distances(NamedTuple):
    """For each run and word, the logarithms of the distance and of the count behind it; NaN where there is none."""

    values: Floats
    counts: Floats


def _trend(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The mean count and the mean value in each band of like counts, for `np.interp`."""
    known = ~np.isnan(values)
    values, counts = values[known], counts[known]
    bands = int(np.clip(len(values) // _BAND, 1, _MOST_BANDS))
    edges = np.quantile(counts, np.linspace(0, 1, bands + 1)[1:-1])
    _, band, sizes = np.unique(edges.searchsorted(counts), return_inverse=True, return_counts=True)
    return np.bincount(band, counts) / sizes, np.bincount(band, values) / sizes


def _of_other_runs(values: Floats) -> tuple[Floats, NDArray[Any]]:
    """For each run and word, the sum and the number of that word's values in the other runs by chance."""
    known, values = ~np.isnan(values), np.nan_to_num(values)
    known[0], values[0] = False, 0
    return values.sum(axis=0) - values, known.sum(axis=0) - known


def standard_scores(distances: Distances) -> Floats:
    """Each distance less what the other runs by chance lead one to expect, in their standard deviations.

    Run 0 is the real one, and the rest are by chance. Scoring those in the same way shows how high luck can reach.
    """
    values, counts = distances
    above_trend = values - np.interp(counts, *_trend(values[1:], counts[1:]))
    total, runs = _of_other_runs(above_trend)
    excess = above_trend - total / (runs + 1)  # The extra run draws a word with few of its own towards the trend.
    variance = np.maximum(np.interp(counts, *_trend(excess[1:] ** 2, counts[1:])), 1e-12)
    total, runs = _of_other_runs(excess**2 / variance)
    return np.asarray(excess / np.sqrt(variance * (total + _BAND_WEIGHT) / (runs + _BAND_WEIGHT)))


def p_values(scores: Floats, by_chance: Floats) -> Floats:
    """The share of chance scores that are as high. Few reach the top, so there an exponential tail sets a floor."""
    by_chance = np.sort(by_chance[~np.isnan(by_chance)])
    start = np.quantile(by_chance, 1 - _TAIL)
    scale = max(np.mean(by_chance[by_chance >= start] - start), 1e-9)
    tail = _TAIL * np.exp(-np.maximum(scores - start, 0) / scale)
    return np.asarray(np.maximum(1 - by_chance.searchsorted(scores) / len(by_chance), tail))


def discoveries(p: Floats) -> NDArray[np.bool_]:
    """Benjamini and Hochberg's choice: the k lowest p-values, for the largest k whose own is at most rate * k / n."""
    ordered = np.sort(p)
    passing = ordered[ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(p) + 1) / len(p)]
    return np.asarray(p <= passing.max(initial=-1))
