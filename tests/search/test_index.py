import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import fastvec
from fastvec import DocumentIndex
from fastvec._base import store
from fastvec._base.linalg import unit
from fastvec.cli import main
from fastvec.vectors.neighbours import highest


def test_vectors_follow_the_formula(index, texts, vectors):
    tfidf = TfidfVectorizer(sublinear_tf=True, norm=None, analyzer=fastvec.Tokenizer()).fit(texts)
    table = np.array([vectors[word] if word in vectors else np.zeros(7) for word in tfidf.get_feature_names_out()])
    directions = unit(tfidf.transform(texts) @ table)
    matrix = unit(directions - directions.sum(axis=0) / (1 + len(texts)))
    np.testing.assert_allclose(index.matrix, matrix, atol=1e-5)
    np.testing.assert_allclose(index.embed(texts), matrix, atol=1e-5)


def test_a_batch_answers_as_each_query_alone(index, texts):
    queries = ["loan", "the team team id7", *texts]
    for query, table in zip(queries, index.search_batch(queries, topn=90), strict=True):
        np.testing.assert_allclose(index.search(query, 5)["score"], table["score"][:5], atol=1e-5)


def test_much_text_is_read_as_a_little_is(index, texts):
    np.testing.assert_allclose(index.embed(pd.Series(texts * 60)), np.tile(index.matrix, (60, 1)), atol=1e-6)
    np.testing.assert_allclose(index.embed(texts * 60), np.tile(index.matrix, (60, 1)), atol=1e-6)
    assert (index.embed([]).shape, index.search_batch([]), index.similar_batch([])) == ((0, 7), [], [])


def test_exact_words_need_no_vector_and_vectors_need_no_exact_word(index):
    assert index.search("ID41!")["document"] == [41]
    assert {number % 3 for number in index.search("fever")["document"]} == {2}


def test_a_short_query_prefers_all_its_words_to_a_tiny_document(texts, vectors):
    long = [" ".join(texts[k : k + 9]) for k in range(60)]
    index = DocumentIndex.build(["Greek.", f"{texts[8]} {texts[17]} Greek fire", "Fire!", *long], vectors)
    assert index.search("Greek fire")["document"] == [1, 0, 2]


def test_a_query_with_nothing_known_finds_nothing_and_says_why(index):
    for query in ("zebra", "", "?!", None):
        with pytest.warns(UserWarning, match="the query has no word that is in a document or has a vector"):
            assert index.search(query) == []
    with pytest.warns(UserWarning, match="1 of the 2 queries have"):
        assert list(map(len, index.search_batch(["loan", "zebra"]))) == [10, 0]


def test_similar_is_a_search_for_the_text_without_that_document(index, texts):
    for number, table in zip([0, 44], index.similar_batch(np.array([0, 44])), strict=True):
        expected = [row for row in index.search(texts[number], 11) if row["document"] != number]
        assert table["document"] == index.similar(number)["document"] == [row["document"] for row in expected]
        np.testing.assert_allclose(table["score"], [row["score"] for row in expected], atol=1e-5)


