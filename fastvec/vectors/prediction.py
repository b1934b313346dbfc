"""Which words are likely to occur with some others, by the tables that skip-gram or CBOW learned.

The given words' mean input vector x stands for their window. With negative sampling, u . x estimates
ln p(word | x) - ln q(word) up to a constant, where u is the word's context vector and q its share of the noise. With
hierarchical softmax, p is the product of the turns on the word's path. Either p holds for the subsampled text, so it is
divided by the word's chance of being kept.

Vectors smooth over rare pairs that counts remember exactly. So a model of baskets or sequences also keeps each item's
commonest pairs, and its answer is a mixture of p and of the given items' counts. In a history, recent items weigh more.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import row_blocks
from .._base.checks import InputError, InputTypeError, whole_number
from .._base.linalg import has_vector
from .._base.notices import tracked
from ..corpus.frequencies import huffman_tree, keep_probabilities, noise_distribution
from ..corpus.vocabulary import Vocabulary, is_word, word_list
from ..settings import Word2VecSettings
from ..text.tokenizer import Word
from .neighbours import Storage, check_size, highest, products
from .space import PAIR_BYTES, Space

# The name, among a continued model's extras, of its latest run's rows and counts. Files spell it for its first use.
LATEST_RUN = "tree"
_RECENCY = 0.6  # What an item of a history weighs, against the next one.
_SHARPNESS = 1.4  # Of the logits for a history. A window's contexts are spread wider than the very next item is.
_COUNTS_SHARE = 0.5
_PRIOR_PAIRS = 1.0  # The counts have half of their share once they add up to this.


class PairCounts(NamedTuple):
    """Word k met words[k] so often as counts[k] says, the most often first."""

    words: NDArray[np.int32]
    counts: NDArray[np.float32]

    @classmethod
    def among(cls, extras: Mapping[str, NDArray[Any]]) -> Self | None:
        return cls(extras["pair_words"], extras["pair_counts"]) if "pair_words" in extras else None

    def head(self, size: int) -> "PairCounts":
        """The pairs among the first words."""
        is_kept = self.words[:size] < size
        return PairCounts(self.words[:size] * is_kept, self.counts[:size] * is_kept)

    def as_extras(self, width: int | None = None) -> dict[str, NDArray[Any]]:
        return {f"pair_{name}": np.ascontiguousarray(array[:, :width]) for name, array in self._asdict().items()}


def _excluded(vocabulary: Vocabulary, exclude: Any, count: int) -> list[NDArray[np.int64]]:
    """The rows to leave out for each of `count` queries, given one list for all or a list for each."""
    exclude = list(exclude) if isinstance(exclude, np.ndarray) and exclude.ndim == 2 else exclude
    listed = [] if exclude is None else [exclude] if is_word(exclude) else word_list("exclude", exclude)
    is_flat = all(isinstance(item, str) or not isinstance(item, Iterable) for item in listed)
    if not is_flat and len(listed) != count:
        raise InputError(
            f"exclude has {len(listed):,} lists for {count:,} queries; give one for each, or one flat list"
        )
    lists = [listed] if is_flat else [[] if words is None else word_list("exclude", words) for words in listed]
    found = map(vocabulary.find_all, lists)
    return [rows[rows >= 0] for rows in found] * (count if is_flat else 1)


def _paths(extras: Mapping[str, NDArray[Any]], counts: NDArray[np.int64], nodes: Storage) -> Any:
    """A sparse matrix with a row for each word. Column n is for the first branch of node n, and size + n the other.

    A continued model has the tree of its latest text, whose words' rows and counts are in `extras`.
    """
    from scipy.sparse import csr_array

    rows, counts = extras.get(LATEST_RUN, (np.arange(len(nodes)), counts))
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
        self._pairs = PairCounts.among(extras)
        recipe = inputs.vocabulary.recipe
        self._is_ordered = recipe is not None and recipe.document_type == "sequences"
        self._is_set = self._pairs is not None and not self._is_ordered
        self._counts = counts = np.maximum(counts, 1)
        self._paths = _paths(extras, counts, contexts) if settings.loss == "hierarchical" else None
        # The given words stand in no order, so each takes the mean of the positions' weights.
        self._scales = extras["positions"].mean(axis=0) if "positions" in extras else np.float32(1)
        if self._is_ordered and self._paths is None:
            self._scales = self._scales * np.float32(_SHARPNESS)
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

    def _query(self, words: Any, skip_unknown: bool) -> tuple[NDArray[np.int64], NDArray[Any], NDArray[Any]]:
        """The given words' rows, their weights and their mean input vector."""
        if self._is_ordered and isinstance(words, AbstractSet):
            raise InputTypeError("a set has no order, and this model takes a history; pass a list, oldest first")
        found = self._inputs.look_up([words] if is_word(words) else word_list("words", words), skip_unknown)
        if not (found.words or skip_unknown):
            raise InputError("predict needs at least one word; skip_unknown=True gives no answers for none")
        weights = (_RECENCY if self._is_ordered else 1.0) ** np.arange(len(found.rows))[::-1]
        if self._is_set:
            repeats = Counter(found.words)
            weights /= [repeats[word] for word in found.words]
        return found.rows, weights, weights @ found.matrix / max(weights.sum(), 1)

    def _mix_in_counts(self, chances: NDArray[Any], rows: NDArray[np.int64], weights: NDArray[Any]) -> None:
        assert self._pairs
        weights = weights[rows >= 0]
        rows = rows[rows >= 0]
        words = self._pairs.words[rows]
        counts = self._pairs.counts[rows]
        if not self._is_ordered:
            # Most pairs that shared one basket did so by chance, and a best seller is in many baskets.
            counts = np.maximum(counts - 1, 0)
        is_answer = chances[words] > 0  # The given words have no chance.
        counts = counts * weights[:, None] * is_answer
        evidence = counts.sum()
        if evidence:
            shares = counts if self._is_ordered else counts / self._counts[rows, None]
            share = _COUNTS_SHARE * evidence / (evidence + _PRIOR_PAIRS)
            chances *= 1 - share
            np.add.at(chances, words[is_answer], (share / shares.sum() * shares[is_answer]).astype(np.float32))

    def answer(
        self, baskets: Iterable[Any], topn: int, among: Iterable[Word] | None, exclude: Any, skip_unknown: bool
    ) -> list[list[tuple[Word, float]]]:
        space = self._inputs
        topn = whole_number("topn", topn, 0)
        allowed = slice(None) if among is None else space.rows_among(among)
        queries = [self._query(words, skip_unknown) for words in baskets]
        excluded = _excluded(space.vocabulary, exclude, len(queries))
        check_size(len(queries), min(topn, len(self._offsets)), PAIR_BYTES)
        rows = np.arange(len(self._offsets))[allowed]
        means = np.array([mean for _, _, mean in queries], np.float32).reshape(-1, space.dim)
        answers: list[list[tuple[Word, float]]] = []
        each = zip(queries, excluded, self._logits(means), strict=True)
        for (own, weights, _), left_out, logits in tracked(each, "Ranking", "baskets", len(queries), lambda _: 1):
            logits[own[own >= 0]] = -np.inf
            if not len(own) or (top := logits.max()) == -np.inf:
                answers.append([])
                continue
            chances = np.exp(logits - top)
            chances /= np.float32(chances.sum(dtype=np.float64))
            if self._pairs:
                self._mix_in_counts(chances, own, weights)
            scores = np.where(logits > -np.inf, chances, logits) if self._pairs else logits
            scores[left_out] = -np.inf
            best = rows[highest(scores[allowed], topn)]
            answers.append(list(zip(space.vocabulary.spell(best), chances[best].tolist(), strict=True)))
        return answers
