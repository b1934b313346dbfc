"""Reading word-similarity and analogy files as people save them."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from .._base.atomic import PathLike
from ..text import files

_COLUMN_NAME = re.compile(
    r"(word|w|term|col|column)?[ _]?[1-4a-d][*']?|expected|answer|target|first|second|third|fourth"
)
_RATING_NAME = re.compile("mean|average|score|sim|rating|related")
_NO_RATING = re.compile(r"^[^\t,; ]+[\t,; ]+[^\t,; ]+[\t,; ]+(n/?a|nan|null|none|#\S+|-|\?)?$", re.IGNORECASE)


def _lines(path: PathLike) -> Iterator[tuple[int, str]]:
    for file in files.unpack(Path(path).expanduser()):
        text = "".join(files.decode(file.name, file.blocks(), None, "strict", remedy="save the file as UTF-8"))
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip(' \t,;"') and not line.lstrip(' \t"').startswith("#"):
                yield number, line.strip(" ")


def _splits(line: str) -> Iterator[list[str]]:
    """The line's cells under each separator in turn, without the empty ones at its end."""
    most = 0
    for separator in "\t;,":
        cells = next(csv.reader([line.rstrip(separator + " ")], delimiter=separator, skipinitialspace=True))
        most = max(most, len(cells))
        yield [cell.strip() for cell in cells]
    yield line.split() if most < 3 else []  # Otherwise the spaces are inside cells, as in "Word 1".


def _rating(cell: str) -> float | None:
    try:
        return rating if math.isfinite(rating := float(cell.replace(",", "."))) else None
    except ValueError:
        return None


def _layout(path: PathLike, lines: list[tuple[int, str]]) -> tuple[int, int, int, int]:
    """Where the data begin, how many cells a row has, and which are the first word and the rating."""
    for start, (_, line) in enumerate(lines):
        for way, cells in enumerate(_splits(line)):
            if not any(_rating(cell) is not None for cell in cells[2:]) or (
                way == 3 and len(cells) > 3 and _is_title(lines, start)
            ):
                continue
            header = list(_splits(lines[start - 1][1].lower()))[way] if start else []
            first = int(len(cells) > 3 and cells[0].isdigit() and not cells[1].isdigit())  # After a row number.
            numbers = [k for k in range(first + 2, len(cells)) if _rating(cells[k]) is not None]
            named = [k for k in numbers if len(header) == len(cells) and _RATING_NAME.search(header[k])]
            if numbers:
                return start, len(cells), first, (named or numbers)[0]
    raise ValueError(f"{path} has no line with two words and a rating")


def _is_title(lines: list[tuple[int, str]], row: int) -> bool:
    """Prose with a number in it has not as many words as the last row."""
    return len(lines[row][1].split()) != len(lines[-1][1].split())


def read_pairs(path: PathLike) -> list[tuple[str, str, float]]:
    """Two words and a rating: the column that the header names as one, or else the first number."""
    lines = list(_lines(path))
    start, width, first, column = _layout(path, lines)
    pairs = []
    for row, (number, line) in enumerate(lines):
        splits = list(_splits(line))
        cells = next((cells for cells in splits if len(cells) == width), [""] * width)
        if row >= start and (rating := _rating(cells[column])) is not None:
            pairs.append((cells[first], cells[first + 1], rating))
        elif row >= start or _NO_RATING.search(line):  # Any other line above the data is a title or a header.
            raise ValueError(
                f"{path}, line {number}: expected two words and a rating, in {width} cells, not {line[:60]!r}"
            )
    return pairs


def read_questions(path: PathLike) -> list[tuple[str, list[str]]]:
    """Each question's section and four words. A line such as ": capitals" starts a section."""
    questions: list[tuple[str, list[str]]] = []
    section = None
    for number, line in _lines(path):
        if line.lstrip('"\t').startswith(":"):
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