def test_among(index):
    every, wanted = index.search("loan", 90), [3, 4, 5, 3, 60]
    mask = pd.Series(np.isin(np.arange(90), wanted))
    for among in (wanted, set(wanted), iter(wanted), np.array(wanted), mask, mask.tolist()):
        assert index.search("loan", among=among) == [row for row in every if row["document"] in wanted]
    assert (index.similar(3, among=[3, 6])["document"], index.search("loan", among=[])) == ([6], [])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda index: index.similar(90), ValueError, "no document 90; they are numbered from 0 to 89"),
        (lambda index: index.similar(-1), ValueError, "no document -1"),
        (lambda index: index.similar("loan"), TypeError, "use search for a text"),
        (lambda index: index.similar(1.5), TypeError, "documents' numbers"),
        (lambda index: index.search("loan", among=["a"]), TypeError, "among takes documents' numbers"),
        (lambda index: index.search("loan", among=[True]), TypeError, "among takes documents' numbers"),
        (lambda index: index.search("loan", -1), ValueError, "topn"),
        (lambda index: index.search([1, 2]), TypeError, "list of strings"),
        (lambda index: index.search_batch("loan"), TypeError, "put a single text in one"),
        (lambda index: index.add([[1, 2]]), TypeError, "list of strings"),
        (lambda index: index.save("index.csv"), ValueError, "saved as Parquet"),
        (lambda index: DocumentIndex.build(["", "!"]), ValueError, "has no tokens"),
        (lambda index: DocumentIndex.build(["a b"], {"a": [1]}), TypeError, "must be Vectors"),
        (lambda index: DocumentIndex.build(["a b"], fastvec.Vectors(["a"], [[1]]), dim=5), ValueError, "dim="),
        (lambda index: DocumentIndex.build(["a b"], fastvec.Vectors([1], [[1]])), TypeError, "list of integers"),
        (lambda index: DocumentIndex.build(["a b"], windw=5), TypeError, "did you mean 'window'"),
    ],
)
def test_mistakes_are_named(index, call, error, message):
    with pytest.raises(error, match=message):
        call(index)
    assert len(index) == 90


def test_empty_documents_keep_their_numbers_and_are_never_found(vectors):
    index = DocumentIndex.build(["", "bank loan", None, "...", "team goal", ""], vectors)
    assert (len(index), index.matrix.any(axis=1).tolist()) == (6, [False, True, False, False, True, False])
    assert [(row["document"], row["row"]) for row in index.search("goal")] == [(4, 4), (1, 1)]
    with pytest.warns(UserWarning, match="no word"):
        assert index.similar(0) == []


@pytest.fixture
def files(write):
    write("source/a.txt", "Bank loan.\n\nA <b>team</b>, id1.\r\n")
    write("source/b.html", "<html><p>The coach\nof id2.</p>\n\n<p>A nurse, id3</p></html>")
    write("source/c.csv", 'text\nOne\nTwo\n"Two\nlines id4"\n\nCafé id5\n')
    return write("source/d.txt", "x\n" * 5 + "id6\n").parent


@pytest.mark.filterwarnings("ignore:.*no word with a vector")
@pytest.mark.parametrize("is_corpus", [False, True])
@pytest.mark.parametrize(("name", "reading", "words"), [("[abd].*", {}, "1236"), ("c.csv", {"column": "text"}, "45")])
def test_places_and_passages_are_those_of_a_concordance(files, vectors, is_corpus, name, reading, words):
    corpus = fastvec.Corpus.build(files / name, **reading)
    index = DocumentIndex.build(corpus, vectors) if is_corpus else DocumentIndex.build(files / name, vectors, **reading)
    for word in (f"id{digit}" for digit in words):
        (use,), (row,) = corpus.concordance(word, 99), index.search(word)
        assert (row["document"], row["file"], row["row"], row["text"].split()) == (
            (use.document, Path(use.file).name, use.row, use.text.split())
        )
        assert row["line"] == corpus.concordance(word, written=False)[0].line


def test_a_corpus_whose_file_has_changed_gives_its_tokens(write, vectors):
    corpus = fastvec.Corpus.build(write("a.txt", "Bank, loan!\nTeam, goal!\n"))
    write("a.txt", "Bank, loan!\nTeam, nurse!\n")
    assert DocumentIndex.build(corpus, vectors).search("bank")["text"] == ["Bank, loan!", "team goal"]


def test_adding_gives_what_building_from_all_does(index, texts, vectors, write):
    grown = DocumentIndex.build(texts[:1], vectors)
    assert grown.search("the bank card loan money account credit")["document"] == [0]
    assert grown.add(iter(texts[1:50])).add([]).add(write("more.txt", "\n".join(texts[50:]))) is grown
    np.testing.assert_allclose(grown.matrix, index.matrix, atol=1e-6)
    np.testing.assert_allclose(grown.search("id60 loan")["score"], index.search("id60 loan")["score"], atol=1e-6)
    places = [(row["file"] and row["file"][-8:], row["line"], row["row"]) for row in grown.search("id3 id60")]
    assert sorted(places, key=str) == [("more.txt", 11, None), (None, None, 2)]


