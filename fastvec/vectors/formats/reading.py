"""Reading the formats of word2vec, GloVe and fastText, which are told apart by their first bytes."""

import codecs
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base import machine
from ..._base.parallel import ordered_map
from ...corpus.vocabulary import Vocabulary
from ...text.encoding import MAX_TOKEN_BYTES
from ...text.files import File
from .contents import MAX_FILE_DIM, Contents

_MAX_RECORD_BYTES = MAX_TOKEN_BYTES + 32 * MAX_FILE_DIM
_HEADER = re.compile(rb"\s*(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*\n")
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# Words may hold spaces, as in "route 66". These show a surplus number, a tab or two spaces before one, or CR line ends.
_RUNS_INTO_VECTOR = re.compile(rb" [-+]?(?:\d*\.\d+|\d+\.?\d*e[-+]\d+)$|\t[-+.\d]|[^ ] +$| .*\r")
_OTHER_FILES = {
    rb"\s*<(?i:!doctype|html|\?xml)": "a web page, perhaps the error from a download; download the file again",
    rb"\xba\x16\x4f\x2f": "a fastText model; load its .vec file",
    rb"\x80[\x02-\x05]": "a pickle, such as a gensim model; in gensim, write it with save_word2vec_format",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
    rb"\x93NUMPY": "a NumPy array, which has no words; pass both to fastvec.Vectors",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; save it as UTF-8",
    rb"\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed; give it its ending, such as .gz",
    rb"PAR1": "Parquet in a wrapper; unpack it first",
}


class _Rows(NamedTuple):
    words: list[bytes]
    matrix: NDArray[np.float32]


def _is_number(field: bytes) -> bool:
    with suppress(ValueError):
        return float(field) is not None
    return False


def _trailing_numbers(line: bytes) -> int:
    """How many fields at the end of a line are numbers. The first field is always a word."""
    fields = line.rstrip().split(b" ")[:0:-1]
    return next((k for k, field in enumerate(fields) if not _is_number(field)), len(fields))


def _line_blocks(name: str, blocks: Iterator[bytes], line: int, limit: int | None) -> Iterator[tuple[int, list[bytes]]]:
    """Lists of lines, each with its first line's number. Only a line feed ends a record."""
    rest, stop = b"", line + limit if limit else None
    lines: list[bytes] = []
    for block in blocks:
        *lines, rest = (rest + block).split(b"\n")
        if len(rest) > _MAX_RECORD_BYTES:
            raise ValueError(f"{name} has a line of over {_MAX_RECORD_BYTES:,} bytes, so it is not a vector file")
        if stop:
            stop += sum(not text.strip() for text in lines[: stop - line])
        yield line, lines[: stop and stop - line]
        line += len(lines)
        if stop and line >= stop:
            return
    if rest.strip():
        *others, last = [len(field) for text in [*lines[-100:], rest] for field in text.split()[1:]] or [0]
        if len(others) >= 5 and last < min(others):
            raise ValueError(
                f"{name}, line {line}: the file seems truncated in a number; if it is whole, end it with a line feed"
            )
        warnings.warn(f"{name} does not end with a line feed; if it is truncated, its last number is cut", stacklevel=1)
        yield line, [rest]


def _parse_lines(name: str, dim: int, first_line: int, lines: list[bytes]) -> _Rows:
    """The last `dim` fields are the vector, and all before them is the word, spaces included."""
    records = pa.array([record for line in lines if (record := line.rstrip())], pa.large_binary())
    fields = pc.split_pattern(records, b" ", max_splits=dim, reverse=True)
    with suppress(pa.ArrowInvalid):
        if len(fields.values) == len(records) * (dim + 1):
            is_word = np.arange(len(fields.values)) % (dim + 1) == 0
            matrix = fields.values.filter(~is_word).cast(pa.float32()).to_numpy().reshape(-1, dim)
            words = fields.values.filter(is_word).to_pylist()
            if np.isfinite(matrix).all() and not any(map(_RUNS_INTO_VECTOR.search, words)):
                return _Rows(words, matrix)
    if len(lines) == 1:
        found = _trailing_numbers(lines[0])
        unsound = "needs finite float32 values, single spaces between fields, and a line feed at its end"
        problem = f"has {found} numbers where {dim} belong" if found != dim else unsound
        raise ValueError(f"{name}, line {first_line}: {lines[0][:40].decode(errors='replace')!r} {problem}")
    for k, line in enumerate(lines):
        _parse_lines(name, dim, first_line + k, [line])
    raise AssertionError("one of these lines is bad")


