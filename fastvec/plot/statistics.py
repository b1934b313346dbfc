"""Charts of numbers: losses, counts, confusions, norms, the fit to PMI, stability and shift."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, PathLike, one_of, real_number, whole_number
from .._base.results import printable
from ..corpus import Corpus
from ..corpus.frequencies import noise_distribution
from ..corpus.vocabulary import vocabulary_of
from ..counts import Cooccurrence
from ..evaluate.labels import ClassificationScore
from ..evaluate.pmi import PmiFit
from ..loading import load
from ..text.tokenizer import Word
from ..vectors import Model, Vectors, as_vectors, space_of
from .canvas import lettering, name_points, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

HEAT_MAP_VALUES = ("counts", "ppmi")
MAX_PANELS = 24
_MAX_NAMES = 100

Rows: TypeAlias = Iterable[Mapping[str, Any]]


def loss(model: Vectors | PathLike, *, ax: "Axes | None" = None) -> "Figure":
    """The mean loss in each epoch."""
    model = as_vectors(model, "model")
    if not (isinstance(model, Model) and model.history):
        raise InputError("these vectors have no loss history; only skip-gram, CBOW and GloVe models do")
    figure, axes = new_figure(ax, f"Training loss ({model.settings.method})", "epoch", "mean loss")
    axes.plot([record.epoch for record in model.history], [record.loss for record in model.history], marker=".")
    axes.locator_params(axis="x", integer=True)
    return figure


def heat_map(
    counts: Cooccurrence | PathLike,
    words: Iterable[Word],
    values: str = "ppmi",
    *,
    shift: float = 1,
    font: PathLike | None = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """The words against each other, as "counts" or as "ppmi", which `shift` turns into max(PMI - ln shift, 0)."""
    words = [words] if isinstance(words, str) else list(words)
    if not 1 <= len(words) <= _MAX_NAMES:
        raise InputError(f"a heat map takes 1 to {_MAX_NAMES} words, not {len(words):,}")
    is_counts = one_of("values", values, HEAT_MAP_VALUES) == "counts"
    if is_counts and shift != 1:
        raise InputError("shift applies to values='ppmi', not to counts")
    counts = counts if isinstance(counts, Cooccurrence) else Cooccurrence.open(counts)
    rows = [vocabulary_of(counts).find(word) for word in words]
    cells = (counts.matrix if is_counts else counts.ppmi(shift))[rows][:, rows].toarray()
    title = "Co-occurrence counts" if is_counts else "PPMI"
    title += "" if shift == 1 else f" shifted by ln {shift:g}"
    side = max(5, 2 + 0.22 * len(words))
    style = lettering(words, font)
    figure, axes = new_figure(ax, title, "context", "word", (side + 1, side))
    image = axes.imshow(cells, cmap="Blues", norm="symlog" if is_counts else "linear", vmin=0, vmax=cells.max() or 1)
    axes.set_xticks(range(len(words)), map(str, words), rotation=90, **style)
    axes.set_yticks(range(len(words)), map(str, words), **style)
    axes.figure.colorbar(image, shrink=0.8)
    return figure


def confusions(
    score: ClassificationScore, labels: int = 20, *, font: PathLike | None = None, ax: "Axes | None" = None
) -> "Figure":
    """How many texts of each label were taken for another, among the `labels` of the commonest confusions."""
    most = whole_number("labels", labels, 2, _MAX_NAMES)
    chosen = dict[Any, None]()
    for row in score.confusions:
        more = chosen | dict.fromkeys([row["label"], row["predicted"]])
        if len(more) <= most:
            chosen = more
    names = score.labels["label"] if len(score.labels) <= most else list(chosen) or score.labels["label"][:most]
    places = {name: place for place, name in enumerate(names)}
    cells = np.zeros((len(names), len(names)), int)
    for row in score.confusions:
        if row["label"] in places and row["predicted"] in places:
            cells[places[row["label"]], places[row["predicted"]]] = row["texts"]
    shown = [printable(text if len(text) <= 40 else text[:39] + "…") for text in map(str, names)]
    side = max(4, 1.5 + 0.3 * len(names)) + 0.08 * max(map(len, shown))
    style = lettering(shown, font)
    title = f"{cells.sum():,} of {sum(score.confusions['texts']):,} confusions in {score.total:,} texts"
    figure, axes = new_figure(ax, title, "predicted", "true label", (side, side))
    axes.imshow(cells, cmap="Blues", vmin=0, vmax=cells.max() or 1)
    axes.set_xticks(range(len(names)), shown, rotation=90, **style)
    axes.set_yticks(range(len(names)), shown, **style)
    for y, x in np.argwhere(cells):
        colour = "white" if cells[y, x] > 0.6 * cells.max() else "black"
        axes.text(x, y, cells[y, x], ha="center", va="center", fontsize=8, color=colour)
    return figure


def pmi_fit(fit: PmiFit, *, ax: "Axes | None" = None) -> "Figure":
    """v . u against PMI - ln K, from the result of `evaluate.pmi_fit`."""
    figure, axes = new_figure(ax, f"{len(fit.dots):,} pairs, r = {fit.r:.2f}", "PMI - ln K", "v · u", (6.5, 5))
    cells = axes.hexbin(fit.shifted_pmi, fit.dots, gridsize=70, bins="log", mincnt=1, linewidths=0.1)
    axes.figure.colorbar(cells, label="pairs")
    ends = np.array([fit.shifted_pmi.min(), fit.shifted_pmi.max()])
    axes.plot(ends, ends, "--", color="0.3", label="equal")
    label = f"fit: slope {fit.slope:.2f}, intercept {fit.intercept:.2f}"
    axes.plot(ends, fit.slope * ends + fit.intercept, color="C3", label=label)
    axes.legend(frameon=False, loc="upper left")
    return figure


def noise(source: Vectors | Corpus | PathLike, exponent: float | None = None, *, ax: "Axes | None" = None) -> "Figure":
    """Each word's chance of being drawn as noise, against its share of the text. A model supplies its own exponent."""
    source = source if isinstance(source, Vectors | Corpus) else load(source)
    if exponent is None:
        settings = getattr(source, "settings", None)
        if getattr(settings, "loss", None) == "hierarchical":
            raise InputError("hierarchical softmax draws no noise; use a model trained with loss='negative'")
        exponent = getattr(settings, "noise_exponent", 0.75)
    counts = source.counts
    if counts is None or not (counts > 0).all():
        raise InputError("this picture needs each word's count, and these vectors lack them; use a model from train")
    distinct, rows = np.unique(counts, return_index=True)
    shares = distinct / counts.sum()
    chances = noise_distribution(counts, real_number("exponent", exponent))[rows]
    figure, axes = new_figure(ax, "The noise distribution", "share of tokens", "chance of being drawn")
    axes.loglog(shares, shares, "--", color="0.5", label="in proportion to count")
    axes.loglog(shares, chances, ".", label=f"count to the power {exponent:g}")
    axes.legend(frameon=False)
    return figure


