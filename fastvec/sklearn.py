"""Steps of a scikit-learn pipeline: document vectors, and the classifier."""

import copy
import functools
import inspect
import os
from collections.abc import Callable, Mapping
from itertools import chain, islice
from typing import Any, Self, TypeVar, Unpack, cast

import numpy as np
from numpy.typing import NDArray

from . import loading
from ._base.atomic import PathLike
from ._base.calls import running
from ._base.checks import import_extra, one_of, suggestion
from .classify import Classifier, train_classifier
from .corpus import Corpus
from .old_pickles import _Rescaling  # noqa: F401 (Released pickles look for it here.)
from .settings import METHODS, READING_OPTIONS, Columns, TrainOptions, Word2VecSettings
from .text.batches import Kept
from .text.columns import is_table
from .text.documents import read
from .text.labels import Verbatim
from .text.reading import Reading
from .text.tokenizer import Tokenize
from .train import train
from .vectors import Vectors, embedding, load
from .vectors.formats import shrinking
from .vectors.model import from_contents

__all__ = ["Embedder", "TextClassifier"]

_base, _validation = (import_extra(f"sklearn.{name}", "sklearn") for name in ("base", "utils.validation"))

Estimator = TypeVar("Estimator")
Method = TypeVar("Method", bound=Callable[..., Any])

_OPTIONS = list(TrainOptions.__annotations__)
# These three were chosen by cross-validation on Banking77's training queries.
_WHITENING = 0.4  # More whitening amplifies informative rare directions, but also noise.
_LENGTHS = {"mean": 4, "max": 2}  # Longer rows act as a weaker penalty. These suit a classifier's default, C=1.
_SKIPGRAM = {"learning_rate": 0.05, "combine": "sum", "whiten": 0, "negatives": 5, "rare_boost": 0}
_MOST_FITTED = 50_000  # The rescaling is learned from this many documents at most. More would not change it.
_LEFT_OUT = "<left out of the pickle>"


