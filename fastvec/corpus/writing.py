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
from dataclasses import dataclass
from functools import partial, reduce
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
from .._base.pages import Deferred
from ..text.columns import bytes_of, strings_of
from ..text.encoding import MAX_TOKEN_BYTES, Encoded, empty_table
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


class _TokenSpill(NamedTuple):
    file: IO[bytes]
    lock: Any


class _Extent(NamedTuple):
    """Some numbers in a spill, from its `start`-th on. Without a spill it is one END."""

    spill: _TokenSpill | None
    start: int
    size: int

    def read(self, skip: int, out: NDArray[np.int32]) -> None:
        if self.spill is None:
            out.fill(END)
            return
        with self.spill.lock:
            self.spill.file.seek(4 * (self.start + skip))
            if self.spill.file.readinto(out.data) != out.nbytes:  # type: ignore[attr-defined]
                raise OSError("a temporary file of tokens was cut short; check its disk, and build the corpus again")


class Spilled(NamedTuple):
    """A batch in a spill, with its documents' `lengths`."""

    run: _Extent
    lengths: NDArray[Any]
    unfinished: bool


# Given what to do with each batch, on any thread, it yields the results in the batches' order.
Batches: TypeAlias = Callable[[Callable[[Encoded], Spilled]], Generator[Spilled, None, None]]


class _TokenSpills(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._of_thread: dict[int, _TokenSpill] = {}
        self.words = _WordNumbers()

    def _own(self) -> _TokenSpill:
        thread = threading.get_ident()
        if thread not in self._of_thread:
            # Windows lists even a temporary file, and in a source's folder only a hidden one is passed over.
            file = self.enter_context(tempfile.TemporaryFile(dir=self._folder, prefix="."))  # noqa: SIM115
            self._of_thread[thread] = _TokenSpill(file, threading.Lock())
        return self._of_thread[thread]

    def add(self, batch: Encoded) -> Spilled:
        from ..kernels.tokenising import renumber

        if not len(batch.ids):
            return Spilled(_Extent(None, 0, 0), batch.lengths, batch.unfinished)
        numbers = self.words.numbers(batch.words)
        finished = np.array(batch.lengths[: len(batch.lengths) - batch.unfinished], np.int64)
        counts = np.zeros(len(numbers), np.int64)
        out = recycled(len(batch.ids) + len(finished), np.int32)
        size = renumber(np.require(batch.ids, np.int32, ["C", "W"]), finished, numbers, counts, out)
        self.words.count(numbers, counts)
        spill = self._own()
        start = spill.file.tell() // 4
        spill.file.write(out[:size].data)
        return Spilled(_Extent(spill, start, size), batch.lengths, batch.unfinished)


@dataclass
class _Totals:
    n_tokens: int = 0
    n_documents: int = 0
    n_skipped: int = 0
    longest_document: int = 0


def _in_order(batches: Iterable[Spilled], skipped: "array[int]") -> tuple[list[_Extent], _Totals]:
    """The numbers of empty documents are added to `skipped`."""
    runs = []
    totals = _Totals()
    carried = 0  # Tokens of a document that an earlier batch left unfinished.
    for run, own, unfinished in batches:
        if not len(own):
            continue
        lengths = own.astype(np.int64)
        totals.n_tokens += int(lengths.sum())
        if carried and not lengths[0] and len(lengths) > unfinished:
            runs.append(_Extent(None, 0, 1))
        runs.append(run)
        lengths[0] += carried
        carried = int(lengths[-1]) if unfinished else 0
        lengths = lengths[: len(lengths) - unfinished]
        empty = np.flatnonzero(lengths == 0)
        skipped.frombytes((totals.n_documents + totals.n_skipped + empty).tobytes())
        totals.n_documents += len(lengths) - len(empty)
        totals.n_skipped += len(empty)
        totals.longest_document = max(totals.longest_document, int(lengths.max(initial=0)))
    if not totals.n_tokens:
        raise EmptySourceError(
            "the source is empty: it has no tokens; check its content, and column= or tokenizer= if given"
        )
    return runs, totals


def write(destination: Destination, batches: Batches, places: Callable[[], Places], header: Callable[[], Any]) -> None:
    """`places` and `header` are asked for once the batches are all read."""
    with _TokenSpills(destination.path.parent) as spills:
        skipped = array("q")
        with closing(batches(spills.add)) as spilled:
            runs, totals = _in_order(spilled, skipped)
        words, counts, ranks = spills.words.ranked()
        del spills.words
        own_places = places()
        own_places.skipped.extend(skipped)
        columns = {"word": words, "count": pa.array(counts)}
        columns["places"] = pa.array([own_places.to_bytes()], pa.large_binary())
        starts = [0, *accumulate(run.size for run in runs)]
        step = tokens.GROUP_TOKENS
        groups = [range(start, min(start + step, starts[-1])) for start in range(0, starts[-1], step)]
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

        def facts() -> dict[str, Any]:
            # It covers only the content, so a checkpoint recognises a corpus that was built again.
            digest = reduce(
                lambda crc, group: joined_crc(crc, sums[group], 4 * len(group)), groups, words_digest(words)
            )
            return dict(vars(totals) | {"digest": digest, "n_words": len(words), "has_places": True} | header())

        parts = (
            {"token": Deferred(len(group), np.dtype(np.int32), partial(ranked, group))}
            | {name: values.slice(group.start, len(group)) for name, values in columns.items()}
            for group in groups
        )
        store.write(destination, CORPUS_FILE, facts, parts)
