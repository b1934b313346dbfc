"""Documents on their way from a source to the tokeniser."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import files

Lines: TypeAlias = Sequence[int] | NDArray[np.int64]

# Where a reader makes paragraphs of its own, this marks the file's line ends, which are counted but end no paragraph.
LINE_END = "\v"
# The rules of reading. Revision 1 knew tables and HTML by their endings, took all else as text, and detected nothing.
# Up to revision 2, a table's blank lines and repeated headers were rows, no spelling of an item stood for another or
# for a missing one, and HTML, XML and subtitles were read more roughly.
REVISION = 3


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
    format: str | None = None  # Corpora of format 2 did not record it.
    is_book: bool = False  # Whether Project Gutenberg's notices were left out.
    revision: int = REVISION


IN_MEMORY = Origin(has_rows=True)


class Batch(NamedTuple):
    """Documents, as strings or as lists of tokens. If `unfinished`, the last one goes on in the next batch.

    `lines` has the line on which each of the first documents starts. Any others take one line each.
    """

    documents: Any  # An Arrow array or a list.
    unfinished: bool = False
    lines: Lines = ()
    origin: Origin = IN_MEMORY
    columns: tuple[list[Any], ...] = ()  # The cells of `Reading.other_columns`.
    written: Any = None  # The texts as they stood, if markup was taken out of any.

    @property
    def size(self) -> int:
        """About how many bytes, characters or tokens it has."""
        documents = self.documents
        return len(documents) + (sum(map(len, documents)) if isinstance(documents, list) else int(documents.nbytes))

    def shared_by(self, parts: Iterable[Any]) -> Iterator["Batch"]:
        """A batch for each of the consecutive runs of documents that take the place of this one's."""
        start = 0
        for documents in parts:
            own = slice(start, start + len(documents))
            yield Batch(documents, False, self.lines[own], self.origin, tuple(cells[own] for cells in self.columns))
            start = own.stop


class Kept(NamedTuple):
    """Batches that were read from a source, with what was chosen on the way. They serve as a source again."""

    batches: Sequence[Batch]
    choices: tuple[str, ...] = ()


class Cited(NamedTuple):
    """A source that is one file, to be read as it was for the corpus that recorded this origin."""

    file: files.File
    origin: Origin


class Rows(NamedTuple):
    """Consecutive rows, as the cells of each wanted column and, in a text file, the line on which each row starts."""

    columns: list[Any]
    lines: Lines = ()
    origin: Origin = IN_MEMORY


def holds_texts(documents: Any) -> bool:
    return isinstance(documents[0], str) if isinstance(documents, list) else documents.type == pa.large_string()


def listed(documents: Any) -> list[Any]:
    """As Python's own strings or lists, with an empty one for a missing cell."""
    if isinstance(documents, list):
        return documents
    if holds_texts(documents):
        return [text or "" for text in documents.to_pylist()]
    return [tokens or [] for tokens in documents.to_pylist()]


def merged(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Only the documents, with small arrays joined, since tokenising a batch has a fixed cost."""
    held: list[pa.Array] = []
    size = 0
    for batch in batches:
        documents = batch.documents
        own = files.BLOCK_BYTES if isinstance(documents, list) else documents.get_total_buffer_size()
        stands_alone = own >= files.BLOCK_BYTES // 2
        if held and (stands_alone or documents.type != held[0].type):
            yield Batch(pa.concat_arrays(held))
            held = []
            size = 0
        if stands_alone:
            yield Batch(documents, batch.unfinished)
            continue
        held.append(documents)
        size += 256 + own
        if batch.unfinished or size >= files.BLOCK_BYTES // 2:
            yield Batch(pa.concat_arrays(held), batch.unfinished)
            held = []
            size = 0
    if held:
        yield Batch(pa.concat_arrays(held))
