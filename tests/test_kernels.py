import math
import os

import numpy as np
import pytest
from fastvec.training.weights import aligned_rows
from scipy import sparse

import fastvec
from fastvec.corpus.frequencies import keep_probabilities, noise_shares
from fastvec.kernels import merging, sampling, word2vec
from fastvec.kernels import sparse as sparse_kernel
from fastvec.kernels.phrases import join_pairs
from fastvec.kernels.splitting import number_pieces
from fastvec.settings import make_settings
from fastvec.training.chunks import Chunks, noise_pools

from . import twins
from .conftest import python

AWKWARD_DIMS = [1, 7, 17, 100, 129]


def random_rows(count, dim, seed=0, size=1.0):
    rows = aligned_rows(count, dim)
    rows[:, :dim] = np.random.default_rng(seed).normal(0, size / math.sqrt(dim), (count, dim))
    return rows


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize("share", [True, False])
@pytest.mark.parametrize(
    ("dim", "window", "negatives"),
    [(1, 1, 1), (7, 5, 5), (17, 13, 2), (100, 5, 5), (129, 10, 15), (33, 50, 64), (4096, 2, 3)],
)
def test_word2vec_matches_its_twin(method, share, dim, window, negatives):
    generator = np.random.default_rng(dim)
    pools = noise_pools(make_settings(method, {"negatives": negatives, "share_negatives": share}))
    windows = sampling.draw_windows(generator.integers(-1, 23, 90, np.int32), 3, 85, window, True, 1)
    count = word2vec.noise_needed(windows, pools, method == "cbow")
    noise = (2 * generator.integers(23, size=count) + 1).astype(np.uint32)
    table = random_rows(46, dim, size=1.5)
    expected = table.astype(np.float64)
    loss, terms = getattr(word2vec, method)(table, windows, noise, pools, 0.01)
    assert (loss, terms) == pytest.approx(getattr(twins, method)(expected, windows, noise, pools, 0.01), rel=1e-4)
    np.testing.assert_allclose(table, expected, atol=2e-4)
    assert not table[:, dim:].any()


def test_the_worked_step():
    table = aligned_rows(6, 2)
    table[0, :2], table[3, :2], table[5, :2] = (0.5, 0.5), (1, 0), (0, 1)
    windows = sampling.draw_windows(np.array([0, 1], np.int32), 0, 1, 1, False, 0)
    pools = noise_pools(make_settings("skipgram", {"negatives": 1, "share_negatives": False}))
    noise = np.full(word2vec.noise_needed(windows, pools, False), 5, np.uint32)
    assert word2vec.skipgram(table, windows, noise, pools, 0.5) == pytest.approx((1.4482, 1), abs=1e-4)
    np.testing.assert_allclose(table[0, :2], (0.6888, 0.1888), atol=1e-4)


def test_rows_of_sixteen_lanes_give_the_same_answers(tmp_path):
    """AVX-512 machines take this path. LLVM can lower it for any CPU, so it is tested on all of them."""
    code = (
        "from fastvec.kernels import llvm; llvm.WIDTH = 24 - llvm.WIDTH\n"
        "llvm.SLICE = llvm.ir.VectorType(llvm.ir.FloatType(), llvm.WIDTH)\n"
        "from tests import test_kernels as t\n"
        "t.test_word2vec_matches_its_twin('skipgram', True, 17, 13, 2)\n"
        "t.test_word2vec_matches_its_twin('cbow', True, 100, 5, 5)\n"
        "t.test_glove_matches_its_twin(17); print('same')"
    )
    assert python(code, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) == "same"


def test_sixteen_tokens_give_130_pairs():
    windows = sampling.draw_windows(np.arange(16, dtype=np.int32), 0, 16, 5, False, 0)
    assert np.sum(windows.right - windows.left - 1) == 130


def test_a_shrunk_window_is_uniform():
    windows = sampling.draw_windows(np.zeros(50_020, np.int32), 10, 50_010, 5, True, 3)
    radii = (windows.right - windows.left) // 2
    np.testing.assert_allclose(np.bincount(radii) / len(radii), [0, 0.2, 0.2, 0.2, 0.2, 0.2], atol=0.01)


def test_subsampling_follows_the_rule():
    chances = keep_probabilities(np.array([54, 946]), 0.001)
    assert chances[0] == pytest.approx(0.155, abs=5e-4)
    keep = (np.array([1, chances[0], 1, 0]) * 2**31).astype(np.uint32)
    tokens = np.tile(np.array([0, 1, -1, 2, 2**31 - 1, -7], np.int32), 20_000)
    kept, first, last = sampling.subsample(tokens, 0, keep, 5, 0, len(tokens))
    np.testing.assert_allclose(np.bincount(kept + 1) / 20_000, [1, 0.155, 1], atol=0.01)
    assert (first, last) == (0, len(kept))


