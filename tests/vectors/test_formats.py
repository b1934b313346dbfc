import csv
import gzip
import pickle
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastvec
from fastvec import Vectors
from fastvec.text import files
from fastvec.vectors import formats
from fastvec.vectors.formats import exporting

from ..conftest import ROOT
from ..optional import from_polars

ARROW_POOLS = {}  # A pool must outlive every buffer that came from it.


def awkward(dim):
    """Any finite bits, including bytes that look like spaces and line feeds."""
    bits = np.random.default_rng(dim).integers(2**32, size=(40, dim), dtype=np.uint32)
    bits[0] = 0x3F200A31
    return Vectors(
        ["é", "7", "a\u00a0b", "\u2028", "nan", *(f"w{k}" for k in range(35))], np.nan_to_num(bits.view(np.float32))
    )


@pytest.mark.parametrize("dim", [1, 2, 13])
@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("v.parquet", None),
        ("v.txt", None),
        ("v.bin.gz", None),
        ("v.xz", "glove"),
        ("v.vec.zst", None),
        ("v", "word2vec-binary"),
        ("v.bin.bz2", "fasttext"),
    ],
)
def test_round_trips_are_exact(tmp_path, block_sizes, name, format, dim):
    block_sizes(file_bytes=500)
    vectors = awkward(dim)
    vectors.save(tmp_path / name, format)
    assert fastvec.load(tmp_path / name) == vectors
    assert fastvec.load(tmp_path / name, limit=11) == Vectors(vectors.words[:11], vectors.matrix[:11])
    assert len(fastvec.load(tmp_path / name, limit=99)) == 40


@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("outgrows_a_page", [True, False])
def test_a_model_comes_back_whole(model, tmp_path, block_sizes, mmap, outgrows_a_page):
    if outgrows_a_page:
        block_sizes(page_bytes=model.matrix.nbytes)
    model.save(path := tmp_path / "m.parquet")
    loaded = fastvec.load(path, mmap=mmap)
    assert isinstance(loaded, fastvec.Model)
    assert loaded == model
    for name in ("input_vectors", "context_vectors", "counts", "settings", "history", "tokenizer"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))
    assert loaded.matrix.flags.aligned
    assert loaded.matrix.base.flags.owndata != mmap
    assert loaded.most_similar(model.words[3])[0] == model.most_similar(model.words[3])[0]
    np.testing.assert_array_equal(fastvec.load(path, limit=30).input_vectors, model.input_vectors[:30])
    loaded.save(path)
    assert loaded == fastvec.load(path)


@pytest.mark.parametrize("dim", [1, 2, 200])
@pytest.mark.parametrize(("words", "counts"), [(["", "é", "a" * 300], None), (range(-5, 5000), range(5005))])
@pytest.mark.slow
def test_other_libraries_read_our_parquet(tmp_path, words, counts, dim):
    vectors = Vectors(words, np.random.default_rng(0).normal(size=(len(words), dim)), counts)
    vectors.save(path := tmp_path / "v.parquet")
    for table in (pq.read_table(path), *from_polars(lambda pl: pl.read_parquet(path).to_arrow())):
        assert table["word"].to_pylist() == list(words)
        assert table["count"].to_pylist() == list(counts or [None] * 3)
        np.testing.assert_array_equal(np.stack(table["vector"].to_numpy()), vectors.matrix)


@pytest.mark.parametrize("method", ["skipgram", "cbow", "glove", "svd"])
def test_models_of_version_1_have_no_ngrams_and_no_whitening(method):
    model = fastvec.load(path := ROOT / "tests" / "stored" / "1" / f"{method}.parquet")
    assert (model.subwords, model._extras, model.settings.whiten) == (None, {}, 0)
    assert fastvec.load(path, mmap=True) == model


def test_words_with_spaces_are_counted_in_the_log(write, caplog):
    caplog.set_level("INFO", "fastvec")
    assert fastvec.load(write("a.txt", "a 1 2\nb x 3 4\n")).words == ("a", "b x")
    assert "such as 'b x': 1" in caplog.text


