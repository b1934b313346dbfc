"""`DocumentIndex` with no options, beside TF-IDF with every word, and BM25.

FOLDER holds NAME.train.txt and NAME.test.txt for each set, in fastText's format. The training texts are the documents.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

import fastvec
from fastvec._base import machine

from .classifier import LabelledSet
from .setting import Setting, timed
from .synthetic import id_batches

_EXCERPTS, _EXCERPT_WORDS = 2000, 12


class Tfidf:
    def __init__(self, documents: list[str]) -> None:
        self._vectorizer = TfidfVectorizer(sublinear_tf=True)
        self._matrix = self._vectorizer.fit_transform(documents)

    def best(self, queries: list[str]) -> list[Any]:
        blocks = (self._vectorizer.transform(queries[k : k + 500]) for k in range(0, len(queries), 500))
        return [row for block in blocks for row in np.argpartition(-(block @ self._matrix.T).toarray(), 10)[:, :10]]


class Bm25(Tfidf):
    """With k1 = 1.2, b = 0.75 and Lucene's idf."""

    def __init__(self, documents: list[str]) -> None:
        self._vectorizer = CountVectorizer(dtype=np.float32)
        self._matrix = uses = self._vectorizer.fit_transform(documents)
        having, lengths = np.bincount(uses.indices), np.ravel(uses.sum(axis=1))
        halves = (1.2 * (0.25 + 0.75 * lengths / lengths.mean())).repeat(np.diff(uses.indptr))
        uses.data *= np.log1p((len(documents) - having + 0.5) / (having + 0.5))[uses.indices] / (uses.data + halves)


def _best(index: Any, queries: list[str]) -> list[Any]:
    return index.best(queries) if isinstance(index, Tfidf) else [row["document"] for row in index.search_batch(queries)]


def scorer(own: LabelledSet) -> Callable[[Any], dict[str, float]]:
    """The share of a test text's ten answers that have its label, and how often an excerpt's ten have its source."""
    (documents, labels), generator = own.read("train"), np.random.default_rng(0)
    long = [k for k in generator.permutation(len(documents)) if len(documents[k].split()) >= _EXCERPT_WORDS][:_EXCERPTS]
    excerpts: dict[int, list[str]] = {4: [], _EXCERPT_WORDS: []}
    for words in (documents[k].split() for k in long):
        for length, texts in excerpts.items():
            texts.append(" ".join(words[generator.integers(len(words) - length + 1) :][:length]))

    def scores(index: Any) -> dict[str, float]:
        found = timed(partial(_best, index, own.texts))
        same = sum(labels[k] == wanted for best, wanted in zip(found.result, own.labels, strict=True) for k in best)
        sources = {
            f"{length} words": float(np.mean([k in best for k, best in zip(long, _best(index, texts), strict=True)]))
            for length, texts in excerpts.items()
        }
        return {"searching": found.seconds, "same label": same / (10 * len(own.texts))} | sources

    return scores


def quality(setting: Setting) -> None:
    for own in (LabelledSet(name, setting) for name in setting.options.sets):
        documents, _ = own.read("train")
        vectors = fastvec.train(documents, progress=False)
        contenders = {
            "no options": partial(fastvec.DocumentIndex.build, documents, progress=False),
            "given train's vectors": partial(fastvec.DocumentIndex.build, documents, vectors, progress=False),
            "BM25": partial(Bm25, documents),
            "TF-IDF": partial(Tfidf, documents),
        }
        setting.by_turns(own.name, contenders, scorer(own))


def million(setting: Setting) -> None:
    """200 queries, one at a time, among a million generated documents of ten words. Each query is one of them."""
    ids = np.concatenate(list(id_batches(10_000_000, 100_000))).ravel()
    texts = pc.binary_join(
        pa.ListArray.from_arrays(np.arange(0, len(ids) + 1, 10), pa.array(ids).cast(pa.string())), " "
    )
    built = timed(partial(fastvec.DocumentIndex.build, texts, progress=False))
    index, numbers = built.result, np.arange(0, len(texts), len(texts) // 200)
    index.save(path := setting.folder / "index.parquet")
    print(
        f"{index}: {built.seconds:.1f} s, {path.stat().st_size / 1e6:.0f} MB from {texts.nbytes / 1e6:.0f} MB of text"
    )
    matrix, queries = index.matrix, texts.take(numbers).to_pylist()

    def products() -> list[int]:
        return [int((matrix @ matrix[number]).argmax()) for number in numbers]

    contenders = {"search": lambda: [index.search(query)[0]["document"] for query in queries], "product": products}
    setting.by_turns("200 queries", contenders, lambda found: {"found": float(np.equal(found, numbers).mean())})


STAGES = {"quality": quality, "million": million}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("sets", nargs="*", metavar="NAME", default=["20ng", "ohsumed"])
    parser.add_argument("--runs", type=int, default=3)
    parser.set_defaults(threads=machine.cores())
    options = parser.parse_intermixed_args()
    fastvec.DocumentIndex.build(["a few words to warm up"] * 9999, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        STAGES[options.stage](Setting(options, Path(folder)))
