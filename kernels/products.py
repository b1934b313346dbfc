"""Products that BLAS lacks: with int8 codes, and with a CSR matrix."""

import numpy as np

from . import simd
from .jit import Array, in_place_kernel, summing_kernel
from .llvm import GROUP


@summing_kernel
def int8_times_vector(codes: Array, scales: Array, vector: Array, out: Array) -> None:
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


@in_place_kernel
def csr_times_dense(indptr: Array, columns: Array, values: Array, dense: Array, product: Array, first: int) -> None:
    """The columns of `product` from `first` on = the CSR rows that `indptr` spans, times `dense`."""
    for row in range(len(product)):
        total = product[row][first : first + dense.shape[1]]
        start = indptr[row]
        stop = indptr[row + 1]
        total[:] = 0
        grouped = stop - (stop - start) % GROUP
        for k in range(start, grouped, GROUP):
            simd.collect(dense, columns, values, k, GROUP, total, total)
        for k in range(grouped, stop):
            simd.add_scaled(total, total, values[k], dense[columns[k]])
