"""Commands that look into vectors, corpora and counts."""

import logging
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from .._base.checks import InputError, InputTypeError
from .._base.table import Table, printable
from ..corpus import Corpus, Occurrence, as_corpus
from ..corpus.vocabulary import vocabulary_of
from ..loading import describe
from ..text.batches import listed
from ..text.documents import read
from ..text.reading import Reading
from ..text.tokenizer import Word
from ..vectors import Model, Vectors
from ..vectors.neighbours import METRICS
from ..vectors.vectors import space_of
from . import flags, output


def _sides(use: Occurrence) -> list[str]:
    """As written, or else as tokens."""
    if use.written:
        return [" ".join(side.split()) for side in use.written]
    return [" ".join(map(str, side)) for side in (use.left, [use.word], use.right)]


def concordance(options: Namespace) -> None:
    """Show the uses of a word, or of several words in a row, with their files and lines."""
    corpus = as_corpus(flags.source_of(options), **flags.reading_of(options))
    query = (
        flags.typed(vocabulary_of(corpus), options.word.split()) if vocabulary_of(corpus).has_integers else options.word
    )
    uses = corpus.concordance(query, written=options.cite, **flags.given(options, ["window", "limit"]))
    if output.is_for_programs(options):
        rows = (
            {"file": use.file, "line": use.line, "row": use.row, "document": use.document}
            | dict(zip(("left", "word", "right"), _sides(use), strict=True))
            | {"text": use.text}
            for use in uses
        )
        output.show(Table(rows), options)
        return
    places = (f"{output.citation(use.document, use.file, use.line, use.row)}  " * options.cite for use in uses)
    lines = [list(map(printable, [place, *_sides(use)])) for place, use in zip(places, uses, strict=True)]
    cited, width = (max((len(line[k]) for line in lines), default=0) for k in (0, 1))
    for citation, left, middle, right in lines:
        print(f"{citation:<{cited}}{left:>{width}}  {middle}  {right}".rstrip())


def _words_in(name: str, options: Namespace, vectors: Vectors) -> list[Word]:
    return flags.typed(vocabulary_of(vectors), flags.lines_in(name, options))


def _limits(options: Namespace, vectors: Vectors) -> dict[str, Any]:
    among = {"among": _words_in(options.among, options, vectors)} if "among" in options else {}
    return among | flags.given(options, ["min_count"])


def _known(options: Namespace, vectors: Vectors, words: list[Word]) -> list[Word]:
    """The words that have vectors. Any other is an error, or with --skip-unknown gets a note."""
    known = space_of(vectors).look_up(words, options.skip_unknown, "--skip-unknown").given
    if skipped := len(words) - len(known):
        logging.getLogger("fastvec").info(f"Skipped {skipped:,} of {len(words):,} words as unknown")
    return known


def similar(options: Namespace) -> None:
    """List the neighbours of words."""
    vectors = flags.vectors_of(options)
    query = flags.given(options, ["topn", "metric"]) | _limits(options, vectors)
    words = _known(options, vectors, flags.typed(vocabulary_of(vectors), options.words))
    tables = {word: vectors.neighbours(word, **query) for word in words}
    if output.is_for_programs(options):
        output.show(Table({"query": word} | row for word, table in tables.items() for row in table), options)
    else:
        are_several = len(set(options.words)) > 1
        print("\n\n".join(f"{word}\n{table}" if are_several else str(table) for word, table in tables.items()))


def neighbours(options: Namespace) -> None:
    """List the neighbours of every word, or of those in a file, as one long table."""
    vectors = flags.vectors_of(options)
    words = _known(options, vectors, _words_in(options.words, options, vectors)) if "words" in options else None
    query = flags.given(options, ["topn", "metric"]) | _limits(options, vectors)
    output.show(vectors.neighbour_table(words, **query), options)


