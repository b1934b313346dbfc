"""Commands that look into vectors, corpora, counts and documents."""

import logging
import re
import time
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from .._base import store
from .._base.checks import InputError, InputTypeError
from .._base.results import Table, printable
from ..corpus import Corpus, Occurrence, as_corpus
from ..corpus.vocabulary import vocabulary_of
from ..loading import describe, load
from ..search import DocumentIndex
from ..search.index import terms_of
from ..settings import METHODS
from ..text.batches import listed
from ..text.documents import read
from ..text.reading import Reading
from ..text.tokenizer import Word
from ..vectors import Model, Vectors, formats
from ..vectors.neighbours import METRICS
from ..vectors.vectors import space_of
from . import flags, output

_ID_HELP = "a table's column whose cell comes with each answer"
# The characters of a passage that are shown, and how many come before the query's word.
_EXCERPT = 240
_LEAD = 60


# Documents


def _opened(name: str) -> DocumentIndex:
    found = load(name, **flags.mapping(name))
    if not isinstance(found, DocumentIndex):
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
    started = time.perf_counter()
    built = _built(options)
    built.save(path)
    print(f"{path}: {built}, made in {time.perf_counter() - started:.1f} s")


def _excerpt(text: str, query: str) -> str:
    """The part of a long passage around the query's longest word."""
    text = " ".join(text.split())
    words = sorted(re.findall(r"\w+", query), key=len, reverse=True)
    uses = (use.start() for word in words if (use := re.search(rf"\b{word}\b", text, re.IGNORECASE)))
    start = text.rfind(" ", 0, max(0, min(next(uses, 0) - _LEAD, len(text) - _EXCERPT))) + 1
    return "... " * bool(start) + text[start : start + _EXCERPT] + " ..." * (start + _EXCERPT < len(text))


def _lines(name: str, options: Namespace) -> list[str]:
    lines = flags.lines_in(name, options)
    if not lines:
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
        queries = options.similar
        tables = found.similar_batch(options.similar, **limits)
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


def _add_search(commands: Any) -> None:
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


# Words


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
    skipped = len(words) - len(known)
    if skipped:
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
    model = flags.vectors_of(options)
    if not isinstance(model, Model):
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

    few = _add_query(commands, similar)
    many = _add_query(commands, neighbours)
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
    _add_search(commands)
