"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import compiler
from numpy.typing import NDArray

from .cache import KernelCache

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    """Numba optimises each function alone and then the whole module. The first pass only lengthens a first run."""

    def define_pipelines(self) -> Any:
        codegen = self.state.targetctx.codegen()
        library = self.state.library = codegen.create_library(self.state.func_id.func_qualname)
        library.enable_object_caching()
        library._optimize_functions = lambda module: setattr(module, "data_layout", str(codegen.target_data))  # noqa: SLF001
        return super().define_pipelines()


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Compiler}


def kernel(function: Function, allocates: bool = True) -> Function:
    """An entry point: compiled on first use, cached on disk, and run without the GIL."""
    compiled = numba.njit(function, nogil=True, _nrt=allocates, **_OPTIONS)
    compiled._cache = KernelCache(function)  # noqa: SLF001
    return cast(Function, compiled)


def in_place_kernel(function: Function) -> Function:
    """An entry point that makes no arrays. It compiles faster, and its views need no atomic reference counts."""
    return kernel(function, allocates=False)


def inner(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, which frees its array views from atomic reference counts."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS))


def inlined(function: Function) -> Function:
    """A part that a kernel calls in one place. Numba pastes it there, and spares a first run compiling it alone too."""
    return cast(Function, numba.njit(function, inline="always"))
