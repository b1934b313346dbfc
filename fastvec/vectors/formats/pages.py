"""Laying out a Parquet file in which a whole matrix is one page, so that it can be mapped as one array.

Arrow's writer builds a page in memory, at several times its size. This one streams it. It follows the
parquet-format specification, whose headers are structures in Thrift's compact protocol.
"""

import base64
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .contents import blocks_of

# The specification's numbers for types, repetitions, annotations and encodings.
_INT64, _FLOAT, _BYTE_ARRAY = 2, 4, 6
_REQUIRED, _OPTIONAL, _REPEATED = 0, 1, 2
_UTF8, _LIST = 0, 3
_DATA_PAGE, _UNCOMPRESSED, _PLAIN, _RLE = 0, 0, 0, 3
_ALIGNMENT = 64  # Values start at a multiple of this, so BLAS can use them in place.
_BLOCK_ROWS = 1 << 12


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


def _run(level: int, length: int) -> bytes:
    return _varint(2 * length) + bytes([level]) if length else b""


def _levels(run: bytes, times: int = 1) -> Iterator[bytes]:
    yield (len(run) * times).to_bytes(4, "little")
    yield from (run * min(_BLOCK_ROWS, times - start) for start in range(0, times, _BLOCK_ROWS))


class _Page(NamedTuple):
    """`levels` say where lists begin and which values are null. `values` come to `size` bytes."""

    length: int
    levels: Iterable[bytes]
    levels_size: int
    values: Iterable[Any]
    size: int


def _matrix_page(matrix: NDArray[np.float32]) -> _Page:
    row, present = _run(0, 1) + _run(1, matrix.shape[1] - 1), _run(1, matrix.size)
    levels = chain(_levels(row, len(matrix)), _levels(present))
    return _Page(matrix.size, levels, 8 + len(row) * len(matrix) + len(present), blocks_of(matrix), 4 * matrix.size)


def _with_lengths(words: pa.Array) -> Iterator[NDArray[np.uint8]]:
    """Each string after its length."""
    offsets = np.frombuffer(words.buffers()[1], np.int64, len(words) + 1, 8 * words.offset)
    text = np.frombuffer(words.buffers()[2] or b"", np.uint8)
    for start in range(0, len(words), _BLOCK_ROWS):
        ends = offsets[start : start + _BLOCK_ROWS + 1]
        yield np.insert(
            text[ends[0] : ends[-1]], (ends[:-1] - ends[0]).repeat(4), np.diff(ends).astype("<u4").view("u1")
        )


def _flat_page(column: pa.Array) -> _Page:
    """Strings or integers, or nothing but nulls."""
    present = _run(0 if column.null_count else 1, len(column))
    values: Iterable[Any] = ()
    size = 0
    if column.type == pa.large_string():
        values, size = _with_lengths(column), 4 * len(column) + pc.sum(pc.binary_length(column)).as_py()
    elif not column.null_count:
        values, size = blocks_of(column.to_numpy()), 8 * len(column)
    return _Page(len(column), _levels(present), 4 + len(present), values, size)


def _elements(field: pa.Field) -> list[dict[int, Any]]:
    """SchemaElements, from a column down to its values: type, repetition, name, children and annotation."""
    if pa.types.is_fixed_size_list(field.type):
        outer = {3: _REQUIRED, 4: field.name, 5: 1, 6: _LIST}
        return [outer, {3: _REPEATED, 4: "list", 5: 1}, {1: _FLOAT, 3: _REQUIRED, 4: "element"}]
    if field.type == pa.large_string():
        return [{1: _BYTE_ARRAY, 3: _OPTIONAL, 4: field.name, 6: _UTF8}]
    return [{1: _INT64, 3: _OPTIONAL, 4: field.name}]


class Writer:
    """Row groups of one page a column. Readers go by offsets, so they skip whatever lies between the pages."""

    def __init__(self, file: BinaryIO, schema: pa.Schema) -> None:
        self._file, self._schema = file, schema
        self._groups: list[dict[int, Any]] = []
        file.write(b"PAR1")

    def _append(self, blocks: Iterable[Any], lead: int = 0) -> int:
        """Write so that the byte after the first `lead` is aligned, and return where the writing began."""
        self._file.write(bytes(-(self._file.tell() + lead) % _ALIGNMENT))
        start = self._file.tell()
        self._file.writelines(blocks)
        return start

    def attach(self, array: NDArray[Any]) -> int:
        """Write an array that belongs to no column, and return its offset."""
        return self._append(blocks_of(array))

    def _column(self, field: pa.Field, page: _Page) -> dict[int, Any]:
        size, elements = page.levels_size + page.size, _elements(field)
        _, header = _thrift({1: _DATA_PAGE, 2: size, 3: size, 5: {1: page.length, 2: _PLAIN, 3: _RLE, 4: _RLE}})
        start = np.int64(self._append(chain([header], page.levels, page.values), len(header) + page.levels_size))
        kind = {1: elements[-1][1], 2: [_PLAIN, _RLE], 3: [element[4] for element in elements], 4: _UNCOMPRESSED}
        total = np.int64(len(header) + size)
        return {2: start, 3: kind | {5: np.int64(page.length), 6: total, 7: total, 9: start}}  # A ColumnChunk.

    def add_group(self, columns: list[Any]) -> None:
        """An Arrow array, or a matrix, for each field."""
        pages = (_flat_page(column) if isinstance(column, pa.Array) else _matrix_page(column) for column in columns)
        chunks = [self._column(field, page) for field, page in zip(self._schema, pages, strict=True)]
        self._groups.append({1: chunks, 2: sum(chunk[3][6] for chunk in chunks), 3: np.int64(len(columns[0]))})

    def finish(self, metadata: Mapping[str, str]) -> None:
        schema = [{4: "schema", 5: len(self._schema)}, *chain.from_iterable(map(_elements, self._schema))]
        pairs = {"ARROW:schema": base64.b64encode(self._schema.serialize()).decode(), **metadata}
        rows, listed = sum(group[3] for group in self._groups), [{1: key, 2: value} for key, value in pairs.items()]
        _, footer = _thrift({1: 1, 2: schema, 3: rows, 4: self._groups, 5: listed, 6: "fastvec"})  # The FileMetaData.
        self._file.writelines([footer, len(footer).to_bytes(4, "little"), b"PAR1"])
