"""Reading vectors from any file. Its first bytes tell the formats apart."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base import atomic, machine, store
from ..._base.arrays import Matrix, slices
from ..._base.checks import InputError, PathLike
from ..._base.notices import note, tracked
from ...text import files
from ..fasttext.file import MAX_FILE_DIM, SUPERVISED, WORD_BYTES, ModelReader, is_fasttext_binary, unpack_one
from ..space import Space
from ..subwords import NgramRule, Subwords
from . import lines, parquet, tables
from .compaction import COMPACT_FILE
from .exporting import projector_words
from .lines import LoadOptions, decoded, without_duplicates

_BY_HAND = "read it with its own library, and pass the words and the matrix to fastvec.Vectors"
_BY_R = "R's own data file; write the matrix with write.csv, and load that"
_ZIP = rb"PK\x03\x04(?s:.{26,65536})"  # Some formats are zip archives under other names. A member's name tells which.
# Formats that are known only so that an error can name them.
_BY_FIRST_BYTES = {
    rb"\s*<(?i:!doctype|html|\?xml)": "a web page, perhaps the error from a download; download the file again",
    rb"\x80[\x02-\x05]": "a pickle, such as a gensim model; load it in gensim and use Vectors.from_gensim",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
    rb"\x93NUMPY": "a NumPy array, which has no words; pass both to fastvec.Vectors",
    rb"SQLite format 3\0": f"an SQLite database, as Magnitude's files are; {_BY_HAND}",
    rb"(?s:.{8})DUCK": f"a DuckDB database; {_BY_HAND}",
    rb"\x89HDF\r\n": f"an HDF5 file; {_BY_HAND}",
    rb"MATLAB \d\.\d MAT-file": f"a MATLAB file; {_BY_HAND}",
    rb"ARROW1\0|FEA1": f"an Arrow or Feather file; {_BY_HAND}",
    rb'(?s:.{4})\0{4}\{"': f"a safetensors file; {_BY_HAND}",
    rb"GGUF[\x01-\x09]\0": f"a GGUF model; {_BY_HAND}",
    rb"FiFu\0": f"a finalfusion file; {_BY_HAND}",
    rb"(RDX\d\n)?X\n\0\0\0": _BY_R,
    rb'\s*(\{\s*"|\[\s*[\[{"])': f"JSON; {_BY_HAND}",
    rb"(\d+ ){6}\S \S\r?\n": "floret's table of hashed rows, which has no words; load the model's .vec file",
    rb"%PDF-": "a PDF document",
    rb"\xd0\xcf\x11\xe0": "an Office document; save the sheet as CSV, and load that",
    rb"(?s:.{257})ustar": "a tar archive; unpack it first",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": "a 7z, RAR or LZ4 archive; unpack it first",
    rb"\x1f\x8b": "compressed with gzip; end its name in .gz",
    rb"BZh\d1AY": "compressed with bzip2; end its name in .bz2",
    rb"\xfd7zXZ": "compressed with xz; end its name in .xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard; end its name in .zst",
    _ZIP + rb"\.npy": f"a NumPy .npz archive; {_BY_HAND}",
    _ZIP + rb"/data\.pkl": f"a PyTorch file; {_BY_HAND}",
    _ZIP + rb"model\.weights\.h5": f"a Keras model; {_BY_HAND}",
    _ZIP + rb"(xl/work|opendocument\.spreadsheet)": "a spreadsheet; save the sheet as CSV, and load that",
    rb"PK\x03\x04": "a zip archive; end its name in .zip",
    rb"PAR1": "Parquet in a wrapper; unpack it first",
    # A word, and soon after it a control byte, or a high byte on its own, as raw floats have.
    rb"[^\x00-\x20\xfe\xff]+ (?s:.{0,64})(?:[\x00-\x08\x0e-\x1f]|[\x00-\x7f][\x80-\xbf]|[\xc0-\xff][^\x80-\xbf])": (
        "binary, perhaps word2vec's format without its header; put a line of 'rows dim' before it, "
        "or in gensim save it with write_header=True"
    ),
}
_R_ENDINGS = (".rds", ".rda", ".rdata")  # R compresses these, so their first bytes show only that.
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# A file has at least one row. "0 1" is what pandas writes above two columns.
_HEADER = re.compile(rb"\s*(?!0\s1\s)(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*\n")
_DEFAULTS = LoadOptions()
_UNCOUNTED_ROWS = 1  # Stanford's GloVe adds an <unk> row without counting it.
# How much is unpacked past `limit` to reach a checksum. Only Zstandard is quick enough to go on to any length.
_CHECKED_BYTES = 1 << 27


def is_parquet(path: Path) -> bool:
    """A text file may also begin with "PAR1", which is a gene's name."""
    if not store.is_parquet(path):
        return False
    with open(path, "rb", opener=atomic.opener) as file:
        return bool(_NOT_TEXT.search(file.read(64)))