def norms(vectors: Vectors | PathLike, *, ax: "Axes | None" = None) -> "Figure":
    """Each vector's length against its word's count; or against its row, where there are no counts."""
    vectors = as_vectors(vectors)
    x: NDArray[Any] = np.arange(1, len(vectors) + 1) if vectors.counts is None else vectors.counts
    label = "row (frequency rank)" if vectors.counts is None else "count"
    figure, axes = new_figure(ax, "Norm against frequency", label, "norm")
    lengths = space_of(vectors).candidates(None, None).lengths
    axes.semilogx(x, lengths, ".", markersize=3, alpha=min(1, max(0.1, 2000 / len(x))), rasterized=True)
    return figure


def _rows(table: Rows, column: str, maker: str) -> list[Mapping[str, Any]]:
    rows = list(table)
    if not rows or not all(isinstance(row, Mapping) and column in row for row in rows):
        raise InputError(f"this picture needs rows of the table that evaluate.{maker} returns")
    return rows


def stability(table: Rows, topn: int = 10, *, font: PathLike | None = None, ax: "Axes | None" = None) -> "Figure":
    """A panel for each word, with its `topn` steadiest neighbours: their cosines, spreads and shares of the runs."""
    topn = whole_number("topn", topn, 1, _MAX_NAMES)
    panels: dict[Any, list[Mapping[str, Any]]] = {}
    for row in _rows(table, "share", "stability"):
        panel = panels.setdefault(row["word"], [])
        if len(panel) < topn:
            panel.append(row)
    if len(panels) > MAX_PANELS:
        raise InputError(f"this picture takes up to {MAX_PANELS} words, not {len(panels):,}; pass the rows of fewer")
    style = lettering([*panels, *(row["neighbour"] for rows in panels.values() for row in rows)], font)
    across = min(len(panels), 2 if len(panels) == 4 else 3)
    down = -(-len(panels) // across)
    height = 0.9 + 0.23 * max(map(len, panels.values()))
    figure, first = new_figure(ax, size=(max(3.7 * across, 6), height * down + 0.3))
    place = first.get_subplotspec()
    every_axes = [first]
    if len(panels) > 1:
        if place is None:
            raise InputError("several words take a panel each, so ax must be a subplot, which is divided among them")
        grid = place.subgridspec(down, across)
        first.set_subplotspec(grid[0])
        every_axes += [first.figure.add_subplot(grid[k], sharex=first) for k in range(1, len(panels))]
    for axes in every_axes[-across:]:
        axes.set_xlabel("cosine ± its spread\n(in brackets, its share of the runs)", fontsize=9)
    for axes, (word, rows) in zip(every_axes, panels.items(), strict=True):
        places = range(len(rows))
        cosines = [row["mean_cosine"] for row in rows]
        shares = [row["share"] for row in rows]
        axes.errorbar(cosines, places, xerr=[row["spread"] or 0 for row in rows], fmt="none", color="0.6", zorder=1)
        axes.scatter(cosines, places, c=shares, cmap="Blues", vmin=0, vmax=1, edgecolors="C0")
        axes.set_title(str(word), **style)
        axes.set_yticks(places, [f"{row['neighbour']} ({row['share']:.0%})" for row in rows], **style)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def shift(table: Rows, topn: int = 20, *, font: PathLike | None = None, ax: "Axes | None" = None) -> "Figure":
    """Each word's score against its count, with the significant ones marked and the first `topn` named."""
    rows = _rows(table, "significant", "shift")
    topn = whole_number("topn", topn, 0, _MAX_NAMES)
    names = [row["word"] for row in rows[:topn]]
    style = lettering(names, font)
    points = np.array([(row["before_count"] + row["after_count"], row["score"]) for row in rows])
    significant = np.array([row["significant"] for row in rows], bool)
    title = f"{significant.sum():,} of {len(rows):,} words changed more than chance explains"
    label = "change beyond chance, in standard deviations"
    figure, axes = new_figure(ax, title, "count in both sources", label, (9, 6))
    axes.set_xscale("log")
    axes.scatter(*points[~significant].T, s=7, color="0.65", linewidths=0, rasterized=True, label="within chance")
    axes.scatter(*points[significant].T, s=18, color="C3", linewidths=0, label="significant")
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.margins(0.08)
    axes.legend(frameon=False, loc="lower right")
    name_points(figure, axes, points[:topn], names, style, avoid=points[: 5 * topn])
    return figure
