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
from ..corpus import Corpus
from ..corpus.walks import walks
from ..counts import cooccurrence
from ..search import DocumentIndex
from ..settings import CooccurrenceSettings
from ..train import train
from ..vectors import Vectors, as_vectors, blend, formats
from ..vectors.formats.exporting import projector_words
from . import flags


def corpus(options: Namespace) -> None:
    """Tokenise text into a stored corpus."""
    # `build` protects the source itself, and passes over the corpus that an earlier run stored among its files.
    output = Destination(options.output, flags.given(options, ["stop_words"]).values())
    print(f"{output}: {Corpus.build(flags.source_of(options.source), output, **flags.reading_of(options))}")


def phrases(options: Namespace) -> None:
    """Store a corpus with its collocations joined, such as los_angeles."""
    output = flags.output_of(options)
    joined = flags.corpus_of(options).join_phrases(output, **flags.given(options, ["min_count", "threshold"]))
    print(f"{output}: {joined}, {len(joined.phrases):,} phrases")


def cooccur(options: Namespace) -> None:
    """Count co-occurrences once, for GloVe and SVD to train on."""
    output = flags.output_of(options)
    counts = cooccurrence(flags.corpus_of(options), path=output, **flags.settings_of(options, [CooccurrenceSettings]))
    print(f"{output}: {counts}")


def walk(options: Namespace) -> None:
    """Store a corpus of random walks on a graph."""
    output = flags.output_of(options)
    names = ["length", "per_node", "p", "q", "directed", "weight_column", "column", "encoding", "seed"]
    print(f"{output}: {walks(flags.source_of(options.source), output, **flags.given(options, names))}")


def _vector_output(options: Namespace) -> tuple[Destination, str]:
    """The file to write vectors to, and its format."""
    output = flags.output_of(options)
    format = formats.choose(output, getattr(options, "format", None))
    if format == "projector":
        output.sibling(projector_words(Path(output)))  # It is refused now, if at all.
    return output, format


def train_vectors(options: Namespace) -> None:
    """Train vectors."""
    output, format = _vector_output(options)
    keywords = flags.reading_of(options) | flags.settings_of(options)
    keywords |= flags.given(options, ["checkpoint", "init", "freeze"])
    with ExitStack() as stack:
        if "cluster" in options:
            client = import_extra("distributed", "cluster").Client(options.cluster, timeout=10)
            keywords["cluster"] = stack.enter_context(client)
        started = time.perf_counter()
        model = train(flags.source_of(options.source), **keywords)
    print(f"{output}: {len(model):,} words, {model.dim} dimensions, trained in {time.perf_counter() - started:.1f} s")
    try:
        model.save(output, format)
    except InputError as error:  # The format cannot hold some word, and the training must not be lost to that.
        rescue = free_name(Path(f"{output}.parquet").expanduser())
        model.save(rescue)
        raise InputError(f"{error}; the model is in {rescue}") from None


def convert(options: Namespace) -> None:
    """Write vectors in another format, or make any model or index compact."""
    output, format = _vector_output(options)
    limits = flags.given(options, ["compact", "max_bytes"])
    formats.choose(output, format, is_compact=bool(limits))
    loaded: Any = loading.load(options.vectors, **flags.loading_of(options, options.vectors))
    if isinstance(loaded, Vectors):
        loaded.save(output, format, **limits)
    elif not isinstance(loaded, Classifier | DocumentIndex):
        raise InputError(f"{options.vectors} is {loaded}, which has no other format; convert vectors")
    elif not limits:
        raise InputError(f"{options.vectors} is {loaded}, which has no other format; pass --compact or --max-bytes")
    else:
        loaded.save(output, **limits)
    if limits:
        print(f"{output}: {loaded}, in {output.path.stat().st_size:,} bytes")
    else:
        loses_subwords = loaded.subwords and format not in ("parquet", "fasttext")
        lost = ", without the subwords that parquet and fasttext keep" if loses_subwords else ""
        print(f"{output}: {len(loaded):,} words, {loaded.dim} dimensions, as {format}{lost}")


def blend_vectors(options: Namespace) -> None:
    """Join several sets of vectors into one."""
    output, format = _vector_output(options)
    sets = [as_vectors(path, **flags.given(options, ["limit", "encoding", "errors"])) for path in options.vectors]
    vectors = blend(sets, **flags.given(options, ["dim"]))
    vectors.save(output, format)
    print(f"{output}: {len(vectors):,} words, {vectors.dim} dimensions")


def _add_vector_output(parser: ArgumentParser) -> None:
    flags.add_output(parser, "where to write the vectors; .parquet, or .txt, .vec, .bin or .tsv for other tools")
    parser.add_argument("--format", choices=formats.FORMATS, help="by default, the output's name decides")


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, corpus)
    flags.add_source(parser, "files, folders or globs of text, or - for standard input")
    flags.add_output(parser, "where to store the corpus")

    parser = flags.command(commands, phrases)
    flags.add_source(parser)
    flags.add_output(parser, "where to store the new corpus")
    flags.add_keyword(parser, Corpus.join_phrases, "min_count", "how often a phrase must occur")
    flags.add_keyword(parser, Corpus.join_phrases, "threshold", "the least normalised PMI, up to 1")

    parser = flags.command(commands, cooccur)
    flags.add_source(parser)
    flags.add_output(parser, "where to store the counts")
    flags.add_settings(parser, {"": CooccurrenceSettings})

    parser = flags.command(commands, walk, "walks")
    flags.add_input(parser, "source", "tables with an edge a row, or - for standard input", "source", nargs="+")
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

    parser = flags.command(commands, train_vectors, "train")
    flags.add_source(parser, "files, folders or globs of text, - for standard input, a stored corpus, or stored counts")
    _add_vector_output(parser)
    parser.add_argument("--checkpoint", metavar="FILE", help="save the run's state here, and resume from it")
    flags.add_input(parser, "--init", "start from these vectors")
    parser.add_argument("--freeze", action="store_true", help="leave the vectors of --init exactly as they are")
    parser.add_argument("--cluster", metavar="ADDRESS", help="train on the workers of this Dask scheduler")
    flags.add_training(parser, "that of --init, cbow for baskets, or skipgram")

    parser = flags.command(commands, convert)
    flags.add_vectors(parser, what="a vector file in any format; to be made compact, also a classifier or an index")
    _add_vector_output(parser)
    parser.add_argument("--compact", action="store_true", help="keep only what answers queries, at one byte a number")
    parser.add_argument("--max-bytes", type=int, metavar="N", help="make a compact file of at most this size")

    parser = flags.command(commands, blend_vectors, "blend")
    flags.add_vectors(parser, several=True)
    _add_vector_output(parser)
    parser.add_argument("--dim", type=int, metavar="N", help="the result's dimensions (default: the widest set's)")
