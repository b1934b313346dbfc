"""Columns of a CSV, Parquet or Arrow table, and NumPy's file of one array."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..._base.atomic import temporary_folder
from ..._base.checks import InputError, InputTypeError
from ..._base.notices import note
from ..._base.threads import ThreadPool
from .. import delimited, files
from ..batches import Rows
from ..columns import Wanted, find_columns, find_fields, nested_field
from ..content import Content

_BLOCKS_AHEAD = 8
_ID_LINES = 1 << 14


def gathered(found: Iterable[tuple[int, int, Sequence[Any]]]) -> Iterator[Rows]:
    """Rows, each with its line and its length, gathered into columns a block at a time."""
    rest = iter(found)
    while True:
        cells: list[Any] = []
        starts = []
        size = 0
        for line, length, row in rest:
            starts.append(line)
            cells += row
            size += 32 + length
            if size >= files.BLOCK_BYTES:
                break
        if not starts:
            return
        width = len(cells) // len(starts)
        yield Rows([cells[k::width] for k in range(width)], starts)


def _wanted_cells(
    content: Content, lines: Iterable[str], layout: delimited.Dialect, columns: Wanted
) -> Iterator[tuple[int, int, list[str]]]:
    rows = delimited.read_table(content.name, lines, layout)
    header = next(rows).cells if layout.has_header else None
    names: list[Any] = header or []
    least = 1 + max((k for k, heading in enumerate(names) if heading.strip()), default=0)
    places = find_columns(content.name, names[:least], columns) if header else []
    keeps_all = content.revision < 3
    width = 0
    repeats = 0
    for line, text, cells in rows:
        if not "".join(cells).strip():
            if keeps_all or text.strip(" \n"):
                yield line, 0, [""] * len(columns)
            continue
        if cells == header and len(header) > 1 and not keeps_all:
            repeats += 1
            continue
        if not places:
            names = [None] * len(cells)
            least = 1 + max((k for k, cell in enumerate(cells) if cell.strip()), default=0)
            places = find_columns(content.name, names[:least] if None in columns else names, columns)
            least = max(places) + 1
        width = width or len(cells)  # Some programs end every row with a spare separator.
        if not least <= len(cells) <= max(width, len(names)) or "".join(cells[len(names) :]).strip():
            problem = f"{len(cells)} cells under a {'header' if header else 'first row'} of {len(names)}"
            raise delimited.broken_row(content.name, line, problem, layout.separator)
        yield line, len(text), [cells[place] for place in places]
    if repeats:
        note(f"{content.name}: skipped {repeats:,} row{'s' * (repeats > 1)} in which the header comes again")


def separated(content: Content, lines: Iterable[str], layout: delimited.Dialect, columns: Wanted) -> Iterator[Rows]:
    return gathered(_wanted_cells(content, lines, layout, columns))


def separated_ids(content: Content, lines: Iterable[str], layout: delimited.Dialect, columns: Wanted) -> Iterator[Rows]:
    """As `separated`, but cells may keep white space at their ends.

    Tables of ids are long and seldom quoted, so their lines are simply split, up to the first block that needs more.
    """
    rest = iter(lines)
    titles = list(islice(rest, layout.titles))
    top = list(islice(rest, layout.has_header + 1))
    names = [name.strip() for name in top[0].split(layout.separator)] if top else []

    def plain_cells(block: list[str]) -> list[str] | None:
        """The cells, one row after another."""
        text = "".join(block)
        widths = map(len, map(str.split, block, repeat(layout.separator)))
        if set(widths) != {len(names)} or '"' in text:
            return None
        cells = text.replace(layout.separator, "\n").split("\n") if layout.separator else text.split()
        return cells[: len(block) * len(names)]

    if not (all(names) and plain_cells(top) and len(set(top)) > layout.has_header and content.revision > 2):
        yield from separated(content, chain(titles, top, rest), layout, columns)
        return
    yield from separated(content, titles + top, layout, columns)
    places = find_columns(content.name, names if layout.has_header else [None] * len(names), columns)
    done = len(titles) + len(top)
    while block := list(islice(rest, _ID_LINES)):
        cells = None if layout.has_header and top[0] in block else plain_cells(block)
        if cells is None:
            # The top is read again for its columns, at a place that gives the following lines their own numbers.
            above = done - len(top)
            again = chain(repeat("", above), top, block, rest)
            yield from gathered(islice(_wanted_cells(content, again, layout._replace(titles=above), columns), 1, None))
            return
        yield Rows([cells[place :: len(names)] for place in places], range(done + 1, done + 1 + len(block)))
        done += len(block)


def by_line(content: Content, columns: Wanted, pool: ThreadPool) -> Iterator[Rows]:
    """A table with no header, whose one column is its lines."""
    if len(columns) > 1:
        raise InputError(f"{content.name} has a document a line, and no columns; leave out source_format=")
    numbered = enumerate(files.lines(content.name, content), 1)
    return gathered((number, len(line), [line.removesuffix("\n")]) for number, line in numbered)


def _chosen(batch: Any, fields: list[tuple[Any, list[str]]]) -> Rows:
    chosen = batch.select([column for column, _ in fields])
    chosen.validate(full=True)  # Arrow's readers trust offsets and indices, and so do its kernels and ours.
    return Rows([nested_field(column, path) for column, (_, path) in zip(chosen.columns, fields, strict=True)])


def _parquet_rows(name: str, stream: pa.OSFile, columns: Wanted, pool: ThreadPool) -> Iterator[Rows]:
    options: dict[str, Any] = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
    parquet = pq.ParquetFile(stream, **options)
    metadata = parquet.metadata
    if b"fastvec" in (metadata.metadata or {}):
        raise InputError(f"{name} was stored by fastvec and is not text; leave it out of the source")
    names = parquet.schema_arrow.names
    fields = [(names[place], path) for place, path in find_fields(name, names, columns)]
    wanted = sorted({column for column, _ in fields})

    def is_small(group: int) -> bool:
        return bool(metadata.num_row_groups == 1 or metadata.row_group(group).total_byte_size <= files.SMALL_BYTES)

    def rows_of(group: int) -> Iterable[Rows]:
        """A thread decodes a few blocks ahead, and leaves any more of a large group to the caller."""
        own = parquet if is_small(group) else pq.ParquetFile(stream, metadata=metadata, **options)
        rest = (_chosen(batch, fields) for batch in own.iter_batches(4096, [group], wanted, use_threads=False))
        first = []
        size = 0
        for rows in rest:
            first.append(rows)
            size += sum(column.nbytes for column in rows.columns)
            if size >= _BLOCKS_AHEAD * files.BLOCK_BYTES or own is parquet:
                break
        return chain(first, rest)

    for rows in pool.imap(rows_of, range(metadata.num_row_groups), 1, is_small):
        yield from rows


def _binary(content: Content) -> files.File:
    if content.file is None:
        raise InputTypeError(f"{content.name} was opened as text, and its format is binary; pass its path")
    return content.file


def columnar(content: Content, columns: Wanted, pool: ThreadPool) -> Iterator[Rows]:
    file = _binary(content)
    with ExitStack() as stack:
        path = file.path
        if path is None:  # These formats are read from the end.
            path = stack.enter_context(temporary_folder()) / "table"
            with path.open("wb") as copy:
                copy.writelines(file.blocks())
        stream = stack.enter_context(pa.OSFile(os.fsencode(path)))
        try:
            magic = stream.read(4)
            stream.seek(0)
            if magic == b"PAR1":
                yield from _parquet_rows(file.name, stream, columns, pool)
                return
            reader = pa.ipc.open_file(stream) if magic == b"ARRO" else pa.ipc.open_stream(stream)
            fields = find_fields(file.name, reader.schema.names, columns)
            for batch in map(reader.get_batch, range(reader.num_record_batches)) if magic == b"ARRO" else reader:
                yield _chosen(batch, fields)
        except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
            raise file.damaged(error) from error


def npy_array(content: Content) -> NDArray[Any]:
    """A plain file is mapped, so it need not fit in memory."""
    file = _binary(content)
    try:
        array = np.load(file.path, mmap_mode="r") if file.path else np.load(io.BytesIO(b"".join(file.blocks())))
    except (ValueError, EOFError) as error:
        raise InputError(f"{file.name} is damaged, or is no array of ids; save it again ({error})") from None
    if not isinstance(array, np.ndarray) or array.ndim not in (1, 2):
        raise InputError(f"{file.name} must hold one array of ids: flat, or with a row for each document")
    return array
