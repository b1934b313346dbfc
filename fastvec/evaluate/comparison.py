"""Several methods and any loaded vectors, side by side."""

import time
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, TypeAlias, Unpack

import numpy as np
import pyarrow as pa

from .._base.calls import long_running
from .._base.checks import InputError, InputTypeError, PathLike, one_of
from .._base.linalg import has_vector
from .._base.table import Table
from ..corpus import as_corpus
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..settings import METHODS, READING_OPTIONS, TrainOptions, lists_options, options_of
from ..text.labelled import Labelled
from ..train import Plan, load_kernels, train
from ..training.controls import Controls
from ..vectors import Vectors, as_vectors
from .sheets import Columns
from .summary import Paths, Test, prepare_tests

Methods: TypeAlias = Iterable[str] | Mapping[str, Mapping[str, Any]]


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
        Plan(run["method"], {option: run[option] for option in run if option != "method"} | unclaimed, Controls())
    return runs


def _scores(vectors: Vectors, tests: list[Test]) -> dict[str, Any]:
    """The rows that `report` would give, as one row."""
    row: dict[str, Any] = {}
    for score in (score for run in tests for score in run(vectors)):
        name, _ = score.pop("test"), score.pop("measure")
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
    tests = prepare_tests(similarity, analogies, labelled, test, columns, encoding, detailed=False)
    if vectors is not None and not isinstance(vectors, Mapping):
        raise InputTypeError("vectors must map a name to each Vectors or path, as in {'mine': model}")
    loaded = {name: as_vectors(entry) for name, entry in (vectors or {}).items()}
    if clashes := loaded.keys() & runs:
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
        {"vectors": name, "seconds": seconds.get(name), "shared words": len(entry)} | _scores(entry, tests)
        for name, entry in _on_shared_words({name: trained[name] for name in runs} | loaded).items()
    )
