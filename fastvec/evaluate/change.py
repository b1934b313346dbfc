"""Which words are used differently in two sources, beyond what chance would give (Dubossarsky et al. 2017).

In any part of the text, a word stands for the mean vector of its contexts there. All parts share one set of vectors,
trained on both sources, so a random split costs a sum and not a training, and a permutation test can afford hundreds.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, slices
from .._base.checks import InputError, whole_number
from .._base.linalg import procrustes, unit
from .._base.notices import progress_bar, showing_progress
from .._base.results import Table
from .._base.threads import long_running
from ..corpus import Corpus, as_corpus, is_built
from ..corpus.selection import Pool, Sample, check_enough_documents
from ..corpus.tokens import END, TokenisedText, tokens_of
from ..corpus.vocabulary import vocabulary_of
from ..settings import MethodSettings, TrainOptions, lists_options
from ..text.tokenizer import Word
from ..vectors import Model, neighbours
from .resampling import MAX_RUNS, Retraining

FALSE_DISCOVERY_RATE = 0.05
_PERMUTATIONS = 400  # A word's standard deviation by chance is then known to about 1 / sqrt(2 * 400), or 4%.
# Each word's variance gains this many times the median word's. Without it, the slightest change in a frequent word
# would outrank a rare word's new meaning.
_ADDED_VARIANCE = 3
_MIN_WORDS = 10  # A word is judged against the chance scores of all words.
_SUBSAMPLE = 1e-4  # A context with a greater share f of the tokens weighs sqrt(this / f), as in word2vec.
# Held at once: 128 MB of context sums, and about 80 MB of pairs.
_MAX_SUMS = 1 << 25
_MAX_PAIRS = 1 << 21


def _corpora(sources: list[Any], reading: dict[str, Any]) -> list[Corpus]:
    """Raw text that stands beside a built corpus takes the reading options, and by default that one's tokeniser."""
    built = {k: as_corpus(source) for k, source in enumerate(sources) if is_built(source)}
    if len(built) != 1:
        return [as_corpus(built.get(k, source), **reading) for k, source in enumerate(sources)]
    (recipe,) = (vocabulary_of(corpus).recipe for corpus in built.values())
    return [built.get(k) or as_corpus(source, recipe, **reading) for k, source in enumerate(sources)]


def _shared_words(corpora: list[Corpus], settings: MethodSettings) -> list[Word]:
    first, second = (vocabulary_of(corpus).frequent(settings.min_count, settings.max_vocab) for corpus in corpora)
    words = [word for word in first.words if word in second.rows]
    if len(words) < _MIN_WORDS:
        raise InputError(
            f"the sources have {len(words) or 'no'} shared words that each uses {settings.min_count} times, and "
            f"{_MIN_WORDS} are needed; their commonest are {first.words[0]!r} and {second.words[0]!r}. Read them "
            "alike, lower min_count, or use more text"
        )
    return words


def _context_vectors(models: Iterable[Model]) -> tuple[Matrix, int]:
    """What each word adds to a sum of contexts, and the window of the models, which share a vocabulary.

    A row is the word's unit vector, averaged over the models after rotating them onto each other, and then a 1, which
    sums to the contexts' total weight. Both are multiplied by the word's weight. A last row of zeros stands for END
    and for words that have no vector.
    """
    total = None
    for model in models:
        units = unit(model.matrix)
        total = units if total is None else total + units @ procrustes(units, total)
    assert total is not None
    counts = np.asarray(model.counts)
    weights = np.minimum(1, np.sqrt(_SUBSAMPLE * counts.sum() / counts))
    rows = np.column_stack([unit(total), np.ones(len(counts))]) * weights[:, None]
    return np.pad(rows, ((0, 1), (0, 0))).astype(np.float32), model.settings.window


def _stretches(text: Sample, bounds: NDArray[np.int64], last: int) -> Iterator[tuple[int, Any, NDArray[np.int32]]]:
    """A block's number, some of its tokens, and their rows of the context vectors."""
    for block, (start, stop) in enumerate(pairwise(bounds.tolist())):
        for tokens in tokens_of(text).blocks(1 << 16, start, stop):
            yield block, tokens, np.where(tokens == END, last, np.minimum(tokens, last))


