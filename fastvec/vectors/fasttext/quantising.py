"""fastText's compression: keep the longest rows, and store each few numbers of a row as one byte."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.arrays import Matrix, slices
from ..._base.linalg import norms
from ..._base.parallel import ordered_map
from ...kernels.fasttext import nearest_centroids
from .file import CENTROIDS, ProductCodes, Quantised
from .model import LINE_END, FastTextModel, places_in

_MOST_POINTS, _ROUNDS = 256 * CENTROIDS, 12  # For k-means.


def _nearest(points: Matrix, centroids: Matrix) -> NDArray[np.uint8]:
    codes, distances = np.empty(len(points), np.uint8), np.empty(CENTROIDS, np.float32)
    nearest_centroids(np.ascontiguousarray(points), centroids.T.copy(), distances, distances.view(np.int32), codes)
    return codes


def _k_means(sample: NDArray[np.int64], points: Matrix) -> tuple[Matrix, NDArray[np.uint8]]:
    """The centroids, and each point's. The first stays at zero, for the rows that were never trained.

    The others start at points drawn by their length, since the few long rows decide most texts.
    """
    generator, some = np.random.default_rng(0), np.ascontiguousarray(points[sample])
    chances = norms(some).astype(float) + 1e-30
    centroids = some[generator.choice(len(some), CENTROIDS, len(some) < CENTROIDS, chances / chances.sum())]
    centroids[0] = 0
    for _ in range(_ROUNDS):
        sizes = np.bincount(codes := _nearest(some, centroids), minlength=CENTROIDS)
        sums = np.column_stack([np.bincount(codes, column, CENTROIDS) for column in some.T])
        np.divide(sums[1:], sizes[1:, None], out=centroids[1:], where=sizes[1:, None] > 0, casting="same_kind")
    return centroids, _nearest(points, centroids)


def _codes(rows: Matrix, width: int, places: Any, threads: int) -> ProductCodes:
    sample = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_POINTS])
    columns = (rows[:, part] for part in slices(rows.shape[1], width))
    centroids, codes = zip(*ordered_map(partial(_k_means, sample), columns, threads), strict=True)
    return ProductCodes(np.column_stack(codes)[places], np.hstack(centroids), min(width, rows.shape[1]))


def _quantised(rows: Matrix, places: Any, width: int, has_norms: bool, threads: int) -> Quantised:
    """Of the matrix rows[places]."""
    if not has_norms:
        return Quantised(_codes(rows, width, places, threads), None)
    lengths = norms(rows).astype(np.float32)[:, None]
    return Quantised(
        _codes(np.divide(rows, np.maximum(lengths, 1e-30), dtype=np.float32), width, places, threads),
        _codes(lengths, 1, places, 1),
    )


def pruned(model: FastTextModel, cutoff: int) -> FastTextModel:
    """With only that many rows: the longest, and that of "</s>"."""
    header, lengths = model.header, norms(model.rows)[model.own_rows]
    if LINE_END in header.entries[: header.n_words]:
        lengths[header.entries.index(LINE_END)] = np.inf
    rows = np.sort(np.argpartition(-lengths, cutoff)[:cutoff])
    words, buckets = rows[rows < header.n_words], rows[rows >= header.n_words] - header.n_words
    header = header.with_words(words)._replace(
        kept=np.column_stack([buckets, np.arange(len(buckets))]).astype(np.int32)
    )
    return replace(model, header=header, rows=model.input_rows(rows), places=places_in(header))


def quantised(model: FastTextModel, width: int, has_norms: bool, with_output: bool, threads: int) -> FastTextModel:
    rows = model.rows[:, : model.header.settings.dim]
    inputs = _quantised(rows, model.own_rows, width, has_norms, threads)
    output = _quantised(model.output, slice(None), 2, has_norms, threads) if with_output else None
    firsts = np.zeros(len(rows), np.int64)  # For each of our rows, one of the file's that has it.
    firsts[model.own_rows] = np.arange(len(model.own_rows))
    decoded_output = output.decoded(np.arange(len(model.output))) if output else model.output
    return replace(model, rows=inputs.decoded(firsts), output=decoded_output, quantised=(inputs, output))
