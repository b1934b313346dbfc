"""Checks of what most stored kinds have: words, and the recipe by which text became those."""

from typing import Any

import pyarrow as pa

from .._base.schema import ABSENT, Checker
from ..text.delimited import SEPARATORS
from ..text.formats import OF_CELLS
from ..text.recipe import Recipe

WORD_TYPES = (pa.large_string(), pa.int64())


def _are_pairs(pairs: Any) -> bool:
    """Quicker than a form, as there may be millions."""
    return (
        isinstance(pairs, list | tuple)
        and all(type(pair) in (list, tuple) and len(pair) == 2 for pair in pairs)
        and {type(word) for pair in pairs for word in pair} <= {str, int}
    )


def _are_strengths(strengths: Any) -> bool:
    return isinstance(strengths, list | tuple) and set(map(type, strengths)) <= {int}


_RECIPE_FIELDS = {
    "tokenizer": {"function": (ABSENT, str), "stop_words": (ABSENT, [str])},
    "phrases": [_are_pairs],
    "phrase_strengths": (ABSENT, [_are_strengths]),
    "cells": (ABSENT, *OF_CELLS, "references", *SEPARATORS, " "),
    "choices": (ABSENT, [str]),
    "is_grouped": (ABSENT, bool),
}


def check_recipe(check: Checker, header: Any) -> None:
    """For `Recipe.from_json`."""
    check.fields(header, _RECIPE_FIELDS)
    if strengths := header.get("phrase_strengths"):
        agree = list(map(len, strengths)) == list(map(len, header["phrases"]))
        check.require(agree, "its phrases and their strengths disagree")
    with check.parsing("tokenizer", TypeError, ValueError):
        Recipe.from_json({"tokenizer": header["tokenizer"], "phrases": []})
