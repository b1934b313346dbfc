"""Vectors with the record of their training, and loading either kind."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import frozen
from .._base.checks import InputError, InputTypeError, check_decoding, whole_number
from .._base.locks import cached_property
from .._base.schema import COUNT, FINITE, Interval, matches
from .._base.threads import long_running
from ..corpus.vocabulary import Vocabulary, vocabulary_of, word_list
from ..settings import METHODS, MethodSettings, Settings, Word2VecSettings, make_settings
from ..text.columns import is_table
from ..text.tokenizer import Tokenize, Word
from . import formats
from .formats import compaction, parquet
from .formats.parquet import ContentsChecker
from .int8 import Int8Matrix
from .neighbours import Storage, read_only
from .prediction import LATEST_RUN, PairCounts, Predictor
from .space import Space
from .subwords import Subwords
from .vectors import Vectors

_COMPACT_PAIRS = 16  # Of an item's commonest pairs. All of them would nearly double a compact file.
_TABLE_NAMES = ("input_vector", "context_vector")


class Epoch(NamedTuple):
    """One pass over the data: its number from 1, its mean loss for each prediction or cell, and its duration."""

    epoch: int
    loss: float
    seconds: float


def _is_epoch(record: Any) -> bool:
    return matches(record, {"epoch": COUNT, "loss": float, "seconds": float}) and len(record) == len(Epoch._fields)


HISTORY = [_is_epoch]  # The form of a header's list of epochs.
_MODEL_FIELDS = {"method": tuple(METHODS), "settings": dict, "history": HISTORY, "explained_share": (None, float)}


class Model(Vectors):
    """What `fastvec.train` returns.

    Attributes:
        settings: The options in force, including those chosen from the corpus's size, and `method`.
        history: One record an epoch.
        explained_share: For SVD, the share of the squared singular values that is kept. Otherwise None.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        matrix: Storage,
        input_vectors: Storage | None,
        context_vectors: Storage | None,
        settings: MethodSettings,
        history: Iterable[Epoch] = (),
        explained_share: float | None = None,
        *,
        subwords: Subwords | None = None,
        extras: Mapping[str, NDArray[Any]] | None = None,
    ) -> None:
        if subwords and subwords.known is None:
            subwords = subwords.knowing(vocabulary.array)
        super().__init__(vocabulary, matrix, subwords=subwords)
        self._extras = {name: frozen(np.asarray(array)) for name, array in (extras or {}).items()}
        self._trained = tuple(read_only(table) for table in (input_vectors, context_vectors) if table is not None)
        self.settings = cast(Settings, settings)
        self.history = tuple(history)
        self.explained_share = explained_share

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For the first releases' pickles, and those of a user's subclass."""
        state.pop("_predictor", None)  # It is only a cache, whose form may have changed.
        state.setdefault("_extras", state.pop("extras", {}))
        if "input_vectors" in state:
            state["_trained"] = state.pop("input_vectors"), state.pop("context_vectors")
        super().__setstate__(state)

    def _tables(self, user: str) -> tuple[Storage, ...]:
        if not self._trained:
            raise InputError(
                f"{user} needs the tables as trained, which a compact model keeps only for baskets and sequences; "
                "use the model from before it was made compact, as a plain save keeps it"
            )
        return self._trained

    @property
    def input_vectors(self) -> NDArray[np.float32]:
        """As trained, before `combine` and `subtract_mean`."""
        return frozen(self._tables("input_vectors")[0][:])

    @property
    def context_vectors(self) -> NDArray[np.float32]:
        """As trained, before `combine` and `subtract_mean`."""
        return frozen(self._tables("context_vectors")[1][:])

    @cached_property
    def _predictor(self) -> Predictor:
        settings = cast(MethodSettings, self.settings)
        if not isinstance(settings, Word2VecSettings):
            raise InputError(f"predict needs skip-gram or CBOW, not {settings.method}; use most_similar or train those")
        ngrams = self.subwords
        (inputs, contexts) = self._tables("predict")
        trained = replace(ngrams, matrix=ngrams.trained) if ngrams and ngrams.trained is not None else None
        return Predictor(Space(self._vocabulary, inputs, trained), contexts, settings, self._extras)

    def predict(
        self,
        words: Word | Iterable[Word],
        topn: int = 10,
        *,
        among: Iterable[Word] | None = None,
        exclude: Word | Iterable[Word] | None = None,
        skip_unknown: bool = False,
    ) -> list[tuple[Word, float]]:
        """The words or items most likely to occur with these, as (word, probability) pairs without the given ones.

        Unlike `most_similar`, it finds complements and not substitutes, and it favours what is common. A model of
        sequences takes a history, oldest first, and answers with what comes next.

        The probabilities of all other words add up to 1. `among` and `exclude` only pick from them, and `exclude` may
        name unknown words. With `skip_unknown`, unknown words are passed over, and no known word means no answers.
        """
        return self.predict_batch([words], topn, among=among, exclude=exclude, skip_unknown=skip_unknown)[0]

    @long_running
    def predict_batch(
        self,
        baskets: Iterable[Word | Iterable[Word]],
        topn: int = 10,
        *,
        among: Iterable[Word] | None = None,
        exclude: Word | Iterable[Word] | Iterable[Iterable[Word]] | None = None,
        skip_unknown: bool = False,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> list[list[tuple[Word, float]]]:
        """What `predict` gives for each basket or history, faster than a loop. `exclude` may have a list for each."""
        if isinstance(baskets, str) or is_table(baskets):
            raise InputTypeError("baskets must be a list or one column of a table; for one basket, use predict")
        baskets = word_list("baskets", baskets) if hasattr(baskets, "to_pylist") else baskets
        return self._predictor.answer(baskets, topn, among, exclude, skip_unknown)

    def _summary(self) -> dict[str, Any]:
        facts = {"method": self.settings.method} | super()._summary()
        if not self.history:
            return facts | {"explained share": self.explained_share}
        seconds = sum(record.seconds for record in self.history)
        return facts | {"epochs": len(self.history), "loss": self.history[-1].loss, "seconds": seconds}

    def _with_training(self, of_vectors: store.Contents, extras: dict[str, Any] | None) -> store.Contents:
        """With None for `extras`, the tables as trained are left out too."""
        _, header, table, arrays = of_vectors
        training = {
            "method": self.settings.method,
            "settings": asdict(self.settings),
            "history": [record._asdict() for record in self.history],
            "explained_share": self.explained_share,
        }
        if extras is not None:
            table = {**table, **dict(zip(_TABLE_NAMES, self._trained, strict=False))}
            arrays = {**arrays, **{f"extras.{name}": array for name, array in extras.items()}}
        return store.Contents(parquet.MODEL_FILE, header | training, table, arrays)

    def _contents(self) -> store.Contents:
        return self._with_training(super()._contents(), self._extras)

    def _inference_state(self) -> compaction.InferenceState:
        """The tables as trained would triple the file. They stay for items, of which `predict` is the main query."""
        recipe = self._vocabulary.recipe
        has_items = recipe and recipe.document_type in ("baskets", "sequences")
        if not (has_items and self._trained and self.settings.method in ("skipgram", "cbow")):
            state = super()._inference_state()
            return state._replace(contents=self._with_training(state.contents, None))
        state = parquet.inference_state_of(self._space)
        pairs = PairCounts.among(self._extras)
        contents = self._with_training(
            state.contents, self._extras | (pairs.as_extras(_COMPACT_PAIRS) if pairs else {})
        )
        return state._replace(contents=contents, vectors=(*state.vectors, *(f"table.{name}" for name in _TABLE_NAMES)))


def extras_of(model: Model) -> dict[str, NDArray[Any]]:
    """The other arrays that training left, such as position weights."""
    return model._extras


def _expect_model(parts: ContentsChecker, is_limited: bool) -> MethodSettings:
    parts.fields(parts.header, _MODEL_FIELDS)
    with parts.parsing("settings", TypeError, ValueError, OverflowError):
        settings = make_settings(parts.header["method"], parts.header["settings"])
    unset = {name for name, value in asdict(settings).items() if value is None}
    parts.require(unset <= parts.header["settings"].keys(), "a setting is missing")
    words, dim = parquet.expect_space(parts, settings.dim)
    halves = 2 if vars(settings).get("combine") == "concat" else 1
    parts.require(dim == halves * settings.dim, "its vectors and its settings disagree in dim")
    if any(f"table.{name}" in parts.found for name in _TABLE_NAMES):
        for name in _TABLE_NAMES:
            parts.expect_matrix(f"table.{name}", words, settings.dim)
    for name in [name for name in parts.found if name.startswith("extras.")]:
        if name == "extras.positions":
            offsets = 2 * settings.window if vars(settings).get("positions") else None
            parts.expect(name, np.float32, (offsets, None if offsets is None else settings.dim), FINITE)
        elif name == "extras.whitening":
            parts.expect(name, np.float32, (dim, dim), FINITE)
        elif name == f"extras.{LATEST_RUN}":
            _, size = parts.expect_unbounded(name, np.int64, (2, None), Interval(0))
            last_row = words if vars(settings).get("loss") == "hierarchical" else words - 1
            is_inside = size and (is_limited or parts.read(name)[0].max() <= last_row)
            parts.require(is_inside, "its tree and its words disagree")
        elif name.startswith("extras.pair_"):
            shape = parts.expect_unbounded("extras.pair_counts", np.float32, (None, None), Interval(0))
            parts.require(shape[0] == words or (is_limited and shape[0] > words), "its pairs and its words disagree")
            parts.expect("extras.pair_words", np.int32, shape, Interval(0, shape[0] - 1))
        else:
            array = parts.found[name]
            parts.require(hasattr(array, "dtype"), f"it has no array {name!r}")
            parts.expect_unbounded(name, array.dtype, array.shape)
    return settings


def _for_first_words(extras: dict[str, Any], size: int, settings: MethodSettings) -> dict[str, Any]:
    """Without what names later words. A Huffman tree gives those the row `size`, so `predict` knows it to be cut."""
    pairs = PairCounts.among(extras)
    kept = extras | (pairs.head(size).as_extras() if pairs else {})
    if LATEST_RUN in kept and kept[LATEST_RUN][0].max() >= size:
        rows, counts = kept.pop(LATEST_RUN)[:]
        if vars(settings).get("loss") == "hierarchical":
            kept[LATEST_RUN] = np.stack([np.minimum(rows, size), counts])
    return kept


def _from_contents(
    contents: store.Contents, own_tokenizer: Tokenize | None, source: object, is_limited: bool = False
) -> Vectors:
    """If it `is_limited`, the table may have only the file's first rows."""
    parts = ContentsChecker(contents, source)
    if contents.kind is parquet.VECTORS_FILE:
        parquet.expect_space(parts)
        space = parquet.space_in(parts.checked(), own_tokenizer)
        return Vectors(space.vocabulary, space.matrix, subwords=space.subwords)
    settings = _expect_model(parts, is_limited)
    contents = parts.checked()
    space = parquet.space_in(contents, own_tokenizer)
    inputs, contexts = map(contents.table.get, _TABLE_NAMES)
    history = [Epoch(**record) for record in parts.header["history"]]
    share = parts.header["explained_share"]
    extras = contents.arrays_in("extras")
    if is_limited:
        extras = _for_first_words(extras, len(space.matrix), settings)
    return Model(
        space.vocabulary,
        space.matrix,
        inputs,
        contexts,
        settings,
        history,
        share,
        subwords=space.subwords,
        extras=extras,
    )


