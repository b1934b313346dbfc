"""An index's documents in segments, as in Lucene, so that a change takes time by its own size.

New documents make a new segment, and removed ones are only marked. Segments of like size are merged, which drops those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import Matrix, frozen, recycled
from .._base.locks import cached_property
from ..text.tokenizer import Word
from ..vectors.neighbours import Storage
from ..vectors.space import Space
from .document_vectors import Embedding
from .passages import Passages
from .terms import TERM_KINDS, WordCounts, sparse_rows, terms_of

if TYPE_CHECKING:
    from ..kernels.postings import Postings

_MAX_TF = 255  # So that a count takes one byte. Neither its logarithm nor BM25 grows much from there.
_SMALL = 1 << 14  # Postings and documents. A segment with fewer is merged at every change.


class TermTable(NamedTuple):
    """Term t has the hash keys[t], which are in order. df[t] documents have it, cf[t] times in all."""

    keys: NDArray[np.uint64]
    df: NDArray[np.int64]
    cf: NDArray[np.int64]
    postings: "Postings"

    def find(self, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Each key's term, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, -1)


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    """Word w is in documents[starts[w] : starts[w + 1]], of `size` in all, and `tf` says how often."""

    words: pa.Array
    starts: NDArray[np.int64]
    documents: NDArray[np.int32]
    tf: NDArray[np.uint8]
    size: int
    are_ids: bool

    @classmethod
    def of(cls, counts: WordCounts, are_ids: bool) -> Self:
        by_word = counts.tf.tocsc()
        tf = by_word.data.clip(max=_MAX_TF).astype(np.uint8)
        documents = by_word.indices.astype(np.int32, copy=False)
        return cls(counts.words, by_word.indptr.astype(np.int64), documents, tf, by_word.shape[0], are_ids)

    def counts(self) -> WordCounts:
        return WordCounts(self.words, sparse_rows(self.tf[:], self.documents[:], self.starts[:], self.size).T.tocsr())

    @cached_property
    def by_document(self) -> WordCounts:
        return self.counts()

    @cached_property
    def lengths(self) -> NDArray[np.float32]:
        by_word = sparse_rows(self.tf[:], self.documents[:], self.starts[:], self.size)
        return np.asarray(np.ones(len(self.words), np.float32) @ by_word, np.float32)

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        """How many documents have any word, and how many words they have."""
        return np.array([np.count_nonzero(self.lengths), self.lengths.sum(dtype=np.float64)])

    @cached_property
    def terms(self) -> TermTable:
        from ..kernels.postings import Postings, count_terms

        keys, weights = terms_of(self.words, self.are_ids)
        commonest_first = np.argsort(-np.diff(self.starts[:]), kind="stable")
        places = (TERM_KINDS * commonest_first[:, None] + np.arange(TERM_KINDS))[weights[commonest_first] > 0]
        places = places[keys.ravel()[places].argsort(kind="stable")]
        keys = keys.ravel()[places]
        firsts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
        of_words = frozen(self.starts[:]), frozen(self.documents[:]), frozen(self.tf[:])
        postings = Postings(*of_words, np.append(firsts, len(keys)), places // TERM_KINDS)
        df, cf = np.zeros((2, len(firsts) + 1), np.int64)  # The last is for the term -1.
        count_terms(postings, np.full(self.size, -1, np.int32), df[:-1], cf[:-1])
        return TermTable(keys[firsts], df, cf, postings)

    @cached_property
    def _bitmaps(self) -> dict[int, NDArray[np.uint8]]:
        return {}

    def bitmaps(self, terms: NDArray[np.int64]) -> NDArray[np.uint8]:
        """A row for each of some frequent words' own terms, or for -1, with a bit for each document that has it."""
        starts, documents, _, member_starts, members = self.terms.postings
        width = (self.size + 7) // 8
        rows = recycled(len(terms) * width, np.uint8).reshape(-1, width)
        rows[terms < 0] = 0
        for row in np.flatnonzero(terms >= 0):
            word = int(members[member_starts[terms[row]]])
            if word not in self._bitmaps:
                has_word = np.zeros(self.size, bool)
                has_word[documents[starts[word] : starts[word + 1]]] = True
                self._bitmaps[word] = np.packbits(has_word, bitorder="little")
            rows[row] = self._bitmaps[word]
        return rows


class Segment(NamedTuple):
    """The documents from number `first` on. `stale` of those that are removed still have their words and their text."""

    first: int
    inverted: InvertedIndex
    matrix: Storage
    passages: Passages
    is_removed: NDArray[np.bool_]
    stale: int = 0

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.inverted.size)

    @property
    def cost(self) -> int:
        """Of merging it."""
        return self.inverted.size + len(self.inverted.documents)

    def live_counts(self) -> WordCounts:
        words, tf = self.inverted.counts()
        if self.stale:
            tf.data *= ~self.is_removed.repeat(np.diff(tf.indptr))
            tf.eliminate_zeros()
        return WordCounts(words, tf)


