import json

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import train_classifier
from fastvec.classify.scorer import _likeliest
from fastvec.evaluate import classification
from fastvec.settings import READING_OPTIONS, ClassifierOptions, ClassifierSettings, options_of

from ..optional import from_polars
from .conftest import accuracy, spelled, tickets

TEXTS, LABELS = tickets(300)
TEST = tickets(2000, seed=1)


def test_it_learns_and_its_probabilities_mean_what_they_say(classifier):
    score = classification(classifier, *TEST)
    assert score.accuracy > 0.8  # One text in ten has no telling word, and some mislead.
    assert score.calibration_error < 0.05


def test_labels_that_cannot_be_told_get_no_confidence():
    classifier = train_classifier(*tickets(1500, telling=0), threads=1)
    assert classifier.probabilities(TEST[0]).max(axis=1).mean() < 0.32


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_sorted_rows_and_more_threads_score_the_same(classifier, threads):
    labels, texts = zip(*sorted(zip(*tickets(1500)[::-1], strict=True)), strict=True)
    assert accuracy(train_classifier(texts, labels, threads=threads), *TEST) > accuracy(classifier, *TEST) - 0.025


def test_one_thread_repeats_and_a_seed_matters():
    first, second, other = (
        train_classifier(TEXTS, LABELS, threads=1, seed=seed).probabilities(TEXTS) for seed in (3, 3, 4)
    )
    np.testing.assert_array_equal(first, second)
    assert np.abs(first - other).max() > 1e-3


def test_bags_that_do_not_fit_in_the_cache_give_the_same(block_sizes):
    expected = train_classifier(TEXTS, LABELS, threads=1).probabilities(TEXTS)
    block_sizes(cached_bag_bytes=100_000)
    np.testing.assert_array_equal(train_classifier(TEXTS, LABELS, threads=1).probabilities(TEXTS), expected)


def test_every_kind_of_source_gives_the_same(write, tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "kind": LABELS, "id": range(300)})
    frame.to_parquet(tmp_path / "a.parquet")
    marked = [f"__label__{label} {text}" for text, label in zip(TEXTS, LABELS, strict=True)]
    columns = {"column": "text", "label_column": "kind"}
    sources = [
        (iter(TEXTS), {"labels": iter(LABELS)}),
        (frame.text, {"labels": frame.kind.astype("category")}),
        (frame[["text"]], {"labels": frame[["kind"]]}),
        (frame.text.values, {"labels": np.array(LABELS)[:, None]}),
        *from_polars(lambda pl: (write("texts.txt", "\n".join(TEXTS)), {"labels": pl.Series(LABELS)})),
        (fastvec.Corpus.build(TEXTS), {"labels": LABELS}),
        (frame, columns),
        (frame[["kind", "text"]], {"label_column": "kind"}),
        *from_polars(lambda pl: (pl.from_pandas(frame).lazy(), columns)),
        (tmp_path / "a.parquet", columns),
        (str(write("a.csv", "\ufeff" + frame.to_csv(sep=";", lineterminator="\r\n") + "\r\n")), columns),
        (write("a.data", frame.to_json(orient="records", lines=True)), columns | {"source_format": "jsonl"}),
        (marked, {}),
        (write("a.tsv", "\n".join(line.replace(" ", "\t", 1) for line in marked)), {}),
        (marked, {"labels": LABELS}),
        (write("a.txt", "\ufeff" + "\r\n\r\n".join(marked)), {}),
        (write("b.txt", "\n".join(f"{text}\t__label__{label}" for text, label in zip(TEXTS, LABELS, strict=True))), {}),
    ]
    expected = train_classifier(TEXTS, LABELS, threads=1).probabilities(TEXTS)
    for source, options in sources:
        np.testing.assert_array_equal(train_classifier(source, threads=1, **options).probabilities(TEXTS), expected)


@pytest.mark.parametrize("names", [[7, -1], [True, False], [0.5, 2.0], ["2", 1], list(np.array([3, 2**40]))])
def test_labels_keep_their_type(names, tmp_path):
    train_classifier(["good", "bad"] * 5, names * 5).save(tmp_path / "a.parquet")
    expected = [name.item() if isinstance(name, np.generic) else name for name in names]
    assert json.dumps(fastvec.load(tmp_path / "a.parquet").predict(["good", "bad"])) == json.dumps(expected)


