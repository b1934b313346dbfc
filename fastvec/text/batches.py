"""Documents on their way from a source to the tokeniser."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from . import files


class Origin(NamedTuple):
    """Where a run of documents comes from: enough to cite it, and to read it again."""

    name: str | None = None
    has_rows: bool = False
    path: str | None = None  # Absolute, unlike the name. None if there is no file to go back to.
    member: int = 0  # Which of an archive's files.
    split: str = "line"
    encoding: str | None = None
    skip: int = 0  # How many of the file's documents come before the run.
    is_html: bool = False


IN_MEMORY = Origin(has_rows=True)


class Batch(NamedTuple):
    """Documents, as strings or as lists of tokens. If `unfinished`, the last one goes on in the next batch.

    `lines` has the line on which each of the first documents starts. Any others take one line each.
    """

    documents: pa.Array
    unfinished: bool = False
    lines: Sequence[int] = ()
    origin: Origin = IN_MEMORY


def merged(batches: Iterable[Batch]) -> Iterator[Batch]:
    """The same documents with small batches joined, since tokenising a batch has a fixed cost. Origins are dropped."""
    held: list[pa.Array] = []
    size = 0
    for batch in batches:
        if held and batch.documents.type != held[0].type:
            yield Batch(pa.concat_arrays(held))
            held, size = [], 0
        held.append(batch.documents)
        size += 256 + batch.documents.nbytes
        if batch.unfinished or size >= files.BLOCK_BYTES // 2:
            yield Batch(pa.concat_arrays(held) if len(held) > 1 else held[0], batch.unfinished)
            held, size = [], 0
    if held:
        yield Batch(pa.concat_arrays(held))
