"""The figure that every picture is drawn on. Only this module needs Matplotlib in order to load."""

import io
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from .canvas import no_glyph_warnings


class StandaloneFigure(Figure):
    """A figure that pyplot does not know of, so that it needs no screen and no closing."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, dpi=110, layout="constrained")
        FigureCanvasAgg(self)

    @no_glyph_warnings()
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)

    @no_glyph_warnings()
    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        """Notebooks show only pyplot's figures without this."""
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()
