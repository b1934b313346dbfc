"""Training on labelled bags of rows, for the classifier and for fastText's supervised models alike."""

import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from threading import get_ident
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.threads import ordered_map
from ..kernels import classifier, losses
from ..kernels.classifier import DROPOUT_STEPS, Examples
from ..kernels.features import Bags
from ..kernels.hogwild import Copies, Round
from ..kernels.sampling import PADDING
from ..kernels.tiles import BATCH
from .checkpoint import Tally
from .loop import Trainer
from .schedulers import Hogwild, Kernel
from .sgd import HierarchicalSoftmax, NegativeSampling, gathered, workspace
from .table import Layout, aligned_array

Part = TypeVar("Part")
Targets: TypeAlias = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]  # The labels, ends and visits of `Examples`.

CACHE_BYTES = 1 << 28  # Bags past this size are made anew each time.
_CHUNKS_PER_THREAD = 8  # In a round, if its bags must be made first. They are then all in memory at once.


class FullSoftmax(NamedTuple):
    """A loss over every label: softmax if they are `exclusive`, or else one-vs-all. See `kernels.losses.Classes`."""

    offsets: NDArray[np.float64]
    margin: float
    exclusive: bool
    multiplier: float
    normalised: bool

    @property
    def max_targets(self) -> int:
        return len(self.offsets)

    def thread_state(self, places: int, centres: int) -> losses.Classes:
        offsets = np.pad(self.offsets.astype(np.float32), (0, PADDING), constant_values=-1e30)
        options = float(self.margin), self.exclusive, float(self.multiplier), self.normalised
        return losses.Classes(len(self.offsets), offsets, *options, gathered(len(offsets)))


def examples_of(bags: Bags, labels: NDArray[Any], ends: NDArray[Any], visits: NDArray[Any]) -> Examples:
    """The kernel knows the arrays only by their addresses, so each must have just its type."""
    exactly = np.ascontiguousarray
    bags = Bags(exactly(bags.rows, np.uint32), exactly(bags.weights, np.float32), exactly(bags.ends, np.int64))
    return Examples(bags, exactly(labels, np.int32), exactly(ends, np.int64), exactly(visits, np.float64))


def _most_places(visits: NDArray[np.float64]) -> int:
    return int(np.ceil(visits).sum()) + len(visits)


class Dataset(Generic[Part]):
    """The examples of each of some parts of the texts. Those that fit in `CACHE_BYTES` are made only once.

    Attributes:
        squares: For each of the `rows` that bags may name, its squared weights summed over an epoch.
        entries, longest_bag: The number of rows in all bags together, and in the longest one.
        visits, max_visits: How many steps' texts an epoch has on average, and any one part at most.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        make: Callable[[Part], Examples],
        rows: int,
        threads: int,
        tick: Callable[[], object] = lambda: None,
    ) -> None:
        self._parts = parts
        self._make = make
        self._threads = threads
        self._edit: Callable[[Bags], object] = lambda bags: None
        self._cached: list[Examples] = []
        self._targets: Sequence[Targets] = ()
        self.entries = self.longest_bag = self.max_visits = 0
        self.visits = 0.0
        by_thread: dict[int, NDArray[np.float32]] = defaultdict(lambda: np.zeros(rows, np.float32))

        def measured(part: Part) -> Examples:
            examples = make(part)
            classifier.add_squares(examples, by_thread[get_ident()])
            return examples

        for examples in ordered_map(measured, parts, threads):
            self.entries += len(examples.bags.rows)
            self.longest_bag = max(self.longest_bag, int(np.diff(examples.bags.ends).max()))
            self.visits += examples.visits.sum()
            self.max_visits = max(self.max_visits, _most_places(examples.visits))
            if 8 * self.entries < CACHE_BYTES:
                self._cached.append(examples)
            tick()
        self.squares = sum(by_thread.values(), np.zeros(rows, np.float32))

    def __len__(self) -> int:
        return len(self._parts)

    @property
    def is_cached(self) -> bool:
        return len(self._cached) == len(self._parts)

    def edit(self, change: Callable[[Bags], object]) -> None:
        """Change the bags in place, both those in the cache and those that are made later. Call it at most once."""
        self._edit = change
        list(ordered_map(change, [examples.bags for examples in self._cached], self._threads))

    def relabel(self, targets: Sequence[Targets]) -> None:
        """Give the first parts other labels and visits."""
        self._targets = targets
        self.max_visits = max(self.max_visits, *(_most_places(visits) for _, _, visits in targets))

    def __getitem__(self, number: int) -> Examples:
        if number < len(self._cached):
            examples = self._cached[number]
        else:
            examples = self._make(self._parts[number])
            self._edit(examples.bags)
        return examples_of(examples.bags, *self._targets[number]) if number < len(self._targets) else examples


@dataclass
class BagStep:
    """A step on a batch of texts. The table has a region "labels" for the loss, and "inputs" for what bags name.

    Attributes:
        dropout: The share of a bag that each step leaves out.
        draws_label: A step predicts one of its text's labels, drawn at random. Only `FullSoftmax` can do otherwise.
    """

    loss: FullSoftmax | NegativeSampling | HierarchicalSoftmax
    labels: int
    inputs: int
    dim: int
    dropout: float = 0
    draws_label: bool = False
    batch: int = BATCH

    def thread_state(self, places: int, longest_bag: int) -> classifier.ClassifierState:
        loss = self.loss.thread_state(places + PADDING, places)
        kept = PADDING + BATCH * longest_bag
        return classifier.ClassifierState(
            classes=loss if isinstance(loss, losses.Classes) else None,
            noise=loss if isinstance(loss, losses.Noise) else None,
            paths=loss if isinstance(loss, losses.Paths) else None,
            multipliers=np.ones(self.labels, np.float32),
            first_input=self.labels,
            batch=self.batch,
            dropout=round(self.dropout * DROPOUT_STEPS),
            draws_label=self.draws_label,
            order=aligned_array(places + 1, np.int64),
            spans=aligned_array(2 * places, np.int64).reshape(places, 2),
            targets=aligned_array(places + PADDING, np.uint32),
            kept=Bags(*gathered(kept), aligned_array(BATCH + 1, np.int64)),
            work=workspace(self.dim, self.loss.max_targets),
        )


def bags_kernel(
    examples: Sequence[Examples], rates: NDArray[np.float64], seeds: NDArray[np.int64], step: BagStep, of: Dataset[Any]
) -> Kernel:
    """Each chunk is some examples `of` a dataset."""
    addresses = np.array([[array.ctypes.data for array in (*own.bags, *own[1:])] for own in examples], np.int64)
    sizes = np.array([len(own.visits) for own in examples], np.int64)
    chunks = classifier.ExampleChunks(addresses, sizes, rates, seeds)

    def train(table: Matrix, round: Round, copies: Copies, kept_alive: object = examples) -> None:
        """The kernel has only the examples' addresses, so this function holds on to them."""
        state = step.thread_state(of.max_visits, of.longest_bag)
        classifier.train(table, round, copies, classifier.ClassifierJob(chunks, state))

    return train


