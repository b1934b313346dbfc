"""Which of a word's neighbours survive another draw of the documents (Antoniak and Mimno 2018)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, Unpack

import numpy as np

from .._base.arrays import slices
from .._base.checks import InputError, InputKeyError, InputTypeError, whole_number
from .._base.linalg import unit
from .._base.machine import require_memory
from .._base.notices import progress_bar, showing_progress
from .._base.results import Table
from .._base.threads import long_running
from ..corpus import Corpus, as_corpus
from ..corpus.selection import Pool, check_enough_documents
from ..corpus.tokens import TokenisedText
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..settings import TrainOptions, lists_options
from ..text.tokenizer import Word
from ..train import Plan
from ..vectors import Model, Vectors
from ..vectors.neighbours import highest

_FOR_ONE_RUN = ("on_epoch", "checkpoint", "init", "freeze", "cluster")
_MIN_EPOCHS = 3
MAX_RUNS = 10_000  # Each is a whole training, and a few dozen are usual.
_BLOCK_COSINES = 1 << 22  # Worked out at once, in 16 MB.


class Retraining:
    """Checks the options before any work. `generator` makes every random choice, each run's seed included."""

    def __init__(self, method: str | None, keywords: Mapping[str, Any]) -> None:
        for name in sorted(keywords.keys() & _FOR_ONE_RUN):
            raise InputTypeError(f"{name} applies to a single run of train, not to many runs on samples; leave it out")
        self._method = method
        self._keywords = dict(keywords)
        plan = Plan(method, keywords)
        self.reading = plan.reading
        self.settings = plan.provisional_settings
        self.generator = np.random.default_rng(self.settings.seed)

    def __call__(self, text: TokenisedText, **changes: Any) -> Model:
        options = self._keywords | changes | {"seed": int(self.generator.integers(1 << 31))}
        usual = asdict(Plan(self._method, options).settings_for(text)).get("epochs")
        if usual and options.get("epochs") is None:
            # The second half of a usual run adds little to its scores, and here it would be paid many times.
            options["epochs"] = max(usual // 2, min(usual, _MIN_EPOCHS))
        return Plan(self._method, options).fit(text)


def _neighbour_table(runs: Iterable[Vectors], vocabulary: Vocabulary, asked: list[int], topn: int) -> Table:
    """Any word may turn out to be a neighbour, so its cosines are summed from the first run on.

    A word that a run's sample lacks has no neighbours in it, and is nobody's neighbour.
    """
    shape = len(asked), len(vocabulary)
    require_memory(8 * shape[0] * shape[1], f"the cosines of {len(asked):,} words", "ask about fewer at a time")
    sums, squares = np.zeros((2, *shape), np.float32)
    listed: list[Counter[int]] = [Counter() for _ in asked]
    of_runs = []
    for run in runs:
        rows = vocabulary.rows_of(list(run.words))
        units = np.zeros((len(vocabulary), run.dim), np.float32)
        units[rows] = unit(run.matrix)
        is_present = np.bincount(rows, minlength=len(vocabulary)) > 0
        of_runs.append(is_present)
        for block in slices(len(asked), _BLOCK_COSINES // len(units)):
            cosines = units[asked[block]] @ units.T
            sums[block] += cosines
            squares[block] += cosines**2
            for word, scores, counter in zip(asked[block], cosines, listed[block], strict=True):
                scores[~is_present] = scores[word] = -np.inf
                counter.update(highest(scores, topn if is_present[word] else 0).tolist())

    table = Table()
    present = np.array(of_runs)
    for place, word in enumerate(asked):
        near = np.array(list(listed[place]), np.int64)
        times = np.array(list(listed[place].values()))
        together = present[present[:, word]][:, near].sum(axis=0)
        means = sums[place, near] / together
        spreads = np.sqrt(np.maximum(squares[place, near] - together * means**2, 0) / np.maximum(together - 1, 1))
        table += (
            {
                "word": vocabulary.words[word],
                "neighbour": vocabulary.words[near[k]],
                "share": float(times[k] / len(present)),
                "mean_cosine": float(means[k]),
                "spread": float(spreads[k]) if together[k] > 1 else None,
            }
            for k in np.lexsort((-means, -times))
        )
    return table


def _rows_of(words: Word | Iterable[Word], corpus: Corpus, kept: Vocabulary) -> list[int]:
    listed = [words] if isinstance(words, str) or not isinstance(words, Iterable) else words
    rows = list(dict.fromkeys(map(vocabulary_of(corpus).find, listed)))
    if not rows:
        raise InputError("words is empty; name the words whose neighbours are in question")
    row = max(rows)
    if row >= len(kept):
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
    runs = whole_number("runs", runs, 2, MAX_RUNS)
    topn = whole_number("topn", topn, 1)
    retrain = Retraining(method, keywords)
    corpus = as_corpus(source, **retrain.reading)
    check_enough_documents(corpus)
    pool = Pool([corpus])
    kept = vocabulary_of(corpus).frequent(retrain.settings.min_count, retrain.settings.max_vocab)
    asked = _rows_of(words, corpus, kept)

    def trained(bar: Any) -> Iterator[Model]:
        for _ in range(runs):
            sample = pool.resampled(retrain.generator, len(kept))
            yield retrain(sample, min_count=1, max_vocab=sample.n_first)
            bar.update(corpus.n_tokens)

    with progress_bar(progress, f"Training on {runs} samples", runs * corpus.n_tokens) as bar, showing_progress(False):
        return _neighbour_table(trained(bar), kept, asked, topn)
