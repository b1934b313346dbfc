"""The files that corpora come in, and the ordinary files that must not be taken for them."""

import gzip
import json
import zipfile

import pandas as pd
import pytest

from fastvec import Corpus
from fastvec.corpus import as_corpus
from fastvec.text import files, guessing

from .test_sources import zipped

TWO = [["тихий", "дон"], ["still", "water"]]
ARTICLES = [{"id": "7", "url": "x", "title": "t", "text": text} for text in ("Тихий Дон", "Still water")]
JSON_LINES = "".join(json.dumps(article) + "\n" for article in ARTICLES)
CONLLU = (
    "# sent_id = 1\n# text = Тихий Дон\n"
    "1\tТихий\tтихий\tADJ\t_\t_\t2\tamod\t_\t_\n2\tДон\tДон\tPROPN\t_\t_\t0\troot\t_\t_\n"
    "\n1-2\tStillwater\t_\t_\t_\t_\t_\t_\t_\t_\n1\tStill\tstill\tADJ\t_\t_\t2\tamod\t_\t_\n"
    "1.1\tis\tbe\tAUX\t_\t_\t_\t_\t_\t_\n2\twater\twater\tNOUN\t_\t_\t0\troot\t_\t_\n\n"
)
SUBRIP = "1\n00:00:01,000 --> 00:00:02,500\n<i>Тихий</i>\nДон\n\n2\n00:00:03,000 --> 00:00:04,000\n{\\an8}Still water\n"
FILES = {
    "jsonl": JSON_LINES,
    "json": json.dumps(ARTICLES, indent=1),
    "json strings": json.dumps(["Тихий Дон", "Still water"]),
    "jsonl strings": '"\\u0422ихий Дон"\n"Still water"\n',
    "xml wiki": '<doc id="7" url="x">\nТихий &amp; Дон.\n</doc>\n<doc id="8" url="y">\nStill water\n</doc>\n',
    "xml tei": '<?xml version="1.0"?>\n<TEI><!-- no --><p n="1">Ти<hi>хий</hi><lb/>Дон</p><p>Still water</p></TEI>',
    "xml feed": "<rss><item><![CDATA[<b>Тихий</b> Дон]]></item><item>Still&lt;br /&gt;water</item></rss>",
    "xml names": "<корпус><текст>Тихий Дон</текст><текст>Still water</текст></корпус>",
    "html": "<!DOCTYPE html><title>No</title><p>Тихий Дон<p>Still <b>water</b>",
    "conllu": CONLLU,
    "conll tagged": "-DOCSTART- -X- O\n\nТихий JJ B-LOC\nДон NNP I-LOC\n\nStill JJ O\nwater NN O\n. . O\n",
    "conllu tight": CONLLU.replace(" = ", "="),
    "conll cited": "#\thttp://a.b\t[2009]\n1\tТихий\tB-LOC\n2\tДон\tI-LOC\n\n1\tStill\tO\n2\twater\tO\n",
    "conll hashtag": "# newdoc\nТихий B-LOC\n#Дон B-LOC\n\nStill O\nwater O\n",
    "conll ontonotes": "#begin document (a/b); part 0\na/b 0 0 Тихий JJ *\na/b 0 1 Дон NNP *\n\n"
    "a/b 0 0 Still JJ *\na/b 0 1 water NN *\n\n#end document\n",
    "conll treetagger": "Тихий\tA\tтихий\nДон\tN\tдон\n.\tSENT\t.\nStill\tA\tstill\nwater\tN\twater\n",
    "vrt": '<text id="1">\n<s>\nТихий\tJJ\n<g/>\nДон\tNN\n</s>\n<s>\nStill\tJJ\nwater\tNN\n</s>\n</text>\n',
    "xml turns": "<TEI><teiHeader><p>No</p></teiHeader><u>Тихий Дон</u><u><q>Still</q><a>water</a></u></TEI>",
    "xml dump": "<mediawiki><page><title>Тихий Дон</title><id>7</id><text>Still water</text></page></mediawiki>",
    "ass drawn": "; no\n[Script Info]\n[Events]\nDialogue: 0,0,0,A,,0,0,0,,{\\p1}m 0 0 l 9 9{\\p0}Тихий{no} Дон\n"
    "Dialogue: 0,0,0,A,,0,0,0,,Still water\n",
    "vtt rolling": "WEBVTT\n\n00:01.000 --> 00:02.000\n \nТихий<00:01.500><c> Дон</c>\n\n00:02.000 --> 00:02.010\n"
    "Тихий Дон\n \n\n00:02.010 --> 00:04.000\nТихий Дон\nStill<00:03.000><c> water</c>\n",
    "srt": SUBRIP,
    "vtt": "WEBVTT\n\nNOTE no\nnor this\n\nintro\n00:01.000 --> 00:02.000 align:start\n<v A>Тихий Дон\n\n"
    "00:03.000 --> 00:04.000\nStill&nbsp;<00:03.500>water\n",
    "ass": "[Script Info]\nTitle: no\n\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,Main,,0,0,0,,{\\i1}Тихий,\\NДон\n"
    "Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,Still water\n",
}
BOOK = (
    "The Project Gutenberg EBook of Rome\n\nThis eBook is for the use of anyone.\n\n"
    "*** START OF THIS PROJECT GUTENBERG EBOOK ROME ***\n\nProduced by volunteers\n\n"
    "First words\n\nLast words\n\nEnd of the Project Gutenberg EBook of Rome\n\n"
    "*** END OF THIS PROJECT GUTENBERG EBOOK ROME ***\n\nThe full Project Gutenberg licence.\n"
)


