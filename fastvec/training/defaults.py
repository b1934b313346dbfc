"""Every setting that the caller leaves open, and the tuned constants beside them.

Two rules hold here. A default depends on the values of other options, never on whether they were spelled out. And it
changes smoothly with the corpus, so that a little more text cannot make a large difference.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError
from ..corpus.frequencies import keep_probabilities
from ..settings import METHODS, DescentSettings, GloveSettings, MethodSettings, make_settings, options_of
from ..text.recipe import Recipe
from ..vectors import Model, Vectors

Options: TypeAlias = Mapping[str, Any]


class Statistics(NamedTuple):
    """What defaults know of a corpus. `counts` are those of the kept words, in descending order."""

    counts: NDArray[np.int64]
    n_tokens: int
    document_length: float = math.inf
    document_type: str = "texts"
    earlier_counts: NDArray[np.int64] | None = None  # Those of `init`, which say better which words are rare.

    @property
    def are_baskets(self) -> bool:
        return self.document_type == "baskets"


# It stands for a corpus, so that options are checked before that is read.
PLACEHOLDER_STATISTICS = Statistics(np.ones(1, np.int64), 1)


def _ramp(value: float, low: float, high: float) -> float:
    """0 up to `low` and 1 from `high` on, and linear in the value's logarithm between them."""
    return min(max(math.log(max(value, low) / low) / math.log(high / low), 0), 1)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _epochs(n_tokens: int, typical: float, fewest: int, most: int) -> int:
    """`typical` suits 15 million tokens. A tenth of the text gets twice the epochs."""
    return min(max(round(float(typical * (15e6 / n_tokens) ** 0.3)), fewest), most)


def order_counts(given: Options) -> bool:
    """Whether the options have another `window` or `side` than those for baskets, or `positions`."""
    usual = {"window": _BASKET_WINDOW, "side": "both", "positions": False}
    return any(given.get(name, value) != value for name, value in usual.items())


def document_type(recipe: Recipe | None, given: Options) -> str:
    """Whose defaults apply. Baskets in which order counts have those of texts."""
    found = recipe.document_type if recipe else "texts"
    return "texts" if found == "baskets" and order_counts(given) else found


def _min_count(stats: Statistics) -> int:
    """A node or an item needs a vector to be asked about. Only in a large log do the rarest cost too much memory."""
    if stats.document_type == "sequences":
        return 1 + round(4 * _ramp(stats.n_tokens, 1e6, 1e8))
    return 1 if stats.document_type == "walks" else MethodSettings.min_count


def method_for(init: Vectors | None, document_type: str, given: Options) -> str:
    """That of a model which can be continued. CBOW best finds a basket's missing item, and alone has positions."""
    if isinstance(init, Model) and isinstance(init.settings, DescentSettings):
        return init.settings.method
    return "cbow" if document_type == "baskets" or "positions" in given else "skipgram"


# Skip-gram and CBOW

_BASKET_WINDOW = 50  # Order means nothing in a basket. Wider windows cost time on the few baskets that fill them.
_CATALOGUE = 2e3, 1e4  # Items. Among more, most are rare, and need more epochs. Among fewer, those would overfit.
_LARGE = 2e6, 1e7  # Tokens. In less text, whitening lifts noise and flat noise makes "the" everyone's neighbour.
_DECAY_TOKENS = 4e5, 1.5e6  # In less text, weight decay flattens directions that a classifier can use.
_DECAY_PAIRS = 15, 100  # The typical word's pairs in an epoch. With fewer, weight decay outweighs them.
_MIN_PAIRS = 300  # For the typical word in a whole run. Short documents take more epochs to reach that.
_NODE_VISITS = 800  # In one pass over a graph: ten walks of 80 nodes.
_GRAPH_NODES = 3e3, 1e4  # Three slower passes score a little higher than one, and on fewer nodes they cost little.
_UNTHINNED = 0.2  # The share of tokens, those of the rarest words, that subsampling always leaves whole.


def _subsample(stats: Statistics) -> float:
    """Thinning the frequent words suits large corpora. Below 50,000 tokens, no word seen under 50 times is thinned.

    Where most words are frequent, as in a small alphabet, thinning them all would only tear up the windows.
    In a large catalogue, best sellers say little about the rest of a basket, so they are thinned more.
    """
    counts = stats.counts if stats.earlier_counts is None else stats.earlier_counts
    n_tokens = stats.n_tokens
    shares = np.sort(counts) / counts.sum()
    by_size = min(max(1000 / n_tokens, 1e-4), 1e-3) if n_tokens > 50_000 else 50 / n_tokens
    if stats.are_baskets:
        by_size *= (1e-4 / by_size) ** _ramp(len(counts), *_CATALOGUE)
    rare_share = shares[np.cumsum(shares).searchsorted(_UNTHINNED)]
    return _rounded(min(max(by_size, rare_share / 2.5), 1))  # Thinning begins at a share of 2.6 times `subsample`.


