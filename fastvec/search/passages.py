"""Reading a source for an index: each document's tokens, its text and its place."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base import store
from .._base.checks import InputError
from .._base.locks import cached_property
from .._base.schema import Interval
from ..corpus import Corpus, as_corpus, is_built
from ..corpus.corpus import places_of
from ..corpus.places import Places
from ..corpus.tokens import END, tokens_of
from ..corpus.vocabulary import vocabulary_of
from ..text.batches import Batch, Origin, holds_texts
from ..text.columns import bytes_of, strings_of, to_arrow
from ..text.documents import read
from ..text.encoding import Encoded
from ..text.names import as_id
from ..text.offsets import read_again
from ..text.plain import with_plain_spaces
from ..text.reading import Reading, columns_in
from ..text.recipe import NamedOnly, Recipe
from ..vectors.formats.parquet import ContentsChecker
from .terms import WordCounts

_KEPT_PASSAGES = 1 << 14

# The names by which files are cited. An index is made to be shipped, so it keeps no absolute path.


def _absolute(origin: Origin) -> PurePath | None:
    """The absolute path with which the origin's name ends, as "a.txt in /data/b.zip" does, if there is one."""
    path = origin.path or origin.name or ""  # An open file has only a name.
    if not f" in {origin.name}".endswith(f" in {path}"):
        return None
    # A stored corpus may be from another platform.
    parsed = PureWindowsPath(path) if PureWindowsPath(path).drive else PurePath(path)
    return parsed if parsed.root else None


def _folder_of(source: str | os.PathLike[str]) -> PurePath:
    """The folder that a source names, or in which its file lies or its glob begins."""
    path = Path(source).expanduser()
    if path.exists():
        return path if path.is_dir() else path.parent
    return PurePath(*takewhile(lambda part: not set(part) & set("*?["), path.parts))


def folders_of(source: Any) -> set[PurePath]:
    """Of a source or a list of them. A generator is spent, so its files are cited by their own names."""
    if isinstance(source, str | os.PathLike):
        return {_folder_of(source)}
    parts = source if isinstance(source, list | tuple) else ()
    return {Path(part).expanduser() for part in parts if isinstance(part, os.PathLike)}


def shared_folder(origins: Sequence[Origin]) -> set[PurePath]:
    """A corpus does not record its source, so the folder that its files share stands in.

    Files that share only a folder at the top of a disk, such as /home, were separate sources.
    """
    parents = [path.parent for path in map(_absolute, origins) if path]
    if not parents:
        return set()
    levels = zip(*(parent.parts for parent in parents), strict=False)
    shared = type(parents[0])(*(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)))
    return {shared} if len(shared.parts) > 2 else set()


def cited_name(origin: Origin, folders: set[PurePath]) -> str | None:
    """Its name, with an absolute path cut to the part below the nearest of `folders`, or else to the file's name."""
    if not origin.name or not (path := _absolute(origin)):
        return origin.name
    folder = next((parent for parent in path.parents if parent in folders), path.parent)
    return origin.name.removesuffix(origin.path or origin.name) + path.relative_to(folder).as_posix()


def short_names(origins: Sequence[Origin]) -> list[str | None]:
    """Each file's own name, even if it was given by a relative path. Only namesakes keep the folders that part them."""
    absolute = [origin._replace(name=_absolute_name(origin)) for origin in origins]
    names = [cited_name(origin, set()) for origin in absolute]
    files = Counter(name for name, _ in set(zip(names, (origin.path for origin in origins), strict=True)))
    folders = shared_folder([origin for origin, name in zip(absolute, names, strict=True) if files[name] > 1])
    return [
        cited_name(origin, folders) if files[name] > 1 else name for origin, name in zip(absolute, names, strict=True)
    ]


