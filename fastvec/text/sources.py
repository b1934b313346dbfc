"""Any source, as a stream of batches: of a file's documents, or of a table's or a list's cells as they stand."""

import io
import numbers
import os
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from .._base import store
from .._base.checks import check_decoding, one_of
from .._base.destination import Destination
from .._base.notices import note
from . import files, formats, layout, plain
from .baskets import baskets
from .batches import BY_ENDING, IN_MEMORY, LINE_END, Batch, Kept, Origin, Rows
from .columns import arrays_of, as_documents, is_missing, is_number, is_table, number_as_text
from .formats import FORMATS, gutenberg, pages
from .formats.content import Content
from .wrapping import Wrapping


def _in_batches(array: pa.Array) -> Iterator[Batch]:
    rows = max(1, len(array) * files.BLOCK_BYTES // max(1, array.nbytes))
    for start in range(0, len(array), rows):
        yield Batch(as_documents(array[start : start + rows]))


def placed(batches: Iterable[Batch], lines: Sequence[int], origin: Origin) -> Iterator[Batch]:
    """Batches that share these lines between them."""
    for batch in batches:
        yield Batch(batch.documents, False, lines[: len(batch.documents)], origin)
        lines = lines[len(batch.documents) :]


def _refuse_file_names(items: Any) -> None:
    """Unlike `Path.is_file`, `isfile` takes a long document without an error."""
    if len(items) and all(isinstance(item, str) and os.path.isfile(item) for item in items):  # noqa: PTH113
        raise ValueError("these strings all name files, but a string in a list is a document; pass Path objects")


def _is_collection(source: Any) -> bool:
    return isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping)


def hides_its_files(source: Any) -> bool:
    """Whether it may read files that it does not name, as a generator, a lazy table or standard input does."""
    return any(
        str(part) == "-"
        if isinstance(part, str | os.PathLike)
        else not isinstance(part, Sized) and (_is_collection(part) or is_table(part))
        for part in (source if isinstance(source, list | tuple) else [source])
    )


def _category(item: Any) -> str:
    if isinstance(item, str):
        return "text"
    if isinstance(item, list):
        return "tokens"
    if is_missing(item) or isinstance(item, numbers.Number):
        return "text"
    if isinstance(item, os.PathLike | io.TextIOBase) or is_table(item):
        return "source"
    if _is_collection(item):
        return "tokens"
    raise _not_a_document(item)


def _not_a_document(item: Any) -> TypeError:
    return TypeError(f"a document must be a string, a Path or a list of tokens, not {reprlib.repr(item)}")


def _columns_of(table: Any, columns: Sequence[str | None]) -> Rows:
    if is_lazy := hasattr(table, "collect_schema") and hasattr(table, "collect"):  # Polars' LazyFrame.
        names = table.collect_schema().names()
    else:
        names = list(table.column_names if hasattr(table, "column_names") else table.columns)
    wanted = [names[place] for place in layout.find_columns("the source", names, columns)]
    if is_lazy:
        table = table.select(*dict.fromkeys(wanted)).collect()
    return Rows([table[name] for name in wanted])