def _word2vec(options: Options, stats: Statistics, own: Options, whiten: float, epochs: float) -> dict[str, Any]:
    """`whiten` and `epochs` are the method's defaults for 15 million tokens, and `own` has its others."""
    usual = {"subsample": _subsample(stats), "window": 5, "combine": "sum", "learning_rate": 0.05}
    if stats.are_baskets:
        usual |= {"window": _BASKET_WINDOW, "shrink_window": False}
    usual.update(own)
    value: dict[str, Any] = {**usual, **options}
    # The typical word is that of the geometric mean, since the few frequent words learn enough in any case.
    updates = math.exp(np.log(stats.counts * keep_probabilities(stats.counts, value["subsample"])).mean())
    pairs = updates * max(min(value["window"] + 1, stats.document_length - 1), 0.1)
    is_usual = value["combine"] == usual["combine"] and value.get("subtract_mean", True)
    # Weight decay would pull words away from what their n-grams say, and gains little with hierarchical softmax.
    uses_weight_decay = value.get("loss") != "hierarchical" and not value.get("subwords")
    decay = 3 if stats.are_baskets else 6 * _ramp(stats.n_tokens, *_DECAY_TOKENS)
    whiten = whiten * _ramp(stats.n_tokens, *_LARGE) * _ramp(len(stats.counts), 1e3, 1e4)
    return {
        "epochs": max(_epochs(stats.n_tokens, epochs, fewest=3, most=50), min(round(_MIN_PAIRS / pairs), 50)),
        "min_learning_rate": min(1e-4, value["learning_rate"]),
        "noise_exponent": 0.75,
        # Whoever asks for other final vectors than the usual ones gets exactly those.
        "whiten": _rounded(whiten if is_usual else 0.0),
        "weight_decay": _rounded(decay * _ramp(pairs, *_DECAY_PAIRS) if uses_weight_decay else 0.0),
    } | usual


def _sequences(options: Options, stats: Statistics, side: str) -> dict[str, Any]:
    """Items are to predict those that follow them, which stand on this `side`. Popular items matter as they are."""
    chosen = {"dim": 200, "window": 10, "side": side, "subsample": 0.0, "rare_boost": 0.4, "weight_decay": 0.0}
    return _word2vec(options, stats, chosen | _by_loss(options, {"noise_exponent": 1.0}), whiten=0, epochs=5)


def _walks(options: Options, stats: Statistics) -> dict[str, Any]:
    """Walks repeat the same few edges, so they overfit, and more of them call for fewer epochs."""
    has_subwords = options.get("subwords")
    is_usual = options.get("combine", "sum") == "sum" and options.get("subtract_mean", True) and not has_subwords
    passes = 3 - 2 * _ramp(len(stats.counts), *_GRAPH_NODES)
    epochs = min(max(round(passes * _NODE_VISITS * len(stats.counts) / stats.n_tokens), 1), 50)
    chosen = {"dim": 128, "window": 3, "subsample": max(_subsample(stats), 1e-3)}
    chosen |= {"epochs": epochs, "learning_rate": _rounded(0.05 / passes**0.6)}
    with_noise = {"weight_decay": 0.0 if has_subwords else 60.0, "neighbour_weight": 3.0 if is_usual else 0.0}
    return _word2vec(options, stats, chosen | _by_loss(options, with_noise), whiten=0, epochs=epochs)


def _by_loss(options: Options, with_noise: dict[str, Any]) -> dict[str, Any]:
    return {"combine": "input", "learning_rate": 0.025} if options.get("loss") == "hierarchical" else with_noise


def _skipgram(options: Options, stats: Statistics) -> dict[str, Any]:
    large = _ramp(stats.n_tokens, *_LARGE)
    if options.get("subwords"):
        rate = _rounded(0.02 + 0.01 * large)  # The further words move, the less their spelling counts.
        own = {"combine": "input", "learning_rate": rate, "rare_boost": 0.45}
        return _word2vec(options, stats, own | _by_loss(options, {}), whiten=0.4, epochs=7)
    if options.get("loss") == "hierarchical":
        return _word2vec(options, stats, _by_loss(options, {}), whiten=0.2, epochs=9)
    # Flatter noise helps analogies in a large corpus, and makes up for an epoch.
    return _word2vec(options, stats, {"noise_exponent": _rounded(0.75 - 0.15 * large)}, whiten=0.2, epochs=9 - large)


