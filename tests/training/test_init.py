"""Starting from earlier vectors."""

import numpy as np
import pytest

import fastvec
from fastvec import Vectors


@pytest.mark.parametrize("kind", ["model", "vectors"])
def test_init_adds_new_words_and_keeps_the_rest(model, kind):
    earlier = model if kind == "model" else Vectors(model.words, model.matrix)
    later = fastvec.train(["100 105 new 110"] * 50, init=earlier, epochs=1, learning_rate=0.005)
    assert later.words == (*earlier.words, "new")
    changed = {word for word in earlier if not np.array_equal(later[word], earlier[word])}
    assert changed == {"100", "105", "110"}
    assert later.similarity("100", earlier["100"]) > 0.9


def test_a_little_new_text_does_not_wipe_out_the_earlier_vectors(corpus, model):
    later = fastvec.train(list(corpus)[:40], init=model, min_count=1)
    assert np.mean([later.similarity(word, model[word]) for word in model.words[100:]]) > 0.95


def test_glove_starts_from_long_vectors(corpus, model):
    assert fastvec.train(corpus, "glove", init=Vectors(model.words, model.matrix * 3)).history[-1].loss < 1


def test_init_refusals(model):
    with pytest.raises(ValueError, match="dim=20, not 5"):
        fastvec.train(["a b"] * 9, init=model, dim=5)
    with pytest.raises(TypeError, match="keys like"):
        fastvec.train([[1, 2]] * 9, init=fastvec.Vectors(["a", "b"], np.eye(2)))
    with pytest.raises(FileNotFoundError, match="model.parquet"):
        fastvec.train(["a b"] * 9, init="model.parquet")


@pytest.mark.parametrize("method", ["cbow", "glove"])
def test_a_model_goes_on_with_its_own_method(corpus, method):
    earlier = fastvec.train(corpus, method, dim=8, epochs=2)
    later = fastvec.train(["100 105 110"] * 9, init=earlier, learning_rate=1e-6)
    assert later.settings.method == method
    np.testing.assert_allclose(later.context_vectors, earlier.context_vectors, atol=1e-3)
    assert fastvec.train(corpus, "skipgram", init=earlier, epochs=1).settings.method == "skipgram"


def test_an_svd_model_starts_skipgram(corpus):
    assert fastvec.train(corpus, init=fastvec.train(corpus, "svd", dim=5), epochs=1).settings.method == "skipgram"


@pytest.mark.parametrize("method", ["skipgram", "glove"])
def test_known_words_learn_below_min_count_and_the_rest_are_counted(model, caplog, method):
    later = fastvec.train(["new other 100 105 100", "new 110 third"], method, init=model)
    assert "Left out 3 new words" in caplog.text
    assert later.words == model.words
    assert (later.counts - model.counts).sum() == 4
    assert not np.array_equal(later["100"], model["100"])


def baskets(count, items, seed):
    """Item k is of the kind k % 20, as are all the others in its basket. Items from 400 on are seldom bought."""
    generator, chances = np.random.default_rng(seed), np.where(np.arange(items // 20) < 20, 1, 0.1)
    return [20 * generator.choice(items // 20, 4, False, chances / chances.sum()) + k % 20 for k in range(count)]


@pytest.mark.slow
def test_barely_seen_items_crowd_the_lists_no_more_than_after_a_retrain():
    old, new, options = baskets(6000, 400, 0), baskets(600, 600, 1), {"min_count": 1, "dim": 32, "threads": 1}
    updated = fastvec.train(new, init=fastvec.train(old, **options), threads=1)
    crowding = [
        np.mean([near >= 400 for found in model.most_similar_batch(range(400)) for near, _ in found])
        for model in (updated, fastvec.train(old + new, **options))
    ]
    assert crowding[0] <= crowding[1] + 0.02
    assert np.mean([updated.most_similar(item)[0][0] % 20 == item % 20 for item in updated.words[400:]]) > 0.9


@pytest.mark.parametrize(
    "options",
    [{}, {"whiten": 0.5}, {"subwords": True}, {"method": "cbow", "positions": True}, {"loss": "hierarchical"}, None],
    ids=str,
)
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.slow
def test_freeze_places_new_words_among_unchanged_ones(corpus, model, tmp_path, options, deterministic):
    fastvec.train(corpus, dim=20, epochs=15, **options or {}).save(tmp_path / "earlier")
    earlier = Vectors(model.words, model.matrix) if options is None else fastvec.load(tmp_path / "earlier")
    renamed = [["new" if word == "70" else word for word in document] for document in corpus]
    later = fastvec.train(renamed, init=earlier, freeze=True, epochs=10, deterministic=deterministic)
    np.testing.assert_array_equal(later.matrix[:-1], earlier.matrix)
    assert later.words[-1] == "new"
    assert np.mean([int(word) % 5 == 0 for word, _ in later.most_similar("new")]) >= 0.7  # The topic of "70".
    if options is not None:
        np.testing.assert_array_equal(later.input_vectors[:-1], earlier.input_vectors)
    if earlier.subwords:
        np.testing.assert_allclose(later["1000"], earlier["1000"], atol=1e-5)


def test_freeze_refusals(model):
    with pytest.raises(ValueError, match="needs init"):
        fastvec.train(["a b"] * 9, freeze=True)
    with pytest.raises(TypeError, match="does not apply"):
        fastvec.train(["a b"] * 9, "glove", init=model, freeze=True)
    with pytest.raises(ValueError, match="leave out combine"):
        fastvec.train((1 / 0 for _ in "a"), init=model, freeze=True, combine="input")  # Before anything is read.


def test_weight_decay_is_not_inherited_and_spares_frozen_words(corpus):
    model, text = fastvec.train(corpus, dim=10, epochs=1, weight_decay=5), [[*words, "new"] for words in corpus]
    assert fastvec.train(text, init=model, epochs=1).settings.weight_decay == 0
    placed = fastvec.train(text, init=model, epochs=1, freeze=True, weight_decay=5)
    np.testing.assert_array_equal(placed.context_vectors[: len(model)], model.context_vectors)
