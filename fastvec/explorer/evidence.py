"""What a page shows of the corpus: co-occurrence counts, and sample training steps."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.threads import thread_count
from ..corpus import Corpus
from ..corpus.frequencies import keep_probabilities, noise_distribution
from ..corpus.pairs import CsrBlock
from ..corpus.selection import frequent_words
from ..corpus.tokens import END, tokens_of
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..counts import cells_of, lazy_cooccurrence
from ..settings import CooccurrenceSettings
from ..text.tokenizer import Word
from ..vectors import Model, Vectors, space_of
from ..vectors.model import extras_of
from ..vectors.prediction import LATEST_RUN
from .corpora import was_trained_on
from .document import packed
from .lexicon import PageWords

MAX_CELLS = 2_000_000  # Each adds about 2.5 bytes to the page. Past this, the pairs that meet least are left out.

# A longer document is cut, to fit a screen beside its predictions.
_DOCUMENTS = 5
_TOKENS = 48
_NOISE_DRAWS = 200  # The page deals them five at a time.
_SEARCHED = 4000  # Tokens in which to look for each document.


def counting_for(vectors: Vectors) -> CooccurrenceSettings:
    """A model's own window and vocabulary, or the defaults."""
    if not isinstance(vectors, Model):
        return CooccurrenceSettings()
    settings = vectors.settings
    return CooccurrenceSettings(window=settings.window, min_count=settings.min_count, max_vocab=settings.max_vocab)


def _commonest_cells(blocks: Iterable[CsrBlock], id_of_row: NDArray[np.int64]) -> tuple[Any, NDArray[np.float64], int]:
    """The page's cells as rows, columns and counts; the sum of each whole row; and the least count that is kept.

    Every word takes part in the counting, since leaving one out would let its neighbours' windows reach further.
    Only a block of that matrix is in memory at a time.
    """
    cells = np.empty((3, 0), np.int64)
    sums = np.zeros(len(id_of_row))
    least = 1
    for block in blocks:
        of_cell = block.rows()
        sums[block.first : block.stop] = np.bincount(of_cell - block.first, block.values, block.stop - block.first)
        rows = id_of_row[of_cell]
        columns = id_of_row[block.columns]
        kept = (columns >= 0) & (columns <= rows) & (block.values >= least)
        cells = np.hstack([cells, [rows[kept], columns[kept], block.values[kept].astype(np.int64)]])
        if cells.shape[1] > MAX_CELLS:
            least = int(np.partition(cells[2], -MAX_CELLS - 1)[-MAX_CELLS - 1]) + 1
            cells = cells[:, cells[2] >= least]
    return cells[:, np.lexsort(cells[1::-1])], sums, least


def contexts(corpus: Corpus, numbers: NDArray[np.int64], settings: CooccurrenceSettings) -> dict[str, Any]:
    """The `Contexts` of page/data.js. The matrix is symmetric, so half of it is kept.

    Counts and PPMI are those of `fastvec.cooccurrence` with these settings.
    """
    blocks: Iterable[CsrBlock] = ()
    size = 0
    if corpus.counts[0] >= settings.min_count:
        counted = frequent_words(corpus, settings.min_count, settings.max_vocab)
        blocks = cells_of(lazy_cooccurrence(counted, settings, thread_count(None))).blocks()
        size = len(counted.counts)
    is_counted = (numbers >= 0) & (numbers < size)
    id_of_row = np.full(size, -1)
    id_of_row[numbers[is_counted]] = np.flatnonzero(is_counted)
    (rows, columns, counts), sums, least = _commonest_cells(blocks, id_of_row)
    ppmi = np.log(counts * sums.sum() / sums[numbers[rows]] / sums[numbers[columns]]).clip(0)
    return {
        "window": settings.window,
        "least": least,
        "isCounted": is_counted.astype(np.int8),
        "starts": packed(rows.searchsorted(np.arange(len(numbers) + 1)).astype(np.int32), differences=True),
        "columns": packed(columns.astype(np.int32), differences=True),
        "counts": counts.astype(np.uint32),
        "hundredths": packed(np.rint(100 * ppmi).astype(np.int16), differences=True),
    }


