"""The way in to fastText's own command line."""

from argparse import REMAINDER, Namespace
from typing import Any


def _run(options: Namespace) -> None:
    from ..fasttext.commands import run  # Only now, because it loads Numba.

    run(*options.words)


def add_commands(commands: Any) -> None:
    # With another prefix, argparse leaves fastText's flags alone.
    parser = commands.add_parser("fasttext", help="Run one of fastText's commands.", prefix_chars="\0", add_help=False)
    parser.add_argument("words", nargs=REMAINDER)
    parser.set_defaults(run=_run, usage=parser.format_usage)
