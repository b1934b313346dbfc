"""fastvec's own format: what vectors put in the stored container, which is a row for each word, and n-gram arrays."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..._base import store
from ..._base.schema import Interval, is_ascending, is_encoding
from ...corpus.stored import WORD_TYPES, check_recipe
from ...corpus.vocabulary import Vocabulary
from ...text.recipe import Recipe
from ...text.tokenizer import Tokenize
from ..space import Space
from ..subwords import MAX_BUCKETS, MAX_NGRAM, NgramRule, Subwords
from . import compact
from .parts import Parts
from .shrinking import InferenceState, PrunableRows


def _without_ngrams(header: store.Header) -> store.Header:
    return header | {"ngrams": None}


def _without_ngrams_or_whitening(header: store.Header) -> store.Header:
    """Version 1 had no subwords, no whitening and no higher learning rate for rare words."""
    absent = {"whiten": 0.0} | ({"rare_boost": 0.0} if header["method"] in ("skipgram", "cbow") else {})
    return _without_ngrams(header) | {"settings": header["settings"] | absent}


def _without_weight_decay(header: store.Header) -> store.Header:
    absent = {"weight_decay": 0.0} if header["method"] in ("skipgram", "cbow") else {}
    return header | {"settings": header["settings"] | absent}


# The last version of each may hold rules of reading that an earlier reader would not know.
VECTORS_FILE: store.Kind = store.Kind("vectors", (_without_ngrams, dict))
MODEL_FILE: store.Kind = store.Kind("model", (_without_ngrams_or_whitening, _without_weight_decay, dict))
_NGRAM_ARRAYS = ("used", "matrix", "trained", "known")
_NGRAM_FIELDS = {
    "min_ngram": range(1, MAX_NGRAM + 1),
    "max_ngram": range(1, MAX_NGRAM + 1),
    "buckets": range(1, MAX_BUCKETS + 1),
    "encoding": is_encoding,
}


def contents_of(space: Space, for_compact: bool = False) -> store.Contents:
    vocabulary, subwords = space.vocabulary, space.subwords
    counts = np.empty(0, np.int64) if vocabulary.counts is None else vocabulary.counts
    is_narrow = (for_compact or space.is_compact) and np.abs(counts).max(initial=0) < 2**31
    header = vocabulary.recipe.to_json() if vocabulary.recipe else {}
    header["ngrams"] = subwords.rule._asdict() | {"encoding": subwords.encoding} if subwords else None
    table = {
        "word": vocabulary.array.cast(pa.int64() if vocabulary.has_integers else pa.large_string()),
        "count": pa.array(counts, pa.int32() if is_narrow else pa.int64()),
        "vector": space.matrix,
    }
    arrays = {f"ngrams.{name}": array for name in _NGRAM_ARRAYS if (array := getattr(subwords, name, None)) is not None}
    return store.Contents(VECTORS_FILE, header, table, arrays)


def inference_state_of(space: Space) -> InferenceState:
    contents, vocabulary, prunable = contents_of(space, for_compact=True), space.vocabulary, None
    if subwords := space.subwords:
        owners = partial(subwords.owners, vocabulary.array)
        twin = None if subwords.trained is None else "ngrams.trained"
        prunable = PrunableRows(
            "n-grams", "ngrams.matrix", owners, lambda rows: {"ngrams.used": subwords.used[rows]}, twin
        )
    return InferenceState(contents, f"all {len(vocabulary):,} words", ("table.vector",), prunable)


def _expect_ngrams(parts: Parts, dim: int, trained_dim: int) -> None:
    ngrams = parts.header["ngrams"]
    parts.require(ngrams["min_ngram"] <= ngrams["max_ngram"], "its shortest n-grams are longer than its longest")
    (rows,) = parts.expect("ngrams.used", np.int32, (None,), Interval(0, ngrams["buckets"] - 1))
    parts.require(rows <= ngrams["buckets"], "it has more n-gram rows than buckets")
    parts.expect_matrix("ngrams.matrix", rows, dim)
    if "ngrams.trained" in parts.found:
        parts.expect_matrix("ngrams.trained", rows, trained_dim)
    if "ngrams.known" in parts.found:
        parts.expect_unbounded("ngrams.known", np.int32, (None,))
        parts.require(is_ascending(parts.read("ngrams.known")[:]), "'ngrams.known' is out of order")
    parts.require(is_ascending(parts.read("ngrams.used")[:], strictly=True), "'ngrams.used' is out of order")


def expect_space(parts: Parts, trained_dim: int | None = None) -> tuple[int, int]:
    """What `space_in` needs. Returns the number of words, and of dimensions."""
    parts.fields(parts.header, {"ngrams": (None, _NGRAM_FIELDS)})
    if "tokenizer" in parts.header:
        check_recipe(parts, parts.header)
    words = parts.expect_column("table.word", *WORD_TYPES)
    parts.require(len(words), "it has no words")
    counts = parts.expect_column("table.count", pa.int32(), pa.int64())
    parts.require(len(counts) in (0, len(words)), "its words and their counts disagree")
    _, dim = parts.expect_matrix("table.vector", len(words), None)
    if parts.header["ngrams"]:
        parts.require(words.type != pa.int64(), "it has n-grams, and its words are integers")
        _expect_ngrams(parts, dim, trained_dim or dim)
    return len(words), dim


def space_in(contents: store.Contents, function: Tokenize | None) -> Space:
    _, header, table, _ = contents
    recipe = Recipe.from_json(header, function) if "tokenizer" in header else None
    counts = np.from_dlpack(table["count"]).astype(np.int64, copy=False) if len(table["count"]) else None
    vocabulary = Vocabulary(table["word"], counts, recipe)
    if not (ngrams := header["ngrams"]):
        return Space(vocabulary, table["vector"])
    rule = NgramRule(*(ngrams[name] for name in NgramRule._fields))
    return Space(
        vocabulary, table["vector"], Subwords(rule, encoding=ngrams["encoding"], **contents.arrays_in("ngrams"))
    )


def read(path: Path) -> Space:
    """A file's vectors, without any record of their training."""
    parts = Parts(compact.read(path, (VECTORS_FILE, MODEL_FILE), None, False), path)
    parts.found.pop("ngrams.trained", None)
    expect_space(parts)
    return space_in(parts.checked(), None)
