"""Where each word lies on the page's two maps.

The cluster map keeps like words together in a fraction of the time that t-SNE takes on all of them. Words are grouped
by k-means, t-SNE lays out the centres, and each word is moved from its own centre towards the nearby ones that it
resembles. So long distances mean little, and a word between two groups may jump from one set to the next. The PCA map
is linear, and has no such jumps. Every map is stretched to fill its frame.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.linalg import principal_axes, procrustes, unit
from ..corpus.vocabulary import vocabulary_of
from ..vectors import Vectors
from .lexicon import PageWords

_CENTRES = 400  # More keep more neighbours together, and t-SNE's time grows with the square.
_NEARBY = 12  # This is t-SNE's perplexity, and how many centres may pull at a word.
_MEANS_ROUNDS = 5
_TSNE_ROUNDS = 300


def _k_means(rows: Matrix, random: np.random.Generator) -> Matrix:
    from scipy.sparse import csr_array

    centres = rows[random.permutation(len(rows))[:_CENTRES]]
    for _ in range(_MEANS_ROUNDS):
        members = (rows @ centres.T).argmax(axis=1), np.arange(len(rows))
        sums = csr_array((np.ones(len(rows), np.float32), members)) @ rows
        centres = unit(sums[np.unique(members[0])])
    return centres


def _affinities(centres: Matrix) -> Matrix:
    """t-SNE's p, with each centre's sharpness found by bisection so that it has `_NEARBY` neighbours in effect."""
    gaps = 1 - centres @ centres.T + 9 * np.eye(len(centres), dtype=np.float32)  # None is its own neighbour.
    gaps -= gaps.min(axis=1, keepdims=True)
    sharpness = np.full((len(gaps), 1), 16, np.float32)
    entropy = np.log(min(_NEARBY, len(gaps) / 3))
    for step in 0.5 ** np.arange(-2, 8):
        shares = np.exp(-np.minimum(sharpness * gaps, 50))
        shares /= shares.sum(axis=1, keepdims=True)
        sharpness *= 2 ** (step * np.sign(-np.sum(shares * np.log(shares), axis=1, keepdims=True) - entropy))
    return np.asarray((shares + shares.T) / (2 * len(gaps)))


def _squared_distances(points: NDArray[Any]) -> NDArray[Any]:
    x, y = points.T
    return np.asarray((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)


def _tsne(centres: Matrix, random: np.random.Generator) -> Matrix:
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


def _among_centres(rows: Matrix, centres: Matrix, of_centres: Matrix) -> Matrix:
    """The points of unit rows, given those of the centres."""
    squares = _squared_distances(of_centres)
    radii = np.sqrt(np.sort(squares)[:, min(4, len(squares) - 1)]) / 2
    cosines = rows @ centres.T
    homes = cosines.argmax(axis=1)
    points = of_centres[homes]
    for home in np.unique(homes):
        members = np.flatnonzero(homes == home)
        nearby = np.argsort(squares[home])[1 : _NEARBY + 1]
        leanings = cosines[np.ix_(members, nearby)] @ unit(of_centres[nearby] - of_centres[home])
        leanings -= leanings.mean(axis=0)
        # Whitened, so that a group fills a disc and not a streak.
        left, spreads, right = np.linalg.svd(leanings, full_matrices=False)
        points[members] += (left * (spreads > 1e-6)) @ right * (radii[home] * np.sqrt(len(members) / 2))
    return np.asarray(points)


def _centred(vectors: Vectors, dim: int) -> Matrix:
    """Directions about their mean. Added zeros change no cosine, and let sets of any length be aligned."""
    directions = unit(vectors.matrix)
    return np.pad(directions - directions.mean(axis=0), ((0, 0), (0, dim - vectors.dim)))


def _as_int16(points: list[NDArray[Any]]) -> list[NDArray[np.int16]]:
    """All sets' points on one scale, which fills the range of 16 bits."""
    low = np.vstack(points).min(axis=0)
    high = np.vstack(points).max(axis=0)
    reach = max(float((high - low).max()) / 2, 1e-9)
    return [np.rint((part - (low + high) / 2) * (32_000 / reach)).astype(np.int16) for part in points]


def maps(sets: list[Vectors], words: PageWords) -> list[dict[str, Any]]:
    """Each set is rotated onto the first, as by `align`. Layouts are fitted to the sets' mean, and applied to each."""
    dim = max(2, *(vectors.dim for vectors in sets))
    first = _centred(sets[0], dim)
    directions = []
    are_aligned = []
    mean = np.zeros((words.size, dim), np.float32)
    for vectors in sets:
        rows = _centred(vectors, dim)
        in_first = vocabulary_of(sets[0]).rows_of(list(vectors.words))
        shared = np.flatnonzero(in_first >= 0)
        if len(shared) and vectors is not sets[0]:
            rows = rows @ procrustes(rows[shared], first[in_first[shared]])
        are_aligned.append(len(shared) >= min(dim, len(vectors)))
        directions.append(unit(rows))
        mean[words.ids(vectors.words)] += directions[-1]
    mean = unit(mean)
    plane = principal_axes(np.cov(mean.T, bias=True))[1][:, :2]
    random = np.random.default_rng(0)
    centres = _k_means(mean, random)
    of_centres = _tsne(centres, random)
    by_pca = _as_int16([rows @ plane for rows in directions])
    by_clusters = _as_int16([_among_centres(rows, centres, of_centres) for rows in directions])
    return [
        {"isAligned": is_aligned, "pca": pca, "clusters": clusters}
        for is_aligned, pca, clusters in zip(are_aligned, by_pca, by_clusters, strict=True)
    ]
