"""One column of a CSV, JSON Lines, Parquet or Arrow table."""

import csv
import io
import json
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


def _find_header(name: str, top: list[str], delimiters: str, column: str | None) -> tuple[int, str, list[str]]:
    """The line, delimiter and names of the first row that names the column, preferring one of several cells."""
    rows = [
        (k, mark, next(csv.reader([line], delimiter=mark), [])) for k, line in enumerate(top) for mark in delimiters
    ]
    naming = [row for row in rows if _matches(row[2], column)]
    if not naming:
        raise _no_column(name, max((row[2] for row in rows), key=lambda cells: _name_count(cells), default=[]), column)
    return next((row for row in naming if _name_count(row[2]) > 1), naming[0])


def _name_count(cells: list[str]) -> int:
    """How many cells could be names of columns, which are short and not blank."""
    return sum(0 < len(cell.split()) <= 3 for cell in cells)


def delimited(file: File, blocks: Iterable[str], column: str | None) -> Iterator[str]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = _lines(file.name, blocks)
    top = list(islice(lines, _HEADER_WITHIN_LINES))
    if not top:
        return
    delimiters = _DELIMITERS if file.suffix == ".csv" else "\t" + _DELIMITERS
    above, delimiter, names = _find_header(file.name, top, delimiters, column)
    # Tab-separated files often leave quotes unescaped, so there only a quote that swallows rows is an error.
    rows = csv.reader(
        chain(top[above + 1 :], lines), delimiter=delimiter, strict=delimiter != "\t", skipinitialspace=True
    )
    place, line = find_column(file.name, names, column), above + 2
    try:
        for row in rows:
            blank = not "".join(row).strip()
            if not blank and (len(row) <= place or "".join(row[len(names) :]).strip()):
                raise csv.Error(f"{len(row)} cells under a header of {len(names)}")
            if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in row):
                raise csv.Error("a quote runs on into other rows")
            yield "" if blank else row[place]
            line = above + 2 + rows.line_num
    except csv.Error as error:
        raise ValueError(
            f"{file.name}, line {line}: {error}; is the file whole, and each cell with {delimiter!r} or '\"' quoted?"
        ) from None


def json_lines(file: File, blocks: Iterable[str], column: str | None, any_value: bool = False) -> Iterator[Any]:
    """Each line is an object that holds the document under `column`, or the document itself."""
    others: dict[str, None] = {}
    found = False
    for number, line in enumerate(_lines(file.name, blocks), 1):
        try:
            value = json.loads(line) if line.strip() else None
        except json.JSONDecodeError as error:
            raise ValueError(
                f"{file.name}, line {number}: {error.msg}; JSON Lines has one whole value a line"
            ) from None
        if isinstance(value, dict):
            names = list(value)
            if column is None or _matches(names, column):
                value, found = value[names[find_column(file.name, names, column)]], True
            else:
                value, others = None, others | dict.fromkeys(names)
        is_records = isinstance(value, list) and any(isinstance(item, dict) for item in value[:1])
        if is_records or not (any_value or isinstance(value, str | list | None)):
            raise ValueError(f"{file.name}, line {number}: {line.strip()[:60]} holds no text or list of tokens")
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
