"""The command that rewrites vectors in another format."""

from argparse import Namespace
from typing import Any

from ..vectors import formats, load
from . import flags

VECTOR_FILE = "where to write the vectors; .parquet, or .txt, .vec, .bin or .tsv for other tools"


def convert(options: Namespace) -> None:
    """Write vectors in another format."""
    output = flags.output_of(options, options.vectors)
    format = formats.choose(output, getattr(options, "format", None))
    vectors = load(options.vectors, **flags.given(options, ["limit", "errors"]))
    vectors.save(output, format)
    print(f"{output}: {len(vectors):,} words, {vectors.dim} dimensions, as {format}")


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "convert", convert)
    parser.add_argument("vectors", help="a vector file in any format")
    flags.add_output(parser, VECTOR_FILE)
    parser.add_argument("--format", choices=formats.FORMATS, help="by default, the output's name decides")
    parser.add_argument("--limit", type=int, metavar="N", help="keep only the first rows")
    parser.add_argument("--errors", help="'replace' lets words that are not UTF-8 pass")
