"""Word similarity and analogies."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import slices
from .._base.checks import InputError, PathLike, one_of, whole_number
from .._base.linalg import has_vector, unit
from .._base.shipped import shipped_path
from .._base.threads import long_running
from ..corpus.vocabulary import vocabulary_of
from ..vectors import Vectors, as_vectors, neighbours, space_of
from .gold import Columns, Questions, RatedPairs, read_pairs, read_questions

ANALOGY_METHODS = ("3cosadd", "3cosmul")
BUILT_IN_PAIRS = shipped_path("similarity.tsv")
BUILT_IN_QUESTIONS = shipped_path("analogies.txt")
MAX_VOCAB = 300_000  # This is gensim's limit, so scores can be compared with those that it gives.
_SYNTACTIC = re.compile(r"gram\d|gramm|synta|plural|tense|participle|comparative|superlative", re.IGNORECASE)
_TAGGED = re.compile(r".+-[nvjar]")  # With its part of speech, as "sun-n" is in MEN's lemma form.
# The scores of this many words by this many questions stay in cache.
_TILE = 2048
_QUESTIONS = 48


def _folded(word: str) -> str:
    """Lower case, since upper case would merge "maße" with "masse". A lowered "İ" leaves a dot that is dropped."""
    return unicodedata.normalize("NFC", word.lower().replace("i\u0307", "i"))


class Spellings:
    """The first `max_vocab` words. A word matches itself, and failing that the first row that differs only in case.

    A row of zeros is no vector, so it matches nothing.
    """

    def __init__(self, vectors: Vectors, max_vocab: int | None) -> None:
        size = None if max_vocab is None else whole_number("max_vocab", max_vocab, 1)
        self._has_vector = has_vector(space_of(vectors).matrix[:size])
        rows = np.flatnonzero(self._has_vector).tolist()
        self._exact = {str(vectors.words[row]): row for row in rows}
        self._first: dict[str, int] = {}
        self._first_rows = np.arange(len(self._has_vector))
        self._first_rows[rows] = [self._first.setdefault(_folded(word), row) for word, row in self._exact.items()]

    def row(self, word: str) -> int:
        """The word's row, or -1."""
        return self._exact[word] if word in self._exact else self._first.get(_folded(word), -1)

    def identities(self, named: NDArray[np.int64]) -> NDArray[np.int64]:
        """The row that each row stands for, in a test that names some of them. A row of zeros gets -1.

        A named row is itself. Any other stands for the named row that differs from it only in case, if there is one:
        "King" is no answer to a question about "king", and "Queen" is as good an answer as "queen".
        """
        named = np.unique(named)
        rows = np.arange(len(self._first_rows))
        groups, first = np.unique(self._first_rows[named], return_index=True)
        rows[groups] = named[first]
        identities: NDArray[np.int64] = rows[self._first_rows]
        identities[named] = named
        return np.where(self._has_vector, identities, -1)


@dataclass(frozen=True)
class _Covered:
    """`coverage` is the share of the file that was scored. Items with an unknown word or no rating are left out."""

    covered: int
    total: int
    coverage: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "coverage", self.covered / self.total)


@dataclass(frozen=True)
class SimilarityScore(_Covered):
    """`composed` counts the covered pairs in which a word outside the vocabulary got its vector from subwords."""

    spearman: float
    pearson: float
    composed: int = 0


@dataclass(frozen=True)
class AnalogyScore(_Covered):
    """`sections` has a score for each section, whose `accuracy` is None if nothing in it was covered.

    `syntactic` scores the sections that are named for grammar, such as "gram8-plural", and `semantic` the others.
    Both are None unless the file has both kinds.
    """

    correct: int
    accuracy: float | None
    sections: dict[str, "AnalogyScore"] = field(default_factory=dict, repr=False)
    semantic: "AnalogyScore | None" = field(default=None, repr=False)
    syntactic: "AnalogyScore | None" = field(default=None, repr=False)


def correlation(x: NDArray[Any], y: NDArray[Any], what: str) -> float:
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        raise InputError(f"no correlation is defined, because {what} are all the same")
    return float(np.corrcoef(x, y)[0, 1])


def score_pairs(
    vectors: Vectors, pairs: RatedPairs, max_vocab: int | None = MAX_VOCAB, compose: bool = True
) -> SimilarityScore:
    from scipy.stats import rankdata

    spellings = Spellings(vectors, max_vocab)
    words = [word for item in pairs.items for word in item[:2]]
    if all(map(_TAGGED.fullmatch, words)):
        words = [word if spellings.row(word) >= 0 else word.rpartition("-")[0] for word in words]
    rows = np.array([spellings.row(word) for word in words])
    found = space_of(vectors).matrix[rows]
    is_composed = np.zeros(len(rows), bool)
    if compose and vectors.subwords:
        recipe = vocabulary_of(vectors).recipe
        spelled = {k: str(recipe.spelling(words[k])) if recipe else words[k] for k in np.flatnonzero(rows < 0).tolist()}
        unseen = [k for k in spelled if spelled[k] not in vectors]  # Words past `max_vocab` stay left out.
        found[unseen] = vectors.subwords.compose([spelled[k] for k in unseen])
        is_composed[unseen] = found[unseen].any(axis=1)
    ratings = np.array([rating for _, _, rating in pairs.items])
    covered = ((rows >= 0) | is_composed).reshape(-1, 2).all(axis=1) & ~np.isnan(ratings)
    if covered.sum() < 2:
        raise InputError(
            f"no coverage: the vectors know {covered.sum()} of the {len(pairs.items):,} pairs in {pairs.path}, which "
            f"begin with {pairs.items[0][:2]}; use other pairs, or choose other columns with columns="
        )
    cosines = neighbours.scores(found[::2][covered], found[1::2][covered], "cosine")
    ratings = ratings[covered]
    what = f"the cosines or the ratings of the covered pairs in {pairs.path}"
    return SimilarityScore(
        len(cosines),
        len(pairs.items),
        correlation(rankdata(cosines), rankdata(ratings), what),
        correlation(cosines, ratings, what),
        int(is_composed.reshape(-1, 2)[covered].any(axis=1).sum()),
    )


