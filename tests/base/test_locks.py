import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from numba.core.compiler_lock import global_compiler_lock

import fastvec
from fastvec._base.locks import cached_property
from fastvec.kernels.jit import kernel
from fastvec.search.segments import Segments

from ..conftest import needs_fork


def test_threads_that_ask_at_once_build_a_value_once():
    built = []

    class Owner:
        @cached_property
        def value(self):
            built.append(object())
            time.sleep(0.05)
            return built[-1]

    owner = Owner()
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda _: owner.value, range(16))) == built * 16


@needs_fork
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_another_threads_add_can_add(monkeypatch):
    index = fastvec.DocumentIndex.build(["a red boat", "a blue car"] * 9, dim=4)
    is_inside, may_leave, changed = threading.Event(), threading.Event(), Segments.changed

    def stalled(*arguments):
        monkeypatch.undo()
        is_inside.set()
        may_leave.wait()
        return changed(*arguments)

    def add_in_child():
        assert index.add(["a green boat"]).search("green")[0]["document"] == 18

    monkeypatch.setattr(Segments, "changed", stalled)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(index.add, ["a boat"])
        is_inside.wait()
        child = multiprocessing.get_context("fork").Process(target=add_in_child)
        child.start()
        may_leave.set()
        child.join(60)
        child.kill()
    assert child.exitcode == 0


@needs_fork
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_while_another_thread_compiles_can_compile():
    is_compiling = threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            is_compiling.set()
            time.sleep(0.3)

    def compile_in_child():
        assert kernel(lambda x: x + 1)(1) == 2

    with ThreadPoolExecutor(1) as pool:
        pool.submit(compile_slowly)
        is_compiling.wait()
        child = multiprocessing.get_context("fork").Process(target=compile_in_child)
        child.start()
        child.join(60)
        child.kill()
    assert child.exitcode == 0
