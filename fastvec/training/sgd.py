"""A step of gradient descent: some input rows make a hidden vector, and a loss asks it to predict some targets.

These classes work out a step's constants, and give each thread the arrays on which the kernels take it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus.frequencies import Tree
from ..kernels import losses, word2vec
from ..kernels.hogwild import Gathered, Region
from ..kernels.sampling import PADDING
from ..kernels.tiles import BATCH
from .table import Layout, aligned_array, aligned_rows

# With position weights: the cap on a window's summed gradient weight, and the position vectors' rate multiplier.
POSITION_WEIGHT_CAP = 3.0
_POSITION_MULTIPLIER = 0.01
_GATHERED_ROWS = 4096  # About how many a thread looks up at a time. More would leave its nearest caches.


def region_of(rows: range) -> Region:
    return Region(rows.start, rows.step)


def gathered(size: int) -> Gathered:
    return Gathered(aligned_array(size, np.uint32), aligned_array(size, np.float32))


def workspace(dim: int, max_targets: int) -> losses.Workspace:
    size = max_targets + PADDING
    hidden, gradient = np.split(aligned_rows(2 * BATCH, dim), 2)
    pairs, weights, moves, multipliers = aligned_rows(4, size * BATCH)
    targets, upcoming = aligned_array(2 * size, np.uint32).reshape(2, size)
    lanes = np.arange(BATCH, dtype=np.uint32)
    return losses.Workspace(hidden, gradient, lanes, pairs, weights, moves, targets, multipliers, upcoming)


# Windows


class WindowWeights(NamedTuple):
    """weights[k, b] is for centre b of a batch, and the token that is low + k places after its first centre."""

    low: int
    weights: NDArray[np.float64]

    def heaviest(self, tokens: int) -> float:
        """The most that a run of this many tokens weighs for any one centre."""
        sums = np.cumsum(np.pad(self.weights, ((1, tokens), (0, 0))), axis=0)
        return float((sums[tokens:] - sums[: len(sums) - tokens]).max())

    def longest_run(self, max_weight: float) -> int:
        """How many tokens a step takes: the span is cut evenly, so that no centre's weights exceed `max_weight`."""
        longest = max(tokens for tokens in range(1, 33) if tokens == 1 or self.heaviest(tokens) <= max_weight + 1e-9)
        return math.ceil(len(self.weights) / math.ceil(len(self.weights) / longest))


@dataclass(frozen=True)
class Window:
    """Up to `size` tokens on a `side` of the centre, and no more than the longest document has.

    If it `shrinks`, its size is uniform from 1 to `size`. With `one_centre_per_step`, each step draws that size, as
    in word2vec.c. Otherwise a step takes a batch of neighbouring centres, and gives each context the weight that it
    would have on average. Only Doc2Vec sets `always_samples_size`, which draws the sizes for a batch too.
    """

    size: int
    longest_document: int
    side: str = "both"
    shrinks: bool = True
    one_centre_per_step: bool = False
    always_samples_size: bool = False

    @property
    def samples_size(self) -> bool:
        return self.shrinks and (self.one_centre_per_step or self.always_samples_size)

    @property
    def reach(self) -> int:
        return min(self.size, self.longest_document)

    def chances(self) -> NDArray[np.float64]:
        """For each distance from 1, the chance that a window of random size reaches it."""
        return (self.size - np.arange(self.reach)) / self.size

    def shares(self, document_length: float) -> NDArray[np.float64]:
        """For each distance, its expected share in the mean of a window of random size, times the expected contexts.

        A window of size s has n(s) contexts, as far as its document has them, and gives each the share 1 / n(s).
        """
        contexts = np.minimum(2 * np.arange(1, self.reach + 1), max(document_length - 1, 1))
        chances = np.append(np.ones(self.reach - 1), 1 + self.size - self.reach) / self.size  # Of each size.
        return np.asarray(np.cumsum((chances / contexts)[::-1])[::-1] * (chances @ contexts))

    def weights(self, expected: NDArray[np.float64]) -> WindowWeights:
        """The weights in a step. Where windows shrink, a context's is on average the one `expected` at its distance."""
        reach = self.reach
        places = np.arange(-reach, reach + (1 if self.one_centre_per_step else BATCH))
        offsets = places[:, None] - np.arange(BATCH)
        distances = np.abs(offsets)
        on_side = {"both": offsets != 0, "left": offsets < 0, "right": offsets > 0}[self.side]
        weights = np.asarray(on_side & (distances <= reach), np.float64)
        if self.shrinks and not self.samples_size:
            weights *= expected.take(distances - 1, mode="clip")
            # The outermost tokens are in few of the batch's windows, and weigh little there. Leaving them out saves
            # much work. The centres that still meet a token at such a distance weigh it more, which keeps the mean.
            trim = min(BATCH, reach) - 1 if reach == self.size else 0
            weights *= BATCH / np.clip(reach - trim + BATCH - distances, 1, BATCH)
            weights[:trim] = 0
            weights[len(weights) - trim :] = 0
        used = np.flatnonzero(weights.any(axis=1))
        return WindowWeights(int(places[used[0]]), weights[used[0] : used[-1] + 1])


