"""The one call that makes vectors."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any, Unpack

import numpy as np

from ._base.atomic import PathLike, check_destination
from ._base.checks import one_of
from ._base.locks import owning
from ._base.parallel import thread_count
from .corpus import Corpus, as_corpus
from .corpus.selection import Selection, frequent_words
from .counts import Cooccurrence, opened_if_counts, uncounted
from .settings import (
    METHODS,
    READING_OPTIONS,
    CooccurrenceSettings,
    DescentSettings,
    MethodSettings,
    SvdSettings,
    TrainOptions,
    Word2VecSettings,
    lists_options,
    make_settings,
    options_of,
)
from .training.checkpoint import Checkpoint
from .training.inheritance import check_keys, gentler, inherited_options, known_or_frequent, own_method
from .vectors import Epoch, Model, Vectors

_CONTROLS = {
    "on_epoch": DescentSettings,
    "checkpoint": DescentSettings,
    "init": DescentSettings,
    "freeze": Word2VecSettings,
    "cluster": Word2VecSettings,
}


def _options_from_counts(counts: Cooccurrence, method: str, options: dict[str, Any]) -> dict[str, Any]:
    if issubclass(METHODS[method], Word2VecSettings):
        raise ValueError(
            f"method {method!r} trains on a corpus, not on counts; pass the corpus, or method='glove' or 'svd'"
        )
    counted = asdict(counts.settings)
    for name in options:
        if name in READING_OPTIONS or counted.get(name, options[name]) != options[name]:
            how = f"with {name}={counted[name]!r}" if name in counted else "already"
            raise ValueError(
                f"{name}={options[name]!r} contradicts a matrix that was counted {how}; leave it out or count again"
            )
    return counted


def _check_controls(method: str, **controls: Any) -> None:
    given = {name: value for name, value in controls.items() if value is not None}
    for name in given:
        if not issubclass(METHODS[method], _CONTROLS[name]):
            raise TypeError(f"{name} does not apply to method {method!r}")
    if not callable(given.get("on_epoch", print)):
        raise TypeError(f"on_epoch must be a function of (record, vectors), not {given['on_epoch']!r}")
    if "cluster" in given and not hasattr(given["cluster"], "submit"):
        raise TypeError(f"cluster must be a dask.distributed.Client, not {given['cluster']!r}")
    if not isinstance(given.get("freeze", True), bool | np.bool_):
        raise TypeError(f"freeze must be True or False, not {given['freeze']!r}")
    if "freeze" in given and "init" not in given:
        raise ValueError("freeze keeps the vectors of init as they are, so it needs init")


def _training_data(
    corpus: Corpus, settings: MethodSettings, init: Vectors | None, threads: int | None
) -> Selection | Cooccurrence:
    """The kept words' tokens or, for the methods that train on them, their counts."""
    limits = settings.min_count, settings.max_vocab
    words = frequent_words(corpus, *limits) if init is None else known_or_frequent(corpus, init, *limits)
    if isinstance(settings, Word2VecSettings):
        return words
    counting = {name: getattr(settings, name) for name in options_of(CooccurrenceSettings)}
    return uncounted(words, CooccurrenceSettings(**counting), thread_count(threads))


@lists_options
def train(
    source: Any,
    method: str | None = None,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    on_epoch: Callable[[Epoch, Vectors], object] | None = None,
    checkpoint: PathLike | None = None,
    init: Vectors | None = None,
    freeze: bool = False,
    cluster: Any = None,
    **keywords: Unpack[TrainOptions],
) -> Model:
    """Train word vectors.

    Args:
        source: A `Corpus`, a stored corpus's path or anything that `Corpus.build` reads. For GloVe and SVD,
            also a `Cooccurrence` or its path.
        method: "skipgram", "cbow", "glove" or "svd". By default that of `init`, or else "skipgram".
        threads: By default, or with -1, every core that this process may use.
        progress: Whether to show a progress bar. By default, only on a terminal or in a notebook.
        on_epoch: Called after each epoch with its record and a snapshot of the vectors.
        checkpoint: A file to save the run's state in, and to resume from if it exists.
        init: A model to continue, or any other vectors to start from.
        freeze: With `init`, leave the known words' vectors exactly as they are, and place new words among them.
        cluster: A `dask.distributed.Client` whose workers do the training.
    """
    options: dict[str, Any] = dict(keywords)
    method = one_of("method", own_method(init) or "skipgram" if method is None else method, METHODS)
    thread_count(threads)
    _check_controls(method, on_epoch=on_epoch, checkpoint=checkpoint, init=init, freeze=freeze or None, cluster=cluster)
    with ExitStack() as stack:
        saver = None
        if checkpoint is not None:
            stack.enter_context(owning(path := check_destination(checkpoint)))
            saver = Checkpoint(path)
            options = {
                name: value for name, value in saver.defaults.items() if name in options_of(METHODS[method])
            } | options
        source = opened_if_counts(source)
        implied = {} if init is None else inherited_options(init, method, options)
        if isinstance(source, Cooccurrence):
            implied |= _options_from_counts(source, method, options)
        reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
        settings = make_settings(method, implied | options, (*READING_OPTIONS, *_CONTROLS, "threads", "progress"))

        if not isinstance(source, Cooccurrence):
            recipe = None if init is None else init.vocabulary.recipe
            source = as_corpus(source, progress, recipe.as_tokenizer() if recipe else "words", **reading)
        new_word_gain = 1.0
        if init is not None and isinstance(settings, DescentSettings):
            check_keys(init, source)
            if not freeze:
                settings, new_word_gain = gentler(settings, init, source.n_tokens, options)
        settings = settings.fitted(source.n_tokens)
        if not isinstance(source, Cooccurrence):
            source = _training_data(source, settings, None if saver and saver.drops_rare_known_words else init, threads)

        # Imported only now, because they load Numba.
        from .training.descent import Controls, descend
        from .training.svd import factorise

        if isinstance(settings, SvdSettings):
            return factorise(source, settings, thread_count(threads), progress)
        assert isinstance(settings, DescentSettings)
        return descend(
            source, settings, Controls(threads, progress, on_epoch, saver, init, bool(freeze), new_word_gain, cluster)
        )


def load_kernels(method: str, **options: Any) -> None:
    """Load or compile what a method needs, so that a timed run does not include that."""
    kernel_choices = {
        name: options[name] for name in ("subwords", "positions", "loss", "deterministic") if name in options
    }
    train([["a", "few", "words"]] * 200, method, dim=2, min_count=1, threads=2, progress=False, **kernel_choices)
