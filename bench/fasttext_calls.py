"""The same calls to fastvec.fasttext and to fastText's own package, each in a new process, by turns.

FOLDER is as for bench.classifier, and also holds lid.176.ftz. FASTTEXT_PYTHON names a Python with fasttext-wheel.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastvec
from fastvec._base import machine

from .classifier import TUNED, LabelledSet
from .setting import Setting, Timed

# A job's `prepare` is not timed, and loads the kernels. It and `timed` see the job's arguments as `a`.
_JOB = """
import importlib, json, os, sys, time
import numpy as np
fasttext, (prepare, timed, facts, a) = importlib.import_module(sys.argv[1]), json.load(sys.stdin)
exec(prepare)
started = time.perf_counter()
exec(timed)
print(json.dumps([time.perf_counter() - started, eval(facts)]))
"""
_PYTHONS = {"fastvec.fasttext": sys.executable, "fasttext": os.environ.get("FASTTEXT_PYTHON", sys.executable)}
_WARM = "fasttext.train_{}(a['small'], dim=2, bucket=300, wordNgrams=2, verbose=0, thread=1)"
_TRAIN = "model = fasttext.train_supervised(a['train'], verbose=0, **a['options'])"


def compare(setting: Setting, title: str, code: tuple[str, str, str], describe: Any = dict, **arguments: Any) -> None:
    (small := setting.folder / "small.txt").write_text("__label__a b c\n__label__d e f\n" * 99)
    job = json.dumps([*code, arguments | {"small": small}], default=str)

    def run(module: str) -> Timed:
        command = [_PYTHONS[module], "-c", _JOB, module]
        return Timed(*json.loads(subprocess.run(command, input=job, capture_output=True, text=True, check=True).stdout))

    setting.by_turns(title, {module: partial(run, module) for module in _PYTHONS}, describe)


def predicting(setting: Setting) -> None:
    prepare = "model = fasttext.load_model(a['model']); model.predict('a'); model.predict(['a'])"
    calls = {
        "a batch": "labels = model.predict(a['texts'])[0]",
        "one by one": "labels = [model.predict(x)[0] for x in a['texts']]",
    }
    for name, how in [("lid-lingua", "a batch"), ("lid-lingua", "one by one"), ("imdb", "one by one")]:
        own, first = LabelledSet(name, setting), list[Any]()

        def describe(labels: list[str], first: list[Any] = first) -> dict[str, float]:
            first[:] = first or labels
            return {"as fastvec's first run": float(np.mean(np.equal(labels, first)))}

        code, model = (prepare, calls[how], "[each[0] for each in labels]"), setting.options.folder / "lid.176.ftz"
        compare(setting, f"{len(own.texts):,} of {name}, {how}", code, describe, model=model, texts=own.texts)


def supervised(setting: Setting) -> None:
    code = _WARM.format("supervised"), _TRAIN, "{'precision': model.test(a['test'])[1]}"
    for name in setting.options.sets or ("cooking", "20ng", "imdb"):
        train, test = LabelledSet(name, setting).token_files
        for title, options in {"defaults": {}, "tuned": TUNED}.items():
            options = options | {"thread": setting.options.threads}
            compare(setting, f"{name}, {title}", code, train=train, test=test, options=options)


def quantising(setting: Setting) -> None:
    prepare = f"{_WARM.format('supervised')}.quantize(); {_TRAIN}"
    timed = "model.quantize(a['train'], cutoff=50_000, retrain=True)"
    facts = (
        "model.save_model(a['out']) or {'precision': model.test(a['test'])[1], 'MB': os.path.getsize(a['out']) / 1e6}"
    )
    for name in setting.options.sets or ["cooking"]:
        (train, test), options = LabelledSet(name, setting).token_files, TUNED | {"thread": setting.options.threads}
        compare(
            setting,
            name,
            (prepare, timed, facts),
            train=train,
            test=test,
            options=options,
            out=setting.folder / "a.ftz",
        )


def unsupervised(setting: Setting) -> None:
    def describe(path: str) -> dict[str, Any]:
        with np.load(path) as saved:
            return setting.scores(fastvec.Vectors(saved["words"], saved["matrix"]))

    timed = "model = fasttext.train_unsupervised(a['train'], verbose=0, thread=a['threads'])"
    facts = "np.savez(a['out'], words=model.words, matrix=[model[word] for word in model.words]) or a['out']"
    arguments = {"train": setting.token_file, "threads": setting.options.threads, "out": setting.folder / "a.npz"}
    compare(setting, "word vectors", (_WARM.format("unsupervised"), timed, facts), describe, **arguments)


STAGES = {stage.__name__: stage for stage in (predicting, supervised, quantising, unsupervised)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("sets", nargs="*", metavar="NAME", help="for the stages supervised and quantising")
    parser.add_argument("--corpus", default="gibbon", help="for word vectors, as for bench.compare")
    parser.add_argument("--similarity", nargs="+")
    parser.add_argument("--analogies")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=machine.cores())
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        STAGES[options.stage](Setting(options, Path(folder)))
