"""Commands that look into vectors, corpora, counts and documents."""

import re
import time
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._base import store
from .._base.checks import InputError, InputTypeError
from .._base.notices import note
from .._base.results import Table, printable
from ..corpus import Corpus, Occurrence
from ..corpus.vocabulary import vocabulary_of
from ..loading import describe, load
from ..search import DocumentIndex
from ..search.index import segments_of
from ..search.passages import as_texts
from ..text import files
from ..text.batches import listed
from ..text.documents import read
from ..text.names import as_id
from ..text.reading import Reading
from ..text.tokenizer import Word
from ..vectors import Model, Vectors, formats, space_of
from ..vectors.neighbours import METRICS
from . import flags, output

_ID_HELP = "a table's column that names each document"
# The characters of a passage that are shown, and how many come before the query's word.
_EXCERPT = 240
_LEAD = 60


# Documents


def _opened(name: str) -> DocumentIndex:
    Path(name).expanduser().stat()  # A missing file gets the system's own error.
    found = load(name, mmap=True) if store.kind_of(name) else None
    if not isinstance(found, DocumentIndex):
        raise InputTypeError(f"{name} is not a document index; make one with: fastvec index")
    return found


def _built(options: Namespace) -> DocumentIndex:
    keywords = flags.reading_of(options) | flags.settings_of(options)
    keywords |= flags.given(options, ["vectors", "id_column"])
    if "add_to" not in options and "remove" not in options:
        return DocumentIndex.build(flags.source_of(options.source), **keywords)
    for name in keywords.keys() - flags.reading_of(options).keys() - {"id_column", "threads"}:
        raise InputError(f"{name}= does not apply to a stored index, which keeps its vectors; leave it out")
    if "add_to" not in options and (len(options.source) > 1 or keywords.keys() - {"threads"}):
        raise InputError("--remove takes one stored index as the source; to add documents too, name it with --add-to")
    found = _opened(options.add_to if "add_to" in options else options.source[0])
    if "remove" in options:
        found.remove(_documents(found, options.remove, "--remove"))
    return found.add(flags.source_of(options.source), **keywords) if "add_to" in options else found


def index(options: Namespace) -> None:
    """Store an index of documents with their text, or a stored one with more or fewer."""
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


def _documents(found: DocumentIndex, names: list[str], where: str) -> list[Any]:
    """Ids if the index has any, or else numbers."""
    if segments_of(found).has_ids:
        return names
    for name in (name for name in names if not name.isdecimal()):
        raise InputError(f"{where} must have documents' numbers, since this index has no ids, and it has {name!r}")
    return list(map(int, names))


def _table_of_queries(options: Namespace, owns_ids: bool) -> tuple[list[str], list[Any]]:
    """Their texts, and any ids."""
    ids = tuple(flags.given(options, ["id_column"] if owns_ids else []).values())
    reading = Reading.of(flags.given(options, ["column", "encoding"]), other_columns=ids)
    batches = list(read(Path(options.queries), reading))
    texts = [text for batch in batches for text in as_texts(batch.documents).to_pylist()]
    if not texts:
        raise InputError(f"{options.queries} is empty; write one query a row")
    return texts, [as_id(cell) for batch in batches for cells in batch.columns for cell in cells]


def search(options: Namespace) -> None:
    """Find the documents that best answer a query, or that are most like one of them."""
    if sum([bool(options.query), "queries" in options, "similar" in options]) != 1:
        raise InputError("give one of: a query, --queries FILE or --similar DOCUMENT")
    is_stored = store.kind_of(options.index) not in (None, "corpus")
    has_table = "queries" in options and (flags.is_table(Path(options.queries)) or (is_stored and "column" in options))
    reading = flags.reading_of(options) | flags.given(options, ["id_column"])
    for_lists = {"encoding", "column", "id_column"} if has_table else {"encoding"}
    for name in reading.keys() - for_lists if is_stored else ():
        raise InputError(f"{name}= applies to raw text, and this index is already built; leave it out")
    if has_table and not is_stored and files.ending(Path(options.index)) == ".txt":
        reading.pop("column", None)
    found = _opened(options.index) if is_stored else DocumentIndex.build(options.index, **reading)
    limits = flags.given(options, ["topn"])
    limits["among"] = _documents(found, _lines(options.among, options), options.among) if "among" in options else None
    ids: list[Any] = []
    if "similar" in options:
        queries = _documents(found, options.similar, "--similar")
        tables = found.similar_batch(queries, **limits)
    else:
        if has_table:
            queries, ids = _table_of_queries(options, is_stored)
        else:
            queries = [" ".join(options.query)] if options.query else _lines(options.queries, options)
        has_integers = segments_of(found).embedding.space.vocabulary.has_integers
        asked = [flags.as_integers(query.split()) for query in queries] if has_integers else queries
        tables = found.search_batch(asked, **limits)
    if output.is_for_programs(options):
        heads = [({"query_id": ids[k]} if ids else {}) | {"query": query} for k, query in enumerate(queries)]
        rows = (head | row for head, table in zip(heads, tables, strict=True) for row in table)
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
    parser = flags.command(commands, index)
    flags.add_source(parser)
    flags.add_output(parser, "where to store the index, as .parquet")
    flags.add_input(parser, "--vectors", "word vectors to use (default: train them on the source)")
    flags.add_input(parser, "--add-to", "take this index's documents first, and its vectors", "INDEX")
    parser.add_argument("--id-column", metavar="COLUMN", help=_ID_HELP)
    what = "ids or numbers to forget; the source is then a stored index"
    parser.add_argument("--remove", nargs="+", metavar="DOCUMENT", help=what)
    flags.add_training(parser)

    parser = flags.command(commands, search)
    parser.add_argument("index", help="a stored index, or a file, folder or glob of text to index first")
    parser.add_argument("query", nargs="*", default=[], help="any text")
    parser.add_argument("--queries", metavar="FILE", help="one query a line, a table, or - for standard input")
    what = "ids or numbers of documents to find others like"
    parser.add_argument("--similar", nargs="+", metavar="DOCUMENT", help=what)
    flags.add_keyword(parser, DocumentIndex.search, "topn", "how many answers", "-n")
    parser.add_argument("--among", metavar="FILE", help="answer only with the ids or numbers in this file")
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
    corpus = flags.corpus_of(options)
    query = flags.as_integers(options.word.split()) if vocabulary_of(corpus).has_integers else options.word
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


