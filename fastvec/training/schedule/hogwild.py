"""Threads that share one table, and take steps on it without waiting for each other."""

import math
from collections.abc import Callable, Generator
from itertools import chain, pairwise, starmap
from queue import SimpleQueue
from threading import Lock

import numpy as np

from ..._base.parallel import ordered_map
from ...kernels import hot_rows
from ..source import Chunk, Source, Tally
from ..table import SEPARATION, Matrix, aligned_rows, padded
from .scheduler import Scheduler

_HOT_VALUES = 100_000  # 400 kB, which stays in a core's own cache.
_TOKENS_A_HOT_ROW = 12  # In a job. Copying the rows then takes about a twentieth of its time.
# A thread sees the others' changes to its copies only between jobs, which slows those rows' learning. So a short run
# on many threads copies fewer: this many for each chunk that a thread takes. With more, such a run scores lower.
_HOT_ROWS_A_CHUNK = 2
_FEWEST_JOBS = 16  # For each thread in an epoch. With fewer, threads wait long for the last one to end.
_THREADS_A_LOCK = 8  # With more, threads queue to merge; with fewer, each merge makes more calls that need the GIL.


class Hogwild(Scheduler):
    """Each thread copies the table's first rows, the hot ones, for the length of a job, and then merges its changes.

    Shared, they would pass from core to core on nearly every write, and that is what limits Hogwild on many cores.
    """

    def __init__(self, source: Source, threads: int) -> None:
        self._threads = threads = min(threads, source.chunks)
        self._group = source.group if source.chunks >= _FEWEST_JOBS * source.group * threads else 1
        worth_copying = min(_HOT_VALUES // max(source.dim, 100), source.chunk_length * self._group // _TOKENS_A_HOT_ROW)
        hot = max(worth_copying, len(source.layout["positions"])) if threads > 1 else 0
        self._hot = hot = min(hot, source.layout.size, _HOT_ROWS_A_CHUNK * (source.chunks * source.epochs // threads))
        gap = math.ceil(SEPARATION / (4 * padded(source.dim))) if hot else 0  # Unused rows before each thread's copies.
        super().__init__(source, threads * (gap + hot))
        self._rooms: SimpleQueue[tuple[int, Matrix]] = SimpleQueue()
        for thread in range(threads):
            offset = source.layout.size + thread * (gap + hot) + gap
            self._rooms.put((offset, aligned_rows(hot, source.dim, zeroed=False)))
        # Merging reads and then writes a row, so without a lock one merge could undo another.
        cuts = np.linspace(0, hot, 2 + threads // _THREADS_A_LOCK, dtype=int).tolist()
        self._stripes = [(Lock(), first, last) for first, last in pairwise(cuts)]

    def _train(self, prepare: Callable[[], Chunk]) -> Tally:
        chunk, rows = prepare(), self.table.rows
        if not self._hot:
            return chunk.train(rows)
        offset, snapshot = room = self._rooms.get()
        try:
            for touched in chunk.touched:
                hot_rows.redirect(touched, self._hot, offset)
            hot_rows.borrow(rows, offset, snapshot)
            tally = chunk.train(rows)
            for lock, first, last in self._stripes:
                with lock:
                    # Changes that agree count 1.5 times their mean on two threads. On more that would compound.
                    hot_rows.give_back(rows, offset, snapshot, 1 + 1 / self._threads, first, last)
        finally:
            self._rooms.put(room)
        return tally

    def run(self, epoch: int, numbers: range) -> Generator[Tally, None, None]:
        group_starts = numbers[self._group - numbers.start % self._group :: self._group]
        jobs = starmap(range, pairwise(chain(numbers[:1], group_starts, [numbers.stop])))
        return ordered_map(self._train, self.source.jobs(epoch, jobs), self._threads, lookahead=4)
