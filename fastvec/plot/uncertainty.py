"""Pictures of the tables that `evaluate.stability` and `evaluate.shift` give."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._base.atomic import PathLike
from .._base.checks import whole_number
from .canvas import blank_figure, lettering, name_points, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows: TypeAlias = Iterable[Mapping[str, Any]]

MAX_PANELS = 24
_MAX_NAMES = 100


def _rows(table: Rows, column: str, maker: str) -> list[Mapping[str, Any]]:
    rows = list(table)
    if not rows or not all(isinstance(row, Mapping) and column in row for row in rows):
        raise ValueError(f"this picture needs rows of the table that evaluate.{maker} returns")
    return rows


def stability(table: Rows, topn: int = 10, *, font: PathLike | None = None) -> "Figure":
    """A panel for each word, with its `topn` steadiest neighbours: their cosines, spreads and shares of the runs."""
    topn = whole_number("topn", topn, 1, _MAX_NAMES)
    panels: dict[Any, list[Mapping[str, Any]]] = {}
    for row in _rows(table, "share", "stability"):
        if len(panel := panels.setdefault(row["word"], [])) < topn:
            panel.append(row)
    if len(panels) > MAX_PANELS:
        raise ValueError(f"this picture takes up to {MAX_PANELS} words, not {len(panels):,}; pass the rows of fewer")
    style = lettering([*panels, *(row["neighbour"] for rows in panels.values() for row in rows)], font)
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down, height = -(-len(panels) // across), 0.9 + 0.23 * max(map(len, panels.values()))
    figure = blank_figure((max(3.7 * across, 6), height * down + 0.3))
    figure.supxlabel("cosine ± its spread (in brackets, the share of runs that list the neighbour)", fontsize=10)
    for k, (word, rows) in enumerate(panels.items()):
        axes, places = figure.add_subplot(down, across, k + 1, sharex=figure.axes[0] if k else None), range(len(rows))
        cosines, shares = [row["mean_cosine"] for row in rows], [row["share"] for row in rows]
        axes.errorbar(cosines, places, xerr=[row["spread"] or 0 for row in rows], fmt="none", color="0.6", zorder=1)
        axes.scatter(cosines, places, c=shares, cmap="Blues", vmin=0, vmax=1, edgecolors="C0")
        axes.set_title(str(word), **style)
        axes.set_yticks(places, [f"{row['neighbour']} ({row['share']:.0%})" for row in rows], **style)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def shift(table: Rows, topn: int = 20, *, font: PathLike | None = None) -> "Figure":
    """Each word's score against its count, with the significant ones marked and the first `topn` named."""
    rows, topn = _rows(table, "significant", "shift"), whole_number("topn", topn, 0, _MAX_NAMES)
    names = [row["word"] for row in rows[:topn]]
    style = lettering(names, font)
    points = np.array([(row["before_count"] + row["after_count"], row["score"]) for row in rows])
    significant = np.array([row["significant"] for row in rows], bool)
    title = f"{significant.sum():,} of {len(rows):,} words changed more than chance explains"
    figure, axes = new_figure(title, "count in both sources", "change beyond chance, in standard deviations", (9, 6))
    axes.set_xscale("log")
    axes.scatter(*points[~significant].T, s=7, color="0.65", linewidths=0, rasterized=True, label="within chance")
    axes.scatter(*points[significant].T, s=18, color="C3", linewidths=0, label="significant")
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.margins(0.08)
    axes.legend(frameon=False, loc="lower right")
    name_points(figure, axes, points[:topn], names, style, avoid=points[: 5 * topn])
    return figure
