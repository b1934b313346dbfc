"""The explorer page in a real browser, against the library's own answers."""

import itertools
import re

import numpy as np
import pytest

import fastvec
from fastvec import Vectors, evaluate
from fastvec.corpus.frequencies import keep_probabilities

pytestmark = pytest.mark.slow

AWKWARD = [
    *("</script>", "<!--<script>", "<img src=x onerror=alert(1)>", '"quoted"', "it's", "back\\slash", "&amp;", "$data"),
    *(
        "__proto__",
        "constructor",
        "שלום",
        "مرحبا",
        "中文",
        "👍🏽",
        "a+b",
        "well-known",
        "-",
        "vs",
        "new york",
        "#q=1&%",
    ),
    *("Rome", "rome", "long" * 40),
]
VIEWS = ["ask", "map", "compare", "why", "learn"]
NOTEBOOK = "<!doctype html><meta charset=utf-8><link rel=icon href=data:,><h1>Notebook</h1>"


@pytest.fixture(scope="module")
def labelled(corpus):
    documents = list(itertools.islice(corpus, 600))
    return evaluate.Labelled(documents, [f"<b>{k % 3}" for k in range(len(documents))])


@pytest.fixture(scope="module")
def other(model):
    """Shorter vectors, which lack the model's second word."""
    return Vectors(model.words[:1] + model.words[2:], np.delete(model.matrix, 1, axis=0)[:, :12])


