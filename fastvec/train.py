"""The one call that makes vectors."""

import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from . import store
from .atomic import PathLike, check_destination
from .checks import one_of
from .corpus import as_corpus
from .counts import Cooccurrence
from .model import Epoch, Model
from .parallel import thread_count
from .settings import (
    METHODS,
    CooccurrenceSettings,
    DescentSettings,
    SvdSettings,
    Word2VecSettings,
    make_settings,
    options_of,
)
from .vectors import Vectors

BUILD_OPTIONS = ("split", "tokenizer", "column", "encoding", "errors")
_CONTROLS = {
    "on_epoch": DescentSettings,
    "checkpoint": DescentSettings,
    "init": DescentSettings,
    "cluster": Word2VecSettings,
}


def _options_from_counts(counts: Cooccurrence, method: str, options: dict[str, Any]) -> dict[str, Any]:
    if issubclass(METHODS[method], Word2VecSettings):
        raise ValueError(
            f"method {method!r} trains on a corpus, not on counts; pass the corpus, or method='glove' or 'svd'"
        )
    counted = asdict(counts.settings)
    for name in options:
        if name in BUILD_OPTIONS or counted.get(name, options[name]) != options[name]:
            how = f"with {name}={counted[name]!r}" if name in counted else "already"
            raise ValueError(
                f"{name}={options[name]!r} contradicts a matrix that was counted {how}; leave it out or count again"
            )
    return counted


def _options_from_init(init: Vectors, method: str, options: dict[str, Any]) -> dict[str, Any]:
    """Unless the caller says otherwise, a model keeps its settings and other vectors stay in their own space."""
    if not isinstance(init, Vectors):
        raise TypeError(f"init must be a Model or Vectors, such as fastvec.load returns, not {type(init).__name__}")
    if isinstance(init, Model) and init.settings.method == method:
        by_size = init.settings._by_size(1)
        inherited = {name: value for name, value in asdict(init.settings).items() if name not in by_size}
    else:
        inherited = {"dim": init.dim, "combine": "input", "subtract_mean": False}
    if options.get("dim", inherited["dim"]) != inherited["dim"]:
        raise ValueError(f"init has dim={inherited['dim']}, not {options['dim']}; leave dim out")
    return inherited


def train(
    source: Any,
    method: str = "skipgram",
    *,
    threads: int | None = None,
    progress: bool | None = None,
    on_epoch: Callable[[Epoch, Vectors], object] | None = None,
    checkpoint: PathLike | None = None,
    init: Vectors | None = None,
    cluster: Any = None,
    **options: Any,
) -> Model:
    """Train word vectors.

    Args:
        source: A `Corpus`, a stored corpus's path or anything that `Corpus.build` reads. For GloVe and SVD,
            also a `Cooccurrence` or its path.
        method: "skipgram", "cbow", "glove" or "svd".
        threads: By default, or with -1, every core that this process may use.
        progress: Whether to show a progress bar. By default, only on a terminal or in a notebook.
        on_epoch: Called after each epoch with its record and a snapshot of the vectors.
        checkpoint: A file to save the run's state in, and to resume from if it exists.
        init: A model to continue, or vectors to start from.
        cluster: A `dask.distributed.Client` whose workers do the training.
        **options: The method's settings, such as `dim`, `window`, `min_count` and `epochs`; and for raw text,
            the keywords of `Corpus.build`.
    """
    kind, cores = METHODS[one_of("method", method, METHODS)], thread_count(threads)
    for (name, owner), value in zip(_CONTROLS.items(), (on_epoch, checkpoint, init, cluster), strict=True):
        if value is not None and not issubclass(kind, owner):
            raise TypeError(f"{name} does not apply to method {method!r}")
    if on_epoch is not None and not callable(on_epoch):
        raise TypeError(f"on_epoch must be a function of (record, vectors), not {on_epoch!r}")
    if cluster is not None and not hasattr(cluster, "submit"):
        raise TypeError(f"cluster must be a dask.distributed.Client, not {cluster!r}")
    if checkpoint is not None:
        check_destination(checkpoint)
    is_path = isinstance(source, str | os.PathLike)
    if is_path and store.kind_of(source) == "co-occurrence":
        source = Cooccurrence.open(source)
    implied = {} if init is None else _options_from_init(init, method, options)
    if isinstance(source, Cooccurrence):
        implied |= _options_from_counts(source, method, options)
    reading = {name: options.pop(name) for name in BUILD_OPTIONS if name in options}
    settings = make_settings(method, implied | options, (*BUILD_OPTIONS, *_CONTROLS, "threads", "progress"))

    data = source
    if not isinstance(source, Cooccurrence):
        recipe = None if init is None else init._vocabulary.recipe
        usual = "words" if recipe is None else recipe.tokens if recipe.phrases else recipe.tokenizer
        data = as_corpus(source, progress, usual, **reading)
        if not isinstance(settings, Word2VecSettings):
            counting = {name: getattr(settings, name) for name in options_of(CooccurrenceSettings)}
            data = Cooccurrence._of(data, CooccurrenceSettings(**counting), cores)
    settings = settings.fitted(data.n_tokens)

    if isinstance(settings, SvdSettings):
        from .training.svd import factorise

        return factorise(data, settings, cores, progress)
    from .training.descent import descend

    assert isinstance(settings, DescentSettings)
    return descend(data, settings, threads, progress, on_epoch, checkpoint, init, cluster)
