"""Who trains on a round's chunks: threads that share one table, or threads that each train a private copy.

A *chunk* is the work that a thread claims at a time. A *round* is the chunks between two points at which all threads
stop. Under plain Hogwild that is a whole epoch.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, recycled, row_slices
from .._base.threads import PerThread, ThreadPool
from ..kernels import atomics, hogwild
from ..kernels.hogwild import FINISHED, POSTPONED, STRIPE_ROWS, Copies, Round
from ..kernels.llvm import padded
from .checkpoint import State, Tally
from .table import SEPARATION, Layout, VectorTable, aligned_rows

Result = TypeVar("Result")
Kernel: TypeAlias = Callable[[Matrix, Round, Copies], None]
Watch: TypeAlias = Callable[[Tally], bool]  # It is told of the work so far, and answers whether to stop soon.


class ChunkSource(Protocol):
    """The chunks of a run, numbered from 0 in each epoch. Each is a few milliseconds of steps for one thread."""

    layout: Layout
    dim: int
    epochs: int
    chunks: int  # In an epoch.
    chunk_length: int  # In tokens.

    def kernel(self, epoch: int, numbers: range) -> AbstractContextManager[Kernel]:
        """What any number of threads call to train on these chunks."""


def carry_on(_: Tally) -> bool:
    """The `Watch` that never stops a round."""
    return False


class Scheduler(ABC):
    """It trains `table`, on epochs of so many `chunks`. Close it after use."""

    def __init__(self, table: VectorTable, chunks: int, threads: int) -> None:
        self.table = table
        self.chunks = chunks
        self.pool = ThreadPool(threads)
        self._stopping = atomics.new_flags(1)

    @abstractmethod
    def train_round(self, epoch: int, numbers: range, watch: Watch) -> Tally:
        """Train on the first of these chunks, and at least on one. Afterwards `state` is fit to be saved."""

    def state(self) -> State:
        """Views of all that training changes. The first under "vector" is the table."""
        return {"vector": [self.table.vectors]}

    def fetch(self) -> None:  # noqa: B027
        """Bring `table` up to date, if training works on copies elsewhere."""

    def edited(self) -> None:  # noqa: B027
        """Note that the caller has changed `table` since `fetch`."""

    def close(self) -> None:
        self.pool.close()

    def _run(self, jobs: Sequence[Callable[[], Result]], wants_stop: Callable[[], bool]) -> list[Result]:
        """The caller only polls, which keeps it free for Ctrl-C. Kernels return soon once `_stopping` is set."""

        def poll() -> None:
            self._stopping[0, 0] |= wants_stop()

        self._stopping[0, 0] = wants_stop()
        return self.pool.run(jobs, poll, abort=partial(self._stopping.fill, True))

    def _new_round(self, chunks: int) -> Round:
        return Round(atomics.new_flags(3), self._stopping, np.zeros(chunks), np.zeros(chunks))


def _tally(round: Round) -> Tally:
    return Tally(int(round.counters[FINISHED, 0]), float(round.losses.sum()), float(round.terms.sum()))


# Hogwild

_HOT_VALUES = 100_000  # 400 kB, which stays in a core's own cache.
_MIN_TOKENS_PER_HOT_ROW = 12  # Between two merges, which then take about a twentieth of the time.
_TOKENS_PER_HOT_ROW = 100  # The same, in a run that is long enough.
# A thread sees the others' changes to its copies only when it merges, which slows those rows' learning. So a short run
# on many threads copies fewer: this many for each merge that a thread makes. With more, such a run scores lower.
_HOT_ROWS_PER_MERGE = 2


def _hot_rows(source: ChunkSource, chunks_each: int) -> int:
    """How many rows a thread copies, in a run in which it takes so many chunks."""
    in_cache = _HOT_VALUES // max(source.dim, 100)
    quick_to_merge = source.chunk_length // _MIN_TOKENS_PER_HOT_ROW
    wanted = min(in_cache, quick_to_merge)
    wanted = max(wanted, len(source.layout["positions"]))  # Every step writes all of those.
    return min(wanted, source.layout.size, _HOT_ROWS_PER_MERGE * chunks_each)


def _merge_period(source: ChunkSource, hot: int, chunks_each: int) -> int:
    """How many chunks a thread takes between two merges."""
    for_speed = hot * _TOKENS_PER_HOT_ROW // max(source.chunk_length, 1)
    for_scores = _HOT_ROWS_PER_MERGE * chunks_each // (hot + 1)
    return max(1, min(for_speed, for_scores))


class Hogwild(Scheduler):
    """Threads share the table, but each has its own copies of the first rows, the hot ones.

    `postponed` counts the times that a thread found some of those locked, and left them for its next merge.
    """

    def __init__(self, source: ChunkSource, threads: int) -> None:
        self._source = source
        self.postponed = 0
        workers = min(threads, source.chunks)
        chunks_each = source.chunks * source.epochs // workers
        hot = _hot_rows(source, chunks_each) if workers > 1 else 0
        gap = math.ceil(SEPARATION / (4 * padded(source.dim))) if hot else 0  # Unused rows before each thread's copies.
        super().__init__(VectorTable(source.layout, source.dim, workers * (gap + hot)), source.chunks, threads)
        locks = atomics.new_flags(math.ceil(hot / STRIPE_ROWS))
        self.copies = [
            Copies(
                shared=self.table.rows,
                snapshot=aligned_rows(hot, source.dim, zeroed=False),
                offset=source.layout.size + worker * (gap + hot) + gap,
                period=_merge_period(source, hot, chunks_each),
                relaxation=1 + 1 / workers,  # On more than two threads, 1.5 would compound from merge to merge.
                locks=locks,
                slots=np.empty(0, np.uint32),
            )
            for worker in range(workers)
        ]

    def train_round(self, epoch: int, numbers: range, watch: Watch) -> Tally:
        round = self._new_round(len(numbers))
        with self._source.kernel(epoch, numbers) as kernel:
            jobs = [partial(kernel, self.table.rows, round, copies) for copies in self.copies[: len(numbers)]]
            self._run(jobs, lambda: watch(_tally(round)))
        self.postponed += int(round.counters[POSTPONED, 0])
        return _tally(round)


# Repeatable rounds

# A run has about this many rounds for each shard. More rounds keep the scores nearer a plain run's, and each costs a
# copy and a merge of the rows that it touches.
_ROUNDS_PER_SHARD = 12
# Rounds lengthen as the learning rate falls, up to this many times. That saves merges when they matter least.
_MAX_LENGTHENING = 4
_MAX_SHARD_TOKENS = 1_500_000  # A longer shard would save copying, but hold more private rows.


class Changes(NamedTuple):
    """Row rows[k] of the table moved by deltas[k]. The row numbers ascend."""

    rows: NDArray[np.int64]
    deltas: Matrix

    def within(self, first: int, stop: int) -> "Changes":
        part = slice(*self.rows.searchsorted([first, stop]))
        return Changes(self.rows[part], self.deltas[part])


def changes_from(table: Matrix, rows: NDArray[np.int64], trained: Matrix, copies: NDArray[Any], out: Matrix) -> Changes:
    """trained[copies[k]] began as a copy of table[rows[k]]. The result takes over the memory of `rows` and `out`."""
    count = hogwild.differences(table, rows, trained, copies, out)
    return Changes(rows[:count], out[:count])


def merge(table: Matrix, layout: Layout, shards: Sequence[Changes], pool: ThreadPool) -> None:
    """Add the shards' changes to the table. Each row takes them in order, so any number of threads gives equal bits."""
    # Where shards agree, a row moves by its relaxation times their mean. At 1, frequent contexts end up less noisy than
    # in a plain run, which lowers the scores of the input vectors. Near 2, the merge overshoots.
    relaxation = min(1 + 3 / len(shards), 1.65)
    relaxations = layout.factors(contexts=relaxation, positions=relaxation)
    parts = row_slices(table)  # One block's sums stay in a core's cache while every shard is added.
    cuts = [shard.rows.searchsorted([0, *(part.stop for part in parts)]).tolist() for shard in shards]

    def merge_block(number: int) -> None:
        part = parts[number]
        block = table[part]
        totals = recycled(block.size, np.float32).reshape(block.shape)
        squares = np.zeros(len(block), np.float32)
        for shard, ends in zip(shards, cuts, strict=True):
            inside = slice(ends[number], ends[number + 1])
            hogwild.add_up(shard.rows[inside], shard.deltas[inside], part.start, totals, squares)
        hogwild.apply(block, relaxations[part], totals, squares)

    pool.map(merge_block, np.flatnonzero(np.diff(cuts).any(axis=0)).tolist())


