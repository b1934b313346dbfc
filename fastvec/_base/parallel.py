"""Short jobs on plain threads, which leaves room for progress, Ctrl-C, forks and concurrent callers."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from . import machine
from .checks import whole_number

Job = TypeVar("Job")
Result = TypeVar("Result")

MAX_THREADS = 1024


def thread_count(threads: int | None) -> int:
    if threads is None or threads == -1:
        return machine.cores()
    return whole_number("threads (-1 for all cores)", threads, 1, MAX_THREADS)


def ordered_map(
    function: Callable[[Job], Result], jobs: Iterable[Job], threads: int, lookahead: int = 2
) -> Generator[Result, None, None]:
    """Like `map`, with at most `lookahead` jobs a thread in hand. An error, or closing it, drops the waiting jobs."""
    if threads == 1:
        yield from map(function, jobs)
        return
    pool = ThreadPoolExecutor(threads, "fastvec")
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(function, job))
            if len(pending) >= lookahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
