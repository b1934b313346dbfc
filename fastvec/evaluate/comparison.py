"""A table of scores, for one set of vectors or for several side by side."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np
import pyarrow as pa

from .._base.checks import InputError, InputTypeError, PathLike, one_of
from .._base.linalg import has_vector
from .._base.results import Table
from .._base.shipped import shipped_toml
from .._base.threads import long_running
from ..corpus import as_corpus
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..settings import METHODS, READING_OPTIONS, TrainOptions, lists_options, options_of
from ..text import files
from ..text.labelled import Labelled, labelled_argument
from ..train import Plan, load_kernels, train
from ..vectors import Vectors, as_vectors
from . import bias, labels, words
from .gold import Columns, Questions, RatedPairs, read_pairs, read_questions

Paths: TypeAlias = PathLike | Iterable[PathLike]
Results: TypeAlias = Iterator[dict[str, Any]]
Methods: TypeAlias = Iterable[str] | Mapping[str, Mapping[str, Any]]


def find_all(paths: Paths) -> list[Path]:
    return [file for path in ([paths] if isinstance(paths, str | os.PathLike) else paths) for file in files.find(path)]


def _named(paths: Paths) -> dict[str, Path]:
    """By file name, or by whole path if names clash."""
    found = find_all(paths)
    by_name = {path.name: path for path in found}
    return by_name if len(by_name) == len(found) else {str(path): path for path in found}


def _row(test: str, measure: str, score: float | None, coverage: float | None = None, **more: Any) -> dict[str, Any]:
    return {"test": test, "measure": measure, "score": score, "coverage": coverage} | more


def _similarity(name: str, pairs: RatedPairs, vectors: Vectors) -> Results:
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
    questions = read_questions(words.BUILT_IN_QUESTIONS)
    tests = {
        "built-in pairs": _similarity("built-in pairs", read_pairs(words.BUILT_IN_PAIRS), vectors),
        "built-in analogies": _analogies("built-in analogies", questions, detailed, vectors),
    }
    tests |= {name: _weat(name, sets, vectors) for name, sets in shipped_toml("weat.toml").items() if detailed}
    rows: list[dict[str, Any]] = []
    for name, results in tests.items():
        try:
            rows += results
        except InputError:  # The user did not choose these lists, so one with no coverage is not an error.
            rows.append(_row(name, "not covered", None, 0.0))
    if all(row["score"] is None for row in rows):
        raise InputError(
            "no coverage: the vectors know too few of the built-in English words; give your own files or labels"
        )
    yield from rows


def _evaluations(
    similarity: Paths,
    analogies: Paths,
    labelled: Labelled | PathLike | None,
    test: Labelled | PathLike | None,
    columns: Columns | None,
    encoding: str,
    detailed: bool,
) -> Callable[[Vectors], Results]:
    """The evaluations that were asked for, with their files read, ready for any number of vectors."""
    if test is not None and labelled is None:
        raise InputError("test documents need labelled documents to fit the probe on")
    training = None if labelled is None else labelled_argument("labelled", labelled)
    held_out = None if test is None else labelled_argument("test", test)
    pair_files = _named(similarity)
    question_files = _named(analogies)
    if columns is not None and not (pair_files or question_files):
        raise InputError("columns= applies to similarity and analogy files, and none was given")
    are_for_pairs = not question_files or (pair_files and len(columns or ()) == 3)
    of_pairs, of_questions = (columns, None) if are_for_pairs else (None, columns)
    pairs = {name: read_pairs(path, of_pairs, encoding) for name, path in pair_files.items()}
    questions = {name: read_questions(path, of_questions, encoding) for name, path in question_files.items()}

    def results(vectors: Vectors) -> Results:
        for name in pairs:
            yield from _similarity(name, pairs[name], vectors)
        for name in questions:
            yield from _analogies(name, questions[name], detailed, vectors)
        if training:
            yield from _labelled(training, held_out, detailed, vectors)

    return results if pairs or questions or training else partial(_built_in, detailed)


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
    results = _evaluations(similarity, analogies, labelled, test, columns, encoding, detailed)
    return Table(results(as_vectors(vectors)))


def _on_shared_words(entries: dict[str, Vectors]) -> dict[str, Vectors]:
    """All with the same words in the same order, and the first one's tokeniser. A row of zeros is no word."""
    first = next(iter(entries.values()))
    known = [set(compress(entry.words, has_vector(entry.matrix))) for entry in entries.values()]
    words = [word for word in first.words if all(word in each for each in known)]
    if not words:
        raise InputError(f"{', '.join(entries)} have no word in common; were they tokenised alike?")
    shared = Vocabulary(pa.array(words, vocabulary_of(first).array.type), None, vocabulary_of(first).recipe)
    return {
        name: Vectors(shared, entry.matrix[np.array(vocabulary_of(entry).known_rows(words))], subwords=entry.subwords)
        for name, entry in entries.items()
    }


