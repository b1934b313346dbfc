"""What an index's file or pickle holds."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .._base import store
from .._base.schema import Interval, is_ascending
from ..corpus.vocabulary import WORD_TYPES, check_recipe
from ..text.columns import bytes_of, strings_of
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenize
from ..vectors.formats import compaction, parquet
from ..vectors.formats.parquet import ContentsChecker
from ..vectors.int8 import Int8Matrix
from .document_vectors import Embedding
from .passages import Passages, expect_passages
from .segments import InvertedIndex, Segment, Segments
from .terms import with_extras


def _without_ids(header: store.Header) -> store.Header:
    return header | {"ids": None}


def _without_extras(header: store.Header) -> store.Header:
    """No `reliability` says that the words lack codes and pairs of characters, and that no document is removed."""
    return header | {"reliability": None, "has_row_labels": False}


_FIELDS = {"reliability": (None, Interval(0, 1)), "has_row_labels": bool}
INDEX_FILE = store.Kind("document index", (_without_ids, _without_extras), _FIELDS)
_UNIT = Interval(-1.01, 1.01)  # The numbers of a vector of length 1, with room for rounding.


class IndexParts(NamedTuple):
    """If the source `has_row_labels`, it was a pandas object whose labels were not its positions."""

    recipe: Recipe
    segments: Segments
    has_row_labels: bool


def _with_documents(index: IndexParts, of_vectors: store.Contents) -> store.Contents:
    (segment,) = index.segments.parts
    embedding = index.segments.embedding
    inverted = segment.inverted
    _, header, table, arrays = of_vectors
    parts: dict[str, Any] = {"starts": inverted.starts, "documents": inverted.documents, "uses": inverted.tf}
    if pa.types.is_integer(inverted.words.type):
        parts["words"] = inverted.words.to_numpy()
    else:  # A copy has none of the bytes of words that have gone.
        spelled, parts["word_ends"] = bytes_of(pa.concat_arrays([inverted.words]))
        parts["words"] = spelled[: parts["word_ends"][-1]]
    parts |= {"matrix": segment.matrix, "centre": embedding.centre, "removed": np.flatnonzero(segment.is_removed)}
    passages_header, passages_arrays = segment.passages.stored()
    arrays = {**arrays, **{f"ranking.{name}": array for name, array in parts.items()}, **passages_arrays}
    header |= {"reading": index.recipe.to_json()} | passages_header
    header |= {"reliability": embedding.reliability, "has_row_labels": index.has_row_labels}
    return store.Contents(INDEX_FILE, header, table, arrays)


def contents_of(index: IndexParts) -> store.Contents:
    """Its segments must be merged."""
    return _with_documents(index, parquet.contents_of(index.segments.embedding.space))


def inference_state_of(index: IndexParts) -> compaction.InferenceState:
    contents, words, vectors, prunable = parquet.inference_state_of(index.segments.embedding.space)
    what = f"all {index.segments.size:,} documents with their text, {words}"
    return compaction.InferenceState(_with_documents(index, contents), what, (*vectors, "ranking.matrix"), prunable)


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
    parts.require(size, "it has no documents")
    parts.expect("ranking.centre", np.float32, (dim,), _UNIT)
    (postings,) = parts.expect("ranking.documents", np.int32, (None,), Interval(0, size - 1))
    parts.expect("ranking.uses", np.uint8, (postings,), Interval(1))
    expect_passages(parts, size)
    if parts.header["reliability"] is not None:
        (removed,) = parts.expect("ranking.removed", np.int64, (None,), Interval(0, size - 1))
        is_sound = removed <= size and is_ascending(parts.read("ranking.removed")[:], strictly=True)
        parts.require(is_sound, "'ranking.removed' is out of order")
    (bounds,) = parts.expect("ranking.starts", np.int64, (None,))
    parts.require(bounds, "'ranking.starts' is empty")
    words = _expect_words(parts, bounds - 1)
    parts.require(words.type == parts.found["table.word"].type, "its words and its vectors' are of different types")
    starts = parts.read_offsets("ranking.starts", len(words))
    agree = starts[-1] == postings and np.diff(starts).max(initial=0) <= size
    parts.require(agree, "'ranking.documents' and their starts disagree")
    return words


def from_contents(contents: store.Contents, own_tokenizer: Tokenize | None, source: object) -> IndexParts:
    stored = ContentsChecker(contents, source)
    words = _expect_index(stored)
    contents = stored.checked()
    header = contents.header
    arrays = contents.arrays_in("ranking")
    recipe = Recipe.from_json(header["reading"], own_tokenizer)
    space = parquet.space_in(contents, None)
    passages = Passages.restored(contents)
    matrix = arrays["matrix"]
    are_ids = recipe.is_grouped or space.vocabulary.has_integers
    inverted = InvertedIndex(words, arrays["starts"], arrays["documents"], arrays["uses"], len(matrix), are_ids)
    if header["reliability"] is None:
        counts = with_extras(inverted.counts(), passages.texts(), recipe.tokenizer)
        return IndexParts(recipe, Segments.of(counts, passages, space, are_ids), False)
    if isinstance(matrix, Int8Matrix):  # Rounding changes the rows' lengths, and a score takes them to be 1.
        matrix = matrix.at_unit_length()
    is_removed = np.zeros(len(matrix), bool)
    is_removed[arrays["removed"][:]] = True
    embedding = Embedding(space, arrays["centre"][:], header["reliability"])
    segments = Segments((Segment(0, inverted, matrix, passages, is_removed),), embedding)
    return IndexParts(recipe, segments, header["has_row_labels"])
