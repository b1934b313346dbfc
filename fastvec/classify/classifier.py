"""A trained classifier, and its file."""

import codecs
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import store
from .._base.atomic import PathLike
from .._base.calls import long_running
from .._base.checks import real_number, suggestion, whole_number
from .._base.notices import note
from .._base.schema import COUNT, FINITE, Interval, is_encoding
from .._base.table import Table
from ..corpus.stored import check_recipe
from ..settings import AskingOptions
from ..text.batches import Batch
from ..text.documents import Documents, read
from ..text.labels import Label
from ..text.reading import Reading
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenize
from ..vectors import formats
from ..vectors.formats import shrinking
from ..vectors.formats.fasttext_file import SUPERVISED
from ..vectors.formats.parts import Parts
from ..vectors.neighbours import Storage, read_only
from ..vectors.rounded import Rounded
from .head import Calibration, Head, Numbers, log_odds

if TYPE_CHECKING:
    from ..kernels.features import Bags
    from .fasttext_model import FastTextModel
    from .features import Features

Answer = TypeVar("Answer")

# Version 2 may keep the tags in its texts, which a reader of version 1 would not know to do.
CLASSIFIER_FILE = store.Kind("classifier", (dict,))
_FIELDS = {  # Of one that fastvec trained.
    "labels": [(str, int, float)],
    "exclusive": bool,
    "labelled": Interval(math.nextafter(0.5, 1)),  # A base rate lies half a text away from all and from none.
    "texts": COUNT,
    "ngram_weight": Interval(0, 1),
    "calibration": dict.fromkeys(Calibration._fields, FINITE),
}


def hidden_vectors(rows: Storage, bags: "Bags") -> NDArray[np.float32]:
    """Each bag's weighted sum of rows, and then its squared length."""
    from ..kernels.pooling import NO_SCALES, add_weighted

    table, steps = (rows.codes, rows.steps) if isinstance(rows, Rounded) else (rows, NO_SCALES)
    add_weighted(table[:], steps, bags, hidden := np.empty((len(bags.ends) - 1, rows.shape[1] + 1), np.float32))
    return hidden


