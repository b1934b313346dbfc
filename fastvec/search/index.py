"""An index of documents, as users see it."""

import os
from bisect import bisect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import starmap
from typing import Any, Self, Unpack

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
from .._base.threads import long_running
from ..corpus.corpus import from_encoded
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..settings import METHODS, READING_OPTIONS, InferenceOptions, ReadingOptions
from ..text.columns import Column
from ..text.documents import read
from ..text.reading import Reading
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenize
from ..train import train
from ..training import defaults
from ..vectors import Vectors, as_vectors, formats, space_of
from ..vectors.formats import compaction
from ..vectors.formats.compaction import packed, storable
from ..vectors.neighbours import check_size
from ..vectors.space import ROW_BYTES, Space
from . import storage
from .document_vectors import no_vectors
from .passages import IndexInput, as_texts, read_source
from .ranking import Queries, ranked
from .segments import Segments
from .selection import has_row_labels, selected
from .storage import INDEX_FILE
from .terms import WordCounts, with_extras

_LITTLE = 1 << 16  # Characters of queries. Fewer are tokenised in Python, which has no fixed cost.


def _trained(found: IndexInput, counts: WordCounts, options: Mapping[str, Any]) -> Space:
    """With no vectors at all where words have no neighbours to learn from, as in a list of codes."""
    document_type = defaults.document_type(found.recipe, options)
    method = one_of("method", options.get("method") or defaults.method_for(None, document_type, options), METHODS)
    corpus = from_encoded(found.tokens, found.recipe)
    usual = defaults.for_search(
        method, defaults.Statistics(corpus.counts, corpus.n_tokens, document_type=document_type)
    )
    chosen = ({} if "init" in options else usual) | dict(options)
    if "min_count" not in options and "init" not in options:
        is_kept = np.ravel(counts.tf.sum(axis=0)) >= usual["min_count"]
        if (counts.tf @ is_kept.astype(np.int32)).max() < 2:
            return no_vectors(pa.types.is_integer(counts.words.type), whole_number("dim", chosen.get("dim", 1), 1))
    return _for_lookup(train(corpus, **chosen), found.recipe)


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


def _check_kind(counts: WordCounts, known: Vocabulary, what: str) -> None:
    if len(counts.words) and pa.types.is_integer(counts.words.type) != known.has_integers:
        raise InputTypeError(
            f"these tokens are like {counts.words[0].as_py()!r}, and {what} like {known.array[0].as_py()!r}; "
            f"give each document as a list of {'integers' if known.has_integers else 'strings'}"
        )


