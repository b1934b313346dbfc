import asyncio
import gc
import os
import pickle
import signal
import time
import tracemalloc
from contextlib import contextmanager, nullcontext
from itertools import count

import distributed.comm
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, Status, Worker

import fastvec
from bench.sources import chunks_of
from bench.synthetic import topic_score
from fastvec.cli import main
from fastvec.kernels.hogwild import FINISHED
from fastvec.training import checkpoint, cluster
from fastvec.training.schedulers import Changes, Hogwild, carry_on
from fastvec.training.table import Layout

from ..conftest import TOPICS
from .test_rounds import OPTIONS

pytestmark = pytest.mark.slow

LOCAL = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
REPEATABLE = {"dim": 10, "epochs": 1, "deterministic": True}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=2, **LOCAL) as local, Client(local) as client:
        yield client


@contextmanager
def threads_as_workers(workers, **options):
    """These start at once, and a test can reach into them."""
    options |= {"n_workers": workers, "threads_per_worker": 1, "processes": False, "memory_limit": None}
    with LocalCluster(**options, **LOCAL) as local, Client(local, set_as_default=False) as client:
        yield client


def before_round(monkeypatch, number, action):
    """Act once in a run, when the client has not fetched the rounds before."""
    take, numbers = cluster.Team.take, count(1)

    def act_and_take(*arguments):
        if next(numbers) == number:
            action()
        return take(*arguments)

    monkeypatch.setattr(cluster.Team, "take", act_and_take)


def set_status(client, address, status):
    client.run(lambda dask_worker: setattr(dask_worker, "status", status), workers=[address])
    eventually(lambda: client.scheduler_info()["workers"][address]["status"] == status.name)


def eventually(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_empty(client):
    held = client.run(lambda dask_worker: len(dask_worker.data) + len(cluster._replicas))
    return not any(held.values()) and not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


@pytest.mark.parametrize("options", [{}, *OPTIONS], ids=str)
def test_a_cluster_learns_as_one_machine_does(corpus, client, options):
    options = options | {"dim": 10, "epochs": 20}
    alone, together = fastvec.train(corpus, threads=1, **options), fastvec.train(corpus, cluster=client, **options)
    assert topic_score(together, TOPICS) > max(topic_score(alone, TOPICS) - 0.1, 0.4)
    assert together.history[-1].loss == pytest.approx(alone.history[-1].loss, rel=0.03)


@pytest.mark.parametrize("options", [{}, *OPTIONS], ids=str)
def test_a_deterministic_cluster_gives_one_machines_bits(corpus, client, options):
    alone, together = (fastvec.train(corpus, cluster=where, **options, **REPEATABLE) for where in (None, client))
    assert (together, together.history[0].loss) == (alone, alone.history[0].loss)


def test_frozen_words_stay_and_new_ones_learn(corpus, model, client):
    text = [[*document, "new"] for document in corpus]  # Its corpus is a temporary file.
    later = fastvec.train(text, init=model, freeze=True, epochs=1, cluster=client)
    np.testing.assert_array_equal(later.matrix[: len(model)], model.matrix)
    options = {"init": model, "freeze": True, "epochs": 1, "deterministic": True}
    assert fastvec.train(text, cluster=client, **options) == fastvec.train(text, **options)


def test_a_temporary_corpus_travels_as_its_path(corpus):
    chunks = chunks_of(fastvec.Corpus.build(list(corpus)))
    sent = cluster._pickled_with_path(chunks)
    assert len(sent) < 50_000 < len(pickle.dumps(chunks))
    assert pickle.loads(sent).corpus.path == chunks.corpus.path


def test_a_run_stopped_within_an_epoch_resumes_anywhere(corpus, client, tmp_path, monkeypatch):
    save = checkpoint.Checkpoint.save

    def save_then_fail(self, state, chunks, position):
        save(self, state, chunks, position)
        if 0 < position.tally.chunks < chunks:
            raise OSError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "is_due", lambda _: True)
        patch.setattr(checkpoint.Checkpoint, "save", save_then_fail)
        for where in (client, None, client):
            with pytest.raises(OSError, match="stopped"):
                fastvec.train(corpus, cluster=where, checkpoint=tmp_path / "c", **REPEATABLE)
    resumed = fastvec.train(corpus, cluster=client, checkpoint=tmp_path / "c", **REPEATABLE)
    assert resumed == fastvec.train(corpus, **REPEATABLE)