def _defaults(corpus: Corpus, method: str, options: dict[str, Any]) -> dict[str, Any]:
    """A classifier gains from wide vectors, from topical contexts, and from every rare or misspelled word."""
    defaults: dict[str, Any] = {"dim": 300, "window": 15, "min_count": 1 if corpus.n_tokens < 1e6 else 3}
    if method == "svd":
        return defaults | {"dim": max(1, min(300, len(corpus.vocabulary) // 2))}
    defaults |= {"epochs": int(np.clip(1e7 / corpus.n_tokens, 5, 20))}
    if issubclass(METHODS[method], Word2VecSettings):
        defaults |= {"subwords": not corpus.vocabulary.has_integers, "weight_decay": 0}
    return defaults | (_SKIPGRAM if method == "skipgram" and options.get("loss") != "hierarchical" else {})


def _fit_rescaling(features: NDArray[np.float32], length: float) -> tuple[Any, Any, float]:
    """The last arguments of `_rescaled`. They are plain data, since a fitted estimator's pickle holds them."""
    # A few documents say little of the centre or of the directions, so both are shrunk towards changing nothing.
    centre = features.sum(axis=0) / (len(features) + 1)
    centred = features - centre
    variances, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    variances = np.maximum(variances, 0) / max(variances.mean(), 1e-30) + len(variances) / len(features)
    # ZCA whitening keeps the vectors' own axes, so that scaling each column afterwards does not whiten them fully.
    return centre, ((directions * variances ** (-_WHITENING / 2)) @ directions.T).astype(np.float32), length


def _rescaled(features: NDArray[np.float32], centre: Any, whitening: Any, length: float) -> NDArray[np.float32]:
    """Centre and partly whiten features, and give each row one length. A row of zeros stays so."""
    rows = (features - centre) @ whitening * features.any(axis=1, keepdims=True)
    return np.asarray(rows * (length / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)))


def _compact(vectors: Vectors) -> Vectors:
    recipe = vectors.vocabulary.recipe
    return from_contents(shrinking.in_memory(vectors), recipe.function if recipe else None)


def _without_training(vectors: Vectors) -> Vectors:
    if vectors.space.is_compact:
        return vectors
    space = vectors.space.for_queries()
    return Vectors(space.vocabulary, space.matrix, subwords=space.subwords)


def _on_own_threads(method: Method) -> Method:
    @functools.wraps(method)
    def run(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with running(self.threads or -1, progress=False):
            return method(self, *arguments, **keywords)

    return cast(Method, run)


class _Shipped:
    """An estimator whose pickle leaves things out. Copies would be made from that, so they are made otherwise."""

    def __copy__(self) -> Self:
        vars(twin := object.__new__(type(self))).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


def _clone(estimator: Estimator, sharing: str) -> Estimator:
    """Vectors and classifiers are immutable and may be large, so clones share the parameter that holds one."""
    setattr(without := copy.copy(estimator), sharing, None)
    twin: Estimator = _base.BaseEstimator.__sklearn_clone__(without)
    setattr(twin, sharing, getattr(estimator, sharing))
    return twin


class Embedder(_Shipped, _base.TransformerMixin, _base.BaseEstimator):  # type: ignore[name-defined,misc]
    """Turns texts or token lists into features: the mean and the maximum of their distinct words' vectors.

    Args:
        vectors: Ready `Vectors`, their file, or gensim's `KeyedVectors`. By default `fit` trains them on its documents.
        pooling: "mean", "max", or "mean+max" for both side by side.
        rescale: Centre and partly whiten the features, as learned in `fit`, and give all rows one length.
        threads: One, so that a fit repeats exactly and a search's jobs do not compete. -1 is every core.
        method, **options: As for `fastvec.train`. Each is a parameter that a search can set, and None leaves
            it to defaults that suit classification, which are in `vectors_.settings` after `fit`.

    Attributes:
        vectors_: The vectors that were given or trained. A pickle keeps only what makes features: of trained ones,
            their compact form, from which the features are always made.
    """

    # As `fit` left them: the parameter `vectors`, `vectors_`, and the compact form of vectors that it trained.
    _fitted: tuple[Any, Vectors | None, Vectors | None] = None, None, None

    def __init__(
        self,
        vectors: Vectors | PathLike | None = None,
        *,
        pooling: str = "mean+max",
        rescale: bool = True,
        method: str = "skipgram",
        threads: int | None = 1,
        **options: Unpack[TrainOptions],
    ) -> None:
        for name in options.keys() - _OPTIONS:
            raise TypeError(f"Embedder has no parameter {name!r}{suggestion(name, _OPTIONS)}")
        self.vectors, self.pooling, self.rescale, self.method, self.threads = vectors, pooling, rescale, method, threads
        for name in _OPTIONS:
            setattr(self, name, options.get(name))

    @_on_own_threads
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train or load the vectors, and learn the rescaling. The labels are not used."""
        poolings = one_of("pooling", self.pooling, ["mean", "max", "mean+max"]).split("+")
        if not (source := self._read(X)).batches:
            raise ValueError("X has no documents")
        self.vectors_, self._poolings = self._vectors_for(source), poolings
        self._fitted = self.vectors, self.vectors_, _compact(self.vectors_) if self.vectors is None else None
        self._rescalings: dict[str, tuple[Any, Any, float]] = {}
        if self.rescale:
            every = -(-sum(len(batch.documents) for batch in source.batches) // _MOST_FITTED)
            parts = np.hsplit(self._pooled(source, every), len(poolings))
            fitted = map(_fit_rescaling, parts, map(_LENGTHS.__getitem__, poolings))
            self._rescalings = dict(zip(poolings, fitted, strict=True))
        return self

    @_on_own_threads
    def fit_transform(self, X: Any, y: Any = None) -> NDArray[np.float32]:
        source = self._read(X)
        self.fit(source)
        return self._features(source)

    def _reading(self) -> dict[str, Any]:
        return {name: value for name in READING_OPTIONS if (value := getattr(self, name)) is not None}

    def _read(self, X: Any) -> Kept:
        """Fitting goes over its documents twice, and a generator or an open file can be read only once."""
        if isinstance(X, str | bytes):
            raise TypeError("X must be a list or column of texts; put a single text in a list")
        if is_table(X) and self.column is None is self.group_by and (width := getattr(X, "shape", (0, 1))[-1]) > 1:
            raise TypeError(
                f"X has {width} columns; pass column=, or the one with the texts, or use a ColumnTransformer"
            )
        return read(X, Reading.of(self._reading(), keeps_empty=True)).kept()

    def _vectors_for(self, source: Kept) -> Vectors:
        training = (name for name in _OPTIONS if name not in READING_OPTIONS)
        options = {name: value for name in training if (value := getattr(self, name)) is not None}
        if self.vectors is not None:
            if name := next(iter(options), None if self.method == "skipgram" else "method"):
                raise ValueError(f"{name} applies to training, and vectors are given; leave one out")
            if isinstance(self.vectors, str | os.PathLike):
                return load(self.vectors)
            return self.vectors if isinstance(self.vectors, Vectors) else Vectors.from_gensim(self.vectors)
        method = one_of("method", self.method, METHODS)
        corpus = Corpus.build(source, progress=False, **self._reading())
        options = _defaults(corpus, method, options) | options
        return train(corpus, method, threads=self.threads, progress=False, **options)

    def _compact_form(self) -> Vectors | None:
        _, trained, compact = self._fitted
        return compact if trained is self.vectors_ else None

    def _pooled(self, source: Kept, every: int = 1) -> NDArray[np.float32]:
        """The poolings side by side, for each document or for one in `every`."""
        vectors = self._compact_form() or self.vectors_
        documents = embedding.documents_for(vectors.vocabulary, source, **self._reading())
        blocks: Any = map(np.hstack, embedding.pooled(vectors.space, documents, self._poolings, True))
        if every > 1:
            blocks = islice(chain.from_iterable(blocks), 0, None, every)
        features = embedding.stacked(blocks, vectors.dim * len(self._poolings))
        embedding.warn_of_blanks(vectors.vocabulary, features)
        return features

    @_on_own_threads
    def transform(self, X: Any) -> NDArray[np.float32]:
        """A row for each document. One with no known word gets zeros."""
        _validation.check_is_fitted(self)
        return self._features(self._read(X))

    def _features(self, source: Kept) -> NDArray[np.float32]:
        features = self._pooled(source)
        for name, part in zip(self._poolings, np.hsplit(features, len(self._poolings)), strict=True):
            if name in self._rescalings:
                part[:] = _rescaled(part, *self._rescalings[name])
        return features

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        _validation.check_is_fitted(self)
        return np.array([f"{name}_{k}" for name in self._poolings for k in range(self.vectors_.dim)], object)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if isinstance(state.get("vectors_"), Vectors):
            given, fitted, _ = state.pop("_fitted", self._fitted)
            state["vectors_"] = self._compact_form() or _without_training(self.vectors_)
            is_own_copy = self.vectors is self.vectors_ or (self.vectors is given and fitted is self.vectors_)
            if is_own_copy and not isinstance(self.vectors, str | os.PathLike | None):
                state["vectors"] = state["vectors_"]
        return state

    def __sklearn_clone__(self) -> Self:
        return _clone(self, sharing="vectors")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.transformer_tags.preserves_dtype = True, False, []
        return tags


def _list_parameters() -> None:
    """scikit-learn finds an estimator's parameters in the signature of its constructor."""
    signature = inspect.signature(Embedder.__init__)
    *declared, _ = signature.parameters.values()
    options = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in _OPTIONS]
    vars(Embedder.__init__)["__signature__"] = signature.replace(parameters=declared + options)
    for name in _OPTIONS:  # An estimator that was pickled before an option existed lacks it.
        setattr(Embedder, name, None)


_list_parameters()


class TextClassifier(_Shipped, _base.ClassifierMixin, _base.BaseEstimator):  # type: ignore[name-defined,misc]
    """`fastvec.train_classifier` as an estimator, with the same options. None leaves one to its default.

    For several labels a text, `y` is a matrix of zeros and ones, and so are the predictions.

    Args:
        init: Word vectors or a classifier, or the file of either.
        threads: One, so that a fit repeats exactly and a search's jobs do not compete. -1 is every core.

    Attributes:
        classifier_: The `Classifier`, which can `explain` and `save`.
        classes_: The labels, in the order of the columns of `predict_proba`.
    """

    def __init__(
        self,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        init: Vectors | Classifier | PathLike | None = None,
        epochs: int | None = None,
        learning_rate: float | None = None,
        subwords: bool | None = None,
        max_features: int | None = None,
        seed: int | None = None,
        tokenizer: str | Tokenize | None = None,
        column: Columns | None = None,
        source_format: str | None = None,
        threads: int | None = 1,
    ) -> None:
        self.class_weight, self.init, self.epochs, self.learning_rate = class_weight, init, epochs, learning_rate
        self.subwords, self.max_features, self.seed, self.threads = subwords, max_features, seed, threads
        self.tokenizer, self.column, self.source_format = tokenizer, column, source_format

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if isinstance(X, str | bytes) or y is None:
            raise TypeError("X must be a list or column of texts, and y their labels")
        if isinstance(self.init, str) and self.init == _LEFT_OUT:
            raise ValueError("a fitted TextClassifier's pickle leaves out init; call set_params(init=...) first")
        options = self.get_params(deep=False)
        if isinstance(self.init, str | os.PathLike):
            options["init"] = loading.load(self.init)
        self._has_columns = import_extra("sklearn.utils.multiclass", "sklearn").is_multilabel(y)
        labels = np.asarray(y) if self._has_columns and is_table(y) else y
        self.classifier_ = train_classifier(X, Verbatim(labels), sample_weight=sample_weight, progress=False, **options)
        names = self.classifier_.labels
        self.classes_ = np.array(names, object if isinstance(names[-1], str) else None)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        _validation.check_is_fitted(self)
        return self.classifier_.probabilities(
            X, column=self.column, source_format=self.source_format, threads=self.threads, progress=False
        )

    def predict(self, X: Any) -> NDArray[Any]:
        chances = self.predict_proba(X)
        if not self._has_columns:
            return np.asarray(self.classes_[chances.argmax(axis=1)])
        is_best = np.arange(len(self.classes_)) == chances.argmax(axis=1)[:, None]
        return np.asarray(is_best if self.classifier_.exclusive else chances >= 0.5, int)

    def __getstate__(self) -> dict[str, Any]:
        """The classifier has taken in what it needs of `init`, which may be far larger."""
        state = dict(super().__getstate__())
        is_spent = "classifier_" in state and isinstance(self.init, Vectors | Classifier)
        return state | {"init": _LEFT_OUT} if is_spent else state

    def __sklearn_clone__(self) -> Self:
        return _clone(self, sharing="init")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.classifier_tags.multi_label = True, False, True
        return tags
