"""Word vectors and the questions that they answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.atomic import PathLike
from .._base.frozen import frozen
from .._base.table import Table
from ..corpus.vocabulary import Vocabulary
from ..text.tokenizer import Tokenize, Word
from . import formats, neighbours
from .embedding import mean_vectors, tokenized
from .queries import Term, Terms, answer, make_query
from .subwords import Subwords


class Vectors(Mapping[Word, NDArray[np.float32]]):
    """An immutable mapping from word to vector. Words are all strings or all integers.

    Look-up is exact. Queries also take a word as it stood in the raw text, such as "Italy" for "italy".
    """

    _subwords: Subwords | None = None  # Earlier pickles lack it.

    def __init__(
        self,
        words: Iterable[Word] | Vocabulary,
        matrix: ArrayLike,
        counts: ArrayLike | None = None,
        *,
        subwords: Subwords | None = None,
    ) -> None:
        self._subwords = subwords
        if isinstance(words, Vocabulary):  # Only fastvec passes one, with a sound matrix that nobody else holds.
            self._vocabulary, self._matrix = words, frozen(np.asarray(matrix, np.float32))
            return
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

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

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

    @property
    def subwords(self) -> Subwords | None:
        """The n-gram vectors from which unseen words are composed, if there are any."""
        return self._subwords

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

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} words, {self.dim} dimensions>"

    def _repr_html_(self) -> str:
        first = ", ".join(map(str, self._vocabulary.head(8).words))
        return Table([{"words": len(self), "dim": self.dim, "first words": first}])._repr_html_()

    def most_similar(
        self, positive: Terms, negative: Terms = (), topn: int = 10, metric: str = "cosine"
    ) -> list[tuple[Word, float]]:
        """The words nearest to the `positive` terms less the `negative` ones, with their cosines or distances.

        A term is a word or a raw vector. By cosine, words count as unit vectors; by "euclidean" distance, several
        words stand for their mean. Raw vectors are added as they are. The query's own words are left out.
        """
        return answer(self, self._norms, [make_query(self, positive, negative, metric)], topn, metric)[0]

    def most_similar_batch(
        self, queries: Iterable[Terms], topn: int = 10, metric: str = "cosine"
    ) -> list[list[tuple[Word, float]]]:
        """What `most_similar` gives for each query, much faster than a loop."""
        if isinstance(queries, str):
            raise TypeError("queries must be a list; for one word, use most_similar")
        return answer(self, self._norms, [make_query(self, query, (), metric) for query in queries], topn, metric)

    def neighbours(self, word: Term, topn: int = 10, metric: str = "cosine") -> Table:
        """A word's neighbours by `metric`, with cosine, distance, norm and count side by side."""
        vector = make_query(self, word, (), "euclidean").vector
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
            neighbours.scores(
                make_query(self, a, (), "cosine").vector, make_query(self, b, (), "cosine").vector, "cosine"
            )
        )

    def analogy(self, a: Term, b: Term, c: Term, topn: int = 10) -> list[tuple[Word, float]]:
        """The words nearest to a - b + c, as "queen" is to "king" - "man" + "woman"."""
        return self.most_similar([a, c], [b], topn)

    def analogy_rank(self, a: Term, b: Term, c: Term, expected: Word) -> int:
        """Where `expected` stands among the answers to a - b + c. The first is 1."""
        query, row = make_query(self, [a, c], [b], "cosine"), self._vocabulary.find(expected)
        if row in query.left_out:
            raise ValueError(f"{expected!r} is part of the question, so it is never an answer")
        scores = self._matrix @ neighbours.unit(query.vector) / np.maximum(self._norms, 1e-37)
        scores[list(query.left_out)] = -np.inf
        return 1 + int(np.count_nonzero(scores[:row] >= scores[row]) + np.count_nonzero(scores[row:] > scores[row]))

    def embed(
        self, documents: Iterable[str | Sequence[Word]], tokenizer: str | Tokenize | None = None
    ) -> NDArray[np.float32]:
        """Each document's mean vector. Unknown words are left out, and a document with no known word gets zeros.

        Text is tokenised as the corpus was. If that is unknown, a word is tried as it stands and then in lower case.
        """
        return mean_vectors(self, tokenized(self._vocabulary, documents, tokenizer))

    def _contents(self) -> formats.Contents:
        return formats.Contents(self._vocabulary, self._matrix)

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Write "parquet", "word2vec", "word2vec-binary", "glove" or "projector". By default the name decides."""
        formats.write(self._contents(), path, format)
