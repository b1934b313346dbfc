"""Which of a word's neighbours survive another draw of the documents (Antoniak and Mimno 2018)."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import slices
from .._base.calls import long_running
from .._base.checks import InputError, InputKeyError, whole_number
from .._base.linalg import unit
from .._base.machine import require_memory
from .._base.notices import progress_bar, showing_progress
from .._base.table import Table
from ..corpus import Corpus, as_corpus
from ..corpus.samples import Pool, check_enough_documents
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..settings import TrainOptions, lists_options
from ..text.tokenizer import Word
from ..vectors import Vectors
from .retraining import MAX_RUNS, Retraining

_BLOCK_COSINES = 1 << 22  # Worked out at once, in 16 MB.


class _Figures:
    """What is kept of the runs. Any word may turn out to be a neighbour, so its cosines are summed from the start."""

    def __init__(self, vocabulary: Vocabulary, asked: list[int], topn: int) -> None:
        shape = len(asked), len(vocabulary)
        require_memory(8 * shape[0] * shape[1], f"the cosines of {len(asked):,} words", "ask about fewer at a time")
        self._vocabulary, self._asked, self._topn = vocabulary, np.array(asked), min(topn, len(vocabulary))
        self._sums, self._squares = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        self._listed: list[Counter[int]] = [Counter() for _ in asked]
        self._present: list[NDArray[np.bool_]] = []

    def add(self, run: Vectors) -> None:
        """A word that the run's sample lacks has no neighbours in it, and is nobody's neighbour."""
        rows = pc.index_in(vocabulary_of(run).array, self._vocabulary.array).to_numpy()
        units, present = np.zeros((len(self._vocabulary), run.dim), np.float32), np.zeros(len(self._vocabulary), bool)
        units[rows], present[rows] = unit(run.matrix), True
        self._present.append(present)
        for block in slices(len(self._asked), _BLOCK_COSINES // len(units)):
            cosines = units[self._asked[block]] @ units.T
            self._sums[block] += cosines
            self._squares[block] += cosines**2
            for word, scores, listed in zip(self._asked[block], cosines, self._listed[block], strict=True):
                scores[~present] = scores[word] = -np.inf
                top = np.argpartition(scores, -self._topn)[-self._topn :]
                listed.update(top[np.isfinite(scores[top]) & present[word]].tolist())

    def table(self) -> Table:
        table, words, present = Table(), self._vocabulary.words, np.array(self._present)
        for word, listed, sums, squares in zip(self._asked, self._listed, self._sums, self._squares, strict=True):
            near, times = np.array(list(listed), np.int64), np.array(list(listed.values()))
            runs = present[present[:, word]][:, near].sum(axis=0)
            means = sums[near] / runs
            spreads = np.sqrt(np.maximum(squares[near] - runs * means**2, 0) / np.maximum(runs - 1, 1))
            table += (
                {
                    "word": words[word],
                    "neighbour": words[near[k]],
                    "share": float(times[k] / len(present)),
                    "mean_cosine": float(means[k]),
                    "spread": float(spreads[k]) if runs[k] > 1 else None,
                }
                for k in np.lexsort((-means, -times))
            )
        return table


def _rows_of(words: Word | Iterable[Word], corpus: Corpus, kept: Vocabulary) -> list[int]:
    listed = [words] if isinstance(words, str) or not isinstance(words, Iterable) else words
    rows = list(dict.fromkeys(map(vocabulary_of(corpus).find, listed)))
    if not rows:
        raise InputError("words is empty; name the words whose neighbours are in question")
    if (row := max(rows)) >= len(kept):
        raise InputKeyError(
            f"{corpus.words[row]!r} has a count of {corpus.counts[row]:,}, so training leaves it out; "
            "lower min_count or raise max_vocab"
        )
    return rows


@lists_options
@long_running
def stability(
    source: Any,
    words: Word | Iterable[Word],
    *,
    runs: int = 20,
    topn: int = 10,
    method: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **keywords: Unpack[TrainOptions],
) -> Table:
    """Train on `runs` samples of the documents, drawn with replacement, and see which neighbours `words` keep.

    Neighbouring documents are drawn together, in blocks, since they often share a subject.

    There is a row for each `word` and each `neighbour` that was ever among its `topn`, the steadiest first. `share`
    is the share of runs in which it was. `mean_cosine` and `spread`, a standard deviation, are over all the runs.

    Options are those of `train`. Unless `epochs` is given, each run takes half the usual number, and at least 3.
    """
    runs, topn = whole_number("runs", runs, 2, MAX_RUNS), whole_number("topn", topn, 1)
    retrain = Retraining(method, threads, keywords)
    corpus = as_corpus(source, **retrain.reading)
    check_enough_documents(corpus)
    pool, kept = Pool([corpus]), vocabulary_of(corpus).frequent(retrain.settings.min_count, retrain.settings.max_vocab)
    figures = _Figures(kept, _rows_of(words, corpus, kept), topn)
    with progress_bar(progress, f"Training on {runs} samples", runs * corpus.n_tokens) as bar, showing_progress(False):
        for _ in range(runs):
            sample = pool.resampled(retrain.generator, len(kept))
            figures.add(retrain(sample, min_count=1, max_vocab=sample.n_first))
            bar.update(corpus.n_tokens)
    return figures.table()
