"""Readings that are chosen from the text: each is logged once, stored, and applied to later text."""

import logging
import textwrap

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import Corpus
from fastvec.cli import main
from fastvec.text.markup import without_markup

from ..optional import from_polars

pytestmark = pytest.mark.filterwarnings("error")

_random = np.random.default_rng(0)
SENTENCES = [" ".join(_random.choice(["a", "the", "empire", "fell"], n)) for n in _random.integers(3, 30, 300)]
PARAGRAPHS = [SENTENCES[k : k + 5] for k in range(0, 300, 5)]
WRAPPED = "\n\n".join(textwrap.fill(". ".join(each)) for each in PARAGRAPHS)
CHINESE = ["我们今天一起去公园散步。天气非常好。", "他们明天不去学校上课。"]


def documents(source, **options):
    return list(Corpus.build(source, **options))


def test_hard_wrapped_prose_is_read_by_paragraphs(write, tmp_path, caplog, capsys):
    write("books/a.txt", WRAPPED), write("books/b.txt", WRAPPED)
    with caplog.at_level(logging.INFO, "fastvec"):
        corpus = Corpus.build(tmp_path / "books", tmp_path / "corpus.parquet")
    assert list(corpus) == [" ".join(each).split() for each in PARAGRAPHS] * 2
    assert sum("as paragraphs" in message for message in caplog.messages) == 1
    main(["info", str(corpus.path)])
    assert "paragraphs, since its lines break" in capsys.readouterr().out
    assert len(Corpus.build(tmp_path / "books", split="line")) == 2 * len([*filter(None, WRAPPED.split("\n"))])


@pytest.mark.parametrize(
    "text",
    [
        "\n\n".join(map("\n".join, PARAGRAPHS)),
        "\n\n".join("\n".join(line.capitalize() + "." for line in each) for each in PARAGRAPHS),
        "the empire fell and the goths came to rome at last\n" * 300,
        ("sku1001 sku1002 sku1003 sku1004 sku1005 sku1006\n" * 5 + "\n") * 60,
    ],
    ids=["sentences", "punctuated", "no blank lines", "records"],
)
def test_lines_that_are_documents_stay_so(write, text):
    assert len(Corpus.build(write("a.txt", text))) == 300


def records(start, items, count):
    return "".join(f"{start}{' '.join(_random.choice(items, 10))}\n" for _ in range(count))


WORDS, NODES = ["the", "boat", "was", "slow", "under", "bridges"], list(map(str, range(1000)))


@pytest.mark.parametrize(
    "text",
    [
        "Chat export\n\n" + records("[10:00] alice: ", WORDS, 200),
        "\n".join(records("alice: well. ", WORDS, 9) + "bob: bye\n" for _ in range(9)),
        "# walks\n\n" + records("", NODES, 200),
        "\n".join(records("", NODES, 9) + "7 8\n" for _ in range(9)),
        "\n".join(records("", WORDS, 9) + "boat\n" for _ in range(9)),
        "".join("Monday\n\n" + records("", ["sku1", "sku2"], 9) + "\n" for _ in range(9)),
        "Reviews\n\n" + records("good. ", WORDS, 50) + "fine\n",
        "Words\n\n" + "\n".join(WORDS * 50),
        "\n\n".join(["\n".join(NODES[:9])] * 9),
    ],
    ids=["chat", "chat by day", "walks", "dead ends", "baskets", "titled baskets", "reviews", "words", "numbers"],
)
def test_blank_lines_do_not_merge_records(write, text):
    assert documents(write("a.txt", text)) == documents(write("a.txt", text), split="line")


@pytest.mark.parametrize(
    ("words", "space", "stop"),
    [
        ("он шёл по реке", " ", "."),
        ("我们 去 公园 散步", "", "。"),
        ("나는 오늘 공원에 갔다", " ", "."),
        ("a the fell", " ", ""),
    ],
)
def test_wrapped_prose_in_any_script(write, words, space, stop):
    sentences = [space.join(_random.choice(words.split(), 13)) + stop for _ in range(200)]
    text = "\n\n".join(textwrap.fill(space.join(sentences[k : k + 9 + k % 7])) for k in range(0, 200, 20))
    assert len(Corpus.build(write("a.txt", text))) == 10


