"""The command that writes an explorer page."""

from argparse import Namespace
from collections.abc import Collection
from glob import glob
from pathlib import Path
from typing import Any

from .._base.checks import InputError
from ..explorer import explore, page_destination
from ..vectors import as_vectors
from . import flags


def _named_files(arguments: list[str]) -> dict[str, str]:
    """By the name in NAME=FILE, or else by the file's own, or by its whole path if those clash."""
    if len(set(arguments)) < len(arguments):
        raise InputError("a vector file is given twice; give each once")
    stems, files = [Path(argument).stem for argument in arguments], {}
    for argument, stem in zip(arguments, stems, strict=True):
        name, equals, file = argument.partition("=")
        if not equals or Path(argument).exists():
            name, file = stem if stems.count(stem) == 1 else argument, argument
        if name in files:
            raise InputError(f"two sets are named {name!r}; name each differently, as in NAME=FILE")
        files[name] = file
    return files


def _seems_named(argument: str) -> bool:
    """Whether it holds "=" and is neither a path nor a pattern that matches one."""
    path = Path(argument).expanduser()
    return "=" in argument and not path.exists() and not glob(str(path), recursive=True)  # noqa: PTH207


def _named_texts(arguments: list[str], names: Collection[str]) -> dict[str, list[str]]:
    """The sources of each set that a NAME=SOURCE names. A source whose own name holds "=" names none."""
    texts: dict[str, list[str]] = {}
    unnamed = []
    for argument in arguments:
        name = max((name for name in names if argument.startswith(f"{name}=")), key=len, default=None)
        if name is None or Path(argument).exists():
            unnamed.append(argument)
        else:
            texts.setdefault(name, []).append(argument.removeprefix(f"{name}="))
    strays = unnamed if texts else list(filter(_seems_named, unnamed))
    if strays:
        raise InputError(
            f"{strays[0]} names none of the sets {list(names)}; write every source as NAME=SOURCE, or none of them"
        )
    return texts


def announce(page: Path) -> None:
    print(f"{page}: {page.stat().st_size / 1e6:.1f} MB; open it in a browser")


def exploring(options: Namespace) -> None:
    """Write one HTML page in which anyone can search, map and compare vectors."""
    files, texts = _named_files(options.vectors), getattr(options, "source", [])
    named = _named_texts(texts, files)
    output = flags.output_of(options, *files.values(), *(text for own in named.values() for text in own))
    page_destination(output)
    if not texts and flags.given(options, ["split", "group_by", "source_format", "tokenizer", "errors"]):
        raise InputError(
            "--split, --group-by, --source-format, --tokenizer and --errors concern a corpus; add --corpus"
        )
    sets, keywords = {name: as_vectors(file) for name, file in files.items()}, flags.given(options, ["max_words"])
    if "labelled" in options:
        keywords["labelled"] = flags.labelled_in(options.labelled, options)
    if texts:
        corpora = {name: flags.source_of(Namespace(source=own)) for name, own in named.items()}
        keywords |= {"corpus": corpora or flags.source_of(options), **flags.corpus_reading(options)}
    announce(explore(sets, output, **keywords))


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "explore", exploring)
    parser.add_argument("vectors", nargs="+", help="vector files in any format; NAME=FILE names a set")
    flags.add_output(parser, "where to write the page, such as page.html")
    flags.add_keyword(parser, explore, "max_words", "keep the most frequent words")
    group = parser.add_argument_group("the text behind the vectors, of which the page will hold passages")
    group.add_argument(
        "--corpus",
        dest="source",
        type=flags.Input,
        nargs="+",
        action="extend",
        metavar="SOURCE",
        help="text, or a stored corpus; NAME=SOURCE gives it to one set",
    )
    flags.add_reading(group, "the one that each model was trained with")
    group = parser.add_argument_group("labels that colour the map")
    flags.add_labelled(group, "a table of documents and labels")
