"""Tables as people have them: several columns, no header, nested keys, and what exports leave in them."""

import json
import logging
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import fastvec
from fastvec.corpus import as_corpus

ROWS = [
    {"id": 11, "title": "Red fox", "body": "It runs, far.", "meta": {"topic": "wild"}},
    {"id": 12, "title": "", "body": "A dog naps.", "meta": {"topic": "tame"}},
    {"id": 13, "title": "Blue jay", "body": "", "meta": {"topic": "wild"}},
]
JOINED = [["red", "fox", "it", "runs", "far"], ["a", "dog", "naps"], ["blue", "jay"]]
BASKETS = [["tea", "milk"], ["tea"], ["jam", "milk", "tea"], ["bun", "jam"]]
ONE_HOT = np.random.default_rng(0).random((40, 9)) < 0.3
COUNTS = ONE_HOT * np.random.default_rng(1).integers(1, 9, ONE_HOT.shape)


def documents(source, **options):
    return list(fastvec.Corpus.build(source, **options))


@pytest.fixture(params=["dicts", "generator", "pandas", "arrow", "jsonl", "json", "parquet", "csv"])
def table(request, tmp_path):
    path = tmp_path / f"rows.{request.param}"
    writers = {
        "jsonl": lambda: path.write_text("".join(json.dumps(row) + "\n" for row in ROWS)),
        "json": lambda: path.write_text(json.dumps(ROWS, indent=1)),
        "parquet": lambda: pq.write_table(pa.Table.from_pylist(ROWS), path),
        "csv": lambda: pd.json_normalize(ROWS).to_csv(path, index=False),
    }
    if request.param in writers:
        writers[request.param]()
        return lambda: path
    makers = {"dicts": list, "generator": iter, "pandas": pd.DataFrame, "arrow": pa.Table.from_pylist}
    return lambda: makers[request.param](ROWS)


def test_several_columns_are_joined(table):
    assert documents(table(), column=["title", "body"]) == JOINED
    assert documents(table(), column=["title", 2]) == JOINED


def test_a_dotted_name_reaches_inside(table):
    assert documents(table(), column="meta.topic") == [["wild"], ["tame"], ["wild"]]
    with pytest.raises(ValueError, match="meta.topik|topik"):
        documents(table(), column="meta.topik")


def test_an_index_answers_with_the_rows_own_ids(table, tmp_path):
    index = fastvec.DocumentIndex.build(table(), column=["title", "body"], id_column="id", dim=4, threads=1)
    index.add(["A dog without an id"])
    index.save(tmp_path / "index.parquet")
    for each in (index, fastvec.load(tmp_path / "index.parquet"), fastvec.load(tmp_path / "index.parquet", mmap=True)):
        (best,) = each.search("jay", topn=1)
        assert (str(best["id"]), best["text"]) == ("13", "Blue jay")
        assert each.search("without", topn=1)[0]["id"] is None


def test_a_concordance_finds_joined_cells_again(write):
    corpus = fastvec.Corpus.build(write("a.csv", "1,Red fox,It runs\n2,Dog,It naps\n"), column=[1, 2])
    assert [(use.line, use.row, use.text) for use in corpus.concordance("naps")] == [(2, 1, "Dog It naps")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("news.csv", '"3","Wall St.","Bears, again"\n"4","Moon","A ""new"" probe"\n'),
        ("news.csv", "3;Wall St.;Bears, again\n4;Moon;A new probe\n"),
        ("news.csv", "sep=;\n3;Wall St.;Bears, again\n4;Moon;A new probe\n"),
        ("news.tsv", "3\tWall St.\tBears, again\n4\tMoon\tA new probe\n"),
        ("news.dat", "3::Wall St.::Bears, again\n4::Moon::A new probe\n"),
        ("news.jsonl", '[3, "Wall St.", "Bears, again"]\n[4, "Moon", "A new probe"]\n'),
    ],
)
def test_positions_mean_that_there_is_no_header(write, name, text):
    assert documents(write(name, text), column=2) == [["bears", "again"], ["a", "new", "probe"]]


