"""A first run that needs no files."""

import importlib.util
import os
import re
import sysconfig
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import datasets
from .._base.threads import thread_count
from ..corpus import Corpus
from ..explorer import explore, page_destination
from ..train import load_kernels, train
from . import flags
from .explore import announce

_DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
_NOT_PROSE = {"test", "tests", "idle_test", "site-packages", "dist-packages", "encodings"}
_SHOWN = {"docstrings": ("matrix", "file", "gaussian", "socket"), "gibbon": ("italy", "troops", "emperor", "sword")}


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
    seconds, epochs = time.perf_counter() - started, len(model.history)
    speed = f"{corpus.n_tokens * epochs / seconds / 1e6:.1f} million tokens a second on {thread_count(None)} threads"
    print(f"{len(model):,} words, {epochs} epochs in {seconds:.1f} s: {speed}")
    for word in _SHOWN[options.text]:
        if word in model:
            print(f"{word:>10}: {', '.join(str(near) for near, _ in model.most_similar(word, topn=7))}")
    if "output" in options:
        announce(explore({options.text: model}, options.output, corpus=corpus))
    else:
        print("To explore these vectors in a browser, run this again with: -o page.html")


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "demo", demo)
    parser.add_argument("text", nargs="?", choices=_SHOWN, default="docstrings", help="gibbon downloads 10 MB once")
    parser.add_argument("-o", "--output", metavar="FILE", help="also write an explorer page, such as page.html")
