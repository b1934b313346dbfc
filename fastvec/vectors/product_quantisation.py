"""Product quantisation, as fastText stores it: each few numbers of a row are one byte, which names a centroid."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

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


class ProductCodes(NamedTuple):
    """Each `width` numbers of a row are one byte, which names one of their own 256 centroids.

    Centroid c of the columns first:stop is centroids[c, first:stop].
    """

    codes: NDArray[np.uint8]
    centroids: NDArray[np.float32]
    width: int

    def decoded(self, rows: Any) -> NDArray[np.float32]:
        columns = np.arange(self.centroids.shape[1])
        return np.ascontiguousarray(self.centroids[self.codes[rows][..., columns // self.width], columns])

    def blocks(self) -> Iterator[bytes]:
        dim = self.centroids.shape[1]
        parts = self.codes.shape[1]
        yield self.codes.tobytes() + struct.pack("<4i", dim, parts, self.width, dim - self.width * (parts - 1))
        yield from (self.centroids[:, columns].tobytes() for columns in slices(dim, self.width))


@dataclass(frozen=True, eq=False)
class Quantised:
    """A matrix whose rows are decoded only as they are used. With `norms`, the `directions` are of unit vectors."""

    directions: ProductCodes
    norms: ProductCodes | None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.directions.centroids.shape[1]

    def __len__(self) -> int:
        return len(self.directions.codes)

    def __getitem__(self, rows: Any, /) -> NDArray[np.float32]:
        matrix = self.directions.decoded(rows)
        return matrix * self.norms.decoded(rows) if self.norms else matrix

    @cached_property
    def for_kernels(self) -> "Codes":
        from ..kernels.pooling import Codes

        if not self.norms:
            return Codes(*self.directions, np.empty(0, np.uint8), np.empty(0, np.float32))
        return Codes(*self.directions, self.norms.codes.ravel(), self.norms.centroids.ravel())

    def blocks(self) -> Iterator[bytes]:
        codes, centroids, _ = self.directions
        yield struct.pack("<2?2qi", True, bool(self.norms), len(codes), centroids.shape[1], codes.size)
        for part in filter(None, (self.directions, self.norms)):
            yield from part.blocks()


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


def _codes(rows: Matrix, width: int, places: Any, threads: int) -> ProductCodes:
    sample = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MAX_POINTS])
    columns = (rows[:, part] for part in slices(rows.shape[1], width))
    centroids, codes = zip(*ordered_map(partial(_k_means, sample), columns, threads), strict=True)
    return ProductCodes(np.column_stack(codes)[places], np.hstack(centroids), min(width, rows.shape[1]))


def quantise(rows: Matrix, places: Any, width: int, has_norms: bool, threads: int) -> Quantised:
    """Of the matrix rows[places]."""
    if not has_norms:
        return Quantised(_codes(rows, width, places, threads), None)
    lengths = norms(rows).astype(np.float32)[:, None]
    return Quantised(
        _codes(np.divide(rows, np.maximum(lengths, 1e-30), dtype=np.float32), width, places, threads),
        _codes(lengths, 1, places, 1),
    )
