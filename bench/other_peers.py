"""Reading text, vector files and queries, beside gensim and plain Python."""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import KeyedVectors, Phrases, Word2Vec
from gensim.models.fasttext import load_facebook_vectors
from gensim.models.word2vec import LineSentence

import fastvec
from fastvec.vectors.subwords import NgramRule, Subwords

from .setting import EQUAL, Setting, Timed, timed, warm_up

_OURS = f"""
import sys, pathlib, fastvec
fastvec.train(map(pathlib.Path, sys.argv[3:]), errors="replace", threads=int(sys.argv[2]), **{EQUAL}).save(sys.argv[1])
"""
_FIRST_CALL = """
import time, fastvec
started = time.perf_counter()
fastvec.train(["a few words to train on"] * 3000, epochs=1, threads=2)
print(time.perf_counter() - started)
"""
_THEIRS = r"""
import re, sys
from gensim.models import Word2Vec
with open(sys.argv[1] + ".tokens", "w", encoding="utf-8") as tokens:
    for path in sys.argv[3:]:
        for line in open(path, encoding="utf-8", errors="replace"):
            print(*re.findall(r"\w+", line.lower()), file=tokens)
model = Word2Vec(corpus_file=sys.argv[1] + ".tokens", sg=1, workers=int(sys.argv[2]))
model.wv.save_word2vec_format(sys.argv[1], binary=True)
"""


def _raw_gibbon() -> list[Path]:
    return list(fastvec.datasets._fetch("gibbon"))


def _as_keyed(vectors: fastvec.Vectors) -> KeyedVectors:
    keyed = vectors.to_gensim()
    keyed.fill_norms()
    return keyed


def _large_vectors() -> fastvec.Vectors:
    return fastvec.Vectors(
        [f"word{k}" for k in range(400_000)], np.random.default_rng(0).normal(0, 0.4, (400_000, 100))
    )


def raw_text(setting: Setting) -> None:
    """Always on Gibbon's six raw volumes."""
    paths = _raw_gibbon()
    warm_up()

    def by_hand() -> int:
        texts = (path.read_text("utf-8", "replace").lower() for path in paths)
        return Counter(re.findall(r"\w+", "\n".join(texts))).total()

    def process(script: str, output: Path) -> Timed:
        command = [sys.executable, "-c", script, output, str(setting.options.threads), *paths]
        return Timed(timed(partial(subprocess.run, command, check=True)).seconds, fastvec.load(output))

    ours = {"Corpus.build": lambda: fastvec.Corpus.build(paths, errors="replace", progress=False).n_tokens}
    setting.by_turns(
        "raw Gibbon to tokens", ours | {"re.findall and Counter": by_hand}, lambda count: {"tokens": count}
    )
    scripts = {"fastvec": (_OURS, setting.folder / "ours.parquet"), "gensim": (_THEIRS, setting.folder / "theirs.bin")}
    setting.by_turns("whole process", {name: partial(process, *script) for name, script in scripts.items()})


def first_call(setting: Setting) -> None:
    """The first `train` call of a process, on so little text that nearly all of it is loading and compiling."""

    def process(cache: Path | None) -> Timed:
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache or tempfile.mkdtemp(dir=setting.folder))}
        return Timed(float(subprocess.check_output([sys.executable, "-c", _FIRST_CALL], env=environment)), None)

    process(warm := setting.folder / "cache")
    setting.by_turns("compile cache", {"warm": partial(process, warm), "empty": partial(process, None)}, lambda _: {})


def build(setting: Setting) -> None:
    path = setting.token_file if setting.options.corpus == "gibbon" else setting.options.corpus

    def theirs() -> int:
        (model := Word2Vec()).build_vocab(LineSentence(path))
        return int(model.corpus_total_words)

    warm_up()
    ours = {"fastvec": lambda: fastvec.Corpus.build(path, tokenizer="whitespace", progress=False).n_tokens}
    setting.by_turns("reading tokens", ours | {"gensim build_vocab": theirs}, lambda count: {"tokens": count})


def phrases(setting: Setting) -> None:
    """gensim only finds the phrases, from lists in memory. fastvec also writes the joined corpus."""
    documents = list(setting.corpus)
    fastvec.Corpus.build(["a b"]).join_phrases()
    contenders = {
        "fastvec": lambda: setting.corpus.join_phrases(threads=setting.options.threads, progress=False),
        "gensim": partial(Phrases, documents, threshold=0.5, scoring="npmi"),
    }
    setting.by_turns(
        "collocations",
        contenders,
        lambda found: {"phrases": len(getattr(found, "phrases", None) or found.export_phrases())},
    )


