import json
import sys

import numpy as np
import pyarrow as pa
import pytest

import fastvec
from fastvec import Vectors, evaluate
from fastvec.evaluate import Labelled, comparison
from fastvec.evaluate.gold import read_pairs
from fastvec.vectors.subwords import NgramRule, Subwords

PAIRS = "w1 w2 3.5\nw3 w4 1\nw5 w6 9.25\nw1 w7 4\nw1 unknown 2\n"
QUESTIONS = ": one\nw1 w2 w3 w4\nw5 w6 w7 unknown\n: two\nw2 w3 w4 w5\n"


@pytest.fixture(scope="module")
def vectors():
    """Some words also come in capitals, as in published vectors."""
    words = [f"w{k}" for k in range(30)] + [f"W{k}" for k in range(10)]
    return Vectors(words, np.random.default_rng(0).normal(size=(40, 4)))


@pytest.fixture(scope="module")
def theirs(vectors):
    from gensim.models import KeyedVectors

    keyed = KeyedVectors(4)
    keyed.add_vectors(list(vectors.words), vectors.matrix)
    return keyed


@pytest.fixture(scope="module")
def labelled():
    generator = np.random.default_rng(0)
    documents = [" ".join(f"t{k % 3}w{word}" for word in generator.integers(12, size=6)) + " the" for k in range(240)]
    return Labelled(documents, [f"topic {k % 3}" for k in range(240)])


def test_similarity_equals_gensims(vectors, theirs, write):
    rows = np.random.default_rng(1).integers(33, size=(80, 3))
    path = write("pairs", "".join(f"w{a}\tW{b + 10}\t{rating}\n" for a, b, rating in rows if a != b + 10))
    pearson, spearman, unknown = theirs.evaluate_word_pairs(path)
    score = evaluate.similarity(vectors, path)
    assert (score.pearson, score.spearman, score.coverage) == pytest.approx(
        (pearson[0], spearman[0], 1 - unknown / 100), abs=1e-4
    )


@pytest.mark.parametrize("max_vocab", [25, 40])
def test_analogies_equal_gensims(vectors, theirs, write, block_sizes, max_vocab):
    block_sizes(analogy_rows=7)
    generator = np.random.default_rng(1)
    lines = [" ".join(f"w{k}" for k in generator.choice(32, 4, replace=False)) for _ in range(900)]
    path = write("questions", "\n".join([": a", *lines[:400], ": b", *lines[400:]]))
    accuracy, sections = theirs.evaluate_word_analogies(path, restrict_vocab=max_vocab)
    score = evaluate.analogies(vectors, path, max_vocab=max_vocab)
    assert score.accuracy == pytest.approx(accuracy)
    assert [(part.correct, part.covered - part.correct) for part in score.sections.values()] == [
        (len(section["correct"]), len(section["incorrect"])) for section in sections[:2]
    ]


def test_3cosmul_equals_gensims(vectors, theirs, write):
    asked = [
        [f"w{k}" for k in np.random.default_rng(seed).choice(range(10, 30), 3, replace=False)] for seed in range(60)
    ]
    path = write("q", "\n".join(f"{a} {b} {c} {theirs.most_similar_cosmul([b, c], [a])[0][0]}" for a, b, c in asked))
    assert (
        evaluate.analogies(vectors, path, method="3cosmul").accuracy == 1 > evaluate.analogies(vectors, path).accuracy
    )


def test_an_exact_match_wins_and_distinct_words_stay_apart(write):
    words = ["maße", "masse", "polish", "Polish", "izmir", "café", "x"]
    vectors = Vectors(words, [[np.cos(k / 3), np.sin(k / 3)] for k in range(7, 0, -1)])
    typed = ["Maße", "masse", "POLISH", "Polish", "İzmir", "cafe\u0301"]
    score = evaluate.similarity(vectors, write("a", "".join(f"x {word} {k}\n" for k, word in enumerate(typed))))
    assert (score.spearman, score.coverage) == (pytest.approx(1), 1)


def test_an_answer_may_differ_in_case_unless_the_file_names_both_spellings(write):
    vectors = Vectors(["a", "b", "c", "d", "D"], [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 0.2], [-0.2, 1, 0.7]])
    assert evaluate.analogies(vectors, write("one", ": s\na b c d")).correct == 1
    both = evaluate.analogies(vectors, write("two", ": lower\na b c d\n: upper\na b c D"))
    assert [part.correct for part in both.sections.values()] == [0, 1]


