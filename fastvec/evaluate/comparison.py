"""Several methods and any loaded vectors, side by side."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from .._base.atomic import PathLike
from .._base.checks import one_of
from .._base.table import Table
from ..corpus import as_corpus
from ..corpus.vocabulary import Vocabulary
from ..settings import METHODS, READING_OPTIONS, TrainOptions, lists_options, make_settings, options_of
from ..text.labelled import Labelled
from ..train import load_kernels, train
from ..vectors import Vectors, load
from .files import read_pairs, read_questions
from .summary import Paths, find_all, report


def _on_shared_words(entries: dict[str, Vectors]) -> dict[str, Vectors]:
    """All with the same words in the same order, and the first one's tokeniser."""
    first, *others = entries.values()
    words = [word for word in first.words if all(word in other.vocabulary.rows for other in others)]
    if not words:
        raise ValueError(f"{', '.join(entries)} have no word in common; were they tokenised alike?")
    shared = Vocabulary(pa.array(words, first.vocabulary.array.type), None, first.vocabulary.recipe)
    return {
        name: Vectors(shared, entry.matrix[np.array(entry.vocabulary.known_rows(words))])
        for name, entry in entries.items()
    }


@lists_options
def compare(
    source: Any,
    methods: Iterable[str] = tuple(METHODS),
    *,
    vectors: Mapping[str, Vectors | PathLike] | None = None,
    similarity: Paths = (),
    analogies: Paths = (),
    labelled: Labelled | None = None,
    test: Labelled | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **keywords: Unpack[TrainOptions],
) -> Table:
    """Train each method on one corpus, add `vectors` by name, and score them all on the words that they share.

    The evaluations are those of `evaluate.report`. Each option goes to the methods that have it.
    """
    options: dict[str, Any] = dict(keywords)
    methods = [one_of("method", method, METHODS) for method in ([methods] if isinstance(methods, str) else methods)]
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    own = {
        method: {name: options[name] for name in options_of(METHODS[method]) if name in options} for method in methods
    }
    unclaimed = {name: value for name, value in options.items() if not any(name in taken for taken in own.values())}
    # Mistakes in the options and the files come out now, not after the training.
    for method in methods:
        make_settings(method, own[method] | unclaimed)
    if test is not None and labelled is None:
        raise ValueError("test documents need labelled documents to fit the probe on")
    if vectors is not None and not isinstance(vectors, Mapping):
        raise TypeError("vectors must map a name to each Vectors or path, as in {'mine': model}")
    similarity, analogies = find_all(similarity), find_all(analogies)
    _ = [read_pairs(path) for path in similarity], [read_questions(path) for path in analogies]
    loaded = {name: entry if isinstance(entry, Vectors) else load(entry) for name, entry in (vectors or {}).items()}
    if clashes := loaded.keys() & methods:
        raise ValueError(f"{clashes.pop()!r} names both a method and loaded vectors; rename the vectors")
    if not methods and not loaded:
        raise ValueError("there is nothing to compare; give methods or vectors")

    corpus = as_corpus(source, progress, **reading) if methods else None
    trained: dict[str, Vectors] = {}
    seconds = {}
    # SVD goes first: it refuses a corpus with fewer words than `dim`, and that should not wait for the others.
    for method in sorted(methods, key=lambda method: method != "svd"):
        load_kernels(method)
        started = time.perf_counter()
        trained[method] = train(corpus, method, threads=threads, progress=progress, **own[method])
        seconds[method] = time.perf_counter() - started
    table = Table()
    for name, entry in _on_shared_words({method: trained[method] for method in methods} | loaded).items():
        row = {"vectors": name, "seconds": seconds.get(name), "shared words": len(entry)}
        for score in report(
            entry, similarity=similarity, analogies=analogies, labelled=labelled, test=test, detailed=False
        ):
            beside = "chance" if "chance" in score else "coverage"
            row |= {score["test"]: score["score"], f"{score['test']} {beside}": score[beside]}
        table.append(row)
    return table
