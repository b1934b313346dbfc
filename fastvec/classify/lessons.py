"""Labelled bags as a source of chunks, for the scheduler that also trains word vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import recycled
from ..corpus import Corpus
from ..kernels import classifier
from ..kernels.classifier import DROPOUT_STEPS, Lessons
from ..kernels.features import Bags
from ..kernels.losses import Classes, Work
from ..kernels.sampling import PADDING
from ..kernels.tiles import BATCH
from ..text.labels import Labels
from ..training.source import Tally
from ..training.table import Layout, Matrix, aligned_rows


class Group(NamedTuple):
    """Some texts that make one chunk. An epoch takes text t `visits[t]` times on average."""

    bags: Callable[[], Bags]
    labels: Labels
    visits: NDArray[np.float64]


@dataclass
class _Chunk:
    touched: list[NDArray[np.uint32]]
    lessons: Lessons
    classes: Classes
    dropout: int
    seed: int
    rate: float

    def train(self, rows: Matrix) -> Tally:
        room, batches = len(self.classes.rows), aligned_rows(2 * BATCH, rows.shape[1])
        tiles, targets = aligned_rows(4, room * BATCH), np.zeros(room, np.uint32)
        work = Work(batches[:BATCH], batches[BATCH:], tiles[0], tiles[1], tiles[2], targets, tiles[3], targets)
        most = PADDING + BATCH * int(np.diff(self.lessons.bags.ends).max())
        kept = Bags(np.zeros(most, np.uint32), np.zeros(most, np.float32), np.zeros(BATCH + 1, np.int64))
        loss = classifier.train(rows, self.lessons, self.classes, work, kept, self.dropout, self.seed, self.rate)
        return Tally(1, loss, len(self.lessons.order))


def classes_of(offsets: NDArray[np.float64], margin: float, exclusive: bool, gain: float, steady: bool) -> Classes:
    """Classes whose rows come first in the table."""
    rows = np.pad(np.arange(len(offsets), dtype=np.uint32), (0, PADDING))
    padded = np.pad(offsets.astype(np.float32), (0, PADDING), constant_values=-1e30)
    return Classes(len(offsets), rows, padded, float(margin), exclusive, float(gain), steady)


@dataclass
class LabelledChunks:
    """The chunks of a `course`: some groups in turn, each with its rate. The texts of a group are shuffled each time.

    Attributes:
        inputs: How many rows the bags are numbered in.
        dropout: The share of a bag that each step leaves out.
    """

    classes: Classes
    inputs: int
    dim: int
    dropout: float
    seed: int
    chunks: int
    chunk_length: int
    course: Sequence[tuple[Group, float]] = ()
    epochs: int = 1
    group: int = 1
    corpus: Corpus | None = None

    def __post_init__(self) -> None:
        self.layout = Layout({("labels",): self.classes.size, ("inputs",): self.inputs})

    def jobs(self, epoch: int, numbers: Iterable[range]) -> Iterator[Callable[[], _Chunk]]:
        return (partial(self._chunk, *self.course[own.start], [self.seed, epoch, own.start]) for own in numbers)

    def _chunk(self, group: Group, rate: float, seed: list[int]) -> _Chunk:
        generator, bags = np.random.default_rng(seed), group.bags()
        times = (group.visits + generator.random(len(group.visits))).astype(np.int64)
        order = generator.permutation(np.arange(len(times)).repeat(times))
        rows = np.add(bags.rows, np.uint32(self.classes.size), out=recycled(len(bags.rows), np.uint32))
        lessons = Lessons(order, bags._replace(rows=rows), group.labels.numbers, group.labels.ends)
        classes, dropout = self.classes._replace(rows=self.classes.rows.copy()), round(self.dropout * DROPOUT_STEPS)
        return _Chunk([rows, classes.rows], lessons, classes, dropout, int(generator.integers(1 << 62)), rate)
