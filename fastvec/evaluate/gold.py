"""Gold standards, as people save them: rated pairs of words, and analogy questions."""

import bisect
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from .._base.checks import InputError, PathLike, check_decoding, whole_number
from .._base.notices import note, warn
from ..text import delimited, files, guessing
from ..text.columns import find_columns

Columns: TypeAlias = Sequence[str | int]

# How people, R, pandas and spreadsheets mark a pair that nobody rated.
UNRATED = re.compile(r"|#?n[/.]?a\.?|<na>|nan|null|none|missing|unrated|#div/0!|[-\u2013\u2014?.]+", re.IGNORECASE)
_COMMENT = re.compile(r'[ \t"]*#+(?: |$)')  # A hashtag is a word.
_WORD = "(word|wort|w|term|col|column)[ _]?"
# Each scheme names the four words of an analogy. A pair has the first two.
_NAMING_SCHEMES = [
    [f"{_WORD}{k}" for k in range(4)],
    ["a1?", "a[*'2]", "b1?", "b[*'2]"],
    [
        f"{_WORD}(1|a|one)|a|first( word)?",
        f"{_WORD}(2|b|two)|b|second( word)?",
        f"{_WORD}(3|c|three)|c|third( word)?",
        f"{_WORD}(4|d|four)|d|fourth( word)?|expected|answer|target",
    ],
]
_FIRST_NAME = re.compile("|".join(scheme[0] for scheme in _NAMING_SCHEMES))
_LONGEST_TERM = 4  # A cell of more words than this is a passage, not a term.
# The better names come first: SimLex-999 has both "SimLex999" and "SimAssoc333".
_RATING_NAMES = re.compile("mean|average|avg|gold|simlex"), re.compile("score|sim|rating|related|human")
_OTHER_NAME = re.compile(  # It matches the name of a column that holds neither a word nor the rating.
    r"(?<![a-z])(sd|std|stdev|stddev|var|id|index|unnamed|n|num|count|length)(?![a-z])|deviation|variance|freq"
)
_NO_RATING = re.compile(rf"[\W\d].*|.*\d[.,]\d+|inf|{UNRATED.pattern}", re.IGNORECASE)  # A bad rating, not a header.
_SECTION_NAME = re.compile("type|section|category|relation")


def number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("\u2212", "-"))
        return value if math.isfinite(value) else None
    except ValueError:
        return None


class GoldRow(NamedTuple):
    line: int
    text: str
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def words(self) -> int:
        return sum(bool(cell) and number(cell) is None for cell in self.cells)

    def word_columns(self, count: int) -> list[int]:
        """Where this row, as a header, names the first `count` words; nothing unless it names them all."""
        names = [cell.lower() for cell in self.cells]
        if not any(map(_FIRST_NAME.fullmatch, names)):  # This runs on every row, so it must fail quickly.
            return []
        for scheme in _NAMING_SCHEMES:
            found = [[k for k, name in enumerate(names) if re.fullmatch(pattern, name)] for pattern in scheme[:count]]
            if all(found):
                return [places[0] for places in found]
        return []


def lines_of(path: PathLike, encoding: str) -> Iterator[tuple[int, str]]:
    """The numbered lines that are neither blank nor comments."""
    check_decoding(encoding, "strict")
    for line, text in enumerate(files.read_text(path, encoding).split("\n"), 1):
        if re.search(r'[^\s,;"]', text) and not _COMMENT.match(text):
            yield line, text.strip(" ")


