"""Microseconds for each short call beside its peer's, on a tiny model and a large one, by turns.

Stage `fasttext` needs FASTTEXT_PYTHON, a Python with fasttext-wheel. Both sides load the same model files.
"""

import json
import os
import statistics
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

import numpy as np

import fastvec
from fastvec import fasttext

from .setting import Setting, run_stages

_TURNS = 5
_SECONDS_A_TURN = 0.03
_SUPERVISED = [
    "model.predict(text)",
    "model.predict([text])",
    "model.predict([text] * 10)",
    "model.predict([text] * 100)",
    "model.predict(text, k=-1)",
    "model.f.predict(text + chr(10), 1, 0.0, 'strict')",
    "model.get_sentence_vector(text)",
    "model.get_line(text)",
    "model.get_labels()",
    "model.get_label_id('__label__1')",
    "model.test(a['lines'])",
    "model.test_label(a['lines'])",
    "fasttext.load_model(a['model'])",
    "model.save_model(a['model'] + '.copy')",
    "fasttext.train_supervised(a['lines'], verbose=0, thread=2)",
]
_UNSUPERVISED = [
    "model.get_word_vector(word)",
    "model.get_word_vector('unheardof')",
    "model.get_sentence_vector(text)",
    "model.get_word_id(word)",
    "word in model",
    "model.get_subword_id('abc')",
    "model.get_subwords(word)",
    "model.get_input_vector(3)",
    "model.get_nearest_neighbors(word)",
    "model.get_analogies(*text.split()[:3])",
    "model.get_words()",
    "model.get_input_matrix()",
    "model.get_output_matrix()",
    "fasttext.tokenize(text)",
    "fasttext.load_model(a['model'])",
]
_JOB = f"""
import importlib, json, sys, timeit
fasttext, (calls, a) = importlib.import_module(sys.argv[1]), json.load(sys.stdin)
model, text, word = fasttext.load_model(a["model"]), a["text"], a["text"].split()[1]
def seconds(call):
    timer = timeit.Timer(call, globals=globals())
    number = max(1, int({_SECONDS_A_TURN} / min(timer.repeat(2, 1))))
    return min(timer.repeat(2, number)) / number
print(json.dumps([seconds(call) for call in calls]))
"""
# Ours, and gensim's.
_QUERIES = {
    "vectors[word]": "keyed[word]",
    "vectors[words]": "keyed[words]",
    "word in vectors": "word in keyed",
    "vectors.index(word)": "keyed.get_index(word)",
    "vectors.similarity(word, words[0])": "keyed.similarity(word, words[0])",
    "vectors.most_similar(word)": "keyed.most_similar(word)",
    "vectors.most_similar(words[:2], [word])": "keyed.most_similar(words[:2], [word])",
    "vectors.analogy(*words[:3])": "keyed.most_similar([words[0], words[2]], [words[1]])",
    "vectors.most_similar_batch(words)": "[keyed.most_similar(word) for word in words]",
    "vectors.embed([words])": "keyed.get_mean_vector(words, pre_normalize=False)",
    "vectors.subset(words)": "keyed.vectors_for_all(words)",
}


def _row(call: str, ours: list[float], theirs: list[float]) -> dict[str, Any]:
    mine = 1e6 * statistics.median(ours)
    peer = 1e6 * statistics.median(theirs)
    return {"call": call, "ours": mine, "peer": peer, "speed": peer / mine}


def _by_turns(ours: str, theirs: str, names: dict[str, Any]) -> dict[str, Any]:
    timers = [timeit.Timer(call, globals=names) for call in (ours, theirs)]
    number = max(1, int(_SECONDS_A_TURN / max(min(timer.repeat(2, 1)) for timer in timers)))
    turns = [[timer.timeit(number) / number for timer in timers] for _ in range(_TURNS)]
    return _row(ours, *map(list, zip(*turns, strict=True)))


def _show(title: str, rows: list[dict[str, Any]]) -> None:
    print(title, fastvec.Table(rows), sep="\n", end="\n\n", flush=True)


def _documents(setting: Setting) -> dict[str, list[list[str]]]:
    documents = [line.split() for line in Path(setting.token_file).read_text("utf-8").splitlines()]
    return {"tiny": [tokens[:12] for tokens in documents if len(tokens) > 12][:50], "large": documents}


def fasttext_calls(setting: Setting) -> None:
    pythons = {"fastvec.fasttext": sys.executable, "fasttext": os.environ.get("FASTTEXT_PYTHON", sys.executable)}
    for size, documents in _documents(setting).items():
        lines = setting.folder / "lines.txt"
        lines.write_text("".join(f"__label__{k % 20} {' '.join(each)}\n" for k, each in enumerate(documents)), "utf-8")
        options = {"bucket": 1000, "dim": 10, "minCount": 1} if size == "tiny" else {"bucket": 500_000}
        text = " ".join(max(documents[:50], key=len))
        arguments = {"model": str(setting.folder / "model.bin"), "lines": str(lines), "text": text}
        for train, calls in [(fasttext.train_supervised, _SUPERVISED), (fasttext.train_unsupervised, _UNSUPERVISED)]:
            train(lines, epoch=1, wordNgrams=2, verbose=0, **options).save_model(arguments["model"])
            job = json.dumps([calls, arguments]).encode()
            runs = [
                [json.loads(subprocess.check_output([pythons[name], "-c", _JOB, name], input=job)) for name in pythons]
                for _ in range(setting.options.runs)
            ]
            seconds = np.transpose(runs).tolist()
            _show(f"{size}, {train.__name__}", [_row(call, *each) for call, each in zip(calls, seconds, strict=True)])


def queries(_: Setting) -> None:
    for size in (100, 400_000):
        words = [f"word{k}" for k in range(size)]
        vectors = fastvec.Vectors(words, np.random.default_rng(0).normal(size=(size, 100)))
        names = {"vectors": vectors, "keyed": vectors.to_gensim(), "word": words[50], "words": words[:20]}
        _show(f"{size:,} words", [_by_turns(ours, theirs, names) for ours, theirs in _QUERIES.items()])


def gensim_calls(setting: Setting) -> None:
    """bench.drop_in and bench.doc2vec have the large corpora."""
    import gensim.models

    import fastvec.gensim

    sentences = _documents(setting)["tiny"]
    tagged = [gensim.models.doc2vec.TaggedDocument(tokens, [k]) for k, tokens in enumerate(sentences)]
    names = {"ours": fastvec.gensim, "theirs": gensim.models, "sentences": sentences, "tagged": tagged}
    rows = []
    for kind, given in {"Word2Vec": "sentences", "FastText": "sentences, bucket=1000", "Doc2Vec": "tagged"}.items():
        make = f"{{}}.{kind}({given}, min_count=1, workers=2)"
        for side in ("ours", "theirs"):
            names[f"{side}_{kind}"] = eval(make.format(side), names)
        calls = [make, f"{{}}_{kind}.train({given.partition(',')[0]}[:1], total_examples=1, epochs=1)"]
        calls += ["{}_Doc2Vec.infer_vector(sentences[0])"] * (kind == "Doc2Vec")
        rows += [_by_turns(call.format("ours"), call.format("theirs"), names) for call in calls]
    _show("50 short sentences", rows)


STAGES = {"fasttext": fasttext_calls, "queries": queries, "gensim": gensim_calls}

if __name__ == "__main__":
    run_stages(__doc__, STAGES, default=list(STAGES))
