"""Word vectors and the questions that they answer."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import formats, neighbours
from .atomic import PathLike
from .checks import one_of, whole_number
from .frozen import frozen
from .table import Table
from .text.recipe import Recipe
from .text.sources import is_missing, is_table
from .text.tokenizer import Tokenize, Tokenizer, Word, resolve
from .vocabulary import Vocabulary, is_word

Term: TypeAlias = Word | NDArray[Any]
Terms: TypeAlias = Term | Sequence[Term]


class _Query(NamedTuple):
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


class Vectors(Mapping[Word, NDArray[np.float32]]):
    """An immutable mapping from word to vector. Words are all strings or all integers.

    Look-up is exact. Queries also take a word as it stood in the raw text, such as "Italy" for "italy".
    """

    def __init__(self, words: Iterable[Word], matrix: ArrayLike, counts: ArrayLike | None = None) -> None:
        vocabulary = Vocabulary.checked(words, counts)
        with np.errstate(over="ignore"):
            rows = np.array(matrix, np.float32, order="C")
        if rows.ndim != 2 or len(rows) != len(vocabulary) or not rows.size:
            raise ValueError(
                f"matrix needs a row of numbers for each of {len(vocabulary):,} words, not shape {rows.shape}"
            )
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise ValueError(f"the vector of {vocabulary.words[finite.argmin()]!r} holds NaN or infinity")
        self._vocabulary, self._matrix = vocabulary, frozen(rows)

    @classmethod
    def _adopt(cls, vocabulary: Vocabulary, matrix: NDArray[np.float32]) -> Self:
        """Take over sound arrays that nobody else holds, without a copy."""
        self = cls.__new__(cls)
        self._vocabulary, self._matrix = vocabulary, frozen(matrix)
        return self

    @property
    def words(self) -> tuple[Word, ...]:
        return self._vocabulary.words

    @property
    def matrix(self) -> NDArray[np.float32]:
        """One read-only row a word."""
        return frozen(self._matrix)

    @property
    def counts(self) -> NDArray[np.int64] | None:
        return self._vocabulary.counts

    @property
    def dim(self) -> int:
        return int(self._matrix.shape[1])

    @property
    def tokenizer(self) -> Tokenize | None:
        """The tokeniser of the corpus behind these vectors, if that is known."""
        return self._vocabulary.recipe.tokenizer if self._vocabulary.recipe else None

    @cached_property
    def _norms(self) -> NDArray[np.float64]:
        return neighbours.norms(self._matrix)

    def index(self, word: Word) -> int:
        """The word's row in `matrix`."""
        return self._vocabulary.index(word)

    def __getitem__(self, word: Word) -> NDArray[np.float32]:
        return np.asarray(self.matrix[self.index(word)])

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self._matrix)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vectors) and self.words == other.words and np.array_equal(self.matrix, other.matrix)

    def _summary(self) -> dict[str, Any]:
        return {"words": len(self), "dim": self.dim}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} words, {self.dim} dimensions>"

    def _repr_html_(self) -> str:
        first = ", ".join(map(str, self._vocabulary.head(8).words))
        return Table([self._summary() | {"first words": first}])._repr_html_()

    def _query(self, positive: Terms, negative: Terms, metric: str) -> _Query:
        one_of("metric", metric, neighbours.METRICS)
        sides = ((1, positive), (-1, negative))
        signed = [(sign, term) for sign, terms in sides for term in _listed(terms, self._vocabulary.has_integers)]
        if not signed:
            raise ValueError("a query needs at least one word or vector")
        total, left_out, weight = np.zeros(self.dim), set(), 0
        for sign, term in signed:
            if is_word(term):
                left_out.add(row := self._vocabulary.find(term))
                total += sign * (neighbours.unit(self._matrix[row]) if metric == "cosine" else self._matrix[row])
                weight += sign
            elif (vector := np.asarray(term)).shape == (self.dim,) and vector.dtype.kind in "fiu":
                total += sign * vector
            else:
                raise ValueError(f"a query takes words and vectors of {self.dim} numbers, not shape {vector.shape}")
        if not np.isfinite(total).all():
            raise ValueError("the query holds NaN or infinity")
        return _Query(total / max(weight, 1), left_out)

    def _answer(self, queries: Sequence[_Query], topn: int, metric: str) -> list[list[tuple[Word, float]]]:
        spare = max((len(query.left_out) for query in queries), default=0)
        topn, vectors = whole_number("topn", topn, 0), np.array([query.vector for query in queries])
        found = neighbours.nearest(self._matrix, self._norms, vectors, max(1, topn + spare), metric)
        answers = []
        for query, candidates in zip(queries, found, strict=True):
            rows = np.array([row for row in candidates.tolist() if row not in query.left_out][:topn], np.int64)
            scores = neighbours.scores(self._matrix[rows], query.vector, metric)
            order = np.argsort(-scores if metric == "cosine" else scores, kind="stable")
            answers.append(list(zip([self.words[row] for row in rows[order]], scores[order].tolist(), strict=True)))
        return answers

    def most_similar(
        self, positive: Terms, negative: Terms = (), topn: int = 10, metric: str = "cosine"
    ) -> list[tuple[Word, float]]:
        """The words nearest to the `positive` terms less the `negative` ones, with their cosines or distances.

        A term is a word or a raw vector. By cosine, words count as unit vectors; by "euclidean" distance, several
        words stand for their mean. Raw vectors are added as they are. The query's own words are left out.
        """
        return self._answer([self._query(positive, negative, metric)], topn, metric)[0]

    def most_similar_batch(
        self, queries: Iterable[Terms], topn: int = 10, metric: str = "cosine"
    ) -> list[list[tuple[Word, float]]]:
        """What `most_similar` gives for each query, much faster than a loop."""
        if isinstance(queries, str):
            raise TypeError("queries must be a list; for one word, use most_similar")
        return self._answer([self._query(query, (), metric) for query in queries], topn, metric)

    def neighbours(self, word: Term, topn: int = 10, metric: str = "cosine") -> Table:
        """A word's neighbours by `metric`, with cosine, distance, norm and count side by side."""
        vector = self._query(word, (), "euclidean").vector
        rows = [self.index(near) for near, _ in self.most_similar(word, topn=topn, metric=metric)]
        return Table(
            {
                "word": self.words[row],
                "cosine": float(neighbours.scores(self._matrix[row], vector, "cosine")),
                "distance": float(neighbours.scores(self._matrix[row], vector, "euclidean")),
                "norm": float(self._norms[row]),
                "count": None if self.counts is None else int(self.counts[row]),
            }
            for row in rows
        )

    def similarity(self, a: Term, b: Term) -> float:
        """The cosine of two words or vectors."""
        return float(
            neighbours.scores(self._query(a, (), "cosine").vector, self._query(b, (), "cosine").vector, "cosine")
        )

    def analogy(self, a: Term, b: Term, c: Term, topn: int = 10) -> list[tuple[Word, float]]:
        """The words nearest to a - b + c, as "queen" is to "king" - "man" + "woman"."""
        return self.most_similar([a, c], [b], topn)

    def analogy_rank(self, a: Term, b: Term, c: Term, expected: Word) -> int:
        """Where `expected` stands among the answers to a - b + c. The first is 1."""
        query, row = self._query([a, c], [b], "cosine"), self._vocabulary.find(expected)
        if row in query.left_out:
            raise ValueError(f"{expected!r} is part of the question, so it is never an answer")
        scores = self._matrix @ neighbours.unit(query.vector) / np.maximum(self._norms, 1e-37)
        scores[list(query.left_out)] = -np.inf
        return 1 + int(np.count_nonzero(scores[:row] >= scores[row]) + np.count_nonzero(scores[row:] > scores[row]))

    def _tokenize(self, documents: Iterable[Any], tokenizer: str | Tokenize | None = None) -> Iterator[list[Word]]:
        if isinstance(documents, str):
            raise TypeError("documents must be a list; put a single text in one")
        if is_table(documents):
            raise TypeError("documents must be one column of the table, such as table['text']")
        rows, recipe = self._vocabulary.rows, self._vocabulary.recipe
        if tokenizer is not None:
            recipe = replace(recipe, tokenizer=resolve(tokenizer)) if recipe else Recipe(resolve(tokenizer))
        as_typed = Tokenizer(lowercase=False)
        for document in documents:
            document = document.as_py() if hasattr(document, "as_py") else document
            if is_missing(document):
                yield []
            elif isinstance(document, bytes | Mapping) or not isinstance(document, Iterable):
                raise TypeError(f"a document must be a string or a list of tokens, not {type(document).__name__}")
            elif recipe:
                yield recipe.tokens(document if isinstance(document, str) else list(document))
            elif isinstance(document, str):
                yield [token if token in rows else token.lower() for token in as_typed(document)]
            else:
                yield list(document)

    def _known_rows(self, tokens: Iterable[Word]) -> list[int]:
        return [row for row in map(self._vocabulary.rows.get, tokens) if row is not None]

    def _means(self, documents: Iterable[Iterable[Word]]) -> NDArray[np.float32]:
        means = (
            self._matrix[rows].sum(axis=0, dtype=np.float64) / max(len(rows), 1)
            for rows in map(self._known_rows, documents)
        )
        return np.fromiter(means, np.dtype((np.float32, (self.dim,))))

    def embed(
        self, documents: Iterable[str | Sequence[Word]], tokenizer: str | Tokenize | None = None
    ) -> NDArray[np.float32]:
        """Each document's mean vector. Unknown words are left out, and a document with no known word gets zeros.

        Text is tokenised as the corpus was. If that is unknown, a word is tried as it stands and then in lower case.
        """
        return self._means(self._tokenize(documents, tokenizer))

    def _contents(self) -> formats.Contents:
        return formats.Contents(self._vocabulary, self._matrix)

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Write "parquet", "word2vec", "word2vec-binary", "glove" or "projector". By default the name decides."""
        formats.write(self._contents(), path, format)
