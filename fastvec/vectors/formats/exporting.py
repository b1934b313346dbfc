"""Choosing a file's format, and writing those of other tools: word2vec's, GloVe's, fastText's and the projector's."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.arrays import Matrix, row_slices, slices
from ..._base.checks import InputError, PathLike, one_of
from ..._base.destination import Destination
from ..._base.notices import tracked
from ..._base.threads import ordered_map, thread_count
from ...text import files
from ..fasttext import file as fasttext
from ..space import Space

FORMATS = ("parquet", "word2vec", "word2vec-binary", "glove", "fasttext", "projector")
_BY_SUFFIX = {
    ".txt": "word2vec",
    ".vec": "word2vec",
    ".w2v": "word2vec",
    ".bin": "word2vec-binary",
    ".tsv": "projector",
}
# File endings of formats that fastvec cannot write.
_UNSUPPORTED_ENDINGS = (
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
# The words that a format cannot hold. The readers of word2vec's and GloVe's end a word at its first space.
_FORBIDDEN = {"fasttext": r"^$|\x00", "projector": r"^\s*$|[\t\n\r]"}
_FORBIDDEN_IN_ROWS = r"^$|[ \n]|\t[-+.\d]"
# These bound one job's size. Below the first, overhead dominates.
_MIN_VALUES = 1 << 12
_MAX_VALUES = 1 << 17
_POOL = pa.system_memory_pool()  # Arrow's own allocator sets aside several megabytes for each thread.


def choose(path: PathLike, format: str | None, is_compact: bool = False) -> str:
    """The format to write: the one asked for, else the one that the name implies, else Parquet."""
    path = Path(path)
    packed = path.suffix.lower() in files.CODECS
    suffix = files.ending(path)
    if format is None and suffix in _UNSUPPORTED_ENDINGS:
        raise InputError(
            f"no format goes by the ending {suffix}; end the name in .parquet, .txt or .bin, or give a format: "
            f"{', '.join(FORMATS)}"
        )
    chosen = _BY_SUFFIX.get(suffix, "parquet") if format is None else one_of("format", format, FORMATS)
    if path.suffix.lower() == ".zip" or (packed and chosen in ("parquet", "projector")):
        raise InputError(
            f"cannot write {chosen} as {path.suffix}; drop that ending, or use a name such as vectors.txt.gz"
        )
    if is_compact and chosen != "parquet":
        raise InputError(f"a compact file is Parquet, not {chosen}; end the name in .parquet, and leave format out")
    return chosen


def check_name(path: PathLike, what: str) -> None:
    """For what has no format but Parquet: refuse an ending that promises another."""
    ending = Path(path).suffix.lower()
    if ending in {*_UNSUPPORTED_ENDINGS, *files.CODECS, *_BY_SUFFIX, ".ftz", ".zip"}:
        raise InputError(f"{what} is saved as Parquet, not as {ending}; end the name in .parquet")


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _lines(*fields: pa.Array | pa.Scalar) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*fields, _text("\n"), _text(""), memory_pool=_POOL)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _numbers(rows: Matrix, separator: str) -> pa.Array:
    """Each row as text. Arrow prints the fewest digits that give the same float32 back."""
    cells = pc.cast(pa.array(rows.ravel()), pa.large_string(), memory_pool=_POOL)
    lists = pa.LargeListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], cells)
    return pc.binary_join(lists, _text(separator), memory_pool=_POOL)


def _in_parallel(function: Callable[[slice], Any], matrix: Matrix) -> Iterator[Any]:
    """Map over slices of rows. Formatting a value takes 15 times its size, so few rows are in hand at once."""
    in_hand = max(matrix.size // 256, _MIN_VALUES)
    threads = min(thread_count(), in_hand // _MIN_VALUES)
    return ordered_map(function, row_slices(matrix, min(in_hand // threads, _MAX_VALUES)), threads)


def write_file(destination: Destination, blocks: Iterable[bytes | pa.Buffer]) -> None:
    """Write a whole file or none, compressed if its name says so."""
    codec = files.CODECS.get(Path(destination).suffix.lower())
    with (
        destination.draft() as draft,
        draft.open("wb") as file,
        files.compressing(file, codec) if codec else file as out,
    ):
        for block in tracked(blocks, "Saving", "bytes"):
            out.write(block)


def _word2vec(words: pa.Array, matrix: Matrix, format: str) -> Iterator[bytes | pa.Buffer]:
    """The file, piece by piece. GloVe's format is word2vec's text without the header."""

    def records(part: slice) -> bytes | pa.Buffer:
        if format == "word2vec-binary":
            pairs = zip(words[part].to_pylist(), matrix[part].astype("<f4"), strict=True)
            return b"".join(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in pairs)
        return _lines(words[part], _text(" "), _numbers(matrix[part], " "))

    if format == "glove" and matrix.shape[1] == 1 and words[0].as_py().isdigit() and matrix[0, 0].is_integer():
        raise InputError("in the glove format this first row would read as a header; save as word2vec")
    return chain([b"" if format == "glove" else b"%d %d\n" % matrix.shape], _in_parallel(records, matrix))


def _fasttext(words: pa.Array, matrix: Matrix, space: Space) -> Iterator[bytes]:
    """The file, piece by piece. Its output matrix is zeros, as before training: final vectors have none that fits."""
    settings = fasttext.FileSettings(space.dim)
    inputs: Iterable[Matrix] = [matrix]
    subwords = space.subwords
    if subwords:
        subwords.check_dense()
        rule = subwords.rule
        settings = settings._replace(minn=rule.min_ngram, maxn=rule.max_ngram, bucket=rule.buckets)
        buckets = (subwords.dense(part.start, part.stop) for part in slices(rule.buckets))
        inputs = chain(subwords.own_rows(words, matrix), buckets)
    # Readers drop a word whose count is 0, so unknown counts are written as 1, with a total of 0 to tell so.
    counts = np.broadcast_to(0, len(words)) if space.vocabulary.counts is None else space.vocabulary.counts
    entries = words.cast(pa.large_binary())
    header = fasttext.Header(settings, entries, np.maximum(counts, 1), len(words), int(counts.sum()))
    return fasttext.blocks(header, inputs, [np.broadcast_to(np.float32(0), matrix.shape)])


def projector_words(path: Path) -> Path:
    """The projector keeps its words beside its vectors: "a.tsv" has "a.metadata.tsv"."""
    return path.with_suffix(".metadata.tsv")


def _write_projector(words: pa.Array, matrix: Matrix, destination: Destination) -> None:
    labels = destination.sibling(projector_words(Path(destination)))
    with destination.draft() as draft:
        with draft.open("wb") as file:
            file.writelines(_in_parallel(lambda part: _lines(_numbers(matrix[part], "\t")), matrix))
        write_file(labels, _in_parallel(lambda part: _lines(words[part]), matrix))


def write(space: Space, path: PathLike, format: str) -> None:
    destination = Destination.of(path)
    words = space.vocabulary.array.cast(pa.large_string())
    bad = words.filter(pc.match_substring_regex(words, _FORBIDDEN.get(format, _FORBIDDEN_IN_ROWS)))
    if len(bad):
        raise InputError(f"the {format} format cannot hold the word {bad[0].as_py()!r}; rename it, or save as Parquet")
    matrix = space.matrix[:]
    if format == "projector":
        _write_projector(words, matrix, destination)
    elif format == "fasttext":
        write_file(destination, _fasttext(words, matrix, space))
    else:
        write_file(destination, _word2vec(words, matrix, format))