def test_digits_from_a_command_line_are_positions_unless_they_are_names(write):
    assert documents(write("a.csv", "1,one\n2,two\n"), column="1") == [["one"], ["two"]]
    assert documents(write("b.csv", "0,1\nx,one\ny,two\n"), column="1") == [["one"], ["two"]]
    assert documents(write("c.csv", "id,2020\n1,one\n2,two\n"), column="2020") == [["one"], ["two"]]


def test_a_missing_header_is_named_with_its_remedy(write):
    with pytest.raises(ValueError, match="position"):
        documents(write("news.csv", "3,Wall St.,Bears\n4,Moon,Probe\n"), column="text")
    with pytest.raises(ValueError, match="if it is a title"):
        documents(write("news.csv", "The news\n3,Wall St.,Bears\n4,Moon,Probe\n"), column=2)


@pytest.mark.parametrize(
    "text",
    [
        'text\nThe fox runs far\n"Well then, the dog naps"\n',
        "text\nThe fox runs far\nWell then, the dog naps\n",
        '"text"\r\n"The fox runs far"\r\n"Well then,\r\nthe dog naps"\r\n',
        "The fox runs far\nWell then, the dog naps\n",
        'text,\nThe fox runs far,\n"Well then, the dog naps",\n',
    ],
)
def test_a_csv_of_one_column_needs_no_name(write, text):
    assert documents(write("a.csv", text)) == [["the", "fox", "runs", "far"], ["well", "then", "the", "dog", "naps"]]


def test_rows_of_items_are_not_taken_for_one_column(write):
    with pytest.raises(ValueError, match="baskets"):
        documents(write("a.csv", "tea\nmilk,jam\nbun,tea,jam\n"))


def test_a_tab_separated_row_ends_with_its_line_though_a_quote_is_open(write):
    path = write("a.tsv", 'id\ttext\n1\t"So it began\n2\tand "ended" there\n3\t"in two\nlines"\n')
    assert documents(path, column="text") == [["so", "it", "began"], ["and", "ended", "there"], ["in", "two", "lines"]]


@pytest.mark.parametrize("ending", ["\r\r\n", "\n\n", "\n \n"])
@pytest.mark.parametrize("lines", [["text,n", "red,1", "blue,2"], ['{"text": "red"}', '{"text": "blue"}']])
def test_blank_lines_are_no_rows(write, model, ending, lines):
    path = write("a.csv" if len(lines) == 3 else "a.jsonl", ending.join([*lines, ""]))
    assert len(model.embed(path, column="text", tokenizer=lambda _: ["1"])) == 2
    assert fastvec.Corpus.build(path, column="text").concordance("blue")[0].row == 1


def test_a_header_that_comes_again_is_skipped_and_counted(write, caplog):
    path = write("a.csv", "\ufefforder,sku\n1,tea\n\ufefforder,sku\n2,jam\n")
    with caplog.at_level(logging.INFO, "fastvec"):
        assert documents(path, group_by="order") == [["tea"], ["jam"]]
    assert "skipped 1 row" in caplog.text


def test_rows_are_grouped_by_several_columns():
    lines = pd.DataFrame({"user": [1, 1, 2, 1], "day": ["a", "b", "a", "a"], "item": ["w", "x", "y", "z"]})
    assert documents(lines, group_by=["user", "day"]) == [["w", "z"], ["x"], ["y"]]


@pytest.mark.parametrize("mark", ["NULL", "\\N", "#N/A", "NA"])
def test_a_missing_key_makes_no_basket(write, mark):
    path = write("a.csv", f'"order","item"\n"a","tea"\n{mark},"jam"\n{mark},"bun"\n"a","NA"\n'.replace(',"NA"', ',"x"'))
    with pytest.warns(UserWarning, match="skipped 2 of 4"):
        assert documents(path, group_by="order") == [["tea", "x"]]


def test_namibia_is_no_missing_value(write):
    assert documents(write("a.csv", "trip,country\n1,NA\n1,ZA\n"), group_by="trip") == [["NA", "ZA"]]


def test_an_item_is_one_with_or_without_a_zero_fraction(write):
    paths = [write("a.csv", "order,item\n1,7\n"), write("b.csv", "order,item\n1.0,8.0\n2.0,7.0\n")]
    assert documents(paths, group_by="order") == [["7", "8"], ["7"]]
    assert documents(["7,8.0", "7.0"], source_format="baskets") == [["7", "8"], ["7"]]


