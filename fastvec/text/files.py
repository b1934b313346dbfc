"""Finding files, unpacking them and decoding their bytes."""

import codecs
import glob
import io
import lzma
import os
import shutil
import sys
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, TypeAlias
from weakref import WeakSet

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base import atomic
from .._base.arrays import recycled
from .._base.checks import InputError, PathLike
from .._base.threads import ThreadPool
from .columns import bytes_of, strings_of

BLOCK_BYTES = 1 << 22
MAX_ROW_CHARACTERS = 1 << 28  # The most that is ever held whole: a table's row, or text with no space in it.
MAX_ROW_VALUES = 20_000_000  # Each becomes an object of some 60 bytes, however short it is in the file.
SMALL_BYTES = 1 << 16  # Less is done sooner by the caller and in Python, than by a thread and in Arrow.
MAX_WRAPPERS = 8  # Archives and compressions, one inside another.
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz"}
_REPLACED = (("\r\n", "\n"), ("\r", "\n"), ("\ufeff", ""))
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

Bytes: TypeAlias = NDArray[np.uint8]
Select: TypeAlias = Callable[[list[Any]], list[Any]]
_BLOCKS_IN_MEMORY = 4
_MAX_SPILLED_BYTES = 1 << 30  # Of one file. What comes after those is decompressed when its turn has come.
_MAX_OF_FREE_DISK = 0.1  # For all threads together.


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _inside(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if is_hidden(entry.name):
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


def _decompressing(stream: Any, codec: str) -> Any:
    return lzma.open(stream) if codec == "xz" else pa.CompressedInputStream(stream, codec)


def compressing(stream: Any, codec: str) -> Any:
    if codec == "xz":  # The usual dictionary of 8 MB takes 94 MB to write with, and gains nothing on numbers.
        return lzma.open(stream, "wb", filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 16}])
    if codec == "zstd":  # Arrow verifies a frame's checksum, but cannot write one.
        options: Any = {zstd.CompressionParameter.checksum_flag: 1, zstd.CompressionParameter.compression_level: 1}
        return zstd.open(stream, "wb", options=options)
    return pa.CompressedOutputStream(stream, codec)


class File:
    """An open stream of unpacked bytes. `suffix` is what remains of its name, such as ".csv" for "a.csv.gz".

    `path` is None unless the stream is simply a file on disk. `start` has the first few bytes, where the stream can
    show them and keep its place. `prefetched` has any bytes that were read from it in advance.
    """

    def __init__(self, name: str, suffix: str, stream: IO[bytes], path: Path | None = None) -> None:
        self.name = name
        self.suffix = suffix
        self.stream = stream
        self.path = path
        self.prefetched: IO[bytes] | None = None
        try:
            self.start = bytes(stream.peek(8)[:8]) if hasattr(stream, "peek") else b""
        except _UNPACKING_ERRORS as error:
            raise self.damaged(error) from error

    def damaged(self, error: Exception) -> InputError:
        return InputError(
            f"{self.name} is truncated, damaged or not what its name says ({error}); restore it or write it again"
        )

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except _UNPACKING_ERRORS as error:
            raise self.damaged(error) from error

    def blocks(self) -> Iterator[bytes]:
        if isinstance(self.stream, io.BufferedReader):
            # Room for a whole block would cost more than reading a small file does.
            size = os.fstat(self.stream.fileno()).st_size if self.path else 0
            wanted = size + 1 if 0 < size < BLOCK_BYTES else BLOCK_BYTES
            while len(block := self.stream.read(wanted)) == wanted:
                yield block
                wanted = BLOCK_BYTES
            yield block
            return
        with self.reporting_damage():
            for stream in filter(None, [self.prefetched, self.stream]):
                yield from iter(partial(stream.read, BLOCK_BYTES), b"")


