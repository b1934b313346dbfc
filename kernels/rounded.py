"""Products with a matrix whose row r is scales[r] * codes[r], for int8 codes."""

import numpy as np

from . import simd
from .jit import Array, summing_kernel


@summing_kernel
def multiply(codes: Array, scales: Array, vector: Array, out: Array) -> None:
    """out[r] is row r's dot product with `vector`. Four rows share each load of it, and hide each other's latency."""
    last = len(codes) - 1
    for a in range(0, len(codes), 4):
        b = simd.imin(a + 1, last)
        c = simd.imin(a + 2, last)
        d = simd.imin(a + 3, last)
        row_a = codes[a]
        row_b = codes[b]
        row_c = codes[c]
        row_d = codes[d]
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for column in range(len(vector)):
            sum_a += np.float32(row_a[column]) * vector[column]
            sum_b += np.float32(row_b[column]) * vector[column]
            sum_c += np.float32(row_c[column]) * vector[column]
            sum_d += np.float32(row_d[column]) * vector[column]
        out[d] = scales[d] * sum_d
        out[c] = scales[c] * sum_c
        out[b] = scales[b] * sum_b
        out[a] = scales[a] * sum_a
