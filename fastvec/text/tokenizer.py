"""What counts as a token."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from typing import Any, ClassVar, TypeAlias

from .._base.checks import InputError, InputTypeError
from .._base.locks import cached_property

Word: TypeAlias = str | int
Tokenize: TypeAlias = Callable[[str], Iterable[Word]]
Located: TypeAlias = tuple[str, int, int]  # A token, and where it starts and stops in a text.

_NON_SPACE = r"\S+"
_JOINERS = "'_\u200c\u200d"  # They stay inside a word and are dropped at its edges.
NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)*")
_NOT_WORD_OR_ASCII = re.compile(r"[^\w\x00-\x7f]")
_HYPHENS = "\\-\u2010\u2011"
# Marks that a writer may put in or leave out: stress on Cyrillic, Hebrew points, and Arabic vowels and tatweel.
OPTIONAL_MARKS = re.compile(
    r"(?<=[\u0400-\u052f])[\u0300\u0301]|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]"
    r"|[\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed]"
)
# Thai and Lao, Myanmar, Khmer, kana and Han.
UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
    r"\uff66-\uff9f\U00020000-\U0003ffff"
)
# Other shapes of the same letters and digits: ligatures, the long s, presentation forms, full and half widths,
# mathematical alphabets, and radicals that stand for their characters. Superscripts and fractions mean something else.
OTHER_SHAPES = re.compile(
    r"[\xb5\u0132\u0133\u013f\u0140\u017f\u01c4-\u01cc\u01f1-\u01f3\u1e9b\u210a-\u210c\u210e\u2110-\u2113\u211b\u211c"
    r"\u212c\u212d\u212f-\u2131\u2133\u2134\u2e9f\u2ef3\u2f00-\u2fd5\ufb00-\ufdfb\ufe70-\ufefc\uff07\uff10-\uff19"
    r"\uff21-\uff3a\uff3f\uff41-\uff5a\uff66-\uffdc\U0001d400-\U0001d7ff]+"
)
# These steer direction, line breaking or a glyph's variant, and print nothing.
INVISIBLE = re.compile(
    r"[\u034f\u061c\u180b-\u180e\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe00-\ufe0d\ufeff\U000e0100-\U000e01ef]"
)
_OTHER_APOSTROPHES = re.compile(r"[\u02bc\u2018](?<=\w.)(?=\w)")
# What Unicode's word rule (UAX 29) keeps between two letters, besides ASCII's colon and full stop in any width: middle
# dots, single quotation marks, Hebrew's geresh and gershayim, and Armenian's marks of tone and abbreviation.
BETWEEN_LETTERS = "\xb7\u0387\u2027\u2024\u2018\u2019\u05f3\u05f4\u055a\u055b\u055c\u055e\u055f\u058a"
HANGUL = r"\u1100-\u11ff\uac00-\ud7af"  # In Korean, as in Chinese, a middle dot parts the items of a list.
BROKEN_WORD = re.compile("\xad[ \t\r]*[\n\v][ \t\r\n\v]*")  # A soft hyphen at the end of a line.
# An emoji is a flag's two letters, or symbols tied by zero-width joiners, each with any style, keycap, tone or tags.
_MODIFIERS = r"[\ufe0e\ufe0f\u20e3\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*+"
_SYMBOL = rf"(?:[\U0001f1e6-\U0001f1ff]{{2}}|.{_MODIFIERS}(?:\u200d[\u2190-\u2bff\U0001f000-\U0001faff]{_MODIFIERS})*+)"


def _marks_in(text: str) -> str:
    """`re` has no class for combining marks, so those of a text are listed."""
    rare = () if text.isascii() else set(_NOT_WORD_OR_ASCII.findall(text))
    return "".join(sorted(character for character in rare if unicodedata.category(character)[0] == "M"))


def _matches(pattern: re.Pattern[str], text: str, follows_marks: bool) -> list[str]:
    """Python's \\w leaves out combining marks. With `follows_marks`, a mark is matched as the letter that it is on."""
    marks = _marks_in(text) if follows_marks and "\\w" in pattern.pattern.lower() else ""
    masked = re.sub(rf"([^\W\d_])[{marks}]+", lambda found: found[1] * len(found[0]), text) if marks else text
    return [text[match.start() : match.end()] for match in pattern.finditer(masked) if match[0]]


