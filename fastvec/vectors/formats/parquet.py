"""fastvec's own format: what vectors put in the stored container, which is a row for each word, and n-gram arrays."""

from functools import partial

import numpy as np
import pyarrow as pa

from ..._base import store
from ...corpus.vocabulary import Vocabulary
from ...text.recipe import Recipe
from ...text.tokenizer import Tokenize
from ..space import Space
from ..subwords import NgramRule, Subwords
from .shrinking import Essentials, Summands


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
VECTORS_FILE = store.Kind("vectors", (_without_ngrams, dict))
MODEL_FILE = store.Kind("model", (_without_ngrams_or_whitening, _without_weight_decay, dict))
_NGRAM_ARRAYS = ("used", "matrix", "trained", "known")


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


def essentials_of(space: Space) -> Essentials:
    contents, vocabulary, summands = contents_of(space, for_compact=True), space.vocabulary, None
    if subwords := space.subwords:
        owners = partial(subwords.owners, vocabulary.array)
        twin = None if subwords.trained is None else "ngrams.trained"
        summands = Summands("n-grams", "ngrams.matrix", owners, lambda rows: {"ngrams.used": subwords.used[rows]}, twin)
    return Essentials(contents, f"all {len(vocabulary):,} words", ("table.vector",), summands)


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
