"""Printing a table for people, or for other programs."""

import csv
import json
import math
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from .._base.table import Table, joined, printable

# What a spreadsheet would run. Ordinary tokens, such as "@name", "-ing" and "==", are not among them.
_FORMULA = re.compile(r"\s*(=.*\w|[-+@].*[(|!])", re.DOTALL)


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


def citation(document: int, file: str | None, line: int | None, row: int | None) -> str:
    if line is not None:
        return f"{file}:{line}" if file else f"line {line}"
    return f"document {document}" if row is None else f"{file or ''} row {row}".lstrip()


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def show(table: Table, options: Namespace) -> None:
    if options.json:
        show_json([{name: _in_json(value) for name, value in row.items()} for row in table])
    elif options.csv:
        names = list(dict.fromkeys(name for row in table for name in row))
        writer = csv.writer(sys.stdout, lineterminator="\n")
        if names:
            writer.writerow(map(_in_csv, names))
        writer.writerows([_in_csv(row.get(name)) for name in names] for row in table)
    else:
        print(table)


def row_writer(names: list[str], options: Namespace) -> Callable[[list[Any]], object]:
    """For rows that are printed as they come: JSON Lines, CSV, or cells with tabs between. Last cells may be absent."""
    if options.json:
        return lambda cells: print(json.dumps(dict(zip_longest(names, cells)), ensure_ascii=False))
    if not options.csv:
        return lambda cells: print("\t".join(printable(str(cell)) for cell in cells))
    (writer := csv.writer(sys.stdout, lineterminator="\n")).writerow(names)
    return lambda cells: writer.writerow(_in_csv(cell) for _, cell in zip_longest(names, cells))
