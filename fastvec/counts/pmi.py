"""Pointwise mutual information of a co-occurrence matrix."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import real_number
from ..corpus.bands import Band
from .cells import MemoryCells, to_csr


def _pmi_bands(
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


def pmi_matrix(
    cells: MemoryCells, shift: float, smoothing: float, positive: bool, dtype: type[np.floating[Any]]
) -> Any:
    sums = cells.matrix().sum(axis=1)
    bands, cell_bytes = _pmi_bands(cells.bands(), sums, shift, smoothing, positive), 24  # The counts and their PMI.
    return to_csr(bands, len(sums), cells.room(cell_bytes), dtype, cell_bytes)