# Architectures


def max_pairs(negatives: int) -> float:
    """How many pairs one row can take in one step: 10, with 50 negative terms. With more it overshoots and diverges."""
    return max(1.0, min(10.0, 50 / negatives))


class Architecture:
    """How input rows make a hidden vector.

    Attributes:
        pairs: pairs[n] is the largest summed window weight of n targets for one centre. It sets the count of negatives.
        targets: About how many a batch of centres has, in all its steps.
        inputs: The region of the input rows.
    """

    inputs = "inputs"
    skipgram: word2vec.SkipGramStep | None = None

    def __init__(self, window: Window, weights: WindowWeights, pairs: NDArray[np.float64], targets: int) -> None:
        self.window = window
        self.pairs = pairs
        self.targets = targets
        before = window.reach * (window.side != "right")
        after = window.reach * (window.side != "left")
        self.shape = word2vec.WindowShape(
            batch=1 if window.one_centre_per_step else BATCH,
            sides=(before, after, window.size * window.samples_size),
            reach=window.reach,
            low=weights.low,
            high=weights.low + len(weights.weights),
            weights=np.pad(weights.weights, ((0, BATCH), (0, 0))).astype(np.float32).ravel(),
        )


class SkipGram(Architecture):
    """A centre's input row predicts each target in its window, up to `max_pairs` of them in one step."""

    def __init__(self, window: Window, document_length: float, max_pairs: float) -> None:
        weights = window.weights(window.chances())
        span = len(weights.weights)
        most = weights.longest_run(max_pairs)
        if window.one_centre_per_step:
            holds_centre = span <= most and window.side == "both"  # A centre makes no pair with itself.
            pairs = np.maximum(np.arange(most + 1.0) - holds_centre, 1)
        else:
            pairs = np.array([weights.heaviest(targets) for targets in range(most + 1)])
        targets = min(span, math.ceil(2 * document_length) + (1 if window.one_centre_per_step else BATCH))
        super().__init__(window, weights, pairs, targets)
        self.skipgram = word2vec.SkipGramStep(most)


