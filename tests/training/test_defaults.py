"""Defaults have one owner, change smoothly, and find what is planted in corpora of many shapes."""

from dataclasses import asdict

import numpy as np
import pyarrow as pa
import pytest

import fastvec
from fastvec import Corpus, Vectors
from fastvec.training import defaults

RECIPES = [
    ("skipgram", {}),
    ("skipgram", {"subwords": True}),
    ("skipgram", {"loss": "hierarchical"}),
    ("cbow", {}),
    ("cbow", {"subwords": True, "positions": True}),
    ("glove", {}),
    ("svd", {}),
]


def zipf(tokens, document_length=30, are_baskets=False):
    """The vocabulary grows as that of English does."""
    weights = 1 / np.arange(1, 15 * tokens**0.5)
    counts = np.maximum(tokens * weights / weights.sum(), 1).astype(np.int64)
    return defaults.Statistics(counts, tokens, document_length, "baskets" if are_baskets else "texts")


def chosen(method, options, text, init=None):
    return defaults.choose(method, options, text, init)


@pytest.mark.parametrize(("method", "options"), RECIPES, ids=str)
@pytest.mark.parametrize("document_length", [2, 30])
@pytest.mark.slow
def test_a_little_more_text_changes_little(method, options, document_length):
    sizes = np.geomspace(1e3, 1e8, 235).astype(int).tolist()  # Each is a twentieth more than the last.
    settings = [asdict(chosen(method, options, zipf(size, document_length))[0]) for size in sizes]
    steps = {"whiten": 0.03, "weight_decay": 0.5, "noise_exponent": 0.011, "singular_exponent": 0.03, "epochs": 1}
    for name in settings[0]:
        values = [each[name] for each in settings]
        if len(set(values)) > 1:
            np.testing.assert_allclose(values[1:], values[:-1], rtol=0.11, atol=steps.get(name, 0), err_msg=name)


@pytest.mark.parametrize("tuning", [defaults.TUNINGS["skipgram"], defaults.TUNINGS["cbow"]])
def test_a_few_more_words_change_the_noise_little(tuning):
    terms = np.array([tuning.terms_per_draw(words) for words in range(1000, 100_000, 500)])
    assert 0.95 < (terms[1:] / terms[:-1]).min() < 1


@pytest.mark.parametrize(("method", "options"), RECIPES, ids=str)
@pytest.mark.parametrize(
    "text", [zipf(10**4), zipf(4 * 10**6), zipf(10**6, 8, True)], ids=["small", "large", "baskets"]
)
@pytest.mark.parametrize("start", [None, "model", "vectors"])
def test_a_default_spelled_out_changes_nothing(method, options, text, start):
    init = None if start is None or method == "svd" else Vectors(["a"], np.ones((1, 100)), [10**7])
    if init and start == "model":
        init = fastvec.Model(init._vocabulary, *[init.matrix] * 3, chosen(method, options, zipf(10**7))[0])
    expected = chosen(method, options, text, init)
    for name, value in asdict(expected[0]).items():
        assert chosen(method, options | {name: value}, text, init) == expected, name


def test_none_is_an_option_left_out(corpus, model):
    nothing, options = dict.fromkeys(fastvec.TrainOptions.__annotations__), {"epochs": 1, "threads": 1}
    for init in (None, model):
        plain = fastvec.train(corpus, init=init, **options)
        spelled = fastvec.train(corpus, None, init=init, **nothing | options)
        assert (spelled, spelled.settings) == (plain, plain.settings)


def test_other_final_vectors_are_not_whitened():
    usual, *others = (
        chosen("skipgram", more, zipf(10**8))[0] for more in ({}, {"combine": "input"}, {"subtract_mean": False})
    )
    assert [each.whiten for each in (usual, *others)] == [0.2, 0, 0]
    assert (usual.weight_decay, usual.noise_exponent) == (6, 0.6)


