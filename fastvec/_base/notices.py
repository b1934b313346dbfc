"""What a user is told while work goes on: log lines, warnings and progress bars."""

import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from .results import printable

Item = TypeVar("Item")

_PROGRESS: ContextVar[bool | None] = ContextVar("progress", default=None)
_SECONDS_WITHOUT_BAR = 0.5


def note(message: str) -> None:
    """Log one line on the `fastvec` logger, about a choice that was made on the user's behalf."""
    logging.getLogger("fastvec").info("%s", printable(message))


def warn(message: str) -> None:
    """Warn that a result covers less than the user gave. The warning points at the caller's own line."""
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastvec."):
        frame = frame.f_back
        level += 1
    warnings.warn(printable(message), stacklevel=level)


class _AboveBar(logging.Handler):
    def __init__(self, bar: Any) -> None:
        super().__init__()
        self.bar = bar

    def emit(self, record: logging.LogRecord) -> None:
        self.bar.write(record.getMessage(), file=sys.stderr)


@contextmanager
def showing_progress(shown: bool | None) -> Iterator[None]:
    token = _PROGRESS.set(_PROGRESS.get() if shown is None else shown)
    try:
        yield
    finally:
        _PROGRESS.reset(token)


def progress_is_asked_for() -> bool:
    return bool(_PROGRESS.get())


def tracked(
    items: Iterable[Item], description: str, unit: str, total: int | None = None, size: Callable[[Any], int] = len
) -> Iterator[Item]:
    """The same items, for work that is often over at once: a bar appears only if it lasts, or was asked for."""
    rest = iter(items)
    deadline = time.monotonic() + _SECONDS_WITHOUT_BAR
    done = 0
    if not progress_is_asked_for():
        for item in rest:
            yield item
            done += size(item)
            if time.monotonic() > deadline:
                break
        else:
            return
    with progress_bar(None, description, total, unit, done) as bar:
        for item in rest:
            yield item
            bar.update(size(item))


@contextmanager
def progress_bar(
    shown: bool | None, description: str, total: int | None = None, unit: str = "tokens", done: int = 0
) -> Iterator[Any]:
    """A tqdm bar, by default only on a terminal or in a notebook. The compiler's notices are printed above it."""
    from tqdm.auto import tqdm

    shown = _PROGRESS.get() if shown is None else shown
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with tqdm(
        desc=description, total=total, initial=done, unit=f" {unit}", unit_scale=True, disable=not shown, leave=False
    ) as bar:
        compiler = logging.getLogger("fastvec.kernels")
        handler = _AboveBar(bar)
        if shown and not compiler.hasHandlers():  # Otherwise the program's own logging shows the notice.
            compiler.addHandler(handler)
        if shown and not compiler.level:  # By default a logger drops such notices before any handler sees them.
            compiler.setLevel(logging.INFO)
        try:
            yield bar
        finally:
            compiler.removeHandler(handler)
