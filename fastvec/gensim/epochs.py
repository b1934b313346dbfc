"""The epochs of one call to gensim's `train`: its sentences as a source of chunks, its arrays, and its reports."""

import logging
import math
import sys
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from gensim.models import Doc2Vec
from numpy.typing import NDArray

from .._base import machine
from .._base.threads import PerThread, read_ahead
from ..kernels.sampling import Subsampler, stream_of
from ..kernels.word2vec import Chunks
from ..training.checkpoint import Tally
from ..training.loop import Diverged, Trainer
from ..training.schedulers import Hogwild, Kernel, carry_on
from ..training.subwords import Ngrams
from ..training.word2vec import documents_kernel, keep_thresholds, windows_kernel
from . import translation
from .sentences import LONGEST_PIECE, Job, Recording, Sentences, by_vocabulary, is_repeatable, jobs_of, tagging_of
from .translation import Unsupported

_SHORTEST_JOB = 2_000  # Words. A shorter one lets the rate fall more smoothly, but spends its time in Python.
_MIN_JOBS_PER_THREAD = 10  # In an epoch. With fewer, threads see too little of what the others learn.
_MAX_BATCHES_PER_JOB = 8  # In Doc2Vec, where PV-DBOW trains a batch in less time than Python takes to hand it out.
# A round has this many jobs for each thread. Sentences that are read only now come slowly, and the first round waits.
_RECORDED_JOBS = 32
_READ_JOBS = 8
# A round of n-grams lasts this many tokens for each word. Shorter rounds are closer to gensim, and cost more time.
_ROUND_TOKENS_PER_WORD = 2.5
# In gensim an n-gram takes the sum of its words' changes. After a round, changes that agree would overshoot, so they
# count only some multiple of their mean: the less far a word can move in the round, the larger.
_MIN_RELAXATION = 1.5
_RELAXATION_BY_RATE = 2.0


def job_words(model: Any) -> int:
    batch = int(min(max(model.batch_words, _SHORTEST_JOB), LONGEST_PIECE))
    if not isinstance(model, Doc2Vec):
        return batch
    batches = (model.corpus_total_words or 0) // (batch * _MIN_JOBS_PER_THREAD * max(model.workers, 2))
    return batch * int(min(max(batches, 1), _MAX_BATCHES_PER_JOB))


def _grouped(jobs: Iterable[Job], size: int) -> Iterator[list[Job]]:
    """If the sentences end in an error, the jobs before it still come first, and are trained on as in gensim."""
    group: list[Job] = []
    try:
        for job in jobs:
            if len(group) == size:
                yield group
                group = []
            group.append(job)
    except Exception:
        yield from filter(None, [group])
        raise
    yield from filter(None, [group])


class _JobBatch(NamedTuple):
    """The jobs of one round, as kernels take them."""

    jobs: Sequence[Job]
    words: Chunks
    tags: Chunks | None


def _chunks(arrays: list[Any], thresholds: NDArray[np.uint32], rates: list[float], seed: int) -> Chunks:
    tokens = stream_of(np.concatenate(arrays))
    bounds = np.cumsum([0, *map(len, arrays)])
    subsampler = Subsampler(thresholds, np.empty(0, np.int32), seed)
    seeds = seed + (np.arange(1, len(bounds)) << 20)
    return Chunks(tokens, subsampler, bounds[:-1], bounds[1:], np.array(rates), seeds, np.zeros_like(seeds))


