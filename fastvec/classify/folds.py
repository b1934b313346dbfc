"""The labelled texts as training takes them: how much each counts, and which are held out in turn."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import scratch_array
from .._base.checks import InputError
from ..corpus import Corpus
from ..corpus.tokens import END, tokens_of
from ..corpus.vocabulary import vocabulary_of
from ..kernels.features import Texts, Words, copy_tokens
from ..text.labelled import Labels
from ..text.recipe import Recipe
from .calibration import Float64Array, LabelCounts
from .copies import copy_groups
from .features import TextBatch, parts_of, words_of

_HELD_OUT = 1500  # Texts to calibrate on.
_HELD_OUT_UNUSUAL = 150  # How many of those should have a less common label.
_MAX_SCORES = 3_000_000  # Of held-out texts. Fitting takes some 100 bytes for each.
_FOLDS = 5  # At most one text in this many is held out at a time.
_DISSENT = 0.04  # Like texts are in dispute if this share of them have other labels than most.
_LONE_DISSENT = 0.25  # For a single one, which may be a slip.
_MAX_DISPUTED = 0.2  # Of a label's rows.


class Piece(NamedTuple):
    """Some texts, and their numbers."""

    numbers: NDArray[np.int64]
    batch: TextBatch


class Tokenised(NamedTuple):
    """Texts that can be read in any order, and the recipe that made their tokens."""

    words: Words
    texts: Texts
    recipe: Recipe
    are_ids: bool

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        ids = scratch_array(len(tokens_of(corpus)), np.int32)
        stops = []
        done = 0
        for block in tokens_of(corpus).blocks():
            ids[done : done + len(block)] = block
            stops.append(done + np.flatnonzero(block == END))
            done += len(block)
        ends = np.concatenate(stops)
        vocabulary = vocabulary_of(corpus)
        assert vocabulary.recipe
        texts = Texts(ids, np.append(0, ends[:-1] + 1), ends)
        are_ids = vocabulary.has_integers or vocabulary.recipe.is_grouped
        return cls(words_of(vocabulary.array), texts, vocabulary.recipe, are_ids)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.asarray(self.texts.stops - self.texts.starts)

    def take(self, numbers: NDArray[np.int64]) -> Self:
        ids, starts, stops = self.texts
        return self._replace(texts=Texts(ids, starts[numbers], stops[numbers]))

    def followed_by(self, other: Self) -> Self:
        """With only the tokens of their texts, and one number for each word."""
        hashes = np.append(self.words.hashes, other.words.hashes)
        _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        renumbered = np.split(firsts[places], [len(self.words.hashes)])
        ends = np.append(self.words.ends, self.words.ends[-1] + other.words.ends[1:])
        words = Words(np.append(self.words.spelled[: self.words.ends[-1]], other.words.spelled), ends, hashes)
        lengths = np.append(self.lengths, other.lengths)
        stops = np.cumsum(lengths)
        ids = scratch_array(int(stops[-1]), np.int32)
        done = 0
        for own, numbers in zip((self, other), renumbered, strict=True):
            done += copy_tokens(own.texts, numbers, ids[done:])
        return self._replace(words=words, texts=Texts(ids, stops - lengths, stops))

    def pieces(self, numbers: NDArray[np.int64], has_ngrams: bool) -> list[Piece]:
        parts = parts_of(self.words, self.take(numbers).texts, has_ngrams) if len(numbers) else []
        return [Piece(numbers[cut], batch) for cut, batch in parts]


class Folds(NamedTuple):
    """The texts that have a label. A group of n copies stays in one fold, and is learned as the root of n texts.

    Attributes:
        visits: How often an epoch takes each text.
        held_out_weights: How much each text counts when it is held out. One stands for its group, and the rest have 0.
        shares: The texts' numbers in a random order: those of each fold, and last those that are never held out.
        rows, distinct: The labels' counts with every copy, and with one for each group. Empty texts count too.
        label_noise: The share of the texts that have like ones with other labels.
        duplicate_share: The share that have ten copies or more.
    """

    texts: Tokenised
    labels: Labels
    visits: Float64Array
    held_out_weights: Float64Array
    shares: list[NDArray[np.int64]]
    rows: LabelCounts
    distinct: LabelCounts
    label_noise: float
    duplicate_share: float


def _first_labels(labels: Labels) -> NDArray[np.int32]:
    """Counted from 1, with 0 for a row that has none."""
    return np.append(0, labels.numbers + 1)[(labels.ends[:-1] + 1) * (np.diff(labels.ends) > 0)]


def _fold_numbers(labels: Labels) -> tuple[NDArray[np.int64], int]:
    """The fold of each of some rows, which are in a random order, and how many of the folds are held out in turn."""
    count = len(labels.is_missing)
    # Where most rows are alike, it takes more of them to meet enough of the others.
    counts = np.bincount(labels.numbers)
    unusual = max(np.minimum(counts, count - counts).sum() / (1 + labels.are_exclusive), 1)
    wanted = max(_HELD_OUT, round(_HELD_OUT_UNUSUAL * count / unusual))
    wanted = min(wanted, max(_MAX_SCORES // len(labels.names), _HELD_OUT // _FOLDS))
    size = min(wanted, count // _FOLDS)
    if not size:
        return np.zeros(count, np.int64), 0
    turns = min(_FOLDS, math.ceil(wanted / 2 / size))  # With few texts, more turns cost little.
    # The rows are dealt out label by label, so that each fold has its share of each.
    folds = np.empty(count, np.int64)
    folds[np.argsort(_first_labels(labels), kind="stable")] = np.arange(count) % (count / size)
    return np.minimum(folds, turns), turns


def _counted(labels: Labels, weights: Float64Array) -> LabelCounts:
    counts = np.bincount(labels.numbers, weights[labels.owners()], len(labels.names))
    return LabelCounts(counts.astype(np.float64), float(weights.sum()))


def _are_disputed(groups: NDArray[np.int64], labels: Labels) -> NDArray[np.bool_]:
    """For each row, whether the texts in its group of like ones differ in their labels."""
    count = len(groups)
    draws = np.random.default_rng(0).random(len(labels.names))
    _, label_sets = np.unique(np.bincount(labels.owners(), draws[labels.numbers], count), return_inverse=True)
    pairs, sizes = np.unique(groups * count + label_sets, return_counts=True)
    majorities = np.zeros(count, np.int64)
    np.maximum.at(majorities, pairs // count, sizes)
    group_sizes = np.bincount(groups)[groups]
    dissenting = group_sizes - majorities[groups]
    return np.asarray(dissenting > np.where(dissenting > 1, _DISSENT, _LONE_DISSENT) * group_sizes)


def split(texts: Tokenised, rows: NDArray[np.int64], labels: Labels, weights: Float64Array, seed: int) -> Folds:
    """The labels and the weights are those of all the source's rows, of which the texts are these `rows`."""
    generator = np.random.default_rng(seed)
    order = generator.permutation(np.flatnonzero(weights[rows]))
    if not len(order):
        raise InputError("no row has both a text and a label; check column= and label_column=")
    texts = texts.take(order)
    rows = rows[order]
    own_labels = labels.of_rows(rows)
    alike = copy_groups(texts.words, texts.texts)
    # Copies of a row have its labels. Where like texts often differ in theirs, as "What is" does, they were not copied
    # but recur by themselves, and so will new texts. Such a label's rows each stand alone.
    are_disputed = _are_disputed(alike, own_labels)
    first_labels = _first_labels(own_labels)
    recurs = np.bincount(first_labels, are_disputed) > _MAX_DISPUTED * np.bincount(first_labels)
    groups = np.where(recurs[first_labels], np.arange(len(rows)), alike)
    leaders = np.flatnonzero(groups == np.arange(len(rows)))
    folds = np.empty(len(rows), np.int64)
    folds[leaders], turns = _fold_numbers(own_labels.of_rows(leaders))
    shares = [generator.permutation(np.flatnonzero(folds[groups] == fold)) for fold in range(turns + 1)]

    sizes = np.bincount(groups)[groups]
    visits = weights[rows] / np.sqrt(sizes)
    visits *= weights[rows].sum() / visits.sum()
    # Copies, and the mean weight of a label's rows, only shift the base rates. Calibration is fitted without them.
    mean_weights = np.bincount(first_labels, weights[rows])[first_labels] / np.bincount(first_labels)[first_labels]
    distinct = weights.copy()
    distinct[rows] /= mean_weights * sizes
    held_out_weights = np.bincount(groups, distinct[rows], len(rows)).astype(np.float64)
    counts = _counted(labels, weights), _counted(labels, distinct)
    label_noise = float(are_disputed.mean())
    return Folds(texts, own_labels, visits, held_out_weights, shares, *counts, label_noise, float(np.mean(sizes > 10)))
