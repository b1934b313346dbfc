"""Opening the pickles of the releases from before `fastvec.restore`.

Those name each class by the module that then held it, and carry its attributes as they then were. Importing this makes
those names lead to today's classes, and gives a `__setstate__` to each class whose attributes have changed. The default
pickle of a user's subclass passes through these too, with today's attributes.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ._base.table import Table
from .corpus import Corpus
from .corpus.vocabulary import UnknownWordError, Vocabulary
from .counts import Cooccurrence
from .counts.cells import MemoryCells
from .settings import MethodSettings, options_of
from .text.recipe import Recipe
from .text.tokenizer import Tokenizer
from .vectors import Epoch, Model, NeighbourArrays, Vectors
from .vectors.subwords import NgramRule

# What has moved, by the module that held it. The pickles in the tests fail if a class moves without a row here.
_MOVED: dict[str, list[type]] = {
    "fastvec.model": [Epoch, Model],
    "fastvec.table": [Table],
    "fastvec.vocabulary": [Vocabulary, UnknownWordError],
    "fastvec.vectors.answers": [NeighbourArrays],
    "fastvec.vectors.ngrams": [NgramRule],
}
for _name, _classes in _MOVED.items():
    vars(sys.modules.setdefault(_name, ModuleType(_name))).update({cls.__name__: cls for cls in _classes})

# A temporary corpus's pickle calls this.
Corpus._from_content = Corpus._reopen  # type: ignore[attr-defined]


def _sets_state_of(*classes: Any) -> Callable[[Callable[[Any, dict[str, Any]], None]], None]:
    def attach(function: Callable[[Any, dict[str, Any]], None]) -> None:
        for cls in classes:
            cls.__setstate__ = function

    return attach


@_sets_state_of(Tokenizer)
def _tokenizer(self: Tokenizer, state: dict[str, Any]) -> None:
    vars(self).update({"revision": 1} | state)


@_sets_state_of(Recipe)
def _recipe(self: Recipe, state: dict[str, Any]) -> None:
    """The first release kept each pass's phrases as a set, without strengths."""
    phrases = (dict.fromkeys(pairs, 0) if isinstance(pairs, frozenset) else pairs for pairs in state["phrases"])
    vars(self).update(state, phrases=tuple(phrases))


@_sets_state_of(Vocabulary)
def _vocabulary(self: Vocabulary, state: dict[str, Any]) -> None:
    Vocabulary.__init__(self, state["array"], state.get("_counts", state.get("counts")), state["recipe"])


@_sets_state_of(MethodSettings)
def _settings(self: Any, state: dict[str, Any]) -> None:
    """A model from before these options was trained without them, whatever their defaults are."""
    absent = {name: 0.0 for name in ("whiten", "rare_boost", "weight_decay") if name in options_of(type(self))}
    vars(self).update(absent | state)


@_sets_state_of(Vectors)
def _vectors(self: Vectors, state: dict[str, Any]) -> None:
    if "_matrix" in state:
        vocabulary, matrix, subwords = state.pop("_vocabulary"), state.pop("_matrix"), state.pop("_subwords", None)
        Vectors.__init__(self, vocabulary, matrix, subwords=subwords)
    if isinstance(self, Model):
        state.setdefault("extras", {})
        if "input_vectors" in state:
            state["_trained"] = state.pop("input_vectors"), state.pop("context_vectors")
    vars(self).update(state)


@_sets_state_of(Cooccurrence)
def _counts(self: Cooccurrence, state: dict[str, Any]) -> None:
    if "matrix" in state:  # The first release held the SciPy array itself.
        state |= {"_cells": MemoryCells(state["_vocabulary"].counts, state["matrix"]), "digest": state["_digest"]}
    Cooccurrence.__init__(self, *(state[name] for name in ("_vocabulary", "settings", "n_tokens", "digest", "_cells")))


class _Rescaling(list[Any]):
    """`fastvec.sklearn` held an object of this name where it now holds a tuple."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self[:] = state["_centre"], state["_matrix"], state["_length"]

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)
