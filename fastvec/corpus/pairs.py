"""Counting pairs of words in bounded memory, with one pass over the corpus.

The corpus is counted a piece at a time. If there are several pieces, their matrices wait on disk and are added up.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.parallel import ordered_map
from .bands import Band, Spool, band_spans, summed
from .tokens import END, Tokens

PIECE_TOKENS = 1 << 25  # Each takes 8 bytes. Smaller pieces share more cells, which costs time and disk.
SPOOLS_A_SUM = 16  # This many matrices are added into one. More would save a little time, and take more disk.
_BLOCK_TOKENS = 1 << 20


class _Piece(NamedTuple):
    """tokens[start:stop] are the words to count. The tokens around them are only their contexts."""

    tokens: NDArray[np.int32]
    start: int
    stop: int
    is_last: bool


def _pieces(tokens: Tokens, size: int, reach: int, rare_ends_window: bool) -> Iterator[_Piece]:
    """Pieces of about equal length, without the words from `size` on. Each overwrites the one before it."""
    from ..kernels.cooccurrence import keep_known

    count = math.ceil(len(tokens) / PIECE_TOKENS)
    block_size = min(_BLOCK_TOKENS, PIECE_TOKENS, len(tokens))
    blocks, blocks_a_piece = tokens.blocks(block_size), math.ceil(len(tokens) / (count * block_size))
    kept = np.empty(blocks_a_piece * block_size + 2 * reach + 2, np.int32)
    kept[0] = END
    start = length = 1
    for number in range(1, count + 1):
        for block in islice(blocks, blocks_a_piece):
            length += keep_known(block, size, rare_ends_window, kept[length:])
        kept[length] = END
        # The last words wait for the contexts that follow them, and take those before them along to the next piece.
        stop = length if number == count else max(start, length - reach)
        yield _Piece(kept[: length + 1], start, stop, number == count)
        dropped = max(0, stop - reach - 1)
        kept[1 : length - dropped] = kept[1 + dropped : length]
        start, length = stop - dropped, length - dropped


def count_bands(
    tokens: Tokens,
    counts: NDArray[np.int64],
    weights: NDArray[np.float64],
    threads: int,
    *,
    successors: bool = False,
    advance: Callable[[int], object] = lambda _: None,
) -> Iterator[Band]:
    """Count the words that have `counts`, as if rarer ones were absent. A word given a count of 0 gets an empty row.

    The counts need not be those of the tokens. With `successors`, count only the words that follow, and let a rare word
    stand between two others. `advance` is told of each further number of tokens that have been counted.
    """
    from ..kernels import cooccurrence as kernels

    size, wanted = len(counts), counts > 0

    def count_piece(piece: _Piece) -> Iterator[Band]:
        starts, positions = kernels.index_positions(piece.tokens, piece.start, piece.stop, wanted)
        pairs = np.diff(starts) * len(weights) * (1 if successors else 2)

        def count_band(span: tuple[int, int]) -> Band:
            first, stop = span
            room = int(np.minimum(pairs[first:stop], size).sum())
            rows = starts[first : stop + 1]
            return Band(first, *kernels.count_rows(piece.tokens, rows, positions, weights, not successors, size, room))

        for band in ordered_map(count_band, band_spans(pairs), threads):
            advance(int(starts[band.stop] - starts[band.first]))
            yield band

    pieces = _pieces(tokens, size, len(weights), successors)
    if len(tokens) <= PIECE_TOKENS:
        yield from count_piece(next(pieces))
        return
    spools: list[Spool] = []
    try:
        for done, piece in enumerate(pieces, 1):
            spools.append(Spool(count_piece(piece), size))
            # Like a carry in arithmetic: 16 pieces become one sum, 16 such sums become one, and so on.
            while done % SPOOLS_A_SUM == 0 and not piece.is_last:
                spools.append(Spool(summed(spools[-SPOOLS_A_SUM:], threads), size))
                for _ in range(SPOOLS_A_SUM):
                    spools.pop(-2).close()
                done //= SPOOLS_A_SUM
        yield from summed(spools, threads)
    finally:
        for spool in spools:
            spool.close()