@pytest.mark.parametrize("pad", [float("nan"), None, pd.NA, "NA"], ids=str)
def test_padding_is_dropped_from_baskets(write, pad):
    padded = [basket + [pad] * (3 - len(basket)) for basket in BASKETS]
    assert documents(padded) == documents(np.array(padded, object)) == BASKETS
    text = "".join(",".join(item if isinstance(item, str) else "" for item in row) + "\n" for row in padded)
    assert documents(write("a.csv", text), source_format="baskets") == BASKETS


def test_ids_that_are_padded_with_nan_stay_integers():
    assert documents(np.array([[1, 2, np.nan], [3, np.nan, np.nan]])) == [[1, 2], [3]]


@pytest.mark.parametrize(
    "make",
    [
        lambda path: ONE_HOT,
        lambda path: ONE_HOT.astype(int),
        lambda path: ONE_HOT.astype(float).tolist(),
        lambda path: COUNTS,
        lambda path: COUNTS.T @ COUNTS + 1,
        lambda path: COUNTS / 7,
        lambda path: pd.DataFrame(ONE_HOT).add_prefix("item"),
        lambda path: scipy.sparse.csr_matrix(COUNTS),
        lambda path: scipy.sparse.coo_array(COUNTS),
        lambda path: scipy.io.mmwrite(path / "a.mtx", scipy.sparse.coo_array(COUNTS)) or path / "a.mtx",
        lambda path: np.savetxt(path / "a.txt", COUNTS) or path / "a.txt",
        lambda path: pd.DataFrame(ONE_HOT * 1).add_prefix("item").to_csv(path / "a.csv") or path / "a.csv",
    ],
)
def test_a_matrix_is_refused_with_what_to_pass(tmp_path, make):
    with pytest.raises(ValueError, match="matrix.*group_by"):
        documents(make(tmp_path))


