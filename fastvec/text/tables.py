"""Columns of a CSV, JSON Lines, Parquet or Arrow table."""

import importlib.util
import io
import json
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from . import files
from .plain import MAX_ROW_CHARACTERS

COLUMNAR = {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"}
_JSON_LINES = {".jsonl", ".ndjson", ".json"}
SUFFIXES = {".csv", ".tsv", ".tab", *_JSON_LINES, *COLUMNAR}

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 30  # Spreadsheets put titles and blank rows above the header.
# Tab-separated files are often written with no escaping, so a cell may begin with a quotation and go on.
_OPENS_WITH_QUOTATION = re.compile(r'(?<![^\t])"(?:[^"\t]|"")++"[^\t\n]+')


class Rows(NamedTuple):
    """Consecutive rows, as the cells of each wanted column and, in a text file, the line on which each row starts."""

    columns: list[Any]
    lines: Sequence[int] = ()


@cache
def _own_csv() -> Any:
    """A separate instance of the parser behind `csv`, since its limit on a cell's size holds for all who share it."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader  # noqa: PT018
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(MAX_ROW_CHARACTERS)
    return parser


def _matches(names: Sequence[Any], column: str | None) -> list[int]:
    """Where `column` stands; failing that, where it does if case and outer spaces are ignored."""
    exact = [place for place, name in enumerate(names) if name == column]
    wanted = str(column).strip().casefold()
    return exact or [place for place, name in enumerate(names) if column and str(name).strip().casefold() == wanted]


def _no_column(table: str, names: Iterable[Any], column: str | None) -> ValueError:
    problem = "is a table, so pass column=" if column is None else f"has no column {column!r}"
    return ValueError(f"{table} {problem}; its columns are {', '.join(repr(name)[:60] for name in islice(names, 50))}")


def find_columns(table: str, names: Sequence[Any], columns: Sequence[str | None]) -> list[int]:
    """Where each column stands. None stands for the one column that the others leave."""
    places = {column: _matches(names, column) for column in columns if column is not None}
    left = [place for place in range(len(names)) if [place] not in places.values()]
    for column, found in places.items():
        if not found:
            raise _no_column(table, names, column)
        if len(found) > 1:
            raise ValueError(f"{table} has {len(found)} columns named {column!r}; rename all but one")
    if None in columns and len(left) != 1:
        raise _no_column(table, names, None)
    return [(left if column is None else places[column])[0] for column in columns]


def _lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    held: list[str] = []  # The start of a line that has not ended yet.
    for block in blocks:
        *lines, rest = block.split("\n")
        if lines:
            lines[0], held = "".join([*held, lines[0]]), []
        held.append(rest)
        if sum(map(len, held)) > MAX_ROW_CHARACTERS:
            raise ValueError(f"{name} has a row of over {MAX_ROW_CHARACTERS:,} characters; split it")
        yield from (line + "\n" for line in lines)
    if rest := "".join(held):
        yield rest


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(name: str, top: list[str], delimiters: str, column: str | None) -> tuple[int, str]:
    """The header's line and delimiter: those of the first row that names the column.

    If the row above is just as full, the match is likely a cell of data, and the column is reported missing.
    """
    rows = {(k, mark): next(_own_csv().reader(top[k:], delimiter=mark)) for k in range(len(top)) for mark in delimiters}
    naming = [(k, mark) for (k, mark), cells in rows.items() if _matches(cells, column)]
    if not naming:  # Names are short, so the row with the most short cells is likely the header.
        likely = max(rows.values(), key=lambda cells: sum(0 < len(cell.split()) <= 3 for cell in cells))
        raise _no_column(name, likely, column)
    line, mark = min(naming, key=lambda place: (place[0], -len(rows[place])))
    if line and not top[line - 1].startswith("#") and 1 < _filled(rows[line, mark]) <= _filled(rows[line - 1, mark]):
        problem = _no_column(name, next(rows[k, mark] for k in range(line) if _filled(rows[k, mark]) > 1), column)
        raise ValueError(f"{problem}. If the header is line {line + 1}, delete the lines above it")
    if line:
        logging.getLogger("fastvec").info("%s: skipped %d lines above the header", name, line)
    return line, mark


def _quote_whole(cell: re.Match[str]) -> str:
    return '"' + cell[0].replace('"', '""') + '"'


def _delimited(name: str, suffix: str, lines: Iterator[str], columns: Sequence[str | None]) -> Iterator[Any]:
    csv, top = _own_csv(), list(islice(lines, _HEADER_WITHIN_LINES))
    if not top:
        return
    sought = next((column for column in columns if column is not None), None)
    above, delimiter = _find_header(name, top, _DELIMITERS if suffix == ".csv" else "\t" + _DELIMITERS, sought)
    lines = chain(top[above:], lines)
    if delimiter == "\t":
        lines = (_OPENS_WITH_QUOTATION.sub(_quote_whole, line) if '"' in line else line for line in lines)
    rows, line = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True), above + 1
    try:
        names = next(rows)
        named = 1 + max(k for k, heading in enumerate(names) if heading.strip())
        places, width = find_columns(name, names[:named], columns), 0
        line = above + 1 + rows.line_num
        for row in rows:
            if filled := "".join(row).strip():
                width = width or len(row)  # Some programs end every row with a spare delimiter.
                if not named <= len(row) <= max(width, len(names)) or "".join(row[len(names) :]).strip():
                    raise csv.Error(f"{len(row)} cells under a header of {len(names)}")
                if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                    raise csv.Error("a quote runs on into other rows")
            yield line, len(filled), [row[place] if filled else "" for place in places]
            line = above + 1 + rows.line_num
    except csv.Error as error:
        raise ValueError(
            f"{name}, line {line}: {error}; is the file whole, and each cell with {delimiter!r} or '\"' quoted?"
        ) from None


def _json_value(line: str, suffix: str, is_first: bool) -> Any:
    is_array = line.lstrip().startswith("[")
    try:
        value = json.loads(line, parse_constant=lambda _: None)
    except (json.JSONDecodeError, RecursionError) as error:
        if not (is_array and is_first):
            raise ValueError(f"{getattr(error, 'msg', error)}; JSON Lines has one whole value a line") from None
    else:
        if not is_array or not (suffix == ".json" or any(isinstance(item, dict) for item in value[:1])):
            return value
    raise ValueError("this is a JSON array, not JSON Lines; write one document a line, as .jsonl")


def _json_cell(cell: Any, has_escapes: bool, errors: str) -> Any:
    if isinstance(cell, dict):
        raise ValueError(f"{json.dumps(cell)[:60]} is an object, not text or a list of tokens")
    if has_escapes and isinstance(cell, str):  # An escape can spell half of a character.
        try:
            return cell.encode(errors=errors).decode()
        except UnicodeEncodeError:
            raise ValueError("half of a character; pass errors='replace'") from None
    return cell


def _json_lines(
    name: str, suffix: str, lines: Iterator[str], columns: Sequence[str | None], errors: str
) -> Iterator[Any]:
    """Each line is an object that holds the columns, some of which may be absent, or else is the document itself."""
    unseen, is_first = list(columns), True
    others: dict[str, None] = {}
    keys_of: dict[tuple[str, ...], list[str | None]] = {}  # Objects mostly share their keys, so matches are kept.
    for number, line in enumerate(lines, 1):
        try:
            value = _json_value(line, suffix, is_first) if line.strip() else None
            is_first = is_first and not line.strip()
            if isinstance(value, dict):
                if (names := tuple(value)) not in keys_of:
                    present = [column for column in columns if column is None or _matches(names, column)]
                    places = dict(zip(present, find_columns("the object", names, present), strict=True))
                    keys_of = keys_of if len(keys_of) < 1000 else {}
                    keys_of[names] = [names[places[column]] if column in places else None for column in columns]
                    if unseen := [column for column in unseen if column not in places]:
                        others.update(dict.fromkeys(names))
                cells = list(map(value.get, keys_of[names]))
            elif value is None or len(columns) == 1:
                cells = [value] * len(columns)
            else:
                raise ValueError(f"{line.strip()[:60]} is not an object, so it has no columns")
            yield number, len(line), [_json_cell(cell, "\\u" in line, errors) for cell in cells]
        except ValueError as error:
            raise ValueError(f"{name}, line {number}: {error}") from None
        if others and unseen and number >= 100_000:  # Do not read a huge file to report a misspelling.
            break
    if others and unseen:
        raise _no_column(name, others, unseen[0])


def in_text(
    name: str, suffix: str, blocks: Iterable[str], columns: Sequence[str | None], errors: str
) -> Iterator[Rows]:
    """The rows of JSON Lines or, for any other suffix, of CSV."""
    lines = _lines(name, blocks)
    if suffix in _JSON_LINES:
        found = _json_lines(name, suffix, lines, columns, errors)
    else:
        found = _delimited(name, suffix, lines, columns)
    while True:
        starts, cells, size = [], [], 0
        for line, length, row in found:
            starts.append(line)
            cells += row
            if (size := size + 32 + length) >= files.BLOCK_BYTES:
                break
        if not starts:
            return
        yield Rows([cells[k :: len(columns)] for k in range(len(columns))], starts)


def columnar(file: files.File, columns: Sequence[str | None]) -> Iterator[Rows]:
    with ExitStack() as stack:
        stream = file.stream
        if not isinstance(stream, io.BufferedReader) or not stream.seekable():  # These formats are read from the end.
            stream = stack.enter_context(tempfile.TemporaryFile())
            stream.writelines(file.blocks())
            stream.seek(0)
        magic = stream.read(4)
        stream.seek(0)
        try:
            if magic == b"PAR1":
                parquet = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
                if b"fastvec" in (parquet.metadata.metadata or {}):
                    raise ValueError(f"{file.name} was stored by fastvec and is not text; leave it out of the source")
                names = parquet.schema_arrow.names
                wanted = [names[place] for place in find_columns(file.name, names, columns)]
                batches = parquet.iter_batches(4096, columns=sorted(set(wanted)), use_threads=False)
            else:
                reader = pa.ipc.open_file(stream) if magic == b"ARRO" else pa.ipc.open_stream(stream)
                wanted = find_columns(file.name, reader.schema.names, columns)
                batches = map(reader.get_batch, range(reader.num_record_batches)) if magic == b"ARRO" else reader
            yield from (Rows(list(map(batch.column, wanted))) for batch in batches)
        except (OSError, pa.ArrowException) as error:
            raise ValueError(f"{file.name} is truncated, damaged or not what its name says ({error})") from error
