"""The classifier with no options, beside tuned fastText and beside TF-IDF with a linear SVM.

FOLDER holds NAME.train.txt and NAME.test.txt for each set, in fastText's format. fastText gets the text lower-cased and
tokenised beforehand, which is not timed. A set whose name begins with "lid" is one of languages.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import fastvec
from fastvec._base import machine

from .setting import Setting, Timed, timed

_TOKEN = re.compile(r"\w+(?:'\w+)?|[^\w\s]")
TUNED = {"lr": 1.0, "epoch": 25, "wordNgrams": 2}  # The recipes of its tutorials.
_TUNED_FOR_LANGUAGES = {"lr": 0.5, "epoch": 25, "minn": 2, "maxn": 4, "dim": 32}
_FASTTEXT = """
import json, sys, time, fasttext
started = time.perf_counter()
model = fasttext.train_supervised(sys.argv[1], verbose=0, **json.loads(sys.argv[3]))
training = time.perf_counter() - started
lines = [line.rstrip("\\n") for line in open(sys.argv[2], encoding="utf-8", newline="\\n")]
started = time.perf_counter()
model.predict(lines)
print(json.dumps([training, time.perf_counter() - started, model.test(sys.argv[2])[1]]))
"""
_PEAK = """
import re, sys, fastvec
fastvec.train_classifier(sys.argv[1], threads=int(sys.argv[2]))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


class LabelledSet:
    def __init__(self, name: str, setting: Setting) -> None:
        self.name, self.setting, self.threads = name, setting, setting.options.threads
        self.training = Path(setting.options.folder, f"{name}.train.txt")
        self.texts, self.labels = self.read("test")

    def read(self, part: str) -> tuple[list[str], list[list[str]]]:
        with self.training.with_name(f"{self.name}.{part}.txt").open(encoding="utf-8", newline="\n") as lines:
            rows = [re.split(r"__label__(\S+) ", line.rstrip("\n")) for line in lines]
        return [row[-1] for row in rows], [row[1::2] for row in rows]

    def tokens(self, text: str) -> list[str]:
        return (str.split if self.name.startswith("lid") else _TOKEN.findall)(text.lower().replace("<br />", " "))

    @cached_property
    def token_files(self) -> list[Path]:
        paths = [self.setting.folder / f"{self.name}.{part}" for part in ("train", "test")]
        for path in paths:
            rows = zip(*self.read(path.suffix[1:]), strict=True)
            lines = (" ".join([*(f"__label__{label}" for label in own), *self.tokens(text)]) for text, own in rows)
            path.write_text("\n".join(lines) + "\n", "utf-8")
        return paths

    def precision(self, guesses: Any) -> float:
        return statistics.mean(guess in own for guess, own in zip(guesses, self.labels, strict=True))

    def train(self, source: Path | None = None) -> fastvec.Classifier:
        return fastvec.train_classifier(source or self.training, threads=self.threads, progress=False)

    def ours(self) -> Timed:
        run = timed(self.train)
        predicting = timed(partial(run.result.predict, self.texts))
        return Timed(run.seconds, {"precision": self.precision(predicting.result), "predicting": predicting.seconds})

    def fasttext(self) -> Timed:
        options = (_TUNED_FOR_LANGUAGES if self.name.startswith("lid") else TUNED) | {"thread": self.threads}
        python = os.environ.get("FASTTEXT_PYTHON", sys.executable)
        output = subprocess.check_output([python, "-c", _FASTTEXT, *self.token_files, json.dumps(options)])
        seconds, predicting, precision = json.loads(output)
        return Timed(seconds, {"precision": precision, "predicting": predicting})

    def svm(self) -> Any:
        """On words and pairs. Of several labels, it learns the first."""
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        features = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), tokenizer=self.tokens, token_pattern=None)
        if self.name.startswith("lid"):
            features = TfidfVectorizer(sublinear_tf=True, ngram_range=(2, 4), analyzer="char_wb")
        texts, labels = self.read("train")
        return make_pipeline(features, LinearSVC()).fit(texts, [own[0] for own in labels])


def speed(sets: list[LabelledSet]) -> None:
    tables = [own.setting.by_turns(own.name, {"fastvec": own.ours, "fastText": own.fasttext}, dict) for own in sets]
    (ours, theirs), precisions = np.sum([t["seconds"] for t in tables], 0), np.mean([t["precision"] for t in tables], 0)
    print(f"In all {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f} times; precision {precisions.round(4)}\n")


def scores(sets: list[LabelledSet]) -> None:
    """Precision at 1 beside the SVM's, the expected calibration error in 15 bins, and a new process's peak memory."""
    rows = []
    for own in sets:
        best = [found[0] for found in own.train().top(own.texts, 1)]
        chances = np.array([chance for _, chance in best])
        are_right = np.array([label in labels for (label, _), labels in zip(best, own.labels, strict=True)])
        error = _calibration_error(chances, are_right)
        peak = int(subprocess.check_output([sys.executable, "-c", _PEAK, own.training, str(own.threads)])) / 2**20
        precisions = own.precision(label for label, _ in best), own.precision(own.svm().predict(own.texts))
        rows.append(
            dict(zip(["set", "precision", "SVM", "ECE", "GB"], [own.name, *precisions, error, peak], strict=True))
        )
    print(fastvec.Table(rows), end="\n\n")


