"""BM25 over an inverted index of words, in which a *term* stands for any of several words, such as a word's forms."""

from typing import Any, NamedTuple

import numpy as np

from .jit import Array, in_place_kernel, inner

_SCORE = 0  # The columns of `Accumulators.sums`.
_TF = 1
_EXACT = 2
_LAST = 2**31 - 1


class Postings(NamedTuple):
    """Word w is in documents[starts[w] : starts[w + 1]], in order, and `tf` says how often.

    Term t stands for the words members[member_starts[t] : member_starts[t + 1]], best with the commonest first.
    """

    starts: Array
    documents: Array
    tf: Array
    member_starts: Array
    members: Array


class WeightedTerms(NamedTuple):
    """Query q has terms[starts[q] : starts[q + 1]], where -1 is one that the postings lack.

    Attributes:
        is_exact: Whether a term is one of the query's own words.
        is_deferred: Whether it is only looked up in the documents that the others find. It must be an exact one.
        deltas: For each query, BM25+'s lower bound on what a term gives a document, however long that is.
        bonuses: What a document gains by having every exact term, as a share of the highest possible score.
    """

    starts: Array
    terms: Array
    weights: Array
    is_exact: Array
    is_deferred: Array
    deltas: Array
    bonuses: Array


class Bitmaps(NamedTuple):
    """Document d has the queries' deferred term k if bit d % 8 of bits[rows[k], d // 8] is set."""

    rows: Array
    bits: Array


class Collection(NamedTuple):
    """A term that is tf times in document d gives it tf / (tf + constant + slope * lengths[d]) of its weight."""

    lengths: Array
    constant: float
    slope: float
    is_excluded: Array


class Accumulators(NamedTuple):
    """Workspaces for a window of documents, which is small enough to stay in the cache.

    Attributes:
        sums: A row for each document of the window, which is zeros before and after.
        runs: For each word that the query's terms stand for, where its postings in the window start and stop.
        heap: The best documents so far, as keys.
        have_deferred: A bit for each document of the collection, which says that it has every deferred term.
    """

    sums: Array
    runs: Array
    heap: Array
    have_deferred: Array


class Matches(NamedTuple):
    """A row for each query: its best documents or -1, in any order, their scores, and which have every exact term."""

    documents: Array
    scores: Array
    are_exact: Array


@in_place_kernel
def count_terms(postings: Postings, last_term: Array, df: Array, cf: Array) -> None:
    """How many documents have each term, and how often it occurs. `last_term` has -1 for each document."""
    for term in range(len(df)):
        having = 0
        total = 0
        for member in range(postings.member_starts[term], postings.member_starts[term + 1]):
            word = postings.members[member]
            for k in range(np.uint64(postings.starts[word]), np.uint64(postings.starts[word + 1])):
                document = np.uint64(postings.documents[k])
                having += last_term[document] != term
                last_term[document] = term
                total += postings.tf[k]
        df[term] = having
        cf[term] = total


@inner
def _saturated(collection: Collection, document: Any, tf: Any) -> Any:
    half = np.float32(collection.constant) + np.float32(collection.slope) * collection.lengths[document]
    return np.float32(tf) / (np.float32(tf) + half)


@inner
def _advance(postings: Postings, term: int, first: int, work: Accumulators, run: int) -> int:
    """Move the term's runs on to the window from document `first` on. Returns the next term's first run."""
    sums, runs, _, _ = work
    for member in range(postings.member_starts[term], postings.member_starts[term + 1]):
        word = postings.members[member]
        k = runs[run, 1] if first else postings.starts[word]
        runs[run, 0] = k
        stop = postings.starts[word + 1]
        while k < stop and np.uint64(postings.documents[np.uint64(k)] - first) < np.uint64(len(sums)):
            k += 1
        runs[run, 1] = k
        run += 1
    return run


@inner
def _score_window(
    postings: Postings, collection: Collection, queries: WeightedTerms, query: int, first: int, work: Accumulators
) -> int:
    """Term by term. Returns the number of runs."""
    sums, runs, _, _ = work
    delta = queries.deltas[query]
    count = 0
    for k in range(queries.starts[query], queries.starts[query + 1]):
        if queries.is_deferred[k] or queries.terms[k] < 0:
            continue
        weight = queries.weights[k]
        exact = np.float32(queries.is_exact[k])
        before = count
        count = _advance(postings, queries.terms[k], first, work, before)
        # The term's first word scores with the frequencies of the others too, and each of those where it is left.
        for run in range(before + 1, count):
            for posting in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
                sums[np.uint64(postings.documents[posting] - first), _TF] += np.float32(postings.tf[posting])
        for run in range(before, count):
            for posting in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
                number = np.uint64(postings.documents[posting])
                document = number - np.uint64(first)
                tf = sums[document, _TF] + np.float32(postings.tf[posting] * (run == before))
                sums[document, _SCORE] += weight * (delta * np.float32(tf > 0) + _saturated(collection, number, tf))
                sums[document, _TF] = 0
                sums[document, _EXACT] += exact
    return count