class DocumentIndex:
    """Documents that can be found by their words and by their meaning. Make one with `DocumentIndex.build`.

    A document's number is its place in the source, from 0, with empty documents counted. An answer is a table of
    `document`, `score`, `file`, `line`, `row` and `text`, the best first. With `id_column=` it has `id` too, and
    `among=`, `similar` and `remove` take ids in place of numbers.
    """

    def __init__(self, segments: Segments) -> None:
        self._segments = segments  # A change replaces it whole, so other threads may go on searching.
        self._changing = Lock()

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
            id_column: A column of a table that names each document. Answers then have an `id`, and methods take ids.
        """
        training = {name: value for name, value in options.items() if value is not None}
        reading = {name: training.pop(name) for name in READING_OPTIONS if name in training}
        vectors = None if vectors is None else as_vectors(vectors)
        if "init" in training:
            training["init"] = as_vectors(training["init"], "init")
        for name in () if vectors is None else training:
            raise InputError(f"{name}= is not an option of reading, and vectors are given, so nothing is trained")
        earlier = training.get("init") if vectors is None else vectors
        found = read_source(source, None if earlier is None else vocabulary_of(earlier).recipe, id_column, reading)
        counts = WordCounts.counted(found.tokens).in_use()
        if not len(counts.words):
            raise InputError("the source is empty: it has no tokens; check its content, and column= if given")
        space = _trained(found, counts, training) if vectors is None else _for_lookup(vectors, found.recipe)
        _check_kind(counts, space.vocabulary, "the vectors' keys are")
        counts = with_extras(counts, found.passages.texts(), found.recipe.tokenizer)
        segments = Segments.of(found.recipe, counts, found.passages, space)
        (segment,) = segments.parts
        segment.inverted.terms  # noqa: B018 (Otherwise the first search or change would take time by the index's size.)
        filled = int(segments.totals[0])
        blank = filled - np.count_nonzero(has_vector(segment.matrix[:]))
        if vectors is not None and blank > filled / 2:
            warn(f"{blank:,} of {filled:,} documents have no word with a vector, so only their own words find them")
        return cls(replace(segments, has_row_labels=has_row_labels(source)))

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

        A document whose id is already there replaces the earlier one. It returns this same index.
        """
        if id_column is not None and not self._segments.has_ids:
            raise InputError("this index has no ids; leave out id_column=, or build it again with one")
        recipe = self._segments.recipe
        passages, tokens, _ = read_source(source, recipe, id_column, reading, must_be_like=True)
        counts = WordCounts.counted(tokens).in_use()
        if self._segments.has_ids and id_column is None:
            passages = passages.with_ids([None] * len(passages.places))
            if len(counts.words):
                warn("these documents get no ids, so they can be neither replaced nor removed; pass id_column=")
        _check_kind(counts, self._segments.embedding.space.vocabulary, "the index's are")
        counts = with_extras(counts, passages.texts(), recipe.tokenizer)
        counts.tf.sort_indices()  # As in a segment, so that no sum depends on when documents were merged.
        with self._changing:
            segments = self._segments
            replaced = segments.numbers_of(passages.numbers)
            if has_row_labels(source, segments.size):
                segments = replace(segments, has_row_labels=True)
            self._segments = segments.changed(replaced[replaced >= 0], (counts, passages))
        return self

    @long_running
    def remove(self, documents: Iterable[Any]) -> Self:
        """Forget the documents with these numbers, or ids. The others keep their numbers. It returns this same index.

        No file that is saved afterwards has their text, or a word that only they had.
        """
        if isinstance(documents, str | bytes) or not isinstance(documents, Iterable):
            documents = [documents]
        with self._changing:
            self._segments = self._segments.changed(selected("remove", documents, self._segments))
        return self

    def __len__(self) -> int:
        return int(np.count_nonzero(~self._segments.is_removed))

    def __repr__(self) -> str:
        dim = self._segments.embedding.space.dim
        return f"<DocumentIndex: {len(self):,} documents, {len(self._segments.vocabulary()):,} words, {dim} dimensions>"

    @property
    def matrix(self) -> NDArray[np.float32]:
        """One read-only row a number, of length 1. It is zeros if the document is removed, or no word has a vector."""
        segments = self._segments
        if segments.is_merged:
            return frozen(segments.parts[0].matrix[:])
        matrix = np.concatenate([part.matrix[:] for part in segments.parts])
        matrix[segments.is_removed] = 0
        return frozen(matrix)

    @long_running
    def embed(self, texts: Any, **reading: Unpack[InferenceOptions]) -> NDArray[np.float32]:
        """The rows that these texts would have in `matrix`. A string is always a text, so a file needs a `Path`."""
        return _queries(self._segments, texts, reading).vectors

    def search(
        self, query: Any, topn: int = 10, *, among: Iterable[Any] | None = None, tokenizer: Tokenize | None = None
    ) -> Table:
        """The documents that best answer a text, or a list of tokens. `among` limits them to those numbers, or ids."""
        if isinstance(query, os.PathLike):
            raise InputTypeError("a query is a text; for a file of queries, use search_batch")
        return self.search_batch([query], topn, among=among, tokenizer=tokenizer)[0]

    @long_running
    def search_batch(
        self, queries: Any, topn: int = 10, *, among: Iterable[Any] | None = None, **reading: Unpack[InferenceOptions]
    ) -> list[Table]:
        """What `search` gives for each query. They are read as the texts of `embed` are."""
        segments = self._segments
        return _answers(segments, _queries(segments, queries, reading), topn, among)

    def similar(self, document: int | str, topn: int = 10, *, among: Iterable[Any] | None = None) -> Table:
        """The documents that are most like the one with this number, or id, which is left out."""
        if isinstance(document, Iterable) and not (isinstance(document, str) and self._segments.has_ids):
            raise InputTypeError(
                "similar takes one document's number or id; use search for a text, and similar_batch for several"
            )
        return self.similar_batch([document], topn, among=among)[0]

    @long_running
    def similar_batch(
        self,
        documents: Iterable[Any],
        topn: int = 10,
        *,
        among: Iterable[Any] | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> list[Table]:
        """What `similar` gives for each document."""
        segments = self._segments
        numbers = selected("similar", documents, segments)
        counts = segments.counts_of(numbers)
        queries = Queries(counts, segments.rows(numbers), np.ravel(counts.tf.sum(axis=1)))
        return _answers(segments, queries, topn, among, numbers.tolist())

    def _merged(self) -> Segments:
        with self._changing:
            self._segments = self._segments.merged()
            return self._segments

    @long_running
    def save(
        self, path: PathLike, *, compact: bool = False, max_bytes: int | None = None, threads: int | None = None
    ) -> None:
        """Write a Parquet file with the passages and the word vectors, which `fastvec.load` opens.

        `compact` and `max_bytes` are as for `Vectors.save`. They round the vectors, and keep every passage and word.
        """
        formats.check_name(path, "a document index")
        if compaction.is_asked(compact, max_bytes):
            compaction.save(storage.inference_state_of(self._merged()), path, max_bytes)
        else:
            packed(storage.contents_of(self._merged())).save(path)


def segments_of(index: DocumentIndex) -> Segments:
    return index._segments


def _queries(segments: Segments, source: Any, options: Any) -> Queries:
    vocabulary = segments.embedding.space.vocabulary
    documents = read(source, Reading.of(options, like=segments.recipe, known=vocabulary.rows, keeps_empty=True))
    written = [pa.array([], pa.large_string())]
    documents.observe(lambda batch: written.append(as_texts(batch.documents)))
    counts = WordCounts.counted(documents.encoded(little=_LITTLE))
    _check_kind(counts, vocabulary, "the index's are")
    texts = pa.concat_arrays(written)
    counts = with_extras(counts, texts, segments.recipe.tokenizer)
    return Queries(counts, segments.vectors_of(counts), pc.count_substring_regex(texts, r"\S+").to_numpy())


def _answers(
    segments: Segments, queries: Queries, topn: int, among: Iterable[Any] | None, own: list[int] | None = None
) -> list[Table]:
    """`own` has each query's own number, if the queries are documents."""
    topn = whole_number("topn", topn, 0)
    count = len(queries.pieces)
    allowed = None if among is None else selected("among", among, segments)
    check_size(count, min(topn, segments.size), 3 * ROW_BYTES)
    firsts = [part.first for part in segments.parts]

    def row(document: int, score: float) -> dict[str, Any]:
        part = segments.parts[bisect(firsts, document) - 1]
        answer: dict[str, Any] = {"document": document, "score": score}
        part.passages.cite(document - part.first, answer)
        return answer

    tables = []
    blank = 0
    found = ranked(segments, queries, max(topn, 1) + (own is not None), allowed)
    for query, ranking in enumerate(tracked(found, "Ranking", "queries", count, lambda _: 1)):
        answers = [answer for answer in ranking if answer[0] != own[query]] if own else ranking
        tables.append(Table(starmap(row, answers[:topn])))
        blank += not ranking
    if blank and allowed is not None:  # Some of those may only have no answer among these documents.
        blank = sum(not ranking for ranking in ranked(segments, queries, 1, None))
    if blank:
        which = "the query has" if count == 1 else f"{blank:,} of the {count:,} queries have"
        warn(f"{which} no word that is in a document or has a vector, so nothing is found")
    return tables


def _describe(index: DocumentIndex) -> dict[str, Any]:
    space = index._segments.embedding.space
    sizes = {"documents": len(index), "dim": space.dim, "words with vectors": len(space.matrix)}
    return sizes | index._segments.vocabulary().describe()


def _contents_of(index: DocumentIndex) -> tuple[store.Contents, Tokenize | None]:
    return storage.contents_of(index._merged()), index._segments.recipe.own_tokenizer


def _from_contents(contents: store.Contents, own_tokenizer: Tokenize | None, source: object) -> DocumentIndex:
    return DocumentIndex(storage.from_contents(contents, own_tokenizer, source))


INDEXES = storable(INDEX_FILE, DocumentIndex, _contents_of, _from_contents, _describe)
