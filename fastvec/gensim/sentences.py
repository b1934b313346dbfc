"""Turning gensim's sentences into jobs of word numbers, and keeping those of a corpus that cannot change."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, count, islice, repeat
from operator import is_, mul
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
from gensim import utils
from gensim.models.doc2vec import Doc2Vec, TaggedBrownCorpus, TaggedLineDocument
from gensim.models.word2vec import BrownCorpus, LineSentence, PathLineSentences, Text8Corpus
from numpy.typing import NDArray

from .._base.arrays import slices
from ..corpus.tokens import END

Sentences = Iterable[Any]
Numbering = Callable[[Iterable[Hashable]], Iterable[int]]

LONGEST_PIECE = 10_000  # A longer sentence is cut up, as gensim's own readers do it.
_IN_MEMORY_BYTES = 1 << 28  # A longer recording moves to a temporary file.
_UNKNOWN = 2**31 - 1  # Past any vocabulary, even one from which keys were deleted, so that subsampling drops it.


class LineFile:
    """A `corpus_file` as gensim's kernels read it: bytes, split at ASCII white space alone."""

    def __init__(self, path: Any) -> None:
        self.path = path

    def __iter__(self) -> Iterator[list[str]]:
        with utils.open(self.path, "rb") as file:
            for line in filter(None, map(bytes.split, file)):
                words = b" ".join(line).decode(errors="surrogateescape").split(" ")
                yield from (words[piece] for piece in slices(len(words), LONGEST_PIECE))


_READERS = (LineFile, LineSentence, PathLineSentences, Text8Corpus, BrownCorpus, TaggedLineDocument, TaggedBrownCorpus)


class Job(NamedTuple):
    """`ids` has `words` word numbers, and END after each sentence. A sentence in pieces counts with its last one.

    In Doc2Vec, `tags` has the numbers of each sentence's tags, and END after them. `pairs` is how many times a
    tag meets a word.
    """

    ids: NDArray[np.int32]
    sentences: int
    words: int
    tags: NDArray[np.int32] | None
    pairs: int


def by_vocabulary(rows: Mapping[Hashable, int]) -> Numbering:
    return lambda words: map(rows.get, words, repeat(_UNKNOWN))


def tagging_of(model: Any) -> Numbering | None:
    """The rows of a Doc2Vec's tags. An integer needs no key to have one."""
    return (lambda tags: map(model.dv.get_index, tags, repeat(_UNKNOWN))) if isinstance(model, Doc2Vec) else None


def _numbered(sentences: list[Any], numbering: Numbering) -> NDArray[np.int32]:
    ends = np.fromiter(map(len, sentences), np.int64, len(sentences)).cumsum()
    return np.insert(np.fromiter(numbering(chain.from_iterable(sentences)), np.int32, ends[-1]), ends, END)


def jobs_of(sentences: Sentences, numbering: Numbering, size: int, tagging: Numbering | None = None) -> Iterator[Job]:
    """Whole sentences of up to `size` words in all, or one longer sentence: the jobs that gensim would make.

    With `tagging` they are documents, which have `words` and `tags`.
    """

    def job(held: list[Any], tags: list[Any], whole: int) -> Job:
        ids = _numbered(held, numbering)
        pairs = sum(map(mul, map(len, held), map(len, tags)))
        return Job(ids, whole, len(ids) - len(held), _numbered(tags, tagging) if tagging else None, pairs)

    held: list[Any] = []
    tags: list[Any] = []
    words = 0
    longest = max(size, LONGEST_PIECE)
    for item in sentences:
        sentence = item.words if tagging else item
        length = len(sentence)
        if held and words + length > size:
            yield job(held, tags, len(held))
            held = []
            tags = []
            words = 0
        if length <= longest:
            held.append(sentence)
            words += length
            if tagging:
                tags.append(list(item.tags))
            continue
        rest = iter(sentence)
        own = [list(item.tags)] if tagging else []
        for left in range(length, 0, -longest):
            yield job([list(islice(rest, longest))], own, int(left <= longest))
    if held:
        yield job(held, tags, len(held))


