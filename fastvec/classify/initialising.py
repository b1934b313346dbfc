"""What a classifier starts from: its labels' first rows, and any word vectors."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import Matrix
from ..corpus.vocabulary import vocabulary_of
from ..kernels.features import Bags
from ..text.labelled import Label
from ..vectors import Vectors
from ..vectors.pooling import hidden_vectors
from ..vectors.vectors import space_of
from .features import words_of
from .scorer import TfidfScorer

_MAX_DIM = 128  # With more labels than this, they share the hidden vector's dimensions.
_MAX_WORDS = 200_000  # Of given vectors. Each takes a row of the classifier, and later words are seldom met.
_VECTOR_LENGTH = 0.5  # Longer ones help on sentiment and on questions, but drown the words of a topic.


def label_rows(labels: Sequence[Label], seed: int, earlier: TfidfScorer | None) -> Matrix:
    """An axis for each label, or where there are too many, unit vectors that are nearly at right angles."""
    dim = min(len(labels), _MAX_DIM)
    rows = np.eye(len(labels), dim, dtype=np.float32)
    if len(labels) > dim:
        directions = np.linalg.qr(np.random.default_rng(seed).normal(size=rows.shape))[0]
        rows[:] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    if earlier:
        known = earlier.places_among(labels)
        new = np.setdiff1d(np.arange(len(labels)), known)
        rows[new] = rows[len(known) :].copy()  # The axes that the earlier labels have left free.
        rows[known] = np.pad(earlier.output.weights, ((0, 0), (0, dim - earlier.output.weights.shape[1])))
    return rows


def shared_keys(keys: NDArray[np.uint32], among: NDArray[np.uint32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where they stand in each of the two arrays."""
    _, own, other = np.intersect1d(keys, among, assume_unique=True, return_indices=True)
    return own, other


class VectorFeatures:
    """The weighted sum of a text's word vectors gives it one more feature for each of their dimensions.

    That is linear, so in the end each word's row takes in what its vector would add, and the vectors are not needed.
    """

    def __init__(self, vectors: Vectors) -> None:
        self.dim = vectors.dim
        words = vocabulary_of(vectors).array[:_MAX_WORDS].cast(pa.large_string())
        # A word in lower case is found under its own spelling if that is there, or else under the commonest other.
        keys = np.concatenate([words_of(each).hashes for each in (words, pc.utf8_lower(words))]).astype(np.uint32)
        self.keys, rows = np.unique(keys, return_index=True)
        units = space_of(vectors).matrix[rows % len(words)]
        lengths = np.linalg.norm(units, axis=1, keepdims=True)
        units /= np.maximum(lengths, 1e-30)
        self._units = (units - units.mean(axis=0)) * (lengths > 0) * np.float32(_VECTOR_LENGTH)

    def place_after(self, keys: NDArray[np.uint32]) -> None:
        """Take the rows after those of the features with these keys."""
        self._first = len(keys)
        self._words, found = shared_keys(keys, self.keys)
        self._units = np.pad(self._units[found], ((1, 0), (0, 0)))  # Row 0 is for the features that are no such word.
        self._word_rows = np.zeros(len(keys), np.uint32)
        self._word_rows[self._words] = np.arange(1, len(found) + 1)

    def added_to(self, bags: Bags) -> Bags:
        rows, weights, ends = bags
        sums = hidden_vectors(self._units, Bags(self._word_rows[rows], weights, ends))[:, :-1]
        places = ends[1:].repeat(self.dim)
        more = np.tile(self._first + np.arange(self.dim), len(sums))
        ends = ends + self.dim * np.arange(len(ends))
        return Bags(np.insert(rows, places, more), np.insert(weights, places, sums.ravel()), ends)

    def folded_into(self, learned: Matrix) -> Matrix:
        rows, of_dimensions = np.split(learned, [self._first])
        rows[self._words] += self._units[1:] @ of_dimensions
        return rows
