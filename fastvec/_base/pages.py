"""A Parquet writer that streams each column of a row group uncompressed, so that it can be mapped.

A column is one page. A matrix that is too large for that has a page for each row, which leaves its rows evenly spaced.

Arrow's writer builds a page in memory, at several times its size, and cannot align it. This one follows the
parquet-format specification, whose headers are structures in Thrift's compact protocol.
"""

import base64
import io
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .arrays import row_slices, slices
from .checks import InputError
from .threads import ordered_map


@dataclass(frozen=True)
class Deferred:
    """A column of numbers for which room is left in the file. Some thread then makes it, and writes it there."""

    length: int
    dtype: np.dtype[Any]
    make: Callable[[], NDArray[Any]]

    def __len__(self) -> int:
        return self.length

    @property
    def nbytes(self) -> int:
        return self.length * self.dtype.itemsize


# NumPy's numbers or matrix, or Arrow's numbers, strings, bytes or large lists of numbers. None holds a null.
Column: TypeAlias = NDArray[Any] | pa.Array

# The specification's numbers for physical types, repetitions, annotations and encodings.
_NUMBER_TYPES = {pa.int32(): 1, pa.int64(): 2, pa.float32(): 4, pa.float64(): 5}
_BYTE_ARRAY = 6
_REQUIRED = 0
_OPTIONAL = 1
_REPEATED = 2
_UTF8 = 0
_LIST = 3
_DATA_PAGE = 0
_UNCOMPRESSED = 0
_PLAIN = 0
_RLE = 3
_DATA_PAGE_V2 = 3  # Arrow wrote these for the first formats.
_PAGE_HEADER_BYTES = 1 << 14  # Ours are short, and Arrow's have at most a few kilobytes of statistics.
MAX_DEFLATION = 1032  # No zlib stream inflates to more times its size.
PAGE_BYTES = 2**31 - 2**10  # The most that Parquet allows.
_ROW_OVERHEAD = 8  # At most this many bytes of a page go with each row, besides its values.
_ALIGNMENT = 64  # Values start at a multiple of this, so BLAS can use them in place.
# Enough to write at the disk's speed.
_BLOCK_ROWS = 1 << 12
_BLOCK_BYTES = 1 << 18


def is_matrix(column: Column) -> bool:
    return getattr(column, "ndim", 1) == 2


def page_bytes(column: Column, rows: int) -> int:
    """The most that a column can take as one page."""
    return int(column.nbytes) + _ROW_OVERHEAD * rows


