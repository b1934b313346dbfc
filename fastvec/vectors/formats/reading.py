"""Reading the formats of word2vec, GloVe and fastText, and tables, which are told apart by their first bytes."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count

import numpy as np

from ..._base import machine
from ..._base.checks import InputError
from ..._base.notices import note, tracked
from ..._base.parallel import ordered_map
from ..._base.threads import thread_count
from ...text import files
from ..fasttext.file import MAX_FILE_DIM, WORD_BYTES, recognises
from ..space import Space
from . import fasttext, foreign, lines, tables
from .words import Request, decoded, without_duplicates

NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# A file has at least one row. "0 1" is what pandas writes above two columns.
_HEADER = re.compile(rb"\s*(?!0\s1\s)(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*\n")
_UNCOUNTED_ROWS = 1  # Stanford's GloVe adds an <unk> row without counting it.
# How much is unpacked past `limit` to reach a checksum. Only Zstandard is quick enough to go on to any length.
_CHECKED_BYTES = 1 << 27


def _binary_rows(name: str, blocks: Iterator[bytes], dim: int, request: Request) -> Iterator[lines.Parsed]:
    record = re.compile(rb"\n?([^ ]*+) (.{%d})" % (4 * dim), re.DOTALL)
    rest, done = b"", 0
    for block in blocks:
        content, end, first = rest + block, 0, done + 1
        words, values = [], []
        while done != request.limit and (match := record.match(content, end)):
            words.append(match[1])
            values.append(match[2])
            end, done = match.end(), done + 1
        matrix = np.frombuffer(b"".join(values), "<f4").reshape(-1, dim)
        if not (finite := np.isfinite(matrix).all(axis=1)).all():
            raise InputError(f"{name}, row {first + finite.argmin()}: a value is NaN or infinite")
        yield lines.Parsed(decoded(f"{name}, row", count(first), words, request), matrix)
        rest = content[end:]
        if done == request.limit:
            return
        if len(rest) > lines.MAX_RECORD_BYTES:
            break
    if rest.strip():
        raise InputError(f"{name} breaks off in row {done + 1:,}; it is truncated, or its header is wrong")


def _is_binary(body: bytes, dim: int) -> bool:
    """Raw floats can hold spaces and line feeds, so look at whether the first rows read as text."""
    widths = [lines.width(line) for line in body.split(b"\n", 2)[:2] if line.strip()]
    if widths and min(widths) >= dim:
        return False
    values = body.partition(b" ")[2][: 4 * dim]
    return bool(NOT_TEXT.search(body, 0, 4096)) or (not values.isascii() and not (widths and widths[0]))


def _text_rows(
    name: str, blocks: Iterator[bytes], dim: int, first_line: int, request: Request
) -> Iterator[lines.Parsed]:
    jobs = lines.in_blocks(name, blocks, first_line, request.limit)
    return ordered_map(lambda job: lines.parse(name, dim, request, *job), jobs, thread_count())


def _require_memory(what: str, rows: int, dim: int) -> None:
    """The parts and the matrix that joins them are both held for a moment."""
    machine.require_memory(rows * (8 * dim + WORD_BYTES), what, "keep the first rows with limit=")


def _joined(name: str, parts: Iterable[lines.Parsed]) -> lines.Parsed:
    words, matrices = [], []
    for part in parts:
        words += part.words
        matrices.append(part.matrix)
        _require_memory(f"the first {len(words):,} rows of {name}", len(words), part.matrix.shape[1])
    if not words:
        raise InputError(f"{name} holds no vectors; is it truncated?")
    return lines.Parsed(words, np.concatenate(matrices, dtype=np.float32))


def _checked_dim(name: str, start: bytes, dim: int) -> int:
    if not 0 < dim <= MAX_FILE_DIM:
        raise InputError(
            f"{name} is not a vector file: its first line, {lines.shown(start.lstrip())}, should be 'rows dim', or a "
            f"word and then 1 to {MAX_FILE_DIM:,} numbers; if it is text but not UTF-8, pass its encoding="
        )
    return dim


def _under_header(name: str, header: re.Match[bytes], blocks: Iterator[bytes], request: Request) -> lines.Parsed:
    """word2vec's text or binary. Reading stops as soon as there are more rows than the header says."""
    declared, body = int(header[1]), header.string[header.end() :]
    dim, wanted = _checked_dim(name, header.string, int(header[2])), min(declared, request.limit or declared)
    _require_memory(f"{name}, whose header says {declared:,} rows,", wanted if request.checks_row_count else 0, dim)
    blocks, too_many = chain([body], blocks), declared + _UNCOUNTED_ROWS + 1
    most = too_many if request.checks_row_count else declared
    request = request._replace(limit=min(request.limit or most, most))
    if _is_binary(body, dim):
        rows = _joined(name, _binary_rows(name, blocks, dim, request))
    elif (least := min(map(lines.width, lines.sample(body)))) > dim:
        raise InputError(f"{name}, line 2: the rows have {least} numbers where {dim} belong; is the header wrong?")
    else:
        rows = _joined(name, _text_rows(name, blocks, dim, 1 + header[0].count(b"\n"), request))
    if len(rows.words) < wanted and request.checks_row_count:
        raise InputError(f"{name} has {len(rows.words):,} rows but its header says {declared:,}; is it truncated?")
    if rows.words[declared:] not in ([], ["<unk>"]):
        raise InputError(f"{name} goes on after the last row: its header says {declared:,} rows; correct the header")
    return rows


