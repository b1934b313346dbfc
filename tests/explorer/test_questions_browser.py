"""In a real browser: typed text is read as the tokeniser reads it, and is never taken for another question."""

import numpy as np
import pytest

import fastvec
from fastvec import Corpus, Tokenizer, Vectors
from fastvec.corpus.vocabulary import Vocabulary
from fastvec.explorer.lexicon import tokenizer_options
from fastvec.text.recipe import Recipe

pytestmark = pytest.mark.slow

TEXT = """top-up anglo-saxon İstanbul שָׁלוֹם за́мок ﬁsh rome and carthage war vs peace king man woman roman empire prince
princess c 5 like warlike in kings the"""


def vectors_of(corpus):
    return Vectors(corpus._vocabulary, np.random.default_rng(0).normal(size=(len(corpus.words), 8)).astype(np.float32))


@pytest.fixture(scope="module")
def vectors():
    return vectors_of(Corpus.build([TEXT], tokenizer=Tokenizer(strip_marks=True, stop_words=["the"])))


@pytest.fixture(scope="module")
def page(vectors, tmp_path_factory):
    return fastvec.explore(vectors, tmp_path_factory.mktemp("questions") / "page.html", corpus=[TEXT] * 5)


def headings(reader, texts):
    found = {}
    for text in texts:
        reader.ask(text)
        found[text] = reader.texts("h1")[0].strip()
    return found


def test_the_script_makes_the_librarys_tokens(reader, vectors, write):
    texts = [
        TEXT,
        "Don’t rock'n'roll 'tis_ _x_ a--b a‐b c++ $3.50 1,000 -7 x² ½ l·l 1·2",
        "ΟΔΟΣ soft\xadly ＡＢＣ１ ſ 𝐛old cafe\u0301",
        'مُحَمَّـد می\u200cخواهم צה״ל צה"ל \u200fשלום\u200e हिन्दी 中文abc日本語 ภาษาไทย 한·글',
        "oʼclock 👍🏽 🇫🇷 👨\u200d👩\u200d👧 ❤️ a.b!",
    ]
    options = [
        *({name: False} for name in ("lowercase", "numbers", "normalize")),
        *({name: True} for name in ("punctuation", "hyphens", "strip_marks", "characters")),
        *({"punctuation": "'$+·"}, {"stop_words": ["Rome"]}, {"pattern": r"\S+"}, {}),
        *({"revision": revision, "punctuation": True} for revision in (1, 2)),
    ]
    reader.open(
        write("page.html", fastvec.explore(vectors).html.replace("\nrender();", "render(); window.cut = tokensOf;"))
    )
    for tokenizer in (Tokenizer(**chosen) for chosen in options):
        for text in texts:
            found = reader.tab.evaluate("given => cut(...given)", [text, tokenizer_options(Recipe(tokenizer))])
            assert found == tokenizer(text), tokenizer


def test_words_are_found_as_in_python(reader, page, vectors):
    reader.open(page)
    texts = ["İstanbul", "שָׁלוֹם", "ЗА́МОК", "ﬁsh", "ＲＯＭＥ", "\u200frome", "rome?", "the King"]
    assert headings(reader, texts) == {text: vectors.words[vectors._vocabulary.find(text)] for text in texts}


def test_signs_are_operators_only_where_they_stand_apart(reader, page):
    reader.open(page)
    expected = {
        "top-up": "top + up",
        "Anglo–Saxon": "anglo + saxon",
        "king - top-up": "king − top − up",
        "king -man +woman": "king − man + woman",
        "king−man+woman": "king − man + woman",
        'king -"man"': "king − man",
        "-man": "− man",
        "WAR VS PEACE": "war vs peace",
        "war versus peace": "war vs peace",
        '"vs" + and': "vs + and",
        "rome and carthage": "rome + carthage",
    }
    assert headings(reader, expected) == expected


def test_the_page_says_how_it_read_what_was_typed(reader, page):
    reader.open(page, q="Rome + carthage")
    assert reader.texts("#reading") == []
    reader.ask("c++")
    assert reader.texts("#reading") == ["The page reads “c++” as c. "]
    reader.ask("king-man+woman")
    assert reader.texts("#reading")[0].startswith("The page reads “king-man” as king, man. To subtract")
    reader.click("#reading a")
    assert reader.texts("h1, #reading") == ["king − man + woman"]


def test_another_spelling_or_a_subtraction_is_offered(reader, page):
    reader.open(page)
    for text, heading in {
        "war-like": "warlike",
        "king + War like": "king + warlike",
        "king — man + woman": "king − man + woman",
        "king—man": "king − man",
        "king -- man": "king − man",
        "top-up ― man": "top + up − man",
    }.items():
        reader.ask(text)
        reader.click("#reading a")
        assert reader.texts("h1") == [heading]


def test_each_column_says_how_it_read_the_text(reader, tmp_path):
    plain = Corpus.build(["western empire"] * 9 + ["rome a western b empire"])
    sets = {"plain": vectors_of(plain), "phrases": vectors_of(plain.join_phrases())}
    reader.open(fastvec.explore(sets, tmp_path / "page.html"), view="compare", q="Western Empire")
    assert reader.texts("h1, .reading") == ["Western Empire", "Read as western + empire", "Read as western_empire"]
    reader.ask("Rome")
    assert reader.texts("h1, .reading") == ["rome"]
    sets["phrases"] = sets["phrases"].subset(["western", "empire"])
    reader.open(fastvec.explore(sets, tmp_path / "page.html"), view="compare", q="western empire")
    assert reader.texts(".lists > :nth-child(2) .note") == ["This set does not have the word western_empire."]