def kind_in(path: PathLike) -> str | None:
    """The kind of object that fastvec stored in a file, compact or not; None for any other file."""
    kind = store.kind_of(path) if is_parquet(Path(path).expanduser()) else None
    if kind != COMPACT_FILE.name:
        return kind
    return str(store.Stored(path, COMPACT_FILE, lazily=True).header["holds"]["kind"])


def _refuse_by_first_bytes(name: str, start: bytes) -> None:
    for pattern, what in _BY_FIRST_BYTES.items():
        if re.match(pattern, start):
            raise InputError(f"{name} is {what}") from None


def _binary_rows(name: str, blocks: Iterator[bytes], dim: int, request: LoadOptions) -> Iterator[lines.Parsed]:
    record = re.compile(rb"\n?([^ ]*+) (.{%d})" % (4 * dim), re.DOTALL)
    rest = b""
    done = 0
    for block in blocks:
        content = rest + block
        end = 0
        first = done + 1
        words = []
        values = []
        while done != request.limit and (match := record.match(content, end)):
            words.append(match[1])
            values.append(match[2])
            end = match.end()
            done += 1
        matrix = np.frombuffer(b"".join(values), "<f4").reshape(-1, dim)
        finite = np.isfinite(matrix).all(axis=1)
        if not finite.all():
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
    return bool(_NOT_TEXT.search(body, 0, 4096)) or (not values.isascii() and not (widths and widths[0]))


def _require_memory(what: str, rows: int, dim: int) -> None:
    """The parts and the matrix that joins them are both held for a moment."""
    machine.require_memory(rows * (8 * dim + WORD_BYTES), what, "keep the first rows with limit=")


def _joined(name: str, parts: Iterable[lines.Parsed]) -> lines.Parsed:
    words = []
    matrices = []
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


def _under_header(name: str, header: re.Match[bytes], blocks: Iterator[bytes], request: LoadOptions) -> lines.Parsed:
    """word2vec's text or binary. Reading stops as soon as there are more rows than the header says."""
    declared = int(header[1])
    body = header.string[header.end() :]
    dim = _checked_dim(name, header.string, int(header[2]))
    wanted = min(declared, request.limit or declared)
    _require_memory(f"{name}, whose header says {declared:,} rows,", wanted if request.checks_row_count else 0, dim)
    blocks = chain([body], blocks)
    too_many = declared + _UNCOUNTED_ROWS + 1
    most = too_many if request.checks_row_count else declared
    request = request._replace(limit=min(request.limit or most, most))
    if _is_binary(body, dim):
        rows = _joined(name, _binary_rows(name, blocks, dim, request))
    elif (least := min(map(lines.width, lines.sample(body)))) > dim:
        raise InputError(f"{name}, line 2: the rows have {least} numbers where {dim} belong; is the header wrong?")
    else:
        rows = _joined(name, lines.read(name, blocks, dim, 1 + header[0].count(b"\n"), request))
    if len(rows.words) < wanted and request.checks_row_count:
        raise InputError(f"{name} has {len(rows.words):,} rows but its header says {declared:,}; is it truncated?")
    if rows.words[declared:] not in ([], ["<unk>"]):
        raise InputError(f"{name} goes on after the last row: its header says {declared:,} rows; correct the header")
    return rows


def _without_header(name: str, start: bytes, blocks: Iterator[bytes], request: LoadOptions) -> lines.Parsed:
    """GloVe's text, or a table."""
    blocks = chain([start], blocks)
    shape = tables.find_shape(name, start)
    if shape:
        return _joined(name, tables.read(name, blocks, shape, request))
    dim = lines.usual_width(lines.sample(start))
    if not dim or (dim == 1 and start.startswith(b"<")):  # "<html>Error 404" has the shape of a word and a number.
        _refuse_by_first_bytes(name, start)
    words, matrix = _joined(name, lines.read(name, blocks, _checked_dim(name, start, dim), 1, request))
    return lines.Parsed(tables.unquoted(words), matrix)


def _rows_in(name: str, start: bytes, blocks: Iterator[bytes], request: LoadOptions) -> lines.Parsed:
    """`blocks` follow `start`. Text is parsed as UTF-8 bytes, which is what Arrow takes."""
    header = _HEADER.match(start)
    is_binary = header and _is_binary(start[header.end() :], int(header[2]))
    if request.encoding != "utf-8" and not is_binary:
        text = files.decode(name, chain([start], blocks), request.encoding, request.errors)
        blocks = map(str.encode, text)
        request = request._replace(encoding="utf-8")
        start = next(blocks)
    start = start.removeprefix(codecs.BOM_UTF8)
    header = _HEADER.match(start)
    if header:
        return _under_header(name, header, blocks, request)
    return _without_header(name, start, blocks, request)


