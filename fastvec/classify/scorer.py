"""From texts to their labels' log-probabilities: a bag of weighted rows, their sum, and the output layer.

There are two scorers, fastvec's own and fastText's. Each also knows what it puts in a stored file.
"""

import codecs
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import Matrix
from .._base.checks import InputError, InputTypeError, real_number, whole_number
from .._base.schema import COUNT, FINITE, Interval, is_encoding
from ..corpus.vocabulary import check_recipe
from ..text.batches import Batch, holds_texts, listed
from ..text.columns import bytes_of
from ..text.documents import Documents, read
from ..text.labelled import Label
from ..text.reading import Reading
from ..text.recipe import Recipe
from ..text.tokenizer import WHITESPACE, Tokenize
from ..vectors.fasttext import file
from ..vectors.formats.compaction import InferenceState, PrunableRows
from ..vectors.formats.parquet import ContentsChecker
from ..vectors.int8 import Int8Matrix
from ..vectors.neighbours import Storage, read_only
from ..vectors.pooling import hidden_vectors
from ..vectors.product_quantisation import Quantised
from .calibration import Calibration, Float64Array, LabelCounts, OutputLayer

if TYPE_CHECKING:
    from ..kernels.features import Bags
    from ..vectors.fasttext.model import FastTextModel
    from .features import Features

Answer = TypeVar("Answer")


def _without_copies_or_sketch(header: store.Header) -> store.Header:
    return header | {"distinct": None, "sketch": []}


# Version 2 may keep HTML's tags in its texts, which a reader of version 1 would not know to do.
CLASSIFIER_FILE = store.Kind("classifier", (store.unchanged, _without_copies_or_sketch))
_LABELLED = Interval(math.nextafter(0.5, 1))  # A base rate lies half a text away from all and from none.
_FIELDS = {  # Of one that fastvec trained.
    "labels": [(str, int, float)],
    "exclusive": bool,
    "labelled": _LABELLED,
    "distinct": (None, _LABELLED),
    "sketch": [range(2**32)],
    "texts": COUNT,
    "ngram_weight": Interval(0, 1),
    "calibration": dict.fromkeys(Calibration._fields, FINITE),
}
_FEW_LABELS = 100  # For so many of the likeliest, a pass for each is quicker than a sort.
_SMALL_SKETCH = 32  # In a compact file.
_MAX_PADDING = 64  # Of a row, on any machine.


def _likeliest(log_probs: Float64Array, k: int | None) -> NDArray[np.int64]:
    """Each row's highest columns, of which the earlier wins a tie."""
    if k is None or k > _FEW_LABELS or 4 * k > log_probs.shape[1]:
        return np.argsort(-log_probs, axis=1, kind="stable")[:, :k]
    rest = log_probs.copy() if k > 1 else log_probs
    best = np.empty((len(rest), k), np.int64)
    for rank in range(k):
        if rank:
            rest[np.arange(len(rest)), best[:, rank - 1]] = -np.inf
        best[:, rank] = rest.argmax(axis=1)
    return best


