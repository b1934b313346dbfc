"""The command that shows a word in its passages."""

from argparse import Namespace
from typing import Any

from .._base.table import printable
from ..corpus import as_corpus
from . import flags


def concordance(options: Namespace) -> None:
    """Show the uses of a word in a corpus."""
    corpus = as_corpus(flags.source_of(options), None, **flags.reading_of(options))
    (word,) = flags.typed(corpus.vocabulary, [options.word])
    uses = corpus.concordance(word, **flags.given(options, ["window", "limit"]))
    sides = [[printable(" ".join(map(str, side))) for side in (use.left, [use.word], use.right)] for use in uses]
    width = max((len(left) for left, _, _ in sides), default=0)
    for left, middle, right in sides:
        print(f"{left:>{width}}  {middle}  {right}".rstrip())


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "concordance", concordance)
    flags.add_source(parser)
    parser.add_argument("word")
    parser.add_argument("--window", type=int, metavar="N", help="tokens on each side (default: 5)")
    parser.add_argument("--limit", type=int, metavar="N", help="show only the first uses")
