"""One column of a CSV, JSON Lines, Parquet or Arrow table."""

import csv
import io
import json
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .files import File
from .plain import MAX_ROW_CHARACTERS

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 30  # Spreadsheets put titles and blank rows above the header.
# Tab-separated files are often written with no escaping, so a cell may begin with a quotation and go on.
_OPENS_WITH_QUOTATION = re.compile(r'(?<![^\t])"(?:[^"\t]|"")++"[^\t\n]+')


def _matches(names: Sequence[Any], column: str | None) -> list[int]:
    """Where `column` stands; failing that, where it does if case and outer spaces are ignored."""
    exact = [place for place, name in enumerate(names) if name == column]
    wanted = str(column).strip().casefold()
    return exact or [place for place, name in enumerate(names) if column and str(name).strip().casefold() == wanted]


def _no_column(table: str, names: Iterable[Any], column: str | None) -> ValueError:
    problem = "is a table, so pass column=" if column is None else f"has no column {column!r}"
    return ValueError(f"{table} {problem}; its columns are {', '.join(repr(name)[:60] for name in islice(names, 50))}")


def find_column(table: str, names: Sequence[Any], column: str | None) -> int:
    places = [0] if column is None and len(names) == 1 else _matches(names, column)
    if not places:
        raise _no_column(table, names, column)
    if len(places) > 1:
        raise ValueError(f"{table} has {len(places)} columns named {column!r}; rename all but one")
    return places[0]


def _lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    rest = ""
    for block in blocks:
        *lines, rest = (rest + block).split("\n")
        if len(rest) > MAX_ROW_CHARACTERS:
            raise ValueError(f"{name} has a row of over {MAX_ROW_CHARACTERS:,} characters; split it")
        yield from (line + "\n" for line in lines)
    if rest:
        yield rest


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(name: str, top: list[str], delimiters: str, column: str | None) -> tuple[int, str]:
    """The line and the delimiter of the first row that names the column, unless it is just one of the data."""
    rows = {(k, mark): next(csv.reader(top[k:], delimiter=mark)) for k in range(len(top)) for mark in delimiters}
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


def delimited(file: File, blocks: Iterable[str], column: str | None) -> Iterator[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = _lines(file.name, blocks)
    top = list(islice(lines, _HEADER_WITHIN_LINES))
    if not top:
        return
    above, delimiter = _find_header(
        file.name, top, _DELIMITERS if file.suffix == ".csv" else "\t" + _DELIMITERS, column
    )
    lines = chain(top[above:], lines)
    if delimiter == "\t":
        lines = (_OPENS_WITH_QUOTATION.sub(_quote_whole, line) if '"' in line else line for line in lines)
    rows, line = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True), above + 1
    try:
        names = next(rows)
        place, width = find_column(file.name, names, column), 0
        named = 1 + max(k for k, name in enumerate(names) if name.strip())
        line = above + 1 + rows.line_num
        for row in rows:
            if filled := _filled(row):
                width = width or len(row)  # Some programs end every row with a spare delimiter.
                if not named <= len(row) <= max(width, len(names)) or _filled(row[len(names) :]):
                    raise csv.Error(f"{len(row)} cells under a header of {len(names)}")
                if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                    raise csv.Error("a quote runs on into other rows")
            yield row[place] if filled else ""
            line = above + 1 + rows.line_num
    except csv.Error as error:
        raise ValueError(
            f"{file.name}, line {line}: {error}; is the file whole, and each cell with {delimiter!r} or '\"' quoted?"
        ) from None


def json_lines(
    file: File, blocks: Iterable[str], column: str | None, errors: str, any_value: bool = False
) -> Iterator[Any]:
    """Each line is an object that holds the document under `column`, or the document itself."""
    others: dict[str, None] = {}
    found = False
    for number, line in enumerate(_lines(file.name, blocks), 1):
        try:
            value = json.loads(line, parse_constant=lambda _: None) if line.strip() else None
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(
                f"{file.name}, line {number}: {getattr(error, 'msg', error)}; JSON Lines has one whole value a line"
            ) from None
        if isinstance(value, dict):
            names = list(value)
            if column is None or _matches(names, column):
                value, found = value[names[find_column(file.name, names, column)]], True
            else:
                value, others = None, others | dict.fromkeys(names)
        if isinstance(value, list) and (file.suffix == ".json" or any(isinstance(item, dict) for item in value[:1])):
            raise ValueError(f"{file.name}, line {number}: this is a JSON array; write one document a line, as .jsonl")
        if not (any_value or isinstance(value, str | list | None)):
            raise ValueError(f"{file.name}, line {number}: {line.strip()[:60]} holds no text or list of tokens")
        if isinstance(value, str) and "\\u" in line:  # An escape can spell half of a character.
            try:
                value = value.encode(errors=errors).decode()
            except UnicodeEncodeError:
                raise ValueError(f"{file.name}, line {number}: half of a character; pass errors='replace'") from None
        yield value
        if others and not found and number >= 100_000:  # Do not read a huge file to report a misspelling.
            break
    if others and not found:
        raise _no_column(file.name, others, column)


def columnar(file: File, column: str | None) -> Iterator[pa.Array]:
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
                name = names[find_column(file.name, names, column)]
                batches = parquet.iter_batches(4096, columns=[name], use_threads=False)
            else:
                reader = pa.ipc.open_file(stream) if magic == b"ARRO" else pa.ipc.open_stream(stream)
                name = find_column(file.name, reader.schema.names, column)
                batches = map(reader.get_batch, range(reader.num_record_batches)) if magic == b"ARRO" else reader
            yield from (batch.column(name) for batch in batches)
        except (OSError, pa.ArrowException) as error:
            raise ValueError(f"{file.name} is truncated, damaged or not what its name says ({error})") from error
