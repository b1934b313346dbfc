"""Commands that show vectors: a first run that needs no files, and an explorer page."""

import importlib.util
import os
import re
import sysconfig
import time
from argparse import Namespace
from collections.abc import Collection, Iterator
from glob import glob
from pathlib import Path
from typing import Any

from .. import datasets
from .._base.checks import InputError
from .._base.threads import thread_count
from ..corpus import Corpus
from ..explorer import explore, page_destination
from ..train import load_kernels, train
from ..vectors import as_vectors
from . import flags

_DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
_NOT_PROSE = {"test", "tests", "idle_test", "site-packages", "dist-packages", "encodings"}
_SHOWN = {"docstrings": ("matrix", "file", "gaussian", "socket"), "gibbon": ("italy", "troops", "emperor", "sword")}


def _named_files(arguments: list[str]) -> dict[str, str]:
    """By the name in NAME=FILE, or else by the file's own, or by its whole path if those clash."""
    if len(set(arguments)) < len(arguments):
        raise InputError("a vector file is given twice; give each once")
    stems = [Path(argument).stem for argument in arguments]
    files = {}
    for argument, stem in zip(arguments, stems, strict=True):
        name, equals, file = argument.partition("=")
        if not equals or Path(argument).exists():
            name = stem if stems.count(stem) == 1 else argument
            file = argument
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
    files = _named_files(options.vectors)
    texts = getattr(options, "source", [])
    named = _named_texts(texts, files)
    output = flags.output_of(options, *files.values(), *(text for own in named.values() for text in own))
    page_destination(output)
    if not texts and flags.given(options, ["split", "group_by", "source_format", "tokenizer", "errors"]):
        raise InputError("--split, --group-by, --source-format, --tokenizer and --errors need a corpus; add --corpus")
    sets = {name: as_vectors(file) for name, file in files.items()}
    keywords = flags.given(options, ["title", "word", "max_words"])
    if "labelled" in options:
        keywords["labelled"] = flags.labelled_in(options.labelled, options)
    if texts:
        corpora = {name: flags.source_of(own) for name, own in named.items()}
        keywords |= {"corpus": corpora or flags.source_of(texts), **flags.corpus_reading(options)}
    announce(explore(sets, output, **keywords))


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, exploring, "explore")
    parser.add_argument("vectors", nargs="+", help="vector files in any format; NAME=FILE names a set")
    flags.add_output(parser, "where to write the page, such as page.html")
    parser.add_argument("--title", metavar="TEXT", help="the page's name")
    parser.add_argument("--word", help="the word that the page opens on (by default a frequent one)")
    flags.add_keyword(parser, explore, "max_words", "keep the most frequent words")
    group = parser.add_argument_group("the text behind the vectors, of which the page will hold passages")
    what = "text, or a stored corpus; NAME=SOURCE gives it to one set"
    flags.add_input(group, "--corpus", what, "SOURCE", dest="source", nargs="+", action="extend")
    flags.add_reading(group, "the one that each model was trained with")
    flags.add_labelled(parser.add_argument_group("labels that colour the map"), "a table of documents and labels")


# The demo


def docstrings() -> Iterator[str]:
    """The paragraphs of the docstrings of Python, NumPy and SciPy, without their code examples."""
    packages = (importlib.util.find_spec(name) for name in ("numpy", "scipy"))
    roots = [Path(spec.origin).parent for spec in packages if spec and spec.origin]
    for root in (Path(sysconfig.get_path("stdlib")), *roots):
        for folder, folders, names in os.walk(root):
            folders[:] = sorted(set(folders) - _NOT_PROSE)
            for name in sorted(name for name in names if name.endswith(".py")):
                for docstring in _DOCSTRING.findall(Path(folder, name).read_text("utf-8", "replace")):
                    yield from (part for part in re.split(r"\n\s*\n", docstring) if part.strip() and ">>>" not in part)


def demo(options: Namespace) -> None:
    """Train on the docstrings of Python, NumPy and SciPy, or on Gibbon, and show some neighbours."""
    if "output" in options:
        page_destination(options.output)
    corpus = datasets.gibbon() if options.text == "gibbon" else Corpus.build(docstrings())
    print(f"{corpus.n_tokens:,} tokens in {corpus.n_documents:,} paragraphs", flush=True)
    load_kernels("skipgram")
    started = time.perf_counter()
    model = train(corpus)
    seconds = time.perf_counter() - started
    epochs = len(model.history)
    speed = f"{corpus.n_tokens * epochs / seconds / 1e6:.1f} million tokens a second on {thread_count(None)} threads"
    print(f"{len(model):,} words, {epochs} epochs in {seconds:.1f} s: {speed}")
    for word in _SHOWN[options.text]:
        if word in model:
            print(f"{word:>10}: {', '.join(str(near) for near, _ in model.most_similar(word, topn=7))}")
    if "output" in options:
        announce(explore({options.text: model}, options.output, corpus=corpus))
    else:
        print("To explore these vectors in a browser, run this again with: -o page.html")


def add_demo(commands: Any) -> None:
    parser = flags.command(commands, demo)
    parser.add_argument("text", nargs="?", choices=_SHOWN, default="docstrings", help="gibbon downloads 10 MB once")
    parser.add_argument("-o", "--output", metavar="FILE", help="also write an explorer page, such as page.html")
