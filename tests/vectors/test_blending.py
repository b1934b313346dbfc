import numpy as np
import pytest

import fastvec
from fastvec import Vectors, blend
from fastvec._base.linalg import unit
from fastvec.cli import main

WORDS = [f"w{k}" for k in range(3000)]
TRUTH = np.random.default_rng(0).normal(size=(len(WORDS), 8))


def view(seed, dim=8, rows=slice(None), noise=0.0, counts=None):
    """The planted vectors, turned into another space, with noise."""
    generator = np.random.default_rng(seed)
    turn = np.linalg.qr(generator.normal(size=(dim, dim)))[0][:8]
    return Vectors(WORDS[rows], (TRUTH @ turn + noise * generator.normal(size=(len(WORDS), dim)))[rows], counts)


def agreement(vectors, some=WORDS[:300], others=WORDS[:300]):
    found, planted = (unit(each[some]) @ unit(each[others]).T for each in (vectors, Vectors(WORDS, TRUTH)))
    return np.corrcoef(found.ravel(), planted.ravel())[0, 1]


def test_it_matches_the_formula():
    counts = 10_000 // np.arange(1, 3001) + 1
    sets = [view(1, noise=0.5, counts=counts), view(2, 11, noise=0.5, counts=counts)]
    joined = np.hstack([unit(each.matrix) for each in sets])
    joined = joined - np.average(joined, 0, np.sqrt(counts))
    _, singular, directions = np.linalg.svd(joined * counts[:, None] ** 0.25, full_matrices=False)
    expected, blended = unit(joined @ directions[:5].T * singular[:5] ** -0.25), blend(sets, dim=5)
    np.testing.assert_allclose(np.abs(unit(blended.matrix)), np.abs(expected), atol=1e-3)
    assert (list(blended), list(blended.counts), blend(sets).dim) == (WORDS, list(counts), 11)


def test_noise_that_the_sets_do_not_share_is_lessened():
    sets = [view(seed, noise=0.7) for seed in (1, 2, 3)]
    assert agreement(blend(sets)) > 0.1 + max(map(agreement, sets))


def test_words_of_different_sets_can_be_compared():
    blended = blend([view(1, rows=slice(2000)), view(2, 20, slice(1000, None))], dim=8)
    assert sorted(blended) == sorted(WORDS)
    assert agreement(blended, WORDS[:300], WORDS[-300:]) > 0.98


def test_frequent_words_come_first():
    one = Vectors(["c", "a", "b"], [[1, 0], [0, 1], [1, 1]], [50, 90, 2])
    other = Vectors(["a", "d", "b"], [[1], [2], [-1]], [70, 60, 3])
    blended = blend([one, other])
    assert dict(zip(blended, blended.counts.tolist(), strict=True)) == {"a": 90, "d": 60, "c": 50, "b": 3}
    assert blended.words == ("a", "d", "c", "b")
    uncounted = blend([one, Vectors(["d", "a", "b"], other.matrix)])
    assert (uncounted.words, uncounted.counts) == (("a", "d", "c", "b"), None)


def test_a_row_of_zeros_is_no_vector():
    sets = [view(1), view(2)]
    holed = [
        Vectors(WORDS, each.matrix * (np.arange(3000) >= k)[:, None]) for k, each in zip((1, 300), sets, strict=True)
    ]
    blended = blend(holed)
    assert not blended["w0"].any()
    assert agreement(blended, WORDS[1:300], WORDS[-300:]) > 0.98


def test_the_result_reads_text_as_its_corpus_did_and_is_stored(tmp_path):
    models = [fastvec.train(["The cat sat on a mat", "A dog ran"] * 9, method, dim=3) for method in ("cbow", "svd")]
    blended = blend(models)
    blended.save(tmp_path / "v.parquet")
    np.testing.assert_array_equal(fastvec.load(tmp_path / "v.parquet").embed(["CAT!"])[0], blended["cat"])


@pytest.mark.parametrize(
    ("sets", "options", "error", "message"),
    [
        (view(1), {}, TypeError, "a list"),
        ([view(1)], {}, ValueError, "at least two"),
        ([view(1), TRUTH], {}, TypeError, "not ndarray"),
        ([view(1), view(2)], {"dim": 17}, ValueError, "from 1 to 16"),
        ([view(1), Vectors(range(3000), TRUTH)], {}, ValueError, "integers"),
        ([view(1, rows=slice(100)), view(2, rows=slice(95, None))], {}, ValueError, "5 words in common"),
    ],
)
def test_what_cannot_be_blended_is_refused(sets, options, error, message):
    with pytest.raises(error, match=message):
        blend(sets, **options)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    view(1).save("one.parquet")
    view(2, rows=slice(500)).save("other.bin")
    assert main(["blend", "one.parquet", "other.bin", "--dim", "6", "-o", "both.parquet"]) == 0
    assert fastvec.load("both.parquet") == blend(["one.parquet", "other.bin"], dim=6)
    assert main(["blend", "one.parquet", "other.bin", "-o", "other.bin"]) == 1
    assert len(fastvec.load("other.bin")) == 500


def test_many_partly_overlapping_sets_take_one_regression_each(monkeypatch):
    generator = np.random.default_rng(0)
    sets = [view(seed, noise=0.3).subset(np.compress(generator.random(3000) < 0.8, WORDS)) for seed in range(10)]
    solved = []
    solve = np.linalg.solve
    monkeypatch.setattr(np.linalg, "solve", lambda *sides: solved.append(1) or solve(*sides))
    assert agreement(blend(sets)) > 0.98
    assert len(solved) == 10
