"""In a real browser: passages are shown as they were written, with a place that can be cited."""

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import Corpus, Tokenizer, Vectors

pytestmark = pytest.mark.slow

BOOK = "Preface.\n\nIn 410, “the Goths”\nsacked <b>ROME</b> & left\n(for Gaul).\n"
PASSAGE = "In 410, “the Goths” sacked <b>ROME</b> & left (for Gaul)."
TOKENS = "in 410 the goths sacked b rome b left for gaul"
CAVEAT = " · as tokens, without the original text"


@pytest.fixture
def shown(reader, tmp_path):
    def passages(corpus, word="rome", **options):
        vectors = Vectors([word, "unused"], np.eye(2))
        reader.open(fastvec.explore(vectors, tmp_path / "page.html", corpus=corpus, word=word, **options))
        return reader.texts(".passages p, .passages small")

    return passages


def test_a_passage_is_as_written_and_cites_its_words_line(reader, shown, write):
    book = write("private/book.txt", BOOK)
    assert shown(book, split="paragraph", source_format="text") == [PASSAGE, "book.txt, line 4"]
    assert reader.texts(".passages .marked") == ["ROME"]
    reader.click(".passages >> text=Goths")
    assert reader.texts("h1") == ["No vector for goths"]


def test_a_stored_corpus_has_the_text_only_while_its_file_is_unchanged(shown, write, tmp_path):
    book = write("book.txt", BOOK)
    stored = Corpus.build(book, tmp_path / "corpus.parquet", split="paragraph", source_format="text").path
    assert shown(stored) == [PASSAGE, "book.txt, line 4"]
    book.write_text(BOOK.replace("Goths", "Huns"), "utf-8")
    assert shown(stored) == [TOKENS, f"book.txt, from line 3{CAVEAT}"]
    book.unlink()
    assert shown(stored) == [TOKENS, f"book.txt, from line 3{CAVEAT}"]


def test_a_table_is_cited_by_row(shown, write):
    texts = ["One,\ntwo", "", "To Rome!"]
    frame = pd.DataFrame({"id": [7, 8, 9], "body": texts})
    table = write("letters.csv", frame.to_csv(index=False))
    assert shown(table, column="body") == ["To Rome!", "letters.csv, row 3"]
    assert shown(frame, column="body") == shown(texts) == ["To Rome!", "Row 3"]
    assert shown(iter(texts)) == shown([["a"], [], ["to", "rome"]]) == ["to rome", f"Row 3{CAVEAT}"]


def test_a_long_document_is_cut_at_ten_tokens_and_no_more_of_it_is_kept(shown, tmp_path):
    side = " ".join(["Aa,"] * 9)
    assert shown([f"Hidden “Bb {side} Rome {side} Cc!” Hidden"])[0] == f"… “Bb {side} Rome {side} Cc!”\xa0…"
    assert "Hidden" not in (tmp_path / "page.html").read_text("utf-8")


def test_phrases_dropped_words_and_ligatures_keep_their_text(reader, shown, write):
    path = write("a.txt", "The fall of New\nYork, in 1776.\n\n" + "New York\n\n" * 9 + "fall x in y z\n\n" * 9)
    tokenizer = Tokenizer(stop_words=["of"], numbers=False)
    corpus = Corpus.build(path, split="paragraph", tokenizer=tokenizer).join_phrases()
    assert shown(corpus, "the")[0] == "The fall of New York, in"
    assert shown(["A ﬁsh-market."], "market")[0] == "A ﬁsh-market."
    assert reader.texts(".passages .marked") == ["ﬁsh-market."]


def test_numbers_keep_their_order_in_right_to_left_text(reader, shown):
    shown(["מלך 3.50 שלום New York עולם"], "מלך")
    lefts = [box["left"] for box in reader.boxes(".passages .word")]
    assert np.argsort(lefts).tolist() == [6, 4, 5, 3, 1, 2, 0]
