"""Tables of vectors, as pandas, R, Spark and spreadsheets write them."""

import io
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import multimode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._base.checks import InputError
from ..._base.notices import note
from ..._base.threads import ThreadPool
from ...text import delimited, files, guessing
from ...text.columns import is_text, unpacked
from ...text.formats import content_of, tables
from ..fasttext.file import MAX_FILE_DIM
from ..space import Space
from . import lines
from .lines import LoadOptions, without_duplicates

_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType
_BATCH_VALUES = 1 << 18
_MISSING = re.compile(r"|na|n/a|nan|null|-?inf", re.IGNORECASE)
_DECIMAL = re.compile(r"-?\d+[.,]\d+(e[-+]\d+)?")
_WORDS_NAME = re.compile(r"(word|token|term|item|key|name|label|vocab|id)s?|\w+_id|index", re.IGNORECASE)
_ROW_NUMBERS_NAME = re.compile(r"|unnamed: \d+|index|id", re.IGNORECASE)
_NOT_A_DIMENSION = re.compile(r"counts?|freq(uency)?|rank|norm|label|cluster", re.IGNORECASE)
# R's write.table puts a backslash before a quotation mark, where other programs double the mark.
_ESCAPED_BY_R = re.compile(r'((?:"\d+"\s)?")((?:[^"]|(?<=\\)")*)("[^"]*)')


class Shape(NamedTuple):
    """A row has `width` cells: the word at `word`, row numbers at `skipped`, and the vector in the rest."""

    separator: str
    has_header: bool
    width: int
    word: int
    skipped: list[int]


def _is_value(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell)) or lines.is_number(cell.replace(",", "."))


def _with_doubled_quotes(line: str) -> str:
    found = _ESCAPED_BY_R.fullmatch(line) if '\\"' in line else None
    return found[1] + found[2].replace('\\"', '""') + found[3] if found else line


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _is_header(first: list[str], body: list[list[str]], width: int, separator: str | None) -> bool:
    """Whether the first row holds names, or pandas' column numbers 0, 1, 2 where those cannot be a vector."""
    names = first[len(first) - width + 1 :]  # R writes no name above the words.
    if len(first) not in (width - 1, width) or not names:
        return False
    if not any(map(_is_value, names)):
        return True
    first = [cell.removesuffix(".0") for cell in first] if _WORDS_NAME.fullmatch(first[0]) and first[0] else first
    numbers = [cell for cell in first if cell.isdecimal()]
    others = [cell for cell in first if not cell.isdecimal()]
    if not numbers or numbers not in ([str(k + start) for k in range(len(numbers))] for start in (0, 1)):
        return False
    if not others or "" in others:
        return True
    signs = (
        any(map(_WORDS_NAME.fullmatch, others)) and len(first) == width,
        len(numbers) >= (3 if separator else 10),
        all(not cell.lstrip("-").isdecimal() for row in body for cell in row[2:]),
    )
    return sum(signs) >= 2


def _shape(name: str, sample: list[str], separator: str | None) -> Shape | None:
    """None unless most rows have one word at most, and otherwise numbers."""
    rows = [row for line in sample if (row := _trimmed(delimited.cells(_with_doubled_quotes(line), separator)))]
    body = rows[1:] or rows
    width = max(multimode(map(len, body)), default=0)
    body = [row for row in body if len(row) == width]
    if not 2 <= width <= MAX_FILE_DIM:
        return None
    texts = [k for k in range(width) if sum(not _is_value(row[k]) for row in body) > len(body) / 2]
    has_header = len(rows) > 1 and _is_header(rows[0], body, width, separator)
    if len(texts) == width or (len(texts) > 1 and not (has_header and separator)):
        return None
    names = [""] * (width - len(rows[0])) + rows[0] if has_header else []
    named = [k for k, heading in enumerate(names) if _WORDS_NAME.fullmatch(heading)]
    word = (texts or named[-1:] or [0])[0]
    others = [names[k] for k in range(len(names)) if k != word and (k in texts or _NOT_A_DIMENSION.fullmatch(names[k]))]
    if others:
        raise InputError(
            f"{name} has the column {others[0][:40]!r}, which is neither the words nor a dimension; drop it, or read "
            "the table with pandas and pass the words and the matrix to fastvec.Vectors"
        )
    if len(rows) > 1 and all(_DECIMAL.fullmatch(row[word]) for row in rows[has_header:] if len(row) == width):
        raise InputError(f"{name} has numbers but no words; read it with NumPy, and pass both to fastvec.Vectors")
    skipped = [k for k, heading in enumerate(names) if k != word and _ROW_NUMBERS_NAME.fullmatch(heading)]
    skipped = [k for k in skipped if names[k] or all(row[k].isdecimal() for row in body)]
    if not has_header and word == 1 and width > 2 and all(row[0].isdecimal() for row in body):
        skipped = [0]
    return Shape(separator or " ", has_header, width, word, skipped)


def find_shape(name: str, start: bytes) -> Shape | None:
    """How the table that begins so is laid out, or None for plain rows of a word and its numbers."""
    # Only digits and marks matter here, so the words need not be decoded rightly yet.
    sample = [line.decode("latin-1") for line in lines.sample(start.replace(b"\r", b"\n"))]
    if max(map(len, sample)) > lines.MAX_RECORD_BYTES:
        return None
    separator = guessing.find_separator(sample)
    shape = (separator and _shape(name, sample, separator)) or _shape(name, sample, None)
    if not shape or shape.has_header or shape.separator not in " \t":
        return shape
    has_row_numbers = shape.skipped and (shape.separator == "\t" or sample[0].startswith('"'))
    return shape if has_row_numbers else None


