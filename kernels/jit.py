"""How kernels are compiled and cached."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Numba checks only the file that defines a function, so a kernel would outlive a change to one that it inlines.
# A digest of every kernel file goes into the name of each cache entry instead.
SOURCE_DIGEST = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """An entry point: compiled on first use, cached on disk, and run without the GIL."""
    function.__qualname__ += f"_{SOURCE_DIGEST:08x}"
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=True)
    try:
        compiled.enable_caching()
    except RuntimeError:
        logging.getLogger("fastvec").info("No cache folder is writable; set NUMBA_CACHE_DIR to compile only once")
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, which frees its array views from atomic reference counts."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", **options))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause when a kernel is not in the cache."""

    def on_start(self, compilation: Any) -> None:
        function = compilation.data["dispatcher"].py_func
        if function.__qualname__.endswith(f"_{SOURCE_DIGEST:08x}"):
            logging.getLogger("fastvec.kernels").info("Compiling %s for this CPU (first use only)", function.__name__)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
