"""Which words are likely to occur with some others, by the tables that skip-gram or CBOW learned.

The given words' mean input vector x stands for their window. With negative sampling, u . x estimates
ln p(word | x) - ln q(word) up to a constant, where u is the word's context vector and q its share of the noise. With
hierarchical softmax, p is the product of the turns on the word's path. Either p holds for the subsampled text, so it is
divided by the word's chance of being kept.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import row_blocks
from .._base.checks import InputError, whole_number
from .._base.linalg import has_vector
from .._base.notices import tracked
from ..corpus.frequencies import huffman_tree, keep_probabilities, noise_distribution
from ..corpus.vocabulary import is_word, word_list
from ..settings import Word2VecSettings
from ..text.tokenizer import Word
from .neighbours import Storage, check_size, highest, products
from .space import PAIR_BYTES, Space


def _paths(extras: Mapping[str, NDArray[Any]], counts: NDArray[np.int64], nodes: Storage) -> Any:
    """A sparse matrix with a row for each word. Column n is for the first branch of node n, and size + n the other.

    A continued model has the tree of its latest text, whose words' rows and counts are in `extras`.
    """
    from scipy.sparse import csr_array

    rows, counts = extras.get("tree", (np.arange(len(nodes)), counts))
    # A tree has one node fewer than words, so the last word's row was never trained.
    if rows.max() >= (size := len(nodes)) or nodes[rows[-1]].any() or (np.diff(counts) > 0).any():
        raise InputError("predict needs the whole tree of hierarchical softmax; load without limit=, or train again")
    tree = huffman_tree(counts)
    words, depths = np.nonzero(np.arange(tree.nodes.shape[1]) < tree.lengths[:, None])
    turns = rows[tree.nodes[words, depths]] + size * (tree.turns[words] >> depths & 1)
    return csr_array((np.ones(len(words), np.float32), (rows[words], turns)), (size, 2 * size))


class Predictor:
    """`inputs` has the input vectors of words and of any n-grams."""

    def __init__(
        self, inputs: Space, contexts: Storage, settings: Word2VecSettings, extras: Mapping[str, NDArray[Any]]
    ) -> None:
        counts = inputs.vocabulary.counts
        if counts is None:
            raise InputError("predict needs word counts, and this model went on from vectors without any; train afresh")
        self._inputs = inputs
        self._contexts = contexts
        counts = np.maximum(counts, 1)
        self._paths = _paths(extras, counts, contexts) if settings.loss == "hierarchical" else None
        # The given words stand in no order, so each takes the mean of the positions' weights.
        self._scales = extras["positions"].mean(axis=0) if "positions" in extras else np.float32(1)
        offsets = -np.log(keep_probabilities(counts, settings.subsample))
        if self._paths is None:
            offsets += np.log(noise_distribution(counts, settings.noise_exponent).clip(1e-300))
            is_learned = np.concatenate(list(map(has_vector, row_blocks(contexts))))
        else:
            is_learned = np.diff(self._paths.indptr) > 0
        self._offsets = np.where(is_learned, offsets, -np.inf).astype(np.float32)

    def _logits(self, hidden: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
        for scores in products(self._contexts, hidden * self._scales):
            if self._paths is not None:
                scores = self._paths @ -np.logaddexp(0, np.concatenate([-scores, scores]))
            yield scores + self._offsets

    def answer(
        self, baskets: Iterable[Any], topn: int, among: Iterable[Word] | None, skip_unknown: bool
    ) -> list[list[tuple[Word, float]]]:
        space = self._inputs
        topn = whole_number("topn", topn, 0)
        allowed = slice(None) if among is None else space.rows_among(among)
        given = []
        means = []
        for words in baskets:
            found = space.look_up([words] if is_word(words) else word_list("words", words), skip_unknown)
            if not (found.words or skip_unknown):
                raise InputError("predict needs at least one word; skip_unknown=True gives no answers for none")
            given.append(found.rows)
            means.append(found.matrix.sum(axis=0) / max(len(found.rows), 1))
        check_size(len(given), min(topn, len(self._offsets)), PAIR_BYTES)
        rows = np.arange(len(self._offsets))[allowed]
        answers = []
        each = zip(given, self._logits(np.array(means, np.float32).reshape(-1, space.dim)), strict=True)
        for own, logits in tracked(each, "Ranking", "baskets", len(given), lambda _: 1):
            logits[own[own >= 0]] = -np.inf
            best = rows[highest(logits[allowed], topn if len(own) else 0)]
            chances = np.exp(logits - logits.max()) if len(best) else logits
            chances = chances[best] / chances.sum(dtype=np.float64)
            answers.append(list(zip(space.vocabulary.spell(best), chances.tolist(), strict=True)))
        return answers
