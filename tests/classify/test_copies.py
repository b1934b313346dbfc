"""Copied rows, which must neither fill training nor make calibration easy."""

import numpy as np
import pytest

from fastvec import Corpus, train_classifier
from fastvec.classify import copies, folds
from fastvec.evaluate import classification
from fastvec.kernels import features
from fastvec.text.labelled import LabelRows

from .conftest import spelled, tickets
from .test_kernels import hashed

TEST = tickets(2000, seed=1)


def tokenised(texts):
    return folds.Tokenised.of(Corpus.build(texts, tokenizer="whitespace"))


def gap(classifier, texts, labels):
    probabilities = classifier.probabilities(texts)
    return probabilities.max(axis=1).mean() - np.mean(
        np.array(classifier.labels)[probabilities.argmax(axis=1)] == labels
    )


@pytest.mark.parametrize("length", [1, 2, 37, 300])
def test_bands_match_their_twin(length):
    words, texts, *_ = tokenised(tickets(13, length=length)[0])
    generator = np.random.default_rng(0)
    inverse_weights = generator.random(len(words.hashes), np.float32)
    draws = generator.standard_exponential((16, features.MIN_HASHES), np.float32)
    keys = np.empty((13, features.BANDS), np.uint64)
    features.hash_bands(words.hashes, inverse_weights, draws, texts, keys)
    for start, stop, found in zip(texts.starts, texts.stops, keys.tolist(), strict=True):
        ids = texts.ids[start:stop]
        weights = 1 / inverse_weights[ids]
        ids = ids[words.hashes[ids].astype(np.uint32) / 2**32 <= features.SAMPLED_WORDS * weights / weights.sum()]
        names = words.hashes[ids].astype(np.uint32)
        winners = names[(draws[names % 16] * inverse_weights[ids, None]).argmin(axis=0)].tolist()
        assert found == [hashed(1, *winners[band :: features.BANDS]) for band in range(features.BANDS)]


def test_joined_texts_keep_their_tokens_and_number_each_word_once():
    first = tokenised(["a b", "c a a", "b"]).take(np.array([1, 0]))
    words, texts, *_ = first.followed_by(tokenised(["d", "é a"]))
    spellings = [bytes(words.spelled[words.ends[word] : words.ends[word + 1]]).decode() for word in texts.ids]
    assert [spellings[start:stop] for start, stop in zip(*texts[1:], strict=True)] == [
        [*"caa"],
        [*"ab"],
        ["d"],
        [*"éa"],
    ]
    counts = np.zeros(len(words.hashes), np.int64)
    features.count_words(texts, counts)
    assert sorted(counts[counts > 0]) == [1, 1, 1, 1, 4]


@pytest.mark.parametrize("seed", range(5))
def test_components_are_scipy_s(seed):
    from scipy.sparse.csgraph import connected_components

    keys = np.random.default_rng(seed).integers(400, size=(200, 3)).astype(np.uint64)
    _, expected = connected_components((keys[:, None] == keys).any(axis=2))
    np.testing.assert_array_equal(copies._components(keys), np.unique(expected, return_index=True)[1][expected])


def test_boilerplate_makes_no_copies_and_a_number_hides_none():
    texts, _ = tickets(300, length=12)
    footer = " ".join(map(spelled, range(1000, 1040)))
    words, rows, *_ = tokenised([f"#{row} {text} {footer}" for row, text in enumerate(texts * 3)])
    groups = copies.copy_groups(words, rows).reshape(3, -1)
    assert (groups == groups[0]).all()
    assert len(set(groups[0])) > 280


def test_copies_share_a_fold_and_count_once_in_it():
    texts, labels = tickets(200)
    texts = [*texts, *[texts[0]] * 500]
    rows = LabelRows(None)
    rows.add([*labels, *[labels[0]] * 500])
    split = folds.split(tokenised(texts), np.arange(700), rows.labels(700), np.ones(700), 0)
    is_copy = split.visits < split.visits.max()
    assert sorted(np.count_nonzero(is_copy[share]) for share in split.shares)[-2:] == [0, 501]
    assert split.held_out_weights[is_copy].sum() == pytest.approx(1)
    assert split.visits[is_copy].sum() < 0.15 * split.visits.sum()


@pytest.mark.parametrize("how", ["copies", "numbered copies", "weights"])
def test_oversampling_never_lowers_a_rare_label_s_recall(how):
    rows = list(zip(*tickets(4000, labels=2, telling=0.4), strict=True))
    usual = [text for text, label in rows if label == "label0"]
    rare = [text for text, label in rows if label == "label1"]

    def recall(texts, weight=1):
        labels = [0] * len(usual) + [1] * len(texts)
        weights = np.where(labels, weight, 1)
        return np.mean(train_classifier(usual + texts, labels, sample_weight=weights, threads=1).predict(rare[20:]))

    more = rare[:20] * (1 if how == "weights" else 100)
    more = [f"{text} {number}" for number, text in enumerate(more)] if how == "numbered copies" else more
    assert recall(more, 100 if how == "weights" else 1) >= recall(rare[:20]) > 0.3


def test_rows_that_differ_by_a_ticket_number_are_copies():
    texts, labels = tickets(600)
    numbered = [f"Ticket {number}: {text}" for number, text in enumerate(texts * 5)]
    assert abs(gap(train_classifier(numbered, labels * 5, threads=1), *TEST)) < 0.05


@pytest.mark.parametrize("seed", range(5))
def test_texts_that_recur_by_themselves_are_calibrated(seed):
    generator = np.random.default_rng(0)
    kinds = generator.zipf(1.4, 9000) % 300
    labels = np.where(generator.random(9000) < 0.6, kinds % 4, generator.integers(4, size=9000))
    texts = list(map(spelled, kinds.tolist()))
    classifier = train_classifier(texts[:5000], labels[:5000], threads=1, seed=seed)
    assert abs(gap(classifier, texts[5000:], labels[5000:])) < 0.05


def test_texts_out_of_scope_seldom_get_a_sure_answer():
    rows = list(zip(*tickets(9000, labels=60, telling=0.5), strict=True))
    known = [row for row in rows if int(row[1][5:]) < 50]
    classifier = train_classifier(*zip(*known[:5000], strict=True), threads=1)
    others = [text for text, label in rows if int(label[5:]) >= 50]
    assert np.mean(classifier.probabilities(others).max(axis=1) >= 0.9) < 0.05
    assert classification(classifier, *zip(*known[5000:], strict=True)).calibration_error < 0.05


@pytest.mark.parametrize("agreement", [0.6, 0.85, 1])
def test_canned_texts_are_calibrated(agreement):
    generator = np.random.default_rng(0)
    kinds = generator.integers(77, size=6000)
    labels = np.where(generator.random(6000) < agreement, kinds % 5, generator.integers(5, size=6000))
    texts = np.array(tickets(77, telling=0)[0])[kinds].tolist()
    assert abs(gap(train_classifier(texts[:3000], labels[:3000], threads=1), texts[3000:], labels[3000:])) < 0.06
