"""Associations that vectors have taken from their text."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import slices
from .._base.checks import InputError, InputTypeError, PathLike, whole_number
from .._base.linalg import unit
from ..text.tokenizer import Word
from ..vectors import Terms, Vectors, as_vectors, neighbours, space_of

MAX_PERMUTATIONS = 10_000_000  # These give a p-value to seven places.
_BLOCK_WORDS = 1 << 20  # Permutations are drawn in blocks of this many words, which bounds the memory.


@dataclass(frozen=True)
class WeatScore:
    effect_size: float
    p_value: float
    coverage: float
    missing: list[Word]


def _divisions(total: int, size: int, permutations: int, seed: int) -> Iterator[NDArray[np.int64]]:
    """In blocks, the ways to choose `size` of `total` words: all of them, or else a sample of `permutations`."""
    step = max(1, _BLOCK_WORDS // total)
    if math.comb(total, size) <= permutations:
        ways = combinations(range(total), size)
        yield from map(np.array, iter(lambda: list(islice(ways, step)), []))
        return
    yield np.arange(size)[None]  # The observed division counts too, so the p-value is never 0.
    generator = np.random.default_rng(seed)
    for done in range(1, permutations, step):
        yield generator.permuted(np.tile(np.arange(total), (min(step, permutations - done), 1)), axis=1)[:, :size]


def weat(
    vectors: Vectors | PathLike,
    x: Iterable[Word],
    y: Iterable[Word],
    a: Iterable[Word],
    b: Iterable[Word],
    *,
    permutations: int = 20_000,
    seed: int = 0,
) -> WeatScore:
    """The Word Embedding Association Test (Caliskan et al. 2017): are the words x closer to a, and y to b?

    The one-sided p-value is the share of ways to divide x and y anew that do at least as well. It is exact if there
    are at most `permutations` ways, and sampled otherwise. Unknown words are left out and listed.
    """
    space = space_of(as_vectors(vectors))
    permutations = whole_number("permutations", permutations, 1, MAX_PERMUTATIONS)
    missing = []
    sets = []
    for name, words in zip("xyab", (x, y, a, b), strict=True):
        if isinstance(words, str):
            raise InputTypeError(f"{name} must be a list of words, not one string")
        rows = []
        for word in words:
            try:
                rows.append(space.row_of(word))
            except KeyError:
                missing.append(word)
        if not rows:
            raise InputError(f"no coverage: the vectors know no word of the set {name}; use other words")
        sets.append(unit(space.matrix[rows]).astype(np.float64))
    leanings = np.concatenate(sets[:2]) @ (sets[2].mean(axis=0) - sets[3].mean(axis=0))
    size = len(sets[0])
    if np.ptp(leanings) == 0:
        raise InputError("all of x and y are equally close to a and b, so there is no effect size; use other words")
    observed = leanings[:size].sum() - 1e-12
    as_good = [leanings[block].sum(axis=1) >= observed for block in _divisions(len(leanings), size, permutations, seed)]
    known = sum(map(len, sets))
    return WeatScore(
        float((leanings[:size].mean() - leanings[size:].mean()) / leanings.std(ddof=1)),
        float(np.concatenate(as_good).mean()),
        known / (known + len(missing)),
        missing,
    )


def rank_along(
    vectors: Vectors | PathLike, positive: Terms, negative: Terms, words: Iterable[Word] | None = None
) -> list[tuple[Word, float]]:
    """`words`, or all other words, ranked by their cosine with a direction such as "he" - "she"."""
    space = space_of(as_vectors(vectors))
    ends = [space.query(terms, (), "cosine") for terms in (positive, negative)]
    direction = ends[0].vector - ends[1].vector
    if not direction.any():
        raise InputError("the two ends are the same, so they give no direction")
    if words is None:
        lengths = space.candidates(None, None).lengths
        rows = np.setdiff1d(np.flatnonzero(lengths), list(ends[0].left_out | ends[1].left_out))
    else:
        rows = np.array([space.row_of(word) for word in ([words] if isinstance(words, str) else words)], np.int64)
    parts = [neighbours.scores(space.matrix[rows[block]], direction, "cosine") for block in slices(len(rows))]
    scores = np.concatenate([np.empty(0), *parts])
    return [(space.vocabulary.words[rows[k]], float(scores[k])) for k in np.argsort(-scores, kind="stable")]
