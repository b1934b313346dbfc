"""Matrices in the form that kernels need: float32, aligned to cache lines, and padded to whole registers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..kernels.llvm import WIDTH

Rows: TypeAlias = NDArray[np.float32]

_CACHE_LINE = 64
_BLOCK_VALUES = 1 << 18


def padded(dim: int) -> int:
    """Rows are filled up with zeros to a whole number of registers."""
    return -(-dim // WIDTH) * WIDTH


def aligned_rows(count: int, dim: int, zeroed: bool = True) -> Rows:
    size = count * padded(dim)
    raw = (np.zeros if zeroed else np.empty)(size + _CACHE_LINE, np.float32)
    start = -raw.ctypes.data % _CACHE_LINE // 4
    return raw[start : start + size].reshape(count, padded(dim))


def blocks(matrix: Rows) -> list[slice]:
    """Slices of rows, small enough that temporary copies of them do not count."""
    step = max(1, _BLOCK_VALUES // matrix.shape[1])
    return [slice(start, start + step) for start in range(0, len(matrix), step)]
