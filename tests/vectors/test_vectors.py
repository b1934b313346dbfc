import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastvec
from fastvec import Vectors, evaluate
from fastvec.corpus.vocabulary import Vocabulary
from fastvec.explorer.lexicon import PageWords
from fastvec.vectors import neighbours
from fastvec.vectors.space import Space


@pytest.fixture(scope="module")
def vectors():
    generator = np.random.default_rng(0)
    matrix = generator.normal(size=(503, 7)) * generator.random((503, 1))
    return Vectors([f"w{k}" for k in range(503)], matrix, generator.integers(1, 100, 503))


@pytest.fixture(scope="module")
def items(vectors):
    return Vectors(range(1000, 1503), vectors.matrix, vectors.counts)


def test_a_vocabulary_needs_a_row_for_each_word():
    with pytest.raises(ValueError, match="each of 2 words"):
        Vectors(Vectors(["a", "b"], [[1], [2]])._vocabulary, [[1]])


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
def test_neighbours_are_exact_across_tiles(vectors, block_sizes, metric, topn):
    block_sizes(neighbour_rows=16, neighbour_queries=40)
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
def test_scores_are_finite_for_tiny_and_huge_vectors(metric):
    vectors = Vectors(list("abcd"), [[2, -1], [1e-30, 0], [1e30, 1e30], [1, 2]])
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
    assert str(fastvec.Table([{"near": ["a", 1]}, {"near": []}])[:1]) == "near\na, 1"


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
    for wrong in ("Rome", [b"Rome"]):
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


def test_embed_understands_a_shape_or_says_that_it_does_not(items):
    vectors, frame = Vectors(["a", "b", "A b"], [[1, 0], [0, 1], [5, 5]]), pd.DataFrame({"text": ["a b", "B", None]})
    assert vectors.embed(frame[["text"]].values).tolist() == [[0.5, 0.5], [0, 1], [0, 0]]
    assert vectors.embed(np.array([["A b"]])).tolist() == [[5, 5]]
    with pytest.raises(ValueError, match="look like whole texts"):
        vectors.embed([["a b"], ["b b a"]])
    with pytest.warns(UserWarning, match="2 of 3 documents have no known token"):
        vectors.embed(["a", "c", "d"])
    for table, documents in [(items, [["tea"]]), (items, ["tea time"]), (vectors, [[1, 2]])]:
        with pytest.raises(TypeError, match="keys are like"):
            table.embed(documents)
    np.testing.assert_array_equal(items.embed(["1000 1001"]), items.embed([[1000, 1001]]))
    with pytest.raises(TypeError, match="a source must be"):
        vectors.embed({"text": ["a"]})
    np.testing.assert_array_equal(items.embed(np.array([[1000], [1001]])), items.matrix[:2])


