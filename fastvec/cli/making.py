"""Commands that write a corpus, counts or vectors."""

import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .. import loading
from .._base.checks import InputError, import_extra
from .._base.destination import Destination, free_name
from ..classify import Classifier
from ..corpus import Corpus, as_corpus
from ..corpus.walks import walks
from ..counts import cooccurrence
from ..search import DocumentIndex
from ..settings import METHODS, CooccurrenceSettings
from ..train import train
from ..vectors import Vectors, as_vectors, blend, formats
from . import flags


def corpus(options: Namespace) -> None:
    """Tokenise text into a stored corpus."""
    # `build` protects the source itself, and passes over the corpus that an earlier run stored among its files.
    output = Destination(options.output, flags.given(options, ["stop_words"]).values())
    print(f"{output}: {Corpus.build(flags.source_of(options), output, **flags.reading_of(options))}")


def phrases(options: Namespace) -> None:
    """Store a corpus with its collocations joined, such as los_angeles."""
    output = flags.output_of(options)
    source = as_corpus(flags.source_of(options), **flags.reading_of(options))
    joined = source.join_phrases(output, **flags.given(options, ["min_count", "threshold"]))
    print(f"{output}: {joined}, {len(joined.phrases):,} phrases")


def cooccur(options: Namespace) -> None:
    """Count co-occurrences once, for GloVe and SVD to train on."""
    output = flags.output_of(options)
    source = as_corpus(flags.source_of(options), **flags.reading_of(options))
    print(f"{output}: {cooccurrence(source, path=output, **flags.settings_of(options, [CooccurrenceSettings]))}")


def walk(options: Namespace) -> None:
    """Store a corpus of random walks on a graph."""
    output = flags.output_of(options)
    names = ["length", "per_node", "p", "q", "directed", "weight_column", "column", "encoding", "seed"]
    print(f"{output}: {walks(flags.source_of(options), output, **flags.given(options, names))}")


def train_vectors(options: Namespace) -> None:
    """Train vectors."""
    output, format = flags.vector_output(options)
    keywords = flags.reading_of(options) | flags.settings_of(options, METHODS.values())
    keywords |= flags.given(options, ["method", "checkpoint", "init", "freeze"])
    with ExitStack() as stack:
        if "cluster" in options:
            keywords["cluster"] = stack.enter_context(
                import_extra("distributed", "cluster").Client(options.cluster, timeout=10)
            )
        started = time.perf_counter()
        model = train(flags.source_of(options), **keywords)
    print(f"{output}: {len(model):,} words, {model.dim} dimensions, trained in {time.perf_counter() - started:.1f} s")
    try:
        model.save(output, format)
    except InputError as error:  # The format cannot hold some word, and the training must not be lost to that.
        rescue = free_name(Path(f"{output}.parquet").expanduser())
        model.save(rescue)
        raise InputError(f"{error}; the model is in {rescue}") from None


def convert(options: Namespace) -> None:
    """Write vectors in another format, or make any model or index compact."""
    output, format = flags.vector_output(options)
    limits = flags.given(options, ["compact", "max_bytes"])
    if limits:
        formats.choose(output, format, is_compact=True)
    reading = flags.given(options, ["limit", "encoding", "errors"]) | flags.mapping(options.vectors)
    vectors: Any = loading.load(options.vectors, **reading)
    if not isinstance(vectors, Vectors | Classifier | DocumentIndex):
        raise InputError(f"{options.vectors} is {vectors}, which has no other format; convert vectors")
    if limits:
        vectors.save(output, **(limits | {"format": format} if isinstance(vectors, Vectors) else limits))
        print(f"{output}: {vectors}, in {output.path.stat().st_size:,} bytes")
        return
    if not isinstance(vectors, Vectors):
        raise InputError(f"{options.vectors} is {vectors}, which has no other format; pass --compact or --max-bytes")
    vectors.save(output, format)
    lost = ", without the subwords that parquet and fasttext keep"
    lost = lost if vectors.subwords and format not in ("parquet", "fasttext") else ""
    print(f"{output}: {len(vectors):,} words, {vectors.dim} dimensions, as {format}{lost}")


