"""The container of everything that fastvec stores: plain Parquet with a versioned header and a checksum."""

import json
import mmap
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import DTypeLike, NDArray

from . import machine
from .atomic import PathLike, replacing
from .parallel import ordered_map

MAX_HEADER_BYTES = 90_000_000  # Other Parquet readers stop at 100 MB.

_SEAL = b"fastvec-crc32:"  # Eight hexadecimal digits follow it in the footer.
_CHECKSUM_BLOCK = 1 << 23
# With these a row group's column is one page of raw values, which can be mapped.
_ONE_RAW_PAGE = {
    "compression": "none",
    "use_dictionary": False,
    "write_statistics": False,
    "data_page_size": 2**31 - 1,
    "max_rows_per_page": 2**31 - 1,
}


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


def _values_start(metadata: Any, group: int, name: str, item_size: int) -> int:
    """A page ends with its values, so they start that many bytes before the end of the column."""
    column = metadata.row_group(group).column(metadata.schema.to_arrow_schema().get_field_index(name))
    return int(column.data_page_offset + column.total_compressed_size - item_size * column.num_values)


def _misalignment(table: pa.Table, name: str) -> int:
    """How far a column's float32 values would lie from an aligned place, found by a dry run."""
    footers: list[Any] = []
    leading = table.select(range(table.schema.get_field_index(name) + 1))
    pq.write_table(leading, pa.MockOutputStream(), len(table), metadata_collector=footers, **_ONE_RAW_PAGE)
    return _values_start(footers[0], 0, name, 4) % 64


def _checksum(content: mmap.mmap) -> tuple[int, bytes]:
    """Where the checksum's digits stand, and what they should be: a CRC of the CRCs of all other bytes' blocks."""
    place = content.rfind(_SEAL) + len(_SEAL)
    with memoryview(content) as view:
        spans = [(start, min(start + _CHECKSUM_BLOCK, place)) for start in range(0, place, _CHECKSUM_BLOCK)]
        spans.append((place + 8, len(view)))
        sums = list(ordered_map(lambda span: zlib.crc32(view[slice(*span)]), spans, machine.cores()))
    return place, b"%08x" % zlib.crc32(np.array(sums, "<u4").tobytes())


def write(
    path: PathLike,
    kind: Kind,
    header: Callable[[], Mapping[str, Any]],
    schema: pa.Schema,
    groups: Iterable[Mapping[str, Any]],
    aligned: str | None = None,
) -> None:
    """Write each of `groups`, columns by name, as a row group, and then the header.

    The first group's `aligned` column lands where BLAS can use it in place.
    """
    with replacing(path) as draft:
        with pa.OSFile(str(draft), "wb") as sink, pq.ParquetWriter(sink, schema, **_ONE_RAW_PAGE) as writer:
            for columns in groups:
                table = pa.table(columns, schema=schema)
                if aligned:
                    sink.write(bytes(-_misalignment(table, aligned) % 64))  # Readers go by offsets and skip a gap.
                    aligned = None
                writer.write_table(table, len(table))
            text = json.dumps({"kind": kind.name, "format_version": kind.version, **header()})
            if len(text) > MAX_HEADER_BYTES:
                raise ValueError(f"the phrases and stop words exceed {MAX_HEADER_BYTES:,} bytes; use fewer of them")
            writer.add_key_value_metadata({"fastvec": text, "fastvec.checksum": _SEAL + b"0" * 8})
        with draft.open("rb+") as file, mmap.mmap(file.fileno(), 0) as content:
            place, digits = _checksum(content)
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


def kind_of(path: PathLike) -> str | None:
    """What fastvec stored in a file; None for any other file, or for no file."""
    path = Path(path).expanduser()
    try:
        return _parse(path, path)[1].get("kind") if is_parquet(path) else None
    except OSError:  # Whoever reads the file next reports this better.
        return None


class Stored:
    """A memory-mapped file that has proved to be whole, of a known version, and of one of the wanted kinds."""

    def __init__(self, path: PathLike, *kinds: Kind) -> None:
        self.path = Path(path).expanduser().absolute()
        with self.path.open("rb") as file:
            if file.read(4) != b"PAR1":
                raise ValueError(f"{path} is not a fastvec {kinds[0].name} file: it is not Parquet")
            self._content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.parquet, self.header = _parse(self.path, pa.BufferReader(pa.py_buffer(self._content)))
        if "kind" not in self.header:
            raise ValueError(
                f"{path} is a Parquet table that fastvec did not write, not a fastvec {kinds[0].name} file"
            )
        kind = next((kind for kind in kinds if kind.name == self.header["kind"]), None)
        version = self.header.get("format_version")
        if kind and isinstance(version, int) and version > kind.version:
            raise ValueError(
                f"{path} has format version {version} and this fastvec reads up to {kind.version}; upgrade fastvec"
            )
        place, digits = _checksum(self._content)
        if self._content[place : place + 8] != digits or not isinstance(version, int) or version < 1:
            raise ValueError(f"{path} is damaged or was altered: its checksum is wrong; restore it or make it again")
        if not kind:
            raise ValueError(f"{path} is a fastvec {self.header['kind']} file, not a {kinds[0].name} file")
        for upgrade in kind.upgrades[version - 1 :]:
            self.header = upgrade(self.header)

    def head(self, name: str, rows: int) -> pa.Array:
        """The first rows of a column."""
        batches = self.parquet.iter_batches(max(rows, 1), columns=[name], use_threads=False)
        parts = []
        while rows > 0:
            parts.append(next(batches).column(0)[:rows])
            rows -= len(parts[-1])
        return pa.concat_arrays(parts)

    def mapped(self, name: str, dtype: DTypeLike) -> list[NDArray[Any]]:
        """A column's values where they lie in the file, one array a row group. They may be unaligned."""
        metadata, index = self.parquet.metadata, self.parquet.schema_arrow.get_field_index(name)
        return [
            np.frombuffer(
                self._content,
                dtype,
                metadata.row_group(group).column(index).num_values,
                _values_start(metadata, group, name, np.dtype(dtype).itemsize),
            )
            for group in range(metadata.num_row_groups)
        ]
