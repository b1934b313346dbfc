"""Vectors for graphs' nodes, from the edge list on, beside node2vec.

Each FOLDER holds edges.tsv.gz and labels.tsv, with integer nodes and no header. The score is micro-F1 with half of the
nodes labelled, in the mean of three draws: the vectors are centred and scaled to length 3, and one-vs-rest logistic
regression is told each node's number of labels.

The peer is gensim with node2vec's settings, on our walks. If PECANPY_PYTHON names a Python that has PecanPy, the peer
is PecanPy, whose time leaves out its imports and its compiling.
"""

import argparse
import gzip
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

import fastvec
from fastvec._base import machine
from fastvec._base.linalg import unit

from .setting import Timed, timed

_PECANPY = """
import sys, time, numpy
from pecanpy import pecanpy
edges, output, mode, p, q, threads = sys.argv[1:]

def graph():
    made = getattr(pecanpy, mode)(p=float(p), q=float(q), workers=int(threads))
    made.read_edg(edges, weighted=False, directed=False)
    return made

# It compiles anew for each graph, so the time of a call that takes hardly any steps is subtracted.
small = graph()
started = time.perf_counter()
small.simulate_walks(1, 1)
compiling = time.perf_counter() - started
started = time.perf_counter()
whole = graph()
vectors = whole.embed()
numpy.savez(output, nodes=whole.nodes, vectors=vectors, seconds=time.perf_counter() - started - compiling)
"""


def micro_f1(vectors: fastvec.Vectors, labels_file: Path) -> float:
    pairs = np.loadtxt(labels_file, int)
    nodes, rows = np.unique(pairs[:, 0], return_inverse=True)
    has_label = np.zeros((len(nodes), pairs[:, 1].max() + 1), bool)
    has_label[rows, pairs[:, 1]] = True
    features = np.array([vectors.get(str(node), np.zeros(vectors.dim)) for node in nodes])
    features = 3 * unit(features - features.mean(axis=0))
    scores = []
    for seed in range(3):
        train, test = np.array_split(np.random.default_rng(seed).permutation(len(nodes)), 2)
        logits = np.full(has_label[test].shape, -np.inf)
        for label in np.flatnonzero(has_label[train].any(axis=0)):
            fitted = LogisticRegression().fit(features[train], has_label[train, label])
            logits[:, label] = fitted.decision_function(features[test])
        is_chosen = (-logits).argsort(axis=1).argsort(axis=1) < has_label[test].sum(axis=1, keepdims=True)
        scores.append((is_chosen & has_label[test]).sum() / is_chosen.sum())
    return float(np.mean(scores))


def by_fastvec(edges: Path, p: float, q: float) -> Timed:
    return timed(lambda: fastvec.train(fastvec.walks(edges, p=p, q=q, progress=False), progress=False))


def by_gensim(edges: Path, p: float, q: float) -> Timed:
    from gensim.models import Word2Vec

    settings: dict[str, Any] = {"vector_size": 128, "window": 10, "min_count": 0, "sg": 1, "epochs": 1}
    run = timed(lambda: Word2Vec(list(fastvec.walks(edges, p=p, q=q)), workers=machine.cores(), **settings))
    return Timed(run.seconds, fastvec.Vectors.from_gensim(run.result.wv))


def by_pecanpy(edges: Path, p: float, q: float) -> Timed:
    mode = "FirstOrderUnweighted" if p == q == 1 else os.environ.get("PECANPY_MODE", "SparseOTF")
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "edges.edg")
        plain.write_bytes(gzip.decompress(edges.read_bytes()))
        output = Path(folder, "vectors.npz")
        arguments = map(str, (plain, output, mode, p, q, machine.cores()))
        subprocess.run([os.environ["PECANPY_PYTHON"], "-c", _PECANPY, *arguments], check=True)
        with np.load(output) as saved:
            return Timed(float(saved["seconds"]), fastvec.Vectors(saved["nodes"], saved["vectors"]))


def main(folders: list[Path], p: float, q: float, runs: int) -> None:
    peer = by_pecanpy if "PECANPY_PYTHON" in os.environ else by_gensim
    fastvec.train(fastvec.walks([("a", "b"), ("b", "c")]))  # Loads or compiles the kernels.
    table = fastvec.Table()
    for folder in folders:
        turns = [[tool(folder / "edges.tsv.gz", p, q) for tool in (by_fastvec, peer)] for _ in range(runs)]
        for tool, own in zip((by_fastvec, peer), zip(*turns, strict=True), strict=True):
            row = {"graph": folder.name, "tool": tool.__name__.removeprefix("by_")}
            score = float(np.median([micro_f1(run.result, folder / "labels.tsv") for run in own]))
            table.append(row | {"micro-F1": score, "seconds": float(np.median([run.seconds for run in own]))})
    print(table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("-p", type=float, default=1.0)
    parser.add_argument("-q", type=float, default=1.0)
    parser.add_argument("--runs", type=int, default=3)
    main(**vars(parser.parse_args()))
