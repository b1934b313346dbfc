"""A matrix at one byte a number, which is how compact files hold their vectors, on disk and in memory."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.parallel import ordered_map
from .._base.threads import thread_count

LARGEST_CODE = 127
_CACHED_VALUES, _JOB_VALUES = 1 << 17, 1 << 24  # What NumPy decodes at once, and what a thread takes at a time.
# The kernel is several times as fast as NumPy, but Numba takes as long to load as NumPy does for this many values.
_VALUES_BY_NUMPY = 1 << 28


class Rounded:
    """Row r is steps[r] * codes[r], for codes of int8. It is a `neighbours.Storage`."""

    def __init__(self, codes: Any, steps: NDArray[np.float32]) -> None:
        self.codes = codes
        self.steps = steps
        self.shape = tuple(codes.shape)
        self._multiplied = 0

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, rows: Any, /) -> NDArray[np.float32]:
        return np.asarray(self.codes[rows] * self.steps[rows][..., None])

    def part(self, rows: Any) -> "Rounded":
        return Rounded(self.codes[rows], self.steps[rows])

    def _each_row(self, job: Callable[[Any, Any, Any], None]) -> NDArray[np.float32]:
        """`job` takes some rows' codes and steps, and fills in a number for each."""
        codes, out, step = self.codes[:], np.empty(len(self), np.float32), max(1, _JOB_VALUES // self.shape[1])
        parts = [slice(start, start + step) for start in range(0, len(self), step)]
        threads = min(thread_count(), len(parts)) if len(parts) > 1 else 1
        list(ordered_map(lambda part: job(codes[part], self.steps[part], out[part]), parts, threads))
        return out

    def lengths(self) -> NDArray[np.float64]:
        return np.asarray(np.sqrt(self._each_row(_add_squares), dtype=np.float64) * self.steps)

    def at_unit_length(self) -> "Rounded":
        """With the steps that give each row the length 1, unless it is zeros."""
        lengths = np.sqrt(self._each_row(_add_squares))
        return Rounded(self.codes, np.asarray((lengths > 0) / np.maximum(lengths, 1), np.float32))

    def __matmul__(self, vector: NDArray[np.float32], /) -> NDArray[np.float32]:
        vector = np.array(vector, np.float32)
        if self._multiplied < _VALUES_BY_NUMPY:
            self._multiplied += len(self) * len(vector)
            return self._each_row(partial(_multiply, vector))
        from ..kernels.rounded import multiply

        return self._each_row(lambda codes, steps, out: multiply(codes, steps, vector, out))


def _blocks(codes: NDArray[np.int8]) -> list[slice]:
    step = max(1, _CACHED_VALUES // codes.shape[1])
    return [slice(start, start + step) for start in range(0, len(codes), step)]


def _add_squares(codes: NDArray[np.int8], _: Any, out: NDArray[np.float32]) -> None:
    for block in _blocks(codes):
        np.einsum("ij,ij->i", rows := codes[block].astype(np.float32), rows, out=out[block])


def _multiply(vector: NDArray[np.float32], codes: NDArray[np.int8], steps: Any, out: NDArray[np.float32]) -> None:
    for block in _blocks(codes):
        np.matmul(codes[block].astype(np.float32), vector, out=out[block])
    out *= steps
