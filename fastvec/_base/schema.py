"""Checks of what a file or a pickle holds, against what its reader expects.

A checksum shows that a file is as it was written, but not that its writer was right, and kernels check no bounds.
"""

import numbers
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from . import checksum, pages
from .arrays import row_blocks
from .checks import InputError
from .machine import require_memory

_FLOAT32 = np.finfo(np.float32)


@dataclass(frozen=True)
class Interval:
    """The numbers from `lowest` to `highest`. NaN is in no interval."""

    lowest: float
    highest: float = float(_FLOAT32.max)

    def __call__(self, values: NDArray[Any]) -> bool:
        """Whether it holds all the values. The second pass over a block finds it in cache."""
        blocks = row_blocks(np.atleast_1d(values)) if values.size else ()
        return all(self.lowest <= block.min().item() and block.max().item() <= self.highest for block in blocks)


FINITE = Interval(float(_FLOAT32.min))
POSITIVE = Interval(float(_FLOAT32.tiny))
COUNT = range(2**63)
ABSENT = object()  # Among a field's alternatives, it lets the field be left out.

Shape: TypeAlias = tuple[int | None, ...]  # None stands for any size.
Rule: TypeAlias = Callable[[NDArray[Any]], object]  # Whether some rows of an array are valid.


def is_ascending(values: NDArray[Any], strictly: bool = False) -> bool:
    return bool((np.less if strictly else np.less_equal)(values[:-1], values[1:]).all())


def is_encoding(name: object) -> bool:
    try:
        return isinstance(name, str) and b"a".decode(name, "ignore") is not None
    except (LookupError, ValueError):
        return False


def matches(value: Any, form: Any) -> bool:
    """Whether a value from JSON has a form, which is one of these:

    - a type, where `float` takes an integer too;
    - a `range` of integers, or an `Interval` of numbers;
    - `[form]` for a list of any length, or `[form, form, ...]` for a list of exactly those;
    - a dict with the forms of fields, besides which there may be others;
    - a tuple of alternatives;
    - a function that tells, or else the very value.
    """
    if form is float:
        return isinstance(value, float) or matches(value, FINITE)
    if isinstance(form, type):
        return isinstance(value, form)
    if isinstance(form, range):
        return isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) in form
    if isinstance(form, Interval):
        return isinstance(value, numbers.Real) and form.lowest <= value <= form.highest  # type: ignore[operator]
    if isinstance(form, tuple):
        return any(matches(value, alternative) for alternative in form)
    if isinstance(form, list):
        if not isinstance(value, list | tuple):  # A pickle keeps tuples.
            return False
        forms = form * len(value) if len(form) == 1 else form
        return len(value) == len(forms) and all(map(matches, value, forms))
    if isinstance(form, dict):
        return isinstance(value, dict) and all(matches(value.get(name, ABSENT), form[name]) for name in form)
    return bool(form(value)) if callable(form) else isinstance(value, type(form)) and value == form


class _CheckedOnUse(checksum.Mapped):
    """Indexing gives rows once they have passed `check`. A scan from the first row on is remembered."""

    def __init__(self, mapped: checksum.Mapped, check: Callable[[NDArray[Any]], None]) -> None:
        self.shape = mapped.shape
        self.dtype = mapped.dtype
        self._mapped = mapped
        self._check = check
        self._passed = 0

    def __len__(self) -> int:
        return len(self._mapped)

    def __getitem__(self, rows: Any, /) -> Any:
        found = self._mapped[rows]
        passed = self._passed
        if isinstance(rows, slice) and rows.step is None:
            start, stop, _ = rows.indices(len(self))
            if stop > passed:
                self._check(found)
            if start <= passed < stop:
                self._passed = stop
        elif passed < len(self):
            self._check(found)
        return found


class Checker:
    """Each method refuses with a ValueError that names the `source`, which is a path or "the pickle"."""

    def __init__(self, source: object) -> None:
        self.source = source

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.source} is damaged or was altered: {problem}; restore it or make it again") from None

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            self.refuse(problem)

    @contextmanager
    def parsing(self, what: str, *errors: type[Exception]) -> Iterator[None]:
        """For one call that checks its own input, and rejects it with these errors."""
        try:
            yield
        except errors as error:
            self.refuse(f"its {what} cannot be read ({error})")

    def fields(self, header: Any, forms: Mapping[str, Any]) -> None:
        """`forms` has what `matches` takes, for each field."""
        self.require(isinstance(header, dict), "its header has no fields")
        for name, form in forms.items():
            self.require(matches(header.get(name, ABSENT), form), f"the field {name!r} is missing or invalid")

    def column(self, name: str, column: Any, types: Collection[pa.DataType], length: int | None = None) -> pa.Array:
        """A column of Arrow's, without nulls."""
        self.require(isinstance(column, pa.Array) and column.type in types, f"{name!r} is missing or of a wrong type")
        with self.parsing(f"column {name!r}", pa.ArrowException):
            column.validate(full=True)
        is_whole = length in (None, len(column)) and not column.null_count
        self.require(is_whole, f"{name!r} and the other columns disagree in length")
        return column

    def shape(self, name: str, array: Any, dtype: DTypeLike, shape: Shape) -> tuple[int, ...]:
        """Check an array's type and shape, and return the shape. No value is read, and nothing is inflated."""
        self.require(isinstance(array, np.ndarray | checksum.Mapped | pages.Deflated), f"it has no array {name!r}")
        self.require(array.dtype == dtype, f"{name!r} holds {array.dtype}, not {np.dtype(dtype)}")
        found: tuple[int, ...] = array.shape
        agrees = len(found) == len(shape) and all(size in (None, own) for size, own in zip(shape, found, strict=True))
        self.require(agrees, f"{name!r} has the shape {found}, with which its other parts disagree")
        return found

    def values(self, name: str, array: Any, rule: Rule | None) -> Any:
        """The array, inflated if it was deflated. A large mapped one checks its rows only as they are used."""

        def check(rows: NDArray[Any]) -> None:
            self.require(rule is None or rule(rows), f"{name!r} holds an invalid value")

        if isinstance(array, pages.Deflated):
            require_memory(2 * array.nbytes, f"{name!r} of {self.source}", "use a smaller file")
            with self.parsing(f"array {name!r}", ValueError):
                array = array[:]
        if rule is None:
            return array
        if isinstance(array, checksum.Mapped) and np.prod(array.shape) * array.dtype.itemsize > checksum.BLOCK_BYTES:
            return _CheckedOnUse(array, check)
        check(array[:])
        return array
