"""The corpus file, and how its tokens are read through a memory map.

Its `token` column holds word numbers, with -1 after each document. Row k of its `word` and `count` columns
describes word k, and they are null from there on. That keeps a large vocabulary out of the footer.
The first cell of `places` says where the documents stood in the source; a file of version 1 lacks that column.
"""

import bisect
import itertools
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import SetOnce, recycled, scratch_array, slices
from .._base.checks import InputError, PathLike
from .._base.locks import cached_property
from .._base.schema import COUNT
from ..text.encoding import Encoded
from .places import Places
from .vocabulary import WORD_TYPES, HasVocabulary, Vocabulary, check_recipe

if TYPE_CHECKING:
    from ..kernels.sampling import TokenStream

_FIELDS = dict.fromkeys(["n_tokens", "n_documents", "n_skipped", "n_words", "longest_document", "digest"], COUNT)
# Versions 3 and 4 may hold rules of reading that earlier readers would not know. Older headers need no change for it.
CORPUS_FILE = store.Kind(
    "corpus", (lambda header: header | {"has_places": False}, dict, dict), _FIELDS | {"has_places": bool}
)
END = -1
MAX_WORDS = 1 << 29  # Training numbers two rows a word, and some spare ones, in 31 bits.
GROUP_TOKENS = 1 << 22
_READS_PER_RELEASE = 16  # A read maps a few megabytes at most.


class Tokens(SetOnce, ABC):
    """Word numbers, with END after each document.

    `longest_document` bounds how far a window can reach, and `digest` lets a checkpoint know its corpus.
    """

    def __init__(self, length: int, longest_document: int, digest: int) -> None:
        self._length = length
        self.longest_document = longest_document
        self.digest = digest

    def __len__(self) -> int:
        return self._length

    @abstractmethod
    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        """An aligned copy of the tokens from `start`, which must be a position among them, up to `stop`."""

    def blocks(self, size: int = 1 << 20, start: int = 0, stop: int | None = None) -> Iterator[NDArray[np.int32]]:
        end = len(self) if stop is None else stop
        return (self.read(first, min(first + size, end)) for first in range(start, end, size))

    def stream(self) -> AbstractContextManager["TokenStream"]:
        """The tokens as a kernel reads them. It serves while this object lives."""
        return self._copy.stream()

    @cached_property
    def _copy(self) -> "TokenMap":
        ids = scratch_array(len(self), np.int32)
        done = 0
        for block in self.blocks():
            ids[done : done + len(block)] = block
            done += len(block)
        return TokenMap([ids], self.longest_document, self.digest)


class TokenisedText(HasVocabulary):
    """Documents to train on: a corpus, or a sample of some. The vocabulary has counts, and numbers the tokens."""

    def __init__(self, vocabulary: Vocabulary, tokens: Tokens, n_tokens: int, n_documents: int) -> None:
        super().__init__(vocabulary)
        self._tokens = tokens
        self.n_tokens = n_tokens
        self.n_documents = n_documents


def tokens_of(text: TokenisedText) -> Tokens:
    return text._tokens


class TokenMap(Tokens):
    """Tokens in some arrays, such as the row groups of a mapped `file`.

    Mapped pages count towards a process's memory, which Dask limits. So reading now and then unmaps them.
    """

    def __init__(
        self, groups: list[NDArray[np.int32]], longest_document: int, digest: int, file: "CorpusFile | None" = None
    ) -> None:
        self._groups = groups
        self._starts = [0, *itertools.accumulate(map(len, groups))]
        self._file = file
        self._reads = 0
        super().__init__(self._starts[-1], longest_document, digest)

    def read(self, start: int, stop: int) -> NDArray[np.int32]:
        self._reads += 1
        if self._file:
            self._file.stored.check_unchanged()
            if len(self._groups) > 1 and not self._reads % _READS_PER_RELEASE:
                self._file.stored.release_pages()
        first = bisect.bisect(self._starts, start) - 1
        last = bisect.bisect_left(self._starts, min(stop, len(self)))
        parts = [self._groups[k][max(start - self._starts[k], 0) : stop - self._starts[k]] for k in range(first, last)]
        return np.concatenate(parts, out=recycled(sum(map(len, parts)), np.int32))

    @contextmanager
    def stream(self) -> Iterator["TokenStream"]:
        from ..kernels.sampling import TokenStream

        starts = np.array(self._starts, np.int64)
        addresses = np.array([group.ctypes.data for group in self._groups], np.int64)
        failed = np.zeros(1, bool)
        no_owner = np.empty(0, np.int32)
        if not self._file:
            yield TokenStream(starts, addresses, -1, failed, no_owner)
            return
        stored = self._file.stored
        stored.check_unchanged()
        stored.release_pages()
        with stored.reopened() as (descriptor, base):
            yield TokenStream(starts, addresses - base, descriptor, failed, no_owner)
        stored.check_unchanged()
        if failed[0]:
            raise OSError(f"{stored.path} could not be read; check its disk, or copy it to another")


