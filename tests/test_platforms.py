"""One quick run of each job, for platforms on which the whole suite would be slow. It needs no optional package."""

import sysconfig

import numpy as np
import pytest

import fastvec
from bench.synthetic import COMMON, id_batches, topic_score
from tools import exchange

from .conftest import TOPICS, python

FIRST_ON_TOPIC = COMMON + TOPICS
SHORT = {"dim": 20, "epochs": 3, "learning_rate": 0.1}  # An emulator is a hundred times slower at arithmetic.


@pytest.fixture(scope="module")
def documents():
    """Texts, and the topic of each."""
    (ids,) = id_batches(60_000, 400, TOPICS)
    texts = [" ".join(map(str, row)) for row in ids]
    topics = [int(np.bincount(row[row >= FIRST_ON_TOPIC] % TOPICS).argmax()) for row in ids]
    return texts, topics


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("skipgram", SHORT),
        ("skipgram", SHORT | {"deterministic": True}),
        ("skipgram", SHORT | {"subwords": True}),
        ("cbow", SHORT),
        ("glove", SHORT | {"epochs": 5}),
        ("svd", {"dim": TOPICS}),
    ],
    ids=str,
)
def test_each_method_finds_the_planted_topics(corpus, method, options):
    model = fastvec.train(corpus, method, threads=2, **options)
    assert topic_score(model, TOPICS, most=200) > 0.8


def test_the_largest_entry_in_each_column_of_an_svd_is_positive(corpus):
    vectors = fastvec.train(corpus, "svd", dim=12).input_vectors
    assert (vectors.max(axis=0) > -vectors.min(axis=0)).all()


def test_a_classifier_labels_texts_that_it_has_not_seen(documents):
    texts, topics = documents
    classifier = fastvec.train_classifier(texts[:500], topics[:500], threads=2)
    assert np.mean(np.equal(classifier.predict(texts[500:]), topics[500:])) > 0.9


def test_an_index_finds_a_text_and_then_others_on_its_topic(documents):
    texts, topics = documents
    model = fastvec.train(texts, **SHORT)
    answers = fastvec.DocumentIndex.build(texts, model).search_batch(texts[:40], topn=2)
    found = np.array([[row["document"] for row in answer] for answer in answers])
    assert found[:, 0].tolist() == list(range(40))
    assert np.mean(np.take(topics, found[:, 1]) == topics[:40]) > 0.8


@pytest.mark.slow
def test_the_exchange_of_files_notices_other_numbers(tmp_path):
    exchange.save(tmp_path)
    exchange.check(tmp_path)
    fastvec.train(tmp_path / "corpus.parquet", dim=exchange.DIM, epochs=1).save(tmp_path / "model.parquet")
    with pytest.raises(AssertionError, match="model.parquet"):
        exchange.check(tmp_path)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build of Python always has a GIL")
def test_training_leaves_a_free_threaded_python_without_its_gil():
    code = "import sys, fastvec; fastvec.train(['a b c d'] * 99, threads=2); print(sys._is_gil_enabled())"
    assert python(code) == "False"
