"""fastText's Python interface, on fastvec's kernels."""

import sys
from types import ModuleType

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
_displaced: dict[str, ModuleType] = {}


def install() -> None:
    """Make `import fasttext` give this package. Call it before any module imports fastText's own."""
    _displaced.update({name: sys.modules[name] for name in _OURS if sys.modules.get(name) not in (None, _OURS[name])})
    sys.modules.update(_OURS)


def uninstall() -> None:
    """Give the name back. Models made meanwhile go on working."""
    for name in _OURS:
        if sys.modules.get(name) is _OURS[name]:
            del sys.modules[name]
    sys.modules.update(_displaced)
    _displaced.clear()