def _documents(corpus: Corpus, model: Model) -> list[tuple[tuple[Word, ...], bool]]:
    """From each of several places, the document with the most known words, and whether it had to be cut."""

    def merit(document: tuple[Word, ...]) -> float:
        known = {word for word in document[:_TOKENS] if word in vocabulary_of(model).rows}
        return sum(len(str(word)) for word in known) * (1 if len(document) <= _TOKENS else 0.5)

    found = []
    for start in range(0, len(tokens_of(corpus)), -(-len(tokens_of(corpus)) // _DOCUMENTS)):
        block = tokens_of(corpus).read(start, start + _SEARCHED)
        parts = np.split(block, np.flatnonzero(block == END))
        # The first part may lack its beginning, and the last its end, which matters unless it is to be cut anyway.
        parts = parts[bool(start) : None if len(parts[-1]) > _TOKENS + 1 else -1]
        documents = (tuple(corpus.words[number] for number in part[part != END]) for part in parts)
        found.append(max(documents, key=merit, default=()))
    best_first = sorted(filter(merit, dict.fromkeys(found)), key=merit, reverse=True)
    return [(document[:_TOKENS], len(document) > _TOKENS) for document in best_first]


def _predictions(model: Model, centres: NDArray[np.int64], contexts: NDArray[np.int64]) -> NDArray[np.float32]:
    """sigmoid(v . u) for each centre and context: the model's belief that the pair is from the text, not noise.

    It is NaN for a row of -1.
    """
    scores = model.input_vectors[centres].astype(np.float64) @ model.context_vectors[contexts].T
    scores[centres < 0] = scores[:, contexts < 0] = np.nan
    return np.asarray((1 + np.tanh(scores / 2)) / 2, np.float32)


def _latest_counts(model: Model, corpus: Corpus) -> tuple[Vocabulary, NDArray[np.int64], NDArray[np.int64] | None]:
    """The model's words with any that a limit left out; the rows that its latest run trained; and that run's counts.

    Chances of surviving need all of those counts, so they are None where some may be missing.
    """
    settings = model.settings
    counts = np.asarray(model.counts)
    if LATEST_RUN in extras_of(model):  # A continued model's own counts are sums over all of its runs.
        rows, counts = extras_of(model)[LATEST_RUN]
        return vocabulary_of(model), rows, counts
    if model.words == corpus.words[: len(model)] and was_trained_on(model, corpus):
        size = max(len(model), len(corpus.counts[corpus.counts >= settings.min_count][: settings.max_vocab]))
        return vocabulary_of(corpus).head(size), np.arange(size), corpus.counts[:size]
    # A limit is not on record, but a list that goes on to where training stopped can have lost little or nothing. One
    # that drops only words used `min_count` times goes unnoticed, and lowers the chances slightly.
    is_whole = len(model) == settings.max_vocab or counts.min() <= settings.min_count
    is_one_run = (np.diff(counts) <= 0).all()  # Only a continued model's words can be out of order.
    return vocabulary_of(model), np.arange(len(model)), counts if is_whole and is_one_run else None


def training_examples(model: Vectors, corpus: Corpus, words: PageWords) -> dict[str, Any] | None:
    """The `Training` of page/data.js, or None if the model learnt in another way."""
    if not isinstance(model, Model) or model.settings.method != "skipgram" or model.counts is None:
        return None
    settings = model.settings
    if settings.loss != "negative" or space_of(model).is_compact:
        return None
    assert settings.noise_exponent is not None
    trained, run_rows, run_counts = _latest_counts(model, corpus)
    counts = np.maximum(model.counts if run_counts is None else run_counts, 1)
    keep = np.full(max(len(trained), run_rows.max() + 1), np.nan)
    keep[run_rows] = keep_probabilities(counts, settings.subsample or 0)
    is_loaded = run_rows < len(model)
    shares = noise_distribution(counts[is_loaded], settings.noise_exponent)
    noise = np.random.default_rng(0).choice(run_rows[is_loaded], _NOISE_DRAWS, p=shares)
    documents = []
    for document, is_cut in _documents(corpus, model):
        rows, in_training = (vocabulary.rows_of(list(document)) for vocabulary in (vocabulary_of(model), trained))
        documents.append(
            {
                "tokens": words.ids(document),
                "isCut": is_cut,
                "survival": np.where(in_training >= 0, keep[in_training], -1),
                "contextBeliefs": _predictions(model, rows, rows),
                "noiseBeliefs": _predictions(model, rows, noise),
            }
        )
    if not documents:
        return None
    return {
        "window": settings.window,
        "hasChances": run_counts is not None,
        "side": settings.side,
        "shrinks": settings.shrink_window,
        "negatives": settings.negatives,
        "noiseExponent": settings.noise_exponent,
        "noise": words.ids(model.words[row] for row in noise),
        "documents": documents,
        "losses": [record.loss for record in model.history],
    }
