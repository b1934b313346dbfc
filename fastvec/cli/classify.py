"""Commands that train, use and score a classifier."""

import re
import sys
import time
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import Any

from .. import evaluate, plot
from .._base.checks import InputError, check_decoding, whole_number
from .._base.notices import warn
from .._base.results import Table
from ..classify import train_classifier
from ..classify.classifier import as_classifier, scorer_of
from ..classify.train import TOKENIZER
from ..evaluate.labels import NOTABLE_OVERLAP
from ..settings import READING_OPTIONS, ClassifierSettings
from ..text import files
from ..text.batches import Batch, Origin
from ..text.names import as_id
from ..vectors import formats
from . import flags, output

_SHOWN = 10  # Rows of each table that `test` prints for people.


def train(options: Namespace) -> None:
    """Train a classifier on a table, or on lines that begin with labels such as __label__spam."""
    path = flags.output_of(options)
    formats.check_name(path, "a classifier")
    keywords = flags.reading_of(options, TOKENIZER) | flags.settings_of(options, [ClassifierSettings])
    keywords |= flags.given(options, ["label_column", "label_separator", "class_weight", "init"])
    if "unlabelled" in options:
        keywords["unlabelled"] = flags.source_of(options.unlabelled) if options.unlabelled else True
    started = time.perf_counter()
    classifier = train_classifier(flags.source_of(options.source), **keywords)
    seconds = time.perf_counter() - started
    classifier.save(path)
    print(f"{path}: {classifier}, trained in {seconds:.1f} s")


def arriving_lines(encoding: str = "utf-8", errors: str = "strict") -> Iterator[list[str]]:
    """Standard input's lines, as soon as they are there, so that another program can wait for each answer."""
    check_decoding(encoding, errors)
    blocks = iter(partial(sys.stdin.buffer.read1, files.BLOCK_BYTES), b"")  # type: ignore[union-attr]
    decoded = files.decode("standard input", blocks, encoding, errors)
    for k, text in enumerate(files.whole_lines("standard input", decoded)):
        if not k and re.match(r'\{\s*"[^"\n]*"\s*:', text):
            raise InputError("standard input holds JSON; pass column= for the text, or source_format='text'")
        yield text.removesuffix("\n").split("\n")


def _has_several_files(names: list[str]) -> bool:
    """A folder, a glob or an archive counts as several, so that the columns do not depend on what it holds."""
    path = Path(names[0]).expanduser()
    return len(names) > 1 or path.suffix.lower() == ".zip" or path.is_dir() or not (path.exists() or names == ["-"])


class _Places:
    """The id, the file and the row of each text that has been read and not yet answered."""

    def __init__(self) -> None:
        self.waiting: deque[tuple[Any, str | None, int]] = deque()
        self._origin: Origin | None = None
        self._rows = count()

    def add(self, batch: Batch) -> None:
        if batch.origin is not self._origin:
            self._origin = batch.origin
            self._rows = count()
        ids = batch.columns[0] if batch.columns else repeat(None, len(batch.documents))
        self.waiting.extend(zip(ids, repeat(batch.origin.name), self._rows))


def predict(options: Namespace) -> None:
    """Print the likeliest label of each line or row, with its probability."""
    scorer = scorer_of(as_classifier(options.classifier))
    reading = flags.given(options, READING_OPTIONS)
    k = whole_number("k", options.k, 1)
    sources: Any = [[Path(name) for name in options.source]]
    id_columns = tuple(flags.given(options, ["id_column"]).values())
    if options.source == ["-"] and reading.keys() <= {"encoding", "errors"} and not id_columns:
        sources = arriving_lines(**reading)
        reading = {}
    ranks = ["", *(f"_{rank}" for rank in range(2, 1 + min(k, len(scorer.labels))))]
    names = [f"{name}{rank}" for rank in ranks for name in ("label", "probability")]
    cites = _has_several_files(options.source)
    write = output.row_writer(["id"] * len(id_columns) + names + ["file", "row"] * cites, options)
    places = _Places()
    for source in sources:
        documents = scorer.read(source, reading, other_columns=id_columns)
        documents.observe(places.add)
        for pairs in scorer.top(documents, k, options.threshold):
            own_id, file, row = places.waiting.popleft()
            cells = [cell for label, chance in pairs for cell in (label, round(chance, 6))]
            if cites:
                cells += [None] * (len(names) - len(cells)) + [file, row]
            write([as_id(own_id), *cells] if id_columns else cells)
        sys.stdout.flush()


