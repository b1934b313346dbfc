"""Labelled bags as a source of chunks, for the scheduler that also trains word vectors."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import recycled
from ..corpus import Corpus
from ..kernels import classifier
from ..kernels.classifier import DROPOUT_STEPS, Lessons
from ..kernels.features import Bags
from ..kernels.losses import Classes, Noise, Paths
from ..kernels.sampling import PADDING, Picks, Windows
from ..kernels.tiles import BATCH
from ..text.labels import Labels
from ..training.schedule import Scheduler
from ..training.source import Tally
from ..training.step import work_for
from ..training.step.examples import Examples
from ..training.step.losses import HierarchicalSoftmax, NegativeSampling
from ..training.table import Layout, Matrix, aligned_array

CACHE_BYTES = 1 << 28  # Bags past this size are made anew each time.


class Diverged(ValueError):
    """The rate was too high."""


class Group(NamedTuple):
    """Some texts that make one chunk. An epoch takes text t `visits[t]` times on average."""

    bags: Callable[[], Bags]
    labels: Labels
    visits: NDArray[np.float64]


def classes_of(offsets: NDArray[np.float64], margin: float, exclusive: bool, gain: float, steady: bool) -> Classes:
    """Classes whose rows come first in the table."""
    rows = np.pad(np.arange(len(offsets), dtype=np.uint32), (0, PADDING))
    padded = np.pad(offsets.astype(np.float32), (0, PADDING), constant_values=-1e30)
    return Classes(len(offsets), rows, padded, float(margin), exclusive, float(gain), steady)


@dataclass
class _Chunk:
    touched: list[NDArray[np.uint32]]
    lessons: Lessons
    loss: Classes | Noise | Paths
    most_targets: int
    dropout: int
    seed: int
    rate: float

    def train(self, rows: Matrix) -> Tally:
        most = PADDING + BATCH * int(np.diff(self.lessons.bags.ends).max())
        kept = Bags(aligned_array(most, np.uint32), aligned_array(most, np.float32), aligned_array(BATCH + 1, np.int64))
        losses: Any = [self.loss if isinstance(self.loss, kind) else None for kind in (Classes, Noise, Paths)]
        more: Any = *losses, work_for(rows, self.most_targets), kept, self.dropout, self.seed, self.rate
        return Tally(1, classifier.train(rows, self.lessons, *more), len(self.lessons.order))


@dataclass
class LabelledChunks:
    """The chunks of a `course`: some groups in turn, each with its rate. The texts of a group are shuffled each time.

    Attributes:
        labels, inputs: The table's rows for the loss, which come first, and those in which the bags are numbered.
        dropout: The share of a bag that each step leaves out.
        draws_label: A step predicts one of its text's labels, drawn at random. Only `Classes` can do otherwise.
        batch: The texts that take their steps together.
    """

    loss: Classes | NegativeSampling | HierarchicalSoftmax
    labels: int
    inputs: int
    dim: int
    dropout: float
    seed: int
    chunks: int
    chunk_length: int
    course: Sequence[tuple[Group, float]] = ()
    draws_label: bool = False
    batch: int = BATCH
    epochs: int = 1
    group: int = 1
    corpus: Corpus | None = None

    def __post_init__(self) -> None:
        self.layout = Layout({("labels",): self.labels, ("inputs",): self.inputs})

    def jobs(self, epoch: int, numbers: Iterable[range]) -> Iterator[Callable[[], _Chunk]]:
        return (partial(self._chunk, *self.course[own.start], [self.seed, epoch, own.start]) for own in numbers)

    def _chunk(self, group: Group, rate: float, key: list[int]) -> _Chunk:
        generator, bags, (_, numbers, ends, _) = np.random.default_rng(key), group.bags(), group.labels
        times = (group.visits + generator.random(len(group.visits))).astype(np.int64)
        order, seed = generator.permutation(np.arange(len(times)).repeat(times)), int(generator.integers(1 << 60))
        touched = [np.add(bags.rows, np.uint32(self.labels), out=recycled(len(bags.rows), np.uint32))]

        def pick(region: range, members: NDArray[Any]) -> Picks:
            touched.append(members.astype(np.uint32))
            return Picks(touched[-1], np.ones(len(members), np.float32))

        if self.draws_label:  # A text that has no label is never visited.
            drawn = ends[:-1] + generator.random(len(times)) * np.diff(ends)
            numbers, ends = np.append(numbers, np.int32(0))[drawn.astype(np.int64)], np.arange(len(ends))
        loss: Classes | Noise | Paths
        if isinstance(self.loss, Classes):
            loss, most = self.loss._replace(rows=pick(range(0), self.loss.rows).rows), self.labels
        else:
            targets = np.pad(numbers[order], (0, PADDING))
            examples = Examples(targets, targets, Windows(0, len(order), targets, targets, BATCH), 1)
            loss, most = self.loss.prepare(examples, seed, pick), self.loss.most_rows
        lessons = Lessons(order, bags._replace(rows=touched[0]), numbers, ends, self.batch)
        return _Chunk(touched, lessons, loss, most, round(self.dropout * DROPOUT_STEPS), seed, rate)


def follow(scheduler: Scheduler, course: Sequence[Group], rate: float, number: int, tick: Callable[[], object]) -> None:
    """Learn these groups in turn, at a rate that falls in a straight line to 0. Each course needs its own `number`."""
    assert isinstance(scheduler.source, LabelledChunks)
    scheduler.source.course = [(group, rate * (1 - (k + 0.5) / len(course))) for k, group in enumerate(course)]
    with closing(scheduler.run(number, range(len(course)))) as tallies:
        for tally in tallies:
            if not math.isfinite(tally.loss + scheduler.table.rows.item(0)):  # A sigmoid can hide NaN from the loss.
                raise Diverged(f"training diverged; lower the learning rate, which is {rate:g}")
            tick()
