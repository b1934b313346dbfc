"""Saving an object at one byte a number, or in a given number of bytes.

Each row is rounded to multiples of a step of its own. With no limit, the step is the least that keeps its codes within
a byte. Under a limit the steps grow with one number, the coarseness, and the codes are entropy-coded, so that coarser
steps take fewer bits. The coarseness is then sought at which the file just fits.

A word's or a document's vector is compared by cosine, so its step is the coarseness times its root mean square. An
n-gram's or a feature's row is one term of many sums, and adds uses * step**2 / 12 to their squared errors. That total
is least for its bits where steps fall with the root of the uses, and where rows that are worth less than their bits
are dropped. (This is reverse water-filling, from rate-distortion theory.)
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..._base import store
from ..._base.atomic import PathLike, check_destination
from ..._base.checks import whole_number
from ..._base.notices import note
from ..neighbours import Storage, blocks, norms
from ..rounded import LARGEST_CODE, Rounded
from . import compact

_FINEST, _COARSEST = 0.0001, 1000
_LARGEST_STEP = 1.5  # Of a row's root mean square. It leaves under two bits a number, but never a row of zeros.
_SUMMANDS_COARSER = 2.0  # Known words are asked about more than unseen ones, so their rows get the finer steps.
_FEWEST_SUMMANDS = 100
_SLACK = 0.005  # A file that leaves this share of its limit unused is full enough.


class Summands(NamedTuple):
    """A matrix whose rows are added up, and may be dropped.

    `uses` gives each row's squared weights, summed over typical sums. Given the rows that are left, `listing` gives the
    parts that say whose they are.
    """

    what: str
    matrix: str
    uses: Callable[[], NDArray[Any]]
    listing: Callable[[NDArray[np.int64]], dict[str, Any]]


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
    def __init__(self, matrix: Storage) -> None:
        sizes = [(np.abs(rows).max(axis=1), norms(rows) / np.sqrt(rows.shape[1])) for rows in blocks(matrix)]
        peaks, self.spreads = (np.concatenate(parts, dtype=np.float32) for parts in zip(*sizes, strict=True))
        self._matrix, self._least = matrix, np.maximum(peaks / LARGEST_CODE, np.finfo(np.float32).smallest_subnormal)

    def rounded(self, wanted: NDArray[Any] | None = None, rows: NDArray[np.int64] | None = None) -> Rounded:
        steps = self._least
        if wanted is not None:
            steps = np.maximum(np.minimum(wanted, _LARGEST_STEP * self.spreads), steps).astype(np.float32)
            # Rounded up to four bits of mantissa, the steps themselves take about a byte each.
            steps = ((steps.view(np.uint32) + 0x7FFFF) & 0xFFF80000).view(np.float32)
        steps = steps if rows is None else steps[rows]
        return Rounded(_Codes(self._matrix, rows, steps), steps)


class _Shrinker:
    def __init__(self, essentials: Essentials) -> None:
        self._essentials, self._parts, summands = essentials, compact.parts_of(essentials.contents), essentials.summands
        names = [*essentials.vectors, *([summands.matrix] if summands else [])]
        self._rounders = {name: _Rounder(self._parts[name]) for name in names}
        self._weights: NDArray[np.float64] | None = None

    def _summands(self, summands: Summands, coarseness: float) -> dict[str, Any]:
        if self._weights is None:
            self._weights = np.sqrt(np.maximum(summands.uses(), 1e-9), dtype=np.float64)
        rounder, dim = self._rounders[summands.matrix], self._parts[summands.matrix].shape[1]
        worth = self._weights * rounder.spreads
        step = _SUMMANDS_COARSER * coarseness * np.sqrt(np.sum(worth**2) / max(len(worth), 1))
        # A row must save more error than its codes' bits would elsewhere, and than the nine bytes that list it.
        least = min(step * np.sqrt(1 / 4 + 8 / dim), np.sort(worth)[-_FEWEST_SUMMANDS:].min(initial=np.inf))
        rows = np.flatnonzero(worth >= least)
        return summands.listing(rows) | {summands.matrix: rounder.rounded(step / self._weights, rows)}

    def at(self, coarseness: float | None) -> store.Contents:
        """With None, nothing is dropped and the steps are the least."""
        contents, _, vectors, summands = self._essentials
        if coarseness is None:
            changed = {name: rounder.rounded() for name, rounder in self._rounders.items()}
        else:
            changed = {name: (own := self._rounders[name]).rounded(coarseness * own.spreads) for name in vectors}
            changed |= self._summands(summands, coarseness) if summands else {}
        return compact.of_parts(contents.kind, contents.header, self._parts | changed)

    def within(self, max_bytes: int, undeflated: int) -> store.Contents:
        """The finest contents that fit when deflated. `undeflated` is the size at one byte a number."""
        from scipy.optimize import brentq

        sizes: dict[float, int] = {}

        def excess(power: float) -> float:
            if power not in sizes:
                sizes[power] = compact.packed(self.at(float(np.exp(power)))).size(deflates=True)
            return 0 if 1 - _SLACK <= (share := sizes[power] / max_bytes) <= 1 else float(np.log(share))

        finest, coarsest = np.log([_FINEST, _COARSEST]).tolist()
        if excess(coarsest) > 0:
            raise ValueError(
                f"max_bytes={max_bytes:,} is too few for {self._essentials.what}: the least possible is "
                f"{min(sizes[coarsest], undeflated):,}; allow at least that many"
            )
        if excess(finest) > 0:
            brentq(excess, finest, coarsest, xtol=0.001)
        return self.at(float(np.exp(min(power for power, size in sizes.items() if size <= max_bytes))))


def in_memory(owner: Saveable) -> store.Contents:
    """What loading a compact file would give, without the file."""
    parts = compact.parts_of(contents := _Shrinker(owner._essentials()).at(None))  # noqa: SLF001
    for part in parts.values():
        if isinstance(part, Rounded):
            part.codes = np.concatenate(list(blocks(part.codes)))
    return contents


def is_asked(is_compact: object, max_bytes: int | None) -> bool:
    """Whether the arguments of a `save` ask for a compact file."""
    if not isinstance(is_compact, bool | np.bool_):
        raise TypeError(f"compact must be True or False, not {is_compact!r}; for a size, use max_bytes")
    if max_bytes is not None:
        whole_number("max_bytes", max_bytes, 1)
    return bool(is_compact or max_bytes)


def save(owner: Saveable, path: PathLike, is_compact: bool, max_bytes: int | None) -> None:
    if not is_asked(is_compact, max_bytes):
        compact.packed(owner._contents()).save(path)  # noqa: SLF001
        return
    check_destination(path)
    essentials = owner._essentials()  # noqa: SLF001
    contents, deflates = (shrinker := _Shrinker(essentials)).at(None), False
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
