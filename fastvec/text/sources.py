"""Any source of documents, as a stream of Arrow batches."""

import io
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from .._base import store
from .._base.checks import check_decoding, one_of
from . import files, html, plain, tables
from .baskets import baskets
from .batches import Batch, Origin
from .columns import arrays_of, as_documents, is_missing, is_number, is_table, number_as_text, to_arrow
from .symptoms import Replacements, Wrapping
from .tables import Rows

_HTML = {".html", ".htm", ".xhtml"}


def _in_batches(array: pa.Array) -> Iterator[Batch]:
    rows = max(1, len(array) * files.BLOCK_BYTES // max(1, array.nbytes))
    for start in range(0, len(array), rows):
        yield Batch(as_documents(array[start : start + rows]))


def _refuse_file_names(items: Any) -> None:
    """Unlike `Path.is_file`, `isfile` takes a long document without an error."""
    if len(items) and all(isinstance(item, str) and os.path.isfile(item) for item in items):  # noqa: PTH113
        raise ValueError("these strings all name files, but a string in a list is a document; pass Path objects")


def _is_collection(source: Any) -> bool:
    return isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping)


def _category(item: Any) -> str:
    if isinstance(item, str) or is_missing(item):
        return "text"
    if isinstance(item, list):
        return "tokens"
    if isinstance(item, os.PathLike | io.TextIOBase | Batch) or is_table(item):
        return "source"
    if _is_collection(item):
        return "tokens"
    raise TypeError(f"a document must be a string, a Path or a list of tokens, not {reprlib.repr(item)}")


def _text_of(stream: io.TextIOBase) -> Iterator[str]:
    return (block.replace("\ufeff", "") for block in iter(partial(stream.read, files.BLOCK_BYTES), ""))


