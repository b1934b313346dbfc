"""What each character is to a `Tokenizer`, as the table that the kernel of its word rule reads.

A character is described when a text first has it. The tokeniser itself is asked, so that its options have one reader.
"""

import re
import sys
import unicodedata
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from ..kernels import tokenising
from .tokenizer import BETWEEN_LETTERS, UNSPACED, Tokenizer, fold_as

# Parts of emoji, and marks that stay in a word only between certain letters.
_IRREGULAR_IN_WORDS = re.compile(rf"[{BETWEEN_LETTERS}\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
# Apostrophes that are straightened only inside a word, and Korean letters, which compose by a formula.
_IRREGULAR_IN_NORMALIZING = re.compile(r"[\u02bc\u2018\u1160-\u11ff]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_LAST_COMPOSED = 0x1FFFF


@cache
def _composing() -> tuple[set[str], set[str]]:
    """The characters that NFC may compose with a later one, and those that it may compose with an earlier one."""
    forwards = set()
    backwards = set()
    for character in map(chr, range(_LAST_COMPOSED + 1)):
        parts = unicodedata.decomposition(character)
        # Some versions of Python give Hangul's parts too, which the tokeniser's regular expression takes.
        is_hangul = "\uac00" <= character <= "\ud7a3"
        if " " in parts and not is_hangul and "<" not in parts and unicodedata.is_normalized("NFC", character):
            first, second = (chr(int(part, 16)) for part in parts.split())
            forwards |= {first, character}
            backwards.add(second)
    # Since Unicode 16, a second part may itself be the start of a composed character.
    backwards |= {character for character in forwards if unicodedata.normalize("NFD", character)[0] in backwards}
    return forwards, backwards


def _kind(tokenizer: Tokenizer, character: str) -> int:
    """Its part in a token, once it is folded."""
    if tokenizer.pattern is not None:
        return 0 if character.isspace() else tokenising.LETTER
    if _IRREGULAR_IN_WORDS.match(character):
        return tokenising.IRREGULAR
    if character.isalnum():
        return tokenising.UNSPACED_LETTER if tokenizer.characters and _UNSPACED.match(character) else tokenising.LETTER
    if unicodedata.category(character)[0] == "M":
        return tokenising.MARK | tokenising.ONLY_AFTER_LETTER
    kind = tokenising.SYMBOL if tokenizer(character) else 0
    if len(tokenizer(f"a{character * 2}a")) == 1:
        kind |= tokenising.JOINER
    elif len(tokenizer(f"a{character}a")) == 1:
        kind |= tokenising.HYPHEN
    if character == "\u200d":  # After a symbol, it may tie an emoji together.
        kind |= tokenising.ONLY_AFTER_LETTER
    return kind


def _entry(tokenizer: Tokenizer, character: str) -> int:
    folded = fold_as(tokenizer, character)
    if len(folded) != 1 or len(folded.encode()) > len(character.encode()):
        return tokenising.IRREGULAR
    entry = int.from_bytes(folded.encode(), "little") | _kind(tokenizer, folded)
    if tokenizer.lowercase:
        if folded == "σ" != character:  # At the end of a word, "Σ" becomes "ς".
            entry |= tokenising.ONLY_FIRST_LETTER
        if folded == "\u0307" or (not character.isalnum() and (character.isupper() or character.islower())):
            entry |= tokenising.IRREGULAR
    if tokenizer.strip_marks and folded in "\u0300\u0301":
        entry |= tokenising.IRREGULAR
    if tokenizer.normalize:
        forwards, backwards = _composing()
        entry |= unicodedata.combining(folded) << tokenising.CLASS_SHIFT
        entry |= tokenising.COMPOSES_FORWARDS * (folded in forwards)
        entry |= tokenising.COMPOSES_BACKWARDS * (folded in backwards)
        entry |= tokenising.IRREGULAR * bool(_IRREGULAR_IN_NORMALIZING.match(folded))
    return entry


@lru_cache(maxsize=8)
def table_of(tokenizer: Tokenizer, revision: int) -> NDArray[np.int64]:
    """`revision` is the tokeniser's own, which its equality leaves out."""
    return np.zeros(sys.maxunicode + 1, np.int64)


def describe(tokenizer: Tokenizer, table: NDArray[np.int64], points: NDArray[np.int64]) -> None:
    """An entry is written whole, so threads may read the table while another adds to it."""
    keeping_all = replace(tokenizer, stop_words=(), numbers=True)
    for point in points.tolist():
        if not table[point]:
            table[point] = _entry(keeping_all, chr(point)) | tokenising.DESCRIBED
