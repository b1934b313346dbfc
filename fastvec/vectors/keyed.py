"""To and from gensim's `KeyedVectors`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from .._base.checks import import_extra
from .subwords import NgramRule, Subwords

if TYPE_CHECKING:
    from .vectors import Vectors


def to_gensim(vectors: "Vectors") -> Any:
    models, subwords = import_extra("gensim.models", "gensim"), vectors.subwords
    keyed = (
        models.fasttext.FastTextKeyedVectors(vectors.dim, *subwords.rule)
        if subwords
        else models.KeyedVectors(vectors.dim)
    )
    keyed.index_to_key, keyed.key_to_index = list(vectors.words), dict(vectors.vocabulary.rows)
    keyed.vectors, keyed.next_index = vectors.matrix.copy(), len(vectors)
    if vectors.counts is not None:
        keyed.expandos["count"] = vectors.counts.copy()
    if subwords:  # gensim saves these two, and composes `vectors` from them again when it loads.
        keyed.vectors_vocab = np.concatenate(list(subwords.own_rows(vectors.vocabulary.array, vectors.matrix)))
        keyed.vectors_ngrams = subwords.dense(0, subwords.rule.buckets)
        starts, buckets = subwords.rule.of(vectors.vocabulary.array)
        keyed.buckets_word = np.split(buckets.view(np.uint32), starts[1:-1])
    return keyed


def from_gensim(keyed: Any) -> tuple[list[Any], Any, Any, Subwords | None]:
    """The words, matrix, counts and subwords. They are read by attribute, so gensim is not imported."""
    keyed = getattr(keyed, "wv", keyed)
    if not hasattr(keyed, "index_to_key"):
        raise TypeError(f"from_gensim takes gensim 4's KeyedVectors, such as model.wv, not {type(keyed).__name__}")
    rows = [row for row, word in enumerate(keyed.index_to_key) if word is not None]  # None is room for later words.
    words, counts = [keyed.index_to_key[row] for row in rows], keyed.expandos.get("count")
    kept = rows if len(rows) < len(keyed.vectors) else slice(None)
    subwords = None
    if rule := NgramRule.if_any(*(getattr(keyed, name, 0) for name in ("min_n", "max_n", "bucket"))):
        if not all(isinstance(word, str) for word in words) or not np.isfinite(keyed.vectors_ngrams).all():
            raise ValueError("vectors with subwords need words that are strings, and n-gram rows that are finite")
        subwords = Subwords.from_dense(rule, np.array(keyed.vectors_ngrams, np.float32), pa.array(words))
    return words, keyed.vectors[kept], None if counts is None else counts[kept], subwords