def test_baskets_have_defaults_of_their_own_and_keep_their_order(tmp_path):
    lines = pa.table({"order": np.arange(600) // 3, "item": np.tile([5, 9, 7, 1, 2, 3], 100)})
    Corpus.build(lines, tmp_path / "orders", group_by="order")
    assert next(iter(baskets := Corpus.open(tmp_path / "orders"))) == [5, 9, 7]

    def settings(source, *method, **options):
        found = fastvec.train(source, *method, dim=2, epochs=1, **options).settings
        return found.method, found.window, getattr(found, "shrink_window", None)

    assert settings(baskets) == settings(lines, group_by="order") == ("cbow", 50, False)
    assert (settings(baskets, "skipgram"), settings(baskets, "glove")) == (("skipgram", 50, False), ("glove", 50, None))
    assert (
        settings(baskets, window=5)
        == settings(baskets, side="left")
        == settings(list(baskets))
        == ("skipgram", 5, True)
    )
    assert settings(baskets, "cbow", positions=True) == ("cbow", 10, True)


def test_a_checkpoint_keeps_its_defaults_and_no_more(corpus, tmp_path, monkeypatch):
    first = fastvec.train(corpus, "cbow", dim=2, epochs=1, checkpoint=tmp_path / "run")
    monkeypatch.setattr(defaults, "_subsample", lambda text: 0.5)  # As a later release might.
    assert fastvec.train(corpus, "cbow", dim=2, epochs=1, checkpoint=tmp_path / "run") == first
    with pytest.raises(ValueError, match="method='cbow', not 'skipgram'"):
        fastvec.train(corpus, dim=2, epochs=1, checkpoint=tmp_path / "run")


# Planted shapes. In each, item k is in the group k // 10.


def groups(count, documents, length):
    generator = np.random.default_rng(0)
    return generator.integers(10, size=(documents, length)) + 10 * generator.integers(count, size=(documents, 1))


def events(tokens):
    """Twenty symbols in five roles, which follow each other in turn."""
    generator = np.random.default_rng(0)
    roles = (np.arange(50) + generator.integers(5, size=(tokens // 50, 1))) % 5
    return 10 * roles + generator.integers(4, size=roles.shape)


def purity(model, item_of=int):
    """The share of an item's three nearest neighbours that are in its group."""
    asked = model.words[:: 1 + len(model) // 300]
    found = zip(asked, model.most_similar_batch(asked, topn=3), strict=True)
    return np.mean([item_of(near) // 10 == item_of(word) // 10 for word, nearest in found for near, _ in nearest])


SHAPES = {
    "tiny alphabet": lambda scale: events(100_000 * scale),
    "uniform counts": lambda scale: groups(100, 1000 * scale, 20),
    "sparse pairs": lambda scale: groups(1000, 50_000 * scale, 2),
}


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1, 8])
@pytest.mark.slow
def test_planted_groups_are_found_at_any_size(shape, method, scale):
    assert purity(fastvec.train(SHAPES[shape](scale), method, threads=1)) > 0.95


def test_a_small_alphabet_is_never_thinned_and_sparse_pairs_never_decay():
    assert chosen("skipgram", {}, defaults.Statistics(np.full(20, 10**8), 2 * 10**9, 50))[0].subsample >= 0.05 / 2.6
    assert chosen("skipgram", {}, defaults.Statistics(np.full(10**6, 8), 8 * 10**6, 2))[0].weight_decay == 0


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize(
    "spelling", ["https://shop.example/product/{:06}", "ENSG00000{:06}", "{:06}.static.example.org/index"]
)
@pytest.mark.slow
def test_words_that_share_most_of_their_ngrams(method, spelling):
    text = [[spelling.format(item) for item in row] for row in groups(100, 3000, 20).tolist()]
    items = {spelling.format(item): item for item in range(1000)}
    assert purity(fastvec.train(text, method, subwords=True, threads=1), items.get) > 0.95


def test_baskets_in_any_order():
    items = groups(50, 2000, 8)
    lines = pa.table({"order": np.arange(items.size) % 2000, "item": items.T.ravel()})
    assert purity(fastvec.train(lines, group_by="order", threads=1)) > 0.95


def test_svd_of_few_words_and_of_many_separate_groups():
    assert purity(fastvec.train(groups(11, 5000, 20), "svd")) > 0.95
    with pytest.raises(ValueError, match="more separate groups than dim=10.*method='skipgram'"):
        fastvec.train(groups(200, 2000, 10), "svd", dim=10)
