"""A word that never had a context has learned nothing, and so has no vector."""

import numpy as np
import pytest

import fastvec
from fastvec.corpus import selection

RANDOM = np.random.default_rng(0)
TEXTS = [[f"w{k}" for k in row] for row in RANDOM.integers(30, size=(200, 8))]
# "zzz" is the commonest word, and "qqq" meets only words that are too rare to keep.
LONE = [["zzz"]] * 300 + [["qqq", f"rare{k}"] for k in range(30)]
RECIPES = [{"method": name} for name in ("skipgram", "cbow", "glove", "svd")]
RECIPES += [{"subwords": True}, {"loss": "hierarchical"}, {"combine": "context"}, {"whiten": 0.5}]


@pytest.mark.parametrize("options", RECIPES, ids=str)
def test_they_are_unknown_to_queries(options):
    model = fastvec.train(TEXTS + LONE, dim=5, **options)
    assert {word for word in model.words if not model[word].any()} == {"zzz", "qqq"}
    with pytest.raises(KeyError, match="all zeros"):
        model.most_similar("zzz")
    assert len(model.most_similar("w1", topn=99)) == 29
    if model.settings.subtract_mean:
        np.testing.assert_allclose(model.matrix.mean(axis=0), 0, atol=1e-4)


def test_with_subwords_they_have_what_their_spelling_says():
    model = fastvec.train(TEXTS + LONE + [["w17x"]] * 9, dim=5, subwords=True)
    assert model["w17x"].any()
    assert not model["zzz"].any()


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
def test_an_item_that_was_only_bought_alone_predicts_nothing(loss):
    model = fastvec.train(TEXTS + LONE, "cbow", dim=5, loss=loss)
    assert model.predict(["zzz"], skip_unknown=True) == []
    assert len(model.predict(["w1"])) == 10


def test_a_continued_model_keeps_what_it_knew_and_learns_from_new_contexts():
    first = fastvec.train(TEXTS + LONE, dim=5, threads=1)
    more = [["w0"], ["new"], ["zzz"], ["qqq", "w1", "w2"]] * 9
    second = fastvec.train(more, init=first, threads=1)
    assert {word for word in second.words if not second[word].any()} == {"zzz", "new"}
    np.testing.assert_allclose(second["w1"], first["w1"], atol=0.5 * np.abs(first.matrix).max())
    np.testing.assert_array_equal(second["w9"], first["w9"])


@pytest.mark.parametrize("block", [1, 2, 3, 7, 1000])
def test_contexts_are_found_across_blocks(block_sizes, block):
    block_sizes(context_tokens=block)
    random = np.random.default_rng(block)
    documents = [random.integers(90, size=random.choice([1, 1, 1, 2, 3])).tolist() for _ in range(120)]
    words = selection.frequent_words(fastvec.Corpus.build(documents), 2, None)
    kept = [[word for word in document if word in words._vocabulary.rows] for document in documents]
    expected = {word for document in kept if len(document) > 1 for word in document}
    assert words.has_context(2).tolist() == [word in expected for word in words._vocabulary.words]
    assert 0 < len(expected) < len(words.counts)
