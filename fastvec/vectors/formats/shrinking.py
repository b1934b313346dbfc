"""Saving an object at one byte a number, or in a given number of bytes.

Each row is quantised at a scale of its own. With no limit, that is the least which keeps its codes within a byte. Under
a limit the scales grow with one number, the coarseness, and the codes are entropy-coded, so that larger scales take
fewer bits. The coarseness is then sought at which the file just fits.

A word's or a document's vector is compared by cosine, so its scale is the coarseness times its root mean square. An
n-gram's or a feature's row is one term of many sums. If w is the sum of its squared weights in them, it adds
w * scale**2 / 12 to their squared errors. That total is least for its bits where scales fall with the root of w, and
where rows that are worth less than their bits are pruned. (This is reverse water-filling, from rate-distortion theory.)
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base import store
from ..._base.checks import InputError, InputTypeError, PathLike, whole_number
from ..._base.destination import Destination
from ..._base.linalg import norms
from ..._base.notices import note
from ..rounded import LARGEST_SCALE, Int8Matrix, Quantiser
from . import compact

_FINEST, _COARSEST = 0.0001, 1000.0
_PRUNABLE_COARSER = 2.0  # Known words are asked about more than unseen ones, so their rows get the finer scales.
_FEWEST_PRUNABLE = 100
_SLACK = 0.005  # A file that leaves this share of its limit unused is full enough.
_MOST_TRIALS = 16


class PrunableRows(NamedTuple):
    """A matrix whose rows are added up, and may be dropped.

    `squared_weights` sums each row's over typical sums. Given the rows that are left, `listing` gives the parts that
    say whose they are. `twin` is another matrix with a row for each, which is quantised as `vectors` are.
    """

    what: str
    matrix: str
    squared_weights: Callable[[], Any]
    listing: Callable[[NDArray[np.int64]], dict[str, Any]]
    twin: str | None = None


class InferenceState(NamedTuple):
    """All that answers an object's queries. The `vectors` are matrices that keep every row, which `what` describes.

    Names are those of `compact.parts_of`.
    """

    contents: store.Contents
    what: str
    vectors: tuple[str, ...]
    prunable: PrunableRows | None = None


class _Shrinker:
    def __init__(self, state: InferenceState) -> None:
        self._state, self._parts, prunable = state, compact.parts_of(state.contents), state.prunable
        names = [*state.vectors, *([prunable.matrix, prunable.twin] if prunable else [])]
        self._quantisers = {name: Quantiser(self._parts[name]) for name in names if name}

    def _with(self, changed: dict[str, Any]) -> store.Contents:
        return compact.of_parts(self._state.contents.kind, self._state.contents.header, self._parts | changed)

    def finest(self) -> store.Contents:
        """Nothing is dropped, and the scales are the least."""
        return self._with({name: quantiser.finest() for name, quantiser in self._quantisers.items()})

    def _pruning(self, prunable: PrunableRows) -> Callable[[float], dict[str, Any]]:
        """What becomes of the prunable rows at each coarseness."""
        quantiser, dim = self._quantisers[prunable.matrix], self._parts[prunable.matrix].shape[1]
        worth = np.sqrt(prunable.squared_weights(), dtype=np.float32) * quantiser.rms
        typical = float(norms(worth)) / math.sqrt(max(len(worth), 1))
        always = np.sort(worth)[-_FEWEST_PRUNABLE:].min(initial=np.inf)

        def at(coarseness: float) -> dict[str, Any]:
            noise = _PRUNABLE_COARSER * coarseness * typical
            # A row must save more error than its codes' bits would elsewhere, and than the nine bytes that list it.
            rows = np.flatnonzero(worth >= min(noise * math.sqrt(1 / 4 + 8 / dim), always))
            scales = quantiser.rms[rows] * (noise / np.maximum(worth[rows], noise / LARGEST_SCALE or 1))
            twin = {prunable.twin: self._quantisers[prunable.twin].at(coarseness, rows)} if prunable.twin else {}
            return prunable.listing(rows) | twin | {prunable.matrix: quantiser.with_scales(scales, rows)}

        return at

    def within(self, max_bytes: int, undeflated: int) -> store.Contents:
        """The finest contents that fit when deflated, by bisection. `undeflated` is the size at one byte a number."""
        _, what, vectors, prunable = self._state
        pruned = self._pruning(prunable) if prunable else lambda _: {}

        def at(coarseness: float) -> store.Contents:
            return self._with({name: self._quantisers[name].at(coarseness) for name in vectors} | pruned(coarseness))

        if (size := compact.packed(at(_COARSEST)).size(deflates=True)) > max_bytes:
            raise InputError(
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


def in_memory(state: InferenceState) -> store.Contents:
    """What loading a compact file would give, without the file."""
    contents = _Shrinker(state).finest()
    parts = compact.parts_of(contents)
    held = {name: part.in_memory() for name, part in parts.items() if isinstance(part, Int8Matrix)}
    return compact.of_parts(contents.kind, contents.header, parts | held)


def is_asked(is_compact: object, max_bytes: int | None) -> bool:
    """Whether the arguments of a `save` ask for a compact file."""
    if not isinstance(is_compact, bool | np.bool_):
        raise InputTypeError(f"compact must be True or False, not {is_compact!r}; for a size, use max_bytes")
    if max_bytes is not None:
        whole_number("max_bytes=", max_bytes, 1)
    return bool(is_compact or max_bytes)


def save(state: InferenceState, path: PathLike, max_bytes: int | None) -> None:
    path = Destination.of(path)
    shrinker = _Shrinker(state)
    contents = shrinker.finest()
    deflates = False
    if max_bytes is not None and (size := compact.packed(contents).size()) > max_bytes:
        contents, deflates = shrinker.within(max_bytes, size), True
    compact.packed(contents).save(path, deflates)

    kept, bits = state.what, 8.0
    if prunable := state.prunable:
        left, whole = (len(compact.parts_of(each)[prunable.matrix]) for each in (contents, state.contents))
        kept += f" and {left:,} of {whole:,} {prunable.what}"
    if deflates:
        places = [place for name, place in store.unchecked_header(path)["arrays"].items() if name.endswith(".codes")]
        bits = 8 * sum(place["deflated"] for place in places) / max(sum(np.prod(place["shape"]) for place in places), 1)
    note(f"Kept {kept}, at {bits:.2g} bits a number")
