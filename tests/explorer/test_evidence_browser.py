"""In a real browser: the counts and passages on show are those of the chosen set."""

import itertools

import numpy as np
import pytest

import fastvec
from fastvec import Corpus
from fastvec.corpus.frequencies import keep_probabilities
from fastvec.vectors.model import extras_of

pytestmark = pytest.mark.slow

SHARED = ["rome", "war", "peace", "army", "city", "king"]
OWN = {"early": ["consul", "legion"], "late": ["caliph", "sultan"]}


@pytest.fixture(scope="module")
def texts():
    random = np.random.default_rng(0)
    return {name: [" ".join(row) for row in random.choice(SHARED + own, (60, 12))] for name, own in OWN.items()}


@pytest.fixture(scope="module")
def models(texts):
    windows = {"early": 2, "late": 4}
    return {name: fastvec.train(text, dim=4, epochs=1, window=windows[name]) for name, text in texts.items()}


@pytest.fixture(scope="module")
def periods(models, texts, tmp_path_factory):
    return fastvec.explore(models, tmp_path_factory.mktemp("periods") / "page.html", corpus=texts)


def test_each_period_shows_its_own_evidence(reader, periods, models, texts):
    reader.open(periods)
    for name, other in itertools.permutations(OWN):
        for view, tokens in {"ask": ".passages .word", "learn": ".token .word", "why": ".passages .word"}.items():
            reader.go(view=view, set=name, q="rome and war", values="counts", word=SHARED)
            shown = set(reader.texts(tokens))
            assert (shown & set(OWN[other]), shown >= set(OWN[name]), reader.texts(".origin")) == (set(), True, [])
        counts = fastvec.cooccurrence(texts[name], models[name].settings.window)
        assert reader.numbers(".heat tbody td") == [counts[a, b] for a in SHARED for b in SHARED]


def test_pooled_evidence_is_labelled(reader, models, texts, tmp_path):
    sets = models | {"bare": fastvec.Vectors(models["late"].words, models["late"].matrix)}
    reader.open(fastvec.explore(sets, tmp_path / "page.html", corpus=texts["early"] + texts["late"]))
    for view in ("ask", "why", "learn"):
        reader.go(view=view, q="rome")
        assert reader.texts(".origin") != []
    reader.go(view="compare", q="rome")
    assert ["pooled" in text for text in reader.texts(".uses")] == [False, False, True]


def test_text_that_is_not_the_sets_own_is_labelled(reader, models, texts, tmp_path, write):
    early, late = models["early"], write("late.txt", "\n".join(texts["late"]))
    for sets, corpus, label, where in [
        (early, late, "Other text. ", "in training"),
        (fastvec.Vectors(early.words, early.matrix), late, "Perhaps other text. ", "in the page's corpus"),
        (models, {"early": late, "late": str(late)}, "Pooled. ", "in training"),
    ]:
        reader.open(fastvec.explore(sets, tmp_path / "page.html", corpus=corpus), q="rome")
        assert reader.texts(".origin") == [label]
        assert f"times {where}" in reader.texts(".heading")[0]


def test_a_word_that_the_text_has_cut_otherwise_is_not_called_unused(reader, tmp_path):
    recut, plain = [",", "n't", "top_up", "Card"], [f"w{k}" for k in range(60)]
    words = ["card", "unused", *recut, *plain]
    vectors = fastvec.Vectors(words, np.random.default_rng(0).normal(size=(len(words), 4)))
    reader.open(fastvec.explore(vectors, tmp_path / "page.html", corpus=["Card, don't top up", " ".join(plain)] * 5))
    for word in recut:
        reader.go(q=word, more=1)
        assert ["was cut otherwise" in text for text in reader.texts(".heading, #passages")] == [True, True]
        assert "NaN" not in reader.tab.inner_html("#view")
        reader.go(view="why", q=word, **{"with": "card"})
        assert reader.texts("#shared .note") == [f"{word} has no counts, since the text was cut otherwise."]
    reader.go(q="unused")
    assert "Used 0 times" in reader.texts(".heading")[0]


