"""The labels of a source's rows: given beside it, in a column of it, or marked in its text as fastText has them."""

import re
import reprlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, compress
from pathlib import PurePath
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.notices import warn
from . import cells
from .batches import Batch, Kept, Rows, holds_texts, listed
from .columns import as_name, is_missing, is_table
from .documents import check_reading
from .files import ending
from .formats import OF_CELLS
from .sources import Reader

Label: TypeAlias = str | int | float  # A bool is an int.
Cell: TypeAlias = tuple[Label | None, ...] | None  # A row's labels, unless they are missing.

MARK = "__label__"
_MARKED = re.compile(rf"{MARK}(?<!\S{MARK})(\S+)")
_WAYS = f"name a table's label_column=, begin each line with one such as {MARK}spam, or in Python pass labels="


class Labels(NamedTuple):
    """Row r has the labels names[numbers[ends[r] : ends[r + 1]]], perhaps none, unless it `is_missing`."""

    names: list[Label]
    numbers: NDArray[np.int32]
    ends: NDArray[np.int64]
    is_missing: NDArray[np.bool_]

    @property
    def are_exclusive(self) -> bool:
        """Whether each labelled row has exactly one."""
        return bool(np.all((np.diff(self.ends) == 1) | self.is_missing))

    def of_rows(self, rows: NDArray[np.int64]) -> "Labels":
        sizes = self.ends[rows + 1] - self.ends[rows]
        ends = np.append(0, np.cumsum(sizes))
        places = np.repeat(self.ends[rows] - ends[:-1], sizes) + np.arange(ends[-1])
        return Labels(self.names, self.numbers[places], ends, self.is_missing[rows])

    def only(self, is_kept: NDArray[np.bool_]) -> "Labels":
        """With the other rows missing, and without the names that only they had."""
        numbers, ends = self.numbers[is_kept[self.owners()]], np.append(0, np.cumsum(np.diff(self.ends) * is_kept))
        gone = set(np.setdiff1d(self.numbers, numbers).tolist())
        kept = Labels(self.names, numbers, ends, self.is_missing | ~is_kept)
        return kept.renamed([name for number, name in enumerate(self.names) if number not in gone])

    def renamed(self, names: list[Label]) -> "Labels":
        """The same labels, numbered by their places in a list that has all those in use."""
        places = {name: place for place, name in enumerate(names)}
        renumbered = np.array([places.get(name, -1) for name in self.names], np.int32)
        return self._replace(names=names, numbers=renumbered[self.numbers])

    def owners(self) -> NDArray[np.int64]:
        """The row of each of `numbers`."""
        return np.repeat(np.arange(len(self.is_missing)), np.diff(self.ends))


def in_order(names: Iterable[Label]) -> list[Label]:
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _listed(column: Any) -> list[Any]:
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":  # The finest would become integers.
        raise TypeError("a label must be a string, a number or a bool, not a time; convert them with astype(str)")
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def _label(value: Any) -> Label | None:
    """None for one that is missing."""
    label = value.item() if isinstance(value, np.generic) else value
    if not label.strip() if isinstance(label, str) else is_missing(label):
        return None
    if not isinstance(label, Label):
        raise TypeError(f"a label must be a string, a number or a bool, not {reprlib.repr(value)}; convert it with str")
    return label


def _as_labels(cell: Any, is_from_file: bool) -> Cell:
    if isinstance(cell, str) and cell[:1] in "[({" and (items := cells.as_list(cell)) is not None:
        cell = items if cell[0] == "[" or str in map(type, items) else cell  # "(1)" is a name.
    if isinstance(cell, str | bytes | Mapping) or not isinstance(cell, Iterable):
        return None if (label := _label(as_name(cell) if is_from_file else cell)) is None else (label,)
    return tuple(_label(as_name(each) if is_from_file else each) for each in _listed(cell))


def _columns(distinct: list[tuple[Label | None, ...]], names: list[Label] | None) -> list[Label] | None:
    """The labels that the columns stand for, if these are the rows of a matrix of zeros and ones."""
    values = set(chain.from_iterable(distinct))
    if len(widths := set(map(len, distinct))) != 1 or max(widths) < 2 or any(isinstance(own, str) for own in values):
        return None
    if values <= {0, 1}:
        return names or list(range(max(widths)))
    if values <= {0, 1, -1, None} or any(own is not None and own % 1 for own in values):
        raise ValueError("a matrix of labels must hold only zeros and ones; fill its gaps and round it, or pass lists")
    return None


def unmarked(batch: Batch) -> Batch:
    """The texts without fastText's labels, which would give the answer away."""
    texts = batch.documents
    if not holds_texts(texts) or not (isinstance(texts, list) or pc.any(pc.match_substring_regex(texts, MARK)).as_py()):
        return batch
    return batch._replace(documents=[_MARKED.sub("", text) if MARK in text else text for text in listed(texts)])


class RowReading:
    """Reading in two steps: `reader` takes a source apart into rows, and `Documents` reads those with `of_cells`.

    So a line of a file, a table's cell and a string in a list are all read alike.
    """

    def __init__(self, options: Mapping[str, Any], a_row_each: bool = True) -> None:
        check_reading(options)
        given: dict[str, Any] = {"split": "line"} | {name: each for name, each in options.items() if each is not None}
        named = given.get("source_format")
        self.of_cells = {"tokenizer": given.pop("tokenizer", None), "group_by": given.get("group_by")}
        self.of_cells["source_format"] = named if named in OF_CELLS else None
        self.reader = Reader(**given, a_row_each=a_row_each)

    def texts(self, source: Any) -> Kept:
        return as_cells(map(unmarked, self.reader.batches(source)))


