"""Calling a round's kernel directly, on one thread and with no private rows."""

import numpy as np

from fastvec.kernels import atomics
from fastvec.kernels.hogwild import Copies, Round
from fastvec.kernels.sampling import Subsampler, stream_of
from fastvec.kernels.word2vec import Chunks
from fastvec.training.word2vec import keep_thresholds


def run_round(kernel, table, chunks=1):
    """Returns the summed loss, and its number of terms."""
    round = Round(atomics.new_flags(3), atomics.new_flags(1), np.zeros(chunks), np.zeros(chunks))
    kernel(table, round, Copies(table, table[:0], 0, 1, 1.0, atomics.new_flags(0), np.empty(0, np.uint32)))
    return round.losses.sum(), round.terms.sum()


def one_chunk(tokens, seed=0, rate=0.0, first=0, last=None):
    """Every token under 1,000 survives."""
    tokens = np.array(tokens, np.int32)
    bounds = np.array([first]), np.array([len(tokens) if last is None else last])
    subsampler = Subsampler(keep_thresholds(np.ones(1000)), np.empty(0, np.int32), 0)
    return Chunks(stream_of(tokens), subsampler, *bounds, np.array([rate]), np.array([seed]), np.zeros(1, np.int64))
