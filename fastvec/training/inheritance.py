"""What a run takes over from `init=`: its method, its settings, a gentler pace, and the words that it knows."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, TypeGuard

import numpy as np
import pyarrow.compute as pc

from ..corpus import Corpus
from ..corpus.selection import Selection, frequent_words
from ..settings import METHODS, DescentSettings, Word2VecSettings
from ..vectors import Model, Vectors

_NEW_WORD_POWER = 1.5  # At 1 a new word has a full run's rate. More makes up for the fewer epochs, and is noisier.
_LEAST_SHARE = 0.2  # Of the usual rate and epochs. With less, new words hardly learn; with more, old ones drift.


def continues(init: Vectors, method: str) -> TypeGuard[Model]:
    """Whether `init` has the tables and settings of this method, rather than only vectors to start from."""
    return isinstance(init, Model) and init.settings.method == method


def own_method(init: Vectors | None) -> str:
    """The method that can go on from `init`, or else skip-gram."""
    if isinstance(init, Model) and issubclass(METHODS[init.settings.method], DescentSettings):
        return init.settings.method
    return "skipgram"


def inherited_options(init: Vectors, method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Unless the caller says otherwise, a model keeps its settings and other vectors stay in their own space."""
    if continues(init, method):
        chosen_anew = ("learning_rate", "epochs", "subsample", "min_learning_rate")
        inherited = {name: value for name, value in asdict(init.settings).items() if name not in chosen_anew}
        if not options.get("subtract_mean", True):
            inherited["whiten"] = 0.0
        fixed = ["dim", "loss", *(["positions", "window"] if inherited.get("positions") else [])]
    else:
        inherited, fixed = {"dim": init.dim, "combine": "input", "subtract_mean": False}, ["dim"]
    if issubclass(METHODS[method], Word2VecSettings):
        inherited["weight_decay"] = 0.0  # It would erase what `init` knows of words that the new text seldom has.
    if init.subwords and issubclass(METHODS[method], Word2VecSettings):
        if options.get("subwords", True):
            inherited |= {"subwords": True} | init.subwords.rule._asdict()
            fixed += init.subwords.rule._fields
        else:
            inherited = {name: value for name, value in inherited.items() if name not in init.subwords.rule._fields}
    for name in fixed:
        if name in inherited and options.get(name, inherited[name]) != inherited[name]:
            raise ValueError(f"init has {name}={inherited[name]!r}, not {options[name]!r}; leave {name} out")
    return inherited


def keeps_finish(init: Vectors, settings: DescentSettings) -> bool:
    """Whether the settings make final vectors from the tables as those of `init` were made."""
    wanted = settings.combine, settings.subtract_mean, settings.whiten or 0
    if continues(init, settings.method):
        return wanted == (init.settings.combine, init.settings.subtract_mean, init.settings.whiten)
    return wanted == ("input", False, 0)


def gentler(
    settings: DescentSettings, init: Vectors, n_tokens: int, options: Mapping[str, Any]
) -> tuple[DescentSettings, float]:
    """A full run on a little new text would wipe out what `init` knows, so defaults shrink with that text's share.

    Also returns how much faster new words must then learn. Left at that pace, each would end as the mere average of
    its few contexts, which is close to all of them and so crowds their lists of neighbours.
    """
    earlier = int(init.counts.sum()) if continues(init, settings.method) and init.counts is not None else np.inf
    share = max(_LEAST_SHARE, n_tokens / (n_tokens + earlier))
    usual_epochs = settings.by_size(n_tokens)["epochs"]
    epochs = settings.epochs or max(min(usual_epochs, 5), round(share * usual_epochs))
    if "learning_rate" in options:
        return replace(settings, epochs=epochs), 1.0
    rate = max(float(f"{share * settings.learning_rate:.2g}"), options.get("min_learning_rate") or 0)
    return replace(settings, epochs=epochs, learning_rate=rate), (settings.learning_rate / rate) ** _NEW_WORD_POWER


def check_keys(init: Vectors, data: Any) -> None:
    if init.vocabulary.array.type != data.vocabulary.array.type:
        raise TypeError(
            f"init has keys like {init.words[0]!r}, but the corpus has tokens like {data.vocabulary.words[0]!r}"
        )


def known_or_frequent(corpus: Corpus, init: Vectors, min_count: int, max_vocab: int | None) -> Selection:
    """`min_count` decides only which new words get a vector. A known word goes on learning from every use."""
    is_known = pc.is_in(corpus.vocabulary.array, init.vocabulary.array).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(is_known | (corpus.counts >= min_count))
    if left_out := len(is_known) - len(rows):
        message = "Left out %s new words that occur fewer than min_count=%d times"
        logging.getLogger("fastvec").warning(message, f"{left_out:,}", min_count)
    return Selection(corpus, rows[:max_vocab]) if len(rows) else frequent_words(corpus, min_count, max_vocab)
