"""The one call that makes vectors."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, Unpack

from ._base.atomic import PathLike, check_destination
from ._base.checks import one_of
from ._base.parallel import thread_count
from .corpus import as_corpus
from .counts import Cooccurrence, opened_if_counts, uncounted
from .settings import (
    METHODS,
    READING_OPTIONS,
    CooccurrenceSettings,
    DescentSettings,
    SvdSettings,
    TrainOptions,
    Word2VecSettings,
    lists_options,
    make_settings,
    options_of,
)
from .vectors import Epoch, Model, Vectors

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
        if name in READING_OPTIONS or counted.get(name, options[name]) != options[name]:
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
        chosen_anew = ("learning_rate", *init.settings.by_size(1))
        inherited = {name: value for name, value in asdict(init.settings).items() if name not in chosen_anew}
    else:
        inherited = {"dim": init.dim, "combine": "input", "subtract_mean": False}
    if options.get("dim", inherited["dim"]) != inherited["dim"]:
        raise ValueError(f"init has dim={inherited['dim']}, not {options['dim']}; leave dim out")
    return inherited


def _gentler(settings: DescentSettings, init: Vectors, n_tokens: int, options: dict[str, Any]) -> DescentSettings:
    """A full run on a little new text would wipe out what `init` knows, so defaults shrink with that text's share."""
    continues = isinstance(init, Model) and init.settings.method == settings.method
    share = max(0.2, n_tokens / (n_tokens + int(init.counts.sum())) if continues and init.counts is not None else 0)
    usual_epochs = settings.by_size(n_tokens)["epochs"]
    rate = max(float(f"{share * settings.learning_rate:.2g}"), options.get("min_learning_rate") or 0)
    epochs = settings.epochs or max(min(usual_epochs, 5), round(share * usual_epochs))
    return replace(
        settings, epochs=epochs, learning_rate=settings.learning_rate if "learning_rate" in options else rate
    )


@lists_options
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
    **keywords: Unpack[TrainOptions],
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
        init: A model of the same `method` to continue, or any other vectors to start from.
        cluster: A `dask.distributed.Client` whose workers do the training.
        **options: The method's settings, such as `dim`, `window`, `min_count` and `epochs`; and for raw text,
            the keywords of `Corpus.build`.
    """
    options: dict[str, Any] = dict(keywords)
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
    source = opened_if_counts(source)
    implied = {} if init is None else _options_from_init(init, method, options)
    if isinstance(source, Cooccurrence):
        implied |= _options_from_counts(source, method, options)
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    settings = make_settings(method, implied | options, (*READING_OPTIONS, *_CONTROLS, "threads", "progress"))

    data = source
    if not isinstance(source, Cooccurrence):
        recipe = None if init is None else init.vocabulary.recipe
        usual = recipe.as_tokenizer() if recipe else "words"
        data = as_corpus(source, progress, usual, **reading)
        if not isinstance(settings, Word2VecSettings):
            counting = {name: getattr(settings, name) for name in options_of(CooccurrenceSettings)}
            data = uncounted(data, CooccurrenceSettings(**counting), cores)
    if init is not None and isinstance(settings, DescentSettings):
        settings = _gentler(settings, init, data.n_tokens, options)
    settings = settings.fitted(data.n_tokens)

    if isinstance(settings, SvdSettings):
        from .training.svd import factorise

        return factorise(data, settings, cores, progress)
    from .training.descent import descend

    assert isinstance(settings, DescentSettings)
    return descend(data, settings, threads, progress, on_epoch, checkpoint, init, cluster)


def load_kernels(method: str) -> None:
    """Load or compile what a method needs, so that a timed run does not include that."""
    train([["a", "few", "words"]], method, dim=2, min_count=1, threads=1, progress=False)
