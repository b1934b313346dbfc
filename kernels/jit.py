"""How kernels are compiled, and kept on disk.

Numba's private interfaces are used here, and only to save time. Each is left out if Numba lacks it.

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
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import compiler, serialize
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.misc.appdirs import user_cache_dir
from numpy.typing import NDArray

from .llvm import WIDTH

_HERE = Path(__file__).parent
# A kernel holds copies of the functions that it calls, so a change to any file here outdates every entry.
_SOURCES = b"".join(path.read_bytes() for path in sorted(_HERE.glob("*.py")))
_MOST_BYTES = 200_000_000  # Many times what one release compiles for one machine.
_SUFFIXES = ".nbi", ".1.nbc"  # Of the two files that Numba writes for an entry.
_told: set[str] = set()
Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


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
    """Remove the least recently used files past `_MOST_BYTES`. Other releases and machines may share the folder."""
    files = []
    for path in folder.glob("*lanes-*.nb[ci]*"):
        with suppress(OSError):  # Another process may be evicting too.
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        total += size
        if total > _MOST_BYTES:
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


class _OnePassLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Numba optimises each function alone and then the whole module. The first pass only lengthens a first run."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self._codegen.target_data)


class _LinkedLibrary(_OnePassLibrary):
    """For a function that only kernels call. Each of those links it in and compiles it, so it needs no machine code."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _OnePassCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        with suppress(AttributeError, TypeError):
            kind = _LinkedLibrary if self.state.flags.no_cpython_wrapper else _OnePassLibrary
            library = kind(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
            library.enable_object_caching()
            self.state.library = library
        return super().define_pipelines()


# A child that was forked while another thread compiled would wait for ever for the compiler. So a fork waits instead.
with suppress(AttributeError):
    _lock = numba.core.compiler_lock.global_compiler_lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def _compiled(function: Callable[..., Any], nogil: bool = False, fastmath: Any = False, **hints: bool) -> Any:
    """`hints` are options that Numba does not document."""
    known = dir(getattr(getattr(numba.core, "cpu", None), "CPUTargetOptions", None))
    hints = {name: value for name, value in (hints | {"no_cfunc_wrapper": True}).items() if name in known}
    return numba.njit(
        function, nogil=nogil, fastmath=fastmath, error_model="numpy", pipeline_class=_OnePassCompiler, **hints
    )


def kernel(function: Function, allocates: bool = True, fastmath: Any = False) -> Function:
    """An entry point: compiled on first use, cached on disk, and run without the GIL."""
    compiled = _compiled(function, nogil=True, fastmath=fastmath, _nrt=allocates)
    with suppress(ImportError):
        from .jit import KernelCache

        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def in_place_kernel(function: Function) -> Function:
    """An entry point that makes no arrays. It compiles faster, and its views need no atomic reference counts."""
    return kernel(function, allocates=False)


def summing_kernel(function: Function) -> Function:
    """An in-place kernel that may add in any order, which lets LLVM spread its sums over vector registers."""
    return kernel(function, allocates=False, fastmath={"reassoc", "contract"})


def inner(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, which frees its array views from atomic reference counts."""
    return cast(Function, _compiled(function, no_cpython_wrapper=True, forceinline=True, _nrt=False))


def subroutine(function: Function) -> Function:
    """A long part of a kernel, which is compiled once however many places call it."""
    return cast(Function, _compiled(function, no_cpython_wrapper=True, _nrt=False))


def inlined(function: Function) -> Function:
    """A part that a kernel calls in one place. Numba pastes it there, and spares a first run compiling it alone too."""
    return cast(Function, numba.njit(function, inline="always"))


def bound(kernel: Any, first: tuple[Any, ...], examples: tuple[Any, ...]) -> Callable[..., Any]:
    """A kernel with its `first` arguments given, for calls of a few microseconds.

    Numba would take longer than that to find the arguments' types, so the others must have those of the `examples`.
    """
    return partial(kernel.compile(tuple(map(numba.typeof, first + examples))), *first)