def test_loaded_vectors_do_not_follow_their_file(model, tmp_path):
    model.save(path := tmp_path / "m.parquet")
    loaded = fastvec.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    assert (loaded, loaded.counts.tolist()) == (model, model.counts.tolist())
    np.testing.assert_array_equal(loaded.context_vectors, model.context_vectors)
    model.save(tmp_path / "m.txt")
    with pytest.raises(ValueError, match="mmap=True needs"):
        fastvec.load(tmp_path / "m.txt", mmap=True)


@pytest.mark.parametrize("format", formats.FORMATS)
@pytest.mark.slow
def test_saving_adds_at_most_a_quarter_of_the_matrix(tmp_path, monkeypatch, format):
    vectors = Vectors(range(2500), np.random.default_rng(0).normal(size=(2500, 300)))
    Vectors([1], [[0.5]]).save(tmp_path / "v", format)
    usual = pa.default_memory_pool()
    counting = ARROW_POOLS.setdefault(format, pa.proxy_memory_pool(usual))
    pa.set_memory_pool(counting)
    monkeypatch.setattr(exporting, "_POOL", counting)  # Text is made in a pool of its own.
    tracemalloc.start()
    try:
        vectors.save(tmp_path / "v", format)
        assert tracemalloc.get_traced_memory()[1] + counting.max_memory() < vectors.matrix.nbytes / 4
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    if format in ("word2vec", "glove", "projector"):
        assert counting.max_memory() > 10 * vectors.matrix[0].nbytes


@pytest.mark.filterwarnings("error")
def test_an_ending_that_promises_another_format(tmp_path):
    awkward(2).save(tmp_path / "m.model")
    awkward(2).save(tmp_path / "a.html", "parquet")
    for name in ("v.XLSX", "v.html", "v.h5", "v.csv", "v.json.gz", "v.safetensors"):
        with pytest.raises(ValueError, match="no format goes by the ending.*word2vec, "):
            awkward(2).save(tmp_path / name)
        assert not (tmp_path / name).exists()


@pytest.mark.parametrize("format", ["word2vec", "word2vec-binary", "glove"])
def test_exchange_with_gensim(tmp_path, format):
    from gensim.models import KeyedVectors

    vectors, binary = awkward(9), format == "word2vec-binary"
    vectors.save(tmp_path / "ours", format)
    theirs = KeyedVectors.load_word2vec_format(tmp_path / "ours", binary=binary, no_header=format == "glove")
    assert Vectors(theirs.index_to_key, theirs.vectors) == vectors
    theirs.save_word2vec_format(tmp_path / "theirs", binary=binary, write_header=format != "glove")
    assert fastvec.load(tmp_path / "theirs") == vectors
    theirs.save_word2vec_format(tmp_path / "theirs", binary=True, write_header=False)
    with pytest.raises(ValueError, match="without its header"):
        fastvec.load(tmp_path / "theirs")


@pytest.mark.parametrize(
    "name",
    [
        "test_glove.txt",
        "lee_fasttext.vec",
        "toy-model.vec",
        "word2vec_pre_kv_c",
        "euclidean_vectors.bin",
        "poincare_vectors.bin",
    ],
)
def test_gensims_sample_files(name):
    from gensim.models import KeyedVectors
    from gensim.test.utils import datapath

    theirs = KeyedVectors.load_word2vec_format(datapath(name), binary=name.endswith(".bin"), no_header="glove" in name)
    assert fastvec.load(datapath(name)) == Vectors(theirs.index_to_key, theirs.vectors)


@pytest.mark.parametrize(
    "content",
    [
        "\n2 2\na 1 2 \n. . . 3 4 \n",
        "\ufeff2 2\r\na 1 2\r\n. . . 3 4\r\n\r\n",
        "a 1 2\n\n. . . 3e0 4.0\n",
        "a 1 +2\n. . . 3 4\n",
        "a\t1\t2\n. . .\t3\t4\n",
        "2\t2\r\na\t1 2\r\n. . .\t3 4\t\r\n",
        "a      1   2\n. . .  3   4\n",
    ],
)
def test_text_as_other_tools_write_it(write, content):
    assert fastvec.load(write("v", content)) == Vectors(["a", ". . ."], [[1, 2], [3, 4]])


