"""Vector files, ours and other tools'."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._base import atomic, store
from ..._base.arrays import Matrix
from ..._base.checks import InputError, PathLike, one_of
from ..._base.destination import Destination
from ...text import files
from ..fasttext.file import is_fasttext_binary
from ..space import Space
from . import compaction, fasttext, interchange, parquet, tables
from .lines import LoadOptions

__all__ = ["FORMATS", "LoadOptions", "check_name", "choose", "is_parquet", "kind_in", "read", "read_rows", "write"]

FORMATS = ("parquet", "word2vec", "word2vec-binary", "glove", "fasttext", "projector")
_BY_SUFFIX = {
    ".txt": "word2vec",
    ".vec": "word2vec",
    ".w2v": "word2vec",
    ".bin": "word2vec-binary",
    ".tsv": "projector",
}


def choose(path: PathLike, format: str | None, is_compact: bool = False) -> str:
    """The format to write: the one asked for, else the one that the name implies, else Parquet."""
    path = Path(path)
    packed = path.suffix.lower() in files.CODECS
    suffix = (path.with_suffix("") if packed else path).suffix.lower()
    if format is None and suffix in interchange.UNSUPPORTED_ENDINGS:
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
    if ending in {*interchange.UNSUPPORTED_ENDINGS, *files.CODECS, *_BY_SUFFIX, ".ftz", ".zip"}:
        raise InputError(f"{what} is saved as Parquet, not as {ending}; end the name in .parquet")


def write(space: Space, path: PathLike, format: str) -> None:
    """Write in another tool's format."""
    destination = Destination.of(path)
    if format == "projector":
        interchange.projector(space, destination)
    else:
        blocks = fasttext.blocks(space) if format == "fasttext" else interchange.word2vec(space, format)
        interchange.write_file(destination, blocks)


def is_parquet(path: Path) -> bool:
    """A text file may also begin with "PAR1", which is a gene's name."""
    if not store.is_parquet(path):
        return False
    with open(path, "rb", opener=atomic.opener) as file:
        return bool(interchange.NOT_TEXT.search(file.read(64)))


def kind_in(path: PathLike) -> str | None:
    """The kind of object that fastvec stored in a file, compact or not; None for any other file."""
    return compaction.kind_held(path) if is_parquet(Path(path).expanduser()) else None


def read(path: Path, request: LoadOptions) -> Space:
    """The words and vectors in any file, whose content tells its format."""
    if kind_in(path):
        return parquet.read(path)
    if is_parquet(path):
        return tables.read_parquet(path, request)
    interchange.refuse_container(path)
    suffix = path.suffix.lower()
    if suffix == ".tsv" and interchange.projector_words(path).exists():
        raise InputError(f"{path} is the projector's file, which has no words; load the vectors from another format")
    if suffix == ".zip" and len(names := [file.name for file in files.unpack(path)]) != 1:
        raise InputError(
            f"{path} must hold one file, and it has {len(names)}; unzip the one you want: {', '.join(names[:10])}"
        )
    codec = "zip" if suffix == ".zip" else files.CODECS.get(suffix)
    (space,) = (interchange.read(file, files.plain_size(path), codec, request) for file in files.unpack(path))
    return space


def read_rows(path: Path, request: LoadOptions) -> tuple[Sequence[Any], Matrix]:
    """As `read`, but the words of a text file stay Python's strings, which can hold bytes that are not UTF-8."""
    for file in () if is_parquet(path) else files.unpack(path):
        blocks = file.blocks()
        start = next(blocks, b"")
        if not is_fasttext_binary(start):
            return interchange.rows_in(file.name, start, blocks, request)
    space = read(path, LoadOptions())
    return space.vocabulary.words, space.matrix[:]
