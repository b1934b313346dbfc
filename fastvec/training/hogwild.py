"""Threads that share one table, and take steps on it without waiting for each other."""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import pairwise, starmap
from queue import SimpleQueue
from threading import Lock
from typing import TypeVar

import numpy as np

from .._base.parallel import ordered_map
from ..kernels import hot_rows
from .chunks import Chunks
from .rows import Rows
from .step import Chunk, Step
from .table import WordTable
from .trainer import Tally

Job = TypeVar("Job")

_HOT_VALUES = 100_000  # 400 kB, which stays in a core's own cache.
# A thread sees the others' changes to its copies only between chunks, which slows those rows' learning. So a short
# run on many threads copies fewer: this many for each chunk that a thread takes. With more, such a run scores lower.
_HOT_ROWS_A_TURN = 2
_FEWEST_TURNS = 16  # Chunks for each thread in an epoch. With fewer, threads wait long for the last one to end.
_THREADS_A_LOCK = 8  # With more, threads queue to merge; with fewer, each merge makes more calls that need the GIL.


def hot_row_count(step: Step, chunk_length: int, threads: int) -> int:
    """How many of the most frequent rows each thread copies for the length of a chunk.

    Shared, they would pass from core to core on nearly every write, and that is what limits Hogwild on many cores.
    """
    in_cache = _HOT_VALUES // max(step.settings.dim, 100)
    worth_copying = chunk_length // 12  # Copying them then takes about a twentieth of the chunk's time.
    return 0 if threads == 1 else min(step.layout.size, max(min(in_cache, worth_copying), step.layout.positions))


def train_chunks(
    rows: Rows, step: Step, draw: Callable[[Job], Chunk], jobs: Iterable[Job], threads: int, hot: int
) -> Generator[Tally, None, None]:
    """Train on each job's chunk. `rows` must end with `hot` spare rows for each thread."""
    free: SimpleQueue[tuple[int, Rows]] = SimpleQueue()
    for thread in range(threads):
        free.put((len(rows) - (thread + 1) * hot, np.empty((hot, rows.shape[1]), np.float32)))
    # Merging reads and then writes a row, so without a lock one merge could undo another.
    cuts = np.linspace(0, hot, 2 + threads // _THREADS_A_LOCK, dtype=int).tolist()
    stripes = [(Lock(), first, last) for first, last in pairwise(cuts)]
    # On two threads, changes that agree count 1.5 times their mean. On more that would compound, so it nears 1.
    agreement = 1 + 1 / threads

    def train(job: Job) -> Tally:
        chunk = draw(job)
        if not hot:
            return step.train(rows, chunk)
        offset, snapshot = room = free.get()
        try:
            hot_rows.borrow(rows, offset, snapshot, chunk.ids)
            tally = step.train(rows, chunk)
            for lock, first, last in stripes:
                with lock:
                    hot_rows.give_back(rows, offset, snapshot, agreement, first, last)
        finally:
            free.put(room)
        return tally

    return ordered_map(train, jobs, threads, lookahead=4)


class Hogwild:
    def __init__(self, chunks: Chunks, threads: int) -> None:
        self._chunks, self._threads = chunks, min(threads, chunks.steps)
        has_spare = chunks.steps >= _FEWEST_TURNS * chunks.joined * self._threads
        self._joined = chunks.joined if has_spare else 1
        turns = chunks.steps * chunks.epochs // self._threads
        worth_copying = hot_row_count(chunks.step, chunks.length * self._joined, self._threads)
        self._hot = min(worth_copying, _HOT_ROWS_A_TURN * turns)
        self.table = WordTable(chunks.layout, chunks.settings.dim, self._threads * self._hot)

    def run(self, epoch: int, first_step: int, stop: int) -> Generator[Tally, None, None]:
        cuts = sorted({first_step, stop, *range(first_step + -first_step % self._joined, stop, self._joined)})
        draw, jobs = partial(self._chunks.draw, epoch), starmap(range, pairwise(cuts))
        return train_chunks(self.table.rows, self._chunks.step, draw, jobs, self._threads, self._hot)

    def fetch(self) -> None:
        """The table is the only copy."""

    def edited(self) -> None:
        """The table is the only copy."""
