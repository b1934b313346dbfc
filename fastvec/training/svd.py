"""The truncated SVD of a PPMI matrix, by subspace iteration with a Chebyshev filter."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, row_slices, spans
from .._base.checks import InputError
from .._base.linalg import principal_axes
from .._base.machine import require_memory
from .._base.notices import progress_bar
from .._base.threads import ordered_map, thread_count
from ..corpus.vocabulary import vocabulary_of
from ..counts import Cooccurrence, cells_of, pmi_matrix
from ..kernels import products
from ..kernels.llvm import padded
from ..settings import SvdSettings
from ..vectors import Model
from .postprocessing import Postprocessing
from .table import aligned_rows

TOLERANCE = 0.015  # Stop when a round moves no wanted singular value by this share. A quarter of that is then left.
MAX_ROUNDS = 300  # The estimates rise towards a bound, so they settle long before this.
_NEAR_ZERO = 0.05  # Of the typical length.
_MAX_NEAR_ZERO = 0.15  # Of the words. With more, neighbours turn to noise.
_JOB_CELLS = 500_000  # More would delay Ctrl-C; fewer would add to Python's share.
_PANEL = 32  # Columns that are multiplied at a time. The shorter the rows, the more of them stay in the cache.


def multiplier(matrix: Any, threads: int) -> Callable[[Matrix], Matrix]:
    indptr = matrix.indptr.astype(np.int64)
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    jobs = [slice(*span) for span in spans(np.diff(indptr), _JOB_CELLS)]

    def fill(panel: Matrix, product: Matrix, first: int, rows: slice) -> None:
        products.csr_times_dense(indptr[rows.start : rows.stop + 1], columns, matrix.data, panel, product[rows], first)

    def multiply(dense: Matrix) -> Matrix:
        product = aligned_rows(len(dense), dense.shape[1], zeroed=False)
        for first in range(0, dense.shape[1], _PANEL):
            part = dense[:, first : first + _PANEL]
            panel = aligned_rows(len(part), part.shape[1], zeroed=False)
            panel[:] = part
            list(ordered_map(partial(fill, panel, product, first), jobs, threads))
        return product

    return multiply


def _gram(rows: Matrix) -> NDArray[np.float64]:
    return np.asarray(sum(part.T @ part for part in (rows[block].astype(np.float64) for block in row_slices(rows))))


def _times(rows: Matrix, small: NDArray[Any]) -> Matrix:
    """In place, since fresh memory would cost more than the product."""
    small = small.astype(np.float32)
    for block in row_slices(rows):
        rows[block] = rows[block] @ small
    return rows


def _orthonormal(rows: Matrix) -> Matrix:
    """A basis of the columns. Where they are dependent, the surplus columns become zero."""
    gram = _gram(rows)
    scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-60))
    values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
    return _times(rows, scale[:, None] * vectors * (values > 1e-11 * values[-1]) / np.sqrt(np.maximum(values, 1e-30)))


def truncated_svd(matrix: Any, rank: int, seed: int, threads: int) -> tuple[Matrix, NDArray[np.float64], Matrix]:
    """U, s and V with matrix ~ U diag(s) V.T, for a square float32 CSR array."""
    # Oversampling widens the gap to the first unwanted singular value, which sets the rate of convergence.
    size = matrix.shape[0]
    width = padded(rank + max(16, rank // 4))
    forward = multiplier(matrix, threads)
    backward = multiplier(matrix.T.tocsr(), threads)
    basis = aligned_rows(size, width)
    np.random.default_rng(seed).standard_normal(out=basis, dtype=np.float32)
    basis = _orthonormal(_orthonormal(forward(basis)))
    previous = np.zeros(rank)
    with progress_bar(None, "Factorising", unit="rounds") as bar:
        for done in count(1):
            image = backward(basis)
            squares, rotation = principal_axes(_gram(image))
            singular = np.sqrt(np.maximum(squares[:rank], 0))
            basis = _times(basis, rotation)
            image = _times(image, rotation)
            moving = np.count_nonzero(singular - previous > TOLERANCE * singular + 1e-5 * singular[0])
            if not moving:
                break
            if done == MAX_ROUNDS:
                raise InputError(
                    f"the SVD did not settle in {MAX_ROUNDS} rounds: {moving} of {rank} singular values still change "
                    f"by over {TOLERANCE:.1%} a round; lower dim"
                )
            # With B = matrix @ matrix.T, the unwanted eigenvalues of B lie from 0 to `cut`. Multiplying by Chebyshev's
            # polynomial (B - 0.146 cut)(B - 0.854 cut) shrinks their directions more than any other quadratic would.
            previous = singular
            cut = max(float(squares[-1]), 0)
            once = forward(image)
            once -= np.multiply(basis, np.float32(0.146 * cut), out=basis)
            once /= np.float32(squares[0])
            basis = forward(backward(once))
            basis -= np.multiply(once, np.float32(0.854 * cut), out=once)
            basis = _orthonormal(basis)
            bar.update()
    # Past the matrix's rank only rounding errors remain.
    real = singular > 1e-5 * singular[0]
    left = basis[:, :rank] * real
    right = image[:, :rank] * (real / np.maximum(singular, 1e-30))
    # A pair of columns may have either sign, and LAPACK's choice differs by platform. Make the largest entry positive.
    signs = np.where(left.max(axis=0) < -left.min(axis=0), np.float32(-1), np.float32(1))
    left *= signs
    right *= signs
    return left, singular * real, right.astype(np.float32)


def _check_coverage(left: Matrix, has_cells: NDArray[np.bool_]) -> None:
    """Each group of words that meets no other needs a dimension of its own. Past `dim` groups, the rest get none."""
    lengths = np.linalg.norm(left[has_cells], axis=1)
    share = np.mean(lengths < _NEAR_ZERO * np.sqrt(np.mean(lengths**2)))
    if share > _MAX_NEAR_ZERO:
        raise InputError(
            f"the words fall into more separate groups than dim={left.shape[1]}, so SVD would leave {share:.0%} of "
            "them near zero; raise dim or min_count, or use method='skipgram', which has no such limit"
        )


def fit(counts: Cooccurrence, settings: SvdSettings) -> Model:
    words = len(counts.counts)
    dim = settings.dim
    if dim >= words:
        raise InputError(
            f"SVD needs more words than dimensions, but dim={dim} and there are {words:,} words; lower dim or min_count"
        )
    require_memory(30 * words * dim, f"an SVD of {words:,} words by {dim:,} dimensions", "lower dim or set max_vocab")
    ppmi = pmi_matrix(
        cells_of(counts).in_memory(None, cell_bytes=28), settings.shift, settings.smoothing, True, np.float32
    )
    if not ppmi.nnz:
        raise InputError(f"no pair of words has a PMI above ln(shift) with shift={settings.shift:g}; lower shift")
    left, singular, right = truncated_svd(ppmi, dim, settings.seed, thread_count())
    has_cells = np.diff(ppmi.indptr) > 0
    _check_coverage(left, has_cells)
    left[~has_cells] = 0
    scale = (singular**settings.singular_exponent).astype(np.float32)
    inputs = left * scale
    contexts = right * scale
    share = min(1.0, float(np.sum(singular**2) / np.einsum("i,i", ppmi.data, ppmi.data, dtype=np.float64)))
    matrix = Postprocessing.fitted(inputs, contexts, counts.counts, settings).words(inputs, contexts)
    return Model(vocabulary_of(counts), matrix, inputs, contexts, settings, explained_share=share)
