"""Product quantisation, as fastText stores it: each few numbers of a row are one byte, which names a centroid."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, slices
from .._base.linalg import norms
from .._base.locks import cached_property
from .._base.threads import ordered_map

if TYPE_CHECKING:
    from ..kernels.pooling import Codes

CENTROIDS = 256
# For k-means.
_MAX_POINTS = 256 * CENTROIDS
_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Quantised:
    """A matrix whose rows are decoded only as they are used. With `norms`, the codes are of unit vectors.

    Each `width` numbers of a row are one byte c, which stands for centroids[c] in those columns.
    """

    codes: NDArray[np.uint8]
    centroids: Matrix
    width: int
    norms: "Quantised | None" = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.centroids.shape[1]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any, /) -> Matrix:
        columns = np.arange(self.shape[1])
        matrix = np.ascontiguousarray(self.centroids[self.codes[rows][..., columns // self.width], columns])
        return matrix if self.norms is None else matrix * self.norms[rows]

    @cached_property
    def for_kernels(self) -> "Codes":
        from ..kernels.pooling import Codes

        if self.norms is None:
            return Codes(self.codes, self.centroids, self.width, np.empty(0, np.uint8), np.empty(0, np.float32))
        return Codes(self.codes, self.centroids, self.width, self.norms.codes.ravel(), self.norms.centroids.ravel())


def _nearest(points: Matrix, centroids: Matrix) -> NDArray[np.uint8]:
    from ..kernels.fasttext import nearest_centroids

    codes = np.empty(len(points), np.uint8)
    distances = np.empty(CENTROIDS, np.float32)
    nearest_centroids(np.ascontiguousarray(points), centroids.T.copy(), distances, distances.view(np.int32), codes)
    return codes


def _k_means(sample: NDArray[np.int64], points: Matrix) -> tuple[Matrix, NDArray[np.uint8]]:
    """The centroids, and each point's. The first stays at zero, for the rows that were never trained.

    The others start at points drawn by their length, since the few long rows decide most texts.
    """
    generator = np.random.default_rng(0)
    some = np.ascontiguousarray(points[sample])
    chances = norms(some).astype(float) + 1e-30
    centroids = some[generator.choice(len(some), CENTROIDS, len(some) < CENTROIDS, chances / chances.sum())]
    centroids[0] = 0
    for _ in range(_ROUNDS):
        codes = _nearest(some, centroids)
        sizes = np.bincount(codes, minlength=CENTROIDS)
        sums = np.column_stack([np.bincount(codes, column, CENTROIDS) for column in some.T])
        np.divide(sums[1:], sizes[1:, None], out=centroids[1:], where=sizes[1:, None] > 0, casting="same_kind")
    return centroids, _nearest(points, centroids)


def quantise(rows: Matrix, places: Any, width: int, has_norms: bool, threads: int) -> Quantised:
    """Of the matrix rows[places]."""
    own_norms = None
    if has_norms:
        lengths = norms(rows).astype(np.float32)[:, None]
        own_norms = quantise(lengths, places, 1, False, 1)
        rows = np.divide(rows, np.maximum(lengths, 1e-30), dtype=np.float32)
    sample = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MAX_POINTS])
    columns = (rows[:, part] for part in slices(rows.shape[1], width))
    centroids, codes = zip(*ordered_map(partial(_k_means, sample), columns, threads), strict=True)
    return Quantised(np.column_stack(codes)[places], np.hstack(centroids), min(width, rows.shape[1]), own_norms)
