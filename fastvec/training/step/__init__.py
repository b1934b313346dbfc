"""A step of gradient descent: input rows make a hidden vector, and a loss asks it to predict some targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import recycled
from ...kernels import sampling
from ...kernels.decay import shrink
from ...kernels.losses import Noise, Paths, Work
from ...kernels.sampling import PADDING, Picks, Windows
from ...kernels.tiles import BATCH
from ...kernels.word2vec import Positions, Tags
from ..source import Tally
from ..table import Layout, Matrix, aligned_array, aligned_rows
from .examples import Examples
from .hidden import POSITION_GAIN, Hidden
from .losses import HierarchicalSoftmax, NegativeSampling


def work_for(rows: Matrix, most_targets: int) -> Work:
    room, batches = PADDING + most_targets, aligned_rows(2 * BATCH, rows.shape[1])
    tiles = aligned_rows(4, room * BATCH)
    targets, upcoming = aligned_array(2 * room, np.uint32).reshape(2, room)
    return Work(batches[:BATCH], batches[BATCH:], tiles[0], tiles[1], tiles[2], targets, tiles[3], upcoming)


@dataclass(frozen=True)
class Step:
    """It holds no vectors, so any number of threads can share it. With both losses, it descends on their sum.

    Attributes:
        gains: What each row of the table multiplies the learning rate by. A gain of 0 freezes the row.
        inputs: The region in which the examples' inputs are numbered.
        weight_decay: The weight w of the penalty w |row - mean|**2 / 2, for the rows that a chunk is given to decay.
    """

    layout: Layout
    gains: NDArray[np.float32]
    hidden: Hidden
    noise: NegativeSampling | None = None
    tree: HierarchicalSoftmax | None = None
    inputs: str = "inputs"
    weight_decay: float = 0.0

    @property
    def losses(self) -> list[NegativeSampling | HierarchicalSoftmax]:
        return [loss for loss in (self.noise, self.tree) if loss]

    @property
    def untrained_loss(self) -> float:
        return sum(loss.untrained_loss for loss in self.losses)

    def prepare(
        self, examples: Examples, seed: int, rate: float, decaying: Sequence[range] = (), counts_as: int = 1
    ) -> "Steps":
        """Each of `decaying` is some rows that are pulled towards their own mean before the first step."""
        touched = []

        def pick(region: range, members: NDArray[np.int32]) -> Picks:
            picks = Picks(recycled(len(members), np.uint32), recycled(len(members), np.float32))
            sampling.pick(region.start, region.step, members, self.gains, picks)
            touched.append(picks.rows)
            return picks

        inputs = pick(self.layout[self.inputs], examples.inputs)
        noise = self.noise.prepare(examples, seed, pick) if self.noise else None
        paths = self.tree.prepare(examples, seed, pick) if self.tree else None
        positions = tags = None
        if examples.tags:
            members, starts, stops = examples.tags
            tags = Tags(*pick(self.layout["tags"], members), starts, stops)
        if len(self.hidden.positions):
            rows, gains = pick(self.layout["positions"], self.hidden.positions)
            positions = Positions(rows, POSITION_GAIN * float(gains[0]))
        decays = [pick(rows, np.arange(len(rows), dtype=np.int32)) for rows in decaying if rows]
        return Steps(self, touched, inputs, examples.windows, noise, paths, positions, tags, decays, rate, counts_as)


@dataclass
class Steps:
    """A `Chunk` of these steps. It `counts_as` that many of its epoch's chunks."""

    step: Step
    touched: list[NDArray[np.uint32]]
    inputs: Picks
    windows: Windows
    noise: Noise | None
    paths: Paths | None
    positions: Positions | None
    tags: Tags | None
    decays: list[Picks]
    rate: float
    counts_as: int

    def train(self, rows: Matrix) -> Tally:
        for decay in self.decays:
            shrink(rows, *decay, self.rate * self.step.weight_decay, np.zeros_like(rows[0]))
        shape = self.step.hidden.shape
        work = work_for(rows, max(shape.high - shape.low, *(loss.most_rows for loss in self.step.losses)))
        arguments = rows, self.inputs, self.windows, shape, self.noise, self.paths, work, self.rate
        return Tally(self.counts_as, *self.step.hidden.train(*arguments, positions=self.positions, tags=self.tags))
