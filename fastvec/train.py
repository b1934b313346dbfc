"""The one call that makes vectors."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._base.checks import InputError, InputTypeError, PathLike, one_of
from ._base.notices import warn
from ._base.threads import long_running, thread_count
from .corpus import Corpus, as_corpus
from .corpus.corpus import is_built, with_ids_like
from .corpus.selection import Selection, frequent_words, known_or_frequent
from .corpus.tokens import TokenisedText, corpus_digest, tokens_of
from .corpus.vocabulary import vocabulary_of
from .counts import Cooccurrence, digest_of, lazy_cooccurrence, opened_if_counts
from .settings import (
    METHODS,
    READING_OPTIONS,
    CooccurrenceSettings,
    MethodSettings,
    TrainOptions,
    checked_options,
    lists_options,
    options_of,
)
from .text.batches import REVISION
from .text.groups import WITHOUT_REPEATS
from .training import defaults
from .training.checkpoint import Checkpoint, opened_checkpoint
from .vectors import Epoch, Model, Vectors
from .vectors.formats import compaction
from .vectors.model import as_vectors
from .vectors.vectors import space_of

_ARGUMENTS = (*READING_OPTIONS, "threads", "progress", "on_epoch", "checkpoint", "init", "freeze", "cluster")
# The methods that train on counts, each with the arguments that do not apply to it.
_ON_COUNTS = {"glove": ("freeze", "cluster"), "svd": ("on_epoch", "checkpoint", "init", "freeze", "cluster")}


def _refuse_tiny_vocabulary(text: TokenisedText, kept: Selection, min_count: int) -> None:
    """Tokens that hardly ever repeat, such as a FASTA file's lines, leave a model of a few stray words."""
    vocabulary = vocabulary_of(text)
    if len(kept.counts) >= min(100, 0.02 * len(vocabulary)):
        return
    sizes = vocabulary.counts * pc.binary_length(vocabulary.array.cast(pa.large_string())).to_numpy()
    if sizes[: len(kept.counts)].sum() < sizes.sum() / 3:
        longest_dropped = len(kept.counts) + int(sizes[len(kept.counts) :].argmax())
        example = reprlib.repr(vocabulary.array[longest_dropped].as_py())
        raise InputError(
            f"min_count={min_count} keeps only {len(kept.counts)} of {len(vocabulary):,} words, since tokens such as "
            f"{example} hardly repeat; pass a tokenizer= that cuts them into shorter ones, more text, or a min_count"
        )


