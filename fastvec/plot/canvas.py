"""Figures, words placed on them, and maps of words in a plane."""

import math
import os
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError, PathLike, import_extra, suggestion, whole_number
from .._base.linalg import principal_axes, unit
from .._base.notices import note
from ..text.tokenizer import Word
from ..vectors import Vectors, as_vectors, space_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
MAX_MAP_WORDS = 500
_MARKERS = "os^Dv*PX"


def _family(fonts: Any, font: PathLike) -> str:
    path = Path(font).expanduser()
    if path.is_file():
        try:
            fonts.fontManager.addfont(path)
        except RuntimeError as error:
            raise InputError(f"{path} is not a font file ({error})") from None
        return str(fonts.get_font(path).family_name)
    name = os.fspath(font)
    if name.lower() not in map(str.lower, known := fonts.get_font_names()):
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
            families = [*families, family]
            missing = left
    if missing:
        raise InputError(
            f"no font that Matplotlib knows has {len(missing)} of these words' characters, such as {missing[0]!r}; "
            "pass font= with the file of one that does, such as a Noto font, or leave those words out"
        )
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def new_figure(
    ax: "Axes | None", title: str = "", x: str = "", y: str = "", size: tuple[float, float] = (7, 4.5)
) -> tuple["Figure", Any]:
    """The user's axes with their figure, or else those of a new one of this size."""
    kind = import_extra("matplotlib.axes", "plot").Axes
    from .figure import StandaloneFigure

    axes: Any = StandaloneFigure(size).add_subplot() if ax is None else ax
    if not isinstance(axes, kind):
        raise InputTypeError(f"ax must be one of Matplotlib's Axes, not {type(ax).__name__}")
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    return axes.figure.figure, axes  # The axes may lie in a subfigure.


def _free_box(name: str, point: Any, size: Any, taken: NDArray[Any], frame: NDArray[Any]) -> tuple[int, NDArray[Any]]:
    """Boxes are tried in rings of growing distance from the point. Returns the first free one, after its ring."""
    for ring in range(80):
        turns = np.linspace(0, 2 * math.pi, 8 + 4 * ring, endpoint=False)
        directions = np.column_stack([np.cos(turns), np.sin(turns)])
        to_edges = directions / np.abs(directions).max(axis=1, keepdims=True) * size / 2
        centres = point + directions * (7 + 9 * ring) + to_edges
        low = centres - size / 2
        high = centres + size / 2
        overlaps = ((low[:, None] < taken[:, 2:]) & (high[:, None] > taken[:, :2])).all(axis=2).any(axis=1)
        is_free = ~overlaps & ((low >= frame[:2]) & (high <= frame[2:])).all(axis=1)
        if is_free.any():
            return ring, np.hstack([low, high])[is_free][0]
    raise InputError(f"there is no room to write {name[:40]!r}; draw fewer or shorter words")


def name_points(
    figure: Any,
    axes: Any,
    points: NDArray[Any],
    names: Sequence[object],
    style: dict[str, Any],
    avoid: NDArray[Any] | None = None,
) -> None:
    """Write each name in the nearest free place, with a line to its point if that is far. Call it last."""
    from .figure import StandaloneFigure, size_of

    figure.draw_without_rendering()
    if isinstance(figure, StandaloneFigure):  # A user's figure may get more panels, and must then be laid out again.
        figure.set_layout_engine("none")
    pixels = axes.transData.transform(points)
    frame = axes.get_window_extent().extents
    marks = pixels if avoid is None else np.vstack([pixels, axes.transData.transform(avoid)])
    taken = np.hstack([marks - 4, marks + 4])
    for point, pixel, name in zip(points, pixels, names, strict=True):
        text = axes.text(*point, str(name), fontsize=9, ha="center", va="center", **style)
        ring, box = _free_box(str(name), pixel, size_of(text) + 2, taken, frame)
        taken = np.vstack([taken, box])
        centre, edge = axes.transData.inverted().transform([(box[:2] + box[2:]) / 2, pixel.clip(box[:2], box[2:])])
        text.set_position(centre)
        if ring:
            axes.plot(*np.transpose([point, edge]), color="0.7", linewidth=0.6, zorder=0, scalex=False, scaley=False)


# Maps


def _directions(vectors: Vectors, words: Sequence[Word]) -> NDArray[np.float32]:
    space = space_of(vectors)
    return unit(space.matrix[[space.row_of(word) for word in words]])


