import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastvec
from fastvec import Corpus
from fastvec.evaluate import Labelled
from fastvec.text import batches

from ..optional import from_polars

TEXTS = ['Où est, "ma" carte?', "", "two\nlines; here"]
EXPECTED = [["où", "est", "ma", "carte"], ["two", "lines", "here"]]
CSV = 'text,label\n"Où est, ""ma"" carte?",a\n,b\n"two\nlines; here",c\n'


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr("__MACOSX/._junk", b"\xff")
    return buffer.getvalue()


def table_bytes(kind):
    table, buffer = pa.table({"label": [1, 2, 3], "text": TEXTS}), io.BytesIO()
    if kind == "parquet":
        pq.write_table(table, buffer)
    else:
        with (pa.ipc.new_file if kind == "arrow" else pa.ipc.new_stream)(buffer, table.schema) as writer:
            writer.write(table)
    return buffer.getvalue()


TABLES = {
    "a.csv": CSV.encode(),
    "a.tsv": 'label\ttext\na\t"Où" est, ma carte?\nb\t\nc\t"two\nlines; here"\n'.encode(),
    "a.jsonl": "".join(json.dumps({"text": text or None}) + "\n" for text in TEXTS).encode(),
    **{f"a.{kind}": table_bytes(kind) for kind in ("parquet", "arrow", "arrows")},
}
PACKERS = {
    "": lambda name, content: content,
    ".gz": lambda name, content: gzip.compress(content[:9]) + gzip.compress(content[9:]),
    ".bz2": lambda name, content: bz2.compress(content),
    ".xz": lambda name, content: lzma.compress(content),
    ".zst": lambda name, content: pa.compress(content, "zstd", asbytes=True),
    ".zip": zipped,
}


