"""What every measuring command shares: a corpus, the scores, and timing by turns."""

import argparse
import gc
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import fastvec
from fastvec._base import machine
from fastvec._base.results import Table
from fastvec.evaluate.comparison import find_all

EQUAL: dict[str, Any] = {  # gensim's defaults.
    **{"dim": 100, "window": 5, "negatives": 5, "min_count": 5, "epochs": 5, "subsample": 1e-3},
    **{"learning_rate": 0.025, "noise_exponent": 0.75, "combine": "input", "subtract_mean": False},
}
ANALOGY_WORDS = 30_000


@dataclass
class Setting:
    options: argparse.Namespace
    folder: Path

    @cached_property
    def corpus(self) -> fastvec.Corpus:
        if self.options.corpus == "gibbon":
            return fastvec.datasets.gibbon()
        return fastvec.Corpus.build(self.options.corpus, tokenizer="whitespace")

    @cached_property
    def token_file(self) -> str:
        """The corpus's own tokens as plain text, so that a peer trains on exactly the same."""
        with (path := self.folder / "tokens.txt").open("w", encoding="utf-8") as file:
            file.writelines(" ".join(map(str, document)) + "\n" for document in self.corpus)
        return str(path)

    @cached_property
    def tests(self) -> tuple[list[Path], Path]:
        from gensim.test.utils import datapath

        pairs = self.options.similarity or [datapath("wordsim353.tsv"), datapath("simlex999.txt")]
        return find_all(pairs), Path(self.options.analogies or datapath("questions-words.txt"))

    def scores(self, vectors: Any) -> dict[str, Any]:
        """Mean Spearman correlation over the similarity files, and 3CosAdd accuracy among the most frequent words."""
        if hasattr(vectors, "index_to_key"):
            vectors = fastvec.Vectors(vectors.index_to_key, vectors.vectors)
        pairs, questions = self.tests
        return {
            "similarity": statistics.mean(fastvec.evaluate.similarity(vectors, path).spearman for path in pairs),
            "analogy": fastvec.evaluate.analogies(vectors, questions, max_vocab=ANALOGY_WORDS).accuracy,
        }

    def by_turns(
        self,
        title: str,
        contenders: dict[str, Callable[[], Any]],
        describe: Callable[[Any], dict[str, Any]] | None = None,
    ) -> Table:
        """Run the contenders in turn and print medians, with speeds relative to the last. `Timed` sets its own time."""
        runs: dict[str, list[dict[str, Any]]] = {name: [] for name in contenders}
        for _ in range(self.options.runs):
            for name, contender in contenders.items():
                gc.collect()
                outcome = timed(contender)
                outcome = outcome.result if isinstance(outcome.result, Timed) else outcome
                runs[name].append({"seconds": outcome.seconds} | (describe or self.scores)(outcome.result))
                del outcome
        medians = {
            name: {key: statistics.median_low(run[key] for run in runs[name]) for key in runs[name][0]} for name in runs
        }
        base = list(medians.values())[-1]["seconds"]
        table = Table({title: name, "speed": base / row["seconds"]} | row for name, row in medians.items())
        print(table, end="\n\n", flush=True)
        return table


@dataclass
class Timed:
    seconds: float
    result: Any


def timed(function: Callable[[], Any]) -> Timed:
    started = time.perf_counter()
    result = function()
    return Timed(time.perf_counter() - started, result)


def warm_up(**options: Any) -> None:
    """Load or compile the kernels, which no comparison counts."""
    fastvec.train(["a few words to warm up"] * 9, progress=False, **{"dim": 2} | options)


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    corpus_help = "'gibbon', the default, or a file with a document a line and spaces between tokens"
    parser.add_argument("corpus", nargs="?", default="gibbon", help=corpus_help)
    parser.add_argument("--similarity", nargs="+", help="default: WordSim-353 and SimLex-999, from gensim's package")
    parser.add_argument("--analogies", help="default: the Google questions, from gensim's package")
    parser.add_argument("--runs", type=int, default=3)
    return parser


def run_stages(description: str | None, stages: dict[str, Callable[[Setting], None]], default: list[str]) -> None:
    parser = argument_parser(description)
    parser.add_argument("stages", nargs="*", metavar="STAGE", default=default, help=f"any of: {', '.join(stages)}")
    parser.add_argument("--threads", type=int, default=machine.cores())
    options = parser.parse_intermixed_args()
    if unknown := set(options.stages) - stages.keys():
        parser.error(f"there is no stage {unknown.pop()!r}; choose from {', '.join(stages)}")
    with tempfile.TemporaryDirectory() as folder:
        setting = Setting(options, Path(folder))
        for stage in options.stages:
            stages[stage](setting)