def test_analogies_come_in_halves(vectors, theirs, write):
    right = f"w11 w12 w13 {theirs.most_similar(['w12', 'w13'], ['w11'])[0][0]}"
    path = write("q", f": family\n{right}\nw11 w12 w13 w11\n: gram8-plural\n{right}\nw1 w2 w3 unknown")
    score = evaluate.analogies(vectors, path)
    assert (score.semantic.accuracy, score.syntactic.accuracy, score.syntactic.coverage) == (0.5, 1, 0.5)
    (row,) = evaluate.report(vectors, analogies=path, detailed=False)
    assert (row["semantic"], row["syntactic"]) == (0.5, 1)
    (row,) = fastvec.compare(None, [], vectors={"mine": vectors}, analogies=path)
    assert (row["q semantic"], row["q syntactic"]) == (0.5, 1)
    assert evaluate.analogies(vectors, write("plain", QUESTIONS)).semantic is None


def test_pairs_with_unseen_words_are_composed_and_counted(write):
    words, rule = ["walk", "talk", "sing", "singer"], NgramRule(3, 4, 50)
    generator = np.random.default_rng(0)
    subwords = Subwords(rule, np.arange(50), generator.normal(size=(50, 3))).knowing(pa.array(words))
    plain = Vectors(words[:3], generator.normal(size=(3, 3)))
    composing = Vectors(words, generator.normal(size=(4, 3)), subwords=subwords)
    path = write("p", "walk talk 5\nwalk sing 2\ntalk sing 3\nwalked talking 4\nsinger sing 9\nwalk qqq 1")
    score = evaluate.similarity(composing, path)
    cosines = [composing.similarity(a, b) for a, b, _ in read_pairs(path).items[:5]]
    assert (score.covered, score.composed) == (5, 1)
    assert score.pearson == pytest.approx(np.corrcoef(cosines, [5, 2, 3, 4, 9])[0, 1], abs=1e-5)
    first, second = fastvec.compare(None, [], vectors={"plain": plain, "subwords": composing}, similarity=path)
    assert (first["p coverage"], second["p coverage"], second["p composed"]) == (3 / 6, 5 / 6, 2)
    assert second["p uncomposed"] == evaluate.similarity(composing, write("few", path.read_text()[:35])).spearman


def test_files_of_one_name_stay_apart(vectors, write):
    paths = [write(name, PAIRS) for name in ("x/test", "y/test")]
    assert len({row["test"] for row in evaluate.report(vectors, similarity=paths)}) == 2


def test_small_labelled_sets_give_what_they_can(vectors):
    table = evaluate.report(vectors, labelled=Labelled(["w1", "w2"] * 5, ["a", "b"] * 5))
    assert [row["score"] for row in table] == [None, 1, 1, None]


@pytest.mark.parametrize("options", [{"loss": "hierarchical"}, {"side": "left"}])
@pytest.mark.slow
def test_pmi_fit_refuses_models_that_learn_something_else(options):
    text = ["a b c a a", "b d d e"] * 20
    with pytest.raises(ValueError, match="negative sampling learns from both sides"):
        evaluate.pmi_fit(fastvec.train(text, dim=3, **options), text)


def test_pmi_fit_tokenises_as_the_model_did():
    text = ["A B C A A", "B D D E"] * 20
    assert ("A", "B") in evaluate.pmi_fit(fastvec.train(text, tokenizer="whitespace", dim=3), text).pairs