def similarity(
    vectors: Vectors | PathLike,
    path: PathLike | None = None,
    *,
    max_vocab: int | None = MAX_VOCAB,
    columns: Columns | None = None,
    encoding: str = "utf-8",
) -> SimilarityScore:
    """Correlate cosines with the ratings in a file of word pairs, or in fastvec's own small list.

    `columns` gives the two words' columns and the rating's, by name or by number from 0, where the file leaves doubt.
    """
    pairs = read_pairs(BUILT_IN_PAIRS, columns) if path is None else read_pairs(path, columns, encoding)
    return score_pairs(as_vectors(vectors), pairs, max_vocab)


def _answers(
    matrix: NDArray[np.float32], identities: NDArray[np.int64], questions: NDArray[np.int64], method: str
) -> NDArray[Any]:
    """The best row for each (a, b, c). Questions reuse few words, so each word's cosines are worked out once."""
    words, places = np.unique(questions, return_inverse=True)
    asked = unit(matrix[words])
    (a, b, c) = places.reshape(-1, 3).T
    best = np.full(len(questions), -np.inf, np.float32)
    answers = np.full(len(questions), -1)
    for rows in slices(len(identities), _TILE):
        tile = identities[rows]
        cosines = asked @ unit(matrix[rows]).T
        # With logarithms, 3CosMul's b * c / a is the same sum as 3CosAdd's b + c - a.
        halves = np.maximum(1 + cosines, 1e-30) / 2
        gain, cost = (np.log(halves), -np.log(halves + 1e-6)) if method == "3cosmul" else (cosines, -cosines)
        own = (words[:, None] == tile) | (tile < 0)  # A question's words are never its answer, nor is a zero row.
        gain[own] = cost[own] = -np.inf
        for part in slices(len(questions), _QUESTIONS):
            scores = gain[b[part]]
            scores += gain[c[part]]
            scores += cost[a[part]]
            top = scores.argmax(axis=1)
            values = scores[np.arange(len(top)), top]
            answers[part] = np.where(values > best[part], tile[top], answers[part])
            best[part] = np.maximum(values, best[part])
    return answers


def score_questions(
    vectors: Vectors, questions: Questions, method: str, max_vocab: int | None = MAX_VOCAB
) -> AnalogyScore:
    spellings = Spellings(vectors, max_vocab)
    rows = np.array([[spellings.row(word) for word in words] for _, words in questions.items])
    covered = rows.min(axis=1) >= 0
    if not covered.any():
        raise InputError(
            f"no coverage: the vectors know none of the {len(rows):,} questions in {questions.path}, which begin with "
            f"{questions.items[0][1]}; use other questions, or choose other columns with columns="
        )
    correct = np.zeros(len(rows), bool)
    identities = spellings.identities(rows[rows >= 0])
    correct[covered] = _answers(vectors.matrix, identities, rows[covered, :3], method) == rows[covered, 3]

    def score(chosen: NDArray[np.bool_], *parts: Any) -> AnalogyScore:
        known = int(covered[chosen].sum())
        right = int(correct[chosen].sum())
        return AnalogyScore(known, int(chosen.sum()), right, right / known if known else None, *parts)

    names = np.array([section for section, _ in questions.items])
    sections = {name: score(names == name) for name in dict.fromkeys(names.tolist())}
    is_syntactic = np.isin(names, list(filter(_SYNTACTIC.search, sections)))
    halves = (score(~is_syntactic), score(is_syntactic)) if 0 < is_syntactic.sum() < len(names) else ()
    return score(np.ones(len(names), bool), sections, *halves)


@long_running
def analogies(
    vectors: Vectors | PathLike,
    path: PathLike | None = None,
    *,
    method: str = "3cosadd",
    max_vocab: int | None = MAX_VOCAB,
    columns: Columns | None = None,
    encoding: str = "utf-8",
    threads: int | None = None,
    progress: bool | None = None,
) -> AnalogyScore:
    """Answer a file of `a b c d` lines (a is to b as c is to d), or fastvec's own small list.

    `method` is "3cosadd" or "3cosmul". Only the first `max_vocab` words can be asked about or be answers. `columns`
    gives the four words' columns and perhaps the section's, by name or by number from 0, where the file leaves doubt.
    """
    one_of("method", method, ANALOGY_METHODS)
    questions = read_questions(BUILT_IN_QUESTIONS, columns) if path is None else read_questions(path, columns, encoding)
    return score_questions(as_vectors(vectors), questions, method, max_vocab)
