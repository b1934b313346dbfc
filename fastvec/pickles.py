"""How objects are pickled.

A pickle calls `fastvec.restore` with a kind's name and plain data, so it names nothing that may move. An object that
can be saved pickles as what its file holds, and gets the same upgrades as an old file. A corpus or counts that lie in a
file pickle as its path. The names of the kinds, and the data of each, are a stored format.

The first releases' pickles name each class by the module that then held it, and carry its attributes as they then were.
A class whose attributes have changed since has a `__setstate__` for them.
"""

import copyreg
import sys
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass
from functools import partial
from importlib import import_module
from typing import Any

from . import evaluate, loading
from ._base import store
from ._base.checks import InputError
from ._base.results import Table
from .corpus import Occurrence
from .explorer.document import Page
from .settings import METHODS, CooccurrenceSettings, make_settings
from .text.recipe import NamedOnly
from .text.tokenizer import Tokenizer, options_to_pickle
from .vectors import Epoch, NeighbourArrays
from .vectors.formats.parquet import MODEL_FILE

# The modules that those pickles name, and where their classes are now. Unpickling looks in `sys.modules` first.
_MOVED = {
    "model": "vectors.model",
    "table": "_base.results",
    "_base.table": "_base.results",
    "counts.matrix": "counts",
    "vocabulary": "corpus.vocabulary",
    "settings.methods": "settings",
    "vectors.answers": "vectors.vectors",
    "vectors.ngrams": "vectors.subwords",
}
sys.modules.update({f"fastvec.{old}": import_module(f"fastvec.{new}") for old, new in _MOVED.items()})

_RESTORERS: dict[str, Callable[..., Any]] = {}


def restore(kind: str, *parts: Any) -> Any:
    """Rebuild a pickled object. Pickles call this, and a program has no need to."""
    if kind not in _RESTORERS:
        raise InputError(f"the pickle holds a {kind}, which this fastvec does not know; upgrade fastvec")
    return _RESTORERS[kind](*parts)


restore.__module__ = "fastvec"


def _register(kind: str, cls: type, parts_of: Callable[[Any], tuple[Any, ...]], restorer: Callable[..., Any]) -> None:
    copyreg.pickle(cls, lambda instance: (restore, (kind, *parts_of(instance))))
    _RESTORERS[kind] = restorer


# Objects that have files

for _name, _storable in loading.KINDS.items():
    if _storable.cls and _storable.pickled and _storable.unpickled:
        _register(_name, _storable.cls, _storable.pickled, _storable.unpickled)

# Parts of those files' headers


def _settings_parts(settings: Any) -> tuple[store.Header]:
    return (MODEL_FILE.stamped({"method": settings.method, "settings": asdict(settings)}),)


def _settings(header: store.Header) -> Any:
    header = MODEL_FILE.upgraded(header, "the pickle")
    return make_settings(header["method"], header["settings"])


for _settings_class in METHODS.values():
    _register("settings", _settings_class, _settings_parts, _settings)
_register(
    "tokenizer", Tokenizer, lambda tokenizer: (options_to_pickle(tokenizer),), lambda options: Tokenizer(**options)
)

# Results, which pickle as their fields


def _record_parts(record: Any) -> tuple[dict[str, Any]]:
    names = [field.name for field in fields(record) if field.init] if is_dataclass(record) else record._fields
    return ({name: getattr(record, name) for name in names},)


def _record(cls: type, values: dict[str, Any]) -> Any:
    return cls(**values)


def _occurrence(values: dict[str, Any], place: dict[str, Any]) -> Occurrence:
    use = Occurrence(**values)
    vars(use).update(place)
    return use


_RECORDS = {
    "epoch": Epoch,
    "neighbour arrays": NeighbourArrays,
    "co-occurrence settings": CooccurrenceSettings,
    "function's name": NamedOnly,
    "page": Page,
    "labelled documents": evaluate.Labelled,
    "analogy score": evaluate.AnalogyScore,
    "classification score": evaluate.ClassificationScore,
    "PMI fit": evaluate.PmiFit,
    "probe score": evaluate.ProbeScore,
    "purity score": evaluate.PurityScore,
    "similarity score": evaluate.SimilarityScore,
    "WEAT score": evaluate.WeatScore,
}
for _kind, _record_class in _RECORDS.items():
    _register(_kind, _record_class, _record_parts, partial(_record, _record_class))
_register("table", Table, lambda table: (list(table),), Table)
_register("occurrence", Occurrence, lambda use: (use._asdict(), vars(use)), _occurrence)
