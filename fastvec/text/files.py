"""Finding files, unpacking them and decoding their bytes."""

import codecs
import glob
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias

import pyarrow as pa

from .._base import sharing
from .._base.atomic import PathLike
from .._base.parallel import read_ahead

BLOCK_BYTES = 1 << 22
MAX_ROW_CHARACTERS = 1 << 28  # The most that is ever held whole: a table's row, or text with no space in it.
MAX_ROW_VALUES = 20_000_000  # Each becomes an object of some 60 bytes, however short it is in the file.
MAX_WRAPPERS = 8  # Archives and compressions, one inside another.
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz"}
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

Select: TypeAlias = Callable[[list[Any]], list[Any]]


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _inside(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if _hidden(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _inside(folder / entry.name)
        elif entry.is_file():
            yield folder / entry.name


def _matches(pattern: Path) -> list[Path]:
    """Windows' paths compare without regard to case, and documents must come in one order on every system."""
    return sorted(map(Path, glob.glob(str(pattern), recursive=True)), key=lambda path: path.parts)  # noqa: PTH207


def find(source: PathLike) -> list[Path]:
    """The files that a name, a folder or a glob stands for, in sorted order. Folders' hidden files are left out."""
    path = Path(source).expanduser()
    try:
        matches = [path] if path.exists() else _matches(path)
    except OSError:  # Such as a whole document, which is too long for a file's name.
        matches = []
    files = [file for match in matches for file in (_inside(match) if match.is_dir() else [match])]
    if not files:
        hint = "; to pass text itself, put it in a list" if " " in str(source) else ""
        raise FileNotFoundError(f"no file matches {str(source)[:200]!r}{hint}")
    return files if len(matches) == 1 else list(dict.fromkeys(files))


def ending(path: PurePath) -> str:
    """The ending that is left once a file is decompressed."""
    return (path.with_suffix("") if path.suffix.lower() in CODECS else path).suffix.lower()


def plain_size(path: Path) -> int | None:
    """How many bytes `unpack` will give, unless the file is packed or is a pipe."""
    return path.stat().st_size if path.is_file() and path.suffix.lower() not in (*CODECS, ".zip") else None


def compressed(stream: Any, codec: str, mode: str) -> Any:
    if codec == "xz":
        return lzma.open(stream, mode)
    return (pa.CompressedInputStream if mode == "rb" else pa.CompressedOutputStream)(stream, codec)


@dataclass(frozen=True)
class File:
    """An open stream of unpacked bytes. `suffix` is what remains of its name, such as ".csv" for "a.csv.gz"."""

    name: str
    suffix: str
    stream: IO[bytes]

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except _UNPACKING_ERRORS as error:
            raise ValueError(f"{self.name} is truncated, damaged or not what its name says ({error})") from error

    def start(self) -> bytes:
        """The first few bytes, where the stream can show them and keep its place."""
        with self.reporting_damage():
            return bytes(self.stream.peek(8)[:8]) if hasattr(self.stream, "peek") else b""

    def blocks(self) -> Iterator[bytes]:
        read = partial(self.stream.read, BLOCK_BYTES)
        if isinstance(self.stream, io.BufferedReader):
            while len(block := read()) == BLOCK_BYTES:
                yield block
            yield block
            return
        with self.reporting_damage():
            yield from read_ahead(iter(read, b""), 1)  # Unpacking is slow.


def _unpack(name: str, path: PurePath, stream: IO[bytes], select: Select, depth: int = 0) -> Iterator[File]:
    file = File(name, path.suffix.lower(), stream)
    if depth > MAX_WRAPPERS:
        raise ValueError(f"{name} lies over {MAX_WRAPPERS} archives deep; unpack it first")
    if file.suffix in CODECS:
        yield from _unpack(name, path.with_suffix(""), compressed(stream, CODECS[file.suffix], "rb"), select, depth + 1)
    elif file.suffix == ".zip":
        with file.reporting_damage(), zipfile.ZipFile(stream) as archive:
            members = sorted(member for member in archive.namelist() if not member.endswith("/"))
            for member in select([member for member in members if not any(map(_hidden, PurePath(member).parts))]):
                try:
                    opened = archive.open(member)
                except RuntimeError as error:  # A password, or an unknown compression.
                    raise ValueError(f"cannot read {member} in {name}; unzip it first ({error})") from None
                with opened:
                    yield from _unpack(f"{member} in {name}", PurePath(member), opened, select, depth + 1)
    else:
        yield file


def unpack(path: Path, select: Select = list) -> Iterator[File]:
    """The file itself, or each file inside it whose name `select` keeps. "-" is standard input."""
    if str(path) == "-":
        yield File("standard input", "", sys.stdin.buffer)
    else:
        with open(path, "rb", io.DEFAULT_BUFFER_SIZE, opener=sharing.opener) as stream:
            yield from _unpack(str(path), path, stream, select)


def decode(name: str, blocks: Iterable[bytes], encoding: str | None = None, errors: str | None = None) -> Iterator[str]:
    """Blocks of text, with every kind of line ending as a line feed and without byte-order marks.

    `errors` is None for a caller that has no such option, and the error then does not advise it.
    """
    encoding, line = encoding or "utf-8", 1
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors or "strict"), translate=True)
    try:
        for block in chain(filter(None, blocks), [b""]):
            yield (text := decoder.decode(block, final=not block).replace("\ufeff", ""))
            line += text.count("\n")
    except UnicodeError as error:
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        lenient = "; if only a few bytes are bad, pass errors='replace'" if errors else ""
        raise ValueError(
            f"{name}, line {line}: the text is not {encoding}; save it as UTF-8, or pass the encoding= that it has, "
            f"such as 'cp1252', 'cp1251', 'gb18030' or 'utf-16'{lenient}"
        ) from None


def text_of(stream: io.TextIOBase) -> Iterator[str]:
    """What `decode` gives, for a file that was opened as text."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for block in chain(iter(partial(stream.read, BLOCK_BYTES), ""), [""]):
        yield newlines.decode(block, final=not block).replace("\ufeff", "")


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The whole of a small file, such as a list of words."""
    opened = unpack(Path(path).expanduser())
    return "\n".join("".join(decode(file.name, file.blocks(), encoding)) for file in opened)


class Held:
    """The pieces of a row that is needed whole. It is refused as soon as it passes a limit, before it is parsed."""

    def __init__(self, name: str, what: str = "a line", remedy: str = "break it into several") -> None:
        self._name, self._what, self._remedy = name, what, remedy
        self._pieces: list[str] = []
        self._characters = self._values = 0

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._characters += len(piece)
        self._values += sum(piece.count(mark) for mark in ",;\t|" if mark in piece)
        if self._characters > MAX_ROW_CHARACTERS or self._values > MAX_ROW_VALUES:
            limit = (
                f"{MAX_ROW_VALUES:,} values" if self._values > MAX_ROW_VALUES else f"{MAX_ROW_CHARACTERS:,} characters"
            )
            raise ValueError(f"{self._name} has {self._what} of over {limit}; {self._remedy}")

    def take(self, end: str = "") -> str:
        text, self._pieces, self._characters, self._values = "".join([*self._pieces, end]), [], 0, 0
        return text


def whole_lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    """The same text, in blocks that end where a line does."""
    held = Held(name)
    for block in blocks:
        if end := block.rfind("\n") + 1:
            yield held.take(block[:end])
        held.add(block[end:])
    if rest := held.take():
        yield rest


def lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    """Each line, with its line feed."""
    for text in whole_lines(name, blocks):
        *ended, rest = text.split("\n")
        yield from (line + "\n" for line in ended)
        if rest:
            yield rest
