"""How well each document answers a query. The terms find candidates, and the vectors reorder those.

    score = BM25 / the best BM25 + bonus + w (0.2 cosine with the query + 0.4 cosine with the best three answers)

It is then scaled to lie under 1. A term's IDF is multiplied by exp(0.6 residual IDF), which mutes stop words in any
language. A document gets the bonus for having every word as it was typed. For a query of one word or code, that puts it
first, and the bonus falls with the square of their number. w is the vectors' reliability, and up to three times that
for a long query, which asks for a topic. The constants were chosen on eight judged collections and 20 Newsgroups.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, slices
from .._base.linalg import has_vector
from .._base.threads import ordered_map
from ..vectors.neighbours import highest, products
from .segments import Segment, Segments
from .terms import TERM_KINDS, WordCounts, are_unspaced, terms_of

if TYPE_CHECKING:
    from ..kernels.postings import WeightedTerms

# BM25's constants: how soon repeats stop counting, and how much a document's length does.
_K1 = 1.0
_B = 0.75
_DELTA = 0.5  # Over the query's length, it is BM25+'s lower bound.
_RESIDUAL_POWER = 0.6
_QUERY_SHARE = 0.2
_FEEDBACK_SHARE = 0.4
_FEEDBACK = 3  # Documents.
_LONG_QUERY = 30  # Distinct words.
_MIN_RELIABILITY = 1e-3  # Useless vectors still break ties, and order the documents that no term finds.
_CANDIDATES = 100
_SMALL = 20_000  # Among up to so many documents, every term and every vector is quick to go through.
_MANY = 0.01  # Among more, a term that this share of them have is slow.
_COMMON = 3  # A word that this many times as many have finds no candidates, if a rarer one can.
_WINDOW = 1 << 15  # Documents that are scored at a time.
_BLOCK_CANDIDATES = 1 << 13  # What a thread takes at a time.

Ranking: TypeAlias = list[tuple[int, float]]  # A query's best documents, with their scores.


class Queries(NamedTuple):
    """`pieces` counts what stands between spaces in each, such as words and codes."""

    counts: WordCounts
    vectors: Matrix
    pieces: NDArray[np.int64]


class _Plan(NamedTuple):
    """`terms` has the keys' numbers."""

    keys: NDArray[np.uint64]
    terms: "WeightedTerms"
    can_be_exact: NDArray[np.bool_]
    vectors: Matrix
    vector_weights: NDArray[np.float32]

    def part(self, block: slice) -> "_Plan":
        from ..kernels.postings import WeightedTerms

        starts, terms, weights, is_exact, is_deferred, deltas, bonuses = self.terms
        own = slice(starts[block.start], starts[block.stop])
        starts = starts[block.start : block.stop + 1] - own.start
        of_terms = terms[own], weights[own], is_exact[own], is_deferred[own]
        weighted = WeightedTerms(starts, *of_terms, deltas[block], bonuses[block])
        return _Plan(self.keys, weighted, self.can_be_exact[block], self.vectors[block], self.vector_weights[block])


def _term_weights(df: NDArray[np.int64], cf: NDArray[np.int64], documents: float) -> NDArray[np.float64]:
    """Residual IDF is ln(the df that a Poisson law expects / the true df). Topical words come in bursts."""
    expected = documents * -np.expm1(-cf / documents)
    return np.asarray(np.log1p((documents - df + 0.5) / (df + 0.5)) * (expected / np.maximum(df, 1)) ** _RESIDUAL_POWER)


def _prune_frequent_terms(weights: Any, df: Any, owners: Any, documents: float, wanted: int) -> NDArray[np.bool_]:
    """In a large index, move weight from terms that are slow to go through. Returns which words are to be deferred.

    `weights` and `df` have a row for each word of each query, and a column for it and each of its prefixes.
    """
    many = max(_MANY * documents, _SMALL / 2)
    exact, long = df[:, 0], df[:, 1] * (weights[:, 1] > 0)
    # The shorter prefixes of a word add little where they are frequent, and its longest one finds enough.
    are_dropped = (df[:, 2:] > many) & (long >= wanted)[:, None]
    weights[:, 1] += (weights[:, 2:] * are_dropped).sum(axis=1)
    weights[:, 2:] *= ~are_dropped
    forms = np.maximum(exact, long)
    rarest = np.full(owners.max(initial=0) + 1, np.inf)
    np.minimum.at(rarest, owners[forms >= wanted], forms[forms >= wanted])
    are_common = (forms > _COMMON * many) & (forms > 2 * rarest[owners])
    # The longest prefix adds little too, for a word that is nearly a stop word or nearly always has this form.
    stands_alone = (exact >= wanted) & (are_common | ((long > many) & (exact > 0.9 * long)))
    weights[:, 0] += weights[:, 1] * stands_alone
    weights[:, 1] *= ~stands_alone
    is_among_forms = ~stands_alone & (exact > many) & (4 * exact > long) & (long > 0)
    return np.asarray((are_common & stands_alone) | is_among_forms)


