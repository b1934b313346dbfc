"""Flags that several commands share."""

import inspect
import re
from argparse import SUPPRESS, Action, ArgumentError, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from .._base import store
from .._base.checks import InputError, check_decoding
from .._base.destination import Destination
from ..corpus import Corpus
from ..corpus.corpus import places_of
from ..corpus.vocabulary import Vocabulary
from ..settings import READING_OPTIONS, Option, ReadingSettings, describe_option, options_of
from ..text import files
from ..text.formats import FORMATS
from ..text.labelled import Labelled
from ..text.tokenizer import PRESETS, Tokenizer, Word
from ..vectors import Vectors, as_vectors, formats
from ..vectors.formats.exporting import projector_words

_TOKENIZER_OPTIONS = ("lowercase", "numbers", "punctuation", "stop_words", "pattern", "hyphens", "strip_marks")


class Input(str):
    """The type of an argument that names a file, a folder or a glob to read. No output may replace what it names."""


class Once(Action):
    """argparse itself would keep only the last value of a flag that is given twice."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> None:
        seen = vars(namespace).setdefault("flags_seen", set())
        if self.dest in seen:
            remedy = "list all its values after one" if self.nargs in ("+", "*") else "give it once"
            raise ArgumentError(self, f"it is given twice; {remedy}")
        seen.add(self.dest)
        setattr(namespace, self.dest, values)


def add_columns(group: Any, flag: str, what: str) -> None:
    group.add_argument(
        flag, action="append", metavar="COLUMN", help=f"{what}, by name or position from 0; may be repeated"
    )


def command(commands: Any, name: str, run: Callable[[Namespace], None]) -> ArgumentParser:
    """A subcommand, described by `run`'s docstring. A flag that is not given is absent, so defaults stand once."""
    parser: ArgumentParser = commands.add_parser(
        name, help=run.__doc__, description=run.__doc__, argument_default=SUPPRESS
    )
    parser.register("action", None, Once)
    parser.set_defaults(run=run, usage=parser.format_usage)
    parser.add_argument("--threads", type=int, metavar="N", help="(default: every core)")
    parser.add_argument("--progress", action=BooleanOptionalAction, help="show bars (default: on a terminal)")
    return parser


def given(options: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if name in options}


def _add_option(group: Any, name: str, option: Option, what: str) -> None:
    how: dict[str, Any]
    if option.kind is bool:
        how = {"action": BooleanOptionalAction}
    elif option.choices:
        how = {"choices": option.choices}
    else:
        how = {"type": option.kind, "metavar": option.metavar} | ({"action": "append"} if option.repeats else {})
    group.add_argument(f"--{name.replace('_', '-')}", help=what, **how)


def add_keyword(group: Any, function: Callable[..., Any], name: str, what: str, *short: str, **how: Any) -> None:
    """A flag for one of a function's keywords, whose default gives its type and ends its help."""
    default = inspect.signature(function).parameters[name].default
    how = how or {"type": type(default), "metavar": "N"}
    group.add_argument(*short, f"--{name.replace('_', '-')}", help=f"{what} [{default}]".lstrip(), **how)


def add_reading(group: Any, usual_tokenizer: str | None = None) -> None:
    """A flag for each of `Corpus.build`'s options."""
    helps = {name: describe_option(name, {"": ReadingSettings}) for name in READING_OPTIONS}
    helps["tokenizer"] = f"(by default {usual_tokenizer})" if usual_tokenizer else helps["tokenizer"].partition(";")[0]
    helps["source_format"] += f": one of {', '.join(FORMATS)}"
    for name, option in options_of(ReadingSettings).items():
        _add_option(group, name, option, helps[name])


def add_source(
    parser: ArgumentParser, what: str = "files, folders or globs of text, - for standard input, or a stored corpus"
) -> None:
    parser.add_argument("source", type=Input, nargs="+", help=what)
    group = parser.add_argument_group("reading text")
    add_reading(group)
    group.add_argument("--lowercase", action=BooleanOptionalAction, help="lower-case the text")
    group.add_argument("--numbers", action=BooleanOptionalAction, help="keep numbers")
    group.add_argument("--hyphens", action=BooleanOptionalAction, help="keep hyphenated words whole")
    group.add_argument(
        "--strip-marks", action=BooleanOptionalAction, help="drop Cyrillic stress marks, and Arabic and Hebrew vowels"
    )
    group.add_argument("--punctuation", metavar="MARKS", help="keep these characters as tokens, or 'all'")
    group.add_argument("--stop-words", type=Input, metavar="FILE", help="drop the words in this file")
    group.add_argument("--pattern", metavar="REGEX", help="tokens are the matches of this")


def as_source(names: list[str]) -> Any:
    return names[0] if len(names) == 1 else [Path(name) for name in names]


def source_of(options: Namespace) -> Any:
    return as_source(options.source)


