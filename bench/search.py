"""`DocumentIndex` with no options, beside bm25s with Snowball's stemmer and its stop words.

For `judged`, PATH has a folder in BEIR's layout for each collection, whose name may end in "-ru", "-ar" or "-zh".
For `topics`, it holds NAME.train.txt and NAME.test.txt in fastText's format. For `million`, it is a file of English.
"""

import argparse
import gzip
import json
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bm25s
import numpy as np
import Stemmer

import fastvec
from fastvec._base import machine

from .classifier import LabelledSet
from .setting import Setting, Timed, timed

_DISCOUNTS = 1 / np.log2(np.arange(2, 12))


class Bm25s:
    """Chinese has no stemmer, and is read by pairs of characters."""

    def __init__(self, documents: list[str], name: str = "", backend: str = "numpy") -> None:
        self._language = {"-ru": "russian", "-ar": "arabic", "-zh": None}.get(name[-3:], "english")
        self._index = bm25s.BM25(backend=backend)
        self._index.index(self._tokens(documents, return_ids=True), show_progress=False)

    def _tokens(self, texts: list[str], return_ids: bool = False) -> Any:
        if not self._language:
            runs = (re.findall(r"\w+", text.lower()) for text in texts)
            return [[run[k : k + 2] for run in own for k in range(max(len(run) - 1, 1))] for own in runs]
        stop_words = None if self._language == "arabic" else self._language
        stemmer = Stemmer.Stemmer(self._language)
        return bm25s.tokenize(texts, stopwords=stop_words, stemmer=stemmer, return_ids=return_ids, show_progress=False)

    def best(self, queries: list[str]) -> Any:
        return self._index.retrieve(self._tokens(queries), k=10, show_progress=False, n_threads=machine.cores())[0]


def _best(index: Any, queries: list[str]) -> Any:
    return index.best(queries) if isinstance(index, Bm25s) else [row["document"] for row in index.search_batch(queries)]


def _compare(setting: Setting, name: str, documents: list[str], score: Callable[[Any], dict[str, float]]) -> None:
    """The seconds are those of the CPU, for building."""
    vectors = fastvec.train(documents, progress=False)
    build = partial(fastvec.DocumentIndex.build, documents, progress=False)

    def scored(make: Callable[[], Any]) -> Timed:
        started = time.process_time()
        index = make()
        return Timed(time.process_time() - started, score(index))

    makers = {"no options": build, "given vectors": partial(build, vectors), "bm25s": partial(Bm25s, documents, name)}
    setting.by_turns(name, {own: partial(scored, make) for own, make in makers.items()}, dict)


def _records(folder: Path, name: str) -> dict[str, str]:
    (path,) = folder.glob(f"{name}.jsonl*")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return {row["_id"]: f"{row.get('title', '')} {row['text']}".strip() for row in map(json.loads, lines)}


def _ndcg(queries: list[str], gains: list[dict[int, int]], index: Any) -> dict[str, float]:
    scores = []
    for found, own in zip(_best(index, queries), gains, strict=True):
        ideal = sorted(own.values(), reverse=True)[:10]
        gained = [own.get(number, 0) for number in found]
        scores.append(np.dot(gained, _DISCOUNTS[: len(gained)]) / np.dot(ideal, _DISCOUNTS[: len(ideal)]))
    return {"nDCG@10": float(np.mean(scores))}


def judged(setting: Setting) -> None:
    root = setting.options.folder
    for folder in [root / name for name in setting.options.sets] or sorted(root.iterdir()):
        documents = _records(folder, "corpus")
        queries = _records(folder, "queries")
        numbers = {name: number for number, name in enumerate(documents)}
        gains: dict[str, dict[int, int]] = {}
        for query, document, gain in map(str.split, (folder / "qrels.tsv").read_text("utf-8").splitlines()[1:]):
            if int(gain) > 0 and document in numbers:
                gains.setdefault(query, {})[numbers[document]] = int(gain)
        score = partial(_ndcg, [queries[name] for name in gains], list(gains.values()))
        _compare(setting, folder.name, list(documents.values()), score)


def _same_label(own: LabelledSet, labels: list[list[str]], index: Any) -> dict[str, float]:
    found = zip(_best(index, own.texts), own.labels, strict=True)
    return {"same label": sum(labels[k] == wanted for best, wanted in found for k in best) / (10 * len(own.texts))}


def topics(setting: Setting) -> None:
    """The training texts are the documents. The score is the share of a test text's ten answers that have its label."""
    for own in (LabelledSet(name, setting) for name in setting.options.sets or ["20ng", "ohsumed"]):
        documents, labels = own.read("train")
        _compare(setting, own.name, documents, partial(_same_label, own, labels))


def million(setting: Setting) -> None:
    """The text is cut into a million documents. Each of 2,000 queries is a run of 2 to 6 words from one of them."""
    path = setting.options.folder
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as text:
        words = text.read().split()
    length = len(words) // 1_000_000
    documents = [" ".join(words[start : start + length]) for start in range(0, length * 1_000_000, length)]
    sources = np.random.default_rng(0).integers(len(documents), size=2000).tolist()
    queries = [" ".join(documents[number].split()[2 : 4 + number % 5]) for number in sources]
    ours = timed(partial(fastvec.DocumentIndex.build, documents, progress=False))
    theirs = timed(partial(Bm25s, documents, backend="numba"))
    index = ours.result
    index.save(stored := setting.folder / "index.parquet")
    print(f"{index}: {ours.seconds:.1f} s, {stored.stat().st_size / 1e6:.0f} MB; bm25s {theirs.seconds:.1f} s")

    def score(found: Any) -> dict[str, float]:
        return {"source found": float(np.mean([number in best for number, best in zip(sources, found, strict=True)]))}

    contenders = {"fastvec": partial(_best, index, queries), "bm25s": partial(_best, theirs.result, queries)}
    theirs.result.best(queries[:2])  # It compiles.
    setting.by_turns("2,000 queries", contenders, score)
    one = timed(lambda: [index.search(query) for query in queries[:200]])
    change = timed(lambda: [index.add([queries[k]]).remove([k]) for k in range(200)])
    print(f"One query: {5 * one.seconds:.1f} ms. Adding one document and removing one: {5 * change.seconds:.1f} ms")


STAGES = {"judged": judged, "topics": topics, "million": million}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="PATH")
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("sets", nargs="*", metavar="NAME")
    parser.add_argument("--runs", type=int, default=3)
    parser.set_defaults(threads=machine.cores())
    options = parser.parse_intermixed_args()
    fastvec.DocumentIndex.build(["a few words to warm up"] * 9999, progress=False).search("warm")
    with tempfile.TemporaryDirectory() as folder:
        STAGES[options.stage](Setting(options, Path(folder)))