def test_a_second_word_that_the_page_chose_goes_when_the_view_does(reader, periods, models):
    word = next(word for word in SHARED if len({model.most_similar(word)[0][0] for model in models.values()}) == 2)
    reader.open(periods, view="why", q=word, set="late")
    for link in ("nav >> text=Ask", "#navigation >> text=early", "nav >> text=Why close?"):
        reader.click(link)
    assert reader.texts("h1") == [f"{word} and {models['early'].most_similar(word)[0][0]}"]


def test_compare_shows_counts_on_a_phone(reader, periods):
    reader.use_phone()
    reader.open(periods, view="compare", q="rome")
    assert reader.tab.locator(".lists td.number:visible").count() == len(reader.words(".lists")) > 0
    assert reader.tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_chances_are_left_out_if_a_limit_may_have_cut_the_counts(reader, tmp_path):
    text = ["a a a b b c"] * 5
    fastvec.train(text, dim=2, epochs=1).save(tmp_path / "model.parquet")
    for limit, chances in {None: 6, 2: 0}.items():
        model = fastvec.load(tmp_path / "model.parquet", limit=limit)
        reader.open(fastvec.explore(model, tmp_path / "page.html", corpus=text[:3]), view="learn")
        assert len(reader.texts("a.token small")) == chances
        assert ("are left out" in reader.texts("#document")[0]) == (not chances)
    assert reader.texts(".dropped small") == ["no vector"]


def test_a_word_too_rare_to_count_changes_no_other_count(reader, tmp_path):
    text, words = ["a b"] * 20 + ["a rare b"] * 4, ["a", "b", "rare"]
    path = fastvec.explore(fastvec.train([words] * 5, dim=2, epochs=1, window=1), tmp_path / "page.html", corpus=text)
    reader.open(path, view="why", q="a and rare", values="counts", word=words)
    assert fastvec.cooccurrence(text, 1)["a", "b"] == 24
    assert reader.texts(".heat tbody td") == ["0", "24", "–", "24", "0", "–", "–", "–", "–"]
    assert reader.texts("#shared .note") == ["rare is too rare in the corpus for its contexts to be counted."]


def test_compare_gives_each_periods_counts_and_marks_what_the_other_lacks(reader, periods, texts):
    reader.open(periods, view="compare", q="rome")
    assert "Used" not in reader.texts(".heading")[0]
    for place, (name, other) in enumerate(itertools.permutations(OWN), 1):
        column, corpus = f".lists > :nth-child({place})", Corpus.build(texts[name])
        assert reader.texts(f"{column} .uses") == [f"Used {corpus.count('rome')} times"]
        assert reader.numbers(f"{column} td.number") == [corpus.count(word) for word in reader.words(column)]
        assert sorted(reader.texts(f"{column} td:has(.absent)")) == [
            f"{word}no vector in {other}" for word in OWN[name]
        ]
    assert reader.texts("td .lone") == []


def test_another_period_keeps_the_pair_or_says_which_word_it_lacks(reader, periods, models):
    for address in ({"q": "rome", "with": "consul"}, {"q": "rome and consul"}):
        reader.open(periods, view="why", **address)
        reader.click("#navigation >> text=late")
        assert reader.texts("h1, #unknown .chip") == ["consul has no vector in late", "early"]


def test_another_period_replaces_only_a_second_word_that_the_page_chose_and_it_lacks(reader, tmp_path):
    sets = {
        "early": fastvec.Vectors(["rome", "consul", "war", "army"], [[1, 0], [1, 0.1], [0, 1], [0.1, 1]]),
        "late": fastvec.Vectors(["rome", "sultan", "war", "army"], [[1, 0], [0.1, 1], [0, 1], [1, 0.1]]),
    }
    path = fastvec.explore(sets, tmp_path / "page.html", corpus=["rome consul sultan war army"] * 5)
    for word, retyped, pair in [
        ("rome", None, "rome and army"),
        ("war", None, "war and army"),
        ("rome", "war", "war and sultan"),
    ]:
        reader.open(path, view="why", q=word)
        if retyped:
            reader.ask(retyped, "#first-word")
        reader.click("#navigation >> text=late")
        assert reader.texts("h1") == [pair]


