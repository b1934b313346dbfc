"""The labels of a source's rows: given beside it, in its columns, marked as in fastText, or its folders' names."""

import ast
import numbers
import os
import reprlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError, PathLike
from .._base.notices import note, warn
from ..settings import Columns
from . import cells, guessing
from .batches import Batch, listed
from .columns import column_names, is_table, record_cells
from .documents import MARK, Documents, read
from .formats import json_values
from .names import is_missing_name, label_key, spelling, tidied
from .reading import Reading, columns_in

Label: TypeAlias = str | int | float  # A bool is an int.

_WAYS = (
    f"name a table's label_column=, begin each line with one such as {MARK}spam, keep a folder of files for each, or "
    "in Python pass labels="
)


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
        numbers = self.numbers[is_kept[self.owners()]]
        ends = np.append(0, np.cumsum(np.diff(self.ends) * is_kept))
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


def _label(value: Any, is_from_file: bool) -> Label | None:
    """None for one that is missing."""
    if isinstance(value, np.datetime64 | np.timedelta64):  # The finest would become integers.
        raise InputTypeError("a label must be a string, a number or a bool, not a time; convert them with astype(str)")
    label = value.item() if isinstance(value, np.generic) else value
    if is_missing_name(label):
        return None
    if not isinstance(label, Label):
        raise InputTypeError(
            f"a label must be a string, a number or a bool, not {reprlib.repr(value)}; convert it with str"
        )
    return tidied(label) if is_from_file else label


def _ticked(scores: Mapping[Any, Any]) -> frozenset[Any]:
    """spaCy's "cats" have 1 or 0 for each label."""
    if not all(
        isinstance(score, numbers.Real | np.bool_ | None) and score in (0, 1, None) for score in scores.values()
    ):
        raise InputError(
            f"{reprlib.repr(scores)} stands where a label belongs, and an object must have 1 or 0 for each label; name "
            "the key that holds the label, as in label_column='a.b'"
        )
    return frozenset(label for label, score in scores.items() if score)


def _parsed_object(cell: str) -> Any:
    """As JSON or pandas writes a dict, or else None."""
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return json_values.parsed(cell) or ast.literal_eval(cell)
    return None


def _cell(cell: Any, is_from_file: bool) -> Hashable:
    """One label or None; a tuple, whose places may count; or a frozenset of labels."""
    if isinstance(cell, str) and cell.startswith("{") and (":" in cell or cell == "{}"):
        parsed = _parsed_object(cell)
        cell = parsed if isinstance(parsed, dict) else cell
    if isinstance(cell, Mapping):
        return _ticked(cell)
    if isinstance(cell, str | bytes) or not isinstance(cell, Iterable):
        return _label(cell, is_from_file)
    return tuple(_label(each, is_from_file) for each in record_cells(cell))


def _written_list(cell: Any, are_intervals: bool) -> Any:
    """The labels in a cell such as "['a', 'b']", or else the cell. "(1)" is a name."""
    items = cells.as_list(cell) if isinstance(cell, str) and cell[:1] in "[({" else None
    if items is None or not (str in map(type, items) or (cell[0] == "[" and not are_intervals)):
        return cell
    return tuple(_label(item, True) for item in items)


def one_spelling_each(counts: Mapping[Any, int], known: Sequence[Label] = ()) -> dict[Any, Any]:
    """For each label, the one that it is the same as: a `known` one, or else the commonest of its spellings.

    Of a number's spellings the plainest wins, so that all numbers come out alike. fastText's own classifiers keep the
    mark before their labels, which reading takes off.
    """
    groups = defaultdict(list)
    for label in counts:
        groups[label_key(label)].append(label)
    of_key = {label_key(str(label).removeprefix(MARK)): label for label in known}
    exact = {str(label).removeprefix(MARK): label for label in known}
    chosen: dict[Any, Any] = {}
    folded = []
    for key, labels in groups.items():
        best = min(labels, key=lambda own: (isinstance(own, str), str(own) != spelling(own), -counts[own], str(own)))
        chosen |= {label: exact.get(str(label), of_key.get(key, best)) for label in labels}
        folded += [label for label in labels if str(chosen[label]).removeprefix(MARK) != str(label).removeprefix(MARK)]
    if folded:
        more = f", and {len(folded) - 1:,} more likewise" if len(folded) > 1 else ""
        note(f"Reading the label {folded[0]!r} as {chosen[folded[0]]!r}{more}")
    return chosen


