"""Taking any source apart into batches: of a file's documents, or of a table's or a list's cells as they stand."""

import io
import numbers
import os
import reprlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sized
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import slices
from .._base.checks import InputError, InputTypeError
from .._base.destination import Destination
from .._base.notices import note
from .._base.threads import ThreadPool
from . import columns, files, formats, guessing, plain
from .batches import LINE_END, Batch, Cited, Kept, Origin, Rows
from .columns import Records, Wanted, arrays_of, as_documents, is_missing, is_number, is_table, record_cells
from .content import Content
from .files import Prefetcher
from .formats import FORMATS, Format, gutenberg, tables
from .groups import grouped
from .reading import Reading

Parts: TypeAlias = Iterator[Batch | Rows]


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


def _not_a_document(item: Any) -> InputTypeError:
    hint = "; if these ids are one document, put them in a list of one" if isinstance(item, numbers.Integral) else ""
    return InputTypeError(f"a document must be a string, a Path or a list of tokens, not {reprlib.repr(item)}{hint}")


def _no_columns(item: Any) -> InputTypeError:
    return InputTypeError(f"only a table, its file or a list of them has columns, not {reprlib.repr(item)}")


def _category(item: Any) -> str:
    if isinstance(item, str):
        return "text"
    if isinstance(item, list):
        return "tokens"
    if is_missing(item) or isinstance(item, numbers.Number):
        return "text"
    if isinstance(item, Mapping):
        return "record"
    if isinstance(item, os.PathLike):
        return "path"
    if isinstance(item, io.TextIOBase) or is_table(item):
        return "source"
    if _is_collection(item):
        return "tokens"
    raise _not_a_document(item)


def _take_batch(run: Iterator[Any], category: str) -> list[Any]:
    documents = []
    size = 0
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


