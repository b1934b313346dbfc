"""JSON Lines, and a JSON array, as a table."""

import json
import re
import reprlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from ..._base.checks import InputError
from ..._base.threads import ThreadPool
from .. import files
from ..batches import Rows
from ..columns import Records, Wanted, nested_field
from ..content import Content
from .tables import gathered

Values: TypeAlias = Iterable[tuple[int, str, Any]]  # Each value after its line and its text.

ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_SPACE = re.compile(r"\s*")
_ARROW_TYPES = {str: pa.large_string(), int: pa.int64()}


def parsed(text: str) -> Any:
    """The text's value, or None if it is not one whole value."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return None


def is_document(value: Any) -> bool:
    """Whether a line with this value is one document, and not a whole array of them."""
    if isinstance(value, list):
        return not any(isinstance(item, dict | list) for item in value[:1])
    return value is not None


def _broken(content: Content, line: int, error: Exception, rule: str) -> InputError:
    return InputError(
        f"{content.name}, line {line}: {getattr(error, 'msg', error)}; {rule}. Repair the file, or pass "
        "source_format='text' to read it as it stands"
    )


def _line_values(content: Content, text: str, first_line: int) -> Values:
    for number, line in enumerate(files.lines(content.name, [text]), first_line):
        files.check_values(content.name, line)
        try:
            if line.strip():
                yield number, line, _DECODER.decode(line)
            elif content.revision < 3:
                yield number, line, None
        except (ValueError, RecursionError) as error:
            raise _broken(content, number, error, "JSON Lines has one whole value a line") from None


def _after_space(text: str, place: int) -> int:
    return _SPACE.match(text, place).end()  # type: ignore[union-attr]


def _spread_values(content: Content) -> Values:
    """The items of an array, or objects one after another, over any number of lines."""
    wording = "JSON that is not one value a line, and", "write it as JSON Lines"
    text = ""
    for block in content:
        text += block
        files.check_length(content.name, len(text), *wording)
    files.check_values(content.name, text, *wording)
    place = _after_space(text, 0)
    counted = 0
    line = 1
    in_array = False
    try:
        while place < len(text) or in_array:
            if text.startswith("]" if in_array else "[", place):
                place = _after_space(text, place + 1)
                in_array = not in_array
                continue
            value, end = _DECODER.raw_decode(text, place)
            line += text.count("\n", counted, place)
            counted = place
            yield line, text[place:end], value
            place = _after_space(text, end)
            if in_array and not text.startswith("]", place):
                if not text.startswith(",", place):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, place)
                place = _after_space(text, place + 1)
    except (ValueError, RecursionError) as error:
        raise _broken(content, getattr(error, "lineno", line), error, "this is not whole JSON") from None


def _wanted_cells(content: Content, records: Records, values: Values) -> Iterator[tuple[int, int, list[Any]]]:
    for line, text, value in values:
        try:
            row = records.cells(value)
            if isinstance(row[0], dict | list) and (isinstance(row[0], dict) or not is_document(row[0])):
                raise InputError(
                    f"{reprlib.repr(row[0])} holds an object or a nested list, not text or tokens; write one object "
                    "for each document, as pandas does with orient='records', or name an inner key, as in column='a.b'"
                )
            if "\\u" in text:  # An escape can spell half of a character.
                row = [cell.encode(errors=content.errors).decode() if isinstance(cell, str) else cell for cell in row]
        except ValueError as error:
            problem = "half of a character; pass errors='replace'" if isinstance(error, UnicodeEncodeError) else error
            raise InputError(f"{content.name}, line {line}: {problem}") from None
        yield line, len(text), row
        records.refuse_absent_columns(at_end=False)


class _Schema(NamedTuple):
    """What Arrow is to take from each object: the keys that lead to each wanted cell, and their types."""

    paths: list[list[str]]
    fields: pa.Schema


def _arrow_fields(example: dict[str, Any], paths: list[list[str]]) -> list[pa.Field]:
    fields = []
    for key in dict.fromkeys(path[0] for path in paths):
        value = example[key]
        if isinstance(value, dict):
            kind = pa.struct(_arrow_fields(value, [path[1:] for path in paths if path[0] == key]))
        else:
            kind = pa.list_(_ARROW_TYPES[type(value[0])]) if isinstance(value, list) else _ARROW_TYPES[type(value)]
        fields.append(pa.field(key, kind))
    return fields


def _schema_like(example: Any, records: Records) -> _Schema | None:
    """None unless this first object has a plain cell in each wanted column."""
    with suppress(LookupError, TypeError, ValueError):
        paths: Any = records.paths(tuple(example))
        return _Schema(paths, pa.schema(_arrow_fields(example, paths)))
    return None


def _columns_by_arrow(text: files.Bytes, ends: Any, schema: _Schema) -> list[Any] | None:
    """None unless each line is one object with all the wanted cells, of the types that the first one had.

    Arrow parses without the GIL, but it cannot say on which line a fault lies, and takes no column of mixed types.
    """
    import pyarrow.json

    if not ((text[np.append(0, ends[:-1] + 1)] == ord("{")).all() and (text[ends - 1] == ord("}")).all()):
        return None
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema.fields, unexpected_field_behavior="ignore")
    with suppress(pa.ArrowException):
        table = pyarrow.json.read_json(pa.BufferReader(pa.py_buffer(text)), reading, parsing)
        table.validate(full=True)
        columns = [nested_field(table[path[0]], path[1:]) for path in schema.paths]
        if len(table) == len(ends) and not any(column.null_count for column in columns):
            return columns
    return None


def _parse_block(schema: _Schema | None, errors: str, block: files.Block) -> tuple[list[Any] | files.Bytes, int]:
    """The wanted columns, or else the text; and how many lines it has."""
    text = files.as_clean_utf8(block, errors)
    ends = np.flatnonzero(text == ord("\n"))
    if len(text) and text[-1] != ord("\n"):
        ends = np.append(ends, len(text))
    is_usual = files.SMALL_BYTES <= len(text) <= 4 * files.BLOCK_BYTES
    columns = _columns_by_arrow(text, ends, schema) if schema and is_usual else None
    return columns or text, len(ends)


def _after_last_line(block: bytes) -> int:
    """A carriage return at the block's end may have its line feed in the next."""
    return 1 + (block.rfind(b"\n") if b"\n" in block else block.rfind(b"\r", 0, -1))


