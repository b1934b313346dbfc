"""Decompressing the next files on other threads, since a single compressed file can use only one."""

import io
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from .._base.parallel import ThreadPool
from . import files

_ENDINGS = tuple(files.CODECS)
_BLOCKS_IN_MEMORY = 4
_BLOCKS_ON_DISK = 256  # What comes after those is decompressed when its turn has come.


class _Prefetched(io.RawIOBase):
    """A stream whose start has been read already. Each read gives one block."""

    def __init__(self, file: files.File, is_stopped: threading.Event) -> None:
        self._start = file.start()
        rest = file.blocks()
        first: list[bytes] = []
        self._spill: IO[bytes] | None = None
        for number, block in enumerate(rest, 1):
            if number <= _BLOCKS_IN_MEMORY:
                first.append(block)
            else:
                self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
                self._spill.write(block)
            if number == _BLOCKS_IN_MEMORY + _BLOCKS_ON_DISK or is_stopped.is_set():
                break
        self._blocks = chain(first, self._spilled(), rest)

    def _spilled(self) -> Iterator[bytes]:
        if self._spill:
            self._spill.seek(0)
            yield from iter(partial(self._spill.read, files.BLOCK_BYTES), b"")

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


def unpacked(
    paths: Iterable[Path], select: files.Select, pool: ThreadPool, is_stopped: threading.Event
) -> Iterator[tuple[Path, Iterator[files.File]]]:
    """Each path, and what `files.unpack` gives for it. Setting `is_stopped` makes the threads' jobs end soon."""

    def prefetch(path: Path) -> tuple[Path, Iterator[files.File]]:
        members = files.unpack(path, select)
        if _is_quick(path):
            return path, members
        file = next(members)
        stream: Any = _Prefetched(file, is_stopped)
        return path, chain([files.File(file.name, file.suffix, stream)], members)

    rest = iter(paths)
    for first in rest:  # It is read at once, so it gains nothing.
        yield first, files.unpack(first, select)
        if pool.threads > 1:
            yield from pool.imap(prefetch, rest, 1, _is_quick)
