"""What threads, determinism, clusters and crashes cost, beside plain skip-gram with no options."""

import os
import random
import signal
import socket
import subprocess
import sys
import threading
import time
import tracemalloc
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any
from unittest import mock

import numpy as np

import fastvec
from fastvec._base import machine
from fastvec._base.checks import import_extra
from fastvec._base.results import Table
from fastvec._base.store import Stored
from fastvec.corpus.frequencies import keep_probabilities, noise_distribution
from fastvec.training import schedulers
from fastvec.training.checkpoint import CHECKPOINT_FILE
from fastvec.training.cluster import Cluster
from fastvec.training.table import randomise

from .setting import EQUAL, Setting, run_stages, timed, warm_up
from .sources import chunks_of
from .training_peers import tuned


def _train(setting: Setting, **options: Any) -> Any:
    return partial(fastvec.train, setting.corpus, **{"threads": setting.options.threads, "progress": False} | options)


def _client(workers: int) -> Any:
    options = {"processes": True, "host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    client = import_extra("distributed", "cluster").Client(n_workers=workers, threads_per_worker=1, **options)
    warm_up(cluster=client, epochs=1)
    return client


def contention(setting: Setting) -> None:
    """What Hogwild's threads share. Locks are counted over an epoch, and writes are worked out from the counts.

    A write is *contended* if another thread has written its row among its own last 2,000, which a core's cache holds.
    """
    source = chunks_of(setting.corpus)
    settings = tuned(setting)
    counts = setting.corpus.counts[: len(source.layout["inputs"])]
    kept = counts * keep_probabilities(counts, settings["subsample"])
    kept /= kept.sum()
    shape = source.step.architecture.shape
    pool = source.step.thread_state().noise.pool_sizes[-1]  # type: ignore[union-attr]
    noise = noise_distribution(counts, settings["noise_exponent"])
    writes = source.layout.factors(inputs=shape.batch * kept, contexts=(shape.high - shape.low) * kept + pool * noise)
    writes /= writes.sum()

    def measure(threads: int) -> dict[str, Any]:
        with closing(schedulers.Hogwild(source, threads)) as scheduler:
            randomise(scheduler.table["inputs"], seed=0)
            started = time.process_time()
            run = timed(partial(scheduler.train_round, 0, range(source.chunks), schedulers.carry_on))
            busy = (time.process_time() - started) / run.seconds / min(threads, machine.cores())
        copies = scheduler.copies[0]
        shared = writes[len(copies.snapshot) :]
        locks_tried = len(copies.locks) * (source.chunks / copies.period + threads)
        return {
            "threads": threads,
            "idle share": 1 - busy,
            "locks met": scheduler.postponed / locks_tried,
            "hot rows": len(copies.snapshot),
            "writes to shared rows": float(shared.sum()),
            "contended writes": float(shared @ -np.expm1(-2000 * (threads - 1) * shared)),
        }

    warm_up()
    print(Table(map(measure, (2, 8, 32, 64))), end="\n\n")


def deterministic(setting: Setting) -> None:
    warm_up(deterministic=True)
    for title, options in {"no options": {}, "gensim's settings": EQUAL}.items():
        contenders = {
            "deterministic": _train(setting, deterministic=True, **options),
            "Hogwild": _train(setting, **options),
        }
        setting.by_turns(title, contenders)


def shards(setting: Setting) -> None:
    """What more shards cost a deterministic run, in CPU time and in scores."""

    def measure(count: int) -> dict[str, Any]:
        started = time.process_time()
        with mock.patch.object(schedulers, "shard_count", return_value=count):
            model = _train(setting, deterministic=True, epochs=4)()
        return {"shards": count, "CPU seconds": time.process_time() - started} | setting.scores(model)

    warm_up(deterministic=True)
    print(Table(map(measure, (4, 8, 16, 64))), end="\n\n")


def cluster(setting: Setting) -> None:
    warm_up()
    with _client(2) as client:
        for title, options in {"no options": {}, "epochs=5": {"epochs": 5}}.items():
            contenders = {
                "2 workers of 1 thread": _train(setting, cluster=client, threads=1, **options),
                "1 thread": _train(setting, threads=1, **options),
            }
            setting.by_turns(title, contenders)


def workers(setting: Setting) -> None:
    """Scores on more workers. The times include their start, and they share this machine's cores."""

    def train(count: int) -> Any:
        with _client(count) as client:
            return _train(setting, cluster=client, threads=1)()

    contenders = {str(count): partial(train, count) for count in (4, 8)}
    setting.by_turns("workers", contenders | {"1 thread": _train(setting, threads=1)})


def traffic(setting: Setting) -> None:
    """Megabytes through the busiest worker's sockets in a round, and its peak memory, over 8 rounds of a run."""

    def install_meter() -> None:  # Nested, so that its code travels to the workers.
        def counted(name: str) -> Any:
            def method(self: socket.socket, *arguments: Any) -> int:
                count: int = original(self, *arguments)
                meter[name] += count
                return count

            original = getattr(socket.socket, name)
            return method

        meter = socket.meter = {"send": 0, "recv_into": 0}  # type: ignore[attr-defined]
        for name in meter:
            setattr(socket.socket, name, counted(name))
        tracemalloc.start()

    def rounds(scheduler: Cluster) -> Iterator[None]:
        for epoch in range(chunks.epochs):
            left = range(chunks.chunks)
            while left:
                left = left[scheduler.train_round(epoch, left, schedulers.carry_on).chunks :]
                yield

    def measure(count: int) -> dict[str, Any]:
        with _client(count) as client:
            client.run(install_meter)
            scheduler = Cluster(chunks, client, 1, False)
            randomise(scheduler.table["inputs"], seed=0)
            meters = [client.run(lambda: [*socket.meter.values()]) for _ in islice(rounds(scheduler), 9)]  # type: ignore[attr-defined]
            peak = max(client.run(lambda: tracemalloc.get_traced_memory()[1]).values())
        moved = np.diff([list(map(meter.get, meters[0])) for meter in meters], axis=0) / 1e6  # Round, worker, way.
        sent, received = moved.mean(axis=0).max(axis=0).tolist()
        table = scheduler.table.rows.nbytes
        return {"workers": count, "sent": sent, "received": received, "table": table / 1e6, "copies": peak / table}

    chunks = chunks_of(setting.corpus)
    print(Table(map(measure, (2, 4, 8))), end="\n\n")


def lost_worker(setting: Setting) -> None:
    def train() -> Any:
        with _client(2) as client:
            kill = threading.Timer(0.5, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL))
            return _train(
                setting, cluster=client, threads=1, on_epoch=lambda record, _: record.epoch == 3 and kill.start()
            )()

    setting.by_turns("cluster", {"a worker killed in epoch 4": train, "1 thread": _train(setting, threads=1)})


