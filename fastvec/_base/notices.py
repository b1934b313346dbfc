"""What a user is told while work goes on: log lines, warnings and progress bars."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .table import printable


def note(message: str) -> None:
    """Log one line on the `fastvec` logger, about a choice that was made on the user's behalf."""
    logging.getLogger("fastvec").info("%s", printable(message))


def warn(message: str) -> None:
    """Warn that a result covers less than the user gave. The warning points at the caller's own line."""
    frame, level = sys._getframe(), 1  # noqa: SLF001 (The documented way to walk the stack.)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastvec."):
        frame, level = frame.f_back, level + 1
    warnings.warn(printable(message), stacklevel=level)


class _AboveBar(logging.Handler):
    def __init__(self, bar: Any) -> None:
        super().__init__()
        self.bar = bar

    def emit(self, record: logging.LogRecord) -> None:
        self.bar.write(record.getMessage(), file=sys.stderr)


@contextmanager
def progress_bar(
    shown: bool | None, description: str, total: int | None = None, unit: str = "tokens", done: int = 0
) -> Iterator[Any]:
    """A tqdm bar, by default only on a terminal or in a notebook. The compiler's notices are printed above it."""
    from tqdm.auto import tqdm

    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with tqdm(
        desc=description, total=total, initial=done, unit=f" {unit}", unit_scale=True, disable=not shown, leave=False
    ) as bar:
        compiler, handler = logging.getLogger("fastvec.kernels"), _AboveBar(bar)
        if shown and not compiler.hasHandlers():  # Otherwise the program's own logging shows the notice.
            compiler.addHandler(handler)
        if shown and not compiler.level:  # By default a logger drops such notices before any handler sees them.
            compiler.setLevel(logging.INFO)
        try:
            yield bar
        finally:
            compiler.removeHandler(handler)
