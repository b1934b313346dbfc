"""Words, their numbers and their counts."""

import numbers
import uuid
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from typing import Any, Self, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from .._base.arrays import SetOnce, frozen, slices
from .._base.checks import InputError, InputKeyError, InputTypeError, suggestion
from .._base.locks import cached_property
from .._base.schema import ABSENT, Checker
from ..settings import SPLITS
from ..text.columns import integers_of, is_table, to_arrow
from ..text.delimited import SEPARATORS
from ..text.formats import OF_CELLS
from ..text.names import as_key
from ..text.recipe import DocumentType, Recipe
from ..text.tokenizer import Tokenize, Word

WORD_TYPES = (pa.large_string(), pa.int64())
_SUGGEST_AMONG = 100_000  # The most frequent words; more would make an error slow.
_MAX_IN_PYTHON = 1 << 18  # Python's strings and dict take 150 bytes a word, so more words stay in Arrow.
_FEW_WORDS = 32  # These are looked up sooner one by one than as an array.
_OTHER_KEYS = int, numbers.Integral, uuid.UUID


def is_word(key: object) -> bool:
    return isinstance(key, str) or (isinstance(key, _OTHER_KEYS) and not isinstance(key, bool))


def _whole_number(key: Any) -> int | None:
    """pandas makes floats of a column of ids that has a gap."""
    return int(key) if isinstance(key, float | np.floating) and key.is_integer() and abs(float(key)) < 2**53 else None


def word_list(name: str, words: Any) -> list[Any]:
    """Any collection of words as a list of Python's own strings or integers."""
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        raise InputTypeError(f"{name} must be a list of words, not {words!r}")
    if is_table(words) or getattr(words, "ndim", 1) != 1:
        raise InputTypeError(f"{name} must be one column of words, such as table['item']")
    if isinstance(words, pa.Array | pa.ChunkedArray):
        return list(words.to_pylist())
    return list(words.tolist() if isinstance(words, np.ndarray) else words)


class UnknownWordError(InputKeyError):
    """Close spellings are sought only when the message is read, so that catching it stays cheap."""

    def __init__(self, word: Any, known: tuple[Word, ...] = (), note: str = "") -> None:
        super().__init__(word)
        self._known = known
        self._note = note

    def __str__(self) -> str:
        word = self.args[0]
        known = self._known[:_SUGGEST_AMONG]
        if known and isinstance(word, str) != isinstance(known[0], str):
            hint = f", whose keys are like {known[0]!r}"
        else:
            hint = suggestion(word.lower()[:100], map(str, known)) if isinstance(word, str) else ""
        return f"{word!r} is not in the vocabulary{self._note}{hint}"


def _key(hashes: Any) -> Any:
    """31 bits that depend on all 64 of a hash, or of each in an array. Python's hash of an integer is that integer."""
    return (hashes * 0x9E3779B97F4A7C15 & 2**64 - 1) >> 33


def _keys(words: list[Any]) -> NDArray[np.int64]:
    return np.asarray(_key(np.fromiter(map(hash, words), np.int64, len(words)).view(np.uint64)), np.int64)


class _HashedRows(Mapping[Word, int]):
    """Each word's row, in 8 bytes a word: its key in the upper half and the row in the lower, sorted.

    The words that have been asked for one by one are kept in a dict, since a text asks for the same ones again.
    """

    def __init__(self, array: pa.Array) -> None:
        self._array = array
        self._entries = np.arange(len(array), dtype=np.int64)
        for block in slices(len(array)):
            self._entries[block] |= _keys(array[block].to_pylist()) << 32
        self._entries.sort()
        self._asked: dict[Word, int] = {}

    def get(self, word: Any, default: Any = None) -> Any:
        row = self._asked.get(word)
        return self._search(word, default) if row is None else row

    def _search(self, word: Word, default: Any) -> Any:
        key = _key(hash(word))
        place = self._entries.searchsorted(key << 32)
        while place < len(self._entries) and (entry := self._entries.item(place)) >> 32 == key:
            row = entry & 0xFFFFFFFF
            if self._array[row].as_py() == word:
                if len(self._asked) < _MAX_IN_PYTHON:
                    self._asked[word] = row
                return row
            place += 1
        return default

    def __contains__(self, word: object) -> bool:
        return word in self._asked or self.get(word) is not None

    def __getitem__(self, word: Word) -> int:
        row: int | None = self.get(word)
        if row is None:
            raise KeyError(word)
        return row

    def of(self, words: list[Word]) -> NDArray[np.int64]:
        """Each word's row, or -1. The first entry with its key is nearly always its own."""
        keys = _keys(words)
        entries = self._entries.take(self._entries.searchsorted(keys << 32), mode="clip")
        rows = np.where(entries >> 32 == keys, entries & 0xFFFFFFFF, -1)
        places = np.flatnonzero(rows >= 0)
        for place, found in zip(places.tolist(), _spelled(self._array, rows[places]), strict=True):
            if found != words[place]:
                rows[place] = self.get(words[place], -1)
        return rows

    def __iter__(self) -> Iterator[Word]:
        yield from self._array.to_pylist()

    def __len__(self) -> int:
        return len(self._array)


