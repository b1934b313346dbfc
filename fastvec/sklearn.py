"""Steps of a scikit-learn pipeline: document vectors, and the classifier."""

import copy
import inspect
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, ClassVar, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from ._base.checks import InputError, InputTypeError, PathLike, import_extra, one_of, suggestion
from ._base.linalg import zca_whitening
from ._base.threads import running
from .classify import Classifier, train_classifier
from .corpus import Corpus
from .corpus.vocabulary import vocabulary_of
from .settings import METHODS, READING_OPTIONS, ClassifierOptions, TrainOptions, Word2VecSettings
from .text.batches import Kept
from .text.columns import is_missing, is_table
from .text.documents import read
from .text.labelled import Verbatim, in_order
from .text.reading import Reading
from .train import train
from .vectors import Vectors, as_vectors, embedding
from .vectors.model import compacted
from .vectors.vectors import space_of

__all__ = ["Embedder", "TextClassifier"]

_base = import_extra("sklearn.base", "sklearn")
_class_weights = import_extra("sklearn.utils.class_weight", "sklearn")
_multiclass = import_extra("sklearn.utils.multiclass", "sklearn")
_validation = import_extra("sklearn.utils.validation", "sklearn")

# These three were chosen by cross-validation on Banking77's training queries.
_WHITENING = 0.4  # More whitening amplifies informative rare directions, but also noise.
_LENGTHS = {"mean": 4, "max": 2}  # Longer rows act as a weaker penalty. These suit a classifier's default, C=1.
_SKIPGRAM = {"learning_rate": 0.05, "combine": "sum", "whiten": 0, "negatives": 5, "rare_boost": 0}
_MAX_FITTED = 50_000  # The rescaling is learned from this many documents at most. More would not change it.
_NO_WEIGHT = 1e-100  # For a class weight of 0, whose logarithm the classifier could not take.
_LEFT_OUT = "<left out of the pickle>"


