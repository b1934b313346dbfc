"""Every guess about a source, each with its rule and its threshold. Nothing else chooses from a source's content.

A guess looks only at the start of a file or of a column, so its result does not depend on the number of threads.
"""

import os
import re
import reprlib
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise, takewhile
from pathlib import Path, PurePath
from statistics import fmean, mode
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.notices import note
from . import cells, delimited, files
from .columns import Column, Wanted, as_position, bytes_of, filtered, integers_of, lengths_of, no_column, places_of
from .content import Content
from .delimited import MAX_COLUMNS, SEPARATORS, Dialect
from .formats import CODE_ENDINGS, FORMATS, OF_CELLS, OF_ENDING, conll, gutenberg, json_values, subtitles
from .markup import TAGS
from .names import label_key
from .tokenizer import UNSPACED


class Choices(dict[str, object]):
    """The ways of reading that no option asked for, in words."""

    def add(self, choice: str, subject: str, otherwise: str = "source_format='text'") -> None:
        """Of several threads that make one choice, only the first logs it."""
        own = object()
        if self.setdefault(choice, own) is own:
            note(f"Reading {subject} as {choice} ({otherwise} turns this off)")


# Which of a folder's files are the data

_JOB_MARKERS = re.compile(
    r"_(?<![^/\\]_)(SUCCESS|(committed|started)_\w+|(common_)?metadata|temporary|delta_log|spark_metadata)(?![^/\\])"
)
_WELL_KNOWN = re.compile(
    r"(read_?me|licen[cs]e|copying|citation|changelog|contributing|notice|manifest|(md5|sha\d*|check)sums)"
    r"(\.(txt|md|rst|cff|pdf|html))?|(dataset[-_](infos?|dict|metadata)|datapackage)\.json",
    re.IGNORECASE,
)
_SELDOM_TABLES = re.compile(
    r"_.*|.*\.(md|log|crc|lock|md5|sha\d+|ya?ml|py)|(dataset[-_]\w+|state|schema|manifest|metadata|stats)\.(json|xml)",
    re.IGNORECASE,
)


def _is_data(ending: str) -> bool:
    return ending in OF_ENDING and (OF_ENDING[ending] == "conllu" or FORMATS[OF_ENDING[ending]].is_table)


def side_files(paths: Sequence[Any], wants_table: bool) -> set[Any]:
    """Among a folder's files, the markers that Spark and Hadoop leave, and whatever only describes a set of tables."""
    markers = {path for path in paths if _JOB_MARKERS.search(str(path))}
    known = set()
    doubtful = set()
    endings = set()
    for path in paths:
        name = PurePath(path).name
        if path in markers or _WELL_KNOWN.fullmatch(name):
            known.add(path)
        elif _SELDOM_TABLES.fullmatch(name):
            doubtful.add(path)
        else:
            ending = files.ending(PurePath(name))
            endings.add(ending)
            if not (wants_table or _is_data(ending)):
                return markers
    if not endings:
        return markers if len(markers) < len(paths) else set()
    if all(OF_ENDING.get(ending) in _COLUMNAR_STARTS.values() for ending in endings):
        return known | doubtful
    if wants_table:
        return known | {path for path in doubtful if files.ending(PurePath(path)) not in endings}
    return known if all(_is_data(files.ending(PurePath(path))) for path in doubtful) else markers


def refuse_file_names(items: Any) -> None:
    """Unlike `Path.is_file`, `isfile` takes a long document without an error."""
    if len(items) and all(isinstance(item, str) and os.path.isfile(item) for item in items):  # noqa: PTH113
        raise InputError("these strings all name files, but a string in a list is a document; pass Path objects")


def class_folders(source: Any, mark: str) -> dict[Path, str]:
    """Each file with its label, if they lie in a folder for each class and the first has no label after a `mark`."""
    names = source if isinstance(source, list | tuple) else [source]
    if not (isinstance(source, str) or all(isinstance(name, os.PathLike) for name in names)) or "-" in map(str, names):
        return {}
    paths = [path.absolute() for name in names for path in files.find(name)]
    if not paths or len({path.anchor for path in paths}) > 1:
        return {}
    is_folder = len(names) == 1 and Path(names[0]).expanduser().is_dir()
    root = Path(names[0]).expanduser().absolute() if is_folder else os.path.commonpath([path.parent for path in paths])
    below = {path: path.relative_to(root).parts for path in paths}
    labels = {path: parts[0] for path, parts in below.items() if len(parts) > 1}
    # Tables in folders are more often partitions, or sets for training and testing, whose label_column= was forgotten.
    if len(labels) <= len(paths) / 2 or any(_is_data(files.ending(path)) for path in labels):
        return {}
    for file in files.unpack(next(iter(labels))):
        if mark.encode() in next(file.blocks(), b"").replace(b"\0", b""):  # UTF-16 has a zero beside each letter.
            return {}
    for path in (path for path, parts in below.items() if len(parts) > 2):
        raise InputError(
            f"{path} lies in a folder within a folder, so either may be its label; pass the folder that holds a "
            "folder of files for each label"
        )
    return labels


# A file's format

