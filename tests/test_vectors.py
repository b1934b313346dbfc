import numpy as np
import pyarrow as pa
import pytest

import fastvec
from fastvec import Vectors
from fastvec.vectors import neighbours


@pytest.fixture(scope="module")
def vectors():
    generator = np.random.default_rng(0)
    return Vectors([f"w{k}" for k in range(503)], generator.normal(size=(503, 7)) * generator.random((503, 1)))


def test_it_is_an_immutable_mapping():
    matrix = np.eye(2, dtype=np.float32)
    vectors = Vectors(["a", "b"], matrix, [3, 1])
    matrix[:] = 9
    assert {word: vector.tolist() for word, vector in vectors.items()} == {"a": [1, 0], "b": [0, 1]}
    assert ("a" in vectors, "c" in vectors, [] in vectors, vectors.get("c")) == (True, False, False, None)
    for array in (vectors.matrix, vectors["a"], vectors.counts):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 5


def test_integer_keys_are_never_row_numbers():
    vectors = Vectors(np.array([10, 20, 30]), [[1, 0], [1, 1], [0, 1]])
    assert vectors.most_similar(np.int64(10), topn=1)[0][0] == 20
    assert vectors.most_similar(np.array([10, 30]))[0][0] == 20
    for key in (0, "10", 10.0):
        with pytest.raises(KeyError):
            vectors[key]


@pytest.mark.parametrize(
    ("words", "matrix", "message"),
    [
        (["a", "a"], np.eye(2), "more than once"),
        (["a"], np.eye(2), "shape"),
        (["a"], [[np.nan]], "NaN"),
        ([], [], "shape"),
    ],
)
def test_bad_vectors(words, matrix, message):
    with pytest.raises(ValueError, match=message):
        Vectors(words, matrix)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("topn", [0, 1, 10, 600])
def test_neighbours_are_exact_across_tiles(vectors, monkeypatch, metric, topn):
    monkeypatch.setattr(neighbours, "_TILE", 16)
    monkeypatch.setattr(neighbours, "_QUERIES", 40)
    matrix = vectors.matrix.astype(np.float64)
    unit = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    batch = vectors.most_similar_batch(vectors.words[:90], topn, metric)
    for row, found in enumerate(batch):
        scores = unit @ unit[row] if metric == "cosine" else np.linalg.norm(matrix - matrix[row], axis=1)
        order = [k for k in np.argsort(-scores if metric == "cosine" else scores) if k != row][:topn]
        assert [word for word, _ in found[:10]] == [f"w{k}" for k in order[:10]]
        np.testing.assert_allclose([score for _, score in found], scores[order], atol=1e-6)
    assert vectors.most_similar("w5", topn=topn, metric=metric) == batch[5]


def test_analogies_and_raw_vectors(vectors):
    unit = {word: vector / np.linalg.norm(vector) for word, vector in vectors.items()}
    query = unit["w1"] - unit["w2"] + unit["w3"]
    ranked = sorted(unit.keys() - {"w1", "w2", "w3"}, key=lambda word: -unit[word] @ query)
    assert [word for word, _ in vectors.analogy("w1", "w2", "w3")] == ranked[:10]
    assert vectors.analogy_rank("w1", "w2", "w3", ranked[41]) == 42
    before = query.copy()
    assert vectors.most_similar(query, ["w1"]) == vectors.most_similar([query], "w1")
    np.testing.assert_array_equal(query, before)
    assert vectors.most_similar(vectors["w9"].tolist(), metric="euclidean")[0] == ("w9", 0)
    assert vectors.similarity("w1", "w2") == pytest.approx(unit["w1"] @ unit["w2"], abs=1e-6)
    assert vectors.most_similar(np.arange(7)) == vectors.most_similar(np.arange(7.0))
    with pytest.raises(ValueError, match="7 numbers"):
        vectors.most_similar(np.ones(3))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_scores_are_finite_for_zero_tiny_and_huge_vectors(metric):
    vectors = Vectors(list("abcd"), [[0, 0], [1e-30, 0], [1e30, 1e30], [1, 2]])
    for found in vectors.most_similar_batch(list("abcd"), metric=metric):
        assert len(found) == 3
        assert np.isfinite([score for _, score in found]).all()
    assert (vectors.similarity("a", "d"), vectors.similarity("b", "c")) == pytest.approx((0, 0.5**0.5))


def test_the_neighbour_table_keeps_text_as_text():
    vectors = Vectors(["a", "<b>\x1b"], [[3, 0], [3, 4]], [9, 2])
    table = vectors.neighbours("a")
    assert table == [{"word": "<b>\x1b", "cosine": pytest.approx(0.6), "distance": 4, "norm": 5, "count": 2}]
    assert "<b>" not in table._repr_html_() + vectors._repr_html_()
    assert "\x1b" not in str(table)


def test_queries_treat_text_as_training_did_and_suggest_spellings():
    model = fastvec.train(["Italy and Gaul"] * 5, dim=3)
    assert model.most_similar("ITALY") == model.most_similar("italy")
    with pytest.raises(KeyError, match="did you mean 'italy'"):
        model.most_similar("itlay")


def test_embed():
    vectors = Vectors(["Rome", "rome", "city"], [[1, 0], [0, 1], [2, 2]])
    found = vectors.embed(["Rome, CITY!", ["rome", "unknown"], "nothing known", None])
    assert found.tolist() == [[1.5, 1], [0, 1], [0, 0], [0, 0]]
    assert vectors.embed([]).shape == (0, 2)
    for wrong in ("Rome", [b"Rome"], [{"text": "Rome"}], pa.table({"text": ["Rome"]})):
        with pytest.raises(TypeError, match="list|column"):
            vectors.embed(wrong)


def test_a_stored_model_keeps_only_a_functions_name(tmp_path):
    def by_commas(text):
        return text.split(",")

    model = fastvec.train(["a b,c"] * 5, tokenizer=by_commas, dim=3)
    model.save(tmp_path / "m.parquet")
    loaded = fastvec.load(tmp_path / "m.parquet")
    with pytest.raises(ValueError, match="by_commas.*tokenizer="):
        loaded.embed(["a b"])
    for found in (model.embed(["a b"]), loaded.embed(["a b"], by_commas), loaded.embed([["a b"]])):
        np.testing.assert_array_equal(found[0], model["a b"])
