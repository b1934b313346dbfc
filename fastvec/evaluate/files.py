"""Reading word-similarity and analogy files as people save them."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from ..atomic import PathLike
from ..text import files

_COLUMN_NAME = re.compile(r"(word|w|term|col|column)?[ _]?[1-4a-d][*']?|expected|answer|target")


def _lines(path: PathLike) -> Iterator[tuple[int, str]]:
    for file in files.unpack(Path(path).expanduser()):
        text = "".join(files.decode(file.name, file.blocks(), None, "strict", remedy="save the file as UTF-8"))
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip(' \t,;"') and not line.lstrip(' \t"').startswith("#"):
                yield number, line.strip()


def _splits(line: str) -> Iterator[list[str]]:
    """The line's cells under each separator in turn."""
    for separator in "\t;,":
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        yield [cell.strip() for cell in cells if cell.strip()]
    yield line.split()


def _rating(cell: str) -> float | None:
    try:
        return rating if math.isfinite(rating := float(cell.replace(",", "."))) else None
    except ValueError:
        return None


def _pair(line: str) -> tuple[str, str, float] | None:
    for cells in _splits(line):
        if len(cells) > 3 and cells[0].isdigit() and _rating(cells[2]) is None:  # A row number.
            del cells[0]
        if ratings := [rating for rating in map(_rating, cells[2:]) if rating is not None]:
            return cells[0], cells[1], ratings[0]
    return None


def read_pairs(path: PathLike) -> list[tuple[str, str, float]]:
    """Two words and the first number after them. Lines before the first such row are a header."""
    pairs = []
    for number, line in _lines(path):
        if pair := _pair(line):
            pairs.append(pair)
        elif pairs:
            raise ValueError(f"{path}, line {number}: expected two words and a rating, not {line[:60]!r}")
    if not pairs:
        raise ValueError(f"{path} has no line with two words and a rating")
    return pairs


def read_questions(path: PathLike) -> list[tuple[str, list[str]]]:
    """Each question's section and four words. A line such as ": capitals" starts a section."""
    questions: list[tuple[str, list[str]]] = []
    section = None
    for number, line in _lines(path):
        if line.lstrip('"').startswith(":"):
            if section is None and len(questions) == 1:  # A title or header that happened to have four words.
                questions.clear()
            section = line.strip(' \t,;:"')
        elif words := next((cells for cells in _splits(line) if len(cells) == 4), None):
            if questions or section or not all(_COLUMN_NAME.fullmatch(word.lower()) for word in words):
                questions.append((section or "questions", words))
        elif questions or section:
            raise ValueError(f"{path}, line {number}: expected four words or ': section', not {line[:60]!r}")
    if not questions:
        raise ValueError(f"{path} has no line with four words")
    return questions
