"""Products with a matrix whose row r is steps[r] * codes[r], for codes of one byte."""

import numpy as np

from . import simd
from .jit import Array, summing_kernel


@summing_kernel
def multiply(codes: Array, steps: Array, vector: Array, out: Array) -> None:
    """out[r] is row r's dot product with `vector`. Four rows share each load of it, and hide each other's latency."""
    last = len(codes) - 1
    for a in range(0, len(codes), 4):
        b, c, d = simd.least(a + 1, last), simd.least(a + 2, last), simd.least(a + 3, last)
        row_a, row_b, row_c, row_d = codes[a], codes[b], codes[c], codes[d]
        sum_a = sum_b = sum_c = sum_d = np.float32(0)
        for column in range(len(vector)):
            sum_a += np.float32(row_a[column]) * vector[column]
            sum_b += np.float32(row_b[column]) * vector[column]
            sum_c += np.float32(row_c[column]) * vector[column]
            sum_d += np.float32(row_d[column]) * vector[column]
        out[d], out[c], out[b], out[a] = steps[d] * sum_d, steps[c] * sum_c, steps[b] * sum_b, steps[a] * sum_a
