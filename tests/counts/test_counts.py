import errno
import pickle
import tempfile

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import fastvec
from fastvec._base import machine
from fastvec.corpus import pairs
from fastvec.corpus.tokens import TokenMap
from fastvec.counts import cells
from fastvec.training.svd import truncated_svd

from .. import twins
from ..conftest import overwrites_a_map


@pytest.mark.parametrize("weighting", ["uniform", "harmonic", "linear"])
@pytest.mark.parametrize(("window", "min_count"), [(1, 1), (4, 3), (30, 2), (1000, 5)])
def test_counts_match_their_twin_in_any_bands_and_threads(block_sizes, weighting, window, min_count):
    generator = np.random.default_rng(window)
    corpus = fastvec.Corpus.build([generator.zipf(1.3, size) % 150 for size in generator.integers(1, 80, 40)])
    whole = fastvec.cooccurrence(corpus, window, weighting, min_count, threads=1)
    np.testing.assert_allclose(
        whole.matrix.toarray(), twins.cooccurrence(corpus, whole.words, window, weighting), rtol=1e-12
    )
    assert whole.matrix.has_canonical_format
    block_sizes(counted_tokens=53, files_a_sum=3, csr_cells=200, spill_bytes=1000)
    in_pieces = fastvec.cooccurrence(corpus, window, weighting, min_count, threads=3).matrix
    rounding = 1e-14 if weighting == "harmonic" and window > 22 else 0
    np.testing.assert_allclose(in_pieces.toarray(), whole.matrix.toarray(), rtol=rounding)
    assert in_pieces.has_canonical_format


@pytest.mark.parametrize("piece", [1, 7, 100, 10_000])
@pytest.mark.parametrize("successors", [False, True])
def test_counting_reads_the_tokens_once_and_trusts_only_them(block_sizes, monkeypatch, piece, successors):
    tokens = np.append(np.random.default_rng(piece).integers(-1, 12, 299), -1).astype(np.int32)
    source, read, done = TokenMap([tokens], 300, 0), [], []
    blocks = source.blocks
    monkeypatch.setattr(source, "blocks", lambda size: (read.append(len(part)) or part for part in blocks(size)))
    block_sizes(counted_tokens=piece)
    claimed = np.array([1, 10**6, 0, 1, 1, 1, 1, 1, 1])
    found = pairs.count_blocks(source, claimed, np.ones(1), 1, successors=successors, advance=done.append)
    kept, expected = tokens if successors else tokens[tokens < 9], np.zeros((13, 13))
    np.add.at(expected, (kept[:-1], kept[1:]), 1)
    expected = (expected if successors else expected + expected.T)[:9, :9] * (claimed > 0)[:, None]
    np.testing.assert_array_equal(cells.to_csr(found, 9, 1, np.float64, 12).toarray(), expected)
    assert (sum(read), sum(done)) == (300, np.isin(tokens, np.flatnonzero(claimed)).sum())


