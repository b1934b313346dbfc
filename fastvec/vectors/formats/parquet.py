"""fastvec's own format: what vectors put in the stored container, which is a row for each word, and n-gram arrays."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from ..._base import store
from ..._base.pages import Deflated
from ..._base.schema import FINITE, Checker, Interval, Rule, Shape, is_ascending, is_encoding
from ...corpus.vocabulary import WORD_TYPES, Vocabulary, check_recipe
from ...text.recipe import Recipe
from ...text.tokenizer import Tokenize
from ..int8 import Int8Matrix
from ..space import Space
from ..subwords import MAX_BUCKETS, MAX_NGRAM, NgramRule, Subwords
from . import compaction
from .compaction import InferenceState, PrunableRows

# An array whose size nothing else bounds may inflate to this size, or else to this multiple of what the file stores.
# Such arrays hold distinct words or hashes, which deflate far less.
_SMALL_BYTES = 1 << 25
_MAX_INFLATION = 32
_NGRAM_ARRAYS = ("used", "matrix", "trained", "known")
_NGRAM_FIELDS = {
    "min_ngram": range(1, MAX_NGRAM + 1),
    "max_ngram": range(1, MAX_NGRAM + 1),
    "buckets": range(1, MAX_BUCKETS + 1),
    "encoding": is_encoding,
}


class ContentsChecker(Checker):
    """A reader first says what it expects of each part, and then takes the `checked` contents.

    So shapes are compared before anything is inflated. Names are those of `compaction.parts_of`.
    """

    def __init__(self, contents: store.Contents, source: object) -> None:
        super().__init__(source)
        self.header = contents.header
        self.found = compaction.parts_of(contents)
        self._kind = contents.kind
        self._rules: dict[str, Rule | None] = {}

    def expect_column(self, name: str, *types: Any, length: int | None = None) -> Any:
        self._rules[name] = None
        return self.column(name, self.found.get(name), types, length)

    def expect(self, name: str, dtype: DTypeLike, shape: Shape, rule: Rule | None = None) -> tuple[int, ...]:
        self._rules[name] = rule
        return self.shape(name, self.found.get(name), dtype, shape)

    def expect_unbounded(self, name: str, dtype: DTypeLike, shape: Shape, rule: Rule | None = None) -> tuple[int, ...]:
        """An array whose size no other part bounds."""
        array = self.found.get(name)
        if isinstance(array, Deflated):
            is_backed = array.nbytes <= max(_SMALL_BYTES, _MAX_INFLATION * len(array.stream))
            self.require(is_backed, f"{name!r} claims {array.nbytes:,} bytes, and has {len(array.stream):,}")
        return self.expect(name, dtype, shape, rule)

    def expect_matrix(self, name: str, rows: int | None, dim: int | None, rule: Rule = FINITE) -> tuple[int, ...]:
        """One of float32, or a rounded one."""
        matrix = self.found.get(name)
        if isinstance(matrix, Int8Matrix):
            self._rules[name] = None
            shape = self.shape(name, matrix.codes, np.int8, (rows, dim))
        else:
            shape = self.expect(name, np.float32, (rows, dim), rule)
        self.require(shape[1], f"{name!r} has no columns")
        return shape

    def read(self, name: str) -> Any:
        """An expected part, now. It is for those whose values give the shapes of others."""
        part = self.found[name]
        if isinstance(part, Int8Matrix):
            scales = self.values(f"{name}.steps", part.scales, Interval(0))[:]
            part = Int8Matrix(self.values(f"{name}.codes", part.codes, None), scales)
        else:
            part = self.values(name, part, self._rules[name])
        self.found[name] = part
        self._rules[name] = None
        return part

    def read_offsets(self, name: str, count: int) -> Any:
        """Where each of `count` runs starts, and where the last ends."""
        self.expect(name, np.int64, (count + 1,))
        offsets = self.read(name)[:]
        self.require(offsets[0] == 0 and is_ascending(offsets), f"{name!r} is out of order")
        return offsets

    def checked(self) -> store.Contents:
        """The contents, with only the parts that were expected."""
        return compaction.of_parts(self._kind, self.header, {name: self.read(name) for name in list(self._rules)})


def _without_ngrams(header: store.Header) -> store.Header:
    return header | {"ngrams": None}


def _without_ngrams_or_whitening(header: store.Header) -> store.Header:
    """Version 1 had no subwords, no whitening and no higher learning rate for rare words."""
    absent = {"whiten": 0.0} | ({"rare_boost": 0.0} if header["method"] in ("skipgram", "cbow") else {})
    return _without_ngrams(header) | {"settings": header["settings"] | absent}


def _without_weight_decay(header: store.Header) -> store.Header:
    absent = {"weight_decay": 0.0} if header["method"] in ("skipgram", "cbow") else {}
    return header | {"settings": header["settings"] | absent}


# The last two versions of each may hold rules of reading and of predicting that an earlier reader would not know.
VECTORS_FILE: store.Kind = store.Kind("vectors", (_without_ngrams, store.unchanged, store.unchanged))
MODEL_FILE: store.Kind = store.Kind(
    "model", (_without_ngrams_or_whitening, _without_weight_decay, store.unchanged, store.unchanged)
)


def contents_of(space: Space, for_compact: bool = False) -> store.Contents:
    vocabulary = space.vocabulary
    subwords = space.subwords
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
    contents = contents_of(space, for_compact=True)
    vocabulary = space.vocabulary
    prunable = None
    subwords = space.subwords
    if subwords:
        owners = partial(subwords.owners, vocabulary.array)
        twin = None if subwords.trained is None else "ngrams.trained"
        prunable = PrunableRows(
            "n-grams", "ngrams.matrix", owners, lambda rows: {"ngrams.used": subwords.used[rows]}, twin
        )
    return InferenceState(contents, f"all {len(vocabulary):,} words", ("table.vector",), prunable)


def _expect_ngrams(parts: ContentsChecker, dim: int, trained_dim: int) -> None:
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


def expect_space(parts: ContentsChecker, trained_dim: int | None = None) -> tuple[int, int]:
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


def space_in(contents: store.Contents, own_tokenizer: Tokenize | None) -> Space:
    _, header, table, _ = contents
    recipe = Recipe.from_json(header, own_tokenizer) if "tokenizer" in header else None
    counts = np.from_dlpack(table["count"]).astype(np.int64, copy=False) if len(table["count"]) else None
    vocabulary = Vocabulary(table["word"], counts, recipe)
    ngrams = header["ngrams"]
    if not ngrams:
        return Space(vocabulary, table["vector"])
    rule = NgramRule(*(ngrams[name] for name in NgramRule._fields))
    return Space(
        vocabulary, table["vector"], Subwords(rule, encoding=ngrams["encoding"], **contents.arrays_in("ngrams"))
    )


def read(path: Path) -> Space:
    """A file's vectors, without any record of their training."""
    parts = ContentsChecker(compaction.read(path, (VECTORS_FILE, MODEL_FILE), None, False), path)
    parts.found.pop("ngrams.trained", None)
    expect_space(parts)
    return space_in(parts.checked(), None)
