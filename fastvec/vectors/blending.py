"""Joining several sets of vectors into one.

Each word's unit vectors stand side by side, and the result is the principal directions of those rows. Where a set
lacks a word, its part of the row is the mean of what the other parts predict, each by a regression over the words that
all sets have.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import slices
from .._base.checks import InputError, InputTypeError, PathLike, whole_number
from .._base.linalg import has_vector, principal_axes, unit, whitening_scales
from .._base.machine import require_memory
from .._base.threads import long_running
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from .model import as_vectors
from .vectors import Vectors, space_of

_WHITENING = 0.25  # What the sets agree on has twice the variance of the rest, and would otherwise drown it.
_RIDGE = 0.01  # Of a column's mean variance. It keeps a regression on few words from following their noise.


def _checked(sets: Any) -> list[Vectors]:
    if isinstance(sets, Mapping | str | os.PathLike) or not isinstance(sets, Iterable):
        raise InputTypeError("sets must be a list of vectors or of their files, as in blend([one, other])")
    loaded = [as_vectors(each, "each set") for each in sets]
    if len(loaded) < 2:
        raise InputError(f"blending takes at least two sets of vectors, not {len(loaded)}")
    if len({vocabulary_of(each).has_integers for each in loaded}) > 1:
        raise InputError("some sets have integers as keys and some strings; make them alike with Vectors(keys, matrix)")
    return loaded


def _shares(vectors: Vectors) -> NDArray[np.float64]:
    """Each word's share of the text. Files without counts list frequent words first, so Zipf's law stands in."""
    counts = 1 / np.arange(1.0, len(vectors) + 1) if vectors.counts is None else np.maximum(vectors.counts, 1)
    return np.asarray(counts / counts.sum())


def _union(sets: list[Vectors]) -> tuple[Vocabulary, NDArray[np.int64], NDArray[np.float64]]:
    """All the words, most frequent first; each one's row in each set, or -1; and its highest frequency in any."""
    words = list(dict.fromkeys(chain.from_iterable(sets)))
    rows = np.array([vocabulary_of(each).rows_of(list(words)) for each in sets])
    are_counted = all(each.counts is not None for each in sets)
    own = [each.counts if are_counted else _shares(each) for each in sets]
    highest = np.max([np.append(np.asarray(part), 0)[found] for part, found in zip(own, rows, strict=True)], axis=0)
    order = np.argsort(-highest, kind="stable")
    joined = Vocabulary.checked([words[k] for k in order], highest[order] if are_counted else None)
    recipe = next((vocabulary_of(each).recipe for each in sets if vocabulary_of(each).recipe), None)
    for each, found in zip(sets, rows, strict=True):
        found[~has_vector(each.matrix)[found]] = -1
    return Vocabulary(joined.array, joined.counts, recipe), rows[:, order], np.maximum(highest[order], 1e-30)


class _SideBySide:
    """The joined rows, made a block at a time, since all of them may not fit in memory."""

    def __init__(self, sets: list[Vectors], rows: NDArray[np.int64], frequencies: NDArray[np.float64]) -> None:
        self._sets = sets
        self._rows = rows
        self._weights = np.sqrt(frequencies)
        self._dims = [each.dim for each in sets]
        self._mean, covariance = self.statistics(np.flatnonzero((rows >= 0).all(axis=0)))
        ridge = _RIDGE * covariance.diagonal().mean() + 1e-12
        slopes = []
        for start, stop in pairwise([0, *accumulate(self._dims)]):
            own = covariance[start:stop]
            slopes.append(np.linalg.solve(own[:, start:stop] + ridge * np.eye(len(own)), own))
        self._slopes = np.vstack(slopes).astype(np.float32)

    def blocks(self, words: NDArray[np.int64]) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float32]]]:
        """Some of these words, and their rows."""
        for block in (words[part] for part in slices(len(words))):
            parts = zip(self._sets, self._rows[:, block], strict=True)
            joined = np.hstack([unit(space_of(each).matrix[rows]) for each, rows in parts])
            is_in_set = self._rows[:, block].T >= 0
            lacking = np.flatnonzero(~is_in_set.all(axis=1))
            if len(lacking):
                is_known = is_in_set[lacking].repeat(self._dims, axis=1)
                sums = ((joined[lacking] - self._mean) * is_known) @ self._slopes
                predicted = self._mean + sums / is_in_set[lacking].sum(axis=1, keepdims=True, dtype=np.float32)
                joined[lacking] = np.where(is_known, joined[lacking], predicted)
            yield block, joined

    def statistics(self, words: NDArray[np.int64]) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """The mean and covariance of these words' rows, each weighted by the root of its frequency."""
        mean = np.zeros(sum(self._dims))
        moments = np.zeros((sum(self._dims),) * 2)
        weights = self._weights / self._weights[words].sum()
        for block, joined in self.blocks(words):
            mean += weights[block] @ joined
            joined *= np.sqrt(weights[block, None])
            moments += joined.T @ joined
        return mean.astype(np.float32), moments - np.outer(mean, mean)


@long_running
def blend(
    sets: Iterable[Vectors | PathLike],
    *,
    dim: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Vectors:
    """One set of vectors from several, such as those of two methods, or your own and pretrained ones.

    It has every word of every set, the most frequent first, and no subwords.

    Args:
        sets: Vectors or their files. They may differ in their words and dimensions.
        dim: The result's dimensions. By default, those of the widest set.
    """
    loaded = _checked(sets)
    dims = [each.dim for each in loaded]
    dim = max(dims) if dim is None else whole_number("dim", dim, 1, sum(dims))
    vocabulary, rows, frequencies = _union(loaded)
    shared = np.count_nonzero((rows >= 0).all(axis=0))
    words = np.flatnonzero((rows >= 0).any(axis=0))
    if shared < max(2, min(*dims, len(words))):
        raise InputError(
            f"the sets have {shared:,} words in common, too few to relate {min(dims)} dimensions; "
            "check that they spell words alike, in upper and lower case too"
        )
    require_memory(4 * len(vocabulary) * dim, f"{len(vocabulary):,} words by {dim:,} dimensions", "lower dim")
    joined = _SideBySide(loaded, rows, frequencies)
    matrix = np.zeros((len(vocabulary), dim), np.float32)
    mean, covariance = joined.statistics(words)
    variances, axes = principal_axes(covariance)
    projection = (axes[:, :dim] * whitening_scales(variances[:dim], _WHITENING)).astype(np.float32)
    for block, rows_of_block in joined.blocks(words):
        matrix[block] = (rows_of_block - mean) @ projection
    return Vectors(vocabulary, matrix)
