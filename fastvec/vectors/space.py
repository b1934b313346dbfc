"""From words to numbers and back: a word's vector, the point that a query means, and the words that are near it."""

import math
import numbers
from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base.arrays import frozen
from .._base.checks import InputError, one_of, whole_number
from .._base.linalg import has_vector
from .._base.locks import cached_property
from .._base.notices import warn
from ..corpus.vocabulary import HasVocabulary, UnknownWordError, Vocabulary, is_word, vocabulary_of, word_list
from ..text.tokenizer import Word
from .int8 import Int8Matrix
from .neighbours import METRICS, Candidates, Found, Storage
from .subwords import Subwords

Term: TypeAlias = Word | NDArray[Any]
Terms: TypeAlias = Term | tuple[Term, float] | Sequence[Term | tuple[Term, float]]

_MAX_KEPT = 256  # This many sets of candidates are cached. Each query compares its own with all of them.
# The memory that one answer takes at the peak: in arrays, as a pair in a list, and as a row of a table.
ARRAY_BYTES = 60
PAIR_BYTES = 130
ROW_BYTES = 350


class Query(NamedTuple):
    """A point, and the rows of the words that it was made from, which are never its answers."""

    vector: NDArray[Any]
    left_out: set[int]


class LookedUp(NamedTuple):
    """Words as they were given and as the vocabulary spells them. A word composed from n-grams has the row -1."""

    given: list[Word]
    words: list[Word]
    rows: NDArray[np.int64]
    matrix: NDArray[np.float32]


def _zero_row_error(word: Word, remedy: str = "") -> UnknownWordError:
    return UnknownWordError(word, note=f" of words that have vectors, since its own is all zeros{remedy}")


def _comparable(among: Iterable[Word] | None) -> Any:
    """A form of `among` that is quick to compare with an earlier one: at once, if it is the same immutable object."""
    if among is None or isinstance(among, list | tuple | frozenset | range | str | bytes):
        return among
    if isinstance(among, HasVocabulary):
        return vocabulary_of(among).words
    return np.asarray(among) if hasattr(among, "__array__") else word_list("among", among)


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and (np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b))