def _spelled(array: pa.Array, rows: NDArray[np.int64]) -> list[Word]:
    return list(array.take(integers_of(rows)).to_pylist())


class Vocabulary(SetOnce):
    """The words stay in Arrow until Python asks for them, which makes opening a large file quick."""

    def __init__(self, array: pa.Array, counts: NDArray[np.int64] | None = None, recipe: Recipe | None = None) -> None:
        self.array = array
        self._counts = counts
        self.recipe = recipe

    @classmethod
    def checked(cls, words: Iterable[Word], counts: ArrayLike | None) -> Self:
        tally = None if counts is None else np.array(counts, np.int64)
        self = cls(to_arrow([word_list("words", words)]).flatten(), tally)
        if len(self.array.unique()) < len(self):
            twice = next(word for row, word in enumerate(self.words) if self.rows[word] != row)
            raise InputError(f"{twice!r} is among the words more than once; remove the duplicates")
        if tally is not None and tally.shape != (len(self),):
            raise InputError(f"there are {len(self):,} words but counts has shape {tally.shape}")
        return self

    def __len__(self) -> int:
        return len(self.array)

    @property
    def counts(self) -> NDArray[np.int64] | None:
        return None if self._counts is None else frozen(self._counts)

    @property
    def has_integers(self) -> bool:
        return bool(pa.types.is_integer(self.array.type))

    @cached_property
    def are_ids(self) -> bool:
        """Whether most of the first keys are numbers, however they are stored."""
        first = self.array[:10].to_pylist()
        return 2 * sum(str(word).removeprefix("-").removesuffix(".0").isdecimal() for word in first) > len(first)

    @cached_property
    def words(self) -> tuple[Word, ...]:
        return tuple(self.array.to_pylist())

    @cached_property
    def rows(self) -> Mapping[Word, int]:
        if len(self) > _MAX_IN_PYTHON:
            return _HashedRows(self.array)
        return dict(zip(self.words, range(len(self)), strict=True))

    @cached_property
    def first_words(self) -> tuple[Word, ...]:
        """Those that an error may show."""
        return tuple(self.array[:_SUGGEST_AMONG].to_pylist()) if len(self) > _MAX_IN_PYTHON else self.words

    def index(self, word: Word) -> int:
        """The row of exactly this word."""
        if not is_word(word) or (row := self.rows.get(word)) is None:
            raise UnknownWordError(word, self.first_words)
        return row

    def spelling(self, word: Word) -> Word:
        """A word as someone typed it: as it stands if it is known, or else as the corpus's tokeniser would have it."""
        if not is_word(word) or word in self.rows:
            return word
        key = self.key(word)
        return key if key in self.rows or not self.recipe else self.recipe.spelling(word)

    def key(self, item: Any) -> Any:
        """The key that is spelled as this item is, though it be of another type: ids from a text file are strings."""
        if item in self.rows:
            return item
        key = as_key(item, self.has_integers)
        # A corpus from before format 4 kept an id's zero fraction.
        spellings = [key, f"{key}.0"] if str(key).removeprefix("-").isdecimal() else [key]
        return next((own for own in spellings if own in self.rows), item)

    def find(self, word: Word) -> int:
        """The row of a word as someone typed it."""
        if not is_word(word) or (row := self.rows.get(self.spelling(word))) is None:
            raise UnknownWordError(word, self.first_words)
        return row

    def find_all(self, words: Iterable[Word]) -> NDArray[np.int64]:
        """What `find` gives for each word, with -1 for an unknown one."""
        typed: list[Any] = [word if is_word(word) else _whole_number(word) for word in words]
        rows = self.rows_of(typed)
        unknown = [k for k in np.flatnonzero(rows < 0).tolist() if typed[k] is not None]
        if unknown:
            rows[unknown] = self.rows_of([self.spelling(typed[k]) for k in unknown])
        return rows

    def rows_of(self, tokens: list[Word]) -> NDArray[np.int64]:
        """The row of exactly each token, or -1."""
        if isinstance(self.rows, _HashedRows) and len(tokens) > _FEW_WORDS:
            return self.rows.of(tokens)
        return np.fromiter(map(self.rows.get, tokens, repeat(-1)), np.int64, len(tokens))

    def spell(self, rows: NDArray[Any]) -> list[Word]:
        if len(self) > _MAX_IN_PYTHON and "words" not in vars(self):
            return _spelled(self.array, rows)
        return list(map(self.words.__getitem__, rows.tolist()))

    def known_rows(self, tokens: Iterable[Word]) -> list[int]:
        """The rows of those tokens that are in the vocabulary."""
        return [row for row in map(self.rows.get, tokens) if row is not None]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For the pickles of a user's subclass of `Vectors`, and those of the first releases."""
        Vocabulary.__init__(self, state["array"], state.get("_counts", state.get("counts")), state["recipe"])

    def describe(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"words": len(self), "first words": ", ".join(map(str, self.head(10).words))}
        if self.recipe:
            recipe = self.recipe.to_json()
            options = {name: len(own) if isinstance(own, list) else own for name, own in recipe["tokenizer"].items()}
            facts["tokenizer"] = ", ".join(f"{name}={value!r}" for name, value in options.items())
            facts["phrases"] = sum(map(len, recipe["phrases"]))
            facts["read as"] = "; ".join(recipe["choices"]) or "the options said"
        return facts

    @property
    def own_tokenizer(self) -> Tokenize | None:
        """The user's own tokeniser, if the words came from one."""
        return self.recipe.own_tokenizer if self.recipe else None

    def head(self, size: int | None) -> "Vocabulary":
        return Vocabulary(self.array[:size], None if self.counts is None else self.counts[:size], self.recipe)

    def frequent(self, min_count: int, max_vocab: int | None) -> "Vocabulary":
        """The words that training keeps."""
        assert self.counts is not None
        size = int(np.count_nonzero(self.counts >= min_count))
        if not size:
            raise InputError(
                f"min_count={min_count} leaves no words: the corpus has {self.counts.sum():,} tokens and its most "
                f"frequent word has a count of {self.counts[0]:,}; lower min_count"
            )
        return self.head(min(size, max_vocab or size))


class HasVocabulary:
    """A corpus, counts or vectors. Other modules reach the vocabulary by `vocabulary_of`, and users not at all."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    @property
    def words(self) -> tuple[Word, ...]:
        """From a corpus, the most frequent come first, and ties are in sorted order."""
        return self._vocabulary.words


def vocabulary_of(owner: HasVocabulary) -> Vocabulary:
    return owner._vocabulary


# Checks of a stored vocabulary's recipe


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
    "split": (ABSENT, *SPLITS),
    "document_type": (ABSENT, *get_args(DocumentType)),
}


def check_recipe(check: Checker, header: Any) -> None:
    """For `Recipe.from_json`."""
    check.fields(header, _RECIPE_FIELDS)
    strengths = header.get("phrase_strengths")
    if strengths:
        agree = list(map(len, strengths)) == list(map(len, header["phrases"]))
        check.require(agree, "its phrases and their strengths disagree")
    with check.parsing("tokenizer", TypeError, ValueError):
        Recipe.from_json({"tokenizer": header["tokenizer"], "phrases": []})