class GoldTable:
    """The rows of a file whose items take at least `fewest` cells. `body` has those that may be items."""

    def __init__(self, path: PathLike, lines: list[tuple[int, str]], fewest: int, item: str) -> None:
        self.path = path
        self.item = item
        texts = [text for _, text in lines]
        self._separator = guessing.find_separator(texts, fewest, colons=True)
        self._fewest = fewest
        split = [row.cells for row in delimited.read_lines(lines, self._separator)]
        widths = Counter(len(cells) for cells in split if sum(map(bool, cells)) >= fewest)
        if not widths:
            raise self.no_items_error()
        self.width = min(widths, key=lambda width: (-widths[width], width))
        if fewest <= len(split[0]) == self.width - 1 and split[1][0] == "1" and number(split[0][0]) is None:
            split[0].insert(0, "")  # R writes no name above its row numbers.
        self.rows = [
            GoldRow(line, text, text.split() if len(cells) < fewest and len(text.split()) == self.width else cells)
            for (line, text), cells in zip(lines, split, strict=True)
        ]
        full = [row for row in self.rows if row.filled >= fewest]
        # A header need not name the spare cells at the ends of the rows.
        self.body = [row for row in full if len(row.cells) >= self.width or row.word_columns(2)]
        self.numbers = [k for k in range(self.width) if self._share(k, lambda cell: number(cell) is not None) >= 1 / 3]

    def _share(self, column: int, holds: Callable[[str], bool]) -> float:
        return sum(holds(row.cell(column)) for row in self.body) / len(self.body)

    def _has_numbers(self, row: GoldRow) -> bool:
        """Whether a row has a number where most rows do, which a title has not."""
        return number(row.cell(self.numbers[0])) is not None if self.numbers else len(row.cells) >= self.width

    def numbered_header(self) -> GoldRow | None:
        """The header that pandas and R give to columns without names: 0, 1, 2 or V1, V2, V3, above a row of words."""
        top = self.body[0]
        names = [cell for cell in top.cells if cell]
        numberings = [str(k) for k in range(len(names))], [f"V{k + 1}" for k in range(len(names))]
        return top if names in numberings and any(row.words > 1 for row in self.body[1:2]) else None

    def chosen(self, columns: Columns, header: GoldRow | None) -> tuple[GoldRow | None, list[int]]:
        """The header, which is the row with the caller's names if there are any, and the places of those columns."""
        names = {column.strip().casefold() for column in columns if isinstance(column, str)}
        if names:
            header = max(self.body, key=lambda row: len(names.intersection(map(str.casefold, row.cells))))
        places = [
            find_columns(str(self.path), header.cells, [column])[0]
            if header and isinstance(column, str)
            else whole_number(f"a column of {self.path}, counted from 0,", column, 0, self.width - 1)
            for column in columns
        ]
        if len(set(places)) < len(places):
            raise InputError(f"columns={list(columns)} names a column twice")
        return header, places

    def index(self, rows: list[GoldRow], needed: int) -> list[int]:
        """The first column, if it is spare and numbers the rows."""
        values = [value for row in rows if (value := number(row.cells[0])) is not None]
        are_row_numbers = len(set(values)) == len(values) > 0 and all(value.is_integer() for value in values)
        return [0] if self.width > needed and 0 in self.numbers and are_row_numbers else []

    def find_words(self, rows: list[GoldRow], count: int, taken: list[int]) -> list[int]:
        """The first `count` columns of short text, less tags such as parts of speech, which have few values."""
        free = [k for k in range(self.width) if k not in taken]
        if len(free) < count:
            raise self.no_items_error()
        variety = {
            k: len({row.cell(k) for row in rows})
            for k in free
            if k not in self.numbers and self._share(k, lambda cell: 0 < len(cell.split()) <= _LONGEST_TERM) >= 0.5
        }
        if len(variety) < count:  # Some of the words are numbers.
            return free[:count]
        least = sorted(variety.values())[-count] / 3
        return self.only([k for k in variety if variety[k] > least], count, "the words")

    def only(self, columns: list[int], count: int, what: str) -> list[int]:
        """`count` columns, if no others could hold `what`. Cells that some rows end without are only remarks."""
        items = (row for row in self.rows if row.filled >= self._fewest and self._has_numbers(row))
        if len(columns) > count and all(any(row.cells[columns[count] :]) for row in items):
            listed = ", ".join(f"{k} ({' / '.join(row.cell(k)[:20] for row in self.body[:2])})" for k in columns[:12])
            raise InputError(
                f"{self.path}: the columns {listed} could each hold {what}; choose with columns=, by name or by "
                f"number from 0, giving those of {self.item}"
            )
        return columns[:count]

    def items(
        self, header: GoldRow | None, columns: list[int], rated: bool, titles_end: float = math.inf
    ) -> list[GoldRow]:
        """The rows below any titles and header, and above any totals. If `rated`, the last column is the rating."""
        has_points = any("." in row.cell(columns[-1]) for row in self.body)

        def is_miscut(row: GoldRow) -> bool:
            """A rating's spare cells are remarks or raters' own ratings, unless "7,35" may be one number."""
            if not rated:
                return any(row.cells[self.width :])
            may_be_split = self._separator == "," and columns[-1] == self.width - 1 and not has_points
            return may_be_split and bool(re.fullmatch(r"-?\d+,\d+,*", ",".join(row.cells[columns[-1] :])))

        def is_item(row: GoldRow) -> bool:
            is_rated = not rated or number(row.cell(columns[-1])) is not None
            return all(map(row.cell, columns)) and is_rated and not is_miscut(row)

        def is_unrated(row: GoldRow) -> bool:
            return rated and all(map(row.cell, columns[:-1])) and bool(UNRATED.fullmatch(row.cell(columns[-1])))

        def is_title(row: GoldRow) -> bool:
            if header and row.line <= header.line:
                return True
            is_prose = not self._separator and len(row.cells) != self.width
            return not header and row.line < titles_end and not is_item(row) and (is_prose or row.words < 2)

        rows = [row for row in self.rows if not row.text.lstrip('"').startswith("#") or is_item(row)]
        above = list(takewhile(is_title, rows))
        below = list(takewhile(lambda row: row.words < 2 and not is_item(row), reversed(rows[len(above) :])))
        items = rows[len(above) : len(rows) - len(below)]
        if not items:
            raise self.no_items_error()
        wrong = next((row for row in items if not is_item(row) and not is_unrated(row)), None)
        if wrong:
            raise InputError(
                f"{self.path}, line {wrong.line}: expected {self.item}, in {self.width} cells, not "
                f"{wrong.text[:60]!r}; correct the line, or choose other columns with columns="
            )
        for row in above + below:
            message = f"{self.path}, line {row.line}: skipped {row.text[:60]!r}"
            if row in below or (not header and row.filled > 1 and number(row.cells[-1]) is not None):
                warn(message)  # It may be a damaged item.
            else:
                note(message)
        return items

    def no_items_error(self) -> InputError:
        return InputError(f"{self.path} has no line with {self.item}")


