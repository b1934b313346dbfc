"""Columns of a CSV, Parquet or Arrow table."""

import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from .. import cells, files, layout
from ..batches import Rows
from .content import Content

_QUOTED_ROWS = re.compile(r'(?P<header>".*")\n(?P<row>"[^"\n]*"(?P<mark>[ ,;\t]).*)')
_ESCAPE = re.compile(r'\\(["\\])')


def gathered(found: Iterator[tuple[int, int, list[object]]] | Iterator[tuple[int, int, list[str]]]) -> Iterator[Rows]:
    """Rows, each with its line and its length, gathered into columns a block at a time."""
    while True:
        rows: list[object] = []
        starts, size = [], 0
        for line, length, row in found:
            starts.append(line)
            rows += row
            if (size := size + 32 + length) >= files.BLOCK_BYTES:
                break
        if not starts:
            return
        width = len(rows) // len(starts)
        yield Rows([rows[k::width] for k in range(width)], starts)


def _separated(content: Content, columns: Sequence[str | None], separators: str) -> Iterator[Rows]:
    lines = files.lines(content.name, content)
    # R's write.table quotes each name, and leaves the column of the rows' names out of the header.
    if (top := _QUOTED_ROWS.match(content.head[: 1 << 16])) and not top["row"].endswith(mark := top["mark"]):
        names, row = (layout.cells(_ESCAPE.sub("", line), mark) for line in top.group("header", "row"))
        if len(row) == len(names) + 1:
            lines, separators = chain([f'""{mark}{next(lines)}'], lines), mark
    # Spark and R put a backslash before a quotation mark inside a cell, where the standard doubles the mark.
    if '\\"' in content.head and re.search(rf'[\n{separators[0]}]"[^"]*\\"[^",;|\t\n]', content.head):
        lines = (_ESCAPE.sub(lambda found: found[1].replace('"', '""'), line) for line in lines)
    return gathered(layout.under_header(content.name, lines, separators, columns))


def comma_separated(content: Content, columns: Sequence[str | None]) -> Iterator[Rows]:
    return _separated(content, columns, ",;\t|")


def tab_separated(content: Content, columns: Sequence[str | None]) -> Iterator[Rows]:
    return _separated(content, columns, "\t,;|")


def has_a_list_a_line(content: Content) -> bool:
    return bool(cells.OPENS_LIST.match(content.head)) and cells.are_lists(content.top_lines())


def by_line(content: Content, columns: Sequence[str | None]) -> Iterator[Rows]:
    """A table with no header, whose one column is its lines."""
    numbered = enumerate(files.lines(content.name, content), 1)
    return gathered((number, len(line), [line.removesuffix("\n")]) for number, line in numbered)


class _Clipped(io.RawIOBase):
    """Arrow asks for as many bytes as a file claims to have, and Python's `read` would allocate them all first."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._size = stream.seek(0, io.SEEK_END)
        stream.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        return self._stream.read(min(size, self._size))

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._stream.seek(offset, whence)


def columnar(content: Content, columns: Sequence[str | None]) -> Iterator[Rows]:
    if (file := content.file) is None:
        raise TypeError(f"{content.name} was opened as text, and Parquet and Arrow are binary; pass its path")
    with ExitStack() as stack:
        stream = file.stream
        if not isinstance(stream, io.BufferedReader) or not stream.seekable():  # These formats are read from the end.
            stream = stack.enter_context(tempfile.TemporaryFile())
            stream.writelines(file.blocks())
            stream.seek(0)
        magic = stream.read(4)
        source = pa.PythonFile(_Clipped(stream), "r")
        try:
            if magic == b"PAR1":
                parquet = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
                if b"fastvec" in (parquet.metadata.metadata or {}):
                    raise ValueError(f"{file.name} was stored by fastvec and is not text; leave it out of the source")
                names = parquet.schema_arrow.names
                wanted = [names[place] for place in layout.find_columns(file.name, names, columns)]
                batches = parquet.iter_batches(4096, columns=sorted(set(wanted)), use_threads=False)
            else:
                reader = pa.ipc.open_file(source) if magic == b"ARRO" else pa.ipc.open_stream(source)
                wanted = layout.find_columns(file.name, reader.schema.names, columns)
                batches = map(reader.get_batch, range(reader.num_record_batches)) if magic == b"ARRO" else reader
            for batch in batches:
                chosen = batch.select(wanted)
                chosen.validate(full=True)  # Arrow's readers trust offsets and indices, and so do its kernels and ours.
                yield Rows(chosen.columns)
        except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
            raise ValueError(
                f"{file.name} is truncated, damaged or not what its name says ({error}); restore it or write it again"
            ) from error
