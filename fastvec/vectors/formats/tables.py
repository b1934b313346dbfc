"""Tables of vectors as pandas, R and spreadsheets write them: with a header, with quoted words, or with commas."""

import io
import re
from array import array
from collections.abc import Iterator
from itertools import islice
from statistics import multimode
from typing import NamedTuple

import numpy as np

from ..._base.checks import InputError
from ..._base.notices import note
from ...text import delimited, files, guessing
from ..fasttext.file import MAX_FILE_DIM
from . import lines
from .words import Request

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
    spare = [names[k] for k in range(len(names)) if k != word and (k in texts or _NOT_A_DIMENSION.fullmatch(names[k]))]
    if spare:
        raise InputError(
            f"{name} has the column {spare[0][:40]!r}, which is neither the words nor a dimension; drop it, or read "
            "the table with pandas and pass the words and the matrix to fastvec.Vectors"
        )
    if len(rows) > 1 and all(_DECIMAL.fullmatch(row[word]) for row in rows[has_header:] if len(row) == width):
        raise InputError(f"{name} has numbers but no words; read it with NumPy, and pass both to fastvec.Vectors")
    skipped = [k for k, heading in enumerate(names) if k != word and _ROW_NUMBERS_NAME.fullmatch(heading)]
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


def _records(name: str, blocks: Iterator[bytes], shape: Shape, request: Request) -> Iterator[tuple[int, list[str]]]:
    whole = (b"\n".join([*part, b""]) for _, part in lines.in_blocks(name, blocks, 1, None))
    text = files.decode(name, whole, request.encoding, request.errors)
    escaped = (_with_doubled_quotes(line) for block in text for line in io.StringIO(block))
    rows = delimited.read_table(name, escaped, delimited.Layout(shape.separator))
    return ((row.line, row.cells) for row in rows if _trimmed(row.cells))


def read(name: str, blocks: Iterator[bytes], shape: Shape, request: Request) -> Iterator[lines.Parsed]:
    """The rows in batches. A word is never taken for a missing value, so "NA" and "null" stay words."""
    records = _records(name, blocks, shape, request)
    if shape.has_header:
        note(f"{name}: line {next(records)[0]} is a header, and the words are in column {shape.word + 1}")
    records, others = islice(records, request.limit), sorted([shape.word, *shape.skipped], reverse=True)
    while batch := list(islice(records, _BATCH_VALUES // shape.width)):
        words, values = [], array("f")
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
        if not (finite := np.isfinite(matrix).all(axis=1)).all():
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
