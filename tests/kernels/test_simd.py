"""Each vector primitive on its own, against NumPy."""

import re

import numba
import numpy as np
import pytest

from fastvec.kernels import simd, tiles
from fastvec.kernels.llvm import GROUP, WIDTH
from fastvec.kernels.tiles import BATCH, ROWS

from ..conftest import random_rows

DIMS = [1, 17, 100]
LANES = np.array([2, 0, 3, 1], np.uint32)
IDS = np.array([5, 0, 9, 3, 7, 1, 8, 2, 6, 4, 10, 11], np.uint32)
NUMBERS = np.random.default_rng(0).normal(size=64).astype(np.float32)


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=3e-5, rtol=1e-5)


@numba.njit
def lane_by_lane(x, y, out):
    a, b = simd.load(x, 0), simd.load(y, 0)
    results = (a + b, a - 2.0, 3.0 * b, a / b, simd.maximum(a, b), simd.exp_neg_abs(a), simd.log1p(b), simd.sqrt(b))
    for k, result in enumerate((*results, simd.by_sign(a, b, 7.0), simd.split(3, a, 7.0))):
        simd.store(out[k], 0, result)
    return simd.total(b)


def test_lane_by_lane():
    a, b = np.array([-200, -3, -0.1, 0, 0.1, 1, 12, 90], np.float32), np.linspace(0.01, 1, GROUP, dtype=np.float32)
    out = np.zeros((10, GROUP), np.float32)
    close(lane_by_lane(a, b, out), b.sum())
    close(out[:8], [a + b, a - 2, 3 * b, a / b, np.maximum(a, b), np.exp(-abs(a)), np.log1p(b), np.sqrt(b)])
    close(out[8:], [np.where(a < 0, b, 7), np.where(np.arange(GROUP) < 3, a, 7)])


@numba.njit
def exp_and_sign(x, signs, out):
    simd.store(out, 0, simd.exp(simd.load(x, 0)))
    simd.store(out, GROUP, simd.with_sign(simd.load(x, 0), simd.load(signs, 0)))


