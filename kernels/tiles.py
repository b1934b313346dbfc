"""Vector instructions for small matrix products between a batch of hidden vectors and rows of the table.

A *batch* is an array of `BATCH` rows. A *tile* is one register with a number for each pairing of `ROWS` table rows
with the batch: lane r * BATCH + b belongs to table row r and batch row b. In memory, tiles are a flat array with
`BATCH` numbers for each table row. Every value that is loaded then serves several multiply-adds.

Throughout, "the rows" are table[ids[first : first + ROWS]]. They may repeat, so they are updated one by one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from .llvm import INT, SLICE, WIDTH, Emitter, Lanes, constant, fits, primitive, widest_vector

BATCH = 4
ROWS = WIDTH // BATCH
tile_type = Lanes(WIDTH)

# Widths of blocks, in slices. A block takes as many for each batch row and for one table row, and a register of shares.
# That makes 3 the widest for AVX2 and NEON, 2 for AVX and 1 for SSE. AVX-512 could hold 6, but is no faster past 4.
_WIDEST = max((slices for slices in range(1, 5) if fits((BATCH + 1) * slices, factors=1)), default=1)
_BLOCKS = sorted({_WIDEST, min(_WIDEST, 3), 1}, reverse=True)
_LINE = 16  # Numbers in a cache line.
_ROW_OF_LANE = [lane // BATCH for lane in range(WIDTH)]
_BATCH_ROW_OF_LANE = [lane % BATCH for lane in range(WIDTH)]


def _plus(e: Emitter, number: Any, more: int) -> Any:
    return e.add(number, number.type(more))


def _start(e: Emitter, first: Any) -> Any:
    return e.mul(first, first.type(BATCH))


def _integers(e: Emitter, number: Any, more: list[int] | None = None) -> Any:
    register = e.splat(e.trunc(number, INT), WIDTH)
    return e.add(register, ir.Constant(register.type, more))


def _batch_rows(e: Emitter, batch: Any) -> list[Any]:
    width = e.extract_value(batch.shape, 1)
    return [e.gep(batch.data, [e.mul(width, width.type(b))]) for b in range(BATCH)]


def _factors(e: Emitter, tiles: Any, lanes: int) -> list[list[Any]]:
    """The first stored tile's numbers, by table row and then by batch row, each spread over so many lanes."""
    factors = e.factors(tiles, ir.IntType(64)(0), WIDTH, lanes)
    return [factors[r * BATCH : (r + 1) * BATCH] for r in range(ROWS)]


def _dot(e: Emitter, xs: list[Any], ys: list[Any]) -> Any:
    total = e.fmul(xs[0], ys[0])
    for x, y in zip(xs[1:], ys[1:], strict=True):
        total = e.llvm("fmuladd", x, y, total)
    return total


# Tiles


@primitive(tile_type)
def full(e: Emitter, number: Any) -> Any:
    return e.splat(number, WIDTH)


@primitive(tile_type)
def load(e: Emitter, tiles: Any, first: Any) -> Any:
    """The tile that begins at table row number `first`."""
    return e.read(tiles, _start(e, first))


@primitive(types.void)
def store(e: Emitter, tiles: Any, first: Any, tile: Any) -> None:
    e.write(tiles, _start(e, first), tile)


@primitive(types.void)
def fill(e: Emitter, tiles: Any, first: Any, count: Any, tile: Any) -> None:
    """Store a tile over and over for `count` table rows from `first` on, and then one of zeros."""
    with e.loop(count, ROWS) as k:
        e.write(tiles, _start(e, e.add(first, k)), tile)
    e.write(tiles, _start(e, e.add(first, count)), constant(0, tile))


@primitive(tile_type)
def repeat_row(e: Emitter, tiles: Any, row: Any) -> Any:
    """One table row's numbers, for every row of a tile."""
    numbers = e.read(tiles, _start(e, row), ir.VectorType(ir.FloatType(), BATCH))
    return e.shuffle(numbers, numbers, _BATCH_ROW_OF_LANE)


