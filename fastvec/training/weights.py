"""The table that training works on. Word w has its input vector in row 2 w and its context vector in row 2 w + 1."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.machine import require_memory
from ..kernels.llvm import WIDTH
from ..settings import DescentSettings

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


def new_table(
    words: int, settings: DescentSettings, spare_rows: int = 0, columns: int = 0, random_contexts: bool = False
) -> Rows:
    dim = settings.dim
    what = f"tables of {words:,} words by {dim:,} dimensions"
    require_memory(4 * (3 * words + spare_rows) * padded(dim), what, "lower dim, raise min_count or set max_vocab")
    table = aligned_rows(2 * words + spare_rows, columns or dim)
    random = table[: 2 * words : 1 if random_contexts else 2, :dim]
    # Wider than word2vec.c's 0.5 / dim, which spends much of the first epoch moving away from zero.
    bound, generator = min(0.1, 0.8 / math.sqrt(dim)), np.random.default_rng(settings.seed)
    for block in blocks(random):
        random[block] = (generator.random(random[block].shape, np.float32) - 0.5) * (2 * bound)
    return table


def combine(inputs: Rows, contexts: Rows, how: str) -> Rows:
    if how == "concat":
        return np.hstack([inputs, contexts])
    return inputs + contexts if how == "sum" else inputs if how == "input" else contexts


def final_vectors(inputs: Rows, contexts: Rows, how: str, subtract_mean: bool, out: Rows | None = None) -> Rows:
    if out is None:
        out = np.empty((len(inputs), inputs.shape[1] * (2 if how == "concat" else 1)), np.float32)
    for block in blocks(out):
        out[block] = combine(inputs[block], contexts[block], how)
    if subtract_mean:
        out -= out.mean(axis=0, dtype=np.float64).astype(np.float32)
    return out