class Classifier:
    """What `fastvec.train_classifier` returns. It is immutable, and any number of threads may share it.

    Its methods take texts as `Corpus.build` does, with the same options, and answer for each in turn, empty ones too.
    A string is always a text, so a file needs a `Path`.
    """

    def __init__(
        self,
        labels: Iterable[Label],
        features: "Features | FastTextModel",
        rows: Storage,
        head: "Head | FastTextModel",
    ) -> None:
        self._labels, self._features, self._rows, self._head = tuple(labels), features, read_only(rows), head

    @property
    def labels(self) -> list[Any]:
        """In the order of the columns of `probabilities`."""
        return list(self._labels)

    @property
    def exclusive(self) -> bool:
        """Whether a text has exactly one label. If not, each label has a probability of its own."""
        return self._head.exclusive

    def __repr__(self) -> str:
        kind = "one a text" if self._head.exclusive else "any number a text"
        return f"<Classifier: {len(self._labels):,} labels, {kind}, {len(self._rows):,} features>"

    def _read(self, texts: Any, options: Any, **needs: Any) -> Documents:
        if isinstance(texts, str | bytes):
            raise TypeError("texts must be a list or a column; put a single text in one, or pass a file as a Path")
        return read(
            texts, Reading.of(options, like=self._features.recipe, for_classifier=True, keeps_empty=True, **needs)
        )

    def _answers(self, documents: Documents, answer: Callable[[Numbers], Answer]) -> Iterator[Answer]:
        """What `answer` makes of the log-probabilities of each run of texts."""

        def answers(batch: Batch, recipe: Recipe) -> list[Answer]:
            each = self._features.bags_of(batch, recipe)
            return [answer(self._head.logs(hidden_vectors(self._rows, bags))) for bags in each]

        return chain.from_iterable(documents.map(answers))

    @long_running
    def predict(self, texts: Any, **reading: Unpack[AskingOptions]) -> list[Any]:
        """The likeliest label of each text."""
        best = self._answers(self._read(texts, reading), lambda logs: logs.argmax(axis=1).tolist())
        return [self._labels[number] for numbers in best for number in numbers]

    @long_running
    def probabilities(self, texts: Any, **reading: Unpack[AskingOptions]) -> NDArray[np.float64]:
        """A row for each text and a column for each of `labels`. Rows add up to 1 if training had one label a text."""
        chances = self._answers(self._read(texts, reading), np.exp)
        return np.concatenate([np.empty((0, len(self._labels))), *chances])

    @long_running
    def top(
        self, texts: Any, k: int | None = 3, threshold: float = 0.0, **reading: Unpack[AskingOptions]
    ) -> list[list[tuple[Any, float]]]:
        """For each text, up to `k` pairs of a label and its probability, the likeliest first.

        None is below `threshold`. With `k=None` there is no other limit.
        """
        return list(self._tops(self._read(texts, reading), k, threshold))

    def _tops(self, documents: Documents, k: int | None, threshold: float) -> Iterator[list[tuple[Any, float]]]:
        k, threshold = k if k is None else whole_number("k", k, 1), real_number("threshold", threshold, 0, 1)

        def tops(logs: Numbers) -> list[list[tuple[Any, float]]]:
            best = logs.argmax(axis=1)[:, None] if k == 1 else np.argsort(-logs, axis=1, kind="stable")[:, :k]
            chances = np.exp(logs[np.arange(len(logs))[:, None], best])
            sizes = np.count_nonzero(chances >= threshold, axis=1).tolist()
            return [
                list(zip(map(self._labels.__getitem__, numbers[:size].tolist()), own[:size].tolist(), strict=True))
                for numbers, own, size in zip(best, chances, sizes, strict=True)
            ]

        return chain.from_iterable(self._answers(documents, tops))

    def explain(self, text: Any, label: Any = None, topn: int = 10) -> Table:
        """The `topn` words and phrases that weigh most for a label, and those that weigh most against it.

        By default the label is the predicted one. A `weight` is how much lower its log-odds would be without that word
        or phrase.
        """
        topn = whole_number("topn", topn, 1)
        features = self._features
        (batch,) = self._read([text], {})
        phrases, bags = features.phrases(batch)
        whole = hidden_vectors(self._rows, next(features.bags_of(batch, features.recipe)))
        parts = hidden_vectors(self._rows, bags)
        if label is not None and label not in self._labels:
            raise ValueError(f"there is no label {label!r}{suggestion(str(label), map(str, self._labels))}")
        number = int(self._head.logs(whole).argmax()) if label is None else self._labels.index(label)
        parts[:, -1] = 0
        weights = log_odds(self._head.logs(np.vstack([whole, whole - parts]), exact=True), number, self.exclusive)
        weights = weights[0] - weights[1:]
        ranked = np.argsort(-weights, kind="stable")
        shown = [*ranked[weights[ranked] > 0][:topn], *ranked[weights[ranked] < 0][-topn:]]
        return Table({"label": self._labels[number], "phrase": phrases[k], "weight": float(weights[k])} for k in shown)

    def _of_fasttext(self, model: "FastTextModel", arrays: dict[str, Any]) -> store.Contents:
        table = {"label": pa.array(self._labels, pa.large_string())}
        return store.Contents(CLASSIFIER_FILE, {"encoding": model.encoding}, table, arrays)

    def _contents(self) -> store.Contents:
        if not isinstance(head := self._head, Head):
            return self._of_fasttext(head, head.in_parts() if isinstance(self._rows, Rounded) else head.in_bytes())
        header, table = cast("Features", self._features).stored()
        header |= {"labels": self._labels, "exclusive": head.exclusive, "labelled": head.texts}
        arrays: dict[str, Any] = {
            "output": head.output,
            "label_counts": head.counts,
            "class_weights": head.class_weights,
        }
        header["calibration"] = head.calibration._asdict()
        return store.Contents(CLASSIFIER_FILE, header, table | {"row": self._rows}, arrays)

    def _essentials(self) -> shrinking.Essentials:
        if isinstance(head := self._head, Head):
            contents, uses = self._contents(), cast("Features", self._features).uses

            def listing(rows: NDArray[np.int64]) -> dict[str, Any]:
                return {f"table.{name}": contents.table[name].take(rows) for name in ("key", "count")}

            summands = shrinking.Summands("features", "table.row", uses, listing)
        else:  # fastText does not count its n-grams, so a row's length alone must tell its worth.
            contents = self._of_fasttext(head, head.in_parts())
            summands = shrinking.Summands("features", "rows", lambda: np.float32(1), head.listing)
        return shrinking.Essentials(contents, f"all {len(self._labels):,} labels", (), summands)

    @long_running
    def save(
        self, path: PathLike, *, compact: bool = False, max_bytes: int | None = None, threads: int | None = None
    ) -> None:
        """Write a Parquet file, which `fastvec.load` opens.

        Args:
            compact: Keep one byte a number. Such a file cannot be trained further.
            max_bytes: Make a compact file of at most this size, by fewer bits and without the least useful features.
        """
        formats.check_name(path, "a classifier")
        is_compact = shrinking.is_asked(compact, max_bytes)
        is_ftz = not isinstance(self._head, Head) and self._head.quantised[0]
        if is_compact and is_ftz and self._contents().size() <= (max_bytes or math.inf):
            note("Kept the model whole, as fastText compressed it")
            is_compact = False
        shrinking.save(self, path, is_compact, max_bytes)


def from_fasttext(model: "FastTextModel", labels: list[str], encoding: str) -> Classifier:
    model = replace(model, encoding=codecs.lookup(encoding).name.removesuffix("-sig"))
    return Classifier(labels, model, model.rows, model)


def _expect_classifier(parts: Parts) -> None:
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
    parts.expect("class_weights", np.float64, (labels,), Interval(math.ulp(0), sys.float_info.max))


def _restored_fasttext(parts: Parts) -> Classifier:
    from .fasttext_model import FastTextModel

    parts.fields(parts.header, {"encoding": is_encoding})
    model = FastTextModel.restored(parts)
    parts.require(model.head.settings.model == SUPERVISED, "its fastText model is not a classifier")
    labels = parts.expect_column("table.label", pa.large_string(), length=len(model.output))
    return from_fasttext(model, labels.to_pylist(), parts.header["encoding"])


def from_contents(
    contents: store.Contents, function: Tokenize | None = None, source: object = "the pickle"
) -> Classifier:
    """The classifier that a file or a pickle holds. Only a pickle keeps a user's tokenising `function`."""
    from .features import Features

    parts = Parts(contents, source)
    if "label" in contents.table:
        return _restored_fasttext(parts)
    _expect_classifier(parts)
    _, header, table, arrays = parts.checked()
    labelled = arrays["label_counts"][:], header["labelled"], arrays["class_weights"][:]
    calibration = Calibration(*(header["calibration"][name] for name in Calibration._fields))
    head = Head(arrays["output"][:], header["exclusive"], *labelled, calibration)
    return Classifier(header["labels"], Features.restored(header, table, function), table["row"], head)
