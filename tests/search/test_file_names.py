"""What is made to be shipped holds no absolute path."""

import base64
import gzip
import pickle
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import pytest

import fastvec
from fastvec import Corpus, DocumentIndex

VECTORS = fastvec.Vectors(["cat", "dog"], [[1, 0], [0, 1]])


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "confidential"
    (home / "texts" / "old").mkdir(parents=True)
    (home / "texts" / "a.txt").write_text("cat dog\n")
    (home / "texts" / "old" / "b.txt").write_text("cat cat\n")
    with zipfile.ZipFile(home / "c.zip", "w") as archive:
        archive.writestr("inside/c.txt", "cat\n")
    (home / "d.txt.gz").write_bytes(gzip.compress(b"cat\n"))
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    return home


def cited(index):
    assert b"confidential" not in pickle.dumps(index)
    return sorted(filter(None, (row["file"] for row in index.search("cat"))))


SOURCES = {
    "file": (lambda home: home / "texts" / "a.txt", ["a.txt"]),
    "folder": (lambda home: str(home / "texts"), ["a.txt", "old/b.txt"]),
    "tilde": (lambda home: "~/texts", ["a.txt", "old/b.txt"]),
    "glob": (lambda home: str(home / "te*" / "**" / "*.txt"), ["texts/a.txt", "texts/old/b.txt"]),
    "list": (lambda home: [home / "texts", home / "d.txt.gz"], ["a.txt", "d.txt.gz", "old/b.txt"]),
    "generator": (lambda home: home.rglob("*.txt"), ["a.txt", "b.txt"]),
    "archive": (lambda home: home / "c.zip", ["inside/c.txt in c.zip"]),
    "open file": (lambda home: (home / "texts" / "a.txt").open(), ["a.txt"]),
    "corpus": (lambda home: Corpus.build(home / "texts"), ["a.txt", "old/b.txt"]),
    "stored corpus": (lambda home: Corpus.build(home / "c.zip", home / "c.parquet").path, ["inside/c.txt in c.zip"]),
}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("name", SOURCES)
def test_an_index_holds_only_the_part_below_the_source(home, name):
    source, expected = SOURCES[name]
    assert cited(DocumentIndex.build(source(home), VECTORS)) == expected
    assert cited(DocumentIndex.build(["dog"], VECTORS).add(source(home))) == expected


def test_a_relative_path_stays_as_it_was_typed(home, monkeypatch):
    monkeypatch.chdir(home)
    assert cited(DocumentIndex.build("texts/old", VECTORS)) == [str(Path("texts/old/b.txt"))]
    assert cited(DocumentIndex.build(Corpus.build("c.zip"), VECTORS)) == ["inside/c.txt in c.zip"]


def test_no_index_model_classifier_or_page_holds_the_path(home, tmp_path):
    (source := home / "labelled.csv").write_text("text,label\n" + "<b>cat</b> dog,x\nthe dog,y\n" * 9)
    model = fastvec.train(source, column="text", dim=2, min_count=1)
    classifier = fastvec.train_classifier(source, label_column="label")
    for number, each in enumerate([model, classifier, DocumentIndex.build(source, model, column="text")]):
        each.save(path := tmp_path / f"{number}.parquet")
        assert b"confidential" not in path.read_bytes() + pickle.dumps(each)
    model.save(home / "model.parquet")
    page = fastvec.explore(home / "model.parquet", tmp_path / "page.html", corpus=source, column="text").read_bytes()
    for packed in re.findall(rb"[\w+/]{40,}=*", page):
        with suppress(ValueError, zlib.error):
            page += zlib.decompress(base64.b64decode(packed), 47)
    assert b'"dog"' in page
    assert b"confidential" not in page


def test_a_corpus_with_phrases_keeps_its_empty_documents():
    corpus = Corpus.build(["cat dog", "", "", "dog"] * 2).join_phrases(min_count=1, threshold=0)
    assert [row["document"] for row in DocumentIndex.build(corpus, VECTORS).search("dog", 2)] == [3, 7]
