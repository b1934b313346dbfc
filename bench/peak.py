"""Each kernel's useful arithmetic on one thread, as a share of the most that the core can do."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

import fastvec
from fastvec._base.results import Table
from fastvec.corpus.frequencies import keep_probabilities
from fastvec.kernels import llvm
from fastvec.settings import make_settings
from fastvec.training import glove, svd
from fastvec.training.schedulers import Hogwild, carry_on
from fastvec.training.table import aligned_rows, randomise

from .setting import EQUAL, Setting, run_stages, timed
from .sources import chunks_of

_CHAINS, _TURNS = 12, 10_000_000  # Enough independent sums to keep every multiply-add unit busy.


@llvm.primitive(types.void)
def _spin(e: llvm.Emitter, values: Any) -> None:
    places = [ir.IntType(64)(k * llvm.WIDTH) for k in range(_CHAINS + 1)]
    factor, sums = (
        e.read(values, places.pop()),
        [cgutils.alloca_once_value(e.builder, e.read(values, at)) for at in places],
    )
    with cgutils.for_range(e.builder, ir.IntType(64)(_TURNS)):
        for total in sums:
            e.store(e.llvm("fmuladd", e.load(total), factor, factor), total)
    for at, total in zip(places, sums, strict=True):
        e.write(values, at, e.load(total))


def _best_rate(multiply_adds: float, function: Callable[[], Any]) -> float:
    return 2 * multiply_adds / min(timed(function).seconds for _ in range(7)) / 1e9


def _word2vec_rate(setting: Setting, method: str) -> float:
    """Of a whole round, with its subsampling and its draws."""
    source = chunks_of(setting.corpus, method, **EQUAL)
    scheduler = Hogwild(source, 1)
    randomise(scheduler.table["inputs"], 0)
    shape = source.step.architecture.shape
    contexts = shape.high - shape.low
    pool = source.step.thread_state().noise.pool_sizes[-1]  # type: ignore[union-attr]
    # A centre meets each target in a dot product and two updates. A CBOW context is read once and updated once.
    passes = 3 * (contexts + pool) if method == "skipgram" else 3 * (1 + pool) + 2 * contexts
    counts = setting.corpus.counts[setting.corpus.counts >= EQUAL["min_count"]]
    chunks = min(100, source.chunks)
    centres = counts @ keep_probabilities(counts, EQUAL["subsample"]) * chunks / source.chunks
    return _best_rate(100 * passes * centres, lambda: scheduler.train_round(0, range(chunks), carry_on))


def peak(setting: Setting) -> None:
    spin, values = numba.njit(lambda array: _spin(array)), np.full((_CHAINS + 1) * llvm.WIDTH, 0.5, np.float32)
    most = _best_rate(_CHAINS * _TURNS * llvm.WIDTH, lambda: spin(values))
    counts = fastvec.cooccurrence(setting.corpus, 10, "harmonic")
    blocks = glove.in_blocks(counts, 1)
    scheduler = glove.Glove(blocks, make_settings("glove", {}), 1)  # type: ignore[arg-type]
    ppmi = counts.ppmi().astype(np.float32)
    multiply, dense = svd.multiplier(ppmi, 1), aligned_rows(ppmi.shape[0], 128)
    dense[:] = 1
    rates = {
        "peak": most,
        "skipgram": _word2vec_rate(setting, "skipgram"),
        "cbow": _word2vec_rate(setting, "cbow"),
        "glove": _best_rate(300 * blocks.cells, lambda: scheduler.train_round(0, range(scheduler.chunks), carry_on)),
        "sparse product": _best_rate(128 * ppmi.nnz, lambda: multiply(dense)),
    }
    print(Table({"kernel": name, "GFLOP/s": rate, "share": rate / most} for name, rate in rates.items()))


if __name__ == "__main__":
    run_stages(__doc__, {"peak": peak}, default=["peak"])