_COLUMNAR_STARTS = {b"PAR1\x15": "parquet", b"ARROW1\0\0": "arrow"}
_UNREAD = {
    **dict.fromkeys([".doc", ".docx", ".odt", ".pages"], ("a word processor's document", "plain text")),
    **dict.fromkeys([".xls", ".xlsx", ".xlsm", ".ods", ".numbers"], ("a spreadsheet", "CSV")),
    **dict.fromkeys([".ppt", ".pptx", ".odp"], ("a presentation", "plain text")),
    ".rtf": ("a Rich Text (RTF) document", "plain text"),
    ".pdf": ("a PDF document", "plain text"),
    ".epub": ("an e-book", "plain text or HTML"),
}
_OBJECTS = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_ARRAY_OF_TEXTS = re.compile(r'\s*\[\s*(\[\s*)?"(?:[^"\\\n]|\\.)*+"\s*[,\]]')
_OPENING = re.compile(r'\s*[\[{"]')
_HTML_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*>\s*)*<(?:!doctype\s+html|html)[\s>]", re.IGNORECASE)
_XML_START = re.compile(r"\s*<(?:(\?xml\s|!DOCTYPE\s)|([^\W\d][\w.:-]*)(?:\s[^<>=]*=[^<>]*)?>)")
_FIRST_TAGS = re.compile(r"(?:\s*+<[^<>]*+>){1,20}")
_OPENED = re.compile(r"<([\w.:-]+)")
# A break or a paragraph's end that touches a sentence, as it does in scraped text and not in prose about HTML.
_LEFT_IN = re.compile(r"[^\s`'\"(<](?:<br ?/?>|</p>)|<br ?/?> ?<br ?/?>|<br ?/?>\w", re.IGNORECASE)
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|nbsp|[lr][sd]quo|[mn]dash|hellip|\w(?:acute|grave|uml)|#x?[\da-f]+);")
_CODE = re.compile(r"[{}]$|\);$|^\s*(?:return|echo|print|def|var|let|const)\b.*[\"'(=]|\w \+?= |^ {4}|^\t|^```")
_CONLL_START = re.compile(
    rf"\s*(?:[#<]|-DOCSTART-|\d+[-.\t ]|\S++\t|(?:\S++[ \t]++){{1,4}}(?:{conll.TAG.pattern})(?!\S))"
)
_LONGEST_SENTENCE = 300
# Unlike a timetable's, the first cue's times have seconds, and only settings follow them on their line.
_FIRST_CUE = rf"(?:\d+[ \t]*\n)?(?=[ \t]*\d+:\d+[,.:]\d){subtitles.TIMING.pattern}(?:[ \t]+\w+:\S+)*+[ \t]*$"
_SUBTITLES_START = re.compile(rf"\s*+(?:WEBVTT\b|(?:;.*+\s*+)*+\[Script Info\]|{_FIRST_CUE})", re.MULTILINE)
_BOOK_HEADER = 1 << 16


def _is_json_lines(content: Content) -> bool:
    if not _OPENING.match(content.head):
        return False
    first, *others = filter(None, content.top_lines())
    if not others and not content.is_short:  # The first line may be longer than the head.
        return first[0] == "{" and bool(_OBJECTS.match(content.head))
    value = json_values.parsed(first)
    if isinstance(value, str):  # Prose may be in quotation marks too, but it has no escapes.
        return all(isinstance(json_values.parsed(line), str) for line in others) and "\\u" in content.head
    if isinstance(value, list) and not (others and (len(value) > 1 or all(map(json_values.parsed, others[:10])))):
        return False
    begin_alike = sum(line[0] == first[0] for line in others) >= 0.9 * len(others)
    return bool(value) and json_values.is_document(value) and begin_alike


def _is_array(content: Content) -> bool:
    if _OBJECTS.match(content.head):
        return bool(json_values.ARRAY_OF_OBJECTS.match(content.head))
    if not _ARRAY_OF_TEXTS.match(content.head):
        return False
    return not content.is_short or json_values.parsed(content.head) is not None


def _is_xml(content: Content) -> bool:
    """Prose may begin with a tag such as <unk> or <s>, so without a declaration the text must also end in markup."""
    start = _XML_START.match(content.head)
    if not start or start[1]:
        return bool(start)
    if start[2].lower() in TAGS or start[2] == "s":
        return False
    if content.is_short:
        return f"</{start[2]}>" in content.head and content.head.rstrip().endswith(">")
    # The outermost element ends beyond the head, but one just inside it may not.
    first = _FIRST_TAGS.match(content.head)
    return first is not None and any(f"</{name}>" in content.head for name in _OPENED.findall(first[0]))


def _has_markup(content: Content) -> bool:
    """Whether a tenth of the first lines show HTML that was left in prose, and fewer show program code."""
    top = content.head[: 1 << 16]
    if "<" not in top and not _REFERENCE.search(top):
        return False
    lines = list(filter(None, top.split("\n")))
    marked = sum(bool((_LEFT_IN if "<" in line else _REFERENCE).search(line)) for line in lines)
    return marked >= len(lines) / 10 and marked > 2 * sum(bool(_CODE.search(line)) for line in lines)


def _is_numbered(lines: list[str]) -> bool:
    """Whether each sentence numbers its words from 1, as the rows of a plain table are numbered only once."""
    found = [conll.NUMBERED.match(line) for line in lines]
    if not all(match or not line for match, line in zip(found, lines, strict=True)):
        return False
    numbers = [int(match[1][:9]) if match else 0 for match in found if not (match and match[2])]
    if not all(number in (0, before + 1) for before, number in pairwise([0, *numbers])):
        return False
    forms = [match[3] or match[4] for match in found if match]
    tags = (cell for line in lines for cell in line.split()[2:])
    has_tags = any(tag == "_" or (len(tag) > 1 and conll.TAG.fullmatch(tag)) for tag in tags)
    return has_tags and max(numbers) <= _LONGEST_SENTENCE and sum(" " in form for form in forms) < len(forms) / 2