def _makeup(sentences: Sentences) -> Iterable[object] | None:
    """The objects that decide what a corpus yields, or None if it may yield something new on each pass."""
    method = getattr(type(sentences), "__iter__", None)
    if method in (list.__iter__, tuple.__iter__):
        return sentences
    return [method, *vars(sentences).values()] if any(method is kind.__iter__ for kind in _READERS) else None


def _fingerprint(sentences: Sentences, tagging: Numbering | None) -> int:
    """It changes with an edit inside a list's sentence, or to a reader's file."""
    if isinstance(sentences, list | tuple):
        parts = (part for each in sentences for part in (each.words, tagging(each.tags))) if tagging else sentences
        return hash(tuple(map(hash, map(tuple, parts))))
    names = chain.from_iterable(part if isinstance(part, list) else [part] for part in vars(sentences).values())
    paths = (Path(name) for name in names if isinstance(name, str | os.PathLike))
    return hash(tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.exists()))


def is_repeatable(sentences: Sentences) -> bool:
    return _makeup(sentences) is not None


class Recording:
    """One pass over a repeatable corpus, which can be played again. Close it after use.

    Words are numbered by `vocabulary`. Without one they are counted too, and `renumber` must supply it later.
    A corpus `is_exposed` if a user's code may run before it is played.
    """

    def __init__(
        self,
        sentences: Sentences,
        size: int,
        vocabulary: Mapping[Hashable, int] | None,
        is_exposed: bool,
        tagging: Numbering | None,
    ) -> None:
        self._makeup = list(_makeup(sentences) or ())
        self._tagging = tagging
        self._fingerprint = _fingerprint(sentences, tagging) if is_exposed else None
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._seen: dict[Hashable, int] = defaultdict(count().__next__)
        self._vocabulary_size = len(vocabulary or ())
        self._jobs: list[tuple[int, tuple[Any, ...]]] = []  # Each one's bytes, and its fields after `ids`.
        self.sentences = self.words = 0
        numbering = by_vocabulary(vocabulary) if vocabulary else partial(map, self._seen.__getitem__)
        for job in jobs_of(sentences, numbering, size, tagging):
            self._jobs.append((self._file.write(job.ids.data), job[1:]))
            self.sentences += job.sentences
            self.words += job.words

    def __iter__(self) -> Iterator[Job]:
        self._file.seek(0)
        for size, fields in self._jobs:
            yield Job(np.frombuffer(self._file.read(size), np.int32), *fields)

    def counts(self) -> dict[Hashable, int]:
        """In order of first sight, by which gensim breaks ties."""
        counts = np.zeros(len(self._seen) + 1, np.int64)  # The last entry, at index -1, is for END.
        for job in self:
            np.add.at(counts, job.ids, 1)
        return defaultdict(int, zip(self._seen, counts.tolist(), strict=False))

    def renumber(self, vocabulary: Mapping[Hashable, int]) -> None:
        if self._seen:
            rows = np.array([*by_vocabulary(vocabulary)(self._seen), END], np.int32)
            for job in self:
                self._file.seek(-job.ids.nbytes, os.SEEK_CUR)
                self._file.write(rows.take(job.ids).data)
            self._vocabulary_size = len(vocabulary)
            self._seen.clear()

    def stands_for(self, sentences: Sentences, vocabulary: Mapping[Hashable, int], is_exposed: bool) -> bool:
        """False for another corpus, and once a callback has changed it or added words."""
        now = _makeup(sentences)
        if now is None or len(vocabulary) != self._vocabulary_size:
            return False
        if is_exposed and self._fingerprint != _fingerprint(sentences, self._tagging):
            return False
        now = list(now)
        return len(now) == len(self._makeup) and all(map(is_, now, self._makeup))

    def close(self) -> None:
        self._file.close()
