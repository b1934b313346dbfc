"""Word-similarity and analogy files. docs/evaluation.md states the rule that finds their columns."""

import bisect
import math
import re
from itertools import takewhile
from typing import NamedTuple

from .._base.checks import InputError, PathLike
from .._base.notices import note
from .sheets import UNRATED, Columns, Row, Sheet, lines_of, number

# The better names come first: SimLex-999 has both "SimLex999" and "SimAssoc333".
_RATING_NAMES = re.compile("mean|average|avg|gold|simlex"), re.compile("score|sim|rating|related|human")
_OTHER_NAME = re.compile(  # It matches the name of a column that holds neither a word nor the rating.
    r"(?<![a-z])(sd|std|stdev|stddev|var|id|index|unnamed|n|num|count|length)(?![a-z])|deviation|variance|freq"
)
_NO_RATING = re.compile(rf"[\W\d].*|.*\d[.,]\d+|inf|{UNRATED.pattern}", re.IGNORECASE)  # A bad rating, not a header.
_SECTION_NAME = re.compile("type|section|category|relation")
_PART_OF_SPEECH = re.compile(r"(.+)-[nvjar]")


class Pairs(NamedTuple):
    """Each pair's words and its rating, which is NaN where the file gives none."""

    path: PathLike
    items: list[tuple[str, str, float]]

    @property
    def is_tagged(self) -> bool:
        """Whether every word ends with its part of speech, as "sun-n" does in MEN's lemma form."""
        return all(_PART_OF_SPEECH.fullmatch(word) for item in self.items for word in item[:2])


class Questions(NamedTuple):
    """Each question's section and four words."""

    path: PathLike
    items: list[tuple[str, list[str]]]


def _check_count(columns: Columns, counts: tuple[int, ...], what: str) -> None:
    if isinstance(columns, str) or len(columns) not in counts:
        raise InputError(f"columns= takes a list of the names or numbers of {what}, not {columns!r}")


def _named_ratings(header: Row, among: list[int]) -> list[int]:
    names = {k: header.cell(k).lower() for k in among if not _OTHER_NAME.search(header.cell(k).lower())}
    return next(filter(None, ([k for k in names if name.search(names[k])] for name in _RATING_NAMES)), [])


def _header_of_pairs(sheet: Sheet) -> Row | None:
    """The row that names the words and the rating, or else the last one on top with names where numbers belong."""

    def has_names(row: Row) -> bool:
        names = [row.cell(k) for k in sheet.numbers]
        numbers_raters = len(names) > 1 and names == [str(k + 1) for k in range(len(names))] and row.word_columns(2)
        return bool(numbers_raters) or not all(map(_NO_RATING.fullmatch, names))

    named = (row for row in sheet.body if _named_ratings(row, sheet.numbers) and row.word_columns(2))
    on_top = list(takewhile(has_names, (row for row in sheet.body if not any(row.cells[sheet.width :]))))
    return next(named, on_top[-1] if on_top else sheet.numbered_header())


def _is_mean(rows: list[Row], columns: list[int]) -> bool:
    """Whether the first column is the mean of the raters' own ratings after it, as in Stanford's Rare Words."""

    def agrees(row: Row) -> bool:
        first, *others = [value for cell in row.cells[columns[0] :] if (value := number(cell)) is not None] or [0]
        return len(others) > 1 and abs(first - sum(others) / len(others)) <= 0.051

    return len(columns) > 2 and sum(map(agrees, rows)) > 0.8 * len(rows)


def _columns_of_pairs(sheet: Sheet, header: Row | None) -> list[int]:
    rows = [row for row in sheet.body if not header or row.line > header.line]
    if not rows or not sheet.numbers:
        raise sheet.no_items_error()
    index, named = sheet.index(rows, 3), _named_ratings(header, sheet.numbers) if header else []
    others = [k for k, name in enumerate(header.cells) if _OTHER_NAME.search(name.lower())] if header else []
    # "id1" and "id2" are the words, if nothing else can be.
    unused = index + (others if sheet.width - len({*index, *others}) >= 3 else [])
    words = (header and header.word_columns(2)) or sheet.find_words(rows, 2, unused + named)
    spare = [k for k in sheet.numbers if k not in words]
    if not (ratings := named or [k for k in spare if k not in unused] or spare):
        raise sheet.no_items_error()
    return words + (ratings[:1] if _is_mean(rows, ratings) else sheet.only(ratings, 1, "the rating"))


def read_pairs(path: PathLike, columns: Columns | None = None, encoding: str = "utf-8") -> Pairs:
    sheet = Sheet(path, list(lines_of(path, encoding)), 3, "two words and a rating")
    header = _header_of_pairs(sheet)
    if columns is None:
        places = _columns_of_pairs(sheet, header)
    else:
        _check_count(columns, (3,), "two words and the rating")
        named, places = sheet.chosen(columns)
        header = named or header
    a, b, rating = places
    rows = sheet.items(header, places, rated=True)
    ratings = [math.nan if (value := number(row.cell(rating))) is None else value for row in rows]
    if unrated := sum(map(math.isnan, ratings)):
        note(f"{path}: {unrated:,} of {len(rows):,} pairs have no rating, and count as left out")
    return Pairs(path, [(row.cells[a], row.cells[b], value) for row, value in zip(rows, ratings, strict=True)])


def _header_of_questions(sheet: Sheet, sections_from: float) -> Row | None:
    """A first row that names the four words, lacks a number that others have, or is alone above the sections."""
    above = [row for row in sheet.body if row.line < sections_from]
    for row in above:
        if row.word_columns(4) and (row is above[0] or "word" in row.text.lower()):
            return row
    is_alone = len(above) == 1 < len(sheet.body)
    lacks_number = above and any(number(above[0].cell(k)) is None for k in sheet.numbers)
    return above[0] if is_alone or lacks_number else sheet.numbered_header()


def _columns_of_questions(sheet: Sheet, header: Row | None) -> list[int]:
    rows = [row for row in sheet.body if not header or row.line > header.line]
    section = [k for k, name in enumerate(header.cells) if _SECTION_NAME.fullmatch(name.lower())] if header else []
    words = (header and header.word_columns(4)) or sheet.find_words(rows, 4, sheet.index(rows, 4) + section)
    return words + section[:1]


def read_questions(path: PathLike, columns: Columns | None = None, encoding: str = "utf-8") -> Questions:
    """A line such as ": capitals" starts a section, unless a column holds the sections."""
    lines = dict(lines_of(path, encoding))
    starts = [line for line, text in lines.items() if text.lstrip('"\t,;').startswith(":")]
    sections = ["questions", *(lines.pop(line).strip(' \t,;:"') for line in starts)]
    sheet = Sheet(path, list(lines.items()), 4, "four words")
    sections_from = min(starts, default=math.inf)
    header = _header_of_questions(sheet, sections_from)
    if columns is None:
        places = _columns_of_questions(sheet, header)
    else:
        _check_count(columns, (4, 5), "the four words, and perhaps the section")
        named, places = sheet.chosen(columns)
        header = named or header

    def section_of(row: Row) -> str:
        return row.cells[places[4]] if len(places) > 4 else sections[bisect.bisect(starts, row.line)]

    rows = sheet.items(header, places, rated=False, titles_end=sections_from)
    return Questions(path, [(section_of(row), [row.cells[k] for k in places[:4]]) for row in rows])