def tagged(count, seed):
    has = np.random.default_rng(seed).random((count, 3)) < [0.5, 0.3, 0.1]
    texts = tickets(count, telling=0, seed=seed, length=3)[0]
    return [
        f"{text} {' '.join(np.array(['red', 'big', 'old'])[own])}" for text, own in zip(texts, has, strict=True)
    ], has


def test_several_labels_each_have_a_probability(write):
    (texts, has), (new, truth) = tagged(600, 0), tagged(300, 1)
    lists = [np.flatnonzero(own).tolist() for own in has]
    classifier = train_classifier(texts, lists, threads=1)
    chances = classifier.probabilities(new)
    assert not classifier.exclusive
    assert np.abs(chances - truth).mean() < 0.03
    np.testing.assert_allclose(classifier.probabilities([""])[0], has.mean(axis=0))
    table = write("a.csv", pd.DataFrame({"text": texts, "tags": lists}).to_csv(index=False))
    for source, options in [
        (texts, {"labels": has}),
        (texts, {"labels": pd.DataFrame(has)}),
        (table, {"label_column": "tags"}),
        (pd.DataFrame({"text": texts, "tags": list(1 * has)}), {"label_column": "tags"}),
    ]:
        np.testing.assert_array_equal(train_classifier(source, threads=1, **options).probabilities(new), chances)
    score = classification(classifier, new, truth)
    assert min(score.accuracy, score.macro_f1) > 0.97


def test_text_with_nothing_known_gets_the_base_rates():
    classifier = train_classifier(["good"] * 30 + ["bad"] * 9 + [""], ["a"] * 30 + ["b"] * 10)
    np.testing.assert_allclose(classifier.probabilities(["", None, "Ωμέγα", "   "]), [[0.75, 0.25]] * 4)


@pytest.mark.parametrize("size", [2, 3, 5, 9, 40])
def test_labels_that_are_seen_once_are_learned(size):
    texts = [f"{spelled(k)} {spelled(k + 50)}" for k in range(size)]
    assert train_classifier(texts, range(size)).predict(texts) == list(range(size))


def test_rows_with_no_label_are_skipped_with_a_warning():
    with pytest.warns(UserWarning, match="skipped 3 of 13 rows"):
        classifier = train_classifier(["good", "bad"] * 5 + ["odd"] * 3, ["a", "b"] * 5 + [None, float("nan"), ""])
    assert classifier.labels == ["a", "b"]


@pytest.mark.slow
def test_two_thousand_labels():
    classifier = train_classifier(*tickets(24_000, 2000, telling=0.6), subwords=False)
    assert accuracy(classifier, *tickets(1000, 2000, seed=1, telling=0.6)) > 0.9


def test_class_weights_multiply_the_odds():
    texts, labels = TEXTS + [text for text, label in zip(*TEST, strict=True) if label == "label0"], LABELS[:]
    labels += ["label0"] * (len(texts) - 300)
    plain, weighted, balanced = (
        train_classifier(texts, labels, class_weight=weights, threads=1)
        for weights in (None, {"label1": 3}, "balanced")
    )
    odds = [chances[:, 1] / chances[:, 0] for own in (plain, weighted) for chances in [own.probabilities(TEXTS)]]
    np.testing.assert_allclose(odds[1], 3 * odds[0])
    np.testing.assert_allclose(balanced.probabilities([""]), 0.25)
    assert accuracy(balanced, *tickets(2000, seed=2)) > accuracy(plain, *tickets(2000, seed=2))


@pytest.mark.parametrize("heavy", ["a", "b"])
@pytest.mark.parametrize("weight", [4, 1e9])
def test_sample_weights_settle_a_disagreement(heavy, weight):
    texts, labels = ["odd", "odd", "yes", "no"] * 50, ["a", "b"] * 100
    weights = [weight if text == "odd" and label == heavy else 1 for text, label in zip(texts, labels, strict=True)]
    ((label, chance),) = train_classifier(texts, labels, sample_weight=weights, threads=1).top(["odd"], 1)[0]
    assert label == heavy
    assert chance > 0.7


