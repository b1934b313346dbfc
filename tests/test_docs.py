"""The manual's examples, run on small generated files with the names that they use."""

import re
import runpy
import shlex

import numpy as np
import pytest

import fastvec
import fastvec.sklearn
from fastvec._base.shipped import shipped_path
from fastvec.cli import main, make_parser
from fastvec.evaluate import Labelled
from fastvec.settings import METHODS, options_of
from fastvec.training import defaults

from .conftest import ROOT

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.py"))
LARGE_PACKAGES = ("qdrant_client", "spacy", "torch")  # The test extra leaves these out.


def examples_of(page):
    return re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def imports(code, *packages):
    return any(name in packages for name in re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def tickets(write, tmp_path, monkeypatch):
    """Random documents over the built-in lists' words and each word that an example quotes."""
    quoted = re.findall(r'"([a-z]+)"', "".join(path.read_text("utf-8") for path in [*PAGES, *GUIDES]))
    words = sorted({*quoted, *re.findall("[a-z]+", shipped_path("analogies.txt").read_text()), "city", "town", "["})
    documents = [" ".join(row) for row in np.random.default_rng(0).choice(words, (800, 12))]
    documents = [text + " los angeles" * (k % 9 == 0) for k, text in enumerate(documents)]
    documents[400] = "Chapter XXXIX " + documents[400]
    labels = [("age_limit", "exchange_via_app")[k % 2] for k in range(800)]
    for name in ("reviews.txt", "books/one.txt"):
        write(name, "\n\n".join(documents))
    write("tickets.csv", "text,category\n" + "".join(f"{a},{b}\n" for a, b in zip(documents, labels, strict=True)))
    write("train.txt", "".join(f"__label__{b} {a}\n" for a, b in zip(documents, labels, strict=True)))
    write("pairs.tsv", "king\tqueen\t8\nitaly\tgaul\t7\nsword\tgarden\t1\n")
    write("questions.txt", shipped_path("analogies.txt").read_text())
    fastvec.Vectors(words, np.random.default_rng(0).normal(size=(len(words), 50))).save(
        tmp_path / "glove.6B.50d.txt", "glove"
    )
    monkeypatch.setattr(fastvec.datasets, "gibbon", lambda **options: fastvec.Corpus.build(documents, **options))
    monkeypatch.setattr(fastvec.datasets, "banking77", lambda: (Labelled(documents, labels),) * 2)
    # Examples that train dozens of times need not train well.
    monkeypatch.setattr(defaults, "_epochs", lambda *_, **__: 2)
    monkeypatch.setattr(defaults, "_MIN_PAIRS", 0)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("tickets")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    names = {"__name__": "__main__"}
    for language, code in examples_of(page):
        if language == "python" and not imports(code, *LARGE_PACKAGES):
            exec(code, names)
        for command in re.findall(r"^fastvec (.*)", code, re.MULTILINE) if language == "sh" else ():
            assert main(shlex.split(command, comments=True)) == 0, command


@pytest.mark.usefixtures("tickets")
@pytest.mark.parametrize("package", LARGE_PACKAGES)
def test_recipes_run_where_their_package_is_installed(package):
    pytest.importorskip(package)
    others = set(LARGE_PACKAGES) - {package}
    examples = [code for _, code in examples_of(ROOT / "docs" / "recipes.md") if not imports(code, *others)]
    assert any(imports(code, package) for code in examples)
    exec("\n".join(examples), {})


@pytest.mark.parametrize(
    "page", [*PAGES, *(script.with_suffix(".md") for script in GUIDES)], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


@pytest.mark.usefixtures("tickets")
@pytest.mark.parametrize("script", GUIDES, ids=lambda script: script.name)
def test_guides_make_the_pictures_that_their_pages_show(script, tmp_path):
    runpy.run_path(script)
    shown = re.findall(r"\]\(([\w-]+\.png)\)", script.with_suffix(".md").read_text("utf-8"))
    assert sorted(shown) == sorted(path.name for path in tmp_path.glob("*.png"))


def test_every_export_option_and_command_is_documented():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    for module in (fastvec, fastvec.evaluate, fastvec.plot, fastvec.datasets, fastvec.sklearn):
        assert [name for name in module.__all__ if not re.search(rf"[`.]{name}\b", reference)] == []
    assert [name for kind in METHODS.values() for name in options_of(kind) if f"| `{name}` |" not in reference] == []
    commands = re.findall(r"^    (\w+)", make_parser().format_help(), re.MULTILINE)
    assert commands == re.findall(r"^\| `fastvec (\w+)", reference, re.MULTILINE)
