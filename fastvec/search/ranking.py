"""How well each document answers a query.

A word weighs (1 + ln tf) * idf in a text, where idf = 1 + ln((1 + documents) / (1 + those that have the word)). A
text's vector is the weighted sum of its words' vectors, at length 1 and less the documents' mean, which holds what they
all share. A long query is compared as a document, by the cosines of its weights and of its vector. A short one asks for
its words, and BM25 finds those better, because it favours neither a tiny document nor one that repeats a single word.

    score = t (0.6 cosine of weights + 0.4 cosine of vectors) + (1 - t) 0.5 BM25

Here t = min(1, the query's distinct words / the typical document's) ** (2 / 3), and BM25 is scaled to lie under 1.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import machine
from .._base.arrays import Matrix, frozen, spans
from .._base.checks import InputTypeError
from .._base.linalg import has_vector, unit
from .._base.locks import cached_property
from .._base.threads import ordered_map, thread_count
from ..corpus.vocabulary import Vocabulary
from ..text.encoding import Encoded
from ..vectors.neighbours import Storage, products
from ..vectors.space import Space

_MAX_TF = 255  # So that a count takes one byte. Its logarithm hardly grows from there.
_SUBLINEAR_TF = 1 + np.log(np.arange(_MAX_TF + 1).clip(1), dtype=np.float32)
_WEIGHTS_SHARE = 0.6
_VECTORS_SHARE = 0.4
_BM25_SHARE = 0.5
_LENGTH_POWER = 2 / 3
# BM25's usual constants: how soon repeats stop counting, and how much a document's length does.
_K1 = 1.2
_B = 0.75
# What a thread takes at a time.
_BLOCK_TERMS = 1 << 18
_BLOCK_DOCUMENTS = 1 << 12


def sparse_rows(values: NDArray[Any], columns: NDArray[Any], starts: NDArray[Any], width: int) -> Any:
    from scipy.sparse import csr_matrix  # Unlike `csr_array`, it narrows indices to 32 bits where they fit.

    return csr_matrix((values, columns, starts), (len(starts) - 1, width))


class TermCounts(NamedTuple):
    """The term frequencies: document d has words[w] tf[d, w] times. `tf` is SciPy's CSR matrix."""

    words: pa.Array
    tf: Any

    @classmethod
    def counted(cls, batches: Iterable[Encoded], earlier: "TermCounts | None" = None) -> Self:
        """Any `earlier` documents come first, and their words keep their numbers."""
        parts = [(each.words, each.ids, each.lengths, np.ones(len(each.ids), np.int32)) for each in batches]
        if earlier:
            parts.insert(0, (earlier.words, earlier.tf.indices, np.diff(earlier.tf.indptr), earlier.tf.data))
        starts = np.cumsum(np.concatenate([[0], *(lengths for _, _, lengths, _ in parts)]))
        parts = [part for part in parts if len(part[1])] or [(pa.array([], pa.large_string()), *np.empty((3, 0), int))]
        words, ids, _, tf = zip(*parts, strict=True)
        if len({array.type for array in words}) > 1:
            raise InputTypeError("tokens must be all strings or all integers, and these documents have both")
        distinct = pa.concat_arrays(words).dictionary_encode()
        numbers = np.split(distinct.indices.to_numpy(), np.cumsum(list(map(len, words))))
        columns = np.concatenate(list(map(np.take, numbers, ids)))
        matrix = sparse_rows(np.concatenate(tf), columns, starts, len(distinct.dictionary))
        matrix.sum_duplicates()
        return cls(distinct.dictionary, matrix)


def _idf(having: NDArray[Any], documents: int) -> NDArray[np.float32]:
    return np.asarray(1 + np.log((1 + documents) / (1 + having)), np.float32)


def _weights(tf: Any, idf: NDArray[np.float32]) -> Any:
    values = _SUBLINEAR_TF.take(tf.data, mode="clip") * idf[tf.indices]
    return sparse_rows(values, tf.indices, tf.indptr, len(idf))


def _row_lengths(weights: Any) -> NDArray[np.float32]:
    return np.asarray(np.sqrt(weights.power(2) @ np.ones(weights.shape[1], np.float32)))