def _unpack(name: str, path: PurePath, stream: IO[bytes], select: Select, depth: int = 0) -> Iterator[File]:
    on_disk = path if not depth and isinstance(path, Path) and stream.seekable() else None
    file = File(name, path.suffix.lower(), stream, on_disk)
    if depth > MAX_WRAPPERS:
        raise InputError(f"{name} lies over {MAX_WRAPPERS} archives deep; unpack it first")
    if file.suffix in CODECS:
        yield from _unpack(name, path.with_suffix(""), _decompressing(stream, CODECS[file.suffix]), select, depth + 1)
    elif file.suffix == ".zip":
        with file.reporting_damage(), zipfile.ZipFile(stream) as archive:
            members = sorted(member for member in archive.namelist() if not member.endswith("/"))
            for member in select([member for member in members if not any(map(is_hidden, PurePath(member).parts))]):
                try:
                    opened = archive.open(member)
                except RuntimeError as error:  # A password, or an unknown compression.
                    raise InputError(f"cannot read {member} in {name}; unzip it first ({error})") from None
                with opened:
                    yield from _unpack(f"{member} in {name}", PurePath(member), opened, select, depth + 1)
    else:
        yield file


def unpack(path: Path, select: Select = list) -> Generator[File, None, None]:
    """The file itself, or each file inside it whose name `select` keeps. "-" is standard input."""
    if str(path) == "-":
        yield File("standard input", "", sys.stdin.buffer)
    else:
        with open(path, "rb", io.DEFAULT_BUFFER_SIZE, opener=atomic.opener) as stream:
            yield from _unpack(str(path), path, stream, select)


class Prefetcher:
    """Decompresses the next files on other threads, since a single compressed file can use only one."""

    def __init__(self, pool: ThreadPool, select: Select) -> None:
        self._pool = pool
        self._select = select
        self._is_stopped = threading.Event()
        self._open: WeakSet[Generator[File, None, None]] = WeakSet()

    def _prefetched(self, path: Path) -> Generator[File, None, None]:
        """If the disk is full, the file is opened anew, and decompressed when its turn has come."""
        in_memory = _BLOCKS_IN_MEMORY * BLOCK_BYTES
        with suppress(OSError), tempfile.SpooledTemporaryFile(in_memory) as spill, closing(unpack(path)) as members:
            share = _MAX_OF_FREE_DISK * shutil.disk_usage(tempfile.gettempdir()).free / self._pool.threads
            file = next(members)
            for block in file.blocks():
                spill.write(block)
                if self._is_stopped.is_set() or spill.tell() >= min(share, _MAX_SPILLED_BYTES):
                    break
            spill.seek(0)
            file.prefetched = spill
            yield file
            return
        yield from unpack(path)

    def _unpack(self, job: tuple[Path, bool]) -> tuple[Path, Iterator[File]]:
        path, is_prefetched = job
        members = self._prefetched(path) if is_prefetched else unpack(path, self._select)
        self._open.add(members)
        return path, chain([next(members)], members) if is_prefetched else members

    def unpacked(self, paths: Iterable[Path]) -> Iterator[tuple[Path, Iterator[File]]]:
        """Each path, and what `unpack` gives for it. The first is read at once, so it would gain nothing."""
        jobs = ((path, k > 0 and _is_slow_to_unpack(path) and self._pool.threads > 1) for k, path in enumerate(paths))
        return self._pool.imap(self._unpack, jobs, 1, is_quick=lambda job: not job[1])

    def close(self) -> None:
        """End the pool's jobs, and close the files, which an error's traceback would otherwise keep open."""
        self._is_stopped.set()
        self._pool.close()
        for members in list(self._open):
            members.close()


def _is_slow_to_unpack(path: Path) -> bool:
    name = path.name.lower()
    is_compressed = name.endswith(tuple(CODECS)) and ".zip." not in name
    return is_compressed and path.is_file() and path.stat().st_size >= SMALL_BYTES // 4


def undecodable(name: str, line: int, error: UnicodeError, encoding: str, errors: str | None) -> InputError:
    """The bytes that could not be decoded began on `line`. `errors` is None for a caller that has no such option."""
    if isinstance(error, UnicodeDecodeError):
        line += len(error.object[: error.start + 1].splitlines()) - 1
    lenient = "; if only a few bytes are bad, pass errors='replace'" if errors else ""
    return InputError(
        f"{name}, line {line}: the text is not {encoding}; save it as UTF-8, or pass the encoding= that it has, "
        f"such as 'cp1252', 'cp1251', 'gb18030' or 'utf-16'{lenient}"
    )