def _reach_checksum(name: str, blocks: Iterator[bytes], most: float) -> None:
    """A compressed file's checksum is at its end, and covers the first rows too."""
    for block in blocks:
        most -= len(block)
        if most < 0:
            note(f"{name}: limit= stopped far from the end of the file, so its checksum was not checked")
            return


def _read_fasttext(reader: ModelReader, request: LoadOptions) -> Space:
    """A word's vector is the mean of its own row and its n-grams'. The output matrix is skipped."""
    name = reader.name
    header = reader.header
    settings = header.settings
    is_classifier = settings.model == SUPERVISED or header.kept is not None
    if is_classifier or reader.begin_matrix(header.input_rows, "input matrix"):  # Only classifiers are quantised.
        raise InputError(f"{name} is one of fastText's classifiers, and word vectors are needed")
    dim = settings.dim
    kept = min(header.n_words, request.limit or header.n_words)
    rule = NgramRule.if_any(settings.minn, settings.maxn, settings.bucket)
    machine.require_memory(4 * dim * (kept + (rule.buckets if rule else 0)), name, "load its .vec file, with limit=")
    words = decoded(f"{name}, row", count(1), header.entries[:kept], request)
    spellings = pa.array(header.entries[: header.n_words], pa.large_binary())
    header.entries.clear()  # As Python's objects, millions of them would add to the peak.

    matrix = reader.rows(kept, dim)
    reader.skip(4 * dim * (header.n_words - kept), "input matrix")
    subwords = None
    if rule:
        subwords = Subwords.from_dense(rule, reader.rows(rule.buckets, dim))
        subwords = replace(subwords, encoding=codecs.lookup(request.encoding).name.removesuffix("-sig"))
    else:
        reader.skip(4 * dim * settings.bucket, "input matrix")
    reader.begin_matrix(header.n_words, "output matrix")
    # Only a file that we wrote has nothing in its output matrix. fastText's own compose a vector for any string.
    is_ours = reader.skip(4 * dim * header.n_words, "output matrix")
    reader.finish()
    if subwords:
        if is_ours and len(subwords.used) < settings.bucket:
            subwords = subwords.knowing(spellings)
        for rows in slices(kept):
            sums, sizes = subwords.sums(spellings[rows], every_word=not reader.has_magic)  # The oldest split "</s>".
            matrix[rows] = (matrix[rows] + sums) / (1 + sizes[:, None])
    return without_duplicates(name, words, matrix, header.counts[:kept] if header.n_tokens else None, subwords)


def _read_unpacked(path: Path, file: files.File, request: LoadOptions) -> Space:
    suffix = path.suffix.lower()
    if suffix in _R_ENDINGS:
        raise InputError(f"{path} is {_BY_R}")
    size = files.plain_size(path)
    blocks = tracked(file.blocks(), "Loading", "bytes", size)
    start = next(blocks, b"")
    if is_fasttext_binary(start):
        return _read_fasttext(ModelReader(file.name, chain([start], blocks), size), request)
    try:
        words, matrix = _rows_in(file.name, start, blocks, request)
    except ValueError:
        # A word may look like another format's first bytes, so those count only if no vector follows them.
        if not _HEADER.match(start) and _NOT_TEXT.search(start, 0, 1024):
            _refuse_by_first_bytes(file.name, start)
        raise
    if suffix in (*files.CODECS, ".zip"):
        _reach_checksum(file.name, blocks, math.inf if files.CODECS.get(suffix) == "zstd" else _CHECKED_BYTES)
    spaced = [word for word in words if " " in word]
    if spaced:  # A stray field before a row's numbers looks the same.
        note(f"{file.name}: words with spaces, such as {spaced[0]!r}: {len(spaced)}")
    return without_duplicates(file.name, words, matrix)


def read(path: Path, request: LoadOptions = _DEFAULTS) -> Space:
    """The words and vectors in any file, without any record of their training."""
    if is_parquet(path):
        return parquet.read(path) if kind_in(path) else tables.read_parquet(path, request)
    if path.suffix.lower() == ".tsv" and projector_words(path).exists():
        raise InputError(f"{path} is the projector's file, which has no words; load the vectors from another format")
    (space,) = (_read_unpacked(path, file, request) for file in unpack_one(path))
    return space


def read_rows(path: Path, request: LoadOptions) -> tuple[Sequence[Any], Matrix]:
    """As `read`, but the words of a text file stay Python's strings, which can hold bytes that are not UTF-8."""
    for file in () if is_parquet(path) else files.unpack(path):
        blocks = file.blocks()
        start = next(blocks, b"")
        if not is_fasttext_binary(start):
            return _rows_in(file.name, start, blocks, request)
    space = read(path)
    return space.vocabulary.words, space.matrix[:]