def _each_block(function: Any, weights: Any) -> list[Any]:
    """`function` takes a slice of the documents."""
    sizes = np.maximum(np.diff(weights.indptr), _BLOCK_TERMS // _BLOCK_DOCUMENTS)
    blocks = [slice(*span) for span in spans(sizes, _BLOCK_TERMS)] if len(sizes) else []
    return list(ordered_map(function, blocks, min(thread_count(), len(blocks)) or 1))


def _directions(space: Space, terms: TermCounts, weights: Any) -> Matrix:
    """Each document's weighted sum of word vectors, at length 1. With no vector among its words, it is zeros."""
    table, is_found = space.vectors_of(terms.words.to_pylist())
    table[~is_found] = 0
    machine.require_memory(4 * weights.shape[0] * space.dim, f"{weights.shape[0]:,} documents' vectors", "lower dim")
    out = np.empty((weights.shape[0], space.dim), np.float32)
    _each_block(lambda block: np.copyto(out[block], unit(weights[block] @ table)), weights)
    return out


def _centred(directions: Matrix, centre: Matrix, weights: Any) -> Matrix:
    def centre_block(block: slice) -> None:
        directions[block] = unit(directions[block] - centre) * has_vector(directions[block])[:, None]

    _each_block(centre_block, weights)
    return directions


class Queries(NamedTuple):
    """`weights` has a row for each query, and a column for each of the index's words. `lengths` counts their words."""

    weights: Any
    vectors: Matrix
    lengths: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Word w is in documents[starts[w] : starts[w + 1]], and `tf` says how often.

    Attributes:
        sizes: For each document, 1 over the length of its weights, and the tf at which BM25 gives half its most.
        matrix: Each document's vector.
        centre: The mean that was taken from those.
        filled: How many documents have any word.
        typical_length: The median number of distinct words in those.
    """

    space: Space
    words: Vocabulary
    starts: NDArray[np.int64]
    documents: NDArray[np.int32]
    tf: NDArray[np.uint8]
    sizes: NDArray[np.float32]
    matrix: Storage
    centre: Matrix
    filled: int
    typical_length: float

    @classmethod
    def of(cls, terms: TermCounts, space: Space) -> Self:
        by_word = terms.tf.tocsc()
        lengths = np.diff(terms.tf.indptr)
        filled = int(np.count_nonzero(lengths))
        weights = _weights(terms.tf, _idf(np.diff(by_word.indptr), filled))
        directions = _directions(space, terms, weights)
        # The one extra document keeps a lone one from being its own mean.
        centre = (directions.sum(axis=0, dtype=np.float64) / (1 + filled)).astype(np.float32)
        postings = by_word.indptr.astype(np.int64), by_word.indices, by_word.data.clip(max=_MAX_TF).astype(np.uint8)
        tokens = terms.tf @ np.ones(len(terms.words))
        halves = _K1 * (1 - _B + _B * tokens * filled / tokens.sum())
        sizes = np.column_stack([1 / _row_lengths(weights).clip(1), halves]).astype(np.float32)
        matrix = _centred(directions, centre, weights)
        typical_length = float(np.median(lengths[lengths > 0]))
        return cls(space, Vocabulary(terms.words), *postings, sizes, matrix, centre, filled, typical_length)

    @cached_property
    def terms(self) -> TermCounts:
        by_word = sparse_rows(self.tf[:], self.documents[:], self.starts[:], len(self.matrix))
        return TermCounts(self.words.array, by_word.T.tocsr())

    @cached_property
    def _idf(self) -> NDArray[np.float32]:
        """For each word, and then for one that no document has."""
        return _idf(np.append(np.diff(self.starts[:]), 0), self.filled)

    def queries(self, terms: TermCounts) -> Queries:
        numbers = self.words.rows_of(terms.words.to_pylist())
        weights = _weights(terms.tf, self._idf[numbers])
        vectors = _centred(_directions(self.space, terms, weights), self.centre, weights)
        columns = numbers[weights.indices]
        known = sparse_rows(weights.data * (columns >= 0), columns.clip(0), weights.indptr.copy(), len(self.words))
        known.eliminate_zeros()
        return Queries(known, vectors, np.diff(weights.indptr))

    def documents_as_queries(self, documents: NDArray[np.int64]) -> Queries:
        weights = _weights(self.terms.tf[documents], self._idf[:-1])
        return Queries(weights, self.matrix[documents], np.diff(weights.indptr))

    def scores(self, queries: Queries) -> Iterator[NDArray[np.float32]]:
        """For each query, every document's score. It is 0 if they share no word, and one has no vector."""
        from ..kernels.products import Postings, add_matches

        weights, vectors, lengths = queries
        t = np.minimum(lengths / self.typical_length, 1) ** _LENGTH_POWER
        words = weights.indices
        by_cosine = _WEIGHTS_SHARE * t / _row_lengths(weights).clip(1)
        by_bm25 = _BM25_SHARE * (1 - t) / (weights @ np.ones(weights.shape[1], np.float32)).clip(1)
        factors = np.column_stack([by_cosine, by_bm25]).repeat(np.diff(weights.indptr), axis=0) * weights.data[:, None]
        factors[:, 0] *= self._idf[words]
        factors = factors.astype(np.float32)
        points = (_VECTORS_SHARE * t[:, None] * vectors).astype(np.float32)
        postings = Postings(*(frozen(array[:]) for array in (self.starts, self.documents, self.tf, self.sizes)))
        for (start, stop), scores in zip(pairwise(weights.indptr), products(self.matrix, points), strict=True):
            add_matches(postings, _SUBLINEAR_TF, words[start:stop], factors[start:stop], scores)
            yield scores