def files(setting: Setting) -> None:
    vectors, folder = _large_vectors(), setting.folder
    keyed, text, binary, parquet = _as_keyed(vectors), *(str(folder / name) for name in ("v.txt", "v.bin", "v.parquet"))

    def exact(loaded: Any) -> dict[str, Any]:
        return {"exact": np.array_equal(getattr(loaded, "matrix", getattr(loaded, "vectors", None)), vectors.matrix)}

    saving = {"fastvec": partial(vectors.save, text), "gensim": partial(keyed.save_word2vec_format, text)}
    setting.by_turns("saving text", saving, lambda _: {"megabytes": Path(text).stat().st_size // 10**6})
    loading = {"fastvec": partial(fastvec.load, text), "gensim": partial(KeyedVectors.load_word2vec_format, text)}
    setting.by_turns("loading text", loading, exact)
    vectors.save(binary)
    vectors.save(parquet)
    opening = {
        "fastvec, Parquet": partial(fastvec.load, parquet),
        "fastvec, Parquet, mapped": partial(fastvec.load, parquet, mmap=True),
        "fastvec, binary": partial(fastvec.load, binary),
    }
    setting.by_turns(
        "opening", opening | {"gensim, binary": partial(KeyedVectors.load_word2vec_format, binary, binary=True)}, exact
    )


def fasttext_file(setting: Setting) -> None:
    vectors, path = _large_vectors(), setting.folder / "fasttext.bin"
    rule = NgramRule(3, 6, len(vectors))
    subwords = Subwords(rule, np.arange(rule.buckets), vectors.matrix)
    fastvec.Vectors(vectors._vocabulary, vectors.matrix, subwords=subwords).save(path, "fasttext")
    loading = {"fastvec": partial(fastvec.load, path), "gensim": partial(load_facebook_vectors, path)}
    setting.by_turns("loading fastText's .bin", loading, lambda loaded: {"an unseen word": float(loaded["words"][0])})


def neighbours(setting: Setting) -> None:
    vectors = _large_vectors()
    keyed, words = _as_keyed(vectors), vectors.words[:10_000]

    def theirs() -> Timed:  # A loop's time is in proportion to its length, so a tenth of it is run.
        run = timed(lambda: [keyed.most_similar(word) for word in words[:1000]])
        return Timed(10 * run.seconds, run.result)

    def describe(found: Any) -> dict[str, Any]:
        return {"mean cosine": float(np.mean([[score for _, score in nearest] for nearest in found[:1000]]))}

    setting.by_turns(
        "10,000 queries", {"fastvec": partial(vectors.most_similar_batch, words), "gensim": theirs}, describe
    )
    stock = list(vectors.words[::10])
    in_stock = keyed.vectors_for_all(stock)
    contenders = {
        "fastvec": lambda: [vectors.most_similar(word, among=stock) for word in words[1::10]],
        "gensim, on a subset": lambda: [in_stock.most_similar(keyed[word]) for word in words[1::10]],
    }
    setting.by_turns("1,000 single queries among 40,000", contenders, describe)


def analogies(setting: Setting) -> None:
    model = fastvec.train(setting.corpus, epochs=3, progress=False)
    keyed, questions = _as_keyed(model), setting.tests[1]
    contenders = {
        "fastvec": lambda: fastvec.evaluate.analogies(model, questions).accuracy,
        "gensim": lambda: keyed.evaluate_word_analogies(questions)[0],
    }
    setting.by_turns("analogies", contenders, lambda accuracy: {"per cent": 100 * accuracy})


def embed(setting: Setting) -> None:
    """Beside `Corpus.build`, which reads the same lines and pools nothing."""
    model = fastvec.train(setting.corpus, epochs=1, progress=False)
    lines = Path(setting.token_file).read_text("utf-8").splitlines()
    model.embed(lines)
    contenders = {
        "embed": lambda: len(model.embed(lines)),
        "Corpus.build": lambda: fastvec.Corpus.build(lines, tokenizer="whitespace", progress=False).n_documents,
    }
    setting.by_turns("a vector for each line", contenders, lambda documents: {"documents": documents})


def transform(setting: Setting) -> None:
    """The corpus is a file in which each line begins with its label. Even lines train a classifier for the odd ones."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import RidgeClassifier

    from fastvec.sklearn import Embedder

    lines = Path(setting.options.corpus).read_text("utf-8").splitlines()
    labels, texts = map(list, zip(*(line.split(maxsplit=1) for line in lines), strict=True))

    def describe(features: Any) -> dict[str, Any]:
        return {"accuracy": RidgeClassifier().fit(features[::2], labels[::2]).score(features[1::2], labels[1::2])}

    contenders = {kind.__name__: partial(kind().fit(texts).transform, texts) for kind in (Embedder, TfidfVectorizer)}
    setting.by_turns("features", contenders, describe)


STAGES = {
    "embed": embed,
    "transform": transform,
    "raw-text": raw_text,
    "first-call": first_call,
    "build": build,
    "phrases": phrases,
    "files": files,
    "fasttext-file": fasttext_file,
    "neighbours": neighbours,
    "analogies": analogies,
}