def test_exp_stays_in_range_and_signs_are_flipped():
    out, signs = np.zeros(2 * GROUP, np.float32), np.tile(np.float32([2, -3]), GROUP // 2)
    for x in np.append(np.linspace(-35, 35, 100 * GROUP - 2), [-np.inf, np.inf]).astype(np.float32).reshape(-1, GROUP):
        exp_and_sign(x, signs, out)
        np.testing.assert_allclose(out[:GROUP], np.clip(np.exp(x), 2.0**-40, 2.0**40), rtol=2e-4)
        np.testing.assert_array_equal(out[GROUP:], x * np.sign(signs))


def test_imin_and_imax():
    assert numba.njit(lambda k: (simd.imin(3, k, 7), simd.imax(3, k, 7)))(-5) == (-5, 7)


@numba.njit
def on_rows(table, x, count, group, rows):
    simd.scale(rows[0], 0.5, x)
    simd.add_scaled(rows[1], x, -2.0, table[0])
    simd.collect(table, IDS, NUMBERS, 1, count, x, rows[2])
    simd.store(group, 0, simd.gather(table, IDS, 0))
    return simd.dot(x, x)


@pytest.mark.parametrize("count", [2, 6, 8])
@pytest.mark.parametrize("dim", DIMS)
def test_rows_and_groups_of_rows(dim, count):
    table, (x, *_), rows = random_rows(12, dim), random_rows(1, dim, 1), random_rows(3, dim)
    group, ids, steps = np.zeros(GROUP, np.float32), IDS[1 : 1 + count], NUMBERS[1 : 1 + count]
    close(on_rows(table, x, count, group, rows), x @ x)
    close(rows, [x / 2, x - 2 * table[0], x + steps @ table[ids]])
    close(group, table[IDS[:GROUP], 0])


@numba.njit
def on_tiles(numbers, left, right, out, filled, copied):
    tile = tiles.load(numbers, 1)
    shaped = tile, tiles.full(2.0), tiles.repeat_row(numbers, 2), tiles.sum_rows(tile), tiles.first_rows(tile, 1)
    made = tiles.in_windows(tile, 10, left, right, 1, 3), tiles.signs(0b0110), tiles.by_row(numbers, 3)
    for k, result in enumerate((*shaped, *made)):
        tiles.store(out[k], 0, result)
    tiles.fill(filled, 1, 5, tiles.repeat_row(numbers, 0))
    tiles.copy(copied, 2, numbers, 3, 9)


def test_tiles():
    left, right = np.array([[0, 10, 11, 9, 0], [0, 11, 13, 10, 99]], np.int32)
    out, (filled, copied) = np.zeros((8, WIDTH), np.float32), np.ones((2, 64), np.float32)
    on_tiles(NUMBERS, left, right, out, filled, copied)
    stored, rows = NUMBERS.reshape(-1, BATCH), np.arange(ROWS)[:, None]
    tile, inside = stored[1 : 1 + ROWS], (left[1:] <= 10 + rows) & (10 + rows < right[1:]) & (np.arange(BATCH) < 3)
    expected = tile, 2, stored[2], tile.sum(axis=0), tile * (rows < 1), tile * inside, 1 - 2 * (0b0110 >> rows & 1)
    close(out.reshape(8, ROWS, BATCH), np.broadcast_arrays(*expected, NUMBERS[3 + rows]))
    close(filled.reshape(-1, BATCH)[: 6 + ROWS], [[1] * BATCH, *[stored[0]] * 5, *[[0] * BATCH] * ROWS])
    close(copied[:11], [1, 1, *NUMBERS[3:12]])


@numba.njit
def on_batches(which, table, batch, other, gains, out):
    if which == 0:
        tiles.clear(other)
    elif which == 1:
        tiles.add_to(table, IDS, gains, 1, batch)
    elif which == 2:
        tiles.store(out, 0, tiles.dots(table, IDS, 1, batch, LANES))
    elif which == 3:
        tiles.collect_by_position(table, IDS, 1, NUMBERS, batch, IDS, 8)
    else:
        tiles.spread_by_position(table, IDS, gains, 1, NUMBERS, batch, IDS, 8, 0.5)


@pytest.mark.parametrize("which", range(5))
@pytest.mark.parametrize("dim", DIMS)
def test_batches(dim, which):
    found = [random_rows(12, dim), random_rows(BATCH, dim, 1), random_rows(BATCH, dim, 2)]
    (table, batch, other), gains, out = map(np.copy, found), NUMBERS[::-1].copy(), np.zeros(WIDTH, np.float32)
    on_batches(which, *found, gains, out)
    ids, gain, stored = IDS[1 : 1 + ROWS], gains[1 : 1 + ROWS, None], NUMBERS.reshape(-1, BATCH)
    rows, shares, offsets = table[ids], stored[:ROWS], IDS[8 + np.arange(ROWS)[:, None] - np.arange(BATCH)]
    if which == 0:
        other = 0
    elif which == 1:
        table[IDS[1 : 1 + BATCH]] += gains[1 : 1 + BATCH, None] * batch
    elif which == 2:
        close(out, (rows @ batch[LANES].T).ravel())
    elif which == 3:
        batch += np.einsum("rb,rbd,rd->bd", shares, table[offsets], rows)
    else:
        table[ids] += gain * np.einsum("rb,rbd,bd->rd", shares, table[offsets], batch)
        np.add.at(table, offsets, 0.5 * np.einsum("rb,bd,rd->rbd", shares, batch, rows))
    for actual, expected in zip(found, (table, batch, other), strict=True):
        close(actual, expected)


@numba.njit
def collect_and_spread(table, ids, count, adds, batch, collected):
    tiles.collect(table, ids, 1, count, NUMBERS, collected, adds, IDS)
    tiles.spread(table, ids, 1, count, NUMBERS, batch, LANES, IDS)


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("count", [-1, 0, 1, 2, 7])
@pytest.mark.parametrize("registers", [1, 2, 3, 4, 7, 8, 10])
def test_products_over_any_number_of_rows_and_columns(registers, count, adds):
    dim, ids = registers * WIDTH - 1, np.array([5, 0, 9, 9, 7, 0, 8, 2], np.uint32)
    found = [random_rows(12, dim), random_rows(BATCH, dim, 1), random_rows(BATCH, dim, 2)]
    table, batch, collected = map(np.copy, found)
    collect_and_spread(found[0], ids, count, adds, *found[1:])
    rows = ids[1 : 1 + max(count, 0)]
    shares = NUMBERS.reshape(-1, BATCH)[: len(rows)]
    collected = adds * collected + shares.T @ table[rows]
    np.add.at(table, rows, shares @ batch[LANES])
    for actual, expected in zip(found, (table, batch, collected), strict=True):
        close(actual, expected)


@numba.njit
def exchange(table, ids, count, adds, batch, collected):
    tiles.backward(table, ids, count, NUMBERS, collected, adds, NUMBERS[BATCH:], batch, LANES, IDS)


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("count", [0, 1, 6])
@pytest.mark.parametrize("registers", [1, 4, 7, 10])
def test_an_exchange_collects_the_rows_as_they_were_before_it_spreads(registers, count, adds):
    dim, ids = registers * WIDTH - 1, np.array([0, 9, 9, 7, 0, 8], np.uint32)
    found = [random_rows(12, dim), random_rows(BATCH, dim, 1), random_rows(BATCH, dim, 2)]
    table, batch, collected = map(np.copy, found)
    exchange(found[0], ids, count, adds, *found[1:])
    shares = NUMBERS.reshape(-1, BATCH)
    collected = adds * collected + shares[:count].T @ table[ids[:count]]
    np.add.at(table, ids[:count], shares[1 : 1 + count] @ batch[LANES])
    for actual, expected in zip(found, (table, batch, collected), strict=True):
        close(actual, expected)


def test_the_loops_of_products_keep_their_vectors_in_registers():
    @numba.njit
    def products(table, ids, count, shares, batch, out):
        tiles.store(out, 0, tiles.dots(table, ids, 0, batch, LANES))
        tiles.collect(table, ids, 0, count, shares, batch, False, ids)
        tiles.spread(table, ids, 0, count, shares, batch, LANES, ids)

    products(random_rows(12, 100), IDS, 7, NUMBERS, random_rows(BATCH, 100), np.zeros(WIDTH, np.float32))
    (assembly,) = products.inspect_asm().values()
    # An innermost loop is a label, and then only instructions up to a jump back to it.
    loops = [match[0] for match in re.finditer(r"^(\.?LBB\w+):\n(\t.*\n)*?\t.*\1$", assembly, re.MULTILINE)]
    multiplying = [loop for loop in loops if re.search("fmla|fmadd|mulps", loop)]
    assert len(multiplying) == 1 + 2 * len(tiles._BLOCKS)
    on_stack = r".*(?:mm\d.*\(%rsp\)|\(%rsp\).*mm\d|\tq\d.*\[sp).*"
    assert re.findall(on_stack, "\n".join(multiplying)) == []
