"""Columns in memory, of Python, NumPy, pandas, Polars or Arrow, in the few Arrow types that fastvec works on."""

import math
import numbers
import unicodedata
from typing import Any

import pyarrow as pa


def is_table(source: Any) -> bool:
    return hasattr(source, "collect_schema") or hasattr(source, "column_names") or hasattr(source, "columns")


def is_missing(value: Any) -> bool:
    """None, or one of pandas' marks for a missing value."""
    return value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def number_as_text(cell: Any) -> Any:
    """In a column of text, a cell such as 42 is often stored as a number."""
    return str(cell) if isinstance(cell, numbers.Number) and not is_missing(cell) else cell


def as_name(cell: Any) -> Any:
    """An item or a label from a file, so that those which look the same are the same."""
    return unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip()) if isinstance(cell, str) else cell


def _plain(cell: Any) -> Any:
    """A cell in Python's own types. pandas' `groupby(...).unique()` gives arrays of its own, for example."""
    if hasattr(cell, "tolist") and hasattr(cell, "__len__"):
        return cell.tolist()
    return None if is_missing(cell) else number_as_text(cell)


def _validated(array: pa.Array) -> pa.Array:
    """Another library may have mapped it from a damaged file, and kernels trust its offsets and indices."""
    try:
        array.validate(full=True)
    except pa.ArrowException as error:
        raise ValueError(f"the column is damaged ({error}); read it again from a sound file") from None
    return array


def arrays_of(column: Any) -> list[pa.Array]:
    """A column's parts. Where it mixes numbers with text, the numbers become text."""
    return list(map(_validated, _chunks(column)))


def _chunks(column: Any) -> list[pa.Array]:
    if isinstance(column, pa.Array):
        return [column]
    try:
        try:
            return list(pa.chunked_array(column if hasattr(column, "__arrow_c_stream__") else [column]).chunks)
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            return list(pa.chunked_array([list(map(_plain, column))]).chunks)
    except (pa.ArrowTypeError, pa.ArrowInvalid, OverflowError) as error:
        raise TypeError(f"the column must hold only text or only lists of tokens; convert it ({error})") from None


def unpacked(array: pa.Array) -> pa.Array:
    """A categorical column as its values."""
    if not pa.types.is_dictionary(array.type):
        return array
    values = array.dictionary  # Arrow cannot take from string views.
    return (values.cast(pa.large_string()) if is_text(values.type) else values).take(array.indices)


def as_documents(array: pa.Array) -> pa.Array:
    """The column as strings, lists of strings or lists of int64, however Arrow had it laid out."""
    array = unpacked(array)
    if is_text(array.type):
        return array.cast(pa.large_string())
    if isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        categorical = pa.types.is_dictionary(array.type.value_type)
        token = array.type.value_type.value_type if categorical else array.type.value_type
        if is_text(token) or pa.types.is_integer(token):
            if categorical and is_text(token):
                array = array.cast(pa.large_list(pa.dictionary(pa.int64(), pa.large_string())))
            lists = array.cast(pa.large_list(pa.large_string() if is_text(token) else pa.int64()))
            if lists.flatten().null_count:
                raise ValueError("a list of tokens holds a missing value; drop those first")
            return lists
    hint = "; for a table with one item a row, pass group_by=" if is_number(array.type) else ""
    raise TypeError(f"a document must be text, a list of strings or a list of integers, not {array.type}{hint}")


def to_arrow(documents: list[Any]) -> pa.Array:
    try:
        return as_documents(pa.array(documents))
    except (pa.ArrowException, OverflowError) as error:
        raise TypeError(f"tokens must be all strings or all 64-bit integers ({error})") from None
    except UnicodeEncodeError as error:
        raise ValueError(f"a document holds {error.object[error.start]!r}, half of a character; remove it") from None
