"""Results in rows, which print as text and display in a notebook."""

import html
import re
from collections.abc import Iterable
from typing import Any, SupportsIndex, overload


def printable(text: str) -> str:
    """With control characters spelled out, so that a token cannot steer a terminal or break a row."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def joined(value: Any) -> Any:
    """A list as "a, b, c", and anything else as it is."""
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.3f}"
    return printable(str(joined(value)))


class Table(list[dict[str, Any]]):
    """A list of rows, each a dict. `json.dumps` and `pandas.DataFrame` take it as it is."""

    def __init__(self, rows: Iterable[dict[str, Any]] = ()) -> None:
        super().__init__(rows)

    @overload
    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, index: slice) -> "Table": ...

    def __getitem__(self, index: SupportsIndex | slice) -> "dict[str, Any] | Table":
        return Table(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)

    def _grid(self) -> list[list[str]]:
        names = list(dict.fromkeys(name for row in self for name in row))
        return [list(map(_cell, names)), *([_cell(row.get(name)) for name in names] for row in self)]

    def __repr__(self) -> str:
        names = dict.fromkeys(name for row in self for name in row)
        are_text = (any(isinstance(row.get(name), str | list | tuple) for row in self) for name in names)
        pads = [str.ljust if is_text else str.rjust for is_text in are_text]
        grid = self._grid()
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = (
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) for row in grid
        )
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for k, row in enumerate(self._grid())
            for tag in ["td" if k else "th"]
        ]
        # The classes keep notebooks from typesetting a word such as $x_1$.
        return f'<table class="tex2jax_ignore mathjax_ignore"><tr>{"</tr><tr>".join(rows)}</tr></table>'