# The two kinds of file


class RatedPairs(NamedTuple):
    """Each pair's words and its rating, which is NaN where the file gives none."""

    path: PathLike
    items: list[tuple[str, str, float]]


class Questions(NamedTuple):
    """Each question's section and four words."""

    path: PathLike
    items: list[tuple[str, list[str]]]


def _check_count(columns: Columns, counts: tuple[int, ...], what: str) -> None:
    if isinstance(columns, str) or len(columns) not in counts:
        raise InputError(f"columns= takes a list of the names or numbers of {what}, not {columns!r}")


def _named_ratings(header: GoldRow, among: list[int]) -> list[int]:
    names = {k: header.cell(k).lower() for k in among if not _OTHER_NAME.search(header.cell(k).lower())}
    return next(filter(None, ([k for k in names if name.search(names[k])] for name in _RATING_NAMES)), [])


def _header_of_pairs(sheet: GoldTable) -> GoldRow | None:
    """The row that names the words and the rating, or else the last one on top with names where numbers belong."""

    def has_names(row: GoldRow) -> bool:
        names = [row.cell(k) for k in sheet.numbers]
        numbers_raters = len(names) > 1 and names == [str(k + 1) for k in range(len(names))] and row.word_columns(2)
        return bool(numbers_raters) or not all(map(_NO_RATING.fullmatch, names))

    named = (row for row in sheet.body if _named_ratings(row, sheet.numbers) and row.word_columns(2))
    on_top = list(takewhile(has_names, (row for row in sheet.body if not any(row.cells[sheet.width :]))))
    return next(named, on_top[-1] if on_top else sheet.numbered_header())


def _is_mean(rows: list[GoldRow], columns: list[int]) -> bool:
    """Whether the first column is the mean of the raters' own ratings after it, as in Stanford's Rare Words."""

    def agrees(row: GoldRow) -> bool:
        first, *others = [value for cell in row.cells[columns[0] :] if (value := number(cell)) is not None] or [0]
        return len(others) > 1 and abs(first - sum(others) / len(others)) <= 0.051

    return len(columns) > 2 and sum(map(agrees, rows)) > 0.8 * len(rows)


