"""Several evaluations in one table."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from ..atomic import PathLike
from ..shipped import shipped_toml
from ..table import Table
from ..text import files
from ..vectors import Vectors
from . import bias, labels, words
from .labels import Labelled

Paths: TypeAlias = PathLike | Iterable[PathLike]
Rows: TypeAlias = Iterator[dict[str, Any]]


def find_all(paths: Paths) -> list[Path]:
    return [file for path in ([paths] if isinstance(paths, str | os.PathLike) else paths) for file in files.find(path)]


def _row(
    test: str, measure: str, score: float | None, coverage: float | None = None, **more: float | None
) -> dict[str, Any]:
    return {"test": test, "measure": measure, "score": score, "coverage": coverage} | more


def _similarity(path: Path | None, vectors: Vectors) -> Rows:
    score = words.similarity(vectors, path)
    yield _row(path.name if path else "built-in pairs", "spearman", score.spearman, score.coverage)


def _analogies(path: Path | None, detailed: bool, vectors: Vectors) -> Rows:
    name = path.name if path else "built-in analogies"
    for method in words.ANALOGY_METHODS[: 2 if detailed else 1]:
        score = words.analogies(vectors, path, method=method)
        yield _row(name, method, score.accuracy, score.coverage)
        for section, part in score.sections.items() if detailed else ():
            yield _row(f"{name}: {section}", method, part.accuracy, part.coverage)


def _weat(name: str, sets: dict[str, list[str]], vectors: Vectors) -> Rows:
    score = bias.weat(vectors, sets["x"], sets["y"], sets["a"], sets["b"])
    yield _row(name, "weat", score.effect_size, score.coverage, p_value=score.p_value)


def _labelled(labelled: Labelled, test: Labelled | None, baselines: bool, vectors: Vectors) -> Rows:
    pure = labels.purity(vectors, *labelled)
    probe = labels.probe(vectors, *labelled, test=test, baselines=baselines)
    yield _row("purity", "share", pure.purity, chance=pure.chance)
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
    jobs: list[Callable[[Vectors], Rows]] = [partial(_similarity, path) for path in find_all(similarity)]
    jobs += [partial(_analogies, path, detailed) for path in find_all(analogies)]
    jobs += [partial(_labelled, labelled, test, detailed)] if labelled is not None else []
    if jobs:
        return Table(row for job in jobs for row in job(vectors))
    built_in = {"built-in pairs": partial(_similarity, None), "built-in analogies": partial(_analogies, None, detailed)}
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