def _is_tagged(lines: list[str]) -> bool:
    rows = [line.split() for line in lines if line]
    if any(map(conll.FULL_STOP.match, lines)):
        return all(line.count("\t") == 2 for line in lines if line)
    if len(rows) == len(lines) or len(rows) < 3 or len({len(row) for row in rows}) > 1:
        return False
    for tags in list(zip(*rows, strict=True))[1:]:
        known = [tag for tag in tags if conll.TAG.fullmatch(tag)]
        if len(known) >= 0.9 * len(tags) and any(len(tag) > 1 and tag[0].isalpha() for tag in known):
            return True
    return False


def _is_conll(content: Content) -> bool:
    if not _CONLL_START.match(content.head):
        return False
    lines = conll.first_rows(content)
    return any(lines) and (_is_numbered(lines) or _is_tagged(lines))


_SIGNS: dict[str, Callable[[Content], object]] = {
    "jsonl": _is_json_lines,
    "json": _is_array,
    "html": lambda content: _HTML_START.match(content.head),
    "conllu": _is_conll,
    "xml": _is_xml,
    "subtitles": lambda content: _SUBTITLES_START.match(content.head),
    "lists": lambda content: cells.OPENS_LIST.match(content.head) and are_lists(content.top_lines()),
    "markup": _has_markup,
}


def _unread(name: str, suffix: str) -> InputError:
    what, remedy = _UNREAD[suffix]
    return InputError(f"{name} is {what}, and fastvec does not read {suffix} files; save it as {remedy}")


def file_format(
    content: Content, declared: str | None, is_named: bool, wants_table: bool, line_formats: Collection[str]
) -> str:
    """The declared format, or else the one that the file's start shows. What is no kind of text is refused.

    Of the formats that only say how to read each line, just those in `line_formats` may be chosen.
    """
    if not declared and content.suffix in _UNREAD:
        raise _unread(content.name, content.suffix)
    if not declared and content.suffix != ".txt" and content.file:
        declared = _COLUMNAR_STARTS.get(content.file.start[:5]) or _COLUMNAR_STARTS.get(content.file.start)
    if declared and declared in ("npy", *_COLUMNAR_STARTS.values()):
        return declared
    if content.head.startswith("{\\rtf") and not is_named:  # RTF is ASCII, so its markup would pass for words.
        raise _unread(content.name, ".rtf")
    if "\0" in content.head and content.head.count("\0") > 1:
        raise InputError(
            f"{content.name} holds NUL bytes, so it is binary or UTF-16; leave it out, or pass encoding='utf-16'"
        )
    if declared and (is_named or declared not in ("csv", "tsv")):
        return declared
    if declared or wants_table:
        return "json" if _OBJECTS.match(content.head) else declared or "tsv"
    if content.suffix in CODE_ENDINGS:
        return "text"
    for name, recognise in _SIGNS.items():
        if (name not in OF_CELLS or name in line_formats) and recognise(content):
            return name
    return "baskets" if "baskets" in line_formats else "text"


def is_book(head: str) -> bool:
    """The start mark follows Project Gutenberg's own header, or else has its end mark."""
    header = head[:_BOOK_HEADER]
    if "*" not in header or not ("GUTENBERG" in header or "Gutenberg" in header):
        return False
    start = gutenberg.START.search("\n" + header.replace(">", "\n"))  # In a page, the mark may follow a tag.
    if not start:
        return False
    before = header[: start.start()]
    return not before.strip() or "gutenberg" in before.lower() or bool(gutenberg.END.search(head, start.start()))


# Whether a text's lines are documents, or only parts of its paragraphs

_SAMPLE_CHARACTERS = 4000
_SAMPLES = 6  # From all over the head, since a book opens with title pages and contents.
_MIN_LINES = 10
_MAX_LINES = 80  # In the mean paragraph, and half as many in a lone one.
_WIDTHS = range(30, 136)
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_FIRST_WORD = re.compile(r"\s*([\u2e80-\U0010ffff]|\S+)")  # Chinese and Japanese break at any character.
_LONE_TOKEN = re.compile(r"[\u2e80-\U0010ffff]{1,4}|[^\s,;|\u2e80-\U0010ffff]{1,25}|[,;|]")
_SENTENCE_END = re.compile(r"[.!?][\"'”’»)\]]*(?!\S)|[。！？।؟۔։።။។]")
_OPENS_RECORD = re.compile(r"\s*+(?:[\W\d]|\S*:(?!\S))")  # As with a time, a bullet, a number or a speaker's name.


