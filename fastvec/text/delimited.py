"""The one reader of tables in text, for corpora, baskets, evaluation files, tables of vectors and pairs of words."""

import importlib.util
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from .._base.checks import InputError
from . import files

SEPARATORS = "\t;,|"
MAX_COLUMNS = 1 << 20

# Tab-separated files are often written with no escaping, so a quotation mark counts only around a whole cell.
_TAB_CELL = re.compile(r' *"((?:[^"]|"")*+)" *(?=\t|$)|([^\t]*)')
_OPEN_TAB_CELL = re.compile(r'(?<![^\t]) *"(?:[^"\t]|"")*+$')
_INSIDE_TAB_CELL = re.compile(r'(?:[^"\t]|"")*+')
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_ESCAPE = re.compile(r'\\(["\\])')


def _own_csv_module() -> Any:
    """The limit on a cell is too low for documents. It is a module's setting, so we load an instance of our own."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(files.MAX_ROW_CHARACTERS)
    return module


_CSV = _own_csv_module()
CsvError = _CSV.Error


class Dialect(NamedTuple):
    """How a table is written. A `separator` of None stands for any white space."""

    separator: str | None
    titles: int = 0  # Lines above the header.
    has_header: bool = True
    has_row_names: bool = False  # R's write.table leaves their column out of the header.
    has_backslashes: bool = False  # Spark and R put one before a quotation mark in a cell, which others double.
    quotes_tabs: bool = False  # Otherwise a tab-separated cell has none, even between quotation marks.
    quotes_all_text: bool = False  # R does, so there a bare NA is a missing value.


class Row(NamedTuple):
    line: int  # The one on which it starts.
    text: str
    cells: list[str]


def _csv_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return _CSV.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True)


def _tab_cells(text: str) -> list[str]:
    if '"' not in text:
        return text.split("\t")
    found = []
    start = 0
    while start <= len(text):
        cell = _TAB_CELL.match(text, start)
        assert cell
        found.append(cell[2] if cell[1] is None else cell[1].replace('""', '"'))
        start = cell.end() + 1
    return found


def first_cells(lines: Iterable[str], separator: str | None) -> list[str]:
    """The cells of the first row, whatever is wrong with its quotes. For looking at a table before it is read."""
    if separator in (None, "\t", "::"):
        line = next(iter(lines), "").removesuffix("\n")
        if separator is None:
            return [quoted.replace('""', '"') or bare for quoted, bare in _SPACED_CELL.findall(line)]
        return _tab_cells(line) if separator == "\t" else line.split(separator)
    return next(_csv_reader(lines, str(separator)), [])


def cells(line: str, separator: str | None) -> list[str]:
    """One line's cells, without their quotes and outer spaces."""
    found = first_cells([line.replace("\r", " ")], separator)
    return found if separator is None else [cell.strip() for cell in found]


def without_backslashes(line: str) -> str:
    return _ESCAPE.sub(lambda found: found[1].replace('"', '""'), line)


def _tab_rows(lines: Iterator[str]) -> Iterator[str]:
    """A row ends with its line, unless a quoted cell is closed on a later one and has no tab in it."""
    ahead: deque[str] = deque()
    while text := ahead.popleft() if ahead else next(lines, ""):
        parts = [text]
        while '"' in parts[-1] and _OPEN_TAB_CELL.search(parts[-1], 0 if len(parts) == 1 else _closing(parts[-1])):
            more = []
            size = 0
            while line := ahead.popleft() if ahead else next(lines, ""):
                more.append(line)
                size += len(line)
                if not _INSIDE_TAB_CELL.fullmatch(line) or size > files.MAX_ROW_CHARACTERS:
                    break
            if not _closing(line):
                ahead.extendleft(reversed(more))
                break
            parts += more
        yield "".join(parts)


def _closing(line: str) -> int:
    """Where a tab-separated cell that began on an earlier line ends with its quotation mark, or 0."""
    inside = _INSIDE_TAB_CELL.match(line)
    assert inside
    return inside.end() + 1 if line[inside.end() : inside.end() + 2] in ('"', '"\t', '"\n') else 0


def _csv_rows(lines: Iterator[str], separator: str) -> Iterator[tuple[str, list[str]]]:
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for row in _csv_reader(taking(), separator, strict=True):
        yield "".join(taken), row
        taken.clear()


def broken_row(name: str, line: int, problem: str, separator: str | None) -> InputError:
    return InputError(
        f"{name}, line {line}: {problem}; is the file whole, and each cell with {separator!r} or '\"' quoted?"
    )


def read_table(name: str, lines: Iterable[str], layout: Dialect) -> Iterator[Row]:
    """Every row from the header on, blank ones too. Each of `lines` ends in its line feed."""
    separator = layout.separator
    rest: Iterator[str] = islice(lines, layout.titles, None)
    if layout.has_row_names:
        rest = chain([f'""{separator}{next(rest)}'], rest)
    if layout.has_backslashes:
        rest = map(without_backslashes, rest)
    if separator == "\t" and not layout.quotes_tabs:
        found = ((text, _tab_cells(text.removesuffix("\n"))) for text in _tab_rows(rest))
    elif separator is None or separator == "::":
        found = ((text, first_cells([text], separator)) for text in rest)
    else:
        found = (row for row in _csv_rows(rest, separator))
    line = layout.titles + 1
    try:
        for text, row in found:
            if layout.quotes_all_text and "NA" in row and '"NA"' not in text:
                row = ["" if cell == "NA" else cell for cell in row]
            yield Row(line, text, row)
            line += text.count("\n")
    except CsvError as error:
        raise broken_row(name, line, str(error), separator) from None


def read_lines(lines: Iterable[tuple[int, str]], separator: str | None) -> list[Row]:
    """A short table with a row on each numbered line, such as one that was typed."""
    return [Row(line, text, cells(text, separator)) for line, text in lines]