@dataclass(frozen=True)
class Reader:
    """The options of `Corpus.build` that concern reading."""

    split: str | None = None
    column: str | None = None
    encoding: str | None = None
    errors: str = "strict"
    in_pieces: bool = False
    destination: Path | None = None
    group_by: str | None = None
    _replacements: Replacements = field(default_factory=Replacements)
    _wrapping: Wrapping = field(default_factory=Wrapping)

    def __post_init__(self) -> None:
        if self.split is not None:
            one_of("split", self.split, plain.SPLITS)
        if isinstance(self.group_by, list | tuple):
            raise TypeError(f"group_by must name one column, not {self.group_by!r}; join them into one first")
        check_decoding(self.encoding or "utf-8", self.errors)

    def read(self, source: Any) -> Iterator[Batch]:
        if self.group_by is None:
            yield from self._source(source)
        else:
            origin = Origin()
            for batch in _in_batches(baskets(self.rows(source, [self.column, self.group_by]))):
                yield batch._replace(origin=origin)
        self._replacements.report()
        self._wrapping.report()

    def rows(self, source: Any, columns: Sequence[str | None]) -> Iterator[Rows]:
        """Some columns of a table or of several, in files or in memory."""
        if isinstance(source, str | os.PathLike):
            for _, _, file in self._files(source):
                yield from self._table(file, columns)
        elif isinstance(source, io.TextIOBase):
            name = str(getattr(source, "name", "the source"))
            yield from tables.in_text(name, PurePath(name).suffix.lower(), _text_of(source), columns, self.errors)
        elif is_table(source):
            names = list(source.column_names if hasattr(source, "column_names") else source.columns)
            yield Rows([source[names[place]] for place in tables.find_columns("the source", names, columns)])
        else:
            for part in source if _is_collection(source) else [source]:
                if not (isinstance(part, os.PathLike) or is_table(part)):
                    raise TypeError(f"group_by= needs a table, its file or a list of them, not {reprlib.repr(part)}")
                yield from self.rows(part, columns)

    def _source(self, source: Any, is_part: bool = False) -> Iterator[Batch]:
        if isinstance(source, Batch):
            yield source
        elif isinstance(source, str | os.PathLike):
            for path, member, file in self._files(source):
                yield from self.file(file, path, member)
        elif isinstance(source, io.TextIOBase):
            name = getattr(source, "name", None)
            origin = Origin(name if isinstance(name, str) else None, has_rows=self.column is not None)
            if origin.has_rows:
                batches = self._cells(self.rows(source, [self.column]))
            else:
                batches = self._plain(origin.name or "the source", _text_of(source))
            yield from (batch._replace(origin=origin) for batch in batches)
        elif is_table(source):
            yield from self._cells(self.rows(source, [self.column]), numbers_as_text=is_part)
        elif isinstance(source, pa.RecordBatchReader):
            yield from self._cells(self.rows(source, [self.column]))
        elif isinstance(source, pa.Array) or hasattr(source, "__arrow_c_stream__"):
            yield from self._cells([Rows([source])])
        elif isinstance(source, np.ndarray) and source.ndim == 2 and source.size and source.dtype.kind in "iu":
            for rows in np.array_split(source, min(len(source), 1 + source.nbytes // files.BLOCK_BYTES)):
                yield from _in_batches(pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]))
        elif isinstance(source, np.ndarray) and source.shape[1:] == (1,):  # As frame[["text"]].values is.
            yield from self._items(source[:, 0])
        elif _is_collection(source):
            if isinstance(source, Sized):
                _refuse_file_names(source)
            yield from self._items(source, may_name_files=not isinstance(source, Sized))
        else:
            raise TypeError(
                f"a source must be a path, a table or an iterable of documents, not {type(source).__name__}"
            )

    def _cells(self, parts: Iterable[Rows], numbers_as_text: bool = False) -> Iterator[Batch]:
        """A column's documents. One chunk of a column of text may hold only numbers, and so be typed as numbers."""
        for (column,), lines in parts:
            if isinstance(column, pa.Array) or hasattr(column, "__arrow_c_stream__"):
                arrays = (
                    array.cast(pa.large_string())
                    if is_number(array.type) and (numbers_as_text or array.null_count == len(array))
                    else array
                    for array in arrays_of(column)
                )
                batches: Iterable[Batch] = (batch for array in arrays for batch in _in_batches(array))
            else:
                batches = self._items(cell if isinstance(cell, str) else number_as_text(cell) for cell in column)
            for batch in batches:
                yield batch._replace(lines=lines[: len(batch.documents)])
                lines = lines[len(batch.documents) :]

    def _items(self, items: Iterable[Any], may_name_files: bool = False) -> Iterator[Batch]:
        # `groupby` asks once more after the end, which pandas' JSON reader answers with an error. `chain` does not.
        for category, run in groupby(chain(items), _category):
            if category == "source":
                for part in run:
                    yield from self._source(part, is_part=True)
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
                    if may_name_files:
                        _refuse_file_names(documents)
                    yield Batch(to_arrow(documents))
                    documents, size, may_name_files = [], 0, False
            if may_name_files:
                _refuse_file_names(documents)
            yield Batch(to_arrow(documents))
            may_name_files = False

    def _files(self, source: Any) -> Iterator[tuple[Path, int, files.File]]:
        """Each file that a name stands for, with its path and its number in the archive that may hold it."""
        overwritten = self.destination if self.destination and self.destination.exists() else None
        for path in [Path("-")] if str(source) == "-" else files.find(source):
            if overwritten and path.exists() and path.samefile(overwritten):
                if path != Path(source) and store.kind_of(path) == "corpus":
                    continue  # It is what an earlier build stored among the source's files.
                raise ValueError(f"{path} is one of the source's files; store the corpus under another name")
            for member, file in enumerate(files.unpack(path)):
                files.refuse_if_formatted(file)
                yield path, member, file

    def file(self, file: files.File, path: Path, member: int) -> Iterator[Batch]:
        has_rows = file.suffix in tables.SUFFIXES or (self.column is not None and file.suffix not in _HTML)
        if has_rows:
            batches = self._cells(self._table(file, [self.column]))
        elif file.suffix in _HTML:
            decode = partial(self._decoded, file.name)
            batches = html.documents(file, self.encoding, decode, self.split == "file", self.in_pieces)
        else:
            batches = self._plain(file.name, self._decoded(file.name, file.blocks(), self.encoding))
        kept = None if str(path) == "-" else os.path.join(os.getcwd(), path)  # noqa: PTH109, PTH118 (pathlib is slow for many files.)
        origin = Origin(file.name, has_rows, kept, member, self.split or "line", self.encoding, 0, file.suffix in _HTML)
        return (batch._replace(origin=origin) for batch in batches)

    def _plain(self, name: str, text: Iterator[str]) -> Iterator[Batch]:
        for batch in plain.documents(name, files.unless_rich_text(name, text), self.split or "line", self.in_pieces):
            if self.split is None:
                self._wrapping.look_at(batch.documents)
            yield batch

    def _table(self, file: files.File, columns: Sequence[str | None]) -> Iterator[Rows]:
        if file.suffix in tables.COLUMNAR:
            return tables.columnar(file, columns)
        text = self._decoded(file.name, file.blocks(), self.encoding)
        return tables.in_text(file.name, file.suffix, text, columns, self.errors)

    def _decoded(self, name: str, blocks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
        if self.errors not in ("replace", "ignore"):
            return files.decode(name, blocks, encoding, self.errors)
        text = files.decode(name, blocks, encoding, "replace")
        return self._replacements.counted(name, text, drop=self.errors == "ignore")
