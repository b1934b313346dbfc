"""From a table with an item a row to a document a group: baskets, or with `order_by` sequences."""

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.notices import warn
from .batches import Batch, Origin, Rows
from .columns import Column, arrays_of, filtered, is_text, joined_texts, lengths_of, unpacked
from .names import MISSING_MARKS, id_arrays, joined_ids
from .reading import Reading

WITHOUT_REPEATS = "baskets, in which a repeated item counts once"
_TIME = pa.timestamp("ns")
_SORTABLE = (pa.int64(), pa.float64(), _TIME, pa.timestamp("ns", "UTC"), pa.timestamp("us"))
# Other ways to write a time that can mean only one, and their forms in ISO 8601.
_TO_ISO = {
    r"^(\d{4})[-/](\d\d?)$": r"\1-\2-01",
    r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)": r"\1-0\2-0\3",
    r"^(\d{4})-0?(\d\d)-0?(\d\d)": r"\1-\2-\3",
    r"^(\d\d?:\d\d)": r"1970-01-01 \1",
    r" (\d:)": r" 0\1",
    r" ?(UTC|GMT)$": "Z",
    r" ([+-]\d\d)": r"\1",
}


def _parsed(texts: pa.Array) -> pa.Array | None:
    for kind in _SORTABLE:
        if kind == _TIME:
            for pattern, iso in _TO_ISO.items():
                texts = pc.replace_substring_regex(texts, pattern, iso)
        with suppress(pa.ArrowInvalid):
            return texts.cast(kind)
    return None


def _sortable(name: Column, cells: pa.Array) -> pa.Array:
    """Numbers or times. Text is parsed, since it would sort "10" before "9"."""
    if cells.null_count == len(cells):
        return pa.nulls(len(cells))
    if pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("ms"))
    if not is_text(cells.type):
        return getattr(cells, "storage", cells)  # pandas' periods are stored as their ordinals.
    texts = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    texts = pc.if_else(pc.is_in(texts, pa.array([*MISSING_MARKS, "NA", "NaT"], texts.type)), None, texts)
    if texts.null_count == len(texts):
        return pa.nulls(len(texts))
    parsed = _parsed(texts)
    if parsed is None:
        distinct = texts.drop_null().unique()
        cell = next((cell for cell in distinct if _parsed(pa.array([cell.as_py()])) is None), None)
        found = "numbers and times of several kinds" if cell is None else repr(cell.as_py())
        raise InputError(
            f"order_by= takes numbers, or times such as 2024-03-01 13:30, and the column {name!r} has {found}; "
            "convert it, as with pandas' to_datetime"
        )
    return parsed


def _order_column(name: Column, parts: list[Any]) -> pa.Array:
    arrays = [_sortable(name, unpacked(array)) for part in parts for array in arrays_of(part)]
    tables = [pa.table({"order": array}) for array in [pa.nulls(0), *arrays]]
    try:
        column = pa.concat_tables(tables, promote_options="permissive")["order"].combine_chunks()
        pc.sort_indices(column[:2])
    except pa.ArrowException as error:
        raise InputError(
            f"order_by= takes numbers or times of one kind; convert the column {name!r} ({error})"
        ) from None
    return pc.if_else(column.is_null(nan_is_null=True), None, column)


def _numbered(keys: list[pa.Array]) -> NDArray[np.int64]:
    """Rows that agree in every key get one number, in order of first sight."""
    numbers = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        own = key.dictionary_encode()
        numbers = numbers * len(own.dictionary) + own.indices.to_numpy()
        if len(keys) > 1:
            numbers = pa.array(numbers).dictionary_encode().indices.to_numpy().astype(np.int64)
    return numbers


def _of_each(name: Column, cells: pa.Array, numbers: NDArray[np.int64]) -> list[Any]:
    """The one cell, such as a label, that the rows with each number have."""
    filled = np.flatnonzero(cells.is_valid())
    rows = np.full(numbers.max(initial=-1) + 1, -1)
    rows[numbers[filled]] = filled
    own = cells.take(pa.array(rows, mask=rows < 0))
    for row in pc.indices_nonzero(pc.not_equal(cells, own.take(numbers)).fill_null(False))[:1].to_pylist():
        both = f"{cells[row].as_py()!r} and {own[numbers[row]].as_py()!r}"
        raise InputError(f"the rows of one group have {both} in the column {name!r}; give each group one")
    return list(own.to_pylist())


def grouped(tables: Iterable[Rows], reading: Reading) -> Batch:
    """Each key's items, with its other cells. Keys come in order of first sight, and tied items in the rows' order.

    The columns are those of the items, of the keys, the others, and those to order by.
    """
    widths = len(reading.column) or 1, len(reading.group_by), len(reading.other_columns)
    id_parts: list[list[pa.Array]] = [[] for _ in range(sum(widths))]
    order_parts: list[list[Any]] = [[] for _ in reading.order_by]
    for rows in tables:
        for column, found in zip(rows.columns, id_parts, strict=False):
            found += id_arrays(column, len(rows.lines) > 0, reading.revision)
        for column, found in zip(rows.columns[len(id_parts) :], order_parts, strict=True):
            found.append(column)
    columns = map(joined_ids, id_parts)
    (items, *more), keys, others = (list(islice(columns, width)) for width in widths)
    if more:
        items = joined_texts([column.cast(pa.large_string()) for column in (items, *more)])
        items = pc.if_else(pc.equal(items, ""), None, items)
    times = list(map(_order_column, reading.order_by, order_parts))

    has_cells = [column.is_valid() for column in (items, *keys, *times)]
    is_whole = reduce(pc.and_, has_cells)
    halves = pc.sum(pc.xor(is_whole, reduce(pc.or_, has_cells))).as_py()
    if halves:
        key = "a key to group or order by" if times else "the key to group by"
        warn(f"skipped {halves:,} of {len(items):,} rows, in which the item or {key} is empty")

    numbers = _numbered([key.filter(is_whole) for key in keys])
    sort_keys = {str(k): key for k, key in enumerate([numbers, *(time.filter(is_whole) for time in times)])}
    order = pc.sort_indices(pa.table(sort_keys), [(name, "ascending") for name in sort_keys])
    offsets = np.concatenate([[0], np.cumsum(np.bincount(numbers))])
    lists = pa.LargeListArray.from_arrays(offsets, items.filter(is_whole).take(order))
    named = zip(reading.other_columns, others, strict=True)
    cells = tuple(_of_each(name, column.filter(is_whole), numbers) for name, column in named)
    return Batch(lists, origin=Origin(), columns=cells)


def without_repeats(baskets: pa.Array) -> pa.Array:
    """Each basket with only the first of its equal items."""
    owners = np.arange(len(baskets)).repeat(lengths_of(baskets))
    numbers = _numbered([pa.array(owners), baskets.flatten()])
    is_first = np.diff(np.maximum.accumulate(numbers), prepend=-1) > 0
    return baskets if is_first.all() else filtered(baskets, is_first)
