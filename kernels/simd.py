"""Explicit vector instructions. LLVM's details stay here and in `llvm`, so that kernels read like their formulas.

There are two shapes. A *row* is a float32 array whose length is a multiple of `WIDTH`. A *group* is `GROUP`
numbers in one register, one for each of the rows that are being worked on together. Rows are walked by a
loop, so one compilation serves every `dim`.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import overload

from .llvm import FLOATS, GROUP, INT, INTS, WIDTH, Emitter, constant, group_type, primitive

# Groups


def _arithmetic(symbol: Any, instruction: str) -> None:
    apply = primitive(group_type)(lambda e, x, y: getattr(e, instruction)(e.splat(x), e.splat(y), flags=["contract"]))
    overload(symbol)(lambda x, y: (lambda x, y: apply(x, y)) if group_type in (x, y) else None)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@primitive(group_type)
def load(e: Emitter, array: Any, first: Any) -> Any:
    """array[first : first + GROUP]"""
    return e.read(array, first, FLOATS)


@primitive(types.void)
def store(e: Emitter, array: Any, first: Any, group: Any) -> None:
    """array[first : first + GROUP] = group"""
    e.write(array, first, group)


@primitive(types.void)
def copy_ids(e: Emitter, target: Any, at: Any, source: Any, first: Any) -> None:
    """target[at : at + GROUP] = source[first : first + GROUP], for 32-bit integers."""
    e.write(target, at, e.read(source, first, INTS))


@primitive(types.void)
def copy_around(e: Emitter, target: Any, at: Any, source: Any, first: Any, gap: Any, offset: Any) -> None:
    """Like `copy_ids`, but as if source[gap] were not there, and with `offset` added to each."""
    before = e.icmp_signed("<", ir.Constant(INTS, list(range(GROUP))), e.splat(e.trunc(e.sub(gap, first), INT)))
    ids = e.select(before, e.read(source, first, INTS), e.read(source, e.add(first, first.type(1)), INTS))
    e.write(target, at, e.add(ids, e.splat(e.trunc(offset, INT))))


@primitive(group_type)
def split(e: Emitter, count: Any, head: Any, tail: Any) -> Any:
    """`head` in the first `count` lanes and `tail` in the rest."""
    leading = e.icmp_signed("<", ir.Constant(INTS, list(range(GROUP))), e.splat(e.trunc(count, INT)))
    return e.select(leading, e.splat(head), e.splat(tail))


@primitive(types.float32)
def total(e: Emitter, group: Any) -> Any:
    return e.extract_element(e.fold(group, 1), INT(0))


@primitive(group_type)
def maximum(e: Emitter, x: Any, y: Any) -> Any:
    """The larger of each pair. A NaN in x stays."""
    return e.select(e.fcmp_ordered(">", e.splat(y), x), e.splat(y), x)


@primitive(group_type)
def decay(e: Emitter, x: Any) -> Any:
    """exp(-|x|) within 1e-5, as 2**whole * 2**fraction. It stops at 2**-40, well clear of slow subnormals."""
    power = e.fmul(e.llvm("fabs", x), constant(-1.44269504))
    power = e.select(e.fcmp_ordered(">", power, constant(-40)), power, constant(-40))
    whole = e.llvm("floor", power)
    fraction = e.polynomial(e.fsub(power, whole), [0.01342661, 0.05224248, 0.24128021, 0.69304485, 1.0])
    exponent = e.shl(e.fptosi(whole, INTS), ir.Constant(INTS, [23] * GROUP))
    return e.bitcast(e.add(e.bitcast(fraction, INTS), exponent), FLOATS)


@primitive(group_type)
def log1p(e: Emitter, x: Any) -> Any:
    """ln(1 + x) within 2e-5, for x from 0 to 1."""
    return e.fmul(x, e.polynomial(x, [0.03215845, -0.13606275, 0.28947478, -0.49190896, 0.99949556]))


@primitive(group_type)
def sqrt(e: Emitter, x: Any) -> Any:
    return e.llvm("sqrt", x)


@primitive(group_type)
def by_sign(e: Emitter, x: Any, negative: Any, positive: Any) -> Any:
    return e.select(e.fcmp_ordered("<", x, constant(0)), e.splat(negative), e.splat(positive))


# Rows


@primitive(types.void)
def prefetch(e: Emitter, row: Any) -> None:
    """Start fetching a row that will soon be written."""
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
    group = constant(0)
    for lane, row in enumerate(e.rows(table, ids, column.type(0))):
        group = e.insert_element(group, e.read(row, column, ir.FloatType()), INT(lane))
    return group


@primitive(group_type)
def dots(e: Emitter, table: Any, ids: Any, first: Any, count: Any, x: Any) -> Any:
    """rows @ x, and 0 in the other lanes."""
    products = [e.zeroed() for _ in range(GROUP)]
    for size in e.cases(count):
        rows = e.rows(table, ids, first)[:size]
        with e.columns(x) as column:
            part = e.read(x, column)
            for row, product in zip(rows, products, strict=False):
                e.accumulate(product, part, e.read(row, column))
    # One tree of shuffles finishes all eight sums. Only its last level crosses the halves of a register.
    sums = [e.fold(e.load(product), GROUP) for product in products]
    within = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
    across = [0, 1, 2, 3, 12, 13, 14, 15], [4, 5, 6, 7, 8, 9, 10, 11]
    for left, right in (within, within, across):
        pairs = zip(sums[::2], sums[1::2], strict=True)
        sums = [e.fadd(e.shuffle(p, q, left), e.shuffle(p, q, right)) for p, q in pairs]
    return sums[0]


def _sweep(
    e: Emitter, table: Any, ids: Any, steps: Any, first: Any, count: Any, x: Any, base: Any, result: Any
) -> None:
    """One pass over the rows. Given x, each row += step * x. Given base, result = base + sum(step * old row)."""
    for size in e.cases(count):
        rows = list(zip(e.rows(table, ids, first), e.factors(steps, first), strict=True))[:size]
        with e.columns(base if x is None else x) as column:
            part, gathered = (None if array is None else e.read(array, column) for array in (x, base))
            for row, factor in rows:
                old = e.read(row, column)
                if gathered is not None:
                    gathered = e.llvm("fmuladd", factor, old, gathered)
                if part is not None:
                    e.write(row, column, e.llvm("fmuladd", factor, part, old))
            if gathered is not None:
                e.write(result, column, gathered)


@primitive(types.void)
def collect(e: Emitter, table: Any, ids: Any, steps: Any, first: Any, count: Any, base: Any, result: Any) -> None:
    """result = base + sum(step * row)"""
    _sweep(e, table, ids, steps, first, count, None, base, result)


@primitive(types.void)
def spread(e: Emitter, table: Any, ids: Any, steps: Any, first: Any, count: Any, x: Any) -> None:
    """Each row += step * x."""
    _sweep(e, table, ids, steps, first, count, x, None, None)


@primitive(types.void)
def exchange(
    e: Emitter, table: Any, ids: Any, steps: Any, first: Any, count: Any, x: Any, base: Any, result: Any
) -> None:
    """`collect` and `spread` at once. `result` may be x."""
    _sweep(e, table, ids, steps, first, count, x, base, result)
