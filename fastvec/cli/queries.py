"""Commands that look into vectors, corpora and counts."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from .._base import store
from .._base.table import Table, printable
from ..corpus import Corpus
from ..corpus.vocabulary import Vocabulary
from ..counts import Cooccurrence
from ..training.checkpoint import CHECKPOINT_FILE
from ..vectors import Model, load
from ..vectors.model import summary
from ..vectors.neighbours import METRICS
from . import flags


def similar(options: Namespace) -> None:
    """List the neighbours of words."""
    vectors, query = load(options.vectors), flags.given(options, ["topn", "metric"])
    tables = {word: vectors.neighbours(word, **query) for word in flags.typed(vectors.vocabulary, options.words)}
    print("\n\n".join(f"{word}\n{table}" if len(tables) > 1 else str(table) for word, table in tables.items()))


def analogy(options: Namespace) -> None:
    """Find the words nearest to A - B + C."""
    vectors = load(options.vectors)
    a, b, c, *expected = flags.typed(vectors.vocabulary, flags.given(options, ["a", "b", "c", "expect"]).values())
    ranks = [f"{word} is answer number {vectors.analogy_rank(a, b, c, word):,}" for word in expected]
    answers = vectors.analogy(a, b, c, **flags.given(options, ["topn"]))
    print(Table({"word": word, "cosine": score} for word, score in answers), *ranks, sep="\n")


def _describe(vocabulary: Vocabulary) -> dict[str, Any]:
    facts: dict[str, Any] = {"words": len(vocabulary), "first words": ", ".join(map(str, vocabulary.head(10).words))}
    if vocabulary.recipe:
        recipe = vocabulary.recipe.to_json()
        options = {
            name: len(value) if isinstance(value, list) else value for name, value in recipe["tokenizer"].items()
        }
        facts["tokenizer"] = ", ".join(f"{name}={value!r}" for name, value in options.items())
        facts["phrases"] = sum(map(len, recipe["phrases"]))
    return facts


def info(options: Namespace) -> None:
    """Describe a vector file, or a stored corpus, counts or checkpoint."""
    kind = store.kind_of(options.file) or "vectors"
    if kind == "corpus":
        corpus = Corpus.open(options.file)
        facts = {
            "tokens": corpus.n_tokens,
            "documents": corpus.n_documents,
            "empty documents skipped": corpus.n_skipped,
        }
        facts |= _describe(corpus.vocabulary)
    elif kind == "co-occurrence":
        counts = Cooccurrence.open(options.file)
        facts = {"cells": counts.cells.most()} | _describe(counts.vocabulary) | asdict(counts.settings)
    elif kind == "checkpoint":
        header = store.Stored(options.file, CHECKPOINT_FILE).header
        facts = {"epochs done": len(header["history"])} | header["identity"]
    else:
        vectors = load(options.file)
        facts = summary(vectors) | _describe(vectors.vocabulary)
        facts |= (
            {name: value for name, value in asdict(vectors.settings).items() if name not in facts}
            if isinstance(vectors, Model)
            else {}
        )
    for name, value in ({"kind": kind} | facts).items():
        shown = f"{value:,}" if type(value) is int else f"{value:.4g}" if isinstance(value, float) else value
        print(f"{name}: {printable(str(shown))}")


def add_commands(commands: Any) -> None:
    parser = flags.command(commands, "similar", similar)
    parser.add_argument("vectors", help="a vector file in any format")
    parser.add_argument("words", nargs="+")
    parser.add_argument("-n", "--topn", type=int, metavar="N", help="how many neighbours (default: 10)")
    parser.add_argument("--metric", choices=METRICS, help="(default: cosine)")

    parser = flags.command(commands, "analogy", analogy)
    parser.add_argument("vectors", help="a vector file in any format")
    for name in "abc":
        parser.add_argument(name, metavar=name.upper())
    parser.add_argument("-n", "--topn", type=int, metavar="N", help="how many answers (default: 10)")
    parser.add_argument("--expect", metavar="WORD", help="also give this answer's rank")

    flags.command(commands, "info", info).add_argument("file")
