import csv
import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import fastvec
from fastvec.cli import main
from fastvec.evaluate import classification
from fastvec.sklearn import TextClassifier

from .conftest import spelled, tickets

TEXTS, LABELS = tickets(400, seed=5)


def test_the_three_answers_agree(classifier):
    chances, names = classifier.probabilities(TEXTS), classifier.labels
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert classifier.predict(TEXTS) == [names[best] for best in chances.argmax(axis=1)]
    for k, threshold in [(1, 0), (2, 0.1), (None, 0), (9, 0.9)]:
        ranked = (sorted(zip(names, row, strict=True), key=lambda pair: -pair[1])[:k] for row in chances)
        assert classifier.top(TEXTS, k, threshold) == [[pair for pair in own if pair[1] >= threshold] for own in ranked]
    assert (classifier.predict([]), classifier.top([]), classifier.probabilities([]).shape) == ([], [], (0, 4))


def test_a_text_gets_the_same_answer_alone_and_among_many(classifier, write):
    texts = [f"<b>{TEXTS[0].upper()}</b>!", "", f"{TEXTS[1]} café 中文", f"__label__label1 {TEXTS[2]}", *TEXTS, ""]
    alone = np.vstack([classifier.probabilities([text]) for text in texts])
    np.testing.assert_allclose(alone[3], classifier.probabilities([TEXTS[2]])[0])
    for source in (texts, pd.Series(texts), iter(texts), write("a.txt", "\n".join(texts) + "\n")):
        np.testing.assert_allclose(classifier.probabilities(source), alone, atol=1e-5)
    np.testing.assert_allclose(classifier.probabilities(["\ud800", *texts])[1:], alone, atol=1e-5)
    with pytest.raises(TypeError, match="put a single text in one"):
        classifier.predict(TEXTS[0])


def test_explain_names_the_words_that_decide(classifier):
    own, rival = spelled(200), spelled(210)
    table = classifier.explain(text := f"{own} {spelled(1)} {own} {spelled(201)} {rival} ΩΩΩ", topn=2)
    assert set(table["label"]) == {"label0"} == set(classifier.predict([text]))
    assert set(table["phrase"][:2]) == {own, spelled(201)}
    assert table["phrase"][-1] == rival
    assert table["weight"] == sorted(table["weight"], reverse=True)
    assert classifier.explain(text, "label1")[0]["phrase"] == rival
    assert classifier.explain("ΩΩΩ") == classifier.explain("") == []
    with pytest.raises(ValueError, match="did you mean"):
        classifier.explain(text, "label")


def test_it_is_saved_mapped_and_pickled_whole(classifier, tmp_path):
    classifier.save(path := tmp_path / "a.parquet")
    for twin in (fastvec.load(path), fastvec.load(path, mmap=True), pickle.loads(pickle.dumps(classifier))):
        assert twin.top(TEXTS) == classifier.top(TEXTS)
    with pytest.raises(ValueError, match="end the name in .parquet"):
        classifier.save(tmp_path / "a.bin")
    with pytest.raises(ValueError, match="is a classifier"):
        fastvec.load(path, limit=3)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        fastvec.load(path)


def test_a_tokenising_function_is_pickled_and_can_be_given_again(tmp_path):
    classifier = fastvec.train_classifier(TEXTS, LABELS, tokenizer=str.split)
    assert pickle.loads(pickle.dumps(classifier)).top(TEXTS) == classifier.top(TEXTS)
    classifier.save(path := tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="pass tokenizer="):
        fastvec.load(path).predict(TEXTS)
    assert fastvec.load(path).top(TEXTS, tokenizer=str.split) == classifier.top(TEXTS)


def test_scores_agree_with_scikit_learn(classifier):
    score, guesses = classification(classifier, TEXTS, LABELS), classifier.predict(TEXTS)
    expected = precision_recall_fscore_support(LABELS, guesses)
    np.testing.assert_allclose([score.labels[name] for name in ("precision", "recall", "f1", "texts")], expected)
    assert score.macro_f1 == pytest.approx(expected[2].mean())
    cells = confusion_matrix(LABELS, guesses)
    assert score.accuracy == cells.trace() / 400 == score.answered[0]["accuracy"]
    assert score.interval[1] - score.interval[0] == pytest.approx(
        3.92 * np.sqrt(score.accuracy * (1 - score.accuracy) / 400), rel=0.02
    )
    np.fill_diagonal(cells, 0)
    assert score.confusions["texts"] == sorted(cells[cells > 0], reverse=True)
    assert all(cells[int(row["label"][-1]), int(row["predicted"][-1])] == row["texts"] for row in score.confusions)
    for row in score.answered:
        kept = [
            pairs[0][0] == label
            for pairs, label in zip(classifier.top(TEXTS, 1, row["threshold"]), LABELS, strict=True)
            if pairs
        ]
        assert (len(kept) / 400, np.mean(kept)) == (row["share"], row["accuracy"])
    assert pickle.loads(pickle.dumps(score)) == score


