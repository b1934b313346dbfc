"""Compact files beside plain ones: what they lose, and how soon a large one answers.

Stages `million` and `mapping` generate their vectors, and need Linux and 5 GB of disk.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fastvec
from fastvec._base.linalg import has_vector, unit
from fastvec._base.results import Table

from .setting import Setting, Timed, run_stages

_FIRST_ANSWER = """
import time; started = time.perf_counter()
import json, re, sys, fastvec
vectors = fastvec.load(sys.argv[1], mmap=sys.argv[2] == "mapped")
answer = {question}
seconds = time.perf_counter() - started
def megabytes(name): return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 // 10**6
facts = {{"answer": answer, "peak MB": megabytes("VmHWM")}}
for _ in range(5): {question}
print(json.dumps([seconds, facts | {{"later MB": megabytes("VmRSS"), "of which no file backs": megabytes("RssAnon")}}]))
"""


def _compare(setting: Setting, model: fastvec.Model, limits: list[int], unseen: list[str]) -> None:
    asked, path, rows = model.words[:: 1 + len(model) // 1000], setting.folder / "saved.parquet", []
    tops = model.neighbour_arrays(asked).neighbours
    for options in [{}, {"compact": True}, *({"max_bytes": limit} for limit in limits)]:
        model.save(path, **options)
        saved = fastvec.load(path)
        kept = [len({*ours} & {*top}) for ours, top in zip(saved.neighbour_arrays(asked).neighbours, tops, strict=True)]
        row = {"options": options, "MB": path.stat().st_size / 1e6, "top ten kept": np.mean(kept)}
        if unseen:
            ours, full = (unit(each.subwords.compose(unseen)) for each in (saved, model))
            row |= {"n-grams": len(saved.subwords.used), "unseen": (ours * full).sum(axis=1)[has_vector(full)].mean()}
        rows.append(row | setting.scores(saved.subset(saved.words)))  # Without the pairs that subwords compose.
    print(Table(rows), end="\n\n")


def words(setting: Setting) -> None:
    _compare(setting, fastvec.train(setting.corpus, progress=False), [6_000_000, 4_000_000], [])


def subwords(setting: Setting) -> None:
    """The unseen words are the corpus's own that fall under `min_count`."""
    model = fastvec.train(setting.corpus, subwords=True, progress=False)
    _compare(setting, model, [4_000_000, 2_000_000], [word for word in setting.corpus.words if word not in model])


def _generated(size: int) -> fastvec.Vectors:
    matrix = np.random.default_rng(0).standard_normal((size, 300), np.float32)
    return fastvec.Vectors([f"word{k}" for k in range(size)], matrix, np.arange(size, 0, -1))


def _first_answer(path: Path, how: str, question: str = "vectors.most_similar('word999999')[0][0]") -> Timed:
    program = _FIRST_ANSWER.format(question=question)
    return Timed(*json.loads(subprocess.check_output([sys.executable, "-c", program, path, how])))


def million(setting: Setting) -> None:
    """A million words by 300. A first answer is a new process's, with its imports."""
    (vectors := _generated(1_000_000)).save(plain := setting.folder / "plain.parquet")
    vectors.save(path := setting.folder / "compact.parquet", compact=True)
    files = {f"{file.stem} ({file.stat().st_size / 1e6:.0f} MB)": file for file in (path, plain)}
    contenders: dict[str, Any] = {
        f"{name}, {how}": partial(_first_answer, file, how)
        for name, file in files.items()
        for how in ("mapped", "read")
    }
    setting.by_turns("first answer", contenders, dict)

    compact, matrix, rows = fastvec.load(path), vectors.matrix, range(0, len(vectors), len(vectors) // 50)
    nearest = [vectors.most_similar(f"word{row}")[0][0] for row in rows]
    contenders = {
        "compact most_similar": lambda: [compact.most_similar(f"word{row}")[0][0] for row in rows],
        "plain most_similar": lambda: [vectors.most_similar(f"word{row}")[0][0] for row in rows],
        "NumPy's product alone": lambda: [(matrix @ matrix[row]).size for row in rows],
    }
    contenders["compact most_similar"]()
    setting.by_turns(
        "50 queries", contenders, lambda found: {"same nearest": sum(map(str.__eq__, nearest, map(str, found)))}
    )


def mapping(setting: Setting) -> None:
    """One word's vector from a matrix of 4 GB."""
    _generated(3_400_000).save(path := setting.folder / "plain.parquet")
    ask = partial(_first_answer, path, question="float(vectors['word999999'][0])")
    setting.by_turns("first answer", {how: partial(ask, how) for how in ("mapped", "read")}, dict)


if __name__ == "__main__":
    run_stages(__doc__, {stage.__name__: stage for stage in (words, subwords, million, mapping)}, default=["words"])
