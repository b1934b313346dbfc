"""New pickles name only public paths, and those of every release open whole. Never write the old ones again.

`pickled/N.pickle` has objects of each kind from the release that wrote `stored/N`, and what that release said of them.
"""

import copy
import io
import multiprocessing
import pickle
import shlex
import sys
from dataclasses import replace

import cloudpickle
import joblib
import numpy as np
import pytest

import fastvec
from fastvec import Corpus, Tokenizer, Vectors

from .conftest import ROOT

PICKLED = ROOT / "tests" / "pickled"
TEXTS = ["New York is big", "The café is in New York", "big is big", "café is small"]


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.startswith(("fastvec", "pyarrow", "scipy")):
            assert f"{module}.{name}" in ("fastvec.restore", "fastvec.sklearn.Embedder")
        return super().find_class(module, name)


def again(value, protocol=None):
    return PublicOnly(io.BytesIO(pickle.dumps(value, protocol))).load()


WAYS = {"opened": lambda objects: objects, "pickled again": again, "copied": copy.deepcopy}


@pytest.fixture(params=[(release, way) for release in "123" for way in WAYS], ids=" ".join)
def released(request, monkeypatch):
    """A release's objects, as they open or after they have been pickled anew."""
    release, way = request.param
    monkeypatch.chdir(ROOT / "tests" / "stored" / release)  # A stored corpus pickles as its path.
    return WAYS[way](pickle.loads((PICKLED / f"{release}.pickle").read_bytes()))


def test_vectors_and_models(released, tmp_path):
    for name, vectors in released["vectors"].items():
        facts = dict(released["facts"][name])
        if "embedded" in facts:
            embedded = vectors.embed(["The New York is big", "bigger café"])
            np.testing.assert_allclose(embedded, facts.pop("embedded"), rtol=1e-5, atol=1e-8)
        if "settings" in facts:
            assert facts.pop("settings").items() <= vars(vectors.settings).items()
        for member, expected in facts.items():
            np.testing.assert_array_equal(getattr(vectors, member), expected)
        assert len(vectors.most_similar(vectors.words[0], topn=1)) == 1
        vectors.save(tmp_path / "saved.parquet")
        assert fastvec.load(tmp_path / "saved.parquet") == vectors
    assert released["vectors"]["function"].tokenizer is shlex.split
    assert released["vectors"]["named function"].tokenizer.name == "split"
    if subwords := released["vectors"].get("subwords"):
        assert (subwords["bigger"].any(), list(subwords._extras)) == (True, ["positions"])


def test_counts_and_corpora(released):
    for name, counts in released["counts"].items():
        facts = released["facts"][name]
        found = counts.words, counts.matrix.toarray().tolist(), vars(counts.settings), counts.n_tokens
        assert found == (facts["words"], facts["matrix"], facts["settings"], facts["n_tokens"])
    assert fastvec.train(released["counts"]["function counts"], "svd", dim=2).tokenizer is shlex.split
    for name, corpus in released["corpora"].items():
        assert (list(corpus), corpus.phrases) == (released["facts"][name], [("new", "york")])


def test_results_settings_and_tokenizers(released):
    model, results = released["vectors"]["skipgram"], released["results"]
    assert (released["settings"], released["settings"].whiten) == (model.settings, 0)
    assert released["tokenizer"]("The 1 b") == ["b"]
    assert (type(results["table"]), results["table"]["word"]) == (fastvec.Table, model.neighbours("is")["word"])
    assert (type(results["epoch"]), results["epoch"]) == (fastvec.Epoch, model.history[0])
    assert (type(results["use"]), results["use"]) == (fastvec.Occurrence, (1, [], "café", ["is", "in"]))
    assert (results["labelled"].labels, results["similarity"].covered, results["weat"].coverage) == (["x"], 4, 1)
    assert (list(results["analogies"].sections), results["probe"].coverage) == (["family", "gram1"], 1)
    assert results["purity"].word_labels["big"] == "x"
    assert len(results["pmi_fit"].pairs) == len(results["pmi_fit"].dots) > 0
    if "arrays" in results:
        np.testing.assert_array_equal(results["arrays"].neighbours, model.neighbour_arrays(topn=2).neighbours)
        use = results["cited use"]
        assert (use.file, use.line, use.text) == ("t.txt", 2, "The café is in")


@pytest.mark.parametrize("release", "23")
def test_fitted_embedders(release, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "stored" / release)
    objects = pickle.loads((PICKLED / f"{release}.pickle").read_bytes())
    for name, embedder in objects["embedders"].items():
        for each in (embedder, again(embedder)):
            np.testing.assert_allclose(each.transform(TEXTS), objects["facts"][name], atol=1e-4)


@pytest.mark.skipif(sys.platform == "win32", reason="that release pickled a corpus as a PosixPath")
def test_pickles_of_the_first_release_open(monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "stored" / "1")  # A corpus pickles as its path.
    found = {}
    for name in ("corpus", "objects"):
        found |= pickle.loads((PICKLED / f"{name}.pickle").read_bytes())
    model = fastvec.load("skipgram.parquet")
    assert (found["model"], found["model"].settings, found["model"].history) == (model, model.settings, model.history)
    assert found["model"].most_similar("Café") == model.most_similar("café")
    np.testing.assert_array_equal(found["glove"].embed(["The New York"])[0], found["glove"]["new_york"])
    assert fastvec.train(found["corpus"], init=found["model"], min_count=1).words == model.words
    assert found["table"] == found["vectors"].neighbours("a")
    assert found["tokenizer"]("A 1 b") == ["a", "b"]
    assert (found["uses"][0].word, found["labelled"].labels, found["weat"].coverage) == ("café", ["x"], 1)
    assert found["counts"]["is", "big"] == 7.5
    assert fastvec.train(found["counts"], "svd", dim=2) == fastvec.train("counts.parquet", "svd", dim=2)