@pytest.mark.slow
def test_embed_keeps_a_running_sum():
    vectors, text = Vectors(["aa", "bb"], np.eye(2, 50)), "aa BB aa\naa " * 50_000
    vectors.embed([text])  # Loads the kernels.
    tracemalloc.start()
    found = vectors.embed(["bb", text, "aa"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found[:, :2].tolist() == [[0, 1], [0.75, 0.25], [1, 0]]
    assert peak < 8e6  # The rows alone are 40 MB, and the tokens 12.


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("kind", [list, set, tuple, iter, np.array, pd.Series, pa.array])
def test_among_and_min_count_filter_the_whole_ranking(items, metric, kind):
    stock = items.words[::-7]
    for word in (stock[3], 1001):
        ranking = items.most_similar(word, topn=999, metric=metric)
        expected = [pair for pair in ranking if pair[0] in stock and items.counts[pair[0] - 1000] >= 30]
        assert items.most_similar(word, (), 999, metric, among=kind(stock), min_count=30) == expected
        assert items.most_similar_batch([word], 5, metric, among=kind(stock), min_count=30) == [expected[:5]]
        table = items.neighbours(word, 5, metric, among=kind(stock), min_count=30)
        assert [row["word"] for row in table] == [near for near, _ in expected[:5]]


def test_among_in_analogies_and_at_its_edges(vectors):
    among = vectors.words[:50]
    answers = [word for word, _ in vectors.analogy("w1", "w2", "w3", 99, among=among)]
    assert sorted(answers) == sorted({*among} - {"w1", "w2", "w3"})
    assert vectors.analogy_rank("w1", "w2", "w3", answers[20], among=vectors.subset(among)) == 21
    assert vectors.most_similar("w1", among=[]) == vectors.most_similar("w1", among=["w1"]) == []
    with pytest.warns(UserWarning, match="1 of the 3 words in among.*'new'"):
        assert len(vectors.most_similar("w1", among=["w2", "new", "w2"])) == 1
    with pytest.raises(ValueError, match="never an answer"):
        vectors.analogy_rank("w1", "w2", "w3", "w99", among=among)
    with pytest.raises(ValueError, match="keys like 2.*'w0'"):
        vectors.most_similar("w1", among=[2])
    with pytest.raises(TypeError, match="list of words"):
        vectors.most_similar("w1", among="w2")
    with pytest.raises(ValueError, match="needs word counts"):
        Vectors(["a"], [[1]]).most_similar("a", min_count=2)


def test_a_set_is_looked_up_once_unless_it_changes(vectors, monkeypatch):
    calls, find_all = [], Vocabulary.find_all
    monkeypatch.setattr(Vocabulary, "find_all", lambda *arguments: calls.append(1) or find_all(*arguments))
    size, sets = len(pickle.dumps(vectors)), [["w7", "w8"], {"w9", "w10"}, np.array(["w11", "w12"])]
    for among in sets * 3:
        assert {word for word, _ in vectors.most_similar("w1", among=among)} == set(among)
    assert len(calls) == 3
    sets[0][0], sets[2][0] = "w20", "w21"
    sets[1].remove("w9")
    for among in sets:
        assert {word for word, _ in vectors.most_similar("w1", among=among)} == set(among)
    assert len(pickle.dumps(vectors)) == size


def test_subset(items):
    assert items.subset([1005, 1002, 1005]) == Vectors([1005, 1002], items.matrix[[5, 2]])
    assert items.subset({1400, 1003, 7}, skip_unknown=True).counts.tolist() == items.counts[[3, 400]].tolist()
    with pytest.raises(KeyError, match="7 is not.*1 of 2 unknown; skip_unknown"):
        items.subset([1003, 7])
    with pytest.raises(ValueError, match="at least one"):
        items.subset([])


@pytest.mark.parametrize(("metric", "score"), [("cosine", "cosine"), ("euclidean", "distance")])
def test_neighbours_of_many_items(items, metric, score):
    expected = items.most_similar_batch([1009, 1002], 3, metric)
    assert items.neighbour_table([1009, 7, 1002], 3, metric, skip_unknown=True) == [
        {"word": word, "rank": rank, "neighbour": near, score: pytest.approx(value, abs=1e-6)}
        for word, pairs in zip([1009, 1002], expected, strict=True)
        for rank, (near, value) in enumerate(pairs, 1)
    ]
    words, near, scores = items.neighbour_arrays(topn=3, metric=metric)
    assert (words.tolist(), near.dtype) == (list(items), np.int64)
    np.testing.assert_allclose(np.dstack([near, scores])[[9, 2]], expected, atol=1e-6)
    assert items.neighbour_arrays([1000, 1005], among=[1000, 1001, 1002]).neighbours.shape == (2, 2)
    assert items.neighbour_arrays([7], skip_unknown=True).scores.shape == (0, 10)
    with pytest.raises(KeyError, match="skip_unknown"):
        items.neighbour_table([1009, 7])


@pytest.mark.filterwarnings("error")
def test_align_undoes_a_rotation(vectors):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(7, 7)))[0]
    turned = Vectors(vectors.words[::-1], 3 * vectors.matrix[::-1] @ turn)
    np.testing.assert_allclose(
        turned.align(vectors.subset(vectors.words[:30])).matrix[::-1], 3 * vectors.matrix, atol=1e-4
    )
    foreign, pairs = Vectors(range(503), vectors.matrix @ turn), {k: f"w{k}" for k in range(20)}
    for given in (pairs, iter(pairs.items()), pd.DataFrame(pairs.items())):
        np.testing.assert_allclose(foreign.align(vectors, given).matrix, vectors.matrix, atol=1e-4)
    for other, given, message in [
        (vectors, None, "no word in common"),
        (vectors, [("w1", 1)], "no pair"),
        (vectors, pairs | {1: "new"}, "1 of 20 pairs"),
        (vectors, [(1, "w1")], "cannot fix a rotation"),
        (vectors, [(1, "w1"), (2, "w2")] * 9, "2 matched words cannot fix"),
        (vectors, [(k, "w1") for k in range(20)], "1 matched words cannot fix"),
        (Vectors(range(9), np.eye(9, 7) * [1, 1, 1, 1, 1, 1, 0]), None, "6 matched words cannot fix"),
        (Vectors([1], [[1]]), None, "same dim"),
    ]:
        with pytest.raises((ValueError, UserWarning), match=message):
            foreign.align(other, given)


