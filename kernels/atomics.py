"""Flags that threads share, in arrays of int64. Whoever reads a flag also sees all that its writer did before."""

from typing import Any

from numba import types

from .llvm import Emitter, primitive


@primitive(types.int64)
def read(e: Emitter, flags: Any, index: Any) -> Any:
    return e.load_atomic(e.gep(flags.data, [index]), "acquire", 8)


@primitive(types.void)
def write(e: Emitter, flags: Any, index: Any, value: Any) -> None:
    e.store_atomic(value, e.gep(flags.data, [index]), "release", 8)


@primitive(types.boolean)
def change(e: Emitter, flags: Any, index: Any, old: Any, new: Any) -> Any:
    """Set a flag to `new` if it is still `old`, and say whether it was. Of threads that try at once, one succeeds."""
    return e.extract_value(e.cmpxchg(e.gep(flags.data, [index]), old, new, "acq_rel", "acquire"), 1)
