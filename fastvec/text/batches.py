"""Documents on their way from a source to the tokeniser."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from . import files
from .columns import to_arrow

# Where a reader makes paragraphs of its own, this marks the file's line ends, which are counted but end no paragraph.
LINE_END = "\v"
# Corpora of format 2 and checkpoints of format 3 were read so: tables and HTML by their endings, and all else as text.
BY_ENDING = "by ending"


class Origin(NamedTuple):
    """Where a run of documents comes from: enough to cite it, and to read it again."""

    name: str | None = None
    has_rows: bool = False
    path: str | None = None  # Absolute, unlike the name. None if there is no file to go back to.
    member: int = 0  # Which of an archive's files.
    split: str = "line"
    encoding: str | None = None
    skip: int = 0  # How many of the file's documents come before the run.
    has_line_marks: bool = False  # Whether `LINE_END`, and not the line feed, stands for the file's line ends.
    format: str = BY_ENDING
    is_book: bool = False  # Whether Project Gutenberg's notices were left out.


IN_MEMORY = Origin(has_rows=True)


class Batch(NamedTuple):
    """Documents, as strings or as lists of tokens. If `unfinished`, the last one goes on in the next batch.

    `lines` has the line on which each of the first documents starts. Any others take one line each.
    """

    documents: Any  # An Arrow array or, until a corpus needs one, a list.
    unfinished: bool = False
    lines: Sequence[int] = ()
    origin: Origin = IN_MEMORY


class Kept(NamedTuple):
    """Batches that were read from a source, with what was chosen on the way. They serve as a source again."""

    batches: Iterable[Batch]
    choices: tuple[str, ...] = ()


class Rows(NamedTuple):
    """Consecutive rows, as the cells of each wanted column and, in a text file, the line on which each row starts."""

    columns: list[Any]
    lines: Sequence[int] = ()


def holds_texts(documents: Any) -> bool:
    return isinstance(documents[0], str) if isinstance(documents, list) else documents.type == pa.large_string()


def listed(documents: Any) -> list[Any]:
    """As Python's own strings or lists, with an empty one for a missing cell."""
    if isinstance(documents, list):
        return documents
    return [document or ("" if holds_texts(documents) else []) for document in documents.to_pylist()]


def merged(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same documents with small arrays joined, since tokenising a batch has a fixed cost. Origins are dropped."""
    held: list[pa.Array] = []
    size = 0
    for batch in batches:
        is_list = isinstance(batch.documents, list)
        if held and (is_list or batch.documents.type != held[0].type):
            yield Batch(pa.concat_arrays(held))
            held, size = [], 0
        if is_list:
            yield batch
            continue
        held.append(batch.documents)
        size += 256 + batch.documents.get_total_buffer_size()
        if batch.unfinished or size >= files.BLOCK_BYTES // 2:
            yield Batch(pa.concat_arrays(held) if len(held) > 1 else held[0], batch.unfinished)
            held, size = [], 0
    if held:
        yield Batch(pa.concat_arrays(held))


def _texts_in_arrow(batch: Batch) -> Batch:
    """Texts with half of a character in them stay in Python, since Arrow has no room for those."""
    if isinstance(batch.documents, list) and holds_texts(batch.documents):
        with suppress(ValueError):
            return Batch(to_arrow(batch.documents))
    return batch


def sized_up(batches: Iterable[Batch], little: int) -> tuple[Iterable[Batch], bool]:
    """The batches, and whether they hold over `little` characters or tokens. If so, they come ready for kernels."""
    first, size, rest = [], 0, iter(batches)
    for batch in rest:
        first.append(batch)
        documents = batch.documents
        size += len(documents) + (sum(map(len, documents)) if isinstance(documents, list) else documents.nbytes)
        if size > little:
            return merged(map(_texts_in_arrow, chain(first, rest))), True
    return first, False
