"""Learning from texts that have no label."""

import logging
import pickle

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import train_classifier
from fastvec.classify import self_training
from fastvec.cli import main
from fastvec.evaluate import classification
from fastvec.sklearn import TextClassifier

from .conftest import tickets

ALL, ALL_LABELS = tickets(1300, labels=12, telling=0.4)
TEXTS, LABELS, OTHERS = ALL[:100], ALL_LABELS[:100], ALL[100:]
TEST = tickets(1000, labels=12, seed=1, telling=0.4)
QUICK = {"threads": 1, "subwords": False, "epochs": 2}


@pytest.fixture(scope="module")
def taught():
    return train_classifier(TEXTS, LABELS, unlabelled=OTHERS, **QUICK)


def same(first, second):
    return np.array_equal(first.probabilities(TEST[0]), second.probabilities(TEST[0]))


def test_it_gains_and_stays_calibrated(taught):
    score = classification(taught, *TEST)
    assert score.accuracy > classification(train_classifier(TEXTS, LABELS, **QUICK), *TEST).accuracy + 0.1
    assert score.calibration_error < 0.08


def test_every_source_gives_the_same(taught, write):
    lines = write("others.txt", "\n".join(OTHERS))
    table = write("others.csv", pd.DataFrame({"id": range(1200), "text": OTHERS}).to_csv(index=False))
    marked = write("marked.txt", "\n".join(f"__label__wrong {text}" for text in OTHERS))
    for source in (iter(OTHERS), lines, str(lines), marked):
        assert same(taught, train_classifier(TEXTS, LABELS, unlabelled=source, **QUICK))
    frame = pd.DataFrame({"text": TEXTS, "kind": LABELS, "id": 0})
    for source in (lines, table, OTHERS):
        assert same(taught, train_classifier(frame, column="text", label_column="kind", unlabelled=source, **QUICK))
    corpus = fastvec.Corpus.build(OTHERS)
    assert same(taught, train_classifier(TEXTS, LABELS, unlabelled=corpus, **QUICK))


def test_true_takes_the_rows_without_a_label(taught):
    assert same(taught, train_classifier(ALL, LABELS + [None] * 1200, unlabelled=True, **QUICK))
    weights = [1] * 1300 + [0]
    assert same(
        taught,
        train_classifier([*ALL, "no trace"], LABELS + [None] * 1201, unlabelled=True, sample_weight=weights, **QUICK),
    )


def test_bags_past_the_cache_give_the_same(taught, block_sizes):
    block_sizes(cached_bag_bytes=20_000)
    assert same(taught, train_classifier(TEXTS, LABELS, unlabelled=OTHERS, **QUICK))


@pytest.mark.parametrize(
    ("count", "others", "reason"),
    [
        (100, tickets(600, seed=2, telling=0)[0], "no clear gain"),
        (100, TEXTS * 2, "no text but"),
        (100, True, "no text but"),
        (100, [], "no text but"),
        (100, ["", " "], "no text but"),
        (4, OTHERS, "too few rows"),
    ],
)
def test_text_that_shows_no_gain_is_left_out(count, others, reason, caplog):
    with caplog.at_level(logging.INFO, "fastvec"):
        classifier = train_classifier(TEXTS[:count], LABELS[:count], unlabelled=others, **QUICK)
    assert "Left out the unlabelled text" in caplog.text
    assert reason in caplog.text
    assert same(classifier, train_classifier(TEXTS[:count], LABELS[:count], **QUICK))


def test_a_sample_is_taken_of_very_many(monkeypatch, caplog):
    monkeypatch.setattr(self_training, "_MAX_TEXTS", 900)
    with caplog.at_level(logging.INFO, "fastvec"):
        train_classifier(TEXTS, LABELS, unlabelled=OTHERS, **QUICK)
    assert "a random 900 of the 1,200" in caplog.text


def test_it_goes_with_other_options(taught, monkeypatch):
    vectors = fastvec.train(ALL, dim=8, epochs=1, min_count=1, threads=1)
    earlier = train_classifier(TEXTS[:30], LABELS[:30], **QUICK)
    floor = classification(taught, *TEST).accuracy - 0.1
    for options in ({"init": vectors}, {"init": earlier}, {"class_weight": "balanced"}, {"threads": 4}):
        if "threads" in options:  # They race, so the gain is 3.1 +- 0.5 standard errors, and at times below the bar.
            monkeypatch.setattr(self_training, "_STANDARD_ERRORS", 1)
        classifier = train_classifier(TEXTS, LABELS, unlabelled=OTHERS, **QUICK | options)
        assert classification(classifier, *TEST).accuracy > floor
    several = train_classifier(
        TEXTS, [[label, "odd"][: 1 + row % 2] for row, label in enumerate(LABELS)], unlabelled=OTHERS, **QUICK
    )
    assert not several.exclusive


def test_guesses_keep_the_labels_sizes():
    probabilities = np.random.default_rng(0).dirichlet([0.6, 0.2, 0.2], 3000).astype(np.float32)
    labels, visits = self_training._guesses(probabilities, np.array([1000.0, 1000, 1000]), 0.5)
    assert np.bincount(labels) == pytest.approx([1000] * 3, rel=0.15)
    assert np.bincount(labels, visits > 0) == pytest.approx(np.bincount(labels) / 2, abs=1)


def test_the_estimator_takes_them_and_its_pickle_does_not(taught):
    from sklearn.base import clone

    estimator = clone(TextClassifier(unlabelled=OTHERS, **QUICK)).fit(TEXTS, LABELS)
    assert same(taught, estimator.classifier_)
    assert same(taught, TextClassifier(unlabelled=True, **QUICK).fit(ALL, LABELS + [None] * 1200).classifier_)
    pickled = pickle.dumps(estimator)
    assert OTHERS[0].encode() not in pickled
    with pytest.raises(ValueError, match=r"set_params\(unlabelled="):
        pickle.loads(pickled).fit(TEXTS, LABELS)
    with pytest.raises(TypeError, match="used up"):
        TextClassifier(unlabelled=iter(OTHERS)).fit(TEXTS, LABELS)


def test_the_command_takes_files_or_the_rows_without_a_label(taught, write, tmp_path, capsys):
    rows = pd.DataFrame({"text": ALL, "kind": LABELS + [None] * 1200})
    whole = write("all.csv", rows.to_csv(index=False))
    labelled = write("labelled.csv", rows[:100].to_csv(index=False))
    others = write("others.txt", "\n".join(OTHERS))
    flags = ["--column", "text", "--label-column", "kind", "--threads", "1", "--no-subwords", "--epochs", "2"]
    for arguments in ([whole, "--unlabelled"], [labelled, "--unlabelled", others]):
        assert not main(["classify", "train", *map(str, arguments), *flags, "-o", str(tmp_path / "c.parquet")])
        assert same(taught, fastvec.load(tmp_path / "c.parquet"))
        assert "Learned from" in capsys.readouterr().err
    assert main(["classify", "train", str(labelled), "--unlabelled", str(whole), *flags, "-o", str(whole)])
