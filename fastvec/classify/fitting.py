"""How a classifier is fitted: count the features, learn from most texts, calibrate on the rest, and then learn those.

The constants were chosen on held-out training rows of ten public sets. Scores change little around them.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, row_slices, scratch_array
from .._base.checks import InputError
from .._base.machine import require_memory
from .._base.notices import progress_bar
from .._base.threads import ordered_map
from ..corpus import Corpus
from ..corpus.corpus import places_of
from ..corpus.tokens import END, tokens_of
from ..corpus.vocabulary import vocabulary_of
from ..kernels.classifier import Examples
from ..kernels.features import Texts, Words, hash_texts
from ..settings import ClassifierSettings
from ..text.labelled import Labels
from ..training.supervised import BagStep, Dataset, FullSoftmax, Supervised, examples_of
from ..vectors import Vectors
from ..vectors.pooling import hidden_vectors
from .calibration import Calibration, Float64Array, HeldOut, OutputLayer, base_logits, calibrated
from .features import Features, TextBatch, commonest, counted, parts_of, words_of
from .initialising import Initialiser, initialiser_for
from .scorer import TfidfScorer

Item = TypeVar("Item")

_DROPOUT = 0.3  # The share of a text's features that each step leaves out, so that the others must do without them.
_MARGIN = 5.0  # It is taken off the right label's score, so a text that is only just right still teaches.
# A feature learns at 1 / sqrt(_FIRST + _LATER * the sum of its squared weights) of the rate. AdaGrad would end
# up there too, but it needs a sum that every thread must write.
_FIRST = 0.8
_LATER = 0.3
_OUTPUT_MULTIPLIER = 1.2  # Over the number of labels, it is what their own rows multiply the rate by.
_MAX_NUMBERS = 25_000_000  # In the table, by default. Rare features are most of the memory and little of the score.
_HELD_OUT = 1500  # Texts to calibrate on.
_HELD_OUT_UNUSUAL = 150  # How many of those should have a less common label.
_MAX_SCORES = 3_000_000  # Of held-out texts. Fitting takes some 100 bytes for each.
_FOLDS = 5  # At most one text in this many is held out at a time.
_REPLAYED = 3  # The held-out texts are learned among this many times as many others, lest they be favoured.


class Data(NamedTuple):
    """The labels and the weights are those of all the source's rows. The corpus lacks the empty ones."""

    corpus: Corpus
    labels: Labels
    weights: Float64Array


class _TextGroup(NamedTuple):
    """Some texts, and their rows' numbers in the source."""

    rows: NDArray[np.int64]
    part: TextBatch


def _ngram_weight(corpus: Corpus) -> float:
    """N-grams help wherever words are seldom seen. In many long texts they only take five times as long."""
    vocabulary = vocabulary_of(corpus)
    if vocabulary.has_integers or (vocabulary.recipe and vocabulary.recipe.is_grouped):
        return 0.0
    return float(np.clip(3 - min(corpus.n_tokens / len(corpus) / 40, corpus.n_tokens / 500_000), 0, 1))


def _output_multiplier(labels: int) -> float:
    """Among a few dozen labels and more, similar ones gain from sharing directions. With few, that only overfits."""
    return _OUTPUT_MULTIPLIER / labels * float(np.clip(labels / 32 - 1, 0, 1))


def _texts(corpus: Corpus) -> Texts:
    """The tokens side by side, since texts are read in any order."""
    ids = scratch_array(len(tokens_of(corpus)), np.int32)
    stops = []
    done = 0
    for block in tokens_of(corpus).blocks():
        ids[done : done + len(block)] = block
        stops.append(done + np.flatnonzero(block == END))
        done += len(block)
    ends = np.concatenate(stops)
    return Texts(ids, np.append(0, ends[:-1] + 1), ends)


def _held_out_first(words: Words, texts: Texts, generator: np.random.Generator) -> NDArray[np.int64]:
    """The texts in a random order, in which the copies of most texts stand side by side.

    A held-out text with a copy in training is easy. If such copies came of oversampling, new texts will not be so; if
    they came naturally, some will. So three in four are held out with their copies.
    """
    hash_texts(words, texts, int(generator.integers(1 << 62)), hashes := np.empty(len(texts.starts), np.uint64))
    return np.argsort(np.where(hashes % 4 > 0, hashes / 2**64, generator.random(len(hashes))), kind="stable")