class Space:
    """A vocabulary with a row of `matrix` for each word, and perhaps n-gram vectors for unseen words.

    This is what `Vectors` wraps, and what files of other tools hold. Its parts are trusted to agree.
    """

    def __init__(self, vocabulary: Vocabulary, matrix: Storage, subwords: Subwords | None = None) -> None:
        self.vocabulary = vocabulary
        self.matrix = matrix
        self.subwords = subwords
        self.dim: int = matrix.shape[1]
        # The latest sets of candidates, each after its `among` and `min_count`. Threads need no lock for a tuple.
        self._kept: tuple[tuple[Any, int, Candidates], ...] = ()

    @property
    def is_compact(self) -> bool:
        return isinstance(self.matrix, Int8Matrix)

    def for_queries(self) -> "Space":
        """Without the n-grams' rows as trained."""
        return Space(self.vocabulary, self.matrix, self.subwords and replace(self.subwords, trained=None))

    # Looking words up

    def vector(self, word: Any) -> NDArray[np.float32]:
        """The vector of exactly this word, composed from its n-grams if it is unseen."""
        if not self.subwords or not isinstance(word, str) or word in self.vocabulary.rows:
            return self.matrix[self.vocabulary.index(word)]
        # A model that fastText trained answers for any string, with zeros where it never filled the buckets.
        vector = self.subwords.compose([word])[0]
        if not vector.any() and self.subwords.known is not None:
            raise UnknownWordError(word, self.vocabulary.first_words, " and has no known n-gram")
        return frozen(vector)

    def vectors_of(
        self, tokens: list[Word], rows: NDArray[np.int64] | None = None
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """A row for each token, and whether that is its vector. The caller may already have their `rows`."""
        rows = self.vocabulary.rows_of(tokens) if rows is None else rows
        table = self.matrix[rows]
        is_known = rows >= 0
        if self.subwords and (unseen := [k for k in np.flatnonzero(~is_known).tolist() if isinstance(tokens[k], str)]):
            table[unseen] = self.subwords.compose([str(tokens[k]) for k in unseen])
            is_known[unseen] = True
        return table, is_known & has_vector(table)

    def row_of(self, word: Word) -> int:
        """The row of a word as someone typed it, if that row holds a vector."""
        row = self.vocabulary.find(word)
        if not self.matrix[row].any():
            raise _zero_row_error(word)
        return row

    def look_up(self, words: Iterable[Any], skip_unknown: bool, option: str = "skip_unknown=True") -> LookedUp:
        """The vectors of many typed words. `option` is what an error tells the user to pass to skip unknown ones."""
        vocabulary = self.vocabulary
        given = word_list("words", words)
        rows = vocabulary.find_all(given)
        if isinstance(words, AbstractSet):  # Its order would change from run to run.
            order = sorted(range(len(given)), key=lambda k: (rows[k] < 0, rows[k], str(given[k])))
            given = [given[k] for k in order]
            rows = rows[order]
        listed = zip(given, vocabulary.spell(rows.clip(0)), rows.tolist(), strict=True)
        spelled = [own if row >= 0 else vocabulary.spelling(word) for word, own, row in listed]
        matrix, found = self.vectors_of(spelled, rows)
        if found.all():
            return LookedUp(given, spelled, rows, matrix)
        if not skip_unknown:
            remedy = f" ({np.count_nonzero(~found):,} of {len(given):,} unknown; {option} leaves those out)"
            word = given[found.argmin()]
            remedy = remedy if len(given) > 1 else ""
            if rows[found.argmin()] >= 0:
                raise _zero_row_error(word, remedy)
            raise UnknownWordError(word, vocabulary.first_words, remedy)
        kept = np.flatnonzero(found).tolist()
        return LookedUp([given[k] for k in kept], [spelled[k] for k in kept], rows[kept], matrix[kept])

    def subset(self, words: Iterable[Word], skip_unknown: bool) -> tuple[Vocabulary, NDArray[np.float32]]:
        """The vocabulary and the matrix of these words, each once."""
        _, spelled, rows, matrix = self.look_up(words, skip_unknown)
        if not spelled:
            raise InputError("a subset needs at least one word that is in the vocabulary")
        places = {word: k for k, word in enumerate(spelled)}
        whole = self.vocabulary
        if len(places) < len(spelled):
            rows = rows[list(places.values())]
            matrix = matrix[list(places.values())]
        counts = None if whole.counts is None else np.where(rows < 0, 0, whole.counts[rows])
        return Vocabulary(pa.array(list(places), whole.array.type), counts, whole.recipe), matrix

    # Reading a query

    def _is_weighted(self, term: Any) -> bool:
        """Whether this is (term, weight). In two dimensions, two numbers are a raw vector."""
        if not isinstance(term, (tuple, list)) or len(term) != 2 or not isinstance(term[1], numbers.Real):
            return False
        may_be_key = is_word(term[0]) and self.vocabulary.has_integers and self.dim != 2
        return may_be_key or not isinstance(term[0], numbers.Real)

    def _listed(self, terms: Any) -> list[Any]:
        """One word, one raw vector or one (term, weight) becomes a list of one."""
        if terms is None or (isinstance(terms, tuple) and not terms):
            return []
        if is_word(terms) or not isinstance(terms, Iterable):
            return [terms]
        items = list(terms)
        integer_keys = self.vocabulary.has_integers
        if self._is_weighted(items) and not (integer_keys and is_word(items[1])):
            return [items]
        all_numbers = items and all(isinstance(item, numbers.Real) for item in items)
        return [np.array(items)] if all_numbers and not (integer_keys and all(map(is_word, items))) else items

    def _weighted(self, terms: Any, sign: int) -> list[tuple[Any, float]]:
        """As in gensim, a weight that is given takes the place of the sign."""
        if isinstance(terms, str):
            return [(terms, sign)]
        pairs = []
        for item in self._listed(terms):
            term, weight = item if self._is_weighted(item) else (item, sign)
            if sign < 0 < weight:
                raise InputError(
                    f"under negative=, the weight {weight} could subtract its term, or add it as gensim does; "
                    f"to subtract it, give {-weight}, and to add it, put it under positive="
                )
            pairs.append((term, weight))
        return pairs

    def _typed(self, term: Word) -> tuple[Word, NDArray[np.float64], float]:
        """A word as the vocabulary spells it, its vector, and that vector's length."""
        word = self.vocabulary.spelling(term)
        is_known = self.subwords or word in self.vocabulary.rows
        vector = self.vector(word if is_known else term).astype(np.float64)  # An error names what was typed.
        length = math.sqrt(vector.dot(vector))
        if not length:
            raise _zero_row_error(term)
        return word, vector, length

    def point(self, term: Any) -> NDArray[np.float64]:
        """A vector in the direction of one term."""
        return self._typed(term)[1] if is_word(term) else self.query(term, (), "cosine").vector

    def query(self, positive: Terms | None, negative: Terms | None, metric: str) -> Query:
        """The weighted sum of the `positive` terms less the `negative` ones, as `Vectors.most_similar` describes."""
        one_of("metric", metric, METRICS)
        terms = self._weighted(positive, 1) + self._weighted(negative, -1)
        if not terms:
            raise InputError("a query needs at least one word or vector")
        total = np.zeros(self.dim)
        left_out = set()
        words_weight = 0.0
        for term, weight in terms:
            if is_word(term):
                word, vector, length = self._typed(term)
                total += (weight / length if metric == "cosine" else weight) * vector
                left_out.update(self.vocabulary.known_rows([word]))
                words_weight += weight
            elif (vector := np.asarray(term)).shape == (self.dim,) and vector.dtype.kind in "fiu":
                total += weight * vector.astype(np.float64)
            else:
                raise InputError(f"a query takes words and vectors of {self.dim} numbers, not shape {vector.shape}")
        if not np.isfinite(total).all():
            raise InputError("the query holds NaN or infinity")
        return Query(total / max(words_weight, 1), left_out)

    # Choosing the candidates

    @cached_property
    def _every_row(self) -> Candidates:
        return Candidates(self.matrix)

    def candidates(self, among: Iterable[Word] | None, min_count: int | None) -> Candidates:
        """The words that may be answers. Recent sets are cached, up to twice the matrix's size in all."""
        least = 0 if min_count is None else whole_number("min_count", min_count, 0)
        if among is None and not least:
            return self._every_row
        key = _comparable(among)
        for kept_key, kept_least, candidates in self._kept:
            if kept_least == least and _same(kept_key, key):
                return candidates
        rows = np.arange(len(self.matrix)) if key is None else self.rows_among(key)
        if least:
            if self.vocabulary.counts is None:
                raise InputError("min_count needs word counts, and these vectors have none; load fewer with limit=")
            rows = rows[self.vocabulary.counts[rows] >= least]
        candidates = Candidates(self.matrix, rows)
        entries = ((key.copy() if isinstance(key, list | np.ndarray) else key, least, candidates), *self._kept)
        sizes = np.cumsum([len(kept.rows) for _, _, kept in entries[:_MAX_KEPT]])
        self._kept = entries[: np.count_nonzero(sizes <= 2 * len(self.matrix))]
        return candidates

    def rows_among(self, among: Iterable[Word]) -> NDArray[np.int64]:
        words = word_list("among", among)
        rows = self.vocabulary.find_all(words)
        unknown = [words[k] for k in np.flatnonzero(rows < 0)]
        if unknown and len(unknown) == len(words):
            raise InputError(
                f"among has no word of the vocabulary: it has keys like {unknown[0]!r}, "
                f"and the vocabulary has keys like {self.vocabulary.first_words[0]!r}"
            )
        if unknown:
            share = f"{len(unknown):,} of the {len(words):,} words in among, such as {unknown[0]!r}"
            warn(f"{share}, are not in the vocabulary, so they are never answers")
        return np.unique(rows[rows >= 0])

    # Answering

    def pairs(self, found: Found) -> list[list[tuple[Word, float]]]:
        """For each query, its answers' words and scores."""
        return [
            list(zip(self.vocabulary.spell(rows[:size]), scores[:size].tolist(), strict=True))
            for rows, scores, size in zip(*found, strict=True)
        ]

    def answer(
        self, queries: Sequence[Query], candidates: Candidates, topn: int, metric: str
    ) -> list[list[tuple[Word, float]]]:
        if len(queries) == 1 and metric == "cosine":
            rows, cosines = candidates.nearest_to(*queries[0], topn, PAIR_BYTES)
            return [list(zip(self.vocabulary.spell(rows), cosines, strict=True))]
        width = max((len(query.left_out) for query in queries), default=0)
        lines = [[*query.left_out] + [-1] * (width - len(query.left_out)) for query in queries]
        left_out = np.array(lines, np.int64).reshape(len(queries), width)
        points = np.array([query.vector for query in queries]).reshape(-1, self.dim)
        return self.pairs(candidates.search(points, left_out, topn, metric, PAIR_BYTES))

    def points_of(self, words: Iterable[Word] | None, skip_unknown: bool) -> LookedUp:
        """As `look_up`, but None stands for every word that has a vector."""
        if words is not None:
            return self.look_up(words, skip_unknown)
        rows = np.flatnonzero(self._every_row.lengths)
        spelled = self.vocabulary.spell(rows)
        return LookedUp(spelled, spelled, rows, self.matrix[:] if len(rows) == len(self.matrix) else self.matrix[rows])
