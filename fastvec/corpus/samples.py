"""Corpora made of other corpora's documents. Their tokens stay where they are until a kernel trains on them."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base.checks import InputError
from .corpus import Corpus
from .tokens import END, TokenisedText, Tokens, tokens_of
from .vocabulary import Vocabulary, vocabulary_of

FEWEST_DOCUMENTS = 10  # With fewer, samples repeat each other and their spread means little.
_BLOCKS = 128  # In a pool. More would cut a book's chapters finer, and fewer would leave too few ways to draw them.
_FEWEST_BLOCKS = 16  # In a pool's smallest corpus, if it has the documents.


def _document_lengths(corpus: Corpus) -> NDArray[np.int64]:
    """Each includes the mark that ends the document."""
    ends, start = [], 0
    for block in tokens_of(corpus).blocks():
        ends.append(start + np.flatnonzero(block == END))
        start += len(block)
    return np.diff(np.concatenate(ends), prepend=-1).astype(np.int64)


def check_enough_documents(corpus: Corpus) -> None:
    remedy = "cut the text into more, such as paragraphs or sentences"
    if len(corpus) < FEWEST_DOCUMENTS:
        raise InputError(
            f"too few documents to resample: a source has {len(corpus)}, and needs {FEWEST_DOCUMENTS}; {remedy}"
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
        size = min(self.lengths.sum() / _BLOCKS, min(map(np.sum, lengths)) / _FEWEST_BLOCKS)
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

    def splits(self, generator: np.random.Generator, deals: int) -> NDArray[np.bool_]:
        """Rows that mark blocks: the first corpus's, and then `deals` random sets with about as many tokens."""
        lengths, wanted = np.diff(self.bounds), len(tokens_of(self.corpora[0]))
        marked = np.zeros((deals + 1, len(lengths)), bool)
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
        low, high = int(places.min()), int(places.max())
        tokens = self._sources[source].read(low, high + 1).take(places - low)
        return np.asarray(self._numberings[source].take(tokens))


class Sample(TokenisedText):
    """Documents of a pool, by number, with their own vocabulary and counts.

    Those of the pool's `first_words` that occur come before all other words, and `n_first` says how many they are.
    So `max_vocab=n_first` trains on a vocabulary that was fixed before the draw.
    """

    def __init__(self, pool: Pool, documents: NDArray[np.int64], first_words: int = 0) -> None:
        self._pool, documents = pool, np.sort(documents)
        numbers, counts = np.arange(len(pool.words)), np.zeros(len(pool.words), np.int64)
        for block in _Excerpts(pool, documents, numbers).blocks():
            np.add.at(counts, block[block != END], 1)
        order = np.lexsort((-counts, numbers >= first_words, counts == 0))
        present = order[: np.count_nonzero(counts)]
        tokens = _Excerpts(pool, documents, np.argsort(order))
        vocabulary = Vocabulary(pool.words.take(present), counts[present], vocabulary_of(pool.corpora[0]).recipe)
        super().__init__(vocabulary, tokens, int(counts.sum()), len(documents))
        self.n_first = int(np.count_nonzero(counts[:first_words]))