def test_a_bare_token_a_line(write):
    text = "\n\n".join("\n".join(sentence.split()) for sentence in SENTENCES)
    assert documents(write("a.txt", text)) == [sentence.split() for sentence in SENTENCES]


@pytest.mark.parametrize(
    "texts",
    [
        CHINESE,
        ["วันนี้อากาศดีมากเราจึงไปเดินเล่นที่สวนสาธารณะ"],
        ["私は毎朝公園を散歩しています。"],
        ["コンピューターのプログラムをダウンロードしてインストールする。"],
        ["你好吗", "谢谢你"],
        ["วันนี้อากาศดีมาก เราจึงไปเดินเล่น ที่ สวน"],
    ],
)
def test_unspaced_text_is_read_by_characters(texts):
    assert documents(texts) == documents(texts, tokenizer="characters") != documents(texts, tokenizer="words")


@pytest.mark.parametrize(
    "texts",
    [
        ["我们 今天 一起 去 公园 散步 。 中华人民共和国 的 天气 非常 好 。"],
        ["中华人民共和国 国务院 新闻办公室 发布 白皮书"],
        ["ありがとう ござい ます 。 わたし は がくせい です 。"],
        ["蒙牛纯牛奶 康师傅方便面 可口可乐"],
        ["蒙牛纯牛奶,康师傅方便面"],
        ["วันนี้ อากาศ ดี มาก เรา จึง ไป เดินเล่น"],
        ["The sign over the door of the old house read 天下为公, which means that the world belongs to all."],
    ],
)
def test_segmented_text_keeps_its_words(texts):
    assert documents(texts) == documents(texts, tokenizer="words")


def test_later_text_is_read_as_the_corpus_was(tmp_path):
    fastvec.train(CHINESE * 9, dim=4, min_count=1).save(tmp_path / "model.parquet")
    model = fastvec.load(tmp_path / "model.parquet")
    np.testing.assert_allclose(model.embed(["天气"])[0], (model["天"] + model["气"]) / 2, atol=1e-6)
    assert "新" in fastvec.train(["新 天气"] * 9, init=model, min_count=1)
    assert "天气" not in fastvec.train(["新 天气"] * 9, init=model, min_count=1)


@pytest.mark.parametrize(
    "rows",
    [
        [["the cat sat on the mat"], ["the dog ran off"]] * 200,
        [["1", "where is my new card today"]] * 3,
        [["It was late that night.", "We all went home again."], ["Nobody saw us on the road."]],
    ],
)
def test_sentences_in_place_of_tokens_are_refused(rows):
    with pytest.raises(ValueError, match="look like whole texts; pass the texts as a flat list"):
        Corpus.build(rows)
    assert documents(rows, source_format="text") == rows


@pytest.mark.parametrize(
    "baskets",
    [
        [["green tea", "oat milk"], ["jam"], ["rye bread", "salted butter", "green tea"]],
        [["WHITE HANGING HEART T-LIGHT HOLDER", "SET OF 3 CAKE TINS PANTRY DESIGN"], ["JUMBO BAG RED RETROSPOT"]],
        [["green tea"], ["oat milk"], ["rye bread"]],
        [["Organic Whole Milk One Gallon", "Eggs"], ["extra virgin olive oil 500ml", "Jam"]],
        [["The Lord of the Rings", "Gone with the Wind"], ["It's a Wonderful Life", "The Lord of the Rings"]],
    ],
)
def test_items_may_have_long_names(baskets):
    assert documents(baskets * 200) == baskets * 200