def _columns_of_pairs(sheet: GoldTable, header: GoldRow | None) -> list[int]:
    rows = [row for row in sheet.body if not header or row.line > header.line]
    if not rows or not sheet.numbers:
        raise sheet.no_items_error()
    index = sheet.index(rows, 3)
    named = _named_ratings(header, sheet.numbers) if header else []
    others = [k for k, name in enumerate(header.cells) if _OTHER_NAME.search(name.lower())] if header else []
    # "id1" and "id2" are the words, if nothing else can be.
    unused = index + (others if sheet.width - len({*index, *others}) >= 3 else [])
    words = (header and header.word_columns(2)) or sheet.find_words(rows, 2, unused + named)
    numeric = [k for k in sheet.numbers if k not in words]
    ratings = named or [k for k in numeric if k not in unused] or numeric
    if not ratings:
        raise sheet.no_items_error()
    return words + (ratings[:1] if _is_mean(rows, ratings) else sheet.only(ratings, 1, "the rating"))


def read_pairs(path: PathLike, columns: Columns | None = None, encoding: str = "utf-8") -> RatedPairs:
    sheet = GoldTable(path, list(lines_of(path, encoding)), 3, "two words and a rating")
    header = _header_of_pairs(sheet)
    if columns is None:
        places = _columns_of_pairs(sheet, header)
    else:
        _check_count(columns, (3,), "two words and the rating")
        header, places = sheet.chosen(columns, header)
    a, b, rating = places
    rows = sheet.items(header, places, rated=True)
    ratings = [math.nan if (value := number(row.cell(rating))) is None else value for row in rows]
    unrated = sum(map(math.isnan, ratings))
    if unrated:
        note(f"{path}: {unrated:,} of {len(rows):,} pairs have no rating, and count as left out")
    return RatedPairs(path, [(row.cells[a], row.cells[b], value) for row, value in zip(rows, ratings, strict=True)])


def _header_of_questions(sheet: GoldTable, sections_from: float) -> GoldRow | None:
    """A first row that names the four words, lacks a number that others have, or is alone above the sections."""
    above = [row for row in sheet.body if row.line < sections_from]
    for row in above:
        if row.word_columns(4) and (row is above[0] or "word" in row.text.lower()):
            return row
    is_alone = len(above) == 1 < len(sheet.body)
    lacks_number = above and any(number(above[0].cell(k)) is None for k in sheet.numbers)
    return above[0] if is_alone or lacks_number else sheet.numbered_header()


def _columns_of_questions(sheet: GoldTable, header: GoldRow | None) -> list[int]:
    rows = [row for row in sheet.body if not header or row.line > header.line]
    section = [k for k, name in enumerate(header.cells) if _SECTION_NAME.fullmatch(name.lower())] if header else []
    words = (header and header.word_columns(4)) or sheet.find_words(rows, 4, sheet.index(rows, 4) + section)
    return words + section[:1]


def read_questions(path: PathLike, columns: Columns | None = None, encoding: str = "utf-8") -> Questions:
    """A line such as ": capitals" starts a section, unless a column holds the sections."""
    lines = dict(lines_of(path, encoding))
    starts = [line for line, text in lines.items() if text.lstrip('"\t,;').startswith(":")]
    sections = ["questions", *(lines.pop(line).strip(' \t,;:"') for line in starts)]
    sheet = GoldTable(path, list(lines.items()), 4, "four words")
    sections_from = min(starts, default=math.inf)
    header = _header_of_questions(sheet, sections_from)
    if columns is None:
        places = _columns_of_questions(sheet, header)
    else:
        _check_count(columns, (4, 5), "the four words, and perhaps the section")
        header, places = sheet.chosen(columns, header)

    def section_of(row: GoldRow) -> str:
        return row.cells[places[4]] if len(places) > 4 else sections[bisect.bisect(starts, row.line)]

    rows = sheet.items(header, places, rated=False, titles_end=sections_from)
    return Questions(path, [(section_of(row), [row.cells[k] for k in places[:4]]) for row in rows])
