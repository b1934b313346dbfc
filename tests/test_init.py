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
        fastvec.train([[1, 2]] * 9, init=model)
    with pytest.raises(TypeError, match="fastvec.load"):
        fastvec.train(["a b"] * 9, init="model.parquet")