def test_a_full_disk_names_its_remedy(corpus, block_sizes, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    block_sizes(counted_tokens=20_000)
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", full)
    with pytest.raises(OSError, match="set TMPDIR"):
        fastvec.cooccurrence(corpus)


def test_columns_are_sorted_in_a_wide_vocabulary():
    corpus = fastvec.Corpus.build(np.random.default_rng(0).integers(9000, size=(3, 20_000)))
    matrix = fastvec.cooccurrence(corpus, 3, min_count=1).matrix
    assert matrix.has_canonical_format
    assert (matrix != matrix.T).nnz == 0
    assert matrix.sum() == 3 * 2 * (3 * 20_000 - 6)


def test_indices_widen_past_two_to_the_31_cells():
    assert (cells.index_type(2**31 - 1), cells.index_type(2**31)) == (np.int32, np.int64)


@pytest.mark.parametrize(("shift", "smoothing"), [(1, 1), (5, 1), (2, 0.75), (1, 0)])
def test_pmi_follows_the_formula(corpus, shift, smoothing):
    counted = fastvec.cooccurrence(corpus, max_vocab=300)
    dense = counted.matrix.toarray()
    sums = dense.sum(axis=1)
    with np.errstate(divide="ignore"):
        pmi = np.log(dense / np.outer(sums, sums**smoothing / np.sum(sums**smoothing)) / shift)
    np.testing.assert_allclose(counted.pmi(shift, smoothing).toarray(), np.where(dense > 0, pmi, 0), atol=1e-12)
    np.testing.assert_allclose(counted.ppmi(shift, smoothing).toarray(), np.maximum(pmi, 0), atol=1e-12)
    assert counted["1", "2"] == dense[counted.words.index("1"), counted.words.index("2")]


@pytest.mark.parametrize("method", ["glove", "svd"])
def test_saved_streamed_and_fresh_counts_train_alike(corpus, tmp_path, block_sizes, method):
    block_sizes(csr_cells=50_000, scratch_bytes=0)
    counting, options = {"window": 3, "weighting": "linear"}, {"dim": 5} | ({"epochs": 2} if method == "glove" else {})
    in_memory = fastvec.cooccurrence(corpus, **counting)
    in_memory.save(tmp_path / "saved.parquet")
    streamed = fastvec.cooccurrence(corpus, **counting, path=tmp_path / "streamed.parquet")
    expected = fastvec.train(corpus, method, **counting, **options)
    for source in (in_memory, tmp_path / "saved.parquet", streamed):
        assert fastvec.train(source, method, **options) == expected
    assert (streamed.matrix != in_memory.matrix).nnz == 0
    assert tuple(pq.read_table(tmp_path / "saved.parquet")["word"].to_pylist()) == in_memory.words


def test_contradictions_with_counts_are_refused(corpus):
    counted = fastvec.cooccurrence(corpus, window=3)
    with pytest.raises(ValueError, match="window=4 contradicts.*window=3"):
        fastvec.train(counted, "glove", window=4)
    with pytest.raises(ValueError, match="trains on a corpus"):
        fastvec.train(counted)


@pytest.mark.parametrize(("size", "rank", "true_rank"), [(300, 20, 300), (300, 1, 300), (9, 8, 9), (200, 30, 10)])
def test_svd_matches_the_dense_one(size, rank, true_rank):
    dense = sparse.random_array((size, size), density=0.3, rng=size).toarray() / np.arange(1, size + 1) ** 0.5
    dense[:, true_rank:] = 0
    left, singular, right = truncated_svd(sparse.csr_array(dense.astype(np.float32)), rank, 0, 2)
    exact = np.linalg.svd(dense, compute_uv=False)
    np.testing.assert_allclose(singular, exact[:rank], rtol=2e-3, atol=1e-4)
    assert np.linalg.norm(dense - left * singular @ right.T) == pytest.approx(
        np.linalg.norm(exact[rank:]), rel=1e-3, abs=1e-3
    )


def test_an_svd_that_does_not_settle_is_an_error(corpus, monkeypatch):
    monkeypatch.setattr("fastvec.training.svd.MAX_ROUNDS", 2)
    with pytest.raises(ValueError, match="did not settle in 2 rounds.*lower dim"):
        fastvec.train(corpus, "svd", dim=20)


def test_svd_model(corpus):
    model = fastvec.train(corpus, "svd", dim=6, shift=2, singular_exponent=0.5)
    exact = np.linalg.svd(fastvec.cooccurrence(corpus, 5, "linear").ppmi(2, 0.75).toarray(), compute_uv=False)
    assert model.explained_share == pytest.approx(np.sum(exact[:6] ** 2) / np.sum(exact**2), rel=5e-3)
    np.testing.assert_allclose(np.linalg.norm(model.input_vectors, axis=0), exact[:6] ** 0.5, rtol=5e-3)


def test_svd_refusals(corpus):
    with pytest.raises(ValueError, match="lower dim"):
        fastvec.train(corpus, "svd", dim=10, max_vocab=10)
    with pytest.raises(ValueError, match="lower shift"):
        fastvec.train(corpus, "svd", shift=1e9)


@pytest.mark.parametrize("method", ["glove", "svd"])
def test_a_word_with_no_contexts_is_finite(method):
    model = fastvec.train(["a b c d", "b a", "alone"] * 5, method, dim=2)
    assert np.isfinite(model["alone"]).all()


def test_a_matrix_too_large_is_refused_but_streams_to_a_file(corpus, monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "memory", lambda: 100_000)
    with pytest.raises(ValueError, match="about .* cells would need.*max_vocab"):
        fastvec.cooccurrence(corpus)
    assert fastvec.cooccurrence(corpus, path=tmp_path / "c.parquet")._cells.size > 100_000 / 12


def test_sharing_negatives_keeps_the_objective():
    generator = np.random.default_rng(0)
    chances = generator.dirichlet(np.ones(30), 6)
    corpus = fastvec.Corpus.build([generator.choice(30, 20, p=chances[k % 6]) for k in range(3000)])
    options = {
        "dim": 16,
        "epochs": 8,
        "subsample": 0,
        "noise_exponent": 1,
        "shrink_window": False,
        "learning_rate": 0.02,
    }
    for share in (True, False):
        fit = fastvec.evaluate.pmi_fit(fastvec.train(corpus, share_negatives=share, threads=1, **options), corpus)
        assert fit.r > 0.97
        assert (fit.slope, fit.intercept) == pytest.approx((1, 0), abs=0.12)
        assert len(fit.pairs) == len(fit.dots) > 800


def test_nothing_done_to_the_matrix_reaches_a_kernel(corpus):
    counted = fastvec.cooccurrence(corpus, max_vocab=50)
    expected = fastvec.train(counted, "glove", dim=3, epochs=1)
    for counts in (counted, pickle.loads(pickle.dumps(counted))):
        matrix = counts.matrix
        for part in (matrix.data, matrix.indices, matrix.indptr):
            with pytest.raises(ValueError, match="read-only"):
                part[0] = 10**9
        matrix.indices = matrix.indices + 10**9
        for name in ("matrix", "words", "counts"):
            with pytest.raises(AttributeError):
                setattr(counts, name, None)
        counts.counts.shape = (1, -1)
        assert fastvec.train(counts, "glove", dim=3, epochs=1) == expected


@overwrites_a_map
def test_counts_whose_file_was_overwritten_are_refused(corpus, tmp_path):
    counts = fastvec.cooccurrence(corpus, max_vocab=50, path=tmp_path / "c")
    (tmp_path / "c").write_bytes(b"")
    with pytest.raises(ValueError, match="overwritten"):
        counts.ppmi()


def test_stored_cells_outside_the_matrix_are_refused(corpus, tmp_path):
    counted = fastvec.cooccurrence(corpus, max_vocab=50)
    matrix = counted.matrix.copy()
    matrix.indices[7] = 10**9
    counted._cells = cells.MemoryCells(counted.counts, matrix)
    counted.save(tmp_path / "c")
    with pytest.raises(ValueError, match="outside the matrix"):
        fastvec.train(tmp_path / "c", "glove")
