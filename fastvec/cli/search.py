"""Commands that index documents, and search them."""

import re
import time
from argparse import Namespace
from typing import Any

from .._base import store
from .._base.checks import InputError, InputTypeError
from .._base.table import Table, printable
from ..loading import load
from ..search import DocumentIndex
from ..search.index import terms_of
from ..settings import METHODS
from ..vectors import formats
from . import flags, output

_ID_HELP = "a table's column whose cell comes with each answer"
_EXCERPT, _LEAD = 240, 60  # The characters of a passage that are shown, and how many come before the query's word.


def _opened(name: str) -> DocumentIndex:
    if not isinstance(found := load(name, **flags.mapping(name)), DocumentIndex):
        raise InputTypeError(f"{name} is not a document index; make one with: fastvec index")
    return found


def _built(options: Namespace) -> DocumentIndex:
    keywords = flags.reading_of(options) | flags.settings_of(options, METHODS.values())
    keywords |= flags.given(options, ["method", "vectors", "id_column"])
    if "add_to" not in options:
        return DocumentIndex.build(flags.source_of(options), **keywords)
    for name in keywords.keys() - flags.reading_of(options).keys() - {"id_column", "threads"}:
        raise InputError(f"{name}= does not apply to --add-to, which keeps the index's vectors; leave it out")
    return _opened(options.add_to).add(flags.source_of(options), **keywords)


def index(options: Namespace) -> None:
    """Store an index of documents, with their text."""
    path = flags.output_of(options)
    formats.check_name(path, "a document index")
    started, built = time.perf_counter(), _built(options)
    built.save(path)
    print(f"{path}: {built}, made in {time.perf_counter() - started:.1f} s")


def _excerpt(text: str, query: str) -> str:
    """The part of a long passage around the query's longest word."""
    text, words = " ".join(text.split()), sorted(re.findall(r"\w+", query), key=len, reverse=True)
    uses = (use.start() for word in words if (use := re.search(rf"\b{word}\b", text, re.IGNORECASE)))
    start = text.rfind(" ", 0, max(0, min(next(uses, 0) - _LEAD, len(text) - _EXCERPT))) + 1
    return "... " * bool(start) + text[start : start + _EXCERPT] + " ..." * (start + _EXCERPT < len(text))


def _lines(name: str, options: Namespace) -> list[str]:
    if not (lines := flags.lines_in(name, options)):
        raise InputError(f"{name} is empty; write one entry a line")
    return lines


def _numbers(name: str, options: Namespace) -> list[int]:
    lines = _lines(name, options)
    for line in (line for line in lines if not line.isdecimal()):
        raise InputError(f"{name} must hold documents' numbers, one a line, and it has {line!r}")
    return list(map(int, lines))


def search(options: Namespace) -> None:
    """Find the documents that best answer a query, or that are most like one of them."""
    if sum([bool(options.query), "queries" in options, "similar" in options]) != 1:
        raise InputError("give one of: a query, --queries FILE or --similar NUMBER")
    is_stored = store.kind_of(options.index) not in (None, "corpus")
    reading = flags.reading_of(options) | flags.given(options, ["id_column"])
    for name in reading.keys() - {"encoding"} if is_stored else ():  # That one serves the lists too.
        raise InputError(f"{name}= applies to raw text, and this index is already built; leave it out")
    found = _opened(options.index) if is_stored else DocumentIndex.build(options.index, **reading)
    limits = flags.given(options, ["topn"])
    limits["among"] = _numbers(options.among, options) if "among" in options else None
    if "similar" in options:
        queries, tables = options.similar, found.similar_batch(options.similar, **limits)
    else:
        queries = [" ".join(options.query)] if options.query else _lines(options.queries, options)
        words = terms_of(found)
        asked = [flags.typed(words, query.split()) for query in queries] if words.has_integers else queries
        tables = found.search_batch(asked, **limits)
    if output.is_for_programs(options):
        rows = ({"query": query} | row for query, table in zip(queries, tables, strict=True) for row in table)
        output.show(Table(rows), options)
        return
    for query, table in zip(queries, tables, strict=True):
        if len(queries) > 1:
            print(f"# {printable(str(query))}")
        for row in table:
            place = output.citation(row["document"], row["file"], row["line"], row["row"])
            title = f"document {row['document']}" + ("" if place.startswith("document ") else f", {place}")
            title += "" if row.get("id") is None else f", id {row['id']}"
            print(f"{row['score']:.3f}  {printable(title)}\n       {printable(_excerpt(row['text'], str(query)))}")


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "index", index)
    flags.add_source(parser)
    flags.add_output(parser, "where to store the index, as .parquet")
    parser.add_argument(
        "--vectors", type=flags.Input, metavar="FILE", help="word vectors to use (default: train them on the source)"
    )
    parser.add_argument(
        "--add-to", type=flags.Input, metavar="INDEX", help="take this index's documents first, and its vectors"
    )
    parser.add_argument("--id-column", metavar="COLUMN", help=_ID_HELP)
    parser.add_argument("--method", choices=METHODS, help="(default: skipgram, or cbow for baskets)")
    flags.add_settings(parser, METHODS)

    parser = flags.command(commands, "search", search)
    parser.add_argument("index", help="a stored index, or a file, folder or glob of text to index first")
    parser.add_argument("query", nargs="*", default=[], help="any text")
    parser.add_argument("--queries", metavar="FILE", help="one query a line, or - for standard input")
    parser.add_argument("--similar", type=int, nargs="+", metavar="NUMBER", help="documents to find others like")
    flags.add_keyword(parser, DocumentIndex.search, "topn", "how many answers", "-n")
    parser.add_argument("--among", metavar="FILE", help="answer only with the documents' numbers in this file")
    parser.add_argument("--id-column", metavar="COLUMN", help=_ID_HELP)
    flags.add_reading(parser.add_argument_group("reading text"))
    output.add_formats(parser)
