"""What different threads write lies in different cache lines, even where those have 128 bytes."""

from types import SimpleNamespace

import numba
import numpy as np
import pytest

from fastvec.kernels import atomics
from fastvec.training.schedulers import Hogwild
from fastvec.training.table import Layout, aligned_array


def lines(array):
    return range(array.ctypes.data // 128, (array.ctypes.data + array.nbytes - 1) // 128 + 1)


@pytest.mark.parametrize("length", [1, 31, 32, 33])
def test_an_aligned_array_owns_its_cache_lines(length):
    array = aligned_array(length, np.float32)
    assert (array.ctypes.data % 128, array.tolist()) == (0, [0] * length)
    assert 128 * lines(array).stop <= array.base.ctypes.data + array.base.nbytes


@pytest.mark.parametrize("dim", [1, 20, 100])
def test_threads_copies_of_hot_rows_share_no_cache_line(dim):
    layout = Layout({("inputs",): 101})
    scheduler = Hogwild(SimpleNamespace(layout=layout, dim=dim, chunks=99, chunk_length=85, epochs=1), 3)
    rows = scheduler.table.rows
    parts = [rows[: layout.size]]
    for copies in scheduler.copies:
        offset, snapshot = copies.offset, copies.snapshot
        assert len(rows[offset:]) >= len(snapshot) == 7
        parts += [rows[offset : offset + len(snapshot)], snapshot]
    used = [line for part in parts for line in lines(part)]
    assert len(used) == len(set(used))


def test_flags_lie_apart_and_change_alone():
    @numba.njit
    def use(flags):
        atomics.write(flags, 1, 8)
        return atomics.change(flags, 2, 7, 9), atomics.change(flags, 1, 7, 0), atomics.add(flags, 2, 5)

    flags = atomics.new_flags(4, 7)
    assert use(flags) == (True, False, 9)
    assert (flags[:, 0].tolist(), flags.strides[0]) == ([7, 8, 14, 7], 128)
