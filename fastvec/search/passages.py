"""Reading a source for an index: each document's tokens, its text and its place."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.notices import progress_bar
from .._base.schema import Interval
from ..corpus import Corpus, as_corpus, is_built
from ..corpus.places import Places
from ..corpus.tokens import END
from ..text.batches import LINE_END, Batch, holds_texts
from ..text.documents import Documents
from ..text.encoding import Encoded, bytes_of
from ..text.passages import read_again
from ..text.recipe import NamedOnly, Recipe
from ..vectors.formats.parts import Parts
from . import names
from .terms import TermCounts, encoded


class Passages(NamedTuple):
    """Document d is text[ends[d] : ends[d + 1]], in UTF-8. places[d] has its number in `files`, its line and its row.

    Line 0 and row -1 stand for none.
    """

    files: list[str | None]
    text: NDArray[np.uint8]
    ends: NDArray[np.int64]
    places: NDArray[np.int32]

    @classmethod
    def of(cls, texts: list[pa.Array], places: Places, folders: set[PurePath]) -> Self:
        """A file with an absolute path is cited by the part below `folders`."""
        text, ends = bytes_of(pa.concat_arrays(texts or [pa.array([], pa.large_string())]))
        files = [names.cited_name(origin, folders) for origin in places.origins]
        return cls(files, text[: ends[-1]], ends, places.citations(len(ends) - 1))

    def followed_by(self, more: "Passages") -> "Passages":
        files = {name: number for number, name in enumerate(dict.fromkeys(self.files + more.files))}
        places = np.concatenate([self.places[:], more.places])
        for part, own in zip(np.split(places, [len(self.places)]), (self.files, more.files), strict=True):
            part[:, 0] = np.take([files[name] for name in own], part[:, 0])
        ends = np.concatenate([self.ends[:], len(self.text) + more.ends[1:]])
        return Passages(list(files), np.concatenate([self.text[:], more.text]), ends, places)

    def cited(self, document: int) -> dict[str, Any]:
        (file, line, row), (start, stop) = self.places[document].tolist(), self.ends[document : document + 2]
        text = self.text[start:stop].tobytes().decode()
        return {"file": self.files[file], "line": line or None, "row": None if row < 0 else row, "text": text}


def _is_utf8(text: NDArray[np.uint8], ends: NDArray[np.int64] | None = None) -> bool:
    """Whether the whole text is, or each of the passages between its `ends`."""
    ends = np.array([0, len(text)], np.int64) if ends is None else ends
    buffers = (pa.py_buffer(np.ascontiguousarray(array)) for array in (ends, text))
    try:
        pa.LargeStringArray.from_buffers(len(ends) - 1, *buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def expect_passages(parts: Parts, count: int) -> None:
    parts.fields(parts.header, {"files": [(str, None)]})
    parts.expect("passages.places", np.int32, (count, 3))
    ends = parts.read_offsets("passages.ends", count)
    files, lines, rows = parts.read("passages.places")[:].T
    are_valid = Interval(0, len(parts.header["files"]) - 1)(files) and Interval(0)(lines) and Interval(-1)(rows)
    parts.require(are_valid, "'passages.places' holds an invalid value")
    # A large mapped text is checked a passage at a time, as it is quoted.
    size = int(ends[-1])
    parts.expect("passages.text", np.uint8, (size,), lambda text: _is_utf8(text, ends if len(text) == size else None))


class Read(NamedTuple):
    """Every document of a source, empty ones too."""

    passages: Passages
    tokens: list[Encoded]
    recipe: Recipe


def _as_texts(documents: pa.Array) -> pa.Array:
    """A list's passage is its tokens with spaces between them."""
    if not holds_texts(documents):
        documents = pc.binary_join(documents.cast(pa.large_list(pa.large_string())), pa.scalar(" ", pa.large_string()))
    return documents.fill_null("")


def read(source: Any, like: Recipe | None, progress: bool | None, **reading: Any) -> Read:
    if is_built(source):
        return _read_corpus(as_corpus(source, progress, **reading))
    documents, places = Documents(like, **reading), Places()
    documents.reader.in_pieces = False
    texts, tokens = [], []

    def batches() -> Iterator[Batch]:
        for batch in places.recording(documents.arrays(source)):
            texts.append(_as_texts(batch.documents))
            yield batch

    with progress_bar(progress, "Reading") as bar:
        for batch in documents.encoded(batches()):
            tokens.append(batch)
            bar.update(len(batch.ids))
    return Read(Passages.of(texts, places, names.folders_of(source)), tokens, documents.recipe())


def _read_corpus(corpus: Corpus) -> Read:
    """As in a concordance, a passage is the text as written if its file still gives the corpus's tokens."""
    places, recipe, words = corpus.places(), corpus.vocabulary.recipe, corpus.vocabulary.array
    assert recipe
    ids, kept = np.concatenate(list(corpus.tokens.blocks())), places.documents(np.arange(corpus.n_documents))
    # A corpus with phrases counts no empty documents of its own, and its places keep those of the source.
    lengths = np.zeros(corpus.n_documents + max(corpus.n_skipped, len(places.skipped)), np.int64)
    lengths[kept] = np.diff(np.flatnonzero(ids == END), prepend=-1) - 1
    tokens = Encoded(words, ids[ids != END], lengths)
    texts = _as_texts(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), words.take(tokens.ids)))
    if places.paths() and not isinstance(recipe.tokenizer, NamedOnly) and not corpus.vocabulary.has_integers:
        numbers = {(place.origin, place.number): place.document for place in map(places.of, range(len(kept)))}
        found = [""] * len(lengths)
        for address, text in read_again(numbers, recipe, places.column, places.errors):
            found[numbers[address]] = text.replace(LINE_END + "\n", "\n").replace(LINE_END, " ")
        written = pa.array(found, pa.large_string())
        both = TermCounts.counted([tokens, *encoded(Documents(recipe), [Batch(written)])]).uses
        texts = pc.if_else((both[: len(found)] != both[len(found) :]).getnnz(axis=1) == 0, written, texts)
    return Read(Passages.of([texts], places, names.shared_folder(places.origins)), [tokens], recipe)