def _without_header(name: str, start: bytes, blocks: Iterator[bytes], request: Request) -> lines.Parsed:
    """GloVe's text, or a table."""
    blocks = chain([start], blocks)
    if shape := tables.find_shape(name, start):
        return _joined(name, tables.read(name, blocks, shape, request))
    dim = lines.usual_width(lines.sample(start))
    if not dim or (dim == 1 and start.startswith(b"<")):  # "<html>Error 404" has the shape of a word and a number.
        foreign.refuse_by_first_bytes(name, start)
    words, matrix = _joined(name, _text_rows(name, blocks, _checked_dim(name, start, dim), 1, request))
    return lines.Parsed(tables.unquoted(words), matrix)


def rows_in(name: str, start: bytes, blocks: Iterator[bytes], request: Request) -> lines.Parsed:
    """`blocks` follow `start`. Text is parsed as UTF-8 bytes, which is what Arrow takes."""
    header = _HEADER.match(start)
    is_binary = header and _is_binary(start[header.end() :], int(header[2]))
    if request.encoding != "utf-8" and not is_binary:
        text = files.decode(name, chain([start], blocks), request.encoding, request.errors)
        blocks, request = map(str.encode, text), request._replace(encoding="utf-8")
        start = next(blocks)
    if header := _HEADER.match(start := start.removeprefix(codecs.BOM_UTF8)):
        return _under_header(name, header, blocks, request)
    return _without_header(name, start, blocks, request)


def _reach_checksum(name: str, blocks: Iterator[bytes], most: float) -> None:
    """A compressed file's checksum is at its end, and covers the first rows too."""
    for block in blocks:
        if (most := most - len(block)) < 0:
            note(f"{name}: limit= stopped far from the end of the file, so its checksum was not checked")
            return


def read(file: files.File, size: int | None, codec: str | None, request: Request) -> Space:
    """`size` is the number of bytes that will come, if that is known. `codec` is how they were packed, if at all."""
    blocks = tracked(file.blocks(), "Loading", "bytes", size)
    start = next(blocks, b"")
    if recognises(start):
        return fasttext.read(file.name, chain([start], blocks), size, request)
    try:
        words, matrix = rows_in(file.name, start, blocks, request)
    except ValueError:
        # A word may look like another format's first bytes, so those count only if no vector follows them.
        if not _HEADER.match(start) and NOT_TEXT.search(start, 0, 1024):
            foreign.refuse_by_first_bytes(file.name, start)
        raise
    if codec:
        _reach_checksum(file.name, blocks, math.inf if codec == "zstd" else _CHECKED_BYTES)
    if spaced := [word for word in words if " " in word]:  # A stray field before a row's numbers looks the same.
        note(f"{file.name}: words with spaces, such as {spaced[0]!r}: {len(spaced)}")
    return without_duplicates(file.name, words, matrix)
