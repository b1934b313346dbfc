"""Storing a corpus, on all threads. Words are numbered by frequency, which is known only at the end.

So the first pass numbers words in the order in which any thread first meets them, and each thread spills its tokens to
a file of its own. The second pass renumbers them into their places in the corpus's file.
"""

import bisect
import tempfile
import threading
import zlib
from array import array
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import recycled, slices
from .._base.checks import InputError, InputTypeError
from .._base.checksum import joined_crc
from .._base.destination import Destination
from .._base.notices import tracked
from .._base.pages import Deferred
from .._base.threads import ordered_map
from ..text.columns import bytes_of, strings_of
from ..text.encoding import MAX_TOKEN_BYTES, Encoded, empty_table
from ..text.recipe import Recipe
from . import tokens
from .places import Places
from .tokens import CORPUS_FILE, END, words_digest

if TYPE_CHECKING:
    from ..kernels.tokenising import StringTable

_FIRST_WORDS = 1 << 10


def _spellings(words: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """An integer is spelled by its eight bytes."""
    if words.type == pa.large_string():
        return bytes_of(words)
    spelled = np.frombuffer(words.to_numpy().tobytes(), np.uint8)
    return spelled, np.frombuffer(np.arange(0, len(spelled) + 1, 8, dtype=np.int64).tobytes(), np.int64)


class EmptySourceError(InputError):
    """The source has no tokens."""


class _WordNumbers:
    """The words so far, with their counts. Threads look words up freely, and take a lock only to add and count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._type: pa.DataType | None = None
        self._table_and_size = empty_table(_FIRST_WORDS, 8 * _FIRST_WORDS), 0  # They are replaced as one.
        self._counts = np.zeros(_FIRST_WORDS, np.int64)

    def _with_room(self, table: "StringTable", known: int, words: int, size: int) -> "StringTable":
        from ..kernels.tokenising import number_strings

        used = table.ends[known]
        if known + words < len(table.ends) and used + size <= len(table.spelled):
            return table
        larger = empty_table(2 * (known + words), 2 * int(used + size))
        spelled, ends = bytes_of(strings_of(table.spelled, table.ends[: known + 1]))
        number_strings(spelled, ends, larger, 0, True, np.full(known, -1, np.int32))
        self._counts = np.pad(self._counts[:known], (0, known + 2 * words))
        return larger

    def numbers(self, words: pa.Array) -> NDArray[np.int32]:
        from ..kernels.tokenising import number_strings

        spelled, ends = _spellings(words)
        numbers = np.full(len(words), -1, np.int32)
        number_strings(spelled, ends, *self._table_and_size, False, numbers)
        sizes = np.diff(ends)[numbers < 0]
        if sizes.max(initial=0) > MAX_TOKEN_BYTES:
            raise InputError(
                f"a token is over {MAX_TOKEN_BYTES:,} bytes long; remove it, or pass a tokenizer= that splits it"
            )
        with self._lock:
            if self._type not in (None, words.type):
                raise InputTypeError("tokens must be all strings or all integers, and this source has both")
            self._type = words.type
            table, known = self._table_and_size
            table = self._with_room(table, known, len(sizes), int(sizes.sum()))
            known = number_strings(spelled, ends, table, known, True, numbers)
            self._table_and_size = table, known
        if known > tokens.MAX_WORDS:
            raise InputError(f"the source has over {tokens.MAX_WORDS:,} distinct tokens; is it tokenised as you meant?")
        return numbers

    def count(self, numbers: NDArray[np.int32], counts: NDArray[np.int64]) -> None:
        from ..kernels.tokenising import add_counts

        with self._lock:
            add_counts(numbers, counts, self._counts)

    def ranked(self) -> tuple[pa.Array, NDArray[np.int64], NDArray[np.int32]]:
        """The words that occur and their counts, the most frequent first; and each number's rank, with END's last."""
        table, known = self._table_and_size
        counts = self._counts[:known]
        if self._type == pa.large_string():
            words = strings_of(table.spelled, table.ends[: known + 1], copies=False)
        else:
            words = pa.array(table.spelled[: 8 * known].view(np.int64))
        ranked = pc.sort_indices(pa.table([counts, words], ["n", "word"]), [("n", "descending"), ("word", "ascending")])
        order = ranked.to_numpy()[: np.count_nonzero(counts)]
        ranks = np.full(known + 1, END, np.int32)
        ranks[order] = np.arange(len(order))
        return words.take(order), counts[order], ranks


class _Extent(NamedTuple):
    """Some numbers in a spill file, from its `start`-th on. The file's readers share the `lock`."""

    file: Any
    lock: Any
    start: int
    size: int

    def read(self, skip: int, out: NDArray[np.int32]) -> None:
        with self.lock:
            self.file.seek(4 * (self.start + skip))
            if self.file.readinto(out.data) != out.nbytes:
                raise OSError("a temporary file of tokens was cut short; check its disk, and build the corpus again")


# A batch's tokens, its documents' lengths, and whether the last is unfinished.
Spilled: TypeAlias = tuple[_Extent, NDArray[np.int64], bool]
# Given what to do with each batch, on any thread, it yields the results in the batches' order.
Batches: TypeAlias = Callable[[Callable[[Encoded], Spilled]], Generator[Spilled, None, None]]


def of_jobs(jobs: Iterable[Any], encode: Callable[[Any], Encoded]) -> Batches:
    return lambda then: ordered_map(lambda job: then(encode(job)), jobs)


def of_encoded(batches: Iterable[Encoded]) -> Batches:
    return of_jobs(tracked(batches, "Reading", "tokens", size=lambda batch: len(batch.ids)), lambda batch: batch)


class _TokenSpills(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._of_thread: dict[int, tuple[IO[bytes], Any]] = {}
        self.words = _WordNumbers()

    def add(self, batch: Encoded) -> Spilled:
        """A spare END stands before the tokens, for an unfinished document to which the batch adds none."""
        from ..kernels.tokenising import renumber

        lengths = np.array(batch.lengths, np.int64)
        out = recycled(1 + len(batch.ids) + len(lengths), np.int32)
        out[0] = END
        size = 0
        if len(batch.ids):
            numbers = self.words.numbers(batch.words)
            counts = np.zeros(len(numbers), np.int64)
            finished = lengths[: len(lengths) - batch.unfinished]
            size = renumber(np.require(batch.ids, np.int32, ["C", "W"]), finished, numbers, counts, out[1:])
            self.words.count(numbers, counts)
        thread = threading.get_ident()
        if thread not in self._of_thread:
            # Windows lists even a temporary file, and in a source's folder only a hidden one is passed over.
            opened = self.enter_context(tempfile.TemporaryFile(dir=self._folder, prefix="."))  # noqa: SIM115
            self._of_thread[thread] = opened, threading.Lock()
        file, lock = self._of_thread[thread]
        file.write(out[: 1 + size].data)
        return _Extent(file, lock, file.tell() // 4 - size, size), lengths, batch.unfinished


def _in_order(batches: Iterable[Spilled], skipped: "array[int]") -> tuple[list[_Extent], int]:
    """The corpus's tokens, and its longest document's length. The numbers of empty documents are added to `skipped`."""
    runs = []
    documents = 0
    longest = 0
    carried = 0  # Tokens of a document that an earlier batch left unfinished.
    for run, lengths, unfinished in batches:
        if not len(lengths):
            continue
        lacks_end = carried and not lengths[0] and len(lengths) > unfinished
        runs.append(run._replace(start=run.start - 1, size=run.size + 1) if lacks_end else run)
        lengths[0] += carried
        carried = int(lengths[-1]) if unfinished else 0
        finished = lengths[: len(lengths) - unfinished]
        skipped.frombytes((documents + np.flatnonzero(finished == 0)).tobytes())
        documents += len(finished)
        longest = max(longest, int(finished.max(initial=0)))
    return runs, longest


def write(destination: Destination, batches: Batches, recipe: Callable[[], Recipe], places: Places) -> None:
    """The `recipe` and the `places` need be whole only once the batches are all read."""
    with _TokenSpills(destination.path.parent) as spills:
        skipped = array("q")
        with closing(batches(spills.add)) as spilled:
            runs, longest = _in_order(spilled, skipped)
        words, counts, ranks = spills.words.ranked()
        del spills.words
        if not len(words):
            raise EmptySourceError(
                "the source is empty: it has no tokens; check its content, and column= or tokenizer= if given"
            )
        places.skipped.extend(skipped)
        columns = {"word": words, "count": pa.array(counts), "places": pa.array([places.to_bytes()], pa.large_binary())}
        starts = [0, *accumulate(run.size for run in runs)]
        groups = [range(group.start, group.stop) for group in slices(starts[-1], tokens.GROUP_TOKENS)]
        sums = {}

        def ranked(group: range) -> NDArray[np.int32]:
            numbers = recycled(len(group), np.int32)
            for k in range(bisect.bisect(starts, group.start) - 1, bisect.bisect_left(starts, group.stop)):
                first = max(starts[k], group.start)
                runs[k].read(first - starts[k], numbers[first - group.start : starts[k + 1] - group.start])
            for block in slices(len(numbers), 1 << 16):  # `take` first widens all of its indices.
                part = numbers[block]
                ranks.take(part, out=part, mode="wrap")
            sums[group] = zlib.crc32(numbers.data)
            return numbers

        def header() -> dict[str, Any]:
            # The digest covers only the content, so a checkpoint recognises a corpus that was built again.
            digest = words_digest(words)
            for group in groups:
                digest = joined_crc(digest, sums[group], 4 * len(group))
            n_tokens = int(counts.sum())
            sizes = {"n_tokens": n_tokens, "n_documents": starts[-1] - n_tokens, "n_skipped": len(skipped)}
            facts = {"longest_document": longest, "digest": digest, "n_words": len(words), "has_places": True}
            return sizes | facts | recipe().to_json()

        parts = (
            {"token": Deferred(len(group), np.dtype(np.int32), partial(ranked, group))}
            | {name: values.slice(group.start, len(group)) for name, values in columns.items()}
            for group in groups
        )
        store.write(destination, CORPUS_FILE, header, parts)
