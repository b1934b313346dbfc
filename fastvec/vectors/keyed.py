"""To and from gensim's `KeyedVectors`."""

from typing import Any

import numpy as np
import pyarrow as pa

from .._base.checks import InputError, InputTypeError, import_extra
from .._base.machine import require_memory
from .._base.notices import note
from .space import Space
from .subwords import NgramRule, Subwords


def to_gensim(space: Space) -> Any:
    subwords = space.subwords
    if subwords:
        subwords.check_dense()
        what = f"gensim's row for each of {subwords.rule.buckets:,} buckets"
        require_memory(4 * space.dim * subwords.rule.buckets, what, "leave the n-grams out with subset(words)")
    models = import_extra("gensim.models", "gensim")
    keyed = (
        models.fasttext.FastTextKeyedVectors(space.dim, *subwords.rule) if subwords else models.KeyedVectors(space.dim)
    )
    keyed.index_to_key = list(space.vocabulary.words)
    keyed.key_to_index = {word: k for k, word in enumerate(space.vocabulary.words)}
    keyed.vectors = space.matrix[:].copy()
    keyed.next_index = len(space.matrix)
    if space.vocabulary.counts is not None:
        keyed.expandos["count"] = space.vocabulary.counts.copy()
    if subwords:  # gensim saves these two, and composes `vectors` from them again when it loads.
        keyed.vectors_vocab = np.concatenate(list(subwords.own_rows(space.vocabulary.array, space.matrix[:])))
        keyed.vectors_ngrams = subwords.dense(0, subwords.rule.buckets)
        starts, buckets = subwords.rule.of(space.vocabulary.array)
        keyed.buckets_word = np.split(buckets.view(np.uint32), starts[1:-1])
    return keyed


def _rows(keyed: Any) -> dict[Any, int]:
    """Each word's row. Users trim the word list, the index or the matrix by hand, so a word must be in all three."""
    listed = keyed.index_to_key
    index = keyed.key_to_index
    size = len(keyed.vectors)
    if len(listed) == size <= max(index.values(), default=0):  # Rows were deleted, and the index was not renumbered.
        index = {word: row for row, word in enumerate(listed) if word in index}
    words = set(listed) - {None}  # None is room for later words.
    rows = {word: index[word] for word in sorted(words & index.keys(), key=index.get) if index[word] < size}
    left_out = len(words | index.keys()) - len(rows)
    if left_out:
        note(f"left out {left_out:,} words that are missing from index_to_key, key_to_index or vectors")
    return rows


def _counts(keyed: Any, rows: dict[Any, int]) -> Any:
    """Trimming by hand leaves the counts whole, and then only an index that was not renumbered finds a word's own."""
    counts = getattr(keyed, "expandos", {}).get("count")
    if counts is None:
        return None
    if len(counts) == len(keyed.vectors):
        return counts[list(rows.values())]
    if len(keyed.vectors) <= max(keyed.key_to_index.values(), default=0) < len(counts):
        return counts[[keyed.key_to_index[word] for word in rows]]
    note(f"left out the counts, since there are {len(counts):,} of them for {len(keyed.vectors):,} vectors")
    return None


def _subwords(keyed: Any, words: list[Any]) -> Subwords | None:
    rule = NgramRule.if_any(*(getattr(keyed, name, 0) for name in ("min_n", "max_n", "bucket")))
    if not rule:
        return None
    if not all(isinstance(word, str) for word in words) or not np.isfinite(keyed.vectors_ngrams).all():
        raise InputError("vectors with subwords need words that are strings, and n-gram rows that are finite")
    subwords = Subwords.from_dense(rule, np.array(keyed.vectors_ngrams, np.float32))
    spelled = pa.array(words)
    # Only our own models have rows for their words' buckets alone. Others compose a vector for any string.
    are_ours = len(subwords.used) < rule.buckets and np.isin(subwords.used, rule.of(spelled)[1]).all()
    return subwords.knowing(spelled) if are_ours else subwords


def from_gensim(keyed: Any) -> tuple[list[Any], Any, Any, Subwords | None]:
    """The words, matrix, counts and subwords. They are read by attribute, so gensim is not imported."""
    keyed = getattr(keyed, "wv", keyed)
    if not hasattr(keyed, "index_to_key"):
        raise InputTypeError(f"from_gensim takes gensim 4's KeyedVectors, such as model.wv, not {type(keyed).__name__}")
    index = _rows(keyed)
    words = list(index)
    rows = list(index.values())
    matrix = keyed.vectors if rows == list(range(len(keyed.vectors))) else keyed.vectors[rows]
    return words, matrix, _counts(keyed, index), _subwords(keyed, words)
