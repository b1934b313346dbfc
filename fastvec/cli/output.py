"""A command's output: a table for people or for other programs, or a picture."""

import csv
import io
import json
import math
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any

from .._base.checks import InputError, import_extra, one_of
from .._base.destination import Destination
from .._base.results import Table, joined, printable
from ..plot.canvas import lettering
from . import flags

# What a spreadsheet would run: anything after "=", and after a sign an operator, a call or a cell's address.
# Ordinary tokens, such as "@name", "-ing", "-5" and "==", are not among them.
_FORMULA = re.compile(r"\s*(=.*\w|(?=.*\w)[-+@].*[-+*/^&=<>(|!:\[]|[-+]\$?[A-Za-z]{1,3}\$?\d+\s*$)", re.DOTALL)


class Printable:
    """A text stream that spells out control characters, so that nothing which a command prints steers a terminal."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text, keep="\t\n"))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def add_formats(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for name in ("csv", "json"):
        group.add_argument(f"--{name}", action="store_true", default=False, help=f"print {name.upper()}, not a table")


def is_for_programs(options: Namespace) -> bool:
    return bool(options.json or options.csv)


def _in_json(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _in_csv(value: Any) -> Any:
    value = joined(value)
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _print_csv(rows: Iterable[Iterable[Any]]) -> None:
    """Before Python 3.13, `csv` quotes a carriage return only if rows end in one."""
    line = io.StringIO()
    writer = csv.writer(line)
    for row in rows:
        writer.writerow(map(_in_csv, row))
        print(line.getvalue().removesuffix("\r\n"))
        line.seek(0)
        line.truncate()


def _print_json_line(row: dict[str, Any]) -> None:
    """JSON leaves the control characters from 127 on as they are, unless it is told to escape every letter too."""
    line = json.dumps(row, ensure_ascii=False)
    print(line if line.isprintable() else json.dumps(row))


def citation(document: int, file: str | None, line: int | None, row: int | None) -> str:
    if line is not None:
        return f"{file}:{line}" if file else f"line {line}"
    return f"document {document}" if row is None else f"{file or ''} row {row}".lstrip()


def show_json(value: Any) -> None:
    json.dump(value, sys.stdout, indent=2)  # Piece by piece, since many rows may share one long text.
    print()


def show(table: Table, options: Namespace) -> None:
    if options.json:
        show_json([{name: _in_json(value) for name, value in row.items()} for row in table])
    elif options.csv:
        names = list(dict.fromkeys(name for row in table for name in row))
        if names:
            _print_csv([names])
        _print_csv(map(row.get, names) for row in table)
    else:
        print(table)


def row_writer(names: list[str], options: Namespace) -> Callable[[list[Any]], object]:
    """For rows that are printed as they come: JSON Lines, CSV, or cells with tabs between. Last cells may be absent."""
    if options.json:
        return lambda cells: _print_json_line(dict(zip_longest(names, cells)))
    if not options.csv:
        return lambda cells: print("\t".join("" if cell is None else printable(str(cell)) for cell in cells))
    _print_csv([names])
    return lambda cells: _print_csv([[cell for _, cell in zip_longest(names, cells)]])


# Pictures


def add_font(parser: ArgumentParser) -> None:
    parser.add_argument("--font", type=flags.Input, help="a font's name or file, for scripts that the usual one lacks")


def add_plot(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("--plot", dest="output", metavar="FILE", help=f"also draw {what}, as .png, .svg or .pdf")
    add_font(parser)


def _format_of(path: Destination) -> str:
    formats = import_extra("matplotlib.backend_bases", "plot").FigureCanvasBase.get_supported_filetypes()
    without_tex = [name for name in formats if name != "pgf"]
    return one_of("the picture's format", Path(path).suffix[1:].lower() or "png", without_tex)


def save_figure(figure: Any, path: Destination) -> None:
    with path.draft() as draft:
        figure.savefig(draft, format=_format_of(path))


def drawing(options: Namespace, picture: Callable[..., Any]) -> Callable[[Any], None]:
    """What to do with the result for --plot. Whatever could stop the picture comes out now, before the long work."""
    if "output" not in options:
        if "font" in options:
            raise InputError("--font applies to the picture; add --plot FILE, or leave it out")
        return lambda _: None
    path = flags.output_of(options)
    font = getattr(options, "font", None)
    _format_of(path)
    lettering([], font)
    return lambda result: save_figure(picture(result, font=font), path)
