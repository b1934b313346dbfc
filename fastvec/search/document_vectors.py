"""A text's vector: the weighted sum of its words' vectors, at length 1 and less the documents' mean.

A word weighs (1 + ln tf) * idf, where idf = 1 + ln((1 + documents) / (1 + those that have the word)).
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import machine
from .._base.arrays import Matrix, spans
from .._base.linalg import has_vector, unit
from .._base.threads import ordered_map
from ..corpus.vocabulary import Vocabulary
from ..vectors.int8 import Int8Matrix
from ..vectors.neighbours import Storage
from ..vectors.space import Space
from .terms import EXTRA, WordCounts, matching, sparse_rows

_SUBLINEAR_TF = 1 + np.log(np.arange(256).clip(1), dtype=np.float32)
# What a thread takes at a time.
_BLOCK_TERMS = 1 << 18
_BLOCK_DOCUMENTS = 1 << 12
_SAMPLE = 500  # Documents that are split in halves.
# Vectors of another field tell the halves by under this many standard deviations, and a collection's own by more.
_USELESS = 1.5
_USEFUL = 2.5
_LONG = 25  # Distinct words. The halves of shorter documents tell less, whatever the vectors.
_ENOUGH = 1000  # Vectors learn fewer documents by heart, and few of those share a topic.


def no_vectors(has_integers: bool, dim: int) -> Space:
    """A space must have a word, so this one has a word without a vector."""
    words = pa.array([0], pa.int64()) if has_integers else pa.array([EXTRA], pa.large_string())
    return Space(Vocabulary(words), np.zeros((1, dim), np.float32))


def _weights(tf: Any, df: NDArray[Any], documents: float) -> Any:
    idf = np.asarray(1 + np.log((1 + documents) / (1 + df)), np.float32)
    return sparse_rows(_SUBLINEAR_TF.take(tf.data, mode="clip") * idf[tf.indices], tf.indices, tf.indptr, len(idf))


def _word_vectors(space: Space, words: pa.Array) -> Matrix:
    table = np.zeros((len(words), space.dim), np.float32)
    is_token = ~matching(words, f"^{EXTRA}")
    vectors, is_found = space.vectors_of(words.filter(is_token).to_pylist())
    table[np.flatnonzero(is_token)[is_found]] = vectors[is_found]
    return table


def _each_block(function: Callable[[slice], object], weights: Any) -> None:
    """On all threads, for slices of the documents."""
    sizes = np.maximum(np.diff(weights.indptr), _BLOCK_TERMS // _BLOCK_DOCUMENTS)
    list(ordered_map(function, [slice(*span) for span in spans(sizes, _BLOCK_TERMS)]))


def _directions(weights: Any, table: Matrix) -> Matrix:
    """Each document's weighted sum of word vectors, at length 1. With no vector among its words, it is zeros."""
    count = weights.shape[0]
    if count <= _BLOCK_DOCUMENTS:
        return unit(weights @ table)
    machine.require_memory(4 * count * table.shape[1], f"{count:,} documents' vectors", "lower dim")
    out = np.empty((count, table.shape[1]), np.float32)
    _each_block(lambda block: np.copyto(out[block], unit(weights[block] @ table)), weights)
    return out


def _centred(directions: Matrix, centre: Matrix, weights: Any) -> Matrix:
    def centre_block(block: slice) -> None:
        directions[block] = unit(directions[block] - centre) * has_vector(directions[block])[:, None]

    _each_block(centre_block, weights)
    return directions


def _reliability(weights: Any, table: Matrix) -> float:
    """From 0 to 1, by how much better half of a document's words match its other half than another's.

    The halves share no word, so this is what the vectors know that the terms do not.
    """
    generator = np.random.default_rng(0)
    sample = weights[generator.choice(weights.shape[0], min(_SAMPLE, weights.shape[0]), replace=False)]
    is_first = generator.random(sample.nnz) < 0.5
    first, second = (
        unit(sparse_rows(sample.data * is_own, sample.indices, sample.indptr, len(table)) @ table)
        for is_own in (is_first, ~is_first)
    )
    has_both = has_vector(first) & has_vector(second)
    if np.count_nonzero(has_both) < 2:
        return 0.0
    first, second = (unit(half[has_both] - half[has_both].mean(axis=0)) for half in (first, second))
    cosines = first @ second.T
    separation = (cosines.diagonal().mean() - cosines.mean()) / max(cosines.std(), 1e-6)
    separation /= min(sample.nnz / sample.shape[0] / _LONG, 1) ** 0.5
    return float(np.clip((separation - _USELESS) / (_USEFUL - _USELESS), 0, 1))


class Embedding(NamedTuple):
    """`centre` holds what the documents all share. `reliability` says how far a ranking may go by the vectors."""

    space: Space
    centre: Matrix
    reliability: float

    @classmethod
    def fitted(cls, space: Space, counts: WordCounts, df: NDArray[Any]) -> tuple["Embedding", Storage]:
        """And the documents' vectors, which are compact if the words' are."""
        filled = int(np.count_nonzero(np.diff(counts.tf.indptr)))
        weights = _weights(counts.tf, df, filled)
        table = _word_vectors(space, counts.words)
        directions = _directions(weights, table)
        # The one extra document keeps a lone one from being its own mean.
        centre = (directions.sum(axis=0, dtype=np.float64) / (1 + filled)).astype(np.float32)
        matrix = _centred(directions, centre, weights)
        embedding = cls(space, centre, _reliability(weights, table) * min(filled / _ENOUGH, 1) ** 2)
        return embedding, Int8Matrix.of(matrix).at_unit_length() if space.is_compact else matrix

    def of(self, counts: WordCounts, df: NDArray[Any], documents: float) -> Matrix:
        """`df` of so many `documents` have each of the words."""
        weights = _weights(counts.tf, df, documents)
        return _centred(_directions(weights, _word_vectors(self.space, counts.words)), self.centre, weights)
