"""The Huffman tree of hierarchical softmax, in which a frequent class has a short path."""

import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LONGEST_PATH = 63  # So that a path's turns fit in one integer.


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
    size, weights = len(counts), np.maximum(counts[order], counts.sum(dtype=float) / 2**40).tolist()
    children, leaf, joined, wins = [], 0, size, operator.le if leaves_win_ties else operator.lt
    for _ in range(size - 1):
        for _ in range(2):
            is_leaf = leaf < size and (joined == len(weights) or wins(weights[leaf], weights[joined]))
            children.append(leaf if is_leaf else joined)
            leaf, joined = leaf + is_leaf, joined + (not is_leaf)
        weights.append(weights[children[-1]] + weights[children[-2]])
    return np.append(order, np.arange(size, 2 * size - 1))[children].reshape(-1, 2)


def huffman_tree(counts: NDArray[np.int64]) -> Tree:
    return tree_of(huffman_joins(counts, np.argsort(counts, kind="stable"), leaves_win_ties=True))


def tree_of(joins: NDArray[np.int64]) -> Tree:
    size, children = len(joins) + 1, joins.ravel()
    root = 2 * size - 2
    places = np.full(root + 1, 2 * (size - 1) - 2)  # Entry 2 n + branch of `children` belongs to subtree size + n.
    places[children] = np.arange(len(children))

    # Climb from every leaf at once, and then turn the paths round.
    at, lengths, turns, climbed = np.arange(size), np.zeros(size, np.int64), np.zeros(size, np.int64), []
    while (climbing := at != root).any():
        parents, branches = np.divmod(places[at], 2)
        at, turns = size + parents, np.where(climbing, 2 * turns + branches, turns)
        lengths += climbing
        climbed.append((root - at).astype(np.uint32))
    nodes = np.zeros((size, max(len(climbed), 1)), np.uint32)
    for height, level in enumerate(climbed):
        words = np.flatnonzero(lengths > height)
        nodes[words, lengths[words] - 1 - height] = level[words]
    return Tree(nodes, lengths, turns)