def _limits(options: Namespace, vectors: Vectors) -> dict[str, Any]:
    """The keywords of a query, with the words of any files."""
    lists = flags.given(options, ["among", "exclude"])
    words = {name: flags.typed(vectors, flags.lines_in(path, options)) for name, path in lists.items()}
    return words | flags.given(options, ["topn", "metric", "min_count"])


def _known(options: Namespace, vectors: Vectors, words: list[str]) -> list[Word]:
    """The words that have vectors. Any other is an error, or with --skip-unknown gets a note."""
    known = space_of(vectors).look_up(flags.typed(vectors, words), options.skip_unknown, "--skip-unknown").given
    skipped = len(words) - len(known)
    if skipped:
        note(f"Skipped {skipped:,} of {len(words):,} words as unknown")
    return known


def similar(options: Namespace) -> None:
    """List the neighbours of words."""
    vectors = flags.vectors_of(options)
    limits = _limits(options, vectors)
    words = _known(options, vectors, options.words)
    tables = {word: vectors.neighbours(word, **limits) for word in words}
    if output.is_for_programs(options):
        output.show(Table({"query": word} | row for word, table in tables.items() for row in table), options)
    else:
        are_several = len(set(options.words)) > 1
        print("\n\n".join(f"{word}\n{table}" if are_several else str(table) for word, table in tables.items()))


def neighbours(options: Namespace) -> None:
    """List the neighbours of every word, or of those in a file, as one long table."""
    vectors = flags.vectors_of(options)
    words = _known(options, vectors, flags.lines_in(options.words, options)) if "words" in options else None
    output.show(vectors.neighbour_table(words, **_limits(options, vectors)), options)


def analogy(options: Namespace) -> None:
    """Find the words nearest to A - B + C."""
    vectors = flags.vectors_of(options)
    a, b, c, *expected = flags.typed(vectors, flags.given(options, ["a", "b", "c", "expect"]).values())
    limits = _limits(options, vectors)
    answers = vectors.analogy(a, b, c, **limits)
    limits.pop("topn", None)
    ranks = {word: vectors.analogy_rank(a, b, c, word, **limits) for word in expected}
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
        raise InputTypeError(f"{options.vectors} has only word vectors, and predict needs a model from fastvec train")
    if bool(options.words) == ("baskets" in options):
        raise InputError("give either some words or --baskets FILE")
    if options.words:
        baskets = [options.words]
    else:
        reading = Reading.of({"source_format": "baskets"} | flags.given(options, ["encoding"]), keeps_empty=True)
        baskets = [basket for batch in read(Path(options.baskets), reading) for basket in listed(batch.documents)]
    _known(options, model, [str(item) for basket in baskets for item in basket])
    baskets = [flags.typed(model, map(str, basket)) for basket in baskets]
    rows = (
        ({} if options.words else {"basket": number}) | {"word": word, "probability": chance}
        for number, pairs in enumerate(model.predict_batch(baskets, skip_unknown=True, **_limits(options, model)))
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
    parser = flags.command(commands, run)
    flags.add_vectors(parser)
    flags.add_keyword(parser, Vectors.most_similar, "topn", "how many answers", "-n")
    parser.add_argument("--among", metavar="FILE", help="answer only with the words in this file, one a line")
    if run is not predict:
        parser.add_argument("--min-count", type=int, metavar="N", help="answer only with words seen this often")
    if run is not analogy:
        parser.add_argument("--skip-unknown", action="store_true", default=False, help="pass over unknown words")
    output.add_formats(parser)
    return parser


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, concordance)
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

    parser = _add_query(commands, analogy)
    for name in "abc":
        parser.add_argument(name, metavar=name.upper())
    parser.add_argument("--expect", metavar="WORD", help="also give this answer's rank")

    parser = _add_query(commands, predict)
    what = "the words or items of one basket, or a history, oldest first"
    parser.add_argument("words", nargs="*", default=[], help=what)
    parser.add_argument("--baskets", metavar="FILE", help="one basket a line, with commas or spaces between its items")
    parser.add_argument("--exclude", metavar="FILE", help="never answer with the words in this file, one a line")

    parser = flags.command(commands, info)
    parser.add_argument("file")
    output.add_formats(parser)
    _add_search(commands)
