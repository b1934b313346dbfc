import numpy as np
import pyarrow as pa
import pytest
from gensim.models.fasttext import ft_ngram_hashes

from fastvec.vectors import ngrams
from fastvec.vectors.subwords import NgramRule, Subwords

WORDS = ["", "a", "where", "łódź", "日本語", "a👍🏽b", "aaaaaa", "<x>", "é" * 300]


@pytest.mark.parametrize("rule", [NgramRule(3, 6, 2_000_000), NgramRule(1, 2, 97), NgramRule(5, 5, 2**31 - 1)])
def test_buckets_are_fasttexts(monkeypatch, rule):
    monkeypatch.setattr(ngrams, "_BLOCK_NGRAMS", 20)
    starts, buckets = rule.of(pa.array(["skipped", "</s>", *WORDS])[1:])
    found = [part.tolist() for part in np.split(buckets, starts[1:-1])]
    assert found == [[], *(ft_ngram_hashes(word, *rule) for word in WORDS)]
    assert rule.of(pa.array([], pa.string()))[0].tolist() == [0]


def test_an_unseen_word_is_the_mean_of_its_buckets():
    rule = NgramRule(3, 6, 101)
    dense = np.random.default_rng(0).normal(size=(101, 3)).astype(np.float32)
    dense[::2] = 0
    subwords = Subwords(rule, np.arange(1, 101, 2), dense[1::2])
    expected = [dense[ft_ngram_hashes(word, *rule) or [0]].mean(axis=0) for word in WORDS]
    np.testing.assert_allclose(subwords.compose(WORDS), expected, atol=1e-5)
    np.testing.assert_allclose(subwords.compose(["where"]), expected[2:3], atol=1e-6)
    assert subwords.knowing(pa.array(["there"])).compose(WORDS).any(axis=1).tolist() == [w == "where" for w in WORDS]