def kills(setting: Setting) -> None:
    """Kill a deterministic run at 20 random moments after its start-up, resuming it each time."""
    checkpoint, output = setting.folder / "run.checkpoint", setting.folder / "resumed.parquet"
    started = time.perf_counter()
    expected = _train(setting, deterministic=True, epochs=40)()
    window = (time.perf_counter() - started) / 15
    script = (
        "import sys, fastvec; fastvec.train(['a b'] * 9, deterministic=True); print(flush=True)\n"
        "fastvec.train(sys.argv[1], deterministic=True, epochs=40, checkpoint=sys.argv[2]).save(sys.argv[3])"
    )
    command, killed = [sys.executable, "-c", script, setting.corpus.path, checkpoint, output], 0
    for _ in range(20):
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            process.stdout.readline()  # type: ignore[union-attr]
            time.sleep(random.uniform(0, window))
            process.kill()
        killed += process.returncode != 0
    done = len(Stored(checkpoint, CHECKPOINT_FILE).header["history"])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    print(f"killed {killed} times over {done} epochs; same bits as an unbroken run: {fastvec.load(output) == expected}")


if __name__ == "__main__":
    stages = {"contention": contention, "deterministic": deterministic, "shards": shards, "cluster": cluster}
    stages |= {"workers": workers, "traffic": traffic, "lost-worker": lost_worker, "kills": kills}
    run_stages(__doc__, stages, default=["deterministic"])
