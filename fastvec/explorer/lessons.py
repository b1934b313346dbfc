"""A few documents as skip-gram with negative sampling sees them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..corpus import Corpus
from ..corpus.frequencies import keep_probabilities, noise_shares
from ..corpus.tokens import END
from ..text.tokenizer import Word
from ..vectors import Model, Vectors
from .words import PageWords

_DOCUMENTS, _TOKENS = 5, 48  # A longer document is cut, to fit a screen beside its predictions.
_NOISE_DRAWS = 200  # The page deals them five at a time.
_SEARCHED = 4000  # Tokens in which to look for each document.


def _documents(corpus: Corpus, model: Model) -> list[tuple[tuple[Word, ...], bool]]:
    """From each of several places, the document with the most known words, and whether it had to be cut."""

    def merit(document: tuple[Word, ...]) -> float:
        known = {word for word in document[:_TOKENS] if word in model.vocabulary.rows}
        return sum(len(str(word)) for word in known) * (1 if len(document) <= _TOKENS else 0.5)

    found = []
    for start in range(0, len(corpus.tokens), -(-len(corpus.tokens) // _DOCUMENTS)):
        block = corpus.tokens.read(start, start + _SEARCHED)
        parts = np.split(block, np.flatnonzero(block == END))
        # The first part may lack its beginning, and the last its end, which matters unless it is to be cut anyway.
        parts = parts[bool(start) : None if len(parts[-1]) > _TOKENS + 1 else -1]
        documents = (tuple(corpus.words[number] for number in part[part != END]) for part in parts)
        found.append(max(documents, key=merit, default=()))
    best_first = sorted(filter(merit, dict.fromkeys(found)), key=merit, reverse=True)
    return [(document[:_TOKENS], len(document) > _TOKENS) for document in best_first]


def _predictions(model: Model, centres: NDArray[np.int64], contexts: NDArray[np.int64]) -> NDArray[np.float32]:
    """sigmoid(v . u) for each centre and context: the model's belief that the pair is from the text, not noise."""
    scores = model.input_vectors[centres].astype(np.float64) @ model.context_vectors[contexts].T
    return np.asarray((1 + np.tanh(scores / 2)) / 2, np.float32)


def lessons(model: Vectors, corpus: Corpus, words: PageWords) -> dict[str, Any] | None:
    """The `Lessons` of page/data.js, or None if the model learnt in another way."""
    if not isinstance(model, Model) or model.settings.method != "skipgram" or model.counts is None:
        return None
    settings, counts = model.settings, np.maximum(model.counts, 1)
    if settings.loss != "negative":
        return None
    assert settings.noise_exponent is not None
    keep = keep_probabilities(counts, settings.subsample or 0)
    noise = np.random.default_rng(0).choice(len(model), _NOISE_DRAWS, p=noise_shares(counts, settings.noise_exponent))
    documents = []
    for document, is_cut in _documents(corpus, model):
        rows = np.array([model.vocabulary.rows.get(word, -1) for word in document])
        documents.append(
            {
                "tokens": words.ids(document),
                "isCut": is_cut,
                "survival": np.where(rows >= 0, keep[rows], -1),
                "contextBeliefs": _predictions(model, rows, rows),
                "noiseBeliefs": _predictions(model, rows, noise),
            }
        )
    if not documents:
        return None
    return {
        "window": settings.window,
        "side": settings.side,
        "shrinks": settings.shrink_window,
        "negatives": settings.negatives,
        "noiseExponent": settings.noise_exponent,
        "noise": words.ids(model.words[row] for row in noise),
        "documents": documents,
        "losses": [record.loss for record in model.history],
    }
