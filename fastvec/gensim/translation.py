"""What a gensim model's attributes mean for our kernels, and which models they cannot train."""

from typing import Any

import numpy as np
from gensim.models import Doc2Vec, FastText, doc2vec, fasttext, word2vec
from numpy.typing import NDArray

from .._base.checks import InputError, UserError
from ..corpus.frequencies import LONGEST_PATH, Tree
from ..settings import checked_options
from ..training import defaults, sgd
from ..training.table import Layout
from .sentences import LONGEST_PIECE

# Where gensim's own loop does the work. Whoever replaces one of these trains in a way of their own.
_METHODS = ("_do_train_job", "_do_train_epoch", "_worker_loop", "_worker_loop_corpusfile", "_job_producer")
_KERNELS = {
    word2vec: ("train_batch_sg", "train_batch_cbow", "train_epoch_sg", "train_epoch_cbow"),
    fasttext: ("train_batch_any", "train_epoch_sg", "train_epoch_cbow"),
    doc2vec: ("train_document_dbow", "train_document_dm", "d2v_train_epoch_dbow", "d2v_train_epoch_dm"),
}
# Unless a call trains a token for each word, copying the tables takes longer than gensim would. Up to this many words,
# it is too quick to matter.
_QUICK_WORDS = 2_000
# CBOW leaves its random start later with shared steps, and a run of this many tokens may end before it has caught up.
# So such a run takes gensim's own step, one centre at a time, which is slower.
_SHORT_RUN = 5_000_000
_FEW_WORDS = 2_000  # Among so few, CBOW's shared steps find only half as many of gensim's neighbours as its own steps.
# In PV-DBOW a tag takes this many words in a step, and a noise word stands for this many of their negative terms.
# In either form of Doc2Vec, each step draws anew: noise that stays for several steps marks the document's vector.
_RUN = 4
_DBOW_TERMS_PER_DRAW = 2.5
# In PV-DM a batch is from one document, whose tags therefore meet fewer noise words than in gensim, and come out
# noisier. More draws than CBOW's make up for half of that, and a higher rate for the tags makes up for the rest.
_DM_TERMS_PER_DRAW = 0.625
_DM_TAG_MULTIPLIER = 1.25


class Unsupported(Exception):
    """Our kernels cannot do what gensim would. The message says why."""


def has_ngrams(model: Any) -> bool:
    return isinstance(model, FastText) and bool(model.wv.bucket)


def concatenates(model: Any) -> bool:
    return isinstance(model, Doc2Vec) and bool(model.dm_concat) and not model.sg


def has_windows(model: Any) -> bool:
    """All but plain PV-DBOW, which leaves the word vectors as they began."""
    return not (isinstance(model, Doc2Vec) and model.sg and not model.dbow_words)


def written_in(function: Any, package: str) -> bool:
    """A wrapper copies the module's name from what it wraps, so it never counts."""
    return str(getattr(function, "__module__", "")).startswith(f"{package}.") and not hasattr(function, "__wrapped__")


def replaced_kernel(model: Any) -> str | None:
    module = fasttext if isinstance(model, FastText) else doc2vec if isinstance(model, Doc2Vec) else word2vec
    for name in _KERNELS[module]:
        kernel = vars(module).get(name)
        is_compiled = "function_or_method" in type(kernel).__name__
        if kernel and not (is_compiled and kernel.__name__ == name):
            return f"{module.__name__}.{name}"
    return None


def check_supported(model: Any, tokens: int | None) -> None:
    """`tokens` is how many the whole call to `train` will read, if that is known."""
    for name in _METHODS:
        if not written_in(getattr(model, name), "gensim"):
            raise Unsupported(f"{type(model).__name__} has its own {name}")
    kernel = replaced_kernel(model)
    if kernel:
        raise Unsupported(f"{kernel} has been replaced")
    if model.workers < 1:
        raise Unsupported(f"workers={model.workers} starts no worker, so nothing is learned; give 1 or more")
    tags = len(model.dv.vectors) if isinstance(model, Doc2Vec) else 0
    if concatenates(model):
        raise Unsupported("our kernels have no dm_concat=1")
    if isinstance(model, Doc2Vec) and not tags:
        raise Unsupported("no document has a tag")
    if tokens is not None and len(model.wv) + tags > max(tokens, _QUICK_WORDS):
        raise Unsupported("so little text would not repay copying so many vectors")
    if has_ngrams(model):
        if not (model.sg or model.cbow_mean):
            raise Unsupported("with n-grams, our CBOW has only cbow_mean=1")
        if np.any(model.wv.vectors_vocab_lockf != 1) or np.any(model.wv.vectors_ngrams_lockf != 1):
            raise Unsupported("with n-grams, our kernels take no vectors_vocab_lockf or vectors_ngrams_lockf")
    window = model.window if has_windows(model) else 1
    try:
        checked_options("cbow", {"dim": model.wv.vector_size, "window": window, "negatives": model.negative or 1})
    except UserError as error:
        raise Unsupported(f"in fastvec, {error}") from error


def per_word(model: Any, name: str, values: NDArray[Any]) -> NDArray[Any]:
    """The part of an array that belongs to the vocabulary's words. gensim would read past the end of a short one."""
    if len(values) < len(model.wv):
        raise InputError(
            f"the model has {len(model.wv):,} words, but {name} has only {len(values):,}; "
            "add words with build_vocab(..., update=True)"
        )
    return values[: len(model.wv)]