def blocks_of(array: NDArray[Any]) -> Iterator[bytes]:
    """An array's bytes in row order, without a copy of the whole even if it is a strided view."""
    return (array[rows].tobytes() for rows in row_slices(array, _BLOCK_BYTES // array.dtype.itemsize))


def deflated(array: NDArray[Any]) -> Iterator[bytes]:
    """A zlib stream of the numbers' first bytes, then their second bytes, and so on, since like ones stand together.

    Rounded vectors repeat no strings but runs of zeros, and seeking others would make them both slower and larger.
    """
    packer = zlib.compressobj(strategy=zlib.Z_RLE if array.dtype == np.int8 else zlib.Z_DEFAULT_STRATEGY)
    for byte in range(array.dtype.itemsize):
        yield from (packer.compress(block[byte :: array.dtype.itemsize]) for block in blocks_of(array))
    yield packer.flush()


class Deflated:
    """An array as `deflated` wrote it, or only its first `rows`. It takes no memory until it is indexed."""

    def __init__(self, stream: NDArray[np.uint8], dtype: str, shape: list[int], rows: int) -> None:
        self.stream = stream
        self.dtype = np.dtype(dtype)
        self.shape = (rows, *shape[1:])
        self.nbytes = self.dtype.itemsize * math.prod(shape)
        self._stored_shape = shape

    def __getitem__(self, rows: Any, /) -> Any:
        """Each call inflates the stream, and stops as soon as that gives more than the shape calls for."""
        unpacker = zlib.decompressobj()
        try:
            content = unpacker.decompress(self.stream.data, self.nbytes + 1)
        except zlib.error as error:
            raise InputError(str(error)) from None
        if len(content) != self.nbytes or not unpacker.eof:
            raise InputError(f"it does not inflate to the {self.nbytes:,} bytes of its shape")
        planes = np.frombuffer(content, np.uint8).reshape(self.dtype.itemsize, -1)
        return np.ascontiguousarray(planes.T).view(self.dtype).reshape(self._stored_shape)[: self.shape[0]][rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _thrift(value: Any) -> tuple[int, bytes]:
    """A value's type code and its bytes. A structure is a dict by field number, and 64 bits need an np.int64."""
    if isinstance(value, int | np.int64):
        return 5 if isinstance(value, int) else 6, _varint(2 * int(value))
    if isinstance(value, str):
        return 8, _varint(len(value.encode())) + value.encode()
    if isinstance(value, list):
        codes, items = zip(*map(_thrift, value), strict=True)
        size = bytes([min(len(items), 15) << 4 | codes[0]]) + (_varint(len(items)) if len(items) >= 15 else b"")
        return 9, size + b"".join(items)
    fields = zip([0, *value], value, map(_thrift, value.values()), strict=False)
    return 12, b"".join(bytes([number - last << 4 | code]) + item for last, number, (code, item) in fields) + b"\0"


def _read_varint(stream: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        (byte,) = stream.read(1)
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise InputError("a number does not end")


def _read_structure(stream: BinaryIO, depth: int = 0) -> dict[int, Any]:
    """The integers and the structures in a PageHeader, by field number. Any other content raises a ValueError."""
    fields: dict[int, Any] = {}
    number = 0
    while True:
        (byte,) = stream.read(1)
        if not byte:
            return fields
        step, code = divmod(byte, 16)
        number += step
        if not step or code not in (1, 2, 5, 6, 8, 12) or depth > 2:
            raise InputError("a page's header has an unknown field")
        if code == 12:
            fields[number] = _read_structure(stream, depth + 1)
        elif code == 8:
            stream.read(min(_read_varint(stream), _PAGE_HEADER_BYTES))
        elif code in (5, 6):
            zigzag = _read_varint(stream)
            fields[number] = zigzag >> 1 ^ -(zigzag & 1)


def count_plain_values(content: Any, start: int, stop: int) -> int:
    """How many values the pages in content[start:stop] claim. It raises a ValueError unless they are plain data pages.

    Arrow believes a page's header over the footer, and any other encoding lets a few bytes stand for gigabytes.
    """
    count = 0
    while start < stop:
        stream = io.BytesIO(content[start : min(start + _PAGE_HEADER_BYTES, stop)])
        header = _read_structure(stream)
        is_v2 = header.get(1) == _DATA_PAGE_V2
        page: Any = header.get(8 if is_v2 else 5)
        is_data = (is_v2 or header.get(1) == _DATA_PAGE) and isinstance(page, dict)
        if not is_data or page.get(4 if is_v2 else 2) != _PLAIN:
            raise InputError("a page is not plain")
        size = header.get(3)
        values = page.get(1)
        if not (isinstance(size, int) and isinstance(values, int) and min(size, values) >= 0):
            raise InputError("a page has no size")
        count += values
        start += stream.tell() + size
    return count


def _run(level: int, length: int) -> bytes:
    """One level, repeated, in Parquet's run-length encoding."""
    return _varint(2 * length) + bytes([level]) if length else b""


def _bit_packed(levels: NDArray[np.bool_]) -> bytes:
    packed = np.packbits(levels, bitorder="little")
    return _varint(2 * len(packed) + 1) + packed.tobytes()


def _levels(runs: bytes, times: int = 1) -> list[bytes]:
    """The size of some repeated runs, and then the runs. The whole blocks among them are one object."""
    whole, rest = divmod(times, _BLOCK_ROWS)
    return [(len(runs) * times).to_bytes(4, "little"), *[runs * min(times, _BLOCK_ROWS)] * whole, runs * rest]


class _DataPage(NamedTuple):
    """The repetition and definition `levels` say where lists begin and which of `length` entries hold values."""

    length: int
    levels: list[bytes]
    values: Iterable[Any]
    value_bytes: int

    def lead(self, extra: dict[int, str] | None = None) -> list[bytes]:
        """What comes before the values: a PageHeader, and the levels."""
        size = sum(map(len, self.levels)) + self.value_bytes
        header = {1: _DATA_PAGE, 2: size, 3: size, 5: {1: self.length, 2: _PLAIN, 3: _RLE, 4: _RLE}}
        return [_thrift(header | (extra or {}))[1], *self.levels]


def _numbers_page(numbers: NDArray[Any]) -> _DataPage:
    levels = []
    if numbers.ndim == 2:
        levels = _levels(_run(0, 1) + _run(1, numbers.shape[1] - 1), len(numbers)) + _levels(_run(1, numbers.size))
    return _DataPage(numbers.size, levels, blocks_of(numbers), numbers.nbytes)


def row_lead(width: int, dtype: Any) -> bytes:
    """What comes before a row that is a page. A field that Parquet does not define, and readers skip, aligns it."""
    page = _numbers_page(np.empty((1, width), dtype))
    return b"".join(page.lead({20: " " * (-len(b"".join(page.lead({20: ""}))) % 8)}))


def _row_pages(matrix: NDArray[Any], lead: bytes) -> Iterator[NDArray[np.uint8]]:
    for block in blocks_of(matrix):
        rows = np.frombuffer(block, np.uint8).reshape(-1, matrix[0].nbytes)
        yield np.hstack([np.broadcast_to(np.frombuffer(lead, np.uint8), (len(rows), len(lead))), rows])


def _lists_page(lists: pa.Array) -> _DataPage:
    """An empty list takes one entry, which holds no value."""
    lengths = np.diff(lists.offsets)
    values = lists.flatten().to_numpy()
    entries = np.maximum(lengths, 1)
    continues, is_value = np.ones((2, entries.sum()), bool)
    firsts = np.cumsum(entries) - entries
    continues[firsts] = False
    is_value[firsts] = lengths > 0
    levels = _levels(_bit_packed(continues)) + _levels(_bit_packed(is_value))
    return _DataPage(len(continues), levels, blocks_of(values), values.nbytes)


def _with_lengths(offsets: NDArray[np.int64], content: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
    """Each string after its length."""
    for block in slices(len(offsets) - 1):
        ends = offsets[block.start : block.stop + 1]
        lengths = np.diff(ends).astype("<u4").view("u1")
        yield np.insert(content[ends[0] : ends[-1]], (ends[:-1] - ends[0]).repeat(4), lengths)


def _page(column: Column | Deferred, rows: int) -> _DataPage:
    if isinstance(column, Deferred):
        return _DataPage(rows, [], (), column.nbytes)
    if isinstance(column, np.ndarray):
        return _numbers_page(column)
    if pa.types.is_large_list(column.type):
        return _lists_page(column)
    levels = _levels(_run(1, len(column)) + _run(0, rows - len(column)))
    if not len(column):
        return _DataPage(rows, levels, (), 0)
    if column.type in _NUMBER_TYPES:
        return _numbers_page(column.to_numpy())._replace(length=rows, levels=levels)
    column = column.cast(pa.large_binary())
    _, offsets, content = column.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
    values = _with_lengths(offsets, np.frombuffer(content or b"", np.uint8))
    return _DataPage(rows, levels, values, 4 * len(column) + int(offsets[-1] - offsets[0]))


def _field(name: str, column: Column | Deferred) -> pa.Field:
    if isinstance(column, Deferred):
        return pa.field(name, pa.from_numpy_dtype(column.dtype), False)
    if isinstance(column, np.ndarray):
        element = pa.field("element", pa.from_numpy_dtype(column.dtype), False)
        return pa.field(name, pa.list_(element, column.shape[1]) if column.ndim == 2 else element.type, False)
    if pa.types.is_large_list(column.type):
        return pa.field(name, pa.large_list(pa.field("element", column.type.value_type, False)), False)
    return pa.field(name, column.type)


def _elements(field: pa.Field) -> list[dict[int, Any]]:
    """SchemaElements, from a column down to its values: type, repetition, name, children and annotation."""
    if pa.types.is_nested(field.type):
        outer = {3: _REQUIRED, 4: field.name, 5: 1, 6: _LIST}
        return [outer, {3: _REPEATED, 4: "list", 5: 1}, *_elements(field.type.value_field)]
    element = {1: _NUMBER_TYPES.get(field.type, _BYTE_ARRAY), 3: _OPTIONAL if field.nullable else _REQUIRED}
    return [element | {4: field.name} | ({6: _UTF8} if field.type in (pa.string(), pa.large_string()) else {})]


class PageWriter:
    """Parquet readers go by offsets, so they skip the padding and the arrays that lie between the pages."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._fields: list[pa.Field] = []
        self._groups: list[dict[int, Any]] = []
        self._deferred: dict[int, Deferred] = {}  # By offset.
        file.write(b"PAR1")

    def _append(self, blocks: Iterable[Any], lead: int = 0) -> int:
        """Write so that the byte after the first `lead` is aligned, and return where the writing began."""
        self._file.write(bytes(-(self._file.tell() + lead) % _ALIGNMENT))
        start = self._file.tell()
        self._file.writelines(blocks)
        return start

    def add_array(self, array: NDArray[Any], deflates: bool) -> dict[str, Any]:
        """Write an array that belongs to no column, and return what a reader must know of it."""
        offset = self._append(deflated(array) if deflates else blocks_of(array))
        place = {"offset": offset, "dtype": array.dtype.str, "shape": array.shape}
        return place | ({"deflated": self._file.tell() - offset} if deflates else {})

    def _column_chunk(self, field: pa.Field, column: Column, rows: int) -> dict[int, Any]:
        if is_matrix(column) and page_bytes(column, rows) > PAGE_BYTES:
            lead = row_lead(column.shape[1], column.dtype)
            length = column.size
            start = self._append(_row_pages(column, lead), len(lead))
        else:
            page = _page(column, rows)
            length = page.length
            start = self._append(chain(page.lead(), page.values), sum(map(len, page.lead())))
        if isinstance(column, Deferred):
            self._deferred[self._file.tell()] = column
            self._file.seek(column.nbytes, io.SEEK_CUR)
        elements = _elements(field)
        total = np.int64(self._file.tell() - start)
        kind = {1: elements[-1][1], 2: [_PLAIN, _RLE], 3: [element[4] for element in elements], 4: _UNCOMPRESSED}
        return {2: np.int64(start), 3: kind | {5: np.int64(length), 6: total, 7: total, 9: np.int64(start)}}

    def add_group(self, columns: Mapping[str, Column]) -> None:
        """Write a row group. A column of Arrow's numbers, strings or bytes may be short, and then ends in nulls."""
        self._fields = self._fields or [_field(name, column) for name, column in columns.items()]
        rows = max(map(len, columns.values()))
        chunks = [self._column_chunk(field, columns[field.name], rows) for field in self._fields]
        self._groups.append({1: chunks, 2: sum(chunk[3][6] for chunk in chunks), 3: np.int64(rows)})

    def write_deferred(self) -> None:
        def write(offset: int) -> None:
            with open(self._file.name, "rb+") as file:  # noqa: PTH123
                file.seek(offset)
                file.write(self._deferred[offset].make().data)

        self._file.flush()
        list(ordered_map(write, self._deferred))

    def finish(self, metadata: Mapping[str, str]) -> None:
        """Write the footer, which is a FileMetaData."""
        schema = [{4: "schema", 5: len(self._fields)}, *chain.from_iterable(map(_elements, self._fields))]
        pairs = {"ARROW:schema": base64.b64encode(pa.schema(self._fields).serialize()).decode(), **metadata}
        rows = sum(group[3] for group in self._groups)
        listed = [{1: key, 2: value} for key, value in pairs.items()]
        _, footer = _thrift({1: 1, 2: schema, 3: rows, 4: self._groups, 5: listed, 6: "fastvec"})
        self._file.writelines([footer, len(footer).to_bytes(4, "little"), b"PAR1"])
