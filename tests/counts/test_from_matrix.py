import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastvec
from bench.synthetic import topic_score
from fastvec import Cooccurrence

from ..conftest import TOPICS


@pytest.mark.parametrize("make", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix, sparse.dok_array])
def test_a_matrix_is_kept_whole_and_in_its_order(make, tmp_path):
    dense = np.array([[0, 0, 0], [0, 2, 5], [0, 5, 9]], np.uint8)
    counts = Cooccurrence.from_matrix(make(dense), [7, 3, 5])
    counts.save(tmp_path / "a")
    for same in (counts, fastvec.load(tmp_path / "a"), pickle.loads(pickle.dumps(counts))):
        assert (same.words, same.matrix.toarray().tolist()) == ((7, 3, 5), dense.tolist())


@pytest.mark.parametrize("method", ["svd", "glove"])
def test_it_trains_as_the_corpus_does(corpus, method):
    counted = fastvec.cooccurrence(corpus)
    order = np.random.default_rng(0).permutation(len(counted.words))
    words = [*(counted.words[k] for k in order), "alone"]
    own = Cooccurrence.from_matrix(sparse.block_diag([counted.matrix[order][:, order], [[0]]]), words)
    model = fastvec.train(own, method, dim=8)
    assert topic_score(model.subset(counted.words), TOPICS, 100) > 0.9
    assert (model.words, model["alone"].any()) == (tuple(words), False)


def test_the_matrix_is_copied_and_its_rounding_evened_out():
    matrix = sparse.csr_array([[0, 1], [1 + 1e-7, 0]])
    counts = Cooccurrence.from_matrix(matrix, ["a", "b"])
    matrix.data[:] = 5
    assert counts["a", "b"] == counts["b", "a"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("matrix", "words", "message"),
    [
        ([[0, 1], [0, 0]], "ab", "1 for 'a' and 'b', but not the other way round"),
        ([[0, -1], [-1, 0]], "ab", "-1 for 'a' and 'b'"),
        ([[1, 0], [0, np.nan]], "ab", "nan for 'b' and 'b'"),
        ([[1e300, 0], [0, 1]], "ab", "float32"),
        ([[0, 0], [0, 0]], "ab", "only zeros"),
        ([[1, 1], [1, 1]], "abc", "each of 3 words"),
        ([[1, 1], [1, 1]], "aa", "more than once"),
        ([[1j, 1], [1, 1]], "ab", "real numbers"),
        ([["x", "y"], ["y", "x"]], "ab", "real numbers"),
    ],
)
def test_mistakes(matrix, words, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Cooccurrence.from_matrix(matrix, list(words))


def test_words_must_say_which_row_is_whose():
    dense = np.array([[0, 1], [1, 5]])
    assert Cooccurrence.from_matrix(dense, {"b": 1, "a": 0})["b", "b"] == 5
    for matrix, words in [
        (dense, {"a", "b"}),
        (dense, {"a": 1, "b": 2}),
        (pd.DataFrame(dense, ["b", "a"]), ["a", "b"]),
    ]:
        with pytest.raises((TypeError, ValueError), match=r"order|its own row"):
            Cooccurrence.from_matrix(matrix, words)