def _by_lines(content: Content, columns: Wanted, pool: ThreadPool) -> Iterator[Rows]:
    records = Records(content.name, columns)
    schema = _schema_like(parsed(content.top_lines()[0]), records)
    blocks = files.recut(content.name, content.utf8_blocks(), _after_last_line, "a line")
    line = 1
    try:
        for found, count in pool.imap(partial(_parse_block, schema, content.errors), blocks, 1, files.Block.is_small):
            if isinstance(found, list):
                yield Rows(found, np.arange(line, line + count))
            else:
                values = _line_values(content, str(found.data, "utf-8"), line)
                yield from gathered(_wanted_cells(content, records, values))
            line += count
    except UnicodeDecodeError as error:
        raise files.undecodable(content.name, line, error, "utf-8", content.errors) from None
    records.refuse_absent_columns(at_end=True)


def _spread(content: Content, columns: Wanted) -> Iterator[Rows]:
    records = Records(content.name, columns)
    yield from gathered(_wanted_cells(content, records, _spread_values(content)))
    records.refuse_absent_columns(at_end=True)


def json_lines(content: Content, columns: Wanted, pool: ThreadPool) -> Iterator[Rows]:
    """An array, or objects spread over lines, are often saved under this format's name."""
    first = content.top_lines()[0].strip()
    is_spread = first in ("[", "{") or ARRAY_OF_OBJECTS.match(first)
    return _spread(content, columns) if is_spread else _by_lines(content, columns, pool)


def json_file(content: Content, columns: Wanted, pool: ThreadPool) -> Iterator[Rows]:
    """JSON Lines is often saved under this format's name."""
    first, _, rest = content.head.strip().partition("\n")
    is_lines = is_document(parsed(first)) if rest else not first.startswith("[")
    return _by_lines(content, columns, pool) if is_lines else _spread(content, columns)
