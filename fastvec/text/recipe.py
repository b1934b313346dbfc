"""The record of how a corpus's text became tokens, so that later text can be treated alike."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any, Literal, NoReturn, Self, TypeAlias

from .._base.checks import InputError
from .tokenizer import Tokenize, Tokenizer, Word, tokenize_with

PHRASE_JOINER = "_"
DocumentType: TypeAlias = Literal["texts", "baskets", "sequences", "walks"]  # Each has its own defaults in training.
Phrases: TypeAlias = Mapping[tuple[Word, Word], int]  # Pairs to join, each with a strength of 0 or more.


@dataclass(frozen=True)
class NamedOnly:
    """Stands for a user's tokenising function, of which a stored file keeps only the name."""

    name: str

    def __call__(self, text: str) -> NoReturn:
        raise InputError(
            f"this text was tokenised by {self.name}, and stored files hold no code; pass tokenizer= or token lists"
        )


def _joined(tokens: list[Word], phrases: Phrases) -> list[Word]:
    """Of two pairs that overlap, the stronger is joined, or the left one if they are equal."""
    found = sorted((-phrases[pair], place) for place, pair in enumerate(pairwise(tokens)) if pair in phrases)
    firsts: set[int] = set()
    for _, place in found:
        if place - 1 not in firsts and place + 1 not in firsts:
            firsts.add(place)
    return [
        f"{token}{PHRASE_JOINER}{tokens[place + 1]}" if place in firsts else token
        for place, token in enumerate(tokens)
        if place - 1 not in firsts
    ]


def _document_type(stored: Mapping[str, Any]) -> DocumentType:
    """Earlier formats only told baskets from texts."""
    return stored.get("document_type") or ("baskets" if stored.get("is_grouped") else "texts")


@dataclass(frozen=True)
class Recipe:
    """A tokeniser, then any number of passes that each join pairs of neighbours into phrases.

    `cells` says how a string in a table or a list is read first: as "text", without "markup", with only its character
    "references" spelled out, as written "lists", or as a basket with this mark between its items. `choices` says in
    words what was chosen from the source itself. Files of format 1 have no strengths and were joined from the left,
    which is what equal strengths do.
    """

    tokenizer: Tokenize
    phrases: tuple[Phrases, ...] = field(default=(), hash=False)
    cells: str = "text"
    choices: tuple[str, ...] = field(default=(), compare=False)
    document_type: DocumentType = "texts"
    split: str | None = field(default=None, compare=False)  # What a file's document was, if an option said so.

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In the first release's pickles, each pass's phrases are a set, without strengths."""
        phrases = (dict.fromkeys(pairs, 0) if isinstance(pairs, frozenset) else pairs for pairs in state["phrases"])
        vars(self).update(state, phrases=tuple(phrases), document_type=_document_type(state))

    @property
    def is_grouped(self) -> bool:
        """Whether the tokens are items or nodes, and not words."""
        return self.document_type != "texts"

    @property
    def own_tokenizer(self) -> Tokenize | None:
        """The user's own tokeniser, if there is one."""
        return None if type(self.tokenizer) in (Tokenizer, NamedOnly) else self.tokenizer

    def tokens(self, document: str | Sequence[Word]) -> list[Word]:
        tokens = tokenize_with(self.tokenizer, document) if isinstance(document, str) else list(document)
        for phrases in self.phrases:
            tokens = _joined(tokens, phrases)
        return tokens

    def as_tokenizer(self) -> Tokenize:
        """The whole recipe as one function, which is the quick tokeniser itself unless there are phrases."""
        return self.tokens if self.phrases else self.tokenizer

    def spelling(self, word: Word) -> Word:
        """What the corpus would have made of a typed word or phrase, if that is one token."""
        if isinstance(word, str) and not isinstance(self.tokenizer, NamedOnly) and len(found := self.tokens(word)) == 1:
            return found[0]
        return word

    def to_json(self) -> dict[str, Any]:
        if type(self.tokenizer) is Tokenizer:
            tokenizer = asdict(self.tokenizer) | {"stop_words": sorted(self.tokenizer.stop_words)}
        elif isinstance(self.tokenizer, NamedOnly):
            tokenizer = {"function": self.tokenizer.name}
        else:
            tokenizer = {"function": getattr(self.tokenizer, "__qualname__", type(self.tokenizer).__qualname__)}
        phrases = [sorted(pairs) for pairs in self.phrases]
        strengths = [[known[pair] for pair in pairs] for known, pairs in zip(self.phrases, phrases, strict=True)]
        reading = {"cells": self.cells, "choices": self.choices, "document_type": self.document_type}
        if self.split:
            reading["split"] = self.split
        return {"tokenizer": tokenizer, "phrases": phrases, "phrase_strengths": strengths} | reading

    @classmethod
    def from_json(cls, header: dict[str, Any], own_tokenizer: Tokenize | None = None) -> Self:
        """`own_tokenizer` is the user's own tokeniser, if the header names one and the caller still has it."""
        options = {"revision": 1} | header["tokenizer"]
        tokenizer = (own_tokenizer or NamedOnly(options["function"])) if "function" in options else Tokenizer(**options)
        strengths = header.get("phrase_strengths") or [[0] * len(pairs) for pairs in header["phrases"]]
        passes = zip(header["phrases"], strengths, strict=True)
        phrases = tuple(dict(zip(map(tuple, pairs), each, strict=True)) for pairs, each in passes)
        reading = header.get("cells", "text"), tuple(header.get("choices", ())), _document_type(header)
        return cls(tokenizer, phrases, *reading, header.get("split"))
