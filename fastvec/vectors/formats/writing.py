"""Writing the formats of word2vec, GloVe and TensorBoard's projector, compressed if the file's name says so."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base.arrays import row_slices
from ..._base.checks import InputError
from ..._base.destination import Destination
from ..._base.notices import tracked
from ..._base.parallel import ordered_map
from ..._base.threads import thread_count
from ...text.files import CODECS, compressing
from ..space import Space
from .words import spelled

_FEWEST_VALUES, _MOST_VALUES = 1 << 12, 1 << 17  # These bound one job's size. Below the first, overhead dominates.
_POOL = pa.system_memory_pool()  # Arrow's own allocator sets aside several megabytes for each thread.


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _lines(*fields: pa.Array | pa.Scalar) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*fields, _text("\n"), _text(""), memory_pool=_POOL)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _numbers(rows: NDArray[np.float32], separator: str) -> pa.Array:
    """Each row as text. Arrow prints the fewest digits that give the same float32 back."""
    cells = pc.cast(pa.array(rows.ravel()), pa.large_string(), memory_pool=_POOL)
    lists = pa.LargeListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], cells)
    return pc.binary_join(lists, _text(separator), memory_pool=_POOL)


def _in_parallel(function: Callable[[slice], Any], matrix: NDArray[np.float32]) -> Iterator[Any]:
    """Map over slices of rows. Formatting a value takes 15 times its size, so few rows are in hand at once."""
    in_hand = max(matrix.size // 256, _FEWEST_VALUES)
    threads = min(thread_count(), in_hand // _FEWEST_VALUES)
    return ordered_map(function, row_slices(matrix, min(in_hand // threads, _MOST_VALUES)), threads)


def _write(draft: Path, path: Destination, blocks: Iterable[bytes | pa.Buffer]) -> None:
    codec = CODECS.get(Path(path).suffix.lower())
    with draft.open("wb") as file, compressing(file, codec) if codec else file as stream:
        for block in blocks:
            stream.write(block)


def write_file(destination: Destination, blocks: Iterable[bytes | pa.Buffer]) -> None:
    """Write a whole file or none, compressed if its name says so."""
    with destination.draft() as draft:
        _write(draft, destination, tracked(blocks, "Saving", "bytes"))


def word2vec(space: Space, format: str) -> Iterator[bytes | pa.Buffer]:
    """The file, piece by piece. GloVe's format is word2vec's text without the header."""
    # Other tools end a word at its first space.
    words, matrix = spelled(space.vocabulary, format, r"^$|[ \n]|\t[-+.\d]"), space.matrix[:]

    def records(part: slice) -> bytes | pa.Buffer:
        if format == "word2vec-binary":
            pairs = zip(words[part].to_pylist(), matrix[part].astype("<f4"), strict=True)
            return b"".join(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in pairs)
        return _lines(words[part], _text(" "), _numbers(matrix[part], " "))

    if format == "glove" and matrix.shape[1] == 1 and words[0].as_py().isdigit() and matrix[0, 0].is_integer():
        raise InputError("in the glove format this first row would read as a header; save as word2vec")
    return chain([b"" if format == "glove" else b"%d %d\n" % matrix.shape], _in_parallel(records, matrix))


def projector_words(path: Path) -> Path:
    """The projector keeps its words beside its vectors: "a.tsv" has "a.metadata.tsv"."""
    return path.with_suffix(".metadata.tsv")


def projector(space: Space, path: Destination) -> None:
    words, matrix = spelled(space.vocabulary, "projector", r"^\s*$|[\t\n\r]"), space.matrix[:]
    rows = _in_parallel(lambda part: _lines(_numbers(matrix[part], "\t")), matrix)
    labels = path.sibling(projector_words(Path(path)))
    with path.draft() as vectors_draft, labels.draft() as labels_draft:
        _write(vectors_draft, path, rows)
        _write(labels_draft, labels, _in_parallel(lambda part: _lines(words[part]), matrix))
