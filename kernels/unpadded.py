"""Vector instructions between a row and a `source` that is not padded, such as a row of another library's matrix."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .llvm import INT, SLICE, WIDTH, Emitter, primitive


def _registers(e: Emitter, source: Any) -> Iterator[tuple[Any, Any]]:
    """Emit the caller's code for a column and its register: in a loop over the whole ones, and again for the rest."""
    length = source.nitems
    whole = e.and_(length, length.type(-WIDTH))
    with e.if_then(e.icmp_signed(">", whole, length.type(0))), e.loop(whole, WIDTH) as column:
        yield column, e.read(source, column)
    with e.if_then(e.icmp_signed("<", whole, length)):  # A masked load touches no memory past the end.
        left = e.splat(e.trunc(e.sub(length, whole), INT), WIDTH)
        mask = e.icmp_signed("<", ir.Constant(left.type, list(range(WIDTH))), left)
        arguments = e.address(source, whole, SLICE), INT(4), mask, ir.Constant(SLICE, None)
        signature = ir.FunctionType(SLICE, [each.type for each in arguments])
        load = cgutils.get_or_insert_function(e.module, signature, f"llvm.masked.load.v{WIDTH}f32.p0")
        yield whole, e.call(load, arguments)


@primitive(types.float32)
def dot(e: Emitter, row: Any, source: Any) -> Any:
    products = e.zeroed()
    for column, part in _registers(e, source):
        e.accumulate(products, e.read(row, column), part)
    return e.extract_element(e.fold(e.load(products), 1), INT(0))


@primitive(types.void)
def add_scaled(e: Emitter, result: Any, row: Any, factor: Any, source: Any) -> None:
    """result = row + factor * source"""
    for column, part in _registers(e, source):
        e.write(result, column, e.llvm("fmuladd", e.splat(factor, WIDTH), part, e.read(row, column)))


@primitive(types.void)
def prefetch(e: Emitter, source: Any) -> None:
    """Start fetching it, to be read. It may begin anywhere in a cache line of 16 numbers."""
    with e.loop(e.add(source.nitems, source.nitems.type(15)), 16) as column:
        e.prefetch(source, column, for_writing=False)
