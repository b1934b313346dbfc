"""A call's `threads=` and `progress=`, which hold for all that it does, and short jobs on those threads.

The threads are plain ones, which leaves room for progress, Ctrl-C, forks and concurrent callers.
"""

import concurrent.futures.thread  # noqa: F401 (pandas needs it, and cannot import it once the main thread ends.)
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache, partial, wraps
from queue import Empty, SimpleQueue
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

from . import machine
from .checks import whole_number
from .locks import Lock
from .notices import showing_progress

MAX_THREADS = 1024
_LIMIT: ContextVar[int | None] = ContextVar("threads", default=None)
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def thread_count(threads: int | None = None) -> int:
    """By default, as many as the present call was given, or else every core."""
    if threads is None:
        return _LIMIT.get() or machine.cores()
    if threads == -1:
        return machine.cores()
    return whole_number("threads (-1 for all cores)", threads, 1, MAX_THREADS)


@cache
def _blas_libraries() -> list[Any]:
    """Finding them takes milliseconds."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _BlasLimits:
    """BLAS has one setting for the process, so the lowest limit of the calls that are running holds for them all."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._limits: list[int] = []
        self._usual: list[tuple[Any, int]] = []

    def _apply(self) -> None:
        for library, usual in self._usual:
            library.set_num_threads(min([usual, *self._limits]))

    @contextmanager
    def at_most(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._limits:
                self._usual = [(library, library.num_threads) for library in _blas_libraries()]
            self._limits.append(threads)
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._limits.remove(threads)
                self._apply()


_BLAS_LIMITS = _BlasLimits()


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    if threads is None:
        yield
        return
    count = thread_count(threads)
    token = _LIMIT.set(count)
    try:
        with _BLAS_LIMITS.at_most(count):
            yield
    finally:
        _LIMIT.reset(token)


@contextmanager
def running(threads: int | None, progress: bool | None) -> Iterator[None]:
    """None leaves either as the surrounding call has it."""
    with limited_to(threads), showing_progress(progress):
        yield


def long_running(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function with the keyword `threads`, and perhaps `progress`."""

    @wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        threads: Any = keywords.get("threads")
        progress: Any = keywords.get("progress")
        if threads is None and progress is None:
            return function(*arguments, **keywords)
        with running(threads, progress):
            return function(*arguments, **keywords)

    return run


Job = TypeVar("Job")
_Orders: TypeAlias = SimpleQueue[Callable[[], None] | None]

_POLL_SECONDS = 0.1


def _run(job: Callable[[], Any], future: Future[Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)


def _work(orders: _Orders) -> None:
    _LIMIT.set(1)  # This thread is one of many, so its jobs start no more.
    with showing_progress(False):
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

    def __init__(self, threads: int | None = None, waits: bool = True) -> None:
        self._threads = threads
        self._waits = waits
        self._orders: _Orders = SimpleQueue()
        self._started: list[threading.Thread] = []

    @property
    def threads(self) -> int:
        """By default, those of the present call. They are counted only now, since many pools never get a job."""
        self._threads = self._threads or thread_count()
        return self._threads

    def _put(self, order: Callable[[], None]) -> None:
        if self._started and not self._started[0].is_alive():  # A forked child has none of its parent's threads.
            self._started.clear()
        if len(self._started) < self.threads:
            if not self._started:
                weakref.finalize(self, _dismiss, self._orders, self._started).atexit = False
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

    def imap(
        self,
        function: Callable[[Job], Result],
        jobs: Iterable[Job],
        lookahead: int = 2,
        is_quick: Callable[[Job], bool] = lambda _: False,
    ) -> Iterator[Result]:
        """The results in order, with at most `lookahead` jobs a thread in hand. The caller runs quick jobs itself."""
        pending: deque[Callable[[], Result]] = deque()
        for job in jobs:
            call = partial(function, job)
            runs_here = is_quick(job) or self.threads == 1
            if runs_here and not pending:
                yield call()
                continue
            pending.append(call if runs_here else self.submit(call).result)
            if len(pending) >= lookahead * self.threads:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()

    def close(self) -> None:
        if not self._started:
            return
        _dismiss(self._orders, self._started)
        if self._waits and not sys.is_finalizing():
            for thread in filter(threading.Thread.is_alive, self._started):
                thread.join()


class PerThread(threading.local, Generic[Result]):
    """`get` gives each thread a result of `make` that is its own, and the same one while the arguments stay."""

    def __init__(self, make: Callable[..., Result]) -> None:
        self.get: Callable[..., Result] = lru_cache(1)(make)


def ordered_map(
    function: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None, lookahead: int = 2
) -> Generator[Result, None, None]:
    """`ThreadPool.imap`, on threads of its own. An error, or closing it, drops the waiting jobs."""
    if isinstance(jobs, Sized) and len(jobs) < 2:
        yield from map(function, jobs)
        return
    with closing(ThreadPool(threads)) as pool:
        yield from pool.imap(function, jobs, lookahead)


def read_ahead(items: Iterator[Result], depth: int, waits: bool = True) -> Generator[Result, None, None]:
    """The same items, up to `depth` of them made by another thread while the caller works on an earlier one."""
    following = partial(next, items, None)
    with closing(ThreadPool(1, waits)) as pool:
        pending = deque(pool.submit(following) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(following))
            yield item
