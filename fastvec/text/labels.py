"""The labels of a source's rows: given beside it, in a column of it, or marked in its text as fastText has them."""

import re
import reprlib
from array import array
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import compress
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
from .formats import OF_CELLS
from .sources import Reader

Label: TypeAlias = str | int | float  # A bool is an int.

MARK = "__label__"
_MARKED = re.compile(rf"{MARK}(?<!\S{MARK})(\S+)")
_WAYS = f"pass labels=, or label_column= for a table, or begin each line with a label such as {MARK}spam"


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

    def renamed(self, names: list[Label]) -> "Labels":
        """The same labels, numbered by their places in a list that has them all."""
        places = {name: place for place, name in enumerate(names)}
        renumbered = np.array([places[name] for name in self.names], np.int32)
        return self._replace(names=names, numbers=renumbered[self.numbers])

    def owners(self) -> NDArray[np.int64]:
        """The row of each of `numbers`."""
        return np.repeat(np.arange(len(self.is_missing)), np.diff(self.ends))


def in_order(names: Iterable[Label]) -> list[Label]:
    return sorted(names, key=lambda name: (isinstance(name, str), name))


def _listed(column: Any) -> list[Any]:
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def _label(value: Any) -> Label:
    label = value.item() if isinstance(value, np.generic) else value
    if not isinstance(label, Label):
        raise TypeError(f"a label must be a string, a number or a bool, not {reprlib.repr(value)}; convert it with str")
    return label


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else is_missing(cell)


def _are_indicators(rows: list[Any]) -> bool:
    """Whether they are rows of zeros and ones, with a column for each label."""
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else 0 for row in rows}
    return len(widths) == 1 and max(widths) > 1 and all(cell in (0, 1) for row in rows for cell in row)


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
        self._places: dict[Label, int] = {}
        self._numbers, self._sizes, self._unlabelled = array("i"), array("i"), 0
        self._are_written_lists = False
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

    def _numbers_of(self, cell: Any, is_from_file: bool) -> list[int] | None:
        if _is_blank(cell):
            return None
        if isinstance(cell, str):
            own = cells.read_cells([cell], "lists", True, False)[0] if self._are_written_lists else [cell]
        else:
            own = _listed(cell) if isinstance(cell, Iterable) and not isinstance(cell, bytes | Mapping) else [cell]
        labels = (_label(as_name(each) if is_from_file else each) for each in own if not _is_blank(each))
        return sorted({self._places.setdefault(label, len(self._places)) for label in labels})

    def _add(self, column: list[Any], is_from_file: bool = False, texts: Any = None) -> None:
        """A row whose cell is blank in `texts` too is just a blank line."""
        written = [cell for cell in column[:300] if isinstance(cell, str)]
        self._are_written_lists = self._are_written_lists or cells.are_lists(written)
        remembered = cache(self._numbers_of)
        for row, cell in enumerate(column):
            numbers = (remembered if type(cell) in (str, int, tuple) else self._numbers_of)(cell, is_from_file)
            self._numbers.extend(numbers or ())
            self._sizes.append(-1 if numbers is None else len(numbers))
            self._unlabelled += numbers is None and not (texts and _is_blank(texts[row]))

    def _add_given(self, labels: Any) -> None:
        if isinstance(labels, str | bytes | Mapping) or not (isinstance(labels, Iterable) or is_table(labels)):
            raise TypeError(f"labels must be a list with a label for each text, not {reprlib.repr(labels)}; {_WAYS}")
        names = None
        if is_table(labels):
            names = list(labels.column_names if hasattr(labels, "column_names") else labels.columns)
            labels = zip(*(_listed(labels[name]) for name in names), strict=True)
        rows = _listed(labels.toarray() if hasattr(labels, "toarray") else labels)
        if _are_indicators(rows):
            self._places = {_label(name): k for k, name in enumerate(names or range(len(rows[0])))}
            rows = [list(compress(self._places, row)) for row in rows]
        self._add([row[0] for row in rows] if names and len(names) == 1 else rows)

    def _table(self, source: Any, label_column: str) -> Iterator[Batch]:
        for (texts, column), lines in self._reader.rows(source, [self._reader.column, label_column]):
            self._add(_listed(column), bool(lines), texts if lines else None)  # Only a text file has lines.
            yield from map(unmarked, self._reader.cells([Rows([texts], lines)]))

    def _marked(self, source: Any) -> Iterator[Batch]:
        for batch in self._reader.batches(source):
            if not holds_texts(batch.documents):
                raise ValueError(f"the source has no labels; {_WAYS}")
            parts = [_MARKED.split(line) for line in listed(batch.documents) if line and not line.isspace()]
            self._add([tuple(line[1::2]) or None for line in parts], is_from_file=True)
            yield Batch(pa.array(["".join(line[::2]) for line in parts], pa.large_string()))

    def labels(self, rows: int) -> Labels:
        """The labels of that many rows, with their names in order."""
        if len(self._sizes) != rows:
            raise ValueError(f"there are {rows:,} texts but {len(self._sizes):,} labels; give each text one")
        if not self._places:
            raise ValueError(f"the source has no labels; {_WAYS}")
        if self._unlabelled:
            warn(f"skipped {self._unlabelled:,} of {rows:,} rows, which have no label")
        sizes, names = np.array(self._sizes), list(self._places)
        found = Labels(names, np.array(self._numbers), np.append(0, np.cumsum(np.maximum(sizes, 0))), sizes < 0)
        return found.renamed(in_order(names))
