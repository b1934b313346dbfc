"""Which row of the training table holds what.

Rows are in order of how often training touches them, so the busiest are always the first. Position weights come
first, if there are any. Then each word has a few rows side by side: its input vector, its context vector and, when
both losses are trained at once, one node of the Huffman tree. With that loss alone, a node takes the context's row.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable


class Layout(NamedTuple):
    words: int
    positions: int = 0
    rows_per_word: int = 2

    @property
    def size(self) -> int:
        return int(input_row(self, self.words))

    def every(self, first_row: int) -> slice:
        """The rows that are for each word what `first_row` is for the first."""
        return slice(first_row, self.size, self.rows_per_word)


@register_jitable  # type: ignore[untyped-decorator]
def input_row(layout: Layout, word: Any) -> Any:
    return layout.positions + layout.rows_per_word * word


@register_jitable  # type: ignore[untyped-decorator]
def context_row(layout: Layout, word: Any) -> Any:
    return layout.positions + layout.rows_per_word * word + 1


def node_row(layout: Layout, node: Any) -> Any:
    return input_row(layout, node + 1) - 1


@register_jitable  # type: ignore[untyped-decorator]
def is_input_row(layout: Layout, row: Any) -> Any:
    return (row >= layout.positions) & ((row - layout.positions) % layout.rows_per_word == 0)
