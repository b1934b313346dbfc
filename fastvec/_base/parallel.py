"""Short jobs on plain threads, which leaves room for progress, Ctrl-C, forks and concurrent callers."""

import concurrent.futures.thread  # noqa: F401 (pandas needs it, and cannot import it once the main thread ends.)
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import lru_cache, partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeAlias, TypeVar

from . import machine
from .checks import whole_number

Job = TypeVar("Job")
Result = TypeVar("Result")
_Orders: TypeAlias = SimpleQueue[Callable[[], None] | None]

MAX_THREADS = 1024
_POLL_SECONDS = 0.1


def thread_count(threads: int | None) -> int:
    if threads is None or threads == -1:
        return machine.cores()
    return whole_number("threads (-1 for all cores)", threads, 1, MAX_THREADS)


def _run(job: Callable[[], Any], future: Future[Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)


def _work(orders: _Orders) -> None:
    while order := orders.get():
        order()
        del order  # A result may be large.


def _next_polling(queue: SimpleQueue[Result], poll: Callable[[], object]) -> Result:
    while True:
        with suppress(Empty):
            return queue.get(timeout=_POLL_SECONDS)
        poll()


def _dismiss(orders: _Orders, started: list[threading.Thread]) -> None:
    with suppress(Empty):
        while True:
            orders.get_nowait()
    for _ in started:
        orders.put(None)


class ThreadPool:
    """Up to this many threads, which start as they are needed and last until it is closed or collected.

    Closing drops the jobs that have not begun. If the pool `waits`, the others are finished first.
    `ThreadPoolExecutor` takes no jobs once the main thread has ended, though another thread may still be training.
    """

    def __init__(self, threads: int, waits: bool = True) -> None:
        self.threads = threads
        self._waits = waits
        self._orders: _Orders = SimpleQueue()
        self._started: list[threading.Thread] = []
        self._dismiss = weakref.finalize(self, _dismiss, self._orders, self._started)
        self._dismiss.atexit = False

    def _put(self, order: Callable[[], None]) -> None:
        if self._started and not self._started[0].is_alive():  # A forked child has none of its parent's threads.
            self._started.clear()
        if len(self._started) < self.threads:
            # A daemon, so that a generator which was left half used does not keep the program from ending.
            thread = threading.Thread(target=_work, args=[self._orders], name="fastvec", daemon=True)
            self._started.append(thread)  # First, since Ctrl-C can end `start` when the thread is already running.
            try:
                thread.start()
            except RuntimeError as error:
                raise OSError(f"{error}: memory or the limit on processes has run out; lower threads=") from None
        self._orders.put(order)

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        future = Future[Result]()
        self._put(partial(_run, job, future))
        return future

    def run(
        self,
        jobs: Sequence[Callable[[], Result]],
        poll: Callable[[], object] = lambda: None,
        abort: Callable[[], object] = lambda: None,
    ) -> list[Result]:
        """The jobs' results. The caller only waits, and meanwhile calls `poll` ten times a second.

        After an error or Ctrl-C, it drops the jobs that have not begun, calls `abort`, and waits for the others.
        Futures could do all that, but they hold the GIL several times as long.
        """
        locks = [threading.Lock() for _ in jobs]
        results: list[Any] = [None] * len(jobs)
        errors: SimpleQueue[BaseException | None] = SimpleQueue()
        is_dropped = False

        def run_one(number: int) -> None:
            with locks[number]:
                try:
                    results[number] = None if is_dropped else jobs[number]()
                    errors.put(None)
                except BaseException as error:
                    errors.put(error)

        try:
            for number in range(len(jobs)):
                self._put(partial(run_one, number))
            for _ in jobs:
                error = _next_polling(errors, poll)
                if error:
                    raise error
        except BaseException:
            is_dropped = True
            abort()
            for lock in locks:
                lock.acquire()
                lock.release()
            raise
        return results

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """No job is still running when it returns or raises."""
        calls = [partial(function, job) for job in jobs]
        if self.threads == 1 or len(calls) == 1:
            return [call() for call in calls]
        return self.run(calls)

    def close(self) -> None:
        self._dismiss()
        if self._waits and not sys.is_finalizing():
            for thread in filter(threading.Thread.is_alive, self._started):
                thread.join()


class PerThread(threading.local, Generic[Result]):
    """`get` gives each thread a result of `make` that is its own, and the same one while the arguments stay."""

    def __init__(self, make: Callable[..., Result]) -> None:
        self.get: Callable[..., Result] = lru_cache(1)(make)


def ordered_map(
    function: Callable[[Job], Result], jobs: Iterable[Job], threads: int, lookahead: int = 2
) -> Generator[Result, None, None]:
    """Like `map`, with at most `lookahead` jobs a thread in hand. An error, or closing it, drops the waiting jobs."""
    if threads == 1:
        yield from map(function, jobs)
        return
    pending: deque[Future[Result]] = deque()
    with closing(ThreadPool(threads)) as pool:
        for job in jobs:
            pending.append(pool.submit(partial(function, job)))
            if len(pending) >= lookahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead(items: Iterator[Result], depth: int, waits: bool = True) -> Generator[Result, None, None]:
    """The same items, up to `depth` of them made by another thread while the caller works on an earlier one."""
    following = partial(next, items, None)
    with closing(ThreadPool(1, waits)) as pool:
        pending = deque(pool.submit(following) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(following))
            yield item