def test_a_fetch_brings_the_rare_rows_too_and_an_edit_reaches_every_worker(corpus, client, monkeypatch):
    monkeypatch.setattr(cluster, "_MIN_MERGED_ROWS", 0)
    chunks = chunks_of(corpus, dim=9, subsample=0, epochs=50)
    scheduler = cluster.Cluster(chunks, client, 1, False)
    table = scheduler.table.vectors
    for value in (0.01, 5.0):
        table[:] = value
        scheduler.edited()
        left = range(chunks.chunks)[-30:]
        while left:
            left = left[scheduler.train_round(49, left, carry_on).chunks :]
        assert scheduler._unfetched[-1].merged_rows < len(table)
        scheduler.fetch()
        assert (table[-100:] != np.float32(value)).any(axis=1).mean() > 0.5
        assert np.median(table[-100:]) == pytest.approx(value, rel=0.5)


def test_the_command_line(corpus, client, tmp_path):
    arguments = ["train", str(corpus.path), "-o", str(tmp_path / "m"), "--epochs=1"]
    assert main([*arguments, "--cluster", client.scheduler.address]) == 0
    assert len(fastvec.load(tmp_path / "m").history) == 1


def test_workers_are_checked_first(corpus, client, tmp_path, monkeypatch):
    hidden = fastvec.Corpus.build(["a b"] * 9, tmp_path / "corpus.parquet")
    hidden.path.unlink()
    with pytest.raises(ValueError, match="worker .* cannot open the corpus"):
        fastvec.train(hidden, cluster=client)
    monkeypatch.setattr(cluster, "__version__", "99")
    with pytest.raises(ValueError, match="worker .* has fastvec .*, not 99"):
        fastvec.train(corpus, cluster=client)


def test_workers_that_cannot_reach_each_other_end_the_run(corpus, monkeypatch):
    async def refuse(*_, **__):
        raise OSError("no route")

    with threads_as_workers(2) as client:
        monkeypatch.setattr(distributed.comm, "connect", refuse)
        with pytest.raises(ConnectionError, match="5 times in a row .*no route.* reach each other"):
            fastvec.train(corpus, cluster=client)


def test_a_run_leaves_nothing_on_the_workers(corpus, client):
    fastvec.train(corpus, cluster=client, dim=10, epochs=1)
    eventually(lambda: is_empty(client))


