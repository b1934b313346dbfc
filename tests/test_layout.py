"""The package's shape: imports run one way, and every option is known."""

import ast
import inspect
import pydoc
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

import fastvec
from fastvec.settings import METHODS, READING_OPTIONS, keywords, options_of
from tools.keywords import source

from .conftest import ROOT

# Each may import only those before it.
LAYERS = [
    *("_version", "kernels", "_base", "settings", "text", "corpus", "counts", "vectors", "training", "train"),
    *("classify", "search", "loading", "datasets", "evaluate", "plot", "explorer", "pickles", "gensim"),
    *("fasttext", "sklearn", "cli", "__main__"),
]
MODULES = [path.relative_to(ROOT) for path in sorted((ROOT / "fastvec").rglob("*.py")) if "kernels" not in path.parts]


def name_of(path):
    return ".".join(path.with_suffix("").parts).removesuffix(".__init__")


NAMES = set(map(name_of, MODULES))


def imports_of(path):
    """The modules of ours that a file imports anywhere, also in a function or only for type checkers."""
    found = set()
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(path.parent.parts))
            found |= {name if (name := f"{module}.{alias.name}") in NAMES else module for alias in node.names}
    return {name for name in found if name.split(".")[0] == "fastvec"}


@pytest.mark.parametrize("path", [path for path in MODULES if path.parts[1] != "__init__.py"], ids=str)
def test_imports_run_one_way(path):
    allowed = LAYERS[: LAYERS.index(path.parts[1].removesuffix(".py")) + 1]
    assert {name.partition(".")[2].partition(".")[0] for name in imports_of(path)} <= set(allowed)


def test_no_modules_import_each_other_in_a_circle():
    order = list(TopologicalSorter({name_of(path): imports_of(path) for path in MODULES}).static_order())
    assert order.index("fastvec.vectors.neighbours") < order.index("fastvec.vectors") < order.index("fastvec")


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
        "threads",
        "progress",
    }


def parsed():
    kernels = [path.relative_to(ROOT) for path in (ROOT / "kernels").glob("*.py")]
    return {path: ast.parse((ROOT / path).read_text("utf-8")) for path in MODULES + kernels}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in parsed().values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_module_uses_another_s_private_names():
    defined = {}
    used = {}
    for path, tree in parsed().items():
        nodes = list(ast.walk(tree))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        defined[path] = {node.attr for node in attributes if ast.unparse(node.value) in ("self", "cls")}
        defined[path] |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        defined[path] |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        used[path] = {node.attr for node in attributes} | {node.name for node in nodes if isinstance(node, ast.alias)}
    private = {name for names in defined.values() for name in names if re.match("_[a-zA-Z]", name)}
    private -= {"_FastText", "_replace", "_asdict", "_fields"}  # These are fastText's and Python's own names.
    assert {str(path): found for path in used if (found := used[path] & private - defined[path])} == {}
