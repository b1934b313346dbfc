"""Explicit vector instructions. LLVM's details stay here and in `llvm`, so that kernels read like their formulas.

There are two shapes. A *row* is a float32 array whose length is a multiple of `WIDTH`. A *group* is `GROUP`
numbers in one register, one for each of the rows that are being worked on together. Rows are walked by a
loop, so one compilation serves every `dim`.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .llvm import FLOATS, GROUP, INT, INTS, SLICE, WIDTH, Emitter, constant, group_type, primitive

# Whole numbers. Numba compiles its own `min` and `max` anew for each set of types, which a first run must wait for.


@primitive(types.intp)
def imin(e: Emitter, *numbers: Any) -> Any:
    return reduce(lambda x, y: e.select(e.icmp_signed("<", y, x), y, x), numbers)


@primitive(types.intp)
def imax(e: Emitter, *numbers: Any) -> Any:
    return reduce(lambda x, y: e.select(e.icmp_signed(">", y, x), y, x), numbers)


@primitive(types.intp)
def integer(e: Emitter, number: Any) -> Any:
    """A counter starts at `integer(0)`, since Numba would compile its callees a second time for the literal 0."""
    return number


@primitive(types.int64)
def trailing_zeros(e: Emitter, bits: Any) -> Any:
    """Of 64 bits, so 64 if none is set."""
    return e.cttz(bits, ir.IntType(1)(0))


# Groups


@primitive(group_type)
def load(e: Emitter, array: Any, first: Any) -> Any:
    """array[first : first + GROUP]"""
    return e.read(array, first, FLOATS)


@primitive(types.void)
def store(e: Emitter, array: Any, first: Any, group: Any) -> None:
    """array[first : first + GROUP] = group"""
    e.write(array, first, group)


@primitive(group_type)
def split(e: Emitter, count: Any, head: Any, tail: Any) -> Any:
    """`head` in the first `count` lanes and `tail` in the rest."""
    leading = e.icmp_signed("<", ir.Constant(INTS, list(range(GROUP))), e.splat(e.trunc(count, INT), GROUP))
    return e.select(leading, e.splat(head, GROUP), e.splat(tail, GROUP))


@primitive(types.float32)
def total(e: Emitter, group: Any) -> Any:
    return e.extract_element(e.fold(group, 1), INT(0))


# Lane by lane, on a register of any size


@primitive()
def maximum(e: Emitter, x: Any, y: Any) -> Any:
    """The larger of each pair. A NaN in x stays."""
    x, y = e.alike(x, y)
    return e.select(e.fcmp_ordered(">", y, x), y, x)


@primitive()
def exp_neg_abs(e: Emitter, x: Any) -> Any:
    """exp(-|x|) within 1e-5, as 2**whole * 2**fraction. It stops at 2**-40, well clear of slow subnormals."""
    power = e.fmul(e.llvm("fabs", x), constant(-1.44269504, x))
    power = e.select(e.fcmp_ordered(">", power, constant(-40, x)), power, constant(-40, x))
    whole = e.floor(power)
    fraction = e.polynomial(e.fsub(power, whole), [0.01342661, 0.05224248, 0.24128021, 0.69304485, 1.0])
    exponent = e.fptosi(whole, ir.VectorType(INT, x.type.count))
    return e.bitcast(e.add(e.bitcast(fraction, exponent.type), e.shl(exponent, constant(23, exponent))), x.type)


@primitive()
def exp(e: Emitter, x: Any) -> Any:
    """exp(x) within 0.02%, as 2**whole * 2**fraction. It stays between 2**-40 and 2**40."""
    power = e.fmul(x, constant(1.44269504, x))
    power = e.select(e.fcmp_ordered(">", constant(-40, x), power), constant(-40, x), power)
    power = e.select(e.fcmp_ordered("<", constant(40, x), power), constant(40, x), power)
    # Adding 1.5 * 2**23 rounds a number, and leaves the result in its lowest bits.
    shifted = e.fadd(power, constant(1.5 * 2**23, x))
    fraction = e.fsub(power, e.fsub(shifted, constant(1.5 * 2**23, x)))
    integers = ir.VectorType(INT, x.type.count)
    whole = e.bitcast(shifted, integers)
    result = e.bitcast(e.polynomial(fraction, [0.05500893, 0.24221097, 0.69328293, 1.0]), integers)
    return e.bitcast(e.add(result, e.shl(whole, constant(23, whole))), x.type)


@primitive()
def with_sign(e: Emitter, x: Any, sign: Any) -> Any:
    """x, negated in the lanes where `sign` is negative."""
    integers = ir.VectorType(INT, x.type.count)
    bits = e.bitcast(sign, integers)
    return e.bitcast(e.xor(e.bitcast(x, integers), e.and_(bits, constant(-(2**31), bits))), x.type)


@primitive()
def log1p(e: Emitter, x: Any) -> Any:
    """ln(1 + x) within 2e-5, for x from 0 to 1."""
    return e.fmul(x, e.polynomial(x, [0.03215845, -0.13606275, 0.28947478, -0.49190896, 0.99949556]))


@primitive()
def sqrt(e: Emitter, x: Any) -> Any:
    return e.llvm("sqrt", x)


@primitive()
def by_sign(e: Emitter, x: Any, negative: Any, otherwise: Any) -> Any:
    """`negative` in the lanes where x < 0, and `otherwise` in the rest."""
    return e.select(e.fcmp_ordered("<", x, constant(0, x)), *e.alike(x, negative, otherwise)[1:])


# Rows


@primitive(types.void)
def prefetch(e: Emitter, row: Any) -> None:
    """Start fetching a row that will soon be read. Other cores keep their copies of it."""
    with e.columns(row, step=16) as column:
        e.prefetch(row, column, for_writing=False)


@primitive(types.void)
def prefetch_to_write(e: Emitter, row: Any) -> None:
    with e.columns(row, step=16) as column:
        e.prefetch(row, column, for_writing=True)


@primitive(types.void)
def prefetch_item(e: Emitter, array: Any, index: Any) -> None:
    """Start fetching array[index], which may lie out of bounds."""
    e.prefetch(array, index, for_writing=False)


@primitive(types.void)
def scale(e: Emitter, result: Any, factor: Any, x: Any) -> None:
    """result = factor * x"""
    with e.columns(x) as column:
        e.write(result, column, e.fmul(e.splat(factor, WIDTH), e.read(x, column)))


@primitive(types.float32)
def dot(e: Emitter, x: Any, y: Any) -> Any:
    products = e.zeroed()
    with e.columns(x) as column:
        e.accumulate(products, e.read(x, column), e.read(y, column))
    return e.extract_element(e.fold(e.load(products), 1), INT(0))


@primitive(types.void)
def add_scaled(e: Emitter, result: Any, x: Any, factor: Any, y: Any) -> None:
    """result = x + factor * y"""
    with e.columns(x) as column:
        e.write(result, column, e.llvm("fmuladd", e.splat(factor, WIDTH), e.read(y, column), e.read(x, column)))


# Groups of rows: table[ids[first : first + count]]. A count over GROUP means GROUP, and an odd one is rounded up.


@primitive(group_type)
def gather(e: Emitter, table: Any, ids: Any, column: Any) -> Any:
    """table[ids[:GROUP], column]"""
    group = ir.Constant(FLOATS, None)
    for lane, row in enumerate(e.rows(table, ids, column.type(0))):
        group = e.insert_element(group, e.read(row, column, ir.FloatType()), INT(lane))
    return group


@primitive(types.void)
def collect(e: Emitter, table: Any, ids: Any, steps: Any, first: Any, count: Any, base: Any, result: Any) -> None:
    """result = base + sum(step * row)"""
    for size in e.cases(count):
        rows = list(zip(e.rows(table, ids, first, size), e.factors(steps, first, size), strict=True))
        with e.columns(base) as column:
            total = e.read(base, column)
            for row, step in rows:
                total = e.llvm("fmuladd", step, e.read(row, column), total)
            e.write(result, column, total)


# Two jobs in one pass over a group of rows, for steps that wait on memory. The rows are table[ids[:count]], with an odd
# count rounded up.


@primitive(group_type)
def dots_and_prefetch(e: Emitter, table: Any, ids: Any, count: Any, x: Any, next_ids: Any) -> Any:
    """rows @ x. Meanwhile it fetches table[next_ids[:GROUP]], up to one column past the length of x."""
    zero = count.type(0)
    products = e.accumulators(GROUP, operands=2)
    for size in e.cases(count):
        rows = e.rows(table, ids, zero, size)
        next_rows = e.rows(table, next_ids, zero)
        with e.columns(x) as column:
            part = e.read(x, column)
            for row, product in zip(rows, products, strict=False):
                e.accumulate(product, part, e.read(row, column))
            for row in next_rows:
                e.prefetch(row, column, for_writing=True)
        for row in next_rows:
            e.prefetch(row, x.nitems, for_writing=True)
    return e.totals([e.fold(e.accumulated(product), GROUP) for product in products])


@primitive(types.void)
def exchange(e: Emitter, table: Any, ids: Any, count: Any, x: Any, x_steps: Any, row_steps: Any) -> None:
    """x += sum(x_step * row) and each row += row_step * x, both from the old values."""
    zero = count.type(0)
    for size in e.cases(count):
        steps = e.factors(x_steps, zero, size), e.factors(row_steps, zero, size)
        rows = list(zip(e.rows(table, ids, zero, size), *steps, strict=True))
        with e.columns(x) as column:
            total = part = e.read(x, column)
            for row, x_step, row_step in rows:
                old = e.read(row, column)
                total = e.llvm("fmuladd", x_step, old, total)
                e.write(row, column, e.llvm("fmuladd", row_step, part, old))
            e.write(x, column, total)


# Between a row and a `source` that is not padded, such as a row of another library's matrix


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
def dot_unpadded(e: Emitter, row: Any, source: Any) -> Any:
    products = e.zeroed()
    for column, part in _registers(e, source):
        e.accumulate(products, e.read(row, column), part)
    return e.extract_element(e.fold(e.load(products), 1), INT(0))


@primitive(types.void)
def add_unpadded(e: Emitter, result: Any, row: Any, factor: Any, source: Any) -> None:
    """result = row + factor * source"""
    for column, part in _registers(e, source):
        e.write(result, column, e.llvm("fmuladd", e.splat(factor, WIDTH), part, e.read(row, column)))


@primitive(types.void)
def prefetch_unpadded(e: Emitter, source: Any) -> None:
    """Start fetching it, to be read. It may begin anywhere in a cache line of 16 numbers."""
    with e.loop(e.add(source.nitems, source.nitems.type(15)), 16) as column:
        e.prefetch(source, column, for_writing=False)
