"""A graph as users have it, as its nodes and a sparse matrix of its edges' weights."""

import reprlib
from collections.abc import Set as AbstractSet
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError
from .._base.destination import Destination
from .._base.notices import note, warn
from ..text.columns import NoColumnError, arrays_of, is_text, to_arrow, unpacked
from ..text.names import id_arrays, joined_ids
from ..text.reading import Reading
from ..text.sources import Reader
from .vocabulary import is_word


class Edges(NamedTuple):
    """Edge k goes from nodes[sources[k]] to nodes[targets[k]]. `paths` are the files that were read."""

    nodes: pa.Array
    sources: NDArray[Any]
    targets: NDArray[Any]
    weights: NDArray[np.float64]
    paths: tuple[str, ...] = ()


def _weights(column: Any) -> NDArray[np.float64]:
    """A missing one is NaN."""
    numbers = []
    for array in map(unpacked, arrays_of(column)):
        if is_text(array.type):
            array = pc.utf8_trim_whitespace(array.cast(pa.string()))
            array = pc.if_else(pc.equal(array, ""), None, array)
        try:
            numbers.append(array.cast(pa.float64(), safe=False))
        except pa.ArrowException as error:
            raise InputError(f"each edge's weight must be a number such as 2.5; correct it ({error})") from None
    return np.asarray(pa.chunked_array(numbers, pa.float64()).to_numpy())


def _first_edge_is_isolated(sources: NDArray[Any], targets: NDArray[Any]) -> bool:
    """Whether the first edge has two ends that no other has."""
    first = [sources[0], targets[0]]
    return (
        len(sources) > 2 and min(first) >= 0 and not any(np.isin(ends[1:], first).any() for ends in (sources, targets))
    )


def _of_table(source: Any, reading: Reading, destination: Destination | None) -> Edges:
    if len(reading.column) not in (0, 2):
        raise InputError(f"column= takes the two ends of an edge, as in column=[0, 1], not {list(reading.column)}")
    source = list(source) if isinstance(source, AbstractSet) else source  # NetworkX's view of edges is a mapping too.
    reader = Reader(reading, (), False, destination, unnamed_columns=2)
    ends: tuple[list[pa.Array], ...] = [], []
    weights = [np.empty(0)]
    first_lines: list[int] = []
    try:
        for rows in reader.rows(source):
            for column, found in zip(rows.columns, ends, strict=False):
                found += id_arrays(column, len(rows.lines) > 0, reading.revision)
            first_lines.extend(rows.lines[:1])
            weights += map(_weights, rows.columns[2:])
    except NoColumnError as error:
        raise InputError(
            f"{error}. A row is one edge: name any weights with weight_column=, and if other columns remain, the two "
            "ends, as in column=[0, 1]. An adjacency matrix must be SciPy's sparse one"
        ) from None
    finally:
        reader.close()
    numbered = joined_ids([*ends[0], *ends[1]]).dictionary_encode()
    del ends
    sources, targets = numbered.indices.fill_null(-1).to_numpy().reshape(2, -1)
    if first_lines[:1] == [1] and not reading.column and _first_edge_is_isolated(sources, targets):
        names = [numbered.dictionary[int(end[0])].as_py() for end in (sources, targets)]
        warn(f"the first row is read as an edge, but its ends are in no other; if it is a header, pass column={names}")
    is_edge = (sources >= 0) & (targets >= 0)
    halves = np.count_nonzero((sources >= 0) != (targets >= 0))
    if halves:
        note(f"{halves:,} rows have one end empty, so each gives a node and no edge")
    weight = np.concatenate(weights)[is_edge] if reading.other_columns else np.ones(np.count_nonzero(is_edge))
    return Edges(numbered.dictionary, sources[is_edge], targets[is_edge], weight, tuple(reader.paths))


def _of_matrix(matrix: Any, directed: bool | None) -> Edges:
    from scipy.sparse import csr_array, triu

    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"a matrix of edges must be square, not of shape {matrix.shape}; where rows and columns are different "
            "nodes, pass scipy.sparse.bmat([[None, matrix], [matrix.T, None]])"
        )
    matrix = csr_array(matrix, dtype=np.float64)
    is_symmetric = not (matrix != matrix.T).nnz
    if directed is None and not is_symmetric:
        note("The matrix is not symmetric, and its edges are walked both ways (directed=True turns this off)")
    cells = (triu(matrix) if is_symmetric and not directed else matrix).tocoo()
    return Edges(pa.array(np.arange(matrix.shape[0], dtype=np.int64)), cells.row, cells.col, cells.data)


def _of_networkx(graph: Any, directed: bool, attribute: Any) -> Edges:
    nodes = list(graph)
    for node in nodes:
        if not is_word(node) or isinstance(node, str) != isinstance(nodes[0], str):
            raise InputTypeError(
                f"nodes must be all strings or all integers, and one is {reprlib.repr(node)}; rename them, as with "
                "networkx.relabel_nodes(graph, str)"
            )
    numbers = {node: number for number, node in enumerate(nodes)}
    if directed and not graph.is_directed():
        graph = graph.to_directed(as_view=True)
    edges = list(graph.edges(data=attribute or "weight", default=None if attribute else 1))
    for source, target, weight in edges:
        if weight is None:
            name = attribute or "weight"
            raise InputError(f"the edge from {source!r} to {target!r} has no {name!r}; check weight_column=")
    sources, targets = (np.array([numbers[edge[end]] for edge in edges], np.int32) for end in (0, 1))
    return Edges(to_arrow([nodes]).flatten(), sources, targets, _weights([edge[2] for edge in edges]))


def _as_matrix(edges: Edges) -> Any:
    """The weights of repeated edges are added up, as shares of the largest, so that no sum overflows."""
    from scipy.sparse import coo_array

    nodes, sources, targets, weights, _ = edges
    for edge in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        ends = f"{nodes[int(sources[edge])].as_py()!r} to {nodes[int(targets[edge])].as_py()!r}"
        raise InputError(
            f"the edge from {ends} has the weight {weights[edge]:g}, and a weight must be a finite number that is "
            "not negative; correct it, or leave such edges out"
        )
    if not weights.any():
        raise InputError("the graph has no edges, or none with a weight above 0")
    return coo_array((weights / weights.max(), (sources, targets)), (len(nodes),) * 2).tocsr()


def read_graph(
    source: Any, reading: Reading, directed: bool | None, destination: Destination | None
) -> tuple[pa.Array, Any, tuple[str, ...]]:
    """The nodes, a CSR matrix of weights with a cell for each way that an edge can be walked, and the files read."""
    is_networkx = hasattr(source, "is_multigraph")
    is_matrix = hasattr(source, "tocsr")
    if ((is_networkx or is_matrix) and reading.column) or (is_matrix and reading.other_columns):
        raise InputError("this graph has no columns; leave out column=, and for a matrix weight_column= too")
    if is_networkx:
        directed = source.is_directed() if directed is None else directed
        edges = _of_networkx(source, directed, next(iter(reading.other_columns), None))
    else:
        edges = _of_matrix(source, directed) if is_matrix else _of_table(source, reading, destination)
    matrix = _as_matrix(edges)
    nodes = edges.nodes
    paths = edges.paths
    # The edges and what was read of them take several times the matrix's memory.
    del edges
    pa.default_memory_pool().release_unused()
    if not directed:
        # A loop is its own way back, so it is halved before it is added to itself.
        rows = np.arange(len(nodes), dtype=np.int32).repeat(np.diff(matrix.indptr))
        matrix.data[rows == matrix.indices] /= 2
        matrix += matrix.T
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return nodes, matrix, paths
