"""Compiled kernels on disk. Whatever state the cache is in, the worst that it costs is a compilation.

Numba's own cache fails on a damaged file and ignores a read-only folder. It also numbers a function's entries in one
shared index, where two machines that compile at once can take the same number and then load each other's code.
"""

import hashlib
import logging
import os
import pickle
import sys
import sysconfig
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import compiler, serialize
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.misc.appdirs import user_cache_dir

from .llvm import WIDTH

_HERE = Path(__file__).parent
# A kernel holds copies of the functions that it calls, so a change to any file here outdates every entry.
_SOURCES = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))
_MAX_BYTES = 200_000_000  # Many times what one release compiles for one machine.
_SUFFIXES = ".nbi", ".1.nbc"  # Of the two files that Numba writes for an entry.
_told: set[str] = set()


def _tell_once(notice: str) -> None:
    logger = logging.getLogger("fastvec.kernels")
    if notice not in _told and logger.isEnabledFor(logging.INFO) and logger.hasHandlers():
        _told.add(notice)
        logger.info(notice)


def _folder() -> Path:
    """Never the package's own, where entries would outlive `pip uninstall`."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR, "fastvec")
    folder = Path(user_cache_dir("numba", appauthor=False), "fastvec")
    if not folder.is_absolute():  # Entries are pickles, so they must not come from whatever the working folder is.
        raise FileNotFoundError("this user has no home folder")
    return folder


def _runtime() -> tuple[object, ...]:
    """What compiled code is bound to, besides the CPU. The suffix names the ABI, such as a free-threaded build's."""
    abi = sysconfig.get_config_var("EXT_SUFFIX")
    return abi, sys.hexversion, numba.__version__, llvmlite.__version__, np.__version__


def _identity(value: object) -> object:
    """A captured function is known by its name, since its `repr` holds an address."""
    return (value.__module__, value.__qualname__) if hasattr(value, "__qualname__") else value


def _evict(folder: Path) -> None:
    """Remove the least recently used files past `_MAX_BYTES`. Other releases and machines may share the folder."""
    files = []
    for path in folder.glob("*lanes-*.nb[ci]*"):
        with suppress(OSError):  # Another process may be evicting too.
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > _MAX_BYTES:
            with suppress(OSError):
                path.unlink()


class KernelCache(NullCache):  # type: ignore[misc]
    """Each entry has files of its own, named after all that its machine code depends on, and a checksum."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _name(self, signature: Any, codegen: Any) -> str:
        function = self._function
        captured = [_identity(cell.cell_contents) for cell in function.__closure__ or ()]
        digest = hashlib.sha256(_SOURCES + Path(function.__code__.co_filename).read_bytes())
        identity = function.__module__, function.__qualname__, captured, signature
        digest.update(repr((identity, codegen.magic_tuple(), _runtime())).encode())
        return f"{function.__name__}-{WIDTH}lanes-{digest.hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # A missing or damaged entry can raise nearly anything as it is unpickled.
            context.refresh()
            folder = _folder()
            name = self._name(signature, context.codegen())
            checksum, content = IndexDataCacheFile(folder, name, None).load(name)
            if zlib.crc32(content) == checksum:
                with suppress(OSError):  # Mark the entry as used, unless the folder is read-only.
                    for suffix in _SUFFIXES:
                        os.utime(folder / (name + suffix))
                return compiler.CompileResult._rebuild(context, *pickle.loads(content))
        _tell_once("Compiling for this CPU; this takes some seconds, on first use only")
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            if compiled.library.has_dynamic_globals:  # Its code holds addresses that only this process has.
                return
            content = serialize.dumps(compiled._reduce())
            name = self._name(signature, compiled.codegen)
            folder = _folder()
            folder.mkdir(parents=True, exist_ok=True)
            _evict(folder)
            entry = IndexDataCacheFile(folder, name, None)
            entry.flush()  # Saving reads the index first, and it may be damaged.
            entry.save(name, (zlib.crc32(content), content))
        except (OSError, AttributeError, TypeError):  # The last two mean that Numba's internals have changed.
            _tell_once("The compiled code cannot be kept for the next run; set NUMBA_CACHE_DIR to a writable folder")
