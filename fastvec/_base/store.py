"""The container of everything that fastvec stores.

A stored file is plain Parquet. It holds a table, named arrays of any shape, a JSON header and a checksum. The header's
`kind` says what the file is, and so who reads it. Numbers are stored raw and aligned, so they can be mapped.
"""

import json
import math
import mmap
import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import DTypeLike, NDArray

from . import machine
from .atomic import PathLike, replacing
from .notices import warn
from .pages import Column, PageWriter
from .parallel import ordered_map

MAX_HEADER_BYTES = 90_000_000  # Other Parquet readers stop at 100 MB.
PAGE_BYTES = 2**31 - 2**10  # The most that Parquet allows. A matrix that fits is one page, and can be mapped.
GROUP_BYTES = 1 << 26  # A larger one is written in row groups of this size.
_ROW_OVERHEAD = 8  # At most this many bytes of a page go with each row, besides its values.

_SEAL = b"fastvec-crc32:"  # Eight hexadecimal digits follow it in the footer.
_CHECKSUM_BLOCK = 1 << 23
_READ_BYTES, _CHECKSUM_THREADS = 1 << 18, 4  # The threads share one file position, so more would only wait.

Header: TypeAlias = dict[str, Any]


class Kind(NamedTuple):
    """One kind of stored file, with a format version of its own.

    `upgrades[k]` turns a header of version k + 1 into one of version k + 2, so a reader meets only the newest form.
    To change a format, add an upgrade whose header tells the reader what an older file lacks.
    """

    name: str
    upgrades: tuple[Callable[[Header], Header], ...] = ()

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def stamped(self, header: Mapping[str, Any]) -> Header:
        return {**header, "kind": self.name, "format_version": self.version}

    def upgraded(self, header: Header, source: object) -> Header:
        """A header of any version in the newest form. `source` is what an error calls its owner."""
        if (version := header["format_version"]) > self.version:
            raise ValueError(
                f"{source} has format version {version} and this fastvec reads up to {self.version}; upgrade fastvec"
            )
        for upgrade in self.upgrades[version - 1 :]:
            header = upgrade(header)
        return header


class Contents(NamedTuple):
    """All that a stored file holds. An object that fits in memory turns into this to be saved, and to be pickled."""

    kind: Kind
    header: Header
    table: Mapping[str, Column]
    arrays: Mapping[str, NDArray[Any]]

    def arrays_in(self, group: str) -> dict[str, NDArray[Any]]:
        """The arrays whose names begin with `group` and a dot, by the rest of their names."""
        prefix = f"{group}."
        return {name.removeprefix(prefix): array for name, array in self.arrays.items() if name.startswith(prefix)}

    def save(self, path: PathLike) -> None:
        write(path, self.kind, lambda: self.header, [self.table], self.arrays)


class _Span(NamedTuple):
    """Values that lie side by side in a file."""

    offset: int
    length: int


def _checksum(file: BinaryIO, content: mmap.mmap) -> tuple[int, bytes]:
    """Where the checksum's digits stand, and what they should be: a CRC of the CRCs of all other bytes' blocks.

    The bytes are read from the file, because pages that are read through a memory map count as the process's memory.
    """
    place, turn = content.rfind(_SEAL) + len(_SEAL), threading.Lock()

    def crc(block: tuple[int, int]) -> int:
        value = 0
        for start in range(*block, _READ_BYTES):
            with turn:
                file.seek(start)
                piece = file.read(min(_READ_BYTES, block[1] - start))
            value = zlib.crc32(piece, value)
        return value

    blocks = [(start, min(start + _CHECKSUM_BLOCK, place)) for start in range(0, place, _CHECKSUM_BLOCK)]
    sums = list(ordered_map(crc, [*blocks, (place + 8, len(content))], min(machine.cores(), _CHECKSUM_THREADS)))
    return place, b"%08x" % zlib.crc32(np.array(sums, "<u4").tobytes())