def as_cells(batches: Iterable[Batch]) -> Kept:
    return Kept(Batch(batch.documents) for batch in batches if len(batch.documents))


class LabelledSource:
    """A source taken apart into texts and labels, in one pass.

    Read `texts` with the options `reading`, and then ask for `labels`.
    """

    def __init__(self, source: Any, labels: Any, label_column: str | None, options: Mapping[str, Any]) -> None:
        self._cells: dict[Cell, int] = {None: 0}  # Each distinct row of labels has a number.
        self._rows, self._unlabelled = array("i"), 0
        self._column_names: list[Label] | None = None
        rows = RowReading(options, a_row_each=labels is not None)
        self._reader, self.reading = rows.reader, rows.of_cells
        if labels is not None:
            if label_column is not None:
                raise ValueError("labels= and label_column= both give the labels; leave one out")
            self._add_given(labels)
            self.texts = rows.texts(source)
        elif self._reader.group_by is not None:
            raise ValueError("with group_by=, pass labels= with one for each group, in the order of their first rows")
        else:
            self.texts = as_cells(self._marked(source) if label_column is None else self._table(source, label_column))

    def _add(self, column: list[Any], is_from_file: bool = False, texts: Any = None) -> None:
        """A row whose cell is blank in `texts` too is just a blank line."""

        def number_of(cell: Any) -> int:
            return self._cells.setdefault(_as_labels(cell, is_from_file), len(self._cells))

        remembered = cache(number_of)
        numbers = [remembered(cell) if type(cell) in (str, int) else number_of(cell) for cell in column]
        self._unlabelled += sum(
            not texts or bool(str(texts[row] or "").strip()) for row, own in enumerate(numbers) if not own
        )
        self._rows.extend(numbers)

    def _add_given(self, labels: Any) -> None:
        if isinstance(labels, str | bytes | Mapping) or not (isinstance(labels, Iterable) or is_table(labels)):
            raise TypeError(f"labels must be a list with a label for each text, not {reprlib.repr(labels)}; {_WAYS}")
        if is_table(labels):
            self._column_names = names = _listed(
                labels.column_names if hasattr(labels, "column_names") else labels.columns
            )
            labels = (
                labels[names[0]] if len(names) == 1 else zip(*(_listed(labels[name]) for name in names), strict=True)
            )
        self._add(_listed(labels.toarray() if hasattr(labels, "toarray") else labels))

    def _table(self, source: Any, label_column: str) -> Iterator[Batch]:
        for (texts, column), lines in self._reader.rows(source, [self._reader.column, label_column]):
            self._add(_listed(column), bool(lines), texts if lines else None)  # Only a text file has lines.
            yield from map(unmarked, self._reader.cells([Rows([texts], lines)]))

    def _marked(self, source: Any) -> Iterator[Batch]:
        if (
            isinstance(source, str | PurePath)
            and ending(PurePath(source)) in (".csv", ".tsv")
            and not self._reader.column
        ):
            self._reader.source_format = self._reader.source_format or "text"  # Such lines are often saved so.
        for batch in self._reader.batches(source):
            if not holds_texts(batch.documents):
                raise ValueError(f"the source has no labels; {_WAYS}")
            parts = [_MARKED.split(line) for line in listed(batch.documents) if line and not line.isspace()]
            self._add([line[1] if len(line) == 3 else line[1::2] or None for line in parts], is_from_file=True)
            yield Batch(pa.array(["".join(line[::2]) for line in parts], pa.large_string()))

    def labels(self, rows: int, known: Sequence[Label] = ()) -> Labels:
        """The labels of that many rows, with their names in order.

        A text file has no types, so one that is spelled as a `known` label is that label. fastText's own
        classifiers keep the mark before their labels, which reading takes off.
        """
        if len(self._rows) != rows:
            raise ValueError(f"there are {rows:,} texts but {len(self._rows):,} labels; give each text one")
        distinct: list[Any] = list(self._cells)[1:]
        if columns := _columns(distinct, self._column_names):
            distinct = [compress(columns, cell) for cell in distinct]
        exact, spelled = set(known), {str(label).removeprefix(MARK): label for label in known}

        def matched(labels: Iterable[Label | None]) -> set[Label]:
            return {own if own in exact else spelled.get(str(own), own) for own in labels if own is not None}

        sets = [set(), *map(matched, distinct)]
        if not (names := in_order(matched(columns or ()).union(*sets))):
            raise ValueError(f"the source has no labels; {_WAYS}")
        if self._unlabelled:
            warn(f"skipped {self._unlabelled:,} of {rows:,} rows, which have no label")
        places = {name: place for place, name in enumerate(names)}
        numbers = np.array([place for own in sets for place in sorted(map(places.__getitem__, own))], np.int32)
        of_cells = Labels(names, numbers, np.cumsum([0, *map(len, sets)]), np.arange(len(sets)) == 0)
        return of_cells.of_rows(np.array(self._rows, np.int64))
