"""Short jobs on plain threads, which leaves room for progress, Ctrl-C, forks and concurrent callers."""

import concurrent.futures.thread  # noqa: F401 (pandas needs it, and cannot import it once the main thread ends.)
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeAlias, TypeVar

from . import machine
from .checks import whole_number

Job = TypeVar("Job")
Result = TypeVar("Result")
Submit: TypeAlias = Callable[[Callable[[], Any]], Future[Any]]

MAX_THREADS = 1024


def thread_count(threads: int | None) -> int:
    if threads is None or threads == -1:
        return machine.cores()
    return whole_number("threads (-1 for all cores)", threads, 1, MAX_THREADS)


@contextmanager
def thread_pool(threads: int, waits: bool = True) -> Iterator[Submit]:
    """Jobs that have not begun by the end are dropped. If it `waits`, the others are finished first.

    `ThreadPoolExecutor` takes no jobs once the main thread has ended, though another thread may still be training.
    """
    waiting: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
    started: list[Thread] = []
    is_open = True

    def run(job: Callable[[], Any], future: Future[Any]) -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    def work() -> None:
        while (order := waiting.get()) and is_open:
            run(*order)
            del order  # A result may be large.

    def submit(job: Callable[[], Any]) -> Future[Any]:
        waiting.put((job, future := Future[Any]()))
        if len(started) < threads:
            # A daemon, so that a generator which was left half used does not keep the program from ending.
            thread = Thread(target=work, name="fastvec", daemon=True)
            try:
                thread.start()
            except RuntimeError as error:
                raise OSError(f"{error}: memory or the limit on processes has run out; lower threads=") from None
            started.append(thread)
        return future

    try:
        yield submit
    finally:
        is_open = False
        for _ in range(threads):
            waiting.put(None)
        for thread in started if waits and not sys.is_finalizing() else ():
            thread.join()


def ordered_map(
    function: Callable[[Job], Result], jobs: Iterable[Job], threads: int, lookahead: int = 2
) -> Generator[Result, None, None]:
    """Like `map`, with at most `lookahead` jobs a thread in hand. An error, or closing it, drops the waiting jobs."""
    if threads == 1:
        yield from map(function, jobs)
        return
    pending: deque[Future[Result]] = deque()
    with thread_pool(threads) as submit:
        for job in jobs:
            pending.append(submit(partial(function, job)))
            if len(pending) >= lookahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead(items: Iterator[Result], depth: int, waits: bool = True) -> Generator[Result, None, None]:
    """The same items, up to `depth` of them made by another thread while the caller works on an earlier one."""
    following = partial(next, items, None)
    with thread_pool(1, waits) as submit:
        pending = deque(submit(following) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(submit(following))
            yield item
