"""A map that keeps like words together, in a fraction of the time that t-SNE takes on all of them.

Words are grouped by k-means, t-SNE lays out the groups' centres, and each word leans from its own centre towards
the nearby centres that it resembles.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..vectors.neighbours import unit

_CENTRES = 400  # More keep more neighbours together, and t-SNE's time grows with the square.
_NEARBY = 12  # The centres that a word can lean towards, and t-SNE's perplexity.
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


class ClusterMap:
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