@pytest.mark.parametrize("protocol", range(2, 6))
def test_every_protocol_keeps_a_model_read_only(model, protocol):
    twin = again(model, protocol)
    assert (twin, twin.settings, twin.history) == (model, model.settings, model.history)
    assert not twin.matrix.flags.writeable


def test_an_explorer_page(model):
    page = fastvec.explore(model)
    assert again(page).html == page.html


def test_a_tokenizer_keeps_its_rules_and_what_it_leaves_open():
    assert again(Tokenizer())._is_undecided
    assert not again(Tokenizer(characters=False))._is_undecided
    assert again(replace(Tokenizer(), revision=1))("İ") == ["i\u0307"]


@pytest.mark.parametrize("is_stored", [False, True])
def test_corpora_and_counts_carry_their_function(tmp_path, is_stored):
    corpus = Corpus.build(TEXTS * 2000, tmp_path / "c.parquet" if is_stored else None, tokenizer=shlex.split)
    counts = fastvec.cooccurrence(corpus, path=tmp_path / "n.parquet" if is_stored else None)
    assert (len(pickle.dumps([corpus, counts])) < 1000) == is_stored
    assert (list(again(corpus)), again(corpus).tokenizer) == (list(corpus), shlex.split)
    assert again(counts)._vocabulary.recipe.tokenizer is shlex.split


def test_a_lambda_needs_cloudpickle_and_a_corpus_does_without_it():
    corpus = Corpus.build(TEXTS, tokenizer=lambda text: text.upper().split())
    assert list(again(corpus)) == list(corpus)
    model = fastvec.train(corpus, "svd", dim=2, min_count=1)
    assert (
        pickle.loads(cloudpickle.dumps(model)).tokenizer("a b") == copy.deepcopy(model).tokenizer("a b") == ["A", "B"]
    )


@pytest.mark.slow
def test_other_processes_and_joblibs_maps(model, corpus, tmp_path):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        twin, tokens = pool.apply(list, [(model, corpus)])
    assert (twin, list(tokens)) == (model, list(corpus))
    joblib.dump(model, tmp_path / "model.joblib")
    mapped = joblib.load(tmp_path / "model.joblib", mmap_mode="r")
    assert isinstance(mapped.input_vectors.base.base, np.memmap)
    assert mapped.most_similar(model.words[0]) == model.most_similar(model.words[0])


class Catalogue(Vectors):
    shop = None


def test_a_subclass_keeps_its_class_and_attributes():
    catalogue = Catalogue(["a", "b"], np.eye(2), [3, 2])
    catalogue.shop = "north"
    twin = pickle.loads(pickle.dumps(catalogue))
    assert (type(twin), twin, twin.shop, twin.counts.tolist()) == (Catalogue, catalogue, "north", [3, 2])


class OwnCounts(fastvec.Cooccurrence):
    pass


class OwnModel(fastvec.Model):
    pass


def test_the_subclasses_of_release_4_answer_as_they_did():
    """They had answered before they were pickled, so their caches are in the file."""
    counts, model, predicted = pickle.loads((PICKLED / "subclasses.pickle").read_bytes())
    assert (type(counts), type(model)) == (OwnCounts, OwnModel)
    assert counts["a", "b"] == 50
    assert "6 cells" in repr(counts)
    assert dict(model.predict(["a"])) == pytest.approx(dict(predicted), rel=1e-4)


def test_a_table_takes_its_rows_by_keyword():
    assert fastvec.Table(rows=[{"a": 1}])["a"] == [1]


def test_a_pickle_from_a_later_release_says_to_upgrade(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("fastvec._base.store.Kind.version", 99)
        later = pickle.dumps(model)
    with pytest.raises(ValueError, match="version 99.*upgrade fastvec"):
        pickle.loads(later)
    with pytest.raises(ValueError, match="upgrade fastvec"):
        fastvec.restore("novelty")


@pytest.mark.parametrize("name", ["one-label", "several-labels", "fasttext"])
def test_a_stored_classifier_answers_as_its_file_does(name):
    path, texts = ROOT / "tests" / "stored" / "classifier-1" / name, ["a fine café", "DULL!", ""]
    classifier = PublicOnly(io.BytesIO(path.with_suffix(".pickle").read_bytes())).load()
    assert (
        classifier.top(texts) == again(classifier).top(texts) == fastvec.load(path.with_suffix(".parquet")).top(texts)
    )


@pytest.mark.parametrize("name", ["compact-1/model", "index-1/texts"])
def test_a_stored_compact_model_or_index_embeds_as_its_file_does(name):
    path = ROOT / "tests" / "stored" / name
    opened = PublicOnly(io.BytesIO(path.with_suffix(".pickle").read_bytes())).load()
    np.testing.assert_array_equal(opened.embed(TEXTS), fastvec.load(path.with_suffix(".parquet")).embed(TEXTS))