def _planned(segments: Segments, queries: Queries, wanted: int) -> _Plan:
    from ..kernels.postings import WeightedTerms

    words, tf = queries.counts
    count = tf.shape[0]
    documents = max(segments.totals[0], 1)
    keys, kind_weights = terms_of(words, segments.has_items)
    keys, numbers = np.unique(keys, return_inverse=True)
    df, cf = segments.frequencies(keys)

    # A row for each word of each query, and a column for each kind of term.
    lengths = np.diff(tf.indptr)
    owners = np.arange(count).repeat(lengths * TERM_KINDS).reshape(-1, TERM_KINDS)
    terms = numbers.reshape(-1, TERM_KINDS)[tf.indices]
    weights = kind_weights[tf.indices] * _term_weights(df, cf, documents)[terms] * (1 + np.log(tf.data[:, None]))
    is_exact = np.zeros(terms.shape, bool)
    # A clause of Chinese that no document has is asked for by its characters.
    is_exact[:, 0] = (df[terms[:, 0]] > 0) | ~are_unspaced(words)[tf.indices]
    is_deferred = np.zeros(terms.shape, bool)
    if documents > _SMALL:
        is_deferred[:, 0] = _prune_frequent_terms(weights, df[terms], owners[:, 0], documents, wanted)
    is_kept = weights > 0

    reliability = max(segments.embedding.reliability, _MIN_RELIABILITY)
    vector_weights = reliability * np.clip(lengths / _LONG_QUERY, 1, 3)
    bonuses = (1 + 2 * (_QUERY_SHARE + _FEEDBACK_SHARE) * vector_weights) / np.maximum(queries.pieces, 1) ** 2
    weighted = WeightedTerms(
        starts=np.append(0, np.cumsum(np.bincount(owners[is_kept], minlength=count))),
        terms=terms[is_kept],
        weights=weights[is_kept].astype(np.float32),
        is_exact=is_exact[is_kept],
        is_deferred=is_deferred[is_kept],
        deltas=(_DELTA / np.maximum(lengths, 1)).astype(np.float32),
        bonuses=bonuses.astype(np.float32),
    )
    # A word that no document has as it was typed weighs nothing, and leaves none with every word.
    can_be_exact = np.bincount(owners[is_exact & ~is_kept], minlength=count) == 0
    return _Plan(keys, weighted, can_be_exact, queries.vectors, vector_weights.astype(np.float32))


class _Candidates(NamedTuple):
    """A row for each query: documents or -1, their BM25, whether they have all its words, and their vectors."""

    documents: NDArray[np.int64]
    bm25: Matrix
    are_exact: NDArray[np.bool_]
    vectors: Matrix


def _matches(
    segment: Segment, plan: _Plan, mean_length: float, count: int, is_excluded: NDArray[np.bool_]
) -> tuple[NDArray[Any], ...]:
    from ..kernels.postings import Accumulators, Bitmaps, Collection, Matches, best_matches

    inverted = segment.inverted
    postings = inverted.terms.postings
    terms = inverted.terms.find(plan.keys[plan.terms.terms])
    members = (postings.member_starts[terms + 1] - postings.member_starts[terms])[terms >= 0].sum()
    window = min(_WINDOW, inverted.size)
    heap = np.empty(min(count, inverted.size), np.int64)
    deferred = np.unique(terms[plan.terms.is_deferred])
    bitmaps = Bitmaps(deferred.searchsorted(terms), inverted.bitmaps(deferred))
    have_deferred = np.empty(bitmaps.bits.shape[1], np.uint8)
    work = Accumulators(np.zeros((window, 3), np.float32), np.empty((members, 2), np.int64), heap, have_deferred)
    shape = len(plan.vectors), len(heap)
    out = Matches(np.empty(shape, np.int64), np.empty(shape, np.float32), np.empty(shape, bool))
    collection = Collection(inverted.lengths, _K1 * (1 - _B), _K1 * _B / mean_length, is_excluded)
    best_matches(postings, collection, plan.terms._replace(terms=terms), bitmaps, work, out)
    return np.where(out.documents < 0, -1, segment.first + out.documents), out.scores, out.are_exact


