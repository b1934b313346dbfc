"""Skip-gram and CBOW on threads that share one table."""

import math
from collections.abc import Callable, Generator, Iterable
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from .._base.parallel import ordered_map
from ..kernels import merging
from .chunks import Chunk, Chunks
from .trainer import Tally
from .weights import Rows, new_table

Job = TypeVar("Job")

_HOT_VALUES = 100_000  # 400 kB, which stays in a core's own cache.


def hot_rows(chunks: Chunks, threads: int) -> int:
    """How many of the most frequent rows each thread copies for the length of a chunk.

    Shared, they would pass from core to core on nearly every write, and that is what limits Hogwild on many cores.
    """
    in_cache = _HOT_VALUES // 2 // max(chunks.settings.dim, 100)
    worth_copying = chunks.length // 24  # Copying them then takes about a twentieth of the chunk's time.
    return 0 if threads == 1 else 2 * min(chunks.words, in_cache, worth_copying)


def train_chunks(
    table: Rows, chunks: Chunks, draw: Callable[[Job], Chunk], jobs: Iterable[Job], threads: int
) -> Generator[Tally, None, None]:
    """`table` must end with `hot_rows` spare rows for each thread."""
    hot = hot_rows(chunks, threads)
    free: SimpleQueue[int] = SimpleQueue()
    for thread in range(threads):
        free.put(len(table) - (thread + 1) * hot)

    def train(job: Job) -> Tally:
        windows, noise, rate = draw(job)
        offset = free.get()
        try:
            snapshot = merging.borrow(table, hot, offset, windows.rows, noise)
            loss, terms = chunks.kernel(table, windows, noise, chunks.pools, rate)
            merging.give_back(table, offset, snapshot, 1 + 1 / threads)  # Less bold, the more merges pile up.
        finally:
            free.put(offset)
        return Tally(1, loss, terms)

    return ordered_map(train, jobs, threads, lookahead=4)


class Hogwild:
    unit = "tokens"

    def __init__(self, chunks: Chunks, threads: int) -> None:
        self.chunks, self.threads = chunks, min(threads, chunks.steps)
        self.steps, self.size = chunks.steps, chunks.corpus.n_tokens
        self.untrained_loss = (1 + chunks.settings.negatives) * math.log(2)
        self.table = new_table(chunks.words, chunks.settings, self.threads * hot_rows(chunks, self.threads))

    def state(self) -> dict[str, Rows]:
        return {"vector": self.table[: 2 * self.chunks.words, : self.chunks.settings.dim]}

    def run(self, epoch: int, first_step: int) -> Generator[Tally, None, None]:
        draw = partial(self.chunks.draw, epoch)
        return train_chunks(self.table, self.chunks, draw, range(first_step, self.steps), self.threads)