class Supervised:
    """It trains a `table` on a dataset, as the `ChunkSource` of a scheduler of its own. Close it after use.

    If it `has_hot_rows`, threads train private copies of the first rows. Merging those damps their steps.
    """

    def __init__(
        self, dataset: Dataset[Any], step: BagStep, epochs: int, seed: int, threads: int, has_hot_rows: bool = True
    ) -> None:
        self._dataset = dataset
        self._step = step
        self._generator = np.random.default_rng([seed, 2])
        self.layout = Layout({("labels",): step.labels, ("inputs",): step.inputs})
        self.dim = step.dim
        self.epochs = 1
        self.chunks = epochs * len(dataset)
        self.chunk_length = dataset.entries // len(dataset) if has_hot_rows else 0  # No copy pays for length 0.
        self._scheduler = Hogwild(weakref.proxy(self), threads)  # A cycle would keep the table alive.
        self.table = self._scheduler.table

    def kernel(self, epoch: int, numbers: range) -> AbstractContextManager[Kernel]:
        fetch = map if self._dataset.is_cached else self._scheduler.pool.map
        examples = list(fetch(self._dataset.__getitem__, self._schedule[numbers.start : numbers.stop]))
        rates = self._rate * (1 - (np.array(numbers) + 0.5) / len(self._schedule))
        seeds = self._generator.integers(1 << 60, size=len(numbers))
        return nullcontext(bags_kernel(examples, rates, seeds, self._step, self._dataset))

    def learn(self, schedule: Sequence[int], rate: float, advance: Callable[[int], object]) -> None:
        """Take these parts of the dataset in turn, at a rate that falls in a straight line to 0.

        A part's texts are shuffled each time. `advance` is told how many more parts are done.
        """
        self._schedule = schedule
        self._rate = rate
        period = None if self._dataset.is_cached else _CHUNKS_PER_THREAD * self._scheduler.pool.threads
        trainer = Trainer(self._scheduler, ("the learning rate", rate), period=period)
        done = shown = 0

        def watch(more: Tally) -> bool:
            nonlocal shown
            advance(done + more.chunks - shown)
            shown = done + more.chunks
            return False

        while done < len(schedule):
            done += trainer.train(0, range(done, len(schedule)), watch).chunks
        advance(done - shown)

    def close(self) -> None:
        self._scheduler.close()
