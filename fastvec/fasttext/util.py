"""fastText's `util` module. The names are its own."""

from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.checks import InputError, whole_number
from .._base.destination import Destination
from .._base.linalg import principal_axes
from ..text import files
from ..vectors.formats.exporting import write_file
from .FastText import _FastText

__all__ = ["download_model", "find_nearest_neighbor", "reduce_model", "test"]

_MAX_SAMPLED = 100_000


def reduce_model(ft_model: _FastText, target_dim: int) -> _FastText:
    """Project both matrices, in place, on the principal axes of the first input rows."""
    inputs = ft_model.get_input_matrix()
    dim = whole_number("target_dim", target_dim, 1, ft_model.get_dimension())
    _, axes = principal_axes(np.atleast_2d(np.cov(inputs[:_MAX_SAMPLED], rowvar=False)))
    projection = axes[:, :dim].astype(np.float32)
    ft_model.set_matrices(inputs @ projection, ft_model.get_output_matrix() @ projection)
    return ft_model


def find_nearest_neighbor(query: Any, vectors: Any, ban_set: Container[int], cossims: Any = None) -> int:
    """The row of `vectors`, outside `ban_set`, whose product with the query is highest. `cossims` gets all of them."""
    products = np.matmul(vectors, query, out=cossims)
    best = int(products.argmax())
    if best in ban_set:
        products = products.astype(float)
    while best in ban_set:
        products[best] = -np.inf
        best = int(products.argmax())
        if products[best] == -np.inf:
            raise InputError("ban_set has every row of vectors; leave one out of it")
    return best


def test(predictions: Iterable[Sequence[Any]], labels: Iterable[Sequence[Any]], k: int = 1) -> tuple[float, float]:
    """The precision and the recall at `k` of each text's predicted labels."""
    pairs = list(zip(predictions, labels, strict=False))
    right = sum(label in true for predicted, true in pairs for label in predicted)
    return right / (k * len(pairs)), right / sum(len(true) for _, true in pairs)


def download_model(lang_id: str, if_exists: str = "strict", dimension: int | None = None) -> str | None:
    """The name of a published model in the working folder, which is unpacked if need be. Nothing is downloaded."""
    name = f"cc.{lang_id}.300.bin"
    packed = Path(f"{name}.gz")
    is_unpacked = Path(name).is_file()
    if if_exists == "overwrite" or not (is_unpacked or packed.is_file()):
        raise InputError(f"fastvec downloads no models; fetch {packed} from fastText's site into the working folder")
    if if_exists == "strict":
        print(f"{name if is_unpacked else packed} exists; pass if_exists='ignore' to use it")
        return None if is_unpacked else name
    if not is_unpacked:
        for file in files.unpack(packed):
            write_file(Destination(name), file.blocks())
    return name