class Verbatim(NamedTuple):
    """Labels that are all to stay as they are, since scikit-learn compares predictions with its own copy."""

    labels: Any


class LabelRows:
    """Gathers each row's cell while a source is read. What the cells mean is settled once they are all known."""

    def __init__(self, separator: Any) -> None:
        if not (separator is None or separator is False or (isinstance(separator, str) and separator)):
            raise InputTypeError(
                f"label_separator must be the string between a cell's labels, or False, not {separator!r}"
            )
        self._separator: str | bool | None = separator
        self._cells: dict[Any, int] = {None: 0}  # Each distinct one has a number.
        self._rows = array("i")
        self._blank = 0
        self._is_verbatim = False
        self.column_names: Sequence[Any] = ()

    def add(self, column: Iterable[Any], is_from_file: bool = False) -> None:
        remembered: dict[str | int, int] = {}
        for cell in column:
            is_plain = type(cell) in (str, int)
            number = remembered.get(cell) if is_plain else None
            if number is None:
                stands = self._is_verbatim and isinstance(cell, str)
                number = self._cells.setdefault(str(cell) if stands else _cell(cell, is_from_file), len(self._cells))
                if is_plain:
                    remembered[cell] = number
            self._rows.append(number)

    def add_given(self, labels: Any) -> None:
        if isinstance(labels, Verbatim):
            self._is_verbatim = True
            self._separator = False
            labels = labels.labels
        if isinstance(labels, str | bytes | Mapping) or not (isinstance(labels, Iterable) or is_table(labels)):
            raise InputTypeError(
                f"labels must be a list with a label for each text, not {reprlib.repr(labels)}; {_WAYS}"
            )
        if is_table(labels):
            self.column_names = record_cells(column_names(labels))
            self._add_columns([record_cells(labels[name]) for name in self.column_names], False)
        else:
            self.add(record_cells(labels.toarray() if hasattr(labels, "toarray") else labels))

    def _add_columns(self, columns: Sequence[list[Any]], is_from_file: bool) -> None:
        self.add(columns[0] if len(columns) == 1 else zip(*columns, strict=True), is_from_file)

    def add_batch(self, batch: Batch) -> None:
        if not batch.columns:
            raise InputError(f"the source has no labels; {_WAYS}")
        first = len(self._rows)
        is_from_file = len(batch.lines) > 0  # Only a text file has lines.
        self._add_columns(batch.columns, is_from_file)
        if is_from_file and 0 in self._rows[first:]:  # A spreadsheet saves its empty rows too.
            rows = zip(self._rows[first:], listed(batch.documents), strict=True)
            self._blank += sum(
                not (number or (text.strip() if isinstance(text, str) else text)) for number, text in rows
            )

    def _parts(self, labels: Iterable[Label | None]) -> Iterable[Label]:
        for label in labels:
            if isinstance(label, str) and isinstance(self._separator, str):
                yield from (part.strip() for part in label.split(self._separator) if not is_missing_name(part))
            elif label is not None:
                yield label

    def _sets(self) -> tuple[list[set[Label] | None], Sequence[Label]]:
        """The labels in each distinct cell, or None for a missing one; and any that have a column each."""
        distinct = list(self._cells)[1:]
        if not self._is_verbatim:
            are_intervals = guessing.are_intervals(distinct)
            distinct = [_written_list(cell, are_intervals) for cell in distinct]
        are_named = len(self.column_names) > 1
        are_rows = bool(distinct) and all(isinstance(cell, tuple) for cell in distinct)
        ticks = guessing.ticks(distinct, are_named) if are_rows else None
        blank_is_no = ticks is not None and all(cell is None or cell in ticks for row in distinct for cell in row)
        names = () if ticks is None else self.column_names if are_named else range(len(distinct[0]))

        def labels_in(cell: Any) -> set[Label] | None:
            if are_rows and set(cell) == {None} and (are_named or names) and not blank_is_no:
                return None
            if ticks is not None:
                return {name for name, own in zip(names, cell, strict=True) if own in ticks}
            return set(self._parts(cell if isinstance(cell, tuple | frozenset) else [cell]))

        return [None, *map(labels_in, distinct)], names

    def labels(self, rows: int, known: Sequence[Label] = (), skips_missing: bool = True) -> Labels:
        """The labels of that many rows, with their names in order. One that is the same as a `known` label is that."""
        if len(self._rows) != rows:
            raise InputError(f"there are {rows:,} texts but {len(self._rows):,} labels; give each text one")
        cell_numbers = np.array(self._rows, np.int64)
        uses = np.bincount(cell_numbers, minlength=len(self._cells))
        sets, columns = self._sets()
        counts = Counter(dict.fromkeys(columns, 0))
        for labels, count in zip(sets, uses.tolist(), strict=True):
            counts.update(dict.fromkeys(labels or (), count))
        if not counts:
            raise InputError(f"the source has no labels; {_WAYS}")
        if self._separator is None and not columns:
            guessing.refuse_joined_labels(counts, known)
        is_missing = np.array([labels is None for labels in sets])
        unlabelled = uses[is_missing].sum() - self._blank
        if unlabelled and skips_missing:
            warn(f"skipped {unlabelled:,} of {rows - self._blank:,} rows, which have no label")
        chosen = {label: label for label in counts} if self._is_verbatim else one_spelling_each(counts, known)
        names = in_order(set(chosen.values()))
        places = {name: place for place, name in enumerate(names)}
        of_cells = [sorted({places[chosen[label]] for label in labels or ()}) for labels in sets]
        ends = np.cumsum([0, *map(len, of_cells)])
        in_turn = np.fromiter(chain.from_iterable(of_cells), np.int32)
        return Labels(names, in_turn, ends, is_missing).of_rows(cell_numbers)


