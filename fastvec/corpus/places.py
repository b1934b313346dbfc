"""Where in its source each of a corpus's documents stood."""

import bisect
import io
import json
import zipfile
from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.locks import cached_property
from .._base.schema import ABSENT, Checker, Interval, is_ascending, is_encoding, matches
from ..settings import SPLITS
from ..text.batches import REVISION, Batch, Origin
from ..text.columns import Column
from ..text.formats import FORMATS
from ..text.reading import columns_in

_NUMBER = range(2**48)  # Of a document or a line. Sums of a few of them still fit in 64 bits.
_ORIGIN_FIELDS = {
    "name": (str, None),
    "has_rows": bool,
    "path": (str, None),
    "member": _NUMBER,
    "split": tuple(SPLITS),
    "encoding": (None, is_encoding),
    "skip": _NUMBER,
    "has_line_marks": bool,
    "format": (None, *FORMATS),
    "is_book": bool,
    "revision": range(1, REVISION + 1),
}


def _origin(values: list[Any]) -> Origin:
    """Older files have only the first fields, and no format or "by ending" where nothing was detected."""
    origin = Origin(*values)
    if len(values) == len(Origin._fields):
        return origin
    is_first = origin.format in (None, "by ending")
    return origin._replace(format=None, revision=1) if is_first else origin._replace(revision=2)


def _is_origin(values: Any) -> bool:
    is_row = isinstance(values, list) and len(values) <= len(Origin._fields)
    return is_row and matches(_origin(values)._asdict(), _ORIGIN_FIELDS)


_FIELDS = {
    "column": (str, None, [(str, _NUMBER)]),
    "errors": str,
    "firsts": [_NUMBER],
    "origins": [_is_origin],
    "other_paths": (ABSENT, [str]),
}


def _array_bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    """The data of a member of an .npz. Unlike `np.load`, this inflates nothing, and allocates nothing from a shape."""
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type != zipfile.ZIP_STORED:
        raise InputError(f"{name} is compressed")
    content = archive.read(member)
    return content[10 + int.from_bytes(content[8:10], "little") :]


class Place(NamedTuple):
    document: int  # Among all of the source's documents, empty ones included.
    origin: Origin
    number: int  # Among the documents of its file.
    line: int | None


@dataclass
class Places:
    """Documents mostly follow each other in one file and on consecutive lines, so only the breaks are recorded.

    From document `firsts[k]` on, the origin is `origins[k]`. Document `jumps[k]` starts on `lines[k]`, and those up
    to the next jump take a line each; line 0 means that they have none. `skipped` lists the empty documents.
    `other_paths` are files that were read, though perhaps no document has a place in them.
    """

    column: tuple[Column, ...] = ()
    errors: str = "strict"
    firsts: list[int] = field(default_factory=lambda: [0])
    origins: list[Origin] = field(default_factory=lambda: [Origin()])
    jumps: "array[int]" = field(default_factory=lambda: array("q", [0]))
    lines: "array[int]" = field(default_factory=lambda: array("q", [0]))
    skipped: "array[int]" = field(default_factory=lambda: array("q"))
    other_paths: list[str] = field(default_factory=list)
    _recorded: int = field(default=0, compare=False)

    def paths(self) -> list[str]:
        """Every file that the corpus was made from."""
        return [*self.other_paths, *(origin.path for origin in self.origins if origin.path)]

    def record(self, batch: Batch) -> None:
        """Note where the source's next documents stand."""
        lines = batch.lines
        if batch.origin is not self.origins[-1]:
            self.firsts.append(self._recorded)
            self.origins.append(batch.origin)
            lines = lines if len(lines) else [0]
        if len(lines):
            self.jumps.append(self._recorded)
            self.lines.append(lines[0])
        if len(lines) > 1:
            numbers = np.asarray(lines, np.int64)
            breaks = 1 + np.flatnonzero(np.diff(numbers) != 1)
            self.jumps.frombytes((self._recorded + breaks).tobytes())
            self.lines.frombytes(numbers[breaks].tobytes())
        self._recorded += len(batch.documents) - batch.unfinished

    @cached_property
    def _kept_before_skipped(self) -> NDArray[np.int64]:
        return np.subtract(self.skipped, np.arange(len(self.skipped)), dtype=np.int64)

    def documents(self, kept: NDArray[np.int64] | int) -> NDArray[np.int64]:
        """Documents' numbers in the source, given their numbers among those that the corpus holds."""
        return np.asarray(kept + self._kept_before_skipped.searchsorted(kept, "right"))

    def of(self, kept: int) -> Place:
        """The place of a document, given its number among those that the corpus holds."""
        document = int(self.documents(kept))
        run = bisect.bisect(self.firsts, document) - 1
        jump = bisect.bisect(self.jumps, document) - 1
        origin = self.origins[run]
        number = origin.skip + document - self.firsts[run] if origin.name else document
        line = self.lines[jump] + document - self.jumps[jump] if self.lines[jump] else None
        return Place(document, origin, number, line)

    def citations(self, count: int) -> NDArray[np.int32]:
        """For each of the source's documents: its origin's number, its line or else 0, and its row or else -1."""
        documents = np.arange(count)
        run, jump = (np.searchsorted(starts, documents, "right") - 1 for starts in (self.firsts, self.jumps))
        shifts = [
            (origin.skip - first) * bool(origin.name) for origin, first in zip(self.origins, self.firsts, strict=True)
        ]
        has_rows = np.array([origin.has_rows for origin in self.origins])
        lines = np.array(self.lines)[jump]
        lines = np.where(lines, lines + documents - np.array(self.jumps)[jump], 0)
        rows = np.where(has_rows[run], documents + np.array(shifts)[run], -1)
        return np.column_stack([run, lines, rows]).astype(np.int32)

    def to_bytes(self) -> bytes:
        uncited = sorted(set(self.other_paths) - {origin.path for origin in self.origins})
        text = json.dumps({name: vars(self)[name] for name in _FIELDS} | {"other_paths": uncited})
        numbers = {"jumps": self.jumps, "lines": self.lines, "skipped": self.skipped}
        content = io.BytesIO()
        np.savez(content, json=np.frombuffer(text.encode(), np.uint8), **numbers)  # type: ignore[arg-type]
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, check: Checker) -> Self:
        errors = zipfile.BadZipFile, EOFError, KeyError, OverflowError, RuntimeError, ValueError
        with check.parsing("places", *errors), zipfile.ZipFile(io.BytesIO(content)) as archive:
            fields = json.loads(_array_bytes(archive, "json"))
            numbers = {name: array("q", _array_bytes(archive, name)) for name in ("jumps", "lines", "skipped")}
        check.fields(fields, _FIELDS)
        known: dict[str, Any] = {name: fields[name] for name in _FIELDS if name in fields}
        known["origins"] = list(map(_origin, known["origins"]))
        with check.parsing("places", ValueError):
            known["column"] = columns_in("column", known["column"] or None)
        known.update(numbers)
        places = cls(**known)
        check.require(places._agree(), "its documents' places disagree")
        return places

    def _agree(self) -> bool:
        firsts, jumps, lines, skipped = map(np.asarray, (self.firsts, self.jumps, self.lines, self.skipped))
        if len(firsts) != len(self.origins) or len(jumps) != len(lines) or 0 not in firsts[:1] or 0 not in jumps[:1]:
            return False
        in_range = all(map(Interval(0, _NUMBER.stop), (jumps, lines, skipped)))
        return in_range and all(map(is_ascending, (firsts, jumps, self._kept_before_skipped)))