def test_threads_may_add_and_search_at_once(index):
    def work(k):
        assert len(index.add([f"loan new{k}"]).search(f"new{k}")) == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
    assert len(index) == 102


@pytest.mark.parametrize("mmap", [False, True])
def test_a_saved_index_needs_no_source(write, texts, vectors, tmp_path, mmap):
    index = DocumentIndex.build(source := write("a.txt", "\n".join(texts)), vectors)
    index.save(tmp_path / "index.parquet")
    source.unlink()
    for twin in (fastvec.load(tmp_path / "index.parquet", mmap=mmap), pickle.loads(pickle.dumps(index))):
        assert (twin.search("fever id3"), twin.similar(4)) == (index.search("fever id3"), index.similar(4))
        assert twin.search("id3")["text"] == [texts[3]]
        assert twin.add(["A new loan"]).search("new")["document"] == [90]
        twin.save(tmp_path / "index.parquet")
        assert len(fastvec.load(tmp_path / "index.parquet")) == 91


def test_other_tools_capitals_and_our_own_rules_of_reading():
    cased = fastvec.Vectors(["Paris", "France", "paris", "Rome"], [[1, 0], [1, 0.1], [0, 1], [0, 1]])
    assert DocumentIndex.build(["In Rome.", "In Paris."], cased).search("France")["document"] == [1, 0]
    corpus = fastvec.Corpus.build(["New York is big", "so is it"] * 9, tokenizer=fastvec.Tokenizer(stop_words=["is"]))
    model = fastvec.train(corpus.join_phrases(), dim=4, epochs=1, subwords=True)
    index = DocumentIndex.build(["new york", "york new is"], model)
    assert index.search("New York")["document"][0] == 0
    assert index.embed(["yorks"]).any()
    with pytest.warns(UserWarning, match="no word"):
        assert index.search("is") == []


def shouted(text):
    return text.upper().split()


def test_a_users_tokeniser(tmp_path):
    index = DocumentIndex.build(["a b", "c d"], tokenizer=shouted)
    index.save(tmp_path / "index")
    loaded = fastvec.load(tmp_path / "index")
    assert (
        pickle.loads(pickle.dumps(index)).search("c") == loaded.search("c", tokenizer=shouted) == loaded.search(["C"])
    )
    with pytest.raises(ValueError, match="pass tokenizer="):
        loaded.search("c")


@pytest.mark.parametrize("options", [{}, {"method": "svd", "dim": 8}, {"method": "glove"}, {"subwords": True}], ids=str)
def test_vectors_are_trained_unless_given(texts, options):
    index = DocumentIndex.build(iter(texts), threads=1, **options)
    assert np.mean([row["document"] % 3 == k % 3 for k in range(90) for row in index.similar(k, 5)]) > 0.95


def test_baskets_of_integers_and_unspaced_text(tmp_path):
    lines = pd.DataFrame({"order": [1, 1, 2, 2, 3, 3], "item": [5, 6, 7, 8, 5, 9]})
    DocumentIndex.build(lines, column="item", group_by="order").save(tmp_path / "index")
    assert fastvec.load(tmp_path / "index").search([7], 1)["text"] == ["7 8"]
    chinese = DocumentIndex.build(["今天天气很好我们去公园散步吧。", "银行的信用卡丢了应该怎么办呢。"])
    assert chinese.search("信用卡", 1)["document"] == [1]


def test_a_long_passage_is_displayed_short_and_as_text(vectors):
    table = DocumentIndex.build(["bank a<b " + "loan " * 400], vectors).search("bank")
    assert len(repr(table)) < 600 < len(str(table))
    assert "a&lt;b" in table._repr_html_()


