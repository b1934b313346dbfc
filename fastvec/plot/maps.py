"""Words as points in a plane."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, PathLike, import_extra, whole_number
from .._base.linalg import principal_axes, unit
from ..corpus.vocabulary import vocabulary_of
from ..text.tokenizer import Word
from ..vectors import Vectors, as_vectors
from ..vectors.vectors import space_of
from .canvas import lettering, name_points, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_MAP_WORDS = 500
_MARKERS = "os^Dv*PX"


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
    space = space_of(as_vectors(vectors))
    rows = unit(space.matrix[[space.row_of(word) for word in words]])
    style = lettering([*words, *groups], font)
    plane, axis_names = _plane(rows)
    points = (rows - rows.mean(axis=0)) @ plane
    scale = max(1, math.sqrt(sum(len(str(word)) + 2 for word in words) / 700))
    figure, axes = new_figure(
        "Words by their two main directions", axis_names[0], axis_names[1], (9 * scale, 6.5 * scale)
    )
    colours, distinct = import_extra("matplotlib", "plot").colormaps["tab10"], list(dict.fromkeys(groups))
    dots = [
        axes.scatter(
            *points[[group == label for group in groups]].T, s=24, color=colours(k % 10), marker=_MARKERS[k // 10 % 8]
        )
        for k, label in enumerate(distinct)
    ]
    axes.margins(0.1)
    if labels is not None:
        legend = figure.legend(
            dots, ["label"] * len(dots), loc="outside right upper", frameon=False, ncols=1 + len(dots) // 28
        )
        for text, label in zip(
            legend.get_texts(), distinct, strict=True
        ):  # Matplotlib would hide a label such as "_a".
            text.set(text=str(label), **style)
    name_points(figure, axes, points, words, style)
    return figure


def analogy(
    vectors: Vectors | PathLike, a: Word, b: Word, c: Word, topn: int = 3, *, font: PathLike | None = None
) -> "Figure":
    """The arrow from b to a, the same arrow from c, and the best answers, on the PCA plane of a, b, c and the first."""
    vectors = as_vectors(vectors)
    answers = vectors.analogy(a, b, c, whole_number("topn", topn, 0, MAX_MAP_WORDS))
    rows = unit(
        space_of(vectors).matrix[
            [vocabulary_of(vectors).find(word) for word in (a, b, c, *(word for word, _ in answers))]
        ]
    )
    # A projection is linear, so the arrows stay equal and the second still ends at a - b + c.
    points = rows @ _plane(rows[:4])[0]
    tip = points[0] - points[1] + points[2]
    names = [a, b, c, *(f"{word} ({score:.2f})" for word, score in answers)]
    style = lettering(names, font)
    figure, axes = new_figure("", size=(7, 5))
    axes.set_title(f"{a} - {b} + {c}", **style)
    for start, end, line in ((points[1], points[0], "-"), (points[2], tip, "--")):
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "C0", "linestyle": line, "shrinkB": 5})
    axes.scatter(*points[:3].T, color="C0", label="question")
    axes.scatter(*tip, color="C0", marker="x", label="where the arrow points")
    axes.scatter(*points[3:].T, color="C1", label="answers (cosine)")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    axes.margins(0.25)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    arrows = np.vstack([np.linspace(points[1], points[0], 60), np.linspace(points[2], tip, 60)])
    name_points(figure, axes, points, names, style, avoid=arrows)
    return figure