@primitive(tile_type)
def by_row(e: Emitter, numbers: Any, first: Any) -> Any:
    """numbers[first + r], in all lanes of table row r."""
    own = e.read(numbers, first, ir.VectorType(ir.FloatType(), ROWS))
    return e.shuffle(own, own, _ROW_OF_LANE)


@primitive(tile_type)
def sum_rows(e: Emitter, tile: Any) -> Any:
    """For each batch row, the sum over the table rows, in all of its lanes."""
    sums = e.fold(tile, BATCH)
    return e.shuffle(sums, sums, _BATCH_ROW_OF_LANE)


@primitive(tile_type)
def first_rows(e: Emitter, tile: Any, count: Any) -> Any:
    """The tile, with 0 after its first `count` table rows."""
    kept = e.icmp_signed("<", _integers(e, count.type(0), _ROW_OF_LANE), _integers(e, count))
    return e.select(kept, tile, constant(0, tile))


@primitive(tile_type)
def where_row(e: Emitter, tile: Any, ids: Any, first: Any, row: Any) -> Any:
    """The tile, with 0 except where ids[first + r] == row."""
    own = e.read(ids, first, ir.VectorType(INT, ROWS))
    return e.select(
        e.icmp_unsigned("==", e.shuffle(own, own, _ROW_OF_LANE), _integers(e, row)), tile, constant(0, tile)
    )


@primitive(tile_type)
def in_windows(e: Emitter, tile: Any, place: Any, left: Any, right: Any, first: Any, count: Any) -> Any:
    """The tile, with 0 except where b < count and left[first + b] <= place + r < right[first + b]."""
    bounds = [e.read(side, first, ir.VectorType(INT, BATCH)) for side in (left, right)]
    low, high = (e.shuffle(bound, bound, _BATCH_ROW_OF_LANE) for bound in bounds)
    places = _integers(e, place, _ROW_OF_LANE)
    in_batch = e.icmp_signed("<", _integers(e, count.type(0), _BATCH_ROW_OF_LANE), _integers(e, count))
    inside = e.and_(e.icmp_signed("<=", low, places), e.icmp_signed("<", places, high))
    return e.select(e.and_(in_batch, inside), tile, constant(0, tile))


@primitive(tile_type)
def signs(e: Emitter, bits: Any) -> Any:
    """-1 for table row r if bit r is set, and otherwise 1."""
    all_bits = _integers(e, bits)
    own_bit = e.and_(all_bits, ir.Constant(all_bits.type, [1 << r for r in _ROW_OF_LANE]))
    one = e.splat(ir.FloatType()(1), WIDTH)
    return e.select(e.icmp_unsigned("==", own_bit, constant(0, own_bit)), one, e.fneg(one))


@primitive(types.void)
def copy(e: Emitter, target: Any, at: Any, source: Any, first: Any, count: Any) -> None:
    """target[at : at + count] = source[first : first + count], for items of 32 bits. It copies eight at a time."""
    with e.loop(count, 8) as k:
        e.write(target, e.add(at, k), e.read(source, e.add(first, k), ir.VectorType(INT, 8)))


# Batches


@primitive(types.void)
def clear(e: Emitter, batch: Any) -> None:
    rows = _batch_rows(e, batch)
    with e.columns(batch) as column:
        for row in rows:
            e.write(row, column, e.splat(ir.FloatType()(0), WIDTH))


@primitive(types.void)
def add_to(e: Emitter, table: Any, ids: Any, multipliers: Any, first: Any, batch: Any) -> None:
    """table[ids[first + b]] += multipliers[first + b] * batch[b]"""
    rows = e.rows(table, ids, first, BATCH)
    triples = list(zip(rows, e.factors(multipliers, first, BATCH), _batch_rows(e, batch), strict=True))
    with e.columns(batch) as column:
        for row, multiplier, own in triples:
            e.write(row, column, e.llvm("fmuladd", multiplier, e.read(own, column), e.read(row, column)))


@primitive(types.void)
def prefetch(e: Emitter, table: Any, ids: Any, first: Any) -> None:
    """Start fetching table[ids[first : first + BATCH]]."""
    rows = e.rows(table, ids, first, BATCH)
    with e.columns(table, step=_LINE) as column:
        for row in rows:
            e.prefetch(row, column, for_writing=True)


