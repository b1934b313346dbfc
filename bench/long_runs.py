"""What threads, determinism, clusters and crashes cost, beside plain skip-gram with no options."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from typing import Any
from unittest import mock

import fastvec
from fastvec._base.checks import import_extra
from fastvec._base.store import Stored
from fastvec.training import rounds
from fastvec.training.checkpoint import CHECKPOINT_FILE

from .setting import EQUAL, Setting, run_stages, warm_up


def _train(setting: Setting, **options: Any) -> Any:
    return partial(fastvec.train, setting.corpus, **{"threads": setting.options.threads, "progress": False} | options)


def _client(workers: int) -> Any:
    options = {"processes": True, "host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    client = import_extra("distributed", "cluster").Client(n_workers=workers, threads_per_worker=1, **options)
    warm_up(cluster=client, epochs=1)
    client.run(warm_up, deterministic=True)
    return client


def threads(setting: Setting) -> None:
    warm_up(threads=2)
    counts = dict.fromkeys([32, setting.options.threads, 1])
    setting.by_turns(
        "threads, gensim's settings", {str(count): _train(setting, threads=count, **EQUAL) for count in counts}
    )


def deterministic(setting: Setting) -> None:
    warm_up(deterministic=True)
    for title, options in {"no options": {}, "gensim's settings": EQUAL}.items():
        contenders = {
            "deterministic": _train(setting, deterministic=True, **options),
            "Hogwild": _train(setting, **options),
        }
        setting.by_turns(title, contenders)


def shares(setting: Setting) -> None:
    """A cluster's rounds and merges, taken by turns in this process. It measures their quality, not their speed."""

    def train(count: int) -> fastvec.Model:
        with (
            mock.patch.object(rounds, "fixed_shares", return_value=count),
            mock.patch.object(rounds, "LOCAL_SHARE_CHUNKS", 10**9),
        ):
            return _train(setting, deterministic=True)()  # type: ignore[no-any-return]

    setting.by_turns(
        "shares", {str(count): partial(train, count) for count in (2, 8, 32)} | {"one machine": _train(setting)}
    )


def cluster(setting: Setting) -> None:
    warm_up()
    with _client(2) as client:
        contenders = {
            "2 workers of 1 thread": _train(setting, cluster=client, threads=1),
            "1 thread": _train(setting, threads=1),
        }
        setting.by_turns("cluster", contenders)


def lost_worker(setting: Setting) -> None:

    def train() -> Any:
        with _client(2) as client:
            kill = threading.Timer(0.5, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL))
            return _train(
                setting, cluster=client, threads=1, on_epoch=lambda record, _: record.epoch == 3 and kill.start()
            )()

    setting.by_turns("cluster", {"a worker killed in epoch 4": train})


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
    stages = {"threads": threads, "deterministic": deterministic, "shares": shares, "cluster": cluster}
    run_stages(__doc__, stages | {"lost-worker": lost_worker, "kills": kills}, default=["threads", "deterministic"])
