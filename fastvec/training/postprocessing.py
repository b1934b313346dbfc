"""From the tables as trained to the final vectors: combine them, subtract a mean, and whiten."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.linalg import has_vector, norms, zca_whitening
from ..settings import MethodSettings
from ..vectors import Model
from ..vectors.model import extras_of
from .table import over_blocks


def combine(inputs: Matrix, contexts: Matrix, how: str) -> Matrix:
    if how == "concat":
        return np.hstack([inputs, contexts])
    return inputs + contexts if how == "sum" else inputs if how == "input" else contexts


def _mean(rows: Matrix) -> Matrix:
    sums = over_blocks(lambda block: rows[block].sum(axis=0, keepdims=True), rows)
    return np.asarray(np.sum(sums, axis=0, dtype=np.float64) / len(rows), np.float32)


class Postprocessing(NamedTuple):
    """final = (combine(inputs, contexts) - mean) @ whitening. Being linear, it can be applied to n-grams too."""

    how: str
    mean: Matrix
    whitening: Matrix | None = None

    @classmethod
    def fitted(cls, inputs: Matrix, contexts: Matrix, counts: NDArray[Any] | None, settings: MethodSettings) -> Self:
        """A word whose input row is zeros has no vector, and takes no part."""
        how = getattr(settings, "combine", "input")
        plain = cls(how, np.zeros_like(combine(inputs[:1], contexts[:1], how)))
        if not (settings.subtract_mean or settings.whiten):
            return plain
        is_learned = np.concatenate(over_blocks(lambda block: has_vector(inputs[block]), inputs))
        learned = int(np.count_nonzero(is_learned))
        if settings.subtract_mean and learned > 1:  # A single word is its own mean.
            plain = cls(how, combine(_mean(inputs), _mean(contexts), how) * (len(inputs) / learned))
        if not settings.whiten:
            return plain
        # Directions are what cosines see, so each word counts as a unit vector, and by the root of its count.
        weights = is_learned * (1.0 if counts is None else np.sqrt(counts))

        def moments_of(block: slice) -> Matrix:
            rows = plain.of_rows(inputs[block], contexts[block])
            rows *= (np.sqrt(weights[block]) / np.maximum(norms(rows), 1e-30)).astype(np.float32)[:, None]
            return rows.T @ rows

        moments: Any = sum(over_blocks(moments_of, inputs), np.float64(0))
        return plain._replace(whitening=zca_whitening(moments, settings.whiten))

    @classmethod
    def of(cls, model: Model) -> Self:
        """The very map that made a model's vectors. The mean is not stored, so it is solved for from one word."""
        if vars(model.settings).get("neighbour_weight"):  # The neighbours' part hides it, so it is fitted again.
            return cls.fitted(model.input_vectors, model.context_vectors, model.counts, model.settings)
        how = model.settings.combine
        whitening = extras_of(model).get("whitening")
        row = [has_vector(model.input_vectors).argmax()]
        centred = model.matrix[row]
        if whitening is not None:
            centred = np.linalg.solve(whitening, centred.T).T  # The matrix is symmetric.
        return cls(how, combine(model.input_vectors[row], model.context_vectors[row], how) - centred, whitening)

    def of_rows(self, inputs: Matrix, contexts: Matrix, out: Matrix | None = None) -> Matrix:
        if self.whitening is None:
            return np.subtract(combine(inputs, contexts, self.how), self.mean, out=out)
        return np.matmul(combine(inputs, contexts, self.how) - self.mean, self.whitening, out=out)

    def words(self, inputs: Matrix, contexts: Matrix) -> Matrix:
        """Words without a vector stay zeros. Less the mean, they would all be each other's nearest neighbours."""
        matrix = np.empty((len(inputs), self.mean.shape[1]), np.float32)

        def fill(block: slice) -> None:
            rows = self.of_rows(inputs[block], contexts[block], matrix[block])
            rows[~has_vector(inputs[block])] = 0

        over_blocks(fill, matrix)
        return matrix

    def ngrams(self, rows: Matrix, contexts: Matrix) -> Matrix:
        """An n-gram has no context vector, so the words' mean one stands in."""
        context = np.broadcast_to(_mean(contexts), rows.shape)
        matrix = np.empty((len(rows), self.mean.shape[1]), np.float32)
        over_blocks(lambda block: self.of_rows(rows[block], context[block], matrix[block]), matrix)
        return matrix