def test(options: Namespace) -> None:
    """Score a classifier on labelled texts."""
    draw = output.drawing(options, plot.confusions)
    keywords = flags.given(options, [*READING_OPTIONS, "label_column", "label_separator"])
    score = evaluate.classification(options.classifier, flags.source_of(options.source), **keywords)
    if score.trained_on >= NOTABLE_OVERLAP:
        warn(f"about {score.trained_on:.0%} of these rows were trained on, so the scores are too good; test on others")
    summary = {"accuracy": score.accuracy, "low": score.interval[0], "high": score.interval[1]}
    summary |= {"macro_f1": score.macro_f1, "calibration_error": score.calibration_error, "total": score.total}
    if options.json:
        output.show_json(asdict(score))
    else:
        output.show(Table([summary]), options)
    if not output.is_for_programs(options):
        weakest = Table(sorted(score.labels, key=lambda row: row["f1"])[:_SHOWN])
        tables = {"The weakest labels": weakest, "The commonest confusions": score.confusions[:_SHOWN]}
        for title, table in (tables | {"Answering only the surest": score.answered}).items():
            print(f"\n{title}\n{table or 'none'}")
    draw(score)


def _add_use(commands: Any, run: Any, what: str, nargs: str) -> ArgumentParser:
    parser = flags.command(commands, run)
    parser.add_argument("classifier", type=flags.Input, help="a classifier's file")
    parser.add_argument("source", type=flags.Input, help=what, nargs=nargs, default=["-"])
    flags.add_reading(parser.add_argument_group("reading text"), "the classifier's own")
    output.add_formats(parser)
    return parser


def add_commands(commands: Any) -> None:
    what = "Train, use or score a classifier of texts."
    parser = commands.add_parser("classify", help=what, description=what)
    commands = parser.add_subparsers(required=True, metavar="ACTION")
    labelled = "tables or files of labelled lines, or - for standard input"

    training = flags.command(commands, train)
    flags.add_source(training, labelled)
    flags.add_output(training, "where to write the classifier, as .parquet")
    what = "learn from these texts too, or with none given, from the rows that have no label"
    flags.add_input(training, "--unlabelled", what, "SOURCE", nargs="*")
    training.add_argument("--class-weight", choices=["balanced"], help="let rare labels count as much as common ones")
    flags.add_input(training, "--init", "word vectors to start from, or a classifier to continue")
    flags.add_settings(training, {"": ClassifierSettings})

    parser = _add_use(commands, predict, "files of lines, or tables (default: standard input)", "*")
    parser.add_argument("--id-column", metavar="COLUMN", help="a table's column whose cell is printed with each answer")
    parser.add_argument("-k", type=int, default=1, metavar="N", help="labels for each text (default: 1)")
    parser.add_argument("--threshold", type=float, default=0.0, metavar="P", help="leave out labels less likely")

    testing = _add_use(commands, test, labelled, "+")
    output.add_plot(testing, "the confusions")
    for parser in (training, testing):
        flags.add_columns(parser, "--label-column", "a table's column of labels, or of yes and no for one label")
        group = parser.add_mutually_exclusive_group()
        group.add_argument("--label-separator", metavar="MARK", help="what stands between several labels in a cell")
        what = "keep cells whole"
        group.add_argument("--no-label-separator", dest="label_separator", action="store_false", help=what)
