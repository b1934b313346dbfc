"""Parts of a corpus to train on: its frequent words, or a sample of its documents."""

import logging
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.threads import ordered_map
from .corpus import Corpus
from .tokens import END, TokenisedText, Tokens, tokens_of
from .vocabulary import HasVocabulary, Vocabulary, vocabulary_of

MIN_DOCUMENTS = 10  # With fewer, samples repeat each other and their spread means little.
_BLOCKS = 128  # In a pool. More would cut a book's chapters finer, and fewer would leave too few ways to draw them.
_MIN_BLOCKS = 16  # In a pool's smallest corpus, if it has the documents.
_BLOCK_TOKENS = 1 << 19


class _Renumbered(Tokens):
    def __init__(self, tokens: Tokens, numbers: NDArray[np.int32]) -> None:
        super().__init__(len(tokens), tokens.longest_document, tokens.digest)
        self._tokens = tokens
        self._numbers = numbers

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
    left_out = len(is_known) - len(rows)
    if left_out:
        message = "Left out %s new words that occur fewer than min_count=%d times"
        logging.getLogger("fastvec").warning(message, f"{left_out:,}", min_count)
    return Selection(text, rows[:max_vocab]) if len(rows) else frequent_words(text, min_count, max_vocab)


# Samples of documents


def _document_lengths(corpus: Corpus) -> NDArray[np.int64]:
    """Each includes the mark that ends the document."""
    ends = []
    start = 0
    for block in tokens_of(corpus).blocks():
        ends.append(start + np.flatnonzero(block == END))
        start += len(block)
    return np.diff(np.concatenate(ends), prepend=-1).astype(np.int64)


def check_enough_documents(corpus: Corpus) -> None:
    remedy = "cut the text into more, such as paragraphs or sentences"
    if len(corpus) < MIN_DOCUMENTS:
        raise InputError(
            f"too few documents to resample: a source has {len(corpus)}, and needs {MIN_DOCUMENTS}; {remedy}"
        )
    if tokens_of(corpus).longest_document > corpus.n_tokens / 2:
        raise InputError(f"too few documents to resample: one holds over half of a source's tokens; {remedy}")


class Pool:
    """The documents of one or more corpora, end to end, to draw samples from.

    Neighbouring documents often share a subject, as a chapter's paragraphs do, so they are not independent draws.
    What is drawn is a block: consecutive documents of one corpus, with about as many tokens as any other block.
    That is the block bootstrap, which holds for independent documents too.
    """

    def __init__(self, corpora: Sequence[Corpus]) -> None:
        self.corpora = corpora  # A temporary corpus's file lasts only as long as the corpus.
        encoded = pa.chunked_array([vocabulary_of(corpus).array for corpus in corpora]).dictionary_encode()
        self.words: pa.Array = encoded.chunks[-1].dictionary
        # Each corpus's word numbers as numbers of `words`. The spare entry, at index -1, keeps END as it is.
        self.numbers = [np.append(chunk.indices.to_numpy(), END) for chunk in encoded.chunks]
        lengths = [_document_lengths(corpus) for corpus in corpora]
        self.lengths = np.concatenate(lengths)
        self.starts = np.cumsum(self.lengths) - self.lengths
        size = min(self.lengths.sum() / _BLOCKS, min(map(np.sum, lengths)) / _MIN_BLOCKS)
        opens_block = np.concatenate([np.diff((np.cumsum(own) - own) // size, prepend=-1) > 0 for own in lengths])
        self.blocks = np.cumsum(opens_block) - 1  # Of each document.
        self.bounds = np.append(self.starts[opens_block], self.lengths.sum())  # Of the blocks, in tokens.

    def whole(self) -> "Sample":
        return Sample(self, np.arange(len(self.lengths)))

    def resampled(self, generator: np.random.Generator, first_words: int) -> "Sample":
        """As many blocks as there are, drawn with replacement."""
        size = len(self.bounds) - 1
        times = np.bincount(generator.integers(size, size=size), minlength=size)
        return Sample(self, np.arange(len(self.lengths)).repeat(times[self.blocks]), first_words)

    def splits(self, generator: np.random.Generator, permutations: int) -> NDArray[np.bool_]:
        """Rows that mark blocks: the first corpus's, and then `permutations` random sets with about as many tokens."""
        lengths = np.diff(self.bounds)
        wanted = len(tokens_of(self.corpora[0]))
        marked = np.zeros((permutations + 1, len(lengths)), bool)
        marked[0] = self.bounds[:-1] < wanted
        for row in marked[1:]:
            order = generator.permutation(len(lengths))
            row[order[: np.abs(np.cumsum(lengths[order])[:-1] - wanted).argmin() + 1]] = True
        return marked


class _Excerpts(Tokens):
    """Some of a pool's documents as one sequence, gathered and renumbered as it is read."""

    def __init__(self, pool: Pool, documents: NDArray[np.int64], rank: NDArray[Any]) -> None:
        lengths = pool.lengths[documents]
        sources = repr([tokens_of(corpus).digest for corpus in pool.corpora]).encode()
        super().__init__(int(lengths.sum()), int(lengths.max()) - 1, zlib.crc32(documents.data, zlib.crc32(sources)))
        self._sources = [tokens_of(corpus) for corpus in pool.corpora]
        self._source_starts = np.cumsum([0, *map(len, self._sources)])
        self._numberings = [np.append(rank, END).astype(np.int32)[numbers] for numbers in pool.numbers]
        self._bounds = np.concatenate([[0], np.cumsum(lengths)])
        self._moved_by = pool.starts[documents] - self._bounds[:-1]

    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        stop = min(stop, len(self))
        first, last = self._bounds.searchsorted([start, stop - 1], "right") - 1
        lengths = np.diff(self._bounds[first : last + 2].clip(start, stop))
        places = np.arange(start, stop) + self._moved_by[first : last + 1].repeat(lengths)
        # Documents are in order, so the places in one source lie together, and not far apart.
        parts = enumerate(np.split(places, places.searchsorted(self._source_starts[1:-1])))
        return np.concatenate([self._gather(k, part - self._source_starts[k]) for k, part in parts if len(part)])

    def _gather(self, source: int, places: NDArray[np.int64]) -> NDArray[np.int32]:
        low = int(places.min())
        high = int(places.max())
        tokens = self._sources[source].read(low, high + 1).take(places - low)
        return np.asarray(self._numberings[source].take(tokens))


class Sample(TokenisedText):
    """Documents of a pool, by number, with their own vocabulary and counts.

    Those of the pool's `first_words` that occur come before all other words, and `n_first` says how many they are.
    So `max_vocab=n_first` trains on a vocabulary that was fixed before the draw.
    """

    def __init__(self, pool: Pool, documents: NDArray[np.int64], first_words: int = 0) -> None:
        self._pool = pool
        documents = np.sort(documents)
        numbers = np.arange(len(pool.words))
        counts = np.zeros(len(pool.words), np.int64)
        for block in _Excerpts(pool, documents, numbers).blocks():
            np.add.at(counts, block[block != END], 1)
        order = np.lexsort((-counts, numbers >= first_words, counts == 0))
        present = order[: np.count_nonzero(counts)]
        tokens = _Excerpts(pool, documents, np.argsort(order))
        vocabulary = Vocabulary(pool.words.take(present), counts[present], vocabulary_of(pool.corpora[0]).recipe)
        super().__init__(vocabulary, tokens, int(counts.sum()), len(documents))
        self.n_first = int(np.count_nonzero(counts[:first_words]))