class Cbow(Architecture):
    """The mean of a window's input rows predicts its centre. In Doc2Vec, the window also has the document's tags.

    Args:
        max_weight: More rows than this divide that many gradients among them.
        sums: Take the rows' sum, and not their mean.
        has_positions: Multiply each row by a learned vector for its offset from the centre.
    """

    def __init__(
        self, window: Window, document_length: float, max_weight: float, sums: bool = False, has_positions: bool = False
    ) -> None:
        weights = window.weights(window.chances() if has_positions else window.shares(document_length))
        super().__init__(window, weights, np.ones(BATCH + 1), 1 if window.one_centre_per_step else BATCH)
        self.max_weight = float(max_weight)
        self.sums = sums
        self.has_positions = has_positions

    def thread_state(self, layout: Layout, centres: int) -> word2vec.CbowStep:
        positions = None
        tags = None
        if self.has_positions:
            size = self.window.size
            offsets = np.clip(np.arange(self.shape.low - BATCH, self.shape.high + BATCH), -size, size)
            members = (size + offsets - (offsets > 0)).astype(np.uint32)  # Offset 0 has no row.
            region = region_of(layout["positions"])
            positions = word2vec.Positions(region, members, _POSITION_MULTIPLIER, gathered(len(members)))
        if layout["tags"]:
            left, right = aligned_array(2 * (centres + PADDING), np.int32).reshape(2, -1)
            tags = word2vec.Tags(region_of(layout["tags"]), gathered(centres + 2 * PADDING), left, right)
        weights = aligned_array(len(self.shape.weights), np.float32)
        identity = np.eye(BATCH, dtype=np.float32).ravel()
        return word2vec.CbowStep(not self.sums, self.max_weight, weights, identity, positions, tags)


class Dbow(Architecture):
    """Doc2Vec's distributed bag of words: a tag's row predicts a `run` of its document's words in one step."""

    inputs = "tags"

    def __init__(self, run: int, document_length: float) -> None:
        weights = WindowWeights(0, np.eye(BATCH).repeat(run, axis=0))
        pairs = np.minimum(np.arange(BATCH * run + 1.0), run)
        super().__init__(Window(run, run), weights, pairs, math.ceil(BATCH * min(run, document_length)))


# Losses


