"""Saving an object at one byte a number, or in a given number of bytes.

Each row is rounded to multiples of a step of its own. With no limit, the step is the least that keeps its codes within
a byte. Under a limit the steps grow with one number, the coarseness, and the codes are entropy-coded, so that coarser
steps take fewer bits. The coarseness is then sought at which the file just fits.

A word's or a document's vector is compared by cosine, so its step is the coarseness times its root mean square. An
n-gram's or a feature's row is one term of many sums, and adds uses * step**2 / 12 to their squared errors. That total
is least for its bits where steps fall with the root of the uses, and where rows that are worth less than their bits
are dropped. (This is reverse water-filling, from rate-distortion theory.)
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..._base import store
from ..._base.atomic import PathLike
from ..._base.checks import whole_number
from ..._base.destination import Destination
from ..._base.notices import note
from ..neighbours import Storage, blocks, norms
from ..rounded import LARGEST_CODE, Rounded
from . import compact

_FINEST, _COARSEST = 0.0001, 1000.0
_SMALLEST_STEP = np.finfo(np.float32).smallest_subnormal
_LARGEST_STEP = 1.5  # Of a row's root mean square. It leaves under two bits a number, but never a row of zeros.
_SUMMANDS_COARSER = 2.0  # Known words are asked about more than unseen ones, so their rows get the finer steps.
_FEWEST_SUMMANDS = 100
_SLACK = 0.005  # A file that leaves this share of its limit unused is full enough.
_MOST_TRIALS = 16


class Summands(NamedTuple):
    """A matrix whose rows are added up, and may be dropped.

    `uses` gives each row's squared weights, summed over typical sums. Given the rows that are left, `listing` gives the
    parts that say whose they are. `twin` is another matrix with a row for each, which is rounded as `vectors` are.
    """

    what: str
    matrix: str
    uses: Callable[[], Any]
    listing: Callable[[NDArray[np.int64]], dict[str, Any]]
    twin: str | None = None


class Essentials(NamedTuple):
    """All that answers an object's queries. The `vectors` are matrices that keep every row, which `what` describes.

    Names are those of `compact.parts_of`.
    """

    contents: store.Contents
    what: str
    vectors: tuple[str, ...]
    summands: Summands | None = None


class Saveable(Protocol):
    def _contents(self) -> store.Contents: ...

    def _essentials(self) -> Essentials: ...


class _Codes:
    """Some rows of a matrix in units of their steps. They are rounded as they are written, and never all held."""

    dtype = np.dtype(np.int8)

    def __init__(self, matrix: Storage, rows: NDArray[np.int64] | None, steps: NDArray[np.float32]) -> None:
        self._matrix, self._rows, self._steps, self.shape = matrix, rows, steps, (len(steps), matrix.shape[1])

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, part: slice) -> NDArray[np.int8]:
        units = self._matrix[part if self._rows is None else self._rows[part]] / self._steps[part, None]
        return np.asarray(np.rint(units, out=units).clip(-LARGEST_CODE, LARGEST_CODE, out=units), np.int8)


class _Rounder:
    """`spreads` has each row's root mean square."""

    def __init__(self, matrix: Storage) -> None:
        self._matrix, start = matrix, 0
        self._least, self.spreads = np.empty((2, len(matrix)), np.float32)
        for rows in blocks(matrix):
            part, start = slice(start, start + len(rows)), start + len(rows)
            self._least[part] = np.maximum(np.abs(rows).max(axis=1) / LARGEST_CODE, _SMALLEST_STEP)
            self.spreads[part] = norms(rows) / np.sqrt(rows.shape[1])

    def finest(self) -> Rounded:
        return Rounded(_Codes(self._matrix, None, self._least), self._least)

    def with_steps(self, wanted: NDArray[Any], rows: NDArray[np.int64] | None = None) -> Rounded:
        """All the rows or some, with steps as near to the `wanted` ones as they may be."""
        chosen = slice(None) if rows is None else rows
        steps = np.minimum(wanted, _LARGEST_STEP * self.spreads[chosen], dtype=np.float32)
        # Rounded up to four bits of mantissa, the steps themselves take about a byte each.
        bits = np.maximum(steps, self._least[chosen], out=steps).view(np.uint32)
        np.bitwise_and(bits + 0x7FFFF, np.uint32(0xFFF80000), out=bits)
        return Rounded(_Codes(self._matrix, rows, steps), steps)

    def at(self, coarseness: float, rows: NDArray[np.int64] | None = None) -> Rounded:
        return self.with_steps(coarseness * (self.spreads if rows is None else self.spreads[rows]), rows)