def test_bad_evaluations_are_errors_not_nan(vectors, write):
    for function, content, message in [
        (evaluate.similarity, "x y 1\nx z 2\n", "no coverage"),
        (evaluate.similarity, "w1 w2 1\nw3 w4 1\n", "all the same"),
        (evaluate.analogies, "p q r s\n", "no coverage"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(vectors, write("file", content))
    with pytest.raises(ValueError, match="no coverage"):
        evaluate.report(vectors)
    for function in (evaluate.purity, evaluate.probe):
        for labels, message in [
            ("aaaa", "2 different labels"),
            ("ab", "4 documents but 2 labels"),
            ("aabb", "no coverage"),
        ]:
            with pytest.raises(ValueError, match=message):
                function(vectors, ["x"] * 4, list(labels))


def test_purity_and_probe_tell_good_vectors_from_random_ones(labelled):
    good = fastvec.train(labelled.documents, "svd", dim=3)
    random = Vectors(good.words, np.random.default_rng(0).normal(size=(37, 3)))
    pure, mixed = (evaluate.purity(vectors, *labelled) for vectors in (good, random))
    assert pure.chance == pytest.approx((13 * 12 + 2 * 12 * 11) / (37 * 36))
    assert pure.purity > 0.9
    assert mixed.purity == pytest.approx(mixed.chance, abs=0.1)
    assert pure.word_labels["t2w5"] == "topic 2"
    score = evaluate.probe(good, *labelled)
    assert (score.accuracy, score.tfidf, score.log_counts, score.coverage) == (1, 1, 1, 1)
    assert evaluate.probe(random, *labelled, test=labelled, baselines=False).accuracy < 0.8


def test_labelled_tables(write):
    for path in (
        write("a.csv", "Text;Label\nhi;1\n;\nho;2\n"),
        write("a.jsonl", '{"text":"hi","label":1}\n{"text":"ho","label":2}'),
    ):
        documents, labels = Labelled.read(path, "text", "label")
        assert (documents, list(map(int, labels))) == (["hi", "ho"], [1, 2])


def test_bias():
    angles = {"he": 0, "she": 90, "x1": 10, "x2": 20, "y1": 70, "y2": 60}
    vectors = Vectors(angles, [[np.cos(np.radians(angle)), np.sin(np.radians(angle))] for angle in angles.values()])
    leanings = np.array([vectors[word] @ [1, -1] for word in ("x1", "x2", "y1", "y2")])
    score = evaluate.weat(vectors, ["x1", "x2", "absent"], ["y1", "y2"], ["he"], ["she"])
    assert score.effect_size == pytest.approx((leanings[:2].mean() - leanings[2:].mean()) / leanings.std(ddof=1))
    assert (score.p_value, score.missing, score.coverage) == (pytest.approx(1 / 6), ["absent"], 6 / 7)
    assert [word for word, _ in evaluate.rank_along(vectors, "he", "she")] == ["x1", "x2", "y2", "y1"]


def test_weat_counts_the_observed_division_and_takes_sets_of_unequal_size():
    vectors = Vectors(["a", "b", "x1", "x2", "x3", "y"], [[1, 0], [0, 1], [1, 0.1], [1, 0.2], [1, 0.3], [0.1, 1]])
    assert evaluate.weat(vectors, ["x1", "x2", "x3"], ["y"], ["a"], ["b"]).p_value == 1 / 4


def test_the_shipped_lists_need_no_download():
    words = sorted(
        {
            word
            for name in ("similarity.tsv", "analogies.txt")
            for word in fastvec._base.shipped.shipped_path(name).read_text().split()
        }
    )
    table = evaluate.report(Vectors(words, np.random.default_rng(0).normal(size=(len(words), 5))))
    assert {row["measure"] for row in table} >= {"spearman", "3cosadd", "3cosmul"}
    assert json.loads(json.dumps(table, allow_nan=False))[0]["coverage"] == 1


def test_compare_scores_on_the_shared_vocabulary(labelled):
    words = [f"t{topic}w{word}" for topic in range(3) for word in range(8)]
    other = Vectors([*words, "extra"], np.random.default_rng(0).normal(size=(25, 2)))
    table = fastvec.compare(
        labelled.documents, ["svd", "cbow"], vectors={"random": other}, labelled=labelled, dim=3, epochs=20
    )
    assert [(row["vectors"], row["shared words"], row["seconds"] is None) for row in table] == [
        ("svd", 24, False),
        ("cbow", 24, False),
        ("random", 24, True),
    ]
    assert table[0]["purity"] > table[2]["purity"]
    with pytest.raises(TypeError, match="'dim'"):
        fastvec.compare(labelled.documents, dimm=3)


def test_compare_takes_recipes_and_reads_each_file_once(labelled, write, monkeypatch):
    runs, reads = [], []
    monkeypatch.setattr(comparison, "train", lambda *a, **k: runs.append(fastvec.train(*a, **k)) or runs[-1])
    monkeypatch.setattr(comparison, "read_pairs", lambda *arguments: reads.append(1) or read_pairs(*arguments))
    recipes = {"plain": {}, "wide": {"method": "cbow", "window": 9}}
    path = write("p", "t0w1 t0w2 9\nt0w1 t1w1 1\nt2w1 t1w1 2")
    table = fastvec.compare(labelled.documents, recipes, similarity=path, dim=3, window=2, epochs=1)
    assert ([row["vectors"] for row in table], len(reads)) == (["plain", "wide"], 1)
    assert [(run.settings.method, run.settings.window, run.dim) for run in runs] == [("skipgram", 2, 3), ("cbow", 9, 3)]
    with pytest.raises(TypeError, match="x_max is an option of method 'glove'"):
        fastvec.compare(labelled.documents, {"plain": {}, "wrong": {"x_max": 3}})
    assert len(runs) == 2


def test_a_missing_extra_gives_its_install_command(vectors, labelled, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.linear_model", None)
    with pytest.raises(ImportError, match=r'pip install ".\[sklearn\]"'):
        evaluate.probe(vectors, *labelled)
