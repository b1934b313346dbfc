"""What a page shows of the corpus: passages for each word, co-occurrence counts, and sample training steps."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.threads import thread_count
from ..corpus import Corpus
from ..corpus.corpus import places_of
from ..corpus.frequencies import keep_probabilities, noise_distribution
from ..corpus.pairs import CsrBlock
from ..corpus.selection import frequent_words
from ..corpus.tokens import END, Tokens, tokens_of
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..counts import cells_of, lazy_cooccurrence
from ..settings import CooccurrenceSettings
from ..text.tokenizer import Word
from ..vectors import Model, Vectors
from ..vectors.vectors import space_of
from .corpora import was_trained_on
from .document import packed
from .lexicon import PageWords

# Passages for each word, and tokens on each side of it. They trade evidence for the page's size.
EACH = 3
REACH = 10
_RUN = 32  # A run of this many tokens shares one random priority, so many words choose the same text, stored once.
_STRATA = 32  # Runs are dealt into strata, and a word takes at most one use from each, so its passages differ.
_ROOM = 4  # A use with fewer tokens than this on either side is chosen only if there is no other.
_PLACE_BITS = 44
_PRIORITY_BITS = 16
_NONE = np.iinfo(np.int64).max

MAX_CELLS = 2_000_000  # Each adds about 2.5 bytes to the page. Past this, the pairs that meet least are left out.

# A longer document is cut, to fit a screen beside its predictions.
_DOCUMENTS = 5
_TOKENS = 48
_NOISE_DRAWS = 200  # The page deals them five at a time.
_SEARCHED = 4000  # Tokens in which to look for each document.


def _chosen_uses(tokens: Tokens, id_of_token: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """For each word, the positions of `EACH` uses, as a stratified random sample of the corpus, or -1."""
    best = np.full(size * _STRATA, _NONE)
    start = 0
    random = np.random.default_rng(0)
    for block in tokens.blocks():
        places = start + np.arange(len(block))
        ends = block == END
        runs = np.cumsum(ends | (places % _RUN == 0))
        priorities = random.integers(1 << _PRIORITY_BITS, size=runs[-1] + 1)[runs]
        cramped = np.convolve(ends, np.ones(2 * _ROOM + 1, bool))[_ROOM:-_ROOM] | (places < _ROOM)
        keys = (priorities + (cramped << _PRIORITY_BITS)) << _PLACE_BITS | places  # The lowest key wins.
        ids = id_of_token[block]
        np.minimum.at(best, (ids * _STRATA + runs % _STRATA)[ids >= 0], keys[ids >= 0])
        start += len(block)
    winners = np.sort(best.reshape(size, _STRATA))[:, :EACH]
    return np.where(winners == _NONE, -1, winners % (1 << _PLACE_BITS))


def _tokens_at(tokens: Tokens, places: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The token at each of these sorted positions, and its document's number. Outside the corpus, it is END."""
    found = np.full(len(places), END, np.int32)
    documents = np.zeros(len(places), np.int64)
    start = before = 0
    for block in tokens.blocks():
        part = slice(*places.searchsorted([start, start + len(block)]))
        ends = np.flatnonzero(block == END)
        found[part] = block[places[part] - start]
        documents[part] = before + ends.searchsorted(places[part] - start)
        start = start + len(block)
        before = before + len(ends)
    return found, documents


def passages(corpus: Corpus, numbers: NDArray[np.int64], words: PageWords) -> dict[str, Any]:
    """The `Passages` of page/data.js. `numbers` has the corpus's number for each of the page's words."""
    id_of_token = np.full(len(vocabulary_of(corpus)) + 1, -1)  # The spare entry, at index -1, is for END.
    id_of_token[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)
    uses = _chosen_uses(tokens_of(corpus), id_of_token, words.size)
    around = uses[uses >= 0][:, None] + np.arange(-REACH, REACH + 1)
    places, windows = np.unique(around.ravel(), return_inverse=True)
    windows = windows.reshape(around.shape)
    tokens, documents = _tokens_at(tokens_of(corpus), places)

    # The page must hold no text that it does not show, so what lies past a document's end is blanked.
    shown = np.zeros(len(tokens), bool)
    for side in (windows[:, REACH:], windows[:, REACH::-1]):
        shown[side[np.minimum.accumulate(tokens[side], axis=1) != END]] = True
    distinct, which = np.unique(tokens[shown], return_inverse=True)
    text = np.full(len(tokens), END, np.int32)
    text[shown] = words.ids(corpus.words[number] for number in distinct.tolist())[which]

    centres = np.full(uses.shape, -1, np.int32)
    in_documents = np.zeros(uses.shape)
    centres[uses >= 0] = windows[:, REACH]
    in_documents[uses >= 0] = places_of(corpus).documents(documents[windows[:, REACH]])
    return {"each": EACH, "reach": REACH, "text": text, "centres": centres, "documents": in_documents}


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
    """The `Contexts` of page/data.js. The matrix is symmetric, so half of it is kept."""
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


def _trained_words(model: Model, corpus: Corpus) -> Vocabulary | None:
    """All the words of training with their counts, or None if the model may have been loaded with a limit."""
    settings = model.settings
    if model.words == corpus.words[: len(model)] and was_trained_on(model, corpus):
        frequent = corpus.counts[corpus.counts >= settings.min_count][: settings.max_vocab]
        return vocabulary_of(corpus).head(max(len(model), len(frequent)))
    # A limit is not on record, but a list that goes on to where training stopped can have lost little or nothing.
    is_whole = len(model) == settings.max_vocab or np.asarray(model.counts).min() <= settings.min_count
    return vocabulary_of(model) if is_whole else None


def training_examples(model: Vectors, corpus: Corpus, words: PageWords) -> dict[str, Any] | None:
    """The `Training` of page/data.js, or None if the model learnt in another way."""
    if not isinstance(model, Model) or model.settings.method != "skipgram" or model.counts is None:
        return None
    settings = model.settings
    counts = np.maximum(model.counts, 1)
    if settings.loss != "negative" or space_of(model).is_compact:
        return None
    assert settings.noise_exponent is not None
    known = _trained_words(model, corpus)
    trained = known or vocabulary_of(model)
    keep = keep_probabilities(np.maximum(np.asarray(trained.counts), 1), settings.subsample or 0)
    noise = np.random.default_rng(0).choice(
        len(model), _NOISE_DRAWS, p=noise_distribution(counts, settings.noise_exponent)
    )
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
        "hasChances": known is not None,
        "side": settings.side,
        "shrinks": settings.shrink_window,
        "negatives": settings.negatives,
        "noiseExponent": settings.noise_exponent,
        "noise": words.ids(model.words[row] for row in noise),
        "documents": documents,
        "losses": [record.loss for record in model.history],
    }