# Products


@primitive(tile_type)
def dots(e: Emitter, table: Any, ids: Any, first: Any, matrix: Any, batch: Any) -> Any:
    """rows @ matrix[batch[:BATCH]].T"""
    rows = e.rows(table, ids, first, ROWS)
    hidden = e.rows(matrix, batch, first.type(0), BATCH)
    sums = e.accumulators(ROWS * BATCH, operands=ROWS + 1)
    with e.columns(matrix) as column:
        us, xs = ([e.read(row, column) for row in side] for side in (rows, hidden))
        for lane, total in enumerate(sums):
            e.accumulate(total, us[lane // BATCH], xs[lane % BATCH])
    return e.totals([e.accumulated(total) for total in sums])


# The next three take `count` rows at once, and keep a block of the batch in registers while the rows pass by.


def _blocks(e: Emitter, table: Any) -> Iterator[list[Any]]:
    """Emit the caller's code for the widest blocks of columns, and again for each narrower kind in what is left."""
    width = e.extract_value(table.shape, 1)
    done = zero = width.type(0)
    for slices in _BLOCKS:
        step = width.type(slices * WIDTH)
        length = e.mul(e.udiv(e.sub(width, done), step), step)
        with e.if_then(e.icmp_signed(">", length, zero)), e.loop(length, slices * WIDTH) as block:
            yield [_plus(e, e.add(done, block), k * WIDTH) for k in range(slices)]
        done = e.add(done, length)


class _TableRows(NamedTuple):
    """table[ids[first : first + count]], and as many `upcoming` rows for later steps."""

    table: Any
    ids: Any
    first: Any
    count: Any
    upcoming: Any

    @contextmanager
    def each(self, e: Emitter, columns: list[Any], half: int) -> Iterator[tuple[Any, Any]]:
        """A loop over the rows. A core can wait for only a few cache lines at a time, so it fetches half of them."""
        with e.if_then(e.icmp_signed(">", self.count, self.count.type(0))), e.loop(self.count, 1) as r:
            (row,) = e.rows(self.table, self.ids, e.add(self.first, r), 1)
            yield r, row
            (later,) = e.rows(self.table, self.upcoming, e.add(self.first, r), 1)
            for column in columns[:: _LINE // WIDTH][half::2]:
                e.prefetch(later, column, for_writing=True)


def _collect(e: Emitter, rows: _TableRows, shares: Any, batch: Any, adds: Any, columns: list[Any]) -> None:
    places = list(product(_batch_rows(e, batch), columns))
    sums = [e.variable(e.select(adds, e.read(*place), ir.Constant(SLICE, None))) for place in places]
    with rows.each(e, columns, half=0) as (r, row):
        terms = product(e.factors(shares, _start(e, r), BATCH), [e.read(row, column) for column in columns])
        for total, (share, part) in zip(sums, terms, strict=True):
            e.accumulate(total, share, part)
    for place, total in zip(places, sums, strict=True):
        e.write(*place, e.load(total))


def _spread(e: Emitter, rows: _TableRows, shares: Any, matrix: Any, batch: Any, columns: list[Any]) -> None:
    block = [[e.read(own, column) for column in columns] for own in e.rows(matrix, batch, rows.first.type(0), BATCH)]
    with rows.each(e, columns, half=1) as (r, row):
        parts = [e.read(row, column) for column in columns]
        for share, xs in zip(e.factors(shares, _start(e, r), BATCH), block, strict=True):
            parts = [e.llvm("fmuladd", share, x, part) for x, part in zip(xs, parts, strict=True)]
        for column, part in zip(columns, parts, strict=True):
            e.write(row, column, part)


@primitive(types.void)
def collect(
    e: Emitter, table: Any, ids: Any, first: Any, count: Any, shares: Any, batch: Any, adds: Any, upcoming: Any
) -> None:
    """batch = shares[:count].T @ table[ids[first : first + count]], plus the old batch if it `adds`."""
    for columns in _blocks(e, table):
        _collect(e, _TableRows(table, ids, first, count, upcoming), shares, batch, adds, columns)


@primitive(types.void)
def spread(
    e: Emitter, table: Any, ids: Any, first: Any, count: Any, shares: Any, matrix: Any, batch: Any, upcoming: Any
) -> None:
    """table[ids[first : first + count]] += shares[:count] @ matrix[batch[:BATCH]]"""
    for columns in _blocks(e, table):
        _spread(e, _TableRows(table, ids, first, count, upcoming), shares, matrix, batch, columns)


@primitive(types.void)
def backward(
    e: Emitter,
    table: Any,
    ids: Any,
    count: Any,
    collected_shares: Any,
    collected: Any,
    adds: Any,
    spread_shares: Any,
    matrix: Any,
    batch: Any,
    upcoming: Any,
) -> None:
    """`collect` and then `spread`, on each block of columns while it is in L1, which whole rows can outgrow."""
    rows = _TableRows(table, ids, count.type(0), count, upcoming)
    for columns in _blocks(e, table):
        _collect(e, rows, collected_shares, collected, adds, columns)
        _spread(e, rows, spread_shares, matrix, batch, columns)


# With position weights, row r meets batch row b through p[r, b] = table[offsets[at + r - b]], element by element.

_OFFSETS = ROWS + BATCH - 1
_VECTOR = widest_vector(ROWS + BATCH + _OFFSETS)


@primitive(types.void)
def collect_by_position(
    e: Emitter, table: Any, ids: Any, first: Any, shares: Any, batch: Any, offsets: Any, at: Any
) -> None:
    """batch[b] += sum(shares[r, b] * p[r, b] * rows[r])"""
    rows = e.rows(table, ids, first, ROWS)
    hidden = _batch_rows(e, batch)
    factors = _factors(e, shares, _VECTOR.count)
    positions = e.rows(table, offsets, _plus(e, at, 1 - BATCH), _OFFSETS)
    with e.columns(batch, _VECTOR.count) as column:
        vs, ps = ([e.read(row, column, _VECTOR) for row in side] for side in (rows, positions))
        for b, own in enumerate(hidden):
            total = e.read(own, column, _VECTOR)
            for r in range(ROWS):
                total = e.llvm("fmuladd", factors[r][b], e.fmul(vs[r], ps[BATCH - 1 + r - b]), total)
            e.write(own, column, total)


@primitive(types.void)
def spread_by_position(
    e: Emitter,
    table: Any,
    ids: Any,
    multipliers: Any,
    first: Any,
    shares: Any,
    change: Any,
    offsets: Any,
    at: Any,
    multiplier: Any,
) -> None:
    """With g = shares[r, b] * change[b], and both from the old values:

    rows[r] += multipliers[r] * g * p[r, b]
    p[r, b] += multiplier * g * rows[r]
    """
    rows = e.rows(table, ids, first, ROWS)
    changes = _batch_rows(e, change)
    factors = _factors(e, shares, _VECTOR.count)
    row_multipliers = e.factors(multipliers, first, ROWS, _VECTOR.count)
    positions = e.rows(table, offsets, _plus(e, at, 1 - BATCH), _OFFSETS)
    with e.columns(change, _VECTOR.count) as column:
        gs, ps = ([e.read(row, column, _VECTOR) for row in side] for side in (changes, positions))
        terms: list[list[Any]] = [[] for _ in positions]
        for r, row in enumerate(rows):
            old = e.read(row, column, _VECTOR)
            parts = [e.fmul(factor, g) for factor, g in zip(factors[r], gs, strict=True)]
            met = [BATCH - 1 + r - b for b in range(BATCH)]
            e.write(row, column, e.llvm("fmuladd", row_multipliers[r], _dot(e, parts, [ps[k] for k in met]), old))
            for k, part in zip(met, parts, strict=True):
                terms[k].append((part, old))
        for row, pairs in zip(positions, terms, strict=True):
            move = _dot(e, [part for part, _ in pairs], [old for _, old in pairs])
            e.write(
                row, column, e.llvm("fmuladd", e.splat(multiplier, _VECTOR.count), move, e.read(row, column, _VECTOR))
            )
