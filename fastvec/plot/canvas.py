"""Figures, and words placed on them."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, PathLike, import_extra, suggestion
from .._base.notices import note

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _family(fonts: Any, font: PathLike) -> str:
    if (path := Path(font).expanduser()).is_file():
        try:
            fonts.fontManager.addfont(path)
        except RuntimeError as error:
            raise InputError(f"{path} is not a font file ({error})") from None
        return str(fonts.get_font(path).family_name)
    if (name := os.fspath(font)).lower() not in map(str.lower, known := fonts.get_font_names()):
        raise InputError(f"font= takes a font file or an installed font's name, not {name!r}{suggestion(name, known)}")
    return name


def _lacking(fonts: Any, family: str, letters: list[str]) -> list[str]:
    face = fonts.get_font(fonts.findfont(fonts.FontProperties(family=[family])))
    return [letter for letter in letters if not face.get_char_index(ord(letter))]


def _installed(fonts: Any) -> list[str]:
    """Upright families, those without serifs first. "Last Resort" has only a box for each script."""
    usual = [font for font in fonts.fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")]
    names = {font.name for font in usual if not re.match(r"\.?Last ?Resort", font.name) and Path(font.fname).exists()}
    return sorted(names, key=lambda name: ("Sans" not in name, name))


def lettering(words: Iterable[object], font: PathLike | None) -> dict[str, Any]:
    """Keywords for writing a user's words as they stand, and never as formulas.

    Each letter comes from `font`, or else from the usual font, or else from any installed one that has it.
    """
    fonts = import_extra("matplotlib.font_manager", "plot")
    families = ([] if font is None else [_family(fonts, font)]) + fonts.FontProperties().get_family()
    missing = list(dict.fromkeys(letter for word in words for letter in str(word) if letter.isprintable()))
    for family in families:
        missing = _lacking(fonts, family, missing)
    for family in _installed(fonts) if missing else ():
        if missing and (left := _lacking(fonts, family, missing)) != missing:
            note(f"{families[0]} lacks {len(missing) - len(left)} of these words' characters, so {family} draws them")
            families, missing = [*families, family], left
    if missing:
        raise InputError(
            f"no font that Matplotlib knows has {len(missing)} of these words' characters, such as {missing[0]!r}; "
            "pass font= with the file of one that does, such as a Noto font, or leave those words out"
        )
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def blank_figure(size: tuple[float, float]) -> "Figure":
    import_extra("matplotlib.figure", "plot")
    from .figure import StandaloneFigure

    return StandaloneFigure(size)


def new_figure(title: str, x: str = "", y: str = "", size: tuple[float, float] = (7, 4.5)) -> tuple["Figure", Any]:
    figure = blank_figure(size)
    axes = figure.add_subplot()
    axes.set(title=title, xlabel=x, ylabel=y)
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
    figure: Any,
    axes: Any,
    points: NDArray[Any],
    names: Sequence[object],
    style: dict[str, Any],
    avoid: NDArray[Any] | None = None,
) -> None:
    """Write each name in the nearest free place, with a line to its point if that is far. Call it last."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    pixels, frame = axes.transData.transform(points), axes.get_window_extent().extents
    marks = pixels if avoid is None else np.vstack([pixels, axes.transData.transform(avoid)])
    taken = np.hstack([marks - 4, marks + 4])
    for point, pixel, name in zip(points, pixels, names, strict=True):
        text = axes.text(*point, str(name), fontsize=9, ha="center", va="center", **style)
        for ring, boxes in _places(pixel, figure.size_of(text) + 2):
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
            raise InputError(f"there is no room to write {str(name)[:40]!r}; draw fewer or shorter words")