def _runs(methods: Methods, shared: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each run's name and its keywords for `train`, checked now and not after the training before it."""
    if not isinstance(methods, Mapping):
        methods = {method: {"method": method} for method in ([methods] if isinstance(methods, str) else methods)}
    runs = {}
    for name, recipe in methods.items():
        if not isinstance(recipe, Mapping):
            raise InputTypeError(f"the recipe {name!r} must be a dict of options, such as {{'method': 'cbow'}}")
        known = options_of(METHODS[one_of("method", recipe.get("method") or "skipgram", METHODS)])
        runs[name] = {"method": None} | {option: shared[option] for option in shared if option in known} | dict(recipe)
    unclaimed = {option: shared[option] for option in shared if not any(option in run for run in runs.values())}
    for run in runs.values():
        Plan(run["method"], {option: run[option] for option in run if option != "method"} | unclaimed)
    return runs


def _as_one_row(results: Results) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for score in results:
        name = score.pop("test")
        del score["measure"]
        if "chance" in score:
            del score["coverage"]
        row |= {name: score.pop("score")} | {f"{name} {detail}": value for detail, value in score.items()}
    return row


@lists_options
@long_running
def compare(
    source: Any,
    methods: Methods = tuple(METHODS),
    *,
    vectors: Mapping[str, Vectors | PathLike] | None = None,
    similarity: Paths = (),
    analogies: Paths = (),
    labelled: Labelled | PathLike | None = None,
    test: Labelled | PathLike | None = None,
    columns: Columns | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **keywords: Unpack[TrainOptions],
) -> Table:
    """Train each method on one corpus, add `vectors` by name, and score them all on the words that they share.

    `methods` lists methods, or maps names to recipes, as in `{"plain": {}, "wide": {"method": "cbow", "window": 10}}`.
    Each option goes to the methods that have it, unless a recipe sets it. The evaluations are `evaluate.report`'s.
    """
    options: dict[str, Any] = dict(keywords)
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    runs = _runs(methods, options)
    encoding = reading.get("encoding") or "utf-8"
    results = _evaluations(similarity, analogies, labelled, test, columns, encoding, detailed=False)
    if vectors is not None and not isinstance(vectors, Mapping):
        raise InputTypeError("vectors must map a name to each Vectors or path, as in {'mine': model}")
    loaded = {name: as_vectors(entry) for name, entry in (vectors or {}).items()}
    clashes = loaded.keys() & runs
    if clashes:
        raise InputError(f"{clashes.pop()!r} names both a method and loaded vectors; rename the vectors")
    if not runs and not loaded:
        raise InputError("there is nothing to compare; give methods or vectors")

    corpus = as_corpus(source, **reading) if runs else None
    trained: dict[str, Vectors] = {}
    seconds = {}
    # SVD goes first: it refuses a corpus with fewer words than `dim`, and that should not wait for the others.
    for name in sorted(runs, key=lambda name: runs[name]["method"] != "svd"):
        load_kernels(**runs[name])
        started = time.perf_counter()
        trained[name] = train(corpus, threads=threads, progress=progress, **runs[name])
        seconds[name] = time.perf_counter() - started
    return Table(
        {"vectors": name, "seconds": seconds.get(name), "shared words": len(entry)} | _as_one_row(results(entry))
        for name, entry in _on_shared_words({name: trained[name] for name in runs} | loaded).items()
    )