class Scorer(ABC):
    """`rows` has a row for each feature. If the labels are `exclusive`, a text has exactly one."""

    is_product_quantised = False

    def __init__(self, labels: Iterable[Label], recipe: Recipe, rows: Storage | Quantised, exclusive: bool) -> None:
        self.labels = tuple(labels)
        self.recipe = recipe
        self.rows = rows if isinstance(rows, Quantised) else read_only(rows)
        self.exclusive = exclusive

    @abstractmethod
    def bags(self, batch: Batch, recipe: Recipe) -> Iterator["Bags"]:
        """Each text's features, as rows with weights, for a run of texts at a time."""

    @abstractmethod
    def phrases(self, batch: Batch) -> tuple[list[str], "Bags"]:
        """The distinct words and phrases of one text, each with its share of the text's bag."""

    @abstractmethod
    def log_probabilities(self, hidden: Matrix, exact: bool = False) -> Float64Array:
        """For each hidden vector and label. fastText's own are approximate, unless they must be `exact`."""

    @abstractmethod
    def contents(self) -> store.Contents: ...

    @abstractmethod
    def inference_state(self) -> InferenceState: ...

    def were_trained_on(self, batch: Batch, recipe: Recipe) -> list[bool]:
        """For a random sample of the texts, which is empty if it cannot tell."""
        return []

    def read(self, texts: Any, options: Any, **needs: Any) -> Documents:
        if isinstance(texts, str | bytes):
            raise InputTypeError("texts must be a list or a column; put a single text in one, or pass a file as a Path")
        return read(texts, Reading.of(options, like=self.recipe, for_classifier=True, keeps_empty=True, **needs))

    def score(self, documents: Documents, answer: Callable[[Float64Array], Answer]) -> Iterator[Answer]:
        """What `answer` makes of the log-probabilities of each run of texts. Batches go to all threads."""
        return chain.from_iterable(documents.map(lambda batch, recipe: self.score_batch(batch, recipe, answer)))

    def score_batch(self, batch: Batch, recipe: Recipe, answer: Callable[[Float64Array], Answer]) -> list[Answer]:
        hidden = (hidden_vectors(self.rows, bags) for bags in self.bags(batch, recipe))
        return [answer(self.log_probabilities(own)) for own in hidden]

    def top(self, documents: Documents, k: int | None, threshold: float) -> Iterator[list[tuple[Any, float]]]:
        """What `Classifier.top` gives for each text."""
        k = k if k is None else whole_number("k", k, 1)
        threshold = real_number("threshold", threshold, 0, 1)

        def pairs(log_probs: Float64Array) -> list[list[tuple[Any, float]]]:
            best = _likeliest(log_probs, k)
            probabilities = np.exp(log_probs[np.arange(len(log_probs))[:, None], best])
            is_kept = probabilities >= threshold
            labels = map(self.labels.__getitem__, best[is_kept].tolist())
            in_turn = zip(labels, probabilities[is_kept].tolist(), strict=True)
            return [list(islice(in_turn, size)) for size in is_kept.sum(axis=1).tolist()]

        return chain.from_iterable(self.score(documents, pairs))