@pytest.mark.parametrize("fixture", ["vectors", "items"])
def test_gensims_forms_of_query_give_gensims_answers(request, fixture):
    ours = request.getfixturevalue(fixture)
    theirs, (a, b, c) = ours.to_gensim(), ours.words[:3]
    for query in (
        {"negative": [a]},
        {"positive": None, "negative": a},
        {"positive": [(a, 0.3), (b, 2), c]},
        {"positive": [(ours[a], 0.5)], "negative": [(b, -0.25), c]},
    ):
        assert dict(ours.most_similar(**query)) == pytest.approx(dict(theirs.most_similar(**query)), abs=1e-6)
        np.testing.assert_allclose(
            ours.most_similar(**query, topn=None), theirs.most_similar(**query, topn=None), atol=1e-6
        )
    with pytest.raises(ValueError, match="to subtract it, give -2.*positive="):
        ours.most_similar(a, [(b, 2)])
    assert ours.most_similar([ours[a], b]) == ours.most_similar([b, ours[a]])
    back = Vectors.from_gensim(theirs)
    theirs.vectors[:] = 0
    assert (back, back.counts.tolist(), theirs.get_vecattr(b, "count")) == (ours, ours.counts.tolist(), ours.counts[1])


@pytest.mark.parametrize("layout", ["{} {}", "{}\t{}\r", '"{}","{}"', "{};{};"])
def test_align_reads_a_file_of_two_columns(vectors, items, write, layout):
    text = "# From items to words\n" + "".join(layout.format(1000 + k, f"w{k}") + "\n" for k in range(20))
    for turned in (
        items.align(vectors, str(write("pairs.txt", text))),
        items.align(vectors, write("wide.txt", text.encode("utf-16")), encoding="utf-16"),
    ):
        np.testing.assert_allclose(turned.matrix, vectors.matrix, atol=1e-4)
    with pytest.raises(ValueError, match="pairs.txt, line 22"):
        items.align(vectors, write("pairs.txt", text + "alone\n"))


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_a_row_of_zeros_is_an_unknown_word(vectors, block_sizes, metric):
    block_sizes(neighbour_rows=16)
    kept = np.arange(503) % 5 > 1
    padded, plain = (
        Vectors(vectors.words, vectors.matrix * kept[:, None]),
        vectors.subset(np.array(vectors.words)[kept]),
    )
    for topn in (3, 999):
        assert padded.most_similar("w2", (), topn, metric) == plain.most_similar("w2", (), topn, metric)
        found, expected = (each.neighbour_arrays(None, topn, metric) for each in (padded, plain))
        np.testing.assert_array_equal(found.words, expected.words)
        np.testing.assert_allclose(found.scores, expected.scores, atol=1e-6)
    assert [word for word, _ in padded.most_similar("w2", (), 9, metric, among=["w0", "w3"])] == ["w3"]
    assert padded.analogy_rank("w2", "w3", "w4", "w7") == plain.analogy_rank("w2", "w3", "w4", "w7")
    assert padded.subset(padded.words, skip_unknown=True) == plain
    assert padded.most_similar(padded["w0"]) == []
    for ask in (padded.most_similar, padded.neighbours, lambda word: padded.neighbour_table([word])):
        with pytest.raises(KeyError, match="'w0'.*all zeros"):
            ask("w0")


def test_the_explorer_and_comparisons_leave_out_rows_of_zeros(vectors, write):
    padded = Vectors(["padding", *vectors.words], np.vstack([np.zeros(7), vectors.matrix]))
    assert PageWords([padded], 1000).held_by(padded) == list(vectors.words)
    table = fastvec.compare(None, [], vectors={"padded": padded}, similarity=write("pairs", "w1 w2 1\nw1 w3 2\n"))
    assert table["shared words"] == [503]


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series])
def test_several_words_give_rows(vectors, items, kind):
    np.testing.assert_array_equal(vectors[kind(["w3", "w1"])], vectors.matrix[[3, 1]])
    np.testing.assert_array_equal(items[kind([1003, 1001])], vectors.matrix[[3, 1]])
    assert vectors[kind([])].shape == (0, 7)
    with pytest.raises(KeyError, match="'new' is not"):
        vectors[kind(["w3", "new"])]


