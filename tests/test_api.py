"""The habits that hold across the interface."""

import re

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import evaluate, plot
from fastvec.cli import main
from fastvec.sklearn import Embedder

from .classify.conftest import tickets
from .conftest import ROOT

TEXTS, LABELS = tickets(200, 3)


@pytest.fixture(scope="module")
def objects():
    corpus = fastvec.Corpus.build(TEXTS)
    model = fastvec.train(corpus, dim=8, epochs=1, threads=1)
    return {
        "Corpus": corpus,
        "Cooccurrence": fastvec.cooccurrence(corpus),
        "Model": model,
        "Vectors": fastvec.Vectors(model.words, model.matrix),
        "Classifier": fastvec.train_classifier(TEXTS, LABELS, threads=1),
        "DocumentIndex": fastvec.DocumentIndex.build(TEXTS, model),
        "Tokenizer": fastvec.Tokenizer(),
    }


@pytest.mark.parametrize("name", ["Corpus", "Cooccurrence", "Model", "Vectors", "Classifier", "DocumentIndex"])
def test_load_opens_every_kind(objects, name, tmp_path):
    path = tmp_path / "a.parquet"
    if name == "Corpus":
        fastvec.Corpus.build(TEXTS, path)
    else:
        objects[name].save(path)
    assert type(fastvec.load(path)) is type(objects[name])


def test_load_says_what_a_checkpoint_is_for(tmp_path):
    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fastvec.train(TEXTS, dim=4, checkpoint=tmp_path / "a.parquet", on_epoch=stop)
    with pytest.raises(ValueError, match="checkpoint="):
        fastvec.load(tmp_path / "a.parquet")


CALLS = {
    "train": lambda vectors, _: fastvec.train(TEXTS, init=vectors, epochs=1, threads=1).matrix,
    "classifier": lambda vectors, _: fastvec.train_classifier(TEXTS, LABELS, init=vectors, threads=1).predict(TEXTS),
    "index": lambda vectors, _: fastvec.DocumentIndex.build(TEXTS, vectors).matrix,
    "blend": lambda vectors, _: fastvec.blend([vectors, vectors]).matrix,
    "align": lambda vectors, model: model.align(vectors).matrix,
    "purity": lambda vectors, _: evaluate.purity(vectors, TEXTS, LABELS, min_count=2).purity,
    "rank_along": lambda vectors, model: evaluate.rank_along(vectors, model.words[:1], model.words[1:2]),
    "pmi_fit": lambda vectors, _: evaluate.pmi_fit(vectors, TEXTS, min_meetings=1).r,
    "loss": lambda vectors, _: plot.loss(vectors).axes[0].lines[0].get_ydata(),
    "embedder": lambda vectors, _: Embedder(vectors).fit_transform(TEXTS),
}


@pytest.mark.parametrize("name", CALLS)
def test_vectors_may_be_given_by_path(objects, name, tmp_path):
    model = objects["Model"]
    model.save(tmp_path / "a.parquet")
    np.testing.assert_array_equal(CALLS[name](str(tmp_path / "a.parquet"), model), CALLS[name](model, model))


@pytest.mark.parametrize("way", ["labelled", "frame", "file"])
def test_every_call_takes_labels_in_the_same_ways(objects, way, write):
    frame = pd.DataFrame({"body": TEXTS, "kind": LABELS})
    source = {"labelled": evaluate.Labelled(TEXTS, LABELS), "frame": frame, "file": write("a.csv", frame.to_csv())}[way]
    columns = {} if way == "labelled" else {"column": "body", "label_column": "kind"}
    calls = [
        lambda *given, **named: fastvec.train_classifier(*given, threads=1, **named).predict(TEXTS),
        lambda *given, **named: evaluate.classification(objects["Classifier"], *given, **named).accuracy,
        lambda *given, **named: evaluate.purity(objects["Model"], *given, min_count=2, **named).purity,
        lambda *given, **named: evaluate.probe(objects["Model"], *given, baselines=False, **named).accuracy,
    ]
    for call in calls:
        assert call(source, **columns) == call(TEXTS, LABELS)


def test_what_the_reference_does_not_name_has_an_underscore(objects):
    documented = set(
        re.findall(r"\w+", " ".join(re.findall("`(.*?)`", (ROOT / "docs/reference.md").read_text("utf-8"))))
    )
    for name, each in objects.items():
        public = {member for member in dir(each) if not member.startswith("_")}
        assert public - documented <= {"get", "items", "keys", "values"}, name


@pytest.mark.parametrize("error", [TypeError, ValueError, KeyError])
def test_a_bug_gives_a_traceback(objects, error, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise error("a bug")

    objects["Vectors"].save(tmp_path / "a.parquet")
    monkeypatch.setattr(fastvec.Vectors, "__init__", fail)
    with pytest.raises(error, match="a bug"):
        main(["similar", str(tmp_path / "a.parquet"), objects["Vectors"].words[0]])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("plot loss model.parquet -o a.html", "format"),
        ("plot loss model.parquet -o a.pgf", "format"),
        ("search index.parquet --queries a.txt --encoding no-such", "encoding"),
        ("corpus a.txt --encoding undefined -o b.parquet", "encoding"),
        ("corpus a.txt --pattern a{99999999999} -o b.parquet", "regular expression"),
        ("corpus bytes.parquet --column item --group-by key -o b.parquet", "not UTF-8"),
        ("fasttext print-ngrams a.bin caf\udce9", "not UTF-8"),
    ],
    ids=ascii,
)
def test_a_mistake_gives_one_line(objects, command, cause, write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    objects["Model"].save("model.parquet")
    objects["DocumentIndex"].save("index.parquet")
    write("a.txt", "some words\n")
    pd.DataFrame({"item": ["a", "b"], "key": [b"\xe9\x01", b"\xff\x02"]}).to_parquet("bytes.parquet")
    assert main(command.split()) == 1
    assert cause in capsys.readouterr().err
