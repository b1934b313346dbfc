"""Flags that several commands share."""

import inspect
import re
from argparse import SUPPRESS, Action, ArgumentError, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NoReturn

from .._base import store
from .._base.checks import InputError, check_decoding
from .._base.destination import Destination
from .._base.results import printable
from ..corpus import Corpus, as_corpus
from ..corpus.corpus import places_of
from ..corpus.vocabulary import HasVocabulary, vocabulary_of
from ..settings import METHODS, READING_OPTIONS, Option, ReadingSettings, describe_option, options_of
from ..text import files
from ..text.formats import FORMATS
from ..text.labelled import Labelled
from ..text.tokenizer import PRESETS, Tokenizer, Word
from ..vectors import Vectors, as_vectors, formats

_SOURCES = "files, folders or globs of text, - for standard input, or a stored corpus"


class Input(str):
    """The type of an argument that names a file, a folder or a glob to read. No output may replace what it names."""


_TOKENIZER_OPTIONS = {
    "lowercase": Option(bool, "lower-case the text"),
    "numbers": Option(bool, "keep numbers"),
    "hyphens": Option(bool, "keep hyphenated words whole"),
    "strip_marks": Option(bool, "drop Cyrillic stress marks, and Arabic and Hebrew vowels"),
    "punctuation": Option(str, "keep these characters as tokens, or 'all'", metavar="MARKS"),
    "stop_words": Option(Input, "drop the words in this file", metavar="FILE"),
    "pattern": Option(str, "tokens are the matches of this", metavar="REGEX"),
}


class Once(Action):
    """argparse itself would keep only the last value of a flag that is given twice."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> None:
        seen = vars(namespace).setdefault("flags_seen", set())
        if self.dest in seen:
            remedy = "list all its values after one" if self.nargs in ("+", "*") else "give it once"
            raise ArgumentError(self, f"it is given twice; {remedy}")
        seen.add(self.dest)
        setattr(namespace, self.dest, values)


class Parser(ArgumentParser):
    """A flag that is not given is absent from the options, so defaults stand once."""

    def __init__(self, **how: Any) -> None:
        super().__init__(argument_default=SUPPRESS, **how)
        self.register("action", None, Once)
        self.set_defaults(usage=self.format_usage)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {printable(message)} (see {self.prog} --help)\n")


def command(commands: Any, run: Callable[[Namespace], None], name: str = "", what: str = "") -> ArgumentParser:
    """A subcommand, by default with `run`'s name and docstring."""
    what = what or str(run.__doc__)
    parser: ArgumentParser = commands.add_parser(name or run.__name__, help=what, description=what)
    parser.set_defaults(run=run)
    parser.add_argument("--threads", type=int, metavar="N", help="(default: every core)")
    parser.add_argument("--progress", action=BooleanOptionalAction, help="show bars (default: on a terminal)")
    return parser


def add_input(group: Any, flag: str, what: str, metavar: str = "FILE", **how: Any) -> None:
    group.add_argument(flag, type=Input, metavar=metavar, help=what, **how)


def add_columns(group: Any, flag: str, what: str) -> None:
    what += ", by name or position from 0; may be repeated"
    group.add_argument(flag, action="append", metavar="COLUMN", help=what)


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


def add_source(parser: ArgumentParser, what: str = _SOURCES) -> None:
    parser.add_argument("source", type=Input, nargs="+", help=what)
    group = parser.add_argument_group("reading text")
    add_reading(group)
    for name, option in _TOKENIZER_OPTIONS.items():
        _add_option(group, name, option, option.help)


def source_of(names: list[str]) -> Any:
    return names[0] if len(names) == 1 else [Path(name) for name in names]


def reading_of(options: Namespace, usual: Tokenizer | None = None) -> dict[str, Any]:
    """The flags change the tokeniser that is named, or else the `usual` one."""
    reading = given(options, READING_OPTIONS)
    changes = given(options, _TOKENIZER_OPTIONS)
    if changes.get("punctuation") == "all":
        changes["punctuation"] = True
    if "stop_words" in changes:
        listed = re.sub(r"(?m)^# .*", "", files.read_text(changes["stop_words"]))
        changes["stop_words"] = listed.replace(",", " ").split()
    if changes:
        start = PRESETS.get(reading.get("tokenizer", ""), None if "pattern" in changes else usual)
        reading["tokenizer"] = replace(start, **changes) if start else Tokenizer(**changes)
    return reading


def corpus_of(options: Namespace) -> Corpus:
    return as_corpus(source_of(options.source), **reading_of(options))


def add_settings(parser: ArgumentParser, kinds: Mapping[str, type] = METHODS) -> None:
    """A flag for each option of these settings classes, with the default of each."""
    group = parser.add_argument_group("settings")
    options = {name: option for kind in kinds.values() for name, option in options_of(kind).items()}
    for name, option in options.items():
        _add_option(group, name, option, describe_option(name, kinds))


def add_training(parser: ArgumentParser, usual_method: str = "skipgram, or cbow for baskets") -> None:
    parser.add_argument("--method", choices=METHODS, help=f"(default: {usual_method})")
    add_settings(parser)


def settings_of(options: Namespace, kinds: Iterable[type] = METHODS.values()) -> dict[str, Any]:
    return given(options, ["threads", "method", *(name for kind in kinds for name in options_of(kind))])


def add_labelled(group: Any, what: str) -> None:
    add_input(group, "--labelled", f"{what}; --column names the documents' [text]")
    group.add_argument("--label-column", metavar="COLUMN", default="label", help="the labels' column [label]")


def labelled_in(name: str, options: Namespace) -> Labelled:
    column = getattr(options, "column", "text")
    return Labelled.read(name, column, options.label_column, **given(options, ["encoding"]))


def corpus_reading(options: Namespace) -> dict[str, Any]:
    """Beside --labelled, --column is for that table alone, unless the corpus is a table too."""
    reading = reading_of(options)
    if "labelled" in options and "source_format" not in reading:
        names = [name.rpartition("=")[2] for name in options.source if not store.kind_of(name)]
        if not any(is_table(path) for name in names for path in _files_behind(name)):
            reading.pop("column", None)
    return reading


def is_table(path: Path) -> bool:
    return any(format.is_table and files.ending(path) in format.endings for format in FORMATS.values())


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


def as_integers(words: Iterable[str]) -> list[Word]:
    return [int(word) if word.removeprefix("-").isdecimal() else word for word in words]


def typed(owner: HasVocabulary, words: Iterable[str]) -> list[Word]:
    """Words from the command line, as integers if the vocabulary's keys are."""
    return as_integers(words) if vocabulary_of(owner).has_integers else list(words)


def add_vectors(parser: ArgumentParser, several: bool = False, what: str = "a vector file in any format") -> None:
    parser.add_argument("vectors", type=Input, nargs="+" if several else None, help=what)
    group = parser.add_argument_group("reading the vectors")
    group.add_argument("--limit", type=int, metavar="N", help="keep only the first rows")
    group.add_argument("--encoding", help="of another tool's file, and of any list of words (default: utf-8)")
    group.add_argument("--errors", help="'replace' lets words that cannot be decoded pass")


def loading_of(options: Namespace, name: str) -> dict[str, Any]:
    """Options of `load`. A command that soon ends maps our own files, and reads only what it needs of them."""
    return given(options, ["limit", "encoding", "errors"]) | {"mmap": bool(formats.kind_in(name))}


def vectors_of(options: Namespace) -> Vectors:
    return as_vectors(options.vectors, **loading_of(options, options.vectors))
