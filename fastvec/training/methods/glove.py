"""GloVe: weighted least squares on the logarithms of co-occurrence counts."""

import math
import threading
import time
from collections.abc import Generator
from contextlib import closing
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import scratch_array
from ..._base.parallel import thread_count, thread_pool
from ...corpus.bands import Band, Spool
from ...counts import Cooccurrence
from ...kernels import atomics, glove
from ...kernels.target import TARGET
from ...settings import GloveSettings
from ...vectors import Model
from .. import defaults
from ..checkpoint import State
from ..controls import Controls
from ..ngrams import Ngrams
from ..source import Tally
from ..table import Layout, VectorTable, padded, randomise
from .method import DESCENT_CONTROLS, Method, descend

# Each class lets one more thread work, but in a smaller block a row is used less often for each time it is fetched.
BLOCK_CELLS = 1500  # The least that an average block should hold.
CLASSES = 15, 79  # The fewest, and the most that are made for the sake of threads.
CLASS_WORDS = 3000  # With more, a block's rows outgrow the cache.
_MOST_CLASSES = 511  # For the sake of the cache. With more, a lead has too few pairs in a block.
_THREAD_CELLS = 100_000  # A thread with less to do in an epoch costs more to start than it saves.
_CALL_WORK = 100_000_000  # Cells x dim in one call of the kernel, so that Ctrl-C never waits long.


def class_count(words: int, cells: int) -> int:
    """Odd, or a class's rows would compete for the same cache sets; and enough to number its words in 16 bits."""
    for_threads = int(np.clip(math.isqrt(cells // BLOCK_CELLS), *CLASSES))
    return max(for_threads, min(words // CLASS_WORDS, _MOST_CLASSES), -(-words // 2**16)) | 1


def in_blocks(counts: Cooccurrence, progress: bool | None) -> tuple[glove.Pairs, int, NDArray[np.bool_]]:
    """The matrix's pairs sorted into blocks, its number of cells, and which words have any. It is read only once."""
    words = len(counts.counts)
    has_context = np.zeros(words, bool)

    def upper_half(band: Band) -> Band:
        has_context[band.first : band.stop] = np.diff(band.indptr) > 0
        return Band(band.first, *glove.upper_half(*band))

    with closing(Spool(map(upper_half, counts.cells.bands(progress)), words, np.float32)) as spool:
        total = int(spool.indptr[-1])
        classes = class_count(words, 2 * total)
        sizes = np.zeros((classes, classes), np.int64)
        doubles = sum(glove.size_blocks(band.first, band.indptr, band.columns, sizes) for band in spool)
        members = scratch_array(2 * (total + glove.PADDING), np.uint16).reshape(-1, 2)
        logs = scratch_array(total + glove.PADDING, np.float32)
        members[total:], logs[total:] = 0, 0
        pairs = glove.Pairs(classes, np.concatenate([[0], np.cumsum(sizes)]), members, logs)
        filled = pairs.starts[:-1].reshape(sizes.shape).copy()
        for band in spool:
            glove.fill_blocks(band.first, band.indptr, band.columns, np.log(band.values), pairs, filled)
    return pairs, 2 * total - doubles, has_context


class Glove:
    """Its `Trainer`. One diagonal of blocks counts as a chunk."""

    unit = "cells"
    ngrams: Ngrams | None = None

    def __init__(self, counts: Cooccurrence, settings: GloveSettings, threads: int, progress: bool | None) -> None:
        self.settings = settings
        # A row ends with its bias and AdaGrad's sum, and fills whole cache lines, so that threads share none.
        self.width = padded(settings.dim)
        layout = Layout({("inputs", "contexts"): len(counts.counts)})
        line = TARGET.cache_line // 4
        self.table = VectorTable(layout, settings.dim, columns=math.ceil((self.width + 2) / line) * line)
        # A narrow start, because rare words move little, and what they start with stays in them as noise.
        randomise(self.table.vectors, settings.seed, 0.3, threads)
        self.table.rows[:, self.width + 1] = 1
        self.objective = glove.Objective(math.log(settings.x_max), settings.weight_exponent, settings.learning_rate)
        self.pairs, self.size, self.has_context = in_blocks(counts, progress)
        self.chunks = self.pairs.classes
        self.threads = min(threads, self.chunks, math.ceil(self.size / _THREAD_CELLS))
        squares = float(np.einsum("i,i", self.pairs.logs, self.pairs.logs, dtype=np.float64))
        self.untrained_loss = 1 + 2 * squares / self.size  # An upper bound, since no weight is over 1.

    def state(self) -> State:
        return {"vector": [self.table.vectors], "bias_and_squares": [self.table.rows[:, self.width :][:, :2]]}

    def _work(self, turns: glove.Turns, stop: int, thread: int, cancelled: threading.Event) -> None:
        """Train free blocks until every block before turn `stop` has been taken."""
        weights = glove.Weights(self.table.rows, self.width)
        a, workspace = thread * self.chunks // self.threads, glove.new_workspace()
        most = math.ceil(_CALL_WORK * self.chunks**2 / (self.size * self.width))
        while turns.words.min() < 2 * stop - 1 and not cancelled.is_set():
            if not glove.train_blocks(weights, self.pairs, self.objective, turns, stop, a, most, workspace):
                time.sleep(1e-4)  # The blocks that come first are with other threads, which may be waiting for a core.

    def _tally(self, turns: glove.Turns, first: int, stop: int) -> Tally:
        # Losses that are whole multiples of one power of two add up exactly, however the turns are grouped.
        unit = 2.0 ** (self.size.bit_length() - 40)
        loss = float(np.rint(turns.losses[first:stop] / unit).sum() * unit)
        return Tally(stop - first, loss, self.size * stop // self.chunks - self.size * first // self.chunks)

    def run(self, epoch: int, first_chunk: int) -> Generator[Tally, None, None]:
        classes, cancelled = self.chunks, threading.Event()
        diagonals = np.random.default_rng([self.settings.seed, epoch + 1]).permutation(classes)
        words = atomics.new_flags(classes, 2 * first_chunk)
        contexts = atomics.new_flags(classes, first_chunk)
        turns = glove.Turns(diagonals, words, contexts, np.zeros((classes, classes)))
        # Threads wait for each other only to let the state be saved: at equal times, however many threads there are.
        between_saves = 2 * self.threads
        with thread_pool(self.threads) as submit:
            try:
                for first in range(first_chunk, classes, between_saves):
                    stop = min(first + between_saves, classes)
                    others = [submit(partial(self._work, turns, stop, k, cancelled)) for k in range(1, self.threads)]
                    self._work(turns, stop, 0, cancelled)
                    for other in others:
                        other.result()
                    yield self._tally(turns, first, stop)
            finally:
                cancelled.set()


def _fit(counts: Cooccurrence, settings: GloveSettings, controls: Controls) -> Model:
    threads = thread_count(controls.threads)
    return descend(counts, lambda start: Glove(counts, settings, threads, controls.progress), settings, controls)


GLOVE = Method(GloveSettings, defaults.glove, _fit, DESCENT_CONTROLS, takes_counts=True)
