"""How input rows make a hidden vector: a centre's own row in skip-gram, or the mean of a window's rows in CBOW."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels import doc2vec, word2vec
from ...kernels.tiles import BATCH
from ..table import aligned_array
from .examples import Context, Nearness

# With position weights, a window's contexts divide this many changes, and the weights learn this much slower.
POSITION_MOVES, POSITION_GAIN = 3.0, 0.01


def most_pairs(negatives: int) -> float:
    """How many pairs one row can take in one step: 10, with 50 negative terms. With more it overshoots and diverges."""
    return max(1.0, min(10.0, 50 / negatives))


class Hidden(ABC):
    """A kernel, and the shape of its steps.

    Attributes:
        pairs: pairs[n] is the most that a step on n targets weighs for one hidden vector, which decides its noise.
        positions: The members of the region "positions" that the kernel needs, if any.
    """

    pairs: NDArray[np.float64]
    positions: NDArray[np.int32] = np.empty(0, np.int32)

    def __init__(self, context: Context, nearness: Nearness, most_targets: int) -> None:
        self.context = context
        tiles = np.pad(nearness.weights, ((0, BATCH), (0, 0))).astype(np.float32).ravel()
        self.shape = word2vec.Shape(1 if context.alone else BATCH, most_targets, nearness.low, nearness.high, tiles)

    @abstractmethod
    def targets_a_batch(self, document_length: float) -> int:
        """About how many targets a batch of centres has."""

    @abstractmethod
    def train(
        self, *arguments: Any, positions: word2vec.Positions | None, tags: word2vec.Tags | None
    ) -> tuple[float, float]:
        """Run the kernel."""


class OwnRow(Hidden):
    """A centre's input row predicts each target in its window, up to `most_pairs` of them in one step."""

    def __init__(self, context: Context, most_pairs: float) -> None:
        nearness = context.nearness(context.chances())
        super().__init__(context, nearness, most := nearness.longest_run(most_pairs))
        if context.alone:
            holds_centre = len(nearness.weights) <= most and context.side == "both"  # Which makes no pair with itself.
            self.pairs = np.maximum(np.arange(most + 1.0) - holds_centre, 1)
        else:
            self.pairs = np.array([nearness.heaviest(targets) for targets in range(most + 1)])

    def targets_a_batch(self, document_length: float) -> int:
        return min(self.shape.high - self.shape.low, math.ceil(2 * document_length) + self.shape.batch)

    def train(self, *arguments: Any, **_: Any) -> tuple[float, float]:
        return word2vec.skipgram(*arguments)


class TagRow(Hidden):
    """A tag's row predicts a `run` of its document's words in one step. It trains on `tags_as_centres`."""

    def __init__(self, run: int) -> None:
        super().__init__(Context(run, run), Nearness(0, np.eye(BATCH).repeat(run, axis=0)), BATCH * run)
        self.run, self.pairs = run, np.minimum(np.arange(BATCH * run + 1.0), run)

    def targets_a_batch(self, document_length: float) -> int:
        return self.shape.most_targets

    def train(self, *arguments: Any, **_: Any) -> tuple[float, float]:
        table, picks, windows, _shape, *rest = arguments
        return doc2vec.dbow(table, picks, windows, *rest)


class MeanOfRows(Hidden):
    """The input rows in a centre's window predict its target. Each takes the whole gradient, as in word2vec.c.

    Args:
        most_moves: More rows than this divide that many gradients among them.
        sums: Take the rows' sum, and not their mean.
        has_positions: Multiply each row by a learned vector for its offset from the centre.
    """

    def __init__(
        self,
        context: Context,
        document_length: float,
        most_moves: float,
        sums: bool = False,
        has_positions: bool = False,
    ) -> None:
        nearness = context.nearness(context.chances() if has_positions else context.shares(document_length))
        super().__init__(context, nearness, BATCH)
        self.pairs, self.most_moves, self.sums = np.ones(BATCH + 1), float(most_moves), sums
        if has_positions:
            offsets = np.clip(np.arange(nearness.low - BATCH, nearness.high + BATCH), -context.window, context.window)
            self.positions = (context.window + offsets - (offsets > 0)).astype(np.int32)  # Offset 0 has no row.

    def targets_a_batch(self, document_length: float) -> int:
        return self.shape.batch

    def train(
        self, *arguments: Any, positions: word2vec.Positions | None, tags: word2vec.Tags | None
    ) -> tuple[float, float]:
        shares = aligned_array(len(self.shape.nearness), np.float32)
        identity = np.eye(BATCH, dtype=np.float32).ravel()
        more: Any = word2vec.Averaging(not self.sums, self.most_moves, shares, identity), positions, tags
        return word2vec.cbow(*arguments, *more)
