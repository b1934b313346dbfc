"""The compact file, which holds what another kind of file would, with each rounded matrix as codes and scales."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from ..._base import store
from ..._base.checks import InputError, PathLike
from ..._base.schema import Checker
from ...text.tokenizer import Tokenize
from ..rounded import Int8Matrix

COMPACT_FILE = store.Kind("compact", fields={"holds": {"kind": str}, "rounded": [str]})
_TABLE = "table."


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
    arrays = {}
    for name, matrix in rounded.items():
        arrays[f"{name}.codes"] = matrix.codes
        arrays[f"{name}.steps"] = matrix.scales
    header = {"holds": contents.kind.stamped(contents.header), "rounded": list(rounded)}
    return store.Contents(COMPACT_FILE, header, plain.table, {**plain.arrays, **arrays})


def unpacked(contents: store.Contents, kinds: tuple[store.Kind, ...], source: object) -> store.Contents:
    """The reverse of `packed`, for an object of one of these kinds. `source` is what an error calls its owner."""
    if contents.kind is not COMPACT_FILE:
        return contents
    header, parts = contents.header["holds"], parts_of(contents)
    if not (kind := next((kind for kind in kinds if kind.name == header["kind"]), None)):
        raise store.wrong_kind(source, header["kind"], kinds[0])
    check = Checker(source)
    for name in contents.header["rounded"]:
        codes = parts.pop(f"{name}.codes", None)
        scales = parts.pop(f"{name}.steps", None)
        rows, _ = check.shape(f"{name}.codes", codes, np.int8, (None, None))
        check.shape(f"{name}.steps", scales, np.float32, (rows,))
        parts[name] = Int8Matrix(codes, scales)
    return of_parts(kind, kind.checked(header, source), parts)


def kind_held(path: PathLike) -> str | None:
    """As `store.kind_of`, but for a compact file the kind that it holds."""
    if (kind := store.kind_of(path)) != COMPACT_FILE.name:
        return kind
    return str(store.Stored(path, COMPACT_FILE, lazily=True).header["holds"]["kind"])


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
        return from_contents(contents, None, path, **({} if limit is None else {"is_cut": True}))

    def pickled(owner: Any) -> tuple[Any, ...]:
        contents, function = contents_of(owner)
        return *packed(contents).pickled(), function

    def unpickled(header: Any, table: Any, arrays: Any, function: Tokenize | None) -> Any:
        contents = store.Contents.unpickled([kind, COMPACT_FILE], header, table, arrays)
        return from_contents(unpacked(contents, (kind,), "the pickle"), function, "the pickle")

    return store.Storable(kind, cls, open_file, describe, pickled, unpickled)


def refuse_training() -> NoReturn:
    raise InputError(
        "init is compact, which keeps only what answers queries, so it cannot be trained further; "
        "start from the model from before it was made compact, as a plain save keeps it"
    )
