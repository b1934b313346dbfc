"""How a table that is written as text parts its cells, and where its header stands.

Corpora, baskets, evaluation files and tables of vectors all have their layout found here.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from .._base.locks import Lock
from .._base.notices import note
from . import files

SEPARATORS = "\t;,|"
MAX_COLUMNS = 1 << 20
_HEADER_WITHIN_LINES = 30  # Spreadsheets put titles and blank rows above the header.
# Tab-separated files are often written with no escaping, so a cell may begin with a quotation and go on.
_OPENS_WITH_QUOTATION = re.compile(r'(?<![^\t])"(?:[^"\t]|"")++"[^\t\n]+')
_CSV_LIMIT = Lock()


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    """The `csv` module's limit on a cell is too low for documents. The whole process shares it, so it is put back."""
    with _CSV_LIMIT:
        usual = csv.field_size_limit(files.MAX_ROW_CHARACTERS)
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(usual)


def find_separator(lines: Sequence[str], fewest: int = 2, colons: bool = False) -> str | None:
    """The mark that gives lines at least `fewest` cells, or None for white space.

    Titles, notes and short rows may outnumber the full rows of a small file, so a third of the lines will do.
    """
    unquoted = [re.sub('"[^"\t]*"', "", line) if '"' in line else line for line in lines]
    uses = {mark: sum(line.count(mark) >= fewest - 1 for line in unquoted) for mark in SEPARATORS}
    if colons:  # Where spaces part the cells, a colon belongs to its word, as in "wiki:Rome".
        uses[":"] = sum(line.count(":") >= fewest - 1 and not re.search(r"[^:\s]\s+[^:\s]", line) for line in lines)
    return next((mark for mark in uses if uses[mark] > len(lines) / 3), None)


def cells(line: str, separator: str | None) -> list[str]:
    """One line's cells, without their quotes and outer spaces."""
    if separator == "\t":  # Passages in such files hold quotation marks that nobody escaped.
        found = [cell.strip() for cell in line.split(separator)]
        return [cell[1:-1].replace('""', '"').strip() if re.fullmatch('".*"', cell) else cell for cell in found]
    if separator is None:
        spaced = re.findall(r'"((?:[^"]|"")*)"(?!\S)|(\S+)', line)
        return [quoted.replace('""', '"') or bare for quoted, bare in spaced]
    reader = csv.reader([line.replace("\r", " ")], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in _next_row(reader) or []]


def rows(name: str, lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, and the line on which it starts. A quoted cell may go on over several lines."""
    if separator == "\t":
        lines = (_OPENS_WITH_QUOTATION.sub(_quote_whole, line) if '"' in line else line for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True), first_line
    try:
        while (row := _next_row(reader)) is not None:
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                raise csv.Error("a quote runs on into other rows")
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise _broken_row(name, line, str(error), separator) from None


def _quote_whole(cell: re.Match[str]) -> str:
    return '"' + cell[0].replace('"', '""') + '"'


def _broken_row(name: str, line: int, problem: str, separator: str) -> ValueError:
    return ValueError(
        f"{name}, line {line}: {problem}; is the file whole, and each cell with {separator!r} or '\"' quoted?"
    )


def places_of(names: Sequence[Any], column: str | None) -> list[int]:
    """Where `column` stands; failing that, where it does if case and outer spaces are ignored."""
    exact = [place for place, name in enumerate(names) if name == column]
    wanted = str(column).strip().casefold()
    return exact or [place for place, name in enumerate(names) if column and str(name).strip().casefold() == wanted]


def no_column(table: str, names: Iterable[Any], column: str | None) -> ValueError:
    problem = "is a table, so pass column=" if column is None else f"has no column {column!r}"
    return ValueError(f"{table} {problem}; its columns are {', '.join(repr(name)[:60] for name in islice(names, 50))}")


def find_columns(table: str, names: Sequence[Any], columns: Sequence[str | None]) -> list[int]:
    """Where each column stands. None stands for the one column that the others leave."""
    places = {column: places_of(names, column) for column in columns if column is not None}
    left = [place for place in range(len(names)) if [place] not in places.values()]
    for column, found in places.items():
        if not found:
            raise no_column(table, names, column)
        if len(found) > 1:
            raise ValueError(f"{table} has {len(found)} columns named {column!r}; rename all but one")
    if None in columns and len(left) != 1:
        raise no_column(table, names, None)
    return [(left if column is None else places[column])[0] for column in columns]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _find_header(name: str, top: list[str], separators: str, column: str | None) -> tuple[int, str]:
    """The header's line, from 0, and the separator: those of the first row that names the column."""
    readings: dict[tuple[int, str], list[str]] = {}
    for line, text in enumerate(top):
        if len(text) > MAX_COLUMNS and sum(map(text.count, separators)) > MAX_COLUMNS:
            raise ValueError(f"{name} has no header of up to {MAX_COLUMNS:,} columns that names {column!r}")
        readings |= {(line, mark): _next_row(csv.reader(top[line:], delimiter=mark)) or [] for mark in separators}
        if naming := [mark for mark in separators if places_of(readings[line, mark], column)]:
            break
    else:
        # Names are short, so the row with the most short cells is likely the header.
        likely = max(readings.values(), key=lambda row: sum(0 < len(cell.split()) <= 3 for cell in row))
        raise ValueError(
            f"{no_column(name, likely, column)}. If it has no header, leave out column= and pass "
            "source_format='baskets' for a list of items a row, or source_format='text'"
        )
    mark = max(naming, key=lambda mark: len(readings[line, mark]))
    filled = [_filled(readings[k, mark]) for k in range(line + 1)]
    # If the row above is just as full, the match is likely a cell of data.
    if line and not top[line - 1].startswith("#") and 1 < filled[line] <= filled[line - 1]:
        problem = no_column(name, next(readings[k, mark] for k in range(line) if filled[k] > 1), column)
        raise ValueError(f"{problem}. If the header is line {line + 1}, delete the lines above it")
    if line:
        note(f"{name}: skipped {line} lines above the header")
    return line, mark


def under_header(
    name: str, lines: Iterator[str], separators: str, columns: Sequence[str | None]
) -> Iterator[tuple[int, int, list[str]]]:
    """For each row below the header: its line, its length, and its cells in the named columns."""
    if not (top := list(islice(lines, _HEADER_WITHIN_LINES))):
        return
    sought = next((column for column in columns if column is not None), None)
    above, separator = _find_header(name, top, separators, sought)
    found = rows(name, chain(top[above:], lines), separator, above + 1)
    _, names = next(found)
    named = 1 + max((k for k, heading in enumerate(names) if heading.strip()), default=0)
    places, width = find_columns(name, names[:named], columns), 0
    for line, row in found:
        if filled := "".join(row).strip():
            width = width or len(row)  # Some programs end every row with a spare separator.
            if not named <= len(row) <= max(width, len(names)) or "".join(row[len(names) :]).strip():
                raise _broken_row(name, line, f"{len(row)} cells under a header of {len(names)}", separator)
        yield line, len(filled), [row[place] if filled else "" for place in places]
