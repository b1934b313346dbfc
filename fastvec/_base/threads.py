"""How many threads a call may use. Its `threads=` holds for all that it does, BLAS's products included."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from . import machine
from .checks import whole_number
from .locks import Lock

MAX_THREADS = 1024
_LIMIT: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count(threads: int | None = None) -> int:
    """By default, as many as the present call was given, or else every core."""
    if threads is None:
        return _LIMIT.get() or machine.cores()
    if threads == -1:
        return machine.cores()
    return whole_number("threads (-1 for all cores)", threads, 1, MAX_THREADS)


def use_one_thread() -> None:
    """For a thread that is one of many, so that its jobs start no more."""
    _LIMIT.set(1)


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