def test_test_labels_that_the_classifier_lacks_count_as_misses(classifier):
    with pytest.warns(UserWarning, match="lacks 1 of the test labels"):
        score = classification(classifier, [spelled(200)] * 2, ["label0", "other"])
    assert (score.accuracy, score.labels["recall"]) == (0.5, [1, 0])
    with pytest.raises(ValueError, match="no test label, such as 0"):
        classification(classifier, TEXTS[:2], [0, 1])


def test_the_picture_shows_the_commonest_confusions_and_keeps_labels_as_text():
    texts, labels = tickets(900, 30)
    labels = [f"$\\{label}$" for label in labels]
    score = classification(fastvec.train_classifier(texts[:600], labels[:600]), texts[600:], labels[600:])
    figure = fastvec.plot.confusions(score, 5)
    figure.savefig(io.BytesIO())
    names, first = [text.get_text() for text in figure.axes[0].get_yticklabels()], score.confusions[0]
    assert len(names) <= 5
    assert (
        figure.axes[0].images[0].get_array()[names.index(first["label"]), names.index(first["predicted"])]
        == first["texts"]
    )


def test_the_estimator_works_in_pipelines_and_searches(classifier):
    numbers = np.array([int(label[-1]) for label in LABELS])
    assert is_classifier(TextClassifier())
    assert cross_val_score(make_pipeline(TextClassifier()), TEXTS, numbers, cv=3).min() > 0.6
    search = GridSearchCV(TextClassifier(column="text"), {"max_features": [3, None]}, cv=2, scoring="neg_log_loss")
    search.fit(frame := pd.DataFrame({"text": TEXTS, "id": range(400)}), LABELS, sample_weight=np.ones(400))
    assert search.best_params_ == {"max_features": None}
    assert pickle.loads(pickle.dumps(search)).predict(frame).tolist() == search.best_estimator_.classifier_.predict(
        TEXTS
    )
    assert clone(TextClassifier(init=classifier)).init is classifier
    several = np.column_stack([numbers < 2, numbers % 2, np.zeros(400)]).astype(int)
    assert TextClassifier().fit(TEXTS, several).score(TEXTS, several) > 0.8


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, write, classifier):
    monkeypatch.chdir(tmp_path)
    classifier.save("c.parquet")
    write("a.csv", pd.DataFrame({"text": TEXTS, "kind": LABELS}).to_csv())

    def run(line, code=0):
        assert main(line.split()) == code
        return capsys.readouterr()[code]

    return run


def test_commands_train_and_score(run, tmp_path):
    assert "4 labels" in run("classify train a.csv --column text --label-column kind -o a.parquet --no-lowercase")
    assert "labels: 4" in run("info a.parquet")
    scoring = "classify test c.parquet a.csv --column text --label-column kind"
    assert (
        json.loads(run(f"{scoring} --json"))["accuracy"]
        == classification(fastvec.load("c.parquet"), TEXTS, LABELS).accuracy
    )
    assert "The commonest confusions" in run(f"{scoring} --plot a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert "--label-column" in run("classify train a.csv --column text -o a.parquet", 1)
    assert "also an input" in run("classify train a.csv --init c.parquet -o c.parquet", 1)
    assert "is a fastvec classifier file" in run("similar c.parquet word", 1)


def test_predict_prints_a_row_for_each_row(run, write, classifier):
    texts = ["", *TEXTS, "", ""]
    write("a.txt", "\n".join(texts) + "\n")
    assert [line.split("\t")[0] for line in run("classify predict c.parquet a.txt").splitlines()] == classifier.predict(
        texts
    )
    rows = [json.loads(line) for line in run("classify predict c.parquet a.txt --json --threshold 0.6").splitlines()]
    assert [row["label"] for row in rows] == [pairs[0][0] if pairs else None for pairs in classifier.top(texts, 1, 0.6)]
    table = list(csv.DictReader(io.StringIO(run("classify predict c.parquet a.csv --column text --csv -k 2"))))
    assert [row["label_2"] for row in table] == [pairs[1][0] for pairs in classifier.top(TEXTS)]


@pytest.mark.slow
@pytest.mark.usefixtures("run")
def test_predict_answers_each_line_of_standard_input_as_it_comes():
    command = [sys.executable, "-m", "fastvec", "classify", "predict", "c.parquet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        for label in range(3):
            print(spelled(200 + 10 * label), file=process.stdin)
            assert process.stdout.readline().startswith(f"label{label}\t")
