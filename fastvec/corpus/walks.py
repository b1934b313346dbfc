"""A corpus of random walks on a graph."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import recycled, slices
from .._base.checks import InputTypeError, PathLike, real_number, whole_number
from .._base.destination import Destination
from .._base.notices import note, tracked
from .._base.threads import long_running
from ..settings import Columns
from ..text.encoding import Encoded
from ..text.reading import Reading, columns_in
from ..text.recipe import Recipe
from ..text.tokenizer import WHITESPACE
from .corpus import Corpus, from_batches, protect_source
from .edges import read_graph
from .places import Places
from .writing import of_jobs

_RECIPE = Recipe(WHITESPACE, cells="lists", document_type="walks")
_MAX_LENGTH = 1 << 24
_MAX_BIAS = 1e12  # With more, a bias would lift the rounding errors of the weights.
_JOB_STEPS = 1 << 16
_JOB_STEPS_PER_NODE = 4  # Each job's nodes are all looked up in the corpus's words, and that must not outweigh it.


def _running_shares(matrix: Any) -> NDArray[np.float64]:
    """As `kernels.walks.Graph` has them."""
    if matrix.data.min() == matrix.data.max():
        return np.empty(0)
    degrees = np.diff(matrix.indptr)
    shares: NDArray[np.float64] = matrix.data / matrix.sum(axis=1).repeat(degrees)
    # Each row adds up to 1, so taking 1 off where the next one begins starts the sum anew.
    shares[matrix.indptr[:-1][degrees > 0][1:]] -= 1
    return np.cumsum(shares, out=shares)


@long_running
def walks(
    edges: Any,
    path: PathLike | None = None,
    *,
    length: int = 80,
    per_node: int = 10,
    p: float = 1.0,
    q: float = 1.0,
    directed: bool | None = None,
    weight_column: str | int | None = None,
    column: Columns | None = None,
    encoding: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Corpus:
    """Random walks on a graph, as DeepWalk and node2vec take them, stored at `path` or in a temporary file.

    A walk stops at a dead end. A node without edges is a walk by itself, and so gets a vector of zeros. The weights
    of repeated edges add up, and an edge of weight 0 is never taken.

    Args:
        edges: A table, file or list with an edge a row, a square SciPy matrix of weights, or a NetworkX graph.
            Nodes are strings or integers, as they were given. Those of a text file are strings.
        length: The most nodes in a walk.
        per_node: How many walks start from each node.
        p: node2vec's return parameter. Below 1, a walk more often steps back.
        q: node2vec's in-out parameter. Above 1, a walk keeps near the node that it has just left.
        directed: Whether an edge is walked only forwards. By default, only in a directed NetworkX graph.
        weight_column: The column of weights, or NetworkX's attribute, which by default is "weight".
        column: The two columns of an edge's ends, if the table has others.
        encoding: That of a text file, if not UTF-8.
        seed: The walks are the same for the same seed, on any number of threads.
    """
    from ..kernels.walks import Graph, walk

    length = whole_number("length", length, 2, _MAX_LENGTH)
    per_node = whole_number("per_node", per_node, 1)
    p = real_number("p", p, 1 / _MAX_BIAS, _MAX_BIAS)
    q = real_number("q", q, 1 / _MAX_BIAS, _MAX_BIAS)
    generator = np.random.default_rng(whole_number("seed", seed, 0))
    if not isinstance(directed, bool | np.bool_ | None):
        raise InputTypeError(f"directed must be True or False, not {directed!r}")
    weights = columns_in("weight_column", weight_column)
    if len(weights) > 1:
        raise InputTypeError(f"weight_column must be one column, not {weight_column!r}")
    reading = Reading.of({"column": column, "encoding": encoding}, other_columns=weights)
    destination = None if path is None else Destination.of(path)
    protect_source(destination, edges)

    nodes, matrix, paths = read_graph(edges, reading, directed, destination)
    graph = Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), _running_shares(matrix))
    del matrix
    is_linked = np.diff(graph.indptr) > 0
    is_linked[graph.targets] = True
    if not is_linked.all():
        note(f"{np.count_nonzero(~is_linked):,} of {len(nodes):,} nodes have no edges, so they can learn no vectors")
    starts = generator.permutation(len(nodes))
    walk_seed = int(generator.integers(1 << 61))

    def take(numbers: slice) -> Encoded:
        rows = recycled((numbers.stop - numbers.start) * length, np.int32).reshape(-1, length)
        rows[:, 0] = starts[np.arange(numbers.start, numbers.stop) % len(nodes)]
        walk(graph, p, q, walk_seed, numbers.start, rows)
        is_step = rows >= 0
        return Encoded(nodes, rows[is_step], np.count_nonzero(is_step, axis=1))

    total = per_node * len(nodes)
    jobs = slices(total, max(_JOB_STEPS, _JOB_STEPS_PER_NODE * len(nodes)) // length)
    counted = tracked(jobs, "Walking", "walks", total, lambda numbers: numbers.stop - numbers.start)
    return from_batches(of_jobs(counted, take), _RECIPE, destination, Places(other_paths=list(paths)))