def one_text(sets: list[LabelledSet]) -> None:
    def one_by_one(own: LabelledSet, model: Any) -> dict[str, float]:
        return {"precision": own.precision([model.predict([text])[0] for text in own.texts])}

    for own in sets:
        contenders = {"fastvec": partial(one_by_one, own, own.train()), "SVM": partial(one_by_one, own, own.svm())}
        own.setting.by_turns(f"{len(own.texts):,} calls on {own.name}", contenders, dict)


def tenfold(sets: list[LabelledSet]) -> None:
    """A tenth of the rows against all of them. If the time a token stays level, the speed is 10."""
    for own in sets:
        lines = own.training.read_bytes().splitlines(keepends=True)
        (tenth := own.setting.folder / "tenth.txt").write_bytes(b"".join(lines[::10]))
        contenders = {"a tenth": partial(own.train, tenth), "all": own.train}
        own.setting.by_turns(
            own.name, contenders, lambda found, own=own: {"precision": own.precision(found.predict(own.texts))}
        )


def compact(sets: list[LabelledSet]) -> None:
    """Precision, and the mean probability of the best label, from a plain file and from smaller ones."""
    rows = []
    for own in sets:
        classifier, path = own.train(), own.setting.folder / "classifier.parquet"
        limit = 5_000_000 if own.name.startswith("lid") else 2_000_000
        for options in ({}, {"compact": True}, {"max_bytes": limit}, {"max_bytes": limit // 8}):
            classifier.save(path, **options)
            labels, chances = zip(*(best for (best,) in fastvec.load(path).top(own.texts, 1)), strict=True)
            facts = {"MB": path.stat().st_size / 1e6, "precision": own.precision(labels), "sure": np.mean(chances)}
            rows.append({"set": own.name, "options": options} | facts)
    print(fastvec.Table(rows), end="\n\n")


def _calibration_error(chances: Any, are_right: Any) -> float:
    return float(
        np.abs(np.bincount(np.minimum(15 * chances, 14).astype(int), are_right - chances)).sum() / len(chances)
    )


def unlabelled(sets: list[LabelledSet]) -> None:
    """A few rows of each label, alone and with the other training rows unlabelled. Means of one draw a run."""
    rows = []
    for own in sets:
        texts, labels = own.read("train")
        draws = []
        for seed in range(own.setting.options.runs):
            seen: Counter[str] = Counter()
            kept: list[Any] = [None] * len(texts)
            for row in np.random.default_rng(seed).permutation(len(texts)):
                seen[labels[row][0]] += 1
                kept[row] = labels[row] if seen[labels[row][0]] <= own.setting.options.each else None
            train = partial(fastvec.train_classifier, threads=own.threads, progress=False)
            alone = train(*zip(*((text, given) for text, given in zip(texts, kept, strict=True) if given), strict=True))
            with_all = timed(partial(train, texts, labels))
            run = timed(partial(train, texts, kept, unlabelled=True))
            guesses, chances = zip(*(best for (best,) in run.result.top(own.texts, 1)), strict=True)
            are_right = np.array([guess in given for guess, given in zip(guesses, own.labels, strict=True)])
            error = _calibration_error(np.array(chances), are_right)
            draws.append(
                [own.precision(alone.predict(own.texts)), are_right.mean(), error, run.seconds, with_all.seconds]
            )
        names = "alone", "with unlabelled", "ECE", "seconds", "with all labels"
        rows.append({"set": own.name} | dict(zip(names, np.mean(draws, 0).tolist(), strict=True)))
    print(fastvec.Table(rows), end="\n\n")


STAGES: dict[str, Callable[[list[LabelledSet]], None]] = {
    "speed": speed,
    "scores": scores,
    "one-text": one_text,
    "tenfold": tenfold,
    "compact": compact,
    "unlabelled": unlabelled,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("sets", nargs="*", metavar="NAME", help="by default, all in the folder")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--each", type=int, default=20, help="labelled rows of each label, for `unlabelled`")
    parser.add_argument("--threads", type=int, default=machine.cores())
    options = parser.parse_intermixed_args()
    names = options.sets or sorted(path.name.removesuffix(".train.txt") for path in options.folder.glob("*.train.txt"))
    fastvec.train_classifier(["a few words", "to warm up"] * 999, [0, 1] * 999).predict(["a few"] * 999)
    with tempfile.TemporaryDirectory() as folder:
        STAGES[options.stage]([LabelledSet(name, Setting(options, Path(folder))) for name in names])
