"""Scores from labelled documents."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError, PathLike, import_extra, whole_number
from .._base.linalg import norms
from .._base.threads import long_running
from ..corpus import Corpus
from ..corpus.vocabulary import vocabulary_of
from ..counts import cooccurrence
from ..settings import AskingOptions, Columns
from ..text.labelled import Labelled, as_labelled, labelled_argument, one_spelling_each
from ..text.names import is_missing_name
from ..text.tokenizer import Word
from ..vectors import Vectors, as_vectors, neighbours
from ..vectors.embedding import mean_vectors, tokenized
from ..vectors.vectors import space_of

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
    data = Labelled(list(tokenized(vocabulary_of(vectors), source, **reading)), names)
    if len(data.documents) != len(names):
        raise InputError(f"there are {len(data.documents):,} documents but {len(names):,} labels; give each one label")
    for row, label in enumerate(names):
        if is_missing_name(label):
            raise InputError(f"document {row + 1:,} has no label; label it or leave it out")
    chosen = one_spelling_each(Counter(names), known)
    names = list(map(chosen.__getitem__, names))
    fewest_labels = 1 if known else 2
    if len(set(names)) < fewest_labels:
        raise InputError(f"this needs at least {fewest_labels} different labels, and there are {len(set(names))}")
    return data._replace(labels=names)


@long_running
def purity(
    vectors: Vectors | PathLike,
    documents: Any,
    labels: Iterable[Hashable] | None = None,
    *,
    label_column: Columns | None = None,
    min_count: int = 20,
    topn: int = 10,
    **reading: Unpack[AskingOptions],
) -> PurityScore:
    """The mean share of a word's `topn` neighbours that have its label, which is the one whose documents use it most.

    Labels come as for `train_classifier`. Only words seen `min_count` times take part. `chance` is the
    probability that two of them share a label.
    """
    vectors = as_vectors(vectors)
    topn = whole_number("topn", topn, 1)
    data = _checked(vectors, documents, labels, label_column, reading)
    frequencies: dict[int, Counter[Hashable]] = {}
    for tokens, label in zip(data.documents, data.labels, strict=True):
        for row in vocabulary_of(vectors).known_rows(tokens):
            frequencies.setdefault(row, Counter())[label] += 1
    rows = sorted(
        row
        for row, counts in frequencies.items()
        if counts.total() >= min_count and space_of(vectors).matrix[row].any()
    )
    if len(rows) <= topn:
        raise InputError(
            f"no coverage: purity needs over {topn} known words that are seen {min_count} times, and there are "
            f"{len(rows)}; use more documents, or lower min_count or topn"
        )
    chosen = [min(frequencies[row].items(), key=lambda use: (-use[1], str(use[0])))[0] for row in rows]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(chosen))}
    classes = np.array([numbers[label] for label in chosen])
    matrix = space_of(vectors).matrix[rows]
    nearest = neighbours.nearest(matrix, norms(matrix), matrix, topn + 1, "cosine")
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
    parts: tuple[list[int], list[int]] = [], []
    for row in np.random.default_rng(seed).permutation(len(data.labels)).tolist():
        seen[data.labels[row]] += 1
        # Counting from a label's second document leaves it one to train on, and holds one out of as few as two.
        is_held_out = seen[data.labels[row]] % 5 == 2
        parts[is_held_out].append(row)
    if not parts[1]:
        raise InputError("no label has two documents, so none can be held out; use more documents, or pass test=")
    training, test = (
        Labelled([data.documents[row] for row in part], [data.labels[row] for row in part]) for part in parts
    )
    return training, test


def _log_count_rows(documents: list[list[Word]]) -> Vectors:
    """The plainest vectors there are: ln(1 + count) of each word with the most frequent words."""
    counts = cooccurrence(
        Corpus.build(documents, source_format="text", progress=False), min_count=2, max_vocab=50_000, progress=False
    )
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
    **reading: Unpack[AskingOptions],
) -> ProbeScore:
    """Fit a logistic regression on each document's mean vector, and score it on `test` or on a held-out fifth.

    Labels come as for `train_classifier`, and `test` is a pair of documents and labels or a source like the first.
    The baselines do the same with TF-IDF, and with the mean of rows of log co-occurrence counts.
    """
    vectors = as_vectors(vectors)
    training = _checked(vectors, documents, labels, label_column, reading)
    if test is None:
        training, held_out = _hold_out(training, seed)
    else:
        test_documents, test_labels = (
            (test, None) if labels is None and not isinstance(test, tuple) else labelled_argument("test", test)
        )
        test_column = label_column if test_labels is None else None
        held_out = _checked(vectors, test_documents, test_labels, test_column, reading, list(set(training.labels)))
    linear, text = (import_extra(f"sklearn.{name}", "sklearn") for name in ("linear_model", "feature_extraction.text"))
    seen = list(training.documents)
    unseen = list(held_out.documents)
    numbers = {label: number for number, label in enumerate(dict.fromkeys(training.labels))}
    if numbers.keys().isdisjoint(held_out.labels):
        raise InputError(f"no test label, such as {held_out.labels[0]!r}, is among the training labels")
    known = sum(len(vocabulary_of(vectors).known_rows(tokens)) for tokens in unseen)
    if not known:
        raise InputError("no coverage: the vectors know no word of the held-out documents")

    def accuracy(features: Any, test_features: Any, strength: float) -> float:
        classifier = linear.LogisticRegression(C=strength, max_iter=2000, tol=1e-3 / len(numbers))
        guesses = classifier.fit(features, [numbers[label] for label in training.labels]).predict(test_features)
        return float(np.mean(guesses == [numbers.get(label, -1) for label in held_out.labels]))

    def mean_vector_accuracy(table: Vectors) -> float:
        features, test_features = (mean_vectors(space_of(table), part, source_format="text") for part in (seen, unseen))
        centre: NDArray[Any] = features.mean(axis=0)
        spread = max(float(np.sqrt(features.var(axis=0).sum())), 1e-30)  # So that one penalty suits every scale.
        return accuracy((features - centre) / spread, (test_features - centre) / spread, 10)

    score = mean_vector_accuracy(vectors)
    coverage = known / sum(map(len, unseen))
    if not baselines:
        return ProbeScore(score, coverage, None, None)
    tfidf = text.TfidfVectorizer(analyzer=list)
    tfidf_score = accuracy(tfidf.fit_transform(seen), tfidf.transform(unseen), 10)
    try:
        count_rows = _log_count_rows(seen)
    except InputError:  # One-word documents have no pairs to count.
        return ProbeScore(score, coverage, tfidf_score, None)
    return ProbeScore(score, coverage, tfidf_score, mean_vector_accuracy(count_rows))