def documents(source, **options):
    return list(Corpus.build(source, **options))


@pytest.mark.parametrize("block", [files.BLOCK_BYTES, 11])
@pytest.mark.parametrize("kind", FILES)
@pytest.mark.slow
def test_a_format_is_read_by_its_ending_its_start_or_its_name(write, block_sizes, kind, block):
    block_sizes(file_bytes=block)
    ending, text = kind.split()[0], FILES[kind]
    assert documents(write(f"a.{ending}", text)) == TWO
    assert documents(write("wiki_00", text)) == TWO
    assert documents(write("a.txt.gz", gzip.compress(("\ufeff" + text).replace("\n", "\r\n").encode()))) == TWO
    assert documents(write("a.csv", text.rstrip()), source_format=ending) == TWO
    with write("open", text).open(encoding="utf-8") as stream:
        assert documents(stream) == TWO


@pytest.mark.parametrize("kind", FILES)
def test_text_takes_a_file_as_it_stands(write, kind):
    path, lines = write(f"a.{kind.split()[0]}", FILES[kind]), FILES[kind].split("\n")
    assert documents(path, source_format="text", tokenizer="whitespace") == [*filter(None, map(str.split, lines))]


@pytest.mark.parametrize(("kind", "line"), [("conllu", 9), ("srt", 8), ("xml wiki", 5), ("jsonl", 2), ("json", 8)])
def test_passages_cite_true_lines(write, kind, line):
    (use,) = Corpus.build(write("a", FILES[kind])).concordance("water")
    assert (use.line, use.text.lower().split()) == (line, ["still", "water"])


@pytest.mark.parametrize("name", ["wiki_00", "a.csv", "a.json", "a.txt"])
def test_json_lines_under_any_name_have_columns(write, name):
    assert documents(write(name, JSON_LINES), column="title") == [["t"], ["t"]]


def test_objects_with_several_texts_need_a_column(write):
    with pytest.raises(ValueError, match="pass column=; its columns are 'question', 'answer'"):
        Corpus.build(write("a.txt", '{"question": "a", "answer": "b"}\n' * 2))


