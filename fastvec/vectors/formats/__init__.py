"""Vector files, ours and other tools'."""

from pathlib import Path

from ..._base import store
from ..._base.atomic import PathLike
from ..._base.checks import one_of
from ...text import files
from . import parquet, reading, writing
from .contents import Contents

__all__ = ["FORMATS", "Contents", "choose", "read", "write"]

FORMATS = ("parquet", "word2vec", "word2vec-binary", "glove", "projector")
_BY_SUFFIX = {
    ".txt": "word2vec",
    ".vec": "word2vec",
    ".w2v": "word2vec",
    ".bin": "word2vec-binary",
    ".tsv": "projector",
}


def choose(path: PathLike, format: str | None) -> str:
    """The format to write: the one asked for, else the one that the name implies, else Parquet."""
    path = Path(path)
    packed = path.suffix.lower() in files.CODECS
    suffix = (path.with_suffix("") if packed else path).suffix.lower()
    if format is None and suffix in (".csv", ".json", ".jsonl", ".npy", ".npz", ".pkl", ".glove"):
        raise ValueError(f"no format goes by the ending {suffix}; give a format: {', '.join(FORMATS)}")
    format = _BY_SUFFIX.get(suffix, "parquet") if format is None else one_of("format", format, FORMATS)
    if path.suffix.lower() == ".zip" or (packed and format in ("parquet", "projector")):
        raise ValueError(
            f"cannot write {format} as {path.suffix}; drop that ending, or use a name such as vectors.txt.gz"
        )
    return format


def write(contents: Contents, path: PathLike, format: str | None) -> None:
    format = choose(path, format)
    if format == "parquet":
        parquet.write(contents, path)
    elif format == "projector":
        writing.projector(contents, Path(path))
    else:
        writing.word2vec(contents, Path(path), format)


def read(path: PathLike, limit: int | None, errors: str) -> Contents:
    path = Path(path).expanduser()
    if store.is_parquet(path):
        return parquet.read(path, limit)
    if path.suffix.lower() == ".zip" and len(names := [file.name for file in files.unpack(path)]) != 1:
        raise ValueError(
            f"{path} must hold one file, and it has {len(names)}; unzip the one you want: {', '.join(names[:10])}"
        )
    (contents,) = (reading.read(file, limit, errors) for file in files.unpack(path))
    return contents