def _absolute_name(origin: Origin) -> str | None:
    """Its name as if its file had been given by its absolute path."""
    if not origin.name or _absolute(origin):
        return origin.name
    if not origin.path:  # An open file. Windows' rules know both kinds of slash.
        return PureWindowsPath(origin.name).name
    # The name of an archive's member comes first, and " in " may also be part of any file's or folder's name.
    pieces = origin.name.split(" in ")
    whole = PureWindowsPath(origin.path).parts
    for count in range(len(pieces)):
        typed = tuple(part for part in PureWindowsPath(" in ".join(pieces[count:])).parts if part != "..")
        if whole[-len(typed) :] == typed:
            return " in ".join([*pieces[:count], origin.path])
    return origin.path


# Passages


def _emptied(text: NDArray[np.uint8], ends: NDArray[np.int64], is_emptied: NDArray[np.bool_]) -> tuple[Any, Any]:
    lengths = np.diff(ends[:])
    return text[:][~is_emptied.repeat(lengths)], np.append(0, np.cumsum(lengths * ~is_emptied))


class Ids(NamedTuple):
    """Document d has the id text[ends[d] : ends[d + 1]], in UTF-8, or none if that is empty."""

    text: NDArray[np.uint8]
    ends: NDArray[np.int64]
    are_integers: bool

    @classmethod
    def of(cls, ids: Sequence[str | int | None]) -> Self:
        text, ends = bytes_of(pa.array(["" if own is None else str(own) for own in ids], pa.large_string()))
        return cls(text[: ends[-1]], ends, str not in map(type, ids))

    def followed_by(self, more: "Ids") -> "Ids":
        ends = np.concatenate([self.ends[:], len(self.text) + more.ends[1:]])
        return Ids(np.concatenate([self.text[:], more.text]), ends, self.are_integers and more.are_integers)

    def at(self, document: int) -> str | int | None:
        start, stop = self.ends[document : document + 2]
        spelled = self.text[start:stop].tobytes().decode()
        return (int(spelled) if self.are_integers else spelled) if spelled else None


@dataclass(frozen=True, eq=False)
class Passages:
    """Document d is text[ends[d] : ends[d + 1]], in UTF-8. places[d] has its number in `files`, its line and its row.

    Line 0 and row -1 stand for none.
    """

    files: list[str | None]
    text: NDArray[np.uint8]
    ends: NDArray[np.int64]
    places: NDArray[np.int32]
    ids: Ids | None = None

    @classmethod
    def of(cls, texts: list[pa.Array], places: Places, folders: set[PurePath]) -> Self:
        """A file with an absolute path is cited by the part below `folders`."""
        text, ends = bytes_of(pa.concat_arrays(texts or [pa.array([], pa.large_string())]))
        files = [cited_name(origin, folders) for origin in places.origins]
        return cls(files, text[: ends[-1]], ends, places.citations(len(ends) - 1))

    def followed_by(self, more: "Passages") -> "Passages":
        files = {name: number for number, name in enumerate(dict.fromkeys(self.files + more.files))}
        places = np.concatenate([self.places[:], more.places])
        for part, own in zip(np.split(places, [len(self.places)]), (self.files, more.files), strict=True):
            part[:, 0] = np.take([files[name] for name in own], part[:, 0])
        ends = np.concatenate([self.ends[:], len(self.text) + more.ends[1:]])
        ids = None
        if self.ids or more.ids:
            ids = (self.ids or Ids.of([None] * len(self.places))).followed_by(
                more.ids or Ids.of([None] * len(more.places))
            )
        return Passages(list(files), np.concatenate([self.text[:], more.text]), ends, places, ids)

    def without(self, is_removed: NDArray[np.bool_]) -> "Passages":
        """Those documents become empty, with no id and no place. A file's name goes with its last document."""
        places = np.where(is_removed[:, None], np.array([len(self.files), 0, -1], np.int32), self.places[:])
        used, places[:, 0] = np.unique(places[:, 0], return_inverse=True)
        names = [*self.files, None]
        ids = self.ids and Ids(*_emptied(self.ids.text, self.ids.ends, is_removed), self.ids.are_integers)
        return Passages([names[number] for number in used], *_emptied(self.text, self.ends, is_removed), places, ids)

    def texts(self) -> pa.Array:
        return strings_of(np.ascontiguousarray(self.text[:]), np.ascontiguousarray(self.ends[:]), copies=False)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The document that has each id, as that is written."""
        ids = strings_of(self.ids.text[:], self.ids.ends[:]).to_pylist() if self.ids else []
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
        if self.ids:
            answer["id"] = self.ids.at(document)
        answer["file"] = self.files[file]
        answer["line"] = line or None
        answer["row"] = None if row < 0 else row
        answer["text"] = self._passage(document)

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What a file's header and its arrays hold of them."""
        header: dict[str, Any] = {"files": self.files, "ids": None}
        arrays = {"passages.text": self.text, "passages.ends": self.ends, "passages.places": self.places}
        if self.ids:
            header["ids"] = "integers" if self.ids.are_integers else "strings"
            arrays |= {"ids.text": self.ids.text, "ids.ends": self.ids.ends}
        return header, arrays

    @classmethod
    def restored(cls, contents: store.Contents) -> Self:
        kind = contents.header["ids"]
        ids = Ids(**contents.arrays_in("ids"), are_integers=kind == "integers") if kind else None
        return cls(contents.header["files"], **contents.arrays_in("passages"), ids=ids)


