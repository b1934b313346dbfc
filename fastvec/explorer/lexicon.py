"""The page's list of words, to which everything else refers by place."""

import re
from collections.abc import Iterable
from itertools import compress, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError
from .._base.linalg import has_vector
from ..corpus import Corpus
from ..corpus.vocabulary import UnknownWordError, vocabulary_of
from ..text.recipe import PHRASE_JOINER, Recipe
from ..text.tokenizer import (
    BETWEEN_LETTERS,
    HANGUL,
    INVISIBLE,
    OPTIONAL_MARKS,
    OTHER_SHAPES,
    UNSPACED,
    WHITESPACE,
    Tokenizer,
    Word,
)
from ..vectors import Vectors


def character_classes() -> dict[str, str]:
    """The `Characters` of page/data.js: the tokeniser's own tables, with JavaScript's form of a long escape."""
    tables = {
        "invisible": INVISIBLE.pattern,
        "otherShapes": OTHER_SHAPES.pattern,
        "optionalMarks": OPTIONAL_MARKS.pattern,
        "betweenLetters": BETWEEN_LETTERS,
        "unspaced": UNSPACED,
        "hangul": HANGUL,
    }
    return {name: re.sub(r"\\U(\w{8})", r"\\u{\1}", table) for name, table in tables.items()}


def phrase_strengths(recipe: Recipe | None, words: list[str]) -> list[dict[str, int]]:
    """For each pass, the pairs that it joins. A pair with a part that is in none of the words can change no answer."""
    parts = {part for word in words for part in word.split(PHRASE_JOINER)}
    return [
        {
            f"{a} {b}": int(strength)
            for (a, b), strength in pairs.items()
            if parts.issuperset(f"{a}{PHRASE_JOINER}{b}".split(PHRASE_JOINER))
        }
        for pairs in (recipe.phrases if recipe else ())
    ]


def tokenizer_options(recipe: Recipe | None) -> dict[str, Any]:
    """The `Tokenizer` of page/data.js. A browser can run neither a function nor one of Python's patterns."""
    tokenizer = recipe.tokenizer if recipe and type(recipe.tokenizer) is Tokenizer else WHITESPACE
    return {
        "cutsAtSpaces": tokenizer.pattern is not None,
        "lowercase": tokenizer.lowercase,
        "numbers": tokenizer.numbers,
        "punctuation": tokenizer.punctuation,
        "stopWords": sorted(tokenizer.stop_words),
        "normalize": tokenizer.normalize,
        "hyphens": tokenizer.hyphens,
        "stripMarks": tokenizer.strip_marks,
        "characters": tokenizer.characters,
        "revision": tokenizer.revision,
    }


def _most_frequent(vectors: Vectors, limit: int) -> list[Word]:
    """Files that have no counts list their most frequent words first. A row of zeros is no vector."""
    rows = np.arange(len(vectors)) if vectors.counts is None else np.argsort(-vectors.counts, kind="stable")
    return [vectors.words[row] for row in rows[has_vector(vectors.matrix)[rows]][:limit]]


class PageWords:
    """The first `size` words have vectors on the page. Those added later only stand in passages."""

    def __init__(self, sets: list[Vectors], max_words: int) -> None:
        if len({vocabulary_of(vectors).has_integers for vectors in sets}) > 1:
            raise InputTypeError("some sets have integer keys and others have strings; give each kind its own page")
        # The sets take turns, so that none loses its frequent words to another's rare ones.
        turns = zip_longest(*(_most_frequent(vectors, max_words) for vectors in sets))
        self._chosen = list(dict.fromkeys(word for turn in turns for word in turn if word is not None))[:max_words]
        self._sets = sets
        self._ids = {word: place for place, word in enumerate(self._chosen)}
        self.size = len(self._chosen)
        self.left_out = len(set().union(*(vectors.words for vectors in sets))) - self.size

    def held_by(self, vectors: Vectors) -> list[Word]:
        is_known = has_vector(vectors.matrix)
        rows = vocabulary_of(vectors).rows_of(self._chosen)
        held = list(compress(self._chosen, (rows >= 0) & is_known[rows]))
        if not is_known.any():
            raise InputError("every vector of one of the sets is all zeros, so there is nothing to show")
        if not held:
            raise InputError(f"max_words={self.size} leaves one of the sets with no words; raise it")
        return held

    def find(self, word: Word) -> int:
        """The place of a word as someone typed it, which must have a vector on the page."""
        spellings = [vocabulary_of(vectors).spelling(word) for vectors in self._sets]
        for spelling in spellings:
            if self._ids.get(spelling, self.size) < self.size:
                return self._ids[spelling]
        for vectors, spelling in zip(self._sets, spellings, strict=True):
            if spelling in vocabulary_of(vectors).rows and vectors[spelling].any():
                raise InputError(
                    f"word={word!r} is not among the page's {self.size:,} most frequent words; raise max_words, or "
                    "choose another"
                )
        raise UnknownWordError(word, tuple(self._chosen), ", so the page cannot open on it; choose another word=")

    def numbers_in(self, corpus: Corpus) -> NDArray[np.int64]:
        """The corpus's number for each of the first `size` words, or -1."""
        numbers = np.array([vocabulary_of(corpus).rows.get(word, -1) for word in self._chosen], np.int64)
        if (numbers < 0).all():
            raise InputError(
                f"the corpus has none of the vectors' words: its tokens are like {corpus.words[0]!r} and theirs like "
                f"{self._chosen[0]!r}; pass the text that they were trained on, tokenised in the same way"
            )
        return numbers

    def ids(self, words: Iterable[Word]) -> NDArray[np.int32]:
        """The place of each word. New ones are added."""
        return np.array([self._ids.setdefault(word, len(self._ids)) for word in words], np.int32)

    def spellings(self) -> list[str]:
        """Integer keys become text too, since a script's numbers cannot hold them all."""
        return [str(word) for word in self._ids]
