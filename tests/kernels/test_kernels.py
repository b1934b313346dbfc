import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from fastvec.kernels import products as sparse_kernel
from fastvec.kernels.cooccurrence import join_pairs
from fastvec.text import encoding

from .. import twins
from ..conftest import random_rows

AWKWARD_DIMS = [1, 7, 17, 100, 129]


@pytest.mark.parametrize("dim", AWKWARD_DIMS)
def test_sparse_product_matches_scipy(dim):
    matrix = sparse.random_array((41, 41), density=0.3, format="csr", dtype=np.float32, rng=dim)
    dense, product = random_rows(41, dim), random_rows(41, dim + 32, 1)
    expected, cells = product.copy(), (matrix.indptr.astype(np.int64), matrix.indices.view(np.uint32), matrix.data)
    expected[:, 16 : 16 + dense.shape[1]] = matrix @ dense
    sparse_kernel.csr_times_dense(*cells, dense, product, 16)
    np.testing.assert_allclose(product, expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_pieces_match_str_split(seed):
    generator = np.random.default_rng(seed)
    parts = ["a", "b", "é", "\0", "\x01", "longer-than-eight", " ", "  ", "\t", "\n", "\x1f"]
    documents = [
        "".join(parts[k] for k in generator.integers(len(parts), size=size)) for size in generator.integers(40, size=50)
    ]
    words, ids, lengths, _ = encoding.pieces_of(pa.array(["not in the slice", *documents], pa.large_string())[1:])
    pieces = words.to_pylist()
    assert len(set(pieces)) == len(pieces)
    assert [pieces[k] for k in ids] == [piece for document in documents for piece in document.split()]
    assert lengths.tolist() == [len(document.split()) for document in documents]


@pytest.mark.parametrize("seed", range(5))
def test_joining_matches_its_twin(seed):
    generator = np.random.default_rng(seed)
    tokens, pairs = (
        np.append(generator.integers(-1, 6, 300), -1).astype(np.int32),
        np.argwhere(generator.random((6, 6)) < 0.4),
    )
    joined, used = join_pairs(
        tokens, pairs[:, 0].searchsorted(np.arange(7)), pairs[:, 1].astype(np.int32), np.zeros(len(pairs), np.int64), 6
    )
    assert used == len(tokens)
    assert joined.tolist() == twins.join_pairs(
        tokens.tolist(), {tuple(pair): 6 + k for k, pair in enumerate(pairs.tolist())}
    )
