"""Lengths, principal components, whitening and rotation of a matrix's rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def has_vector(matrix: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which rows are not all zeros. Embedding layers and other tools give zeros to a word that has no vector."""
    return np.asarray(matrix.any(axis=1))


def norms(matrix: NDArray[Any]) -> NDArray[np.float64]:
    """Each row's length, in float64, where no float32 value overflows or vanishes when squared."""
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", matrix, matrix, dtype=np.float64)))


def unit(matrix: NDArray[Any], lengths: NDArray[np.float64] | None = None) -> NDArray[np.float32]:
    """Rows scaled to length 1. A zero row stays zero, so its cosines are 0."""
    lengths = norms(matrix) if lengths is None else lengths
    return np.asarray(matrix * (1 / np.maximum(lengths, 1e-37)).astype(np.float32)[..., None], np.float32)


def principal_axes(moments: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """PCA of a matrix of covariances or second moments: the variances from the largest on, and a column for each."""
    variances, axes = np.linalg.eigh(moments)
    return variances[::-1], axes[:, ::-1]


def whitening_scales(variances: NDArray[Any], strength: float, ridge: float = 0) -> NDArray[np.float64]:
    """(variance / mean variance + ridge) ** (-strength / 2). A `strength` of 1 makes the variances equal.

    The floor keeps directions that hold nothing but rounding errors from being blown up.
    """
    relative = variances / max(variances.mean(), 1e-30)
    return np.asarray(np.maximum(relative + ridge, 1e-3) ** (-strength / 2))


def zca_whitening(moments: NDArray[Any], strength: float, ridge: float = 0) -> NDArray[np.float32]:
    """The symmetric matrix that scales each principal axis by `whitening_scales`, and keeps the rows' own axes."""
    variances, axes = np.linalg.eigh(moments)
    return np.asarray((axes * whitening_scales(variances, strength, ridge)) @ axes.T, np.float32)


def procrustes(source: NDArray[np.float32], target: NDArray[np.float32]) -> NDArray[np.float32]:
    """The orthogonal R that brings `source @ R` closest to `target`, with each row scaled to length 1.

    This is the Procrustes problem: R = U V' where U S V' = source' target (Schönemann 1966).
    """
    left, _, right = np.linalg.svd((unit(source).T @ unit(target)).astype(np.float64))
    return np.asarray(left @ right, np.float32)
