"""The epochs of one call to gensim's `train`: its sentences as a source of chunks, its arrays, and its reports."""

import logging
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial, reduce
from queue import SimpleQueue
from typing import Any

import numpy as np
from gensim.models import Doc2Vec
from numpy.typing import NDArray

from .._base import machine
from .._base.parallel import read_ahead
from ..corpus import Corpus
from ..kernels import sampling
from ..training.chunks import keep_thresholds
from ..training.loop import Scheduled, has_diverged
from ..training.ngrams import Ngrams
from ..training.schedule import scheduler_for
from ..training.source import Chunk, Tally
from ..training.step import Step, Steps
from ..training.step.examples import Examples, tags_as_centres, tags_of_centres
from ..training.step.hidden import MeanOfRows, TagRow
from ..training.table import Matrix
from . import translation
from .sentences import LONGEST_PIECE, Job, Recording, Sentences, by_vocabulary, is_repeatable, jobs_of, tagging_of
from .translation import Unsupported

_SHORTEST_JOB = 2_000  # Words. A shorter one lets the rate fall more smoothly, but spends its time in Python.
_FEWEST_JOBS_A_THREAD = 10  # In an epoch. With fewer, threads see too little of what the others learn.
_MOST_BATCHES_A_JOB = 8  # In Doc2Vec, where PV-DBOW trains a batch in less time than Python takes to hand it out.
# A round of n-grams lasts this many tokens for each word. Shorter rounds are closer to gensim, and cost more time.
_ROUND_TOKENS_A_WORD = 2.5
# In gensim an n-gram takes the sum of its words' changes. After a round, changes that agree would overshoot, so they
# count only some multiple of their mean: the less far a word can move in the round, the larger.
_LEAST_AGREEMENT, _AGREEMENT_BY_REACH = 1.5, 2.0


def job_words(model: Any) -> int:
    batch = int(min(max(model.batch_words, _SHORTEST_JOB), LONGEST_PIECE))
    if not isinstance(model, Doc2Vec):
        return batch
    batches = (model.corpus_total_words or 0) // (batch * _FEWEST_JOBS_A_THREAD * max(model.workers, 2))
    return batch * int(min(max(batches, 1), _MOST_BATCHES_A_JOB))


class _InTurn:
    """A `Chunk` of some steps and then some others."""

    def __init__(self, parts: list[Steps]) -> None:
        self._parts, self.touched = parts, [rows for part in parts for rows in part.touched]

    def train(self, rows: Matrix) -> Tally:
        return reduce(Tally.plus, (part.train(rows) for part in self._parts))._replace(chunks=1)


def _survivors(ids: NDArray[np.int32], keep: NDArray[np.uint32], seed: int) -> NDArray[np.int32]:
    return ids[: sampling.subsample(ids, 0, keep, seed, 0, len(ids))[0]]


def _examples(step: Step, tokens: NDArray[np.int32], tags: NDArray[np.int32] | None, seed: int) -> Examples:
    if tags is not None and isinstance(step.hidden, TagRow):
        return tags_as_centres(tokens, tags, step.hidden.run)
    examples = step.hidden.context.examples(tokens, 0, len(tokens), seed)
    if tags is not None and isinstance(step.hidden, MeanOfRows):
        return examples._replace(tags=tags_of_centres(tokens, tags))
    return examples


