"""Questions for the first view, chosen so that these vectors answer them well."""

from difflib import SequenceMatcher
from typing import Any

import numpy as np

from .._base.shipped import shipped_path
from ..evaluate.files import read_questions
from ..text.tokenizer import Word
from ..vectors import Vectors
from .words import PageWords

_STARTERS, _SHORTLIST, _CANDIDATES = 4, 20, 300
_OPPOSITES = [("war", "peace"), ("good", "bad"), ("he", "she"), ("input", "output"), ("large", "small")]


def _is_plain(word: Word) -> bool:
    """Short words are mostly grammar, numerals and abbreviations, whose neighbours are close but dull."""
    return isinstance(word, str) and len(word) >= 5 and word.isalpha()


def _starters(vectors: Vectors) -> list[Word]:
    """Frequent words with close neighbours, each from a different subject."""
    common = vectors.words[min(len(vectors) // 20, 50) :]
    candidates = [word for word in common if _is_plain(word)][:_CANDIDATES] or list(common[:_CANDIDATES])
    closeness = [
        sum(cosine for near, cosine in found if _is_plain(near) == _is_plain(word))
        for word, found in zip(candidates, vectors.most_similar_batch(candidates), strict=True)
    ]
    chosen: list[Word] = []
    for place in np.sort(np.argsort(closeness)[-_SHORTLIST:]):  # The very closest are often numbers or months.
        if len(chosen) < _STARTERS and all(vectors.similarity(candidates[place], word) < 0.3 for word in chosen):
            chosen.append(candidates[place])
    return chosen


def _analogy(vectors: Vectors) -> list[Word]:
    """Of the built-in English questions that the vectors get right, the one that spelling helps least."""
    questions = [words for _, words in read_questions(shipped_path("analogies.txt")).items]
    solved = [
        (SequenceMatcher(None, a + c, b + d).ratio(), b, a, c)
        for a, b, c, d in questions
        if all(word in vectors.vocabulary.rows for word in (a, b, c, d)) and vectors.analogy_rank(b, a, c, d) == 1
    ]
    return list(min(solved)[1:]) if solved else []


def examples(vectors: Vectors, words: PageWords) -> dict[str, Any]:
    """The `Examples` of page/data.js."""
    starters = _starters(vectors)
    opposites = (pair for pair in _OPPOSITES if all(word in vectors.vocabulary.rows for word in pair))
    chosen = {"words": starters, "analogy": _analogy(vectors), "axis": next(opposites, starters[:2])}
    return {kind: words.ids(example).tolist() for kind, example in chosen.items()}
