"""Commands that score vectors, say how far a finding can be trusted, and draw pictures."""

from argparse import SUPPRESS, ArgumentError, ArgumentParser, Namespace
from typing import Any

from .. import evaluate, plot
from .._base.checks import InputError, whole_number
from .._base.results import Table
from ..counts import Cooccurrence, cooccurrence, opened_if_counts
from ..evaluate.comparison import compare
from ..plot.statistics import HEAT_MAP_VALUES, MAX_PANELS
from ..settings import METHODS
from ..vectors import as_vectors
from . import flags
from .output import add_font, add_formats, add_plot, drawing, is_for_programs, save_figure, show

_RECIPE = "cbow+subwords+window=8"


def _add_tests(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("evaluations (with none, fastvec's own small English lists)")
    group.add_argument("--similarity", nargs="+", action="extend", metavar="FILE", help="lines of: word word rating")
    group.add_argument("--analogies", nargs="+", action="extend", metavar="FILE", help="lines of: a b c d")
    what = "the words' and the rating's, by name or by number from 0"
    group.add_argument("--columns", nargs="+", metavar="COLUMN", help=what)
    flags.add_labelled(group, "a table of documents and labels, for purity and the probe")
    group.add_argument("--test", metavar="FILE", help="such a table to score the probe on (default: a held-out fifth)")
    add_formats(parser)


def _tests_of(options: Namespace) -> dict[str, Any]:
    tables = flags.given(options, ["labelled", "test"])
    labelled = {name: flags.labelled_in(path, options) for name, path in tables.items()}
    chosen = flags.as_integers(getattr(options, "columns", ()))
    return flags.given(options, ["similarity", "analogies"]) | labelled | {"columns": chosen or None}


def evaluating(options: Namespace) -> None:
    """Score vectors on word similarity, analogies and labelled documents."""
    show(evaluate.report(options.vectors, **_tests_of(options), **flags.given(options, ["encoding"])), options)


def bias(options: Namespace) -> None:
    """Rank words along a direction such as he - she, or with --x and --y, run WEAT."""
    vectors = as_vectors(options.vectors)
    lists = flags.given(options, ["x", "y", "a", "b", "words"])
    sets: dict[str, Any] = {name: flags.typed(vectors, words) for name, words in lists.items()}
    if ("x" in sets) != ("y" in sets) or ("x" in sets and "words" in sets):
        raise InputError("WEAT needs both --x and --y, and takes no --words")
    if "x" in sets:
        show(Table([vars(evaluate.weat(vectors, **sets))]), options)
    else:
        ranked = evaluate.rank_along(vectors, sets["a"], sets["b"], sets.get("words"))
        ends = ranked if "words" in sets or len(ranked) <= 20 else ranked[:10] + ranked[-10:]
        show(Table({"word": word, "cosine": cosine} for word, cosine in ends), options)


def _recipe(text: str) -> dict[str, Any]:
    """The keywords of `train` that "cbow+subwords+window=8" stands for."""
    method, *parts = text.split("+")
    parser = ArgumentParser(argument_default=SUPPRESS, add_help=False, exit_on_error=False)
    flags.add_settings(parser)
    try:
        settings, unknown = parser.parse_known_args([f"--{name.replace('_', '-')}" for name in parts])
    except ArgumentError as error:
        raise InputError(f"in the recipe {text}, {error}") from None
    if unknown:
        raise InputError(f"the recipe {text} has no option {unknown[0][2:]!r}; write one such as {_RECIPE}")
    return {"method": method} | vars(settings)


def comparing(options: Namespace) -> None:
    """Train several methods or recipes on one corpus, and score them beside any other vectors."""
    keywords = flags.corpus_reading(options) | flags.settings_of(options)
    keywords["methods"] = {text: _recipe(text) for text in getattr(options, "methods", METHODS)}
    others = {path: path for path in getattr(options, "vectors", ())}
    show(compare(flags.source_of(options.source), vectors=others, **keywords, **_tests_of(options)), options)


def _resampling_of(options: Namespace) -> dict[str, Any]:
    return flags.settings_of(options) | flags.given(options, ["runs", "topn"])


def stability(options: Namespace) -> None:
    """Train on many samples of the documents, and show which neighbours some words keep."""
    draw = drawing(options, plot.stability)
    if "output" in options and len(options.words) > MAX_PANELS:
        raise InputError(f"--plot takes up to {MAX_PANELS} words, not {len(options.words):,}")
    corpus = flags.corpus_of(options)
    table = evaluate.stability(corpus, flags.typed(corpus, options.words), **_resampling_of(options))
    show(table, options)
    draw(table)


def shift(options: Namespace) -> None:
    """List the words whose use differs between two sources by more than chance explains."""
    if len(options.source) != 2:
        raise InputError(f"shift takes two sources, not {len(options.source)}; put a glob in quotes, or name a folder")
    draw = drawing(options, plot.shift)
    usual = None if is_for_programs(options) else 20
    limit = whole_number("--limit", options.limit, 1) if "limit" in options else usual
    before, after = options.source
    table = evaluate.shift(before, after, **flags.reading_of(options), **_resampling_of(options))
    show(table[:limit], options)
    draw(table)


def _add_resampling(parser: ArgumentParser, function: Any, runs: str, topn: str) -> None:
    parser.epilog = "Without --epochs, each run takes half as many as train would, and at least 3."
    flags.add_keyword(parser, function, "runs", runs)
    flags.add_keyword(parser, function, "topn", topn)
    flags.add_training(parser)
    add_plot(parser, "the result")
    add_formats(parser)


def plotting(options: Namespace) -> None:
    """Draw a picture."""
    output = flags.output_of(options)
    if options.picture == "heat-map":
        counts = opened_if_counts(options.file)
        subject: Any = counts if isinstance(counts, Cooccurrence) else cooccurrence(counts)
    else:
        subject = as_vectors(options.file)
    words = flags.typed(subject, getattr(options, "words", ()))
    keywords = flags.given(options, ["labels", "values", "shift", "font"])
    if options.picture == "pmi-fit":
        subject = evaluate.pmi_fit(subject, options.corpus)
    arguments = [words] if options.picture.endswith("-map") else words
    save_figure(getattr(plot, options.picture.replace("-", "_"))(subject, *arguments, **keywords), output)
    print(output)


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, evaluating, "evaluate")
    parser.add_argument("vectors", help="a vector file in any format")
    parser.add_argument("--encoding", help="the evaluation files' encoding, if not UTF-8")
    flags.add_columns(parser, "--column", "the labelled tables' column of documents")
    _add_tests(parser)

    parser = flags.command(commands, bias)
    parser.add_argument("vectors", help="a vector file in any format")
    for name, what in {"a": "one end, such as: he man", "b": "the other end, such as: she woman"}.items():
        parser.add_argument(f"--{name}", nargs="+", required=True, metavar="WORD", help=what)
    parser.add_argument("--words", nargs="+", metavar="WORD", help="the words to rank (default: the ten at each end)")
    parser.add_argument("--x", nargs="+", metavar="WORD", help="words thought to be closer to a")
    parser.add_argument("--y", nargs="+", metavar="WORD", help="words thought to be closer to b")
    add_formats(parser)

    parser = flags.command(commands, comparing, "compare")
    flags.add_source(parser)
    what = f"any of {', '.join(METHODS)} (default: all), or a recipe such as {_RECIPE}"
    parser.add_argument("--methods", nargs="+", metavar="RECIPE", help=what)
    parser.add_argument("--vectors", nargs="+", action="extend", metavar="FILE", help="other vectors to score")
    _add_tests(parser)
    flags.add_settings(parser)

    parser = flags.command(commands, stability)
    flags.add_source(parser)
    parser.add_argument("--words", nargs="+", required=True, metavar="WORD", help="whose neighbours are in question")
    _add_resampling(parser, evaluate.stability, "how many samples", "how many neighbours a run lists")

    parser = flags.command(commands, shift)
    flags.add_source(parser, "the earlier source and the later, each a file, folder, quoted glob or stored corpus")
    parser.add_argument("--limit", type=int, metavar="N", help="rows to print (default: 20, or all as CSV or JSON)")
    _add_resampling(parser, evaluate.shift, "how many models are averaged", "neighbours a side")

    parser = flags.command(commands, plotting, "plot")
    pictures = parser.add_subparsers(required=True, dest="picture", metavar="PICTURE")

    def picture(name: str, what: str, file: str = "a vector file") -> Any:
        sub = flags.command(pictures, plotting, name, what)
        sub.add_argument("file", type=flags.Input, help=file)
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
    flags.add_keyword(sub, plot.heat_map, "values", "", choices=HEAT_MAP_VALUES)
    sub.add_argument("--shift", type=float, metavar="K", help="subtract ln K from PMI")
    add_font(sub)
    sub = picture("pmi-fit", "v . u against PMI - ln K")
    sub.add_argument("corpus", type=flags.Input, help="the model's corpus, or stored counts")
    picture("noise", "the noise distribution against frequency")
    picture("norms", "norm against frequency")
