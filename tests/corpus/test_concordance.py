import gzip
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

from fastvec import Corpus, Tokenizer
from fastvec.corpus import tokens

from ..conftest import ROOT

BOOK = '\n\nA title\n\nThe Goths left\n"New York," then\nsailed for ITALY.\n\n\n...\n\nItaly, at last\n'


def cited(corpus, word, **options):
    return [(use.line, use.row, use.text) for use in corpus.concordance(word, **options)]


def test_tokens_on_each_side():
    corpus = Corpus.build(["x a b x", "c d", "e f g X h"])
    assert corpus.concordance("X", window=2) == [
        (0, [], "x", ["a", "b"]),
        (0, ["a", "b"], "x", []),
        (2, ["f", "g"], "x", ["h"]),
    ]
    assert len(corpus.concordance("x", limit=2)) == 2


def test_documents_are_the_users_rows(tmp_path):
    rows = ["", "x y", None, "...", "y", "x y", ""]
    corpus = Corpus.build(pd.Series(rows), tmp_path / "c.parquet")
    assert (len(corpus), corpus.n_skipped) == (3, 4)
    for each in (corpus, Corpus.open(corpus.path), corpus.join_phrases(min_count=2, threshold=0)):
        assert [(use.document, use.row, use.file) for use in each.concordance("x y")] == [(1, 1, None), (5, 5, None)]


def test_several_words_in_a_row(monkeypatch):
    monkeypatch.setattr(tokens.TokenMap.blocks, "__defaults__", (2, 0, None))
    corpus = Corpus.build(["a hong kong b", "hong", "kong hong", "hong kong"])
    assert corpus.concordance("Hong Kong") == [(0, ["a"], "hong kong", ["b"]), (3, [], "hong kong", [])]
    assert corpus.concordance(["b", "a"]) == []
    assert Corpus.build([[1, 2, 3]]).concordance([2, 3]) == [(0, [1], "2 3", [])]
    with pytest.raises(KeyError, match="'kongg' is not"):
        corpus.concordance("hong kongg")


@pytest.mark.parametrize("tokenizer", ["words", Tokenizer(pattern=r"\w+"), lambda text: Tokenizer()(text)])
@pytest.mark.parametrize("block", [5, 1000])
def test_lines_and_text_as_written(write, tmp_path, block_sizes, tokenizer, block):
    block_sizes(file_bytes=block)
    path = write("a.txt", BOOK.replace("\n", "\r\n"))
    by_line = Corpus.build(path, tokenizer=tokenizer)
    assert cited(by_line, "italy", window=1) == [(7, None, "for ITALY."), (12, None, "Italy, at")]
    corpus = Corpus.open(Corpus.build(path, tmp_path / "c.parquet", split="paragraph", tokenizer=tokenizer).path)
    (use,) = pickle.loads(pickle.dumps(corpus.concordance("then", window=2)))
    assert (use.file, use.line, use.written) == (str(path), 6, ('"New York," ', "then", "\nsailed for"))
    assert [use.line for use in Corpus.build(path, split="file").concordance("italy")] == [7, 12]
    assert cited(corpus, "then", written=False) == [(5, None, None)]
    path.write_text(BOOK.replace("sailed", "walked"))
    assert cited(corpus, "italy") == [(5, None, None), (12, None, "Italy, at last")]
    path.unlink()
    assert cited(corpus, "italy") == [(5, None, None), (12, None, None)]


def test_phrases_and_dropped_words_are_quoted_whole(write):
    path = write("a.txt", "".join(f"Go{k} to the New York, he{k} said\n" for k in range(9)))
    corpus = Corpus.build(path, tokenizer=Tokenizer(stop_words=["the", "to"])).join_phrases()
    assert corpus.concordance("new york", window=1)[3].written == ("Go3 to the ", "New York", ", he3")


def test_tables_pages_and_archives(write, tmp_path):
    write("all/a.csv", 'Title\nid,text\n1,"two\nlines"\n2,\n3,In Italy!\n')
    write("all/b.jsonl.gz", gzip.compress(b"\n" + json.dumps({"text": "Of\nItaly"}).encode()))
    write("all/c.html", "<head>\n<style>\n</style></head><p>one\n<p>To <a\nhref=x>sunny</a>\nIt<b>aly</b> &amp; back")
    pd.DataFrame({"text": ["", "(Italy)"]}).to_parquet(tmp_path / "all" / "d.parquet")
    with zipfile.ZipFile(tmp_path / "all" / "e.zip", "w") as archive:
        archive.writestr("one.csv", "text\nno")
        archive.writestr("two.csv", "text\nITALY")
    corpus = Corpus.build(tmp_path / "all", column="text")
    assert cited(corpus, "italy", window=1) == [
        (6, 2, "In Italy!"),
        (2, 0, "Of\nItaly"),
        (6, None, "sunny Italy & back"),
        (None, 1, "(Italy)"),
        (2, 0, "ITALY"),
    ]
    assert corpus.concordance("italy")[-1].file == f"two.csv in {tmp_path / 'all' / 'e.zip'}"


@pytest.mark.parametrize("split", ["line", "paragraph", "file"])
def test_every_use_is_found_on_its_line(write, tmp_path, block_sizes, split):
    block_sizes(file_bytes=23)
    generator = np.random.default_rng(0)
    texts = ["".join(generator.choice(["X ", "a, ", "bé ", "\n", "\n\n"], size)) for size in (200, 0, 3, 1, 90)]
    paths = [write(f"all/{k}.txt", text) for k, text in enumerate(texts)]
    expected = [
        (str(path), number, "X")
        for path, text in zip(paths, texts, strict=True)
        for number, line in enumerate(text.split("\n"), 1)
        for _ in range(line.count("X"))
    ]
    uses = Corpus.build(tmp_path / "all", split=split).concordance("x")
    assert [(use.file, use.line, use.written[1]) for use in uses] == expected


def test_a_corpus_of_the_first_format_has_no_places():
    use = Corpus.open(ROOT / "tests" / "stored" / "1" / "corpus.parquet").concordance("big")[0]
    assert (use.document, use.file, use.line, use.row, use.text) == (0, None, None, None, None)


def test_a_word_is_not_found_inside_a_stop_word(write):
    corpus = Corpus.build(write("a.txt", "é the-he said\n"), tokenizer=Tokenizer(stop_words=["the"]))
    assert corpus.concordance("he")[0].written == ("é the-", "he", " said")