class Labelled(NamedTuple):
    """Documents, as text or token lists, and the label of each."""

    documents: Sequence[Any]
    labels: Sequence[Hashable]

    @classmethod
    def read(cls, path: PathLike, column: Columns, label_column: Columns, *, encoding: str | None = None) -> Self:
        """Columns of a CSV, JSON Lines or Parquet table. Rows with no label are skipped, with a warning."""
        options = {"column": column, "encoding": encoding, "source_format": "text"}
        return cls(*as_labelled(path, None, label_column, options))


def as_labelled(source: Any, labels: Any = None, label_column: Any = None, options: Any = None) -> Labelled:
    """Documents with one label each, given in any of the ways that `train_classifier` takes.

    Rows with no label are skipped, with a warning.
    """
    documents, rows = read_labelled(source, labels, label_column, False, options or {})
    texts = [text for batch in documents for text in listed(batch.documents)]
    found = rows.labels(len(texts))
    if not found.are_exclusive:
        raise InputError("some rows have several labels, and each needs one; choose another column")
    kept = np.flatnonzero(~found.is_missing).tolist()
    return Labelled([texts[row] for row in kept], [found.names[number] for number in found.numbers.tolist()])


def labelled_argument(name: str, given: Any) -> Labelled:
    """A `Labelled`, any pair of documents and labels, or a source that has its own labels."""
    if isinstance(given, tuple | list) and len(given) == 2 and not any(isinstance(part, str | Path) for part in given):
        return Labelled(*given)
    if not isinstance(given, str | os.PathLike | tuple | list):
        raise InputTypeError(f"{name} must be a pair of documents and labels; Labelled.read gets them from a table")
    return as_labelled(given)


def read_labelled(
    source: Any, given: Any, label_column: Any, separator: Any, options: Mapping[str, Any], **needs: Any
) -> tuple[Documents, LabelRows]:
    """A source's texts, and their labels, which are whole once the texts have been read."""
    if isinstance(source, Labelled) and given is None:
        source, given = source
    columns = columns_in("label_column", label_column)
    reading = Reading.of(options, for_classifier=True, other_columns=columns, **needs)
    if given is not None or columns:
        if given is not None and columns:
            raise InputError("labels= and label_column= both give the labels; leave one out")
        rows = LabelRows(separator)
        documents = read(source, replace(reading, keeps_empty=True))
        if columns:
            rows.column_names = columns
            documents.observe(rows.add_batch)
        else:
            rows.add_given(given)
        return documents, rows
    if reading.group_by:
        raise InputError("with group_by=, name a label_column=, or pass labels= with one for each group")

    rows = LabelRows(False if separator is None else separator)
    folders = {} if reading.column else guessing.class_folders(source, MARK)
    if folders:
        has_a_file_each = len(set(folders.values())) == len(folders)
        split = reading.split or ("line" if has_a_file_each else "file")
        note(f"Reading each {split} as a text, and its folder's name as its label (split= chooses another)")
        documents = read(source, replace(reading, split=split))
        documents.observe(
            lambda batch: rows.add([folders.get(Path(str(batch.origin.path)))] * len(batch.documents), True)
        )
        return documents, rows
    documents = read(source, replace(reading, has_marked_labels=True))
    documents.observe(rows.add_batch)
    return documents, rows