@dataclass
class Plan:
    """The arguments of `train`, checked at once. It chooses the other settings for each text that it is given.

    A keyword of None is one that was left out. `reading` has those that concern the source, and `given` the others.
    """

    method: str | None
    keywords: Mapping[str, Any]
    threads: int | None = None
    on_epoch: Callable[[Epoch, Vectors], object] | None = None
    checkpoint: Checkpoint | None = None
    init: Vectors | None = None
    freeze: bool = False
    cluster: Any = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in self.keywords.items() if value is not None}
        self.reading = {name: given.pop(name) for name in READING_OPTIONS if name in given}
        self._named = {"method": one_of("method", self.method, METHODS)} if self.method else {}
        self.given = checked_options(self._method_for("texts", given), given, _ARGUMENTS)
        self._named |= self.given
        if self.checkpoint:
            self.checkpoint.claim(self._named)
            self.method = self.method or self.checkpoint.defaults.get("method")
        self._check_arguments(self._method_for("texts", given))
        self.provisional_settings, _ = self._chosen(defaults.PLACEHOLDER_STATISTICS)

    def _method_for(self, document_type: str, given: Mapping[str, Any]) -> str:
        return self.method or defaults.method_for(self.init, document_type, given)

    def _check_arguments(self, method: str) -> None:
        if not isinstance(self.freeze, bool | np.bool_):
            raise InputTypeError(f"freeze must be True or False, not {self.freeze!r}")
        if self.on_epoch is not None and not callable(self.on_epoch):
            raise InputTypeError(f"on_epoch must be a function of (record, vectors), not {self.on_epoch!r}")
        if self.cluster is not None and not hasattr(self.cluster, "submit"):
            raise InputTypeError(f"cluster must be a dask.distributed.Client, not {self.cluster!r}")
        if self.init is not None and space_of(self.init).is_compact:
            compaction.refuse_training()
        if self.freeze and self.init is None:
            raise InputError("freeze keeps the vectors of init as they are, so it needs init")
        arguments = vars(self) | {"freeze": self.freeze or None}
        for name in _ON_COUNTS.get(method, ()):
            if arguments[name] is not None:
                raise InputTypeError(f"{name} does not apply to method {method!r}")

    def _chosen(self, stats: defaults.Statistics, **implied: Any) -> tuple[MethodSettings, float]:
        method = self._method_for(stats.document_type, self.given)
        options = (self.checkpoint.defaults if self.checkpoint else {}) | implied | self.given
        return defaults.choose(method, options, stats, self.init, self.freeze)

    def _statistics(self, words: Selection) -> defaults.Statistics:
        document_type = defaults.document_type(vocabulary_of(words).recipe, self.given)
        return defaults.Statistics(words.counts, words.n_tokens, words.document_length, document_type)

    def _words(self, text: TokenisedText) -> Selection:
        kind = defaults.document_type(vocabulary_of(text).recipe, self.given)
        settings, _ = self._chosen(defaults.PLACEHOLDER_STATISTICS._replace(n_tokens=text.n_tokens, document_type=kind))
        if self.init is not None and not (self.checkpoint and self.checkpoint.drops_rare_known_words):
            return known_or_frequent(text, vocabulary_of(self.init), settings.min_count, settings.max_vocab)
        words = frequent_words(text, settings.min_count, settings.max_vocab)
        if len(words.counts) == 1 and self.init is None and settings.max_vocab != 1:
            raise InputError(
                f"only {vocabulary_of(words).words[0]!r} occurs often enough for min_count={settings.min_count}, and a "
                "word is learned from other words around it; pass more text, or lower min_count"
            )
        if "min_count" not in self.given and self.init is None and settings.max_vocab is None:
            _refuse_tiny_vocabulary(text, words, settings.min_count)
        return words

    def settings_for(self, text: TokenisedText) -> MethodSettings:
        return self._chosen(self._statistics(self._words(text)))[0]

    def _implied_by(self, counts: Cooccurrence) -> dict[str, Any]:
        method = self.provisional_settings.method
        if method not in _ON_COUNTS:
            raise InputError(
                f"method {method!r} trains on a corpus, not on counts; pass the corpus, or method='glove' or 'svd'"
            )
        counted = asdict(counts.settings)
        for name, value in (self.reading | self.given).items():
            if name in READING_OPTIONS or counted.get(name, value) != value:
                how = f"with {name}={counted[name]!r}" if name in counted else "already"
                raise InputError(
                    f"{name}={value!r} contradicts a matrix that was counted {how}; leave it out or count again"
                )
        return counted

    def corpus_of(self, source: Any) -> Corpus:
        init = self.init
        like = None if init is None else vocabulary_of(init).recipe
        revision = self.checkpoint.reading_revision if self.checkpoint else REVISION
        order_counts = defaults.order_counts((vars(init.settings) if isinstance(init, Model) else {}) | self.given)
        corpus = as_corpus(source, like, revision, order_counts, **self.reading)
        recipe = vocabulary_of(corpus).recipe
        assert recipe
        if order_counts and is_built(source) and any(WITHOUT_REPEATS in choice for choice in recipe.choices):
            warn("this corpus of baskets has lost its repeated items; if their order counts, build it with order_by=")
        if isinstance(init, Model) and like and {like.document_type, recipe.document_type} == {"baskets", "sequences"}:
            raise InputError(
                f"init was trained on {like.document_type}, and these are {recipe.document_type}; "
                "give order_by= for both or for neither, or leave out init"
            )
        if init is not None and revision > 2:  # A checkpoint from older reading rules keeps its ids as they were.
            corpus = with_ids_like(corpus, vocabulary_of(init))
        if self.checkpoint:
            by_spelling = partial(corpus_digest, vocabulary_of(corpus).array, tokens_of(corpus))
            self.checkpoint.upgrade_digest("corpus", tokens_of(corpus).digest, by_spelling)
        return corpus

    def fit(self, source: TokenisedText | Cooccurrence) -> Model:
        from .training import glove, loop, start, svd, word2vec  # Only now, because they load Numba.

        data: Any = source
        settings: Any  # The two suit each other, and the method.
        if isinstance(source, Cooccurrence):
            stats = defaults.Statistics(source.counts, source.n_tokens)
            settings, multiplier = self._chosen(stats, **self._implied_by(source))
        else:
            data = self._words(source)
            settings, multiplier = self._chosen(self._statistics(data))
            if settings.method in _ON_COUNTS:
                counting = {name: getattr(settings, name) for name in options_of(CooccurrenceSettings)}
                data = lazy_cooccurrence(data, CooccurrenceSettings(**counting), thread_count())
        if settings.method == "svd":
            return svd.fit(data, settings)

        if self.init is None:
            origin = start.Start(data, settings)
        else:
            origin = start.WarmStart(data, settings, self.init, self.freeze, multiplier)
        if self.checkpoint:
            chosen = {"method": settings.method} | asdict(settings)
            self.checkpoint.defaults = {name: chosen[name] for name in chosen if name not in self._named}
            digest = digest_of(data) if isinstance(data, Cooccurrence) else data.digest
            inputs = {"corpus": digest, "init": origin.digest(), "freeze": bool(self.freeze)}
            self.checkpoint.upgrade_digest("init", inputs["init"], origin.digest)
            self.checkpoint.claim(inputs | chosen)
        if settings.method == "glove":
            run = glove.set_up(data, settings)
        else:
            run = word2vec.set_up(data, settings, origin, self.cluster, self.threads)
        return loop.train_model(run, origin, self.checkpoint, self.on_epoch)


