"""Skip-gram and CBOW in rounds: shares of the corpus train on private rows, and then their changes merge.

Nothing races, so a run repeats exactly.
"""

import math
from collections.abc import Generator, Sequence
from functools import partial, reduce

import numpy as np

from .._base.parallel import ordered_map
from ..kernels import merging
from .changes import Changes, changes_from, merge
from .chunks import Chunks
from .rows import Rows, aligned_rows
from .table import WordTable
from .trainer import Tally

# A run has about this many rounds for each share. More rounds keep the scores nearer a plain run's, and each costs a
# copy and a merge of the rows that it touches.
_ROUNDS_A_SHARE = 12
# Rounds lengthen as the learning rate falls, up to this many times. That saves merges when they matter least.
_MOST_LENGTHENING = 4
_MOST_SHARE_CHUNKS = 15  # A longer share would save copying, but hold more private rows and make Ctrl-C wait.
_LONG_SHARE = 10  # With this many tokens for each word of the vocabulary, a share touches nearly every row.


def share_count(chunks: Chunks) -> int:
    """The corpus decides this, not the machine. A long run can afford more shares, and so use more threads."""
    tokens = chunks.corpus.n_tokens * chunks.epochs
    return 4 if tokens < 2e8 else 8 if tokens < 1e9 else 16 if tokens < 4e9 else 32


def next_round(first: int, stop: int, shares: int, chunks_each: float) -> range:
    """The steps of the first of some equal rounds that together reach `stop`, with about `chunks_each` for a share."""
    left_each = (stop - first) / shares
    rounds = max(1, round(left_each / max(1, chunks_each)))
    return range(first, min(first + shares * math.ceil(left_each / rounds), stop))


def repeatable_round(chunks: Chunks, epoch: int, first: int, stop: int) -> range:
    """Shares drift apart as fast as they learn, so rounds are shorter for more shares and at higher learning rates."""
    shares = share_count(chunks)
    lengthening = min(1 / (1 - chunks.progress(epoch, first)), _MOST_LENGTHENING)
    each = chunks.steps * chunks.epochs / (_ROUNDS_A_SHARE * shares**2) * lengthening
    return next_round(first, stop, shares, min(each, _MOST_SHARE_CHUNKS))


def dealt(steps: range, shares: int) -> list[range]:
    """Deal the steps out like cards, so that all shares have the same learning rates."""
    return [steps[share::shares] for share in range(shares)]


def train_share(table: Rows, chunks: Chunks, epoch: int, steps: range) -> tuple[Changes, Tally]:
    """Train on a compact copy of the rows that these chunks touch. `table` stays as it is."""
    # Learning which rows those are means holding all the chunks at once, which a long share can spare itself.
    copies_all = len(steps) * chunks.length > _LONG_SHARE * chunks.layout.words
    needed, lazily = np.full(len(table), copies_all), (chunks.draw(epoch, range(step, step + 1)) for step in steps)
    early = [] if copies_all else list(lazily)
    for chunk in early:
        merging.mark(needed, chunk.ids)
    rows, places = np.flatnonzero(needed), np.empty(len(needed), np.uint32)
    private = aligned_rows(len(rows), table.shape[1], zeroed=False)
    merging.copy_rows(table, rows, private, places)
    for chunk in early:
        merging.renumber(places, chunk.ids)
    tally = reduce(Tally.plus, (chunks.step.train(private, chunk) for chunk in early or lazily), Tally())
    return changes_from(table, rows, private), tally


def train_shares(
    table: Rows, chunks: Chunks, epoch: int, shares: Sequence[range], threads: int
) -> list[tuple[Changes, Tally]]:
    return list(ordered_map(partial(train_share, table, chunks, epoch), shares, threads, lookahead=len(shares)))


class Deterministic:
    def __init__(self, chunks: Chunks, threads: int) -> None:
        self._chunks, self._threads = chunks, threads
        self.table = WordTable(chunks.layout, chunks.settings.dim)

    def take(self, epoch: int, steps: range) -> Tally:
        chunks, rows = self._chunks, self.table.rows
        shares = dealt(steps, share_count(chunks))
        changes, tallies = zip(*train_shares(rows, chunks, epoch, shares, self._threads), strict=True)
        merge(rows, chunks.layout, changes, self._threads)
        return reduce(Tally.plus, tallies, Tally())

    def run(self, epoch: int, first_step: int, stop: int) -> Generator[Tally, None, None]:
        while first_step < stop:
            steps = repeatable_round(self._chunks, epoch, first_step, stop)
            yield self.take(epoch, steps)
            first_step = steps.stop

    def fetch(self) -> None:
        """The table is whole after every round."""

    def edited(self) -> None:
        """Each round copies from the table anew."""
