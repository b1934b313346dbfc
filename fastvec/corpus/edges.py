"""A graph as users have it, as its nodes and a sparse matrix of its edges' weights."""

import reprlib
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.checks import InputError, InputTypeError
from .._base.destination import Destination
from .._base.notices import note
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
    arrays = map(unpacked, arrays_of(column))
    trimmed = (pc.utf8_trim_whitespace(own.cast(pa.string())) if is_text(own.type) else own for own in arrays)
    try:
        numbers = [array.cast(pa.float64(), safe=False) for array in trimmed]
    except pa.ArrowException as error:
        raise InputError(f"each edge's weight must be a number; correct or fill in the column ({error})") from None
    return np.asarray(pa.chunked_array(numbers, pa.float64()).to_numpy())


def _of_table(source: Any, reading: Reading, destination: Destination | None) -> Edges:
    if len(reading.column) not in (0, 2):
        raise InputError(f"column= takes the two ends of an edge, as in column=[0, 1], not {list(reading.column)}")
    reader = Reader(reading, (), False, destination, unnamed_columns=2)
    ends: tuple[list[pa.Array], ...] = [], []
    weights = [np.empty(0)]
    try:
        for rows in reader.rows(source):
            for column, found in zip(rows.columns, ends, strict=False):
                found += id_arrays(column, len(rows.lines) > 0, reading.revision)
            weights += map(_weights, rows.columns[2:])
    except NoColumnError as error:
        raise InputError(f"{error}. An edge has two ends, as in column=[0, 1], and perhaps a weight_column=") from None
    finally:
        reader.close()
    numbered = joined_ids([*ends[0], *ends[1]]).dictionary_encode()
    sources, targets = numbered.indices.fill_null(-1).to_numpy().reshape(2, -1)
    is_edge = (sources >= 0) & (targets >= 0)
    halves = np.count_nonzero((sources >= 0) != (targets >= 0))
    if halves:
        note(f"{halves:,} rows have one end empty, so each gives a node and no edge")
    weight = np.concatenate(weights) if reading.other_columns else np.ones(len(sources))
    return Edges(numbered.dictionary, sources[is_edge], targets[is_edge], weight[is_edge], tuple(reader.paths))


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
    sources, targets = (np.array([numbers[edge[end]] for edge in edges], np.int32) for end in (0, 1))
    return Edges(to_arrow([nodes]).flatten(), sources, targets, _weights([edge[2] for edge in edges]))


def read_graph(
    source: Any, reading: Reading, directed: bool | None, destination: Destination | None
) -> tuple[pa.Array, Any, tuple[str, ...]]:
    """The nodes, a CSR matrix of weights with a cell for each way that an edge can be walked, and the files read."""
    from scipy.sparse import coo_array

    is_networkx = hasattr(source, "is_multigraph")
    is_matrix = hasattr(source, "tocsr")
    if ((is_networkx or is_matrix) and reading.column) or (is_matrix and reading.other_columns):
        raise InputError("this graph has no columns; leave out column=, and for a matrix weight_column= too")
    if is_networkx:
        directed = source.is_directed() if directed is None else directed
        edges = _of_networkx(source, directed, next(iter(reading.other_columns), None))
    else:
        edges = _of_matrix(source, directed) if is_matrix else _of_table(source, reading, destination)
    nodes, sources, targets, weights, paths = edges

    for edge in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        ends = f"{nodes[int(sources[edge])].as_py()!r} to {nodes[int(targets[edge])].as_py()!r}"
        raise InputError(
            f"the edge from {ends} has the weight {weights[edge]:g}, and a weight must be a finite number that is "
            "not negative; correct it, or leave such edges out"
        )
    if not weights.any():
        raise InputError("the graph has no edges, or none with a weight above 0")
    matrix = coo_array((weights / weights.max(), (sources, targets)), (len(nodes),) * 2).tocsr()
    if not directed:
        # A loop is its own way back, so it is halved before it is added to itself.
        rows = np.arange(len(nodes), dtype=np.int32).repeat(np.diff(matrix.indptr))
        matrix.data[rows == matrix.indices] /= 2
        matrix += matrix.T
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return nodes, matrix, paths
