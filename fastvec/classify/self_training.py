"""Self-training on unlabelled texts: a model guesses their labels, and the next one learns the surest guesses.

That helps among many narrow labels, and can harm among a few broad ones. So it is first tried without each fold of the
labelled texts, and those decide. The constants were chosen on training rows of Banking77, CLINC150 and three more sets.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.notices import note, progress_bar
from . import fitting
from .calibration import Calibration, Float64Array, HeldOut, log_probabilities
from .copies import copy_groups
from .fitting import Fitted, Learner, Regularisation, Request, calibration_on
from .folds import Tokenised
from .scorer import TfidfScorer

# A student that sees a seventh of each text cannot just learn the guesses by heart. (This is "noisy student".)
_STUDENT = Regularisation(dropout=0.85, margin=1.0, epochs=2, rate=2.0, output_rate=2.4)
_SHARES = (0.2, 0.4, 0.6, 0.8, 0.9, 1)  # Of each label's guesses, that each round learns.
_TRUE_VISITS = 4  # How many guesses a labelled text counts as.
_GUESSING = Calibration(0.8, 4, 4, 0, 0)
_SINKHORN_STEPS = 5
_MAX_TEXTS = 100_000  # More add time, and little else.
_MAX_SCORES = 1 << 25
_STANDARD_ERRORS = 2.5  # What a gain must exceed.


def _joined(labelled: Tokenised, unlabelled: Tokenised, labels: int, seed: int) -> Tokenised:
    """The labelled texts, and then the others in a random order, without copies of each other or of those."""
    count = len(labelled.lengths)
    order = np.random.default_rng([seed, 3]).permutation(len(unlabelled.lengths))
    most = min(_MAX_TEXTS, _MAX_SCORES // labels)
    if len(order) > most:
        note(f"Taking a random {most:,} of the {len(order):,} unlabelled texts")
    texts = labelled.followed_by(unlabelled.take(order[:most]))
    numbers = np.arange(len(texts.lengths))
    return texts.take(numbers[(copy_groups(texts.words, texts.texts) == numbers) | (numbers < count)])


def _guesses(probabilities: Matrix, sizes: Float64Array, share: float) -> tuple[NDArray[np.int64], Float64Array]:
    """Each text's likeliest label, and its visits. Only the surest `share` of each label's texts have any.

    A label that won texts in one round would win more in the next. So the probabilities are first scaled, by Sinkhorn's
    method, until they add up to each label's size. (This is distribution alignment.)
    """
    by_text: Any = np.ones(len(probabilities), np.float32)
    for _ in range(_SINKHORN_STEPS):
        by_label = sizes.astype(np.float32) / (by_text @ probabilities + np.float32(1e-6))
        by_text = 1 / (probabilities @ by_label)
    probabilities *= by_label
    best = probabilities.argmax(axis=1)
    sureness = probabilities[np.arange(len(best)), best] * by_text
    order = np.lexsort((-sureness, best))
    counts = np.bincount(best, minlength=len(sizes))
    ranks = np.empty(len(best), np.int64)
    ranks[order] = np.arange(len(best)) - (np.cumsum(counts) - counts)[best[order]]
    weights = np.minimum(np.sqrt(counts.mean() / np.maximum(counts, 1)), _TRUE_VISITS)
    return best, (ranks < share * counts[best]) * weights[best]


class _Student:
    """A learner whose first pieces have true labels, and whose others have guesses."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._unlabelled = range(learner.labelled, len(learner.pieces))
        self._cuts = np.cumsum([len(learner.pieces[number].numbers) for number in self._unlabelled])[:-1]
        true = map(learner.dataset.__getitem__, range(learner.labelled))
        self._true = [(labels, ends, visits * _TRUE_VISITS) for _, labels, ends, visits in true]

    def learn(self, labelled: NDArray[np.int64], guesses: tuple[NDArray[Any], ...] = ()) -> None:
        """Start afresh on these labelled pieces, and on any guesses."""
        learner = self._learner
        guessed = []
        if guesses:
            by_piece = zip(*(np.split(part, self._cuts) for part in guesses), strict=True)
            guessed = [(best, np.arange(len(best) + 1), visits) for best, visits in by_piece]
            labelled = np.append(labelled, self._unlabelled)
        learner.dataset.relabel([*self._true, *guessed])
        learner.learn(learner.epochs(labelled))

    def probabilities(self) -> Matrix:
        """Of the unlabelled texts."""
        logits = _GUESSING.for_labels(self._learner.base, self._learner.base)

        def of_scores(scores: Matrix) -> Matrix:
            logs = log_probabilities(logits(scores, np.ones(1, np.float32)).astype(np.float32), True)
            return np.asarray(np.exp(logs))

        return np.concatenate(list(self._learner.scores(self._unlabelled, of_scores)))

    def self_train(self, labelled: NDArray[np.int64]) -> Float64Array:
        """Returns each label's size: how many texts the first model, which saw no guesses, gave it."""
        self.learn(labelled)
        probabilities = self.probabilities()
        sizes = np.bincount(probabilities.argmax(axis=1), minlength=probabilities.shape[1]).astype(np.float64) + 1
        for round, share in enumerate(_SHARES):
            self.learn(labelled, _guesses(self.probabilities() if round else probabilities, sizes, share))
        return sizes