def test_ctrl_c_leaves_nothing_on_the_workers(corpus, client, monkeypatch):
    before_round(monkeypatch, 3, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as _kept_as_in_a_notebook:
        fastvec.train(corpus, cluster=client)
    eventually(lambda: is_empty(client))


def test_a_workers_own_error_reaches_the_caller_and_leaves_nothing(corpus, monkeypatch):
    def fail(*_):
        raise OSError("bad disk")

    monkeypatch.setattr(cluster.schedulers, "merge", fail)
    with threads_as_workers(2) as client:
        with pytest.raises(OSError, match="^bad disk"):
            fastvec.train(corpus, cluster=client)
        eventually(lambda: gc.collect() >= 0 and is_empty(client))


def test_a_killed_worker_costs_no_quality(corpus, client, monkeypatch):
    options, victim = {"dim": 10, "epochs": 10, "cluster": client}, min(client.run(os.getpid).values())
    unharmed = fastvec.train(corpus, **options)
    before_round(monkeypatch, 20, lambda: os.kill(victim, signal.SIGKILL))
    harmed = fastvec.train(corpus, **options)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()
    assert topic_score(harmed, TOPICS) > topic_score(unharmed, TOPICS) - 0.05
    assert [record.loss for record in harmed.history] == pytest.approx([r.loss for r in unharmed.history], rel=0.03)


def test_workers_that_join_and_leave_change_no_bit(corpus):
    """Five are more than there are shards."""
    options, teams = REPEATABLE | {"epochs": 3}, []

    def disturb(record, _):
        teams.append(sum(bool(worker.state.actors) for worker in client.cluster.workers.values()))
        if record.epoch == 1:
            client.cluster.scale(5)
            client.wait_for_workers(5)
        if record.epoch == 2:
            client.sync(client.cluster.workers[0].close)

    with threads_as_workers(1) as client:
        disturbed = fastvec.train(corpus, cluster=client, on_epoch=disturb, **options)
    assert teams[:2] == [1, 5]
    assert disturbed == fastvec.train(corpus, **options)


@pytest.mark.parametrize("others", [0, 1])
def test_a_worker_that_restarts_on_the_same_port_changes_no_bit(corpus, monkeypatch, others):
    workers = []

    async def restart():
        if workers:
            await workers[0].close()
        while len(client.cluster.scheduler.workers) > others:
            await asyncio.sleep(0.01)
        port = workers[0].port if workers else 0
        workers.append(await Worker(client.scheduler.address, nthreads=1, port=port, **LOCAL))

    with threads_as_workers(others) as client:
        client.sync(restart)
        before_round(monkeypatch, 4, lambda: client.sync(restart))
        disturbed = fastvec.train(corpus, cluster=client, **REPEATABLE)
        first, second = workers
        client.sync(second.close)
    assert (first.address, second.state.executed_count > 0) == (second.address, True)
    assert disturbed == fastvec.train(corpus, **REPEATABLE)


def test_a_run_goes_on_without_a_paused_worker_until_it_resumes(corpus, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_STALL_SECONDS", 2)
    options = REPEATABLE | {"epochs": 2}
    with threads_as_workers(2) as client:
        worker, tasks_done = client.cluster.workers[0], []

        def resume(*_):
            tasks_done.append(worker.state.executed_count)
            set_status(client, worker.address, Status.running)

        before_round(monkeypatch, 4, lambda: set_status(client, worker.address, Status.paused))
        disturbed = fastvec.train(corpus, cluster=client, on_epoch=resume, **options)
    assert f"without worker {worker.address}, which is paused" in caplog.text
    assert tasks_done[0] < tasks_done[1]
    assert disturbed == fastvec.train(corpus, **options)


def test_a_worker_that_is_paused_from_the_start_is_left_out(corpus, caplog):
    with threads_as_workers(2) as client:
        set_status(client, address := client.cluster.workers[0].address, Status.paused)
        assert fastvec.train(corpus, cluster=client, **REPEATABLE) == fastvec.train(corpus, **REPEATABLE)
    assert f"without worker {address}, which is paused" in caplog.text


def test_a_worker_that_has_stalled_twice_is_taken_only_if_no_other_runs(monkeypatch):
    with threads_as_workers(2) as client:
        workers, (weak, other) = cluster.Workers(client), sorted(client.nthreads())
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "_STALL_SECONDS", -1)
            for _ in range(2):
                with pytest.raises(cluster.WorkerLostError, match="not answering"):
                    workers.require([weak])
        assert [*workers.ready()] == [other]
        set_status(client, other, Status.paused)
        assert [*workers.ready()] == [weak]


def test_a_run_goes_on_without_a_stopped_process(corpus, client, monkeypatch, caplog):
    address, victim = min(client.run(os.getpid).items())
    before_round(monkeypatch, 4, lambda: os.kill(victim, signal.SIGSTOP))
    monkeypatch.setattr(cluster, "_STALL_SECONDS", 3)
    try:
        disturbed = fastvec.train(corpus, cluster=client, **REPEATABLE)
    finally:
        os.kill(victim, signal.SIGCONT)
    assert f"without worker {address}, which is not answering" in caplog.text
    assert disturbed == fastvec.train(corpus, **REPEATABLE)
    eventually(lambda: is_empty(client))


def test_when_all_workers_are_gone_adaptive_scaling_is_asked_for_one(corpus, monkeypatch, caplog):
    def start_over():
        client.cluster.scale(0)
        eventually(lambda: not client.nthreads())
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=10**6)

    with threads_as_workers(1) as client:
        ready, checks = cluster.Workers.ready, count()
        monkeypatch.setattr(
            cluster.Workers, "ready", lambda *a, **k: (next(checks) == 3 and start_over()) or ready(*a, **k)
        )
        assert fastvec.train(corpus, cluster=client, **REPEATABLE) == fastvec.train(corpus, **REPEATABLE)
    assert "lost a worker" in caplog.text