@inner
def _replace_least(heap: Array, key: Any) -> None:
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= key:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = key


@inner
def _bisect(postings: Postings, word: int, documents: Array, places: Array) -> None:
    """The word's last posting up to each document, or its first. Side by side, the searches wait for memory at once."""
    size = postings.starts[word + 1] - postings.starts[word]
    for k in range(len(places)):
        places[k] = postings.starts[word]
    while size > 1:
        half = size // 2
        for k in range(len(places)):
            places[k] += half * (postings.documents[np.uint64(places[k] + half)] <= documents[k])
        size -= half


@inner
def _add_deferred(
    postings: Postings, collection: Collection, queries: WeightedTerms, query: int, places: Array, out: Matches
) -> None:
    documents = out.documents[query]
    for k in range(queries.starts[query], queries.starts[query + 1]):
        if not queries.is_deferred[k]:
            continue
        word = postings.members[postings.member_starts[queries.terms[k]]] if queries.terms[k] >= 0 else -1
        is_used = word >= 0 and postings.starts[word] < postings.starts[word + 1]
        if is_used:
            _bisect(postings, word, documents, places)
        for rank in range(len(documents)):
            if is_used and postings.documents[places[rank]] == documents[rank]:
                share = queries.deltas[query] + _saturated(collection, documents[rank], postings.tf[places[rank]])
                out.scores[query, rank] += queries.weights[k] * share


@inner
def _intersect(bitmaps: Bitmaps, queries: WeightedTerms, query: int, out: Array) -> None:
    for byte in range(len(out)):
        out[byte] = 255
    for k in range(queries.starts[query], queries.starts[query + 1]):
        if queries.is_deferred[k]:
            bits = bitmaps.bits[bitmaps.rows[k]]
            for byte in range(len(out)):
                out[byte] &= bits[byte]


@in_place_kernel
def best_matches(
    postings: Postings,
    collection: Collection,
    queries: WeightedTerms,
    bitmaps: Bitmaps,
    work: Accumulators,
    out: Matches,
) -> None:
    """A key has the score with any bonus, a bit for that bonus, and what lets the earlier document win a tie."""
    sums, runs, heap, have_deferred = work
    for query in range(len(out.documents)):
        needed = 0
        most = 1e-30
        for k in range(queries.starts[query], queries.starts[query + 1]):
            needed += queries.is_exact[k] and not queries.is_deferred[k]
            most += queries.weights[k] * (1 + queries.deltas[query])
        bonus = queries.bonuses[query] * most
        scale = 2**29 / (most + bonus)
        for place in range(len(heap)):
            heap[place] = -1
        _intersect(bitmaps, queries, query, have_deferred)

        least = 0.0  # What a score must reach for the heap.
        for first in range(0, len(collection.lengths), len(sums)):
            for run in range(_score_window(postings, collection, queries, query, first, work)):
                for posting in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
                    number = np.int64(postings.documents[posting])
                    document = np.uint64(number - first)
                    is_exact = np.int64(sums[document, _EXACT] == np.float32(needed))
                    is_exact &= np.int64(have_deferred[np.uint64(number >> 3)]) >> (number & 7)
                    score = sums[document, _SCORE]
                    sums[document, _SCORE] = 0
                    sums[document, _EXACT] = 0
                    if score + bonus * is_exact >= least and score > 0 and not collection.is_excluded[number]:
                        key = np.int64((score + bonus * is_exact) * scale) << 33 | is_exact << 32 | _LAST - number
                        if key > heap[0]:
                            _replace_least(heap, key)
                            least = (heap[0] >> 33) / scale

        for place in range(len(heap)):
            key = heap[place]
            is_exact = key >> 32 & 1
            out.documents[query, place] = _LAST - (key & _LAST) if key >= 0 else -1
            out.scores[query, place] = (key >> 33) / scale - bonus * is_exact if key >= 0 else 0
            out.are_exact[query, place] = key >= 0 and is_exact
        _add_deferred(postings, collection, queries, query, heap, out)
