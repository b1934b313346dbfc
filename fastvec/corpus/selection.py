"""A corpus as training sees it: only the words that are kept."""

import logging
from typing import Any, Protocol

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.parallel import ordered_map
from .corpus import Corpus
from .tokens import END, Tokens
from .vocabulary import Vocabulary

_BLOCK_TOKENS = 1 << 16


class Text(Protocol):
    """Documents to train on: a corpus, or a sample of some. The vocabulary has counts, and numbers the tokens."""

    n_tokens: int
    n_documents: int
    vocabulary: Vocabulary

    @property
    def tokens(self) -> Tokens: ...


class _Renumbered(Tokens):
    def __init__(self, tokens: Tokens, numbers: NDArray[np.int32]) -> None:
        super().__init__(len(tokens), tokens.longest_document, tokens.digest)
        self._tokens, self._numbers = tokens, numbers

    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        return self._numbers.take(self._tokens.read(start, stop))


class Selection:
    """The words with the ascending numbers `rows`, numbered anew from 0. Any token past them is to be skipped."""

    def __init__(self, text: Text, rows: NDArray[np.int64]) -> None:
        self._text, self._rows, whole = text, rows, text.vocabulary
        self.tokens, self.n_tokens, self.digest = text.tokens, text.n_tokens, text.tokens.digest
        self.corpus = text if isinstance(text, Corpus) else None
        self.counts: NDArray[np.int64] = np.asarray(whole.counts)[rows]
        self.document_length = text.n_tokens / text.n_documents  # The mean.
        self.vocabulary = Vocabulary(whole.array.take(rows), self.counts, whole.recipe)
        if rows[-1] >= len(rows):
            numbers = np.full(len(whole) + 1, len(rows), np.int32)
            numbers[rows], numbers[END] = np.arange(len(rows)), END
            self.tokens = _Renumbered(text.tokens, numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self._text, self._rows)

    def has_context(self, threads: int) -> NDArray[np.bool_]:
        """For each word, whether it ever has a neighbour: it is not always both first and last in its document."""

        def ends_in(start: int) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
            tokens = self.tokens.read(start, start + _BLOCK_TOKENS)
            tokens = tokens[tokens < len(self.counts)]
            return tokens[np.flatnonzero(tokens[:-1] == END) + 1], tokens[:-1][tokens[1:] == END], tokens

        times_at_ends = np.zeros(len(self.counts) + 1, np.int64)  # The last entry, at index -1, counts END.
        previous = END
        for firsts, lasts, tokens in ordered_map(ends_in, range(0, len(self.tokens), _BLOCK_TOKENS), threads):
            if len(tokens):
                times_at_ends[tokens[0]] += previous == END
                times_at_ends[previous] += tokens[0] == END
                previous = tokens[-1]
            np.add.at(times_at_ends, firsts, 1)
            np.add.at(times_at_ends, lasts, 1)
        return np.asarray(times_at_ends[:-1] < 2 * self.counts)


def frequent_words(text: Text, min_count: int, max_vocab: int | None) -> Selection:
    return Selection(text, np.arange(len(text.vocabulary.frequent(min_count, max_vocab))))


def known_or_frequent(text: Text, known: Vocabulary, min_count: int, max_vocab: int | None) -> Selection:
    """`min_count` decides only which new words get a vector. A known word goes on learning from every use."""
    is_known = pc.is_in(text.vocabulary.array, known.array).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(is_known | (np.asarray(text.vocabulary.counts) >= min_count))
    if left_out := len(is_known) - len(rows):
        message = "Left out %s new words that occur fewer than min_count=%d times"
        logging.getLogger("fastvec").warning(message, f"{left_out:,}", min_count)
    return Selection(text, rows[:max_vocab]) if len(rows) else frequent_words(text, min_count, max_vocab)
