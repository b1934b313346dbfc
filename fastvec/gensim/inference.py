"""`infer_vector`. Its random choices come from the text alone. It keeps nothing between calls, and edits no model."""

import copy
import hashlib
import math
import zlib
from itertools import repeat
from typing import Any

import numpy as np
from gensim.models import doc2vec
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.checks import InputError
from ..kernels import doc2vec as kernels
from ..kernels.llvm import GROUP
from ..kernels.tiles import BATCH
from ..training.table import aligned_rows
from .translation import check_nodes, concatenates, per_word, replaced_kernel

# A noise word stands for up to this many negative terms. A short text's vector is the noisiest, so it gets at least
# this many draws in an epoch, or else one for each term, as in gensim.
_DBOW_TERMS_PER_DRAW = 5
_DM_TERMS_PER_DRAW = 2.5
_MIN_DRAWS = 600


def _matrix(model: Any, name: str, values: NDArray[Any]) -> Matrix:
    if values.ndim != 2:
        raise InputError(f"{name} must have a row for each word, not the shape {values.shape}")
    if values.shape[1] != model.dv.vector_size:
        raise InputError(f"{name} has {values.shape[1]} columns, but vector_size is {model.dv.vector_size}")
    return np.ascontiguousarray(per_word(model, name, values), np.float32)


def _numbers(model: Any, name: str, values: NDArray[Any]) -> NDArray[Any]:
    if values.ndim != 1 or values.dtype.kind not in "iu":
        raise InputError(f"{name} must have an integer for each word, not {values.dtype} of the shape {values.shape}")
    return per_word(model, name, values)


def _contexts(model: Any, length: int) -> kernels.FrozenContexts:
    window = max(int(model.window), 0)
    vectors = _matrix(model, "vectors", model.wv.vectors)
    sums = aligned_rows(1 << min(2 * window + BATCH, length).bit_length(), model.dv.vector_size)
    return kernels.FrozenContexts(vectors, window, bool(model.shrink_windows), bool(model.cbow_mean), sums)


def _noise(model: Any, length: int) -> kernels.FrozenNoise:
    negatives = int(model.negative)
    terms_per_draw = _DBOW_TERMS_PER_DRAW if model.sg else _DM_TERMS_PER_DRAW
    each = math.ceil(min(negatives, max(negatives / terms_per_draw, _MIN_DRAWS / length)))
    if each < 1:
        raise InputError(f"negative must be a whole number of 0 or more, not {model.negative}")
    vectors = _matrix(model, "syn1neg", model.syn1neg)
    cumulative = np.ascontiguousarray(_numbers(model, "cum_table", model.cum_table), np.uint32)
    return kernels.FrozenNoise(vectors, cumulative, negatives, each, *np.zeros((2, (length + BATCH) * each), np.uint32))


def _paths(model: Any, words: NDArray[np.uint32]) -> kernels.FrozenPaths:
    codes, points = (per_word(model, name, model.wv.expandos[name])[words] for name in ("code", "point"))
    if any(np.ndim(code) != 1 or np.shape(code) != np.shape(point) for code, point in zip(codes, points, strict=True)):
        raise InputError("the Huffman tree's codes and points disagree; call create_binary_tree() again")
    nodes = np.concatenate(points).astype(np.uint32)
    turns = np.concatenate(codes).astype(bool)
    check_nodes(nodes, len(model.wv))
    return kernels.FrozenPaths(_matrix(model, "syn1", model.syn1), np.cumsum([0, *map(len, codes)]), nodes, turns)


def _on_our_kernel(model: Any, text: list[str], vector: Matrix, seed: int, rates: NDArray[np.float64]) -> None:
    words = np.fromiter(map(model.wv.key_to_index.get, text, repeat(-1)), np.int32, len(text)).view(np.uint32)
    words = words[words < len(model.wv)]
    length = len(words)
    if not length:
        return
    keep = np.full(length, 2**32 - 1, np.uint32)
    if model.sample:
        keep[:] = _numbers(model, "sample_int", model.wv.expandos["sample_int"])[words]
    contexts = None if model.sg else _contexts(model, length)
    noise = _noise(model, length) if model.negative else None
    paths = _paths(model, words) if model.hs else None
    capacity = GROUP + BATCH * max(1 + noise.each if noise else 0, np.diff(paths.starts).max() if paths else 0)
    rows = aligned_rows(1 + BATCH, len(vector))  # The vector, and a batch of hidden ones.
    terms = kernels.Terms(rows[1:], *np.ones((4, capacity), np.float32), *np.zeros((2, capacity), np.uint32))
    rows[0, : len(vector)] = vector
    places = kernels.UnseenText(words, keep, np.empty(length, np.uint32), seed)
    kernels.infer(rows[0], places, contexts, noise, paths, terms, rates)
    vector[:] = rows[0, : len(vector)]


def _on_gensims(model: Any, text: list[str], vector: Matrix, seed: int, rates: NDArray[np.float64]) -> None:
    twin = copy.copy(model)  # Its arrays are the model's, and its random numbers its own.
    twin.random = np.random.RandomState(seed)
    train = getattr(doc2vec, f"train_document_{'dbow' if model.sg else 'dm_concat' if model.dm_concat else 'dm'}")
    tag = {"doctag_vectors": vector[None], "doctags_lockf": np.ones(1, np.float32)}
    # Left to make their own workspace, gensim's kernels would use freed memory.
    workspace = aligned_rows(1 if model.sg else 2, model.layer1_size)
    for rate in rates:
        train(twin, text, [0], rate, *workspace, learn_words=False, learn_hidden=False, **tag)


def infer(model: Any, text: list[str], first_rate: float, last_rate: float, epochs: int) -> Matrix:
    seed = zlib.crc32(" ".join(text).encode(errors="surrogatepass"))
    dim = model.dv.vector_size
    # The start is uniform within 0.5 / dim, as in gensim. A hash is quicker to set up than a random generator.
    bits = np.frombuffer(hashlib.shake_128(seed.to_bytes(4)).digest(2 * dim), "<i2")
    vector: Matrix = bits * np.float32(0.5 / dim / 2**15)
    rates = first_rate + (last_rate - first_rate) / max(epochs - 1, 1) * np.arange(epochs, dtype=float)
    (_on_gensims if concatenates(model) or replaced_kernel(model) else _on_our_kernel)(model, text, vector, seed, rates)
    return vector
