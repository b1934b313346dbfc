"""Reading a source for an index: each document's tokens, its text and its place."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.locks import cached_property
from ..corpus import Corpus, as_corpus, is_built
from ..corpus.corpus import places_of
from ..corpus.places import Places
from ..corpus.tokens import END, tokens_of
from ..corpus.vocabulary import vocabulary_of
from ..text.batches import Batch, holds_texts
from ..text.columns import bytes_of, strings_of, to_arrow
from ..text.documents import read
from ..text.encoding import Encoded
from ..text.names import as_id
from ..text.offsets import read_again
from ..text.plain import with_plain_spaces
from ..text.reading import Reading, columns_in
from ..text.recipe import NamedOnly, Recipe
from .file_names import cited_name, folders_of, shared_folder
from .terms import WordCounts

_KEPT_PASSAGES = 1 << 14


def utf8_of(strings: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of an array that is no slice of another, and where each string ends."""
    text, ends = bytes_of(strings)
    return text[: ends[-1]], ends


def _emptied(parts: list[pa.Array], is_emptied: NDArray[np.bool_]) -> pa.Array:
    strings = pa.concat_arrays(parts)
    return pc.if_else(is_emptied, pa.scalar("", strings.type), strings) if is_emptied.any() else strings


@dataclass(frozen=True, eq=False)
class Passages:
    """Document d is text[ends[d] : ends[d + 1]], in UTF-8. places[d] has its number in `files`, its line and its row.

    Line 0, row -1 and an empty id stand for none. Ids are strings here, even if they were given as integers.
    """

    files: list[str | None]
    text: NDArray[np.uint8]
    ends: NDArray[np.int64]
    places: NDArray[np.int32]
    ids: pa.Array | None = None
    has_integer_ids: bool = False

    @classmethod
    def of(cls, texts: pa.Array, places: Places, folders: set[PurePath]) -> Self:
        """A file with an absolute path is cited by the part below `folders`."""
        files = [cited_name(origin, folders) for origin in places.origins]
        return cls(files, *utf8_of(texts), places.citations(len(texts)))

    def with_ids(self, ids: Sequence[str | int | None]) -> Self:
        spelled = ["" if own is None else str(own) for own in ids]
        passages = replace(self, ids=pa.array(spelled, pa.large_string()), has_integer_ids=str not in map(type, ids))
        if len(passages.numbers) < len(spelled) - spelled.count(""):
            ((name, count),) = Counter(filter(None, spelled)).most_common(1)
            raise InputError(
                f"{count:,} documents have the id {name!r}, and an id names one; drop the earlier rows, or give the "
                "parts of a document ids such as 'a/1' and 'a/2'"
            )
        return passages

    @classmethod
    def joined(cls, parts: Sequence[Self], is_removed: NDArray[np.bool_]) -> Self:
        """Removed documents become empty, with no id and no place. A file's name goes with its last document."""
        names = list(dict.fromkeys([None, *(name for part in parts for name in part.files)]))
        numbers = {name: number for number, name in enumerate(names)}
        places = np.concatenate([part.places[:] for part in parts])
        files = [np.take([numbers[name] for name in part.files], part.places[:][:, 0]) for part in parts]
        places[:, 0] = np.concatenate(files)
        places[is_removed] = numbers[None], 0, -1
        used, places[:, 0] = np.unique(places[:, 0], return_inverse=True)
        texts = _emptied([part.texts() for part in parts], is_removed)
        ids = None if parts[0].ids is None else _emptied([part.ids for part in parts], is_removed)
        has_integer_ids = all(part.has_integer_ids for part in parts)
        return cls([names[number] for number in used], *utf8_of(texts), places, ids, has_integer_ids)

    def texts(self) -> pa.Array:
        return strings_of(np.ascontiguousarray(self.text[:]), np.ascontiguousarray(self.ends[:]), copies=False)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The document that has each id."""
        ids = [] if self.ids is None else self.ids.to_pylist()
        return {name: number for number, name in enumerate(ids) if name}

    @cached_property
    def _passage(self) -> Callable[[int], str]:
        """Answers share one string, so that many of them take no more memory than the text does."""
        text = self.text
        ends = self.ends

        @lru_cache(_KEPT_PASSAGES)
        def passage(document: int) -> str:
            start, stop = ends[document : document + 2].tolist()
            return text[start:stop].tobytes().decode()

        return passage

    def cite(self, document: int, answer: dict[str, Any]) -> None:
        """Add the document's id, place and text to an answer."""
        file, line, row = self.places[document].tolist()
        if self.ids is not None:
            name = self.ids[document].as_py() or None
            answer["id"] = int(name) if name and self.has_integer_ids else name
        answer["file"] = self.files[file]
        answer["line"] = line or None
        answer["row"] = None if row < 0 else row
        answer["text"] = self._passage(document)


