"""How well a classifier labels texts."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, PathLike
from .._base.notices import warn
from .._base.results import Table
from .._base.threads import long_running
from ..classify import Classifier
from ..classify.classifier import as_classifier, scorer_of
from ..settings import AskingOptions, Columns
from ..text.labelled import Labels, read_labelled

_Z = 1.96  # Standard deviations that hold 95% of a normal distribution.
_BINS = 15


@dataclass(frozen=True)
class ClassificationScore:
    """`accuracy` is the share of texts whose likeliest label is right, and `interval` its 95% confidence interval.

    Attributes:
        calibration_error: The mean gap between the likeliest label's probability and how often such a guess is right.
        labels: Each label's `precision`, `recall`, `f1` and number of `texts`.
        confusions: How many `texts` with a `label` were wrongly `predicted` to have another, the commonest first.
        answered: The `accuracy` on the surest `share` of the texts, and the `threshold` of `top` that keeps those.
    """

    accuracy: float
    interval: tuple[float, float]
    macro_f1: float
    calibration_error: float
    total: int
    labels: Table
    confusions: Table
    answered: Table

    def __repr__(self) -> str:
        return (
            f"ClassificationScore(accuracy={self.accuracy:.3f} ({self.interval[0]:.3f} to {self.interval[1]:.3f}), "
            f"macro_f1={self.macro_f1:.3f}, calibration_error={self.calibration_error:.3f}, total={self.total})"
        )


def _wilson(share: float, total: int) -> tuple[float, float]:
    """Unlike the share plus and minus its standard error, this interval holds for few texts and near 0 and 1."""
    centre = share + _Z**2 / (2 * total)
    spread = _Z * math.sqrt(share * (1 - share) / total + (_Z / total / 2) ** 2)
    return max(0.0, (centre - spread) / (1 + _Z**2 / total)), min(1.0, (centre + spread) / (1 + _Z**2 / total))


def label_counts(given: NDArray[np.int64], true: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """How often each of `size` labels was rightly given, was given, and was right. A cell is text * size + label."""
    return np.array([np.bincount(cells % size, minlength=size) for cells in (np.intersect1d(given, true), given, true)])


def _by_label(truth: Labels, given: list[list[int]]) -> Table:
    size = len(truth.names)
    guessed = np.array([row * size + label for row, own in enumerate(given) for label in own], np.int64)
    counts = label_counts(guessed, truth.owners() * size + truth.numbers, size).tolist()
    return Table(
        {
            "label": name,
            "precision": hits / guesses if guesses else None,
            "recall": hits / texts if texts else None,
            "f1": 2 * hits / (guesses + texts),
            "texts": texts,
        }
        for name, hits, guesses, texts in zip(truth.names, *counts, strict=True)
        if guesses or texts
    )


def _answered(chances: NDArray[np.float64], is_right: NDArray[np.bool_]) -> Table:
    ranked = np.sort(chances)
    thresholds = dict.fromkeys([0.0, *(float(ranked[len(ranked) * tenth // 10]) for tenth in range(1, 10))])
    kept = {int(np.count_nonzero(chances >= threshold)): threshold for threshold in reversed(thresholds)}
    return Table(
        {"share": size / len(chances), "threshold": threshold, "accuracy": float(is_right[chances >= threshold].mean())}
        for size, threshold in reversed(kept.items())
    )


@long_running
def classification(
    classifier: Classifier | PathLike,
    texts: Any,
    labels: Any = None,
    *,
    label_column: Columns | None = None,
    label_separator: str | Literal[False] | None = None,
    **reading: Unpack[AskingOptions],
) -> ClassificationScore:
    """Score a classifier on texts that it was not trained on. They and their labels come as for `train_classifier`.

    Where a text may have any number of labels, it is given those with a probability of 0.5 or more. Precision and
    recall count those, and a text that has no label is right if it is given none.
    """
    scorer = scorer_of(as_classifier(classifier))

    def guesses(logs: NDArray[np.float64]) -> list[tuple[int, float, list[int]]]:
        best = logs.argmax(axis=1).tolist()
        likely = (
            ([own] for own in best)
            if scorer.exclusive
            else (np.flatnonzero(row).tolist() for row in logs >= math.log(0.5))
        )
        return list(zip(best, np.exp(logs.max(axis=1)).tolist(), likely, strict=True))

    names = list(scorer.labels)
    documents, label_rows = read_labelled(texts, labels, label_column, label_separator, reading, like=scorer.recipe)
    found = [each for part in scorer.score(documents, guesses) for each in part]
    truth = label_rows.labels(len(found), names)
    known = set(names)
    unknown = [name for name in truth.names if name not in known]
    if len(unknown) == len(truth.names):
        raise InputError(f"no test label, such as {unknown[0]!r}, is among the classifier's, such as {names[0]!r}")
    if unknown:
        warn(f"the classifier lacks {len(unknown):,} of the test labels, such as {unknown[0]!r}, so it misses those")
    rows = np.flatnonzero(~truth.is_missing)
    truth = truth.renamed(names + unknown).of_rows(rows)
    (best, sureness, given) = zip(*map(found.__getitem__, rows), strict=True)

    owners = truth.owners()
    chances = np.array(sureness)
    has_none = np.diff(truth.ends) == 0
    is_hit = np.bincount(owners, truth.numbers == np.take(best, owners), len(rows)) > 0
    is_right = is_hit | (has_none & [not own for own in given])
    missed = ~is_right[owners]
    confused = Counter(zip(truth.numbers[missed].tolist(), np.take(best, owners[missed]).tolist(), strict=True))
    by_label = _by_label(truth, list(given))
    accuracy = float(is_right.mean())
    gaps = np.bincount(np.minimum(chances * _BINS, _BINS - 1).astype(int), is_hit - chances)
    return ClassificationScore(
        accuracy,
        _wilson(accuracy, len(rows)),
        float(np.mean(by_label["f1"])),
        float(np.abs(gaps).sum() / len(rows)),
        len(rows),
        by_label,
        Table({"label": truth.names[a], "predicted": names[b], "texts": n} for (a, b), n in confused.most_common()),
        _answered(chances, is_right),
    )
