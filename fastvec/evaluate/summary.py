"""Several evaluations in one table."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from .._base.atomic import PathLike
from .._base.shipped import shipped_toml
from .._base.table import Table
from ..text import files
from ..text.labelled import Labelled
from ..vectors import Vectors
from . import bias, labels, words

Paths: TypeAlias = PathLike | Iterable[PathLike]
Results: TypeAlias = Iterator[dict[str, Any]]


def find_all(paths: Paths) -> list[Path]:
    return [file for path in ([paths] if isinstance(paths, str | os.PathLike) else paths) for file in files.find(path)]


def _named(paths: Paths) -> dict[str, Path]:
    """By file name, or by whole path if names clash."""
    found = find_all(paths)
    by_name = {path.name: path for path in found}
    return by_name if len(by_name) == len(found) else {str(path): path for path in found}


def _row(
    test: str, measure: str, score: float | None, coverage: float | None = None, **more: float | None
) -> dict[str, Any]:
    return {"test": test, "measure": measure, "score": score, "coverage": coverage} | more


def _similarity(name: str, path: Path | None, vectors: Vectors) -> Results:
    score = words.similarity(vectors, path)
    yield _row(name, "spearman", score.spearman, score.coverage)


def _analogies(name: str, path: Path | None, detailed: bool, vectors: Vectors) -> Results:
    for method in words.ANALOGY_METHODS[: 2 if detailed else 1]:
        score = words.analogies(vectors, path, method=method)
        yield _row(name, method, score.accuracy, score.coverage)
        for section, part in score.sections.items() if detailed else ():
            yield _row(f"{name}: {section}", method, part.accuracy, part.coverage)


def _weat(name: str, sets: dict[str, list[str]], vectors: Vectors) -> Results:
    score = bias.weat(vectors, sets["x"], sets["y"], sets["a"], sets["b"])
    yield _row(name, "weat", score.effect_size, score.coverage, p_value=score.p_value)


def _labelled(labelled: Labelled, test: Labelled | None, baselines: bool, vectors: Vectors) -> Results:
    probe = labels.probe(vectors, *labelled, test=test, baselines=baselines)
    try:
        pure = labels.purity(vectors, *labelled)
        yield _row("purity", "share", pure.purity, chance=pure.chance)
    except ValueError:  # Too few frequent words; the probe has already checked the labels.
        yield _row("purity", "not covered", None, 0.0)
    yield _row("probe", "accuracy", probe.accuracy, probe.coverage)
    if baselines:
        yield _row("probe: TF-IDF baseline", "accuracy", probe.tfidf)
        yield _row("probe: log-count baseline", "accuracy", probe.log_counts)


def report(
    vectors: Vectors,
    *,
    similarity: Paths = (),
    analogies: Paths = (),
    labelled: Labelled | None = None,
    test: Labelled | None = None,
    detailed: bool = True,
) -> Table:
    """Score vectors on similarity files, analogy files and labelled documents; given none, on fastvec's own lists.

    `test` is the probe's held-out set. `detailed` adds analogy sections, 3CosMul, baselines and the built-in WEAT.
    """
    if test is not None and labelled is None:
        raise ValueError("test documents need labelled documents to fit the probe on")
    jobs: list[Callable[[Vectors], Results]] = [partial(_similarity, *file) for file in _named(similarity).items()]
    jobs += [partial(_analogies, *file, detailed) for file in _named(analogies).items()]
    jobs += [partial(_labelled, labelled, test, detailed)] if labelled is not None else []
    if jobs:
        return Table(row for job in jobs for row in job(vectors))
    built_in = {
        "built-in pairs": partial(_similarity, "built-in pairs", None),
        "built-in analogies": partial(_analogies, "built-in analogies", None, detailed),
    }
    built_in |= {name: partial(_weat, name, sets) for name, sets in shipped_toml("weat.toml").items() if detailed}
    table = Table()
    for name, job in built_in.items():
        try:
            table += job(vectors)
        except ValueError:  # Nobody chose these lists, so one that does not suit the vocabulary is no error.
            table.append(_row(name, "not covered", None, 0.0))
    if all(row["score"] is None for row in table):
        raise ValueError(
            "no coverage: the vectors know too few of the built-in English words; give your own files or labels"
        )
    return table
