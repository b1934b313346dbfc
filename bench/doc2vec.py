"""fastvec.gensim's `Doc2Vec` beside gensim's own: whole constructor calls, and `infer_vector`.

FOLDER holds NAME.train.txt and NAME.test.txt in fastText's format. The texts are shuffled, lower-cased and tokenised
beforehand. A score is the share of a text's ten nearest training texts that have its label: "trained" for the training
texts' own vectors, and "inferred" for the test texts.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import gensim.models
import numpy as np
from gensim.models.doc2vec import TaggedDocument
from numpy.typing import NDArray

import fastvec.gensim
from fastvec._base import machine

from .classifier import LabelledSet
from .setting import Setting, timed

NEIGHBOURS = 10
STAGES: dict[str, dict[str, int]] = {
    "dbow": {"dm": 0},
    "dm": {"dm": 1},
    "dbow-words": {"dm": 0, "dbow_words": 1},
    "dm-sum": {"dm": 1, "cbow_mean": 0},
    "dbow-hs": {"dm": 0, "hs": 1, "negative": 0},
    "dm-hs": {"dm": 1, "hs": 1, "negative": 0},
}


class Texts:
    """Of several labels, a text has the first. One with no tokens is left out, since `corpus_file` would skip it."""

    def __init__(self, source: LabelledSet, part: str) -> None:
        rows = [(source.tokens(text), own[0]) for text, own in zip(*source.read(part), strict=True)]
        random.Random(0).shuffle(rows)
        self.tokens = [tokens for tokens, _ in rows if tokens]
        self.labels = np.array([label for tokens, label in rows if tokens])


class Contest:
    def __init__(self, setting: Setting) -> None:
        source = LabelledSet(setting.options.set, setting)
        self.setting, self.training, self.test = setting, Texts(source, "train"), Texts(source, "test")
        self.documents = [TaggedDocument(tokens, [number]) for number, tokens in enumerate(self.training.tokens)]
        self.file = setting.folder / "tokens.txt"
        self.file.write_text("".join(" ".join(tokens) + "\n" for tokens in self.training.tokens), "utf-8")

    def neighbours(self, model: Any, queries: NDArray[Any], labels: NDArray[Any], skipped: int = 0) -> float:
        """The `skipped` nearest do not count: a training text's nearest is itself."""
        known, shares = model.dv.get_normed_vectors(), []
        for start in range(0, len(queries), 1000):
            part = slice(start, start + 1000)
            nearest = np.argpartition(-queries[part] @ known.T, [skipped, skipped + NEIGHBOURS])
            shares.append(self.training.labels[nearest[:, skipped : skipped + NEIGHBOURS]] == labels[part, None])
        return float(np.concatenate(shares).mean())

    def inferred(self, model: Any) -> dict[str, float]:
        inferring = timed(lambda: [model.infer_vector(tokens) for tokens in self.test.tokens])
        score = self.neighbours(model, np.array(inferring.result), self.test.labels)
        return {"inferred": score, "inferring": inferring.seconds}

    def scores(self, model: Any) -> dict[str, float]:
        return {"trained": self.neighbours(model, model.dv.vectors, self.training.labels, 1)} | self.inferred(model)

    def run(self, options: dict[str, int]) -> None:
        def train(home: Any, corpus: dict[str, Any], seeds: Iterator[int]) -> Any:
            return home.Doc2Vec(**corpus, workers=self.setting.options.threads, seed=next(seeds), **options)

        # This loads or compiles the kernels, which no comparison counts.
        train(fastvec.gensim, {"documents": self.documents[:99], "min_count": 1}, count()).infer_vector(
            self.documents[0].words
        )
        corpora = {"list": {"documents": self.documents}, "corpus_file": {"corpus_file": str(self.file)}}
        contenders = {
            f"{home.__name__}, {form}": partial(train, home, corpora[form], count(1))
            for home in (fastvec.gensim, gensim.models)
            for form in corpora
        }
        title = f"Doc2Vec({', '.join(f'{name}={value}' for name, value in options.items())})"
        table = self.setting.by_turns(title, contenders, self.scores)
        training, inferring = (np.reshape(table[name], (2, -1)).min(axis=1) for name in ("seconds", "inferring"))
        print(f"At their best: training {training[1] / training[0]:.1f} times gensim, ", end="")
        print(f"and infer_vector {inferring[1] / inferring[0]:.1f} times\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "stages", nargs="*", metavar="STAGE", default=["dbow", "dm"], help=f"any of: {', '.join(STAGES)}"
    )
    parser.add_argument("--set", default="20ng", metavar="NAME")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=machine.cores())
    arguments = parser.parse_intermixed_args()
    if unknown := [stage for stage in arguments.stages if stage not in STAGES]:
        parser.error(f"there is no stage {unknown[0]!r}")
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(Setting(arguments, Path(folder)))
        for stage in arguments.stages:
            contest.run(STAGES[stage])