class _Copy:
    """A copy of the model's arrays, for a run of about so many `tokens`. Close its scheduler after use.

    It is the `ChunkSource` of a scheduler of its own, and its chunks are the jobs of one batch at a time.
    """

    epochs = 1

    def __init__(self, model: Any, tokens: int, sentence_length: float, threads: int) -> None:
        self._model = model
        self._windows = translation.window_step(model, tokens, sentence_length)
        self._dbow = translation.dbow_step(model, sentence_length)
        step = self._windows or self._dbow
        assert step
        self.layout = step.layout
        self.dim = step.dim
        self.chunk_length = job_words(model)
        self.chunks = max(tokens // self.chunk_length, 1)
        self._reach = step.architecture.window.reach
        self._states = PerThread(step.thread_state)
        self._thresholds = keep_thresholds(translation.keep_chances(model))
        self._tag_thresholds = keep_thresholds(np.ones(len(self.layout["tags"])))  # It drops those that have no row.

        scheduler = Hogwild(weakref.proxy(self), threads)  # A cycle would keep the table alive.
        self.trainer = Trainer(scheduler, ("alpha", model.alpha), step.untrained_loss)
        self._pairs = {name: (scheduler.table[name], array) for name, array in translation.arrays_of(model).items()}
        self._ngrams = None
        if translation.has_ngrams(model):
            self._ngrams = Ngrams(*translation.ngram_buckets(model), scheduler.table, scheduler.pool)
            self._ngrams.vectors[:] = model.wv.vectors_ngrams[self._ngrams.used]
            self._pairs["inputs"] = self._ngrams.own, self._pairs["inputs"][1]
        for own, theirs in self._pairs.values():
            own[:] = theirs
        if self._ngrams:
            self._ngrams.compose()

    def round_jobs(self, is_recorded: bool) -> int:
        threads = self.trainer.scheduler.pool.threads
        if not self._ngrams:
            return threads * (_RECORDED_JOBS if is_recorded else _READ_JOBS)
        tokens = _ROUND_TOKENS_PER_WORD * len(self.layout["inputs"])
        return threads * math.ceil(tokens / (threads * self.chunk_length))

    def batch_of(self, jobs: Sequence[Job], rates: list[float], seed: int) -> _JobBatch:
        words = _chunks([job.ids for job in jobs], self._thresholds, rates, seed)
        has_tags = jobs[0].tags is not None
        tags = _chunks([job.tags for job in jobs], self._tag_thresholds, rates, seed) if has_tags else None
        return _JobBatch(jobs, words, tags)

    def kernel(self, epoch: int, numbers: range) -> AbstractContextManager[Kernel]:
        jobs, words, tags = self._batch
        if tags:
            return nullcontext(documents_kernel(words, tags, max(job.pairs for job in jobs), self._windows, self._dbow))
        return nullcontext(windows_kernel(words, self._states))

    def train(self, batch: _JobBatch) -> Tally:
        self._batch = batch
        tally = self.trainer.train(0, range(len(batch.jobs)), carry_on)
        if self._ngrams:
            # The learning rate, summed over a word's updates in this round.
            summed_rate = float(batch.words.rates @ batch.words.kept) * self._reach / len(self.layout["inputs"])
            self._ngrams.propagate_changes(max(_MIN_RELAXATION, _RELAXATION_BY_RATE / max(summed_rate, 1e-3)))
        return tally

    def write_back(self) -> None:
        """In place, since callers may hold on to gensim's arrays."""
        self.trainer.check_table()
        for own, theirs in self._pairs.values():
            theirs[:] = own
        if self._ngrams:
            self._model.wv.vectors_ngrams[self._ngrams.used] = self._ngrams.vectors


class Epochs:
    """It lasts for one call to `train`, or to a constructor that trains. Close it after use."""

    def __init__(self) -> None:
        self.recording: Recording | None = None
        self.refusal: str | None = None
        self._copy: _Copy | None = None

    def _drop_copy(self) -> None:
        if self._copy:
            self._copy.trainer.scheduler.close()
        self._copy = None

    def close(self) -> None:
        if self.recording:
            self.recording.close()
        self.recording = None
        self._drop_copy()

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
        started = time.perf_counter()
        is_exposed = bool(callbacks) or is_overridden
        size = job_words(model)
        recording = self._recording_of(model, sentences, is_exposed)
        words = recording.words if recording else total_words
        translation.check_supported(model, words and words * model.epochs)
        likely_words = words or model.corpus_total_words or sys.maxsize
        threads = max(1, min(model.workers, machine.cores(), likely_words // (_MIN_JOBS_PER_THREAD * size)))
        if is_exposed or not self._copy:
            self._drop_copy()  # It frees the old one first.
            length = likely_words / ((recording.sentences if recording else total_examples or model.corpus_count) or 1)
            self._copy = _Copy(model, likely_words * model.epochs, length, threads)
        copy = self._copy
        generator = np.random.default_rng(int.from_bytes(model.random.bytes(7)))

        def batches(jobs: Iterable[Job]) -> Iterator[_JobBatch]:
            progress = 0
            for batch in _grouped(jobs, copy.round_jobs(bool(recording))):
                rates = []
                for job in batch:
                    share = progress / (total_examples or total_words or 1)
                    rates.append(float(model._get_next_alpha(share, cur_epoch)))
                    progress += job.sentences if total_examples else job.words
                yield copy.batch_of(batch, rates, int(generator.integers(1 << 60)))

        tally = Tally()
        examples = read = kept = 0
        next_report = 1.0

        def report() -> tuple[Any, ...]:
            return cur_epoch, examples, total_examples, read, total_words, kept, time.perf_counter() - started

        jobs = recording or jobs_of(sentences, by_vocabulary(model.wv.key_to_index), size, tagging_of(model))
        # Nothing waits for the user's iterator, which may block.
        ready = read_ahead(batches(jobs), max(queue_factor, 1), waits=bool(recording))
        try:
            with closing(ready):
                for batch in ready:
                    tally = tally.plus(copy.train(batch))
                    examples += sum(job.sentences for job in batch.jobs)
                    read += sum(job.words for job in batch.jobs)
                    kept += sum(int(chunks.kept.sum()) for chunks in (batch.words, batch.tags) if chunks)
                    elapsed = time.perf_counter() - started
                    if elapsed >= next_report and (total_examples or total_words):
                        model._log_progress(None, SimpleQueue(), *report())
                        next_report = elapsed + report_delay
            copy.trainer.check_loss(tally)
            copy.write_back()
        except Diverged:
            if isinstance(sentences, Iterator):
                raise
            raise Unsupported(f"our larger steps diverge at alpha={model.alpha:g}") from None
        except BaseException:
            copy.write_back()  # As in gensim, even Ctrl-C keeps what has been learned.
            raise
        if model.compute_loss:
            model.running_training_loss += tally.loss
        if not tally.chunks and not model.train_count:
            logging.getLogger("fastvec").warning("train() found no sentences; an iterator can be read only once")
        model._log_epoch_end(*report(), False)
        model.total_train_time += time.perf_counter() - started
        return kept, read, tally.chunks
