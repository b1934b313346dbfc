"""The compact file, which holds what another kind of file would, with each quantised matrix as codes and scales.

Each row is quantised at a scale of its own. With no limit, that is the least which keeps its codes within a byte. Under
a limit the scales grow with one number, the coarseness, and the codes are entropy-coded, so that larger scales take
fewer bits. The coarseness is then sought at which the file just fits.

A word's or a document's vector is compared by cosine, so its scale is the coarseness times its root mean square. An
n-gram's or a feature's row is one term of many sums. If w is the sum of its squared weights in them, it adds
w * scale**2 / 12 to their squared errors. That total is least for its bits where scales fall with the root of w, and
where rows that are worth less than their bits are pruned. (This is reverse water-filling, from rate-distortion theory.)
"""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base import store
from ..._base.checks import InputError, InputTypeError, PathLike, whole_number
from ..._base.destination import Destination
from ..._base.linalg import norms
from ..._base.notices import note
from ..._base.schema import Checker
from ...text.tokenizer import Tokenize
from ..int8 import LARGEST_SCALE, Int8Matrix, Quantiser

_FINEST = 0.0001
_COARSEST = 1000.0
_PRUNABLE_COARSER = 2.0  # Known words are asked about more than unseen ones, so their rows get the finer scales.
_MIN_PRUNABLE = 100
_SLACK = 0.005  # A file that leaves this share of its limit unused is full enough.
_MAX_TRIALS = 16
COMPACT_FILE = store.Kind("compact", fields={"holds": {"kind": str}, "rounded": [str]})
_TABLE = "table."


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

    Names are those of `parts_of`.
    """

    contents: store.Contents
    what: str
    vectors: tuple[str, ...]
    prunable: PrunableRows | None = None

    def matrices(self) -> dict[str, Any]:
        """Those that are to be quantised."""
        names = [*self.vectors, *([self.prunable.matrix, self.prunable.twin] if self.prunable else [])]
        return {name: parts_of(self.contents)[name] for name in names if name}

    def changed(self, parts: dict[str, Any]) -> store.Contents:
        return of_parts(self.contents.kind, self.contents.header, parts_of(self.contents) | parts)


def _pruning(prunable: PrunableRows, quantisers: dict[str, Quantiser]) -> Callable[[float], dict[str, Any]]:
    """What becomes of the prunable rows at each coarseness."""
    quantiser = quantisers[prunable.matrix]
    worth = np.sqrt(prunable.squared_weights(), dtype=np.float32) * quantiser.rms
    typical = float(norms(worth)) / math.sqrt(max(len(worth), 1))
    always = np.sort(worth)[-_MIN_PRUNABLE:].min(initial=np.inf)

    def at(coarseness: float) -> dict[str, Any]:
        noise = _PRUNABLE_COARSER * coarseness * typical
        # A row must save more error than its codes' bits would elsewhere, and than the nine bytes that list it.
        rows = np.flatnonzero(worth >= min(noise * math.sqrt(1 / 4 + 8 / quantiser.matrix.shape[1]), always))
        scales = quantiser.rms[rows] * (noise / np.maximum(worth[rows], noise / LARGEST_SCALE or 1))
        twin = {prunable.twin: quantisers[prunable.twin].at(coarseness, rows)} if prunable.twin else {}
        return prunable.listing(rows) | twin | {prunable.matrix: quantiser.with_scales(scales, rows)}

    return at


def _within(state: InferenceState, quantisers: dict[str, Quantiser], max_bytes: int, undeflated: int) -> store.Contents:
    """The finest contents that fit when deflated, by bisection. `undeflated` is the size at one byte a number."""
    pruned = _pruning(state.prunable, quantisers) if state.prunable else lambda _: {}

    def at(coarseness: float) -> store.Contents:
        return state.changed({name: quantisers[name].at(coarseness) for name in state.vectors} | pruned(coarseness))

    size = packed(at(_COARSEST)).size(deflates=True)
    if size > max_bytes:
        raise InputError(
            f"max_bytes={max_bytes:,} is too few for {state.what}: the least possible is {min(size, undeflated):,}; "
            "allow at least that many"
        )
    too_fine = _FINEST
    fitting = _COARSEST
    for _ in range(_MAX_TRIALS):
        middle = math.sqrt(too_fine * fitting)
        size = packed(at(middle)).size(deflates=True)
        too_fine, fitting = (middle, fitting) if size > max_bytes else (too_fine, middle)
        if 1 - _SLACK <= size / max_bytes <= 1:
            break
    return at(fitting)


def is_asked(is_compact: object, max_bytes: int | None) -> bool:
    """Whether the arguments of a `save` ask for a compact file."""
    if not isinstance(is_compact, bool | np.bool_):
        raise InputTypeError(f"compact must be True or False, not {is_compact!r}; for a size, use max_bytes")
    if max_bytes is not None:
        whole_number("max_bytes=", max_bytes, 1)
    return bool(is_compact or max_bytes)


def save(state: InferenceState, path: PathLike, max_bytes: int | None) -> None:
    path = Destination.of(path)
    quantisers = {name: Quantiser(matrix) for name, matrix in state.matrices().items()}
    contents = state.changed({name: quantiser.finest() for name, quantiser in quantisers.items()})
    deflates = False
    if max_bytes is not None and (size := packed(contents).size()) > max_bytes:
        contents = _within(state, quantisers, max_bytes, size)
        deflates = True
    packed(contents).save(path, deflates)

    kept = state.what
    bits = 8.0
    prunable = state.prunable
    if prunable:
        left, whole = (len(parts_of(each)[prunable.matrix]) for each in (contents, state.contents))
        kept += f" and {left:,} of {whole:,} {prunable.what}"
    if deflates:
        places = [place for name, place in store.unchecked_header(path)["arrays"].items() if name.endswith(".codes")]
        bits = 8 * sum(place["deflated"] for place in places) / max(sum(np.prod(place["shape"]) for place in places), 1)
    note(f"Kept {kept}, at {bits:.2g} bits a number")


def parts_of(contents: store.Contents) -> dict[str, Any]:
    """The columns and the arrays in one dict, where a column's name begins with "table."."""
    return {_TABLE + name: column for name, column in contents.table.items()} | dict(contents.arrays)


