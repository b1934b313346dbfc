"""gensim's `Word2Vec`, `FastText` and `Doc2Vec` on fastvec's kernels, and putting them in the place of gensim's."""

import copyreg
import sys
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

try:
    from gensim.models import fasttext
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("fastvec.gensim needs gensim: pip install 'fastvec[gensim]'", name="gensim") from error

from .._base.programs import add_stand_ins, remove_stand_ins
from .models import ORIGINALS, Doc2Vec, FastText, Word2Vec, adopt, ours_for, pickle_by_gensims_name

__all__ = ["Doc2Vec", "FastText", "Word2Vec", "install", "uninstall"]

_read_facebook_model = fasttext._load_fasttext_format
_FOR_WORKERS = str(Path(__file__).with_name("stand_in"))
_GENSIMS_BASES = ORIGINALS[Word2Vec].__bases__


class _Swapped(ModuleType):
    """A module that shows our classes to others, while its own code goes on seeing gensim's.

    That code calls `super(Word2Vec, self)`, which would recurse for ever if the name meant a subclass.
    """

    def __getattribute__(self, name: str) -> Any:
        return ours_for(super().__getattribute__(name))


class _PassesForOurs:
    """A base of gensim's classes while ours stand in for them, so that `isinstance` still knows their instances.

    The only other way is a metaclass of ours, and then no subclass could have a metaclass of its own.
    """

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return ours_for(type(self))


@wraps(_read_facebook_model)
def _adopt_facebook_model(*args: Any, **kwargs: Any) -> Any:
    return adopt(_read_facebook_model(*args, **kwargs))


def _rebind(old: type, new: type) -> None:
    """In each module of gensim that has imported the class."""
    for name, module in list(sys.modules.items()):
        may_import = name.startswith("gensim.") and not isinstance(module, _Swapped)
        if may_import and getattr(module, old.__name__, None) is old:
            setattr(module, old.__name__, new)


def install() -> None:
    """Make gensim's `Word2Vec`, `FastText` and `Doc2Vec` ours. Call it before any `from gensim.models import ...`."""
    for original in ORIGINALS.values():
        sys.modules[original.__module__].__class__ = _Swapped
    for ours, original in ORIGINALS.items():
        _rebind(original, ours)
        # A pickle names a class by its module, and is refused if that name leads to another class.
        ours.__module__ = original.__module__
        copyreg.pickle(original, pickle_by_gensims_name)
    ORIGINALS[Word2Vec].__bases__ = (*_GENSIMS_BASES, _PassesForOurs)
    fasttext._load_fasttext_format = _adopt_facebook_model
    add_stand_ins(_FOR_WORKERS)


def uninstall() -> None:
    """Give gensim its own classes back. Models made meanwhile go on working."""
    for ours, original in ORIGINALS.items():
        _rebind(ours, original)
        ours.__module__ = __package__
        copyreg.dispatch_table.pop(original, None)
        sys.modules[original.__module__].__class__ = ModuleType
    ORIGINALS[Word2Vec].__bases__ = _GENSIMS_BASES
    fasttext._load_fasttext_format = _read_facebook_model
    remove_stand_ins(_FOR_WORKERS)


# This is a worker of a process that has installed them. If that was started in a clone, it has another copy of fastvec.
if any(Path(folder).parts[-2:] == ("gensim", "stand_in") for folder in sys.path):
    install()
