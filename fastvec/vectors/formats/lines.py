"""Rows of other tools' files: a word, which may hold spaces and is in some encoding, and its numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import compress, count, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base.arrays import Matrix
from ..._base.checks import InputError
from ..._base.notices import note, warn
from ..._base.threads import ordered_map
from ...corpus.vocabulary import Vocabulary
from ...text.encoding import MAX_TOKEN_BYTES
from ..fasttext.file import MAX_FILE_DIM
from ..space import Space
from ..subwords import Subwords

MAX_RECORD_BYTES = MAX_TOKEN_BYTES + 32 * MAX_FILE_DIM
_SAMPLE_LINES = 20
_MAX_BLANK_LINES = 1_000_000
# In a word, these show that its line was cut in the wrong place: a tab before a number, blanks at the end, or line
# ends that are carriage returns.
_MISCUT = re.compile(rb"\t[-+.\d]|[^ ] +$|[ \t].*\r")
# A word may end in a number, as "route 66" and "web 2.0" do, but one like 0.5, -1.5, 1.234 or 1e-05 is a surplus value.
_SURPLUS = re.compile(rb" (?:(?:[-+]\d*|0?)\.\d+|\d+\.\d{3,}|[-+]?\d+\.?\d*e[-+]\d+)$")


class LoadOptions(NamedTuple):
    """The options of `load` that other tools' files take."""

    limit: int | None = None
    encoding: str = "utf-8"
    errors: str = "strict"
    checks_row_count: bool = True  # fastText itself reads as many rows as the header says, or as there are.


def decoded(place: str, numbers: Iterable[int], words: list[bytes], request: LoadOptions) -> list[str]:
    """Decode the words. For an error message, `place` is such as "a.txt, line", and `numbers` has one for each word."""
    found: list[str] = []
    try:
        found.extend(word.decode(request.encoding, request.errors) for word in words)
    except UnicodeError:
        number = next(islice(numbers, len(found), None))
        raise InputError(
            f"{place} {number}: the word {words[len(found)][:40]!r} is not {request.encoding}; load or convert the "
            "file with its own encoding= (such as 'latin-1'), or with errors='replace' if only a few words are broken"
        ) from None
    return found


def without_duplicates(
    name: str,
    words: list[Any],
    matrix: Matrix,
    counts: NDArray[np.int64] | None = None,
    subwords: Subwords | None = None,
) -> Space:
    if not words:
        raise InputError(f"{name} holds no vectors")
    if len(set(words)) < len(words):
        rows = sorted(dict(zip(reversed(words), reversed(range(len(words))), strict=True)).values())
        warn(f"{name} has {len(words) - len(rows):,} duplicate words; the first of each is kept")
        words = [words[row] for row in rows]
        matrix = matrix[rows]
        counts = None if counts is None else counts[rows]
    kind = pa.large_string() if isinstance(words[0], str) else pa.int64()
    return Space(Vocabulary(pa.array(words, kind), counts), matrix, subwords)


class Parsed(NamedTuple):
    """Some of a file's rows."""

    words: list[str]
    matrix: Matrix


def is_number(field: bytes | str) -> bool:
    with suppress(ValueError):
        return float(field) is not None
    return False


def shown(text: bytes) -> str:
    """The start of a line, for a message."""
    return repr(text[:40].partition(b"\n")[0].decode(errors="replace"))


def width(line: bytes) -> int:
    """How many fields at the end of a line are numbers. Its word is the first field, or all before a tab."""
    word, tab, rest = line.rstrip().partition(b"\t")
    fields = (rest if tab else word.partition(b" ")[2]).split()[::-1]
    return next((k for k, field in enumerate(fields) if not is_number(field)), len(fields))


def sample(start: bytes) -> list[bytes]:
    """The first whole lines that are not blank."""
    *whole, rest = start.split(b"\n", _SAMPLE_LINES)
    return [line for line in whole if line.strip()] or [rest.lstrip().partition(b"\n")[0]]


def usual_width(lines: list[bytes]) -> int:
    """The first line's, unless most lines have less: then its word ends in a number."""
    first = max(width(lines[0]), lines[0].rstrip().count(b"\t"))
    return min(first, Counter(map(width, lines)).most_common(1)[0][0])


