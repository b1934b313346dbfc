"""Word vectors and the questions that they answer."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base import store
from .._base.arrays import frozen, row_blocks
from .._base.checks import InputError, InputTypeError, PathLike, whole_number
from .._base.linalg import norms
from .._base.results import Table
from .._base.threads import long_running
from ..corpus.vocabulary import HasVocabulary, Vocabulary, is_word, word_list
from ..text.columns import is_table
from ..text.tokenizer import Tokenize, Word
from . import alignment, embedding, formats, keyed
from .formats import compaction, parquet
from .neighbours import Storage, read_only, scores
from .space import ARRAY_BYTES, ROW_BYTES, Space, Term, Terms
from .subwords import Subwords


class NeighbourArrays(NamedTuple):
    """`neighbours[k]` are those of `words[k]`, nearest first, and `scores[k]` their cosines or distances."""

    words: NDArray[Any]
    neighbours: NDArray[Any]
    scores: NDArray[np.float64]


class Vectors(HasVocabulary, Mapping[Word, NDArray[np.float32]]):
    """An immutable mapping from word to vector. Words are all strings or all integers.

    Look-up is exact. Queries also take a word as it stood in the raw text, such as "Italy" for "italy".
    With `subwords`, look-up and queries compose a vector for an unseen word; `in`, `len` and `words` do not count it.
    A row of zeros stands for no vector: queries and scores treat its word as unknown.
    """

    def __init__(
        self,
        words: Iterable[Word] | Vocabulary,
        matrix: ArrayLike | Storage,
        counts: ArrayLike | None = None,
        *,
        subwords: Subwords | None = None,
    ) -> None:
        if not isinstance(subwords, Subwords | None):
            raise InputTypeError("subwords cannot be made from finished vectors; pass subwords=True to fastvec.train")
        is_ours = isinstance(words, Vocabulary)  # Internal callers pass a finite matrix, which needs no copy.
        vocabulary = words if isinstance(words, Vocabulary) else Vocabulary.checked(words, counts)
        with np.errstate(over="ignore"):
            rows = read_only(matrix if is_ours else np.array(matrix, np.float32, order="C"))
        if len(rows.shape) != 2 or len(rows) != len(vocabulary) or not all(rows.shape):
            raise InputError(
                f"matrix needs a row of numbers for each of {len(vocabulary):,} words, not shape {rows.shape}"
            )
        if not is_ours and not (finite := np.isfinite(rows[:]).all(axis=1)).all():
            raise InputError(f"the vector of {vocabulary.words[finite.argmin()]!r} holds NaN or infinity")
        super().__init__(vocabulary)
        self._space = Space(vocabulary, rows, subwords)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For the pickles of a user's subclass, and those of the first releases, which had no `Space`."""
        if "_matrix" in state:
            matrix = read_only(state.pop("_matrix"))
            space = Space(state["_vocabulary"], matrix, state.pop("_subwords", None))
        else:  # Without its cached candidates, whose form may have changed.
            space = Space(state["_space"].vocabulary, state["_space"].matrix, state["_space"].subwords)
        vars(self).update(state, _space=space, _vocabulary=space.vocabulary)

    @property
    def matrix(self) -> NDArray[np.float32]:
        """One read-only row a word. Compact vectors decode it anew each time, so keep it in a variable."""
        return frozen(self._space.matrix[:])

    @property
    def counts(self) -> NDArray[np.int64] | None:
        return self._vocabulary.counts

    @property
    def dim(self) -> int:
        return self._space.dim

    @property
    def tokenizer(self) -> Tokenize | None:
        """The tokeniser of the corpus behind these vectors, if that is known."""
        return self._vocabulary.recipe.tokenizer if self._vocabulary.recipe else None

    @property
    def subwords(self) -> Subwords | None:
        """The n-gram vectors from which unseen words are composed, if there are any."""
        return self._space.subwords

    def index(self, word: Word) -> int:
        """The word's row in `matrix`."""
        return self._vocabulary.index(word)

    def __getitem__(self, word: Word | Iterable[Word]) -> NDArray[np.float32]:
        """A word's vector, or a row for each of several words."""
        if not isinstance(word, (str, bytes)) and isinstance(word, Iterable):
            rows = [self._space.vector(each) for each in word_list("words", word)]
            return np.array(rows, np.float32).reshape(-1, self.dim)
        return self._space.vector(word)

    def __contains__(self, word: Any) -> bool:
        return is_word(word) and word in self._vocabulary.rows

    def __iter__(self) -> Iterator[Word]:
        return iter(self.words)

    def __len__(self) -> int:
        return len(self._space.matrix)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        """NumPy and pandas would otherwise iterate, and take the words without their vectors."""
        # scikit-learn tries to make arrays of a search's parameters, and passes over only a ValueError.
        raise InputError("vectors have both words and numbers; use to_pandas() for a table, or matrix for an array")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vectors) or (self.dim, self.words) != (other.dim, other.words):
            return False
        return all(map(np.array_equal, row_blocks(self._space.matrix), row_blocks(other._space.matrix)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} words, {self.dim} dimensions>"

    def _summary(self) -> dict[str, Any]:
        return {"words": len(self), "dim": self.dim}

    def _repr_html_(self) -> str:
        first = ", ".join(map(str, self._vocabulary.head(8).words))
        return Table([self._summary() | {"first words": first}])._repr_html_()

    @overload
    def most_similar(
        self,
        positive: Terms | None = (),
        negative: Terms | None = (),
        topn: int = 10,
        metric: str = "cosine",
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
    ) -> list[tuple[Word, float]]: ...

    @overload
    def most_similar(
        self, positive: Terms | None = (), negative: Terms | None = (), *, topn: None, metric: str = "cosine"
    ) -> NDArray[np.float32]: ...

    def most_similar(
        self,
        positive: Terms | None = (),
        negative: Terms | None = (),
        topn: int | None = 10,
        metric: str = "cosine",
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
    ) -> list[tuple[Word, float]] | NDArray[np.float32]:
        """The words nearest to the `positive` terms less the `negative` ones, with their cosines or distances.

        A term is a word, a raw vector, or a pair of either and its weight. By cosine, words count as unit vectors;
        by "euclidean" distance, several words stand for their mean. Raw vectors are added as they are. The query's
        own words are left out. With `topn=None` the result is an array of every word's score, in the order of `words`.

        `among` and `min_count` limit the answers to those words, and to words seen that often.
        """
        query = self._space.query(positive, negative, metric)
        candidates = self._space.candidates(among, min_count)
        if topn is not None:
            return self._space.answer([query], candidates, topn, metric)[0]
        if among is not None or min_count:
            raise InputError("topn=None scores every word; with among or min_count, give a number")
        return candidates.every_score(query.vector, metric)

    @long_running
    def most_similar_batch(
        self,
        queries: Iterable[Terms],
        topn: int = 10,
        metric: str = "cosine",
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> list[list[tuple[Word, float]]]:
        """What `most_similar` gives for each query, much faster than a loop."""
        if isinstance(queries, str) or is_table(queries):
            raise InputTypeError("queries must be a list or one column of a table; for one word, use most_similar")
        points = [self._space.query(query, (), metric) for query in queries]
        return self._space.answer(points, self._space.candidates(among, min_count), topn, metric)

    def neighbours(
        self,
        word: Term,
        topn: int = 10,
        metric: str = "cosine",
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
    ) -> Table:
        """A word's neighbours by `metric`, with cosine, distance, norm and count side by side."""
        (found,) = self.most_similar_batch([word], topn, metric, among=among, min_count=min_count)
        vector = self._space.query(word, (), "euclidean").vector
        return Table(
            {
                "word": near,
                "cosine": float(scores(self[near], vector, "cosine")),
                "distance": float(scores(self[near], vector, "euclidean")),
                "norm": float(norms(self[near])),
                "count": None if self.counts is None else int(self.counts[self.index(near)]),
            }
            for near, _ in found
        )

    @long_running
    def neighbour_table(
        self,
        words: Iterable[Word] | None = None,
        topn: int = 10,
        metric: str = "cosine",
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
        skip_unknown: bool = False,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Table:
        """The neighbours of many words, or all, in rows of `word`, `rank`, `neighbour` and `cosine` or `distance`."""
        asked, _, rows, points = self._space.points_of(words, skip_unknown)
        found = self._space.candidates(among, min_count).search(points, rows[:, None], topn, metric, ROW_BYTES)
        score_name = "cosine" if metric == "cosine" else "distance"
        return Table(
            {"word": word, "rank": place, "neighbour": neighbour, score_name: score}
            for word, pairs in zip(asked, self._space.pairs(found), strict=True)
            for place, (neighbour, score) in enumerate(pairs, 1)
        )

    @long_running
    def neighbour_arrays(
        self,
        words: Iterable[Word] | None = None,
        topn: int = 10,
        metric: str = "cosine",
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
        skip_unknown: bool = False,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> NeighbourArrays:
        """What `neighbour_table` holds, as the arrays `words`, `neighbours` and `scores`, with a row for each word.

        Where there are too few candidates for `topn`, every row is as short as the shortest.
        """
        asked, _, rows, points = self._space.points_of(words, skip_unknown)
        found = self._space.candidates(among, min_count).search(points, rows[:, None], topn, metric, ARRAY_BYTES)
        keys = self._vocabulary.array.to_numpy(zero_copy_only=False)
        width = found.sizes.min(initial=found.rows.shape[1])
        return NeighbourArrays(np.array(asked, keys.dtype), keys[found.rows[:, :width]], found.scores[:, :width])

    def similarity(self, a: Term, b: Term) -> float:
        """The cosine of two words or vectors."""
        first = self._space.point(a)
        second = self._space.point(b)
        lengths = math.sqrt(first.dot(first)) * math.sqrt(second.dot(second))
        return min(max(float(first.dot(second)) / lengths, -1.0), 1.0) if lengths else 0.0

    def analogy(
        self,
        a: Term,
        b: Term,
        c: Term,
        topn: int = 10,
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
    ) -> list[tuple[Word, float]]:
        """The words nearest to a - b + c, as "queen" is to "king" - "man" + "woman"."""
        return self.most_similar([a, c], [b], topn, among=among, min_count=min_count)

    def analogy_rank(
        self,
        a: Term,
        b: Term,
        c: Term,
        expected: Word,
        *,
        among: Iterable[Word] | None = None,
        min_count: int | None = None,
    ) -> int:
        """Where `expected` stands among the answers to a - b + c. The first is 1."""
        query = self._space.query([a, c], [b], "cosine")
        candidates = self._space.candidates(among, min_count)
        row = self._space.row_of(expected)
        if row in query.left_out:
            raise InputError(f"{expected!r} is part of the question, so it is never an answer")
        if row not in candidates.rows:
            raise InputError(f"{expected!r} is left out by among or min_count, so it is never an answer")
        return candidates.rank(*query, row)

    @overload
    def embed(
        self,
        documents: Any,
        tokenizer: str | Tokenize | None = None,
        *,
        return_keys: Literal[False] = False,
        **reading: Any,
    ) -> NDArray[np.float32]: ...

    @overload
    def embed(
        self, documents: Any, tokenizer: str | Tokenize | None = None, *, return_keys: Literal[True], **reading: Any
    ) -> tuple[list[Any], NDArray[np.float32]]: ...

    @long_running
    def embed(
        self, documents: Any, tokenizer: str | Tokenize | None = None, *, return_keys: bool = False, **reading: Any
    ) -> Any:
        """Each document's mean vector. Words without a vector are left out, and a document of only those gets zeros.

        `documents` is any source of `Corpus.build`, with its options, but a string is always a text and never a file.
        Text is read as the corpus was. If that is unknown, a word is tried as it stands and then in lower case.

        With `group_by=`, groups come in the order in which the table first has them, and `return_keys` gives the pair
        of their keys, as integers or strings, and their vectors. A repeated item counts each time.
        """
        return embedding.embed(self._space, documents, return_keys, tokenizer=tokenizer, **reading)

    @long_running
    def encode(self, texts: Any, *, unknown: int | None = None, **reading: Any) -> list[list[int]]:
        """Each text's tokens as their rows in `matrix`, for an embedding table. Texts are read as for `embed`.

        A token that is not among `words` is left out, or else becomes `unknown`, such as `len(vectors)`.
        """
        unknown = unknown if unknown is None else whole_number("unknown", unknown, -(2**31), 2**31)
        return embedding.row_numbers(self._vocabulary, texts, unknown, **reading)

    def subset(self, words: Iterable[Word], *, skip_unknown: bool = False) -> "Vectors":
        """The vectors of only these words, in their order, with their counts and without n-grams."""
        return Vectors(*self._space.subset(words, skip_unknown))

    def align(
        self, other: "Vectors | PathLike", pairs: alignment.Dictionary | None = None, *, encoding: str = "utf-8"
    ) -> "Vectors":
        """These vectors, turned to lie as close as possible to `other`'s. Cosines among them do not change.

        The rotation is fitted to the words that both have, or to `pairs` of a word here and its match in `other`.
        `pairs` may be a file of two columns, in `encoding`. There must be at least as many pairs as dimensions.
        """
        if not isinstance(other, Vectors | str | os.PathLike):
            raise InputTypeError(f"other must be Vectors or their file, not {type(other).__name__}")
        target = other._space if isinstance(other, Vectors) else formats.read(Path(other).expanduser())
        rotation = alignment.fit(self._space, target, pairs, encoding)
        subwords = self.subwords and replace(self.subwords, matrix=self.subwords.matrix[:] @ rotation, trained=None)
        return Vectors(self._vocabulary, self.matrix @ rotation, subwords=subwords)

    def to_pandas(self) -> Any:
        """A copy as a `DataFrame`, with the words as its index and a column for each dimension."""
        pandas = import_module("pandas")
        return pandas.DataFrame(self.matrix, pandas.Index(self.words, name="word"), copy=True)

    def to_gensim(self) -> Any:
        """A copy as gensim's `KeyedVectors`, with the counts; with subwords, as its `FastTextKeyedVectors`."""
        return keyed.to_gensim(self._space)

    @staticmethod
    def from_gensim(keyed_vectors: Any) -> "Vectors":
        """A copy of gensim's `KeyedVectors`, or of a model's `wv`, with its counts and subwords."""
        words, matrix, counts, subwords = keyed.from_gensim(keyed_vectors)
        return Vectors(words, matrix, counts, subwords=subwords)

    def _contents(self) -> store.Contents:
        return parquet.contents_of(self._space)

    def _inference_state(self) -> compaction.InferenceState:
        return parquet.inference_state_of(self._space.for_queries())

    @long_running
    def save(
        self,
        path: PathLike,
        format: str | None = None,
        *,
        compact: bool = False,
        max_bytes: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        """Write "parquet", "word2vec", "word2vec-binary", "glove", "fasttext" or "projector".

        By default the name decides, and ".bin" means word2vec's. Only "parquet" and "fasttext" keep subwords.

        Args:
            compact: Keep only what answers queries, at one byte a number. Such a file cannot be trained further.
            max_bytes: Make a compact file of at most this size, by fewer bits and fewer n-grams. Every word stays.
        """
        is_compact = compaction.is_asked(compact, max_bytes)
        format = formats.choose(path, format, is_compact)
        if is_compact:
            compaction.save(self._inference_state(), path, max_bytes)
        elif format == "parquet":
            compaction.packed(self._contents()).save(path)
        else:
            formats.write(self._space, path, format)


def space_of(vectors: Vectors) -> Space:
    """What other modules work with, and users never see."""
    return vectors._space