class TfidfScorer(Scorer):
    """What `train_classifier` makes. `sketch` has the least hashes of the texts that it was trained on."""

    def __init__(
        self, labels: Iterable[Label], features: "Features", rows: Storage, output: OutputLayer, sketch: Sequence[int]
    ) -> None:
        super().__init__(labels, features.recipe, rows, output.exclusive)
        self.features = features
        self.output = output
        self.sketch = tuple(sketch)

    def bags(self, batch: Batch, recipe: Recipe) -> Iterator["Bags"]:
        return map(self.features.bags, self.features.parts(batch, recipe))

    def were_trained_on(self, batch: Batch, recipe: Recipe) -> list[bool]:
        from .features import text_hashes

        highest = max(self.sketch) if len(self.sketch) >= _SMALL_SKETCH else math.inf
        parts = self.features.parts(batch, recipe) if self.sketch else ()
        hashes = (text_hashes(part.words, part.texts) for part in parts)
        return [own in self.sketch for part in hashes for own in part[part <= highest].tolist()]

    def phrases(self, batch: Batch) -> tuple[list[str], "Bags"]:
        return self.features.phrases(batch)

    def log_probabilities(self, hidden: Matrix, exact: bool = False) -> Float64Array:
        return self.output.log_probabilities(hidden)

    def places_among(self, labels: Sequence[Label]) -> list[int]:
        """Where each of its own labels stands among these."""
        places = {label: place for place, label in enumerate(labels)}
        return [places[label] for label in self.labels]

    def contents(self) -> store.Contents:
        layer = self.output
        features = self.features
        table = {"key": pa.array(features.keys.view(np.int32)), "count": pa.array(features.counts.view(np.int32))}
        header = features.recipe.to_json() | {"texts": features.texts, "ngram_weight": features.ngram_weight}
        header |= {"labels": self.labels, "exclusive": layer.exclusive, "labelled": layer.rows.texts}
        header["calibration"] = layer.calibration._asdict()
        arrays = {"output": layer.weights, "label_counts": layer.rows.counts, "class_weights": layer.class_weights}
        header["sketch"] = self.sketch
        header["distinct"] = None
        if layer.distinct.texts != layer.rows.texts:
            header["distinct"] = layer.distinct.texts
            arrays["distinct_counts"] = layer.distinct.counts
        return store.Contents(CLASSIFIER_FILE, header, table | {"row": self.rows}, arrays)

    def inference_state(self) -> InferenceState:
        contents = self.contents()
        contents.header["sketch"] = self.sketch[:_SMALL_SKETCH]

        def listing(rows: NDArray[np.int64]) -> dict[str, Any]:
            return {f"table.{name}": contents.table[name].take(rows) for name in ("key", "count")}

        prunable = PrunableRows("features", "table.row", self.features.squared_weights, listing)
        return InferenceState(contents, f"all {len(self.labels):,} labels", (), prunable)

    @classmethod
    def from_stored(cls, parts: ContentsChecker, own_tokenizer: Tokenize | None) -> Self:
        from .features import Features

        parts.fields(parts.header, _FIELDS)
        check_recipe(parts, parts.header)
        labels = len(parts.header["labels"])
        features = len(parts.expect_column("table.key", pa.int32()))
        parts.require(features, "it has no features")
        parts.expect_column("table.count", pa.int32(), length=features)
        _, dim = parts.expect_matrix("table.row", features, None)
        parts.require(dim <= labels, "its rows and its labels disagree")
        parts.expect("output", np.float32, (labels, dim), FINITE)
        parts.expect("label_counts", np.float64, (labels,), Interval(0))
        if parts.header["distinct"]:
            parts.expect("distinct_counts", np.float64, (labels,), Interval(0))
        parts.expect("class_weights", np.float64, (labels,), Interval(math.ulp(0), sys.float_info.max))

        _, header, table, arrays = parts.checked()
        rows = LabelCounts(arrays["label_counts"][:], header["labelled"])
        output = OutputLayer(
            weights=arrays["output"][:],
            exclusive=header["exclusive"],
            rows=rows,
            distinct=LabelCounts(arrays["distinct_counts"][:], header["distinct"]) if header["distinct"] else rows,
            class_weights=arrays["class_weights"][:],
            calibration=Calibration(*(header["calibration"][name] for name in Calibration._fields)),
        )
        keys, counts = (np.array(table[name]).view(np.uint32) for name in ("key", "count"))
        known = Features(Recipe.from_json(header, own_tokenizer), keys, counts, header["texts"], header["ngram_weight"])
        return cls(header["labels"], known, table["row"], output, header["sketch"])


