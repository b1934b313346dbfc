"""Any source of documents, as a stream of Arrow batches."""

import codecs
import io
import math
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._base import store
from .._base.checks import one_of
from . import files, html, plain, tables
from .plain import Batch

_HTML = {".html", ".htm", ".xhtml"}
_DELIMITED = {".csv", ".tsv", ".tab"}
_JSON_LINES = {".jsonl", ".ndjson", ".json"}
_COLUMNAR = {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"}


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def _plain_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def as_documents(array: pa.Array) -> pa.Array:
    """The column as strings, lists of strings or lists of int64, however Arrow had it laid out."""
    if pa.types.is_dictionary(array.type):
        array = (
            array.dictionary.cast(pa.large_string()).take(array.indices) if _is_text(array.type.value_type) else array
        )
    if _is_text(array.type):
        return array.cast(pa.large_string())
    if isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        token = _plain_type(array.type.value_type)
        if _is_text(token) or pa.types.is_integer(token):
            if pa.types.is_dictionary(array.type.value_type) and _is_text(token):  # Arrow cannot unpack string views.
                array = array.cast(pa.large_list(pa.dictionary(pa.int64(), pa.large_string())))
            lists = array.cast(pa.large_list(pa.large_string() if _is_text(token) else pa.int64()))
            if lists.flatten().null_count:
                raise ValueError("a list of tokens holds a missing value; drop those first")
            return lists
    raise TypeError(f"a document must be text, a list of strings or a list of integers, not {array.type}")


def to_arrow(documents: list[Any]) -> pa.Array:
    try:
        return as_documents(pa.array(documents))
    except (pa.ArrowException, OverflowError) as error:
        raise TypeError(f"tokens must be all strings or all 64-bit integers ({error})") from None
    except UnicodeEncodeError as error:
        raise ValueError(f"a document holds {error.object[error.start]!r}, half of a character; remove it") from None


def _in_batches(array: pa.Array) -> Iterator[Batch]:
    rows = max(1, len(array) * files.BLOCK_BYTES // max(1, array.nbytes))
    for start in range(0, len(array), rows):
        yield Batch(as_documents(array[start : start + rows]))


def _names_files(items: Iterable[Any]) -> bool:
    """Unlike `Path.is_file`, `isfile` takes a long document without an error."""
    is_listed = isinstance(items, Sized) and len(items) > 0
    return is_listed and all(isinstance(item, str) and os.path.isfile(item) for item in items)  # noqa: PTH113


def is_table(source: Any) -> bool:
    return hasattr(source, "column_names") or hasattr(source, "columns")


def is_missing(value: Any) -> bool:
    """None, or one of pandas' marks for a missing value."""
    return value is None or (isinstance(value, float) and math.isnan(value)) or type(value).__name__ == "NAType"


def _category(item: Any) -> str:
    if isinstance(item, str) or is_missing(item):
        return "text"
    if isinstance(item, os.PathLike):
        return "file"
    if isinstance(item, Iterable) and not isinstance(item, bytes | Mapping):
        return "tokens"
    raise TypeError(f"a document must be a string, a Path or a list of tokens, not {reprlib.repr(item)}")


@dataclass(frozen=True)
class Reader:
    """The options of `Corpus.build` that concern reading."""

    split: str = "line"
    column: str | None = None
    encoding: str | None = None
    errors: str = "strict"
    in_pieces: bool = False
    destination: Path | None = None

    def __post_init__(self) -> None:
        one_of("split", self.split, plain.SPLITS)
        try:
            "".encode(self.encoding or "utf-8")
            codecs.lookup(self.encoding or "utf-8")
            codecs.lookup_error(self.errors)
        except LookupError as error:
            raise ValueError(f"{error}; encoding= and errors= take the names that Python's open() takes") from None

    def read(self, source: Any) -> Iterator[Batch]:
        if isinstance(source, str | os.PathLike):
            yield from self._paths(source)
        elif isinstance(source, io.TextIOBase):
            blocks = iter(partial(source.read, files.BLOCK_BYTES), "")
            yield from plain.documents("the source", blocks, self.split, self.in_pieces)
        elif isinstance(source, pa.RecordBatchReader):
            for batch in source:
                yield from self.read(batch)
        elif is_table(source):
            names = list(source.column_names if hasattr(source, "column_names") else source.columns)
            yield from self.read(source[names[tables.find_column("the source", names, self.column)]])
        elif isinstance(source, pa.Array):
            yield from _in_batches(source)
        elif hasattr(source, "__arrow_c_stream__"):
            try:
                chunks = pa.chunked_array(source).chunks
            except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
                raise TypeError(
                    f"the column must hold only text or only lists of tokens; convert it ({error})"
                ) from None
            for chunk in chunks:
                yield from _in_batches(chunk)
        elif isinstance(source, np.ndarray) and source.ndim == 2 and source.size and source.dtype.kind in "iu":
            for rows in np.array_split(source, min(len(source), 1 + source.nbytes // files.BLOCK_BYTES)):
                yield from _in_batches(pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]))
        elif isinstance(source, Iterable) and not isinstance(source, bytes | Mapping):
            if _names_files(source):
                raise ValueError(
                    "these strings all name files, but a string in a list is a document; pass Path objects"
                )
            yield from self._items(source)
        else:
            raise TypeError(
                f"a source must be a path, a table or an iterable of documents, not {type(source).__name__}"
            )

    def cells(self, source: Any) -> Iterator[Any]:
        """The column's value in each row of table files, whatever its type."""
        for file in (file for path in files.find(source) for file in files.unpack(path)):
            text = files.decode(file.name, file.blocks(), self.encoding, self.errors)
            if file.suffix in _COLUMNAR:
                yield from (cell for array in tables.columnar(file, self.column) for cell in array.to_pylist())
            elif file.suffix in _JSON_LINES:
                yield from tables.json_lines(file, text, self.column, self.errors, any_value=True)
            else:
                yield from tables.delimited(file, text, self.column)

    def _items(self, items: Iterable[Any]) -> Iterator[Batch]:
        for category, run in groupby(items, _category):
            if category == "file":
                for path in run:
                    yield from self._paths(path)
                continue
            documents: list[Any] = []
            size = 0
            for item in run:
                if category == "text":
                    documents.append(item if isinstance(item, str) else "")
                else:  # A copy, because a generator may hand over the same list again, refilled.
                    documents.append(item.tolist() if isinstance(item, np.ndarray) else list(item))
                size += 32 + len(documents[-1]) * (1 if category == "text" else 8)
                if size >= files.BLOCK_BYTES:
                    yield Batch(to_arrow(documents))
                    documents, size = [], 0
            yield Batch(to_arrow(documents))

    def _paths(self, source: Any) -> Iterator[Batch]:
        for path in [Path("-")] if str(source) == "-" else files.find(source):
            if path.resolve() == self.destination:
                if store.kind_of(path) == "corpus" and path != Path(
                    source
                ):  # An earlier build of the folder that it lies in.
                    continue
                raise ValueError(f"{path} is one of the source's files; store the corpus under another name")
            for file in files.unpack(path):
                yield from self._file(file)

    def _file(self, file: files.File) -> Iterator[Batch]:
        text = files.decode(file.name, file.blocks(), self.encoding, self.errors)
        if file.suffix in _COLUMNAR:
            for array in tables.columnar(file, self.column):
                yield from _in_batches(array)
        elif file.suffix in _JSON_LINES:
            yield from self._items(tables.json_lines(file, text, self.column, self.errors))
        elif file.suffix in _HTML:
            text = html.visible_text(file, self.encoding, self.errors)
            yield from plain.documents(file.name, text, "file" if self.split == "file" else "paragraph", self.in_pieces)
        elif file.suffix in _DELIMITED or self.column is not None:
            yield from self._items(tables.delimited(file, text, self.column))
        else:
            yield from plain.documents(file.name, text, self.split, self.in_pieces)