@pytest.mark.parametrize("corpus", [None, ["going on abandon"]])
def test_a_word_that_is_left_out_is_not_taken_for_another_in_silence(reader, corpus, tmp_path):
    words = ["abandon", "going", "on", *(f"w{k}" for k in range(20)), "Abandon", "going_on"]
    reader.open(fastvec.explore(Vectors(words, np.eye(25)), tmp_path / "page.html", corpus=corpus, max_words=23))
    for text, reading in {"Abandon": "abandon", "going on": "going, on"}.items():
        reader.ask(text)
        assert reader.texts("#reading") == [f"The page reads “{text}” as {reading}. "]


def test_phrases_are_joined_as_the_library_joins_them(reader, tmp_path):
    passes = ({("auto", "top"): 1, ("top", "up"): 2, ("up", "on"): 2, ("going", "on"): 1}, {("top_up", "card"): 0})
    recipe = Recipe(Tokenizer(), passes)
    words = ["auto", "top", "up", "going", "on", "auto_top", "top_up", "up_on", "top_up_card", "going_on"]
    vectors = Vectors(Vocabulary(Vectors(words, np.eye(10))._vocabulary.array, None, recipe), np.eye(10, dtype="f"))
    reader.open(fastvec.explore(vectors, tmp_path / "page.html", max_words=9))
    texts = ["auto top up", "Auto Top-up card", "top up on", "auto top on"]
    assert headings(reader, texts) == {text: " + ".join(recipe.tokens(text)) for text in texts}
    assert headings(reader, ["going on"]) == {"going on": "No vector for going on"}


def test_a_set_with_no_tokeniser_borrows_that_of_its_corpus(reader, vectors, tmp_path):
    reader.open(fastvec.explore(Vectors(vectors.words, vectors.matrix), tmp_path / "page.html", corpus=["top-up rome"]))
    assert headings(reader, ["rome?", "top-up"]) == {"rome?": "rome", "top-up": "top + up"}


def test_a_stop_word_is_not_called_rare(reader, page):
    reader.open(page, q="The")
    assert "The tokeniser drops this" in reader.texts("#unknown")[0]


def test_a_word_box_neither_completes_nor_cuts_a_hyphenated_word_in_silence(reader, page):
    reader.open(page, q="war vs peace")
    reader.tab.fill("#add-word", "anglo-prince")
    assert "anglo-princess" not in reader.texts("[role=option] bdi")
    reader.press("Enter")
    assert reader.texts("#placed .note") == ["The page reads “anglo-prince” as anglo, prince. "]
    reader.click(".remove")
    assert reader.texts("#placed .note") == []


def test_each_set_reads_with_its_own_tokeniser(reader, vectors, tmp_path):
    sets = {
        "cut": vectors,
        "whole": vectors_of(Corpus.build([TEXT], tokenizer=Tokenizer(hyphens=True))),
        "joined": vectors_of(Corpus.build(["top-up card"] * 9 + ["card a top b up"]).join_phrases()),
        "foreign": Vectors(["top", "up", "card"], np.eye(3)),
    }
    reader.open(fastvec.explore(sets, tmp_path / "page.html"))
    for name, heading in zip(sets, ["top + up", "top-up", "top_up", "top-up has no vector in foreign"], strict=True):
        reader.go(set=name, q="top-up")
        assert reader.texts("h1") == [heading]
    reader.ask("top-card")
    assert reader.texts("h1, #unknown .chip")[:3] == ["No vector for top-card", "top + card", "top - card"]


@pytest.mark.parametrize("view", ["ask", "map", "why"])
def test_a_question_that_means_nothing_gets_a_message(reader, page, view):
    reader.open(page, view=view)
    for texts, message in [
        (["war vs peace vs rome", "king - man vs woman", "- war vs peace"], "An axis has two ends"),
        (["top-up vs king"], "read as several: top, up"),
        (["king - king", "war vs war", "king + man - King - man"], "cancel out"),
        (["king -", "vs peace", "king + - man", "king+-man", "+"], "A word is missing"),
        (["king - (man + woman)", "king - 2 * man", "5*king", "king / 5"], "no brackets or factors"),
    ]:
        for text in texts:
            reader.ask(text)
            assert message in "".join(reader.texts("#unknown")), text


def test_why_explains_the_pair_that_was_typed(reader, page):
    reader.open(page, view="why")
    texts = ["rome and carthage", "Rome AND Carthage", "rome, carthage", "rome & carthage", "rome vs carthage"]
    assert set(headings(reader, texts).values()) == {"rome and carthage"}
    assert headings(reader, ["rome and"]) == {"rome and": "rome and and"}
    reader.ask("rome carthage war")
    assert reader.texts("#unknown .chip") == ["rome and carthage", "rome and war", "carthage and war"]
    reader.click("#unknown .chip >> nth=2")
    reader.ask("top-up", "#second-word")
    assert reader.texts("h1, .complaint:not(:empty)") == ["carthage and war", "That is read as 2 words. Type one."]


def test_a_suggestion_replaces_the_mistake_and_nothing_else(reader, page):
    reader.open(page)
    for text, heading in {
        "roman empier": "roman + empire",
        "princ - man + princess": "prince − man + princess",
        "Anglo-Saxn - man": "anglo + saxon − man",
        "kng vs woman": "king vs woman",
    }.items():
        reader.ask(text)
        reader.click("#unknown .chip")
        assert reader.texts("h1") == [heading]
    reader.ask("king-mn+woman")
    reader.click("#unknown .chip")
    assert reader.tab.input_value("#question") == "king-man + woman"
    reader.tab.fill("#question", "king mn")
    assert reader.texts("[role=option] bdi")[0] == "king man"
    reader.tab.fill("#question", "roman empier")
    assert reader.texts("[role=option] bdi")[0] == "roman empire"
