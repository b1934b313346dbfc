"""Files that a crash or another process cannot spoil: atomic writes, locks, and temporary folders.

A process owns a path by holding the system's lock on a hidden file beside it. The system drops the lock when the
process ends, however it ends, so a lock file that nobody holds marks what a killed run left behind.
"""

import errno
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from . import sharing

_SUFFIX = ".fastvec-lock"

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


PathLike: TypeAlias = str | os.PathLike[str]

_TAG = "[0-9a-f]" * 8  # The random part of a draft's name, as a pattern.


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
def _temporary(path: Path) -> Iterator[Path]:
    """Own a new path, and remove whatever stands there when the block ends."""
    claim = None
    while not claim:
        with suppress(BlockingIOError):  # Another run's sweep met the new lock file before we had locked it.
            claim = _Claim(path)
    try:
        yield path
    finally:
        _discard(path, claim)


def _sweep(folder: Path, pattern: str) -> None:
    """Remove the `_temporary` paths that match a pattern and whose owners were killed."""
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
    _sweep(root, "fastvec-" + "[0-9a-f]" * 16)
    with _temporary(root / f"fastvec-{secrets.token_hex(8)}") as folder:
        folder.mkdir(0o700)
        yield folder


def check_destination(path: PathLike) -> Path:
    """The real path of a file that can be written. Call it before long work."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is a folder or a device; give a file's name")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror}; choose a writable folder that exists") from None
    return target


def refuse_overwriting(destination: PathLike | None, inputs: Iterable[PathLike]) -> None:
    """Raise if a call would write over a file that it reads, under whatever name."""
    if destination is not None and (target := Path(destination).expanduser()).exists():
        for path in inputs:
            with suppress(OSError):
                if target.samefile(Path(path).expanduser()):
                    raise ValueError(f"{destination} is also an input; write under another name")


def remove_abandoned_drafts(target: Path) -> None:
    """Clear a file's folder of the drafts that killed runs left there."""
    _sweep(target.parent, f".*.{_TAG}.part")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block ends well."""
    target, tag = check_destination(path), secrets.token_hex(4)
    remove_abandoned_drafts(target)
    # A long name is cut, to leave room for the additions within the 255 bytes that a name may have.
    with _temporary(target.with_name(f".{target.name[:50]}.{tag}.part")) as draft:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        try:
            sharing.replace(draft, target)
        except PermissionError as error:
            kept = draft.rename(target.with_name(f"{tag}-{target.name[-50:]}"))
            raise PermissionError(
                f"cannot replace {path}, which is protected, open or mapped; the new file is whole and is kept as "
                f"{kept}. Close whatever uses the old file, then rename the new one"
            ) from error
