"""gensim's slowest loops before and after training, as operations on whole arrays that give the same numbers."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.checks import InputError
from ..corpus.frequencies import tree_of
from ..training.table import over_blocks
from ..vectors.pooling import pool
from .translation import has_ngrams, ngram_buckets, written_in


def cumulative_noise(counts: NDArray[Any], exponent: float, domain: int) -> NDArray[np.uint32]:
    sums = np.cumsum(counts.astype(np.float64) ** exponent)
    return np.asarray(np.rint(sums / sums[-1:] * domain), np.uint32)


def _heap_joins(counts: list[int]) -> NDArray[np.int64]:
    """The joins of gensim's Huffman tree, where the order in its heap breaks ties.

    The heap has only the weights, which compare at C's speed. Each is an object of its own, which names its subtree.
    """
    weights = [float(count) for count in counts]
    subtrees = {id(weight): number for number, weight in enumerate(weights)}
    heap = weights.copy()
    heapq.heapify(heap)
    children = []
    while len(heap) > 1:
        left = heapq.heappop(heap)
        right = heapq.heappop(heap)
        children.append((subtrees[id(left)], subtrees[id(right)]))
        joined = left + right
        subtrees[id(joined)] = len(weights)
        weights.append(joined)
        heapq.heappush(heap, joined)
    return np.array(children, np.int64)


def huffman_codes(counts: NDArray[Any]) -> dict[str, NDArray[np.object_]]:
    """The attributes "code" and "point" of two or more words. gensim numbers nodes up to the root, and we from it."""
    nodes, lengths, turns = tree_of(_heap_joins(counts.tolist()))
    codes = (turns[:, None] >> np.arange(nodes.shape[1]) & 1).astype(np.uint8)
    points = np.uint32(len(counts) - 2) - nodes
    return {
        name: np.fromiter((path[:length] for path, length in zip(paths, lengths.tolist(), strict=True)), object)
        for name, paths in (("code", codes), ("point", points))
    }


def random_rows(count: int, dim: int, seed: int, threads: int) -> Matrix:
    """The values of `prep_vectors`. Each block skips ahead in the one stream, of which a draw makes two values."""
    rows = np.empty((count, dim), np.float32)

    def fill(block: slice) -> None:
        draws, odd = divmod(block.start * dim, 2)
        generator = np.random.Generator(np.random.PCG64(seed).advance(draws))
        part = rows[block]
        generator.random(odd, np.float32)
        generator.random(out=part, dtype=np.float32)
        np.divide(part * 2 - 1, dim, out=part)

    over_blocks(fill, rows, threads)
    return rows


def _compose(model: Any) -> None:
    starts, buckets = ngram_buckets(model)
    words = model.wv
    rows = len(words.vectors_ngrams)
    if len(buckets) and not 0 <= buckets.min() <= buckets.max() < rows:  # Kernels check no bounds.
        raise InputError(
            f"buckets_word names rows outside the {rows:,} of vectors_ngrams; call recalc_char_ngram_buckets()"
        )
    sizes = np.diff(starts)
    # A word's own row is added first, as in gensim, so that a saved model's vectors come back to the bit.
    used, places = np.unique(buckets, return_inverse=True)
    table = np.concatenate([words.vectors_ngrams[used], words.vectors_vocab[: len(sizes)]])
    parts = np.insert(places, starts[:-1], np.arange(len(used), len(table))).astype(np.int32)
    words.vectors = pool(table, parts, 1 + sizes, "sum")
    words.vectors /= 1 + sizes[:, None].astype(np.float32)


@contextmanager
def composing_at_once(model: Any) -> Iterator[None]:
    """Meanwhile, `adjust_vectors` is one pass of a kernel. The class of `wv` stays gensim's, since files name it."""
    if has_ngrams(model) and len(model.wv) and written_in(model.wv.adjust_vectors, "gensim"):
        model.wv.adjust_vectors = partial(_compose, model)
        try:
            yield
        finally:
            del model.wv.adjust_vectors
    else:
        yield