def _row_groups(table: Mapping[str, Column]) -> Iterator[Mapping[str, Column]]:
    """A table as one row group, or as several if a column would outgrow a page."""
    rows = max(map(len, table.values()))
    size = max(column.nbytes for column in table.values()) + _ROW_OVERHEAD * rows
    if size > PAGE_BYTES and rows > 1:
        step = max(1, rows * GROUP_BYTES // size)
        for start in range(0, rows, step):
            yield from _row_groups({name: column[start : start + step] for name, column in table.items()})
    elif rows:
        yield table


def write(
    path: PathLike,
    kind: Kind,
    header: Callable[[], Mapping[str, Any]],
    parts: Iterable[Mapping[str, Column]],
    arrays: Mapping[str, NDArray[Any]] | None = None,
) -> None:
    """Store a table that comes in `parts`, each of which has the next rows of every column.

    `header` is called after the last part, so it may give their totals. The old file stays until the new one is whole.
    """
    with replacing(path) as draft, draft.open("wb+") as file:
        writer = PageWriter(file)
        for part in parts:
            for group in _row_groups(part):
                writer.add_group(group)
        places = {
            name: {"offset": writer.add_array(array), "dtype": array.dtype.str, "shape": array.shape}
            for name, array in (arrays or {}).items()
        }
        text = json.dumps(kind.stamped(header()) | {"arrays": places})
        if len(text) > MAX_HEADER_BYTES:
            raise ValueError(
                f"the phrases, stop words and file names exceed {MAX_HEADER_BYTES:,} bytes; use fewer of them"
            )
        writer.finish({"fastvec": text, "fastvec.checksum": _SEAL.decode() + "0" * 8})
        file.flush()
        with mmap.mmap(file.fileno(), 0) as content:
            place, digits = _checksum(file, content)
            content[place : place + 8] = digits


def is_parquet(path: Path) -> bool:
    if not path.is_file():  # Peeking into a pipe would consume it.
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def _parse(path: Path, source: Any) -> tuple[pq.ParquetFile, dict[str, Any]]:
    try:
        parquet = pq.ParquetFile(source)
        header = json.loads((parquet.metadata.metadata or {}).get(b"fastvec", b"{}"))
    except (OSError, ValueError, pa.ArrowException) as error:
        raise ValueError(f"{path} is truncated, damaged or not Parquet; restore it or make it again") from error
    return parquet, header if isinstance(header, dict) else {}


def unchecked_header(path: PathLike) -> Header:
    """A file's header as it was written, from the footer alone."""
    with Path(path).open("rb") as file:
        return _parse(Path(path), file)[1]


def kind_of(path: PathLike) -> str | None:
    """What fastvec stored in a file; None for any other file, or for no file."""
    path = Path(path).expanduser()
    try:
        return unchecked_header(path).get("kind") if is_parquet(path) else None
    except OSError:  # The caller meets this again when it reads the file, and reports it better.
        return None


class Stored:
    """A memory-mapped file that has proved to be whole, of a known version, and of one of the wanted kinds."""

    def __init__(self, path: PathLike, *kinds: Kind) -> None:
        self.path = Path(path).expanduser().absolute()
        with self.path.open("rb") as file:
            if file.read(4) != b"PAR1":
                raise ValueError(f"{path} is not a fastvec {kinds[0].name} file: it is not Parquet")
            self._kinds, self._seen = kinds, self.path.stat()
            self._content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            place, digits = _checksum(file, self._content)
        self.parquet, self.header = _parse(self.path, pa.BufferReader(pa.py_buffer(self._content)))
        if "kind" not in self.header:
            raise ValueError(
                f"{path} is a Parquet table that fastvec did not write, not a fastvec {kinds[0].name} file"
            )
        kind = next((kind for kind in kinds if kind.name == self.header["kind"]), None)
        version = self.header.get("format_version")
        has_version = isinstance(version, int) and version >= 1
        if kind and has_version:  # This comes first, because a newer format may have another checksum.
            self.header = kind.upgraded(self.header, path)
        if self._content[place : place + 8] != digits or not has_version:
            raise ValueError(f"{path} is damaged or was altered: its checksum is wrong; restore it or make it again")
        if not kind:
            raise ValueError(f"{path} is a fastvec {self.header['kind']} file, not a {kinds[0].name} file")
        self.kind = kind

    def check_unchanged(self) -> None:
        """Raise if the file was overwritten in place, since reading a map past its file's end kills the process.

        A file that was removed, or replaced by another as fastvec's own writes do, stays mapped as it was.
        """
        try:
            now = self.path.stat()
        except OSError:
            return
        same_size = now.st_size == self._seen.st_size
        if not os.path.samestat(now, self._seen) or (same_size and now.st_mtime_ns == self._seen.st_mtime_ns):
            return
        with suppress(ValueError):  # It may only have been touched.
            if same_size and Stored(self.path, *self._kinds).header == self.header:
                self._seen = now
                return
        raise ValueError(f"{self.path} was overwritten while it was open; open or make it again")

    def release_pages(self) -> None:
        """Take what was read out of the process's resident memory. It stays in the system's cache, and views work."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._content.madvise(mmap.MADV_DONTNEED)

    def head(self, name: str, rows: int) -> pa.Array:
        """The first rows of a column."""
        batches = self.parquet.iter_batches(max(rows, 1), columns=[name], use_threads=False)
        parts = []
        while rows > 0:
            parts.append(next(batches).column(0)[:rows])
            rows -= len(parts[-1])
        return pa.concat_arrays(parts)

    def _spans(self, name: str, dtype: DTypeLike) -> list[_Span]:
        """Where a column's values lie in each row group. They are the end of its one page."""
        metadata, index = self.parquet.metadata, self.parquet.schema_arrow.get_field_index(name)
        columns = (metadata.row_group(group).column(index) for group in range(metadata.num_row_groups))
        ends = ((column.data_page_offset + column.total_compressed_size, column.num_values) for column in columns)
        return [_Span(end - np.dtype(dtype).itemsize * length, length) for end, length in ends]

    def _view(self, span: _Span, dtype: DTypeLike) -> NDArray[Any]:
        """Values where they lie in the file. They may be unaligned."""
        return np.frombuffer(self._content, dtype, span.length, span.offset)

    def mapped(self, name: str, dtype: DTypeLike) -> list[NDArray[Any]]:
        """A view of a column in each row group."""
        return [self._view(span, dtype) for span in self._spans(name, dtype)]

    def _copy(self, spans: Iterable[_Span], into: NDArray[Any]) -> NDArray[Any]:
        """Fill a new array with the first values of the spans, without holding them in memory twice."""
        rest, step = into.reshape(-1), _CHECKSUM_BLOCK // into.itemsize
        for span in spans:
            values = self._view(span, into.dtype)[: len(rest)]
            for start in range(0, len(values), step):
                rest[: len(values)][start : start + step] = values[start : start + step]
                self.release_pages()
            rest = rest[len(values) :]
        return into

    def _array(self, spans: list[_Span], dtype: DTypeLike, shape: list[int], mapped: bool) -> NDArray[Any]:
        if mapped:
            return self._view(spans[0], dtype)[: math.prod(shape)].reshape(shape)
        return self._copy(spans, np.empty(shape, dtype))

    def read(self, limit: int | None = None, mapped: bool = False) -> Contents:
        """The first `limit` rows of the table, and all the arrays. With `mapped`, their numbers stay in the file."""
        rows = min(self.parquet.metadata.num_rows, limit or self.parquet.metadata.num_rows)
        is_one_page = self.parquet.metadata.row_group(0).num_rows >= rows
        if mapped and not is_one_page:
            reason = "its matrix is stored in pieces, as one of over 2 GB must be"
            warn(f"{self.path} is read into memory and not mapped: {reason}")

        def column(field: pa.Field) -> Column:
            if not pa.types.is_fixed_size_list(field.type):
                values = self.head(field.name, rows)
                return values[: rows - values.null_count]
            dtype, shape = field.type.value_type.to_pandas_dtype(), [rows, field.type.list_size]
            return self._array(self._spans(field.name, dtype), dtype, shape, mapped and is_one_page)

        def array(offset: int, dtype: str, shape: list[int]) -> NDArray[Any]:
            return self._array([_Span(offset, math.prod(shape))], dtype, shape, mapped)

        arrays = {name: array(**place) for name, place in self.header.get("arrays", {}).items()}
        return Contents(self.kind, self.header, {each.name: column(each) for each in self.parquet.schema_arrow}, arrays)
