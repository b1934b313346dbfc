"""Locks between threads that a forked child can still take, and values that are built once."""

import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast
from weakref import WeakSet

Value = TypeVar("Value")


class Lock:
    """A re-entrant lock. A forked child finds it free, since the thread that held it does not exist there."""

    def __init__(self) -> None:
        self.reset()
        _every_lock.add(self)

    def reset(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


_every_lock: WeakSet[Lock] = WeakSet()


def _reset_every_lock() -> None:
    for lock in _every_lock:
        lock.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_every_lock)


class cached_property(Generic[Value]):
    """Threads that ask at once wait for one value. From Python 3.12 on, that of `functools` lets each build its own."""

    def __init__(self, build: Callable[[Any], Value]) -> None:
        self._build = build
        self._building = Lock()
        self.__doc__ = build.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return cast(Value, self)
        name = self._build.__name__
        with self._building:
            if name not in vars(instance):
                vars(instance)[name] = self._build(instance)
            return cast(Value, vars(instance)[name])
