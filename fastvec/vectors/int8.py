"""Scalar quantisation: a matrix of int8 codes with a scale for each row, as compact files and the explorer hold it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import row_slices
from .._base.linalg import norms
from .._base.threads import ordered_map

LARGEST_CODE = 127
LARGEST_SCALE = 1.5  # Of a row's root mean square. It leaves under two bits a number, but never a row of zeros.
_SMALLEST_SCALE = np.finfo(np.float32).smallest_subnormal
_JOB_VALUES = 1 << 24  # What a thread takes at a time.
# The kernel is several times as fast as NumPy, but Numba takes as long to load as NumPy does for this many values.
_VALUES_BY_NUMPY = 1 << 28


class Int8Matrix:
    """Row r is scales[r] * codes[r]. It is a `neighbours.Storage`."""

    def __init__(self, codes: Any, scales: NDArray[np.float32]) -> None:
        self.codes = codes
        self.scales = scales
        self.shape = tuple(codes.shape)
        self._multiplied = 0

    @classmethod
    def of(cls, matrix: Any) -> "Int8Matrix":
        finest = Quantiser(matrix).finest()
        codes = np.empty(finest.shape, np.int8)
        for rows in row_slices(codes):
            codes[rows] = finest.codes[rows]
        return cls(codes, finest.scales)

    def __len__(self) -> int:
        return len(self.scales)

    def __getitem__(self, rows: Any, /) -> NDArray[np.float32]:
        return np.asarray(self.codes[rows] * self.scales[rows][..., None])

    def part(self, rows: Any) -> "Int8Matrix":
        return Int8Matrix(self.codes[rows], self.scales[rows])

    def _each_row(self, job: Callable[[Any, Any, Any], None]) -> NDArray[np.float32]:
        """`job` takes some rows' codes and scales, and fills in a number for each."""
        codes = self.codes[:]
        out = np.empty(len(self), np.float32)
        parts = row_slices(codes, _JOB_VALUES)
        list(ordered_map(lambda part: job(codes[part], self.scales[part], out[part]), parts))
        return out

    def lengths(self) -> NDArray[np.float64]:
        return np.asarray(np.sqrt(self._each_row(_add_squares), dtype=np.float64) * self.scales)

    def at_unit_length(self) -> "Int8Matrix":
        """With the scales that give each row the length 1, unless it is zeros."""
        lengths = np.sqrt(self._each_row(_add_squares))
        return Int8Matrix(self.codes, np.asarray((lengths > 0) / np.maximum(lengths, 1), np.float32))

    def __matmul__(self, vector: NDArray[np.float32], /) -> NDArray[np.float32]:
        vector = np.array(vector, np.float32)
        if self._multiplied < _VALUES_BY_NUMPY:
            self._multiplied += len(self) * len(vector)
            return self._each_row(partial(_multiply, vector))
        from ..kernels.products import int8_times_vector

        return self._each_row(lambda codes, scales, out: int8_times_vector(codes, scales, vector, out))


def _add_squares(codes: NDArray[np.int8], _: Any, out: NDArray[np.float32]) -> None:
    np.einsum("ij,ij->i", codes, codes, dtype=np.float32, out=out)


def _multiply(vector: NDArray[np.float32], codes: NDArray[np.int8], scales: Any, out: NDArray[np.float32]) -> None:
    for block in row_slices(codes):
        np.matmul(codes[block].astype(np.float32), vector, out=out[block])
    out *= scales


class _LazyCodes:
    """Some rows of a matrix in units of their scales. They are rounded as they are written, and never all held."""

    dtype = np.dtype(np.int8)

    def __init__(self, matrix: Any, rows: NDArray[np.int64] | None, scales: NDArray[np.float32]) -> None:
        self._matrix = matrix
        self._rows = rows
        self._scales = scales
        self.shape = len(scales), matrix.shape[1]

    def __len__(self) -> int:
        return len(self._scales)

    def __getitem__(self, part: slice) -> NDArray[np.int8]:
        units = self._matrix[part if self._rows is None else self._rows[part]] / self._scales[part, None]
        return np.asarray(np.rint(units, out=units).clip(-LARGEST_CODE, LARGEST_CODE, out=units), np.int8)


class Quantiser:
    """Quantises one matrix at any scales. `rms` has each row's root mean square."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self._least = np.empty(len(matrix), np.float32)
        self.rms = np.empty(len(matrix), np.float32)
        for block in row_slices(matrix):
            rows = matrix[block]
            self._least[block] = np.maximum(np.abs(rows).max(axis=1) / LARGEST_CODE, _SMALLEST_SCALE)
            self.rms[block] = norms(rows) / np.sqrt(rows.shape[1])

    def finest(self) -> Int8Matrix:
        """With the least scales that keep the codes within a byte."""
        return Int8Matrix(_LazyCodes(self.matrix, None, self._least), self._least)

    def with_scales(self, wanted: NDArray[Any], rows: NDArray[np.int64] | None = None) -> Int8Matrix:
        """All the rows or some, with scales as near to the `wanted` ones as they may be."""
        chosen = slice(None) if rows is None else rows
        scales = np.minimum(wanted, LARGEST_SCALE * self.rms[chosen], dtype=np.float32)
        # Rounded up to four bits of mantissa, the scales themselves take about a byte each.
        bits = np.maximum(scales, self._least[chosen], out=scales).view(np.uint32)
        np.bitwise_and(bits + 0x7FFFF, np.uint32(0xFFF80000), out=bits)
        return Int8Matrix(_LazyCodes(self.matrix, rows, scales), scales)

    def at(self, coarseness: float, rows: NDArray[np.int64] | None = None) -> Int8Matrix:
        return self.with_scales(coarseness * (self.rms if rows is None else self.rms[rows]), rows)