def encoded(words: pa.Array, block: NDArray[np.int32]) -> Encoded:
    """A block of tokens, to be stored again."""
    lengths = np.diff(np.flatnonzero(block == END), prepend=-1, append=len(block)) - 1
    return Encoded(words, block[block != END], lengths, unfinished=True)


def words_digest(words: pa.Array, spell: Callable[[object], str] = ascii) -> int:
    """Where a corpus's digest starts. `repr` would depend on which characters this Python's Unicode has."""
    digest = 0
    for block in slices(len(words), 1 << 16):
        digest = zlib.crc32(spell(words[block].to_pylist()).encode(), digest)
    return digest


def corpus_digest(words: pa.Array, tokens: Tokens, spell: Callable[[object], str]) -> int:
    """The digest that a corpus would have, if its words were spelled so."""
    digest = words_digest(words, spell)
    for block in tokens.blocks():
        digest = zlib.crc32(block.data, digest)
    return digest


class CorpusFile:
    """An open corpus file. Kernels check no bounds, so what it holds is checked here."""

    def __init__(self, path: PathLike) -> None:
        self.stored = store.Stored(path, CORPUS_FILE)
        self.path = self.stored.path
        self.header = self.stored.header
        check = self.stored.check
        check_recipe(check, self.header)
        self._groups = self.stored.mapped("token", np.int32)
        size = self.header["n_words"]
        if self._groups[0].ndim != 1 or not 0 < size <= sum(map(len, self._groups)):
            raise self._inconsistent()
        self.words = check.column("word", self.stored.head("word", size), WORD_TYPES)
        self.counts = check.column("count", self.stored.head("count", size), [pa.int64()]).to_numpy()

    def _inconsistent(self) -> InputError:
        return InputError(f"{self.path} is damaged: its tokens, counts and sizes disagree; build it again")

    def tokens(self) -> TokenMap:
        return TokenMap(self._groups, self.header["longest_document"], self.header["digest"], self)

    def check_counts(self) -> None:
        """A checksum shows that a file is as it was written, but not that its writer was right."""
        found = np.zeros(len(self.counts) + 1, np.int64)  # The last entry, at index -1, counts END.
        longest = since_end = 0
        for block in self.tokens().blocks():
            if block.min() < END or block.max() >= len(self.counts):
                raise self._inconsistent()
            np.add.at(found, block, 1)
            lengths = np.diff(np.flatnonzero(block == END), prepend=-1 - since_end, append=len(block)) - 1
            longest = max(longest, lengths.max())
            since_end = lengths[-1]
        stated = [self.header[name] for name in ("n_tokens", "n_documents", "longest_document")]
        agrees = [found[:END].sum(), found[END], longest] == stated and np.array_equal(found[:END], self.counts)
        if since_end or not agrees or self.counts[-1] < 1 or (np.diff(self.counts) > 0).any():
            raise self._inconsistent()
        self.places()

    def places(self) -> Places:
        self.stored.check_unchanged()
        if not self.header["has_places"]:
            return Places()
        check = self.stored.check
        cell = check.column("places", self.stored.head("places", 1), [pa.large_binary()])[0]
        places = Places.from_bytes(cell.as_py(), check)
        total = self.header["n_documents"] + len(places.skipped)
        if self.header["n_skipped"] > len(places.skipped) or any(last >= total for last in places.skipped[-1:]):
            raise self._inconsistent()
        return places

    def content(self) -> bytes:
        self.stored.check_unchanged()
        return self.path.read_bytes()

    def close(self) -> None:
        """Drop every view of the map, which unmaps the file."""
        self._groups.clear()
        del self.stored