def _binary_rows(name: str, blocks: Iterator[bytes], dim: int, limit: int | None) -> Iterator[_Rows]:
    record = re.compile(rb"\n?([^ ]*+) (.{%d})" % (4 * dim), re.DOTALL)
    rest, count = b"", 0
    for block in blocks:
        content, end = rest + block, 0
        words, values = [], []
        while count != limit and (match := record.match(content, end)):
            words.append(match[1])
            values.append(match[2])
            end, count = match.end(), count + 1
        matrix = np.frombuffer(b"".join(values), "<f4").reshape(-1, dim)
        if not (finite := np.isfinite(matrix).all(axis=1)).all():
            raise ValueError(f"{name}, row {count - len(words) + finite.argmin() + 1}: a value is NaN or infinite")
        yield _Rows(words, matrix)
        rest = content[end:]
        if count == limit:
            return
        if len(rest) > _MAX_RECORD_BYTES:
            break
    if rest.strip():
        raise ValueError(f"{name} breaks off in row {count + 1:,}; it is truncated, or its header is wrong")


def _is_binary(body: bytes, dim: int) -> bool:
    """Raw floats can hold spaces and line feeds, so look at whether the first rows read as text."""
    lines = [line for line in body[: 1 << 16].split(b"\n")[:2] if line.strip()]
    if lines and all(_trailing_numbers(line) == dim for line in body.split(b"\n", 2)[:2] if line.strip()):
        return False
    values = body.partition(b" ")[2][: 4 * dim]
    return bool(_NOT_TEXT.search(body, 0, 4096)) or (
        not values.isascii() and not (lines and _trailing_numbers(lines[0]))
    )


def _decoded(name: str, words: list[bytes], errors: str) -> list[str]:
    try:
        return [word.decode("utf-8", errors) for word in words]
    except UnicodeDecodeError as error:
        row = words.index(error.object) + 1
        raise ValueError(
            f"{name}, row {row}: the word {error.object!r} is not UTF-8; load or convert it with errors='replace'"
        ) from None


def read(file: File, limit: int | None, errors: str) -> Contents:
    name, blocks = file.name, file.blocks()
    start = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    for pattern, what in _OTHER_FILES.items():
        if re.match(pattern, start):
            raise ValueError(f"{name} is {what}")
    if header := _HEADER.match(start):
        declared, dim, start = int(header[1]), int(header[2]), start[header.end() :]
    else:
        declared, dim = None, _trailing_numbers(start.lstrip().partition(b"\n")[0])
    if not 0 < dim <= MAX_FILE_DIM:
        raise ValueError(
            f"{name} is not a vector file: its first line should be 'rows dim', or a word and then "
            f"1 to {MAX_FILE_DIM:,} numbers between single spaces"
        )
    blocks = chain([start], blocks)
    if header and _is_binary(start, dim):
        parts = list(_binary_rows(name, blocks, dim, limit))
    else:
        widths = {_trailing_numbers(line) for line in start.split(b"\n", 20)[:-1] if line.strip()}
        if header and min(widths, default=0) > dim:
            raise ValueError(
                f"{name}, line 2: the rows have {min(widths)} numbers where {dim} belong; is the header wrong?"
            )
        lines = _line_blocks(name, blocks, 1 + header[0].count(b"\n") if header else 1, limit)
        parts = list(ordered_map(lambda block: _parse_lines(name, dim, *block), lines, machine.cores()))
    words = _decoded(name, [word for part in parts for word in part.words], errors)
    # Stanford's GloVe adds an <unk> row without counting it.
    if declared is not None and len(words) != min(declared, limit or declared) and words[declared:] != ["<unk>"]:
        raise ValueError(f"{name} has {len(words):,} rows but its header says {declared:,}; is it truncated?")
    if not words:
        raise ValueError(f"{name} holds no vectors")
    matrix = np.concatenate([part.matrix for part in parts], dtype=np.float32)
    firsts = dict(zip(reversed(words), reversed(range(len(words))), strict=True))
    if len(firsts) < len(words):
        warnings.warn(
            f"{name} has {len(words) - len(firsts):,} duplicate words; the first of each is kept", stacklevel=4
        )
        rows = sorted(firsts.values())
        words, matrix = [words[row] for row in rows], matrix[rows]
    return Contents(Vocabulary(pa.array(words, pa.large_string())), matrix)