@dataclass(frozen=True, kw_only=True)
class Tokenizer:
    """Splits text into words: runs of letters, digits and combining marks, with any apostrophes inside them.

    Args:
        lowercase: Lower-case the text.
        numbers: Keep tokens that are numbers.
        punctuation: True keeps each punctuation mark and symbol as a token; a string keeps only those characters.
        stop_words: Tokens to drop.
        pattern: A regular expression whose matches are the tokens, in place of the rule above.
        normalize: Give each word one spelling: compose accents (NFC), fold ligatures and width variants, straighten
            apostrophes, and drop soft hyphens and other invisible marks.
        hyphens: Keep a hyphenated word whole.
        strip_marks: Drop stress marks from Cyrillic, points from Hebrew, and vowel marks and tatweel from Arabic.
        characters: In scripts written without spaces, such as Chinese, make each character a token. By default
            a corpus chooses, by whether its text has such spaces.
    """

    lowercase: bool = True
    numbers: bool = True
    punctuation: bool | str = False
    stop_words: Collection[str] = ()
    pattern: str | None = None
    normalize: bool = True
    hyphens: bool = False
    strip_marks: bool = False
    characters: bool | None = None
    # Which release's rules apply, so that a stored tokeniser goes on as it did. At revision 1, "İ" keeps its dot as
    # a combining mark and an emoji sequence falls apart. At 1 and 2, ligatures and the like stay, and marks cut words.
    revision: int = field(default=3, repr=False, compare=False)
    _is_undecided: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.characters is None:
            vars(self).update(characters=False, _is_undecided=self.pattern is None)
        kinds: dict[str, Any] = {
            **dict.fromkeys(["lowercase", "numbers", "normalize", "hyphens", "strip_marks", "characters"], bool),
            "punctuation": bool | str,
            "pattern": str | None,
            "revision": int,
        }
        for name, kind in kinds.items():
            if not isinstance(getattr(self, name), kind):
                raise InputTypeError(f"{name} must be {getattr(kind, '__name__', kind)}, not {getattr(self, name)!r}")
        if isinstance(self.stop_words, str):
            example = self.stop_words.split()
            raise InputTypeError(f"stop_words must be a list of words, such as {example}, not one string")
        object.__setattr__(self, "stop_words", frozenset(fold_as(self, word) for word in self.stop_words))
        if self.pattern is not None:
            for name in ("punctuation", "hyphens", "characters"):
                if getattr(self, name):
                    raise InputError(f"{name} applies only to the word rule, not to a pattern or to 'whitespace'")
            try:
                re.compile(self.pattern)
            except (re.error, OverflowError) as error:
                raise InputError(f"pattern {self.pattern!r} is not a regular expression: {error}") from None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For the first releases' pickles, of which the very first have no revision."""
        vars(self).update({"revision": 1, "_is_undecided": state.pop("is_undecided", False)} | state)

    def __call__(self, text: str) -> list[str]:
        has_broken_words = "\xad" in text and joins_broken_words(self)
        return scan(self, BROKEN_WORD.sub("", text) if has_broken_words else text)

    @cached_property
    def _ascii_pattern(self) -> re.Pattern[str]:
        """Our own rules are in a group, so that `split` keeps the tokens."""
        expression = _expression(self, "")
        return re.compile(f"({expression})" if stops_at_spaces(self) else expression)


def fold_as(tokenizer: Tokenizer, text: str) -> str:
    """The text in the case and the normal form of its tokens."""
    if tokenizer.normalize and tokenizer.revision > 2 and not text.isascii():
        text = OTHER_SHAPES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), INVISIBLE.sub("", text))
        text = _OTHER_APOSTROPHES.sub("'", text)
    if tokenizer.lowercase:
        text = text.lower()
    if text.isascii():
        return text
    if tokenizer.lowercase and tokenizer.revision > 1:  # "İ" is the one letter to which `lower` adds a mark.
        text = text.replace("i\u0307", "i")
    if tokenizer.normalize:
        text = unicodedata.normalize("NFC", text.replace("\u2019", "'").replace("\xad", ""))
    return OPTIONAL_MARKS.sub("", text) if tokenizer.strip_marks else text


