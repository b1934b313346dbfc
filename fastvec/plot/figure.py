"""The figure that every picture is drawn on. Only this module needs Matplotlib in order to load."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


@contextmanager
def _no_glyph_warnings() -> Iterator[None]:
    """Every visible character has been given a font, but Matplotlib also warns of invisible ones, such as a tab."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


@_no_glyph_warnings()
def size_of(text: Any) -> Any:
    """A text's width and height in pixels."""
    return text.get_window_extent().size


class StandaloneFigure(Figure):
    """A figure that pyplot does not know of, so that it needs no screen and no closing."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, dpi=110, layout="constrained")
        FigureCanvasAgg(self)

    @_no_glyph_warnings()
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)

    @_no_glyph_warnings()
    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        """Notebooks show only pyplot's figures without this."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()