def test_walks_are_no_matrix():
    walks = np.random.default_rng(0).integers(0, 6, (50, 50))
    padded = np.where(np.arange(50) < np.arange(1, 51)[:, None] // 4 + 1, walks + 1, 0)
    assert (documents(walks), documents(padded)) == (walks.tolist(), padded.tolist())
    assert documents(ONE_HOT * 1, source_format="text") == (ONE_HOT * 1).tolist()


def test_ids_are_matched_by_their_spelling(write):
    rows = [(order, 100 + (order + k) % 7) for order in range(60) for k in range(3)]
    path = write("a.csv", "order,item\n" + "".join(f"{order},{item}\n" for order, item in rows))
    frame = pd.DataFrame(rows, columns=["order", "item"])
    for source, asked, own in [(path, 101, "101"), (frame, "101", 101)]:
        model = fastvec.train(source, group_by="order", dim=4, epochs=1, threads=1)
        assert model.predict([asked, 999], skip_unknown=True) == model.predict([own]) != []
        assert model.most_similar(asked) == model.most_similar(own)
        np.testing.assert_array_equal(model.embed([[asked], [own]])[0], model[own])
        np.testing.assert_array_equal(model.embed(path, group_by="order"), model.embed(frame, group_by="order"))


def test_ids_that_lost_their_last_digits_are_refused(write):
    floats = pd.DataFrame({"order": [2.0**53 + 2, np.nan], "item": ["a", "b"]})
    for source in (floats, write("a.csv", "order,item\n5.01234E+12,a\n5.01234E+12,b\n")):
        with pytest.raises(ValueError, match="lost its last digits"):
            documents(source, group_by="order")


def test_uuids_and_long_numbers_are_items(write):
    a, b = uuid.UUID(int=1), uuid.UUID(int=2)
    assert documents([[a, b], [a]]) == [[str(a), str(b)], [str(a)]]
    assert documents(pd.DataFrame({"order": [a, b, a], "item": [b, b, a]}), group_by="order") == [
        [str(b), str(a)],
        [str(b)],
    ]
    path = write("a.jsonl", f'{{"order": 1, "item": {2**64}}}\n{{"order": 1, "item": {2**64 + 1}}}\n')
    assert documents(path, group_by="order") == [[str(2**64), str(2**64 + 1)]]
    assert documents(np.array([[2**63 + 1, 2]], np.uint64)) == [[str(2**63 + 1), "2"]]
    model = fastvec.train([[a, b]] * 9, dim=2, epochs=1)
    assert model.most_similar(a)[0][0] == str(b)


def test_a_text_whose_tokens_hardly_repeat_is_refused(write):
    random = np.random.default_rng(0)
    lines = [f">seq{k} Homo sapiens protein\n{''.join(random.choice(list('ACGT'), 70))}\n" for k in range(300)]
    path = write("genes.fasta", "".join(lines))
    with pytest.raises(ValueError, match="keeps only 3 of 603 words"):
        fastvec.train(path)
    assert len(fastvec.train(path, min_count=5, dim=2, epochs=1)) == 3


def test_options_that_restate_the_defaults_for_baskets_change_nothing():
    corpus = fastvec.Corpus.build([",".join(basket) for basket in BASKETS] * 9, source_format="baskets")
    usual = fastvec.train(corpus, epochs=1).settings
    assert fastvec.train(corpus, epochs=1, window=50, side="both", positions=False).settings == usual
    assert fastvec.train(corpus, epochs=1, positions=True).settings.method == "cbow"


def test_passages_are_whole(write):
    texts = ["Wrap it in <div>a box</div> &amp; go", "plain words"]
    path = write("a.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in texts))
    for source, options in [(texts, {}), (fastvec.Corpus.build(path, column="text"), {})]:
        assert fastvec.DocumentIndex.build(source, dim=2, **options).search("box")[0]["text"] == texts[0]


@pytest.mark.parametrize("vectors", [[[1.0, 2], [3, 4]], [{"type": 1, "values": [1.0, 2]}, {"values": [3.0, 4]}]])
def test_a_parquet_table_of_words_and_vectors_is_loaded(tmp_path, vectors):
    pq.write_table(pa.table({"word": ["a", "b"], "vector": vectors}), tmp_path / "part.parquet")
    assert fastvec.load(tmp_path / "part.parquet") == fastvec.Vectors(["a", "b"], [[1, 2], [3, 4]])
    assert fastvec.load(tmp_path / "part.parquet", limit=1).words == ("a",)


@pytest.mark.parametrize("vectors", [[[1.0], [3, 4]], [[1.0, None], [3, 4]], [None, [3.0, 4]], ["x", "y"]])
def test_a_parquet_table_with_faulty_vectors_is_refused(tmp_path, vectors):
    pq.write_table(pa.table({"word": ["a", "b"], "vector": vectors}), tmp_path / "part.parquet")
    with pytest.raises(ValueError, match="finite numbers|lists of floats"):
        fastvec.load(tmp_path / "part.parquet")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.html", "<legend>a</legend><label>b</label><label>c</label>", "a b c"),
        ("a.html", "<p>a<iframe src=x><p>no frames</p></iframe>b", "a b"),
        ("a.html", "<div>a <div hidden><div>x</div>y</div> b</div><i style='display: none'>z</i>", "a b"),
        ("a.html", "<ul><li hidden>x<li>a<li hidden>y</ul>b <input hidden>c", "a b c"),
        ("a.xml", '<!DOCTYPE d [\n<!ENTITY co "A B">\n<!ENTITY x "&co; c">\n]><d>&co; or &x;</d>', "a b or a b c"),
        ("a.xml", "<hits><_source>a</_source><_id>b</_id></hits>", "a b"),
        ("a.ass", "[Events]\nFormat: Layer, Start, End, Style, Text\nDialogue: 0,0:1,0:2,S,a, b, c\n", "a b c"),
        ("a.conllu", "# a long licence\n" * 900 + "1\ta\t_\tDET\n2\tb\t_\tNOUN\n", "a b"),
        ("a.txt", "# a long licence\n" * 900 + "1\ta\t_\tDET\n2\tb\t_\tNOUN\n", "a b"),
    ],
    ids=range(9),
)
def test_marked_up_files_give_the_words_that_a_reader_sees(write, name, text, words):
    assert [word for document in documents(write(name, text)) for word in document] == words.split()


def test_entities_that_grow_without_bound_are_refused(write):
    entities = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(9))
    with pytest.raises(ValueError, match="entities that grow"):
        documents(write("a.xml", f'<!DOCTYPE d [<!ENTITY e0 "ha">{entities}]><d>&e9;</d>'))


