"""Reading the formats of word2vec, GloVe and fastText, which are told apart by their first bytes."""

import codecs
import logging
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..._base import machine
from ..._base.parallel import ordered_map
from ...text import files
from . import fasttext, lines
from .contents import MAX_FILE_DIM, Contents
from .words import Request, decoded, without_duplicates

NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_HEADER = re.compile(rb"\s*(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*\n")
_OTHER_FILES = {
    rb"\s*<(?i:!doctype|html|\?xml)": "a web page, perhaps the error from a download; download the file again",
    rb"\x80[\x02-\x05]": "a pickle, such as a gensim model; load it in gensim and use Vectors.from_gensim",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
    rb"\x93NUMPY": "a NumPy array, which has no words; pass both to fastvec.Vectors",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; pass encoding='utf-16'",
    rb"\x1f\x8b|PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed; give it its ending, such as .gz",
    rb"PAR1": "Parquet in a wrapper; unpack it first",
    # A word, and soon after it a control byte or a pair of bytes that UTF-8 never has.
    rb"[^\x00-\x20]+(?= )(?s:.{0,64})(?:[\x00-\x08\x0e-\x1f]|[\x00-\x7f][\x80-\xbf]|[\xc0-\xff][^\x80-\xbf])": (
        "binary, perhaps word2vec's format without its header; put a line of 'rows dim' before it, "
        "or in gensim save it with write_header=True"
    ),
}


def _binary_rows(name: str, blocks: Iterator[bytes], dim: int, limit: int | None) -> Iterator[lines.Rows]:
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
        yield lines.Rows(words, matrix)
        rest = content[end:]
        if count == limit:
            return
        if len(rest) > lines.MAX_RECORD_BYTES:
            break
    if rest.strip():
        raise ValueError(f"{name} breaks off in row {count + 1:,}; it is truncated, or its header is wrong")


def _is_binary(body: bytes, dim: int) -> bool:
    """Raw floats can hold spaces and line feeds, so look at whether the first rows read as text."""
    widths = [lines.width(line) for line in body.split(b"\n", 2)[:2] if line.strip()]
    if widths and min(widths) >= dim:
        return False
    values = body.partition(b" ")[2][: 4 * dim]
    return bool(NOT_TEXT.search(body, 0, 4096)) or (not values.isascii() and not (widths and widths[0]))


def _dim_without_header(name: str, start: bytes) -> int:
    """The usual number of values in the first rows. What has none is named, if possible."""
    first = lines.sample(start)
    dim = lines.usual_width(first)
    if not dim or b"\0" in first[0] or (dim == 1 and start.startswith(b"<")):  # Such as "<html>Error 404".
        for pattern, what in _OTHER_FILES.items():
            if re.match(pattern, start):
                raise ValueError(f"{name} is {what}")
    if dim and len(first) > 1 and all(re.match(rb"\s*-?\d+\.\d+(e[-+]\d+)?\s", line) for line in first):
        raise ValueError(f"{name} has numbers but no words; read it with NumPy, and pass both to fastvec.Vectors")
    return dim


def _text_rows(name: str, blocks: Iterator[bytes], dim: int, first_line: int, limit: int | None) -> list[lines.Rows]:
    jobs = lines.in_blocks(name, blocks, first_line, limit)
    return list(ordered_map(lambda job: lines.parse(name, dim, *job), jobs, machine.cores()))


def _word2vec(name: str, start: bytes, blocks: Iterator[bytes], request: Request) -> Contents:
    """Text with or without a header, or binary. `blocks` follow `start`."""
    shown = start.lstrip()[:40].partition(b"\n")[0].decode(errors="replace")
    if header := _HEADER.match(start):
        declared, dim, start = int(header[1]), int(header[2]), start[header.end() :]
    else:
        declared, dim = None, _dim_without_header(name, start)
    if not 0 < dim <= MAX_FILE_DIM:
        raise ValueError(
            f"{name} is not a vector file: its first line, {shown!r}, should be 'rows dim', or a word and then "
            f"1 to {MAX_FILE_DIM:,} numbers with decimal points, between spaces or tabs"
        )
    blocks, limit = chain([start], blocks), request.limit
    if not header:
        parts = _text_rows(name, blocks, dim, 1, limit)
    elif _is_binary(start, dim):
        parts = list(_binary_rows(name, blocks, dim, limit))
    elif (least := min(map(lines.width, lines.sample(start)))) > dim:
        raise ValueError(f"{name}, line 2: the rows have {least} numbers where {dim} belong; is the header wrong?")
    else:
        parts = _text_rows(name, blocks, dim, 1 + header[0].count(b"\n"), limit)
    words = decoded(name, [word for part in parts for word in part.words], request)
    if spaced := [word for word in words if " " in word]:  # A stray field before a row's numbers looks the same.
        logging.getLogger("fastvec").info("%s: words with spaces, such as %r: %d", name, spaced[0], len(spaced))
    # Stanford's GloVe adds an <unk> row without counting it.
    if declared is not None and len(words) != min(declared, limit or declared) and words[declared:] != ["<unk>"]:
        raise ValueError(f"{name} has {len(words):,} rows but its header says {declared:,}; is it truncated?")
    return without_duplicates(name, words, np.concatenate([part.matrix for part in parts], dtype=np.float32))


def read(file: files.File, size: int | None, request: Request) -> Contents:
    """`size` is the number of bytes that will come, if that is known."""
    blocks = file.blocks()
    if b"a 1\n".decode(request.encoding, "replace") != "a 1\n":  # In UTF-16, even the numbers need decoding.
        blocks = (text.encode() for text in files.decode(file.name, blocks, request.encoding, request.errors))
        request = request._replace(encoding="utf-8")
    start = next(blocks, b"")
    if fasttext.recognises(start):
        return fasttext.read(file.name, chain([start], blocks), start, size, request)
    return _word2vec(file.name, start.removeprefix(codecs.BOM_UTF8), blocks, request)