def _gain(before: Fitted, hits: NDArray[np.bool_], label_shares: Float64Array) -> tuple[float, float]:
    """The gain in held-out accuracy, and its standard error.

    The labelled texts may be ten of each label, so they are weighted to the shares that the labels have in the others.
    """
    truth = before.truth
    ratios = label_shares * len(truth) / np.maximum(truth.sum(axis=0), 1)
    weights = np.where(truth.any(axis=1), (truth * ratios).max(axis=1), 1) + 1e-9
    weights /= weights.sum()
    changes = hits.astype(float) - before.hits
    gain = float(weights @ changes)
    return gain, float(np.linalg.norm(weights * (changes - gain)))


def fit(request: Request, unlabelled: Tokenised) -> TfidfScorer:
    """The classifier of the labelled texts alone, unless the held-out ones show that the others help."""
    plain = fitting.fit(request)
    folds = request.folds
    texts = _joined(folds.texts, unlabelled, len(folds.labels.names), request.settings.seed)
    count = len(texts.lengths) - len(folds.visits)
    if not count or not len(plain.hits):
        reason = (
            "too few rows have labels to show a gain" if count else "it has no text but near copies of labelled rows"
        )
        note(f"Left out the unlabelled text, since {reason}")
        return plain.scorer

    with progress_bar(None, "Self-training", None, "chunks") as bar:
        learner = Learner(request, texts, _STUDENT, bar)
        rounds = len(learner.folds) * len(_SHARES) + 1
        bar.total = (2 + rounds * request.settings.epochs * _STUDENT.epochs) * len(learner.pieces)
        labelled = np.arange(learner.labelled)
        held: list[HeldOut] = []
        # The last student's teacher is the mean of the folds' models.
        probabilities = np.zeros((count, len(learner.base)), np.float32)
        sizes = np.zeros(len(learner.base))
        with learner:
            student = _Student(learner)
            for fold in learner.folds:
                sizes += student.self_train(np.setdiff1d(labelled, fold))
                held += learner.held_out(fold)
                probabilities += student.probabilities()
            calibration, hits = calibration_on(held, learner, folds)
            gain, error = _gain(plain, hits, sizes / sizes.sum())
            evidence = (
                f"accuracy on held-out labelled rows changed by {gain:+.3f}, with a standard error of {error:.3f}"
            )
            if gain <= _STANDARD_ERRORS * error:
                note(f"Left out the unlabelled text, since it shows no clear gain: {evidence}")
                return plain.scorer
            student.learn(labelled, _guesses(probabilities, sizes, _SHARES[-1]))
    note(f"Learned from {count:,} unlabelled texts too: {evidence}")
    return learner.scorer(calibration)