@dataclass
class Reader:
    """The options of `Corpus.build` that concern reading, and a record of what was read and what was chosen.

    With `in_pieces`, a long document may be divided between batches. With `a_row_each`, the caller answers for each
    document, so that a file's last blank lines count too. `line_formats` are those that a text file may be taken for.
    """

    split: str | None = None
    column: str | None = None
    group_by: str | None = None
    source_format: str | None = None
    encoding: str | None = None
    errors: str = "strict"
    in_pieces: bool = False
    a_row_each: bool = False
    line_formats: Collection[str] = ()
    destination: Destination | None = None
    choices: dict[str, None] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    _wrapping: Wrapping = field(default_factory=Wrapping)

    def __post_init__(self) -> None:
        if self.split is not None:
            one_of("split", self.split, plain.SPLITS)
        if isinstance(self.group_by, list | tuple):
            raise TypeError(f"group_by must name one column, not {self.group_by!r}; join them into one first")
        if self.source_format is not None:
            self.source_format = formats.named(self.source_format)
        if self.encoding or self.errors != "strict":
            check_decoding(self.encoding or "utf-8", self.errors)

    def choose(self, choice: str, subject: str, otherwise: str = "source_format='text'") -> None:
        """Record a reading that no option asked for, and log it the first time."""
        if choice not in self.choices:
            self.choices[choice] = None
            note(f"Reading {subject} as {choice} ({otherwise} turns this off)")

    def batches(self, source: Any) -> Iterator[Batch]:
        if isinstance(source, Kept):
            self.choices |= dict.fromkeys(source.choices)
            return iter(source.batches)
        if self.group_by is None:
            return self._source(source)
        grouped = baskets(self.rows(source, [self.column, self.group_by]))
        return placed(_in_batches(grouped), (), Origin())

    def kept(self, source: Any) -> Kept:
        return Kept(list(self.batches(source)), tuple(self.choices))

    def rows(self, source: Any, columns: Sequence[str | None]) -> Iterator[Rows]:
        """Some columns of a table or of several, in files or in memory."""
        if isinstance(source, str | os.PathLike | io.TextIOBase):
            for content, origin in self._contents(source, wants_table=True):
                if (rows := FORMATS[origin.format].rows) is None:
                    raise ValueError(f"{content.name} is {FORMATS[origin.format].what}, and a table is needed")
                yield from rows(content, columns)
        elif is_table(source):
            yield _columns_of(source, columns)
        else:
            for part in source if _is_collection(source) else [source]:
                if not (isinstance(part, os.PathLike) or is_table(part)):
                    raise TypeError(f"only a table, its file or a list of them has columns, not {reprlib.repr(part)}")
                yield from self.rows(part, columns)

    def _source(self, source: Any, is_part: bool = False) -> Iterator[Batch]:
        if isinstance(source, list):
            yield from self.items(source, may_name_files=True)
        elif isinstance(source, str | os.PathLike | io.TextIOBase):
            for content, origin in self._contents(source, wants_table=self.column is not None):
                yield from self._documents(content, origin)
        elif is_table(source):
            yield from self.cells(self.rows(source, [self.column]), numbers_as_text=is_part)
        elif isinstance(source, pa.RecordBatchReader):
            yield from self.cells(self.rows(source, [self.column]))
        elif isinstance(source, pa.Array) or hasattr(source, "__arrow_c_stream__"):
            yield from self.cells([Rows([source])])
        elif isinstance(source, np.ndarray) and source.ndim == 2 and source.size and source.dtype.kind in "iu":
            for rows in np.array_split(source, min(len(source), 1 + source.nbytes // files.BLOCK_BYTES)):
                yield from _in_batches(pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]))
        elif isinstance(source, np.ndarray) and source.shape[1:] == (1,):  # As frame[["text"]].values is.
            yield from self.items(source[:, 0])
        elif _is_collection(source):
            yield from self.items(source, may_name_files=True)
        else:
            raise TypeError(
                f"a source must be a path, a table or an iterable of documents, not {type(source).__name__}"
            )

    def cells(
        self, parts: Iterable[Rows], origin: Origin = IN_MEMORY, numbers_as_text: bool = False
    ) -> Iterator[Batch]:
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
                batches = self.items(cell if isinstance(cell, str) else number_as_text(cell) for cell in column)
            yield from placed(batches, lines, origin)

    def items(self, items: Iterable[Any], may_name_files: bool = False) -> Iterator[Batch]:
        """Batches that each hold only texts or only lists. A number among texts is a text too."""
        may_name_files, has_texts = may_name_files and not self.a_row_each, False
        if may_name_files and isinstance(items, Sized):
            _refuse_file_names(items)
            may_name_files = False
        # `groupby` asks once more after the end, which pandas' JSON reader answers with an error. `chain` does not.
        for category, run in groupby(chain(items), _category):
            if category == "source":
                for part in run:
                    yield from self._source(part, is_part=True)
                continue
            while documents := _take_batch(run, category):
                if may_name_files:
                    _refuse_file_names(documents)
                may_name_files = False
                if category == "text":
                    has_texts = has_texts or any(isinstance(item, str) for item in documents)
                    documents = [item if type(item) is str else _as_text(item, has_texts) for item in documents]
                yield Batch(documents)

    def _kept(self, names: list[Any], wants_table: bool) -> list[Any]:
        """The files of a folder or an archive, without those that stand beside a data set."""
        if len(names) < 2 or self.source_format == BY_ENDING or (self.source_format == "text" and not wants_table):
            return names
        if side := formats.side_files(names, wants_table):
            note(f"Left out {len(side):,} files that stand beside the data, such as {min(side)}")
        return [name for name in names if name not in side] if side else names

    def unpack(self, path: Path, wants_table: bool) -> Iterator[files.File]:
        return files.unpack(path, partial(self._kept, wants_table=wants_table))

    def _contents(self, source: Any, wants_table: bool) -> Iterator[tuple[Content, Origin]]:
        """Each file that a name stands for, or the open file, with the way in which it is to be read."""
        if isinstance(source, io.TextIOBase):
            name = getattr(source, "name", None)
            origin = Origin(os.fspath(name) if isinstance(name, str | os.PathLike) else None)
            if origin.name:
                self._opening(Path(origin.name))
            suffix = files.ending(PurePath(origin.name or ""))
            content = Content(origin.name or "the source", suffix, files.text_of(source), self.errors)
            yield content, self._reading(content, origin, wants_table)
            return
        for path in [Path("-")] if str(source) == "-" else self._kept(files.find(source), wants_table):
            is_output = self.destination and self.destination.is_same_file(path)
            if is_output and path != Path(source) and store.kind_of(path) == "corpus":
                continue  # It is what an earlier build stored among the source's files.
            kept = None if str(path) == "-" else self._opening(path)
            for member, file in enumerate(self.unpack(path, wants_table)):
                declared = formats.declared(file.suffix, self.source_format, wants_table)
                content, encoding = formats.decoded(file, declared, self.encoding, self.errors)
                origin = Origin(file.name, path=kept, member=member, encoding=encoding)
                yield content, self._reading(content, origin, wants_table)

    def _opening(self, path: Path) -> str:
        self.paths.append(str(path.absolute()))
        if self.destination:
            self.destination.protect([path])
        return self.paths[-1]

    def _reading(self, content: Content, origin: Origin, wants_table: bool) -> Origin:
        """Choose a file's format, whether it is a book among notices, and what a document is in it."""
        named, split = self.source_format, self.split
        declared = formats.declared(content.suffix, named, wants_table)
        name = formats.choose(content, declared, declared == named is not None, wants_table, self.line_formats)
        format = FORMATS[name]
        if name != declared and name not in ("text", "tsv"):
            self.choose(format.what, content.name)
        is_prose = name in ("text", "markup", "gutenberg") and named not in ("text", BY_ENDING)
        is_prose = is_prose and content.suffix not in formats.CODE_ENDINGS
        is_book = named == "gutenberg"
        if not named and (is_prose or name == "html") and (is_book := gutenberg.is_book(content.head)):
            self.choose(gutenberg.CHOICE, content.name, f"source_format={name!r}")
        if format.has_paragraphs:
            split = "file" if split == "file" else "paragraph"
        elif split is None and is_prose and self._wrapping.has_paragraphs(content.head):
            self.choose("paragraphs, since its lines break within sentences", content.name, "split='line'")
            split = "paragraph"
        return origin._replace(
            has_rows=bool(format.rows),
            split=split or "line",
            has_line_marks=format.has_paragraphs,
            format=name,
            is_book=is_book,
        )

    def again(self, file: files.File, origin: Origin) -> Iterator[Batch]:
        """A file's batches, read as they were for the corpus that recorded this origin."""
        name = formats.declared(file.suffix, origin.format, origin.has_rows and origin.format == BY_ENDING)
        content, _ = formats.decoded(file, name, origin.encoding, self.errors)
        return self._documents(content, origin, name)

    def _documents(self, content: Content, origin: Origin, name: str | None = None) -> Iterator[Batch]:
        format = FORMATS[name or origin.format]
        if format.rows:
            return self.cells(format.rows(content, [self.column]), origin)
        text, line, line_end = format.text(content), 1, LINE_END if format.has_paragraphs else "\n"
        if self.source_format == BY_ENDING and format is FORMATS["html"]:
            text = pages.html_text(content, keeps_readings=True)
        if origin.is_book:
            text = gutenberg.book(content.name, text)
        if origin.is_book or (format.has_paragraphs and origin.format != BY_ENDING):
            text, line = plain.from_first_word(text, line_end)
        split = "paragraph" if format.has_paragraphs and origin.split == "line" else origin.split
        keeps_blanks = self.a_row_each and not origin.is_book
        found = plain.documents(content.name, text, split, self.in_pieces, line, line_end, keeps_blanks)
        return (batch._replace(origin=origin) for batch in found)


def _take_batch(run: Iterator[Any], category: str) -> list[Any]:
    documents, size = [], 0
    for item in run:
        if category == "text":
            size += 32 + (len(item) if isinstance(item, str) else 0)
        else:  # A copy, because a generator may hand over the same list again, refilled.
            item = item.tolist() if isinstance(item, np.ndarray) else list(item)
            size += 32 + 8 * len(item)
        documents.append(item)
        if size >= files.BLOCK_BYTES:
            break
    return documents


def _as_text(item: Any, is_among_texts: bool) -> str:
    if is_missing(item):
        return ""
    if not (is_among_texts or isinstance(item, str)):
        raise _not_a_document(item)
    return str(item)