def blend_vectors(options: Namespace) -> None:
    """Join several sets of vectors into one."""
    output, format = flags.vector_output(options)
    sets = [as_vectors(path, **flags.given(options, ["limit", "encoding", "errors"])) for path in options.vectors]
    vectors = blend(sets, **flags.given(options, ["dim"]))
    vectors.save(output, format)
    print(f"{output}: {len(vectors):,} words, {vectors.dim} dimensions")


def _add_vector_output(parser: ArgumentParser) -> None:
    flags.add_output(parser, "where to write the vectors; .parquet, or .txt, .vec, .bin or .tsv for other tools")
    parser.add_argument("--format", choices=formats.FORMATS, help="by default, the output's name decides")


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "corpus", corpus)
    flags.add_source(parser, "files, folders or globs of text, or - for standard input")
    flags.add_output(parser, "where to store the corpus")

    parser = flags.command(commands, "phrases", phrases)
    flags.add_source(parser)
    flags.add_output(parser, "where to store the new corpus")
    flags.add_keyword(parser, Corpus.join_phrases, "min_count", "how often a phrase must occur")
    flags.add_keyword(parser, Corpus.join_phrases, "threshold", "the least normalised PMI, up to 1")

    parser = flags.command(commands, "cooccur", cooccur)
    flags.add_source(parser)
    flags.add_output(parser, "where to store the counts")
    flags.add_settings(parser, {"": CooccurrenceSettings})

    parser = flags.command(commands, "walks", walk)
    parser.add_argument(
        "source", type=flags.Input, nargs="+", help="tables with an edge a row, or - for standard input"
    )
    flags.add_output(parser, "where to store the corpus")
    flags.add_keyword(parser, walks, "length", "the most nodes in a walk")
    flags.add_keyword(parser, walks, "per_node", "how many walks start from each node")
    flags.add_keyword(parser, walks, "p", "below 1, a walk more often steps back", "-p")
    flags.add_keyword(parser, walks, "q", "above 1, a walk keeps near the node that it has just left", "-q")
    flags.add_keyword(parser, walks, "seed", "the seed of every random choice")
    parser.add_argument("--directed", action="store_true", help="walk each edge only forwards")
    parser.add_argument("--weight-column", metavar="COLUMN", help="the edges' weights, by name or position from 0")
    flags.add_columns(parser, "--column", "an end of the edges, if the table has other columns")
    parser.add_argument("--encoding", metavar="NAME", help="the files' encoding, if not UTF-8")

    parser = flags.command(commands, "train", train_vectors)
    flags.add_source(parser, "files, folders or globs of text, - for standard input, a stored corpus, or stored counts")
    _add_vector_output(parser)
    parser.add_argument("--method", choices=METHODS, help="(default: that of --init, cbow for baskets, or skipgram)")
    parser.add_argument("--checkpoint", metavar="FILE", help="save the run's state here, and resume from it")
    parser.add_argument("--init", type=flags.Input, metavar="FILE", help="start from these vectors")
    parser.add_argument("--freeze", action="store_true", help="leave the vectors of --init exactly as they are")
    parser.add_argument("--cluster", metavar="ADDRESS", help="train on the workers of this Dask scheduler")
    flags.add_settings(parser, METHODS)

    parser = flags.command(commands, "convert", convert)
    flags.add_vectors(parser, what="a vector file in any format; to be made compact, also a classifier or an index")
    _add_vector_output(parser)
    parser.add_argument("--compact", action="store_true", help="keep only what answers queries, at one byte a number")
    parser.add_argument("--max-bytes", type=int, metavar="N", help="make a compact file of at most this size")

    parser = flags.command(commands, "blend", blend_vectors)
    flags.add_vectors(parser, several=True)
    _add_vector_output(parser)
    parser.add_argument("--dim", type=int, metavar="N", help="the result's dimensions (default: the widest set's)")
