"""GloVe: weighted least squares on the logarithms of co-occurrence counts."""

import math
from collections.abc import Generator
from itertools import pairwise

import numpy as np

from .._base.parallel import ordered_map
from .._base.scratch import scratch_array
from ..counts import Cooccurrence
from ..kernels import glove
from ..kernels.layout import Layout
from ..settings import GloveSettings
from .rows import Rows, padded
from .table import WordTable, randomise
from .trainer import Tally

CLASS_WORDS = 3000  # With more, a block outgrows the cache; with fewer, a word has too few cells in it.
_JOB_WORK = 400_000_000  # Cells x dim, so that Ctrl-C never waits long.


def class_count(words: int) -> int:
    """Odd, or a class's rows would compete for the same cache sets; and enough to number its words in 16 bits."""
    return max(min(max(words // CLASS_WORDS, 15), 511), -(-words // 2**16)) | 1


class Glove:
    unit = "cells"

    def __init__(self, counts: Cooccurrence, settings: GloveSettings, threads: int, progress: bool | None) -> None:
        self.settings, self.threads = settings, threads
        words = len(counts.counts)
        # A row ends with its bias and AdaGrad's sum, and fills whole cache lines, so that threads share none.
        self.width = padded(settings.dim)
        self.table = WordTable(Layout(words), settings.dim, columns=-(-(self.width + 2) // 16) * 16)
        randomise(
            self.table.vectors, settings.seed, 0.3
        )  # Rare words move little, so what they start with stays in them as noise.
        self.table.rows[:, self.width + 1] = 1
        self.objective = glove.Objective(math.log(settings.x_max), settings.weight_exponent, settings.learning_rate)
        self.steps = classes = class_count(words)
        # Two passes, the first only to size the blocks, so that the matrix is never held beside its cells.
        sizes = np.zeros(classes**2, np.int64)
        for band in counts.cells.bands(progress):
            glove.size_blocks(band.first, band.indptr, band.columns, classes, sizes)
        starts = np.concatenate([[0], np.cumsum(sizes)])
        self.size = int(starts[-1])
        pairs = scratch_array(2 * (self.size + glove.PADDING), np.uint16).reshape(-1, 2)
        logs = scratch_array(self.size + glove.PADDING, np.float32)
        pairs[self.size :], logs[self.size :] = 0, 0
        self.cells, filled, squares = glove.Cells(classes, starts, pairs, logs), starts[:-1].copy(), 0.0
        for band in counts.cells.bands(progress):
            band_logs = np.log(band.values.astype(np.float32))
            glove.fill_blocks(band.first, band.indptr, band.columns, band_logs, self.cells, filled)
            squares += float(np.einsum("i,i", band_logs, band_logs))
        self.untrained_loss = 1 + squares / self.size  # An upper bound, since no weight is over 1.

    def state(self) -> dict[str, list[Rows]]:
        return {"vector": [self.table.vectors], "bias_and_squares": [self.table.rows[:, self.width :][:, :2]]}

    def run(self, epoch: int, first_step: int) -> Generator[Tally, None, None]:
        classes, starts = self.cells.classes, self.cells.starts
        for diagonal in (
            np.random.default_rng([self.settings.seed, epoch + 1]).permutation(classes)[first_step:].tolist()
        ):
            ends = starts[diagonal * classes : (diagonal + 1) * classes + 1]
            cells = int(ends[-1] - ends[0])
            jobs = self.threads * (1 + cells * self.table.rows.shape[1] // (self.threads * _JOB_WORK))
            middles = (ends[:-1] + ends[1:]) / 2
            cuts = diagonal * classes + middles.searchsorted(np.linspace(ends[0], ends[-1] + 1, jobs + 1))
            losses = ordered_map(
                lambda span: glove.train_blocks(self.table.rows, self.width, self.cells, self.objective, *span),
                pairwise(np.unique(cuts).tolist()),
                self.threads,
            )
            yield Tally(1, math.fsum(loss for part in losses for loss in part), cells)
