"""Flags and counters that threads share. Whoever reads one also sees all that its writer did before."""

from typing import Any

import numpy as np
from numba import types

from .jit import Array
from .llvm import Emitter, primitive

_WIDTH = 16  # Flags lie 128 bytes apart, so that writing one takes no other from a core's cache.


def new_flags(count: int, value: int = 0) -> Array:
    """Flag k is flags[k, 0]."""
    return np.full((count + 2, _WIDTH), value, np.int64)[1:-1]


def _address(e: Emitter, flags: Any, index: Any) -> Any:
    return e.gep(flags.data, [e.mul(index, index.type(_WIDTH))])


@primitive(types.int64)
def read(e: Emitter, flags: Any, index: Any) -> Any:
    return e.load_atomic(_address(e, flags, index), "acquire", 8)


@primitive(types.void)
def write(e: Emitter, flags: Any, index: Any, value: Any) -> None:
    e.store_atomic(value, _address(e, flags, index), "release", 8)


@primitive(types.boolean)
def change(e: Emitter, flags: Any, index: Any, old: Any, new: Any) -> Any:
    """Set a flag to `new` if it is still `old`, and say whether it was. Of threads that try at once, one succeeds."""
    return e.extract_value(e.cmpxchg(_address(e, flags, index), old, new, "acq_rel", "acquire"), 1)


@primitive(types.int64)
def add(e: Emitter, flags: Any, index: Any, amount: Any) -> Any:
    """Add to a flag, and return what it was before."""
    return e.atomic_rmw("add", _address(e, flags, index), amount, "acq_rel")
