"""What an index's file or pickle holds."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base import store
from .._base.schema import Interval, is_ascending
from ..corpus.vocabulary import WORD_TYPES, Vocabulary, check_recipe
from ..text.columns import strings_of
from ..text.recipe import PHRASE_JOINER, Recipe
from ..text.tokenizer import Tokenize
from ..vectors.formats import compaction, parquet
from ..vectors.formats.parquet import ContentsChecker
from ..vectors.int8 import Int8Matrix
from ..vectors.space import Space
from .document_vectors import Embedding, no_vectors
from .passages import Passages, utf8_of
from .segments import InvertedIndex, Segment, Segments
from .terms import matching, with_extras

_UPGRADES = (
    lambda header: header | {"ids": None},
    # No `reliability` says that the words lack codes and pairs of characters, and that no document is removed.
    lambda header: header | {"reliability": None, "has_row_labels": None},
)
_FIELDS = {"reliability": (None, Interval(0, 1)), "has_row_labels": (None, bool)}
INDEX_FILE = store.Kind("document index", _UPGRADES, _FIELDS)
_UNIT = Interval(-1.01, 1.01)  # The numbers of a vector of length 1, with room for rounding.


def _phrases_in(words: pa.Array) -> set[str]:
    """Each run of the parts of a word such as "new_york_times"."""
    phrases = (word.split(PHRASE_JOINER) for word in words.filter(matching(words, PHRASE_JOINER)).to_pylist())
    spans = ((parts, span) for parts in phrases for span in combinations(range(len(parts) + 1), 2))
    return {PHRASE_JOINER.join(parts[start:stop]) for parts, (start, stop) in spans}


def _without_former_words(segments: Segments) -> tuple[Recipe, Space]:
    """A word or a phrase that only removed documents had would give their text away. N-grams are only hashes."""
    space = segments.embedding.space
    if not segments.former_words:
        return segments.recipe, space
    words = segments.parts[0].inverted.words
    former = pa.array(segments.former_words, words.type)
    former = former.filter(pc.invert(pc.is_in(former, words)))
    gone = _phrases_in(former) - _phrases_in(words) if segments.recipe.phrases else set()

    def without_phrases(recipe: Recipe) -> Recipe:
        passes = (
            {pair: own[pair] for pair in own if PHRASE_JOINER.join(map(str, pair)) not in gone}
            for own in recipe.phrases
        )
        return replace(recipe, phrases=tuple(passes))

    vocabulary = space.vocabulary
    rows = np.flatnonzero(pc.invert(pc.is_in(vocabulary.array, former)))
    if not len(rows):
        return without_phrases(segments.recipe), no_vectors(vocabulary.has_integers, space.dim)
    counts = None if vocabulary.counts is None else vocabulary.counts[rows]
    kept = Vocabulary(vocabulary.array.take(rows), counts, vocabulary.recipe and without_phrases(vocabulary.recipe))
    matrix = space.matrix.part(rows) if isinstance(space.matrix, Int8Matrix) else space.matrix[rows]
    return without_phrases(segments.recipe), Space(kept, matrix, space.subwords)


def _with_documents(segments: Segments, recipe: Recipe, of_vectors: store.Contents) -> store.Contents:
    ((_, inverted, matrix, passages, _),) = segments.parts
    _, header, table, arrays = of_vectors
    parts: dict[str, Any] = {"starts": inverted.starts, "documents": inverted.documents, "uses": inverted.tf}
    if pa.types.is_integer(inverted.words.type):
        parts["words"] = inverted.words.to_numpy()
    else:  # A copy has none of the bytes of words that have gone.
        spelled, parts["word_ends"] = utf8_of(pa.concat_arrays([inverted.words]))
        parts["words"] = spelled
    parts |= {"matrix": matrix, "centre": segments.embedding.centre, "removed": np.flatnonzero(segments.is_removed)}
    arrays = {**arrays, **{f"ranking.{name}": array for name, array in parts.items()}}
    arrays |= {"passages.text": passages.text, "passages.ends": passages.ends, "passages.places": passages.places}
    header |= {"reading": recipe.to_json(), "files": passages.files, "ids": None}
    if passages.ids is not None:
        header["ids"] = "integers" if passages.has_integer_ids else "strings"
        arrays["ids.text"], arrays["ids.ends"] = utf8_of(passages.ids)
    header |= {"reliability": segments.embedding.reliability, "has_row_labels": segments.has_row_labels}
    return store.Contents(INDEX_FILE, header, table, arrays)


def contents_of(segments: Segments) -> store.Contents:
    """They must be merged."""
    recipe, space = _without_former_words(segments)
    return _with_documents(segments, recipe, parquet.contents_of(space))


def inference_state_of(segments: Segments) -> compaction.InferenceState:
    recipe, space = _without_former_words(segments)
    contents, words, vectors, prunable = parquet.inference_state_of(space)
    contents = _with_documents(segments, recipe, contents)
    what = f"all {segments.size:,} documents with their text, {words}"
    return compaction.InferenceState(contents, what, (*vectors, "ranking.matrix"), prunable)


def _is_utf8(text: NDArray[np.uint8], ends: NDArray[np.int64]) -> bool:
    """Of each passage. A large mapped text is checked as it is quoted, so `text` may be only one of them."""
    ends = ends if len(text) == ends[-1] else np.array([0, len(text)], np.int64)
    try:
        strings_of(np.ascontiguousarray(text), np.ascontiguousarray(ends), copies=False).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _expect_ids(parts: ContentsChecker, count: int) -> pa.Array:
    ends = parts.read_offsets("ids.ends", count)
    parts.expect("ids.text", np.uint8, (int(ends[-1]),))
    spelled = parts.read("ids.text")[:]
    parts.require(_is_utf8(spelled, ends), "'ids.text' holds an invalid value")
    ids = strings_of(spelled, ends)
    if parts.header["ids"] == "integers":
        parts.require(pc.all(pc.match_substring_regex(ids, "^(-?[0-9]{1,19})?$")).as_py(), "its ids are not integers")
    return ids


def _expect_passages(parts: ContentsChecker, count: int) -> None:
    parts.fields(parts.header, {"files": [(str, None)], "ids": (None, "integers", "strings")})
    parts.expect("passages.places", np.int32, (count, 3))
    ends = parts.read_offsets("passages.ends", count)
    files, lines, rows = parts.read("passages.places")[:].T
    are_valid = Interval(0, len(parts.header["files"]) - 1)(files) and Interval(0)(lines) and Interval(-1)(rows)
    parts.require(are_valid, "'passages.places' holds an invalid value")
    parts.expect("passages.text", np.uint8, (int(ends[-1]),), lambda text: _is_utf8(text, ends))


def _expect_words(parts: ContentsChecker, count: int) -> pa.Array:
    if "ranking.word_ends" not in parts.found:
        parts.expect("ranking.words", np.int64, (count,))
        return pa.array(parts.read("ranking.words")[:])
    (size,) = parts.expect_unbounded("ranking.words", np.uint8, (None,))
    parts.require(count <= size + 1, "it has more words than their bytes can spell")
    ends = parts.read_offsets("ranking.word_ends", count)
    parts.require(ends[-1] <= size, "'ranking.words' and their ends disagree")
    return parts.column("ranking.words", strings_of(parts.read("ranking.words")[:], ends), WORD_TYPES)


def _expect_index(parts: ContentsChecker) -> tuple[pa.Array, pa.Array | None]:
    """Returns the documents' words and ids."""
    check_recipe(parts, parts.header.get("reading"))
    _, dim = parquet.expect_space(parts)
    size, _ = parts.expect_matrix("ranking.matrix", None, dim, _UNIT)
    parts.require(size, "it has no documents")
    parts.expect("ranking.centre", np.float32, (dim,), _UNIT)
    (postings,) = parts.expect("ranking.documents", np.int32, (None,), Interval(0, size - 1))
    parts.expect("ranking.uses", np.uint8, (postings,), Interval(1))
    _expect_passages(parts, size)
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
    return words, _expect_ids(parts, size) if parts.header["ids"] else None


