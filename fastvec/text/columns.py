"""Tables in memory: the columns of NumPy, pandas, Polars or Arrow, and dicts as rows."""

import math
import numbers
import reprlib
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import frozen
from .._base.checks import InputError, InputTypeError

Column: TypeAlias = str | int  # A name, or a position from 0.
Wanted: TypeAlias = Sequence[Column | None]  # The Nones stand for the columns that the others leave.
_WIKI_KEYS = {"id", "revid", "url", "title", "text"}  # WikiExtractor's, of which only one holds a document.
_SEARCHED_ROWS = 100_000  # For a column, so that a huge file is not read to report a misspelling.


class NoColumnError(InputError):
    pass


def no_column(table: str, names: Iterable[Any], column: Column | None) -> NoColumnError:
    problem = "is a table, so pass column=" if column is None else f"has no column {column!r}"
    shown = [repr(place if name is None else name)[:60] for place, name in enumerate(islice(names, 50))]
    return NoColumnError(f"{table} {problem}; its columns are {', '.join(shown)}")


def places_of(names: Sequence[Any], column: Column | None) -> list[int]:
    """Where a name stands; failing that, where it does if case and outer spaces are ignored."""
    if column is None:
        return []
    exact = [place for place, name in enumerate(names) if name == column]
    if exact or isinstance(column, int):
        return exact
    wanted = column.strip().casefold()
    return [
        place
        for place, name in enumerate(names)
        if wanted and name is not None and str(name).strip().casefold() == wanted
    ]


def as_position(column: Column | None) -> int | None:
    """The command line has only strings, so digits are a position too, unless a column has that name."""
    if isinstance(column, str):
        return int(column) if column.isascii() and column.isdecimal() and len(column) < 10 else None
    return column


def _find_field(table: str, names: Sequence[Any], column: Column, nests: bool) -> tuple[int, list[str]]:
    places = places_of(names, column)
    if len(places) > 1:
        raise InputError(f"{table} has {len(places)} columns named {column!r}; rename all but one")
    if places:
        return places[0], []
    position = as_position(column)
    if position is not None and 0 <= position < len(names):
        return position, []
    keys = column.split(".") if nests and isinstance(column, str) else []
    for outer in reversed(range(1, len(keys))):
        for place in places_of(names, ".".join(keys[:outer])):
            return place, keys[outer:]
    raise no_column(table, names, column)


def find_fields(table: str, names: Sequence[Any], columns: Wanted, nests: bool = True) -> list[tuple[int, list[str]]]:
    """Where each column stands, and the keys inside it that a dotted name goes on to."""
    found = {column: _find_field(table, names, column, nests) for column in columns if column is not None}
    if None not in columns:
        return [found[column] for column in columns]  # type: ignore[index]
    left = sorted(set(range(len(names))) - {place for place, _ in found.values()})
    if len(left) != columns.count(None):
        raise no_column(table, names, None)
    return [(left.pop(0), []) if column is None else found[column] for column in columns]


def has_positions(columns: Wanted) -> bool:
    """Whether a list is a row of cells, and not a document's tokens."""
    return int in map(type, columns) or columns.count(None) > 1


def find_columns(table: str, names: Sequence[Any], columns: Wanted) -> list[int]:
    """For a table whose cells are all plain."""
    return [place for place, _ in find_fields(table, names, columns, nests=False)]