class _Stream:
    """A `Source` that hands out whatever is `waiting`, and counts the tokens that subsampling keeps."""

    chunks, epochs, group = sys.maxsize, 1, 1
    corpus: Corpus | None = None

    def __init__(self, model: Any, tokens: int, sentence_length: float) -> None:
        self._steps = translation.steps_of(model, tokens, sentence_length)
        self.step = self._steps[0]
        self.layout, self.dim, self.chunk_length = self.step.layout, int(model.wv.vector_size), job_words(model)
        self._keep = keep_thresholds(translation.keep_chances(model))
        self._keep_tags = keep_thresholds(np.ones(len(self.layout["tags"])))  # It drops those that have no row.
        self.waiting: Iterator[Callable[[], Chunk]] = iter(())
        self.kept: list[int] = []
        self._summed_rates: deque[float] = deque()

    def jobs(self, epoch: int, numbers: Iterable[range]) -> Iterator[Callable[[], Chunk]]:
        return (prepare for _, prepare in zip(numbers, self.waiting, strict=False))

    def prepare(self, job: Job, seed: int, rate: float) -> Chunk:
        """It uses up the job's `ids`."""
        tokens, pieces = _survivors(job.ids, self._keep, seed + (1 << 60)), len(job.ids) - job.words
        tags = None if job.tags is None else _survivors(job.tags.copy(), self._keep_tags, 0)
        words = len(tokens) - pieces  # Each piece has an END.
        self.kept.append(words if tags is None else words + len(tags) - pieces)  # gensim counts tags too.
        self._summed_rates.append(rate * words)
        parts = [
            step.prepare(_examples(step, tokens, tags, seed), seed + (k << 59), rate)
            for k, step in enumerate(self._steps)
        ]
        return _InTurn(parts) if len(parts) > 1 else parts[0]

    def agreement(self, chunks: int) -> float:
        """For the n-grams, after a round of up to this many chunks. The reach is a word's pairs' summed rates."""
        rates = sum(self._summed_rates.popleft() for _ in range(min(chunks, len(self._summed_rates))))
        reach = rates * self.step.hidden.context.reach / len(self.layout["inputs"])
        return max(_LEAST_AGREEMENT, _AGREEMENT_BY_REACH / max(reach, 1e-3))


class _Copy:
    """A trainer for a copy of the model's arrays. Until `write_back`, the model stays as it was."""

    def __init__(self, model: Any, stream: _Stream, threads: int) -> None:
        self.stream, self.trainer = stream, Scheduled(scheduler_for(stream, threads), 0, stream.step.untrained_loss)
        table, self._ngram_vectors = self.trainer.table, getattr(model.wv, "vectors_ngrams", None)
        arrays = translation.arrays_of(model)
        ours = {name: table[name] for name in arrays}
        if translation.has_ngrams(model):
            self.trainer.ngrams = ngrams = Ngrams(*translation.ngram_buckets(model), table, threads)
            ours["inputs"], ngrams.vectors[:] = ngrams.own, model.wv.vectors_ngrams[ngrams.used]
            chunks = threads * math.ceil(_ROUND_TOKENS_A_WORD * len(model.wv) / (threads * stream.chunk_length))
            self.trainer.round_chunks, self.trainer.agreement = chunks, partial(stream.agreement, chunks)
        self._pairs = [(ours[name], arrays[name]) for name in arrays]
        for own, theirs in self._pairs:
            own[:] = theirs
        if self.trainer.ngrams:
            self.trainer.ngrams.compose()

    def write_back(self) -> None:
        """In place, since callers may hold on to gensim's arrays."""
        for own, theirs in self._pairs:
            theirs[:] = own
        if (ngrams := self.trainer.ngrams) and self._ngram_vectors is not None:
            self._ngram_vectors[ngrams.used] = ngrams.vectors


