"""Finding collocations, and rewriting a corpus with them joined."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..kernels.phrases import join_pairs
from ..text.encoding import Encoded
from ..text.recipe import PHRASE_JOINER
from .pairs import count_bands
from .tokens import GROUP_TOKENS, Tokens, encoded


def find(
    tokens: Tokens, counts: NDArray[np.int64], min_count: int, threshold: float, threads: int
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Sorted pairs of words whose normalised PMI, ln(p(a b) / (p(a) p(b))) / -ln p(a b), is over the threshold.

    Also returns each pair's strength, which is its rank by that score, from 0 for the weakest.
    """
    log_shares = np.log(counts / counts.sum())
    frequent = counts[: max(1, int(np.count_nonzero(counts >= min_count)))]
    found, scores = [], []
    for band in count_bands(tokens, frequent, np.ones(1), threads, successors=True):
        often = np.flatnonzero(band.values >= min_count)
        first, second, log_joint = band.rows()[often], band.columns[often], np.log(band.values[often] / counts.sum())
        pmi = log_joint - log_shares[first] - log_shares[second]
        strong = pmi > -log_joint * threshold
        scores.append(pmi[strong] / -log_joint[strong])
        found.append(np.column_stack([first[strong], second[strong]]))
    _, strengths = np.unique(np.concatenate(scores).round(9), return_inverse=True)  # Rounding errors break no ties.
    return np.concatenate(found), strengths


def join(
    tokens: Tokens,
    words: pa.Array,
    pairs: NDArray[np.int32],
    strengths: NDArray[np.int64],
    spelled: list[tuple[str, str]],
) -> Iterator[Encoded]:
    starts, seconds = np.searchsorted(pairs[:, 0], np.arange(len(words) + 1)), pairs[:, 1].copy()
    with_phrases = pa.concat_arrays([words, pa.array(map(PHRASE_JOINER.join, spelled), words.type)])
    waiting = np.empty(0, np.int32)
    for block in tokens.blocks(max(GROUP_TOKENS, 4 * len(words))):
        block = np.concatenate([waiting, block])
        joined, used = join_pairs(block, starts, seconds, strengths, len(words))
        waiting = block[used:]
        yield encoded(with_phrases, joined)