def nested_value(value: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def nested_field(column: Any, keys: Sequence[str]) -> Any:
    """What lies under these keys in each of a column's cells."""
    if not keys:
        return column
    if isinstance(column, pa.Array | pa.ChunkedArray):
        with suppress(pa.ArrowException):
            return pc.struct_field(column, list(keys))
    else:
        cells = [nested_value(cell, keys) for cell in record_cells(column)]
        if any(cell is not None for cell in cells):
            return cells
    raise NoColumnError(f"no cell of the column has the key {'.'.join(keys)!r} inside it; check the dotted name")


def column_names(table: Any) -> list[Any]:
    if hasattr(table, "collect_schema"):  # Polars, whose tables may be lazy.
        return list(table.collect_schema().names())
    return list(table.column_names if hasattr(table, "column_names") else table.columns)


def record_cells(column: Any) -> list[Any]:
    """In Python's own types."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":  # The finest would become integers.
        return list(column)
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def bytes_of(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    _, offsets, content = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return frozen(np.frombuffer(content or b"", np.uint8)), frozen(offsets)


def strings_of(spelled: NDArray[np.uint8], ends: NDArray[np.int64], copies: bool = True) -> pa.Array:
    """String k is spelled[ends[k] : ends[k + 1]]. A copy frees whatever larger arrays those are parts of."""
    parts = (ends.copy(), spelled[: ends[-1]].copy()) if copies else (ends, spelled)
    return pa.LargeStringArray.from_buffers(len(ends) - 1, *map(pa.py_buffer, parts))


def integers_of(numbers: NDArray[Any]) -> pa.Array:
    """Given NumPy's array itself, Arrow would import pandas, which a first answer should not wait for."""
    return pa.Array.from_buffers(
        pa.int64(), len(numbers), [None, pa.py_buffer(np.ascontiguousarray(numbers, np.int64))]
    )


def joined_texts(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row's cells, with a space between those that are not empty."""
    space, nothing = pa.array([" ", ""], pa.large_string())
    joined = columns[0].fill_null("")
    for column in columns[1:]:
        more = column.fill_null("")
        lacks_one = pc.or_(pc.equal(joined, nothing), pc.equal(more, nothing))
        joined = pc.binary_join_element_wise(joined, more, pc.if_else(lacks_one, nothing, space))
    return joined


def is_table(source: Any) -> bool:
    return hasattr(source, "collect_schema") or hasattr(source, "column_names") or hasattr(source, "columns")


def is_missing(value: Any) -> bool:
    """None, or one of pandas' marks for a missing value."""
    return (
        value is None
        or (isinstance(value, float | np.floating) and math.isnan(value))
        or type(value).__name__ in ("NAType", "NaTType")
    )


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _plain(cell: Any) -> Any:
    """A cell in Python's own types. pandas' `groupby(...).unique()` gives arrays of its own, for example."""
    if hasattr(cell, "tolist") and hasattr(cell, "__len__"):
        return cell.tolist()
    if is_missing(cell):
        return None
    return str(cell) if isinstance(cell, numbers.Number) else cell


def _chunks(column: Any) -> list[pa.Array]:
    if isinstance(column, pa.Array):
        return [column]
    with suppress(pa.ArrowTypeError, pa.ArrowInvalid):
        return list(pa.chunked_array(column if hasattr(column, "__arrow_c_stream__") else [column]).chunks)
    return list(pa.chunked_array([list(map(_plain, column))]).chunks)


def arrays_of(column: Any) -> list[pa.Array]:
    """A column's parts. Where it mixes numbers with text, the numbers become text."""
    try:
        arrays = _chunks(column)
    except (pa.ArrowTypeError, pa.ArrowInvalid, OverflowError) as error:
        raise InputTypeError(f"the column must hold only text or only lists of tokens; convert it ({error})") from None
    try:
        for array in arrays:  # Another library may have mapped it from a damaged file, and kernels trust its offsets.
            array.validate(full=True)
    except pa.ArrowException as error:
        raise InputError(f"the column is damaged ({error}); read it again from a sound file") from None
    return arrays


def unpacked(array: pa.Array) -> pa.Array:
    """A categorical column as its values."""
    if not pa.types.is_dictionary(array.type):
        return array
    values = array.dictionary  # Arrow cannot take from string views.
    return (values.cast(pa.large_string()) if is_text(values.type) else values).take(array.indices)


def lengths_of(lists: pa.Array) -> NDArray[Any]:
    return np.asarray(pc.list_value_length(lists).fill_null(0).to_numpy())


def filtered(lists: pa.Array, is_kept: NDArray[np.bool_]) -> pa.Array:
    """Each list with only some of its tokens. `is_kept` has an entry for each token of them all."""
    kept_before = np.append(0, np.cumsum(is_kept))
    offsets = np.append(0, np.cumsum(lengths_of(lists)))
    return pa.LargeListArray.from_arrays(kept_before[offsets], unpacked(lists.flatten()).filter(is_kept))


def _as_lists(lists: pa.Array) -> pa.Array | None:
    token = lists.type.value_type
    if pa.types.is_dictionary(token):
        token = token.value_type
        if is_text(token):
            lists = lists.cast(pa.large_list(pa.dictionary(pa.int64(), pa.large_string())))
    if not (is_text(token) or is_number(token) or isinstance(token, pa.UuidType)):
        return None
    # Lists of unequal lengths are often padded with missing values, which makes floats of whole numbers.
    if lists.flatten().null_count or pa.types.is_floating(token):
        lists = filtered(lists, ~unpacked(lists.flatten()).is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
    if isinstance(token, pa.UuidType) or (token == pa.uint64() and (pc.max(lists.flatten()).as_py() or 0) >> 63):
        spelled = [list(map(str, tokens or ())) for tokens in lists.to_pylist()]
        return pa.array(spelled, pa.large_list(pa.large_string()))
    with suppress(pa.ArrowInvalid):  # A float has a fraction, or is too large to be exact.
        return lists.cast(pa.large_list(pa.large_string() if is_text(token) else pa.int64()))
    return None


def as_documents(array: pa.Array) -> pa.Array:
    """The column as strings, lists of strings or lists of int64, however Arrow had it laid out."""
    array = unpacked(array)
    if is_text(array.type):
        return array.cast(pa.large_string())
    is_list = isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    lists = _as_lists(array) if is_list else None
    if lists is not None:
        return lists
    hint = "; for a table with one item a row, pass group_by=" if is_number(array.type) else ""
    if is_list and pa.types.is_floating(array.type.value_type):
        hint = "; ids must be whole numbers, and floats lose their last digits past 2**53, so read them as text"
    raise InputTypeError(f"a document must be text, a list of strings or a list of integers, not {array.type}{hint}")


def _is_long_id(token: Any) -> bool:
    return isinstance(token, uuid.UUID) or (isinstance(token, int) and not -(2**63) <= token < 2**63)


def to_arrow(documents: list[Any]) -> pa.Array:
    try:
        with suppress(pa.ArrowException, OverflowError):
            return as_documents(pa.array(documents))
        lists = [[token for token in tokens if not is_missing(token)] for tokens in documents]
        if any(_is_long_id(token) for tokens in lists for token in tokens):
            lists = [list(map(str, tokens)) for tokens in lists]
        return as_documents(pa.array(lists))
    except (pa.ArrowException, OverflowError) as error:
        raise InputTypeError(f"tokens must be all strings or all 64-bit integers ({error})") from None
    except UnicodeEncodeError as error:
        raise InputError(f"a document holds {error.object[error.start]!r}, half of a character; remove it") from None


class Records:
    """Any record may lack a column, but not all of them."""

    def __init__(self, name: str, columns: Wanted) -> None:
        self._name = name
        self._columns = columns
        # A position, or the column that is left, stays the key that it was first, since keys may come in any order.
        self._keys: dict[int, Any] = {}
        self._absent = dict.fromkeys(range(len(columns)))
        self._seen_keys: dict[Any, None] = {}
        self._count = 0
        self.paths = lru_cache(1000)(self._paths)  # Records mostly share their keys.

    def _paths(self, keys: tuple[Any, ...]) -> list[list[Any] | None]:
        """For each column, the keys that lead to its cell, or None if a record with these keys lacks it."""
        columns = dict(enumerate(self._columns)) | {k: key for k, key in self._keys.items() if key in keys}
        if columns[0] is None and "text" in keys and _WIKI_KEYS.issuperset(keys):
            columns[0] = "text"
        present = {}
        for k, column in columns.items():
            if column is not None:
                with suppress(NoColumnError):
                    _find_field("the object", keys, column, nests=True)
                    present[k] = column
        unnamed = {k: None for k, column in columns.items() if column is None and len(keys) > len(present)}
        wanted = present | unnamed
        paths: list[list[Any] | None] = [None] * len(columns)
        for k, (place, inner) in zip(wanted, find_fields("the object", keys, list(wanted.values())), strict=True):
            paths[k] = [keys[place], *inner]
            if not inner:
                self._keys.setdefault(k, keys[place])
        return paths

    def _note_presence(self, record: Mapping[Any, Any], paths: list[list[Any] | None], row: list[Any]) -> None:
        for k, path in enumerate(paths):
            if path and (len(path) == 1 or row[k] is not None):
                self._absent.pop(k, None)
        for key, value in record.items():
            inner = [f"{key}.{own}" for own in value] if isinstance(value, Mapping) else [key]
            self._seen_keys |= dict.fromkeys(inner)

    def cells(self, record: Any) -> list[Any]:
        """A value that is no dict is the document itself, or else a list of the row's cells."""
        self._count += 1
        if isinstance(record, Mapping):
            paths = self.paths(tuple(record))
            row = [path and nested_value(record[path[0]], path[1:]) for path in paths]
            if self._absent:
                self._note_presence(record, paths, row)
            return row
        if isinstance(record, list | tuple) and has_positions(self._columns):
            return [record[place] for place in find_columns("the list", [None] * len(record), self._columns)]
        if record is None or len(self._columns) == 1:
            return [record] * len(self._columns)
        raise InputError(f"{reprlib.repr(record)} is not an object, so it has no columns")

    def refuse_absent_columns(self, at_end: bool) -> None:
        if self._absent and self._seen_keys and (at_end or self._count > _SEARCHED_ROWS):
            raise no_column(self._name, self._seen_keys, self._columns[next(iter(self._absent))])
