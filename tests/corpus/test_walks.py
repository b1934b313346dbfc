import gzip
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import fastvec
from fastvec.cli import main
from fastvec.corpus.walks import _running_shares
from fastvec.kernels.walks import Graph, walk

EDGES = [("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")]


def steps(corpus):
    return Counter(pair for nodes in corpus for pair in pairwise(nodes))


def both_ways(edges):
    return {*edges, *(edge[::-1] for edge in edges)}


def chances_by_numpy(weights, previous, node, p, q):
    """node2vec's distribution of the next node."""
    biases = np.where(weights[previous] > 0, 1.0, 1 / q)
    biases[previous] = 1 / p
    return biases * weights[node] / (biases @ weights[node])


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (1e-6, 1), (1e6, 1e6), (3, 3), (1, 1e-6)])
@pytest.mark.parametrize(("is_weighted", "is_directed"), [(False, False), (True, False), (True, True)])
def test_the_kernel_steps_as_its_twin_says(p, q, is_weighted, is_directed):
    generator = np.random.default_rng(3)
    weights = (generator.random((7, 7)) < 0.45) * (generator.random((7, 7)) + 0.2)
    weights = weights if is_directed else weights + weights.T
    weights = weights if is_weighted else 1.0 * (weights > 0)
    weights[5] *= not is_directed
    matrix = sparse.csr_array(weights)
    rows = np.tile(np.arange(7, dtype=np.int32), 9001)[:, None].repeat(3, axis=1)
    walk(Graph(matrix.indptr.astype(np.int64), matrix.indices, _running_shares(matrix)), 1.0 * p, 1.0 * q, 1, 5, rows)
    for previous, node in np.argwhere(weights):
        starts = rows[rows[:, 0] == previous]
        after = starts[starts[:, 1] == node, 2]
        assert len(after) / len(starts) == pytest.approx(weights[previous, node] / weights[previous].sum(), abs=0.025)
        if weights[node].any():
            expected = chances_by_numpy(weights, previous, node, p, q)
            found = np.bincount(after, minlength=7) / len(after)
            assert (
                np.abs(found - expected) <= 5 * np.sqrt(expected / len(after)) + 2 * (expected > 0) / len(after)
            ).all()
        else:
            assert set(after) == {-1}


def test_walks_depend_on_the_seed_and_not_on_the_threads(monkeypatch):
    whole = list(fastvec.walks(EDGES, length=7, per_node=33, p=0.5, q=2, threads=1))
    monkeypatch.setattr(fastvec.corpus.walks, "_JOB_STEPS", 1)
    assert list(fastvec.walks(EDGES, length=7, per_node=33, p=0.5, q=2, threads=3)) == whole
    assert list(fastvec.walks(EDGES, length=7, per_node=33, p=0.5, q=2, seed=1)) != whole
    assert Counter((nodes[0], len(nodes)) for nodes in whole) == {(node, 7): 33 for node in "abcd"}


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        np.array,
        pd.DataFrame,
        lambda edges: pd.DataFrame(edges, columns=["u", "v"], dtype="category"),
        lambda edges: pa.table(list(zip(*edges, strict=True)), ["u", "v"]),
        lambda edges: [{"from": a, "to": b} for a, b in edges],
    ],
)
@pytest.mark.parametrize("edges", [EDGES, [(-1, 0), (0, 10**15), (7, 0)]])
def test_tables_keep_their_nodes_names_and_types(make, edges):
    assert steps(fastvec.walks(make(edges))).keys() == both_ways(edges)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", b"a\tb\nb\tc\nc\ta\nc\td\n"),
        ("a.tsv.gz", gzip.compress(b"a\tb\nb\tc\nc\ta\nc\td")),
        ("a.txt", b"# A graph\n# FromNodeId\tToNodeId\na\tb\nb\tc\nc\ta\nc\td\n"),
        ("a.edges", b"% sym unweighted\n% 4 4 4\na b\nb  c\nc a \n\nc d\n"),
        ("a.csv", b"\xef\xbb\xbfSource,Target\r\na,b\r\nb, c\r\nc,a\r\nc,d\r\n"),
        ("a.csv", b'"node_1";"node_2"\n"a";"b"\n"b";"c"\n"c";"a"\n"c";"d"\n'),
        ("a.jsonl", b'{"u":"a","v":"b"}\n{"v":"c","u":"b"}\n{"u":"c","v":"a"}\n{"u":"c","v":"d"}\n'),
    ],
)
def test_files_as_they_are_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert steps(fastvec.walks(tmp_path / name)).keys() == both_ways(EDGES)


