"""A corpus as training sees it: only the words that are kept."""

import logging
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.parallel import ordered_map
from .corpus import Corpus
from .tokens import END, TokenisedText, Tokens, tokens_of
from .vocabulary import HasVocabulary, Vocabulary, vocabulary_of

_BLOCK_TOKENS = 1 << 19


class _Renumbered(Tokens):
    def __init__(self, tokens: Tokens, numbers: NDArray[np.int32]) -> None:
        super().__init__(len(tokens), tokens.longest_document, tokens.digest)
        self._tokens, self._numbers = tokens, numbers

    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        return self._numbers.take(self._tokens.read(start, stop))


class Selection(HasVocabulary):
    """The words with the ascending numbers `rows`, numbered anew from 0. Any token past them is to be skipped.

    `tokens` has the new numbers. Token t of the `text` becomes numbers[t], unless that array is empty.
    """

    def __init__(self, text: TokenisedText, rows: NDArray[np.int64]) -> None:
        whole = vocabulary_of(text)
        self.text = text
        self.rows = rows
        self.tokens = tokens_of(text)
        self.n_tokens = text.n_tokens
        self.digest = tokens_of(text).digest
        self.corpus = text if isinstance(text, Corpus) else None
        self.counts: NDArray[np.int64] = np.asarray(whole.counts)[rows]
        self.document_length = text.n_tokens / text.n_documents  # The mean.
        super().__init__(Vocabulary(whole.array.take(rows), self.counts, whole.recipe))
        self.numbers = np.empty(0, np.int32)
        if rows[-1] >= len(rows):
            self.numbers = np.full(len(whole) + 1, len(rows), np.int32)
            self.numbers[rows] = np.arange(len(rows))
            self.numbers[END] = END
            self.tokens = _Renumbered(tokens_of(text), self.numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self.text, self.rows)

    def has_context(self, threads: int) -> NDArray[np.bool_]:
        """For each word, whether it ever has a neighbour in its document."""
        from ..kernels.cooccurrence import mark_neighbours

        marks = np.zeros(len(self.counts), bool)

        def mark_block(start: int) -> tuple[int, int]:
            return mark_neighbours(self.tokens.read(start, start + _BLOCK_TOKENS), marks)

        ends = ordered_map(mark_block, range(0, len(self.tokens), _BLOCK_TOKENS), threads)
        # One block's last word meets the next one's first.
        seams = [token for first, last in ends if first < len(marks) for token in (first, END, last)]
        mark_neighbours(np.array(seams, np.int32), marks)
        return marks


def frequent_words(text: TokenisedText, min_count: int, max_vocab: int | None) -> Selection:
    return Selection(text, np.arange(len(vocabulary_of(text).frequent(min_count, max_vocab))))


def known_or_frequent(text: TokenisedText, known: Vocabulary, min_count: int, max_vocab: int | None) -> Selection:
    """`min_count` decides only which new words get a vector. A known word goes on learning from every use."""
    is_known = pc.is_in(vocabulary_of(text).array, known.array).to_numpy(zero_copy_only=False)
    rows = np.flatnonzero(is_known | (np.asarray(vocabulary_of(text).counts) >= min_count))
    if left_out := len(is_known) - len(rows):
        message = "Left out %s new words that occur fewer than min_count=%d times"
        logging.getLogger("fastvec").warning(message, f"{left_out:,}", min_count)
    return Selection(text, rows[:max_vocab]) if len(rows) else frequent_words(text, min_count, max_vocab)