@pytest.fixture(scope="module")
def full(model, other, corpus, labelled, tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "page.html"
    return fastvec.explore({"first": model, "<i>other": other}, path, corpus=corpus, labelled=labelled)


def words_of(answers):
    return [word for word, _ in answers]


def agreement(found, answers):
    return len(set(found) & set(words_of(answers)))


def test_neighbours_sums_and_axes_agree_with_the_library(reader, full, model):
    a, b, c = model.words[20:23]
    for metric, ours in (("cosine", "cosine"), ("distance", "euclidean")):
        reader.open(full, metric=metric)
        for text, *terms in [(a.upper(), a), (c, c), (f"{a} - {b} + {c}", [a, c], [b]), (f"{a}+{b}", [a, b])]:
            reader.ask(text)
            answers = model.most_similar(*terms, metric=ours)
            assert agreement(reader.words("#neighbours"), answers) >= 9
            assert reader.numbers("#neighbours .meter") == pytest.approx([score for _, score in answers], abs=0.02)
            counts = [model.counts[model.index(word)] for word in reader.words("#neighbours")]
            assert reader.numbers("#neighbours td:nth-child(4)") == counts
    reader.ask(f"{a} vs {b}")
    ranked = evaluate.rank_along(model, a, b)
    assert min(agreement(reader.words("#end-0"), ranked[:10]), agreement(reader.words("#end-1"), ranked[-10:])) >= 9
    reader.ask(c, "#add-word")
    placed = dict(zip(reader.words("#placed"), reader.numbers("#placed td.number"), strict=True))
    assert placed[c] == pytest.approx(dict(ranked)[c], abs=0.02)


def test_links_back_and_a_copied_address_restore_the_view(reader, full):
    reader.open(full)
    first, neighbour = reader.texts("#view"), reader.words("#neighbours")[0]
    reader.click("#neighbours .word")
    assert reader.texts("h1") == [neighbour]
    reader.back()
    assert reader.texts("#view") == first

    for link in ("nav >> text=Map", "text=PCA", ".legend a", "[title='Zoom in']"):
        reader.click(link)
    reader.tab.wait_for_url("**at=*")
    seen = reader.texts("h1, [aria-current]"), reader.labels()
    reader.tab.reload()
    reader.tab.wait_for_selector(".labels a")
    assert (reader.texts("h1, [aria-current]"), reader.labels()) == seen


def test_a_keyboard_is_enough(reader, full, model):
    reader.open(full, view="map")
    keys, word = reader.tab.keyboard, model.words[30]
    keys.type("/" + word[:-1])
    offers = reader.texts("[role=option] bdi")
    assert word in offers
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter", "Tab", "Tab", "Enter"):
        reader.press(key)
    assert (reader.texts("h1"), reader.texts("nav [aria-current]:focus")) == (offers[:1], ["Ask"])
    before = reader.labels()[offers[0]]
    reader.tab.focus(".surface")
    reader.press("ArrowLeft")
    assert reader.labels()[offers[0]][0] == pytest.approx(before[0] + 60, abs=1)


def test_the_map_pans_and_zooms_and_its_labels_never_overlap(reader, full, model, labelled):
    word, mouse = model.words[40], reader.tab.mouse
    reader.open(full, view="map", q=word)
    score = evaluate.purity(model, *labelled)
    assert reader.numbers(".scores .meter") == [round(100 * score.purity), round(100 * score.chance)]
    assert reader.texts(".heading .tag") == [score.word_labels[word]]
    for layout in ("clusters", "pca", "near"):
        reader.go(view="map", q=word, layout=layout)
        assert set(reader.texts(".labels .near")) <= set(reader.words("#neighbours"))
        views = [reader.labels()]
        left, top, *_ = views[0][word]
        mouse.move(left + 4, top + 8)  # A drag that starts on a word must not follow its link.
        mouse.down()
        mouse.move(left + 14, top + 13, steps=2)
        mouse.up()
        reader.settle()
        views.append(reader.labels())
        assert views[1][word][1] == pytest.approx(top + 5, abs=1)
        mouse.wheel(0, -400)
        reader.tab.wait_for_url("**_2.72")
        views.append(reader.labels())
        assert views[2].keys() != views[1].keys()
        for labels in views:
            assert len(labels) > 5
            for a, b in itertools.combinations(labels.values(), 2):
                assert min(a[2], b[2]) - max(a[0], b[0]) < 0.01 or min(a[3], b[3]) - max(a[1], b[1]) < 0.01
    neighbour = reader.texts(".labels .near")[0]
    reader.click(".labels .near")
    reader.tab.wait_for_selector(f"h1 >> text='{neighbour}'")


def test_a_double_click_zooms_and_chooses_no_word(reader, full, model):
    reader.tab.clock.install()
    reader.open(full, view="map", q=model.words[40])
    reader.tab.locator(".labels a:not(.chosen)").first.dblclick()
    reader.tab.clock.run_for(2000)
    reader.settle()
    assert (reader.texts("h1"), reader.tab.url[-5:]) == ([model.words[40]], "_2.00")


@pytest.mark.parametrize("view", ["map", "compare"])
def test_a_chosen_label_can_be_cleared(reader, full, view):
    reader.open(full, view=view)
    dots = "document.querySelector('canvas').toDataURL()"
    coloured = reader.tab.evaluate(dots)
    reader.click(".legend a")
    assert reader.tab.evaluate(dots) != coloured
    reader.click("#map >> text='Show all'")
    assert reader.tab.evaluate(dots) == coloured
    assert reader.texts(".legend [aria-current=true]") == reader.texts("text='Show all'") == []


def test_sets_stand_side_by_side(reader, full, model, other):
    word = model.words[25]
    reader.open(full, view="compare", q=word)
    assert reader.texts("h3") == ["first", "<i>other"]
    lists = [reader.words(f".lists > :nth-child({k})") for k in (1, 2)]
    assert min(agreement(lists[0], model.most_similar(word)), agreement(lists[1], other.most_similar(word))) >= 9
    assert set(reader.texts("td .marked")) == set(lists[0]) & set(lists[1])
    before = reader.labels()
    reader.click("#map >> text=<i>other")
    assert reader.labels() != before
    assert set(reader.texts(".labels .near")) <= set(lists[1])
    reader.ask(model.words[1])
    assert "does not have the word" in reader.texts(".lists > :nth-child(2)")[0]
    reader.click("nav >> text=Ask")
    assert reader.texts("h1, #unknown .chip") == [f"{model.words[1]} has no vector in <i>other", "first"]


def test_why_shows_the_librarys_counts_and_ppmi(reader, full, model, corpus):
    word, counts = model.words[25], fastvec.cooccurrence(corpus, model.settings.window)
    reader.open(full, q=word)
    near = reader.words("#neighbours")[0]
    reader.click("text=Why?")
    assert reader.texts(".passages .marked") == [word] * 3 + [near] * 3
    shared = [counts[context, one] for context in reader.words("#shared") for one in (word, near)]
    assert reader.numbers("#shared .meter") == shared != []
    assert "holds passages of the corpus" in reader.texts("footer")[0]
    reader.ask(model.words[-1], "#add-word")
    reader.click(".remove")
    rows = [counts._vocabulary.index(heading) for heading in reader.texts(".heat [scope=row]")]
    assert (counts.words[rows[0]], counts.words[rows[-1]]) == (near, model.words[-1])
    shifted = counts.ppmi(model.settings.negatives)
    for name, matrix in {"Counts": counts.matrix, "PPMI": counts.ppmi(), "Shifted PPMI": shifted}.items():
        reader.click(f"#heat >> text='{name}'")
        expected = matrix.toarray()[np.ix_(rows, rows)].ravel()
        assert reader.numbers(".heat tbody td") == pytest.approx(expected, abs=0.011)


def test_how_it_learns_shows_the_models_predictions(reader, full, model):
    reader.open(full, view="learn")
    tokens = reader.texts("a.token .word")
    keep = keep_probabilities(model.counts, model.settings.subsample)[[model.index(token) for token in tokens]]
    assert reader.numbers("a.token small") == pytest.approx(100 * keep, abs=1)
    reader.click("a.token >> nth=2")
    assert reader.words("#contexts") == tokens[:2] + tokens[3 : 3 + model.settings.window]
    for card in ("#contexts", "#noise"):
        rows = [model.index(word) for word in reader.words(card)]
        scores = model.context_vectors[rows] @ model.input_vectors[model.index(tokens[2])]
        assert reader.numbers(f"{card} .meter") == pytest.approx(100 / (1 + np.exp(-scores)), abs=1)
    noise = reader.words("#noise")
    reader.click("text=Draw again")
    assert len(noise) == 5
    assert reader.words("#noise") != noise
    assert len(reader.texts("#loss circle")) == len(model.history)


@pytest.mark.parametrize(("side", "contexts"), [("left", ["b", "c"]), ("right", ["e", "f"])])
def test_a_window_keeps_to_its_side_and_passes_over_rare_words(reader, side, contexts, tmp_path):
    model = fastvec.train(["a b c d e f g"] * 5, dim=2, epochs=1, window=2, side=side)
    path = fastvec.explore(model, tmp_path / "page.html", corpus=["a b c rare d rare e f g"])
    reader.open(path, view="learn", centre=4)
    assert (reader.words("#contexts"), reader.texts(".dropped .word")) == (contexts, ["rare", "rare"])


def test_views_without_their_input_are_left_out(reader, model, corpus, tmp_path):
    plain = Vectors(model.words, model.matrix)
    reader.open(fastvec.explore(plain, tmp_path / "page.html", max_words=50), view="why", q="nothing")
    assert reader.texts("nav a") == ["Ask", "Map"]
    assert f"{len(model) - 50} left out" in reader.texts("footer")[0]
    assert "left out" in reader.texts("#unknown")[0]
    assert "passages" not in reader.texts("footer")[0]
    reader.open(fastvec.explore(plain, tmp_path / "page.html", corpus=corpus, max_words=50))
    assert reader.texts("nav a") == ["Ask", "Map", "Why close?"]


@pytest.mark.parametrize("words", [AWKWARD, [0, 1, -5, 17, 2**62 + 1]], ids=["text", "integers"])
def test_words_stay_text_and_can_be_searched(reader, words, tmp_path):
    documents = [words[k:] + words[:k] for k in range(len(words))]
    model, texts = fastvec.train(documents, dim=4, epochs=1), [str(word) for word in words]
    labelled = documents, texts
    path = fastvec.explore(dict.fromkeys(texts[:2], model), tmp_path / "page.html", corpus=documents, labelled=labelled)
    reader.use_phone()
    reader.open(path)
    for text in texts:
        reader.ask(text)
        assert set(reader.texts("h1, .passages .marked")) == {text}
    reader.ask(f"{texts[1]} - {texts[2]} + {texts[-1]}")
    assert reader.texts("h1 .word") == [texts[1], texts[2], texts[-1]]
    for view in VIEWS:
        reader.go(view=view, q=texts[-1])
        assert set(reader.texts("#view .word:not(.chip)")) <= set(texts)
        assert reader.tab.locator("img, #view script").count() == 0
        assert reader.tab.evaluate("document.documentElement.scrollWidth") <= 390, view


def test_an_unknown_word_gets_suggestions(reader, tmp_path):
    words = ["emperor", "empire", "man", "woman", "new_york", "café"]
    reader.open(fastvec.explore(Vectors(words, np.eye(6)), tmp_path / "page.html"), q="emepror - man + woman")
    assert reader.texts("#unknown .chip")[0] == "emperor"
    reader.click("#unknown .chip")
    assert reader.texts("h1") == ["emperor − man + woman"]
    for typed, word in {" New  York ": "new_york", "CAFE\u0301": "café", "toString": "No vector for toString"}.items():
        reader.ask(typed)
        assert reader.texts("h1") == [word]
    reader.tab.fill("#question", "man + emp")
    assert reader.texts("[role=option]") == ["man + emperor", "man + empire"]


@pytest.mark.parametrize("matrix", [[[1.0]], [[1, 2], [1, 2], [0, 0], [3e38, -3e38]]], ids=str)
def test_degenerate_vectors_and_mangled_addresses_do_no_harm(reader, matrix, tmp_path):
    vectors = Vectors(["a", "", " ", "d"][: len(matrix)], matrix)
    reader.open(fastvec.explore({"x": vectors, "y": vectors}, tmp_path / "page.html", corpus=[["a", "a"]]))
    mangled = dict.fromkeys(["set", "at", "label", "word", "placed", "shift", "values", "metric"], "__proto__")
    for view, question in itertools.product(VIEWS[:4], ["a", "a vs a", "a - a"]):
        reader.go(view=view, q=question, **mangled)
        assert reader.texts("h1 .word")[0] == "a"
        assert "NaN" not in reader.tab.inner_html("#view")
    reader.go(view="why", q="a", **{"with": "__proto__"})
    assert reader.texts("h1") == ["No vector for __proto__"]


def is_dark(reader):
    colour = reader.tab.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    return int(re.search(r"\d+", colour)[0]) < 99


def test_the_theme_follows_the_system_until_the_button_is_pressed(reader, full, browser):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot change the system's theme in an ordinary Firefox")
    reader.open(full)
    reader.tab.emulate_media(color_scheme="dark")
    assert is_dark(reader)
    reader.click("#theme")
    assert not is_dark(reader)


def test_the_chosen_theme_outlasts_a_reload(reader, full):
    reader.open(full)
    assert not is_dark(reader)
    reader.click("#theme")
    reader.open(full)
    assert is_dark(reader)
    reader.click("#theme")
    reader.open(full)
    assert not is_dark(reader)


def test_it_works_in_a_notebooks_frame(reader, model, write):
    path = write("page.html", f"{NOTEBOOK}{fastvec.explore(model)._repr_html_()}")
    reader.open(path)
    frame = reader.tab.frame_locator("iframe")
    link = frame.locator("#neighbours .word").first
    word = link.text_content()
    link.click()
    frame.locator(f"h1 >> text='{word}'").wait_for()
    frame.locator("#theme").click()
    frame.locator("[title='Zoom in']").click()
    reader.tab.frames[1].wait_for_function("location.hash.includes('at=')")
    assert reader.texts("h1") == ["Notebook"]
    assert not reader.tab.locator("text=trusted notebook").is_visible()


@pytest.mark.parametrize("is_sandboxed", [False, True])
def test_a_saved_notebook_outlasts_a_reload_and_back(reader, model, write, is_sandboxed):
    output = fastvec.explore(model)._repr_html_()
    if is_sandboxed:
        output = output.replace("<iframe ", '<iframe sandbox="allow-scripts" ')
    reader.open(write("page.html", f"{NOTEBOOK}{output}"))
    reader.go(cell=1)
    frame = reader.tab.frame_locator("iframe")
    asked = []
    for _ in range(3):
        link = frame.locator("#neighbours .word").last
        asked.append(link.text_content())
        link.click()
        frame.locator(f"h1 >> text='{asked[-1]}'").wait_for()
    reader.tab.reload()
    frame.locator("#neighbours").wait_for()
    reader.tab.evaluate("history.back()")
    if is_sandboxed:  # The frame has made no steps, so Back is the notebook's.
        reader.tab.wait_for_url("**page.html#")
        frame.locator("#neighbours").wait_for()
    else:
        frame.locator(f"h1 >> text='{asked[-2]}'").wait_for()


def test_a_page_has_its_title_and_opens_on_its_word(reader, model, other, tmp_path):
    title = "</title><b>Rome & $data"
    word = model.words[1]
    path = fastvec.explore({"lacks": other, "has": model}, tmp_path / "page.html", title=title, word=word)
    reader.use_phone()
    reader.open(path)
    assert reader.texts("#title:visible, h1") == [title, word]
    assert reader.tab.title() == f"{word} · {title}"
    assert len(reader.words("#neighbours")) == 10


@pytest.mark.parametrize("width", [360, 1200])
def test_long_words_stay_whole_in_narrow_columns(reader, width, tmp_path):
    words = [f"Verwaltungsgerichtsbarkeit{letter}" for letter in "abcdefghijkl"]
    documents = [words[k:] + words[:k] for k in range(12)] * 50 + [["x", "y"]] * 500
    model = fastvec.train(documents, dim=4, epochs=1)
    path = fastvec.explore(dict.fromkeys("abcdef", model), tmp_path / "page.html", corpus=documents)
    reader.tab.set_viewport_size({"width": width, "height": 800})
    reader.open(path)
    broken = """words => words.filter(word => {
        const range = new Range();
        range.selectNodeContents(word);
        return range.getClientRects().length > 1 || word.scrollWidth > word.clientWidth + 1;
    }).length"""
    for view, question in [*((view, words[0]) for view in VIEWS), ("ask", f"{words[0]} vs {words[1]}")]:
        reader.go(view=view, q=question)
        assert reader.tab.locator(".card .word:not(.labels *)").evaluate_all(broken) == 0, view
        assert reader.tab.evaluate("document.documentElement.scrollWidth") <= width, view


@pytest.mark.parametrize("dropped", ["iframe", "iframe|style"])
def test_a_notebook_that_drops_the_frame_shows_a_hint(reader, model, write, dropped):
    output = re.sub(rf"(?s)<({dropped})\b.*?</\1>", "", fastvec.explore(model)._repr_html_())
    reader.open(write("page.html", f"{NOTEBOOK}{output}"))
    assert reader.tab.locator("text=trusted notebook").is_visible()


def test_placed_words_outlast_other_views_sets_and_axes(reader, full, model):
    lacked, a, b, c, d = model.words[1], *model.words[20:24]
    reader.open(full, q=f"{a} vs {b}")
    reader.ask(f"{c}, {lacked}", "#add-word")
    for link in ("nav >> text=Map", "nav >> text=Why close?", ".remove", "nav >> text=Ask"):
        reader.click(link)
    assert set(reader.texts("#placed .marked")) == {c, lacked}
    reader.click("#navigation >> text=<i>other")
    assert (reader.texts("#placed .marked"), reader.texts("#placed .absent")) == ([c], ["no vector in <i>other"])
    reader.ask(d, "#add-word")
    reader.click("#navigation >> text=first")
    reader.ask(f"{b} vs {c}")
    assert set(reader.texts("#placed .marked")) == {c, lacked, d}


@pytest.mark.parametrize("action", ["click a word", "click a button", "drag a word away", "drag"])
def test_map_keys_work_after_the_mouse(reader, full, action):
    reader.open(full, view="map")
    mouse, (frame,) = reader.tab.mouse, reader.boxes(".surface")
    if action.startswith("click"):
        reader.click(".labels .near" if "word" in action else "[title='Zoom in']")
        reader.tab.wait_for_url("**q=*" if "word" in action else "**at=*")
        reader.settle()
    else:
        start = reader.boxes(".labels .chosen")[0] if "word" in action else frame
        mouse.move(start["left"] + 4, start["top"] + 8)
        mouse.down()
        mouse.move(start["left"] + 14, start["top"] + 8, steps=2)
        mouse.move(frame["right"] + 100, start["top"] + 8, steps=2)
        reader.settle()
        mouse.up()
    reader.press("0")
    reader.press("+")
    reader.tab.wait_for_url("**at=0.0000_0.0000_1.50*", timeout=5000)


def test_a_scroll_just_before_a_click_does_not_make_the_next_step_an_old_one(reader, full):
    reader.open(full, view="map", at="1.2_1.2_40")
    word = reader.words("#neighbours")[0]
    # The timer that a scroll starts runs out after the address has changed, and before the view is drawn.
    reader.tab.evaluate("""() => {
        const timer = setTimeout;
        let noting;
        window.setTimeout = callback => { noting = callback };
        dispatchEvent(new Event("scroll"));
        window.setTimeout = timer;
        document.querySelector("#neighbours .word").click();
        noting();
    }""")
    reader.settle()
    assert reader.texts(".labels .chosen") == [word]


@pytest.mark.parametrize("on_phone", [False, True])
def test_a_word_chosen_while_zoomed_in_comes_into_view(reader, full, on_phone):
    if on_phone:
        reader.use_phone()
    reader.open(full, view="map", at="1.2_1.2_40")
    word = reader.words("#neighbours")[-1]
    reader.click("#neighbours .word >> nth=-1")
    assert reader.texts(".labels .chosen") == [word]
    assert 0 < reader.boxes(".labels .chosen")[0]["top"] < 800
    reader.tab.wait_for_url(re.compile(r"at=(?!1\.2_).*_40\.00"))
    reader.back()
    assert reader.texts(".labels .chosen") == []


def test_back_returns_to_where_the_page_was_scrolled(reader, full):
    reader.use_phone()
    reader.open(full)
    link = ".passages .word:not(.marked) >> nth=-1"
    reader.tab.locator(link).scroll_into_view_if_needed()
    scrolled = reader.tab.evaluate("scrollY")
    reader.click(link)
    reader.ask("nothing like it")
    assert reader.tab.evaluate("scrollY") == 0 < scrolled
    reader.back()
    reader.back()
    assert reader.tab.evaluate("scrollY") == pytest.approx(scrolled, abs=1)


def test_labels_have_names_on_a_phone_and_list_their_words(reader, tmp_path):
    words = [f"w{k}" for k in range(144)]
    labels = [f"a_label_with_quite_a_long_name_{k // 2}" for k in range(144)]
    vectors = Vectors(words, np.random.default_rng(0).normal(size=(144, 8)))
    reader.use_phone()
    reader.open(fastvec.explore(vectors, tmp_path / "page.html", labelled=(words, labels)), q="w0")
    label_of = dict(zip(words, labels, strict=True))
    assert {label_of[word] for word in reader.labels()} <= set(reader.texts(".key .tag"))
    for view in ("ask", "map"):
        reader.go(view=view, q="w0")
        shown = reader.tab.locator("#neighbours .tag bdi:visible").all_text_contents()
        assert shown == [label_of[word] for word in reader.words("#neighbours")]
        assert reader.tab.evaluate("document.documentElement.scrollWidth") <= 390
        for dot, name in zip(reader.boxes(".tag i"), reader.boxes(".tag bdi"), strict=True):
            assert dot["right"] < name["left"]
    assert len(reader.texts(".legend a")) == 72
    reader.click(f".legend >> text={labels[-1]}")
    assert reader.texts("#label-words .word") == words[-2:]
    reader.click(".heading .tag")
    assert reader.texts("#label-words .word") == words[:2]


def test_completions_stay_whole_and_on_the_screen(reader, tmp_path):
    words = ["a", "b", "internationalisation_of_trade", "in"]
    reader.use_phone()
    path = fastvec.explore(Vectors(words, np.eye(4), [10**6] * 4), tmp_path / "page.html")
    reader.open(path, q="a vs b", placed=["a", "b", "in"])
    reader.tab.fill("#add-word", "in")
    short, long = reader.boxes("[role=option]")
    assert short["height"] == pytest.approx(long["height"], abs=1)
    assert 0 <= long["left"] < long["right"] <= 390


def test_a_right_to_left_document_keeps_its_latin_runs_in_order(reader, tmp_path):
    tokens = ["מלך", "new", "york", "10", "גבר", "אישה", "שלום"]
    model = fastvec.train([tokens] * 5, dim=4, epochs=1, side="left", window=1)
    reader.open(fastvec.explore(model, tmp_path / "page.html", corpus=[tokens]), view="learn", centre=5)
    lefts = [box["left"] for box in reader.boxes(".token")]
    assert np.argsort(lefts).tolist() == [6, 5, 4, 1, 2, 3, 0]
    assert reader.words("#contexts") == ["גבר"]
    assert "reaches 1 word before it" in reader.texts("#document .note")[0]


def test_signs_stay_with_their_words_in_right_to_left_text(reader, tmp_path):
    king, man, woman = "מלך", "גבר", "אישה"
    tokens = ["$data", king, "c++", man, "new", "york", woman, "שלום", "עולם"]
    model = fastvec.train([tokens] * 5, dim=4, epochs=1)
    reader.open(fastvec.explore(model, tmp_path / "page.html", corpus=[tokens]), q=king)

    def from_the_right(selector):
        """The characters as they stand on the screen."""
        script = """element => {
            const [walker, found] = [document.createTreeWalker(element, NodeFilter.SHOW_TEXT), []];
            while (walker.nextNode()) {
                [...walker.currentNode.data].forEach((character, k) => {
                    const range = new Range();
                    range.setStart(walker.currentNode, k);
                    range.setEnd(walker.currentNode, k + 1);
                    if (character.trim()) found.push([-range.getBoundingClientRect().left, character]);
                });
            }
            return found;
        }"""
        return "".join(character for _, character in sorted(reader.tab.locator(selector).evaluate(script)))

    assert from_the_right(".passages p") == f"atad${king}++c{man}kroywen{woman}שלוםעולם"
    reader.ask(f"{king} - {man} + {woman}")
    assert from_the_right("h1") == f"{king}−{man}+{woman}"
    reader.ask(f"{king} - c++ + {woman}")
    assert from_the_right("h1") == f"{king}−++c+{woman}"
