"""Commands that score vectors and draw them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from .. import evaluate, plot
from .._base.atomic import replacing
from .._base.table import Table
from ..counts import Cooccurrence, cooccurrence, opened_if_counts
from ..evaluate import Labelled
from ..evaluate.comparison import compare
from ..plot.statistics import HEAT_MAP_VALUES
from ..settings import METHODS
from ..vectors import load
from . import flags
from .output import add_formats, show


def _add_tests(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("evaluations (with none, fastvec's own small English lists)")
    group.add_argument("--similarity", nargs="+", action="extend", metavar="FILE", help="lines of: word word rating")
    group.add_argument("--analogies", nargs="+", action="extend", metavar="FILE", help="lines of: a b c d")
    group.add_argument("--labelled", metavar="FILE", help="a table of documents and labels, for purity and the probe")
    group.add_argument("--test", metavar="FILE", help="such a table to score the probe on (default: a held-out fifth)")
    group.add_argument("--text-column", metavar="NAME", help="the documents' column (default: text)")
    group.add_argument("--label-column", metavar="NAME", default="label", help="the labels' column (default: label)")
    add_formats(parser)


def _tests_of(options: Namespace) -> dict[str, Any]:
    columns = getattr(options, "text_column", getattr(options, "column", "text")), options.label_column
    tables = flags.given(options, ["labelled", "test"])
    labelled = {
        name: Labelled.read(path, *columns, **flags.given(options, ["encoding"])) for name, path in tables.items()
    }
    return flags.given(options, ["similarity", "analogies"]) | labelled


def evaluating(options: Namespace) -> None:
    """Score vectors on word similarity, analogies and labelled documents."""
    show(evaluate.report(load(options.vectors), **_tests_of(options)), options)


def bias(options: Namespace) -> None:
    """Rank words along a direction such as he - she, or with --x and --y, run WEAT."""
    vectors = load(options.vectors)
    sets = {
        name: flags.typed(vectors.vocabulary, words)
        for name, words in flags.given(options, ["x", "y", "a", "b", "words"]).items()
    }
    if ("x" in sets) != ("y" in sets) or ("x" in sets and "words" in sets):
        raise ValueError("WEAT needs both --x and --y, and takes no --words")
    if "x" in sets:
        score = evaluate.weat(vectors, sets["x"], sets["y"], sets["a"], sets["b"])
        show(Table([vars(score)]), options)
    else:
        ranked = evaluate.rank_along(vectors, sets["a"], sets["b"], sets.get("words"))
        ends = ranked if "words" in sets or len(ranked) <= 20 else ranked[:10] + ranked[-10:]
        show(Table({"word": word, "cosine": cosine} for word, cosine in ends), options)


def comparing(options: Namespace) -> None:
    """Train several methods on one corpus, and score them beside any other vectors."""
    keywords = (
        flags.reading_of(options) | flags.settings_of(options, METHODS.values()) | flags.given(options, ["methods"])
    )
    others = {path: path for path in getattr(options, "vectors", ())}
    show(compare(flags.source_of(options), vectors=others, **keywords, **_tests_of(options)), options)


def _draw(options: Namespace) -> Any:
    if options.picture == "heat-map":
        counts = opened_if_counts(options.file)
        counts = counts if isinstance(counts, Cooccurrence) else cooccurrence(counts)
        return plot.heat_map(
            counts, flags.typed(counts.vocabulary, options.words), **flags.given(options, ["values", "shift"])
        )
    vectors: Any = load(options.file)
    if options.picture == "pmi-fit":
        return plot.pmi_fit(evaluate.pmi_fit(vectors, options.corpus))
    words = flags.typed(vectors.vocabulary, getattr(options, "words", ()))
    return getattr(plot, options.picture.replace("-", "_"))(
        vectors, *([words] if options.picture == "word-map" else words), **flags.given(options, ["labels"])
    )


def plotting(options: Namespace) -> None:
    """Draw a picture."""
    output = flags.output_of(options, options.file)
    figure = _draw(options)
    with replacing(output) as draft:
        figure.savefig(draft, format=Path(output).suffix[1:].lower() or "png")
    print(output)


def _add_pictures(parser: ArgumentParser) -> None:
    pictures = parser.add_subparsers(required=True, dest="picture", metavar="PICTURE")

    def picture(name: str, what: str, file: str = "a vector file") -> Any:
        sub = pictures.add_parser(name, help=what, description=what, argument_default=parser.argument_default)
        sub.add_argument("file", help=file)
        flags.add_output(sub, "where to write the picture: .png, .svg or .pdf")
        return sub

    picture("loss", "the loss in each epoch")
    sub = picture("word-map", "a PCA map of words")
    sub.add_argument("words", nargs="+")
    sub.add_argument("--labels", nargs="+", help="one for each word, to colour it")
    picture("analogy", "the arrows of A - B + C").add_argument("words", nargs=3, metavar="WORD")
    sub = picture("heat-map", "counts or PPMI between words", "stored counts, or a corpus to count")
    sub.add_argument("words", nargs="+")
    sub.add_argument("--values", choices=HEAT_MAP_VALUES, help="(default: ppmi)")
    sub.add_argument("--shift", type=float, metavar="K", help="subtract ln K from PMI")
    picture("pmi-fit", "v . u against PMI - ln K").add_argument("corpus", help="the model's corpus, or stored counts")
    picture("noise", "the noise distribution against frequency")
    picture("norms", "norm against frequency")


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "evaluate", evaluating)
    parser.add_argument("vectors", help="a vector file in any format")
    parser.add_argument("--encoding", help="the labelled tables' encoding (default: utf-8)")
    _add_tests(parser)

    parser = flags.command(commands, "bias", bias)
    parser.add_argument("vectors", help="a vector file in any format")
    for name, what in {"a": "one end, such as: he man", "b": "the other end, such as: she woman"}.items():
        parser.add_argument(f"--{name}", nargs="+", required=True, metavar="WORD", help=what)
    parser.add_argument("--words", nargs="+", metavar="WORD", help="the words to rank (default: the ten at each end)")
    parser.add_argument("--x", nargs="+", metavar="WORD", help="words thought to be closer to a")
    parser.add_argument("--y", nargs="+", metavar="WORD", help="words thought to be closer to b")
    add_formats(parser)

    parser = flags.command(commands, "compare", comparing)
    flags.add_source(parser)
    parser.add_argument("--methods", nargs="+", choices=METHODS, help="(default: all four)")
    parser.add_argument("--vectors", nargs="+", action="extend", metavar="FILE", help="other vectors to score")
    _add_tests(parser)
    flags.add_settings(parser, METHODS)

    _add_pictures(flags.command(commands, "plot", plotting))