def test_the_first_word_is_one_that_every_period_has(reader, tmp_path):
    words = ["the", "of", "war", "consulship"]
    sets = {"early": fastvec.Vectors(words, np.eye(4)), "late": fastvec.Vectors(words[:3], np.eye(3))}
    reader.open(fastvec.explore(sets, tmp_path / "page.html"), set="late")
    assert reader.texts("h1") == ["war"]


def test_a_model_and_its_own_token_lists_make_a_page(reader, tmp_path):
    """The rare tokens, which the model lacks, are what the default tokeniser would make its words of."""
    words = [f"w{k}" for k in range(50)]
    corpus = Corpus.build([[words[k % 50], words[k % 7], f"{words[k % 50]}-{words[k // 50]}"] for k in range(2000)])
    model = fastvec.train(corpus, dim=4, epochs=1, min_count=5)
    for vectors in (model, fastvec.Vectors(model.words, model.matrix)):
        reader.open(fastvec.explore(vectors, tmp_path / "page.html", corpus=corpus), q="w9")
        assert reader.texts(".passages .marked") == ["w9"] * 3


def test_a_file_is_split_as_each_models_own_text_was(reader, write, tmp_path):
    path = write("book.txt", "rome war army city\npeace king war rome\n\n" * 40)
    for split in ("line", "paragraph", "file"):
        fastvec.train(path, dim=2, epochs=1, window=2, split=split).save(tmp_path / f"{split}.parquet")
    sets = {split: tmp_path / f"{split}.parquet" for split in ("line", "paragraph", "file")}
    reader.open(fastvec.explore(sets, tmp_path / "page.html", corpus=path))
    for split in sets:
        reader.go(view="why", set=split, q="rome", values="counts", word=SHARED)
        counts = fastvec.cooccurrence(path, 2, split=split)
        assert reader.numbers(".heat tbody td") == [counts[a, b] for a in SHARED for b in SHARED]
    for source in (path.read_text().splitlines(), Corpus.build(path)):
        fastvec.explore(sets, corpus=source)


def test_a_continued_model_shows_the_chances_of_its_latest_run(reader, tmp_path):
    first = fastvec.train(["a a a a a b b c old"] * 50, dim=2, epochs=1)
    text = ["c c c c b a new"] * 20
    fastvec.train(text, init=first, epochs=1, subsample=0.01).save(tmp_path / "model.parquet")
    latest = Corpus.build(text)
    chances = dict(zip(latest.words, keep_probabilities(latest.counts, 0.01), strict=True))
    reader.open(fastvec.explore(tmp_path / "model.parquet", tmp_path / "page.html", corpus=text), view="learn")
    assert reader.numbers("a.token small") == pytest.approx([100 * chances[word] for word in text[0].split()], abs=1)
    assert "old" not in reader.words("#noise")
    reader.open(fastvec.explore(tmp_path / "model.parquet", tmp_path / "page.html", corpus=["old a b"]), view="learn")
    assert reader.texts("a.token small")[0] == "–"
    fastvec.explore(fastvec.load(tmp_path / "model.parquet", limit=2), corpus=text)


def test_chances_are_left_out_if_the_counts_are_sums_over_runs(reader, tmp_path):
    first = fastvec.train(["a a a b b c d"] * 5, dim=2, epochs=1)
    text = ["c c c c b a"] * 20
    model = fastvec.train(text, init=first, epochs=1)
    extras_of(model).clear()  # As in a file that has no record of its latest run.
    reader.open(fastvec.explore(model, tmp_path / "page.html", corpus=text), view="learn")
    assert reader.texts("a.token small") == []
    assert "may have been continued" in reader.texts("#document")[0]


def test_a_model_loaded_with_a_limit_shows_the_chances_of_its_training(reader, model, corpus, tmp_path):
    model.save(tmp_path / "model.parquet")
    path = fastvec.explore(fastvec.load(tmp_path / "model.parquet", limit=20), tmp_path / "page.html", corpus=corpus)
    reader.open(path, view="learn")
    rows = [model.index(token) for token in reader.texts("a.token .word")]
    keep = keep_probabilities(model.counts, model.settings.subsample)
    assert reader.numbers("a.token small") == pytest.approx(100 * keep[rows], abs=1)
    assert max(rows) >= 20 > max(model.index(token) for token in reader.texts(".token[href] .word"))
    assert "NaN" not in reader.tab.inner_html("#view")