def _nearest(segment: Segment, points: Matrix, count: int, is_excluded: NDArray[np.bool_]) -> NDArray[np.int64]:
    found = np.full((len(points), min(count, segment.inverted.size)), -1)
    for row, cosines in zip(found, products(segment.matrix, points), strict=True):
        cosines[is_excluded | (cosines == 0)] = -np.inf
        best = highest(cosines, count)
        row[: len(best)] = segment.first + best
    return found


def _candidates(segments: Segments, plan: _Plan, topn: int, is_excluded: NDArray[np.bool_]) -> _Candidates:
    """The best by their terms. Where those are too few, also the nearest by their vectors."""
    count = max(_CANDIDATES, topn)
    filled, tokens = np.maximum(segments.totals, 1)
    parts = [(part, is_excluded[part.span]) for part in segments.parts]
    found = (_matches(part, plan, tokens / filled, count, own) for part, own in parts)
    documents, bm25, are_exact = map(np.hstack, zip(*found, strict=True))
    are_exact &= plan.can_be_exact[:, None]

    enough = count if segments.size <= _SMALL else topn
    are_short = ((documents >= 0).sum(axis=1) < enough) & has_vector(plan.vectors)
    if are_short.any():
        nearest = np.hstack([_nearest(part, plan.vectors[are_short], 2 * enough, own) for part, own in parts])
        more = np.full((len(documents), nearest.shape[1]), -1)
        for query, own in zip(np.flatnonzero(are_short), nearest, strict=True):
            more[query] = np.where(np.isin(own, documents[query]), -1, own)
        documents = np.hstack([documents, more])
        bm25, are_exact = (np.hstack([array, np.zeros(more.shape, array.dtype)]) for array in (bm25, are_exact))
    vectors = segments.rows(np.maximum(documents, 0).ravel()).reshape(*documents.shape, -1)
    return _Candidates(documents, bm25, are_exact, vectors)


def _answers(segments: Segments, plan: _Plan, topn: int, is_excluded: NDArray[np.bool_] | None) -> list[Ranking]:
    """The best score and the feedback come from all documents, so leaving some out changes no other's score."""
    found = _candidates(segments, plan, topn if is_excluded is None else 1, segments.is_removed)
    best = found.bm25.max(axis=1, keepdims=True)
    weights = np.where(best > 0, plan.vector_weights[:, None], np.float32(1))
    bonuses = plan.terms.bonuses[:, None]

    def scores_of(own: _Candidates, points: Matrix) -> Matrix:
        by_terms = np.minimum(own.bm25 / np.maximum(best, 1e-30), 1) + bonuses * own.are_exact
        scores = by_terms + weights * np.einsum("qcd,qd->qc", own.vectors, points)
        return np.where(own.documents < 0, -np.inf, scores)

    points = _QUERY_SHARE * plan.vectors
    scores = scores_of(found, points)
    leaders = np.lexsort((found.documents, -scores))[:, :_FEEDBACK]
    shares = np.maximum(np.take_along_axis(scores, leaders, 1), 0) ** 2
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-30)
    leading = found.vectors[np.arange(len(leaders))[:, None], leaders]
    points = points + _FEEDBACK_SHARE * np.einsum("qk,qkd->qd", shares, leading)
    has_exact = found.are_exact.any(axis=1, keepdims=True)
    most = (best > 0) + bonuses * has_exact + weights * (_QUERY_SHARE + _FEEDBACK_SHARE)

    if is_excluded is not None:
        found = _candidates(segments, plan, topn, is_excluded)
    scores = np.minimum(scores_of(found, points) / most, 1)
    order = np.lexsort((found.documents, -scores))[:, :topn]
    documents = np.take_along_axis(found.documents, order, 1)
    scores = np.take_along_axis(scores, order, 1)
    sizes = (documents >= 0).sum(axis=1).tolist()
    rows = zip(documents.tolist(), scores.tolist(), sizes, strict=True)
    return [list(zip(own[:size], theirs, strict=False)) for own, theirs, size in rows]


def ranked(segments: Segments, queries: Queries, topn: int, among: NDArray[np.int64] | None) -> Iterator[Ranking]:
    topn = min(topn, segments.size)
    plan = _planned(segments, queries, max(_CANDIDATES, topn) if among is None else segments.size + 1)
    is_excluded = None
    if among is not None:
        is_excluded = np.ones(segments.size, bool)
        is_excluded[among] = segments.is_removed[among]
    blocks = slices(len(queries.pieces), _BLOCK_CANDIDATES // max(_CANDIDATES, topn))
    for answers in ordered_map(lambda block: _answers(segments, plan.part(block), topn, is_excluded), blocks):
        yield from answers
