"""The `fastvec` command."""

import io
import logging
import os
import re
import sys
import warnings
from argparse import REMAINDER, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from .._base.checks import UserError
from .._base.results import printable
from .._base.threads import running
from .._version import __version__
from . import classify, explore, flags, making, output, queries, scores

_QUOTED = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""
# A keyword in a message, as in "add subwords=True" or "min_count=5 leaves no words"; or else the user's own text.
_KEYWORD = re.compile(rf"(?<![^\s(])(?:([a-z_]+)=(\d+|{_QUOTED}|True|False|)(?![^\s,;)])|{_QUOTED})")


class _Notes(logging.Handler):
    def __init__(self, options: Namespace) -> None:
        super().__init__()
        self._options = options

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(_one_line(record.getMessage(), self._options.usage()), file=sys.stderr)


def _one_line(problem: BaseException | str, usage: str) -> str:
    """Keywords that `usage` has as flags are respelled, since the only other way is to write each message twice."""

    def as_flag(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        name = match[1].replace("_", "-")
        value = match[2]
        flag = f"--no-{name}" if value == "False" else f"--{name}"
        if flag not in re.findall(r"--[\w-]+", usage):
            return match[0]
        return flag if value in ("", "True", "False") else f"{flag} {value}"

    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    elif isinstance(problem, MemoryError):  # Python's own has no message.
        problem = f"out of memory{f' ({problem})' if str(problem) else ''}; free some, or use a smaller input or model"
    return printable(_KEYWORD.sub(as_flag, " ".join(str(problem).splitlines())))


def _run_fasttext(options: Namespace) -> None:
    from ..fasttext.commands import run  # Only now, because it loads Numba.

    run(*options.words)


def make_parser() -> flags.Parser:
    parser = flags.Parser(prog="fastvec", description="Word vectors on a CPU, fast.")
    parser.add_argument("--version", action="version", version=f"fastvec {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    explore.add_demo(commands)
    for module in (making, queries, scores, explore, classify):
        module.add_commands(commands)
    # With another prefix, argparse leaves fastText's flags alone.
    other = commands.add_parser("fasttext", help="Run one of fastText's commands.", prefix_chars="\0", add_help=False)
    other.add_argument("words", nargs=REMAINDER)
    other.set_defaults(run=_run_fasttext)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would otherwise write to a pipe or a file in cp1252.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = make_parser().parse_args(arguments)
    is_data = getattr(options, "csv", False) and not sys.stdout.isatty()  # Another program needs the exact cells.
    stdout: Any = sys.stdout if is_data else output.Printable(sys.stdout)
    logger = logging.getLogger("fastvec")
    notes = _Notes(options)
    level = logger.level
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(), redirect_stdout(stdout):
            warnings.showwarning = lambda message, *_, **__: logger.warning("fastvec: warning: %s", message)
            with running(getattr(options, "threads", None), getattr(options, "progress", None)):
                options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError, MemoryError) as error:
        print(f"fastvec: error: {_one_line(error, options.usage())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fastvec: interrupted", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(notes)
        logger.setLevel(level)
    return 0