def decode(name: str, blocks: Iterable[bytes], encoding: str | None = None, errors: str | None = None) -> Iterator[str]:
    """Blocks of text, with every kind of line ending as a line feed and without byte-order marks."""
    encoding = encoding or "utf-8"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors or "strict"), translate=True)
    line = 1
    try:
        for block in chain(filter(None, blocks), [b""]):
            text = decoder.decode(block, final=not block).replace("\ufeff", "")
            yield text
            line += text.count("\n")
    except UnicodeError as error:
        raise undecodable(name, line, error, encoding, errors) from None


class Block(NamedTuple):
    """Consecutive bytes, in parts that the thread which takes them will join."""

    parts: list[memoryview]
    is_first: bool
    is_last: bool

    def is_small(self) -> bool:
        return sum(map(len, self.parts)) < SMALL_BYTES


def recut(name: str, blocks: Iterable[bytes], last_cut: Callable[[bytes], int], what: str) -> Iterator[Block]:
    """The same bytes, cut only where `last_cut` finds a place in a block, or else gives 0. `what` has no such place."""
    held: list[memoryview] = []
    size = 0
    is_first = True
    previous = b""
    for block in filter(None, blocks):
        cut = last_cut(previous) if previous else 0
        if cut:
            yield Block([*held[:-1], held[-1][:cut]], is_first, False)
            held = [held[-1][cut:]]
            size = len(held[0])
            is_first = False
        held.append(memoryview(block))
        size += len(block)
        if size > MAX_ROW_CHARACTERS and not last_cut(block):
            check_length(name, size, what)
        previous = block
    yield Block(held, is_first, True)


def as_clean_utf8(block: Block, errors: str) -> Bytes:
    """What `decode` makes of whole characters of UTF-8, as bytes again. A large block that is valid needs no GIL."""
    if not block.is_small():
        parts = [np.frombuffer(part, np.uint8) for part in block.parts]
        text = np.concatenate(parts, out=recycled(sum(map(len, parts)), np.uint8))
        string = strings_of(text, np.array([0, len(text)], np.int64), copies=False)
        with suppress(pa.ArrowInvalid):
            string.validate(full=True)
            for old, new in _REPLACED:
                if (text == old.encode()[0]).any():
                    string = pc.replace_substring(string, old, new)
                    content, offsets = bytes_of(string)
                    text = content[: offsets[1]]
            return text
    decoded = b"".join(block.parts).decode("utf-8", errors)
    for old, new in _REPLACED:
        decoded = decoded.replace(old, new)
    return np.frombuffer(decoded.encode(), np.uint8)


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """The whole of a small file, such as a list of words."""
    opened = unpack(Path(path).expanduser())
    return "\n".join("".join(decode(file.name, file.blocks(), encoding)) for file in opened)


def check_length(name: str, size: int, what: str = "a line", remedy: str = "break it into several") -> None:
    """For text that must be held whole."""
    if size > MAX_ROW_CHARACTERS:
        raise InputError(f"{name} has {what} of over {MAX_ROW_CHARACTERS:,} characters; {remedy}")


def check_values(name: str, row: str, what: str = "a line", remedy: str = "break it into several") -> None:
    """For a row that is about to be parsed."""
    if len(row) > MAX_ROW_VALUES and sum(map(row.count, ",;\t|")) > MAX_ROW_VALUES:
        raise InputError(f"{name} has {what} of over {MAX_ROW_VALUES:,} values; {remedy}")


def whole_lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    """The same text, in blocks that end where a line does."""
    held = ""
    for block in blocks:
        end = block.rfind("\n") + 1
        if end:
            check_values(name, held)
            yield held + block[:end]
            held = ""
        held += block[end:]
        check_length(name, len(held))
    check_values(name, held)
    if held:
        yield held


def lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    """Each line, with its line feed."""
    return chain.from_iterable(map(io.StringIO, whole_lines(name, blocks)))


if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd
