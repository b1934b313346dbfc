"""The container of everything that fastvec stores.

A stored file is plain Parquet. It holds a table, named arrays of any shape, a JSON header and a checksum. The header's
`kind` says what the file is, and so who reads it. Numbers are stored raw and aligned, so they can be mapped.
"""

import io
import json
import math
import mmap
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import DTypeLike, NDArray

from . import atomic, checksum, pages
from .arrays import row_slices, slices
from .checks import InputError, PathLike
from .destination import Destination
from .notices import warn
from .pages import Column, PageWriter
from .schema import ABSENT, COUNT, Checker, matches

MAX_HEADER_BYTES = 90_000_000  # Other Parquet readers stop at 100 MB.
GROUP_BYTES = 1 << 26  # A table whose strings or lists would outgrow a page is written in row groups of this size.
_COPIED_BYTES = 1 << 23
_VERSION = range(1, 2**63)
_DTYPES = tuple(np.dtype(code).str for code in "?bBhHiIqQefd")
_ARRAY_FIELDS = {"offset": COUNT, "dtype": _DTYPES, "shape": [COUNT], "deflated": (ABSENT, COUNT)}
_MATRIX_TYPES = {pa.float32(): "<f4", pa.float64(): "<f8", pa.int32(): "<i4", pa.int64(): "<i8"}
_MAX_AXES = 8

Header: TypeAlias = dict[str, Any]


class Kind(NamedTuple):
    """One kind of stored file, with a format version of its own.

    `upgrades[k]` turns a header of version k + 1 into one of version k + 2, so a reader meets only the newest form.
    To change a format, add an upgrade whose header tells the reader what an older file lacks. `fields` has
    the forms of those that every header has, as `schema.matches` takes them.
    """

    name: str
    upgrades: tuple[Callable[[Header], Header], ...] = ()
    fields: Mapping[str, Any] = {}

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def stamped(self, header: Mapping[str, Any]) -> Header:
        return {**header, "kind": self.name, "format_version": self.version}

    def refuse_newer(self, header: Header, source: object) -> None:
        version = header.get("format_version")
        if isinstance(version, int) and version > self.version:
            raise InputError(
                f"{source} has format version {version} and this fastvec reads up to {self.version}; upgrade fastvec"
            )

    def upgraded(self, header: Header, source: object) -> Header:
        """A header of any version in the newest form. `source` is what an error calls its owner."""
        check = Checker(source)
        check.fields(header, {"format_version": _VERSION})
        self.refuse_newer(header, source)
        for upgrade in self.upgrades[header["format_version"] - 1 :]:
            with check.parsing("header", KeyError, TypeError, AttributeError):  # An upgrade only moves fields about.
                header = upgrade(header)
        return header

    def checked(self, header: Header, source: object) -> Header:
        """The upgraded header, if it has this kind's fields."""
        header = self.upgraded(header, source)
        Checker(source).fields(header, self.fields)
        return header


class Storable(NamedTuple):
    """How the objects of one kind of file are handled. `loading.KINDS` lists them all.

    Attributes:
        cls: Their class, or None if the file holds no object of the user's.
        open: Opens a file, given its path and the `limit` and `mmap` of `load`.
        describe: An object's main facts, for `fastvec info`.
        pickled, unpickled: From an object to plain data, and back. That data is a stored format.
    """

    kind: Kind
    cls: type | None
    open: Callable[[Path, int | None, bool], Any]
    describe: Callable[[Any], dict[str, Any]]
    pickled: Callable[[Any], tuple[Any, ...]] | None = None
    unpickled: Callable[..., Any] | None = None


def _column_to_pickle(column: Any) -> Any:
    """Arrow's columns go in its IPC format, because its own pickles name private functions."""
    if not isinstance(column, pa.Array):
        return column
    batch = pa.record_batch([column], ["column"])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue().to_pybytes()


def _unpickled_column(column: Any) -> Any:
    if not isinstance(column, bytes):
        return column
    errors = OSError, StopIteration, IndexError, UnicodeDecodeError, pa.ArrowException
    with Checker("the pickle").parsing("table", *errors):
        batch = pa.ipc.open_stream(column).read_next_batch()
        batch.validate(full=True)
        return batch.column(0)