class _Shrinker:
    def __init__(self, essentials: Essentials) -> None:
        self._essentials, self._parts, summands = essentials, compact.parts_of(essentials.contents), essentials.summands
        names = [*essentials.vectors, *([summands.matrix, summands.twin] if summands else [])]
        self._rounders = {name: _Rounder(self._parts[name]) for name in names if name}

    def _with(self, changed: dict[str, Any]) -> store.Contents:
        return compact.of_parts(self._essentials.contents.kind, self._essentials.contents.header, self._parts | changed)

    def finest(self) -> store.Contents:
        """Nothing is dropped, and the steps are the least."""
        return self._with({name: rounder.finest() for name, rounder in self._rounders.items()})

    def _thinning(self, summands: Summands) -> Callable[[float], dict[str, Any]]:
        """What becomes of the summands at each coarseness."""
        rounder, dim = self._rounders[summands.matrix], self._parts[summands.matrix].shape[1]
        worth = np.sqrt(summands.uses(), dtype=np.float32) * rounder.spreads
        typical = float(norms(worth)) / math.sqrt(max(len(worth), 1))
        always = np.sort(worth)[-_FEWEST_SUMMANDS:].min(initial=np.inf)

        def at(coarseness: float) -> dict[str, Any]:
            noise = _SUMMANDS_COARSER * coarseness * typical
            # A row must save more error than its codes' bits would elsewhere, and than the nine bytes that list it.
            rows = np.flatnonzero(worth >= min(noise * math.sqrt(1 / 4 + 8 / dim), always))
            steps = rounder.spreads[rows] * (noise / np.maximum(worth[rows], noise / _LARGEST_STEP or 1))
            twin = {summands.twin: self._rounders[summands.twin].at(coarseness, rows)} if summands.twin else {}
            return summands.listing(rows) | twin | {summands.matrix: rounder.with_steps(steps, rows)}

        return at

    def within(self, max_bytes: int, undeflated: int) -> store.Contents:
        """The finest contents that fit when deflated, by bisection. `undeflated` is the size at one byte a number."""
        _, what, vectors, summands = self._essentials
        thinned = self._thinning(summands) if summands else lambda _: {}

        def at(coarseness: float) -> store.Contents:
            return self._with({name: self._rounders[name].at(coarseness) for name in vectors} | thinned(coarseness))

        if (size := compact.packed(at(_COARSEST)).size(deflates=True)) > max_bytes:
            raise ValueError(
                f"max_bytes={max_bytes:,} is too few for {what}: the least possible is {min(size, undeflated):,}; "
                "allow at least that many"
            )
        too_fine, fitting = _FINEST, _COARSEST
        for _ in range(_MOST_TRIALS):
            size = compact.packed(at(middle := math.sqrt(too_fine * fitting))).size(deflates=True)
            too_fine, fitting = (middle, fitting) if size > max_bytes else (too_fine, middle)
            if 1 - _SLACK <= size / max_bytes <= 1:
                break
        return at(fitting)


def _held(matrix: Rounded) -> Rounded:
    return Rounded(np.concatenate(list(blocks(matrix.codes))), matrix.steps)


def rounded(matrix: Storage) -> Rounded:
    return _held(_Rounder(matrix).finest())


def in_memory(owner: Saveable) -> store.Contents:
    """What loading a compact file would give, without the file."""
    parts = compact.parts_of(contents := _Shrinker(owner._essentials()).finest())  # noqa: SLF001
    held = {name: _held(part) for name, part in parts.items() if isinstance(part, Rounded)}
    return compact.of_parts(contents.kind, contents.header, parts | held)


def is_asked(is_compact: object, max_bytes: int | None) -> bool:
    """Whether the arguments of a `save` ask for a compact file."""
    if not isinstance(is_compact, bool | np.bool_):
        raise TypeError(f"compact must be True or False, not {is_compact!r}; for a size, use max_bytes")
    if max_bytes is not None:
        whole_number("max_bytes=", max_bytes, 1)
    return bool(is_compact or max_bytes)


def save(owner: Saveable, path: PathLike, is_compact: bool, max_bytes: int | None) -> None:
    """`is_compact` is what `is_asked` has said."""
    if not is_compact:
        compact.packed(owner._contents()).save(path)  # noqa: SLF001
        return
    path = Destination.of(path)
    essentials = owner._essentials()  # noqa: SLF001
    contents, deflates = (shrinker := _Shrinker(essentials)).finest(), False
    if max_bytes is not None and (size := compact.packed(contents).size()) > max_bytes:
        contents, deflates = shrinker.within(max_bytes, size), True
    compact.packed(contents).save(path, deflates)

    kept, bits = essentials.what, 8.0
    if summands := essentials.summands:
        left, whole = (len(compact.parts_of(each)[summands.matrix]) for each in (contents, essentials.contents))
        kept += f" and {left:,} of {whole:,} {summands.what}"
    if deflates:
        places = [place for name, place in store.unchecked_header(path)["arrays"].items() if name.endswith(".codes")]
        bits = 8 * sum(place["deflated"] for place in places) / max(sum(np.prod(place["shape"]) for place in places), 1)
    note(f"Kept {kept}, at {bits:.2g} bits a number")
