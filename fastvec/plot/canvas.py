"""Figures, and words placed on them."""

import io
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}  # A word such as $x_1$ is not a formula.


def _png(figure: "Figure") -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def new_figure(title: str, x: str = "", y: str = "", size: tuple[float, float] = (7, 4.5)) -> tuple["Figure", Any]:
    """A figure that pyplot does not know of, so that it needs no screen and no closing."""
    figure = import_extra("matplotlib.figure", "plot").Figure(size, dpi=110, layout="constrained")
    import_extra("matplotlib.backends.backend_agg", "plot").FigureCanvasAgg(figure)
    figure._repr_png_ = partial(_png, figure)  # Notebooks show only pyplot's figures without it.
    axes = figure.add_subplot()
    axes.set_title(title, **AS_TYPED)
    axes.set(xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _places(point: NDArray[Any], size: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Boxes for a name, in rings of growing distance from its point."""
    for ring in range(80):
        turns = np.linspace(0, 2 * math.pi, 8 + 4 * ring, endpoint=False)
        directions = np.column_stack([np.cos(turns), np.sin(turns)])
        centres = (
            point + directions * (7 + 9 * ring) + directions / np.abs(directions).max(axis=1, keepdims=True) * size / 2
        )
        yield ring, np.hstack([centres - size / 2, centres + size / 2])


def name_points(
    figure: "Figure", axes: Any, points: NDArray[Any], names: Sequence[object], avoid: NDArray[Any] | None = None
) -> None:
    """Write each name in the nearest free place, with a line to its point if that is far. Call it last."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    pixels, frame = axes.transData.transform(points), axes.get_window_extent().extents
    marks = pixels if avoid is None else np.vstack([pixels, axes.transData.transform(avoid)])
    taken = np.hstack([marks - 4, marks + 4])
    for point, pixel, name in zip(points, pixels, names, strict=True):
        text = axes.text(*point, str(name), fontsize=9, ha="center", va="center", **AS_TYPED)
        for ring, boxes in _places(pixel, text.get_window_extent().size + 2):
            meets: Any = (boxes[:, None, :2] < taken[:, 2:]) & (boxes[:, None, 2:] > taken[:, :2])
            overlaps = meets.all(axis=2).any(axis=1)
            free = boxes[~overlaps & (boxes[:, :2] >= frame[:2]).all(axis=1) & (boxes[:, 2:] <= frame[2:]).all(axis=1)]
            if len(free):
                centre, edge = axes.transData.inverted().transform(
                    [(free[0, :2] + free[0, 2:]) / 2, pixel.clip(free[0, :2], free[0, 2:])]
                )
                text.set_position(centre)
                if ring:
                    axes.plot(
                        *np.transpose([point, edge]), color="0.7", linewidth=0.6, zorder=0, scalex=False, scaley=False
                    )
                taken = np.vstack([taken, free[0]])
                break
        else:
            raise ValueError(f"there is no room to write {str(name)[:40]!r}; draw fewer or shorter words")
