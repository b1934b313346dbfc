"""An index of documents, and its file."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import frozen
from .._base.checks import InputError, InputTypeError, PathLike, one_of, whole_number
from .._base.linalg import has_vector
from .._base.locks import Lock
from .._base.notices import tracked, warn
from .._base.results import Table
from .._base.schema import POSITIVE, Interval
from .._base.threads import long_running
from ..corpus.corpus import from_encoded
from ..corpus.vocabulary import WORD_TYPES, Vocabulary, check_recipe, vocabulary_of
from ..settings import METHODS, READING_OPTIONS, InferenceOptions, ReadingOptions
from ..text.columns import Column, bytes_of, strings_of
from ..text.documents import read
from ..text.reading import Reading
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenize
from ..train import train
from ..training import defaults
from ..vectors import Vectors, as_vectors, formats
from ..vectors.formats import compaction, parquet
from ..vectors.formats.compaction import packed, storable
from ..vectors.formats.parquet import ContentsChecker
from ..vectors.int8 import Int8Matrix
from ..vectors.neighbours import check_size, highest
from ..vectors.space import ROW_BYTES, Space
from ..vectors.vectors import space_of
from .passages import IndexInput, Passages, expect_passages, read_source
from .ranking import Queries, Ranking, TermCounts

_FIELDS = {"filled": range(1, 2**31), "typical_length": Interval(1)}
INDEX_FILE = store.Kind("document index", (lambda header: header | {"ids": None},), _FIELDS)
_LITTLE = 1 << 16  # Characters of queries. For fewer, Python is done before the kernels have loaded.
_UNIT = Interval(-1.01, 1.01)  # The numbers of a vector of length 1, with room for rounding.
# Each field of a `Ranking` that is an array, and its name in the file.
_RANKING_ARRAYS = {name: name for name in ("starts", "documents", "sizes", "matrix", "centre")} | {"tf": "uses"}


class _State(NamedTuple):
    """`add` replaces all of it at once, so other threads may go on searching."""

    passages: Passages
    ranking: Ranking


def _trained(found: IndexInput, options: Mapping[str, Any]) -> Vectors:
    corpus = from_encoded(found.tokens, found.recipe)
    are_baskets = defaults.are_baskets(found.recipe.is_grouped, options)
    method = one_of("method", options.get("method") or defaults.method_for(None, are_baskets, options), METHODS)
    usual = defaults.for_search(method, defaults.Statistics(corpus.counts, corpus.n_tokens, are_baskets=are_baskets))
    return train(corpus, **({} if "init" in options else usual) | dict(options))


def _for_lookup(vectors: Vectors, recipe: Recipe) -> Space:
    """Without what only training needs. If other tools' words have capitals, each stands for its commonest spelling."""
    space = space_of(vectors).for_queries()
    tokenizer = recipe.tokenizer
    if space.vocabulary.recipe or space.vocabulary.has_integers or not getattr(tokenizer, "lowercase", False):
        return space
    folded = pc.utf8_lower(space.vocabulary.array)
    if folded.equals(space.vocabulary.array):
        return space
    words = pc.unique(folded)
    rows = pc.index_in(words, folded).to_numpy()
    return Space(Vocabulary(words), space.matrix[rows], space.subwords)


def _check_kind(terms: TermCounts, known: Vocabulary, what: str) -> None:
    if len(terms.words) and pa.types.is_integer(terms.words.type) != known.has_integers:
        raise InputTypeError(
            f"these tokens are like {terms.words[0].as_py()!r}, and {what} like {known.array[0].as_py()!r}; "
            f"give each document as a list of {'integers' if known.has_integers else 'strings'}"
        )


