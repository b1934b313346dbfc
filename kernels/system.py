"""What a kernel asks of the operating system, and of memory that it knows only by address."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .llvm import INT, Emitter, primitive

_BYTES = ir.IntType(8).as_pointer()
_PAUSE_MICROSECONDS = 20


def _call(e: Emitter, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return e.call(cgutils.get_or_insert_function(e.module, signature, name), arguments)


@primitive(types.void)
def pause(e: Emitter) -> None:
    """Give up the core for a moment. The thread that this one waits for may need it."""
    if sys.platform == "win32":  # Its shortest sleep is a millisecond or more.
        _call(e, "SwitchToThread", INT)
    else:
        _call(e, "usleep", INT, INT(_PAUSE_MICROSECONDS))


@primitive(types.boolean)
def read(e: Emitter, descriptor: Any, address: Any, array: Any) -> Any:
    """Fill an array from that offset in a file, or from memory if the descriptor is -1. Returns whether it could."""
    size = e.mul(array.nitems, array.itemsize)
    target = e.bitcast(array.data, _BYTES)
    count = e.variable(size)
    with e.if_else(e.icmp_signed("<", descriptor, descriptor.type(0))) as (from_memory, from_file):
        with from_memory:
            cgutils.raw_memcpy(e.builder, target, e.inttoptr(address, _BYTES), size, 1)
        with from_file:
            if sys.platform != "win32":  # Windows has no `pread`, and is never given a descriptor.
                e.store(_call(e, "pread", size.type, e.trunc(descriptor, INT), target, size, address), count)
    return e.icmp_signed("==", e.load(count), size)


@intrinsic  # type: ignore[untyped-decorator]
def array_at(_: Any, address: Any, length: Any, dtype: Any) -> Any:
    """Whoever gave the address keeps that memory alive."""
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        size = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(types.int64, types.intp, dtype), generate
