"""Every word's place in a plane, by PCA and by clusters. Several sets of vectors share one plane.

The cluster map keeps like words together in a fraction of the time that t-SNE takes on all of them. Words are grouped
by k-means, t-SNE lays out the centres, and each word is moved from its own centre towards the nearby ones that it
resembles.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.linalg import principal_axes, procrustes, unit
from ..corpus.vocabulary import vocabulary_of
from ..vectors import Vectors
from .words import PageWords

_CENTRES = 400  # More keep more neighbours together, and t-SNE's time grows with the square.
_NEARBY = 12  # This is t-SNE's perplexity, and how many centres may pull at a word.
_MEANS_ROUNDS, _TSNE_ROUNDS = 5, 300


def _k_means(rows: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
    from scipy.sparse import csr_array

    centres = rows[random.permutation(len(rows))[:_CENTRES]]
    for _ in range(_MEANS_ROUNDS):
        members = (rows @ centres.T).argmax(axis=1), np.arange(len(rows))
        sums = csr_array((np.ones(len(rows), np.float32), members)) @ rows
        centres = unit(sums[np.unique(members[0])])
    return centres


def _affinities(centres: NDArray[np.float32]) -> NDArray[np.float32]:
    """t-SNE's p, with each centre's sharpness found by bisection so that it has `_NEARBY` neighbours in effect."""
    gaps = 1 - centres @ centres.T + 9 * np.eye(len(centres), dtype=np.float32)  # None is its own neighbour.
    gaps -= gaps.min(axis=1, keepdims=True)
    sharpness, entropy = np.full((len(gaps), 1), 16, np.float32), np.log(min(_NEARBY, len(gaps) / 3))
    for step in 0.5 ** np.arange(-2, 8):
        shares = np.exp(-np.minimum(sharpness * gaps, 50))
        shares /= shares.sum(axis=1, keepdims=True)
        sharpness *= 2 ** (step * np.sign(-np.sum(shares * np.log(shares), axis=1, keepdims=True) - entropy))
    return np.asarray((shares + shares.T) / (2 * len(gaps)))


def _squared_distances(points: NDArray[Any]) -> NDArray[Any]:
    x, y = points.T
    return np.asarray((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)


def _tsne(centres: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
    """Van der Maaten and Hinton (2008), with attraction exaggerated for the first third of the rounds."""
    affinities = _affinities(centres)
    points = random.normal(0, 0.01, (len(centres), 2)).astype(np.float32)
    velocity = np.zeros_like(points)
    for turn in range(_TSNE_ROUNDS):
        closeness = 1 / (1 + _squared_distances(points))
        pull = (affinities * (4 if turn < _TSNE_ROUNDS / 3 else 1) - closeness / closeness.sum()) * closeness
        velocity = 0.8 * velocity + len(points) / 4 * (pull @ points - pull.sum(axis=1, keepdims=True) * points)
        points += velocity
    return points


class _ClusterMap:
    """Fitted to unit rows, and then able to place any others of the same space."""

    def __init__(self, rows: NDArray[np.float32]) -> None:
        random = np.random.default_rng(0)
        self._centres = _k_means(rows, random)
        self._points = _tsne(self._centres, random)
        squares = _squared_distances(self._points)
        self._nearby = np.argsort(squares)[:, 1 : _NEARBY + 1]
        self._room = np.sqrt(np.sort(squares)[:, min(4, len(squares) - 1)]) / 2

    def place(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        cosines = rows @ self._centres.T
        homes = cosines.argmax(axis=1)
        points = self._points[homes]
        for home in np.unique(homes):
            members, nearby = np.flatnonzero(homes == home), self._nearby[home]
            leanings = cosines[np.ix_(members, nearby)] @ unit(self._points[nearby] - self._points[home])
            leanings -= leanings.mean(axis=0)
            # Whitened, so that a group fills a disc and not a streak.
            left, spreads, right = np.linalg.svd(leanings, full_matrices=False)
            points[members] += (left * (spreads > 1e-6)) @ right * (self._room[home] * np.sqrt(len(members) / 2))
        return np.asarray(points)


def _centred(vectors: Vectors, dim: int) -> Vectors:
    """Directions about their mean. Added zeros change no cosine, and let sets of any length be aligned."""
    directions = unit(vectors.matrix)
    return Vectors(
        vocabulary_of(vectors), np.pad(directions - directions.mean(axis=0), ((0, 0), (0, dim - vectors.dim)))
    )


def _aligned(vectors: Vectors, target: Vectors) -> tuple[Vectors, bool]:
    """The vectors turned onto the target, and whether they share enough words for that to mean anything."""
    shared = [word for word in vectors.words if word in target]
    turn = procrustes(vectors[shared], target[shared]) if shared else np.eye(vectors.dim, dtype=np.float32)
    return Vectors(vocabulary_of(vectors), vectors.matrix @ turn), len(shared) >= min(vectors.dim, len(vectors))


def _steps(points: list[NDArray[Any]]) -> list[NDArray[np.int16]]:
    """All sets' points on one scale, which fills the range of 16 bits."""
    low, high = np.vstack(points).min(axis=0), np.vstack(points).max(axis=0)
    reach = max(float((high - low).max()) / 2, 1e-9)
    return [np.rint((part - (low + high) / 2) * (32_000 / reach)).astype(np.int16) for part in points]


def maps(sets: list[Vectors], words: PageWords) -> list[dict[str, Any]]:
    """Each set is rotated onto the first. The layouts are fitted to the sets' mean, and then applied to each."""
    dim = max(2, *(vectors.dim for vectors in sets))
    first, *others = (_centred(vectors, dim) for vectors in sets)
    spaces, aligned = zip((first, True), *(_aligned(other, first) for other in others), strict=True)
    directions = [unit(space.matrix) for space in spaces]
    mean = np.zeros((words.size, dim), np.float32)
    for space, rows in zip(spaces, directions, strict=True):
        mean[words.ids(space.words)] += rows
    mean = unit(mean)
    plane = principal_axes(np.cov(mean.T, bias=True))[1][:, :2]
    cluster_map = _ClusterMap(mean)
    by_pca = _steps([rows @ plane for rows in directions])
    by_clusters = _steps([cluster_map.place(rows) for rows in directions])
    return [
        {"isAligned": is_aligned, "pca": pca, "clusters": clusters}
        for is_aligned, pca, clusters in zip(aligned, by_pca, by_clusters, strict=True)
    ]
