"""Each kernel's useful arithmetic on one thread, as a share of the most that the core can do."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

import fastvec
from fastvec._base.table import Table
from fastvec.kernels import llvm
from fastvec.settings import make_settings
from fastvec.training import chunks, glove, svd, weights

from .setting import EQUAL, Setting, run_stages, timed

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
    settings: Any = make_settings(method, EQUAL).fitted(setting.corpus.n_tokens)
    source = chunks.Chunks(setting.corpus, settings)
    rows, drawn = (
        weights.new_table(source.words, settings),
        [source.draw(0, step) for step in range(min(60, source.steps))],
    )
    contexts = np.concatenate([chunk.windows.right - chunk.windows.left - 1 for chunk in drawn])
    contexts = contexts[contexts > 0]
    # Each target costs a dot product and two updates. A CBOW context is read once and updated once.
    passes = (
        3 * (contexts + source.pools.size[contexts])
        if method == "skipgram"
        else 3 * (1 + source.pools.size[1]) + 2 * contexts
    )
    return _best_rate(
        100 * passes.sum(), lambda: [source.kernel(rows, *chunk[:2], source.pools, chunk.rate) for chunk in drawn]
    )


def peak(setting: Setting) -> None:
    spin, values = numba.njit(lambda array: _spin(array)), np.full((_CHAINS + 1) * llvm.WIDTH, 0.5, np.float32)
    most = _best_rate(_CHAINS * _TURNS * llvm.WIDTH, lambda: spin(values))
    counts = fastvec.cooccurrence(setting.corpus, 10, "harmonic")
    trainer = glove.Glove(counts, make_settings("glove", {}), 1, False)  # type: ignore[arg-type]
    ppmi = counts.ppmi().astype(np.float32)
    multiply, dense = svd.multiplier(ppmi, 128, 1), weights.aligned_rows(ppmi.shape[0], 128)
    dense[:] = 1
    rates = {
        "peak": most,
        "skipgram": _word2vec_rate(setting, "skipgram"),
        "cbow": _word2vec_rate(setting, "cbow"),
        "glove": _best_rate(300 * trainer.size, lambda: list(trainer.run(0, 0))),
        "sparse product": _best_rate(128 * ppmi.nnz, lambda: multiply(dense)),
    }
    print(Table({"kernel": name, "GFLOP/s": rate, "share": rate / most} for name, rate in rates.items()))


if __name__ == "__main__":
    run_stages(__doc__, {"peak": peak}, default=["peak"])
