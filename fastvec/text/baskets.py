"""Rows that share a key, such as the lines of one order, as one document."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.notices import warn
from .batches import Batch, Origin, Rows
from .columns import Column, joined_texts
from .names import id_arrays, joined_ids
from .reading import Reading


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


def baskets(tables: Iterable[Rows], reading: Reading) -> Batch:
    """Each key's items in the rows' order, with its other cells. Keys come in order of first sight.

    The columns are those of the items, then of the keys, then the others.
    """
    first_key = len(reading.column) or 1
    first_other = first_key + len(reading.group_by)
    parts: list[list[pa.Array]] = [[] for _ in range(first_other + len(reading.other_columns))]
    for rows in tables:
        for column, found in zip(rows.columns, parts, strict=True):
            found += id_arrays(column, len(rows.lines) > 0, reading.revision)
    columns = list(map(joined_ids, parts))
    items = columns[0]
    if first_key > 1:
        items = joined_texts([column.cast(pa.large_string()) for column in columns[:first_key]])
        items = pc.if_else(pc.equal(items, ""), None, items)
    keys = columns[first_key:first_other]
    has_cells = [column.is_valid() for column in (items, *keys)]
    is_whole = reduce(pc.and_, has_cells)
    halves = pc.sum(pc.xor(is_whole, reduce(pc.or_, has_cells))).as_py()
    if halves:
        warn(f"skipped {halves:,} of {len(items):,} rows, in which the item or the key to group by is empty")
    numbers = _numbered([key.filter(is_whole) for key in keys])
    order = numbers.argsort(kind="stable")
    offsets = np.concatenate([[0], np.cumsum(np.bincount(numbers))])
    lists = pa.LargeListArray.from_arrays(offsets, items.filter(is_whole).take(order))
    named = zip(reading.other_columns, columns[first_other:], strict=True)
    others = tuple(_of_each(name, column.filter(is_whole), numbers) for name, column in named)
    return Batch(lists, origin=Origin(), columns=others)