def _defaults(corpus: Corpus, method: str, options: dict[str, Any]) -> dict[str, Any]:
    """A classifier gains from wide vectors, from topical contexts, and from every rare or misspelled word."""
    defaults: dict[str, Any] = {"dim": 300, "window": 15, "min_count": 1 if corpus.n_tokens < 1e6 else 3}
    if method == "svd":
        return defaults | {"dim": max(1, min(300, len(vocabulary_of(corpus)) // 2))}
    defaults |= {"epochs": int(np.clip(1e7 / corpus.n_tokens, 5, 20))}
    if issubclass(METHODS[method], Word2VecSettings):
        defaults |= {"subwords": not vocabulary_of(corpus).has_integers, "weight_decay": 0}
    return defaults | (_SKIPGRAM if method == "skipgram" and options.get("loss") != "hierarchical" else {})


def _fit_rescaling(features: NDArray[np.float32], length: float) -> tuple[Any, Any, float]:
    """The last arguments of `_rescaled`. They are plain data, since a fitted estimator's pickle holds them."""
    # A few documents say little of the centre or of the directions, so both are shrunk towards changing nothing.
    centre = features.sum(axis=0) / (len(features) + 1)
    centred = features - centre
    moments = (centred.T @ centred).astype(np.float64)
    # ZCA whitening keeps the vectors' own axes, so that scaling each column afterwards does not whiten them fully.
    return centre, zca_whitening(moments, _WHITENING, ridge=len(moments) / len(features)), length


def _rescaled(features: NDArray[np.float32], centre: Any, whitening: Any, length: float) -> NDArray[np.float32]:
    """Centre and partly whiten features, and give each row one length. A row of zeros stays so."""
    rows = (features - centre) @ whitening * features.any(axis=1, keepdims=True)
    return np.asarray(rows * (length / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)))


def _without_training(vectors: Vectors) -> Vectors:
    if space_of(vectors).is_compact:
        return vectors
    space = space_of(vectors).for_queries()
    return Vectors(space.vocabulary, space.matrix, subwords=space.subwords)


class _Estimator(_base.BaseEstimator):  # type: ignore[name-defined,misc]
    """Each of the constructor's `**options` is a parameter, which None leaves to its default."""

    _OPTIONS: ClassVar[list[str]]
    _SHARED: ClassVar[list[str]]  # The parameters that may hold vectors, a classifier or texts.

    def __init_subclass__(cls, options: type | None = None, **keywords: Any) -> None:
        """scikit-learn finds an estimator's parameters in the signature of its constructor."""
        if options:
            cls._OPTIONS = list(options.__annotations__)
            signature = inspect.signature(cls.__init__)
            *declared, _ = signature.parameters.values()
            added = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in cls._OPTIONS]
            vars(cls.__init__)["__signature__"] = signature.replace(parameters=declared + added)
            for name in cls._OPTIONS:  # An estimator that was pickled before an option existed lacks it.
                setattr(cls, name, None)
        super().__init_subclass__(**keywords)

    def _set_options(self, options: Mapping[str, Any]) -> None:
        for name in options.keys() - self._OPTIONS:
            raise InputTypeError(f"{type(self).__name__} has no parameter {name!r}{suggestion(name, self._OPTIONS)}")
        for name in self._OPTIONS:
            setattr(self, name, options.get(name))

    def _given(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    # A pickle leaves things out, and copies would be made from one, so they are made otherwise.
    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin

    def __sklearn_clone__(self) -> Self:
        """What is large, and is never changed, is shared by clones."""
        without = copy.copy(self)
        without.__dict__.update(dict.fromkeys(self._SHARED))
        twin: Self = _base.BaseEstimator.__sklearn_clone__(without)
        twin.__dict__.update({name: getattr(self, name) for name in self._SHARED})
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


class Embedder(_base.TransformerMixin, _Estimator, options=TrainOptions):  # type: ignore[name-defined,misc]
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

    _SHARED: ClassVar = ["vectors"]
    # As `fit` left them: the parameter `vectors`, `vectors_`, and the compact form of vectors that it trained. Features
    # come from that copy, since no other way gives a small pickle, the same features after it, and a whole `vectors_`.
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
        self.vectors = vectors
        self.pooling = pooling
        self.rescale = rescale
        self.method = method
        self.threads = threads
        self._set_options(options)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train or load the vectors, and learn the rescaling. The labels are not used."""
        poolings = one_of("pooling", self.pooling, ["mean", "max", "mean+max"]).split("+")
        with running(self.threads or -1, progress=False):
            source = self._read(X)
            if not source.batches:
                raise InputError("X has no documents")
            self.vectors_ = self._vectors_for(source)
            self._poolings = poolings
            self._fitted = self.vectors, self.vectors_, compacted(self.vectors_) if self.vectors is None else None
            self._rescalings: dict[str, tuple[Any, Any, float]] = {}
            if self.rescale:
                every = math.ceil(sum(len(batch.documents) for batch in source.batches) / _MAX_FITTED)
                for name, part in zip(poolings, np.hsplit(self._pooled(source, every), len(poolings)), strict=True):
                    self._rescalings[name] = _fit_rescaling(part, _LENGTHS[name])
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[np.float32]:
        with running(self.threads or -1, progress=False):
            source = self._read(X)
            return self.fit(source)._features(source)

    def _read(self, X: Any) -> Kept:
        """Fitting goes over its documents twice, and a generator or an open file can be read only once."""
        if isinstance(X, str | bytes):
            raise InputTypeError("X must be a list or column of texts; put a single text in a list")
        width = getattr(X, "shape", (0, 1))[-1] if is_table(X) else 1
        if width > 1 and self.column is None and self.group_by is None:
            raise InputTypeError(
                f"X has {width} columns; pass column=, or the one with the texts, or use a ColumnTransformer"
            )
        return read(X, Reading.of(self._given(READING_OPTIONS), keeps_empty=True)).kept()

    def _vectors_for(self, source: Kept) -> Vectors:
        options = self._given(name for name in self._OPTIONS if name not in READING_OPTIONS)
        if self.vectors is not None:
            name = next(iter(options), None if self.method == "skipgram" else "method")
            if name:
                raise InputError(f"{name} applies to training, and vectors are given; leave one out")
            is_ours = isinstance(self.vectors, Vectors | str | os.PathLike)
            return as_vectors(self.vectors) if is_ours else Vectors.from_gensim(self.vectors)
        method = one_of("method", self.method, METHODS)
        corpus = Corpus.build(source, **self._given(READING_OPTIONS))
        return train(corpus, method, **_defaults(corpus, method, options) | options)

    def _compact_form(self) -> Vectors | None:
        _, trained, compact = self._fitted
        return compact if trained is self.vectors_ else None

    def _pooled(self, source: Kept, every: int = 1) -> NDArray[np.float32]:
        """The poolings side by side, for each document or for one in `every`."""
        vectors = self._compact_form() or self.vectors_
        documents = embedding.documents_for(vocabulary_of(vectors), source, **self._given(READING_OPTIONS))
        blocks: Any = map(np.hstack, embedding.pooled(space_of(vectors), documents, self._poolings, True))
        if every > 1:
            blocks = islice(chain.from_iterable(blocks), 0, None, every)
        features = embedding.stacked(blocks, vectors.dim * len(self._poolings))
        embedding.warn_of_blanks(vocabulary_of(vectors), features)
        return features

    def transform(self, X: Any) -> NDArray[np.float32]:
        """A row for each document. One with no known word gets zeros."""
        _validation.check_is_fitted(self)
        with running(self.threads or -1, progress=False):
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


class TextClassifier(_base.ClassifierMixin, _Estimator, options=ClassifierOptions):  # type: ignore[name-defined,misc]
    """`fastvec.train_classifier` as an estimator, with the same options. None leaves one to its default.

    For several labels a text, `y` is a matrix of zeros and ones, and so are the predictions.

    Args:
        unlabelled: More texts to learn from, or True for the rows of `X` whose `y` is None, NaN or blank.
        init: Word vectors or a classifier, or the file of either.
        threads: One, so that a fit repeats exactly and a search's jobs do not compete. -1 is every core.

    Attributes:
        classifier_: The `Classifier`, which can `explain` and `save`.
        classes_: The labels, in the order of the columns of `predict_proba`.
    """

    _SHARED: ClassVar = ["init", "unlabelled"]
    unlabelled: Any = False  # For an estimator that was pickled before it had one.

    def __init__(
        self,
        *,
        unlabelled: Any = False,
        class_weight: Mapping[Any, float] | str | None = None,
        init: Vectors | Classifier | PathLike | None = None,
        threads: int | None = 1,
        **options: Unpack[ClassifierOptions],
    ) -> None:
        self.unlabelled = unlabelled
        self.class_weight = class_weight
        self.init = init
        self.threads = threads
        self._set_options(options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if isinstance(X, str | bytes) or y is None:
            raise InputTypeError("X must be a list or column of texts, and y their labels")
        for name in self._SHARED:
            if isinstance(getattr(self, name), str) and getattr(self, name) == _LEFT_OUT:
                raise InputError(
                    f"a fitted TextClassifier's pickle leaves out {name}; call set_params({name}=...) first"
                )
        if isinstance(self.unlabelled, Iterator):
            raise InputTypeError("unlabelled would be used up by the first fit; pass a list, a table or a file")
        self._has_columns = _multiclass.is_multilabel(y)
        if self._has_columns:
            labels = np.asarray(y) if is_table(y) else y
            classes = np.arange(np.shape(labels)[1])
        else:
            labels = _validation.column_or_1d(y if hasattr(y, "dtype") else np.array(y, object), warn=True)
            has_label = np.array([not (is_missing(label) or str(label).strip() == "") for label in labels], bool)
            present = np.array(labels[has_label].tolist()) if labels.dtype == object else labels[has_label]
            _multiclass.check_classification_targets(present)
            classes = np.unique(present)
            labels = np.where(has_label, labels.astype(object), None)
        self.classifier_ = train_classifier(
            X,
            Verbatim(labels),
            unlabelled=self.unlabelled,
            class_weight=self._class_weight(labels, classes, sample_weight),
            sample_weight=sample_weight,
            init=self.init,
            threads=self.threads,
            progress=False,
            **self._given(self._OPTIONS),
        )
        names = in_order({*classes.tolist(), *self.classifier_.labels})  # `init` may have had more.
        dtype = object if isinstance(names[-1], str) else None
        self.classes_ = classes if len(names) == len(classes) else np.array(names, dtype)
        return self

    def _class_weight(self, labels: Any, classes: NDArray[Any], sample_weight: Any) -> Any:
        """scikit-learn's rules: a weight may be 0, and a fold may lack a class that has one."""
        if self._has_columns or not isinstance(self.class_weight, Mapping):
            return self.class_weight
        given = np.array([label for label in labels if label is not None], classes.dtype)
        weights = _class_weights.compute_class_weight(dict(self.class_weight), classes=classes, y=given)
        weighed = set(labels if sample_weight is None else labels[np.asarray(sample_weight) > 0])
        has_rows = np.array([name in weighed for name in classes.tolist()])
        weights[weights == 0] = _NO_WEIGHT
        return dict(zip(classes[has_rows].tolist(), weights[has_rows].tolist(), strict=True))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        _validation.check_is_fitted(self)
        reading = self._given(name for name in READING_OPTIONS if name != "tokenizer")
        known = self.classifier_.probabilities(X, threads=self.threads, progress=False, **reading)
        if known.shape[1] == len(self.classes_):
            return known
        # A class whose rows all weigh 0 was not learned, and has the probability 0.
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, np.isin(self.classes_, self.classifier_.labels)] = known
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        chances = self.predict_proba(X)
        if not self._has_columns:
            return np.asarray(self.classes_[chances.argmax(axis=1)])
        is_best = np.arange(len(self.classes_)) == chances.argmax(axis=1)[:, None]
        return np.asarray(is_best if self.classifier_.exclusive else chances >= 0.5, int)

    def __getstate__(self) -> dict[str, Any]:
        """The classifier has taken in what it needs of `init` and `unlabelled`, which may be far larger, or private."""
        state = dict(super().__getstate__())
        if "classifier_" in state:
            held = [name for name in self._SHARED if not isinstance(state.get(name), str | os.PathLike | bool | None)]
            state |= dict.fromkeys(held, _LEFT_OUT)
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class _Rescaling(list[Any]):
    """In the second release's pickles, an `Embedder` holds an object of this name where it now holds a tuple."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self[:] = state["_centre"], state["_matrix"], state["_length"]

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)
