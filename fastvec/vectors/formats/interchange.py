"""Other tools' formats: word2vec's, GloVe's and the projector's. A file's first bytes tell them apart."""

import codecs
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base import machine
from ..._base.arrays import row_slices
from ..._base.checks import InputError
from ..._base.destination import Destination
from ..._base.notices import note, tracked
from ..._base.threads import ordered_map, thread_count
from ...text import files
from ...text.files import CODECS, compressing
from ..fasttext.file import MAX_FILE_DIM, WORD_BYTES, is_fasttext_binary
from ..space import Space
from . import fasttext, lines, tables
from .lines import LoadOptions, decoded, spelled, without_duplicates

# These bound one job's size. Below the first, overhead dominates.
_MIN_VALUES = 1 << 12
_MAX_VALUES = 1 << 17
_POOL = pa.system_memory_pool()  # Arrow's own allocator sets aside several megabytes for each thread.
# File endings of formats that fastvec cannot write.
UNSUPPORTED_ENDINGS = (
    *(".csv", ".tab", ".psv", ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".text", ".glove", ".floret"),
    *(".html", ".htm", ".xhtml", ".xml", ".md", ".rtf", ".tex", ".ipynb", ".py", ".js", ".sql", ".arff"),
    *(".xlsx", ".xlsm", ".xls", ".ods", ".docx", ".doc", ".odt", ".pptx", ".pdf"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".tif", ".tiff", ".bmp"),
    *(".npy", ".npz", ".pkl", ".pickle", ".joblib", ".msgpack", ".h5", ".hdf", ".hdf5", ".nc", ".zarr", ".mat", ".mtx"),
    *(".rds", ".rda", ".rdata", ".dta", ".sav", ".arrow", ".ipc", ".feather", ".orc", ".avro", ".lance"),
    *(".db", ".sqlite", ".sqlite3", ".duckdb", ".faiss", ".ann", ".fvecs", ".kv", ".ftz", ".fifu", ".magnitude"),
    *(".pt", ".pth", ".ckpt", ".pb", ".keras", ".tflite", ".onnx", ".safetensors", ".gguf"),
    *(".tar", ".tgz", ".7z", ".rar", ".lz4", ".lzma", ".br"),
)
_BY_HAND = "read it with its own library, and pass the words and the matrix to fastvec.Vectors"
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
    rb"(RDX\d\n)?X\n\0\0\0": "R's own data file; write the matrix with write.csv, and load that",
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
    rb"PK\x03\x04": "a zip archive; end its name in .zip",
    rb"PAR1": "Parquet in a wrapper; unpack it first",
    # A word, and soon after it a control byte, or a high byte on its own, as raw floats have.
    rb"[^\x00-\x20\xfe\xff]+ (?s:.{0,64})(?:[\x00-\x08\x0e-\x1f]|[\x00-\x7f][\x80-\xbf]|[\xc0-\xff][^\x80-\xbf])": (
        "binary, perhaps word2vec's format without its header; put a line of 'rows dim' before it, "
        "or in gensim save it with write_header=True"
    ),
}
# These are zip archives under other names, and a member's name tells which.
_BY_MEMBER = {
    r".*\.npy": f"a NumPy .npz archive; {_BY_HAND}",
    r".*/data\.pkl": f"a PyTorch file; {_BY_HAND}",
    r"model\.weights\.h5": f"a Keras model; {_BY_HAND}",
    r"xl/workbook\.xml|content\.xml": "a spreadsheet; save the sheet as CSV, and load that",
}
_R_ENDINGS = (".rds", ".rda", ".rdata")  # R compresses these, so their first bytes show only that.
NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
# A file has at least one row. "0 1" is what pandas writes above two columns.
_HEADER = re.compile(rb"\s*(?!0\s1\s)(\d{1,30})[ \t]+(\d{1,30})[ \t\r]*\n")
_UNCOUNTED_ROWS = 1  # Stanford's GloVe adds an <unk> row without counting it.
# How much is unpacked past `limit` to reach a checksum. Only Zstandard is quick enough to go on to any length.
_CHECKED_BYTES = 1 << 27


# Formats that are known only so that an error can name them


def refuse_by_first_bytes(name: str, start: bytes) -> None:
    for pattern, what in _BY_FIRST_BYTES.items():
        if re.match(pattern, start):
            raise InputError(f"{name} is {what}") from None


def refuse_container(path: Path) -> None:
    """Name a format that is itself packed, since the advice to unpack it would lead nowhere."""
    if not path.is_file():  # Peeking into a pipe would consume it.
        return
    with path.open("rb") as file, suppress(zipfile.BadZipFile):
        start = file.read(4)
        if path.suffix.lower() in _R_ENDINGS and start != b"PAR1":
            raise InputError(f"{path} is R's own data file; write the matrix with write.csv, and load that")
        members = zipfile.ZipFile(file).namelist() if start == b"PK\x03\x04" and path.suffix.lower() != ".zip" else []
        for pattern, what in _BY_MEMBER.items():
            if any(re.fullmatch(pattern, member) for member in members):
                raise InputError(f"{path} is {what}")


# Reading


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
            done = done + 1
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
    return bool(NOT_TEXT.search(body, 0, 4096)) or (not values.isascii() and not (widths and widths[0]))


