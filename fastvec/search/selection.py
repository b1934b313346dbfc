"""The documents that a caller names: by their numbers, by their ids, or with a bool for each."""

import os
import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError
from .._base.notices import warn
from ..text.names import as_id
from .segments import Segments


def _is_pandas(value: Any) -> bool:
    return type(value).__module__.startswith("pandas")


def has_row_labels(source: Any, first: int = 0) -> bool | None:
    """Whether its pandas labels are not the documents' numbers, which count on from `first`. None if it cannot tell."""
    if _is_pandas(source) and hasattr(source, "index"):
        return not np.array_equal(source.index, np.arange(first, first + len(source)))
    return False if isinstance(source, str | os.PathLike) else None


def _refuse_row_labels(name: str, documents: Any, segments: Segments) -> None:
    """pandas would match them with the source's labels, of which an index keeps none."""
    is_mask = getattr(documents, "dtype", None) == bool  # noqa: E721
    if type(documents).__name__.endswith("Index"):
        mistake = f"{name} has a frame's row labels, which do not name the documents"
        is_shuffled = segments.has_row_labels is None and not documents.is_monotonic_increasing
        if segments.has_ids and documents.name is None:
            raise InputError(f"{mistake}; pass the column of ids")
        if not segments.has_ids and (segments.has_row_labels or is_shuffled):
            raise InputError(f"{mistake}; pass their positions, as frame.index.get_indexer(labels) gives them")
    elif is_mask and segments.has_row_labels not in (None, has_row_labels(documents)):
        raise InputError(
            f"{name} has other row labels than the frame that was indexed; make it from that frame, in the same order"
        )


def _numbers_of_ids(name: str, ids: list[Any], segments: Segments) -> NDArray[np.int64]:
    spelled = (as_id(own.as_py() if isinstance(own, pa.Scalar) else own) for own in ids)
    numbers = segments.numbers_of(["" if own is None else str(own) for own in spelled])
    unknown = np.flatnonzero(numbers < 0)
    if len(unknown) and (name != "among" or len(unknown) == len(ids)):
        raise InputError(f"no document has the id {ids[unknown[0]]!r}; this index has ids, so {name} takes those")
    if len(unknown):
        warn(f"among has {len(unknown):,} ids that no document has, such as {ids[unknown[0]]!r}")
    return numbers[numbers >= 0]


def selected(name: str, documents: Any, segments: Segments) -> NDArray[np.int64]:
    """The numbers of the documents that the method or the option `name` was given. If there are ids, it takes those."""
    size = segments.size
    uses_ids = segments.has_ids
    if isinstance(documents, str | bytes) or not isinstance(documents, Iterable):
        raise InputTypeError(f"{name} takes a list of documents' {'ids' if uses_ids else 'numbers'}, not {documents!r}")
    if _is_pandas(documents):
        _refuse_row_labels(name, documents, segments)
    given: Any = documents if hasattr(documents, "__array__") else list(documents)
    numbers = np.asarray(given)
    if numbers.dtype == bool and numbers.shape == (size,) and name != "similar":
        return np.flatnonzero(numbers & ~segments.is_removed)
    if uses_ids and numbers.dtype != bool and numbers.ndim == 1:
        return _numbers_of_ids(name, given if isinstance(given, list) else numbers.tolist(), segments)
    if numbers.ndim != 1 or (len(numbers) and numbers.dtype.kind not in "iu"):
        what = "ids" if uses_ids else f"numbers, from 0 to {size - 1:,}"
        raise InputTypeError(f"{name} takes documents' {what}, in a list; not {reprlib.repr(numbers.tolist())}")
    for number in numbers[(numbers < 0) | (numbers >= size)][:1]:
        raise InputError(f"there is no document {number}; they are numbered from 0 to {size - 1:,}")
    numbers = numbers.astype(np.int64)
    for number in () if name == "among" else numbers[segments.is_removed[numbers]][:1]:
        raise InputError(f"there is no document {number}: it has been removed")
    return numbers
