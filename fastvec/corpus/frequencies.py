"""What a word's count means for skip-gram and CBOW."""

import numpy as np
from numpy.typing import NDArray


def keep_probabilities(counts: NDArray[np.int64], subsample: float) -> NDArray[np.float64]:
    """min(1, sqrt(t / f) + t / f), as in word2vec.c and gensim. The paper leaves out the second term."""
    ratio = subsample * counts.sum() / counts
    return np.asarray(np.minimum(np.sqrt(ratio) + ratio, 1)) if subsample else np.ones(len(counts))


def noise_shares(counts: NDArray[np.int64], exponent: float) -> NDArray[np.float64]:
    """Each word's chance of being drawn as noise, by way of logarithms so that no exponent overflows."""
    logs = np.log(counts)
    weights = np.exp(exponent * (logs - (logs.max() if exponent > 0 else logs.min())))
    return np.asarray(weights / weights.sum())


def rate_boosts(counts: NDArray[np.int64], subsample: float, exponent: float, most: float) -> NDArray[np.float64]:
    """What each word's rows multiply the learning rate by: its uses in training, to the power -exponent.

    At one rate, rare words learn too slowly and frequent ones too noisily. The scale leaves the typical token's rate
    (the geometric mean) as it is, so words of equal counts all get 1.
    """
    logs = np.log(counts)
    typical = np.average(logs, weights=counts * keep_probabilities(counts, subsample))
    return np.asarray(np.minimum(np.exp(exponent * (typical - logs)), most))
