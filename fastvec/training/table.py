"""The table that training works on."""

import math

import numpy as np

from .._base.machine import require_memory
from ..kernels.layout import Layout, context_row, input_row, node_row
from .rows import Rows, aligned_rows, blocks, padded


class WordTable:
    """`rows` is what kernels see: the `layout`'s rows, then spare ones. The other members are unpadded views of it.

    `columns` makes rows wider than `dim`, for what else a method keeps in them.
    """

    def __init__(self, layout: Layout, dim: int, spare_rows: int = 0, columns: int = 0) -> None:
        # The final vectors take one more row a word.
        size = 4 * (layout.size + spare_rows + layout.words) * padded(columns or dim)
        what = f"tables of {layout.words:,} words by {dim:,} dimensions"
        require_memory(size, what, "lower dim, raise min_count or set max_vocab")
        self.layout, self.rows = layout, aligned_rows(layout.size + spare_rows, columns or dim)
        self.vectors: Rows = self.rows[: layout.size, :dim]
        self.positions = self.vectors[: layout.positions]
        self.inputs, self.contexts, self.nodes = (
            self.vectors[layout.every(row(layout, 0))] for row in (input_row, context_row, node_row)
        )
        self.positions[:] = 1


def randomise(rows: Rows, seed: int, scale: float = 1) -> None:
    """At a `scale` of 1 it is wider than word2vec.c's 0.5 / dim, which spends long moving away from zero."""
    bound, generator = scale * min(0.1, 0.8 / math.sqrt(rows.shape[1])), np.random.default_rng(seed)
    for block in blocks(rows):
        rows[block] = (generator.random(rows[block].shape, np.float32) - 0.5) * (2 * bound)
