"""A trained classifier, as users see it. `scorer.py` does its work."""

import math
import os
from itertools import count
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .._base import store
from .._base.checks import InputError, InputTypeError, PathLike, check_decoding, suggestion, whole_number
from .._base.notices import note
from .._base.results import Table, joined
from .._base.threads import long_running
from ..settings import InferenceOptions
from ..text.tokenizer import Tokenize
from ..vectors import formats
from ..vectors.fasttext.file import is_classifier
from ..vectors.formats import compaction
from ..vectors.formats.compaction import packed, storable
from ..vectors.formats.lines import decoded
from ..vectors.formats.parquet import ContentsChecker
from ..vectors.pooling import hidden_vectors
from .calibration import log_odds
from .scorer import CLASSIFIER_FILE, FastTextScorer, Scorer, TfidfScorer


class Classifier:
    """What `fastvec.train_classifier` returns. It is immutable, and any number of threads may share it.

    Its methods take texts as `Corpus.build` does, with the same options, and answer for each in turn, empty ones too.
    A string is always a text, so a file needs a `Path`.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    @property
    def labels(self) -> list[Any]:
        """In the order of the columns of `probabilities`."""
        return list(self._scorer.labels)

    @property
    def exclusive(self) -> bool:
        """Whether a text has exactly one label. If not, each label has a probability of its own."""
        return self._scorer.exclusive

    def __repr__(self) -> str:
        kind = "one a text" if self.exclusive else "any number a text"
        return f"<Classifier: {len(self.labels):,} labels, {kind}, {len(self._scorer.rows):,} features>"

    @long_running
    def predict(self, texts: Any, **reading: Unpack[InferenceOptions]) -> list[Any]:
        """The likeliest label of each text."""
        scorer = self._scorer
        best = scorer.score(scorer.read(texts, reading), lambda log_probs: log_probs.argmax(axis=1).tolist())
        return [scorer.labels[number] for numbers in best for number in numbers]

    @long_running
    def probabilities(self, texts: Any, **reading: Unpack[InferenceOptions]) -> NDArray[np.float64]:
        """A row for each text and a column for each of `labels`. Rows add up to 1 if training had one label a text."""
        scorer = self._scorer
        return np.concatenate([np.empty((0, len(scorer.labels))), *scorer.score(scorer.read(texts, reading), np.exp)])

    @long_running
    def top(
        self, texts: Any, k: int | None = 3, threshold: float = 0.0, **reading: Unpack[InferenceOptions]
    ) -> list[list[tuple[Any, float]]]:
        """For each text, up to `k` pairs of a label and its probability, the likeliest first.

        None is below `threshold`. With `k=None` there is no other limit.
        """
        return list(self._scorer.top(self._scorer.read(texts, reading), k, threshold))

    def explain(self, text: Any, label: Any = None, topn: int = 10) -> Table:
        """The `topn` words and phrases that weigh most for a label, and those that weigh most against it.

        By default the label is the predicted one. A `weight` is how much lower its log-odds would be without that word
        or phrase.
        """
        topn = whole_number("topn", topn, 1)
        scorer = self._scorer
        if label is not None and label not in scorer.labels:
            raise InputError(f"there is no label {label!r}{suggestion(str(label), map(str, scorer.labels))}")
        (batch,) = scorer.read([text], {})
        phrases, bags = scorer.phrases(batch)
        whole = hidden_vectors(scorer.rows, next(scorer.bags(batch, scorer.recipe)))
        parts = hidden_vectors(scorer.rows, bags)
        parts[:, -1] = 0
        number = int(scorer.log_probabilities(whole).argmax()) if label is None else scorer.labels.index(label)
        log_probs = scorer.log_probabilities(np.vstack([whole, whole - parts]), exact=True)
        weights = log_odds(log_probs, number, self.exclusive)
        weights = weights[0] - weights[1:]
        ranked = np.argsort(-weights, kind="stable")
        shown = [*ranked[weights[ranked] > 0][:topn], *ranked[weights[ranked] < 0][-topn:]]
        return Table({"label": scorer.labels[number], "phrase": phrases[k], "weight": float(weights[k])} for k in shown)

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
        is_compact = compaction.is_asked(compact, max_bytes)
        scorer = self._scorer
        if is_compact and scorer.is_product_quantised and scorer.contents().size() <= (max_bytes or math.inf):
            note("Kept the model whole, as fastText compressed it")
            is_compact = False
        if is_compact:
            compaction.save(scorer.inference_state(), path, max_bytes)
        else:
            packed(scorer.contents()).save(path)


def scorer_of(classifier: Classifier) -> Scorer:
    return classifier._scorer


def _from_contents(contents: store.Contents, own_tokenizer: Tokenize | None, source: object) -> Classifier:
    parts = ContentsChecker(contents, source)
    if "label" in contents.table:
        return Classifier(FastTextScorer.from_stored(parts))
    return Classifier(TfidfScorer.from_stored(parts, own_tokenizer))


def _contents_of(classifier: Classifier) -> tuple[store.Contents, Tokenize | None]:
    return classifier._scorer.contents(), classifier._scorer.recipe.own_tokenizer


def _describe(classifier: Classifier) -> dict[str, Any]:
    return {
        "labels": len(classifier.labels),
        "one label a text": classifier.exclusive,
        "features": len(classifier._scorer.rows),
        "first labels": joined(classifier.labels[:10]),
    }


CLASSIFIERS = storable(CLASSIFIER_FILE, Classifier, _contents_of, _from_contents, _describe)


def from_fasttext(path: Path, encoding: str = "utf-8", errors: str = "strict") -> Classifier:
    from ..vectors.fasttext.model import FastTextModel  # Only now, because it loads Numba.

    check_decoding(encoding, errors)
    model = FastTextModel.open(path)
    labels = decoded(f"{path}, label", count(1), model.labels, formats.LoadOptions(None, encoding, errors))
    return Classifier(FastTextScorer(labels, model, encoding))


def opened_if_classifier(given: Any) -> Any:
    """The classifier in the file that `given` names, or else `given` as it is."""
    if not isinstance(given, str | os.PathLike):
        return given
    path = Path(given).expanduser()
    if formats.kind_in(path) == CLASSIFIER_FILE.name:
        return CLASSIFIERS.open(path, None, False)
    return from_fasttext(path) if is_classifier(path) else given


def as_classifier(given: Any) -> Classifier:
    """An argument that is a classifier or its file. That is not mapped, since it may be overwritten while in use."""
    classifier = opened_if_classifier(given)
    if isinstance(classifier, Classifier):
        return classifier
    if not isinstance(given, str | os.PathLike):
        raise InputTypeError(
            f"classifier must be what train_classifier returns or its file, not {type(given).__name__}"
        )
    Path(given).expanduser().stat()  # A missing file gets the system's own error.
    raise InputTypeError(f"{given} is not a classifier; make one with train_classifier, or: fastvec classify train")