def test_a_format_that_does_not_exist_or_apply():
    with pytest.raises(ValueError, match="must be one of 'parquet'"):
        Corpus.build(["a"], source_format="yaml")
    with pytest.raises(ValueError, match="is a format of files"):
        Corpus.build(["a"], source_format="xml")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "<unk> said the <unk>\nthe <unk> rose\n"),
        ("a.txt", "<s> one two </s>\n<s> three </s>\n"),
        ("a.txt", '"Stop," he said.\n"No."\n'),
        ("a.txt", '"Stop"\n"Go on"\n'),
        ("a.txt", "[1] Smith, page 4\n[2] Jones\n"),
        ("a.txt", "[1]\nThe first note\n[2]\nThe second\n"),
        ("a.txt", "{a, b} is a set\n{c} is another\n"),
        ("a.txt", "1\tgreen tea\tmilk\n2\tjam\tbread\n3\ttea\tjam\n"),
        ("a.txt", "1 the first line\n2 the second line\n\n1 and again\n"),
        ("a.txt", "12 17 4\n1 2 3\n\n2 9 4\n"),
        ("a.txt", "1\nAt 10:30 we left\n\n2\nAt 11:00 --> home\n"),
        ("a.txt", "green tea,oat milk\njam\nrye bread,butter\n"),
        ("a.txt", "Use <br> for a break, and &amp; for the sign.\nif a < b && c > d then\n"),
        ("a.txt", "Project Gutenberg began in 1971.\n*** START OF THE STORY ***\nOnce.\n"),
        ("a.txt", 'def page():\n    return "a<br/>b" + x\n\nprint("c<br/>d");\n'),
        ("a.txt", "9:00 --> 10:00 breakfast\n10:00 --> 11:00 plans\n"),
        ("a.txt", "[2020-01-02]\n(555-1234)\n"),
        ("a.txt", "7\tSENT\tmonday\n8\tREAD\tfriday\n"),
        pytest.param("a.log", "<alice> hi\n<bob> great </sarcasm>\n" * 40_000, id="chat"),
        ("a.py", '{"a": 1}\n{"b": 2}\n'),
        ("a.php", "<div>a<br/>b</div>\n"),
    ],
)
@pytest.mark.slow
def test_prose_code_and_baskets_stay_as_they_are(write, name, text):
    path = write(name, text)
    assert documents(path) == documents(path, source_format="text")


@pytest.mark.parametrize(
    "text",
    [
        BOOK,
        BOOK.replace("THIS", "THE").replace("End of the Project Gutenberg EBook of Rome", ""),
        BOOK.replace("*** ", "***").replace("the Project Gutenberg EBook of", "Project Gutenberg's"),
        BOOK.replace("ROME ***\n\nProduced", "\nROME ***\nProduced"),
    ],
)
def test_a_book_without_its_notices(write, text):
    corpus = Corpus.build(write("a.txt", text))
    assert list(corpus) == [["first", "words"], ["last", "words"]]
    assert [(use.line, use.text) for use in corpus.concordance("words")] == [(9, "First words"), (11, "Last words")]


def test_books_joined_in_a_file_and_books_as_pages(write):
    assert documents(write("a.txt", BOOK * 2)) == [["first", "words"], ["last", "words"]] * 2
    page = "<html><body>" + "".join(f"<p>{part}</p>\n" for part in BOOK.split("\n\n"))
    assert documents(write("a.html", page)) == [["first", "words"], ["last", "words"]]
    assert Corpus.build(write("a.txt", BOOK), source_format="text").count("gutenberg") == 5


@pytest.mark.parametrize("block", [files.BLOCK_BYTES, 11])
@pytest.mark.parametrize("lines", [20, 5000])
def test_other_text_beside_a_book_is_never_dropped(write, block_sizes, lines, block):
    block_sizes(file_bytes=block if lines < 100 else 4096)
    other = "and some other pretext\n" * lines
    corpus = Corpus.build(write("a.txt", "A short poem\n" + BOOK + other + BOOK + other))
    assert [corpus.count(word) for word in ("poem", "pretext", "words", "gutenberg")] == [1, 2 * lines, 4, 0]
    assert corpus.concordance("last")[1].line == 1 + BOOK.count("\n") + lines + 11


