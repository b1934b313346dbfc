"""Commands that look into vectors, corpora and counts."""

from argparse import Namespace
from dataclasses import asdict
from typing import Any

from .. import store
from ..corpus import Corpus, as_corpus
from ..counts import Cooccurrence
from ..model import Model, load
from ..neighbours import METRICS
from ..table import Table, printable
from ..vocabulary import Vocabulary
from . import flags


def similar(options: Namespace) -> None:
    """List the neighbours of words."""
    vectors, query = load(options.vectors), flags.given(options, ["topn", "metric"])
    tables = {word: vectors.neighbours(word, **query) for word in flags.typed(vectors._vocabulary, options.words)}
    print("\n\n".join(f"{word}\n{table}" if len(tables) > 1 else str(table) for word, table in tables.items()))


def analogy(options: Namespace) -> None:
    """Find the words nearest to A - B + C."""
    vectors = load(options.vectors)
    a, b, c, *expected = flags.typed(vectors._vocabulary, flags.given(options, ["a", "b", "c", "expect"]).values())
    ranks = [f"{word} is answer number {vectors.analogy_rank(a, b, c, word):,}" for word in expected]
    answers = vectors.analogy(a, b, c, **flags.given(options, ["topn"]))
    print(Table({"word": word, "cosine": score} for word, score in answers), *ranks, sep="\n")


def concordance(options: Namespace) -> None:
    """Show the uses of a word in a corpus."""
    corpus = as_corpus(flags.source_of(options), None, **flags.reading_of(options))
    (word,) = flags.typed(corpus._vocabulary, [options.word])
    uses = corpus.concordance(word, **flags.given(options, ["window", "limit"]))
    sides = [[printable(" ".join(map(str, side))) for side in (use.left, [use.word], use.right)] for use in uses]
    width = max((len(left) for left, _, _ in sides), default=0)
    for left, middle, right in sides:
        print(f"{left:>{width}}  {middle}  {right}".rstrip())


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
        facts |= _describe(corpus._vocabulary)
    elif kind == "co-occurrence":
        counts = Cooccurrence.open(options.file)
        facts = {"cells": counts._most_cells()} | _describe(counts._vocabulary) | asdict(counts.settings)
    elif kind == "checkpoint":
        header = store.Stored(options.file, kind).header
        facts = {"epochs done": len(header["history"])} | header["identity"]
    else:
        vectors = load(options.file)
        facts = vectors._summary() | _describe(vectors._vocabulary)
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

    parser = flags.command(commands, "concordance", concordance)
    flags.add_source(parser)
    parser.add_argument("word")
    parser.add_argument("--window", type=int, metavar="N", help="tokens on each side (default: 5)")
    parser.add_argument("--limit", type=int, metavar="N", help="show only the first uses")

    flags.command(commands, "info", info).add_argument("file")
