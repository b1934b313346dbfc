"""Results in rows, which print as text and display in a notebook."""

import html
import re
from collections.abc import Iterable
from typing import Any, SupportsIndex, overload

from .checks import InputKeyError

# Rows. A notebook keeps all that it displays in its file.
_MAX_SHOWN = 100
_SHOWN_AT_EACH_END = 10
_LONGEST_SHOWN = 200  # Characters in a cell.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """With control characters spelled out, so that a token cannot steer a terminal or break a row.

    So are lone surrogates, which stand for the undecodable bytes of a file's name and cannot be printed.
    """
    return _UNPRINTABLE.sub(lambda match: match[0] if match[0] in keep else repr(match[0])[1:-1], text)


def joined(value: Any) -> Any:
    """A list as "a, b, c", and anything else as it is."""
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if value is ...:
        return "..."
    if isinstance(value, float):
        return f"{value:.3f}"
    return printable(str(joined(value)))


def _shortened(row: dict[str, Any]) -> dict[str, Any]:
    return {
        name: f"{value[:_LONGEST_SHOWN]}..." if isinstance(value, str) and len(value) > _LONGEST_SHOWN else value
        for name, value in row.items()
    }


def _names(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _grid(rows: list[dict[str, Any]]) -> list[list[str]]:
    names = _names(rows)
    return [list(map(_cell, names)), *([_cell(row.get(name)) for name in names] for row in rows)]


def _aligned(rows: list[dict[str, Any]]) -> str:
    are_text = (any(isinstance(row.get(name), str | list | tuple) for row in rows) for name in _names(rows))
    pads = [str.ljust if is_text else str.rjust for is_text in are_text]
    grid = _grid(rows)
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ("  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) for row in grid)
    return "\n".join(line.rstrip() for line in lines)


class Table(list[dict[str, Any]]):
    """A list of rows, each a dict. `json.dumps` and `pandas.DataFrame` take it as it is.

    `table["word"]` is a column. A long table displays only its ends, and a long text only its start. `print` gives all.
    """

    def __init__(self, rows: Iterable[dict[str, Any]] = ()) -> None:
        """Unlike a list, it takes them by keyword too."""
        super().__init__(rows)

    @overload
    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, index: slice) -> "Table": ...

    @overload
    def __getitem__(self, index: str) -> list[Any]: ...

    def __getitem__(self, index: SupportsIndex | slice | str) -> "dict[str, Any] | Table | list[Any]":
        if not isinstance(index, str):
            return Table(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)
        if self and not any(index in row for row in self):
            raise InputKeyError(f"there is no column {index!r}; the columns are {', '.join(map(repr, _names(self)))}")
        return [row.get(index) for row in self]

    def _shown(self) -> tuple[list[dict[str, Any]], str]:
        """The rows to display, and a line about any others."""
        if len(self) <= _MAX_SHOWN:
            return list(map(_shortened, self)), ""
        first, last = (list(map(_shortened, end)) for end in (self[:_SHOWN_AT_EACH_END], self[-_SHOWN_AT_EACH_END:]))
        gap = dict.fromkeys(_names(first + last), ...)
        return [*first, gap, *last], f"{len(self):,} rows; print(table) gives them all"

    def __str__(self) -> str:
        return _aligned(self)

    def __repr__(self) -> str:
        rows, size = self._shown()
        return (_aligned(rows) if rows else "(no rows)") + (size and f"\n{size}")

    def _repr_html_(self) -> str:
        shown, size = self._shown()
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for k, row in enumerate(_grid(shown))
            for tag in ["td" if k else "th"]
        ]
        # The classes keep notebooks from typesetting a word such as $x_1$.
        table = f'<table class="tex2jax_ignore mathjax_ignore"><tr>{"</tr><tr>".join(rows)}</tr></table>'
        return table + (size and f"<p>{size}</p>")