@pytest.mark.parametrize("word", ["web 2.0", "route 66", "<html>", "<!DOCTYPE", "<?xml", "PAR1", "3.5", "a\tb"])
@pytest.mark.parametrize("layout", ["{} 3 4\na 1 2\nb 1 2\n", "a 1 2\n{} 3 4\n", "2 2\n{} 3 4\na 1 2\n"])
@pytest.mark.filterwarnings("error")
def test_words_that_look_like_something_else(write, word, layout):
    assert fastvec.load(write("v", layout.format(word)))[word].tolist() == [3, 4]


def test_a_tab_settles_where_a_word_ends(write):
    assert fastvec.load(write("v", "pi 3.14159\t1\t2\nversion 0.9\t3\t4\n")).words == ("pi 3.14159", "version 0.9")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-8-sig"])
def test_encodings(write, encoding):
    path = write("v", "2 1\nmés 1\nmás 2\n".encode(encoding))
    assert fastvec.load(path, encoding=encoding) == Vectors(["més", "más"], [[1], [2]])
    if encoding != "utf-8-sig":
        with pytest.raises(ValueError, match="encoding="):
            fastvec.load(path)
    with pytest.raises(ValueError, match="encoding must be"):
        fastvec.load(path, encoding="latin-99")


def test_stanfords_uncounted_row_duplicates_and_cut_characters(write):
    assert fastvec.load(write("v", "1 2\na 1 2\n<unk> 3 4\n")).words == ("a", "<unk>")
    with pytest.warns(UserWarning, match="1 duplicate"):
        assert fastvec.load(write("v", "a 1 2\nb 3 4\na 5 6\n")) == Vectors(["a", "b"], [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="v, line 2.*encoding=.*errors="):
        fastvec.load(write("v", b"a 1 2\ncaf\xc3 3 4\n"))
    assert fastvec.load(write("v", b"caf\xc3 3 4\n"), errors="ignore").words == ("caf",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a vector file"),
        (b"just some prose\n", "not a vector file"),
        (b"1 1000000000\n", "not a vector file"),
        (b"1000000000 2\na 1 2\n", "header says 1,000,000,000"),
        (b"1 2\na 1 2\nb 3 4\n", "header says 1"),
        (b"2 2\na 1 2\nb 3\n", "line 3.*1 numbers where 2"),
        (b"2 2\na 0.1 0.2 0.3\nb 0.3 0.4 0.5\n", "line 2.*3 numbers where 2"),
        (b"2 2\na 1 2 3\nb 3 4 5\n", "line 2.*3 numbers where 2"),
        (b"a\t1\t2\nb\t3\t4\t5\n", "line 2.*3 numbers where 2"),
        (b"a 1 2\nb 0.3 0.4 0.5\n", "line 2.*3 numbers where 2.*put a tab"),
        (b"a\tNA\t2\nb\t3\t4\nc\t5\t6\n", "line 1.*finite"),
        (b"a,1,2\nb,3,\nc,5,6\n", "line 2.*2 cells where 3"),
        (b"word,x,y\na,1,2\nb,NA,4\nc,5,6\n", "line 3.*'NA' stands where a number"),
        (b"word,count,x,y\na,9,1,2\nb,7,3,4\n", "column 'count'"),
        ("new york,1,2\ncafé,3,4\n".encode("latin-1"), "line 2.*encoding="),
        (b"SQLite format 3\0" + bytes(99), "SQLite"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5"),
        (b'{"a": [0.1, 0.2, 0.3], "b": [0.4, 0.5, 0.6]}', "JSON"),
        (b'{"word": "a", "vector": [1, 2, 3]}\n{"word": "b", "vector": [4, 5, 6]}\n', "JSON"),
        (gzip.compress(b"a 1 2\n", mtime=0), "end its name in .gz"),
        (b"a 1 2\nb 3\n", "line 2.*1 numbers where 2"),
        (b"1 2\na 0,1 0,2\n", "line 2.*decimal point"),
        (b"0.1\t0.2\n-0.3\t0.4\n", "no words"),
        (b"a 1 2\rb 3 4\rc 5 6\r\n", "line 1.*line feed"),
        (b"2 2\na 0.1 0.2\nb 1e-05 0.5 0.6\n", "line 3.*3 numbers where 2"),
        (b"2 3\na 0.1 0.2 0.3\nb 0.4 0.5 0.", "line 3.*truncated"),
        (b"a 1 2\nb 3 nan\n", "line 2.*finite"),
        (b"2 2\na " + bytes(8) + b"b " + bytes(5), "breaks off in row 2"),
        (b"<!DOCTYPE html>", "web page"),
        (b"<html><body>Error 404\n", "web page"),
        (b"a " + np.float32([0.1, 0.2]).tobytes(), "without its header"),
        (b"\xba\x16\x4f\x2f", "fastText model"),
        (pickle.dumps([]), "pickle"),
    ],
)
def test_bad_files_name_the_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        fastvec.load(write("v", content))


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.txt.gz", "v.parquet"])
@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_a_truncated_file_is_never_a_shorter_result(write, tmp_path, name):
    awkward(3).save(tmp_path / name)
    whole = (tmp_path / name).read_bytes()
    for size in (*range(0, len(whole) - 2, 23), len(whole) - 2):
        with pytest.raises(ValueError, match="cut-"):
            fastvec.load(write(f"cut-{name}", whole[:size]))


def test_a_zip_of_several_files_lists_them(tmp_path):
    with zipfile.ZipFile(tmp_path / "v.zip", "w") as archive:
        archive.writestr("50d.txt", "a 1 2\n")
        archive.writestr("100d.txt", "a 1 2 3\n")
    with pytest.raises(ValueError, match="100d.txt.*50d.txt"):
        fastvec.load(tmp_path / "v.zip")


def test_projector(tmp_path):
    Vectors(["a b", "c"], [[1, 2.5], [3, 4]]).save(tmp_path / "v.tsv")
    assert (tmp_path / "v.tsv").read_text() == "1\t2.5\n3\t4\n"
    assert (tmp_path / "v.metadata.tsv").read_text() == "a b\nc\n"
    with pytest.raises(ValueError, match="no words"):
        fastvec.load(tmp_path / "v.tsv")


@pytest.mark.parametrize(
    ("format", "word"), [("word2vec", "a b"), ("glove", "a\n"), ("word2vec-binary", ""), ("projector", "a\tb")]
)
def test_a_word_that_a_format_cannot_hold_is_refused(write, format, word):
    path = write("v", "old")
    with pytest.raises(ValueError, match="cannot hold"):
        Vectors([word], [[1]]).save(path, format)
    assert path.read_text() == "old"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["a 1 2\nb 3 4", "2 2\na 1 2\nb 3 4", "word,x,y\na,1,2\nb,3,4"])
