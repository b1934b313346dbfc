import copy
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastvec
from fastvec.cli import main

CHANCES = {"x": [0.6, 0.3, 0.1], "y": [0.1, 0.1, 0.8]}


def pairs(count, seed=0):
    """Each of "x" and "y" stands beside "a", "b" or "c", with its own chances."""
    generator = np.random.default_rng(seed)
    return [
        [cue, str(generator.choice(list("abc"), p=CHANCES[cue]))]
        for cue in generator.choice(["x", "y"], count).tolist()
    ]


@pytest.fixture(scope="module")
def shop():
    return fastvec.train(pairs(2000), "cbow", dim=8, epochs=5, threads=1)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise_exponent": 0},
        {"subsample": 0.01},
        {"loss": "hierarchical"},
        {"loss": "hierarchical", "subsample": 0.01},
    ],
    ids=str,
)
def test_probabilities_are_those_of_the_text(method, options):
    options = {"subsample": 0, "learning_rate": 0.02, "weight_decay": 0} | options
    model = fastvec.train(pairs(10_000), method, dim=8, epochs=20, threads=1, **options)
    for cue, chances in CHANCES.items():
        found = dict(model.predict([cue]))
        assert (cue not in found, sum(found.values())) == (True, pytest.approx(1, abs=1e-5))
        np.testing.assert_allclose([found[word] for word in "abc"], chances, atol=0.05)


def test_a_continued_model_predicts_by_its_latest_tree(tmp_path):
    first = fastvec.train([["c", "z", "b"]] * 9000 + pairs(99), loss="hierarchical", dim=8, epochs=1, threads=1)
    model = fastvec.train(pairs(9000), init=first, learning_rate=0.03, epochs=9, subsample=0, threads=1)
    model.save(tmp_path / "model")
    found = dict(fastvec.load(tmp_path / "model").predict("x"))
    np.testing.assert_allclose([found[word] for word in "abc"], CHANCES["x"], atol=0.05)
    assert "z" not in found
    for whole in (model, first):
        whole.save(tmp_path / "model")
        with pytest.raises(ValueError, match="load without limit="):
            fastvec.load(tmp_path / "model", limit=3).predict("c")


@pytest.mark.parametrize("mmap", [False, True])
def test_a_tree_that_limit_has_cut_can_be_saved_and_stays_refused(tmp_path, mmap):
    first = fastvec.train(pairs(99), loss="hierarchical", dim=8, epochs=1, threads=1)
    fastvec.train(pairs(99), init=first, epochs=1, threads=1).save(tmp_path / "whole")
    cut = fastvec.load(tmp_path / "whole", limit=3, mmap=mmap)
    cut.save(tmp_path / "cut")
    for twin in (fastvec.load(tmp_path / "cut"), copy.deepcopy(cut)):
        assert twin == cut
        with pytest.raises(ValueError, match="load without limit="):
            twin.predict(twin.words[0])


def test_positions_and_unseen_words():
    text = [["baker", "bread"], ["doctor", "fever"]] * 3000
    model = fastvec.train(text, "cbow", positions=True, subwords=True, dim=8, epochs=9, subsample=0, threads=1)
    assert [model.predict(word, 1)[0][0] for word in ("baker", "doctor", "doctors")] == ["bread", "fever", "fever"]


def test_many_baskets_among_and_unknown_words(shop):
    baskets = [["x"], ["y", "a"], ["b"]]
    for form in (baskets, pd.Series(baskets), pa.array(baskets), map(set, baskets)):
        for found, basket in zip(shop.predict_batch(form, 2), baskets, strict=True):
            assert dict(found) == pytest.approx(dict(shop.predict(basket, 2)), abs=1e-6)
    assert shop.predict("x", among=["c", "x", "b"]) == [pair for pair in shop.predict("x") if pair[0] in "bc"]
    assert shop.predict(["x", "new"], skip_unknown=True) == shop.predict(["x"])
    assert shop.predict_batch([["new"], [], list("xyabc")], skip_unknown=True) == [[], [], []]
    assert (shop.predict_batch([]), shop.predict("x", 0)) == ([], [])
    with pytest.raises(KeyError, match="skip_unknown=True"):
        shop.predict(["x", "new"])
    with pytest.raises(ValueError, match="at least one word"):
        shop.predict([])
    with pytest.raises(TypeError, match="use predict"):
        shop.predict_batch("xy")


@pytest.mark.parametrize("method", ["glove", "svd"])
def test_other_methods_are_refused(method):
    with pytest.raises(ValueError, match=f"needs skip-gram or CBOW, not {method}"):
        fastvec.train(pairs(99), method, dim=4).predict("x")


def test_the_command(write, tmp_path, capsys):
    model, path = fastvec.train([[1, 2], [3, 4]] * 999, "cbow", dim=4, subsample=0, threads=1), tmp_path / "shop"
    model.save(path)

    def run(*arguments):
        status, (out, errors) = main(["predict", *map(str, arguments), "--json"]), capsys.readouterr()
        return errors if status else [tuple(row.values())[:-1] for row in json.loads(out)]

    assert run(path, 3, "-n", 1) == [(4,)]
    for text in ("1,9\n\n3\n", "1 9\r\n\r\n3", "\ufeff1; 9\n\n3\n"):
        assert run(path, "--baskets", write("baskets.csv", text), "-n", 1, "--skip-unknown") == [(0, 2), (2, 4)]
    assert "--skip-unknown" in run(path, 1, 9)
    assert "either" in run(path)
    model.save(tmp_path / "shop.txt")
    assert "needs a model" in run(tmp_path / "shop.txt", 1)