def from_contents(contents: store.Contents, own_tokenizer: Tokenize | None, source: object) -> Segments:
    stored = ContentsChecker(contents, source)
    words, ids = _expect_index(stored)
    contents = stored.checked()
    header = contents.header
    arrays = contents.arrays_in("ranking")
    recipe = Recipe.from_json(header["reading"], own_tokenizer)
    space = parquet.space_in(contents, None)
    has_integer_ids = header["ids"] == "integers"
    passages = Passages(header["files"], **contents.arrays_in("passages"), ids=ids, has_integer_ids=has_integer_ids)
    matrix = arrays["matrix"]
    has_items = recipe.is_grouped or space.vocabulary.has_integers
    inverted = InvertedIndex(words, arrays["starts"], arrays["documents"], arrays["uses"], len(matrix), has_items)
    if header["reliability"] is None:
        counts = with_extras(inverted.counts(), passages.texts(), recipe.tokenizer)
        return Segments.of(recipe, counts, passages, space)
    if isinstance(matrix, Int8Matrix):  # Rounding changes the rows' lengths, and a score takes them to be 1.
        matrix = matrix.at_unit_length()
    is_removed = np.zeros(len(matrix), bool)
    is_removed[arrays["removed"][:]] = True
    embedding = Embedding(space, arrays["centre"][:], header["reliability"])
    segment = Segment(0, inverted, matrix, passages, is_removed.sum())
    return Segments(recipe, (segment,), embedding, is_removed, header["has_row_labels"])