class Epochs:
    """It lasts for one call to `train`, or to a constructor that trains. Close it after use."""

    def __init__(self) -> None:
        self.recording: Recording | None = None
        self.refusal: str | None = None
        self._copy: _Copy | None = None

    def close(self) -> None:
        if self.recording:
            self.recording.close()
        self.recording = self._copy = None

    def _recording_of(self, model: Any, sentences: Sentences, is_exposed: bool) -> Recording | None:
        vocabulary = model.wv.key_to_index
        if self.recording:
            self.recording.renumber(vocabulary)
            if not self.recording.stands_for(sentences, vocabulary, is_exposed):
                self.close()
        is_worthwhile = model.epochs > 1 or isinstance(sentences, list | tuple)
        if not self.recording and is_worthwhile and is_repeatable(sentences):
            self.recording = Recording(sentences, job_words(model), vocabulary, is_exposed, tagging_of(model))
        return self.recording

    def train(
        self,
        model: Any,
        sentences: Sentences,
        is_overridden: bool,
        cur_epoch: int = 0,
        total_examples: int | None = None,
        total_words: int | None = None,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        callbacks: Iterable[object] = (),
    ) -> tuple[int, int, int]:
        """One epoch, with the arguments and results of gensim's `_train_epoch`.

        Between epochs run callbacks and, if that method `is_overridden`, a subclass's code. They may change anything.
        """
        started, is_exposed, size = time.perf_counter(), bool(callbacks) or is_overridden, job_words(model)
        recording = self._recording_of(model, sentences, is_exposed)
        words = recording.words if recording else total_words
        translation.check_supported(model, words and words * model.epochs)
        likely_words = words or model.corpus_total_words or sys.maxsize
        threads = max(1, min(model.workers, machine.cores(), likely_words // (_FEWEST_JOBS_A_THREAD * size)))
        if is_exposed or not self._copy:
            self._copy = None  # Frees the old one first.
            length = likely_words / ((recording.sentences if recording else total_examples or model.corpus_count) or 1)
            self._copy = _Copy(model, _Stream(model, likely_words * model.epochs, length), threads)
        stream, trainer, seed = self._copy.stream, self._copy.trainer, int.from_bytes(model.random.bytes(7))
        handed_out: deque[Job] = deque()

        def scheduled(jobs: Iterable[Job]) -> Iterator[Callable[[], Chunk]]:
            progress = 0
            for number, job in enumerate(jobs):
                rate = model._get_next_alpha(progress / (total_examples or total_words or 1), cur_epoch)  # noqa: SLF001
                handed_out.append(job)
                yield partial(stream.prepare, job, seed + number, float(rate))
                progress += job.sentences if total_examples else job.words

        if recording:
            stream.waiting = scheduled(recording)
        else:
            # The reader prepares chunks too. It holds the GIL for long stretches, so workers should seldom need it.
            jobs = scheduled(jobs_of(sentences, by_vocabulary(model.wv.key_to_index), size, tagging_of(model)))
            ready = read_ahead((prepare() for prepare in jobs), 1 + max(queue_factor, 1) * threads, waits=False)
            stream.waiting = (partial(lambda chunk: chunk, chunk) for chunk in ready)
        stream.kept, tally, examples, read, next_report = [], Tally(), 0, 0, 1.0

        def report() -> tuple[Any, ...]:
            elapsed = time.perf_counter() - started
            return cur_epoch, examples, total_examples, read, total_words, sum(stream.kept), elapsed

        try:
            with closing(trainer.run(cur_epoch, 0)) as tallies:
                for more in tallies:
                    job, tally = handed_out.popleft(), tally.plus(more)
                    examples, read = examples + job.sentences, read + job.words
                    if (elapsed := time.perf_counter() - started) >= next_report and (total_examples or total_words):
                        model._log_progress(None, SimpleQueue(), *report())  # noqa: SLF001
                        next_report = elapsed + report_delay
        finally:  # As in gensim, Ctrl-C keeps what has been learned.
            stream.waiting = iter(())
            if not (has_failed := has_diverged(trainer, tally, checks_table=True)):
                self._copy.write_back()
        if has_failed:
            if isinstance(sentences, Iterator):
                raise ValueError(f"training diverged; lower alpha, which is {model.alpha:g}")
            raise Unsupported(f"our larger steps diverge at alpha={model.alpha:g}")
        if model.compute_loss:
            model.running_training_loss += tally.loss
        if not tally.chunks and not model.train_count:
            logging.getLogger("fastvec").warning("train() found no sentences; an iterator can be read only once")
        model._log_epoch_end(*report(), False)  # noqa: SLF001
        model.total_train_time += time.perf_counter() - started
        return sum(stream.kept), read, tally.chunks