def _plane(rows: NDArray[Any]) -> tuple[NDArray[Any], list[str]]:
    """The first two principal directions as columns, and a name for each."""
    centred = np.pad(rows - rows.mean(axis=0), ((0, 0), (0, 1)))  # The extra column gives one dimension a second.
    variances, axes = principal_axes(centred.T.astype(np.float64) @ centred)
    shares = variances.clip(0) / max(variances.sum(), 1e-30)
    return axes[:-1, :2], [f"component {k + 1} ({shares[k]:.0%} of the variance)" for k in range(2)]


def word_map(
    vectors: Vectors | PathLike,
    words: Iterable[Word],
    labels: Iterable[Hashable] | Mapping[Word, Hashable] | None = None,
    *,
    font: PathLike | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """A PCA map of the words' directions. `labels`, a list or a mapping from word to label, colours them.

    `font` is the name or the file of a font, which is tried before the installed ones.
    """
    words = [words] if isinstance(words, str) else list(words)
    if not 2 <= len(words) <= MAX_MAP_WORDS:
        raise InputError(f"a map takes 2 to {MAX_MAP_WORDS} words, not {len(words):,}")
    if isinstance(labels, Mapping):
        labels = [labels.get(word, "other") for word in words]
    groups = [None] * len(words) if labels is None else list(labels)
    if len(groups) != len(words):
        raise InputError(f"there are {len(words)} words but {len(groups)} labels; give each word one label")
    rows = _directions(as_vectors(vectors), words)
    style = lettering([*words, *groups], font)
    plane, (x, y) = _plane(rows)
    points = (rows - rows.mean(axis=0)) @ plane
    scale = max(1, math.sqrt(sum(len(str(word)) + 2 for word in words) / 700))
    figure, axes = new_figure(ax, "Words by their two main directions", x, y, (9 * scale, 6.5 * scale))
    colours = import_extra("matplotlib", "plot").colormaps["tab10"]
    distinct = list(dict.fromkeys(groups))
    dots = []
    for k, label in enumerate(distinct):
        own = points[[group == label for group in groups]]
        dots.append(axes.scatter(*own.T, s=24, color=colours(k % 10), marker=_MARKERS[k // 10 % 8]))
    axes.margins(0.1)
    if labels is not None:
        # Beside a user's axes there may be other panels.
        draw_legend = partial(figure.legend, loc="outside right upper", frameon=False) if ax is None else axes.legend
        legend = draw_legend(dots, ["label"] * len(dots), ncols=1 + len(dots) // 28)
        # Matplotlib would hide a label such as "_a".
        for text, label in zip(legend.get_texts(), distinct, strict=True):
            text.set(text=str(label), **style)
    name_points(figure, axes, points, words, style)
    return figure


def analogy(
    vectors: Vectors | PathLike,
    a: Word,
    b: Word,
    c: Word,
    topn: int = 3,
    *,
    font: PathLike | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """The arrow from b to a, the same arrow from c, and the best answers, on the PCA plane of a, b, c and the first."""
    vectors = as_vectors(vectors)
    answers = vectors.analogy(a, b, c, whole_number("topn", topn, 0, MAX_MAP_WORDS))
    rows = _directions(vectors, [a, b, c, *(word for word, _ in answers)])
    # A projection is linear, so the arrows stay equal and the second still ends at a - b + c.
    points = rows @ _plane(rows[:4])[0]
    tip = points[0] - points[1] + points[2]
    names = [a, b, c, *(f"{word} ({score:.2f})" for word, score in answers)]
    style = lettering(names, font)
    figure, axes = new_figure(ax, size=(7, 5))
    axes.set_title(f"{a} - {b} + {c}", **style)
    for start, end, line in ((points[1], points[0], "-"), (points[2], tip, "--")):
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "C0", "linestyle": line, "shrinkB": 5})
    axes.scatter(*points[:3].T, color="C0", label="question")
    axes.scatter(*tip, color="C0", marker="x", label="where the arrow points")
    axes.scatter(*points[3:].T, color="C1", label="answers (cosine)")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    axes.margins(0.25)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize=9)
    arrows = np.vstack([np.linspace(points[1], points[0], 60), np.linspace(points[2], tip, 60)])
    name_points(figure, axes, points, names, style, avoid=arrows)
    return figure
