"""GloVe: weighted least squares on the logarithms of co-occurrence counts."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from threading import get_ident
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import scratch_array
from .._base.threads import ordered_map, thread_count
from ..corpus.pairs import CsrBlock, SpillFile
from ..counts import Cooccurrence, cells_of
from ..kernels import atomics, glove
from ..kernels.llvm import TARGET, padded
from ..settings import GloveSettings
from .checkpoint import State, Tally
from .loop import Run, Trainer
from .schedulers import Scheduler, Watch
from .table import Layout, VectorTable, randomise

# Each stratum lets one more thread work, but in a smaller block a row is used less often for each time it is fetched.
BLOCK_CELLS = 1500  # The least that an average block should hold.
STRATA = 15, 79  # The fewest, and the most that are made for the sake of threads.
STRATUM_WORDS = 3000  # With more, a block's rows outgrow the cache.
_MAX_STRATA = 511  # For the sake of the cache. With more, a row word has too few pairs in a block.
_MAX_SPILL_FILES = 48  # Each has two files, and macOS lets a process open only 256.
_THREAD_CELLS = 100_000  # A thread with less to do in an epoch costs more to start than it saves.


def stratum_count(words: int, cells: int) -> int:
    """Odd, or a stratum's rows would compete for the same cache sets; and enough to number its words in 16 bits."""
    for_threads = int(np.clip(math.isqrt(cells // BLOCK_CELLS), *STRATA))
    for_cache = min(words // STRATUM_WORDS, _MAX_STRATA)
    return max(for_threads, for_cache, math.ceil(words / 2**16)) | 1


class Blocks(NamedTuple):
    """A matrix's pairs, how many `cells` they stand for, their sum of (ln X)**2, and which words have any."""

    pairs: glove.Pairs
    cells: int
    squares: float
    has_context: NDArray[np.bool_]


def in_blocks(counts: Cooccurrence, threads: int) -> Blocks:
    """A counting sort, in which each block of rows is a job. The matrix itself is read only once."""
    words = len(counts.counts)
    has_context = np.zeros(words, bool)
    spills: dict[int, SpillFile] = defaultdict(partial(SpillFile, (), words, np.float32))  # One for each thread.

    def set_aside(rows: CsrBlock) -> tuple[Callable[[], CsrBlock], int]:
        """Returns a reader of the rows' upper half, and its number of pairs."""
        has_context[rows.first : rows.stop] = np.diff(rows.indptr) > 0
        half = CsrBlock(rows.first, *glove.upper_half(*rows))
        spill = spills[get_ident()]
        spill.append(half)
        return partial(spill.block, half.first, half.stop), len(half.columns)

    def measure(read: Callable[[], CsrBlock]) -> tuple[NDArray[np.int32], int]:
        rows = read()
        sizes = np.zeros((strata, strata), np.int32)
        return sizes, glove.size_blocks(rows.first, rows.indptr, rows.columns, sizes)

    def fill(job: tuple[Callable[[], CsrBlock], NDArray[np.int64]]) -> float:
        read, firsts = job
        rows = read()
        logs = np.log(rows.values, out=rows.values)
        glove.fill_blocks(rows.first, rows.indptr, rows.columns, logs, pairs, firsts.copy())
        return float(np.einsum("i,i", logs, logs))

    threads = min(threads, _MAX_SPILL_FILES)
    try:
        halves = ordered_map(set_aside, cells_of(counts).blocks(None), threads, lookahead=1)
        readers, lengths = zip(*halves, strict=True)
        total = sum(lengths)
        strata = stratum_count(words, 2 * total)
        sizes, on_diagonal = zip(*ordered_map(measure, readers, threads), strict=True)
        starts = np.append(0, np.cumsum(sum(sizes, np.int64(0)), dtype=np.int64))
        members = scratch_array(2 * (total + glove.PADDING), np.uint16).reshape(-1, 2)
        pairs = glove.Pairs(strata, starts, members, scratch_array(total + glove.PADDING, np.float32))
        pairs.members[total:] = 0
        pairs.logs[total:] = 0
        # Where each job's pairs start in each block.
        firsts = accumulate(sizes[:-1], initial=starts[:-1].reshape(strata, strata))
        squares = sum(ordered_map(fill, zip(readers, firsts, strict=True), threads))
    finally:
        for spill in spills.values():
            spill.close()
    return Blocks(pairs, 2 * total - sum(on_diagonal), squares, has_context)


class Glove(Scheduler):
    """Threads take blocks that share no row, so they never race. One diagonal of blocks counts as a chunk."""

    def __init__(self, blocks: Blocks, settings: GloveSettings, threads: int) -> None:
        self._blocks = blocks
        self._seed = settings.seed
        self._objective = glove.Objective(math.log(settings.x_max), settings.weight_exponent, settings.learning_rate)
        # A row ends with its bias and AdaGrad's sum, and fills whole cache lines, so that threads share none.
        self._width = padded(settings.dim)
        line = TARGET.cache_line // 4
        layout = Layout({("inputs", "contexts"): len(blocks.has_context)})
        table = VectorTable(layout, settings.dim, columns=math.ceil((self._width + 2) / line) * line)
        # A narrow start, because rare words move little, and what they start with stays in them as noise.
        randomise(table.vectors, settings.seed, 0.3, threads)
        table.rows[:, self._width + 1] = 1
        strata = blocks.pairs.strata
        super().__init__(table, strata, min(threads, strata, math.ceil(blocks.cells / _THREAD_CELLS)))

    def state(self) -> State:
        return {"vector": [self.table.vectors], "bias_and_squares": [self.table.rows[:, self._width :][:, :2]]}

    def _tally(self, turns: glove.Turns, first: int) -> Tally:
        """Of the diagonals from number `first` on that are finished."""
        stop = int(turns.contexts[:, 0].min())
        cells = self._blocks.cells
        # Losses that are whole multiples of one power of two add up exactly, however the turns are grouped.
        unit = 2.0 ** (cells.bit_length() - 40)
        loss = float(np.rint(turns.losses[first:stop] / unit).sum() * unit)
        return Tally(stop - first, loss, cells * stop // self.chunks - cells * first // self.chunks)

    def _jobs(self, turns: glove.Turns, stop: int) -> list[partial[None]]:
        weights = glove.Weights(self.table.rows, self._width)
        train = partial(glove.train_blocks, weights, self._blocks.pairs, self._objective, turns, stop)
        threads = self.pool.threads
        return [partial(train, thread * self.chunks // threads, glove.new_workspace()) for thread in range(threads)]

    def train_round(self, epoch: int, numbers: range, watch: Watch) -> Tally:
        strata = self.chunks
        turns = glove.Turns(
            diagonals=np.random.default_rng([self._seed, epoch + 1]).permutation(strata),
            words=atomics.new_flags(strata, 2 * numbers.start),
            contexts=atomics.new_flags(strata, numbers.start),
            losses=np.zeros((strata, strata)),
            stopping=self._stopping,
        )
        self._run(self._jobs(turns, numbers.stop), lambda: watch(self._tally(turns, numbers.start)))
        if self._tally(turns, numbers.start).chunks < len(numbers):  # It was stopped, so all catch up with the first.
            stop = max(int(turns.contexts[:, 0].max()), numbers.start + 1)
            self._run(self._jobs(turns, stop), lambda: False)
        return self._tally(turns, numbers.start)


def set_up(counts: Cooccurrence, settings: GloveSettings) -> Run:
    blocks = in_blocks(counts, thread_count())
    untrained_loss = 1 + 2 * blocks.squares / blocks.cells  # An upper bound, since no weight is over 1.
    scheduler = Glove(blocks, settings, thread_count())
    trainer = Trainer(scheduler, ("learning_rate", settings.learning_rate), untrained_loss)
    return Run(trainer, blocks.cells, "cells", blocks.has_context)
