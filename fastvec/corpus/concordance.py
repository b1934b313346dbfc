"""The uses of a word, each with the tokens around it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text.tokenizer import Word
from .tokens import END, TokenMap


class Occurrence(NamedTuple):
    """One use of a word: its document's number, and the tokens on each side."""

    document: int
    left: list[Word]
    word: Word
    right: list[Word]


def find_uses(tokens: TokenMap, words: tuple[Word, ...], number: int, window: int, wanted: int) -> list[Occurrence]:
    found: list[Occurrence] = []
    start = documents = 0

    def until_end(side: NDArray[np.int32]) -> list[Word]:
        return [words[k] for k in side[np.minimum.accumulate(side) != END]]

    for block in tokens.blocks():
        ends = np.flatnonzero(block == END)
        for place in np.flatnonzero(block == number)[: wanted - len(found)].tolist():
            reach = min(window, start + place)
            around = tokens.read(start + place - reach, start + place + window + 1)
            left, right = until_end(around[:reach][::-1])[::-1], until_end(around[reach + 1 :])
            found.append(Occurrence(documents + int(ends.searchsorted(place)), left, words[number], right))
        if len(found) == wanted:
            break
        start, documents = start + len(block), documents + len(ends)
    return found
