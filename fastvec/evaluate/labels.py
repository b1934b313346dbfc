"""Scores against documents' labels: of a classifier's answers, and of how well vectors tell the labels apart."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError, PathLike, import_extra, whole_number
from .._base.notices import warn
from .._base.results import Table
from .._base.threads import long_running
from ..classify import Classifier
from ..classify.classifier import as_classifier, scorer_of
from ..corpus.vocabulary import vocabulary_of
from ..counts import cooccurrence
from ..settings import Columns, InferenceOptions
from ..text.batches import Batch
from ..text.labelled import Labelled, Labels, as_labelled, labelled_argument, one_spelling_each, read_labelled
from ..text.names import is_missing_name
from ..text.recipe import Recipe
from ..text.tokenizer import Word
from ..vectors import Vectors, as_vectors, neighbours, space_of
from ..vectors.embedding import mean_vectors, tokenized

_Z = 1.96  # Standard deviations that hold 95% of a normal distribution.
_BINS = 15
NOTABLE_OVERLAP = 0.1  # Short texts recur by chance, so a small share is no mistake.


@dataclass(frozen=True)
class ClassificationScore:
    """`accuracy` is the share of texts whose likeliest label is right, and `interval` its 95% confidence interval.

    Attributes:
        calibration_error: The mean gap between the likeliest label's probability and how often such a guess is right.
        labels: Each label's `precision`, `recall`, `f1` and number of `texts`.
        confusions: How many `texts` with a `label` were wrongly `predicted` to have another, the commonest first.
        answered: The `accuracy` on the surest `share` of the texts, and the `threshold` of `top` that keeps those.
        trained_on: About what share of the texts the classifier was trained on. They make the scores too good.
    """

    accuracy: float
    interval: tuple[float, float]
    macro_f1: float
    calibration_error: float
    total: int
    labels: Table
    confusions: Table
    answered: Table
    trained_on: float

    def __repr__(self) -> str:
        return (
            f"ClassificationScore(accuracy={self.accuracy:.3f} ({self.interval[0]:.3f} to {self.interval[1]:.3f}), "
            f"macro_f1={self.macro_f1:.3f}, calibration_error={self.calibration_error:.3f}, total={self.total}"
            + (f", {self.trained_on:.0%} of them trained on)" if self.trained_on >= NOTABLE_OVERLAP else ")")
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
    **reading: Unpack[InferenceOptions],
) -> ClassificationScore:
    """Score a classifier on texts that it was not trained on. They and their labels come as for `train_classifier`.

    Where a text may have any number of labels, it is given those with a probability of 0.5 or more. Precision and
    recall count those, and a text that has no label is right if it is given none.
    """
    scorer = scorer_of(as_classifier(classifier))

    def guesses(logs: NDArray[np.float64]) -> list[tuple[int, float, list[int]]]:
        best = logs.argmax(axis=1).tolist()
        if scorer.exclusive:
            likely = [[own] for own in best]
        else:
            likely = [np.flatnonzero(row).tolist() for row in logs >= math.log(0.5)]
        return list(zip(best, np.exp(logs.max(axis=1)).tolist(), likely, strict=True))

    def answer(batch: Batch, recipe: Recipe) -> tuple[list[Any], list[bool]]:
        return scorer.score_batch(batch, recipe, guesses), scorer.were_trained_on(batch, recipe)

    names = list(scorer.labels)
    documents, label_rows = read_labelled(texts, labels, label_column, label_separator, reading, like=scorer.recipe)
    found: list[tuple[int, float, list[int]]] = []
    were_trained_on = []
    for parts, sample in documents.map(answer):
        found += chain.from_iterable(parts)
        were_trained_on += sample
    truth = label_rows.labels(len(found), names)
    known = set(names)
    unknown = [name for name in truth.names if name not in known]
    if len(unknown) == len(truth.names):
        raise InputError(f"no test label, such as {unknown[0]!r}, is among the classifier's, such as {names[0]!r}")
    if unknown:
        warn(f"the classifier lacks {len(unknown):,} of the test labels, such as {unknown[0]!r}, so it misses those")
    rows = np.flatnonzero(~truth.is_missing)
    truth = truth.renamed(names + unknown).of_rows(rows)
    best, sureness, given = zip(*map(found.__getitem__, rows), strict=True)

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
        sum(were_trained_on) / max(len(were_trained_on), 1),
    )


_BASELINE_CONTEXTS = 2000  # The width of a log-count row.


@dataclass(frozen=True)
class PurityScore:
    purity: float
    chance: float
    word_labels: dict[Word, Hashable]

    def __repr__(self) -> str:
        return f"PurityScore(purity={self.purity:.3f}, chance={self.chance:.3f}, {len(self.word_labels):,} word_labels)"


@dataclass(frozen=True)
class ProbeScore:
    """Held-out accuracies, and the share of held-out tokens that the vectors know."""

    accuracy: float
    coverage: float
    tfidf: float | None
    log_counts: float | None


def _checked(
    vectors: Vectors, source: Any, labels: Any, label_column: Any, reading: Any, known: Sequence[Any] = ()
) -> Labelled:
    """Each document's tokens, and its label. Test documents come with the labels that are `known` from training."""
    if labels is None or label_column is not None:
        source, labels = as_labelled(source, labels, label_column, reading)
        reading = {"tokenizer": reading.get("tokenizer")}
    if isinstance(source, str) or isinstance(labels, str):
        raise InputTypeError("documents and labels must be lists or columns; for a file, pass label_column= instead")
    names = [label.as_py() if hasattr(label, "as_py") else label for label in labels]
    documents = list(tokenized(vocabulary_of(vectors), source, **reading))
    if len(documents) != len(names):
        raise InputError(f"there are {len(documents):,} documents but {len(names):,} labels; give each one label")
    for row, label in enumerate(names):
        if is_missing_name(label):
            raise InputError(f"document {row + 1:,} has no label; label it or leave it out")
    chosen = one_spelling_each(Counter(names), known)
    names = list(map(chosen.__getitem__, names))
    min_labels = 1 if known else 2
    if len(set(names)) < min_labels:
        raise InputError(f"this needs at least {min_labels} different labels, and there are {len(set(names))}")
    return Labelled(documents, names)


