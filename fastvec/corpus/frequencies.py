"""What training takes from the words' counts: subsampling, rates, the noise and the Huffman tree."""

import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LONGEST_PATH = 63  # So that a path's turns fit in one integer.


def keep_probabilities(counts: NDArray[np.int64], subsample: float) -> NDArray[np.float64]:
    """min(1, sqrt(t / f) + t / f), as in word2vec.c and gensim. The paper leaves out the second term."""
    ratio = subsample * counts.sum() / counts
    return np.asarray(np.minimum(np.sqrt(ratio) + ratio, 1)) if subsample else np.ones(len(counts))


def noise_distribution(counts: NDArray[np.int64], exponent: float) -> NDArray[np.float64]:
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


class Tree(NamedTuple):
    """Class w's path from the root is nodes[w, : lengths[w]], and bit k of turns[w] is the branch taken at its node k.

    Node 0 is the root, and later nodes are visited less.
    """

    nodes: NDArray[np.uint32]
    lengths: NDArray[np.int64]
    turns: NDArray[np.int64]


def huffman_joins(counts: NDArray[np.int64], order: NDArray[np.int64], leaves_win_ties: bool) -> NDArray[np.int64]:
    """Join the two lightest subtrees until one is left. Joined ones come out in order, so two queues do for a heap.

    `order` has the classes from the lightest on. Row n has the two children of subtree len(counts) + n.
    """
    # Only a weight under 2**-43 of the total can lie deeper than `LONGEST_PATH`.
    size = len(counts)
    weights = np.maximum(counts[order], counts.sum(dtype=float) / 2**40).tolist()
    children = []
    leaf = 0
    joined = size
    wins = operator.le if leaves_win_ties else operator.lt
    for _ in range(size - 1):
        for _ in range(2):
            is_leaf = leaf < size and (joined == len(weights) or wins(weights[leaf], weights[joined]))
            children.append(leaf if is_leaf else joined)
            leaf += is_leaf
            joined += not is_leaf
        weights.append(weights[children[-1]] + weights[children[-2]])
    return np.append(order, np.arange(size, 2 * size - 1))[children].reshape(-1, 2)


def huffman_tree(counts: NDArray[np.int64]) -> Tree:
    return tree_of(huffman_joins(counts, np.argsort(counts, kind="stable"), leaves_win_ties=True))


def tree_of(joins: NDArray[np.int64]) -> Tree:
    size = len(joins) + 1
    children = joins.ravel()
    root = 2 * size - 2
    places = np.full(root + 1, 2 * (size - 1) - 2)  # Entry 2 n + branch of `children` belongs to subtree size + n.
    places[children] = np.arange(len(children))

    # Climb from every leaf at once, and then turn the paths round.
    at = np.arange(size)
    lengths = np.zeros(size, np.int64)
    turns = np.zeros(size, np.int64)
    climbed = []
    while (climbing := at != root).any():
        parents, branches = np.divmod(places[at], 2)
        at = size + parents
        turns = np.where(climbing, 2 * turns + branches, turns)
        lengths += climbing
        climbed.append((root - at).astype(np.uint32))
    nodes = np.zeros((size, max(len(climbed), 1)), np.uint32)
    for height, level in enumerate(climbed):
        words = np.flatnonzero(lengths > height)
        nodes[words, lengths[words] - 1 - height] = level[words]
    return Tree(nodes, lengths, turns)
