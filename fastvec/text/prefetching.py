"""Decompressing the next files on other threads, since a single compressed file can use only one."""

import io
import shutil
import tempfile
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any
from weakref import WeakSet

from .._base.parallel import ThreadPool
from . import files

_ENDINGS = tuple(files.CODECS)
_BLOCKS_IN_MEMORY = 4
_MOST_SPILLED_BYTES = 1 << 30  # Of one file. What comes after those is decompressed when its turn has come.
_MOST_OF_FREE_DISK = 0.1  # For all threads together.


class _Prefetched(io.RawIOBase):
    """A stream whose start has been read already, partly into a temporary file. Each read gives one block."""

    def __init__(self, file: files.File, most_spilled: float, is_stopped: threading.Event) -> None:
        self._start = file.start()
        self._spill: IO[bytes] | None = None
        self._sizes: list[int] = []
        rest = file.blocks()
        first = list(islice(rest, _BLOCKS_IN_MEMORY))
        last = []
        for block in rest:
            if is_stopped.is_set() or sum(self._sizes) >= most_spilled or not self._has_spilled(block):
                last = [block]
                break
        self._blocks = chain(first, self._spilled(), last, rest)

    def _has_spilled(self, block: bytes) -> bool:
        """A full disk only ends the prefetching."""
        with suppress(OSError):
            self._spill = self._spill or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            if self._spill.write(block) == len(block):
                self._sizes.append(len(block))
                return True
        return False

    def _spilled(self) -> Iterator[bytes]:
        if self._spill and self._sizes:
            self._spill.seek(0)
            yield from map(self._spill.read, self._sizes)

    def read(self, size: int = -1, /) -> bytes:
        return next(self._blocks, b"")

    def peek(self, size: int) -> bytes:
        return self._start

    def close(self) -> None:
        if self._spill:
            self._spill.close()
        super().close()


def _is_quick(path: Path) -> bool:
    if path.name.lower().endswith(_ENDINGS) and files.ending(path) != ".zip":
        with suppress(OSError):
            return not path.is_file() or path.stat().st_size < files.SMALL_BYTES // 4
    return True


class Prefetcher:
    def __init__(self, pool: ThreadPool, select: files.Select) -> None:
        self._pool = pool
        self._select = select
        self._is_stopped = threading.Event()
        self._open: WeakSet[Generator[files.File, None, None] | _Prefetched] = WeakSet()

    def _unpack(self, path: Path) -> tuple[Path, Iterator[files.File]]:
        members = files.unpack(path, self._select)
        self._open.add(members)
        return path, members

    def _prefetch(self, path: Path) -> tuple[Path, Iterator[files.File]]:
        _, members = self._unpack(path)
        if _is_quick(path):
            return path, members
        share = _MOST_OF_FREE_DISK * shutil.disk_usage(tempfile.gettempdir()).free / self._pool.threads
        file = next(members)
        stream: Any = _Prefetched(file, min(share, _MOST_SPILLED_BYTES), self._is_stopped)
        self._open.add(stream)
        return path, chain([files.File(file.name, file.suffix, stream)], members)

    def unpacked(self, paths: Iterable[Path]) -> Iterator[tuple[Path, Iterator[files.File]]]:
        """Each path, and what `files.unpack` gives for it. The first is read at once, so it would gain nothing."""
        rest = iter(paths)
        yield from map(self._unpack, rest if self._pool.threads == 1 else islice(rest, 1))
        yield from self._pool.imap(self._prefetch, rest, 1, _is_quick)

    def close(self) -> None:
        """End the pool's jobs, and close the files, which an error's traceback would otherwise keep open."""
        self._is_stopped.set()
        self._pool.close()
        for opened in list(self._open):
            opened.close()
