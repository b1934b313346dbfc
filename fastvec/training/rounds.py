"""Skip-gram and CBOW in rounds: shares of the corpus train on private rows, and then their changes merge.

Nothing races, so a run repeats exactly. The same two steps, on other machines, make a cluster's round.
"""

import math
from collections.abc import Generator, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.parallel import ordered_map
from ..kernels import merging
from ..kernels.layout import Layout
from .chunks import Chunks
from .hogwild import hot_row_count, train_chunks
from .rows import Rows, aligned_rows
from .step import Chunk
from .table import WordTable
from .trainer import Tally

ROUNDS_A_SHARE = 12  # In a whole run, if all were as short as the first.
MOST_LENGTHENING = 4
_LONG_SHARE = 10  # Tokens for each word of the vocabulary.
LOCAL_SHARE_CHUNKS = 15  # At most, so that Ctrl-C is quick and a share's private rows are few.


class Changes(NamedTuple):
    rows: NDArray[np.int64]
    deltas: Rows
    tally: Tally


def train_share(table: Rows, chunks: Chunks, epoch: int, threads: int, steps: range) -> Changes:
    """Train on a compact copy of the rows that these chunks touch. `table` stays as it is."""
    hot, draw = hot_row_count(chunks.step, chunks.length, threads), partial(chunks.draw, epoch)
    # A long share touches nearly every row, so it is not worth drawing its chunks early to learn which.
    is_long = len(steps) * chunks.length > _LONG_SHARE * chunks.layout.words
    drawn = {} if is_long else dict(zip(steps, ordered_map(draw, steps, threads), strict=True))
    needed = np.full(chunks.layout.size, is_long)
    needed[:hot] = True
    for chunk in drawn.values():
        merging.mark(needed, chunk.ids)
    rows, places = np.flatnonzero(needed), np.empty(len(needed), np.uint32)
    private = aligned_rows(len(rows) + threads * hot, table.shape[1], zeroed=False)
    merging.copy_rows(table, rows, private, places)

    def renumbered(step: int) -> Chunk:
        chunk = drawn.pop(step)
        merging.renumber(places, chunk.ids)
        return chunk

    tallies = train_chunks(private, chunks.step, draw if is_long else renumbered, steps, threads, hot)
    tally = reduce(Tally.plus, tallies, Tally())
    changed = merging.keep_changes(table, rows, private)
    return Changes(rows[:changed], private[:changed], tally)


def merge(table: Rows, layout: Layout, shares: Sequence[Changes], threads: int) -> None:
    rows = tuple(np.require(share.rows, requirements=["C", "A", "W"]) for share in shares)
    deltas = tuple(np.require(share.deltas, requirements=["C", "A", "W"]) for share in shares)
    # A plain mean makes frequent context rows calmer than in one run, and input vectors on their own then score lower.
    boldness = min(1 + 3 / len(shares), 1.65)
    # Frequent rows come first and are changed by every share, so the work is cut by where one share's rows lie.
    cuts = [0, *rows[0][:: len(rows[0]) // threads + 1][1:].tolist(), len(table)]
    list(ordered_map(lambda span: merging.merge(table, rows, deltas, layout, boldness, *span), pairwise(cuts), threads))


def plan(chunks: Chunks, epoch: int, step: int, last: int, shares: int, most_chunks: int) -> list[range]:
    """The steps of each share in the round that begins at `step`.

    Shares drift apart as fast as they learn, so rounds are shorter for more shares, and lengthen as the rate falls.
    """
    lengthening = min(1 / (1 - chunks.progress(epoch, step)), MOST_LENGTHENING)
    each = max(1, min(chunks.steps * chunks.epochs / (ROUNDS_A_SHARE * shares**2) * lengthening, most_chunks))
    left = last - step
    stop = step + shares * math.ceil(left / shares / max(1, round(left / shares / each)))  # Even out the epoch's rest.
    return [range(step + share, min(stop, last), shares) for share in range(shares)]


def fixed_shares(chunks: Chunks) -> int:
    """The corpus decides this, not the machine. A long run can afford more shares, and so use more threads."""
    tokens = chunks.corpus.n_tokens * chunks.epochs
    return 4 if tokens < 2e8 else 8 if tokens < 1e9 else 16 if tokens < 4e9 else 32


class Deterministic:
    def __init__(self, chunks: Chunks, threads: int) -> None:
        self._chunks, self._threads = chunks, threads
        self.table = WordTable(chunks.layout, chunks.settings.dim)

    def run(self, epoch: int, first_step: int, stop: int) -> Generator[Tally, None, None]:
        chunks = self._chunks
        train = partial(train_share, self.table.rows, chunks, epoch, 1)
        while first_step < stop:
            shares = plan(chunks, epoch, first_step, stop, fixed_shares(chunks), LOCAL_SHARE_CHUNKS)
            changes = list(ordered_map(train, shares, self._threads, lookahead=len(shares)))
            merge(self.table.rows, chunks.layout, changes, self._threads)
            tally = reduce(Tally.plus, (share.tally for share in changes))
            del changes
            first_step += tally.steps
            yield tally

    def fetch(self) -> None:
        """The table is whole after every round."""

    def edited(self) -> None:
        """Each round copies from the table anew."""
