"""Cutting UTF-8 text into documents, a block on each thread."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.threads import ThreadPool
from . import files
from .batches import LINE_END, Batch
from .columns import integers_of, strings_of

_TAIL_BYTES = 1 << 12
# A word goes on after a soft hyphen at a line's end. A byte-order mark is dropped, and an undecodable byte may be.
_UP_TO_LAST_GAP = re.compile(r".*[^\s\xad\ufeff\udc80-\udcff](?=\s)", re.DOTALL)
_UP_TO_LAST_WORD = re.compile(r".*[^\s\udc80-\udcff]", re.DOTALL)


class Cutting(NamedTuple):
    """What a document is. Lines are numbered from `first_line`, by counting `line_end`.

    With `keeps_empty`, blank lines at the end are documents where lines are, and so is a blank file where files are.
    """

    split: str
    errors: str = "strict"
    keeps_empty: bool = False
    first_line: int = 1
    line_end: str = "\n"


class _Cut(NamedTuple):
    """A block's documents, the lines that they start on, counted from 0, and how many line ends it has."""

    documents: pa.Array
    lines: NDArray[np.int64]
    line_ends: int
    is_last: bool


def _match_end(pattern: re.Pattern[str], block: Any) -> int:
    """Where a pattern that runs to the last of something ends in the bytes, or 0."""
    for size in (_TAIL_BYTES, len(block)):
        tail = bytes(block[-size:]).decode("utf-8", "surrogateescape")
        found = pattern.match(tail)
        if found:
            return len(block) - len(tail[found.end() :].encode("utf-8", "surrogateescape"))
    return 0


def _last_gap(block: bytes) -> int:
    """Where the last run of white space begins. A cut there divides no token, and no gap between paragraphs."""
    may_have_one = any(space in block for space in b" \n\r\t\v\f\xc2\xe2\xe3")
    return _match_end(_UP_TO_LAST_GAP, block) if may_have_one else 0


def _paragraphs(text: files.Bytes, feeds: NDArray[np.int64]) -> NDArray[np.int64]:
    """The offsets of paragraphs and of the gaps between them, in turn. A gap runs from line feed to line feed."""
    is_blank = np.zeros(len(feeds) + 1, bool)
    is_blank[1:-1] = pc.utf8_is_space(strings_of(text, feeds + 1, copies=False)).to_numpy(zero_copy_only=False)
    edges = feeds[np.flatnonzero(is_blank[1:] != is_blank[:-1])]
    edges[1::2] += 1
    return edges


def _cut(cutting: Cutting, block: files.Block) -> _Cut:
    text = files.as_clean_utf8(block, cutting.errors)
    is_empty = False
    if block.is_last:
        keeps_end = cutting.keeps_empty and (cutting.split == "file" or (cutting.split == "line" and len(text) > 0))
        end = len(text) - (bytes(text[-1:]) == b"\n") if keeps_end else _match_end(_UP_TO_LAST_WORD, text)
        is_empty = block.is_first and not (end or keeps_end)
        text = text[:end]
    (feeds,) = (text == ord("\n")).nonzero()
    line_ends = feeds if cutting.line_end == "\n" else np.flatnonzero(text == ord(cutting.line_end))
    if not len(feeds):
        offsets = np.array([0] if is_empty else [0, len(text)], np.int64)
        return _Cut(strings_of(text, offsets, copies=False), offsets[:1], len(line_ends), block.is_last)
    if cutting.split == "paragraph":
        edges = _paragraphs(text, feeds)
    else:
        edges = feeds.repeat(2 if cutting.split == "line" else 0)
        edges[1::2] += 1
    offsets = np.concatenate([[0], edges, [len(text)]], dtype=np.int64)
    documents = strings_of(text, offsets, copies=False)
    if len(edges):
        documents = documents.take(integers_of(np.arange(0, len(offsets), 2)))
    starts = offsets[: 1 if cutting.split == "line" else None : 2]
    return _Cut(documents, line_ends.searchsorted(starts), len(line_ends), block.is_last)


def in_pieces(name: str, blocks: Iterable[bytes], cutting: Cutting, pool: ThreadPool) -> Iterator[Batch]:
    """The documents. A long one is passed on as it is read, so its length does not matter."""
    line = cutting.first_line
    opened_on = line
    whole_words = files.recut(name, blocks, _last_gap, "a run of text without a space")
    try:
        for cut in pool.imap(partial(_cut, cutting), whole_words, 1, files.Block.is_small):
            lines = cut.lines + line
            lines[0] = opened_on
            line += cut.line_ends
            opened_on = line if cutting.split == "line" else int(lines[-1])
            if len(cut.documents):
                yield Batch(cut.documents, not cut.is_last, lines)
    except UnicodeDecodeError as error:
        raise files.undecodable(name, line, error, "utf-8", cutting.errors) from None


def with_plain_spaces(text: str) -> str:
    """Without `LINE_END`, since a user's tokeniser or pattern may tell one kind of space from another."""
    return text.replace(LINE_END + "\n", "\n").replace("\xad" + LINE_END, "\xad\n").replace(LINE_END, " ")


def without_line_marks(batch: Batch) -> Batch:
    texts = list(map(with_plain_spaces, batch.documents.to_pylist()))
    return batch._replace(documents=pa.array(texts, pa.large_string()))


def whole(name: str, batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same documents, with the pieces of each put together."""
    held: list[str] = []
    size = 0
    for batch in batches:
        documents = batch.documents
        first = 1 if held else 0
        stop = len(documents) - batch.unfinished
        if held:
            held.append(documents[0].as_py())
            size += len(held[-1])
            files.check_length(name, size, "a document, which is needed whole,")
            if not stop:
                continue
            yield Batch(pa.array(["".join(held)], pa.large_string()), lines=batch.lines[:1])
        if first < stop:
            lines = batch.lines[first:stop] if len(batch.lines) > 1 else [batch.lines[0] + first]
            yield Batch(documents[first:stop], lines=lines)
        held = [documents[-1].as_py()] if batch.unfinished else []
        size = sum(map(len, held))


def from_first_word(blocks: Iterator[str], line_end: str) -> tuple[Iterator[str], int]:
    """The text without the white space at its start, and the line on which it then begins."""
    line = 1
    for block in blocks:
        rest = block.lstrip()
        line += block.count(line_end, 0, len(block) - len(rest))
        if rest:
            return chain([rest], blocks), line
    return blocks, line
