"""Several evaluations in one table."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from .._base.calls import long_running
from .._base.checks import InputError, PathLike
from .._base.shipped import shipped_toml
from .._base.table import Table
from ..text import files
from ..text.labelled import Labelled, labelled_argument
from ..vectors import Vectors, as_vectors
from . import bias, labels, words
from .files import Pairs, Questions, read_pairs, read_questions
from .sheets import Columns

Paths: TypeAlias = PathLike | Iterable[PathLike]
Results: TypeAlias = Iterator[dict[str, Any]]
Test: TypeAlias = Callable[[Vectors], Results]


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


def _similarity(name: str, pairs: Pairs, vectors: Vectors) -> Results:
    score = words.score_pairs(vectors, pairs)
    more: dict[str, float | None] = {"composed": score.composed} if vectors.subwords else {}
    if score.composed:  # Without those pairs, the score can be set beside one of vectors that have no subwords.
        with suppress(InputError):
            more["uncomposed"] = words.score_pairs(vectors, pairs, compose=False).spearman
    yield _row(name, "spearman", score.spearman, score.coverage, **more)


def _analogies(name: str, questions: Questions, detailed: bool, vectors: Vectors) -> Results:
    for method in words.ANALOGY_METHODS[: 2 if detailed else 1]:
        score = words.score_questions(vectors, questions, method)
        halves = {"semantic": score.semantic, "syntactic": score.syntactic}
        accuracies = {half: part.accuracy for half, part in halves.items() if part}
        yield _row(name, method, score.accuracy, score.coverage, **accuracies)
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
    except InputError:  # Too few frequent words; the probe has already checked the labels.
        yield _row("purity", "not covered", None, 0.0)
    yield _row("probe", "accuracy", probe.accuracy, probe.coverage)
    if baselines:
        yield _row("probe: TF-IDF baseline", "accuracy", probe.tfidf)
        yield _row("probe: log-count baseline", "accuracy", probe.log_counts)


def _built_in(detailed: bool, vectors: Vectors) -> Results:
    tests = {
        "built-in pairs": partial(_similarity, "built-in pairs", read_pairs(words.BUILT_IN_PAIRS)),
        "built-in analogies": partial(
            _analogies, "built-in analogies", read_questions(words.BUILT_IN_QUESTIONS), detailed
        ),
    }
    tests |= {name: partial(_weat, name, sets) for name, sets in shipped_toml("weat.toml").items() if detailed}
    rows: list[dict[str, Any]] = []
    for name, test in tests.items():
        try:
            rows += test(vectors)
        except InputError:  # The user did not choose these lists, so one with no coverage is not an error.
            rows.append(_row(name, "not covered", None, 0.0))
    if all(row["score"] is None for row in rows):
        raise InputError(
            "no coverage: the vectors know too few of the built-in English words; give your own files or labels"
        )
    yield from rows


def prepare_tests(
    similarity: Paths,
    analogies: Paths,
    labelled: Labelled | PathLike | None,
    test: Labelled | PathLike | None,
    columns: Columns | None,
    encoding: str,
    detailed: bool,
) -> list[Test]:
    """The evaluations that were asked for, with their files read, ready for any number of vectors."""
    if test is not None and labelled is None:
        raise InputError("test documents need labelled documents to fit the probe on")
    labelled = None if labelled is None else labelled_argument("labelled", labelled)
    test = None if test is None else labelled_argument("test", test)
    pairs, questions = _named(similarity), _named(analogies)
    if columns is not None and not (pairs or questions):
        raise InputError("columns= applies to similarity and analogy files, and none was given")
    are_for_pairs = not questions or (pairs and len(columns or ()) == 3)
    of_pairs, of_questions = (columns, None) if are_for_pairs else (None, columns)
    tests: list[Test] = [
        partial(_similarity, name, read_pairs(path, of_pairs, encoding)) for name, path in pairs.items()
    ]
    tests += [
        partial(_analogies, name, read_questions(path, of_questions, encoding), detailed)
        for name, path in questions.items()
    ]
    tests += [partial(_labelled, labelled, test, detailed)] if labelled is not None else []
    return tests or [partial(_built_in, detailed)]


@long_running
def report(
    vectors: Vectors | PathLike,
    *,
    similarity: Paths = (),
    analogies: Paths = (),
    labelled: Labelled | PathLike | None = None,
    test: Labelled | PathLike | None = None,
    columns: Columns | None = None,
    encoding: str = "utf-8",
    detailed: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
) -> Table:
    """Score vectors on similarity files, analogy files and labelled documents; given none, on fastvec's own lists.

    `test` is the probe's held-out set. Three `columns` go to the similarity files, and more to the analogy files.
    `encoding` is theirs too. `detailed` adds analogy sections, 3CosMul, baselines and the built-in WEAT.
    """
    tests = prepare_tests(similarity, analogies, labelled, test, columns, encoding, detailed)
    vectors = as_vectors(vectors)
    return Table(row for run in tests for row in run(vectors))
