"""gensim's slowest loops before and after training, as operations on whole arrays that give the same numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..training.table import Matrix, over_blocks
from .translation import has_ngrams, ngram_buckets, written_in


def cumulative_noise(counts: NDArray[Any], exponent: float, domain: int) -> NDArray[np.uint32]:
    sums = np.cumsum(counts.astype(np.float64) ** exponent)
    return np.asarray(np.rint(sums / sums[-1:] * domain), np.uint32)


def random_rows(count: int, dim: int, seed: int, threads: int) -> Matrix:
    """The values of `prep_vectors`. Each block skips ahead in the one stream, of which a draw makes two values."""
    rows = np.empty((count, dim), np.float32)

    def fill(block: slice) -> None:
        draws, odd = divmod(block.start * dim, 2)
        generator, part = np.random.Generator(np.random.PCG64(seed).advance(draws)), rows[block]
        generator.random(odd, np.float32)
        generator.random(out=part, dtype=np.float32)
        np.divide(part * 2 - 1, dim, out=part)

    over_blocks(fill, rows, threads)
    return rows


def _compose(model: Any) -> None:
    (starts, buckets), words = ngram_buckets(model), model.wv
    rows = len(words.vectors_ngrams)
    if len(buckets) and not 0 <= buckets.min() <= buckets.max() < rows:  # SciPy's product checks no bounds.
        raise ValueError(
            f"buckets_word names rows outside the {rows:,} of vectors_ngrams; call recalc_char_ngram_buckets()"
        )
    parts = csr_array((np.ones(len(buckets), np.float32), buckets, starts), (len(words), words.bucket))
    words.vectors = words.vectors_vocab + parts @ words.vectors_ngrams
    words.vectors /= 1 + np.diff(starts)[:, None].astype(np.float32)


@contextmanager
def composing_at_once(model: Any) -> Iterator[None]:
    """Meanwhile, `adjust_vectors` is one sparse product. The class of `wv` stays gensim's, since files name it."""
    if has_ngrams(model) and len(model.wv) and written_in(model.wv.adjust_vectors, "gensim"):
        model.wv.adjust_vectors = partial(_compose, model)
        try:
            yield
        finally:
            del model.wv.adjust_vectors
    else:
        yield
