"""How a classifier is fitted: count the features, learn from most texts, calibrate on the rest, and then learn those.

The constants were chosen on held-out training rows of ten public sets. Scores change little around them.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, row_slices
from .._base.checks import InputError
from .._base.machine import require_memory
from .._base.notices import progress_bar
from .._base.threads import ordered_map, thread_count
from ..kernels.classifier import Examples
from ..settings import ClassifierSettings
from ..training.supervised import BagStep, Dataset, FullSoftmax, Supervised, examples_of
from ..vectors import Vectors
from ..vectors.pooling import hidden_vectors
from .calibration import Calibration, Float64Array, HeldOut, OutputLayer, calibrated
from .features import Features, KeyCounts, commonest, counted, key_counts_of, sketch_of
from .folds import Folds, Piece, Tokenised
from .initialising import VectorFeatures, label_rows, shared_keys
from .scorer import TfidfScorer

# A feature learns at 1 / sqrt(_INITIAL_SUM + _SQUARE_SCALE * the sum of its squared weights) of the rate. AdaGrad
# would end up there too, but it needs a sum that every thread must write.
_INITIAL_SUM = 0.8
_SQUARE_SCALE = 0.3
_MAX_NUMBERS = 25_000_000  # In the table, by default. Rare features are most of the memory and little of the score.
_KNOWN_SCALE = 0.4  # It makes the scores of a text that was trained on into a probability of about 0.95.
_REPLAYED = 3  # The held-out texts are learned among this many times as many others, lest they be favoured.


class Regularisation(NamedTuple):
    """What keeps a model from learning its texts by heart, and the rates that suit it.

    Attributes:
        dropout: The share of a text's features that each step leaves out, so that the others must do without them.
        margin: It is taken off the right label's score, so a text that is only just right still teaches.
        epochs, rate: What the user's epochs and learning rate are multiplied by.
        output_rate: Over the number of labels, it is what their own rows multiply the rate by.
    """

    dropout: float = 0.3
    margin: float = 5.0
    epochs: int = 1
    rate: float = 1.0
    output_rate: float = 1.2


class Request(NamedTuple):
    """What the user asked for. No `class_weights` stand for balanced ones."""

    folds: Folds
    class_weights: Float64Array | None
    init: Vectors | TfidfScorer | None
    settings: ClassifierSettings


def _ngram_weight(texts: Tokenised, subwords: bool | None, earlier: TfidfScorer | None) -> float:
    """N-grams help wherever words are seldom seen. In many long texts they only take five times as long."""
    if earlier:
        if subwords not in (None, earlier.features.ngram_weight > 0):
            raise InputError(f"subwords={subwords} contradicts the classifier of init; leave it out")
        return float(earlier.features.ngram_weight)
    if subwords is not None or texts.are_ids:
        return float(bool(subwords))
    lengths = texts.lengths
    return float(np.clip(3 - min(lengths.mean() / 40, lengths.sum() / 500_000), 0, 1))


def _sharing(labels: int) -> float:
    """Among a few dozen labels and more, similar ones gain from sharing directions. With few, that only overfits."""
    return float(np.clip(labels / 32 - 1, 0, 1))


class Learner:
    """The texts as bags, and the table that learns from them. Close it after use.

    The `texts` are the request's, and after them any that have no label. The first `labelled` pieces have labels.

    A feature that is to learn at m times the rate has its weights multiplied by sqrt(m) and its row divided by that.
    Plain steps on those are then steps of m times the rate on the true row.
    """

    def __init__(self, request: Request, texts: Tokenised, how: Regularisation, bar: Any) -> None:
        folds = request.folds
        self._request = request
        self._texts = texts
        self._how = how
        self._bar = bar
        self._vectors = VectorFeatures(request.init) if isinstance(request.init, Vectors) else None
        self._earlier = earlier = request.init if isinstance(request.init, TfidfScorer) else None
        self._label_rows = label_rows(folds.labels.names, request.settings.seed, earlier)
        self._is_used = False
        self._ngram_weight = _ngram_weight(texts, request.settings.subwords, earlier)
        self.generator = np.random.default_rng([request.settings.seed, 1])
        self.pieces: list[Piece] = []
        starts = []
        for share in folds.shares:
            starts.append(len(self.pieces))
            self.pieces += texts.pieces(share, self._ngram_weight > 0)
        self.folds = [range(*span) for span in pairwise(starts)]  # Of pieces. The last share is never held out.
        self.labelled = len(self.pieces)
        self.pieces += texts.pieces(np.arange(len(folds.visits), len(texts.lengths)), self._ngram_weight > 0)
        self.exclusive = folds.labels.are_exclusive and (not earlier or earlier.exclusive)
        # Scores are learned on top of these texts' own base rates, so a label that they lack need not be unlearned.
        self.base = folds.distinct.base_logits(self.exclusive)

    def _count_features(self, dim: int) -> Features:
        """The words and features of `init` count too, whether or not these texts have them."""

        def key_counts() -> Iterator[KeyCounts]:
            for own in ordered_map(lambda piece: counted(piece.batch, self._ngram_weight > 0), self.pieces):
                yield own
                self._bar.update()
            if self._vectors:
                yield key_counts_of(self._vectors.keys, 1)
            if self._earlier:
                yield np.sort(key_counts_of(self._earlier.features.keys, self._earlier.features.counts))

        most = self._request.settings.max_features or _MAX_NUMBERS // (16 * math.ceil(dim / 16))
        keys, document_frequencies = commonest(key_counts(), most)
        require_memory(4 * len(keys) * (dim + 32), f"{len(keys):,} features", "lower max_features")
        count = len(self._texts.lengths) + (self._earlier.features.texts if self._earlier else 0)
        return Features(self._texts.recipe, keys, document_frequencies, count, self._ngram_weight)

    def _examples(self, piece: Piece) -> Examples:
        folds = self._request.folds
        bags = self._features.bags(piece.batch)
        bags = self._vectors.added_to(bags) if self._vectors else bags
        if piece.numbers[0] >= len(folds.visits):
            return examples_of(bags, np.zeros(0), np.zeros(len(bags.ends)), np.ones(len(piece.numbers)))
        labels = folds.labels.of_rows(piece.numbers)
        return examples_of(bags, labels.numbers, labels.ends, folds.visits[piece.numbers])

    def __enter__(self) -> Self:
        settings = self._request.settings
        how = self._how
        labels, dim = self._label_rows.shape
        self._features = features = self._count_features(dim)
        size = len(features.keys)
        if self._vectors:
            self._vectors.place_after(features.keys)
            size += self._vectors.dim
        self.dataset = Dataset(self.pieces, self._examples, size, thread_count(), self._bar.update)
        squares = self.dataset.squares
        if self._earlier:  # The sums are to cover the earlier texts too.
            self._shared = own, theirs = shared_keys(features.keys, self._earlier.features.keys)
            counts = features.counts[own]
            squares[own] *= counts / np.maximum(counts - self._earlier.features.counts[theirs], 1)
        self._roots = roots = np.asarray((_INITIAL_SUM + _SQUARE_SCALE * squares) ** -0.25, np.float32)
        self.dataset.edit(lambda bags: np.multiply(bags.weights, roots.take(bags.rows), out=bags.weights))
        output_rate = how.output_rate / labels * _sharing(labels) * self.exclusive
        loss = FullSoftmax(self.base, how.margin, self.exclusive, output_rate, normalised=True)
        step = BagStep(loss, labels, size, dim, how.dropout)
        self._supervised = Supervised(self.dataset, step, settings.epochs, settings.seed, thread_count())
        self._table = self._supervised.table
        return self

    def __exit__(self, *_: object) -> None:
        self._supervised.close()

    def epochs(self, pieces: Any) -> NDArray[np.int64]:
        """A schedule that takes these pieces in a new order for each epoch."""
        epochs = self._request.settings.epochs * self._how.epochs
        return np.concatenate([self.generator.permutation(pieces) for _ in range(epochs)])

    def _start_afresh(self) -> None:
        if self._is_used:
            self._table.rows[:] = 0
        self._is_used = True
        self._table["labels"][:] = self._label_rows
        if self._earlier:
            rows = self._earlier.rows[:]
            own, theirs = self._shared
            for block in row_slices(rows):
                self._table["inputs"][own[block], : rows.shape[1]] = rows[theirs[block]] / self._roots[own[block], None]

    def learn(self, schedule: NDArray[np.int64], afresh: bool = True) -> None:
        if afresh:
            self._start_afresh()
        # Like texts with other labels pull a row back and forth, and only shorter steps let it settle.
        rate = self._request.settings.learning_rate * self._how.rate / (1 + 3 * self._request.folds.label_noise)
        self._supervised.learn(schedule.tolist(), rate, self._bar.update)

    def _rows(self, region: str) -> Matrix:
        return self._table.rows[self._table.layout.part(region)]

    def scores(self, pieces: Iterable[int], then: Callable[[Matrix], Matrix]) -> Iterator[Matrix]:
        """What `then` makes of each piece's scores, which have a row for each text and a column for each label."""

        def score(number: int) -> Matrix:
            hidden = hidden_vectors(self._rows("inputs"), self.dataset[number].bags)
            return then(hidden[:, :-1] @ self._rows("labels").T)

        return ordered_map(score, pieces)

    def held_out(self, fold: range) -> Iterator[HeldOut]:
        """The texts that stand for the fold's groups of copies."""
        folds = self._request.folds
        rows = self._rows("inputs")
        # A feature that only the held-out texts have would be unknown in a new text.
        others = np.zeros(len(rows), np.int64)
        others[: len(self._features.counts)] = self._features.counts
        for number in fold:
            np.subtract.at(others, self.dataset[number].bags.rows, 1)
        for number in fold:
            bags = self.dataset[number].bags
            is_scored = folds.held_out_weights[self.pieces[number].numbers] > 0
            texts = self.pieces[number].numbers[is_scored]
            labels = folds.labels.of_rows(texts)
            truth = np.zeros((len(texts), len(self.base)), bool)
            truth[labels.owners(), labels.numbers] = True
            of_known = bags._replace(weights=bags.weights / self._roots[bags.rows] * (others[bags.rows] > 0))
            scores = hidden_vectors(rows, bags)[is_scored, :-1] @ self._rows("labels").T
            coverage = hidden_vectors(rows, of_known)[is_scored, -1]
            yield HeldOut(scores, coverage, truth, folds.held_out_weights[texts].astype(np.float32))

    def _final_rows(self) -> Matrix:
        """The true rows. They move to the front of the table, since fresh memory is slow to fill."""
        trained = self._table["inputs"]
        rows = self._table.rows.reshape(-1)[: trained.size].reshape(trained.shape)
        for block in row_slices(trained):
            rows[block] = trained[block] * self._roots[block, None]
        rows = rows if 2 * rows.size > self._table.rows.size else rows.copy()
        return self._vectors.folded_into(rows) if self._vectors else rows

    def scorer(self, calibration: Calibration) -> TfidfScorer:
        """What has been learned. It takes the table's memory, so this is the last call."""
        folds = self._request.folds
        names = folds.labels.names
        rows = folds.rows
        distinct = folds.distinct
        earlier = self._earlier
        if earlier:
            places = earlier.places_among(names)
            rows = rows.plus(earlier.output.rows, places)
            distinct = distinct.plus(earlier.output.distinct, places)
        if earlier and earlier.exclusive == self.exclusive:
            # The new texts may lack most labels, so the earlier fit counts for as many texts as it had.
            sizes = len(folds.visits), earlier.features.texts
            calibration = Calibration(*np.average([calibration, earlier.output.calibration], 0, sizes).tolist())
        weights = self._request.class_weights
        odds = rows.balancing_odds(self.exclusive) if weights is None else weights
        output = OutputLayer(self._table["labels"].copy(), self.exclusive, rows, distinct, odds, calibration)
        sketch = sketch_of(folds.texts.words, folds.texts.texts, earlier.sketch if earlier else ())
        return TfidfScorer(names, self._features, self._final_rows(), output, sketch)