class DocumentIndex:
    """Documents that can be found by their words and by their meaning. Make one with `DocumentIndex.build`.

    A document's number is its place in the source, from 0, with empty documents counted. An answer is a table of
    `document`, `score`, `file`, `line`, `row` and `text`, the best first. With `id_column=` it has `id` too.
    """

    def __init__(self, recipe: Recipe, passages: Passages, ranking: Ranking) -> None:
        self._recipe = recipe
        self._state = _State(passages, ranking)
        self._adding = Lock()

    @classmethod
    @long_running
    def build(
        cls,
        source: Any,
        vectors: Vectors | PathLike | None = None,
        *,
        id_column: Column | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> Self:
        """Read `source` once, as `Corpus.build` does and with its options, and keep each document's text.

        Args:
            vectors: Word vectors, or their file. The text is then read as their corpus was. By default they are trained
                on the source, and the other options are those of `train`.
            id_column: A column of a table whose cell comes with each answer, as its `id`.
        """
        training = {name: value for name, value in options.items() if value is not None}
        reading = {name: training.pop(name) for name in READING_OPTIONS if name in training}
        vectors = None if vectors is None else as_vectors(vectors)
        if "init" in training:
            training["init"] = as_vectors(training["init"], "init")
        for name in () if vectors is None else training:
            raise InputError(f"{name}= is not an option of reading, and vectors are given, so nothing is trained")
        earlier = training.get("init") if vectors is None else vectors
        found = read_source(
            source, vocabulary_of(earlier).recipe if isinstance(earlier, Vectors) else None, id_column, reading
        )
        terms = TermCounts.counted(found.tokens)
        if not len(terms.words):
            raise InputError("the source is empty: it has no tokens; check its content, and column= if given")
        space = _for_lookup(_trained(found, training) if vectors is None else vectors, found.recipe)
        _check_kind(terms, space.vocabulary, "the vectors' keys are")
        ranking = Ranking.of(terms, space)
        blank = ranking.filled - np.count_nonzero(has_vector(ranking.matrix[:]))
        if blank > ranking.filled / 2:
            warn(f"{blank:,} of {ranking.filled:,} documents have no word with a vector, so only exact words find them")
        return cls(found.recipe, found.passages, ranking)

    @long_running
    def add(
        self,
        source: Any,
        *,
        id_column: Column | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        **reading: Unpack[ReadingOptions],
    ) -> Self:
        """Take in more documents, which are numbered on from the last. The word vectors stay as they are.

        The index becomes what `build` would make of all the documents, which takes time for each of them. So add many
        at once. It returns this same index.
        """
        found = read_source(source, self._recipe, id_column, reading)
        with self._adding:
            passages, ranking = self._state
            terms = TermCounts.counted(found.tokens, ranking.terms)
            ranked = Ranking.of(terms, ranking.space)
            if isinstance(ranking.matrix, Int8Matrix):
                ranked = replace(ranked, matrix=Int8Matrix.of(ranked.matrix).at_unit_length())
            self._state = _State(passages.followed_by(found.passages), ranked)
        return self

    def __len__(self) -> int:
        return len(self._state.ranking.matrix)

    def __repr__(self) -> str:
        ranking = self._state.ranking
        return f"<DocumentIndex: {len(self):,} documents, {len(ranking.words):,} words, {ranking.space.dim} dimensions>"

    @property
    def matrix(self) -> NDArray[np.float32]:
        """One read-only row a document, of length 1. It is zeros if none of the document's words has a vector."""
        return frozen(self._state.ranking.matrix[:])

    def _queries(self, ranking: Ranking, texts: Any, reading: Any) -> Queries:
        documents = read(texts, Reading.of(reading, like=self._recipe, known=ranking.words.rows, keeps_empty=True))
        terms = TermCounts.counted(documents.encoded(little=_LITTLE))
        _check_kind(terms, ranking.words, "the index's are")
        return ranking.queries(terms)

    @long_running
    def embed(self, texts: Any, **reading: Unpack[InferenceOptions]) -> NDArray[np.float32]:
        """The rows that these texts would have in `matrix`. A string is always a text, so a file needs a `Path`."""
        return self._queries(self._state.ranking, texts, reading).vectors

    def search(
        self, query: Any, topn: int = 10, *, among: Iterable[int] | None = None, tokenizer: Tokenize | None = None
    ) -> Table:
        """The documents that best answer a text, or a list of tokens. `among` limits them to those numbers."""
        if isinstance(query, os.PathLike):
            raise InputTypeError("a query is a text; for a file of queries, use search_batch")
        return self.search_batch([query], topn, among=among, tokenizer=tokenizer)[0]

    @long_running
    def search_batch(
        self, queries: Any, topn: int = 10, *, among: Iterable[int] | None = None, **reading: Unpack[InferenceOptions]
    ) -> list[Table]:
        """What `search` gives for each query. They are read as the texts of `embed` are."""
        state = self._state
        return _answers(state, self._queries(state.ranking, queries, reading), topn, among)

    def similar(self, document: int, topn: int = 10, *, among: Iterable[int] | None = None) -> Table:
        """The documents that are most like the one with this number, which is left out."""
        if isinstance(document, str | Iterable):
            raise InputTypeError(
                "similar takes one document's number; use search for a text, and similar_batch for several"
            )
        return self.similar_batch([document], topn, among=among)[0]

    @long_running
    def similar_batch(
        self,
        documents: Iterable[int],
        topn: int = 10,
        *,
        among: Iterable[int] | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> list[Table]:
        """What `similar` gives for each document."""
        state = self._state
        numbers = _numbers("document", documents, len(state.ranking.matrix))
        return _answers(state, state.ranking.documents_as_queries(numbers), topn, among, numbers)

    def _with_documents(self, of_vectors: store.Contents) -> store.Contents:
        (passages, ranking) = self._state
        (_, header, table, arrays) = of_vectors
        words = ranking.words.array
        spelled = {"words": words.to_numpy()} if ranking.words.has_integers else {}
        spelled = spelled or dict(zip(("words", "word_ends"), bytes_of(words), strict=True))
        parts = spelled | {key: getattr(ranking, name) for name, key in _RANKING_ARRAYS.items()}
        arrays = {**arrays, **{f"ranking.{name}": array for name, array in parts.items()}}
        passages_header, passages_arrays = passages.stored()
        arrays |= passages_arrays
        header |= {"reading": self._recipe.to_json()} | passages_header
        header |= {"filled": ranking.filled, "typical_length": ranking.typical_length}
        return store.Contents(INDEX_FILE, header, table, arrays)

    def _contents(self) -> store.Contents:
        return self._with_documents(parquet.contents_of(self._state.ranking.space))

    def _inference_state(self) -> compaction.InferenceState:
        contents, words, vectors, prunable = parquet.inference_state_of(self._state.ranking.space)
        what = f"all {len(self):,} documents with their text, {words}"
        return compaction.InferenceState(self._with_documents(contents), what, (*vectors, "ranking.matrix"), prunable)

    @long_running
    def save(
        self, path: PathLike, *, compact: bool = False, max_bytes: int | None = None, threads: int | None = None
    ) -> None:
        """Write a Parquet file with the passages and the word vectors, which `fastvec.load` opens.

        `compact` and `max_bytes` are as for `Vectors.save`. They round the vectors, and keep every passage and word.
        """
        formats.check_name(path, "a document index")
        if compaction.is_asked(compact, max_bytes):
            compaction.save(self._inference_state(), path, max_bytes)
        else:
            packed(self._contents()).save(path)


def _numbers(name: str, documents: Any, size: int) -> NDArray[np.int64]:
    """Documents' numbers, which may be given as a bool for each document."""
    if not isinstance(documents, Iterable):
        raise InputTypeError(f"{name} takes a list of documents' numbers, not {documents!r}")
    numbers = np.asarray(documents if hasattr(documents, "__array__") else list(documents))
    if numbers.dtype == bool and numbers.shape == (size,) and name == "among":
        return np.flatnonzero(numbers)
    if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
        raise InputTypeError(
            f"{name} takes documents' numbers, from 0 to {size - 1:,}, not {numbers.flat[:1].tolist()}"
        )
    for number in numbers[(numbers < 0) | (numbers >= size)][:1]:
        raise InputError(f"there is no document {number}; they are numbered from 0 to {size - 1:,}")
    return numbers.astype(np.int64)


def _answers(
    state: _State, queries: Queries, topn: int, among: Iterable[int] | None, own: NDArray[np.int64] | None = None
) -> list[Table]:
    """`own` has each query's own number, if the queries are documents."""
    passages, ranking = state
    topn = whole_number("topn", topn, 0)
    size = len(ranking.matrix)
    tables = []
    allowed = None if among is None else np.unique(_numbers("among", among, size))
    check_size(len(queries.vectors), min(topn, size), 3 * ROW_BYTES)
    for k, scores in enumerate(
        tracked(ranking.scores(queries), "Ranking", "queries", len(queries.vectors), lambda _: 1)
    ):
        if own is not None:
            scores[own[k]] = 0
        scores = scores if allowed is None else scores[allowed]
        scores[scores == 0] = -np.inf
        best = highest(scores, topn)
        found = zip((best if allowed is None else allowed[best]).tolist(), scores[best].tolist(), strict=True)
        tables.append(Table({"document": number, "score": score} | passages.cited(number) for number, score in found))
    blank = np.count_nonzero(~has_vector(queries.vectors) & (np.diff(queries.weights.indptr) == 0))
    if blank:
        which = "the query has" if len(tables) == 1 else f"{blank:,} of the {len(tables):,} queries have"
        warn(f"{which} no word that is in a document or has a vector, so nothing is found")
    return tables


def _expect_words(parts: ContentsChecker, count: int) -> pa.Array:
    if "ranking.word_ends" not in parts.found:
        parts.expect("ranking.words", np.int64, (count,))
        return pa.array(parts.read("ranking.words")[:])
    (size,) = parts.expect_unbounded("ranking.words", np.uint8, (None,))
    parts.require(count <= size + 1, "it has more words than their bytes can spell")
    ends = parts.read_offsets("ranking.word_ends", count)
    parts.require(ends[-1] <= size, "'ranking.words' and their ends disagree")
    return parts.column("ranking.words", strings_of(parts.read("ranking.words")[:], ends), WORD_TYPES)


def _expect_index(parts: ContentsChecker) -> pa.Array:
    """Returns the documents' words."""
    check_recipe(parts, parts.header.get("reading"))
    _, dim = parquet.expect_space(parts)
    size, _ = parts.expect_matrix("ranking.matrix", None, dim, _UNIT)
    parts.require(parts.header["filled"] <= size, "it counts more documents than it has")
    parts.expect("ranking.sizes", np.float32, (size, 2), POSITIVE)
    parts.expect("ranking.centre", np.float32, (dim,), _UNIT)
    (postings,) = parts.expect("ranking.documents", np.int32, (None,), Interval(0, size - 1))
    parts.expect("ranking.uses", np.uint8, (postings,), Interval(1))
    expect_passages(parts, size)
    (bounds,) = parts.expect("ranking.starts", np.int64, (None,))
    parts.require(bounds > 1, "it has no words")
    words = _expect_words(parts, bounds - 1)
    parts.require(words.type == parts.found["table.word"].type, "its words and its vectors' are of different types")
    starts = parts.read_offsets("ranking.starts", len(words))
    agree = starts[-1] == postings and np.diff(starts).max() <= parts.header["filled"]
    parts.require(agree, "'ranking.documents' and their starts disagree")
    return words


def _from_contents(contents: store.Contents, own_tokenizer: Tokenize | None, source: object) -> DocumentIndex:
    stored = ContentsChecker(contents, source)
    words = _expect_index(stored)
    contents = stored.checked()
    header = contents.header
    arrays = {name: contents.arrays[f"ranking.{key}"] for name, key in _RANKING_ARRAYS.items()}
    arrays["centre"] = arrays["centre"][:]
    if isinstance(arrays["matrix"], Int8Matrix):  # Rounding changes the rows' lengths, and a score takes them to be 1.
        arrays["matrix"] = arrays["matrix"].at_unit_length()
    parts: dict[str, Any] = arrays | {name: header[name] for name in ("filled", "typical_length")}
    ranking = Ranking(parquet.space_in(contents, None), Vocabulary(words), **parts)
    return DocumentIndex(Recipe.from_json(header["reading"], own_tokenizer), Passages.restored(contents), ranking)


def terms_of(index: DocumentIndex) -> Vocabulary:
    """The words that its documents have."""
    return Vocabulary(index._state.ranking.words.array, recipe=index._recipe)


def _describe(index: DocumentIndex) -> dict[str, Any]:
    space = index._state.ranking.space
    sizes = {"documents": len(index), "dim": space.dim, "words with vectors": len(space.matrix)}
    return sizes | terms_of(index).describe()


INDEXES = storable(
    INDEX_FILE, DocumentIndex, lambda index: (index._contents(), index._recipe.own_tokenizer), _from_contents, _describe
)