@dataclass(frozen=True, eq=False)
class Segments:
    """All of an index's documents. It is immutable, so other threads may go on searching while the next one is made.

    `former_words` are those that only removed documents had, as far as those have been merged away.
    """

    parts: tuple[Segment, ...]
    embedding: Embedding
    former_words: frozenset[Word] = frozenset()

    @classmethod
    def of(
        cls, counts: WordCounts, passages: Passages, space: Space, are_ids: bool, is_removed: Any = None
    ) -> "Segments":
        inverted = InvertedIndex.of(counts, are_ids)
        embedding, matrix = Embedding.fitted(space, counts, np.diff(inverted.starts))
        is_removed = np.zeros(inverted.size, bool) if is_removed is None else is_removed
        return cls((Segment(0, inverted, matrix, passages, is_removed),), embedding)

    @property
    def size(self) -> int:
        """Removed documents keep their numbers, and count here."""
        return int(self.parts[-1].span.stop)

    @property
    def are_ids(self) -> bool:
        return self.parts[0].inverted.are_ids

    @property
    def has_ids(self) -> bool:
        """Whether the documents have ids. `are_ids` is about their tokens."""
        return self.parts[0].passages.ids is not None

    @property
    def totals(self) -> NDArray[np.float64]:
        return np.asarray(sum(part.inverted.totals for part in self.parts))

    def frequencies(self, keys: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """How many documents have each term, and how often. Removed ones count until they are merged away."""
        df, cf = np.zeros((2, len(keys)), np.int64)
        for table in (part.inverted.terms for part in self.parts):
            terms = table.find(keys)
            df += table.df[terms]
            cf += table.cf[terms]
        return df, cf

    def vectors_of(self, counts: WordCounts) -> Matrix:
        df, _ = self.frequencies(terms_of(counts.words, are_ids=True).keys[:, 0])
        return self.embedding.of(counts, df, self.totals[0])

    def owners(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """The place in `parts` of each document's segment."""
        return np.searchsorted([part.first for part in self.parts], numbers, "right") - 1

    def rows(self, numbers: NDArray[np.int64]) -> Matrix:
        """Some documents' vectors."""
        if len(self.parts) == 1:
            return self.parts[0].matrix[numbers]
        rows = np.empty((len(numbers), self.embedding.space.dim), np.float32)
        owners = self.owners(numbers)
        for place, part in enumerate(self.parts):
            rows[owners == place] = part.matrix[numbers[owners == place] - part.first]
        return rows

    def counts_of(self, numbers: NDArray[np.int64]) -> WordCounts:
        owners = self.owners(numbers)
        found = []
        for place, part in enumerate(self.parts):
            words, tf = part.inverted.by_document
            own = tf[numbers[owners == place] - part.first]
            used, columns = np.unique(own.indices, return_inverse=True)
            found.append(WordCounts(words.take(used), sparse_rows(own.data, columns, own.indptr, len(used))))
        words, tf = WordCounts.stacked(found)
        return WordCounts(words, tf[np.argsort(owners, kind="stable").argsort()])

    def are_removed(self, numbers: NDArray[np.int64]) -> NDArray[np.bool_]:
        found = np.empty(len(numbers), bool)
        owners = self.owners(numbers)
        for place, part in enumerate(self.parts):
            found[owners == place] = part.is_removed[numbers[owners == place] - part.first]
        return found

    def numbers_of(self, ids: Sequence[str]) -> NDArray[np.int64]:
        """The document that has each id, or -1."""
        numbers = np.full(len(ids), -1)
        for part in self.parts:
            own = np.array([part.passages.numbers.get(name, -1) for name in ids], np.int64)
            is_here = (own >= 0) & ~part.is_removed[own]
            numbers[is_here] = part.first + own[is_here]
        return numbers

    def changed(self, removed: NDArray[np.int64], added: tuple[WordCounts, Passages] | None = None) -> "Segments":
        """`removed` has distinct numbers of documents that are still there."""
        parts = list(self.parts)
        owners = self.owners(removed)
        for place in np.unique(owners):
            part = parts[place]
            is_removed = part.is_removed.copy()
            is_removed[removed[owners == place] - part.first] = True
            parts[place] = part._replace(is_removed=is_removed, stale=part.stale + np.count_nonzero(owners == place))
        if added and added[0].tf.shape[0]:
            counts, passages = added
            inverted = InvertedIndex.of(counts, self.are_ids)
            # Its vectors come with the merge below, which at the least takes this segment alone.
            parts.append(
                Segment(self.size, inverted, np.empty((0, 0), np.float32), passages, np.zeros(inverted.size, bool))
            )
        first = len(self.parts)
        for place in reversed(range(len(self.parts))):
            part = parts[place]
            is_outgrown = part.cost <= 2 * sum(later.cost for later in parts[place + 1 :])
            if part.cost < _SMALL or is_outgrown or 4 * part.stale > part.inverted.size:
                first = place
        return replace(self, parts=tuple(parts))._merged_from(first)

    def _merged_from(self, first: int) -> "Segments":
        parts = self.parts[first:]
        if not parts:
            return self
        counts = WordCounts.stacked(part.live_counts() for part in parts)
        is_removed = np.concatenate([part.is_removed for part in parts])
        passages = reduce(Passages.followed_by, (part.passages for part in parts))
        if any(part.stale for part in parts):
            passages = passages.without(is_removed)
        if first:
            merged = Segment(
                parts[0].first, InvertedIndex.of(counts, self.are_ids), parts[0].matrix, passages, is_removed
            )
            weighed = replace(self, parts=(*self.parts[:first], merged))
            return replace(self, parts=(*self.parts[:first], merged._replace(matrix=weighed.vectors_of(counts))))
        kept = counts.in_use()
        gone = counts.words.filter(pc.invert(pc.is_in(counts.words, kept.words)))
        merged_all = self.of(kept, passages, self.embedding.space, self.are_ids, is_removed)
        return replace(merged_all, former_words=self.former_words.union(gone.to_pylist()))

    def merged(self) -> "Segments":
        """As one segment, with nothing left of removed documents."""
        return self if len(self.parts) == 1 and not self.parts[0].stale else self._merged_from(0)
