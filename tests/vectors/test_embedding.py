"""Much text goes through kernels, and a little through NumPy. Each is the other's twin."""

import numpy as np
import pyarrow as pa
import pytest

import fastvec
from fastvec import Vectors
from fastvec.vectors import embedding

from ..conftest import python

WORDS = [
    "rome",
    "Rome",
    "ROME,",
    "city's",
    "new",
    "york",
    "naïve",
    "ﬁne",
    "fi\xad\nne",
    "a.b",
    "romes",
    "?",
    "中文",
    "7",
]


def texts(seed, count=60):
    generator = np.random.default_rng(seed)
    return [" ".join(generator.choice(WORDS, generator.integers(12))) for _ in range(count)]


def both_ways(block_sizes, call):
    little = call()
    block_sizes(embedded_by_numpy=0, file_bytes=600)
    return little, call()


@pytest.fixture(scope="module", params=["typed", "words", "subwords", "phrases", "function", "stop words"])
def vectors(request):
    if request.param == "typed":
        return Vectors(["Rome", "rome", "new", "fine", "york"], np.random.default_rng(0).normal(size=(5, 19)).round())
    known = [text.replace("romes", "") + " new york" for text in texts(0, 200)]
    tokenizer = {"function": str.split, "stop words": fastvec.Tokenizer(stop_words=["new"])}.get(request.param)
    corpus = fastvec.Corpus.build(known, tokenizer=tokenizer)
    corpus = corpus.join_phrases(threshold=0.1) if request.param == "phrases" else corpus
    return fastvec.train(corpus, dim=17, epochs=1, subwords=request.param == "subwords")


@pytest.mark.parametrize("distinct", [False, True])
@pytest.mark.parametrize(
    "kind", [list, pa.array, lambda texts: [text.split() if "7" in text else text for text in texts]]
)
def test_kernels_pool_as_numpy_does(block_sizes, vectors, kind, distinct):
    def call():
        documents = embedding.documents_for(vectors._vocabulary, kind(texts(1)))
        return np.vstack(list(map(np.hstack, embedding.pooled(vectors._space, documents, ["mean", "max"], distinct))))

    little, much = both_ways(block_sizes, call)
    assert little.shape == (60, 2 * vectors.dim)
    assert 40 < little.any(axis=1).sum() < 60
    np.testing.assert_allclose(much, little, atol=1e-6)


def test_what_arrow_cannot_hold_is_embedded_too(block_sizes):
    vectors = Vectors(["a", "b", "zero"], [[1, 0], [0, 1], [0, 0]])
    documents = ["a \ud83d b zero", None, ["a", None, 3], "b " + "x" * 2_000_000]
    for found in both_ways(block_sizes, lambda: vectors.embed(documents[:3])):
        assert found.tolist() == [[0.5, 0.5], [0, 0], [1, 0]]
    assert vectors.embed(documents[3:]).tolist() == [[0, 1]]
    with pytest.raises(TypeError, match="keys are like"):
        vectors.embed([["a"], [1, 2]])


def test_many_unseen_words_are_composed_as_one_is():
    model = fastvec.train(texts(0), dim=17, epochs=1, subwords=True)
    unseen = [f"{WORDS[k % 7]}{k}" for k in range(1500)]
    alone = np.vstack([model.subwords.compose([word]) for word in unseen[::50]])
    assert alone.any()
    np.testing.assert_allclose(model.subwords.compose(unseen)[::50], alone, atol=1e-6)


@pytest.mark.slow
def test_one_text_does_not_wait_for_numba():
    code = "import sys, fastvec; fastvec.Vectors(['a'], [[1]]).embed(['a b']); print('numba' in sys.modules)"
    assert python(code) == "False"


@pytest.mark.parametrize("copies", [1, 5000])
def test_encode_gives_rows_by_the_tokeniser_and_the_phrases(copies):
    corpus = fastvec.Corpus.build(["new york is big", "big is it", "is new york big"] * 9).join_phrases(threshold=0.9)
    model = fastvec.train(corpus, dim=2, epochs=1)
    york, big = model.index("new_york"), model.index("big")
    texts = ["New York? So BIG!", "", "what"] * copies
    assert model.encode(texts) == [[york, big], [], []] * copies
    assert model.encode(texts, unknown=-1) == [[york, -1, big], [], [-1]] * copies
    assert fastvec.Vectors(["a", "B"], np.eye(2)).encode(["B c A"] * copies) == [[1, 0]] * copies
    assert fastvec.Vectors([7, 5], np.eye(2)).encode([[5, 6, 7]] * copies) == [[1, 0]] * copies
