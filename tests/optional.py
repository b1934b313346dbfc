"""Packages that tests compare with, and that some platforms have no wheel of. Whatever imports one is skipped there."""

from importlib import import_module
from importlib.util import find_spec

import pytest

_OPTIONAL = (
    "networkx",
    "dask",
    "distributed",
    "gensim",
    "matplotlib",
    "pandas",
    "playwright",
    "polars",
    "sklearn",
    "usearch",
)
ABSENT = [name for name in _OPTIONAL if not find_spec(name)]


def from_polars(make):
    """What `make(polars)` gives as a list of one, to stand among other libraries' tables; or else an empty list."""
    return [] if "polars" in ABSENT else [make(import_module("polars"))]


def _skip_if_absent(error):
    cause = error.__cause__ or error
    if isinstance(cause, ModuleNotFoundError) and (name := str(cause.name).partition(".")[0]) in ABSENT:
        pytest.skip(f"{name} is not installed", allow_module_level=True)


class _Module(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            _skip_if_absent(error)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return _Module.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except ImportError as error:
        _skip_if_absent(error)
        raise


pytest_runtest_setup = pytest_runtest_call


def pytest_report_header():
    return [f"not installed, so not compared with: {', '.join(ABSENT)}"] if ABSENT else []
