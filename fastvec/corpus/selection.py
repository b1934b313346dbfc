"""A corpus as training sees it: only the words that are kept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .corpus import Corpus
from .tokens import END, TokenMap
from .vocabulary import Vocabulary


class _Renumbered(TokenMap):
    def __init__(self, tokens: TokenMap, numbers: NDArray[np.int32]) -> None:
        self._tokens, self._numbers = tokens, numbers
        self.longest_document, self.digest = tokens.longest_document, tokens.digest

    def __len__(self) -> int:
        return len(self._tokens)

    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        return self._numbers.take(self._tokens.read(start, stop))


class Selection:
    """The words with the ascending numbers `rows`, numbered anew from 0. Any token past them is to be skipped."""

    def __init__(self, corpus: Corpus, rows: NDArray[np.int64]) -> None:
        self.source, self.rows, self.tokens, self.n_tokens = corpus, rows, corpus.tokens, corpus.n_tokens
        self.counts = corpus.counts[rows]
        self.vocabulary = Vocabulary(corpus.vocabulary.array.take(rows), self.counts, corpus.vocabulary.recipe)
        if rows[-1] >= len(rows):
            numbers = np.full(len(corpus.counts) + 1, len(rows), np.int32)
            numbers[rows], numbers[END] = np.arange(len(rows)), END
            self.tokens = _Renumbered(corpus.tokens, numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self.source, self.rows)


def frequent_words(corpus: Corpus, min_count: int, max_vocab: int | None) -> Selection:
    return Selection(corpus, np.arange(len(corpus.vocabulary.frequent(min_count, max_vocab))))
