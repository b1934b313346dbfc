"""What the page's script needs to know of a set's tokeniser, to read a typed word as the library does."""

import re
from typing import Any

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
)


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
