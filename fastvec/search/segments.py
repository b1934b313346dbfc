"""An index's documents in segments, as in Lucene, so that a change takes time by its own size.

New documents make a new segment, and removed ones are only marked. Segments of like size are merged, which drops those.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import Matrix, frozen, recycled
from .._base.locks import cached_property
from ..corpus.vocabulary import Vocabulary
from ..text.recipe import Recipe
from ..text.tokenizer import Word
from ..vectors.neighbours import Storage
from ..vectors.space import Space
from .document_vectors import Embedding
from .passages import Passages
from .terms import EXTRA, TERM_KINDS, WordCounts, matching, sparse_rows, terms_of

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
    """Word w is in documents[starts[w] : starts[w + 1]], of `size` in all, and `tf` says how often.

    If it `has_items`, such as those of baskets, they match only whole.
    """

    words: pa.Array
    starts: NDArray[np.int64]
    documents: NDArray[np.int32]
    tf: NDArray[np.uint8]
    size: int
    has_items: bool
    _bitmaps: dict[int, NDArray[np.uint8]] = field(default_factory=dict)

    @classmethod
    def of(cls, counts: WordCounts, has_items: bool) -> Self:
        by_word = counts.tf.tocsc()
        tf = by_word.data.clip(max=_MAX_TF).astype(np.uint8)
        documents = by_word.indices.astype(np.int32, copy=False)
        return cls(counts.words, by_word.indptr.astype(np.int64), documents, tf, by_word.shape[0], has_items)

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

        keys, weights = terms_of(self.words, self.has_items)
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
    """The documents from number `first` on. `emptied` of them had been removed before it was made."""

    first: int
    inverted: InvertedIndex
    matrix: Storage
    passages: Passages
    emptied: int

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.inverted.size)


@dataclass(frozen=True, eq=False)
class Segments:
    """All that an index holds. It is immutable, so other threads may go on searching while the next one is made.

    Attributes:
        has_row_labels: Whether the source was a pandas object whose labels were not its positions. It is None for a
            list, which may have come from one.
        former_words: Those that only removed documents had, as far as those have been merged away.
    """

    recipe: Recipe
    parts: tuple[Segment, ...]
    embedding: Embedding
    is_removed: NDArray[np.bool_]
    has_row_labels: bool | None = None
    former_words: frozenset[Word] = frozenset()

    @classmethod
    def of(cls, recipe: Recipe, counts: WordCounts, passages: Passages, space: Space, is_removed: Any = None) -> Self:
        inverted = InvertedIndex.of(counts, recipe.is_grouped or space.vocabulary.has_integers)
        embedding, matrix = Embedding.fitted(space, counts, np.diff(inverted.starts))
        is_removed = np.zeros(inverted.size, bool) if is_removed is None else is_removed
        return cls(recipe, (Segment(0, inverted, matrix, passages, is_removed.sum()),), embedding, is_removed)

    @property
    def size(self) -> int:
        """Removed documents keep their numbers, and count here."""
        return len(self.is_removed)

    @property
    def has_items(self) -> bool:
        return self.parts[0].inverted.has_items

    @property
    def has_ids(self) -> bool:
        return self.parts[0].passages.ids is not None

    @property
    def totals(self) -> NDArray[np.float64]:
        return np.asarray(sum(part.inverted.totals for part in self.parts))

    def vocabulary(self) -> Vocabulary:
        """The tokens that its documents have, and any of removed ones that have not been merged away."""
        arrays = [part.inverted.words for part in self.parts]
        words = pc.unique(pa.concat_arrays(list(filter(len, arrays)) or arrays[:1]))  # An empty one may differ in type.
        return Vocabulary(words.filter(~matching(words, f"^{EXTRA}")), recipe=self.recipe)

    def frequencies(self, keys: NDArray[np.uint64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """How many documents have each term, and how often. Removed ones count until they are merged away."""
        df, cf = np.zeros((2, len(keys)), np.int64)
        for table in (part.inverted.terms for part in self.parts):
            terms = table.find(keys)
            df += table.df[terms]
            cf += table.cf[terms]
        return df, cf

    def vectors_of(self, counts: WordCounts) -> Matrix:
        keys, _ = terms_of(counts.words, are_items=True)
        df, _ = self.frequencies(keys[:, 0])
        return self.embedding.of(counts, df, self.totals[0])

    def _by_part(self, numbers: NDArray[np.int64]) -> Iterator[tuple[Segment, NDArray[np.int64]]]:
        """Each segment, and the places in `numbers` of its documents."""
        for part in self.parts:
            yield part, np.flatnonzero((numbers >= part.first) & (numbers < part.span.stop))

    def rows(self, numbers: NDArray[np.int64]) -> Matrix:
        """Some documents' vectors."""
        if len(self.parts) == 1:
            return self.parts[0].matrix[numbers]
        rows = np.empty((len(numbers), self.embedding.space.dim), np.float32)
        for part, places in self._by_part(numbers):
            rows[places] = part.matrix[numbers[places] - part.first]
        return rows

    def counts_of(self, numbers: NDArray[np.int64]) -> WordCounts:
        found = []
        order = []
        for part, places in self._by_part(numbers):
            words, tf = part.inverted.by_document
            own = tf[numbers[places] - part.first]
            used, columns = np.unique(own.indices, return_inverse=True)
            found.append(WordCounts(words.take(used), sparse_rows(own.data, columns, own.indptr, len(used))))
            order.append(places)
        words, tf = WordCounts.stacked(found)
        return WordCounts(words, tf[np.concatenate(order).argsort()])

    def numbers_of(self, ids: Collection[str]) -> NDArray[np.int64]:
        """The document that has each id, or -1."""
        numbers = np.full(len(ids), -1)
        for part in self.parts:
            own = np.array([part.passages.numbers.get(name, -1) for name in ids], np.int64)
            is_here = (own >= 0) & ~self.is_removed[part.span][own]
            numbers[is_here] = part.first + own[is_here]
        return numbers

    def _stale(self, part: Segment) -> int:
        """How many of its removed documents still have their words and their text."""
        return int(np.count_nonzero(self.is_removed[part.span])) - part.emptied

    def changed(self, removed: NDArray[np.int64], *added: tuple[WordCounts, Passages]) -> "Segments":
        """A segment is merged with those after it if it is small, outgrown by them, or a quarter stale."""
        is_removed = np.append(self.is_removed, np.zeros(sum(counts.tf.shape[0] for counts, _ in added), bool))
        is_removed[removed] = True
        marked = replace(self, is_removed=is_removed)
        first = len(self.parts)
        later_cost = sum(counts.tf.shape[0] + counts.tf.nnz for counts, _ in added)
        for place, part in reversed(list(enumerate(self.parts))):
            cost = part.inverted.size + len(part.inverted.documents)
            if cost < _SMALL or cost <= 2 * later_cost or 4 * marked._stale(part) > part.inverted.size:
                first = place
            later_cost += cost
        return marked._merged_from(first, *added)

    def _live_counts(self, part: Segment) -> WordCounts:
        words, tf = part.inverted.counts()
        if self._stale(part):
            tf.data *= ~self.is_removed[part.span].repeat(np.diff(tf.indptr))
            tf.eliminate_zeros()
        return WordCounts(words, tf)

    def _merged_from(self, first: int, *added: tuple[WordCounts, Passages]) -> "Segments":
        kept = self.parts[:first]
        start = kept[-1].span.stop if kept else 0
        if start == self.size:
            return self
        merged = [*((self._live_counts(part), part.passages) for part in self.parts[first:]), *added]
        is_removed = self.is_removed[start:]
        counts = WordCounts.stacked(own for own, _ in merged)
        passages = Passages.joined([own for _, own in merged], is_removed)
        if kept:
            # Its own documents count towards the IDF, so their vectors come last.
            inverted = InvertedIndex.of(counts, self.has_items)
            part = Segment(start, inverted, np.empty(0, np.float32), passages, is_removed.sum())
            matrix = replace(self, parts=(*kept, part)).vectors_of(counts)
            return replace(self, parts=(*kept, part._replace(matrix=matrix)))
        used = counts.in_use()
        gone = counts.words.filter(pc.invert(pc.is_in(counts.words, used.words))).to_pylist()
        whole = self.of(self.recipe, used, passages, self.embedding.space, is_removed)
        return replace(whole, has_row_labels=self.has_row_labels, former_words=self.former_words.union(gone))

    @property
    def is_merged(self) -> bool:
        """Whether it is one segment, with nothing left of removed documents."""
        return len(self.parts) == 1 and not self._stale(self.parts[0])

    def merged(self) -> "Segments":
        return self if self.is_merged else self._merged_from(0)
