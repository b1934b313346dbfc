"""How objects are pickled.

A pickle calls `fastvec.restore` with a kind's name and plain data, so it names nothing that may move. An object that
can be saved pickles as its file's header, table and arrays, and gets the same upgrades as an old file. Arrays are left
to the pickler, so joblib can still map them and protocol 5 can pass them out of band.

The names of the kinds, and the data of each, are a stored format.
"""

import copyreg
import pickle
from collections.abc import Callable
from dataclasses import asdict, fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from . import evaluate
from ._base import store
from ._base.schema import Checker
from ._base.table import Table
from .classify import Classifier, classifier
from .corpus import Corpus, Occurrence
from .counts import Cooccurrence
from .counts.cells import COUNTS_FILE, StoredCells
from .explorer.document import Page
from .search import DocumentIndex, index
from .settings import METHODS, CooccurrenceSettings, make_settings
from .text.recipe import NamedOnly
from .text.tokenizer import Tokenize, Tokenizer
from .vectors import Epoch, Model, NeighbourArrays, Vectors
from .vectors.formats import compact
from .vectors.formats.parquet import MODEL_FILE, VECTORS_FILE
from .vectors.model import from_contents

_RESTORERS: dict[str, Callable[..., Any]] = {}


def restore(kind: str, *parts: Any) -> Any:
    """Rebuild a pickled object. Pickles call this, and a program has no need to."""
    if kind not in _RESTORERS:
        raise ValueError(f"the pickle holds a {kind}, which this fastvec does not know; upgrade fastvec")
    return _RESTORERS[kind](*parts)


restore.__module__ = "fastvec"


def _register(kind: str, cls: type, parts_of: Callable[[Any], tuple[Any, ...]], restorer: Callable[..., Any]) -> None:
    copyreg.pickle(cls, lambda instance: (restore, (kind, *parts_of(instance))))
    _RESTORERS[kind] = restorer


# Objects that have files


def _function_of(owner: Vectors | Corpus | Cooccurrence | Classifier | DocumentIndex) -> Tokenize | None:
    """The user's own tokeniser, of which a header has only the name."""
    if isinstance(owner, Classifier):
        return owner._features.function
    if isinstance(owner, DocumentIndex):
        return owner._recipe.function
    return owner.vocabulary.recipe.function if owner.vocabulary.recipe else None


def _packed(column: Any) -> Any:
    """Arrow's columns go in its IPC format, because its own pickles name private functions."""
    if not isinstance(column, pa.Array):
        return column
    batch, sink = pa.record_batch([column], ["column"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue().to_pybytes()


def _unpacked(column: Any) -> Any:
    if not isinstance(column, bytes):
        return column
    errors = OSError, StopIteration, IndexError, UnicodeDecodeError, pa.ArrowException
    with Checker("the pickle").parsing("table", *errors):
        batch = pa.ipc.open_stream(column).read_next_batch()
        batch.validate(full=True)
        return batch.column(0)


def _contents_parts(owner: Vectors | Cooccurrence | Classifier | DocumentIndex) -> tuple[Any, ...]:
    kind, header, table, arrays = compact.packed(owner._contents())
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    return kind.stamped(header), {name: _packed(column) for name, column in table.items()}, arrays, _function_of(owner)


def _contents(kind: store.Kind, header: store.Header, table: dict[str, Any], arrays: dict[str, Any]) -> store.Contents:
    Checker("the pickle").fields(header, {"kind": (kind.name, compact.COMPACT_FILE.name)})
    columns = {name: _unpacked(column) for name, column in table.items()}
    outer = compact.COMPACT_FILE if header["kind"] == compact.COMPACT_FILE.name else kind
    contents = store.Contents(outer, outer.checked(header, "the pickle"), columns, arrays)
    return compact.unpacked(contents, (kind,), "the pickle")


def _from_parts(
    kind: store.Kind, reader: Callable[..., Any], header: Any, table: Any, arrays: Any, function: Tokenize | None
) -> Any:
    return reader(_contents(kind, header, table, arrays), function)


def _counts_parts(counts: Cooccurrence) -> tuple[Any, ...]:
    """Cells in a file need not fit in memory, so they pickle as its path."""
    return *_contents_parts(counts), str(counts.cells.path) if isinstance(counts.cells, StoredCells) else None


def _counts(header: Any, table: Any, arrays: Any, function: Tokenize | None, path: str | None) -> Cooccurrence:
    return Cooccurrence._from_contents(_contents(COUNTS_FILE, header, table, arrays), function, path)


def _corpus_parts(corpus: Corpus) -> tuple[Any, ...]:
    """A corpus serves without its tokenising function, so one that cannot be pickled, such as a lambda, is left out."""
    try:
        pickle.dumps(function := _function_of(corpus))
    except (pickle.PicklingError, AttributeError, TypeError):
        function = None
    return corpus._path_or_content(), function, corpus.tokens.digest


def _corpus(source: str | bytes, *parts: Any) -> Corpus:
    corpus = Corpus._reopen(source, *parts)
    if isinstance(source, bytes):  # A temporary corpus is otherwise trusted, as one that was just built.
        corpus._file.check_counts()
    return corpus


for _class, _file, _reader in (
    (Vectors, VECTORS_FILE, from_contents),
    (Model, MODEL_FILE, from_contents),
    (Classifier, classifier.CLASSIFIER_FILE, classifier.from_contents),
    (DocumentIndex, index.INDEX_FILE, index.from_contents),
):
    _register(_file.name, _class, _contents_parts, partial(_from_parts, _file, _reader))
_register("co-occurrence", Cooccurrence, _counts_parts, _counts)
_register("corpus", Corpus, _corpus_parts, _corpus)

# Parts of those files' headers


def _settings_parts(settings: Any) -> tuple[store.Header]:
    return (MODEL_FILE.stamped({"method": settings.method, "settings": asdict(settings)}),)


def _settings(header: store.Header) -> Any:
    header = MODEL_FILE.upgraded(header, "the pickle")
    return make_settings(header["method"], header["settings"])


def _tokenizer_parts(tokenizer: Tokenizer) -> tuple[dict[str, Any]]:
    undecided = {"characters": None} if tokenizer.is_undecided else {}
    return (asdict(tokenizer) | {"stop_words": sorted(tokenizer.stop_words)} | undecided,)


for _settings_class in METHODS.values():
    _register("settings", _settings_class, _settings_parts, _settings)
_register("tokenizer", Tokenizer, _tokenizer_parts, lambda options: Tokenizer(**options))

# Results, which pickle as their fields


def _record_parts(record: Any) -> tuple[dict[str, Any]]:
    names = [field.name for field in fields(record) if field.init] if is_dataclass(record) else record._fields
    return ({name: getattr(record, name) for name in names},)


def _record(cls: type, values: dict[str, Any]) -> Any:
    return cls(**values)


def _occurrence(values: dict[str, Any], place: dict[str, Any]) -> Occurrence:
    vars(use := Occurrence(**values)).update(place)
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
