import pickle

import gensim.models
import numpy as np
import pytest

from fastvec.gensim import FastText, Word2Vec

TEXT = [[f"word{k}" for k in row] for row in np.random.default_rng(0).zipf(1.3, (60, 20)) % 300]


def untrained(kind, **options):
    model = kind(min_count=1, workers=2, **options)
    model.build_vocab(TEXT)
    return model


@pytest.mark.parametrize("exponent", [0.75, 0, -1, 1])
def test_the_noise_table_is_gensims(exponent):
    ours, theirs = (untrained(kind, ns_exponent=exponent).cum_table for kind in (Word2Vec, gensim.models.Word2Vec))
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(("dim", "bucket"), [(7, 1001), (12, 64), (5, 0)])
def test_fasttext_starts_from_gensims_numbers(block_sizes, dim, bucket):
    block_sizes(values=21)  # So that blocks begin in the middle of a draw.
    options = {"vector_size": dim, "bucket": bucket, "seed": 4}
    ours, theirs = (untrained(kind, **options).wv for kind in (FastText, gensim.models.FastText))
    np.testing.assert_array_equal(ours.vectors_ngrams, theirs.vectors_ngrams, strict=True)
    assert (ours.vectors.shape, ours.vectors.dtype) == (theirs.vectors.shape, theirs.vectors.dtype)
    np.testing.assert_allclose(ours.vectors, theirs.vectors, atol=1e-7)


def test_trained_words_are_composed_as_gensim_would():
    words = FastText(TEXT, min_count=1, vector_size=9, bucket=500).wv
    composed = words.vectors.copy()
    assert b"fastvec" not in pickle.dumps(words)
    words.adjust_vectors()
    np.testing.assert_allclose(composed, words.vectors, atol=1e-6)


@pytest.mark.parametrize("size", [1, 2, 3, 700])
def test_the_huffman_tree_is_gensims_own(size):
    frequencies = {f"w{k}": count for k, count in enumerate(np.random.default_rng(size).zipf(1.6, size).tolist())}
    ours, theirs = (kind(hs=1, min_count=1, vector_size=2) for kind in (Word2Vec, gensim.models.Word2Vec))
    for model in (ours, theirs):
        model.build_vocab_from_freq(frequencies)
    for name in ("code", "point"):
        for found, expected in zip(ours.wv.expandos[name], theirs.wv.expandos[name], strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)
