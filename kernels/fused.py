"""Primitives that do two jobs in one pass over a group of rows, for steps that wait on memory, not on arithmetic.

The rows are table[ids[:count]], with an odd count rounded up, as in `simd`.
"""

from typing import Any

from numba import types

from .llvm import GROUP, Emitter, group_type, primitive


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