def _cbow(options: Options, stats: Statistics) -> dict[str, Any]:
    own: dict[str, Any] = {"learning_rate": 0.1, "window": 10, "rare_boost": 0.3} if options.get("positions") else {}
    if options.get("loss") == "hierarchical":
        own |= {"combine": "input", "learning_rate": 0.05}
    elif stats.are_baskets:
        own |= {"dim": 200, "negatives": 8, "noise_exponent": 1.0, "rare_boost": 0.4}
        return _word2vec(options, stats, own, whiten=0, epochs=9 + 11 * _ramp(len(stats.counts), *_CATALOGUE))
    if options.get("subwords"):
        return _word2vec(options, stats, own, whiten=0.4, epochs=7)
    return _word2vec(options, stats, own, whiten=0, epochs=9)


class Tuning(NamedTuple):
    """The constants of one kind of hidden vector.

    Attributes:
        start_scale: A wide random start learns sooner, but stays in rare words as noise. CBOW's means shrink it.
        max_boosted_rate: `rare_boost` lifts no rate above this, since rare words would overshoot.
        shared_terms: How many of a hidden vector's negative terms one noise word stands for, in a small vocabulary and
            in a large one. The first is a fifth faster, but in a large vocabulary it would cost 0.02 on analogies.
        max_steps_per_draw: A noise word that serves again is in the cache. But CBOW's next hidden vectors are much like
            the last, so it teaches them little: with positions, 4 would cost 0.06 on analogies.
        ngram_shrinkage: See `Ngrams`. In a small corpus it lifts skip-gram's analogies by a third, and CBOW's hardly.
            With more, numbered ids are drawn to those that are spelled like them.
    """

    start_scale: float
    max_boosted_rate: float
    shared_terms: tuple[float, float]
    max_steps_per_draw: int
    ngram_shrinkage: float = 0

    def max_boost(self, learning_rate: float) -> float:
        """Above 4, a rare word's vector is little but its last few contexts."""
        return min(max(self.max_boosted_rate / learning_rate, 1), 4)

    def terms_per_draw(self, words: int) -> float:
        small, large = self.shared_terms
        return float(small * (large / small) ** _ramp(words, 15_000, 60_000))

    def steps_per_draw(self, words: int) -> int:
        """Among few words all are in the cache, and the repeats would bias them."""
        return round(1 + (self.max_steps_per_draw - 1) * _ramp(words, 1000, 10_000))


TUNINGS = {
    "skipgram": Tuning(0.5, 0.12, (4.0, 2.6), 4, ngram_shrinkage=2),
    "cbow": Tuning(1.0, 0.05, (1.25, 0.42), 2),
    "positions": Tuning(1.0, math.inf, (1.25, 0.7), 1),
}


def subword_rounds(n_tokens: int, words: int, epochs: int) -> int:
    """In an epoch: one for each 50 tokens a word, and 30 in a run. More learn spellings better, and cost time."""
    return round(max(n_tokens / (50 * words), 30 / epochs, 1))


# Every method


def _method_defaults(method: str, options: Options, stats: Statistics) -> dict[str, Any]:
    """A method's defaults, where they are not the declared ones."""
    counting = {"whiten": 0.0} | ({"window": _BASKET_WINDOW, "weighting": "uniform"} if stats.are_baskets else {})
    if method == "glove":
        epochs = _epochs(stats.n_tokens, typical=15 - 6 * _ramp(stats.n_tokens, *_LARGE), fewest=8, most=100)
        return counting | {"epochs": epochs, "learning_rate": GloveSettings.learning_rate}
    if method == "svd":
        # Dimensions of equal weight suit text. With few words for each, the last hold only noise, and must weigh less.
        words_per_dimension = len(stats.counts) / options.get("dim", MethodSettings.dim)
        return counting | {"singular_exponent": _rounded(0.5 - 0.5 * _ramp(words_per_dimension, 3, 9))}
    if stats.document_type == "sequences":
        return _sequences(options, stats, "right" if method == "skipgram" else "left")
    if stats.document_type == "walks":
        return _walks(options, stats)
    return _skipgram(options, stats) if method == "skipgram" else _cbow(options, stats)


# Vectors for a document index

_FEW_TO_SEARCH = 20_000  # Tokens.


def for_search(method: str, stats: Statistics) -> dict[str, Any]:
    """A wide window learns topics, which tell documents apart better than a word's role does, and needs fewer epochs.

    In a small collection nearly every word is rare, and each is worth a vector.
    """
    chosen: dict[str, Any] = {"min_count": 1 + round(4 * _ramp(stats.n_tokens, 1e4, 1e6))}
    if stats.are_baskets:
        return chosen
    chosen |= {"dim": 64, "window": 40} | ({} if method == "svd" else {"whiten": 0.3})
    if method != "skipgram":
        return chosen
    if stats.n_tokens >= _FEW_TO_SEARCH:
        return chosen | {"subsample": 1e-4, "epochs": 2}
    return chosen | {"epochs": min(round(2 * _FEW_TO_SEARCH / stats.n_tokens), 20)}


