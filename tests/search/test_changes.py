"""Ids, and documents that are replaced or removed."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import DocumentIndex
from fastvec.cli import main
from fastvec.search import segments

from ..classify.conftest import tickets


@pytest.fixture
def frame(texts):
    return pd.DataFrame({"id": [f"d{k}" for k in range(90)], "text": texts})


@pytest.fixture(params=["merged at once", "in segments"])
def merging(request, monkeypatch):
    if request.param == "in segments":
        monkeypatch.setattr(segments, "_SMALL", 0)


@pytest.fixture
def named(frame, vectors, merging):
    return DocumentIndex.build(frame, vectors, column="text", id_column="id")


def test_methods_take_ids(named, index, frame):
    assert named.similar("d7")["document"] == index.similar(7)["document"]
    for among in (["d3", "d6"], frame.id[[3, 6]], frame.set_index("id").index[[3, 6]], frame.id.isin(["d3", "d6"])):
        assert sorted(named.search("loan", among=among)["id"]) == ["d3", "d6"]
    with pytest.warns(UserWarning, match="1 ids that no document has, such as 'x'"):
        assert named.search("loan", among=["d3", "x"])["id"] == ["d3"]
    for call in (lambda: named.similar(7), lambda: named.remove(["d1", "x"]), lambda: named.search("a", among=[1])):
        with pytest.raises(ValueError, match="no document has the id"):
            call()
    assert len(named) == 90


def test_a_number_matches_its_digits(write, vectors):
    index = DocumentIndex.build(write("a.csv", "id,text\n7,bank\n0,loan\n007,goal\n"), vectors, id_column="id")
    assert index.remove([7, np.float64(0)]).search("bank loan")["id"] == ["007"]


def test_an_id_again_replaces_its_document(named):
    for text in ("A zebra", "An okapi"):
        named.add([{"id": "d4", "text": text}, {"id": "new", "text": "A gnu"}], column="text", id_column="id")
    assert len(named) == 91
    assert [(row["id"], row["text"]) for row in named.search("id4 zebra okapi")] == [("d4", "An okapi")]
    assert named.search("id5")["document"] == [5]
    with pytest.raises(ValueError, match="2 documents have the id 'd1'"):
        named.add([{"id": "d1", "text": "a"}] * 2, column="text", id_column="id")
    with pytest.warns(UserWarning, match="get no ids"):
        assert named.add(["A yak"]).search("yak")["id"] == [None]


def test_an_index_without_ids_takes_none(index, frame):
    with pytest.raises(ValueError, match="this index has no ids"):
        index.add(frame, column="text", id_column="id")


def test_row_labels_are_not_taken_for_numbers(frame, vectors, named):
    shuffled = frame.sample(frac=1, random_state=0)
    index = pickle.loads(pickle.dumps(DocumentIndex.build(shuffled, vectors, column="text")))
    chosen = shuffled[shuffled.text.str.contains("loan")]
    for call in (
        lambda: index.search("bank", among=chosen.index),
        lambda: index.remove(chosen.index),
        lambda: named.remove(frame.index),
        lambda: index.search("bank", among=frame.id == "d1"),
        lambda: DocumentIndex.build(list(shuffled.text), vectors).search("bank", among=chosen.index),
    ):
        with pytest.raises(ValueError, match="row labels"):
            call()
    assert set(index.search("bank", among=shuffled.index.get_indexer(chosen.index))["text"]) <= set(chosen.text)
    assert len(DocumentIndex.build(frame.text, vectors).search("bank", among=frame[:3].index)) == 3


def test_the_others_keep_their_numbers(index, texts, merging):
    assert index.remove([3, 3, 89]).remove(0) is index
    assert (len(index), len(index.matrix), index.matrix[[0, 3, 89]].any()) == (87, 90, False)
    assert set(index.search("loan", 99)["document"]) == set(range(90)) - {0, 3, 89}
    assert index.search("loan", among=[3, 6])["text"] == [texts[6]]
    assert index.add(["A zebra"]).search("zebra")["document"] == [90]
    for call in (index.similar, index.remove, pickle.loads(pickle.dumps(index)).remove):
        with pytest.raises(ValueError, match="no document 3: it has been removed"):
            call(3)


@pytest.mark.parametrize("options", [{}, {"subwords": True}])
@pytest.mark.parametrize("is_added", [False, True])
def test_a_removed_text_is_in_no_file(frame, write, tmp_path, merging, options, is_added):
    write("source/a.csv", frame.to_csv(index=False))
    secret = write("private.csv" if is_added else "source/private.csv", "id,text\nwhistle,The quokka X-77 loan 密码\n")
    index = DocumentIndex.build(tmp_path / "source", id_column="id", threads=1, **options)
    if is_added:
        index.add(secret, id_column="id")
    index.remove(["whistle"])
    index.save(tmp_path / "a.parquet")
    index.save(tmp_path / "b.parquet", compact=True)
    for content in (pickle.dumps(index), *(path.read_bytes() for path in tmp_path.glob("*.parquet"))):
        assert [
            word for word in ("quokka", "X-77", "x-77", "whistle", "private", "密") if word.encode() in content
        ] == []
    assert fastvec.load(tmp_path / "a.parquet").search("id5 loan") == index.search("id5 loan")


def test_a_removed_phrase_is_in_no_file(texts):
    corpus = fastvec.Corpus.build([*texts, *["quokka numbat bilby"] * 30, *["new york"] * 30])
    index = DocumentIndex.build(corpus.join_phrases().join_phrases(), dim=4).remove(range(90, 120))
    content = pickle.dumps(index)
    assert [word for word in (b"quokka", b"numbat", b"bilby") if word in content] == []
    assert pickle.loads(content).search("New York", 1)["document"] == [120]


def test_documents_that_come_back_keep_their_vectors(index, texts):
    before = index.matrix
    index = pickle.loads(pickle.dumps(index.remove(np.ones(90, bool)).add(texts)))
    np.testing.assert_allclose(index.matrix[90:], before, atol=1e-6)
    np.testing.assert_allclose(index.embed(texts), before, atol=1e-6)


def test_every_document_can_go(texts, tmp_path, merging):
    DocumentIndex.build(texts).remove(range(90)).save(tmp_path / "a.parquet")
    index = fastvec.load(tmp_path / "a.parquet")
    with pytest.warns(UserWarning, match="nothing is found"):
        assert (len(index), index.search("loan")) == (0, [])
    assert index.add(["A loan"]).search("loan")["document"] == [90]


def test_a_small_change_leaves_the_large_segment_alone():
    index = DocumentIndex.build(tickets(4000)[0], dim=4, epochs=1)
    large = index._segments.parts[0].inverted
    for number in range(40):
        index.add([f"new{number}"]).remove([number])
    assert [part.inverted is large for part in index._segments.parts] == [True, False]


@pytest.mark.filterwarnings("ignore:.*nothing is found")
@pytest.mark.parametrize("seed", range(4))
def test_any_changes_give_what_building_does(seed, texts, vectors, merging):
    generator = np.random.default_rng(seed)
    kept = dict(enumerate(texts[:30]))
    index = DocumentIndex.build(kept.values(), vectors)
    size = 30
    for _ in range(25):
        more = [
            f"{texts[k]} new{size + place}"
            for place, k in enumerate(generator.integers(90, size=generator.integers(6)))
        ]
        kept |= dict(enumerate(more, size))
        size += len(more)
        gone = generator.choice(list(kept), generator.integers(3), replace=False).tolist()
        kept = {number: text for number, text in kept.items() if number not in gone}
        found = index.add(more).remove(gone).search("loan the", size)
        assert dict(zip(found["document"], found["text"], strict=True)) == kept
        assert index.similar_batch(list(kept)[::-9], 1) == [index.similar(number, 1) for number in list(kept)[::-9]]
    built = DocumentIndex.build([kept.get(number, "") for number in range(size)], vectors)
    merged = pickle.loads(pickle.dumps(index))
    np.testing.assert_allclose(merged.matrix, built.matrix, atol=1e-5)
    np.testing.assert_allclose(merged.search("loan id3")["score"], built.search("loan id3")["score"], atol=1e-5)


def test_the_commands(frame, write, tmp_path, capsys, monkeypatch):
    def run(line, status=0):
        assert main(line.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    write("a.csv", frame.to_csv(index=False))
    write("b.csv", "id,text\nd2,A zebra\n")
    write("among.txt", "d3\nd9\n")
    write("q.jsonl", '{"_id": "q1", "text": "id3"}\n{"_id": "q2", "text": "id9"}\n')
    write("q.csv", 'name,text\nq1,"id3,"\n')
    run("index a.csv --id-column id -o one.parquet")
    assert "88 documents" in run("index one.parquet --remove d1 d5 -o two.parquet")
    assert "87 documents" in run("index b.csv --id-column id --add-to two.parquet --remove d0 -o three.parquet")
    assert "no document has the id 'd1'" in run("index two.parquet --remove d1 -o four.parquet", 1)
    assert "not a document index" in run("index a.csv --remove d1 -o four.parquet", 1)
    assert "id d2" in run("search three.parquet zebra")
    assert {row["id"] for row in json.loads(run("search two.parquet --similar d6 --among among.txt --json"))} == {
        "d3",
        "d9",
    }
    rows = json.loads(run("search two.parquet --queries q.jsonl --column text --id-column _id -n 1 --json"))
    assert [(row["query_id"], row["query"], row["id"]) for row in rows] == [("q1", "id3", "d3"), ("q2", "id9", "d9")]
    assert [row["document"] for row in json.loads(run("search a.csv --queries q.csv --column text -n 1 --json"))] == [3]
    assert "column" in run("search two.parquet --queries q.jsonl", 1)


def test_a_query_without_a_known_word_warns_among_some_documents_too():
    index = DocumentIndex.build(["red", "green", "blue"])
    with pytest.warns(UserWarning, match="1 of the 2 queries have no word"):
        assert index.search_batch(["zzz", "red"], among=[1]) == [[], []]