class Fitted(NamedTuple):
    """For each held-out text, `truth` has its labels, and `hits` says whether its likeliest label was one."""

    scorer: TfidfScorer
    truth: NDArray[np.bool_]
    hits: NDArray[np.bool_]


def calibration_on(held: list[HeldOut], learner: Learner, folds: Folds) -> tuple[Calibration, NDArray[np.bool_]]:
    """The calibration, and whether each held-out text is then right: by its likeliest label, or by having none."""
    if not held:
        return Calibration(), np.zeros(0, bool)
    joined = HeldOut(*map(np.concatenate, zip(*held, strict=True)))
    # A label that one group of copies alone has could not have been guessed, and tells nothing of how sure guesses are.
    leaders = folds.labels.of_rows(np.flatnonzero(folds.held_out_weights))
    is_fair = ~joined.truth[:, np.bincount(leaders.numbers, minlength=len(learner.base)) == 1].any(axis=1)
    # Where most rows copy a few texts, those will come again. Held-out ones cannot show how well they are known.
    least_scale = _KNOWN_SCALE * folds.duplicate_share**2
    fair = joined._replace(weights=joined.weights * is_fair)
    calibration = calibrated(fair, learner.base, learner.exclusive, least_scale)
    logits = calibration.for_labels(learner.base, learner.base)(joined.scores, joined.coverage)
    is_hit = joined.truth[np.arange(len(logits)), logits.argmax(axis=1)]
    return calibration, np.where(joined.truth.any(axis=1), is_hit, logits.max(axis=1) < 0)


def fit(request: Request) -> Fitted:
    """On the labelled texts alone."""
    with progress_bar(None, "Training", None, "chunks") as bar:
        learner = Learner(request, request.folds.texts, Regularisation(), bar)
        folds = learner.folds or [range(0)]
        others = [np.setdiff1d(np.arange(learner.labelled), fold) for fold in folds]
        schedules = [learner.epochs(own) for own in others]
        shuffled = learner.generator.permutation
        last = folds[-1]
        replayed = (shuffled(others[-1])[: _REPLAYED * len(last)] for _ in range(request.settings.epochs))
        replay = np.concatenate([shuffled(np.append(last, some)) for some in replayed]).astype(np.int64)
        bar.total = 2 * learner.labelled + sum(map(len, schedules)) + len(replay)
        held: list[HeldOut] = []
        with learner:
            for fold, schedule in zip(folds, schedules, strict=True):
                learner.learn(schedule)
                held += learner.held_out(fold)
            if last:
                learner.learn(replay, afresh=False)
    calibration, hits = calibration_on(held, learner, request.folds)
    truth = np.concatenate([np.zeros((0, len(learner.base)), bool), *(own.truth for own in held)])
    return Fitted(learner.scorer(calibration), truth, hits)
