"""Writing the formats of word2vec, GloVe and TensorBoard's projector."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base import machine
from ..._base.atomic import replacing
from ..._base.parallel import ordered_map
from ...text.files import CODECS, compressed
from .contents import Contents

_BLOCK_VALUES = 1 << 19


def _spelled(contents: Contents, format: str, forbidden: str) -> pa.Array:
    words = contents.vocabulary.array.cast(pa.large_string())
    if len(bad := words.filter(pc.match_substring_regex(words, forbidden))):
        raise ValueError(f"the {format} format cannot hold the word {bad[0].as_py()!r}; rename it, or save as Parquet")
    return words


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _lines(*fields: pa.Array | pa.Scalar) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*fields, _text("\n"), _text(""))
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _numbers(rows: NDArray[np.float32], separator: str) -> pa.Array:
    """Each row as text. Arrow prints the fewest digits that give the same float32 back."""
    cells = pa.array(rows.ravel()).cast(pa.large_string())
    return pc.binary_join(
        pa.LargeListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], cells), _text(separator)
    )


def _parts(matrix: NDArray[np.float32]) -> Iterator[slice]:
    step = max(1, _BLOCK_VALUES // matrix.shape[1])
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def _write(draft: Path, path: Path, blocks: Iterable[bytes | pa.Buffer]) -> None:
    with ExitStack() as stack:
        stream = stack.enter_context(draft.open("wb"))
        if codec := CODECS.get(path.suffix.lower()):
            stream = stack.enter_context(compressed(stream, codec, "wb"))
        for block in blocks:
            stream.write(block)


def word2vec(contents: Contents, path: Path, format: str) -> None:
    """Also GloVe's format, which is word2vec's text without the header."""
    # Other tools end a word at its first space.
    words, matrix = _spelled(contents, format, r"^$|[ \n]|\t[-+.\d]"), contents.matrix

    def records(part: slice) -> bytes | pa.Buffer:
        if format == "word2vec-binary":
            pairs = zip(words[part].to_pylist(), matrix[part].astype("<f4"), strict=True)
            return b"".join(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in pairs)
        return _lines(words[part], _text(" "), _numbers(matrix[part], " "))

    if format == "glove" and matrix.shape[1] == 1 and words[0].as_py().isdigit() and matrix[0, 0].is_integer():
        raise ValueError("in the glove format this first row would read as a header; save as word2vec")
    header = b"" if format == "glove" else b"%d %d\n" % matrix.shape
    with replacing(path) as draft:
        _write(draft, path, chain([header], ordered_map(records, _parts(matrix), machine.cores())))


def projector(contents: Contents, path: Path) -> None:
    """The vectors go to `path`, and the words beside it: "a.tsv" has "a.metadata.tsv"."""
    words, matrix = _spelled(contents, "projector", r"^\s*$|[\t\n\r]"), contents.matrix
    rows = ordered_map(lambda part: _lines(_numbers(matrix[part], "\t")), _parts(matrix), machine.cores())
    labels = path.with_suffix(".metadata.tsv")
    with replacing(path) as vectors_draft, replacing(labels) as labels_draft:
        _write(vectors_draft, path, rows)
        _write(labels_draft, labels, [_lines(words)])
