"""Threads that stay in a kernel for a whole round: claiming chunks, merging hot rows, and stopping."""

import _thread
import os
import threading
import time
from contextlib import closing, nullcontext
from typing import NamedTuple

import numba
import numpy as np
import pytest

import fastvec
from bench.sources import chunks_of
from fastvec.kernels import atomics, hogwild, word2vec
from fastvec.training import schedulers
from fastvec.training.schedulers import Hogwild, carry_on
from fastvec.training.table import Layout, VectorTable

from .. import twins
from ..conftest import overwrites_a_map, random_rows
from .rounds import run_round


class Job(NamedTuple):
    numbers: np.ndarray
    visits: np.ndarray


@hogwild.round_kernel
def count_visits(table, copies, job, chunk):
    """Each chunk adds 1 to a column of its own in the first row. Such changes are unrelated, so they add up."""
    atomics.add(job.visits, job.numbers[chunk], 1)
    table[copies.offset if len(copies.snapshot) else 0, job.numbers[chunk]] += 1
    return float(job.numbers[chunk]), 1.0


class Counting:
    layout, dim, epochs, chunks, chunk_length = Layout({("inputs",): 70}), 300, 9, 300, 5000

    def __init__(self):
        self.visits = atomics.new_flags(self.chunks)

    def kernel(self, epoch, numbers):
        return nullcontext(lambda *arguments: count_visits(*arguments, Job(np.array(numbers), self.visits)))


@pytest.mark.parametrize("threads", [1, 2, 33])
@pytest.mark.parametrize("numbers", [range(300), range(3, 9), range(5, 6)], ids=str)
def test_each_chunk_is_trained_once_and_no_merge_undoes_another(threads, numbers):
    source = Counting()
    with closing(Hogwild(source, threads)) as scheduler:
        assert len(scheduler.copies[0].snapshot) == 70 * (threads > 1)
        assert scheduler.train_round(0, numbers, carry_on) == (len(numbers), sum(numbers), len(numbers))
    expected = [number in numbers for number in range(source.chunks)]
    assert source.visits[:, 0].tolist() == scheduler.table.vectors[0].tolist() == expected


@pytest.mark.parametrize("threads", [1, 5])
def test_a_stopped_round_has_trained_its_first_chunks_and_no_others(threads):
    source = Counting()
    with closing(Hogwild(source, threads)) as scheduler:
        assert scheduler.train_round(0, range(7, 300), lambda _: True).chunks == threads
    assert np.flatnonzero(scheduler.table.vectors[0]).tolist() == list(range(7, 7 + threads))


@numba.njit
def merge(table, copies, waits):
    return hogwild.merge(table, copies, waits)


@pytest.mark.parametrize("dim", [1, 7, 17, 100, 129])
def test_hot_rows_merge_with_other_threads_changes_unless_they_are_locked(dim):
    hot = hogwild.STRIPE_ROWS + 3
    table = random_rows(50 + hot, dim)
    table[50:] = table[:hot]
    locks = atomics.new_flags(2)
    copies = hogwild.Copies(table, table[:hot].copy(), 50, 1, 1.25, locks, np.empty(0, np.uint32))
    changes = np.stack([random_rows(hot, dim, seed) + random_rows(hot, dim, 9) for seed in (1, 2)])
    expected = table[:hot] + twins.merged(changes, 1.25)
    table[:hot] += changes[0]
    table[50:] += changes[1]
    before = table.copy()

    locks[1, 0] = 1
    assert merge(table, copies, False) == 1
    np.testing.assert_array_equal(table[hot - 3 : 50], before[hot - 3 : 50])
    locks[1, 0] = 0
    assert merge(table, copies, True) == 0
    for rows in (table[:hot], table[50:], copies.snapshot):
        np.testing.assert_allclose(rows, expected, atol=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"subwords": True}, {"deterministic": True}, {"method": "glove"}, {"threads": 1}], ids=str
)
def test_ctrl_c_ends_a_round_and_leaves_no_thread_at_work(corpus, monkeypatch, options):
    fastvec.train(corpus, dim=2, epochs=1, **options)
    before = threading.active_count()
    run = schedulers.Scheduler._run

    def interrupted(scheduler, jobs, wants_stop):
        def first_job():
            _thread.interrupt_main()
            return jobs[0]()

        return run(scheduler, [first_job, *jobs[1:]], wants_stop)

    monkeypatch.setattr(schedulers.Scheduler, "_run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fastvec.train(corpus, **{"dim": 300, "epochs": 10_000, "threads": 4} | options)
    # A thread whose start was interrupted cannot be waited for, but it has no job and ends at once.
    deadline = time.monotonic() + 30
    while threading.active_count() > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert threading.active_count() <= before


@overwrites_a_map
def test_a_corpus_that_is_cut_short_during_a_round_is_an_error_and_no_crash(tmp_path, monkeypatch):
    corpus = fastvec.Corpus.build([list(range(100))] * 3000, tmp_path / "corpus.parquet")
    train = word2vec.train
    monkeypatch.setattr(word2vec, "train", lambda *arguments: (os.truncate(corpus.path, 9), train(*arguments)))
    with pytest.raises(ValueError, match="overwritten"):
        fastvec.train(corpus, dim=2, threads=2)


@overwrites_a_map
def test_no_chunk_is_trained_on_after_a_read_has_failed(tmp_path):
    corpus = fastvec.Corpus.build([list(range(100))] * 3000, tmp_path / "corpus.parquet")
    source = chunks_of(corpus, dim=2, subsample=0)
    with pytest.raises(ValueError, match="overwritten"), source.kernel(0, range(source.chunks)) as kernel:  # noqa: PT012
        os.truncate(corpus.path, 9)
        _, pairs = run_round(kernel, VectorTable(source.layout, 2).rows, source.chunks)
    assert pairs <= 10 * source.chunk_length


@pytest.mark.parametrize("share_negatives", [True, False])
def test_a_threads_memory_does_not_grow_with_the_square_of_the_window(share_negatives):
    corpus = fastvec.Corpus.build([list(range(300)) * 100])
    options = {"dim": 2, "window": 30_000, "subsample": 1e-7, "share_negatives": share_negatives}
    assert chunks_of(corpus, **options).step.thread_state().noise.draws.rows.nbytes < 1e7
    assert np.isfinite(fastvec.train(corpus, epochs=1, threads=1, **options).matrix).all()


def test_a_corpus_whose_file_was_replaced_still_trains_on_its_own_tokens(tmp_path):
    corpus = fastvec.Corpus.build(["a b c d"] * 50, tmp_path / "corpus.parquet")
    expected = fastvec.train(corpus, dim=2, threads=1)
    fastvec.Corpus.build(["d d a"] * 99, tmp_path / "corpus.parquet")
    assert fastvec.train(corpus, dim=2, threads=1) == expected