@pytest.mark.parametrize("exponent", [0.75, 0, -1, 500])
@pytest.mark.parametrize("size", [1, 2, 997])
def test_noise_has_the_right_distribution(size, exponent):
    shares = noise_shares(np.random.default_rng(size).zipf(1.5, size), exponent)
    table = sampling.alias_table(shares * size)
    own = table[:, 2] / 2**32
    np.testing.assert_allclose(
        (np.bincount(table[:, 0], own) + np.bincount(table[:, 1], 1 - own, size)) / size, shares, atol=1e-8
    )
    drawn = sampling.draw_noise(table, 200_000, 1) // 2
    np.testing.assert_allclose(np.bincount(drawn, minlength=size) / len(drawn), shares, atol=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_chunks_cut_no_window(seed):
    """Whatever the chunks' length, the pairs are the same: even where rare words leave long gaps."""
    generator = np.random.default_rng(seed)
    documents = [generator.integers(8 if k % 2 else 3000, size=generator.integers(1, 900)) for k in range(9)]
    corpus = fastvec.Corpus.build(documents)
    options = {"window": 7, "shrink_window": False, "subsample": [0, 0.001][seed % 2], "min_count": 20}
    chunks, found = Chunks(corpus, make_settings("skipgram", options).fitted(corpus.n_tokens)), []
    chunks._order = lambda _: (np.arange(chunks.steps), [1, 2, 3])
    for length in (37, len(corpus.tokens)):
        chunks.length = length
        chunks.steps, matrix = math.ceil(len(corpus.tokens) / chunks.length), np.zeros((chunks.words,) * 2)
        for step in range(chunks.steps):
            for centre, contexts in twins.contexts_of(chunks.draw(0, step).windows):
                np.add.at(matrix[centre // 2], contexts // 2, 1)
        found.append(matrix)
    assert found[0].any()
    np.testing.assert_array_equal(*found)
    if not options["subsample"]:
        np.testing.assert_array_equal(found[0], twins.cooccurrence(corpus, corpus.words[: chunks.words], 7, "uniform"))


@pytest.mark.parametrize("dim", AWKWARD_DIMS)
def test_merge_matches_its_twin(dim):
    generator, table = np.random.default_rng(dim), random_rows(203, dim)
    changes = np.stack([random_rows(203, dim, seed) + random_rows(203, dim, 9) for seed in range(3)])
    touched = generator.random((3, 203)) < 0.6
    expected = table + twins.merged(changes * touched[..., None], np.resize([1, 1.5], 203))
    for span in ((0, 71), (71, 203)):
        merging.merge(
            table, tuple(map(np.flatnonzero, touched)), tuple(changes[k, touched[k]] for k in range(3)), 1.5, *span
        )
    np.testing.assert_allclose(table, expected, atol=1e-5)


@pytest.mark.parametrize("dim", AWKWARD_DIMS)
def test_borrowed_rows_merge_with_other_threads_changes(dim):
    table, rows, noise = random_rows(14, dim), np.array([1, 3, 5], np.uint32), np.array([9, 1], np.uint32)
    snapshot = merging.borrow(table, 4, 10, rows, noise)
    assert (rows.tolist(), noise.tolist()) == ([11, 13, 5], [9, 11])
    changes = np.stack([random_rows(4, dim, seed) + random_rows(4, dim, 9) for seed in (1, 2)])
    expected = table[:4] + twins.merged(changes, 1.25)
    table[:4] += changes[0]
    table[10:] += changes[1]
    merging.give_back(table, 10, snapshot, 1.25)
    np.testing.assert_allclose(table[:4], expected, atol=1e-5)


@pytest.mark.parametrize("dim", AWKWARD_DIMS)
def test_sparse_product_matches_scipy(dim):
    matrix = sparse.random_array((41, 41), density=0.3, format="csr", dtype=np.float32, rng=dim)
    dense, product = random_rows(41, dim), random_rows(41, dim, 1)
    sparse_kernel.multiply(matrix.indptr.astype(np.int64), matrix.indices.view(np.uint32), matrix.data, dense, product)
    np.testing.assert_allclose(product, matrix @ dense, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_pieces_match_str_split(seed):
    generator = np.random.default_rng(seed)
    parts = ["a", "b", "é", "\0", "\x01", "longer-than-eight", " ", "  ", "\t", "\n", "\x1f"]
    documents = [
        "".join(parts[k] for k in generator.integers(len(parts), size=size)) for size in generator.integers(40, size=50)
    ]
    text = np.frombuffer("".join(documents).encode(), np.uint8)
    offsets = np.cumsum([0, *(len(document.encode()) for document in documents)])
    offsets.flags.writeable = False
    ids, lengths, spelled, ends = number_pieces(text, offsets)
    pieces = [spelled[ends[k] : ends[k + 1]].tobytes().decode() for k in range(len(ends) - 1)]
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
    joined, used = join_pairs(tokens, pairs[:, 0].searchsorted(np.arange(7)), pairs[:, 1].astype(np.int32), 6)
    assert used == len(tokens)
    assert joined.tolist() == twins.join_pairs(
        tokens.tolist(), {tuple(pair): 6 + k for k, pair in enumerate(pairs.tolist())}
    )