def reading_of(options: Namespace, usual: Tokenizer | None = None) -> dict[str, Any]:
    """The flags change the tokeniser that is named, or else the `usual` one."""
    reading = given(options, READING_OPTIONS)
    changes = given(options, _TOKENIZER_OPTIONS)
    if changes.get("punctuation") == "all":
        changes["punctuation"] = True
    if "stop_words" in changes:
        changes["stop_words"] = (
            re.sub(r"(?m)^# .*", "", files.read_text(changes["stop_words"])).replace(",", " ").split()
        )
    if changes:
        start = PRESETS[reading["tokenizer"]] if "tokenizer" in reading else None if "pattern" in changes else usual
        reading["tokenizer"] = replace(start, **changes) if start else Tokenizer(**changes)
    return reading


def add_settings(parser: ArgumentParser, kinds: Mapping[str, type]) -> None:
    """A flag for each option of these settings classes, with the default of each."""
    group = parser.add_argument_group("settings")
    options = {name: option for kind in kinds.values() for name, option in options_of(kind).items()}
    for name, option in options.items():
        _add_option(group, name, option, describe_option(name, kinds))


def settings_of(options: Namespace, kinds: Iterable[type]) -> dict[str, Any]:
    return given(options, ["threads", *(name for kind in kinds for name in options_of(kind))])


def add_labelled(group: Any, what: str) -> None:
    group.add_argument("--labelled", type=Input, metavar="FILE", help=f"{what}; --column names the documents' [text]")
    group.add_argument("--label-column", metavar="COLUMN", default="label", help="the labels' column [label]")


def labelled_in(name: str, options: Namespace) -> Labelled:
    column = getattr(options, "column", "text")
    return Labelled.read(name, column, options.label_column, **given(options, ["encoding"]))


def corpus_reading(options: Namespace) -> dict[str, Any]:
    """Beside --labelled, --column is for that table alone, unless the corpus is a table too."""
    reading = reading_of(options)
    if "labelled" in options and "source_format" not in reading:
        names = [name.rpartition("=")[2] for name in options.source if not store.kind_of(name)]
        endings = {files.ending(path) for name in names for path in _files_behind(name)}
        if not any(format.is_table and endings.intersection(format.endings) for format in FORMATS.values()):
            reading.pop("column", None)
    return reading


def add_output(parser: ArgumentParser, what: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=what)


def _files_behind(name: str) -> list[Path]:
    """Those that an argument names, and those that a stored corpus was made from."""
    if name == "-":
        return [Path(name)]
    if store.kind_of(name) == "corpus":
        return [Path(name), *map(Path, places_of(Corpus.open(name)).paths())]
    with suppress(FileNotFoundError):
        return files.find(name)
    return []


def output_of(options: Namespace, *other_inputs: str) -> Destination:
    """The file that the command will write, which knows of every `Input` among its arguments."""
    output = Destination(options.output)
    if "checkpoint" in options and Destination(options.checkpoint).path == output.path:
        raise InputError(f"{output} is also an input, as the checkpoint; write under another name")
    values = chain.from_iterable(value if isinstance(value, list) else [value] for value in vars(options).values())
    for name in [*other_inputs, *(value for value in values if isinstance(value, Input))]:
        output.protect(_files_behind(name))
    return output


def lines_in(name: str, options: Namespace) -> list[str]:
    """A file's lines, without outer spaces and without the blank ones."""
    encoding = getattr(options, "encoding", None)
    check_decoding(encoding or "utf-8", "strict")
    return list(filter(None, map(str.strip, files.read_text(name, encoding).split("\n"))))


def typed(vocabulary: Vocabulary, words: Iterable[str]) -> list[Word]:
    """Words from the command line, as integers if the vocabulary's keys are."""
    return [int(word) if vocabulary.has_integers and word.removeprefix("-").isdecimal() else word for word in words]


def add_vectors(parser: ArgumentParser, several: bool = False, what: str = "a vector file in any format") -> None:
    parser.add_argument("vectors", type=Input, nargs="+" if several else None, help=what)
    group = parser.add_argument_group("reading the vectors")
    group.add_argument("--limit", type=int, metavar="N", help="keep only the first rows")
    group.add_argument("--encoding", help="of another tool's file, and of any list of words (default: utf-8)")
    group.add_argument("--errors", help="'replace' lets words that cannot be decoded pass")


def mapping(name: str) -> dict[str, Any]:
    """An option of `as_vectors`. A command that soon ends maps our own files, and reads only what it needs of them."""
    return {"mmap": bool(formats.kind_in(name))}


def vectors_of(options: Namespace) -> Vectors:
    return as_vectors(options.vectors, **given(options, ["limit", "encoding", "errors"]), **mapping(options.vectors))


def vector_output(options: Namespace) -> tuple[Destination, str]:
    """The file to write vectors to, and its format."""
    output = output_of(options)
    format = formats.choose(output, getattr(options, "format", None))
    if format == "projector":
        output.sibling(projector_words(Path(output)))  # It is refused now, if at all.
    return output, format