def shard_count(source: ChunkSource) -> int:
    """The source decides this, not the machine. A long run can afford more shards, and so use more threads."""
    tokens = source.chunks * source.chunk_length * source.epochs
    return 4 if tokens < 2e8 else 8 if tokens < 1e9 else 16 if tokens < 4e9 else 32


def next_round(left: range, shards: int, chunks_each: float) -> range:
    """The first of some equal rounds that together take the chunks that are left, about `chunks_each` for a shard."""
    left_each = len(left) / shards
    rounds = max(1, round(left_each / max(1, chunks_each)))
    return left[: shards * math.ceil(left_each / rounds)]


def repeatable_round(source: ChunkSource, epoch: int, left: range) -> range:
    """Shards drift apart as fast as they learn, so rounds are shorter for more shards and at higher learning rates."""
    shards = shard_count(source)
    total = source.chunks * source.epochs
    lengthening = min(1 / (1 - (epoch * source.chunks + left.start) / total), _MAX_LENGTHENING)
    chunks_each = total / (_ROUNDS_PER_SHARD * shards**2) * lengthening
    return next_round(left, shards, min(chunks_each, _MAX_SHARD_TOKENS / source.chunk_length))


def round_robin(numbers: range, shards: int) -> list[range]:
    """Each shard takes every n-th chunk, so that all shards have the same learning rates."""
    return [numbers[shard::shards] for shard in range(shards)]


