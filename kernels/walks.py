"""Random walks on a graph, with node2vec's bias (Grover and Leskovec, 2016).

After a step from t to v, the edge from v to x is taken in proportion to its weight times a bias: 1 / p if x is t, 1 if
t has an edge to x, and 1 / q otherwise. Steps are drawn by rejection, so there is no table for each pair of edges.
"""

from typing import NamedTuple

import numpy as np

from .jit import Array, in_place_kernel, inner, subroutine
from .sampling import random_bits

_INTERLEAVED = 32  # Walks that advance together, so that their waits for memory overlap.
_SPARE_TRIALS = 8


class Graph(NamedTuple):
    """Node v's edges are indptr[v] up to indptr[v + 1], in ascending order of their `targets`.

    `shares` has the running share of a node's weight up to and with each edge. It is empty if all weights are equal.
    """

    indptr: Array
    targets: Array
    shares: Array


@inner
def _uniform(seed: int, position: int) -> float:
    return float(random_bits(seed, position) >> np.uint64(11)) / 2.0**53


@inner
def _first_above(values: Array, start: int, stop: int, bound: float) -> int:
    while start < stop:
        middle = (start + stop) // 2
        if values[middle] > bound:
            stop = middle
        else:
            start = middle + 1
    return start


@inner
def _edge(graph: Graph, source: int, target: int) -> int:
    """The edge's number, or -1 if there is none."""
    start = graph.indptr[source]
    edge = _first_above(graph.targets, start, graph.indptr[source + 1], target) - 1
    return edge if edge >= start and graph.targets[edge] == target else -1


@inner
def _share(graph: Graph, node: int, edge: int) -> float:
    start = graph.indptr[node]
    if not len(graph.shares):
        return float(1 / (graph.indptr[node + 1] - start))
    return float(graph.shares[edge] - (graph.shares[edge - 1] if edge > start else 0.0))


@inner
def _neighbour(graph: Graph, node: int, uniform: float) -> int:
    """One that is drawn by the edges' weights alone."""
    start = graph.indptr[node]
    stop = graph.indptr[node + 1]
    if len(graph.shares):
        return int(graph.targets[_first_above(graph.shares, start, stop - 1, uniform)])
    return int(graph.targets[start + int(uniform * (stop - start))])


@inner
def _bias(graph: Graph, previous: int, target: int, p: float, q: float) -> float:
    if target == previous:
        return 1 / p
    return 1.0 if q == 1 or _edge(graph, previous, target) >= 0 else 1 / q


@subroutine
def _biased_neighbour(graph: Graph, previous: int, node: int, p: float, q: float, seed: int) -> int:
    start = graph.indptr[node]
    stop = graph.indptr[node + 1]
    highest = max(1.0, 1 / q)
    # A step back may be likelier than `highest` allows. Its excess is drawn apart, so a small p costs no trials.
    back = _edge(graph, node, previous) if 1 / p > highest else -1
    excess = (1 / p - highest) * _share(graph, node, back) if back >= 0 else 0.0
    for trial in range(1, stop - start + _SPARE_TRIALS):
        height = _uniform(seed, 2 * trial) * (highest + excess)
        if height >= highest:
            return previous
        target = _neighbour(graph, node, _uniform(seed, 2 * trial + 1))
        if height < min(1 / p, 1.0, 1 / q) or height < _bias(graph, previous, target, p, q):
            return target
    # Where nearly every trial fails, it is quicker to weigh all the edges.
    total = 0.0
    for edge in range(start, stop):
        total += _share(graph, node, edge) * _bias(graph, previous, graph.targets[edge], p, q)
    left = _uniform(seed, 1) * total
    for edge in range(start, stop - 1):
        left -= _share(graph, node, edge) * _bias(graph, previous, graph.targets[edge], p, q)
        if left < 0:
            return int(graph.targets[edge])
    return int(graph.targets[stop - 1])


@in_place_kernel
def walk(graph: Graph, p: float, q: float, seed: int, first: int, walks: Array) -> None:
    """Go on from the nodes in the first column of `walks`. After a dead end, a row is filled with -1.

    Row k is walk number first + k, which depends on the seed and that number, and not on the other rows.
    """
    count, length = walks.shape
    for top in range(0, count, _INTERLEAVED):
        for step in range(1, length):
            for row in range(top, min(top + _INTERLEAVED, count)):
                node = walks[row, step - 1]
                position = (first + row) * length + step
                if node < 0 or graph.indptr[node] == graph.indptr[node + 1]:
                    walks[row, step] = -1
                elif step == 1 or p == q == 1:
                    walks[row, step] = _neighbour(graph, node, _uniform(seed, position))
                else:
                    own_seed = random_bits(seed, position)
                    walks[row, step] = _biased_neighbour(graph, walks[row, step - 2], node, p, q, own_seed)
