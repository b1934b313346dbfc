"""Deterministic rounds and their merge. test_cluster.py has the same on Dask."""

from itertools import chain

import numpy as np
import pytest

import fastvec
from bench.sources import chunks_of
from fastvec._base.threads import ThreadPool
from fastvec.kernels import hogwild
from fastvec.kernels.llvm import padded
from fastvec.training import schedulers
from fastvec.training.schedulers import Changes, merge
from fastvec.training.table import Layout, randomise

from ..conftest import random_rows
from .rounds import run_round

OPTIONS = [
    {"subwords": True},
    {"weight_decay": 3},
    {"method": "cbow", "positions": True},
    {"loss": "hierarchical", "side": "left"},
]


@pytest.mark.parametrize(("dim", "shards", "relaxation"), [(1, 2, 1.65), (7, 3, 1.65), (17, 6, 1.5), (129, 30, 1.1)])
def test_merge_matches_its_twin(block_sizes, dim, shards, relaxation):
    block_sizes(values=37 * padded(dim))
    layout = Layout({("positions",): 1, ("inputs", "contexts"): 101})
    table, common = random_rows(203, dim, 0), random_rows(203, dim, 1)
    touched = np.random.default_rng(dim).random((shards, 203)) < 0.6
    touched[:, 70:120] = False
    deltas = np.stack([random_rows(203, dim, 2 + shard) + common for shard in range(shards)]) * touched[..., None]
    total, allowed = deltas.sum(axis=0), np.full(203, relaxation)
    allowed[1::2] = 1
    ratio = allowed * (deltas**2).sum(axis=(0, 2)) / np.maximum((total**2).sum(axis=1), 1e-30)
    expected = table + total * np.minimum(1, ratio)[:, None]
    merge(
        table,
        layout,
        [Changes(np.flatnonzero(at), own[at]) for at, own in zip(touched, deltas, strict=True)],
        ThreadPool(3),
    )
    np.testing.assert_allclose(table, expected, atol=1e-5)
    assert len(hogwild.add_up.signatures) == len(hogwild.apply.signatures) == 1


@pytest.mark.parametrize("options", [{}, *OPTIONS[1:]], ids=str)
def test_a_share_sends_the_changes_that_it_would_make_to_the_table(corpus, options):
    source = chunks_of(corpus, dim=9, **options)
    scheduler = schedulers.Deterministic(source, 1)
    randomise(scheduler.table.vectors, seed=0)
    before, trained = scheduler.table.rows.copy(), scheduler.table.rows.copy()
    with source.kernel(0, range(2)) as kernel:
        loss, terms = run_round(kernel, trained, 2)
    for changes, tally in scheduler.train_shards(0, [range(2), range(2)]):
        assert tally == (2, loss, terms)
        assert changes.rows.tolist() == np.flatnonzero((trained != before).any(axis=1)).tolist()
        np.testing.assert_array_equal(changes.deltas, (trained - before)[changes.rows])
    np.testing.assert_array_equal(scheduler.table.rows, before)


def test_rounds_take_every_chunk_once():
    generator = np.random.default_rng(0)
    for first, count, shards, each in generator.integers(1, 60, (200, 4)).tolist():
        taken, stop = [], first + count
        while first + len(taken) < stop:
            steps = schedulers.next_round(range(first + len(taken), stop), shards, each / 7)
            assert steps
            taken += sorted(chain(*schedulers.round_robin(steps, shards)))
        assert taken == list(range(first, stop))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.slow
def test_every_option_gives_the_same_bits_at_any_thread_count(corpus, options):
    options = options | {"dim": 12, "epochs": 2, "deterministic": True}
    assert fastvec.train(corpus, threads=1, **options) == fastvec.train(corpus, threads=5, **options)
