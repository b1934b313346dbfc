"""Pointwise mutual information of a co-occurrence matrix."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from .bands import Band
from .checks import real_number


def pmi_bands(
    bands: Iterable[Band], sums: NDArray[np.float64], shift: float, smoothing: float, positive: bool
) -> Iterator[Band]:
    """ln X_ij - ln X_i - ln p(j) - ln shift, with p(j) in proportion to X_j ** smoothing. `sums` has each X_i."""
    if real_number("shift", shift) <= 0:
        raise ValueError(f"shift must be above 0, not {shift}")
    logs = np.log(np.maximum(sums, np.finfo(float).tiny))
    of_word = logs + math.log(shift)
    of_context = real_number("smoothing", smoothing, 0, 1) * logs - np.log(np.sum(sums**smoothing, where=sums > 0))
    for band in bands:
        pmi = (
            np.log(band.values)
            - of_word[band.first : band.stop].repeat(np.diff(band.indptr))
            - of_context[band.columns]
        )
        if positive:
            kept = np.flatnonzero(pmi > 0)
            yield Band(band.first, kept.searchsorted(band.indptr), band.columns[kept], pmi[kept])
        else:
            yield band._replace(values=pmi)
