"""Files that processes share: opening and replacing them, and the paths that one of them owns.

A process owns a path by holding the system's lock on a hidden file beside it. The system drops the lock when the
process ends, however it ends, so a lock file that nobody holds marks what a killed run left behind.
"""

import errno
import mmap
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SUFFIX = ".fastvec-lock"

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _GENERIC_READ = 0x80000000
    _GENERIC_WRITE = 0x40000000
    _SHARE_READ_WRITE_DELETE = 7
    _OPEN_EXISTING = 3
    _PATIENCE_SECONDS = 2.0

    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.restype = wintypes.HANDLE
    _create_file.argtypes = [
        wintypes.LPCWSTR,
        wintypes.DWORD,
        wintypes.DWORD,
        wintypes.LPVOID,
        wintypes.DWORD,
        wintypes.DWORD,
        wintypes.HANDLE,
    ]

    def opener(path: str | os.PathLike[str], flags: int) -> int:
        """For `open`, on a file that exists. Unlike Python's own opener, it lets the file be renamed meanwhile."""
        access = _GENERIC_WRITE if flags & os.O_WRONLY else _GENERIC_READ
        handle = _create_file(os.fspath(path), access, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            raise OSError(error.errno, os.strerror(error.errno or 0), os.fspath(path))
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)

    def _replace_mapped(draft: Path, target: Path) -> None:
        """A mapped file can be renamed, but not replaced. O_TEMPORARY deletes it when its last user has gone."""
        old = target.rename(target.with_name(f".{secrets.token_hex(4)}.fastvec-old"))
        try:
            draft.replace(target)
        except BaseException:
            old.replace(target)
            raise
        with suppress(OSError):
            old.chmod(0o666)
            os.close(os.open(old, os.O_RDONLY | os.O_TEMPORARY))

    def replace(draft: Path, target: Path) -> None:
        """Virus scanners and other writers hold a file for a moment, so a refusal is tried again."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(PermissionError):
                draft.replace(target)
                return
            with suppress(PermissionError, FileNotFoundError):
                _replace_mapped(draft, target)
                return
            time.sleep(0.02)
        draft.replace(target)

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    opener = os.open
    replace = os.replace

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def mapped(path: Path) -> mmap.mmap:
    """A read-only map of a file, which can still be replaced by another."""
    with open(path, "rb", opener=opener) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class _Claim:
    """A lock on a path. Making one raises BlockingIOError if another holds it.

    It is not `enforced` on a file system without locks.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.with_name(f".{path.name}{_SUFFIX}")
        self._process = os.getpid()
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
            path = file.with_name(file.name[1:].removesuffix(_SUFFIX))
            claim = _Claim(path)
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