class Contents(NamedTuple):
    """All that a stored file holds. An object that fits in memory turns into this to be saved, and to be pickled.

    An array whose name begins with "table." has an entry for each row of the table.
    """

    kind: Kind
    header: Header
    table: Mapping[str, Column]
    arrays: Mapping[str, Any]

    def arrays_in(self, group: str) -> dict[str, Any]:
        """The arrays whose names begin with `group` and a dot, by the rest of their names."""
        prefix = f"{group}."
        return {name.removeprefix(prefix): array for name, array in self.arrays.items() if name.startswith(prefix)}

    def pickled(self) -> tuple[Header, dict[str, Any], dict[str, Any]]:
        """Arrays are left to the pickler, so joblib can still map them and protocol 5 can pass them out of band."""
        table = {name: _column_to_pickle(column) for name, column in self.table.items()}
        return self.kind.stamped(self.header), table, {name: np.asarray(array) for name, array in self.arrays.items()}

    @classmethod
    def unpickled(cls, kinds: Iterable[Kind], header: Header, table: Mapping[str, Any], arrays: Any) -> "Contents":
        by_name = {kind.name: kind for kind in kinds}
        Checker("the pickle").fields(header, {"kind": tuple(by_name)})
        kind = by_name[header["kind"]]
        columns = {name: _unpickled_column(column) for name, column in table.items()}
        return cls(kind, kind.checked(header, "the pickle"), columns, arrays)

    def save(self, path: PathLike, deflates: bool = False) -> None:
        """If it `deflates` the arrays, they cannot be mapped."""
        write(path, self.kind, lambda: self.header, [self.table], self.arrays, deflates)

    def size(self, deflates: bool = False) -> int:
        """The bytes that `save` would write."""
        file: Any = _Counter()
        writer, text = _write_body(file, self.kind, lambda: self.header, [self.table], self.arrays, deflates)
        writer.finish(_footer(text, [0] * (file.tell() // checksum.BLOCK_BYTES)))
        return int(file.tell())


class _Counter(io.RawIOBase):
    _size = 0

    def write(self, block: Any) -> int:
        size = memoryview(block).nbytes
        self._size += size
        return size

    def tell(self) -> int:
        return self._size


def _row_groups(table: Mapping[str, Column]) -> Iterator[Mapping[str, Column]]:
    """A table as one row group, or as several if a column that must be one page would outgrow it."""
    rows = max(map(len, table.values()))
    size = max((pages.page_bytes(column, rows) for column in table.values() if not pages.is_matrix(column)), default=0)
    if size > pages.PAGE_BYTES and rows > 1:
        for block in slices(rows, rows * GROUP_BYTES // size):
            yield from _row_groups({name: column[block] for name, column in table.items()})
    elif rows:
        yield table


def _write_body(
    file: BinaryIO,
    kind: Kind,
    header: Callable[[], Mapping[str, Any]],
    parts: Iterable[Mapping[str, Column]],
    arrays: Mapping[str, NDArray[Any]],
    deflates: bool,
) -> tuple[PageWriter, str]:
    """Write all but the footer, and return the header's text."""
    writer = PageWriter(file)
    for part in parts:
        for group in _row_groups(part):
            writer.add_group(group)
    writer.write_deferred()
    places = {name: writer.add_array(array, deflates) for name, array in arrays.items()}
    text = json.dumps(kind.stamped(header()) | {"arrays": places})
    if len(text) > MAX_HEADER_BYTES:
        raise InputError(f"the phrases, stop words and file names exceed {MAX_HEADER_BYTES:,} bytes; use fewer of them")
    return writer, text


def _footer(header: str, block_sums: list[int]) -> dict[str, str]:
    listed = np.array(block_sums, ">u4").tobytes().hex()
    return {"fastvec": header, "fastvec.blocks": listed, "fastvec.checksum": checksum.SEAL.decode() + "0" * 8}


def write(
    path: PathLike,
    kind: Kind,
    header: Callable[[], Mapping[str, Any]],
    parts: Iterable[Mapping[str, Column]],
    arrays: Mapping[str, NDArray[Any]] | None = None,
    deflates: bool = False,
) -> None:
    """Store a table that comes in `parts`, each of which has the next rows of every column.

    `header` is called after the last part, so it may give their totals. The old file stays until the new one is whole.
    """
    with Destination.of(path).draft() as draft, draft.open("wb+") as file:
        writer, text = _write_body(file, kind, header, parts, arrays or {}, deflates)
        file.flush()
        with mmap.mmap(file.fileno(), 0) as content:
            listed = checksum.block_sums(content, range(len(content) // checksum.BLOCK_BYTES))
        file.seek(0, os.SEEK_END)  # On Windows, mapping a file rewinds it.
        writer.finish(_footer(text, listed))
        file.flush()
        with mmap.mmap(file.fileno(), 0) as content:
            place, digits = checksum.seal_of(content, listed)
            content[place : place + 8] = digits


def is_parquet(path: Path) -> bool:
    if not path.is_file():  # Peeking into a pipe would consume it.
        return False
    with open(path, "rb", opener=atomic.opener) as file:
        return file.read(4) == b"PAR1"


def _parse(path: Path, source: Any) -> tuple[pq.ParquetFile, dict[str, Any]]:
    try:
        parquet = pq.ParquetFile(source)
        header = json.loads((parquet.metadata.metadata or {}).get(b"fastvec", b"{}"))
    except (OSError, ValueError, RecursionError, pa.ArrowException) as error:
        raise InputError(f"{path} is truncated, damaged or not Parquet; restore it or make it again") from error
    return parquet, header if isinstance(header, dict) else {}


def unchecked_header(path: PathLike) -> Header:
    """A file's header as it was written, from the footer alone."""
    with open(Path(path).expanduser(), "rb", opener=atomic.opener) as file:
        return _parse(Path(path), file)[1]


def kind_of(path: PathLike) -> str | None:
    """What fastvec stored in a file; None for any other file, or for no file."""
    path = Path(path).expanduser()
    try:
        kind = unchecked_header(path).get("kind") if is_parquet(path) else None
    except OSError:  # The caller meets this again when it reads the file, and reports it better.
        return None
    return None if kind is None else str(kind)


def wrong_kind(path: object, found: str, wanted: Kind) -> InputError:
    return InputError(f"{path} is a fastvec {found} file, not a {wanted.name} file")


def _listed_sums(parquet: pq.ParquetFile) -> list[int]:
    """An older file lists none. A list that is damaged fails the seal, and so does having none in its place."""
    with suppress(KeyError, ValueError):
        return list(np.frombuffer(bytes.fromhex(parquet.metadata.metadata[b"fastvec.blocks"].decode()), ">u4").tolist())
    return []


class Stored:
    """A memory-mapped file that has proved to be whole, of a known version, and of one of the wanted kinds.

    If it is opened `lazily`, a block has to prove whole only when `read` or one of its arrays first uses it.
    """

    def __init__(self, path: PathLike, *kinds: Kind, lazily: bool = False) -> None:
        self.path = Path(path).expanduser().absolute()
        with open(self.path, "rb", opener=atomic.opener) as file:
            if file.read(4) != b"PAR1":
                raise InputError(f"{path} is not a fastvec {kinds[0].name} file: it is not Parquet")
            status = os.fstat(file.fileno())
            self._content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.parquet, self.header = _parse(self.path, pa.BufferReader(pa.py_buffer(self._content)))
        if "kind" not in self.header:
            raise InputError(
                f"{path} is a Parquet table that fastvec did not write, not a fastvec {kinds[0].name} file"
            )
        kind = next((kind for kind in kinds if kind.name == self.header["kind"]), None)
        if kind:  # This comes first, because a newer format may have another checksum.
            kind.refuse_newer(self.header, path)
        listed = _listed_sums(self.parquet)
        place, digits = checksum.seal_of(self._content, listed)
        if self._content[place : place + 8] != digits:
            raise checksum.damage(path)
        if not kind:
            raise wrong_kind(path, self.header["kind"], kinds[0])
        self.kind = kind
        self._status = status
        self._blocks = checksum.CheckedBlocks(self.path, self._content, listed, digits, status)
        if not lazily:
            self._blocks.check(0, len(self._content))
        self.check = Checker(path)
        self.header = kind.checked(self.header, path)
        self._check_table()
        self._check_arrays()

    def _check_table(self) -> None:
        """The footer's sizes must agree, and the file must back them, before anything is allocated from them."""
        metadata = self.parquet.metadata
        with self.check.parsing("footer", OSError, ValueError, pa.ArrowException):
            names = self.parquet.schema_arrow.names
            groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
            chunks = [(group, group.column(number)) for group in groups for number in range(group.num_columns)]
        agrees = len(set(names)) == metadata.num_columns and all(group.num_columns == len(names) for group in groups)
        agrees = agrees and chunks and sum(group.num_rows for group in groups) == metadata.num_rows
        self.check.require(agrees, "its row groups and its schema disagree")
        for group, chunk in chunks:
            is_raw = chunk.compression == "UNCOMPRESSED" and not chunk.has_dictionary_page
            self.check.require(is_raw, "a column is compressed")
            is_inside = 0 < chunk.data_page_offset < chunk.data_page_offset + chunk.total_compressed_size <= self.size
            self.check.require(is_inside and 0 < group.num_rows <= chunk.num_values, "a column's sizes disagree")
        # Nulls take no room, but a row has at most four columns of those, beside one of four bytes.
        is_backed = sum(chunk.num_values for _, chunk in chunks) <= 2 * self.size
        is_backed = is_backed and sum(chunk.total_compressed_size for _, chunk in chunks) <= self.size
        self.check.require(is_backed, f"its table claims more than {self.size:,} bytes can hold")

    def _check_arrays(self) -> None:
        self.check.fields(self.header, {"arrays": (ABSENT, dict)})
        end = 0
        for name, place in self.header.get("arrays", {}).items():
            is_described = matches(place, _ARRAY_FIELDS) and 0 < len(place["shape"]) <= _MAX_AXES
            self.check.require(is_described, f"the header does not describe {name!r}")
            item_bytes = np.dtype(place["dtype"]).itemsize
            size = item_bytes * math.prod(place["shape"])
            stored = place.get("deflated", size)
            is_inside = end <= place["offset"] <= self.size - stored and not place["offset"] % item_bytes
            self.check.require(is_inside, f"{name!r} is not where the header says")
            end = place["offset"] + stored
            # Even an empty array's other axes must be of a size that NumPy can count.
            is_backed = size <= pages.MAX_DEFLATION * stored and math.prod(filter(None, place["shape"])) < 2**48
            self.check.require(is_backed, f"{name!r} claims {size:,} bytes, and has {stored:,}")
            has_rows = not name.startswith("table.") or place["shape"][0] == self.parquet.metadata.num_rows
            self.check.require(has_rows, f"{name!r} and the table disagree in length")

    @property
    def size(self) -> int:
        return len(self._content)

    def check_unchanged(self) -> None:
        self._blocks.check_unchanged()

    def release_pages(self) -> None:
        checksum.release_pages(self._content, 0, len(self._content))

    @contextmanager
    def reopened(self) -> Iterator[tuple[int, int]]:
        """A descriptor of the mapped file, and the address at which it is mapped; or -1 and 0 if it has been replaced.

        A kernel that reads by the descriptor adds no pages to the process's memory, and survives a file that is cut.
        Windows has no call for that, but neither does it let a mapped file be cut.
        """
        with ExitStack() as stack:
            found = -1, 0
            with suppress(OSError):
                descriptor = stack.enter_context(open(self.path, "rb", 0, opener=atomic.opener)).fileno()
                if hasattr(os, "pread") and os.path.samestat(os.fstat(descriptor), self._status):
                    found = descriptor, np.frombuffer(self._content, np.uint8).ctypes.data
            yield found

    def _chunks(self, name: str) -> list[Any]:
        metadata = self.parquet.metadata
        index = self.parquet.schema_arrow.get_field_index(name)
        self.check.require(index >= 0, f"it has no column {name!r}")
        return [metadata.row_group(group).column(index) for group in range(metadata.num_row_groups)]

    def check_pages(self, name: str) -> None:
        """Call before Arrow decodes a column."""
        for chunk in self._chunks(name):
            start = chunk.data_page_offset
            if self._blocks.unchecked:
                self._blocks.check(start, chunk.total_compressed_size)
            with self.check.parsing(f"column {name!r}", ValueError):
                count = pages.count_plain_values(self._content, start, start + chunk.total_compressed_size)
            self.check.require(count == chunk.num_values, f"the pages of {name!r} and the footer disagree")

    def head(self, name: str, rows: int) -> pa.Array:
        """The first rows of a column."""
        self.check_pages(name)
        parts = []
        with self.check.parsing(f"column {name!r}", OSError, pa.ArrowException):
            for batch in self.parquet.iter_batches(rows, columns=[name], use_threads=False):
                parts.append(batch.column(0)[:rows])
                rows -= len(parts[-1])
                if not rows:
                    break
        self.check.require(not rows, f"{name!r} and the footer disagree in length")
        return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)

    def _view(self, offset: int, dtype: DTypeLike, shape: list[int], strides: Any = None) -> checksum.Mapped:
        """Values where they lie in the file. They may be unaligned."""
        return checksum.Mapped(np.ndarray(shape, dtype, self._content, offset, strides), offset, self._blocks)

    def _views(self, name: str, dtype: DTypeLike, rows: int) -> Iterator[checksum.Mapped]:
        """A column's values in each row group, for its first `rows`. They are the ends of its pages."""
        chunks = self._chunks(name)
        kind = self.parquet.schema_arrow.field(name).type
        width = kind.list_size if pa.types.is_fixed_size_list(kind) else 0
        number = kind.value_type if width else kind
        self.check.require(number == pa.from_numpy_dtype(dtype), f"{name!r} is of a wrong type")
        size = np.dtype(dtype).itemsize
        for group, chunk in enumerate(chunks):
            start = chunk.data_page_offset
            total = chunk.total_compressed_size
            own = self.parquet.metadata.row_group(group).num_rows
            fits = chunk.num_values == own * (width or 1) and size * chunk.num_values < total
            self.check.require(fits, f"{name!r} and the footer disagree in length")
            shape = [min(own, rows), width] if width else [min(own, rows)]
            lead = pages.row_lead(width, dtype) if width else b""
            stride = len(lead) + (width or 0) * size
            if width and total == own * stride:
                yield self._view(start + len(lead), dtype, shape, (stride, size))
            else:
                yield self._view(start + total - size * chunk.num_values, dtype, shape)
            rows -= own
            if rows <= 0:
                return

    def mapped(self, name: str, dtype: DTypeLike) -> list[NDArray[Any]]:
        """A view of a column in each row group."""
        return [view[:] for view in self._views(name, dtype, sys.maxsize)]

    def _copy(self, views: list[checksum.Mapped]) -> NDArray[Any]:
        """Their rows as one new array, without holding them in memory twice."""
        rest = whole = np.empty((sum(map(len, views)), *views[0].shape[1:]), views[0].dtype)
        for values in (view[:] for view in views):
            for rows in row_slices(values, _COPIED_BYTES // values.itemsize):
                rest[rows] = values[rows]
                self.release_pages()
            rest = rest[len(values) :]
        return whole

    def read(self, limit: int | None = None, mapped: bool = False) -> Contents:
        """The first `limit` rows of the table, and all the arrays. With `mapped`, their numbers stay in the file.

        A deflated array comes as `pages.Deflated`, since its shape is still only a claim.
        """
        rows = min(self.parquet.metadata.num_rows, limit or self.parquet.metadata.num_rows)

        def column(field: pa.Field) -> Column:
            if not pa.types.is_fixed_size_list(field.type):
                values = self.head(field.name, rows)
                return values[: rows - values.null_count]
            self.check.require(field.type.value_type in _MATRIX_TYPES, f"{field.name!r} is of a wrong type")
            views = list(self._views(field.name, _MATRIX_TYPES[field.type.value_type], rows))
            if mapped and len(views) > 1:
                warn(f"{self.path} is read into memory and not mapped, as its matrix is in pieces; save it again")
            return views[0] if mapped and len(views) == 1 else self._copy(views)

        def array(name: str, place: Header) -> Any:
            offset, dtype, shape = (place[field] for field in ("offset", "dtype", "shape"))
            kept = [rows, *shape[1:]] if name.startswith("table.") else shape
            if "deflated" in place:
                return pages.Deflated(self._view(offset, np.uint8, [place["deflated"]])[:], dtype, shape, kept[0])
            return self._view(offset, dtype, kept) if mapped else self._copy([self._view(offset, dtype, kept)])

        arrays = {name: array(name, place) for name, place in self.header.get("arrays", {}).items()}
        table = {field.name: column(field) for field in self.parquet.schema_arrow}
        self.release_pages()
        return Contents(self.kind, self.header, table, arrays)


def unchanged(header: Header) -> Header:
    """The upgrade to a version that changes no field, and is there so that an earlier reader refuses the file."""
    return header