def analogy(options: Namespace) -> None:
    """Find the words nearest to A - B + C."""
    vectors = flags.vectors_of(options)
    a, b, c, *expected = flags.typed(vocabulary_of(vectors), flags.given(options, ["a", "b", "c", "expect"]).values())
    limits = _limits(options, vectors)
    ranks = {word: vectors.analogy_rank(a, b, c, word, **limits) for word in expected}
    answers = vectors.analogy(a, b, c, **flags.given(options, ["topn"]), **limits)
    if output.is_for_programs(options):
        ranked = {rank: vectors.analogy(a, b, c, among=[word])[0] for word, rank in ranks.items()}
        rows = sorted((ranked | dict(enumerate(answers, 1))).items())
        output.show(Table({"rank": rank, "word": word, "cosine": score} for rank, (word, score) in rows), options)
    else:
        notes = (f"{word} is answer number {rank:,}" for word, rank in ranks.items())
        print(Table({"word": word, "cosine": score} for word, score in answers), *notes, sep="\n")


def predict(options: Namespace) -> None:
    """List the words or items most likely to occur with some others."""
    if not isinstance(model := flags.vectors_of(options), Model):
        raise InputTypeError(
            f"{options.vectors} has only word vectors, and predict needs a model as fastvec train saves it"
        )
    if bool(options.words) == ("baskets" in options):
        raise InputError("give either some words or --baskets FILE")
    if options.words:
        baskets = [options.words]
    else:
        reading = Reading.of({"source_format": "baskets"} | flags.given(options, ["encoding"]), keeps_empty=True)
        baskets = [basket for batch in read(Path(options.baskets), reading) for basket in listed(batch.documents)]
    baskets = [flags.typed(vocabulary_of(model), map(str, basket)) for basket in baskets]
    _known(options, model, list(chain.from_iterable(baskets)))
    limits = flags.given(options, ["topn"]) | _limits(options, model)
    rows = (
        ({} if options.words else {"basket": number}) | {"word": word, "probability": chance}
        for number, pairs in enumerate(model.predict_batch(baskets, skip_unknown=True, **limits))
        for word, chance in pairs
    )
    output.show(Table(rows), options)


def info(options: Namespace) -> None:
    """Describe a vector file, or any file that fastvec stored."""
    facts = describe(options.file)
    if output.is_for_programs(options):
        output.show(Table([facts]), options)
        return
    for name, value in facts.items():
        shown = f"{value:,}" if type(value) is int else f"{value:.4g}" if isinstance(value, float) else value
        print(f"{name}: {printable(str(shown))}")


def _add_query(commands: Any, run: Callable[[Namespace], None]) -> ArgumentParser:
    parser = flags.command(commands, run.__name__, run)
    flags.add_vectors(parser)
    flags.add_keyword(parser, Vectors.most_similar, "topn", "how many answers", "-n")
    parser.add_argument("--among", metavar="FILE", help="answer only with the words in this file, one a line")
    if run is not predict:
        parser.add_argument("--min-count", type=int, metavar="N", help="answer only with words seen this often")
    output.add_formats(parser)
    return parser


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "concordance", concordance)
    flags.add_source(parser)
    parser.add_argument("word", help="a word, or several in quotes")
    flags.add_keyword(parser, Corpus.concordance, "window", "tokens on each side")
    parser.add_argument("--limit", type=int, metavar="N", help="show only the first uses")
    cite = "show files, lines and the text as written, as by default, or else bare tokens"
    parser.add_argument("--cite", action=BooleanOptionalAction, default=True, help=cite)
    output.add_formats(parser)

    few, many = _add_query(commands, similar), _add_query(commands, neighbours)
    few.add_argument("words", nargs="+")
    many.add_argument("--words", metavar="FILE", help="one word a line, or - for standard input (default: every word)")
    for parser in (few, many):
        flags.add_keyword(parser, Vectors.most_similar, "metric", "", choices=METRICS)
        parser.add_argument("--skip-unknown", action="store_true", default=False, help="pass over unknown words")

    parser = _add_query(commands, analogy)
    for name in "abc":
        parser.add_argument(name, metavar=name.upper())
    parser.add_argument("--expect", metavar="WORD", help="also give this answer's rank")

    parser = _add_query(commands, predict)
    parser.add_argument("words", nargs="*", default=[], help="the words or items of one basket")
    parser.add_argument("--baskets", metavar="FILE", help="one basket a line, with commas or spaces between its items")
    parser.add_argument("--skip-unknown", action="store_true", default=False, help="pass over unknown words")

    parser = flags.command(commands, "info", info)
    parser.add_argument("file")
    output.add_formats(parser)