def of_parts(kind: store.Kind, header: store.Header, parts: Mapping[str, Any]) -> store.Contents:
    table = {name.removeprefix(_TABLE): part for name, part in parts.items() if name.startswith(_TABLE)}
    return store.Contents(kind, header, table, {name: parts[name] for name in parts if not name.startswith(_TABLE)})


def packed(contents: store.Contents) -> store.Contents:
    """What a file or a pickle holds of an object. It is compact if any of the object's matrices is."""
    parts = parts_of(contents)
    rounded = {name: part for name, part in parts.items() if isinstance(part, Int8Matrix)}
    exact = {
        name: part if isinstance(part, pa.Array) else part[:] for name, part in parts.items() if name not in rounded
    }
    plain = of_parts(contents.kind, contents.header, exact)
    if not rounded:
        return plain
    arrays = dict(plain.arrays)
    for name, matrix in rounded.items():
        arrays[f"{name}.codes"] = matrix.codes
        arrays[f"{name}.steps"] = matrix.scales
    header = {"holds": contents.kind.stamped(contents.header), "rounded": list(rounded)}
    return store.Contents(COMPACT_FILE, header, plain.table, arrays)


def unpacked(contents: store.Contents, kinds: tuple[store.Kind, ...], source: object) -> store.Contents:
    """The reverse of `packed`, for an object of one of these kinds. `source` is what an error calls its owner."""
    if contents.kind is not COMPACT_FILE:
        return contents
    header = contents.header["holds"]
    parts = parts_of(contents)
    kind = next((kind for kind in kinds if kind.name == header["kind"]), None)
    if not kind:
        raise store.wrong_kind(source, header["kind"], kinds[0])
    check = Checker(source)
    for name in contents.header["rounded"]:
        codes = parts.pop(f"{name}.codes", None)
        scales = parts.pop(f"{name}.steps", None)
        rows, _ = check.shape(f"{name}.codes", codes, np.int8, (None, None))
        check.shape(f"{name}.steps", scales, np.float32, (rows,))
        parts[name] = Int8Matrix(codes, scales)
    return of_parts(kind, kind.checked(header, source), parts)


def read(path: Path, kinds: tuple[store.Kind, ...], limit: int | None, mapped: bool) -> store.Contents:
    """A file of one of these kinds, compact or not. Only the parts that are used are read."""
    stored = store.Stored(path, *kinds, COMPACT_FILE, lazily=mapped or limit is not None)
    return unpacked(stored.read(limit, mapped), kinds, path)


def storable(
    kind: store.Kind,
    cls: type,
    contents_of: Callable[[Any], tuple[store.Contents, Tokenize | None]],
    from_contents: Callable[..., Any],
    describe: Callable[[Any], dict[str, Any]],
) -> store.Storable:
    """For a kind that fits in memory and may be compact. Its object pickles as what its file would hold.

    Beside those contents go the user's tokenising function, of which a file has only the name, and the source's name.
    """

    def open_file(path: Path, limit: int | None, mapped: bool) -> Any:
        contents = read(path, (kind,), limit, mapped)
        return from_contents(contents, None, path, **({} if limit is None else {"is_limited": True}))

    def pickled(owner: Any) -> tuple[Any, ...]:
        contents, own_tokenizer = contents_of(owner)
        return *packed(contents).pickled(), own_tokenizer

    def unpickled(header: Any, table: Any, arrays: Any, own_tokenizer: Tokenize | None) -> Any:
        contents = store.Contents.unpickled([kind, COMPACT_FILE], header, table, arrays)
        return from_contents(unpacked(contents, (kind,), "the pickle"), own_tokenizer, "the pickle")

    return store.Storable(kind, cls, open_file, describe, pickled, unpickled)


def refuse_training() -> NoReturn:
    raise InputError(
        "init is compact, which keeps only what answers queries, so it cannot be trained further; "
        "start from the model from before it was made compact, as a plain save keeps it"
    )