def test_a_third_column_must_be_accounted_for(write):
    path = write("a.csv", ",u,v,w\n0,a,b,1\n,,,\n1,a,c,3\n")
    with pytest.raises(ValueError, match=r"its columns are.*column=\[0, 1\]"):
        fastvec.walks(path)
    found = steps(fastvec.walks(path, column=["u", "v"], weight_column="w", per_node=100))
    assert found["a", "c"] / found["a", "b"] == pytest.approx(3, rel=0.1)


def test_repeated_edges_add_up_and_a_loop_counts_once():
    found = steps(fastvec.walks([("a", "b"), ("b", "a"), ("a", "c"), ("a", "a")], per_node=200))
    assert [found["a", node] / found["a", "c"] for node in "ab"] == pytest.approx([1, 2], rel=0.1)


def test_a_walk_stops_at_a_dead_end_and_a_lone_node_gets_zeros():
    edges = [("a", "b", 1), ("b", "c", 2), ("c", "d", 0), ("e", None, None)]
    corpus = fastvec.walks(edges, directed=True, weight_column=2, per_node=1)
    assert sorted(corpus) == [["a", "b", "c"], ["b", "c"], ["c"], ["d"], ["e"]]
    model = fastvec.train(corpus, dim=4)
    assert {node for node in model if model[node].any()} == {"a", "b", "c"}


def test_a_matrix_is_walked_like_its_edges():
    upper = sparse.coo_array(([1.0, 3.0, 2.0], ([0, 0, 2], [1, 2, 2])), (4, 4))
    symmetric = sparse.csr_matrix(upper + sparse.triu(upper, 1).T)
    for matrix in (upper, symmetric):
        corpus = fastvec.walks(matrix, per_node=300)
        found = steps(corpus)
        assert sorted(corpus.words) == [0, 1, 2, 3]
        assert [found[0, 2] / found[0, 1], found[2, 0] / found[2, 2]] == pytest.approx([3, 1.5], rel=0.1)
    assert steps(fastvec.walks(upper, directed=True)).keys() == {(0, 1), (0, 2), (2, 2)}
    assert upper.data.tolist() == [1, 3, 2]


def test_networkx_graphs():
    import networkx as nx

    assert steps(fastvec.walks(nx.DiGraph(EDGES))).keys() == set(EDGES)
    assert steps(fastvec.walks(nx.DiGraph(EDGES), directed=False)).keys() == both_ways(EDGES)
    assert steps(fastvec.walks(nx.Graph(EDGES).edges)).keys() == both_ways(EDGES)
    graph = nx.MultiGraph([(1, 2), (1, 2), (1, 3, {"weight": 4})])
    graph.add_node(9)
    corpus = fastvec.walks(graph, per_node=200)
    assert (steps(corpus)[1, 3] / steps(corpus)[1, 2], corpus.count(9)) == (pytest.approx(2, rel=0.1), 200)
    with pytest.raises(ValueError, match="has no 'wieght'"):
        fastvec.walks(graph, weight_column="wieght")
    with pytest.raises(TypeError, match="relabel_nodes"):
        fastvec.walks(nx.grid_2d_graph(2, 2))


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([("a", "b", -1)], {"weight_column": 2}, "from 'a' to 'b' has the weight -1"),
        ([("a", "b", np.inf)], {"weight_column": 2}, "must be a finite number"),
        ([("a", "b", "heavy")], {"weight_column": 2}, "must be a number"),
        (sparse.csr_array([[0, -2], [-2, 0]]), {}, "from 0 to 1 has the weight -2"),
        (sparse.csr_array((2, 3)), {}, "must be square"),
        ([], {}, "no edges"),
        (EDGES, {"p": 0}, "p must be"),
        (EDGES, {"length": 1}, "length must be"),
        (EDGES, {"column": 0}, "two ends"),
    ],
)
def test_mistakes(edges, options, message):
    with pytest.raises(ValueError, match=message):
        fastvec.walks(edges, **options)