def _text_rows(
    name: str, blocks: Iterator[bytes], dim: int, first_line: int, request: LoadOptions
) -> Iterator[lines.Parsed]:
    jobs = lines.in_blocks(name, blocks, first_line, request.limit)
    return ordered_map(lambda job: lines.parse(name, dim, request, *job), jobs, thread_count())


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
        rows = _joined(name, _text_rows(name, blocks, dim, 1 + header[0].count(b"\n"), request))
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
        refuse_by_first_bytes(name, start)
    words, matrix = _joined(name, _text_rows(name, blocks, _checked_dim(name, start, dim), 1, request))
    return lines.Parsed(tables.unquoted(words), matrix)


def rows_in(name: str, start: bytes, blocks: Iterator[bytes], request: LoadOptions) -> lines.Parsed:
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
        most = most - len(block)
        if most < 0:
            note(f"{name}: limit= stopped far from the end of the file, so its checksum was not checked")
            return


def read(file: files.File, size: int | None, codec: str | None, request: LoadOptions) -> Space:
    """`size` is the number of bytes that will come, if that is known. `codec` is how they were packed, if at all."""
    blocks = tracked(file.blocks(), "Loading", "bytes", size)
    start = next(blocks, b"")
    if is_fasttext_binary(start):
        return fasttext.read(file.name, chain([start], blocks), size, request)
    try:
        words, matrix = rows_in(file.name, start, blocks, request)
    except ValueError:
        # A word may look like another format's first bytes, so those count only if no vector follows them.
        if not _HEADER.match(start) and NOT_TEXT.search(start, 0, 1024):
            refuse_by_first_bytes(file.name, start)
        raise
    if codec:
        _reach_checksum(file.name, blocks, math.inf if codec == "zstd" else _CHECKED_BYTES)
    spaced = [word for word in words if " " in word]
    if spaced:  # A stray field before a row's numbers looks the same.
        note(f"{file.name}: words with spaces, such as {spaced[0]!r}: {len(spaced)}")
    return without_duplicates(file.name, words, matrix)


# Writing, compressed if the file's name says so


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _lines(*fields: pa.Array | pa.Scalar) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*fields, _text("\n"), _text(""), memory_pool=_POOL)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _numbers(rows: NDArray[np.float32], separator: str) -> pa.Array:
    """Each row as text. Arrow prints the fewest digits that give the same float32 back."""
    cells = pc.cast(pa.array(rows.ravel()), pa.large_string(), memory_pool=_POOL)
    lists = pa.LargeListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], cells)
    return pc.binary_join(lists, _text(separator), memory_pool=_POOL)


def _in_parallel(function: Callable[[slice], Any], matrix: NDArray[np.float32]) -> Iterator[Any]:
    """Map over slices of rows. Formatting a value takes 15 times its size, so few rows are in hand at once."""
    in_hand = max(matrix.size // 256, _MIN_VALUES)
    threads = min(thread_count(), in_hand // _MIN_VALUES)
    return ordered_map(function, row_slices(matrix, min(in_hand // threads, _MAX_VALUES)), threads)


def _write(draft: Path, path: Destination, blocks: Iterable[bytes | pa.Buffer]) -> None:
    codec = CODECS.get(Path(path).suffix.lower())
    with draft.open("wb") as file, compressing(file, codec) if codec else file as stream:
        for block in blocks:
            stream.write(block)


def write_file(destination: Destination, blocks: Iterable[bytes | pa.Buffer]) -> None:
    """Write a whole file or none, compressed if its name says so."""
    with destination.draft() as draft:
        _write(draft, destination, tracked(blocks, "Saving", "bytes"))


def word2vec(space: Space, format: str) -> Iterator[bytes | pa.Buffer]:
    """The file, piece by piece. GloVe's format is word2vec's text without the header."""
    # Other tools end a word at its first space.
    words = spelled(space.vocabulary, format, r"^$|[ \n]|\t[-+.\d]")
    matrix = space.matrix[:]

    def records(part: slice) -> bytes | pa.Buffer:
        if format == "word2vec-binary":
            pairs = zip(words[part].to_pylist(), matrix[part].astype("<f4"), strict=True)
            return b"".join(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in pairs)
        return _lines(words[part], _text(" "), _numbers(matrix[part], " "))

    if format == "glove" and matrix.shape[1] == 1 and words[0].as_py().isdigit() and matrix[0, 0].is_integer():
        raise InputError("in the glove format this first row would read as a header; save as word2vec")
    return chain([b"" if format == "glove" else b"%d %d\n" % matrix.shape], _in_parallel(records, matrix))


def projector_words(path: Path) -> Path:
    """The projector keeps its words beside its vectors: "a.tsv" has "a.metadata.tsv"."""
    return path.with_suffix(".metadata.tsv")


def projector(space: Space, path: Destination) -> None:
    words = spelled(space.vocabulary, "projector", r"^\s*$|[\t\n\r]")
    matrix = space.matrix[:]
    rows = _in_parallel(lambda part: _lines(_numbers(matrix[part], "\t")), matrix)
    labels = path.sibling(projector_words(Path(path)))
    with path.draft() as vectors_draft, labels.draft() as labels_draft:
        _write(vectors_draft, path, rows)
        _write(labels_draft, labels, _in_parallel(lambda part: _lines(words[part]), matrix))