def _describe(vectors: Vectors) -> dict[str, Any]:
    facts = vectors._summary() | vocabulary_of(vectors).describe()
    if vectors.subwords:
        facts |= {"n-gram rows": len(vectors.subwords.used)} | vectors.subwords.rule._asdict()
    if isinstance(vectors, Model):
        facts |= {name: value for name, value in asdict(vectors.settings).items() if name not in facts}
    return facts


def _contents_of(vectors: Vectors) -> tuple[store.Contents, Tokenize | None]:
    return vectors._contents(), vocabulary_of(vectors).own_tokenizer


VECTORS = compaction.storable(parquet.VECTORS_FILE, Vectors, _contents_of, _from_contents, _describe)
MODELS = compaction.storable(parquet.MODEL_FILE, Model, _contents_of, _from_contents, _describe)


def compacted(vectors: Vectors) -> Vectors:
    """What saving them with `compact=True` and loading them would give."""
    state = vectors._inference_state()
    contents = state.changed({name: Int8Matrix.of(matrix) for name, matrix in state.matrices().items()})
    return _from_contents(contents, vocabulary_of(vectors).own_tokenizer, "vectors")


def as_vectors(
    given: Any,
    name: str = "vectors",
    *,
    limit: int | None = None,
    errors: str = "strict",
    encoding: str = "utf-8",
    mmap: bool = False,
) -> Vectors:
    """Return `given` if it is vectors, or else load that file. Errors call it `name`. The rest is as for `load`."""
    if isinstance(given, Vectors):
        return given
    if not isinstance(given, str | os.PathLike):
        hint = "; for gensim's, use Vectors.from_gensim" if hasattr(getattr(given, "wv", given), "index_to_key") else ""
        raise InputTypeError(f"{name} must be Vectors or their file, not {type(given).__name__}{hint}")
    check_decoding(encoding, errors)
    limit = limit if limit is None else whole_number("limit", limit, 1)
    path = Path(given).expanduser()
    kind = formats.kind_in(path)
    if kind:
        stored: Vectors = (MODELS if kind == MODELS.kind.name else VECTORS).open(path, limit, mmap)
        return stored
    if mmap and path.exists():
        raise InputError(f"mmap=True needs fastvec's own format; load {path} without it, and save it as .parquet")
    space = formats.read(path, formats.LoadOptions(limit, encoding, errors))
    return Vectors(space.vocabulary, space.matrix, subwords=space.subwords)