@pytest.mark.parametrize(
    "mark",
    [
        "*END*THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*Ver.04.29.93*END*",
        "*END THE SMALL PRINT! FOR PUBLIC DOMAIN ETEXTS*\nVer.04.29.93*END*",
        "*SMALL PRINT! Ver.04.29.93 FOR COPYRIGHT PROTECTED ETEXTS*END*",
    ],
)
def test_small_print_before_or_after_a_book(write, mark):
    title, body = "The Project Gutenberg Etext of Rome\n", "Rome fell.\n" * 50
    end, small_print = "End of Project Gutenberg Etext\n", f"***START**THE SMALL PRINT!**\nlegal terms\n{mark}\n"
    for parts in ([small_print, body, end], [body, end, small_print], [body, small_print]):
        assert documents(write("a.txt", title + "".join(parts))) == [["rome", "fell"]] * 50


def test_a_book_in_a_cell():
    for source in ([BOOK], pd.Series([BOOK])):
        assert documents(source) == [["first", "words", "last", "words"]]


@pytest.mark.parametrize("name", ["a.html", "a.xml"])
def test_ruby_readings_are_left_out(write, name):
    page = "<p><ruby>漢<rp>(</rp><rt>かん</rt><rp>)</rp>字<rt>じ</ruby> end</p>"
    assert documents(write(name, page), tokenizer="words") == [["漢字", "end"]]


@pytest.mark.parametrize(
    ("name", "start", "codec", "word"),
    [
        ("a.html", '<meta charset="gb2312">', "gbk", "朱镕基"),
        ("a.html", '<meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1">', "cp1252", "cœur"),
        ("a.html", '<meta charset="shift_jis">', "cp932", "髙橋"),
        ("a.html", '<meta charset="utf-16">', "utf-8", "café"),
        ("a.html", "", "utf-16", "café"),
        ("a.xml", '<?xml version="1.0" encoding="windows-1251"?>', "cp1251", "дон"),
    ],
)
def test_a_page_is_decoded_as_browsers_decode_it(write, name, start, codec, word):
    assert documents(write(name, f"{start}<p>{word}</p>".encode(codec)), tokenizer="words") == [[word]]


def test_xml_under_another_name_declares_its_encoding(write):
    content = '<?xml version="1.0" encoding="ISO-8859-1"?><tmx><seg>café</seg></tmx>'
    assert documents(write("a.tmx", content.encode("latin-1"))) == [["café"]]


@pytest.mark.parametrize("sign", ["<b then", "<!-- then", '<b then="', "<![CDATA[ then", "<?then"])
def test_a_bare_sign_in_an_article_hides_nothing(write, sign):
    text = f'<doc id="1" url="x">\nIf a{sign}\nmore\n</doc>\n<doc id="2" url="y">\n<a href="z">next</a> -->\n</doc>\n'
    first, second = documents(write("wiki_00", text))
    assert (first[-2:], second) == (["then", "more"], ["next"])


def test_a_line_break_inside_a_word(write):
    corpus = Corpus.build(write("a.xml", '<TEI><p>com\n<lb break="no"/>merce\nfell</p></TEI>'))
    assert (list(corpus), corpus.concordance("fell")[0].line) == ([["commerce", "fell"]], 3)


def test_earlier_corpora_keep_their_ruby_readings(write):
    path = write("a.html", "<ruby>漢<rt>かん</rt></ruby>")
    assert list(as_corpus(path, None, 1, tokenizer="words")) == [["漢かん"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'n,text\n1,"say \\"hi\\", \\"bye\\""\n'),
        ("a.csv", 'path,text\n"C:\\","say ""hi"", ""bye"""\n'),
        ("a.tsv", '"text"\t"n"\n"1"\t"say \\"hi\\", \\"bye\\""\t3\n'),
        ("a.txt", '"n" "text"\n"1" 3 "say \\"hi\\", \\"bye\\""\n'),
    ],
)
def test_tables_as_spark_and_r_write_them(write, name, text):
    assert documents(write(name, text), column="text", tokenizer="whitespace") == [["say", '"hi",', '"bye"']]


