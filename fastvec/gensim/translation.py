"""What a gensim model's attributes mean for our kernels, and which models they cannot train."""

from typing import Any

import numpy as np
from gensim.models import FastText, Word2Vec
from numpy.typing import NDArray

from ..settings import CbowSettings, SkipgramSettings, Word2VecSettings
from ..training.huffman import Tree

_MAX_DEPTH = 63
# Where gensim's own loop does the work. A subclass that replaces one of these trains in a way of its own.
_TRAINING_METHODS = ("_do_train_job", "_do_train_epoch", "_worker_loop", "_worker_loop_corpusfile", "_job_producer")
# Unless a call trains a token for each word, copying the tables takes longer than gensim would. Up to this many words,
# it is too quick to matter.
_QUICK_WORDS = 50_000
# CBOW leaves its random start later with shared steps, and a run of this many tokens may end before it has caught up.
# So such a run takes gensim's own step, one centre at a time, which is slower.
_SHORT_RUN = 5_000_000


class Unsupported(Exception):
    """Our kernels cannot do what gensim would. The message says why."""


def has_ngrams(model: Any) -> bool:
    return isinstance(model, FastText) and bool(model.wv.bucket)


def check_supported(model: Any, tokens: int | None) -> None:
    """`tokens` is how many the whole call to `train` will read, if that is known."""
    base = FastText if isinstance(model, FastText) else Word2Vec
    for name in _TRAINING_METHODS:
        if getattr(getattr(model, name), "__func__", None) is not getattr(base, name):
            raise Unsupported(f"{type(model).__name__} has its own {name}")
    if model.workers < 1:
        raise Unsupported(f"workers={model.workers} starts no worker, so nothing is learned; give 1 or more")
    if tokens is not None and len(model.wv) > max(tokens, _QUICK_WORDS):
        raise Unsupported("so little text would not repay copying so many vectors")
    if has_ngrams(model):
        if not (model.sg or model.cbow_mean):
            raise Unsupported("with n-grams, our CBOW has only cbow_mean=1")
        if np.any(model.wv.vectors_vocab_lockf != 1) or np.any(model.wv.vectors_ngrams_lockf != 1):
            raise Unsupported("with n-grams, our kernels take no vectors_vocab_lockf or vectors_ngrams_lockf")


def steps_alone(model: Any, tokens: int) -> bool:
    return not model.sg and tokens <= _SHORT_RUN


def settings_of(model: Any, alone: bool) -> Word2VecSettings:
    """Those that a `Step` reads. The noise's exponent is already in `noise_weights`."""
    noise = {"negatives": model.negative, "noise_exponent": 1.0, "share_negatives": not alone}
    loss: dict[str, Any] = noise if model.negative else {"loss": "hierarchical", "combine": "input"}
    kind = SkipgramSettings if model.sg else CbowSettings
    windows = {"window": model.window, "shrink_window": bool(model.shrink_windows)}
    try:
        return kind(dim=int(model.wv.vector_size), rare_boost=0, weight_decay=0, **windows, **loss)
    except (TypeError, ValueError) as error:
        raise Unsupported(f"in fastvec, {error}") from error


def per_word(model: Any, name: str, values: NDArray[Any]) -> NDArray[Any]:
    """The part of an array that belongs to the vocabulary's words. gensim would read past the end of a short one."""
    if len(values) < len(model.wv):
        raise ValueError(
            f"the model has {len(model.wv):,} words, but {name} has only {len(values):,}; "
            "add words with build_vocab(..., update=True)"
        )
    return values[: len(model.wv)]


def noise_weights(model: Any) -> NDArray[np.int64]:
    if not model.negative:
        return np.ones(len(model.wv), np.int64)
    return np.asarray(np.maximum(np.diff(per_word(model, "cum_table", model.cum_table).astype(np.int64), prepend=0), 1))


def keep_chances(model: Any) -> NDArray[np.float64]:
    if not model.sample:
        return np.ones(len(model.wv))
    return np.asarray((per_word(model, "sample_int", model.wv.expandos["sample_int"]) + 1.0) / 2**32)


def tree_of(model: Any) -> Tree:
    """gensim numbers nodes up to the root, and we from it. So our node k is row k of `syn1[::-1]`."""
    codes, points = (per_word(model, name, model.wv.expandos[name]) for name in ("code", "point"))
    lengths = np.fromiter(map(len, codes), np.int64, len(codes))
    if lengths.max() > _MAX_DEPTH:
        raise Unsupported(f"its Huffman tree is deeper than {_MAX_DEPTH}")
    on_path = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    nodes, branches = np.zeros(on_path.shape, np.uint32), np.zeros(on_path.shape, np.uint8)
    nodes[on_path], branches[on_path] = len(codes) - 1 - np.concatenate(points), np.concatenate(codes)
    if nodes.max() >= len(codes):
        raise ValueError("the Huffman tree has more nodes than there are words; call create_binary_tree() again")
    return Tree(nodes, lengths, branches @ (1 << np.arange(on_path.shape[1], dtype=np.int64)))