def test_a_row_with_no_weight_leaves_no_trace():
    with_it = train_classifier(
        [*TEXTS, "secret"], [*LABELS, ["label0", "other"]], sample_weight=[1] * 300 + [0], threads=1
    )
    without = train_classifier(TEXTS, LABELS, threads=1)
    np.testing.assert_array_equal(with_it.probabilities(["secret", *TEXTS]), without.probabilities(["secret", *TEXTS]))


def test_word_vectors_carry_labels_to_words_that_training_never_saw():
    generator = np.random.default_rng(0)
    matrix = np.tile(np.eye(4, 9), (20, 1)) + generator.normal(0, 0.1, (80, 9))
    vectors, labels = fastvec.Vectors([spelled(k).title() for k in range(80)], matrix), [k % 4 for k in range(40)]
    seen, unseen = [spelled(k) for k in range(40)], [spelled(k) for k in range(40, 80)]
    assert accuracy(train_classifier(seen, labels, init=vectors, subwords=False), unseen, labels) == 1
    assert accuracy(train_classifier(seen, labels, subwords=False), unseen, labels) == 0.25


@pytest.mark.parametrize("count", [6, 140])
def test_a_classifier_goes_on_with_new_labels_and_keeps_its_own(classifier, count):
    before = classifier.probabilities(TEXTS)
    texts, labels = tickets(60 * count, count, seed=2)
    new = [(text, label) for text, label in zip(texts, labels, strict=True) if label not in classifier.labels[1:]]
    continued = train_classifier(*zip(*new, strict=True), init=classifier, threads=1)
    assert continued.labels == sorted(set(labels))
    assert accuracy(continued, *tickets(1000, count, seed=3)) > 0.65
    assert accuracy(continued, *TEST) > 0.7
    np.testing.assert_array_equal(classifier.probabilities(TEXTS), before)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((["a", "b"], ["x", "x"]), {}, "every text has the label 'x'"),
        ((["a", "b"], ["x"]), {}, "2 texts but 1 labels"),
        ((["a", "b"],), {}, "has no labels; name a table's label_column="),
        ((["a", "b"], [None, None]), {}, "has no labels"),
        ((["", ""], "xy"), {}, "labels must be a list"),
        ((["", ""], ["x", "y"]), {}, "no tokens"),
        ((["a", "b"], [object(), 1]), {}, "convert it with str"),
        ((["a", "b"], [0, 1]), {"label_column": "x"}, "leave one out"),
        ((pd.DataFrame({"a": ["x"], "b": ["y"]}),), {"label_column": "c"}, "no column 'c'"),
        ((["a", "b"], [[0.9, 0.1], [0.2, 0.8]]), {}, "only zeros and ones"),
        ((["a", "b"], pd.DataFrame({"x": [1, pd.NA], "y": [0, 1]})), {}, "only zeros and ones"),
        ((["a", "b"], np.array([0, 1], "M8[ns]")), {}, "not a time"),
        ((["a", "b"], [0, 1]), {"sample_weight": "w"}, "not a name"),
        ((["a", "b"], [0, 1]), {"epoch": 3}, "use epochs="),
        ((["a", "b"], [0, 1]), {"cluster": 3}, "no option 'cluster'"),
        ((["a", "b"], [0, 1]), {"epochs": 0}, "at least 1"),
        ((["a", "b"], [0, 1]), {"class_weight": {"zero": 2}}, "labels are like 0"),
        ((["a", "b"], [0, 1]), {"class_weight": {0: 0}}, "above 0"),
        ((["a", "b"], [0, 1]), {"class_weight": "auto"}, "'balanced' or a dict"),
        ((["a", "b"], [0, 1]), {"sample_weight": [1]}, "each of 2 texts"),
        ((["a", "b"], [0, 1]), {"sample_weight": [1, -1]}, "0 or more"),
        ((["a", "b"], [0, 1]), {"init": [[1.0, 2.0]]}, "must be Vectors or their file"),
    ],
)
def test_bad_input_names_its_remedy(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train_classifier(*arguments, **options)


def test_the_keywords_for_type_checkers_are_the_options():
    assert ClassifierOptions.__annotations__.keys() == {*options_of(ClassifierSettings), *READING_OPTIONS}


def test_a_rare_label_is_calibrated_too():
    def rare(seed):
        texts, labels = tickets(20_000, 100, seed, telling=0.15)
        return texts, np.equal(labels, "label0")

    (texts, labels), (new, truth) = rare(0), rare(1)
    chances = train_classifier(texts, labels, subwords=False, threads=1).probabilities(new)[:, 1]
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.25)
    assert chances[chances > 0.1].mean() == pytest.approx(truth[chances > 0.1].mean(), abs=0.15)


