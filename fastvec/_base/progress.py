"""Progress bars."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
    """A tqdm bar. Left to choose, it appears on a terminal or in a notebook. It also explains a pause to compile."""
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
