"""The package's shape: imports run one way, and every option and earlier pickle is known."""

import ast
import inspect
import pickle
import pydoc
import tomllib
from importlib.util import resolve_name

import numpy as np
import pytest

import fastvec
from fastvec.settings import METHODS, READING_OPTIONS, keywords, options_of
from tools.keywords import source

from .conftest import ROOT

# Each may import only those before it.
LAYERS = [
    *("_version", "kernels", "_base", "settings", "text", "corpus", "counts", "vectors", "training", "train"),
    *("datasets", "evaluate", "plot", "explorer", "gensim", "sklearn", "cli", "__main__"),
]
MODULES = [path.relative_to(ROOT) for path in sorted((ROOT / "fastvec").rglob("*.py")) if "kernels" not in path.parts]


def imported_layers(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(path.parent.parts))
            names = (f"{module}.{alias.name}".split(".") for alias in node.names)
            yield from (parts[1] for parts in names if parts[0] == "fastvec")


@pytest.mark.parametrize("path", [path for path in MODULES if path.parts[1] != "__init__.py"], ids=str)
def test_imports_run_one_way(path):
    layer = path.parts[1].removesuffix(".py")
    assert set(imported_layers(path)) <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_every_folder_is_installed():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert {".".join(path.parent.parts) for path in MODULES} <= set(packages)


@pytest.mark.parametrize("function", [fastvec.train, fastvec.compare])
def test_help_and_completion_know_every_option(function):
    names = {*READING_OPTIONS, *(name for kind in METHODS.values() for name in options_of(kind))}
    assert names <= inspect.signature(function).parameters.keys()
    assert [name for name in names if f"{name}: " not in pydoc.render_doc(function).partition("Options:")[2]] == []


def test_the_keywords_for_type_checkers_are_current():
    assert inspect.getsource(keywords) == source(), "run: python -m tools.keywords"
    assert set(READING_OPTIONS) == inspect.signature(fastvec.Corpus.build).parameters.keys() - {
        "source",
        "path",
        "progress",
    }


def test_pickles_of_the_first_release_open(monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "stored" / "1")  # A corpus pickles as its path.
    found = {}
    for path in (ROOT / "tests" / "pickled").iterdir():
        found |= pickle.loads(path.read_bytes())
    model = fastvec.load("skipgram.parquet")
    assert (found["model"], found["model"].settings, found["model"].history) == (model, model.settings, model.history)
    assert found["model"].most_similar("Café") == model.most_similar("café")
    np.testing.assert_array_equal(found["glove"].embed(["The New York"])[0], found["glove"]["new_york"])
    assert fastvec.train(found["corpus"], init=found["model"], min_count=1).words == model.words
    assert found["table"] == found["vectors"].neighbours("a")
    assert found["tokenizer"]("A 1 b") == ["a", "b"]
    assert (found["uses"][0].word, found["labelled"].labels, found["weat"].coverage) == ("café", ["x"], 1)
    assert found["counts"]["is", "big"] == 7.5
    assert fastvec.train(found["counts"], "svd", dim=2) == fastvec.train("counts.parquet", "svd", dim=2)