class Deterministic(Scheduler):
    """Each shard of a round trains on private copies of the rows that it uses, and then the shards' changes merge.

    Nothing races, so a run repeats exactly.
    """

    def __init__(self, source: ChunkSource, threads: int) -> None:
        super().__init__(VectorTable(source.layout, source.dim), source.chunks, threads)
        self._source = source
        # Copies fill this from its start, and pages that are never written take no memory.
        self._private = PerThread(partial(aligned_rows, source.layout.size, source.dim, zeroed=False))

    def _train_shard(self, epoch: int, numbers: range) -> tuple[Changes, Tally]:
        table = self.table.rows
        private = self._private.get()
        round = self._new_round(len(numbers))
        slots = np.zeros(len(table) + 1, np.uint32)
        with self._source.kernel(epoch, numbers) as kernel:
            kernel(private, round, Copies(table, table[:0], 0, 1, 1.0, atomics.new_flags(0), slots))
        rows = np.flatnonzero(slots[:-1])
        deltas = recycled(len(rows) * table.shape[1], np.float32).reshape(-1, table.shape[1])
        return changes_from(table, rows, private, slots[rows] - 1, deltas), _tally(round)

    def train_shards(self, epoch: int, shards: Sequence[range]) -> list[tuple[Changes, Tally]]:
        """The table stays as it is."""
        return self._run([partial(self._train_shard, epoch, shard) for shard in shards], lambda: False)

    def train_round(self, epoch: int, numbers: range, watch: Watch) -> Tally:
        shards = round_robin(repeatable_round(self._source, epoch, numbers), shard_count(self._source))
        changes, tallies = zip(*self.train_shards(epoch, shards), strict=True)
        merge(self.table.rows, self._source.layout, changes, self.pool)
        return reduce(Tally.plus, tallies, Tally())
