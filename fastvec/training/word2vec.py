"""The trainer for skip-gram and CBOW, which joins what a step does with who takes the steps."""

import math
from collections.abc import Generator
from contextlib import closing
from typing import Any

from .._base.parallel import thread_count
from .chunks import Chunks
from .cluster import Cluster
from .hogwild import Hogwild
from .ngrams import Ngrams, rule_of
from .rounds import Deterministic
from .rows import Rows
from .table import randomise
from .trainer import Scheduler, Tally

# A wide random start learns sooner, but stays in rare words as noise. CBOW's means shrink it, so it bears more.
START_SCALE = {"skipgram": 0.5, "cbow": 1.0}
# A round of subwords lasts this many tokens for each word. Shorter rounds learn spellings better, and cost more time.
ROUND_TOKENS_A_WORD = 50
_FEWEST_ROUNDS = 30  # In a run, so that in a small corpus, too, n-grams have time to shape the words.


def _scheduler(chunks: Chunks, threads: int | None, cluster: Any) -> Scheduler:
    if cluster is not None:
        return Cluster(chunks, cluster, threads)
    if chunks.settings.deterministic:
        return Deterministic(chunks, thread_count(threads))
    return Hogwild(chunks, thread_count(threads))


class Word2Vec:
    unit = "tokens"

    def __init__(self, chunks: Chunks, threads: int | None, cluster: Any) -> None:
        settings, self._scheduler = chunks.settings, _scheduler(chunks, threads, cluster)
        self.steps, self.size, self.untrained_loss = chunks.steps, chunks.corpus.n_tokens, chunks.step.untrained_loss
        self.table, self.ngrams, self._round = self._scheduler.table, None, chunks.steps
        randomise(self.table.inputs, settings.seed, START_SCALE[settings.method])
        if settings.subwords:
            if chunks.corpus.vocabulary.has_integers:
                raise TypeError("subwords are parts of strings, and this corpus holds integers; leave subwords out")
            starts, buckets = rule_of(settings).of(chunks.corpus.vocabulary.array)
            self.ngrams = Ngrams(starts, buckets, self.table, thread_count(threads))
            rounds = max(self.size / (ROUND_TOKENS_A_WORD * chunks.layout.words), _FEWEST_ROUNDS / chunks.epochs, 1)
            self._round = math.ceil(self.steps / round(rounds))

    def state(self) -> dict[str, list[Rows]]:
        self._scheduler.fetch()
        return {"vector": [self.table.vectors, *(self.ngrams.state() if self.ngrams else ())]}

    def run(self, epoch: int, first_step: int) -> Generator[Tally, None, None]:
        while first_step < self.steps:
            stop = min(first_step - first_step % self._round + self._round, self.steps)
            with closing(self._scheduler.run(epoch, first_step, stop)) as steps:
                for tally in steps:
                    first_step += tally.steps
                    if self.ngrams and first_step == stop:  # Before the yield, so that no checkpoint falls in between.
                        self._scheduler.fetch()
                        self.ngrams.share_changes()
                        self._scheduler.edited()
                    yield tally