def _context_sums(text: Sample, bounds: NDArray[np.int64], vectors: Matrix, window: int, words: NDArray[Any]) -> Matrix:
    """For each block and word, the sum of its contexts' vectors. One r away weighs (window - r + 1) / window."""
    from scipy.sparse import coo_array

    sums = np.zeros((len(bounds) - 1, len(words), vectors.shape[1]), np.float32)
    place_of = np.full(len(vocabulary_of(text)) + 1, -1)  # The spare entry, at index -1, is for END.
    place_of[words] = np.arange(len(words))
    reach = min(window, tokens_of(text).longest_document)
    offsets = np.delete(np.arange(-reach, reach + 1), reach)
    weights = (1 - (np.abs(offsets) - 1) / window).astype(np.float32)
    for block, tokens, rows in _stretches(text, bounds, len(vectors) - 1):
        places = place_of[tokens]
        documents = np.cumsum(tokens == END)
        uses = np.flatnonzero(places >= 0)
        for centres in np.array_split(uses, len(uses) * len(weights) // _MAX_PAIRS + 1):
            reached = centres[:, None] + offsets
            near = reached.clip(0, len(tokens) - 1)
            centre, offset = np.nonzero((near == reached) & (documents[near] == documents[centres, None]))
            pairs = weights[offset], (places[centres][centre], rows[near[centre, offset]])
            sums[block] += coo_array(pairs, (len(words), len(vectors))) @ vectors
    return sums


def context_distances(
    text: Sample, bounds: NDArray[np.int64], vectors: Matrix, window: int, words: NDArray[Any], splits: NDArray[Any]
) -> tuple[Matrix, Matrix]:
    """For each split and word, 1 less the cosine between its mean contexts in the marked blocks and in the rest.

    Each part's own mean vector is subtracted first, so that a difference in the sources' subjects or styles as a
    whole is not put down to every word. Beside each distance comes its error, 1 / m + 1 / n, for the total weights
    m and n of the word's contexts in the two parts. A distance is NaN where a part has none.
    """
    parts = np.array([splits, ~splits], np.float32)
    totals = np.zeros((len(bounds) - 1, vectors.shape[1]), np.float32)
    for block, _, rows in _stretches(text, bounds, len(vectors) - 1):
        totals[block] += vectors[rows].sum(axis=0)
    means = (parts @ totals)[:, :, None]
    means /= np.maximum(means[..., -1:], 1e-30)
    found = []
    for some in slices(len(words), _MAX_SUMS // totals.size):
        sums = _context_sums(text, bounds, vectors, window, words[some])
        for few in np.array_split(sums, -(-sums.shape[1] // 16), axis=1):  # 16 words' splits fit the cache.
            both = np.tensordot(parts, few, 1)
            weights = both[..., -1].copy()
            both -= weights[..., None] * means
            lengths = np.sqrt(np.einsum("psik,psik->psi", both, both))
            with np.errstate(divide="ignore", invalid="ignore"):
                cosines = np.einsum("sik,sik->si", *both) / lengths[0] / lengths[1]
                found.append([1 - cosines, (1 / weights).sum(axis=0)])
    distances, errors = np.concatenate(found, axis=2)
    return distances, errors


def standard_scores(distances: Matrix, errors: Matrix) -> Matrix:
    """How far each distance stands above its word's distances by chance, which are the rows after the first.

    The scores by chance have a standard deviation of 1. A word that lacks the distances to tell has the score NaN.
    """
    measured = np.isfinite(distances) & np.isfinite(errors)
    known = measured[1:].any(axis=0)
    if not known.any():
        raise InputError("the shared words have no contexts in random parts of these sources; use more text")
    distances, errors = (np.where(measured, values, np.nan)[:, known] for values in (distances, errors))
    # A mean of few contexts is noisy, so a word that only became rare would seem to have changed. By chance,
    # d / (1 - d) grows as the error does, so r times the usual error multiplies the usual d by r / (1 - d + d r).
    usual = np.nanmedian(distances[1:], axis=0).clip(0, 1)
    ratios = errors / np.nanmedian(errors[1:], axis=0)
    # Distances are skewed as chi-squares are, and their cube roots are nearly normal.
    roots = np.cbrt(distances.clip(0) * (1 - usual + usual * ratios) / ratios)
    variances = np.nanvar(roots[1:], axis=0)
    added = max(_ADDED_VARIANCE * float(np.median(variances)), 1e-4)
    scores = np.full(measured.shape, np.nan, np.float32)
    scores[:, known] = (roots - np.nanmean(roots[1:], axis=0)) / np.sqrt(variances + added)
    return scores / max(float(np.nanstd(scores[1:])), 0.1)


def p_values(scores: Matrix, by_chance: Matrix) -> NDArray[np.float64]:
    """(1 + the number of chance scores that are as high) / (1 + the number of chance scores)."""
    by_chance = np.sort(by_chance[~np.isnan(by_chance)])
    return np.asarray(1 - by_chance.searchsorted(scores) / (len(by_chance) + 1))


def discoveries(p: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Benjamini and Hochberg's choice: the k lowest p-values, for the largest k whose own is at most rate * k / n."""
    ordered = np.sort(p)
    passing = ordered[ordered <= FALSE_DISCOVERY_RATE * np.arange(1, len(p) + 1) / len(p)]
    return np.asarray(p <= passing.max(initial=-1))


def _description(words: list[Word], model: Model, side: str, topn: int) -> dict[str, list[Any]]:
    rows = vocabulary_of(model).rows_of(words)
    nearest = neighbours.Candidates(model.matrix).nearest(model.matrix[rows], topn + 1)
    listed = zip(rows.tolist(), nearest.tolist(), strict=True)
    return {
        f"{side}_count": np.asarray(model.counts)[rows].tolist(),
        f"{side}_neighbours": [[model.words[k] for k in near if k != row][:topn] for row, near in listed],
    }


@lists_options
@long_running
def shift(
    before: Any,
    after: Any,
    *,
    runs: int = 10,
    topn: int = 5,
    method: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **keywords: Unpack[TrainOptions],
) -> Table:
    """The words that two sources share, the most changed first, with each side's count and `topn` neighbours.

    `runs` models of both sources together are averaged, and a word's change is that of its contexts' mean vector. It
    is set against what the word gets when blocks of neighbouring documents are dealt at random into two parts.
    `score` is the excess in standard deviations, and `significant` keeps false discoveries to 5%.

    Options are those of `train`. Unless `epochs` is given, each run takes half the usual number, and at least 3.
    """
    runs = whole_number("runs", runs, 2, MAX_RUNS)
    topn = whole_number("topn", topn, 0)
    retrain = Retraining(method, keywords)
    corpora = _corpora([before, after], retrain.reading)
    for corpus in corpora:
        check_enough_documents(corpus)
    words = _shared_words(corpora, retrain.settings)
    pool = Pool(corpora)
    text = pool.whole()
    title = f"Training on each source, and {runs} times on both"
    with progress_bar(progress, title, (runs + 1) * text.n_tokens) as bar, showing_progress(False):

        def trained(part: TokenisedText) -> Model:
            model = retrain(part)
            bar.update(part.n_tokens)
            return model

        columns = _description(words, trained(corpora[0]), "before", topn)
        columns |= _description(words, trained(corpora[1]), "after", topn)
        vectors, window = _context_vectors(trained(text) for _ in range(runs))
        splits = pool.splits(retrain.generator, _PERMUTATIONS)
        rows = vocabulary_of(text).rows_of(words)
        scores = standard_scores(*context_distances(text, pool.bounds, vectors, window, rows, splits))
    scores[0] = np.nan_to_num(scores[0])  # A word that has no contexts on one side shows no change.
    significant = discoveries(p_values(scores[0], scores[1:]))
    return Table(
        {"word": words[k], "score": float(scores[0, k]), "significant": bool(significant[k])}
        | {name: columns[name][k] for name in ("before_count", "after_count", "before_neighbours", "after_neighbours")}
        for k in np.argsort(-scores[0], kind="stable")
    )