def alias_table(probabilities: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Walker's table, from which `draw_noise` draws each item with its probability.

    Every item has a slot of size 1. In turn, the heavy items fill up the light ones' slots. One that has thereby given
    more than its surplus is light itself, and the next heavy item fills up its slot.
    """
    kept = probabilities * len(probabilities)
    items = np.arange(len(probabilities))
    is_heavy = kept >= min(1, kept.max())  # Rounding can leave equal shares all just below 1.
    light = np.flatnonzero(~is_heavy)
    heavy = np.flatnonzero(is_heavy)
    given = np.cumsum(np.append(0, 1 - kept[light]))
    surplus = np.cumsum(kept[heavy] - 1)
    aliases = np.empty_like(items)
    aliases[light] = heavy.take(surplus.searchsorted(given[:-1], "right"), mode="clip")
    aliases[heavy] = np.append(heavy[1:], heavy[-1])
    kept[heavy] = 1 + surplus - given.take(given.searchsorted(surplus), mode="clip")
    return np.column_stack([items, aliases, np.clip(kept * 2**32, 0, 2**32 - 1)]).astype(np.uint32)


class NegativeSampling:
    """-ln sigmoid(u . x) for the target's row u, and -ln sigmoid(-n . x) for the rows n of `negatives` noise classes.

    Args:
        rows: The table's row for each class.
        probabilities: Each class's chance of being drawn as noise.
        terms_per_draw: Where a batch shares its noise, the most of one hidden vector's terms that a draw may stand for.
        steps_per_draw: The pool of shared noise slides along a stream of draws. Each stays for about so many steps.
        skips_targets: Leave out a draw that is the target itself, as gensim does. The optimum is then not PMI - ln K.
    """

    def __init__(
        self,
        rows: range,
        probabilities: NDArray[np.float64],
        negatives: int,
        architecture: Architecture,
        terms_per_draw: float,
        steps_per_draw: int = 1,
        skips_targets: bool = False,
    ) -> None:
        # The pool's sizes, and how far it slides in a step, are indexed by the step's number of targets.
        if architecture.window.one_centre_per_step:
            sizes = strides = (negatives * architecture.pairs).astype(np.int64)
        else:
            wanted = np.maximum(np.ceil(negatives * architecture.pairs / terms_per_draw - 1e-9), 1).astype(np.int64)
            scored = np.arange(len(wanted)) + wanted
            sizes = wanted + -scored % BATCH  # Rows are scored by the tile, so fill the last.
            strides = np.ceil(sizes / steps_per_draw).astype(np.int64)
        steps = math.ceil(architecture.targets / (len(architecture.pairs) - 1))
        draws_per_batch = steps * int(strides[math.ceil(architecture.targets / steps)])
        self.rows_per_centre = draws_per_batch / architecture.shape.batch
        self.max_targets = len(sizes) + int(sizes.max())
        self.untrained_loss = (1 + negatives) * math.log(2)
        aliases = alias_table(probabilities)
        self._constants = region_of(rows), aliases, negatives, sizes, strides, self.rows_per_centre, skips_targets

    def thread_state(self, places: int, centres: int) -> losses.Noise:
        draws = min(math.ceil(centres * self.rows_per_centre), losses.MAX_DRAWS)
        draws += 3 * (self.max_targets + PADDING)  # For what `losses.prepare` draws past the end.
        return losses.Noise(*self._constants, gathered(places), gathered(draws), cursor=aligned_array(2, np.int64))


class HierarchicalSoftmax:
    """-ln sigmoid(+-n . x) for the row n of each node on the target's path, with the sign of the turn taken there."""

    def __init__(self, rows: range, tree: Tree) -> None:
        self._region = region_of(rows)
        self._tree = tree._replace(nodes=np.pad(tree.nodes, ((0, 8), (0, 0))))  # Paths are read eight nodes at a time.
        self.rows_per_centre = tree.nodes.shape[1]
        self.max_targets = losses.PATHS_PER_STEP * self.rows_per_centre
        self.untrained_loss = self.rows_per_centre * math.log(2)  # An upper bound.

    def thread_state(self, places: int, centres: int) -> losses.Paths:
        nodes = gathered(places * self.rows_per_centre + self.max_targets + 2 * PADDING)
        starts = aligned_array(places + 1, np.int64)
        return losses.Paths(self._region, *self._tree, nodes, starts, own_turns=aligned_array(places, np.int64))


@dataclass(frozen=True)
class Step:
    """It holds no vectors, so any number of threads can share it. With both losses, it descends on their sum.

    Attributes:
        multipliers: What each row of the table multiplies the learning rate by. 0 freezes the row.
        measures_all: Whether the loss is worked out for every step, and not estimated from a sample of them.
    """

    layout: Layout
    dim: int
    multipliers: NDArray[np.float32]
    architecture: Architecture
    noise: NegativeSampling | None = None
    tree: HierarchicalSoftmax | None = None
    measures_all: bool = True

    @property
    def _losses(self) -> list[NegativeSampling | HierarchicalSoftmax]:
        return [loss for loss in (self.noise, self.tree) if loss]

    @property
    def untrained_loss(self) -> float:
        return sum(loss.untrained_loss for loss in self._losses)

    def thread_state(self, centres: int | None = None) -> word2vec.ThreadState:
        """Arrays in which one thread prepares up to so many `centres`, targets or tags at a time."""
        shape = self.architecture.shape
        if centres is None:
            rows_per_centre = 2 + sum(loss.rows_per_centre for loss in self._losses)
            centres = max(int(_GATHERED_ROWS / rows_per_centre), 256, 2 * shape.reach)
        places = centres + 2 * shape.reach + 2 * PADDING
        left, right = aligned_array(2 * places, np.int32).reshape(2, places)
        return word2vec.ThreadState(
            self.multipliers,
            region_of(self.layout[self.architecture.inputs]),
            shape,
            self.architecture.skipgram,
            cbow=self.architecture.thread_state(self.layout, centres) if isinstance(self.architecture, Cbow) else None,
            noise=self.noise.thread_state(places, centres) if self.noise else None,
            paths=self.tree.thread_state(places, centres) if self.tree else None,
            measures_all=self.measures_all,
            centres=centres,
            words=aligned_array(places, np.uint32),
            left=left,
            right=right,
            inputs=gathered(places),
            work=workspace(self.dim, max(shape.high - shape.low, *(loss.max_targets for loss in self._losses))),
        )
