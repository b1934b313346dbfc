"""What counts as a token."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TypeAlias

Word: TypeAlias = str | int
Tokenize: TypeAlias = Callable[[str], Iterable[Word]]

_NON_SPACE = r"\S+"
_JOINERS = "'_\u200c\u200d"  # They stay inside a word and are dropped at its edges.
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)*")
_NOT_WORD_OR_ASCII = re.compile(r"[^\w\x00-\x7f]")


@dataclass(frozen=True, kw_only=True)
class Tokenizer:
    """Splits text into words: runs of letters, digits and combining marks, with any apostrophes inside them.

    Args:
        lowercase: Lower-case the text.
        numbers: Keep tokens that are numbers.
        punctuation: True keeps each punctuation mark and symbol as a token; a string keeps only those characters.
        stop_words: Tokens to drop.
        pattern: A regular expression whose matches are the tokens, in place of the rule above.
        normalize: Compose accents (NFC), straighten curly apostrophes and drop soft hyphens.
    """

    lowercase: bool = True
    numbers: bool = True
    punctuation: bool | str = False
    stop_words: Collection[str] = ()
    pattern: str | None = None
    normalize: bool = True

    def __post_init__(self) -> None:
        kinds = {
            "lowercase": bool,
            "numbers": bool,
            "normalize": bool,
            "punctuation": bool | str,
            "pattern": str | None,
        }
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise TypeError(f"{name} must be {getattr(kind, '__name__', kind)}, not {getattr(self, name)!r}")
        if isinstance(self.stop_words, str):
            raise TypeError(f"stop_words must be a list of words, such as {self.stop_words.split()}, not one string")
        object.__setattr__(self, "stop_words", frozenset(map(self._prepare, self.stop_words)))
        if self.pattern is not None:
            if self.punctuation:
                raise ValueError("punctuation applies only to the word rule, not to a pattern or to 'whitespace'")
            try:
                re.compile(self.pattern)
            except re.error as error:
                raise ValueError(f"pattern {self.pattern!r} is not a regular expression: {error}") from None

    def __call__(self, text: str) -> list[str]:
        return self.scan(text)

    def _prepare(self, text: str) -> str:
        if self.lowercase:
            text = text.lower()
        if self.normalize and not text.isascii():
            text = unicodedata.normalize("NFC", text.replace("\u2019", "'").replace("\xad", ""))
        return text

    def _expression(self, text: str) -> str:
        if self.pattern is not None:
            return self.pattern
        # `re` has no class for combining marks, so those in this text are listed.
        rare = () if text.isascii() else set(_NOT_WORD_OR_ASCII.findall(text))
        marks = "".join(sorted(character for character in rare if unicodedata.category(character)[0] == "M"))
        run = rf"(?:[^\W_]++[{marks}]*+)++" if marks else r"[^\W_]++"
        if self.punctuation is True:
            return rf"{run}(?:[{_JOINERS}]+{run})*|[^\s\u200b-\u200f\ufe0f\ufeff]"
        kept = re.escape("".join(self._prepare(self.punctuation or "").split()))
        joiners = "".join(joiner for joiner in _JOINERS if joiner not in kept)
        return rf"{run}(?:[{joiners}]+{run})*" + (f"|[{kept}]" if kept else "")

    def scan(self, text: str, line_breaks: bool = False) -> list[str]:
        """The tokens. With `line_breaks` each line feed is one too, so that many texts can share a call."""
        text = self._prepare(text)
        expression = re.compile(self._expression(text) + ("|\n" if line_breaks else ""))
        if self.pattern in (None, _NON_SPACE):
            tokens = expression.findall(text)
        else:
            tokens = [match[0] for match in expression.finditer(text) if match[0]]
        if self.stop_words:
            tokens = [token for token in tokens if token not in self.stop_words]
        return tokens if self.numbers else [token for token in tokens if not _NUMBER.fullmatch(token)]


WHITESPACE = Tokenizer(lowercase=False, normalize=False, pattern=_NON_SPACE)
PRESETS = {"words": Tokenizer(), "whitespace": WHITESPACE}


def resolve(tokenizer: str | Tokenize) -> Tokenize:
    if callable(tokenizer):
        return tokenizer
    if not isinstance(tokenizer, str) or tokenizer not in PRESETS:
        raise ValueError(f"tokenizer must be 'words', 'whitespace', a Tokenizer or a function, not {tokenizer!r}")
    return PRESETS[tokenizer]


def stops_at_spaces(tokenizer: Tokenize) -> bool:
    """Whether no token can hold white space, so that text may be cut at any space and tokenised in pieces."""
    return type(tokenizer) is Tokenizer and tokenizer.pattern in (None, _NON_SPACE)


def tokens_of(tokenizer: Tokenize, text: str) -> list[Word]:
    tokens = tokenizer(text)
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise TypeError(f"a tokenizer must return a list of tokens, not {type(tokens).__name__}")
    return list(tokens)