class FastTextScorer(Scorer):
    """One of fastText's supervised models, which was trained on text in some `encoding`."""

    def __init__(self, labels: Iterable[str], model: "FastTextModel", encoding: str) -> None:
        exclusive = model.header.settings.loss in (file.SOFTMAX, file.HIERARCHICAL)
        super().__init__(labels, Recipe(WHITESPACE), model.rows, exclusive)
        self._model = model
        self._encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        self.is_product_quantised = model.is_quantised

    def _line(self, document: Any) -> bytes:
        text = document if isinstance(document, str) else " ".join(map(str, document))
        return text.encode(self._encoding, "replace")

    def bags(self, batch: Batch, recipe: Recipe) -> Iterator["Bags"]:
        from ..vectors.fasttext.model import Lines

        if recipe is not self.recipe:
            raise InputError("a model of fastText's splits text at spaces, as it was trained to; leave tokenizer out")
        if isinstance(batch.documents, list) or not holds_texts(batch.documents) or self._encoding != "utf-8":
            lines = Lines.of(list(map(self._line, listed(batch.documents))))
        else:
            text, ends = bytes_of(batch.documents.fill_null(""))
            lines = Lines(text, np.column_stack([ends[:-1], ends[1:]]))
        return (self._model.bags(part)[0] for part in lines.parts())

    def phrases(self, batch: Batch) -> tuple[list[str], "Bags"]:
        words, bags = self._model.shares_of_words(self._line(listed(batch.documents)[0]))
        return [word.decode(self._encoding) for word in words], bags

    def log_probabilities(self, hidden: Matrix, exact: bool = False) -> Float64Array:
        log_probs = np.log(np.clip(self._model.probabilities(hidden[:, :-1], exact), 1e-300, 1))
        # Of labels that tie, fastText gives the last.
        return np.asarray(log_probs if exact else log_probs - 1e-13 * np.arange(len(self.labels))[::-1])

    def _contents(self, arrays: dict[str, Any]) -> store.Contents:
        table = {"label": pa.array(self.labels, pa.large_string())}
        return store.Contents(CLASSIFIER_FILE, {"encoding": self._encoding}, table, arrays)

    def contents(self) -> store.Contents:
        """A plain file holds the bytes of fastText's own."""
        if isinstance(self.rows, Int8Matrix):
            return self.inference_state().contents
        return self._contents({"fasttext": np.frombuffer(b"".join(self._model.blocks()), np.uint8)})

    def inference_state(self) -> InferenceState:
        model = self._model
        # For each of the model's rows, where it stands among the file's rows of buckets, or -1.
        of_buckets = model.own_rows[model.header.n_words :]
        places = np.full(len(self.rows), -1, np.int32)
        places[of_buckets] = np.arange(len(of_buckets), dtype=np.int32)

        def listing(rows: NDArray[np.int64]) -> dict[str, Any]:
            header = model.header.with_words(rows[rows < model.header.n_words])
            return {"head": np.frombuffer(b"".join(header.blocks()), np.uint8), "places": places[rows]}

        contents = self._contents({"output": model.output, "rows": self.rows} | listing(np.arange(len(self.rows))))
        # fastText does not count its n-grams, so a row's length alone must tell its worth.
        prunable = PrunableRows("features", "rows", lambda: np.float32(1), listing)
        return InferenceState(contents, f"all {len(self.labels):,} labels", (), prunable)

    @classmethod
    def from_stored(cls, parts: ContentsChecker) -> Self:
        from ..vectors.fasttext.model import FastTextModel

        parts.fields(parts.header, {"encoding": is_encoding})
        is_plain = "fasttext" in parts.found
        name = "fasttext" if is_plain else "head"
        (size,) = parts.expect_unbounded(name, np.uint8, (None,))
        reader = file.ModelReader(str(parts.source), iter([np.ascontiguousarray(parts.read(name)[:]).data]), size)
        parts.require(reader.header.settings.model == file.SUPERVISED, "its fastText model is not a classifier")
        labels = parts.expect_column("table.label", pa.large_string(), length=reader.header.output_rows)
        model = FastTextModel.read(reader) if is_plain else _compact_model(reader, parts)
        return cls(labels.to_pylist(), model, parts.header["encoding"])


def _compact_model(reader: file.ModelReader, parts: ContentsChecker) -> "FastTextModel":
    """A bucket whose row was pruned still counts in a text's mean, as zeros."""
    from ..vectors.fasttext.model import FastTextModel, places_in

    header = reader.header
    dim = header.settings.dim
    count, width = parts.expect_matrix("rows", None, None)
    agrees = max(header.n_words, 1) <= count <= header.input_rows + 1 and dim <= width < dim + _MAX_PADDING
    parts.require(agrees and isinstance(parts.found["rows"], Int8Matrix), "its rows and its dictionary disagree")
    parts.expect("output", np.float32, (header.output_rows, dim), FINITE)
    parts.expect("places", np.int32, (count,), Interval(-1, header.input_rows - header.n_words - 1))
    reader.check_buckets(reader.position + count * (width + 8))
    arrays = parts.checked().arrays
    places = arrays["places"][:]

    # The rows are the words', then one of zeros, and then those of the buckets that are left.
    zeros = header.n_words
    rows = arrays["rows"].part(np.concatenate([np.arange(zeros), [0], np.flatnonzero(places >= 0)]))
    rows.codes[zeros] = 0
    own_rows = np.full(header.input_rows + 1, zeros, np.int32)
    own_rows[header.n_words + places[places >= 0]] = np.arange(zeros + 1, len(rows))
    own_rows[-1] = -1  # For the buckets that fastText itself pruned.
    return FastTextModel(header, rows, own_rows[places_in(header)], arrays["output"][:])