def test_to_pandas(vectors, tmp_path):
    frame = vectors.to_pandas()
    assert Vectors(frame.index, frame) == vectors
    frame.to_csv(tmp_path / "v.csv")
    frame.iloc[0] = 0
    assert fastvec.load(tmp_path / "v.csv") == vectors
    with pytest.raises(ValueError, match="to_pandas"):
        pd.DataFrame(vectors)


def test_a_long_table_displays_its_ends_and_prints_whole():
    table = fastvec.Table({"word": f"w{k}", "rank": k} for k in range(150_000))
    for shown in (repr(table), table._repr_html_()):
        assert len(shown) < 2000
        assert all(part in shown for part in ("w0", "...", "w149999", "150,000 rows"))
    assert str(table[:500]).count("\n") == 500
    assert (table[:2]["word"], fastvec.Table()["word"]) == (["w0", "w1"], [])
    with pytest.raises(KeyError, match="the columns are 'word', 'rank'"):
        table["words"]


def test_counts_past_all_use_are_refused():
    many = Vectors(range(30_000), np.ones((30_000, 2)))
    for ask in (many.neighbour_arrays, many.neighbour_table):
        with pytest.raises(ValueError, match="limit of 500,000,000.*lower topn"):
            ask(topn=10**9)
    assert len(many.most_similar(0, topn=10**9)) == 29_999
    with pytest.raises(ValueError, match="permutations must be from 1 to 10,000,000"):
        evaluate.weat(many, [0], [1], [2], [3], permutations=10**9)
    with pytest.raises(ValueError, match="runs must be from 2 to 10,000"):
        evaluate.stability(["a b"], ["a"], runs=10**9)


@pytest.mark.parametrize("parts", [("index_to_key", "key_to_index", "vectors"), ("index_to_key",), ("vectors",)])
def test_from_gensim_after_trimming_by_hand(vectors, parts):
    keyed = vectors.to_gensim()
    for part in parts:
        whole = getattr(keyed, part)
        setattr(keyed, part, dict(list(whole.items())[:40]) if isinstance(whole, dict) else whole[:40])
    back = Vectors.from_gensim(keyed)
    assert back == vectors.subset(vectors.words[:40])
    np.testing.assert_equal(back.counts, None if "key_to_index" in parts else vectors.counts[:40])


@pytest.mark.parametrize("is_renumbered", [True, False])
def test_from_gensim_after_words_were_picked_by_hand(vectors, is_renumbered):
    keyed, words = vectors.to_gensim(), list(vectors.words[::3])
    keyed.index_to_key, keyed.vectors = words, keyed.vectors[::3]
    keyed.key_to_index = {word: k if is_renumbered else 3 * k for k, word in enumerate(words)}
    back = Vectors.from_gensim(keyed)
    assert back == vectors.subset(words)
    np.testing.assert_equal(back.counts, None if is_renumbered else vectors.counts[::3])


class ByteRows:
    """The least that a compressed matrix needs in order to be searched."""

    def __init__(self, steps, scales):
        self.steps, self.scales, self.shape = steps, scales, steps.shape

    def __len__(self):
        return len(self.steps)

    def __getitem__(self, rows):
        return self.steps[rows] * self.scales[rows]

    def __matmul__(self, vector):
        return self.steps @ vector * self.scales[:, 0]


@pytest.mark.parametrize("metric", neighbours.METRICS)
@pytest.mark.parametrize("among", [None, range(0, 3000, 2)])
@pytest.mark.parametrize("asked", [[5], range(20)])
def test_rows_may_come_from_any_storage(metric, among, asked):
    random = np.random.default_rng(0)
    rows = ByteRows(random.integers(-127, 128, (3000, 8), np.int8), random.random((3000, 1), np.float32))
    floats = Vectors(range(3000), rows[:])
    space = Space(floats._vocabulary, rows)
    found = space.answer([space.query(word, (), metric) for word in asked], space.candidates(among, None), 10, metric)
    assert found == floats.most_similar_batch(asked, 10, metric, among=among)


def test_one_query_is_refused_too_if_its_answers_would_not_fit(monkeypatch):
    def refuse(size, what, remedy):
        raise MemoryError(remedy)

    vectors = fastvec.Vectors(range(100_001), np.ones((100_001, 3)))
    monkeypatch.setattr("fastvec.vectors.neighbours.require_memory", refuse)
    assert len(vectors.most_similar(0, topn=5)) == 5
    with pytest.raises(MemoryError, match="lower topn"):
        vectors.most_similar(0, topn=100_000)
