"""Weight decay, which pulls vectors towards their mean."""

from typing import NamedTuple

from . import simd
from .jit import Array, in_place_kernel


class Decay(NamedTuple):
    """Rows of one kind whose turn it is to shrink, and what each multiplies the learning rate by."""

    rows: Array
    gains: Array


@in_place_kernel
def shrink(table: Array, rows: Array, gains: Array, pull: float, mean: Array) -> None:
    """Descend on pull * |row - mean|**2 / 2, by the implicit step, which no pull can carry past the mean.

    `mean` comes as zeros. All words need the mean, to say that most pairs never meet, so it is not pulled at.
    """
    for k in range(len(rows)):
        simd.add_scaled(mean, mean, 1 / len(rows), table[rows[k]])
    for k in range(len(rows)):
        row, share = table[rows[k]], pull * gains[k] / (1 + pull * gains[k])
        simd.add_scaled(row, row, -share, row)
        simd.add_scaled(row, row, share, mean)
