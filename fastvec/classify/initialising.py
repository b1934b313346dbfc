"""What a classifier starts from: nothing, word vectors, or an earlier classifier."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import Matrix, row_slices
from ..corpus.vocabulary import vocabulary_of
from ..kernels.features import Bags
from ..text.labelled import Label
from ..training.table import VectorTable
from ..vectors import Vectors
from ..vectors.pooling import hidden_vectors
from ..vectors.vectors import space_of
from .features import Features, KeyCounts, TextBatch, key_counts_of, words_of
from .scorer import TfidfScorer

_MAX_DIM = 128  # With more labels than this, they share the hidden vector's dimensions.
_MAX_WORDS = 200_000  # Of given vectors. Each takes a row of the classifier, and later words are seldom met.
_VECTOR_LENGTH = 0.5  # Longer ones help on sentiment and on questions, but drown the words of a topic.


def _directions(labels: int, dim: int, seed: int) -> Matrix:
    """An axis for each label, or where there are too many, unit vectors that are nearly at right angles."""
    if labels <= dim:
        return np.eye(labels, dim, dtype=np.float32)
    directions = np.linalg.qr(np.random.default_rng(seed).normal(size=(labels, dim)))[0]
    return np.asarray(directions / np.linalg.norm(directions, axis=1, keepdims=True), np.float32)


def _places(keys: NDArray[np.uint32], among: NDArray[np.uint32]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where the shared keys stand in each of two arrays."""
    _, own, other = np.intersect1d(keys, among, assume_unique=True, return_indices=True)
    return own, other


class Initialiser:
    """From nothing. `size` is the number of rows to learn, which may be more than the features."""

    features: Features
    size: int

    def __init__(self, labels: Sequence[Label], seed: int) -> None:
        self.dim = min(len(labels), _MAX_DIM)
        self._output = _directions(len(labels), self.dim, seed)
        self._is_used = False

    def key_counts(self) -> list[KeyCounts]:
        """Keys that are features whether or not the new texts have them, with their counts."""
        return []

    def take(self, features: Features) -> None:
        self.features = features
        self.size = len(features.keys)
        features.index  # noqa: B018 (Built once, before any threads ask for it.)

    def bags(self, part: TextBatch) -> Bags:
        return self.features.bags(part)

    def squares(self, new: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each row's sum of squared weights over all texts, given that over the new ones."""
        return new

    def load_into(self, table: VectorTable, divisors: NDArray[np.float32]) -> None:
        if self._is_used:
            table.rows[:] = 0
        table["labels"][:] = self._output
        self._is_used = True

    def final_rows(self, learned: Matrix) -> Matrix:
        return learned


class FromVectors(Initialiser):
    """The weighted sum of a text's word vectors gives it one more feature for each of their dimensions.

    That is linear, so in the end each word's row takes in what its vector would add, and the vectors are not needed.
    """

    def __init__(self, labels: Sequence[Label], seed: int, vectors: Vectors) -> None:
        super().__init__(labels, seed)
        words = vocabulary_of(vectors).array[:_MAX_WORDS].cast(pa.large_string())
        # A word in lower case is found under its own spelling if that is there, or else under the commonest other.
        keys = np.concatenate([words_of(each).hashes for each in (words, pc.utf8_lower(words))]).astype(np.uint32)
        self._keys, rows = np.unique(keys, return_index=True)
        units = space_of(vectors).matrix[rows % len(words)]
        lengths = np.linalg.norm(units, axis=1, keepdims=True)
        units /= np.maximum(lengths, 1e-30)
        self._units = (units - units.mean(axis=0)) * (lengths > 0) * np.float32(_VECTOR_LENGTH)

    def key_counts(self) -> list[KeyCounts]:
        return [key_counts_of(self._keys, 1)]

    def take(self, features: Features) -> None:
        super().take(features)
        self._words, found = _places(features.keys, self._keys)
        self._padded = np.pad(self._units[found], ((1, 0), (0, 0)))  # Row 0 is for the features that are no such word.
        self._units = self._padded[1:]
        self._word_rows = np.zeros(self.size, np.uint32)
        self._word_rows[self._words] = np.arange(1, len(found) + 1)
        self.size += self._units.shape[1]

    def bags(self, part: TextBatch) -> Bags:
        rows, weights, ends = self.features.bags(part)
        sums = hidden_vectors(self._padded, Bags(self._word_rows[rows], weights, ends))[:, :-1]
        dim = self._units.shape[1]
        places = ends[1:].repeat(dim)
        more = np.tile(np.arange(self.size - dim, self.size), len(sums))
        ends = ends + dim * np.arange(len(ends))
        return Bags(np.insert(rows, places, more), np.insert(weights, places, sums.ravel()), ends)

    def final_rows(self, learned: Matrix) -> Matrix:
        rows, of_dimensions = np.split(learned, [len(self.features.keys)])
        rows[self._words] += self._units @ of_dimensions
        return rows


class FromClassifier(Initialiser):
    """It keeps its labels and features, and the new texts may add to both."""

    def __init__(self, labels: Sequence[Label], seed: int, earlier: TfidfScorer) -> None:
        super().__init__(labels, seed)
        self._earlier = earlier.features
        self._earlier_rows = earlier.rows[:]
        known = earlier.places_among(labels)
        new = np.setdiff1d(np.arange(len(labels)), known)
        self._output[new] = self._output[len(known) :].copy()  # The axes that the earlier labels have left free.
        self._output[known] = np.pad(earlier.output.weights, ((0, 0), (0, self.dim - earlier.output.weights.shape[1])))

    def key_counts(self) -> list[KeyCounts]:
        return [key_counts_of(self._earlier.keys, self._earlier.counts)]

    def take(self, features: Features) -> None:
        self._own, self._theirs = _places(features.keys, self._earlier.keys)
        super().take(features)

    def squares(self, new: NDArray[np.float32]) -> NDArray[np.float32]:
        counts = self.features.counts[self._own]
        new[self._own] *= counts / np.maximum(counts - self._earlier.counts[self._theirs], 1)
        return new

    def load_into(self, table: VectorTable, divisors: NDArray[np.float32]) -> None:
        super().load_into(table, divisors)
        for block in row_slices(self._earlier_rows):
            own = self._own[block]
            rows = self._earlier_rows[self._theirs[block]]
            table["inputs"][own, : rows.shape[1]] = rows / divisors[own, None]


def initialiser_for(init: Vectors | TfidfScorer | None, labels: Sequence[Label], seed: int) -> Initialiser:
    if isinstance(init, Vectors):
        return FromVectors(labels, seed, init)
    return Initialiser(labels, seed) if init is None else FromClassifier(labels, seed, init)
