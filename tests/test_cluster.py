import os
import signal

import pytest
from distributed import Client, LocalCluster

import fastvec
from bench.synthetic import topic_score
from fastvec.cli import main
from fastvec.training import cluster

from .conftest import TOPICS


@pytest.fixture(scope="module")
def client():
    options = {"processes": True, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=2, **options) as local, Client(local) as client:
        yield client


@pytest.mark.parametrize(("method", "direct"), [("skipgram", 3), ("cbow", 1)])
def test_a_cluster_learns(corpus, client, monkeypatch, method, direct):
    monkeypatch.setattr(cluster, "_DIRECT_SHARES", direct)
    model = fastvec.train(corpus, method, dim=10, epochs=20, cluster=client)
    assert topic_score(model, TOPICS) > 0.6


def test_a_deterministic_cluster_gives_one_machines_bits(corpus, client):
    options = {"dim": 10, "epochs": 1, "deterministic": True}
    assert fastvec.train(corpus, cluster=client, **options) == fastvec.train(corpus, **options)


def test_the_command_line(corpus, client, tmp_path):
    assert (
        main(
            ["train", str(corpus.path), "-o", str(tmp_path / "m"), "--epochs=1", "--cluster", client.scheduler.address]
        )
        == 0
    )
    assert len(fastvec.load(tmp_path / "m").history) == 1


def test_workers_are_checked_first(corpus, client, monkeypatch):
    hidden = fastvec.Corpus.build(["a b"] * 9)
    hidden.path = hidden.path.with_name("elsewhere")
    with pytest.raises(ValueError, match="worker .* cannot open the corpus"):
        fastvec.train(hidden, cluster=client)
    monkeypatch.setattr(cluster, "__version__", "99")
    with pytest.raises(ValueError, match="worker .* has fastvec .*, not 99"):
        fastvec.train(corpus, cluster=client)


def test_a_killed_worker_costs_no_quality(corpus, client):
    victim = min(client.run(os.getpid).values())

    def kill(record, _):
        if record.epoch == 3:
            os.kill(victim, signal.SIGKILL)

    model = fastvec.train(corpus, dim=10, epochs=20, cluster=client, on_epoch=kill)
    assert topic_score(model, TOPICS) > 0.6
    assert victim not in client.run(os.getpid).values()
