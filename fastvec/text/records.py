"""Dicts as the rows of a table, whether they come from JSON or from a list."""

import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .._base.checks import InputError
from .columns import NoColumnError, Wanted, find_fields, nested_value, no_column

_WIKI_KEYS = {"id", "revid", "url", "title", "text"}  # WikiExtractor's, of which only one holds a document.
_SEARCHED_ROWS = 100_000  # For a column, so that a huge file is not read to report a misspelling.
_MOST_REMEMBERED = 1000
_UNKNOWN = object()


class Records:
    """Any record may lack a column, but not all of them."""

    def __init__(self, name: str, columns: Wanted) -> None:
        self._name = name
        self._columns = columns
        # A position, or the column that is left, stays the key that it was first, since keys may come in any order.
        self._names: list[Any] = [_UNKNOWN] * len(columns)
        self._absent = dict.fromkeys(range(len(columns)))
        self._seen_keys: dict[Any, None] = {}
        self._count = 0
        self._paths: dict[tuple[Any, ...], list[list[Any] | None]] = {}  # Records mostly share their keys.

    def _find(self, keys: tuple[Any, ...]) -> list[list[Any] | None]:
        columns: list[Any] = [
            own if own in keys else column for own, column in zip(self._names, self._columns, strict=True)
        ]
        if columns[0] is None and "text" in keys and _WIKI_KEYS.issuperset(keys):
            columns[0] = "text"
        present = []
        for column in filter(lambda column: column is not None, columns):
            with suppress(NoColumnError):
                find_fields("the object", keys, [column])
                present.append(column)
        # The one column that the others leave.
        if None in columns and len(keys) > len(present):
            present.append(None)
        fields = dict(zip(present, find_fields("the object", keys, present), strict=True))
        paths = [[keys[fields[column][0]], *fields[column][1]] if column in fields else None for column in columns]
        for k, path in enumerate(paths):
            if path and len(path) == 1 and self._names[k] is _UNKNOWN:
                self._names[k] = path[0]
        return paths

    def paths(self, record: Mapping[Any, Any]) -> list[list[Any] | None]:
        """For each column, the keys that lead to its cell, or None if this record lacks it."""
        keys = tuple(record)
        if keys not in self._paths:
            if len(self._paths) == _MOST_REMEMBERED:
                self._paths.clear()
            self._paths[keys] = self._find(keys)
        return self._paths[keys]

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
            paths = self.paths(record)
            row = [path and nested_value(record[path[0]], path[1:]) for path in paths]
            if self._absent:
                self._note_presence(record, paths, row)
            return row
        if isinstance(record, list | tuple) and any(isinstance(column, int) for column in self._columns):
            return [record[place] for place, _ in find_fields("the list", [None] * len(record), self._columns)]
        if record is None or len(self._columns) == 1:
            return [record] * len(self._columns)
        raise InputError(f"{reprlib.repr(record)} is not an object, so it has no columns")

    def refuse_absent_columns(self, at_end: bool) -> None:
        if self._absent and self._seen_keys and (at_end or self._count > _SEARCHED_ROWS):
            raise no_column(self._name, self._seen_keys, self._columns[next(iter(self._absent))])