def _shuffled(data: Data, has_ngrams: bool, seed: int) -> tuple[list[_TextGroup], list[range]]:
    """The texts that take part, in a random order, and the runs of pieces that are to be held out in turn."""
    corpus = data.corpus
    (ids, starts, stops) = _texts(data.corpus)
    generator = np.random.default_rng(seed)
    rows = places_of(corpus).documents(np.arange(len(corpus)))
    words = words_of(vocabulary_of(corpus).array)
    order = np.flatnonzero(data.weights[rows])
    if not len(order):
        raise InputError("no row has both a text and a label; check column= and label_column=")
    order = order[_held_out_first(words, Texts(ids, starts[order], stops[order]), generator)]
    # Where most rows are alike, it takes more of them to meet enough of the others.
    counts = np.bincount(data.labels.numbers)
    labelled = np.count_nonzero(~data.labels.is_missing)
    unusual = max(np.minimum(counts, labelled - counts).sum() / (1 + data.labels.are_exclusive), 1)
    wanted = max(_HELD_OUT, round(_HELD_OUT_UNUSUAL * labelled / unusual))
    wanted = min(wanted, max(_MAX_SCORES // len(data.labels.names), _HELD_OUT // 5))
    size = min(wanted, len(order) // _FOLDS)
    turns = size and min(_FOLDS, math.ceil(wanted / 2 / size))  # With few texts, more turns cost little.
    pieces = []
    firsts = [0]
    for share in map(generator.permutation, filter(len, np.split(order, size * np.arange(1, turns + 1)))):
        parts = parts_of(words, Texts(ids, starts[share], stops[share]), has_ngrams)
        pieces += [_TextGroup(rows[share[cut]], part) for cut, part in parts]
        firsts.append(len(pieces))
    return pieces, [range(*span) for span in pairwise(firsts[: turns + 1])]


def _examples(start: Initialiser, data: Data, piece: _TextGroup) -> Examples:
    labels = data.labels.of_rows(piece.rows)
    return examples_of(start.bags(piece.part), labels.numbers, labels.ends, data.weights[piece.rows])


class _Learner:
    """The texts as bags, and the table that learns from them. Close it after use.

    A feature that is to learn at m times the rate has its weights multiplied by sqrt(m) and its row divided by that.
    Plain steps on those are then steps of m times the rate on the true row.
    """

    def __init__(
        self,
        start: Initialiser,
        dataset: Dataset[_TextGroup],
        loss: FullSoftmax,
        settings: ClassifierSettings,
        threads: int,
    ) -> None:
        self._start = start
        self._dataset = dataset
        self._rate = settings.learning_rate
        self._roots = roots = np.asarray((_FIRST + _LATER * start.squares(dataset.squares)) ** -0.25, np.float32)
        dataset.edit(lambda bags: np.multiply(bags.weights, roots.take(bags.rows), out=bags.weights))
        step = BagStep(loss, len(loss.offsets), start.size, start.dim, _DROPOUT)
        self._supervised = Supervised(dataset, step, settings.epochs, settings.seed, threads)
        self.table = self._supervised.table

    def close(self) -> None:
        self._supervised.close()

    def learn(self, schedule: NDArray[np.int64], afresh: bool, advance: Callable[[int], object]) -> None:
        if afresh:
            self._start.load_into(self.table, self._roots)
        self._supervised.learn(schedule.tolist(), self._rate, advance)

    def scores(self, fold: range) -> Iterator[HeldOut]:
        rows, output = (self.table.rows[self.table.layout.part(name)] for name in ("inputs", "labels"))
        held_out = [self._dataset[number] for number in fold]
        # A feature that only the held-out texts have would be unknown in a new text.
        others = np.zeros(len(rows), np.int64)
        others[: len(self._start.features.counts)] = self._start.features.counts
        for examples in held_out:
            np.subtract.at(others, examples.bags.rows, 1)
        for bags, labels, ends, visits in held_out:
            truth = np.zeros((len(visits), len(output)), bool)
            truth[np.arange(len(visits)).repeat(np.diff(ends)), labels] = True
            of_known = bags._replace(weights=bags.weights / self._roots[bags.rows] * (others[bags.rows] > 0))
            scores = hidden_vectors(rows, bags)[:, :-1] @ output.T
            known = hidden_vectors(rows, of_known)[:, -1]
            yield HeldOut(scores, known, truth, visits.astype(np.float32))

    def final_rows(self) -> Matrix:
        """The true rows. They move to the front of the table, since fresh memory is slow to fill."""
        trained = self.table["inputs"]
        rows = self.table.rows.reshape(-1)[: trained.size].reshape(trained.shape)
        for block in row_slices(trained):
            rows[block] = trained[block] * self._roots[block, None]
        return self._start.final_rows(rows if 2 * rows.size > self.table.rows.size else rows.copy())


def _schedules(pieces: int, folds: list[range], settings: ClassifierSettings) -> list[NDArray[np.int64]]:
    """The pieces to learn without each fold, and then those with which the last fold is learned after all."""
    generator = np.random.default_rng([settings.seed, 1])
    epochs = range(settings.epochs)
    others = [np.setdiff1d(np.arange(pieces), fold) for fold in folds or [range(0)]]
    schedules = [[generator.permutation(own) for _ in epochs] for own in others]
    for fold in folds[-1:]:
        replayed = (generator.permutation(others[-1])[: _REPLAYED * len(fold)] for _ in epochs)
        schedules.append([generator.permutation(np.append(fold, some)) for some in replayed])
    return list(map(np.concatenate, schedules))


def _calibration(held: list[HeldOut], labels: Labels, base: Float64Array, exclusive: bool) -> Calibration:
    if not held:
        return Calibration()
    joined = HeldOut(*map(np.concatenate, zip(*held, strict=True)))
    # A label that was seen once could not have been guessed, and tells nothing of how sure the guesses are.
    is_fair = ~joined.truth[:, np.bincount(labels.numbers, minlength=len(base)) == 1].any(axis=1)
    return calibrated(joined._replace(weights=joined.weights * is_fair), base, exclusive)


def fit(
    data: Data,
    class_weights: Float64Array | None,
    init: Vectors | TfidfScorer | None,
    settings: ClassifierSettings,
    threads: int,
    progress: bool | None,
) -> TfidfScorer:
    """No `class_weights` stand for balanced ones."""
    corpus, labels, weights = data
    recipe = vocabulary_of(corpus).recipe
    assert recipe
    start = initialiser_for(init, labels.names, settings.seed)
    ngram_weight = start.ngram_weight(_ngram_weight(corpus), settings.subwords)
    pieces, folds = _shuffled(data, ngram_weight > 0, settings.seed)
    texts = sum(len(piece.rows) for piece in pieces)
    schedules = _schedules(len(pieces), folds, settings)
    exclusive = labels.are_exclusive and start.exclusive
    counts = np.bincount(labels.numbers, weights[labels.owners()], len(labels.names)).astype(np.float64)
    labelled = float(weights.sum())
    # Scores are learned on top of these texts' own base rates, so a label that they lack need not be unlearned.
    base = base_logits(counts, labelled, exclusive)

    with progress_bar(progress, "Training", 2 * len(pieces) + sum(map(len, schedules)), "chunks") as bar:

        def shown(items: Iterable[Item]) -> Iterator[Item]:
            for item in items:
                yield item
                bar.update()

        key_counts = ordered_map(lambda piece: counted(piece.part, ngram_weight > 0), shown(pieces), threads)
        most = settings.max_features or _MAX_NUMBERS // (16 * math.ceil(start.dim / 16))
        keys, document_frequencies = commonest(chain(key_counts, map(np.sort, start.key_counts())), most, threads)
        require_memory(4 * len(keys) * (start.dim + 32), f"{len(keys):,} features", "lower max_features")
        start.take(Features(recipe, keys, document_frequencies, texts + start.texts, ngram_weight))
        dataset = Dataset(pieces, partial(_examples, start, data), start.size, threads, bar.update)
        loss = FullSoftmax(base, _MARGIN, exclusive, _output_multiplier(len(base)) * exclusive, normalised=True)
        held: list[HeldOut] = []
        with closing(_Learner(start, dataset, loss, settings, threads)) as learner:
            for schedule, fold in zip(schedules, folds or [range(0)], strict=False):
                learner.learn(schedule, True, bar.update)
                held += learner.scores(fold)
            if folds:
                learner.learn(schedules[-1], False, bar.update)

    calibration = start.calibration(_calibration(held, labels, base, exclusive), texts, exclusive)
    counts = counts + start.label_counts
    labelled = labelled + start.labelled
    # Even odds for each of many independent labels would give a text half of them, so those are raised only halfway.
    balanced = np.exp(-base_logits(counts, labelled, exclusive) / (1 if exclusive else 2))
    odds = balanced if class_weights is None else class_weights
    output = OutputLayer(learner.table["labels"].copy(), exclusive, counts, labelled, odds, calibration)
    return TfidfScorer(labels.names, start.features, learner.final_rows(), output)