def test_the_scheduler_is_never_idle_for_a_whole_epoch(corpus):
    """The scheduler's own check runs after each epoch here, in place of its clock."""
    idle_since = []

    def check_idle(*_):
        idle_since.append(client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.check_idle()))

    with threads_as_workers(2, scheduler_kwargs={"idle_timeout": "1h"}) as client:
        # A tick of the clock just before the check would take the credit for the epoch's work.
        client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.periodic_callbacks["idle-timeout"].stop())
        fastvec.train(corpus, cluster=client, dim=10, epochs=4, on_epoch=check_idle)
    assert idle_since == [None] * 4


@pytest.mark.skipif(not psutil.LINUX, reason="it reads the resident size of one mapping")
def test_a_mapped_corpus_does_not_stay_in_a_workers_memory(tmp_path):
    def resident():
        return sum(region.rss for region in psutil.Process().memory_maps() if region.path == str(path))

    path = (tmp_path / "corpus.parquet").resolve()
    fastvec.Corpus.build(np.random.default_rng(0).integers(50, size=(12_000, 1000), dtype=np.int8), path)
    chunks = chunks_of(fastvec.Corpus.open(path), dim=1, window=1)
    Hogwild(chunks, 1).train_round(0, range(0, chunks.chunks, 2), carry_on)
    assert resident() < path.stat().st_size / 3


class Noise:
    """A source with no corpus, whose every chunk changes every row."""

    layout, dim, epochs, chunks, chunk_length, corpus = Layout({("inputs",): 4096}), 512, 1, 64, 1, None

    def kernel(self, epoch, numbers):
        def train(table, round, copies):
            table += 1
            round.counters[FINISHED] = len(numbers)

        return nullcontext(train)


@pytest.mark.parametrize("workers", [2, 4, 8])
def test_a_workers_traffic_and_memory_stay_level(workers):
    def received():
        return np.array([sum(log["total"] for log in worker.transfer_incoming_log) for worker in team_workers])

    with threads_as_workers(workers) as client:
        scheduler, team_workers = cluster.Cluster(Noise(), client, 1, False), client.cluster.workers.values()
        scheduler.train_round(0, range(workers), carry_on)  # Loads the kernels.
        scheduler.fetch()
        scheduler._dismiss_team()
        before = received()
        tracemalloc.start()
        try:
            rounds = 3
            for _ in range(rounds):
                assert scheduler.train_round(0, range(workers), carry_on).chunks == workers
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        scheduler.fetch()
        moved, table = (received() - before) / rounds, scheduler.table.rows.nbytes
    assert 0.9 * table < moved.min() <= moved.max() < 2 * table
    assert peak < 4 * workers * table


@pytest.mark.parametrize(("theirs", "ours"), [(24, 32), (32, 24)])
def test_changes_from_a_cpu_with_other_registers_are_padded_anew(theirs, ours):
    deltas = np.zeros((3, theirs), np.float32)
    deltas[:, :17] = 1
    fitted = cluster._fitted(Changes(np.arange(3), deltas), 17, ours).deltas
    assert (fitted.shape, fitted.flags.c_contiguous, fitted.sum(), fitted[:, :17].min()) == ((3, ours), True, 51, 1)
