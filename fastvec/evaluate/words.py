"""Word similarity and analogies, by gensim's rules: case is ignored, and of several spellings the first row counts."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.atomic import PathLike
from .._base.checks import one_of, whole_number
from .._base.shipped import shipped_path
from ..vectors import Vectors, neighbours
from .files import read_pairs, read_questions

ANALOGY_METHODS = ("3cosadd", "3cosmul")
_TILE, _QUESTIONS = 2048, 48  # Their scores stay in cache.


@dataclass(frozen=True)
class _Covered:
    """`coverage` is the share of the file that was scored. Items with an unknown word are left out."""

    covered: int
    total: int
    coverage: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "coverage", self.covered / self.total)


@dataclass(frozen=True)
class SimilarityScore(_Covered):
    spearman: float
    pearson: float


@dataclass(frozen=True)
class AnalogyScore(_Covered):
    """`sections` has a score for each section, whose `accuracy` is None if nothing in it was covered."""

    correct: int
    accuracy: float | None
    sections: dict[str, "AnalogyScore"] = field(default_factory=dict, repr=False)


def _folded_rows(vectors: Vectors, max_vocab: int | None) -> tuple[dict[str, int], NDArray[np.int64]]:
    """The first row of each word regardless of case, and that row for every row."""
    first: dict[str, int] = {}
    words = vectors.words[: None if max_vocab is None else whole_number("max_vocab", max_vocab, 1)]
    return first, np.array([first.setdefault(str(word).upper(), row) for row, word in enumerate(words)])


def correlation(x: NDArray[Any], y: NDArray[Any], what: str) -> float:
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        raise ValueError(f"no correlation is defined, because {what} are all the same")
    return float(np.corrcoef(x, y)[0, 1])


def similarity(vectors: Vectors, path: PathLike | None = None, *, max_vocab: int | None = 300_000) -> SimilarityScore:
    """Correlate cosines with the ratings in a file of `word word rating` lines, or in fastvec's own small list."""
    from scipy.stats import rankdata

    path = path or shipped_path("similarity.tsv")
    pairs, (rows, _) = read_pairs(path), _folded_rows(vectors, max_vocab)
    known = [(rows[a.upper()], rows[b.upper()], r) for a, b, r in pairs if a.upper() in rows and b.upper() in rows]
    if len(known) < 2:
        raise ValueError(
            f"no coverage: the vectors know {len(known)} of the {len(pairs):,} pairs in {path}; use other pairs"
        )
    left, right, ratings = map(np.array, zip(*known, strict=True))
    cosines = neighbours.scores(vectors.matrix[left], vectors.matrix[right], "cosine")
    what = f"the cosines or the ratings of the covered pairs in {path}"
    spearman = correlation(rankdata(cosines), rankdata(ratings), what)
    return SimilarityScore(len(known), len(pairs), spearman, correlation(cosines, ratings, what))


def _answers(
    matrix: NDArray[np.float32], folded: NDArray[np.int64], questions: NDArray[np.int64], method: str
) -> NDArray[Any]:
    """The best row for each (a, b, c). Questions reuse few words, so each word's cosines are worked out once."""
    words, places = np.unique(questions, return_inverse=True)
    asked, (a, b, c) = neighbours.unit(matrix[words]), places.reshape(-1, 3).T
    best, answers = np.full(len(questions), -np.inf, np.float32), np.full(len(questions), -1)
    for start in range(0, len(folded), _TILE):
        tile = folded[start : start + _TILE]
        cosines = asked @ neighbours.unit(matrix[start : start + len(tile)]).T
        # With logarithms, 3CosMul's b * c / a is the same sum as 3CosAdd's b + c - a.
        halves = np.maximum(1 + cosines, 1e-30) / 2
        gain, cost = (np.log(halves), -np.log(halves + 1e-6)) if method == "3cosmul" else (cosines, -cosines)
        own = words[:, None] == tile  # A question's words are never its answer.
        gain[own] = cost[own] = -np.inf
        for part in (slice(k, k + _QUESTIONS) for k in range(0, len(questions), _QUESTIONS)):
            scores = gain[b[part]]
            scores += gain[c[part]]
            scores += cost[a[part]]
            top = scores.argmax(axis=1)
            values = scores[np.arange(len(top)), top]
            answers[part] = np.where(values > best[part], tile[top], answers[part])
            best[part] = np.maximum(values, best[part])
    return answers


def analogies(
    vectors: Vectors, path: PathLike | None = None, *, method: str = "3cosadd", max_vocab: int | None = 300_000
) -> AnalogyScore:
    """Answer a file of `a b c d` lines (a is to b as c is to d), or fastvec's own small list.

    `method` is "3cosadd" or "3cosmul". Only the first `max_vocab` words can be asked about or be answers.
    """
    one_of("method", method, ANALOGY_METHODS)
    path = path or shipped_path("analogies.txt")
    questions, (rows, folded) = read_questions(path), _folded_rows(vectors, max_vocab)
    numbered = np.array([[rows.get(word.upper(), -1) for word in words] for _, words in questions])
    covered = numbered.min(axis=1) >= 0
    if not covered.any():
        raise ValueError(
            f"no coverage: the vectors know none of the {len(questions):,} questions in {path}; use other questions"
        )
    correct = np.zeros(len(questions), bool)
    correct[covered] = _answers(vectors.matrix, folded, numbered[covered, :3], method) == numbered[covered, 3]

    def score(chosen: NDArray[np.bool_], sections: dict[str, AnalogyScore]) -> AnalogyScore:
        known, right = int(covered[chosen].sum()), int(correct[chosen].sum())
        return AnalogyScore(known, int(chosen.sum()), right, right / known if known else None, sections)

    names = np.array([section for section, _ in questions])
    return score(np.ones(len(names), bool), {name: score(names == name, {}) for name in dict.fromkeys(names.tolist())})
