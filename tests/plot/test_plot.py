from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager

import fastvec
from fastvec import Vectors, plot

ODD = ["$x_1$", r"$\bad{$", "_hidden", "<b>"]


@pytest.mark.slow
def test_names_on_a_crowded_map_do_not_overlap():
    words = [f"word{k}" for k in range(120)]
    matrix = np.random.default_rng(0).normal(size=(120, 6)) * 0.05 + np.eye(6)[np.arange(120) % 3]
    figure = plot.word_map(Vectors(words, matrix), words, [k % 3 for k in range(120)])
    figure.canvas.draw()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 120
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.slow
def test_words_are_drawn_as_they_stand():
    corpus = fastvec.Corpus.build([ODD] * 5)
    model = fastvec.train(corpus, dim=3)
    figures = (
        plot.word_map(model, ODD, ODD),
        plot.analogy(model, *ODD[:3]),
        plot.heat_map(fastvec.cooccurrence(corpus), ODD),
        plot.stability(fastvec.evaluate.stability([ODD] * 10, ODD[:2], runs=2, dim=3)),
    )
    for figure in figures:
        assert figure._repr_png_().startswith(b"\x89PNG")
        texts = [
            text
            for text in figure.findobj(lambda artist: hasattr(artist, "get_parse_math"))
            if "x_1" in text.get_text()
        ]
        assert texts
        assert not any(text.get_parse_math() for text in texts)
    assert [text.get_text() for text in figures[0].legends[0].texts] == ODD


def test_pictures_show_their_data(model, corpus):
    counts = fastvec.cooccurrence(corpus)
    assert list(plot.loss(model).axes[0].lines[0].get_ydata()) == [record.loss for record in model.history]
    np.testing.assert_allclose(
        plot.norms(model).axes[0].lines[0].get_ydata(), np.linalg.norm(model.matrix, axis=1), rtol=1e-5
    )
    assert plot.noise(model).axes[0].lines[1].get_ydata()[-1] == pytest.approx(
        model.counts[0] ** 0.75 / np.sum(model.counts**0.75)
    )
    assert plot.heat_map(counts, ["1", "2"], "counts").axes[0].images[0].get_array()[0, 1] == counts["1", "2"]
    fit = fastvec.evaluate.pmi_fit(model, counts)
    assert plot.pmi_fit(fit).axes[0].collections[0].get_array().sum() == len(fit.pairs)


def test_an_analogys_arrows_are_equal(model):
    axes = plot.analogy(model, "100", "101", "102").axes[0]
    first, second = (np.subtract(arrow.xy, arrow.xyann) for arrow in axes.texts[:2])
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_pictures_that_cannot_be_drawn():
    vectors = Vectors(["a", "b"], np.eye(2))
    for draw, message in [
        (plot.loss, "no loss history"),
        (plot.noise, "count"),
        (lambda _: plot.noise(fastvec.train(["a b c"] * 20, dim=3, loss="hierarchical")), "draws no noise"),
        (lambda v: plot.word_map(v, ["a"]), "2 to"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(vectors)


def test_a_character_that_no_font_has_is_an_error(monkeypatch):
    shipped = [font for font in font_manager.fontManager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", shipped)
    words = ["北京", "上海", "city"]
    with pytest.raises(ValueError, match="4 of these words' characters, such as '北'; pass font="):
        plot.word_map(Vectors(words, np.eye(3)), words)


@pytest.mark.filterwarnings("error")
def test_a_font_is_found_or_is_a_name_or_a_file(caplog):
    caplog.set_level("INFO", "fastvec")
    words = ["\u210a", "two", "plain"]  # STIX, which comes with Matplotlib, has the first and DejaVu Sans has not.
    vectors = Vectors(words, np.eye(3))
    found = plot.word_map(vectors, words).axes[0].texts[0].get_fontfamily()[-1]
    assert font_manager.get_font(font_manager.findfont(found)).get_char_index(0x210A)
    assert f"so {found} draws them" in caplog.text
    for font in ("STIXGeneral", Path(matplotlib.get_data_path(), "fonts", "ttf", "STIXGeneral.ttf")):
        assert plot.word_map(vectors, words, font=font).axes[0].texts[0].get_fontname() == "STIXGeneral"
    for font, message in [("STIXGenral", "did you mean 'STIXGeneral'"), (__file__, "not a font file")]:
        with pytest.raises(ValueError, match=message):
            plot.word_map(vectors, words, font=font)


@pytest.mark.slow
def test_every_picture_draws_on_given_axes_and_leaves_the_others_alone(model, corpus):
    from matplotlib.figure import Figure

    counts = fastvec.cooccurrence(corpus)
    classifier = fastvec.train_classifier(["a b", "c d"] * 9, ["x", "y"] * 9)
    neighbours = [{"word": word, "neighbour": "n", "share": 1, "mean_cosine": 0.5, "spread": 0.1} for word in "ab"]
    changes = [{"word": "a", "before_count": 5, "after_count": 9, "score": 3, "significant": True}]
    arguments = {
        "analogy": (model, "100", "101", "102"),
        "confusions": (fastvec.evaluate.classification(classifier, ["a", "c"], ["y", "y"]),),
        "heat_map": (counts, ["1", "2"]),
        "pmi_fit": (fastvec.evaluate.pmi_fit(model, counts),),
        "shift": (changes,),
        "stability": (neighbours,),
        "word_map": (model, ["1", "2", "3"], "xxy"),
    }
    for name in plot.__all__:
        figure = Figure((12, 5), layout="constrained")
        other, own = figure.subplots(1, 2)
        assert getattr(plot, name)(*arguments.get(name, [model]), ax=own) is figure
        figure.draw_without_rendering()
        assert (own.has_data(), other.has_data(), figure.legends, figure.texts) == (True, False, [], [])
        assert min(axes.get_position().x0 for axes in figure.axes[1:]) > other.get_position().x1
        assert figure.get_constrained_layout()
    with pytest.raises(TypeError, match="Axes, not Figure"):
        plot.loss(model, ax=figure)
