"""A gensim model's arrays, copied into the table that our kernels train, and back."""

import math
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gensim.models import FastText

from ..kernels import sampling
from ..kernels.layout import input_row
from ..training.chunks import keep_thresholds
from ..training.hogwild import hot_row_count, train_chunks
from ..training.ngrams import Ngrams
from ..training.rows import blocks
from ..training.step import Chunk, Step
from ..training.table import WordTable
from ..training.trainer import Tally
from . import translation
from .sentences import LONGEST_PIECE, Batch

Work = TypeVar("Work")

# A round of n-grams lasts this many tokens for each word. Shorter rounds are closer to gensim, and cost more time.
_ROUND_TOKENS_A_WORD = 2.5
# In gensim an n-gram takes the sum of its words' changes. After a round, changes that agree would overshoot, so they
# count only some multiple of their mean: the less far a word can move in the round, the larger.
_LEAST_AGREEMENT, _AGREEMENT_BY_REACH = 1.5, 2.0
_DIVERGED = 3  # Times the loss of untrained vectors.


class Job(NamedTuple):
    batch: Batch
    seed: int
    rate: float


class Tables:
    """Until `write_back`, training leaves the model as it was. The whole run has about `tokens`."""

    def __init__(self, model: Any, tokens: int, threads: int, batch_words: int) -> None:
        alone = translation.steps_alone(model, tokens)
        settings, wv = translation.settings_of(model, alone), model.wv
        tree = translation.tree_of(model) if model.hs else None
        self._step = Step(settings, translation.noise_weights(model), LONGEST_PIECE, tree, bool(model.cbow_mean), alone)
        self._keep = keep_thresholds(translation.keep_chances(model))
        self._threads, self._hot = threads, hot_row_count(self._step, batch_words, threads)
        self._table = table = WordTable(self._step.layout, settings.dim, threads * self._hot)

        inputs, locks = (
            ("vectors_vocab", "vectors_vocab_lockf") if isinstance(model, FastText) else ("vectors", "vectors_lockf")
        )
        self._step.gains[input_row(table.layout, np.arange(len(wv)))] = np.resize(getattr(wv, locks), len(wv))
        self._ngrams, self._round, own = None, 0, table.inputs
        if translation.has_ngrams(model):
            parts = translation.per_word(model, "buckets_word", wv.buckets_word)
            starts = np.cumsum([0, *map(len, parts)])
            self._ngrams = Ngrams(starts, np.concatenate(parts), table, threads)
            self._ngram_vectors, own = wv.vectors_ngrams, self._ngrams.own
            self._ngrams.vectors[:] = wv.vectors_ngrams[self._ngrams.used]
            self._round = threads * math.ceil(_ROUND_TOKENS_A_WORD * len(wv) / (threads * batch_words))
        self._copies = [(own, translation.per_word(model, inputs, getattr(wv, inputs)))]
        if model.negative:
            self._copies.append((table.contexts, translation.per_word(model, "syn1neg", model.syn1neg)))
        if model.hs:
            self._copies.append((table.nodes, translation.per_word(model, "syn1", model.syn1)[::-1]))
        for ours, theirs in self._copies:
            ours[:] = theirs
        if self._ngrams:
            self._ngrams.compose()

    def draw(self, job: Job) -> Chunk:
        """It uses up the batch's `ids`."""
        ids = job.batch.ids
        count, _, _ = sampling.subsample(ids, 0, self._keep, job.seed + (1 << 60), 0, len(ids))
        return self._step.prepare(ids[:count], 0, count, job.seed, job.rate)

    def train(self, draw: Callable[[Work], Chunk], jobs: Iterable[Work]) -> Generator[Tally, None, None]:
        if not self._ngrams:
            yield from train_chunks(self._table.rows, self._step, draw, jobs, self._threads, self._hot)
            return
        jobs, rates = iter(jobs), []

        def noting_rates(job: Work) -> Chunk:
            chunk = draw(job)
            rates.append(chunk.rate * chunk.windows.centres)
            return chunk

        for first in jobs:
            in_round = chain([first], islice(jobs, self._round - 1))
            yield from train_chunks(self._table.rows, self._step, noting_rates, in_round, self._threads, self._hot)
            reach = sum(rates) * self._step.reach / self._table.layout.words  # The summed rates of a word's pairs.
            self._ngrams.share_changes(max(_LEAST_AGREEMENT, _AGREEMENT_BY_REACH / max(reach, 1e-3)))
            rates.clear()

    def has_diverged(self, tally: Tally) -> bool:
        vectors = self._table.vectors
        is_bounded = all(np.abs(vectors[block]).max() < 1e15 for block in blocks(vectors))
        return not (is_bounded and tally.loss <= _DIVERGED * self._step.untrained_loss * tally.terms)

    def write_back(self) -> None:
        """In place, since callers may hold on to gensim's arrays."""
        for ours, theirs in self._copies:
            theirs[:] = ours
        if self._ngrams:
            self._ngram_vectors[self._ngrams.used] = self._ngrams.vectors