def test_markup_left_in_cells_and_lines(write):
    text, expected = "salt &amp; pepper<br />next", [["salt", "pepper", "next"]]
    table = write("a.csv", f"text\n{text}\n")
    for source in ([text], *from_polars(lambda pl: pl.Series([text])), table, write("a.txt", text)):
        assert documents(source, column="text" if source is table else None) == expected
    assert documents(table, column="text", source_format="text") == [["salt", "amp", "pepper", "br", "next"]]
    model = fastvec.train([text, "amp br"] * 9, dim=4, min_count=1)
    np.testing.assert_array_equal(model.embed([text]), model.embed(expected))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<p class="a">caf&eacute; <b>b</b>old&#33;</p><script>x < 1</script>', "café bold!"),
        ("<ruby>漢<rt>かん</rt></ruby>字 <a href=x>link", "漢字 link"),
        ("salt&lt;br /&gt;&amp;amp; pepper", "salt & pepper"),
        ("<code>&lt;div&gt;</code>", "<div>"),
        ("if a<b and c=d or e>f then", "if a<b and c=d or e>f then"),
        *((text, text) for text in ["a <b and c> d", "List<String>", "<unk>", "?x=1&copy=2", "R&D; AT&T", "1 < 2 > 0"]),
    ],
)
def test_only_what_is_surely_markup_goes(text, expected):
    assert without_markup(text).strip() == expected


@pytest.mark.parametrize("as_cell", [list, tuple, np.array])
@pytest.mark.parametrize("baskets", [[["Green tea", "SKU-12"], ["it's", 'a "b"']], [[7, 12], [3, 7]]])
def test_lists_as_pandas_writes_them(tmp_path, baskets, as_cell):
    frame = pd.DataFrame({"n": [1, 2], "items": list(map(as_cell, baskets))})
    frame.to_csv(tmp_path / "a.csv")
    assert documents(tmp_path / "a.csv", column="items") == baskets
    assert documents(pd.read_csv(tmp_path / "a.csv")["items"]) == baskets


def test_character_references_left_in_lines(write):
    assert documents(write("a.txt", "salt &amp; pepper\nnext\n")) == [["salt", "pepper"], ["next"]]


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_baskets_that_pandas_grouped_and_saved(write, kind, caplog):
    frame = pd.DataFrame({"order": [1, 1, 2, 2], "item": pd.Series(["Green tea", "SKU-12", "Jam", None], dtype=kind)})
    path = write("a.csv", frame.groupby("order")["item"].unique().to_csv())
    with caplog.at_level(logging.INFO, "fastvec"):
        assert documents(path, column="item") == [["Green tea", "SKU-12"], ["Jam"]]
    assert "missing items" in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["[1234567890123456789, 7]"], [[1234567890123456789, 7]]),
        (["[12.0, 13.0, nan]", "[12. 14.]"], [[12, 13], [12, 14]]),
        (['c("Green tea", "SKU-12")', "Oat milk"], [["Green tea", "SKU-12"], ["Oat milk"]]),
        (["[2020-01-02]", "(555-1234)"], [["2020", "01", "02"], ["555", "1234"]]),
        (["[Green tea, SKU-12]"], [["green", "tea", "sku", "12"]]),
    ],
)
def test_other_ways_to_write_a_list(cells, expected):
    assert documents(cells) == expected


def test_unquoted_lists_are_read_on_request():
    assert documents(["[Green tea, SKU-12]", "[]"], source_format="lists") == [["Green tea", "SKU-12"]]


def test_a_shortened_list_is_refused(write):
    with pytest.raises(ValueError, match="not a whole list"):
        Corpus.build(["[1 2 3]"] * 9 + ["[1 2 ... 8 9]"])


@pytest.mark.parametrize(
    ("walks", "expected"),
    [
        ([[0, 1, 2, -1, -1], [2, 1, 0, 1, 2]], [[0, 1, 2], [2, 1, 0, 1, 2]]),
        (np.array([[-100, -100, 2], [-100, 1, 0]]), [[2], [1, 0]]),
        ([["a", "b", "<pad>"], ["b", "a", "b"]], [["a", "b"], ["b", "a", "b"]]),
        ([["a", "-1"], ["b", "c"], ["c", "d"]], None),
        ([["7", "-1"], ["7", "8"]], [["7"], ["7", "8"]]),
        ([[3, -1, 2], [1, -1, -1]], None),
        ([[3, 2, -7], [-5, 1, -7]], None),
        ([[3, 2, 0], [1, 0, 0]], None),
    ],
)
def test_padding_is_dropped_and_real_keys_are_not(walks, expected, caplog):
    with caplog.at_level(logging.INFO, "fastvec"):
        assert documents(walks) == (expected or walks)
    assert ("padded" in caplog.text) == bool(expected)
    assert documents(walks, source_format="text") == np.array(walks).tolist()
