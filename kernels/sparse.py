"""A sparse matrix times a dense one."""

from . import simd
from .jit import Array, in_place_kernel
from .llvm import GROUP


@in_place_kernel
def multiply(indptr: Array, columns: Array, values: Array, dense: Array, product: Array, first: int) -> None:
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