def test_the_last_line_needs_no_line_feed(write, text):
    assert fastvec.load(write("v", text)) == Vectors(["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize("name", ["v.txt.zst", "v.bin.zst"])
@pytest.mark.parametrize("limit", [None, 1])
@pytest.mark.slow
def test_a_flipped_bit_in_a_zst_never_gives_other_vectors(write, tmp_path, name, limit):
    Vectors(list("abcd"), np.random.default_rng(0).normal(size=(4, 3))).save(tmp_path / name)
    whole, expected, harmless = (tmp_path / name).read_bytes(), fastvec.load(tmp_path / name, limit=limit), 0
    for bit in range(8 * len(whole)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        with suppress(ValueError):
            assert fastvec.load(write(name, damaged), limit=limit) == expected
            harmless += 1
    assert harmless < 16  # A few bits, such as those of the window's size, have no bearing on the content.


TABLE_WORDS = ["the", "NA", "new york", "a,b", 'say "hi"', "null", "7", "é", ";"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dim", [1, 2, 3, 12])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": "\t"},
        {"sep": " "},
        {"sep": ";", "decimal": ","},
        {"header": False},
        {"header": False, "sep": "\t"},
        {"header": False, "sep": " "},
        {"index_label": "word"},
        {"index_label": "word", "sep": "\t"},
        {"index_label": False},
        {"quoting": csv.QUOTE_ALL, "lineterminator": "\r\n"},
        {"quoting": csv.QUOTE_NONNUMERIC, "sep": "\t", "encoding": "utf-8-sig"},
    ],
    ids=str,
)
def test_tables_as_pandas_writes_them(tmp_path, options, dim):
    vectors = Vectors(TABLE_WORDS, np.random.default_rng(0).normal(size=(len(TABLE_WORDS), dim)))
    pd.DataFrame(vectors.matrix, index=TABLE_WORDS).to_csv(tmp_path / "v.tsv", **options)
    assert fastvec.load(tmp_path / "v.tsv") == vectors
    assert fastvec.load(tmp_path / "v.tsv", limit=2).words == ("the", "NA")


@pytest.mark.parametrize(
    "text",
    [
        '"V1" "V2"\n"a" 1 2.5\n"b c" 3 4\n',  # R's write.table.
        '"a" 1 2.5\n"b c" 3 4\n',
        '"","V1","V2"\n"a",1,2.5\n"b c",3,4\n',  # R's write.csv.
        '"";"V1";"V2"\n"a";1;2,5\n"b c";3;4\n',  # R's write.csv2.
        '"word" "X1" "X2"\n"1" "a" 1 2.5\n"2" "b c" 3 4\n',
        "V1\tV2\na\t1\t2.5\nb c\t3\t4\n",
        ",word,0,1\n0,a,1,2.5\n1,b c,3,4\n",
        "x,y,token\n1,2.5,a\n3,4,b c\n",
    ],
)
def test_tables_with_names_and_row_numbers(write, text):
    assert fastvec.load(write("v.csv", text)) == Vectors(["a", "b c"], [[1, 2.5], [3, 4]])


def test_archives_of_other_libraries_are_named(tmp_path):
    np.savez(tmp_path / "v.npz", words=["a"], vectors=[[1.0]])
    with pytest.raises(ValueError, match=r"NumPy \.npz"):
        fastvec.load(tmp_path / "v.npz")


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (["archive/data.pkl", "archive/data/0"], "PyTorch"),
        (["metadata.json", "config.json", "model.weights.h5"], "Keras"),
        (["[Content_Types].xml", "xl/workbook.xml"], "spreadsheet"),
        (["v.txt"], "end its name in .zip"),
    ],
)
def test_a_zip_under_another_name_is_known_by_its_members(tmp_path, members, message):
    with zipfile.ZipFile(tmp_path / "v", "w") as archive:
        for member in members:
            archive.writestr(member, "a 1 2\n")
    with pytest.raises(ValueError, match=message):
        fastvec.load(tmp_path / "v")


def test_rs_compressed_files_are_named(write):
    with pytest.raises(ValueError, match="R's own data file"):
        fastvec.load(write("v.rds", gzip.compress(b"X\n\0\0\0\3")))


@pytest.mark.slow
def test_reading_stops_at_the_first_rows_that_the_header_does_not_count(write):
    path = write("v.bin.gz", gzip.compress(b"2 2\n" + (b"w " + bytes(8)) * 3_000_000, 1))
    tracemalloc.start()
    with pytest.raises(ValueError, match="header says 2 rows"):
        fastvec.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15 * files.BLOCK_BYTES  # The words alone would take several times as much.


@pytest.mark.parametrize("header", ["word,,0,1", "word,0.0,1.0,2.0"])
def test_an_odd_header_loses_no_dimension_and_adds_no_word(write, header):
    vectors = fastvec.load(write("a.csv", f"{header}\ncat,0.5,1.5,2.5\ndog,3.5,4.5,5.5\n"))
    assert (vectors.words, vectors.dim) == (("cat", "dog"), 3)
