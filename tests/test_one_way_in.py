"""Every call reads documents alike, and none writes over what it reads."""

import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone

import fastvec
from fastvec import Corpus
from fastvec.cli import main
from fastvec.sklearn import Embedder

from .optional import from_polars

TEXTS = ["a red boat", "", "404", "a <b>blue</b> boat", ""]
TOKENS = [["a", "red", "boat"], [], ["404"], ["a", "blue", "boat"], []]


@pytest.fixture(scope="module")
def boats():
    return fastvec.train([*TEXTS, "b"] * 9, dim=4, min_count=1, threads=1)


SOURCES = {
    "mixed series": lambda write: (pd.Series(["a red boat", None, 404, TEXTS[3], np.nan]), {}),
    "mixed list": lambda write: (["a red boat", None, 404, TEXTS[3], ""], {}),
    "generator": lambda write: (iter(TEXTS), {}),
    "arrow": lambda write: (pa.chunked_array([TEXTS[:2], TEXTS[2:]]), {}),
    "frame": lambda write: (pd.DataFrame({"n": 1, "text": TEXTS}), {"column": "text"}),
    "lazy frame": lambda write: (
        pytest.importorskip("polars").LazyFrame({"n": range(5), "text": TEXTS}),
        {"column": "text"},
    ),
    "table file": lambda write: (write("a.csv", pd.DataFrame({"n": 1, "text": TEXTS}).to_csv()), {"column": "text"}),
    "text file": lambda write: (
        write("a.txt", "a red boat\n\n404\na blue boat\n\n".encode("utf-16")),
        {"encoding": "utf-16"},
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_call_takes_every_source(write, boats, name):
    def call(function):
        source, options = SOURCES[name](write)
        return function(source, **options)

    assert list(call(Corpus.build)) == list(filter(None, TOKENS))
    np.testing.assert_array_equal(call(boats.embed), boats.embed(TOKENS))
    features = call(lambda source, **options: Embedder(boats, **options).fit_transform(source))
    np.testing.assert_array_equal(features, Embedder(boats).fit_transform(TOKENS))
    trained = call(lambda source, **options: Embedder(dim=4, **options).fit_transform(source))
    assert trained.any(axis=1).tolist() == [len(tokens) > 1 for tokens in TOKENS]  # "404" has no context.
    labels, limits = ["x", "x", "y", "y", "x"], {"min_count": 1, "topn": 1}
    purity = call(lambda source, **options: fastvec.evaluate.purity(boats, source, labels, **limits, **options))
    assert purity == fastvec.evaluate.purity(boats, TOKENS, labels, **limits)


def test_a_text_is_never_opened_as_a_file(write, boats, tmp_path, monkeypatch):
    write("boat", "red"), write("a boat", "red"), monkeypatch.chdir(tmp_path)
    np.testing.assert_array_equal(boats.embed(["boat"])[0], boats["boat"])
    assert "boat" in Embedder(dim=4).fit(["a boat"] * 2).vectors_
    with pytest.raises(TypeError, match="put a single text in"):
        boats.embed("boat")


def test_baskets_grouped_by_pandas():
    frame = pd.DataFrame({"order": [7, 3, 7, 7], "item": ["Green tea", "milk", "jam", "jam"], "id": [1, 2, 3, 3]})
    for typed in (frame, frame.astype({"item": "category"}), frame.convert_dtypes()):
        assert list(Corpus.build(typed.groupby("order")["item"].unique())) == [["milk"], ["Green tea", "jam"]]
        assert list(Corpus.build(typed.groupby("order")["id"].unique())) == [[2], [1, 3]]


def test_explore_takes_the_reading_options(write, boats):
    table = write("a.csv", "n,text\n1,a red boat\n2,a blue boat\n")
    assert isinstance(fastvec.explore(boats, corpus=table, column="text"), fastvec.explorer.Page)
    with pytest.raises(TypeError, match="add corpus="):
        fastvec.explore(boats, column="text")


class Narrow(Embedder):
    def __init__(self, width=3):
        super().__init__(dim=width)
        self.width = width


def test_a_subclass_of_embedder_clones():
    assert clone(Narrow(2)).fit(TEXTS).vectors_.dim == 2


def test_embedder_takes_gensims_vectors(boats):
    given = Embedder(boats.to_gensim()).fit_transform(TOKENS)
    np.testing.assert_array_equal(given, Embedder(boats).fit_transform(TOKENS))


def test_stored_counts_pickle(corpus, tmp_path):
    counts = fastvec.cooccurrence(corpus, path=tmp_path / "counts.parquet")
    pickled = pickle.dumps(counts)
    assert (pickle.loads(pickled).matrix != counts.matrix).nnz == 0
    fastvec.cooccurrence(corpus, window=2, path=tmp_path / "counts.parquet")
    with pytest.raises(ValueError, match="other counts"):
        pickle.loads(pickled)


WRITERS = {
    "build": lambda model, source, path: Corpus.build(source, path),
    "phrases": lambda model, source, path: Corpus.build(source).join_phrases(path),
    "counts": lambda model, source, path: fastvec.cooccurrence(source, min_count=1, path=path),
    "explore": lambda model, source, path: fastvec.explore(model, path, corpus=source),
    "explore built": lambda model, source, path: fastvec.explore(model, path, corpus=Corpus.build(source)),
    "checkpoint": lambda model, source, path: fastvec.train(source, min_count=1, checkpoint=path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_no_call_overwrites_what_it_reads(write, boats, tmp_path, writer):
    book = write("books/book.html", "<p>a red boat</p>")
    (link := tmp_path / "link.html").hardlink_to(book)
    for source, path in [(book, book), (str(book.parent / "*"), book), ([book], link), (book.parent, book)]:
        with pytest.raises(ValueError, match="also an input|not a fastvec|not a checkpoint"):
            WRITERS[writer](boats, source, path)
        assert book.read_text() == "<p>a red boat</p>"


def test_a_symbolic_link_is_followed(write, tmp_path):
    book = write("book.txt", "a red boat")
    link = tmp_path / "link.txt"
    with suppress(OSError):
        link.symlink_to(book)
    if not link.is_symlink():
        pytest.skip("Wine, and Windows without developer mode, make no symbolic links")
    with pytest.raises(ValueError, match="also an input"):
        Corpus.build(book, link)
    fastvec.Vectors(["a"], [[1]]).save(link)
    assert (link.is_symlink(), book.read_text()) == (True, "1 1\na 1\n")


@pytest.mark.parametrize("writer", ["build", "phrases", "counts"])
def test_a_source_that_hides_its_files_replaces_only_what_fastvec_stored(write, tmp_path, writer):
    path = write("a.csv", text := "text\na red boat\n")
    with path.open() as lines, pd.read_csv(path, chunksize=1) as chunks:
        for source in (*from_polars(lambda pl: pl.scan_csv(path)), chunks, (line for line in lines)):
            with pytest.raises(ValueError, match="may be an input"):
                WRITERS[writer](None, source, path)
    assert path.read_text() == text
    for _ in range(2):
        WRITERS[writer](None, iter(TEXTS), tmp_path / "stored.parquet")


def test_a_source_that_hides_its_files_replaces_only_an_explorer_page(write, boats, tmp_path):
    book = write("book.html", text := "<p>a red boat</p>")
    with book.open() as lines, pytest.raises(ValueError, match="may be an input"):
        fastvec.explore(boats, book, corpus=(line for line in lines))
    assert book.read_text() == text
    for _ in range(2):
        fastvec.explore(boats, tmp_path / "page.html", corpus=iter(TEXTS))


def test_a_stored_corpus_and_the_text_that_it_cites_are_spared(write, tmp_path, capsys):
    corpus = Corpus.build(text := write("a.txt", "a red boat\n" * 9), tmp_path / "corpus.parquet")
    with pytest.raises(ValueError, match="also an input"):
        Corpus.build(corpus, corpus.path)
    assert main(["train", str(corpus.path), "-o", str(text)]) != 0
    assert "also an input" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["corpus", "phrases", "cooccur", "train"])
def test_no_command_overwrites_its_stop_words(write, capsys, command):
    text, stop_words = write("a.txt", "a red boat\n" * 9), write("stop.txt", "a")
    assert main([command, str(text), "--stop-words", str(stop_words), "-o", str(stop_words)]) != 0
    assert "also an input" in capsys.readouterr().err
    assert stop_words.read_text() == "a"


def test_the_projectors_second_file_overwrites_no_source(write, capsys):
    text = write("a.metadata.tsv", "text\n" + "a red boat\n" * 9)
    assert main(["train", str(text), "-o", str(text.with_name("a.tsv"))]) != 0
    assert "also an input" in capsys.readouterr().err


def test_a_row_of_zeros_is_no_part_of_a_mean():
    vectors = fastvec.Vectors(["a", "absent"], [[2, 4], [0, 0]])
    assert vectors.embed(["a absent"]).tolist() == [[2, 4]]