def test_a_corpus_of_the_last_revision_keeps_its_rules(write):
    path = write("a.csv", "order,item\n1,7.0\n\norder,item\nNULL,tea\n")
    assert list(as_corpus(path, None, 2, group_by="order")) == [["7.0"], ["item"], ["tea"]]
    (use,) = as_corpus(path, None, 2, column="item").concordance("tea")
    assert (use.row, use.text) == (3, "tea")


def test_a_header_that_is_plainly_one_is_not_learned(write):
    assert documents(write("a.csv", "text,label\none,a\ntwo,b\n"), column=0) == [["one"], ["two"]]
    assert documents(write("b.csv", "t,a\none,1\ntwo,0\nsix,1\n"), column="0") == [["one"], ["two"], ["six"]]


@pytest.mark.parametrize("above", ["\n", " \n\n", ",\n", "\nsep=,\n\n"])
@pytest.mark.parametrize("column", [0, "0", "text"])
def test_blank_rows_above_a_header_change_nothing(write, above, column):
    path = write("a.csv", f"{above}text,label\none,a\ntwo,b\n")
    assert documents(path, column=column) == [["one"], ["two"]]
    assert fastvec.Corpus.build(path, column=column).concordance("two")[0].line == above.count("\n") + 3


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("text\none\ntwo\n", None),
        ('"n","text"\n"1",5,"one"\n"2",6,"two"\n', "text"),  # R's, with row names.
        ('"n","text"\n1,"one"\n2,NA\n3,"two"\n', "text"),
    ],
)
def test_blank_lines_above_a_table_hide_no_sign_of_its_dialect(write, table, column):
    assert documents(write("a.csv", f"\n \n{table}"), column=column) == [["one"], ["two"]]


def test_an_empty_first_row_of_a_table_without_a_header_gets_its_answer(write, model):
    assert len(model.embed(write("a.csv", "\n,\n1,a\n2,b\n"), column=0, tokenizer=lambda _: ["1"])) == 3


def test_a_list_of_edges_may_begin_with_0_and_1(write):
    assert documents(write("a.csv", "0,1\n0,3\n2,1\n"), column="1", group_by="0") == [["1", "3"], ["1"]]


def test_pandas_own_tab_separated_cells_may_hold_anything(tmp_path):
    texts = ["first line\nsecond\tline", 'a "b"', "last"]
    pd.DataFrame({"label": list("abc"), "text": texts}).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    assert documents(tmp_path / "a.tsv", column="text") == list(map(fastvec.Tokenizer(), texts))


@pytest.mark.parametrize("column", [None, "review text, product name"])
def test_two_columns_are_not_taken_for_one(write, column):
    with pytest.raises(ValueError, match="its columns are 'review text', 'product name'"):
        documents(write("a.csv", "review text, product name\nthis was a great buy, red kettle deluxe\n"), column=column)


def test_exact_ids_in_scientific_notation_are_spelled_out(write):
    path = write("a.csv", "order,item\n1e+05,1.2345678E7\n100000,1.001E+03\n")
    assert documents(path, group_by="order") == [["12345678", "1001"]]
    with pytest.raises(ValueError, match="lost its last digits"):
        documents(write("b.csv", "order,item\n1.23456789012345677E18,a\n"), group_by="order")


@pytest.mark.parametrize("spell", [int, str, "{}.0".format])
def test_a_model_goes_on_with_ids_of_another_spelling(write, spell):
    first = fastvec.train([[spell(k), spell(k + 1)] for k in range(4)] * 5, dim=2, epochs=1)
    path = write("a.csv", "order,item\n" + "".join(f"{k // 2},{k % 5}\n" for k in range(40)))
    for source, options in [(path, {"group_by": "order"}), ([[1, 2]] * 9, {})]:
        assert set(fastvec.train(source, init=first, epochs=1, **options).words) == set(first.words)
    assert len(first.neighbour_table([3.0], topn=1, skip_unknown=True)) == 1


def test_an_id_stays_as_it_was_written(write):
    index = fastvec.DocumentIndex.build(
        write("a.csv", "id,text\n1.0,a b\n1,a c\n,a d\n"), column="text", id_column="id", dim=2
    )
    assert [index.search(word)[0]["id"] for word in "bcd"] == ["1.0", "1", None]
