"""Vector instructions for small matrix products between a batch of hidden vectors and rows of the table.

A *batch* is an array of `BATCH` rows. A *tile* is one register with a number for each pairing of `ROWS` table rows
with the batch: lane r * BATCH + b belongs to table row r and batch row b. In memory, tiles are a flat array with
`BATCH` numbers for each table row. Every value that is loaded then serves several multiply-adds.

Throughout, "the rows" are table[ids[first : first + ROWS]]. They may repeat, so they are updated one by one.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types

from .llvm import INT, WIDTH, Emitter, Lanes, constant, fits, primitive, widest_vector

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
def take(e: Emitter, batch: Any, table: Any, ids: Any, first: Any) -> None:
    """batch[:] = table[ids[first : first + BATCH]]"""
    pairs = list(zip(_batch_rows(e, batch), e.rows(table, ids, first, BATCH), strict=True))
    with e.columns(batch) as column:
        for own, row in pairs:
            e.write(own, column, e.read(row, column))


@primitive(types.void)
def add_to(e: Emitter, table: Any, ids: Any, gains: Any, first: Any, batch: Any) -> None:
    """table[ids[first + b]] += gains[first + b] * batch[b]"""
    rows = e.rows(table, ids, first, BATCH)
    triples = list(zip(rows, e.factors(gains, first, BATCH), _batch_rows(e, batch), strict=True))
    with e.columns(batch) as column:
        for row, gain, own in triples:
            e.write(row, column, e.llvm("fmuladd", gain, e.read(own, column), e.read(row, column)))


@primitive(types.void)
def prefetch(e: Emitter, table: Any, ids: Any, first: Any) -> None:
    """Start fetching table[ids[first : first + BATCH]]."""
    rows = e.rows(table, ids, first, BATCH)
    with e.columns(table, step=_LINE) as column:
        for row in rows:
            e.prefetch(row, column, for_writing=True)


# Products


@primitive(tile_type)
def dots(e: Emitter, table: Any, ids: Any, first: Any, batch: Any) -> Any:
    """rows @ batch.T"""
    rows = e.rows(table, ids, first, ROWS)
    hidden = _batch_rows(e, batch)
    sums = e.accumulators(ROWS * BATCH, operands=ROWS + 1)
    with e.columns(batch) as column:
        us, xs = ([e.read(row, column) for row in side] for side in (rows, hidden))
        for lane, total in enumerate(sums):
            e.accumulate(total, us[lane // BATCH], xs[lane % BATCH])
    return e.totals([e.accumulated(total) for total in sums])


# These two take `count` rows at once, and keep a block of the batch in registers while the rows pass by. A core can
# wait for only a few cache lines at a time, so each fetches half of table[upcoming[first : first + count]] as it goes.


def _blocks(e: Emitter, batch: Any, count: Any) -> Iterator[list[Any]]:
    """Emit the caller's code for the widest blocks of columns, and again for each narrower kind in what is left."""
    width = e.extract_value(batch.shape, 1)
    done = zero = width.type(0)
    for slices in _BLOCKS:
        step = width.type(slices * WIDTH)
        length = e.mul(e.udiv(e.sub(width, done), step), step)
        has_work = e.and_(e.icmp_signed(">", length, zero), e.icmp_signed(">", count, zero))
        with e.if_then(has_work), e.loop(length, slices * WIDTH) as block:
            yield [_plus(e, e.add(done, block), k * WIDTH) for k in range(slices)]
        done = e.add(done, length)


def _fetch(e: Emitter, table: Any, ids: Any, at: Any, columns: list[Any], half: int) -> None:
    for column in columns[:: _LINE // WIDTH][half::2]:
        (row,) = e.rows(table, ids, at, 1)
        e.prefetch(row, column, for_writing=True)


@primitive(types.void)
def collect(e: Emitter, table: Any, ids: Any, first: Any, count: Any, shares: Any, batch: Any, upcoming: Any) -> None:
    """batch += shares[:count].T @ table[ids[first : first + count]]"""
    for columns in _blocks(e, batch, count):
        places = list(product(_batch_rows(e, batch), columns))
        sums = [e.variable(e.read(*place)) for place in places]
        with e.loop(count, 1) as r:
            (row,) = e.rows(table, ids, e.add(first, r), 1)
            terms = product(e.factors(shares, _start(e, r), BATCH), [e.read(row, column) for column in columns])
            for total, (share, part) in zip(sums, terms, strict=True):
                e.accumulate(total, share, part)
            _fetch(e, table, upcoming, e.add(first, r), columns, 0)
        for place, total in zip(places, sums, strict=True):
            e.write(*place, e.load(total))


@primitive(types.void)
def spread(e: Emitter, table: Any, ids: Any, first: Any, count: Any, shares: Any, batch: Any, upcoming: Any) -> None:
    """table[ids[first : first + count]] += shares[:count] @ batch"""
    for columns in _blocks(e, batch, count):
        block = [[e.read(own, column) for column in columns] for own in _batch_rows(e, batch)]
        with e.loop(count, 1) as r:
            (row,) = e.rows(table, ids, e.add(first, r), 1)
            parts = [e.read(row, column) for column in columns]
            for share, xs in zip(e.factors(shares, _start(e, r), BATCH), block, strict=True):
                parts = [e.llvm("fmuladd", share, x, part) for x, part in zip(xs, parts, strict=True)]
            for column, part in zip(columns, parts, strict=True):
                e.write(row, column, part)
            _fetch(e, table, upcoming, e.add(first, r), columns, 1)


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
    e: Emitter, table: Any, ids: Any, gains: Any, first: Any, shares: Any, change: Any, offsets: Any, at: Any, gain: Any
) -> None:
    """With g = shares[r, b] * change[b]: rows[r] += gains[r] * g * p[r, b], and p[r, b] += gain * g * old rows[r]."""
    rows, changes = e.rows(table, ids, first, ROWS), _batch_rows(e, change)
    factors = _factors(e, shares, _VECTOR.count)
    row_gains = e.factors(gains, first, ROWS, _VECTOR.count)
    positions = e.rows(table, offsets, _plus(e, at, 1 - BATCH), _OFFSETS)
    with e.columns(change, _VECTOR.count) as column:
        gs, ps = ([e.read(row, column, _VECTOR) for row in side] for side in (changes, positions))
        terms: list[list[Any]] = [[] for _ in positions]
        for r, row in enumerate(rows):
            old = e.read(row, column, _VECTOR)
            parts = [e.fmul(factor, g) for factor, g in zip(factors[r], gs, strict=True)]
            met = [BATCH - 1 + r - b for b in range(BATCH)]
            e.write(row, column, e.llvm("fmuladd", row_gains[r], _dot(e, parts, [ps[k] for k in met]), old))
            for k, part in zip(met, parts, strict=True):
                terms[k].append((part, old))
        for row, pairs in zip(positions, terms, strict=True):
            move = _dot(e, [part for part, _ in pairs], [old for _, old in pairs])
            e.write(row, column, e.llvm("fmuladd", e.splat(gain, _VECTOR.count), move, e.read(row, column, _VECTOR)))