def _is_utf8(text: NDArray[np.uint8], ends: NDArray[np.int64] | None = None) -> bool:
    """Whether the whole text is, or each of the passages between its `ends`."""
    ends = np.array([0, len(text)], np.int64) if ends is None else ends
    buffers = (pa.py_buffer(np.ascontiguousarray(array)) for array in (ends, text))
    try:
        pa.LargeStringArray.from_buffers(len(ends) - 1, *buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def expect_passages(parts: ContentsChecker, count: int) -> None:
    parts.fields(parts.header, {"files": [(str, None)], "ids": (None, "integers", "strings")})
    if parts.header["ids"]:
        id_ends = parts.read_offsets("ids.ends", count)
        parts.expect("ids.text", np.uint8, (int(id_ends[-1]),))
        spelled = parts.read("ids.text")[:]
        parts.require(_is_utf8(spelled, id_ends), "'ids.text' holds an invalid value")
        are_numbers = pc.match_substring_regex(strings_of(spelled, id_ends), "^(-?[0-9]{1,19})?$")
        parts.require(parts.header["ids"] == "strings" or pc.all(are_numbers).as_py(), "its ids are not integers")
    parts.expect("passages.places", np.int32, (count, 3))
    ends = parts.read_offsets("passages.ends", count)
    files, lines, rows = parts.read("passages.places")[:].T
    are_valid = Interval(0, len(parts.header["files"]) - 1)(files) and Interval(0)(lines) and Interval(-1)(rows)
    parts.require(are_valid, "'passages.places' holds an invalid value")
    # A large mapped text is checked a passage at a time, as it is quoted.
    size = int(ends[-1])
    parts.expect("passages.text", np.uint8, (size,), lambda text: _is_utf8(text, ends if len(text) == size else None))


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
    texts = []
    ids: list[str | int | None] = []

    def keep(batch: Batch) -> None:
        places.record(batch)
        written = batch.documents if batch.written is None else batch.written
        texts.append(as_texts(written))
        ids.extend(as_id(cell) for cells in batch.columns for cell in cells)

    documents.observe(keep)
    tokens = list(documents.encoded())
    passages = Passages.of(texts, places, folders_of(source))
    return IndexInput(replace(passages, ids=Ids.of(ids)) if id_columns else passages, tokens, documents.recipe())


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
    return IndexInput(Passages.of([texts], places, shared_folder(places.origins)), [tokens], recipe)
