"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

from .cache import KernelCache

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, allocates: bool = True) -> Function:
    """An entry point: compiled on first use, cached on disk, and run without the GIL."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates)
    compiled._cache = KernelCache(function)  # noqa: SLF001
    return cast(Function, compiled)


def in_place_kernel(function: Function) -> Function:
    """An entry point that makes no arrays. It compiles faster, and its views need no atomic reference counts."""
    return kernel(function, allocates=False)


def inner(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, which frees its array views from atomic reference counts."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(function, error_model="numpy", **options))