def test_copies_of_rows_do_not_make_it_sure_of_itself():
    texts, labels = tickets(400, telling=0.1)
    classifier = train_classifier(texts * 5, labels * 5, threads=1)
    assert classification(classifier, *tickets(3000, seed=1, telling=0.1)).calibration_error < 0.15


def test_a_text_file_s_labels_are_those_of_the_classifier_that_are_spelled_so(write):
    numbers = [int(label[-1]) for label in LABELS]
    first = train_classifier(TEXTS, numbers, class_weight={0: 2})
    table = write("a.csv", pd.DataFrame({"text": TEXTS, "kind": numbers}).to_csv(index=False))
    assert classification(first, table, label_column="kind") == classification(first, TEXTS, numbers)
    continued = train_classifier(table, label_column="kind", init=first)
    assert continued.labels == [0, 1, 2, 3]
    np.testing.assert_allclose(continued.probabilities([""]), first.probabilities([""]))


def test_a_few_written_lists_among_plain_labels_are_lists():
    classifier = train_classifier(["x", "y"] * 200 + ["x y", "z"], ["a", "(1)"] * 200 + ["['a', 'b']", "[]"])
    assert (classifier.labels, classifier.exclusive) == (["(1)", "a", "b"], False)


def test_baskets_are_classified():
    orders = pd.DataFrame({"order": [1, 1, 2, 2], "item": ["Red wine", "Brie", "Nappies", "Milk"]})
    classifier = train_classifier(orders, ["party", "baby"], group_by="order")
    assert classifier.predict(orders, group_by="order") == ["party", "baby"] == classifier.predict([["Brie"], ["Milk"]])


def test_a_balanced_classifier_stays_balanced_with_a_new_label(tmp_path):
    rows = list(zip(*tickets(3000), strict=True))
    old = [row for row in rows if row[1] != "label3"]
    new = old[-100:] + [row for row in rows if row[1] == "label3"][:100]
    train_classifier(*zip(*old[:-100], strict=True), class_weight="balanced", threads=1).save(tmp_path / "c.parquet")
    continued = train_classifier(*zip(*new, strict=True), init=tmp_path / "c.parquet", threads=1)
    np.testing.assert_allclose(continued.probabilities([""]), 0.25)


@pytest.mark.parametrize("options", [{}, {"compact": True}])
def test_a_score_says_how_many_texts_were_trained_on(classifier, options, tmp_path):
    classifier.save(tmp_path / "c.parquet", **options)
    texts, labels = tickets(1500)
    assert "100% of them trained on" in repr(classification(tmp_path / "c.parquet", texts, labels))
    assert classification(tmp_path / "c.parquet", *TEST).trained_on == 0
    mixed = classification(tmp_path / "c.parquet", texts + TEST[0], labels + TEST[1])
    assert mixed.trained_on == pytest.approx(1500 / 3500, abs=0.15)
    continued = train_classifier(*TEST, init=classifier, threads=1)
    assert classification(continued, texts + TEST[0], labels + TEST[1]).trained_on == 1


@pytest.mark.parametrize("k", [1, 2, 9, 11, None])
def test_the_likeliest_labels_are_those_of_a_stable_sort(k):
    log_probs = np.random.default_rng(0).integers(-6, 0, (50, 41)).astype(float)
    np.testing.assert_array_equal(_likeliest(log_probs.copy(), k), np.argsort(-log_probs, kind="stable")[:, :k])