@lists_options
@long_running
def train(
    source: Any,
    method: str | None = None,
    *,
    threads: int | None = None,
    progress: bool | None = None,
    on_epoch: Callable[[Epoch, Vectors], object] | None = None,
    checkpoint: PathLike | None = None,
    init: Vectors | PathLike | None = None,
    freeze: bool = False,
    cluster: Any = None,
    **keywords: Unpack[TrainOptions],
) -> Model:
    """Train word vectors.

    Args:
        source: A `Corpus`, a stored corpus's path or anything that `Corpus.build` reads. For GloVe and SVD,
            also a `Cooccurrence` or its path.
        method: "skipgram", "cbow", "glove" or "svd". By default that of `init`, "cbow" for baskets, or "skipgram".
        threads: By default, or with -1, every core that this process may use.
        progress: Whether to show a progress bar. By default, only on a terminal or in a notebook.
        on_epoch: Called after each epoch with its record and a snapshot of the vectors. If it raises
            `StopIteration`, training ends there and returns the model so far.
        checkpoint: A file to save the run's state in, and to resume from if it exists.
        init: A model to continue, or any other vectors to start from; or their file.
        freeze: With `init`, leave the known words' vectors exactly as they are, and place new words among them.
        cluster: A `dask.distributed.Client` whose workers do the training.
    """
    init = None if init is None else as_vectors(init, "init")
    with opened_checkpoint(checkpoint) as saver:
        plan = Plan(method, keywords, threads, on_epoch, saver, init, freeze, cluster)
        source = opened_if_counts(source)
        if not isinstance(source, Cooccurrence):
            source = plan.corpus_of(source)
        if init is not None and vocabulary_of(init).has_integers != vocabulary_of(source).has_integers:
            raise InputTypeError(
                f"init has keys like {init.words[0]!r}, but the corpus has tokens like {source.words[0]!r}"
            )
        return plan.fit(source)


def load_kernels(method: str | None, **options: Any) -> None:
    """Load or compile what a method needs, so that a timed run does not include that."""
    choices: Any = {name: options.get(name) for name in ("subwords", "positions", "loss", "deterministic")}
    train([["a", "few", "words"]] * 200, method, dim=2, min_count=1, threads=2, progress=False, **choices)
