"""Paths that one process owns: drafts, checkpoints and temporary folders.

A process owns a path by holding the system's lock on a hidden file beside it. The system drops the lock when the
process ends, however it ends, so a lock file that nobody holds marks what a killed run left behind.
"""

import errno
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SUFFIX = ".fastvec-lock"

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


class _Claim:
    """A lock on a path. Making one raises BlockingIOError if another holds it.

    It is not `enforced` on a file system without locks.
    """

    def __init__(self, path: Path) -> None:
        self._file, self._process = path.with_name(f".{path.name}{_SUFFIX}"), os.getpid()
        self.enforced = True
        while True:
            self._descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o666)
            try:
                _lock(self._descriptor)
            except OSError as error:
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    os.close(self._descriptor)
                    raise BlockingIOError(
                        f"{path} is in use by another run; wait for that run to end, or use another path"
                    ) from None
                self.enforced = False
                return
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(self._descriptor), self._file.stat()):
                    return
            os.close(self._descriptor)  # The last owner removed the file after we had opened it.

    @property
    def inherited(self) -> bool:
        """A forked child has a copy of its parent's claims, and must leave the parent's files alone."""
        return os.getpid() != self._process

    def release(self, keep_file: bool = False) -> None:
        # POSIX needs the file removed while it is locked. Windows removes it only once nobody has it open.
        if sys.platform == "win32":
            os.close(self._descriptor)
        if not keep_file and not self.inherited:
            with suppress(OSError):
                self._file.unlink()
        if sys.platform != "win32":
            os.close(self._descriptor)


@contextmanager
def owning(path: str | os.PathLike[str]) -> Iterator[None]:
    """Keep `path`, which need not exist, from any other process or thread that asks: it gets BlockingIOError."""
    claim = _Claim(Path(path).expanduser().resolve())
    try:
        yield
    finally:
        claim.release()


def _discard(path: Path, claim: _Claim) -> None:
    """Remove a file or folder. If that fails, as on Windows while it is mapped, a later sweep tries again."""
    if not claim.inherited:
        shutil.rmtree(path, ignore_errors=True)
        with suppress(OSError):
            path.unlink()
    claim.release(keep_file=os.path.lexists(path))


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Own a new path, and remove whatever stands there when the block ends."""
    claim = None
    while not claim:
        with suppress(BlockingIOError):  # Another run's sweep met the new lock file before we had locked it.
            claim = _Claim(path)
    try:
        yield path
    finally:
        _discard(path, claim)


def sweep(folder: Path, pattern: str) -> None:
    """Remove the `temporary` paths that match a pattern and whose owners were killed."""
    for file in folder.glob(f".{pattern}{_SUFFIX}"):
        with suppress(OSError):  # The path has a live owner, or it is another user's.
            claim = _Claim(path := file.with_name(file.name[1:].removesuffix(_SUFFIX)))
            if claim.enforced:
                _discard(path, claim)
            else:
                claim.release(keep_file=True)


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A private folder for as long as the block lasts. Those of killed runs are removed first."""
    root = Path(tempfile.gettempdir())
    sweep(root, "fastvec-" + "[0-9a-f]" * 16)
    with temporary(root / f"fastvec-{secrets.token_hex(8)}") as folder:
        folder.mkdir(0o700)
        yield folder