def _expression(tokenizer: Tokenizer, text: str) -> str:
    if tokenizer.pattern is not None:
        return tokenizer.pattern
    found = _marks_in(text)
    marks = f"[{found}]*+" if found else ""
    letters = rf"[^\W_{UNSPACED if tokenizer.characters else ''}]++"
    run = f"(?:{letters}{marks})++" if marks else letters
    kept = "" if tokenizer.punctuation is True else fold_as(tokenizer, tokenizer.punctuation or "")
    joiners = "".join(joiner for joiner in _JOINERS if joiner not in kept)
    link = f"(?:[{joiners}]+|[{_HYPHENS}])" if tokenizer.hyphens else f"[{joiners}]+"  # Two hyphens make a dash.
    inner = "" if text.isascii() else "".join(mark for mark in BETWEEN_LETTERS if mark in text and mark not in kept)
    if inner and tokenizer.revision > 2:
        others = rf"\d{UNSPACED}{HANGUL}"
        link = f"(?:{link}|(?<![{others}])[{inner}](?![{others}]))"
    kinds = [f"{run}(?:{link}{run})*"]
    if tokenizer.characters:
        kinds.append(rf"[^\W_]{marks}")
    symbol = _SYMBOL if tokenizer.revision > 1 else "."
    if tokenizer.punctuation is True:
        kinds.append(rf"(?=[^\s\u200b-\u200f\ufe0f\ufeff]){symbol}")
    elif kept := re.escape("".join(kept.split())):
        kinds.append(f"(?=[{kept}]){symbol}")
    return "|".join(kinds)


def scan(tokenizer: Tokenizer, text: str, line_feeds: bool = False) -> list[str]:
    """With `line_feeds`, each of those is a token too, so that many texts can share a call."""
    text = fold_as(tokenizer, text)
    is_usual = text.isascii() and not line_feeds
    pattern = tokenizer._ascii_pattern if is_usual else re.compile(_expression(tokenizer, text) + "|\n" * line_feeds)
    is_own_rule = tokenizer.pattern in (None, _NON_SPACE)
    tokens = pattern.findall(text) if is_own_rule else _matches(pattern, text, tokenizer.revision > 2)
    if tokenizer.stop_words:
        tokens = [token for token in tokens if token not in tokenizer.stop_words]
    return tokens if tokenizer.numbers else [token for token in tokens if not NUMBER.fullmatch(token)]


def located(tokenizer: Tokenizer, text: str, offset: int) -> Iterable[Located]:
    """The tokens of a text that begins at `offset`. It must be ASCII, in which folding moves no character."""
    parts = tokenizer._ascii_pattern.split(fold_as(tokenizer, text))  # Gaps and tokens in turn.
    ends = list(accumulate(map(len, parts), initial=offset))
    found = zip(parts[1::2], ends[1::2], ends[2::2], strict=False)
    if tokenizer.numbers and not tokenizer.stop_words:
        return found
    kept = set(tokenizer(text))
    return (token for token in found if token[0] in kept)


WHITESPACE = Tokenizer(lowercase=False, normalize=False, pattern=_NON_SPACE)
PRESETS = {"words": Tokenizer(characters=False), "characters": Tokenizer(characters=True), "whitespace": WHITESPACE}


def resolve(tokenizer: str | Tokenize) -> Tokenize:
    if callable(tokenizer):
        return tokenizer
    if not isinstance(tokenizer, str) or tokenizer not in PRESETS:
        raise InputError(
            f"tokenizer must be {', '.join(map(repr, PRESETS))}, a Tokenizer or a function, not {tokenizer!r}"
        )
    return PRESETS[tokenizer]


def stops_at_spaces(tokenizer: Tokenize) -> bool:
    """Whether no token can hold white space, so that text may be cut at any space and tokenised in pieces."""
    return type(tokenizer) is Tokenizer and tokenizer.pattern in (None, _NON_SPACE)


def tokenize_with(tokenizer: Tokenize, text: str) -> list[Word]:
    tokens = tokenizer(text)
    if type(tokenizer) is Tokenizer and type(tokens) is list:
        return tokens
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputTypeError(f"a tokenizer must return a list of tokens, not {type(tokens).__name__}")
    return list(tokens)


def joins_broken_words(tokenizer: Tokenize) -> bool:
    """Whether a word is whole that a soft hyphen carried over to the next line."""
    return isinstance(tokenizer, Tokenizer) and tokenizer.normalize and tokenizer.revision > 2


def is_undecided(tokenizer: Tokenize) -> bool:
    """Whether `characters` was left out. It is then False until a corpus chooses."""
    return type(tokenizer) is Tokenizer and tokenizer._is_undecided


def options_to_pickle(tokenizer: Tokenizer) -> dict[str, Any]:
    undecided = {"characters": None} if tokenizer._is_undecided else {}
    return asdict(tokenizer) | {"stop_words": sorted(tokenizer.stop_words)} | undecided