class IndexInput(NamedTuple):
    """Every document of a source, empty ones too."""

    passages: Passages
    tokens: list[Encoded]
    recipe: Recipe


def as_texts(documents: Any) -> pa.Array:
    """A list's passage is its tokens with spaces between them."""
    documents = to_arrow(documents) if isinstance(documents, list) else documents
    if not holds_texts(documents):
        documents = pc.binary_join(documents.cast(pa.large_list(pa.large_string())), pa.scalar(" ", pa.large_string()))
    return documents.fill_null("")


def read_source(
    source: Any, like: Recipe | None, id_column: Any, options: Mapping[str, Any], must_be_like: bool = False
) -> IndexInput:
    """A built corpus keeps its own tokens, unless they `must_be_like` those of the recipe."""
    id_columns = columns_in("id_column", id_column)
    if len(id_columns) > 1:
        raise InputError(f"id_column must be one column, not {list(id_columns)}; join them into one first")
    if is_built(source):
        found = _read_corpus(as_corpus(source, **options, **({"id_column": id_column} if id_columns else {})))
        if not must_be_like or like is None or found.recipe.to_json() == like.to_json():
            return found
        if like.is_grouped or pa.types.is_integer(found.tokens[0].words.type):
            return found
        again = read(found.passages.texts(), Reading(like=like, source_format="text", keeps_empty=True))
        return IndexInput(found.passages, list(again.encoded()), like)
    reading = Reading.of(options, like=like, for_corpus=True, other_columns=id_columns)
    documents = read(source, reading)
    places = Places()
    texts = [pa.array([], pa.large_string())]
    ids: list[str | int | None] = []

    def keep(batch: Batch) -> None:
        places.record(batch)
        written = batch.documents if batch.written is None else batch.written
        texts.append(as_texts(written))
        ids.extend(as_id(cell) for cells in batch.columns for cell in cells)

    documents.observe(keep)
    tokens = list(documents.encoded())
    passages = Passages.of(pa.concat_arrays(texts), places, folders_of(source))
    return IndexInput(passages.with_ids(ids) if id_columns else passages, tokens, documents.recipe())


def _read_corpus(corpus: Corpus) -> IndexInput:
    """As in a concordance, a passage is the text as written if its file still gives the corpus's tokens."""
    places = places_of(corpus)
    recipe = vocabulary_of(corpus).recipe
    words = vocabulary_of(corpus).array
    assert recipe
    ids = np.concatenate(list(tokens_of(corpus).blocks()))
    kept = places.documents(np.arange(corpus.n_documents))
    # A corpus with phrases counts no empty documents of its own, and its places keep those of the source.
    lengths = np.zeros(corpus.n_documents + max(corpus.n_skipped, len(places.skipped)), np.int64)
    lengths[kept] = np.diff(np.flatnonzero(ids == END), prepend=-1) - 1
    tokens = Encoded(words, ids[ids != END], lengths)
    texts = as_texts(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), words.take(tokens.ids)))
    if places.paths() and not isinstance(recipe.tokenizer, NamedOnly) and not vocabulary_of(corpus).has_integers:
        numbers = {(place.origin, place.number): place.document for place in map(places.of, range(len(kept)))}
        found = [""] * len(lengths)
        for address, text in read_again(numbers, recipe, places.column, places.errors, as_written=True):
            found[numbers[address]] = with_plain_spaces(text)
        has_cells = any(origin.has_rows for origin in places.origins)
        written = pa.array(found, pa.large_string())
        again = read(found, Reading(like=recipe, source_format=None if has_cells else "text", keeps_empty=True))
        both = WordCounts.counted([tokens, *again.encoded()]).tf
        texts = pc.if_else((both[: len(found)] != both[len(found) :]).getnnz(axis=1) == 0, written, texts)
    return IndexInput(Passages.of(texts, places, shared_folder(places.origins)), [tokens], recipe)
