"""A sparse matrix times a dense one."""

from . import simd
from .jit import Array, inner, kernel
from .llvm import GROUP


@inner
def _multiply(indptr: Array, columns: Array, values: Array, dense: Array, product: Array) -> None:
    last = indptr[-1] - 1
    for row in range(len(product)):
        total, start, stop = product[row], indptr[row], indptr[row + 1]
        total[:] = 0
        grouped = stop - (stop - start) % GROUP
        for k in range(start, grouped, GROUP):
            for ahead in range(k + GROUP, k + 2 * GROUP):
                simd.prefetch_item(dense[columns[min(ahead, last)]], 0)
            simd.collect(dense, columns, values, k, GROUP, total, total)
        for k in range(grouped, stop):
            simd.add_scaled(total, total, values[k], dense[columns[k]])


@kernel
def multiply(indptr: Array, columns: Array, values: Array, dense: Array, product: Array) -> None:
    """product = the CSR rows that `indptr` spans, times `dense`."""
    _multiply(indptr, columns, values, dense, product)