def _slices(array: pa.Array) -> Iterator[pa.Array]:
    rows = max(1, len(array) * files.BLOCK_BYTES // max(1, array.nbytes))
    return (as_documents(array[block]) for block in slices(len(array), rows))


def _as_lists(ids: NDArray[Any]) -> pa.Array:
    native = ids.ravel().astype(ids.dtype.newbyteorder("="), copy=False)
    return as_documents(pa.FixedSizeListArray.from_arrays(native, ids.shape[1]))


def _is_arrow(column: Any) -> bool:
    return isinstance(column, pa.Array) or hasattr(column, "__arrow_c_stream__")


def _documents_in(column: Any, numbers_are_texts: bool) -> Iterator[Any]:
    """A column, a batch at a time. One chunk of a column of text may hold only numbers, and so be typed as numbers."""
    if _is_arrow(column):
        for array in arrays_of(column):
            is_text = is_number(array.type) and (numbers_are_texts or array.null_count == len(array))
            yield from _slices(array.cast(pa.large_string()) if is_text else array)
        return
    for category, run in groupby(column, _category):
        if category not in ("text", "tokens"):
            raise _not_a_document(next(run))
        while documents := _take_batch(run, category):
            yield documents if category == "tokens" else [_as_text(cell, True) for cell in documents]


def _joined(cells: list[Any]) -> Any:
    """Several columns as one: texts with a space between them, or lists one after another."""
    arrays = [list(map(columns.unpacked, arrays_of(column))) for column in cells]
    if not any(pa.types.is_nested(array.type) for own in arrays for array in own):
        texts = ([array.cast(pa.large_string()) for array in own] for own in arrays)
        return columns.joined_texts([pa.chunked_array(own, pa.large_string()).combine_chunks() for own in texts])
    rows = zip(*map(record_cells, cells), strict=True)
    return [[token for cell in row for token in (cell if _is_collection(cell) else [cell])] for row in rows]


def _rows_of_table(table: Any, wanted: Wanted) -> Rows:
    names = columns.column_names(table)
    is_lazy = hasattr(table, "collect_schema") and hasattr(table, "collect")  # Polars' LazyFrame.
    may_be_matrix = list(wanted) == [None] and len(names) > 1 and hasattr(table, "to_numpy")
    if may_be_matrix and guessing.is_matrix(table.head(guessing.SAMPLE_DOCUMENTS).to_numpy()):
        guessing.refuse_matrix()
    fields = [(names[place], keys) for place, keys in columns.find_fields("the source", names, wanted)]
    if is_lazy:
        table = table.select(*dict.fromkeys(name for name, _ in fields)).collect()
    return Rows([columns.nested_field(table[name], keys) for name, keys in fields])


def _utf8_of(stream: io.TextIOBase) -> Iterator[bytes]:
    return (block.encode("utf-8", "surrogatepass") for block in iter(partial(stream.read, files.BLOCK_BYTES), ""))


def without_side_files(reading: Reading, names: list[Any]) -> list[Any]:
    """The files of a folder or an archive, without those that stand beside a data set."""
    if len(names) < 2 or not reading.detects or (reading.source_format == "text" and not reading.wants_table):
        return names
    side = guessing.side_files(names, reading.wants_table)
    if side:
        note(f"Left out {len(side):,} files that stand beside the data, such as {min(side)}")
    return [name for name in names if name not in side] if side else names


class Reader:
    """One pass over a source, with a record of the files that it read and of what it chose.

    `line_formats` are those that a text file may be taken for. With `in_pieces`, a long document may be divided.
    If `reading` names no column, a table must have just so many `unnamed_columns` beside the others that are wanted.
    """

    def __init__(
        self,
        reading: Reading,
        line_formats: Collection[str],
        in_pieces: bool,
        destination: Destination | None = None,
        unnamed_columns: int = 1,
    ) -> None:
        self._reading = reading
        self._line_formats = line_formats
        self._in_pieces = in_pieces
        self._destination = destination
        others = *reading.group_by, *reading.other_columns, *reading.order_by
        self._wanted: Wanted = [*(reading.column or [None] * unnamed_columns), *others]
        self._needs_table = bool(others) or unnamed_columns > 1
        self._wants_table = self._needs_table or reading.wants_table
        self._has_only_ids = bool(reading.group_by) or unnamed_columns > 1
        self._has_positions = columns.has_positions(self._wanted)
        self._wrapping = guessing.Wrapping()
        self.choices = guessing.Choices()
        self.paths: list[str] = []
        self.pool = ThreadPool()  # For every stage of the reading.
        self._prefetcher: Prefetcher | None = None

    def close(self) -> None:
        (self._prefetcher or self.pool).close()

    def batches(self, source: Any) -> Iterator[Batch]:
        if isinstance(source, Kept):
            self.choices.update(dict.fromkeys(source.choices))
            yield from source.batches
        elif self._reading.group_by:
            groups = grouped(self.rows(source), self._reading)
            yield from groups.shared_by(_slices(groups.documents))
        else:
            for part in self._parts(source):
                if isinstance(part, Batch):
                    yield part
                else:
                    yield from self._cells(part, is_part=not (is_table(source) or _is_arrow(source)))

    def rows(self, source: Any) -> Iterator[Rows]:
        """The wanted columns, where a table is needed."""
        return (rows for rows in self._parts(source) if isinstance(rows, Rows))

    def _cells(self, rows: Rows, is_part: bool) -> Iterator[Batch]:
        count = len(self._reading.column) or 1
        texts = rows.columns[0] if count == 1 else _joined(rows.columns[:count])
        whole = Batch(None, False, rows.lines, rows.origin, tuple(map(record_cells, rows.columns[count:])))
        return whole.shared_by(_documents_in(texts, len(rows.lines) > 0 or (is_part and not rows.origin.name)))

    def _parts(self, source: Any) -> Parts:
        if isinstance(source, list):
            is_one_text = len(source) == 1 and type(source[0]) is str and not self._reading.for_corpus
            yield from [Batch(list(source))] if is_one_text and not self._needs_table else self._items(source)
        elif isinstance(source, str | os.PathLike):
            yield from self._files([source])
        elif isinstance(source, io.TextIOBase):
            yield from self._open_file(source)
        elif isinstance(source, Cited):
            yield from self._cited(*source)
        elif is_table(source):
            yield _rows_of_table(source, self._wanted)
        elif isinstance(source, pa.RecordBatchReader):
            yield from (_rows_of_table(batch, self._wanted) for batch in source)
        elif hasattr(source, "tocsr"):  # One of SciPy's.
            guessing.refuse_matrix()
        elif self._needs_table and (_is_arrow(source) or not _is_collection(source)):
            raise _no_columns(source)
        elif _is_arrow(source):
            yield from map(Batch, _documents_in(source, False))
        elif isinstance(source, np.ndarray) and source.ndim:
            yield from self._array(source)
        elif _is_collection(source):
            yield from self._items(source)
        else:
            raise InputTypeError(
                f"a source must be a path, a table or an iterable of documents, not {type(source).__name__}"
            )

    def _array(self, source: NDArray[Any]) -> Parts:
        are_ids = source.size and source.dtype.kind in "iu"
        if are_ids and source.ndim == 1 and self._reading.for_corpus and not self._needs_table:
            pieces = slices(len(source), files.BLOCK_BYTES // 8 if self._in_pieces else len(source))
            for piece in pieces:
                yield Batch(_as_lists(source[None, piece]), unfinished=piece.stop < len(source))
        elif source.ndim != 2:
            yield from self._items(source)
        elif self._needs_table or self._has_positions:
            places = columns.find_columns("the array", [None] * source.shape[1], self._wanted)
            yield Rows([source[:, place] for place in places])
        elif are_ids:
            for rows in np.array_split(source, min(len(source), 1 + source.nbytes // files.BLOCK_BYTES)):
                yield Batch(_as_lists(rows))
        else:  # frame[["text"]].values has one column.
            yield from self._items(source[:, 0] if source.shape[1] == 1 else source)

    def _items(self, items: Iterable[Any]) -> Parts:
        """Batches that each hold only texts or only lists. A number among texts is a text too."""
        may_name_files = self._reading.for_corpus
        if may_name_files and isinstance(items, Sized):
            guessing.refuse_file_names(items)
            may_name_files = False
        has_texts = False
        # `groupby` asks once more after the end, which pandas' JSON reader answers with an error. `chain` does not.
        for category, run in groupby(chain(items), _category):
            if category == "source":
                yield from chain.from_iterable(map(self._parts, run))
            elif category == "path":
                yield from self._files(run)
            elif category == "record" or (category == "tokens" and self._has_positions):
                yield from self._records(run)
            elif self._needs_table:
                raise _no_columns(next(run))
            else:
                while documents := _take_batch(run, category):
                    if may_name_files:
                        guessing.refuse_file_names(documents)
                    may_name_files = False
                    if category == "text":
                        has_texts = has_texts or any(isinstance(item, str) for item in documents)
                        documents = [item if type(item) is str else _as_text(item, has_texts) for item in documents]
                    yield Batch(documents)

    def _records(self, run: Iterable[Any]) -> Iterator[Rows]:
        records = Records("the source", self._wanted)

        def sized_rows() -> Iterator[tuple[int, int, list[Any]]]:
            for record in run:
                row = records.cells(record if isinstance(record, Mapping) else record_cells(record))
                records.refuse_absent_columns(at_end=False)
                yield 0, len(row[0]) if isinstance(row[0], Sized) else 0, row
            records.refuse_absent_columns(at_end=True)

        return (Rows(rows.columns) for rows in tables.gathered(sized_rows()))

    def _paths(self, names: Iterable[Any]) -> Iterator[Path]:
        for name in names:
            for path in [Path("-")] if str(name) == "-" else without_side_files(self._reading, files.find(name)):
                is_output = self._destination and self._destination.is_same_file(path)
                # An earlier build may have stored its corpus among the source's files.
                if not (is_output and path != Path(name) and store.kind_of(path) == "corpus"):
                    yield path

    def _opening(self, path: Path) -> str:
        self.paths.append(str(path.absolute()))
        if self._destination:
            self._destination.protect([path])
        return self.paths[-1]

    def _files(self, names: Iterable[Any]) -> Parts:
        reading = self._reading
        self._prefetcher = self._prefetcher or Prefetcher(self.pool, partial(without_side_files, reading))
        for path, members in self._prefetcher.unpacked(self._paths(names)):
            kept = None if str(path) == "-" else self._opening(path)
            for member, file in enumerate(members):
                declared = self._declared(file.suffix)
                content = formats.content_of(file, declared, reading.encoding, reading.errors, reading.revision)
                origin = Origin(file.name, path=kept, member=member, encoding=content.encoding)
                yield from self._content(content, self._chosen(content, origin))

    def _open_file(self, stream: io.TextIOBase) -> Parts:
        name = getattr(stream, "name", None)
        origin = Origin(os.fspath(name) if isinstance(name, str | os.PathLike) else None)
        if origin.name:
            self._opening(Path(origin.name))
        suffix = files.ending(PurePath(origin.name or ""))
        rules = self._reading.errors, self._reading.revision
        content = Content(origin.name or "the source", suffix, _utf8_of(stream), "utf-8", *rules)
        return self._content(content, self._chosen(content, origin))

    def _cited(self, file: files.File, origin: Origin) -> Parts:
        name = origin.format or formats.declared(file.suffix, None, origin.has_rows, origin.revision)
        content = formats.content_of(file, name, origin.encoding, self._reading.errors, origin.revision)
        return self._content(content, origin, name)

    def _declared(self, suffix: str) -> str | None:
        reading = self._reading
        if reading.has_marked_labels and suffix in (".csv", ".tsv") and not (reading.column or reading.source_format):
            return "text"  # fastText's lines are often saved so.
        return formats.declared(suffix, reading.source_format, self._wants_table, reading.revision)

    def _chosen(self, content: Content, origin: Origin) -> Origin:
        """With the file's format, whether it is a book among notices, and what a document is in it."""
        reading = self._reading
        named = reading.source_format
        declared = self._declared(content.suffix)
        is_named = declared == named is not None
        name = guessing.file_format(content, declared, is_named, self._wants_table, self._line_formats)
        format = FORMATS[name]
        if name != declared and name not in ("text", "tsv"):
            self.choices.add(format.what, content.name)
        may_guess = reading.detects and named != "text" and not format.array
        may_be_matrix = may_guess and reading.for_corpus and reading.revision > 2 and not self._wants_table
        if may_be_matrix and name in ("text", "baskets", "sequences", "csv", "tsv") and guessing.holds_matrix(content):
            guessing.refuse_matrix()
        is_prose = may_guess and name in ("text", "markup", "gutenberg") and content.suffix not in formats.CODE_ENDINGS
        is_book = named == "gutenberg"
        if may_guess and not named and (is_prose or name == "html") and guessing.is_book(content.head):
            self.choices.add(gutenberg.CHOICE, content.name, f"source_format={name!r}")
            is_book = True
        split = reading.split or ("line" if reading.for_classifier else None)
        if format.has_paragraphs:
            split = "file" if split == "file" else "paragraph"
        elif split is None and is_prose and self._wrapping.has_paragraphs(content.head):
            self.choices.add("paragraphs, since its lines break within sentences", content.name, "split='line'")
            split = "paragraph"
        return origin._replace(
            has_rows=format.is_table,
            split=split or "line",
            has_line_marks=format.has_paragraphs,
            format=name,
            is_book=is_book,
            revision=reading.revision,
        )

    def _content(self, content: Content, origin: Origin, name: str | None = None) -> Parts:
        format = FORMATS[str(name or origin.format)]
        if format.array:
            origin = origin._replace(has_rows=True)
            return (part._replace(origin=origin) for part in self._array(format.array(content)))
        if format.is_table:
            return (rows._replace(origin=origin) for rows in self._table(content, format))
        if self._needs_table:
            raise InputError(f"{content.name} is {format.what}, and a table is needed")
        return (Batch(*batch[:3], origin) for batch in self._text(content, format, origin))

    def _table(self, content: Content, format: Format) -> Iterable[Rows]:
        if format.rows:
            return format.rows(content, self._wanted, self.pool)
        if not content.head.strip():
            return ()
        lines = files.lines(content.name, content)
        top = list(islice(lines, guessing.HEADER_WITHIN_LINES))
        layout = guessing.table_dialect(content, top, format.separators, self._wanted)
        separated = tables.separated_ids if self._has_only_ids else tables.separated
        return separated(content, chain(top, lines), layout, self._wanted)

    def _text(self, content: Content, format: Format, origin: Origin) -> Iterator[Batch]:
        line_end = LINE_END if format.has_paragraphs else "\n"
        first_line = 1
        text = format.text(content) if format.text else iter(content)
        if origin.is_book:
            text = gutenberg.book(content.name, text)
        if origin.is_book or (format.has_paragraphs and origin.format):
            text, first_line = plain.from_first_word(text, line_end)
        blocks = map(str.encode, text) if format.text or origin.is_book else content.utf8_blocks()
        split = "paragraph" if format.has_paragraphs and origin.split == "line" else origin.split
        keeps_empty = self._reading.keeps_empty and not origin.is_book
        cutting = plain.Cutting(split, content.errors, keeps_empty, first_line, line_end)
        pieces = plain.in_pieces(content.name, blocks, cutting, self.pool)
        if self._in_pieces:
            return pieces
        documents = plain.whole(content.name, pieces)
        return map(plain.without_line_marks, documents) if format.has_paragraphs else documents