@long_running
def purity(
    vectors: Vectors | PathLike,
    documents: Any,
    labels: Iterable[Hashable] | None = None,
    *,
    label_column: Columns | None = None,
    min_count: int = 20,
    topn: int = 10,
    **reading: Unpack[InferenceOptions],
) -> PurityScore:
    """The mean share of a word's `topn` neighbours that have its label, which is the one whose documents use it most.

    Labels come as for `train_classifier`. Only words seen `min_count` times take part. `chance` is the
    probability that two of them share a label.
    """
    vectors = as_vectors(vectors)
    topn = whole_number("topn", topn, 1)
    data = _checked(vectors, documents, labels, label_column, reading)
    frequencies: dict[int, Counter[Hashable]] = defaultdict(Counter)
    for tokens, label in zip(*data, strict=True):
        for row in vocabulary_of(vectors).known_rows(tokens):
            frequencies[row][label] += 1
    frequent = sorted(row for row, counts in frequencies.items() if counts.total() >= min_count)
    rows = [row for row in frequent if space_of(vectors).matrix[row].any()]
    if len(rows) <= topn:
        raise InputError(
            f"no coverage: purity needs over {topn} known words that are seen {min_count} times, and there are "
            f"{len(rows)}; use more documents, or lower min_count or topn"
        )
    chosen = [min(frequencies[row].items(), key=lambda use: (-use[1], str(use[0])))[0] for row in rows]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(chosen))}
    classes = np.array([numbers[label] for label in chosen])
    matrix = space_of(vectors).matrix[rows]
    nearest = neighbours.Candidates(matrix).nearest(matrix, topn + 1)
    others = np.array([near[near != row][:topn] for row, near in enumerate(nearest)])
    sizes = np.bincount(classes)
    return PurityScore(
        float(np.mean(classes[others] == classes[:, None])),
        float(np.sum(sizes * (sizes - 1)) / (len(rows) * (len(rows) - 1))),
        {vectors.words[row]: label for row, label in zip(rows, chosen, strict=True)},
    )


