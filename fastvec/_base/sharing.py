"""Opening and replacing files that others have open or mapped, which Windows allows only on request."""

import mmap
import os
import secrets
import sys
import time
from contextlib import suppress
from pathlib import Path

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

else:
    opener = os.open
    replace = os.replace


def mapped(path: Path) -> mmap.mmap:
    """A read-only map of a file, which can still be replaced by another."""
    with open(path, "rb", opener=opener) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
