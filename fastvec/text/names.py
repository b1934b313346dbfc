"""The one rule for what a label, a key or an item is.

Text files have no types, and programs differ in how they write a value. So two values are the same if they are spelled
the same, and a whole number is spelled without a fraction: 1, 1.0, "1" and "1.0" are one. Labels, which people type,
are also the same if they differ only in case or in outer spaces. Items and keys are often codes, in which case counts.
"""

import numbers
import re
import unicodedata
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._base.checks import InputError, InputTypeError
from .columns import arrays_of, is_missing, is_text, unpacked

# How databases and spreadsheets write a missing value. "NA", "null" and "nan" may be a country, a name and a language.
MISSING_MARKS = ("", "NULL", "\\N", "#N/A", "NaN")

_WITH_ZERO_FRACTION = re.compile(r"^(0|-?[1-9][0-9]*)\.0$")
_SCIENTIFIC = r"^-?[0-9](?:(?:[.,][0-9]+)?[Ee]\+[0-9][0-9]|\.[0-9]+E[0-9][0-9]?)$"
_EXACT_FLOATS = 2**53


def tidied(cell: Any) -> Any:
    """A cell from a text file, so that those which look the same are the same."""
    return unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip()) if isinstance(cell, str) else cell


def spelling(value: Any) -> str:
    return _WITH_ZERO_FRACTION.sub(r"\1", str(value))


def label_key(label: Any) -> str:
    """Labels with equal keys are one."""
    return spelling(tidied(label)).casefold()


def is_missing_name(value: Any) -> bool:
    return value.strip() in MISSING_MARKS if isinstance(value, str) else is_missing(value)


def as_key(value: Any, has_integers: bool) -> Any:
    """An item that is asked for, in the type of a vocabulary's keys if it can be spelled so."""
    if not isinstance(value, str | numbers.Real | uuid.UUID) or isinstance(value, bool) or is_missing(value):
        return value
    spelled = spelling(value)
    if not has_integers:
        return spelled
    return int(spelled) if re.fullmatch(r"0|-?[1-9][0-9]{0,18}", spelled) else value


def _refuse_rounded(example: Any) -> None:
    raise InputError(
        f"{example!r} is an id that has lost its last digits, as a float or in a spreadsheet, so different ids may "
        "have become one; export and read the column as text, as with pandas' dtype=str"
    )


def _spelled_out(number: str) -> str:
    """R writes 100000 as 1e+05, and Java 12345678.0 as 1.2345678E7. Only a spreadsheet's "E+" may drop digits."""
    value = Decimal(number.replace(",", "."))
    if abs(value) >= _EXACT_FLOATS or ("E+" in number and int(value.as_tuple().exponent) > 0):
        _refuse_rounded(number)
    return number if value % 1 else str(int(value))


def as_id(value: Any) -> str | int | None:
    """A row's own id, as it stands, in a type that JSON has."""
    if isinstance(value, float) and abs(value) >= _EXACT_FLOATS:
        _refuse_rounded(value)
    if isinstance(value, str) or is_missing(value):
        return value if isinstance(value, str) and value else None
    key: str | int = as_key(value, has_integers=True) if isinstance(value, numbers.Real) else ""
    return key if type(key) is int and abs(key) < 2**63 else str(value)


def _plain(value: Any) -> Any:
    """Arrow takes neither UUIDs among strings nor integers past 64 bits."""
    if isinstance(value, float) and abs(value) >= _EXACT_FLOATS:
        _refuse_rounded(value)
    return None if is_missing(value) else value if isinstance(value, str | list | dict) else spelling(value)


def _arrays(column: Any) -> list[pa.Array]:
    try:
        arrays = arrays_of(column)
        if not any(isinstance(array.type, pa.BaseExtensionType) for array in arrays):
            return arrays
        column = pa.chunked_array(arrays).to_pylist()
    except TypeError:
        pass
    return arrays_of(list(map(_plain, column)))


def _changed(texts: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Ids repeat, so only the distinct ones pass through Python."""
    encoded = texts.dictionary_encode()
    return pa.array(map(change, encoded.dictionary.to_pylist()), pa.large_string()).take(encoded.indices)


def _respelled(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _WITH_ZERO_FRACTION.pattern, r"\1")


def _ids(array: pa.Array, is_from_text: bool, revision: int) -> pa.Array:
    array = unpacked(array)
    if pa.types.is_nested(array.type):
        raise InputTypeError(f"each cell must be one item, key or id, not {array.type}")
    if pa.types.is_floating(array.type):  # pandas turns a column of integers into floats if a cell is empty.
        array = pc.if_else(pc.is_nan(array), None, array)
        largest = pc.max(pc.abs(array)).as_py() or 0
        if largest > 2 ** (np.finfo(array.type.to_pandas_dtype()).nmant + 1) - 1:
            _refuse_rounded(largest)
        if not pc.any(pc.not_equal(pc.floor(array), array)).as_py():
            return array.cast(pa.int64())
    if pa.types.is_integer(array.type) and (pc.max(array).as_py() or 0) < 1 << 63:  # A hash may be larger.
        return array.cast(pa.int64())
    try:
        texts = array.cast(pa.large_string())
    except pa.ArrowInvalid:
        raise InputError("an item, key or id is bytes that are not UTF-8; turn that column into text") from None
    if is_from_text and is_text(array.type):
        is_ascii = pc.all(pc.string_is_ascii(texts)).as_py()
        texts = pc.utf8_trim_whitespace(texts) if is_ascii else _changed(texts, tidied)
    if revision > 2 and pc.any(pc.match_substring_regex(texts, _SCIENTIFIC)).as_py():
        texts = _changed(texts, lambda text: _spelled_out(text) if re.match(_SCIENTIFIC, text) else text)
    if revision > 2 and pc.any(pc.ends_with(texts, ".0")).as_py():
        texts = _respelled(texts)
    marks = pa.array(MISSING_MARKS if revision > 2 else [""], pa.large_string())
    return pc.if_else(pc.is_in(texts, marks), None, texts)


def id_arrays(column: Any, is_from_text: bool, revision: int) -> list[pa.Array]:
    """A column of items or keys as integers, or else as text. A missing one is null.

    The strings of a typed table keep their spaces and accents, to match the user's own.
    """
    return [_ids(array, is_from_text, revision) for array in _arrays(column)]


def joined_ids(parts: list[pa.Array]) -> pa.Array:
    """Integers only if every part has them, as if the table had been read whole."""
    kinds = {part.type for part in parts if part.null_count < len(part)}
    kind = pa.large_string() if pa.large_string() in kinds else pa.int64()
    ids = pa.chunked_array([part.cast(kind) for part in parts], kind).combine_chunks()
    return _respelled(ids) if len(kinds) > 1 else ids