def test_the_commands(write, texts, vectors, tmp_path, capsys, monkeypatch):
    def run(line, status=0):
        assert main(line.split()) == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    write("a.txt", "\n".join(texts)), write("b.txt", "x " * 200 + "Zebra \x1b[2J loan" + " y" * 200), vectors.save("v")
    write("queries.txt", "id4\n\nid5\n"), write("among.txt", "7\n8\n")
    assert "90 documents" in run("index a.txt --vectors v -o one.parquet")
    assert "91 documents" in run("index b.txt --add-to one.parquet -o two.parquet")
    assert "documents: 91" in run("info two.parquet")
    shown = run("search two.parquet zebra")
    assert "document 90, b.txt:1\n       ... x x" in shown
    assert "Zebra \\x1b[2J loan" in shown
    rows = json.loads(run("search two.parquet --queries queries.txt --json"))
    assert [(row["query"], row["line"], row["text"]) for row in rows] == [("id4", 5, texts[4]), ("id5", 6, texts[5])]
    assert [row["document"] for row in json.loads(run("search two.parquet --similar 1 --among among.txt --json"))] == [
        7,
        8,
    ]
    assert "a.txt:8" in run("search a.txt id7 -n 1")
    assert "no word that is in a document" in run("search two.parquet unicorn")
    assert "give one of" in run("search two.parquet", 1)
    assert "not a document index" in run("index a.txt --add-to v -o three.parquet", 1)
    assert "not a document index" in run("search v loan", 1)
    assert "also an input" in run("index a.txt --vectors v -o v", 1)


@pytest.mark.parametrize("size", [0, 1, 50, 70_000])
def test_the_highest_values_are_those_of_a_stable_sort(size):
    generator = np.random.default_rng(size)
    for share in (0, 0.5, 0.9999):
        values = np.where(generator.random(size) < share, -np.inf, generator.integers(999, size=size))
        order = np.argsort(-values, kind="stable")
        for count in (0, 1, 10, 60):
            np.testing.assert_array_equal(highest(values, count), order[values[order] > -np.inf][:count])


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("options", [{"compact": True}, {"max_bytes": 7000}])
def test_a_compact_index_keeps_every_passage_and_takes_more(index, texts, tmp_path, options, mmap):
    index.save(path := tmp_path / "a.parquet", **options)
    small = fastvec.load(path, mmap=mmap)
    assert path.stat().st_size <= options.get("max_bytes", np.inf)
    np.testing.assert_allclose(small.matrix, index.matrix, atol=0.02)
    assert [small.search(f"id{k}", 1)[0]["text"] for k in range(len(texts))] == texts
    assert {row["document"] % 3 for row in small.search("fever")} == {2}
    assert {row["document"] % 3 for row in small.similar(7)} == {1}
    np.testing.assert_allclose(np.linalg.norm(small.matrix, axis=1), np.linalg.norm(index.matrix, axis=1), atol=1e-6)
    assert small.add(["a new payment"]).search("new", 1)[0]["document"] == len(texts)
    small.save(path)
    assert "ranking.matrix" in store.unchecked_header(path)["rounded"]
    assert main(["convert", str(path), "-o", str(tmp_path / "b.parquet")]) == 1
    with pytest.raises(TypeError, match="a list of documents' numbers"):
        small.search("new", among=3)


def test_the_commands_lists_take_an_encoding_and_must_not_be_empty(index, write, tmp_path, capsys):
    index.add(["A café"]).save(path := str(tmp_path / "a.parquet"))
    queries, empty = str(write("queries.txt", "café\n".encode("cp1252"))), str(write("empty.txt", "\n"))
    assert main(["search", path, "--queries", queries, "--encoding", "cp1252"]) == 0
    assert "A café" in capsys.readouterr().out
    for flags in (["--queries", empty], ["café", "--among", empty]):
        assert main(["search", path, *flags]) == 1
        assert "is empty" in capsys.readouterr().err
