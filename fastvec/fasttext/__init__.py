"""fastText's Python interface, on fastvec's kernels."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .._base.programs import add_stand_ins, remove_stand_ins
from . import FastText, util
from .FastText import BOW, EOS, EOW, load_model, tokenize, train_supervised, train_unsupervised

__all__ = [
    "BOW",
    "EOS",
    "EOW",
    "install",
    "load_model",
    "tokenize",
    "train_supervised",
    "train_unsupervised",
    "uninstall",
]

_OURS = {"fasttext": sys.modules[__name__], "fasttext.FastText": FastText, "fasttext.util": util}
_FOR_WORKERS = str(Path(__file__).with_name("stand_in"))
_displaced: dict[str, ModuleType] = {}


class _Installed(ModuleType):
    """Under NumPy 2, fast-langdetect refuses a `fasttext` that can train, since the original's `predict` fails there.

    Ours does not fail, so that one package is shown a module that only predicts. It has no setting for this, and only
    the caller's frame tells its question from a program's own use of the name.
    """

    def __getattribute__(self, name: str) -> Any:
        if name == "train_supervised" and sys._getframe(1).f_globals.get("__package__") == "fast_langdetect":
            raise AttributeError(name)
        return super().__getattribute__(name)


def install() -> None:
    """Make `import fasttext` give this package. Call it before any module imports fastText's own."""
    _displaced.update({name: sys.modules[name] for name in _OURS if sys.modules.get(name) not in (None, _OURS[name])})
    sys.modules.update(_OURS)
    add_stand_ins(_FOR_WORKERS)
    _OURS["fasttext"].__class__ = _Installed


def uninstall() -> None:
    """Give the name back. Models made meanwhile go on working."""
    for name in _OURS:
        if sys.modules.get(name) is _OURS[name]:
            del sys.modules[name]
    sys.modules.update(_displaced)
    _displaced.clear()
    remove_stand_ins(_FOR_WORKERS)
