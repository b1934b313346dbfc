"""Formats that fastvec neither reads nor writes, which it knows only so as to name them in an error."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from ..._base.checks import InputError

# Endings that promise such a format.
ENDINGS = (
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