@pytest.mark.parametrize("packing", PACKERS)
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.slow
def test_every_table_in_every_wrapper(write, name, packing):
    content = PACKERS[packing](name, TABLES[name])
    corpus = Corpus.build(write(name + packing, content), column="text")
    assert (list(corpus), corpus.n_skipped) == (EXPECTED, 1)
    if packing:
        with pytest.raises(ValueError, match="truncated"):
            Corpus.build(write(name + packing, content[:-5]), column="text")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CSV,
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.rstrip(),
        CSV + ",\n\n",
        "Exported tickets\n\n" + CSV,
        "Tickets, March\n,\n" + CSV,
        CSV.replace("label", '"the\nlabel"'),
        CSV.replace(",a\n", ",a,\n").replace(",c\n", ",c,\n"),
        CSV.replace("text,", " TEXT ,"),
        'sep=;\ntext;label\n"Où est, ""ma"" carte?";a\n"two\nlines; here";c\n',
    ],
)
def test_csv_as_spreadsheets_save_it(write, content):
    assert list(Corpus.build(write("a.csv", content), column="text")) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\na, b,c\n", "line 2: 3 cells under a header of 2"),
        ("a.csv", 'text,label\na,b\n"cut off', "line 3"),
        ("a.csv", "body,type\none,image\ntwo,text\nthree,image\n", "columns are 'body', 'type'"),
        ("a.csv", "text\nhello\nsome, text\nmore, stuff\n", "line 3: 2 cells"),
        ("a.csv", "id,text,label\n1,a,b\n2,cut in the mid", "line 3: 2 cells"),
        ("a.csv", "text,label,note\na,b,\nhello, there,b,\n", "line 3: 4 cells"),
        ("a.json", '["one doc" "another"]', "line 1: Expecting ','"),
        ("a.jsonl", "[" * 100_000, "line 1"),
        ("a.jsonl", '{"text": "\\ud83d"}', "line 1.*errors="),
        ("a.csv", "text,text\na,b\n", "2 columns named"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b', "line 2"),
        ("a.jsonl", '{"text": {"en": "a"}}\n', "line 1.*an object"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2.*not whole JSON"),
        ("a.json", '{"text": {"0": "a", "1": "b"}}', "orient='records'"),
        ("a.parquet", TABLES["a.parquet"][:-20], "truncated"),
    ],
)
def test_broken_tables_name_the_cause(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        Corpus.build(write(name, content), column="text")


@pytest.mark.parametrize("column", ["body", None])
@pytest.mark.parametrize("name", TABLES)
def test_a_missing_column_lists_the_columns(write, name, column):
    content = b'{"text": "a", "label": 1}' if name == "a.jsonl" else TABLES[name]
    with pytest.raises(ValueError, match="columns are ('text', 'label'|'label', 'text')"):
        Corpus.build(write(name, content), column=column)


@pytest.mark.parametrize(
    "source",
    [
        pd.Series([TEXTS[0], None, TEXTS[2]]),
        pd.Series([TEXTS[0], np.nan, TEXTS[2]], dtype=object),
        pd.Series(TEXTS, dtype="category"),
        pd.DataFrame({"Text": TEXTS, "other": [1, "a", None]}),
        *from_polars(lambda pl: pl.Series(TEXTS)),
        *from_polars(lambda pl: pl.Series(TEXTS, dtype=pl.Categorical)),
        *from_polars(lambda pl: pl.DataFrame({"text": [EXPECTED[0], None, EXPECTED[1]]})),
        *from_polars(lambda pl: pl.Series([EXPECTED[0], None, EXPECTED[1]], dtype=pl.List(pl.Categorical))),
        pa.chunked_array([TEXTS[:1], TEXTS[1:]]),
        pa.array(["cut", *TEXTS], pa.large_string())[1:],
        pa.table({"text": [EXPECTED[0], [], EXPECTED[1]]}),
        np.array(TEXTS),
    ],
    ids=lambda source: type(source).__module__,
)
def test_columns_in_memory(source):
    corpus = Corpus.build(source, column="text")
    assert (list(corpus), corpus.n_skipped) == (EXPECTED, 1)


def test_chunks_of_json_lines(write):
    chunks = pd.read_json(write("a.jsonl", '{"text": "a b"}\n' * 3), lines=True, chunksize=2)
    assert list(Corpus.build(chunks, column="text")) == [["a", "b"]] * 3


def test_lists_of_ids(write, tmp_path):
    walks = [[5, 900], [5, 7]]
    pq.write_table(pa.table({"walk": walks}), tmp_path / "a.parquet")
    lines = write("a.jsonl", "".join(json.dumps(walk) + "\n" for walk in walks))
    for source in (
        np.array(walks, np.uint16),
        np.asfortranarray(walks),
        pd.Series(walks),
        *from_polars(lambda pl: pl.Series(walks)),
        lines,
        tmp_path / "a.parquet",
    ):
        assert list(Corpus.build(source)) == walks


def test_html(write):
    page = (
        "<html><head><!-- <meta charset=utf-8> --><meta name=description content='encoding=koi8-r'>"
        "<meta charset='iso-8859-1'><title>No</title><style>p {}</style></head>"
        "<body><script>a < b</script>"
        "<h1>C&aelig;sar</h1><p>caf\xe9 <i>b</i>old\n\nline<br>two<sup>1</sup>"
        "<!-- no --><p class=foot>1 A note &amp; more"
    )
    expected = [["cæsar"], ["café", "bold", "line", "two", "1"], ["1", "a", "note", "more"]]
    assert list(Corpus.build(write("a.html", page.encode("latin-1")))) == expected


def test_unescaped_quotes_in_tsv_and_nan_in_json(write):
    tsv, lines = (
        write("a.tsv", 'n\ttext\n1\t"Great"film, "so" good\n'),
        write("a.jsonl", '{"text": NaN}\n{"text": "a"}'),
    )
    assert list(Corpus.build([tsv, lines], column="text")) == [["great", "film", "so", "good"], ["a"]]


def test_an_open_file_is_split_like_a_named_one():
    assert list(Corpus.build(io.StringIO("a\nb\n\nc\n"), split="paragraph")) == [["a", "b"], ["c"]]


def test_what_would_become_rubbish_is_refused(write):
    with pytest.raises(ValueError, match="utf-16"):
        Corpus.build(write("a.txt", ("some words " * 9).encode("utf-16")), errors="replace")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a b\nc\n")))
    assert list(Corpus.build("-")) == [["a", "b"], ["c"]]


ORDERS = {"order_id": [7, 3, 7, 3, 9], "item": ["Green tea", "milk", "milk", "Green tea", "1"]}
BASKETS = [["Green tea", "milk"], ["milk", "Green tea"], ["1"]]


@pytest.mark.parametrize("column", ["item", None])
def test_order_lines_become_baskets(tmp_path, column):
    frame = pd.DataFrame(ORDERS)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    in_memory = [
        frame,
        frame.astype("category"),
        *from_polars(lambda pl: pl.DataFrame(ORDERS)),
        pa.table(ORDERS).to_reader(2),
    ]
    in_parts = [pd.read_csv(tmp_path / "a.csv", chunksize=2), io.StringIO(frame.to_csv(index=False))]
    for source in (*tmp_path.iterdir(), *in_memory, *in_parts):
        assert list(Corpus.build(source, column=column, group_by="order_id")) == BASKETS


def test_items_that_look_the_same_in_a_file_are_the_same(write):
    path = write("a.csv", "order;item\n1;Café noir\n1 ;Cafe\u0301\xa0noir \n")
    assert list(Corpus.build(path, group_by="order")) == [["Café noir"]]


def test_baskets_keep_integer_ids_and_count_incomplete_rows():
    frame = pd.DataFrame({"order": ["a", "b", "a", None, "b"], "item": [10, 20, None, 40, 10], "price": 1.5})
    with pytest.warns(UserWarning, match="skipped 2 of 5 rows"):
        assert list(Corpus.build(frame, column="item", group_by="order")) == [[10], [20, 10]]
    model = fastvec.train(frame.dropna(), column="item", group_by="order", min_count=1, dim=2)
    assert model.words == (10, 20)
    hashed = pa.table({"order": np.array([2**63, 1, 2**63], np.uint64), "item": [1, 2, 3]})
    assert list(Corpus.build(hashed, group_by="order")) == [[1, 3], [2]]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (pd.DataFrame(ORDERS), {"group_by": "order"}, "no column 'order'"),
        (pd.DataFrame(ORDERS | {"price": 1}), {}, "pass column="),
        (pd.DataFrame(ORDERS), {"tokenizer": str.split}, "does not apply"),
        (pd.DataFrame(ORDERS)[:0], {}, "empty"),
        (pd.DataFrame({"order_id": [1], "item": [["a"]]}), {}, "one item"),
        (["some text"], {}, "only a table"),
    ],
)
def test_what_cannot_be_grouped(source, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Corpus.build(source, **{"group_by": "order_id"} | options)


def test_tables_in_parts_give_what_the_whole_does(write):
    path = write("a.csv", "text,label\nOne a,x\ntwo,x\n,x\n,x\n42,x\n,x\nlast,x\n")
    whole = pd.read_csv(path)
    with path.open(encoding="utf-8") as stream:
        parts = [
            pd.read_csv(path, chunksize=2),
            [whole[:3], whole[3:]],
            *from_polars(lambda pl: pl.read_csv(path).iter_slices(2)),
            stream,
        ]
        for source in (whole, *parts, pa.table(whole).to_batches(2), whole[["text"]].to_numpy()):
            corpus = Corpus.build(source, column="text")
            assert (list(corpus), corpus.n_skipped) == ([["one", "a"], ["two"], ["42"], ["last"]], 3)
    with pytest.raises(ValueError, match="pass column="):
        Corpus.build(pd.read_csv(path, chunksize=2))


def test_a_number_among_texts_is_text(write):
    lines = write("a.jsonl", '{"text": "a"}\n{"text": 42}\n')
    for source in (lines, pd.DataFrame({"text": ["a", 42]})):
        assert list(Corpus.build(source, column="text")) == [["a"], ["42"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.rtf", r"{\rtf1 a}", "RTF"),
        ("a.txt", r"{\rtf1 a}", "RTF"),
        ("a.docx", zipped("word/document.xml", "a"), r"\.docx files; save it as plain text"),
        ("a.zip", zipped("b.xlsx", "a"), "spreadsheet"),
        ("a.html", "<p>hi " + "a <!-- b> " * 20_000, "never closed"),
    ],
    ids=range(5),
)
def test_markup_is_refused_by_name(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        Corpus.build(write(name, content))


def test_html_that_never_closes_a_tag_is_text(write):
    assert Corpus.build(write("a.html", "<p>hi " + "if a <b then c " * 20_000)).count("then") == 20_000


def test_html_with_an_unknown_marked_section(write):
    assert list(Corpus.build(write("a.html", "<p>one <![ x ]> <![odd]> two"))) == [["one", "two"]]


def test_the_csv_modules_limit_is_left_alone(write):
    before = csv.field_size_limit(100)
    try:
        assert Corpus.build(write("a.csv", "text\n" + "a " * 100_000), column="text").n_tokens == 100_000
    finally:
        assert csv.field_size_limit(before) == 100


def test_small_files_are_tokenised_together():
    each = (batches.Batch(pa.array([f"file {k}"], pa.large_string())) for k in range(500))
    assert [len(batch.documents) for batch in batches.merged(each)] == [500]


def test_labelled_rows_need_labels(write):
    for path in (
        write("a.csv", "text,label\na,x\nb, \n,\n42, y\n"),
        write("a.jsonl", '{"text": "a", "label": "x"}\n{"text": "b"}\n\n{"text": 42, "label": "y"}'),
    ):
        with pytest.warns(UserWarning, match="skipped 1 of 3 rows"):
            assert Labelled.read(path, "text", "label") == (["a", "42"], ["x", "y"])
    with pytest.raises(ValueError, match="no labels"):
        Labelled.read(write("b.csv", "text,label\n"), "text", "label")
