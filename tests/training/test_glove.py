import numpy as np
import pytest

import fastvec
from fastvec.kernels import glove as kernels
from fastvec.kernels.llvm import padded
from fastvec.settings import make_settings
from fastvec.training import checkpoint, glove
from fastvec.training.schedulers import carry_on


def twin_step(table, width, row, others, counts, settings):
    """One row against some others. Rows end with a bias and a sum of squares."""
    w, c, rate = table[row], table[others], settings.learning_rate
    errors = c[:, :width] @ w[:width] + w[width] + c[:, width] - np.log(counts)
    slopes = np.minimum(1, (counts / settings.x_max) ** settings.weight_exponent) * errors
    w[width + 1] += kernels.SQUARE_SCALE * np.sum(slopes**2)
    c[:, width + 1] += kernels.SQUARE_SCALE * slopes**2
    own_moves, other_moves = -rate * slopes / np.sqrt(w[width + 1]), -rate * slopes / np.sqrt(c[:, width + 1])
    before = np.append(w[:width], 1)
    w[: width + 1] += own_moves @ np.column_stack([c[:, :width], np.ones(len(c))])
    c[:, : width + 1] += np.outer(other_moves, before)
    table[others] = c
    return np.sum(slopes * errors)


def twin_epoch(table, matrix, strata, settings):
    """Block by block: each word with its rarer contexts, then each context with its rarer words."""
    loss, seen = 0, np.zeros(matrix.shape, int)
    for diagonal in np.random.default_rng([settings.seed, 1]).permutation(strata):
        for a in range(strata):
            b = (a + diagonal) % strata
            for side, (row_stratum, column_stratum, view) in enumerate([(a, b, seen), (b, a, seen.T)]):
                for word in range(row_stratum, len(matrix), strata):
                    found = matrix[word].nonzero()[0]
                    found = found[(found % strata == column_stratum) & (found >= word + side)]
                    for part in (found[k : k + 8] for k in range(0, len(found), 8)):
                        rows = 2 * word + side, 2 * part + 1 - side
                        loss += twin_step(table, padded(settings.dim), *rows, matrix[word, part], settings)
                        view[word, part] += 1
    np.testing.assert_array_equal(seen, matrix > 0)
    return loss


@pytest.mark.parametrize(("dim", "exponent"), [(1, 0.75), (7, 0), (17, 1), (100, 0.75), (129, 0.3)])
def test_glove_matches_its_twin(dim, exponent):
    counts = fastvec.cooccurrence(np.random.default_rng(dim).zipf(1.3, (30, 90)) % 200, 4, "harmonic", 1)
    settings = make_settings("glove", {"dim": dim, "x_max": 5, "learning_rate": 0.05, "weight_exponent": exponent})
    trainer = glove.Glove(glove.in_blocks(counts, 3), settings, 1)
    expected, tally = trainer.table.rows.astype(np.float64), trainer.train_round(0, range(trainer.chunks), carry_on)
    loss = twin_epoch(expected, counts.matrix.toarray(), trainer.chunks, settings)
    assert tally == pytest.approx((trainer.chunks, loss, counts.matrix.nnz), rel=1e-4)
    np.testing.assert_allclose(trainer.table.rows, expected, atol=5e-4)


@pytest.fixture
def many_strata(block_sizes):
    block_sizes(glove_cells=5, glove_cells_a_thread=1)


@pytest.mark.usefixtures("many_strata")
def test_64_threads_give_the_bits_of_one(corpus):
    blocks = glove.in_blocks(fastvec.cooccurrence(corpus, 15), 1)
    assert glove.Glove(blocks, make_settings("glove", {}), 64).pool.threads == 64
    one, *others = (fastvec.train(corpus, "glove", dim=9, epochs=2, threads=threads) for threads in (1, 3, 64))
    for other in others:
        assert other == one
        assert [record.loss for record in other.history] == [record.loss for record in one.history]


def test_bands_sorted_side_by_side_give_the_blocks_of_one_band(corpus, block_sizes):
    counts = fastvec.cooccurrence(corpus, 5)
    expected = glove.in_blocks(counts, 1)
    block_sizes(csr_cells=1)
    found = glove.in_blocks(counts, 5)
    np.testing.assert_equal(found._replace(squares=0), expected._replace(squares=0))
    assert found.squares == pytest.approx(expected.squares, rel=1e-4)


def test_strata_suit_threads_caches_and_sixteen_bits():
    assert glove.stratum_count(15_000, 8_000_000) > 64
    assert glove.stratum_count(1_000_000, 10**9) == 333
    assert 10**8 / glove.stratum_count(10**8, 10**9) < 2**16


def test_glove_counts_once(corpus, monkeypatch):
    calls, count = [], fastvec.counts.cells.count_blocks
    monkeypatch.setattr(
        fastvec.counts.cells, "count_blocks", lambda *given, **named: calls.append(1) or count(*given, **named)
    )
    fastvec.train(corpus, "glove", dim=2, epochs=1)
    assert len(calls) == 1


def test_an_epoch_saved_with_other_strata_resumes(corpus, tmp_path, block_sizes, monkeypatch):
    """The first release cut large matrices into fewer diagonals."""
    options, save = {"dim": 9, "epochs": 4, "threads": 1}, checkpoint.Checkpoint.save
    expected = fastvec.train(corpus, "glove", **options)

    def save_and_stop(self, state, chunks, position):
        if position.history and position.tally.chunks > 5:
            save(self, state, chunks, position)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "is_due", lambda _: True)
        patch.setattr(checkpoint.Checkpoint, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            fastvec.train(corpus, "glove", checkpoint=tmp_path / "run", **options)
    block_sizes(glove_cells=5)
    resumed = fastvec.train(corpus, "glove", checkpoint=tmp_path / "run", **options)
    assert resumed.history[0].loss == expected.history[0].loss
    assert [record.loss for record in resumed.history] == pytest.approx([e.loss for e in expected.history], rel=0.1)