# Going on from earlier vectors

_MIN_FINE_TUNING = 0.2  # Of the usual rate and epochs. With less, new words hardly learn; with more, old ones drift.
_NEW_WORD_POWER = 1.5  # At 1 a new word has a full run's rate. More makes up for the fewer epochs, and is noisier.


def continues(init: Vectors | None, method: str) -> TypeGuard[Model]:
    """Whether `init` has the tables and settings of this method, rather than only vectors to start from."""
    return isinstance(init, Model) and init.settings.method == method


def keeps_postprocessing(init: Vectors, settings: MethodSettings) -> bool:
    """Whether the settings make final vectors from the tables as those of `init` were made."""
    plain = {"combine": "input", "subtract_mean": False, "whiten": 0, "neighbour_weight": 0}
    earlier = vars(init.settings) if continues(init, settings.method) else plain
    return all(vars(settings).get(name, value) == earlier.get(name, value) for name, value in plain.items())


def _inherited(init: Vectors, method: str, given: Options) -> dict[str, Any]:
    """Unless the caller says otherwise, a model keeps its settings and other vectors stay in their own space."""
    if continues(init, method):
        chosen_anew = ("learning_rate", "epochs", "subsample", "min_learning_rate")
        inherited = {name: value for name, value in asdict(init.settings).items() if name not in chosen_anew}
        if inherited["subtract_mean"] and not given.get("subtract_mean", True):
            inherited["whiten"] = 0.0
        fixed = ["dim", "loss", *(["positions", "window"] if inherited.get("positions") else [])]
    else:
        inherited = {"dim": init.dim, "combine": "input", "subtract_mean": False}
        fixed = ["dim"]
    inherited["weight_decay"] = 0.0  # It would erase what `init` knows of words that the new text seldom has.
    if init.subwords and given.get("subwords", True):
        inherited |= {"subwords": True} | init.subwords.rule._asdict()
        fixed += init.subwords.rule._fields
    elif init.subwords:
        inherited = {name: value for name, value in inherited.items() if name not in init.subwords.rule._fields}
    inherited = {name: value for name, value in inherited.items() if name in options_of(METHODS[method])}
    for name in fixed:
        if name in inherited and given.get(name, inherited[name]) != inherited[name]:
            raise InputError(f"init has {name}={inherited[name]!r}, not {given[name]!r}; leave {name} out")
    return inherited


def _fine_tuning(usual: Options, given: Options, stats: Statistics) -> dict[str, Any]:
    """A full run on a little new text would wipe out what `init` knows, so rate and epochs shrink with its share."""
    earlier = math.inf if stats.earlier_counts is None else int(stats.earlier_counts.sum())
    share = max(_MIN_FINE_TUNING, stats.n_tokens / (stats.n_tokens + earlier))
    rate = max(_rounded(share * usual["learning_rate"]), given.get("min_learning_rate", 0))
    return {"epochs": max(min(usual["epochs"], 5), round(share * usual["epochs"])), "learning_rate": rate}


def choose(
    method: str, given: Options, stats: Statistics, init: Vectors | None = None, freeze: bool = False
) -> tuple[MethodSettings, float]:
    """The settings, and how much faster than the others the words that `init` lacks must learn.

    At the low rate of fine-tuning, a new word would stay near the mean of its few contexts, and so become a neighbour
    of them all. A rate that the caller chose holds for all words.
    """
    given = {name: value for name, value in given.items() if name in options_of(METHODS[method])}
    options = {"min_count": _min_count(stats)} | ({} if init is None else _inherited(init, method, given)) | given
    if continues(init, method):
        stats = stats._replace(earlier_counts=init.counts)
    usual = _method_defaults(method, options, stats)
    multiplier = 1.0
    if init is not None and not freeze:
        fine_tuning = _fine_tuning(usual, given, stats)
        rate = fine_tuning["learning_rate"]
        if given.get("learning_rate", rate) == rate:
            multiplier = (usual["learning_rate"] / rate) ** _NEW_WORD_POWER
        usual |= fine_tuning
    settings = make_settings(method, usual | options)
    if freeze and init is not None and not keeps_postprocessing(init, settings):
        raise InputError("freeze keeps the known vectors as they are, so leave out combine, subtract_mean and whiten")
    return settings, multiplier
