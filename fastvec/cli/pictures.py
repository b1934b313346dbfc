"""The command that draws pictures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from .. import evaluate, plot
from .._base.atomic import replacing
from ..counts import Cooccurrence, cooccurrence, opened_if_counts
from ..plot.statistics import HEAT_MAP_VALUES
from ..vectors import load
from . import flags


def add_font(parser: ArgumentParser) -> None:
    parser.add_argument("--font", help="a font's name or file, for scripts that the usual one lacks")


def format_of(path: Path) -> str:
    return path.suffix[1:].lower() or "png"


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format=format_of(path))


def _draw(options: Namespace) -> Any:
    if options.picture == "heat-map":
        counts = opened_if_counts(options.file)
        counts = counts if isinstance(counts, Cooccurrence) else cooccurrence(counts)
        return plot.heat_map(
            counts, flags.typed(counts.vocabulary, options.words), **flags.given(options, ["values", "shift", "font"])
        )
    vectors: Any = load(options.file)
    if options.picture == "pmi-fit":
        return plot.pmi_fit(evaluate.pmi_fit(vectors, options.corpus))
    words = flags.typed(vectors.vocabulary, getattr(options, "words", ()))
    return getattr(plot, options.picture.replace("-", "_"))(
        vectors, *([words] if options.picture == "word-map" else words), **flags.given(options, ["labels", "font"])
    )


def plotting(options: Namespace) -> None:
    """Draw a picture."""
    output = flags.output_of(options, options.file)
    save_figure(_draw(options), output)
    print(output)


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "plot", plotting)
    pictures = parser.add_subparsers(required=True, dest="picture", metavar="PICTURE")

    def picture(name: str, what: str, file: str = "a vector file") -> Any:
        sub = pictures.add_parser(name, help=what, description=what, argument_default=parser.argument_default)
        sub.set_defaults(usage=sub.format_usage)
        sub.add_argument("file", help=file)
        flags.add_output(sub, "where to write the picture: .png, .svg or .pdf")
        return sub

    picture("loss", "the loss in each epoch")
    sub = picture("word-map", "a PCA map of words")
    sub.add_argument("words", nargs="+")
    sub.add_argument("--labels", nargs="+", help="one for each word, to colour it")
    add_font(sub)
    sub = picture("analogy", "the arrows of A - B + C")
    sub.add_argument("words", nargs=3, metavar="WORD")
    add_font(sub)
    sub = picture("heat-map", "counts or PPMI between words", "stored counts, or a corpus to count")
    sub.add_argument("words", nargs="+")
    sub.add_argument("--values", choices=HEAT_MAP_VALUES, help="(default: ppmi)")
    sub.add_argument("--shift", type=float, metavar="K", help="subtract ln K from PMI")
    add_font(sub)
    picture("pmi-fit", "v . u against PMI - ln K").add_argument("corpus", help="the model's corpus, or stored counts")
    picture("noise", "the noise distribution against frequency")
    picture("norms", "norm against frequency")
