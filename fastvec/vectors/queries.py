"""From words and raw vectors to a point in space, and from that point to its neighbours."""

import numbers
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.checks import one_of, whole_number
from ..corpus.vocabulary import is_word
from ..text.tokenizer import Word
from . import neighbours

if TYPE_CHECKING:
    from .vectors import Vectors

Term: TypeAlias = Word | NDArray[Any]
Terms: TypeAlias = Term | Sequence[Term]


class Query(NamedTuple):
    vector: NDArray[Any]
    left_out: set[int]


def _listed(terms: Any, integer_keys: bool) -> list[Any]:
    """One word or one raw vector becomes a list of one."""
    if is_word(terms) or not isinstance(terms, Iterable):
        return [terms]
    terms = list(terms)
    is_vector = (
        terms and all(isinstance(x, numbers.Real) for x in terms) and not (integer_keys and all(map(is_word, terms)))
    )
    return [np.array(terms)] if is_vector else terms


def make_query(vectors: "Vectors", positive: Terms, negative: Terms, metric: str) -> Query:
    one_of("metric", metric, neighbours.METRICS)
    sides = ((1, positive), (-1, negative))
    signed = [(sign, term) for sign, terms in sides for term in _listed(terms, vectors.vocabulary.has_integers)]
    if not signed:
        raise ValueError("a query needs at least one word or vector")
    total, left_out, weight = np.zeros(vectors.dim), set(), 0
    for sign, term in signed:
        if is_word(term):
            left_out.add(row := vectors.vocabulary.find(term))
            total += sign * (neighbours.unit(vectors.matrix[row]) if metric == "cosine" else vectors.matrix[row])
            weight += sign
        elif (vector := np.asarray(term)).shape == (vectors.dim,) and vector.dtype.kind in "fiu":
            total += sign * vector
        else:
            raise ValueError(f"a query takes words and vectors of {vectors.dim} numbers, not shape {vector.shape}")
    if not np.isfinite(total).all():
        raise ValueError("the query holds NaN or infinity")
    return Query(total / max(weight, 1), left_out)


def answer(
    vectors: "Vectors", norms: NDArray[np.float64], queries: Sequence[Query], topn: int, metric: str
) -> list[list[tuple[Word, float]]]:
    spare = max((len(query.left_out) for query in queries), default=0)
    topn, points = whole_number("topn", topn, 0), np.array([query.vector for query in queries])
    found = neighbours.nearest(vectors.matrix, norms, points, max(1, topn + spare), metric)
    answers = []
    for query, candidates in zip(queries, found, strict=True):
        rows = np.array([row for row in candidates.tolist() if row not in query.left_out][:topn], np.int64)
        scores = neighbours.scores(vectors.matrix[rows], query.vector, metric)
        order = np.argsort(-scores if metric == "cosine" else scores, kind="stable")
        answers.append(list(zip([vectors.words[row] for row in rows[order]], scores[order].tolist(), strict=True)))
    return answers