def _neighbours(head: str) -> list[tuple[str, str]]:
    """Lines that hold text, each with the line after it."""
    step = len(head) // _SAMPLES
    if step <= _SAMPLE_CHARACTERS:
        samples = [head.rstrip().split("\n") + [""]]  # noqa: RUF005
    else:
        samples = [head[k : k + _SAMPLE_CHARACTERS].split("\n")[1:-1] for k in range(step // 2, len(head), step)]
    return [pair for lines in samples for pair in pairwise(map(str.rstrip, lines)) if pair[0]]


def _has_a_token_a_line(lines: list[str]) -> bool:
    """Unlike a list of names or numbers, sentences are made of words, and repeat some."""
    tokens = list(filter(_LONE_TOKEN.fullmatch, lines))
    if len(tokens) <= 0.98 * len(lines) or len(set(tokens)) > 0.9 * len(tokens):
        return False
    return sum(token[-1].isdigit() for token in tokens) < len(tokens) / 2


def _wrapped_lines(inner: list[tuple[str, str]], last: list[str]) -> int:
    """How many of the lines inside paragraphs end in mid-sentence because the next word would not have fitted."""
    lines = [line for line, _ in inner]
    lengths = sorted(map(len, lines))
    width = lengths[len(lines) * 9 // 10]
    if width not in _WIDTHS and not (lines[0][-1] >= "\u2e80" and 2 * width in _WIDTHS):  # Chinese takes two columns.
        return 0
    # A paragraph ends anywhere on its last line, while records of one size fill that line too.
    if fmean(map(len, last)) > 0.9 * fmean(lengths):
        return 0
    # Verses and records begin afresh on each line.
    if sum(bool(line.lstrip()[:2].istitle() or _OPENS_RECORD.match(line)) for _, line in inner) > 0.8 * len(inner):
        return 0
    needed = [len(line) + 1 + len(_FIRST_WORD.match(following)[1]) for line, following in inner]  # type: ignore[index]
    # With no sentences to show that it is prose, a text must keep to an exact margin.
    has_sentences = len(_SENTENCE_END.findall(" ".join(lines + last))) >= len(lines) / 20
    if not has_sentences and sum(room > lengths[-1] for room in needed) < 0.95 * len(lines):
        return 0
    return sum(room > 0.9 * width and line[-1] not in ".!?。！？;{}" for room, line in zip(needed, lines, strict=True))


@dataclass
class Wrapping:
    """A file of a few lines shows little by itself, so the evidence of such files is pooled."""

    _lines: int = 0
    _full: int = 0

    def has_paragraphs(self, head: str) -> bool:
        """Whether blank lines part paragraphs that are hard-wrapped, or sentences that have a token a line."""
        if not _BLANK_LINE.search(head.strip()):
            return False
        pairs = _neighbours(head)
        inner = [pair for pair in pairs if pair[1]]
        last = [line for before, (line, following) in pairwise(pairs) if before[1] and not following]  # But no titles.
        if not (len(pairs) - len(inner)) / 2 <= len(inner) <= _MAX_LINES * (len(last) - 0.5):
            return False
        if len(inner) >= _MIN_LINES and len(last) > 2 and _has_a_token_a_line([line for line, _ in pairs]):
            return True
        full = _wrapped_lines(inner, last)
        if len(inner) >= _MIN_LINES:
            return full > 0.6 * len(inner)
        self._lines += len(inner)
        self._full += full
        return full > 0.6 * len(inner) and self._lines >= _MIN_LINES and self._full > 0.6 * self._lines


# A table's separator and its header

HEADER_WITHIN_LINES = 30  # Spreadsheets put titles and blank rows above the header.
_QUOTED_ROWS = re.compile(r'(?P<header>".*")\n(?P<row>"[^"\n]*"(?P<mark>[ ,;\t]).*)')
_QUOTED_HEADER = re.compile(r'"[^"\n]*"(?:[ ,;\t]"[^"\n]*")++\n')
_QUOTED = re.compile(r'"[^"]*+(?:"|$)')
_QUOTED_TAB_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')
_USUAL_HEADINGS = {"id", "text", "title", "body", "review", "sentence", "label", "category", "class", "sentiment"}
_END_HEADINGS = re.compile(  # Of the columns of a list of edges.
    r"(source|target|src|dst|dest|destination|from|to|head|tail|start|end|parent|child|follower|followee|friend)"
    r"([ _]?(node|id|name))*"
    r"|(node|id|vertex|gene|protein|user|item|name)[ _]?([12ab]|id)?|weight",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"[#%]+(?: +[^\d\s]| +\d+ \d+ \d|\s*$)")
_LONGEST_NAME = 3  # Words, of a column.


def find_separator(lines: Sequence[str], fewest: int = 2, colons: bool = False) -> str | None:
    """The mark that gives lines at least `fewest` cells, or None for white space.

    Titles, notes and short rows may outnumber the full rows of a small file, so a third of the lines will do.
    """
    unquoted = [re.sub('"[^"\t]*"', "", line) if '"' in line else line for line in lines]
    uses = {mark: sum(line.count(mark) >= fewest - 1 for line in unquoted) for mark in SEPARATORS}
    if colons:  # Where spaces part the cells, a colon belongs to its word, as in "wiki:Rome".
        uses[":"] = sum(line.count(":") >= fewest - 1 and not re.search(r"[^:\s]\s+[^:\s]", line) for line in lines)
    return next((mark for mark in uses if uses[mark] > len(lines) / 3), None)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_name(cell: str) -> bool:
    return 0 < len(cell.split()) <= _LONGEST_NAME


def _first_rows(name: str, top: list[str], separators: str) -> dict[str, list[str]]:
    if len(top[0]) > MAX_COLUMNS and sum(map(top[0].count, separators)) > MAX_COLUMNS:
        raise InputError(f"{name} has no header of up to {MAX_COLUMNS:,} columns")
    return {mark: delimited.first_cells(top, mark) for mark in separators}


def _no_header(name: str, top: list[str], separators: str, column: Column | None) -> InputError:
    rows = (row for line in range(len(top)) for row in _first_rows(name, top[line:], separators).values())
    likely = max(rows, key=lambda row: sum(map(_is_name, row)))
    return InputError(
        f"{no_column(name, likely, column)}. If it has no header, give each column's position from 0, as in column=2, "
        "or pass source_format='baskets' for a list of items a row, or source_format='text'"
    )


def _under_header(name: str, top: list[str], separators: str, column: str) -> Dialect:
    """The header is the first row that names the column."""
    for line in range(len(top)):
        rows = _first_rows(name, top[line:], separators)
        naming = [mark for mark, row in rows.items() if places_of(row, column)]
        if naming:
            break
    else:
        raise _no_header(name, top, separators, column)
    mark = max(naming, key=lambda mark: len(rows[mark]))
    if len(rows[mark]) == 1 < len(rows[separators[0]]):  # Such as column="text,label".
        raise no_column(name, rows[separators[0]], column)
    above = [delimited.first_cells(top[k:], mark) for k in range(line)]
    # If the row above is just as full, the match is likely a cell of data.
    if above and not top[line - 1].startswith("#") and 1 < _filled(rows[mark]) <= _filled(above[-1]):
        problem = no_column(name, next(row for row in above if _filled(row) > 1), column)
        raise InputError(
            f"{problem}. If the header is line {line + 1}, delete the lines above it; if there is none, give each "
            "column's position from 0, as in column=2"
        )
    if above:
        note(f"{name}: skipped {line} lines above the header")
    return Dialect(mark, titles=line)


def _rows_by(top: list[str], separator: str | None) -> list[list[str]]:
    rest = iter(top)
    rows = (delimited.first_cells(chain([line], rest), separator) for line in rest)
    with suppress(delimited.CsvError):
        return [row for row in rows if _filled(row)]
    return []


def _evenness(rows: list[list[str]]) -> float:
    """The share of the rows that have the usual number of cells, if that is over one."""
    widths = list(map(len, rows))
    return widths.count(mode(widths)) / len(rows) if rows and mode(widths) > 1 else 0


def _has_one_column(top: list[str]) -> bool:
    """Any separator outside quotes must be prose's own: a comma or a semicolon between clauses."""
    lines = _QUOTED.sub("", "".join(top)).split("\n")
    parted = [line for line in lines if any(mark in line for mark in SEPARATORS)]
    if any(re.search(r"\t|\||(?<!\d),\S|,[^\s\d]|;\S", line) for line in parted):
        return False
    if lines[0] in parted and all(map(_is_name, re.split("[,;]", lines[0]))) and not _SENTENCE_END.search(lines[0]):
        return False
    clauses = [clause for line in parted for clause in re.split("[,;]", line)]
    return not parted or fmean(len(clause.split()) for clause in clauses) > _LONGEST_NAME - 1


def _are_headings(rows: list[list[str]], columns: Sequence[str]) -> bool:
    """Whether these digits, as typed on a command line, are names in the first row and not positions."""
    first, *others = rows
    if not all(column in first for column in columns):
        return False
    # pandas numbers its columns, but a list of edges may begin with 0 and 1 too.
    is_numbered = [cell for cell in first if cell] == list(map(str, range(_filled(first))))
    if is_numbered and (not first[0] or any(_number(cell) is None for row in others for cell in row)):
        return True
    places = list(map(first.index, columns))
    below = [row[place] for row in others for place in places if place < len(row)]
    return max(map(int, columns)) >= len(first) or sum(_number(cell) is None for cell in below) > len(below) / 2


def _is_plainly_a_header(rows: list[list[str]]) -> bool:
    """Whether the first row has only names, of which one stands above numbers or two are usual ones."""
    if len(rows) < 2 or not all(_number(cell) is None and (_is_name(cell) or not cell) for cell in rows[0]):
        return False
    if sum(cell.strip().lower() in _USUAL_HEADINGS for cell in rows[0]) > 1:
        return True
    is_used_below = not set(rows[0]).isdisjoint(chain.from_iterable(rows[1:]))
    if not is_used_below and sum(bool(_END_HEADINGS.fullmatch(cell.strip())) for cell in rows[0]) > 1:
        return True
    columns = zip(*rows, strict=False)
    return len(rows) > 3 and any(name and None not in map(_number, below) for name, *below in columns)


def _is_quoted_throughout(head: str) -> bool:
    """Whether tab-separated text was written with escaping, as by pandas, so that a quoted cell may hold anything."""
    quoted = _QUOTED_TAB_CELL.findall(head)
    whole_rows = _QUOTED_TAB_CELL.sub("", head).partition('\t"')[0]  # The head may end inside a cell.
    shows_escaping = any('""' in cell or ("\n" in cell and "\t" not in cell) for cell in quoted)
    outside_quotes = len(head) - sum(map(len, quoted)) - 2 * len(quoted)
    return shows_escaping and '"' not in whole_rows and len(whole_rows) > 0.9 * outside_quotes


def _blank_lines(content: Content, lines: list[str], marks: str = "") -> int:
    """How many of the first lines have only spaces and these marks. Under earlier rules such lines were rows."""
    blank = takewhile(lambda line: not line.strip(f"{marks} \n"), lines[:-1])
    return len(list(blank)) if content.revision > 2 else 0


def _by_positions(content: Content, top: list[str], separators: str, columns: Wanted) -> Dialect:
    """The separator is the one that gives the rows one width. MovieLens has "::"."""
    _first_rows(content.name, top, separators)
    titles = _blank_lines(content, top)
    titles += top[titles].startswith("sep=")  # Excel's hint.
    # Published lists of edges begin with comments.
    while len(columns) > 1 and titles < len(top) - 1 and _COMMENT.match(top[titles]):
        titles += 1 + _blank_lines(content, top[titles + 1 :])
    marks = [*separators, "::", *([] if content.suffix in OF_ENDING else [None])]
    readings = {mark: _rows_by(top[titles:], mark) for mark in marks}
    mark = max(marks, key=lambda mark: _evenness(readings[mark]))
    is_in_doubt = _evenness(readings[mark]) <= 0.5 or (len(columns) == 1 and mark not in (None, "::"))
    if is_in_doubt and _has_one_column(top) and {as_position(column) for column in columns} == {0}:
        mark = "\t"
    rows = readings.get(mark, [])
    if _evenness(rows) > 0.5 and len(rows[0]) < mode(map(len, rows)):
        raise InputError(
            f"{content.name}: its first row has fewer cells than the others; if it is a title, delete it, or name the "
            "columns by their header"
        )
    typed = [column for column in columns if isinstance(column, str)]
    if not (typed and rows and _are_headings(rows, typed)):
        if not _is_plainly_a_header(rows):
            return Dialect(mark, titles, has_header=False)
        note(f"{content.name}: skipped its first row, which is a header")
    return Dialect(mark, titles + _blank_lines(content, top[titles:], separators))


def _lone_column(name: str, top: list[str], separators: str) -> Dialect:
    """With tabs as the separator, no comma cuts a text. The first row is a header unless it is too long for a name."""
    rows = _first_rows(name, top, separators)
    # Some programs end every row with a spare separator.
    trailing = (mark for mark in separators if all(row[1:] == [""] for row in _rows_by(top, mark) or [[]]))
    mark = next(trailing, "\t" if _has_one_column(top) else None)
    if mark is None:
        raise _no_header(name, top, separators, None)
    heading = rows[mark][0].strip()
    has_header = _is_name(heading) and not _SENTENCE_END.search(heading)
    if has_header:
        note(f"{name}: took its first row, {heading!r}, for a header (column=0 turns this off)")
    return Dialect(mark, has_header=has_header)


def table_dialect(content: Content, top: list[str], separators: str, columns: Wanted) -> Dialect:
    """How a table that begins with the lines `top` is written. If columns are known by position, it has no header."""
    blank = _blank_lines(content, top)
    head = content.head.split("\n", blank)[-1]
    quoted = _QUOTED_ROWS.match(head[: 1 << 16])
    has_row_names = False
    if quoted and not quoted["row"].endswith(quoted["mark"]):
        names, row = (delimited.without_backslashes(line) for line in quoted.group("header", "row"))
        has_row_names = len(delimited.cells(row, quoted["mark"])) == len(delimited.cells(names, quoted["mark"])) + 1
        if has_row_names:
            separators = quoted["mark"]
            top = [*top[:blank], f'""{separators}{top[blank]}', *top[blank + 1 :]]
    has_backslashes = '\\"' in head and bool(
        re.search(rf'[\n{separators[0]}]"[^"]*\\"[^",;|\t\n]|^"[^"]*\\"[^",;|\t\n]', head)
    )
    if has_backslashes:
        top = list(map(delimited.without_backslashes, top))
    named = [each for each in columns if isinstance(each, str) and (as_position(each) is None or content.revision < 3)]
    if named:
        layout = _under_header(content.name, top, separators, named[0])
    elif has_row_names:
        layout = Dialect(separators, blank)
    elif list(columns) != [None]:
        layout = _by_positions(content, top, separators, columns)
    else:
        layout = _lone_column(content.name, top[blank:], separators)._replace(titles=blank)
    return layout._replace(
        has_row_names=has_row_names,
        has_backslashes=has_backslashes,
        quotes_tabs=layout.separator == "\t" and '"' in head and _is_quoted_throughout(head),
        quotes_all_text=content.revision > 2 and bool(_QUOTED_HEADER.match(head)),
    )


# What a column's cells stand for

SAMPLE_DOCUMENTS = 300
SAMPLE_TOKENS = 30


def are_lists(texts: Sequence[str]) -> bool:
    """Whether nearly all of these are written lists. Citations and dates, such as [1] and (2020), are not."""
    filled = [text for text in texts if text]
    if not any(map(cells.OPENS_LIST.match, filled[:10])):
        return False
    lists = [items for items in map(cells.as_list, cells.bracketed(filled)) if items is not None]
    return len(lists) > 0.75 * len(filled) and any(len(items) > 1 or str in map(type, items) for items in lists)


def basket_separator(texts: Sequence[str]) -> str:
    """The mark that parts the most baskets' items, or else a space."""
    marked = (text for text in texts if any(mark in text for mark in SEPARATORS))
    return find_separator(list(islice(marked, SAMPLE_DOCUMENTS))) or " "


# What lists of tokens often hold by mistake: padding, whole sentences, or the rows of a matrix

_PADS = {"", "-1", "<pad>", "<PAD>", "[PAD]", "[pad]"}  # Besides negative integers. 0 is as often a real key.
_MISSING_ITEMS = {"NA", "nan", "NaN", "<NA>", "None", "NULL"}
_SENTENCE = re.compile(
    r"(\S+\s+){3}.*[a-z\x80-\U0010ffff]{3} ?[.!?]\W*$|.{8,}[。！？]$"
    # Unpunctuated English, which names seldom are: several words in lower case, one of them purely grammatical.
    r"|(?=(\S+\s+){3})(?=.*\b(the|an?|is|are|was|were|i|it|my|you|we|this|that|not)\b).[^A-Z]*$"
)


def _at_ends(lists: pa.Array, pad: Any) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which tokens are `pad`, and which of those have only others like them up to an end of their list."""
    is_pad = pc.equal(lists.flatten(), pad).to_numpy(zero_copy_only=False)
    lengths = lengths_of(lists)
    kept_before = np.concatenate([[0], np.cumsum(~is_pad)])
    ends = np.cumsum(lengths)
    leads, trails = (kept_before[:-1] == kept_before[edge].repeat(lengths) for edge in (ends - lengths, ends))
    return is_pad, is_pad & (leads | trails)


def find_padding(lists: pa.Array, revision: int) -> Any:
    """The token that fills these lists up, if one does: it stands only at their ends, in runs or to one length."""
    pads = _PADS | _MISSING_ITEMS if revision > 2 else _PADS
    tokens = lists.flatten()
    lengths = lengths_of(lists)
    lengths = lengths[lengths > 0]
    ends = np.cumsum(lengths)
    outer = tokens.take(np.concatenate([ends - 1, ends - lengths])).unique()
    is_integer = pa.types.is_integer(tokens.type)
    possible = outer.filter(pc.less(outer, 0)).to_pylist() if is_integer else sorted(pads & {*outer.to_pylist()})
    if is_integer and len(possible) > 1:  # Negative keys are in ordinary use, as hashes are.
        return None
    for pad in possible:
        is_pad, is_outer = _at_ends(lists, pad)
        per_list = np.add.reduceat(is_pad, ends - lengths)
        fills_to_length = lengths.min() == lengths.max() and per_list.min() < per_list.max()
        if pad == "-1":  # Among words it is a word too, unless it comes in runs.
            fills_to_length &= pc.all(pc.utf8_is_digit(tokens.filter(~is_pad))).as_py() is True
        comes_in_runs = np.delete(is_pad[1:] & is_pad[:-1], ends[:-1] - 1).any()  # Not across two lists.
        if np.array_equal(is_pad, is_outer) and (fills_to_length or comes_in_runs):
            return pad
    return None


def without_padding(lists: pa.Array, pad: Any) -> pa.Array:
    is_alike = isinstance(pad, int) == pa.types.is_integer(lists.type.value_type)
    return filtered(lists, ~_at_ends(lists, pad)[1]) if is_alike else lists


def refuse_sentences(lists: Sequence[Sequence[Any]], known: Container[Any]) -> None:
    """Items may have long names, so length alone does not show that tokens are whole texts."""
    lists = [tokens for tokens in lists if tokens]
    tokens = [token for each in lists for token in each if isinstance(token, str)]
    words = [len(token.split(None, 8)) for token in tokens]
    sentences = sum(bool(_SENTENCE.match(token[-500:])) for token in tokens if len(token) > 8)
    long = [token for token, count in zip(tokens, words, strict=True) if count > 1]
    if not (sentences or long) or any(token in known for token in long):
        return
    # The words of a name are few, or else begin with capitals.
    plain = [sum(not word[0].isupper() for word in token.split(None, 8)) for token in tokens]
    distinct = len(set(tokens))
    are_alone = len(tokens) == len(lists) and np.median(plain) >= (2 if distinct > max(20, 0.95 * len(tokens)) else 4)
    never_repeat = distinct > max(100, 0.95 * len(tokens)) and np.median(words) > 7
    are_table_rows = False
    if len(lists) > 2 and len(tokens) > len(lists) and {len(each) for each in lists} == {len(tokens) // len(lists)}:
        has_labels = np.reshape(words, (len(lists), -1)).max(axis=0).min() <= 2
        has_texts = np.median(np.reshape(plain, (len(lists), -1)), axis=0).max() >= 4
        are_table_rows = bool(has_labels and has_texts and (sentences or len(set(long)) > len(lists) / 2))
    have_known_words = len(tokens) == len(lists) and sum(token.split()[0] in known for token in long) > len(tokens) / 2
    if are_alone or have_known_words or never_repeat or are_table_rows or sentences > 0.75 * len(tokens):
        raise InputError(
            f"each list is one document's tokens, but {reprlib.repr(max(tokens, key=len))} and others look like whole "
            "texts; pass the texts as a flat list of strings, or a table and column=. If they are items, pass "
            "source_format='text'"
        )


def _number(cell: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float({"true": 1, "false": 0}.get(cell.lower(), cell) if isinstance(cell, str) else cell)
    return None


def refuse_matrix() -> NoReturn:
    raise InputError(
        "the source looks like a matrix of counts, or of zeros and ones, and a document is a list of its items; pass "
        "such lists, as in [list(names[row > 0]) for row in matrix], or a table of an item a row with group_by=. If "
        "these numbers are the items, pass source_format='text'"
    )


def is_matrix(rows: Sequence[Sequence[Any]]) -> bool:
    """Whether rows of one width hold only 0 and 1, are full of zeros that are no padding, or mirror their columns.

    The first row and the first column may hold names.
    """
    if len(rows) < 4 or len(rows[1]) < 3 or any(len(row) != len(rows[1]) for row in rows[2:]):
        return False
    if _number(rows[1][-1]) is None:
        return False
    matrix = np.array([list(map(_number, row[1:SAMPLE_DOCUMENTS])) for row in rows[1:SAMPLE_DOCUMENTS]], np.float64)
    if np.isnan(matrix).any():
        return False
    is_filled = matrix != 0
    if np.isin(matrix, [0, 1]).all():
        return bool(is_filled.any() and not is_filled.all())
    is_inner = np.logical_or.accumulate(is_filled, 1) & np.logical_or.accumulate(is_filled[:, ::-1], 1)[:, ::-1]
    if np.count_nonzero(is_inner & ~is_filled) > 0.4 * np.count_nonzero(is_inner):
        return True
    # Rows that count upwards from their own numbers mirror their columns too, but their diagonals are constant.
    is_square = matrix.shape[0] == matrix.shape[1] and (matrix[1:, :-1] != matrix[:-1, 1:]).any()
    return bool(is_square and np.array_equal(matrix, matrix.T))


def holds_matrix(content: Content) -> bool:
    if content.head.startswith("%%MatrixMarket"):
        return True
    lines = content.head[: 1 << 16].split("\n", 2)
    if len(lines) < 3 or _number(re.split(r"[\s,;]", lines[1].strip()[-40:])[-1]) is None:
        return False
    top = content.head.split("\n", HEADER_WITHIN_LINES)[:-1]
    separator = find_separator(top)
    return is_matrix([delimited.cells(line, separator) for line in top])


# Labels

_HALF_OPEN_INTERVAL = re.compile(r"\[[^\[\](),]+,[^\[\](),]+\)|\([^\[\](),]+,[^\[\](),]+\]")
_ANSWERS = {"yes": 1, "no": 0}
_SHORT_ANSWERS = {"y": 1, "t": 1, "x": 1, "n": 0, "f": 0}


def are_intervals(labels: Iterable[Any]) -> bool:
    """Beside "(8, 12]", even "[0, 8]" is one label and not a list of two."""
    return any(isinstance(label, str) and _HALF_OPEN_INTERVAL.fullmatch(label.strip()) for label in labels)


def ticks(rows: Sequence[Sequence[Any]], are_named: bool) -> set[Any] | None:
    """If these rows say yes or no for each label, and do not list labels, the cells that say yes. None is a gap.

    Columns that `are_named` are likelier to be such, and may leave a cell blank in place of no.
    """
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return None
    answers = _ANSWERS | _SHORT_ANSWERS if are_named else _ANSWERS
    every = [cell for row in rows for cell in row if cell is not None]
    meanings = {cell: answers.get(label_key(cell), _number(label_key(cell))) for cell in dict.fromkeys(every)}
    odd = [cell for cell, meaning in meanings.items() if meaning not in (0, 1)]
    has_gaps = any(None in row and set(row) != {None} for row in rows)
    if not odd and (not has_gaps or (are_named and 0 not in meanings.values())):
        return {cell for cell, meaning in meanings.items() if meaning}
    numbers = set(meanings.values())
    are_scores = None not in numbers and (numbers <= {0, 1, -1} or any(own % 1 for own in numbers if own))
    is_matrix = are_scores and (are_named or not any(isinstance(cell, str) for cell in odd))
    if are_named:  # A list of labels would not repeat one.
        repeats = len(meanings) <= 3 and any(len(set(row)) < len(row) and None not in row for row in rows)
        is_matrix = is_matrix or repeats or sum(meanings[cell] in (0, 1) for cell in every) > 0.6 * len(every)
    if is_matrix:
        raise InputError(
            f"a matrix of labels must hold only zeros and ones, or yes and no, and it has "
            f"{repr(odd[0]) if odd else 'gaps'}; correct those cells, or pass a list of labels for each row"
        )
    return None


def refuse_joined_labels(labels: Collection[Any], known: Collection[Any]) -> None:
    """A label whose parts are labels too may be several."""
    keys = set(map(label_key, chain(labels, known)))
    for label in (label for label in labels if isinstance(label, str) and label not in known):
        for mark in ",|;#":
            parts = [part for part in label.split(mark) if part.strip()]
            if len(parts) > 1 and keys.issuperset(map(label_key, parts)):
                raise InputError(
                    f"the parts of the label {label!r} are labels too; pass label_separator={mark!r} if a cell has "
                    "several, or label_separator=False to keep each cell whole"
                )


# Whether spaces part a text's words

_SAMPLE_TEXTS = 100
_SAMPLE_LETTERS = 30_000


def _may_be_unspaced(texts: pa.Array) -> bool:
    """In UTF-8, each letter of such a script begins with one of these bytes. Punctuation mostly begins with 0xE2."""
    content, offsets = bytes_of(texts)
    own = content[offsets[0] : offsets[-1]]
    leads = np.count_nonzero((own >= 0xE3) | (own == 0xE1)) + np.count_nonzero((own[:-1] == 0xE0) & (own[1:] >= 0xB8))
    return bool(leads > np.count_nonzero((own | 0x20) - np.uint8(ord("a")) < 26) / 10)


def is_unspaced(texts: pa.Array) -> bool | None:
    """Whether these texts run their words together. None if too little is in a script that does so."""
    sample = texts.take(integers_of(np.arange(0, len(texts), 1 + len(texts) // _SAMPLE_TEXTS)))
    sample = pc.utf8_slice_codeunits(sample, 0, _SAMPLE_LETTERS // max(1, len(sample)))
    if not _may_be_unspaced(sample):
        return None
    text = "\0".join(sample.drop_null().to_pylist())
    runs = re.findall(f"[{UNSPACED}]+", text)
    letters = sum(map(len, runs))
    of_any_script = sum(map(str.isalpha, text))
    if letters <= max(of_any_script / 10, len(re.findall("[가-힣]", text))):  # Korean quotes Chinese, and has spaces.
        return None
    syllables = np.array([len(run) / (2 if run < "\u3000" else 1) for run in runs])  # Thai takes two letters for one.
    # A segmenter may leave a tag on each word. Where there are no sentences, commas part the items of baskets.
    gap = r"\s" if re.search("[。！？.!?]", text) else r"[\s,;|]"
    gaps = re.findall(rf"[{UNSPACED}](?:[/_][a-zA-Z]+)?{gap}+(?=[{UNSPACED}，。、！？])", text)
    # Spaces may also part clauses, as in Thai and in subtitles. Those are longer than names, or else never recur.
    are_long = syllables[syllables > 7].sum() > 0.4 * syllables.sum()
    mean = syllables.mean()
    are_clauses = are_long or (mean > 4 and len(set(runs)) > max(50, 0.9 * len(runs)))
    are_lone_words = mean < (3 if letters > of_any_script / 4 else 6)
    return bool(are_clauses or not (len(gaps) > len(runs) / 3 or are_lone_words))
