"""The losses over any set of classes: negative sampling, and hierarchical softmax over a Huffman tree."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import recycled
from ...kernels import sampling
from ...kernels.losses import Noise, Paths
from ...kernels.sampling import PADDING, Picks
from ...kernels.tiles import BATCH
from .examples import Examples
from .hidden import Hidden

# Gives the rows and gains of these members of a region, and notes that a chunk touches them.
Pick: TypeAlias = Callable[[range, NDArray[np.int32]], Picks]

LONGEST_PATH = 63  # So that a path's turns fit in one integer.


def alias_table(shares: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Walker's table, from which `draw_noise` draws each item with its share of the chance.

    Every item has a slot of size 1. In turn, the heavy items fill up the light ones' slots. One that has thereby given
    more than it can spare is light itself, and the next heavy item fills up its slot.
    """
    kept, items = shares * len(shares), np.arange(len(shares))
    is_heavy = kept >= min(1, kept.max())  # Rounding can leave equal shares all just below 1.
    light, heavy = np.flatnonzero(~is_heavy), np.flatnonzero(is_heavy)
    given, spare = np.cumsum(np.append(0, 1 - kept[light])), np.cumsum(kept[heavy] - 1)
    aliases = np.empty_like(items)
    aliases[light] = heavy.take(spare.searchsorted(given[:-1], "right"), mode="clip")
    aliases[heavy] = np.append(heavy[1:], heavy[-1])
    kept[heavy] = 1 + spare - given.take(given.searchsorted(spare), mode="clip")
    return np.column_stack([items, aliases, np.clip(kept * 2**32, 0, 2**32 - 1)]).astype(np.uint32)


class NegativeSampling:
    """-ln sigmoid(u . x) for the target's row u, and -ln sigmoid(-n . x) for the rows n of `negatives` noise classes.

    Args:
        region: The table's row for each class.
        shares: Each class's chance of being drawn as noise.
        terms_each: Where a batch shares its noise, the most of one hidden vector's terms that a draw may stand for.
        steps_a_draw: The pool of shared noise slides along a stream of draws, and each stays for about this many steps.
        skips_targets: Leave out a draw that is the target itself, as gensim does. The optimum is then not PMI - ln K.
    """

    def __init__(
        self,
        region: range,
        shares: NDArray[np.float64],
        negatives: int,
        hidden: Hidden,
        terms_each: float,
        steps_a_draw: int = 1,
        skips_targets: bool = False,
    ) -> None:
        self._region, self._negatives, self._hidden, self._skips_targets = region, negatives, hidden, skips_targets
        self._aliases = alias_table(shares)
        terms = negatives * hidden.pairs
        if not hidden.context.alone:
            wanted = np.maximum(np.ceil(terms / terms_each - 1e-9), 1)
            terms = wanted + -(np.arange(len(terms)) + wanted) % BATCH  # Rows are scored a whole tile at a time.
        self._pools = terms.astype(np.int64)  # The draws for a step, by its number of targets.
        self._advances = self._pools if hidden.context.alone else -(-self._pools // steps_a_draw)
        self.most_rows = len(terms) + int(terms.max())
        self.untrained_loss = (1 + negatives) * math.log(2)

    def prepare(self, examples: Examples, seed: int, pick: Pick) -> Noise:
        """It draws about as much noise as the examples use up. If that is too little, some serves twice."""
        shape, targets = self._hidden.shape, self._hidden.targets_a_batch(examples.document_length)
        steps = math.ceil(targets / shape.most_targets)
        draws_a_batch = steps * self._advances[math.ceil(targets / steps)]
        limit = 1 + math.ceil(examples.windows.centres / shape.batch * draws_a_batch)
        # The last step may start on the last draw, and it reads as far ahead again to fetch rows.
        noise = recycled(limit + 3 * (self.most_rows + PADDING), np.int32)
        sampling.draw_noise(self._aliases, seed + (1 << 61), noise)
        picks = *pick(self._region, examples.targets), *pick(self._region, noise)
        return Noise(*picks, limit, self._negatives, self._pools, self._advances, self._skips_targets)


class Tree(NamedTuple):
    """Class w's path from the root is nodes[w, : lengths[w]], and bit k of turns[w] is the branch taken at its node k.

    Node 0 is the root, and later nodes are visited less.
    """

    nodes: NDArray[np.uint32]
    lengths: NDArray[np.int64]
    turns: NDArray[np.int64]


def huffman_joins(counts: NDArray[np.int64], order: NDArray[np.int64], leaves_win_ties: bool) -> NDArray[np.int64]:
    """Join the two lightest subtrees until one is left. Joined ones come out in order, so two queues do for a heap.

    `order` has the classes from the lightest on. Row n has the two children of subtree len(counts) + n.
    """
    # Only a weight under 2**-43 of the total can lie deeper than `LONGEST_PATH`.
    size, weights = len(counts), np.maximum(counts[order], counts.sum(dtype=float) / 2**40).tolist()
    children, leaf, joined, wins = [], 0, size, operator.le if leaves_win_ties else operator.lt
    for _ in range(size - 1):
        for _ in range(2):
            is_leaf = leaf < size and (joined == len(weights) or wins(weights[leaf], weights[joined]))
            children.append(leaf if is_leaf else joined)
            leaf, joined = leaf + is_leaf, joined + (not is_leaf)
        weights.append(weights[children[-1]] + weights[children[-2]])
    return np.append(order, np.arange(size, 2 * size - 1))[children].reshape(-1, 2)


def huffman_tree(counts: NDArray[np.int64]) -> Tree:
    return tree_of(huffman_joins(counts, np.argsort(counts, kind="stable"), leaves_win_ties=True))


def tree_of(joins: NDArray[np.int64]) -> Tree:
    size, children = len(joins) + 1, joins.ravel()
    root = 2 * size - 2
    places = np.full(root + 1, 2 * (size - 1) - 2)  # Entry 2 n + branch of `children` belongs to subtree size + n.
    places[children] = np.arange(len(children))

    # Climb from every leaf at once, and then turn the paths round.
    at, lengths, turns, climbed = np.arange(size), np.zeros(size, np.int64), np.zeros(size, np.int64), []
    while (climbing := at != root).any():
        parents, branches = np.divmod(places[at], 2)
        at, turns = size + parents, np.where(climbing, 2 * turns + branches, turns)
        lengths += climbing
        climbed.append((root - at).astype(np.uint32))
    nodes = np.zeros((size, max(len(climbed), 1)), np.uint32)
    for height, level in enumerate(climbed):
        words = np.flatnonzero(lengths > height)
        nodes[words, lengths[words] - 1 - height] = level[words]
    return Tree(nodes, lengths, turns)


class HierarchicalSoftmax:
    """-ln sigmoid(+-n . x) for the row n of each node on the target's path, with the sign of the turn taken there."""

    most_rows = LONGEST_PATH

    def __init__(self, region: range, tree: Tree) -> None:
        self._region, self._tree = region, tree
        self.untrained_loss = max(1, int(tree.lengths.max())) * math.log(2)  # An upper bound.

    def prepare(self, examples: Examples, seed: int, pick: Pick) -> Paths:
        (nodes, lengths, turns), targets = self._tree, examples.targets
        picks = pick(self._region, nodes.take(targets, axis=0).ravel().view(np.int32))
        return Paths(*picks, nodes.shape[1], lengths[targets], turns[targets])
