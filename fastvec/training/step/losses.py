"""The losses over any set of classes: negative sampling, and hierarchical softmax over a Huffman tree."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import recycled
from ...corpus.huffman import LONGEST_PATH, Tree
from ...kernels import sampling
from ...kernels.losses import Noise, Paths
from ...kernels.sampling import PADDING, Picks
from ...kernels.tiles import BATCH
from .examples import Examples
from .hidden import Hidden

# Gives the rows and gains of these members of a region, and notes that a chunk touches them.
Pick: TypeAlias = Callable[[range, NDArray[np.int32]], Picks]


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