def _check_last_line(name: str, line: int, texts: list[bytes]) -> None:
    """Many programs end a file without a line feed. So does a cut, which leaves a number shorter than all others."""
    *others, last = [len(field) for text in texts for field in re.split(rb"[\s,;|]+", text.strip())[1:]] or [0]
    if len(others) >= 5 and last < min(others):
        raise InputError(
            f"{name}, line {line}: the file seems truncated in a number; if it is whole, end it with a line feed"
        )
    note(f"{name}: line {line} ends without a line feed, and was read as a whole row")


def in_blocks(name: str, blocks: Iterator[bytes], line: int, limit: int | None) -> Iterator[tuple[int, list[bytes]]]:
    """Lists of lines, each with its first line's number. Only a line feed ends a record."""
    rest = b""
    lines = list[bytes]()
    blank = 0
    for block in filter(None, blocks):
        *lines, rest = (rest + block).split(b"\n")
        if len(rest) > MAX_RECORD_BYTES:
            raise InputError(f"{name} has a line of over {MAX_RECORD_BYTES:,} bytes, so it is not a vector file")
        filled = [number for number, line in enumerate(lines, 1) if line.strip()][:limit]
        if len(filled) == limit:
            yield line, lines[: filled[-1]]
            return
        blank = 0 if filled else blank + len(lines)
        if blank > _MAX_BLANK_LINES:
            raise InputError(f"{name} has over {_MAX_BLANK_LINES:,} blank lines in a row, so it is not a vector file")
        yield line, lines
        line += len(lines)
        limit = limit and limit - len(filled)
    if rest.strip():
        _check_last_line(name, line, [*lines[-100:], rest])
        yield line, [rest]


def _is_sound(word: bytes, record: bytes) -> bool:
    return not _MISCUT.search(word) and (record.startswith(b"\t", len(word)) or not _SURPLUS.search(word))


def _rows(records: list[bytes], fields: pa.Array, dim: int) -> tuple[list[bytes], Matrix] | None:
    if len(fields) != len(records) * (dim + 1):
        return None
    is_word = np.arange(len(fields)) % (dim + 1) == 0
    try:
        matrix = fields.filter(~is_word).cast(pa.float32()).to_numpy().reshape(-1, dim)
    except pa.ArrowInvalid:
        return None
    words = fields.filter(is_word).view(pa.large_binary()).to_pylist()
    return (words, matrix) if np.isfinite(matrix).all() and all(map(_is_sound, words, records)) else None


def _problem(line: bytes, dim: int) -> str:
    if b"\r" in line.rstrip():
        return "holds a carriage return, and only a line feed ends a row"
    if re.search(rb"\s-?\d+,\d", line):
        return "has commas; numbers need a decimal point, and spaces or tabs between them"
    found = width(line)
    if found == dim or line.rstrip().count(b"\t") == dim:
        return "needs finite float32 values, written like -1.5 or 2e-05"
    remedy = "; if the first is part of the word, put a tab after it" if found > dim and b"\t" not in line else ""
    return f"has {found} numbers where {dim} belong{remedy}"


def _parse(name: str, dim: int, request: LoadOptions, first_line: int, lines: list[bytes]) -> Parsed:
    """The last `dim` fields are the vector, and all before them is the word, spaces included."""
    records = [record for line in lines if (record := line.rstrip())]
    array = pa.array(records, pa.large_binary())
    # Single spaces come first, since they let a word be a blank itself.
    fields = pc.split_pattern(array, b" ", max_splits=dim, reverse=True)
    rows = _rows(records, fields.values, dim)
    if not rows:
        fields = pc.ascii_split_whitespace(array.view(pa.large_string()), max_splits=dim, reverse=True)
        rows = _rows(records, fields.values, dim)
    if rows:
        numbers = compress(count(first_line), map(bytes.strip, lines))
        return Parsed(decoded(f"{name}, line", numbers, rows[0], request), rows[1])
    if len(lines) == 1:
        raise InputError(f"{name}, line {first_line}: {shown(lines[0])} {_problem(lines[0], dim)}")
    half = len(lines) // 2
    first = _parse(name, dim, request, first_line, lines[:half])
    second = _parse(name, dim, request, first_line + half, lines[half:])
    return Parsed(first.words + second.words, np.concatenate([first.matrix, second.matrix]))


def read(name: str, blocks: Iterator[bytes], dim: int, first_line: int, request: LoadOptions) -> Iterator[Parsed]:
    jobs = in_blocks(name, blocks, first_line, request.limit)
    return ordered_map(lambda job: _parse(name, dim, request, *job), jobs)
