"""How kernels are compiled.

Numba's private interfaces are used here and in `cache`, and only to save time. Each is left out if Numba lacks it.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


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
        from .cache import KernelCache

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
