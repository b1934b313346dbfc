import multiprocessing
import os
import threading
import time
from contextlib import closing

import pytest

from fastvec._base.threads import ThreadPool, ordered_map


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("jobs", [0, 1, 50])
def test_results_come_in_the_order_of_their_jobs(threads, jobs):
    def square(number):
        time.sleep(number % 3 / 1000)
        return number**2

    with closing(ThreadPool(threads)) as pool:
        assert pool.map(square, range(jobs)) == [number**2 for number in range(jobs)]


@pytest.mark.parametrize(("jobs", "threads", "runs_here"), [(1, 4, True), (3, 1, True), (3, 4, False)])
def test_no_thread_starts_for_one_job_or_one_thread(jobs, threads, runs_here):
    workers = ordered_map(lambda _: threading.current_thread(), range(jobs), threads)
    assert [worker is threading.current_thread() for worker in workers] == [runs_here] * jobs


@pytest.mark.parametrize("culprit", ["job", "poll"])
def test_an_error_stops_the_running_jobs_and_drops_the_others(culprit):
    has_begun = threading.Event()
    stop = threading.Event()
    finished = []

    def long():
        has_begun.set()
        assert stop.wait(60)
        time.sleep(0.2)
        finished.append("long")

    def fail():
        has_begun.wait(60)
        raise KeyboardInterrupt

    jobs = [long, *[fail] * (culprit == "job"), long, lambda: finished.append("late")]
    with closing(ThreadPool(2)) as pool:
        with pytest.raises(KeyboardInterrupt):
            pool.run(jobs, poll=fail if culprit == "poll" else lambda: None, abort=stop.set)
        at_return = finished.copy()
        assert pool.map(abs, [-1, -2]) == [1, 2]
    assert set(at_return) == {"long"}
    assert finished == at_return


def test_ctrl_c_while_a_thread_starts_leaves_none_behind(monkeypatch):
    start, started = threading.Thread.start, []

    def start_then_interrupt(thread):
        start(thread)
        started.append(thread)
        if len(started) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_then_interrupt)
    pool = ThreadPool(4, waits=False)
    with pytest.raises(KeyboardInterrupt):
        pool.map(abs, range(8))
    pool.close()
    for thread in started:
        thread.join(30)
    assert not any(thread.is_alive() for thread in started)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="only POSIX forks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_can_use_its_parents_pool():
    with closing(ThreadPool(2)) as pool:
        pool.map(abs, range(8))
        child = multiprocessing.get_context("fork").Process(target=pool.map, args=(abs, range(8)), daemon=True)
        child.start()
        child.join(30)
    assert child.exitcode == 0