def _hold_out(data: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    """Every fifth document of each label, in a shuffled order, is held out."""
    seen: Counter[Hashable] = Counter()
    training: Any = Labelled([], [])
    held_out: Any = Labelled([], [])
    for row in np.random.default_rng(seed).permutation(len(data.labels)).tolist():
        label = data.labels[row]
        seen[label] += 1
        # Counting from a label's second document leaves it one to train on, and holds one out of as few as two.
        part = held_out if seen[label] % 5 == 2 else training
        part.documents.append(data.documents[row])
        part.labels.append(label)
    if not held_out.labels:
        raise InputError("no label has two documents, so none can be held out; use more documents, or pass test=")
    return training, held_out


def _log_count_rows(documents: list[list[Word]]) -> Vectors:
    """The plainest vectors there are: ln(1 + count) of each word with the most frequent words."""
    counts = cooccurrence(documents, min_count=2, max_vocab=50_000, source_format="text", progress=False)
    return Vectors(counts.words, np.log1p(counts.matrix[:, :_BASELINE_CONTEXTS].astype(np.float32).toarray()))


@long_running
def probe(
    vectors: Vectors | PathLike,
    documents: Any,
    labels: Iterable[Hashable] | None = None,
    *,
    label_column: Columns | None = None,
    test: Any = None,
    baselines: bool = True,
    seed: int = 0,
    **reading: Unpack[InferenceOptions],
) -> ProbeScore:
    """Fit a logistic regression on each document's mean vector, and score it on `test` or on a held-out fifth.

    Labels come as for `train_classifier`, and `test` is a pair of documents and labels or a source like the first.
    The baselines do the same with TF-IDF, and with the mean of rows of log co-occurrence counts.
    """
    vectors = as_vectors(vectors)
    training = _checked(vectors, documents, labels, label_column, reading)
    if test is None:
        training, held_out = _hold_out(training, seed)
    elif labels is None and not isinstance(test, tuple):
        held_out = _checked(vectors, test, None, label_column, reading, list(set(training.labels)))
    else:
        held_out = _checked(vectors, *labelled_argument("test", test), None, reading, list(set(training.labels)))
    linear, text = (import_extra(f"sklearn.{name}", "sklearn") for name in ("linear_model", "feature_extraction.text"))
    seen = list(training.documents)
    unseen = list(held_out.documents)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(training.labels))}
    if numbers.keys().isdisjoint(held_out.labels):
        raise InputError(f"no test label, such as {held_out.labels[0]!r}, is among the training labels")
    known = sum(len(vocabulary_of(vectors).known_rows(tokens)) for tokens in unseen)
    if not known:
        raise InputError("no coverage: the vectors know no word of the held-out documents")

    def accuracy(features: Any, test_features: Any) -> float:
        classifier = linear.LogisticRegression(C=10, max_iter=2000, tol=1e-3 / len(numbers))
        guesses = classifier.fit(features, [numbers[label] for label in training.labels]).predict(test_features)
        return float(np.mean(guesses == [numbers.get(label, -1) for label in held_out.labels]))

    def mean_vector_accuracy(table: Vectors) -> float:
        features, test_features = (mean_vectors(space_of(table), part, source_format="text") for part in (seen, unseen))
        centre: NDArray[Any] = features.mean(axis=0)
        spread = max(float(np.sqrt(features.var(axis=0).sum())), 1e-30)  # So that one penalty suits every scale.
        return accuracy((features - centre) / spread, (test_features - centre) / spread)

    score = mean_vector_accuracy(vectors)
    coverage = known / sum(map(len, unseen))
    if not baselines:
        return ProbeScore(score, coverage, None, None)
    tfidf = text.TfidfVectorizer(analyzer=list)
    tfidf_score = accuracy(tfidf.fit_transform(seen), tfidf.transform(unseen))
    try:
        count_rows = _log_count_rows(seen)
    except InputError:  # One-word documents have no pairs to count.
        return ProbeScore(score, coverage, tfidf_score, None)
    return ProbeScore(score, coverage, tfidf_score, mean_vector_accuracy(count_rows))
