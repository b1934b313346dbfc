"""Files written in each released format, which every later release must open whole. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import fastvec
from fastvec.training import defaults
from fastvec.training.checkpoint import Checkpoint

STORED = Path(__file__).parent / "stored"


@pytest.fixture(params=sorted(STORED.glob("[0-9]*")), ids=lambda path: path.name)
def folder(request):
    return request.param


def test_a_corpus(folder):
    corpus = fastvec.Corpus.open(folder / "corpus.parquet")
    assert (
        list(corpus)
        == [["new_york", "is", "[", "big", "]"], ["café", "is", "in", "new_york"], ["big", "is", "big"]] * 3
    )
    assert (corpus.most_common(2), corpus.phrases) == ([("big", 9), ("is", 9)], [("new", "york")])
    assert corpus.tokenizer == fastvec.Tokenizer(punctuation="[]", stop_words=["the"])


def test_vectors(folder):
    assert fastvec.load(folder / "vectors.parquet") == fastvec.Vectors([7, -1], [[1, 2.5], [3, 4]])


def test_counts(folder):
    counts = fastvec.Cooccurrence.open(folder / "counts.parquet")
    assert (counts.matrix != fastvec.cooccurrence(folder / "corpus.parquet", 2, "harmonic", 1).matrix).nnz == 0
    assert (counts.settings.window, counts["is", "big"]) == (2, 7.5)


@pytest.mark.parametrize("method", ["skipgram", "cbow", "glove", "svd"])
def test_a_model(folder, method):
    model = fastvec.load(folder / f"{method}.parquet")
    assert (model.settings.method, model.settings.dim, len(model.history)) == (method, 3, 0 if method == "svd" else 2)
    tables = model.input_vectors + (0 if method == "svd" else model.context_vectors)
    np.testing.assert_allclose(model.matrix, tables - model.settings.subtract_mean * tables.mean(axis=0), atol=1e-6)
    np.testing.assert_array_equal(model.embed(["The New York"])[0], model["new_york"])


@pytest.mark.parametrize("method", ["skipgram", "glove"])
def test_a_checkpoint_resumes_from_its_first_epoch(folder, tmp_path, method):
    expected, path = fastvec.load(folder / f"{method}.parquet"), shutil.copy(folder / f"{method}.checkpoint", tmp_path)
    resumed = fastvec.train(folder / "corpus.parquet", method, checkpoint=path, threads=1, **vars(expected.settings))
    assert resumed.history[0] == expected.history[0]
    assert len(resumed.history) == 2
    # A later kernel may take the last epoch's steps otherwise, but they lead from the same place to about the same.
    saved = np.array(pq.read_table(folder / f"{method}.checkpoint")["vector"].to_pylist())[: 2 * len(resumed) : 2]
    moved = np.linalg.norm(expected.input_vectors - saved)
    assert 0 < np.linalg.norm(resumed.input_vectors - saved) < 2 * moved
    assert np.linalg.norm(resumed.input_vectors - expected.input_vectors) < moved


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_run_from_before_weight_decay_keeps_its_own_defaults(tmp_path, monkeypatch, version):
    monkeypatch.setattr(defaults, "_ramp", lambda *_: 1)  # As in a large corpus.
    folder = STORED / version
    saved, path = (
        fastvec.load(folder / "skipgram.parquet").settings,
        shutil.copy(folder / "skipgram.checkpoint", tmp_path),
    )
    assert (saved.weight_decay, saved.noise_exponent) == (0, 0.75)
    for _ in range(2):  # The second time, the checkpoint is of today's format.
        assert fastvec.train(folder / "corpus.parquet", checkpoint=path, dim=3, min_count=1).settings == saved


def test_what_was_chosen_in_reading_is_kept():
    baskets, model = (
        fastvec.Corpus.open(STORED / "4" / "baskets.parquet"),
        fastvec.load(STORED / "4" / "chinese.parquet"),
    )
    assert (list(baskets), fastvec.train(baskets, min_count=1, dim=2).settings.method) == ([[5, 9], [7, 5]], "cbow")
    np.testing.assert_array_equal(model.embed(["<b>天气</b>"]), model.embed([["天", "气"]]))
    assert model.subwords.rule.min_ngram == 1


def test_weight_decay_is_kept():
    assert fastvec.load(STORED / "3" / "skipgram.parquet").settings.weight_decay == 2


def test_subwords_and_positions(tmp_path):
    folder = STORED / "2"
    model, path = fastvec.load(folder / "subwords.parquet"), shutil.copy(folder / "subwords.checkpoint", tmp_path)
    np.testing.assert_allclose(
        model["bigger"], [0.0009172139689326286, -0.0024449853226542473, -0.009724760428071022], rtol=1e-4
    )
    resumed = fastvec.train(folder / "corpus.parquet", "cbow", checkpoint=path, threads=1, **vars(model.settings))
    assert resumed.history[0] == model.history[0]
    np.testing.assert_allclose(resumed.input_vectors, model.input_vectors, atol=0.02)
    np.testing.assert_allclose(resumed._extras["positions"], model._extras["positions"], atol=1e-3)


@pytest.mark.parametrize("name", ["one-label", "several-labels", "fasttext"])
def test_a_classifier_answers_as_it_did(name):
    folder = STORED / "classifier-1"
    expected = json.loads((folder / "answers.json").read_text("utf-8"))[name]
    classifier = fastvec.load(folder / f"{name}.parquet")
    assert classifier.labels == expected["labels"]
    np.testing.assert_allclose(classifier.probabilities(expected["texts"]), expected["probabilities"], atol=1e-5)


def test_a_corpus_of_joined_columns_keeps_its_places():
    corpus = fastvec.Corpus.open(STORED / "corpus-4" / "columns.parquet")
    (use,) = corpus.concordance("naps", written=False)
    assert list(corpus) == [["red", "fox", "it", "runs"], ["dog", "it", "naps"]]
    assert (use.file, use.line, use.row, corpus._file.places().column) == ("rows.csv", 3, 1, (1, 2))


def test_a_checkpoint_keeps_the_rules_by_which_its_source_was_read(write, tmp_path):
    path = shutil.copy(STORED / "checkpoint-5" / "baskets.checkpoint", tmp_path)
    source = write("a.csv", "order,item\n1,7.0\n1,8\n\n2,7\n2,8\n")
    resumed = fastvec.train(source, group_by="order", checkpoint=path, dim=3, epochs=2, min_count=1, threads=1)
    assert (resumed.words, len(resumed.history)) == (("7", "8"), 2)


@pytest.mark.parametrize(("version", "revision"), [("1", 1), ("3", 1), ("4", 2)])
def test_an_older_checkpoint_has_older_rules_of_reading(version, revision):
    assert Checkpoint(STORED / version / "skipgram.checkpoint").reading_revision == revision


def test_a_classifier_that_keeps_tags():
    classifier = fastvec.load(STORED / "classifier-2" / "tags.parquet")
    assert classifier.predict(["<b>a café</b>", "a café"]) == ["bold", "plain"]


@pytest.mark.parametrize("name", ["copies", "compact"])
def test_a_classifier_with_copies_and_a_sketch(name):
    classifier = fastvec.load(STORED / "classifier-3" / f"{name}.parquet")
    assert classifier.probabilities([""])[0] == pytest.approx([0.75, 0.25])
    assert classifier.probabilities(["a café"])[0] == pytest.approx([0.998, 0.002], abs=0.005)
    assert fastvec.evaluate.classification(classifier, ["a fine café", "new"], ["food", "pets"]).trained_on == 0.5


@pytest.mark.parametrize("name", ["ids", "compact"])
def test_an_index_with_ids(name):
    (best,) = fastvec.load(STORED / "index-2" / f"{name}.parquet").search("naps", topn=1)
    assert (best["id"], best["text"]) == ("é2", "Dog It <b>naps</b>")


@pytest.mark.parametrize("name", ["removed", "compact"])
def test_an_index_with_a_removed_document(name):
    index = fastvec.load(STORED / "index-3" / f"{name}.parquet")
    assert (len(index), len(index.matrix)) == (3, 4)
    assert [(row["document"], row["id"]) for query in ("C++", "malaga", "上海") for row in index.search(query, 1)] == [
        (0, 10),
        (2, 12),
        (3, 13),
    ]


def _found(index, query):
    return {f"{row['document']} {row['text']}": row["score"] for row in index.search(query)}


ANSWERS_OF = {
    "vectors": lambda vectors: dict(vectors.most_similar(7)),
    "model": lambda model: dict(model.most_similar("Bigger")),
    "limited": lambda model: dict(model.most_similar("Bigger")),
    "baskets": lambda model: dict(model.predict([5])),
    "classifier": lambda classifier: dict(classifier.top(["a fine café"])[0]),
    "fasttext": lambda classifier: dict(classifier.top(["a finer café"])[0]),
    "index": lambda index: _found(index, "A bigger café"),
    "texts": lambda index: _found(index.add(["A café"]), "A bigger café"),
    "items": lambda index: _found(index, [9]),
}


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("folder", [STORED / "compact-1", STORED / "index-1"], ids=lambda path: path.name)
def test_compact_files_and_indexes_answer_as_they_did(folder, mmap):
    for name, expected in json.loads((folder / "answers.json").read_text("utf-8")).items():
        answers = ANSWERS_OF[name](fastvec.load(folder / f"{name}.parquet", mmap=mmap))
        if name in (
            "index",
            "texts",
            "items",
        ):  # An index ranks by today's formula, and keeps its passages and numbers.
            assert (answers.keys(), next(iter(answers))) == (expected.keys(), max(expected, key=expected.get))
        else:
            assert {str(key): value for key, value in answers.items()} == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("name", ["sequences", "compact"])
def test_a_model_of_sequences_answers_as_it_did(name):
    expected = json.loads((STORED / "model-5" / "answers.json").read_text("utf-8"))[name]
    assert dict(fastvec.load(STORED / "model-5" / f"{name}.parquet").predict(["c", "a"])) == pytest.approx(
        expected, abs=1e-4
    )


def test_walks_and_their_model():
    walks, model = (fastvec.load(STORED / "model-5" / f"{name}.parquet") for name in ("walks", "graph"))
    assert sorted(walks) == [[1, 2, 3], [2, 3], [3]]
    assert (fastvec.train(walks, dim=2).settings.neighbour_weight, model.settings.neighbour_weight) == (3, 3)


def test_vectors_that_record_how_their_text_was_split():
    vectors = fastvec.load(STORED / "vectors-4" / "lines.parquet")
    assert (vectors.encode(["B, a"]), vectors._vocabulary.recipe.split) == ([[1, 0]], "line")


def test_counts_from_a_matrix():
    counts = fastvec.load(STORED / "counts-4" / "matrix.parquet")
    assert (counts.words, counts.matrix.toarray().tolist()) == (("b", "a"), [[0, 1.5], [1.5, 4]])
