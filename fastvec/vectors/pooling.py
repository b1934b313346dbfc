"""One vector for each bag of rows, such as a document's words, a word's n-grams or a text's features."""

from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .int8 import Int8Matrix
from .neighbours import Storage
from .product_quantisation import Quantised

if TYPE_CHECKING:
    from ..kernels.features import Bags

_FEW_BAGS = 1 << 10  # NumPy pools these sooner than Numba loads, so that a few queries never wait for it.


def pool(
    matrix: Storage, rows: NDArray[Any], lengths: Any, how: str, by_numpy: bool | None = None
) -> NDArray[np.float32]:
    """The "sum", "mean" or "max" of each bag. Bag k has the next lengths[k] of `rows`, where -1 stands for no row.

    An empty bag gives zeros.
    """
    pooled = np.zeros((len(lengths), matrix.shape[1]), np.float32)
    # A word's n-grams are summed as fastText sums them, but a document may be too long for float32.
    precision = np.float64 if how == "mean" else np.float32
    if len(lengths) < _FEW_BAGS if by_numpy is None else by_numpy:
        for bag, (start, stop) in enumerate(pairwise(accumulate(lengths, initial=0))):
            own = rows[start:stop]
            vectors = matrix[own[own >= 0]]
            if len(vectors):
                total = vectors.max(axis=0) if how == "max" else np.add.reduce(vectors, 0, precision)
                pooled[bag] = total / len(vectors) if how == "mean" else total
        return pooled

    from ..kernels import pooling

    if not isinstance(matrix, np.ndarray):  # Only the rows in use are decoded, or read from the file.
        distinct, places = np.unique(rows[rows >= 0], return_inverse=True)
        matrix = matrix[distinct]
        rows = rows.copy()
        rows[rows >= 0] = places
    if how == "max":
        pooling.maxima(matrix, rows, lengths, pooled)
    else:
        pooling.add_up(matrix, rows, lengths, how == "mean", np.empty(matrix.shape[1], precision), pooled)
    return pooled


def hidden_vectors(matrix: Storage | Quantised, bags: "Bags", width: int | None = None) -> NDArray[np.float32]:
    """Each bag's weighted sum of rows, padded to `width`, and in a last column its coverage.

    The coverage is the sum of its weights' squares. For TF-IDF weights, it is 1 if every feature of the text is known.
    """
    from ..kernels.pooling import NO_SCALES, add_weighted, add_weighted_codes

    hidden = np.empty((len(bags.ends) - 1, (width or matrix.shape[1]) + 1), np.float32)
    if isinstance(matrix, Quantised):
        add_weighted_codes(matrix.for_kernels, bags, hidden)
    elif isinstance(matrix, Int8Matrix):
        add_weighted(matrix.codes[:], matrix.scales, bags, hidden)
    else:
        add_weighted(matrix[:], NO_SCALES, bags, hidden)
    return hidden
