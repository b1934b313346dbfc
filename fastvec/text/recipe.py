"""The record of how a corpus's text became tokens, so that later text can be treated alike."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NoReturn, Self

from .tokenizer import Tokenize, Tokenizer, Word, tokens_of

PHRASE_JOINER = "_"


@dataclass(frozen=True)
class NamedOnly:
    """Stands for a user's tokenising function, of which a stored file keeps only the name."""

    name: str

    def __call__(self, text: str) -> NoReturn:
        raise ValueError(
            f"this text was tokenised by {self.name}, and stored files hold no code; pass tokenizer= or token lists"
        )


@dataclass(frozen=True)
class Recipe:
    """A tokeniser, then any number of passes that each join pairs of neighbours into phrases."""

    tokenizer: Tokenize
    phrases: tuple[frozenset[tuple[str, str]], ...] = ()

    def tokens(self, document: str | Sequence[Word]) -> list[Word]:
        tokens = tokens_of(self.tokenizer, document) if isinstance(document, str) else list(document)
        for pairs in self.phrases:
            joined: list[Word] = []
            free = False  # Whether the last token may still start a phrase in this pass.
            for token in tokens:
                if free and (joined[-1], token) in pairs:
                    joined[-1], free = f"{joined[-1]}{PHRASE_JOINER}{token}", False
                else:
                    joined.append(token)
                    free = True
            tokens = joined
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
        tokenizer: dict[str, Any]
        if type(self.tokenizer) is Tokenizer:
            tokenizer = asdict(self.tokenizer) | {"stop_words": sorted(self.tokenizer.stop_words)}
        elif isinstance(self.tokenizer, NamedOnly):
            tokenizer = {"function": self.tokenizer.name}
        else:
            tokenizer = {"function": getattr(self.tokenizer, "__qualname__", type(self.tokenizer).__qualname__)}
        return {"tokenizer": tokenizer, "phrases": [sorted(pairs) for pairs in self.phrases]}

    @classmethod
    def from_json(cls, header: dict[str, Any]) -> Self:
        options = header["tokenizer"]
        tokenizer: Tokenize = NamedOnly(options["function"]) if "function" in options else Tokenizer(**options)
        return cls(tokenizer, tuple(frozenset(map(tuple, pairs)) for pairs in header["phrases"]))