def test_the_command_stores_walks_that_train_as_a_graph(write, tmp_path):
    edges = write("edges.txt", "a b 1\nb c 2\n")
    stored = str(tmp_path / "walks.parquet")
    flags = ["--weight-column", "2", "--directed", "-p", "2", "--q", "0.5", "--per-node", "1", "--length", "2"]
    assert main(["walks", str(edges), "-o", stored, *flags]) == 0
    assert sorted(fastvec.load(stored)) == [["a", "b"], ["b", "c"], ["c"]]
    assert fastvec.train(stored, dim=2).settings.neighbour_weight > 0
    with pytest.raises(ValueError, match="input"):
        fastvec.walks(edges, edges, weight_column=2)


def communities(size=40, seed=0):
    """Nodes with the same remainder by 4 are linked more often."""
    pairs = np.argwhere(np.tri(size, k=-1))
    chances = np.where((pairs[:, 0] - pairs[:, 1]) % 4, 0.01, 0.6)
    return pairs[np.random.default_rng(seed).random(len(pairs)) < chances]


@pytest.mark.parametrize(
    "options", [{}, {"method": "cbow"}, {"loss": "hierarchical"}, {"deterministic": True}], ids=str
)
def test_defaults_find_communities(options):
    found = fastvec.train(fastvec.walks(communities()), **options).neighbour_arrays(topn=5)
    assert np.mean(found.neighbours % 4 == found.words[:, None] % 4) > 0.9


def test_a_final_vector_has_its_neighbours_mean_added(block_sizes):
    corpus = fastvec.walks(communities(), length=10)
    plain = fastvec.train(corpus, dim=5, neighbour_weight=0, threads=1)
    units = plain.matrix / np.linalg.norm(plain.matrix, axis=1, keepdims=True)
    beside = fastvec.cooccurrence(corpus, 1, min_count=1).matrix.toarray()
    expected = units + 1.5 * beside @ units / beside.sum(axis=1, keepdims=True)
    block_sizes(counted_tokens=700, csr_cells=1)
    np.testing.assert_allclose(
        fastvec.train(corpus, dim=5, neighbour_weight=1.5, threads=1).matrix, expected, atol=1e-5
    )


def test_new_nodes_join_frozen_ones():
    edges = communities()
    first = fastvec.train(fastvec.walks(edges[edges[:, 0] < 36]))
    grown = fastvec.train(fastvec.walks(edges), init=first, freeze=True)
    np.testing.assert_array_equal(grown.matrix[: len(first)], first.matrix)
    assert [grown.most_similar(node, topn=1)[0][0] % 4 for node in range(36, 40)] == [0, 1, 2, 3]


def test_a_few_new_edges_leave_a_known_node_its_old_neighbours():
    first = fastvec.train(fastvec.walks(communities()))
    grown = fastvec.train(fastvec.walks([(0, 1), (1, 99)]), init=first)
    assert grown.similarity(0, first[0]) > 0.9
    assert grown.most_similar(99, topn=1)[0][0] % 4 == 1


@pytest.mark.parametrize("above", ["\n", ",\n", "# Flights\n\n", "\n# Flights\n\n# of 2020\n"])
def test_blank_lines_and_comments_above_a_header_make_no_nodes(write, above):
    assert sorted(fastvec.walks(write("a.csv", f"{above}source,target\na,b\nb,c\n")).words) == ["a", "b", "c"]


def test_a_first_row_that_may_be_a_header_is_pointed_out(write):
    path = write("a.csv", "airline,hub\na,b\nb,c\n")
    with pytest.warns(UserWarning, match=r"pass column=\['airline', 'hub'\]"):
        fastvec.walks(path)
    assert sorted(fastvec.walks(path, column=["airline", "hub"]).words) == ["a", "b", "c"]
