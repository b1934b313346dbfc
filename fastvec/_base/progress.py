"""Progress bars."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _ShowOnBar(logging.Handler):
    def __init__(self, bar: Any) -> None:
        super().__init__()
        self.bar = bar

    def emit(self, record: logging.LogRecord) -> None:
        self.bar.set_postfix_str(record.getMessage())


@contextmanager
def progress_bar(
    shown: bool | None, description: str, total: int | None = None, unit: str = "tokens", done: int = 0
) -> Iterator[Any]:
    """A tqdm bar. Left to choose, it appears on a terminal or in a notebook. It also says when a kernel compiles."""
    from tqdm.auto import tqdm

    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with tqdm(
        desc=description, total=total, initial=done, unit=f" {unit}", unit_scale=True, disable=not shown, leave=False
    ) as bar:
        compiler, handler = logging.getLogger("fastvec.kernels"), _ShowOnBar(bar)
        compiler.addHandler(handler)
        if shown and not compiler.level:  # By default a logger drops such notes before any handler sees them.
            compiler.setLevel(logging.INFO)
        try:
            yield bar
        finally:
            compiler.removeHandler(handler)