def test_baskets_that_begin_with_single_items(write):
    found = documents(write("a", "green tea\n" * 400 + "green tea,jam\n"), source_format="baskets")
    assert found[-2:] == [["green tea"], ["green tea", "jam"]]


def test_a_basket_a_row(write):
    path = write("a.csv", 'green tea,oat milk\njam\nrye bread, "butter, salted",,\n')
    for options in ({}, {"column": "item"}):
        with pytest.raises(ValueError, match="source_format='baskets'"):
            Corpus.build(path, **options)
    expected = [["green tea", "oat milk"], ["jam"], ["rye bread", "butter, salted"]]
    assert documents(path, source_format="baskets") == expected
    assert documents(write("b", "a b;c\nd\n"), source_format="baskets") == [["a b", "c"], ["d"]]
    assert documents(write("c", "A-1 B-2\nC-3\n"), source_format="baskets") == [["A-1", "B-2"], ["C-3"]]


@pytest.mark.parametrize("side", ["_committed_1", "_SUCCESS", "README.md", "LICENSE", "dataset_info.json"])
@pytest.mark.parametrize("column", ["text", None])
def test_a_data_set_is_its_tables(write, tmp_path, side, column):
    write(f"set/{side}", '{"added": ["part-0"]}')
    for k, text in enumerate(["one", "two"]):
        pd.DataFrame({"text": [text]}).to_parquet(tmp_path / "set" / f"part-{k}.parquet")
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for path in (tmp_path / "set").iterdir():
            archive.write(path, path.name)
    for source in (tmp_path / "set", tmp_path / "set.zip"):
        assert documents(source, column=column) == [["one"], ["two"]]


@pytest.mark.parametrize("name", ["a.log", "b.md", "c.py", "possums.txt", "state.json", "_draft.json"])
def test_data_beside_a_table_is_kept(write, tmp_path, name):
    write("set/city.json", '["one"]'), write(f"set/{name}", '["two"]')
    assert sorted(documents(tmp_path / "set")) == [["one"], ["two"]]


def test_tables_of_one_kind_are_all_data(write, tmp_path):
    write("set/city.json", '{"a": "one"}'), write("set/state.json", '{"a": "two"}'), write("set/run.log", "no")
    assert documents(tmp_path / "set", column="a") == [["one"], ["two"]]


def test_a_folder_of_prose_keeps_every_file(write, tmp_path):
    write("notes/README.md", "one"), write("notes/_draft.txt", "two"), write("notes/c.txt", "three")
    assert documents(tmp_path / "notes") == [["one"], ["two"], ["three"]]


def test_rows_past_the_limits_are_refused_before_they_are_parsed(write, block_sizes, monkeypatch):
    monkeypatch.setattr(guessing, "MAX_COLUMNS", 50)
    with pytest.raises(ValueError, match="no header of up to 50 columns"):
        Corpus.build(write("a.csv", "," * 60 + "text\n"), column="text")
    monkeypatch.setattr(files, "MAX_ROW_VALUES", 100)
    block_sizes(file_bytes=64)
    for name, text in [("a.csv", "," * 200), ("a.jsonl", "[" + "[]," * 200), ("a.json", "[\n" + "[],\n" * 200)]:
        with pytest.raises(ValueError, match="over 100 values"):
            Corpus.build(write(name, text), column="text")


def test_archives_nest_only_so_deep(write):
    content = zipped("a.txt", "deep")
    for _ in range(files.MAX_WRAPPERS - 1):
        content = zipped("a.zip", content)
    assert documents(write("a.zip", content)) == [["deep"]]
    with pytest.raises(ValueError, match="over 8 archives deep"):
        Corpus.build(write("b.zip", zipped("a.zip", content)))


def test_a_damaged_line_among_numbered_words_is_named(write):
    with pytest.raises(ValueError, match="'stray' among numbered words"):
        Corpus.build(write("a.conllu", CONLLU + "stray\n"))