def arrays_of(model: Any) -> dict[str, NDArray[np.float32]]:
    """Views of the model's arrays, by region. gensim numbers a tree's nodes up to the root, and we from it."""
    inputs = "vectors_vocab" if isinstance(model, FastText) else "vectors"
    arrays = {"inputs": per_word(model, inputs, getattr(model.wv, inputs))} if has_windows(model) else {}
    if model.negative:
        arrays["contexts"] = per_word(model, "syn1neg", model.syn1neg)
    if model.hs:
        arrays["nodes"] = per_word(model, "syn1", model.syn1)[::-1]
    if isinstance(model, Doc2Vec):
        arrays["tags"] = model.dv.vectors
        if len(model.dv) > len(model.dv.vectors):
            raise InputError(f"the model has {len(model.dv):,} tags, but vectors for only {len(model.dv.vectors):,}")
    return arrays


def keep_chances(model: Any) -> NDArray[np.float64]:
    if not model.sample:
        return np.ones(len(model.wv))
    return np.asarray((per_word(model, "sample_int", model.wv.expandos["sample_int"]) + 1.0) / 2**32)


def ngram_buckets(model: Any) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Where each word's buckets start, and all of them."""
    parts = per_word(model, "buckets_word", model.wv.buckets_word)
    return np.cumsum([0, *map(len, parts)]), np.concatenate(parts)


def check_nodes(nodes: NDArray[Any], words: int) -> None:
    if nodes.max(initial=0) >= words:
        raise InputError("the Huffman tree has more nodes than there are words; call create_binary_tree() again")


def _tree(model: Any) -> Tree:
    codes, points = (per_word(model, name, model.wv.expandos[name]) for name in ("code", "point"))
    lengths = np.fromiter(map(len, codes), np.int64, len(codes))
    if lengths.max() > LONGEST_PATH:
        raise Unsupported(f"its Huffman tree is deeper than {LONGEST_PATH}")
    on_path = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    nodes = np.zeros(on_path.shape, np.uint32)
    branches = np.zeros(on_path.shape, np.uint8)
    nodes[on_path] = len(codes) - 1 - np.concatenate(points)
    branches[on_path] = np.concatenate(codes)
    check_nodes(nodes, len(codes))
    return Tree(nodes, lengths, branches @ (1 << np.arange(on_path.shape[1], dtype=np.int64)))


def _step(
    model: Any,
    architecture: sgd.Architecture,
    terms_per_draw: float,
    steps_per_draw: int = 1,
    tag_multiplier: float = 1,
) -> sgd.Step:
    arrays = arrays_of(model)
    tags = len(arrays.pop("tags", ()))
    layout = Layout({tuple(arrays): len(model.wv), ("tags",): tags})
    noise = None
    if model.negative:
        weights = np.maximum(np.diff(per_word(model, "cum_table", model.cum_table).astype(np.int64), prepend=0), 1)
        sharing = int(model.negative), architecture, terms_per_draw, steps_per_draw
        noise = sgd.NegativeSampling(layout["contexts"], weights / weights.sum(), *sharing, skips_targets=True)
    tree = sgd.HierarchicalSoftmax(layout["nodes"], _tree(model)) if model.hs else None
    locks = {"inputs": model.wv.vectors_vocab_lockf if isinstance(model, FastText) else model.wv.vectors_lockf}
    if tags:
        locks["tags"] = tag_multiplier * np.asarray(model.dv.vectors_lockf)
    multipliers = layout.factors(**{name: np.resize(locks[name], len(layout[name])) for name in locks})
    return sgd.Step(layout, int(model.wv.vector_size), multipliers, architecture, noise, tree, bool(model.compute_loss))


def window_step(model: Any, tokens: int, sentence_length: float) -> sgd.Step | None:
    """gensim's step on windows, if any, for a run of about this many tokens in sentences of this mean length."""
    if not has_windows(model):
        return None
    words = len(model.wv)
    is_dm = isinstance(model, Doc2Vec) and not model.sg
    one_centre_per_step = not model.sg and (tokens <= _SHORT_RUN or words <= _FEW_WORDS)
    window = sgd.Window(
        int(model.window), LONGEST_PIECE, "both", bool(model.shrink_windows), one_centre_per_step, is_dm
    )
    architecture: sgd.Architecture
    if model.sg:
        architecture = sgd.SkipGram(window, sentence_length, sgd.max_pairs(model.negative or 1))
    else:  # Contexts and tags each take the whole gradient of a mean, however many they are. They divide that of a sum.
        max_weight = 2 * window.reach + is_dm * LONGEST_PIECE if model.cbow_mean else 1
        architecture = sgd.Cbow(window, sentence_length, max_weight, not model.cbow_mean)
    tuning = defaults.TUNINGS["skipgram" if model.sg else "cbow"]
    if is_dm and model.negative and not one_centre_per_step:
        terms_per_draw = min(tuning.terms_per_draw(words), _DM_TERMS_PER_DRAW)
        return _step(model, architecture, terms_per_draw, tag_multiplier=_DM_TAG_MULTIPLIER)
    return _step(model, architecture, tuning.terms_per_draw(words), tuning.steps_per_draw(words))


def dbow_step(model: Any, sentence_length: float) -> sgd.Step | None:
    if not (isinstance(model, Doc2Vec) and model.sg):
        return None
    run = int(min(_RUN, sgd.max_pairs(model.negative or 1)))
    return _step(model, sgd.Dbow(run, sentence_length), _DBOW_TERMS_PER_DRAW)
