"""The one call that makes vectors."""

import reprlib
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, Unpack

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
from .counts import Cooccurrence, lazy_cooccurrence, opened_if_counts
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
from .training.controls import Controls, Method
from .vectors import Epoch, Model, Vectors
from .vectors.model import as_vectors

_ARGUMENTS = (*READING_OPTIONS, "threads", "progress", "on_epoch", "checkpoint", "init", "freeze", "cluster")


def _method_named(method: str) -> Method:
    from .training import glove, svd, word2vec  # Only now, because they load Numba.

    return {"skipgram": word2vec.SKIPGRAM, "cbow": word2vec.CBOW, "glove": glove.GLOVE, "svd": svd.SVD}[method]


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


class Plan:
    """A method and its options, checked at once. It chooses the other settings for each text that it is given.

    An option of None is one that was left out. `reading` has those that concern the source, and `given` the others.
    """

    def __init__(self, method: str | None, keywords: Mapping[str, Any], controls: Controls) -> None:
        given = {name: value for name, value in keywords.items() if value is not None}
        self.reading = {name: given.pop(name) for name in READING_OPTIONS if name in given}
        self._method = method and one_of("method", method, METHODS)
        self._controls = controls
        controls.check()
        self.given = checked_options(
            self._method or defaults.method_for(controls.init, "texts", given), given, _ARGUMENTS
        )
        self._named = self.given | ({"method": method} if method else {})
        checkpoint = controls.checkpoint
        if checkpoint:
            checkpoint.claim(self._named)
            self._method = self._method or checkpoint.defaults.get("method")
        self.provisional_settings, _ = self._chosen(defaults.PLACEHOLDER_STATISTICS)

    def _chosen(self, stats: defaults.Statistics, **implied: Any) -> tuple[MethodSettings, float]:
        init = self._controls.init
        checkpoint = self._controls.checkpoint
        name = self._method or defaults.method_for(init, stats.document_type, self.given)
        _method_named(name).check(self._controls)
        inherits = init is not None and defaults.continues(init, name)
        usual = {} if inherits else {"min_count": defaults.min_count(stats.document_type, stats.n_tokens)}
        options = usual | (checkpoint.defaults if checkpoint else {}) | implied | self.given
        options = {option: options[option] for option in options if option in options_of(METHODS[name])}
        return defaults.choose(name, _method_named(name).defaults, options, stats, init, self._controls.freeze)

    def _words(self, text: TokenisedText) -> Selection:
        init = self._controls.init
        checkpoint = self._controls.checkpoint
        document_type = defaults.document_type(vocabulary_of(text).recipe, self.given)
        settings, _ = self._chosen(
            defaults.PLACEHOLDER_STATISTICS._replace(n_tokens=text.n_tokens, document_type=document_type)
        )
        if init is not None and not (checkpoint and checkpoint.drops_rare_known_words):
            return known_or_frequent(text, vocabulary_of(init), settings.min_count, settings.max_vocab)
        words = frequent_words(text, settings.min_count, settings.max_vocab)
        if len(words.counts) == 1 and init is None and settings.max_vocab != 1:
            raise InputError(
                f"only {vocabulary_of(words).words[0]!r} occurs often enough for min_count={settings.min_count}, and a "
                "word is learned from other words around it; pass more text, or lower min_count"
            )
        if "min_count" not in self.given and init is None and settings.max_vocab is None:
            _refuse_tiny_vocabulary(text, words, settings.min_count)
        return words

    def _statistics(self, words: Selection) -> defaults.Statistics:
        document_type = defaults.document_type(vocabulary_of(words).recipe, self.given)
        return defaults.Statistics(words.counts, words.n_tokens, words.document_length, document_type)

    def settings_for(self, text: TokenisedText) -> MethodSettings:
        return self._chosen(self._statistics(self._words(text)))[0]

    def _implied_by(self, counts: Cooccurrence) -> dict[str, Any]:
        counted = asdict(counts.settings)
        for name, value in (self.reading | self.given).items():
            if name in READING_OPTIONS or counted.get(name, value) != value:
                how = f"with {name}={counted[name]!r}" if name in counted else "already"
                raise InputError(
                    f"{name}={value!r} contradicts a matrix that was counted {how}; leave it out or count again"
                )
        return counted

    def fit(self, source: TokenisedText | Cooccurrence) -> Model:
        controls = self._controls
        data = source if isinstance(source, Cooccurrence) else self._words(source)
        if isinstance(data, Selection):
            settings, multiplier = self._chosen(self._statistics(data))
        elif _method_named(self.provisional_settings.method).takes_counts:
            settings, multiplier = self._chosen(
                defaults.Statistics(data.counts, data.n_tokens), **self._implied_by(data)
            )
        else:
            raise InputError(
                f"method {self.provisional_settings.method!r} trains on a corpus, not on counts; pass the corpus, "
                "or method='glove' or 'svd'"
            )
        if controls.checkpoint:
            chosen = {"method": settings.method} | asdict(settings)
            controls.checkpoint.defaults = {name: chosen[name] for name in chosen if name not in self._named}
        method = _method_named(settings.method)
        if method.takes_counts and isinstance(data, Selection):
            counting = {name: getattr(settings, name) for name in options_of(CooccurrenceSettings)}
            data = lazy_cooccurrence(data, CooccurrenceSettings(**counting), thread_count(controls.threads))
        return method.fit(data, settings, controls._replace(new_word_multiplier=multiplier))


def _corpus_for(plan: Plan, source: Any, init: Vectors | None, saver: Checkpoint | None) -> Corpus:
    like = None if init is None else vocabulary_of(init).recipe
    revision = saver.reading_revision if saver else REVISION
    order_counts = defaults.order_counts((vars(init.settings) if isinstance(init, Model) else {}) | plan.given)
    corpus = as_corpus(source, like, revision, order_counts, **plan.reading)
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
    if saver:
        by_spelling = partial(corpus_digest, vocabulary_of(corpus).array, tokens_of(corpus))
        saver.upgrade_digest("corpus", tokens_of(corpus).digest, by_spelling)
    return corpus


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
        plan = Plan(method, keywords, Controls(threads, progress, on_epoch, saver, init, freeze, cluster))
        source = opened_if_counts(source)
        if not isinstance(source, Cooccurrence):
            source = _corpus_for(plan, source, init, saver)
        if init is not None and vocabulary_of(init).has_integers != vocabulary_of(source).has_integers:
            raise InputTypeError(
                f"init has keys like {init.words[0]!r}, but the corpus has tokens like {source.words[0]!r}"
            )
        return plan.fit(source)


def load_kernels(method: str | None, **options: Any) -> None:
    """Load or compile what a method needs, so that a timed run does not include that."""
    choices: dict[str, Any] = {
        name: options[name] for name in ("subwords", "positions", "loss", "deterministic") if name in options
    }
    train([["a", "few", "words"]] * 200, method, dim=2, min_count=1, threads=2, progress=False, **choices)