def _vector(place: str, cells: list[str], shape: Shape) -> "array[float]":
    numbers = cells if shape.separator == "," else [cell.replace(",", ".") for cell in cells]
    try:
        return array("f", map(float, numbers))
    except ValueError:
        wrong = next(cell for cell in numbers if not lines.is_number(cell))
        raise InputError(f"{place}: {wrong[:40]!r} stands where a number belongs; fill it in or drop the row") from None


def _records(name: str, blocks: Iterator[bytes], shape: Shape, request: LoadOptions) -> Iterator[tuple[int, list[str]]]:
    whole = (b"\n".join([*part, b""]) for _, part in lines.in_blocks(name, blocks, 1, None))
    text = files.decode(name, whole, request.encoding, request.errors)
    escaped = (_with_doubled_quotes(line) for block in text for line in io.StringIO(block))
    rows = delimited.read_table(name, escaped, delimited.Dialect(shape.separator))
    return ((row.line, row.cells) for row in rows if _trimmed(row.cells))


def read(name: str, blocks: Iterator[bytes], shape: Shape, request: LoadOptions) -> Iterator[lines.Parsed]:
    """The rows in batches. A word is never taken for a missing value, so "NA" and "null" stay words."""
    records = _records(name, blocks, shape, request)
    if shape.has_header:
        note(f"{name}: line {next(records)[0]} is a header, and the words are in column {shape.word + 1}")
    records = islice(records, request.limit)
    others = sorted([shape.word, *shape.skipped], reverse=True)
    while batch := list(islice(records, _BATCH_VALUES // shape.width)):
        words = []
        values = array("f")
        for line, cells in batch:
            if len(cells) != shape.width:
                raise InputError(
                    f"{name}, line {line}: {len(cells)} cells where {shape.width} belong; is this a title, is a value "
                    f"missing, or is a word with {shape.separator!r} not quoted?"
                )
            words.append(cells[shape.word])
            for column in others:
                del cells[column]
            values += _vector(f"{name}, line {line}", cells, shape)
        matrix = np.frombuffer(values, np.float32).reshape(len(words), -1)
        finite = np.isfinite(matrix).all(axis=1)
        if not finite.all():
            raise InputError(f"{name}, line {batch[finite.argmin()][0]}: the row needs finite float32 values")
        yield lines.Parsed(words, matrix)


def unquoted(words: list[str]) -> list[str]:
    """The words of a file without a header, less the quotes that R puts around all and pandas around some.

    Quotation marks are tokens in plain files, so they go only if a writer's rule accounts for every one of them.
    """
    marked = {word: _with_doubled_quotes(word) for word in words if '"' in word}
    are_all = len(marked) == len(words) > 1
    pattern = r'"(?:[^"]|"")*"' if are_all else r'"[^"\s]*(?:""|\s)(?:[^"]|"")*"'
    if not marked or not all(re.fullmatch(pattern, word) for word in marked.values()):
        return words
    return [delimited.cells(marked[word], None)[0] if word in marked else word for word in words]


# Another tool's Parquet table


def _holds_vectors(kind: pa.DataType) -> bool:
    """Spark's own type of vector is a structure, whose "values" are all there if it is dense."""
    if pa.types.is_struct(kind):
        return kind.get_field_index("values") >= 0 and _holds_vectors(kind.field("values").type)
    return isinstance(kind, _LISTS) and bool(pa.types.is_floating(kind.value_type))


def _columns(path: Path) -> list[str]:
    schema = pq.read_schema(path)
    kinds = {
        field.name: field.type.value_type if pa.types.is_dictionary(field.type) else field.type for field in schema
    }
    words = [name for name, kind in kinds.items() if is_text(kind)]
    words = words or [name for name, kind in kinds.items() if pa.types.is_integer(kind)]
    vectors = [name for name, kind in kinds.items() if _holds_vectors(kind)]
    if len(words) != 1 or len(vectors) != 1:
        raise InputError(
            f"{path} is a Parquet table that fastvec did not write, and it needs one column of words and one of lists "
            "of floats; read it with pandas, and pass the words and the matrix to fastvec.Vectors"
        )
    return [words[0], f"{vectors[0]}.values" if pa.types.is_struct(kinds[vectors[0]]) else vectors[0]]


def read_parquet(path: Path, request: LoadOptions) -> Space:
    columns = _columns(path)
    words: list[Any] = []
    values = bytearray()
    widths = set()
    for file in files.unpack(path):
        for rows in tables.columnar(content_of(file, "parquet", None, "strict"), columns, ThreadPool(1)):
            own, vectors = (unpacked(column)[: request.limit and request.limit - len(words)] for column in rows.columns)
            words += own.to_pylist()
            widths |= set(pc.list_value_length(vectors).unique().to_pylist())
            values += vectors.flatten().to_numpy(zero_copy_only=False).astype(np.float32).data
            if len(words) == request.limit:
                break
    numbers = np.frombuffer(values, np.float32)
    if (
        None in words
        or len(widths) > 1
        or not widths <= set(range(1, MAX_FILE_DIM + 1))
        or not np.isfinite(numbers).all()
    ):
        raise InputError(f"{path} must have a word in each row, and equally many finite numbers; drop the other rows")
    return without_duplicates(str(path), words, numbers.reshape(len(words), max(widths, default=1)))
