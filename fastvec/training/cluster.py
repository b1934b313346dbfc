"""Skip-gram and CBOW in rounds on a Dask cluster.

Each worker holds a replica of the table and trains its share on it; only changed rows travel. Every task is a pure
function, so Dask recovers from a lost worker by running tasks again.
"""

import math
import pickle
import time
import warnings
from collections.abc import Generator
from functools import reduce
from operator import attrgetter
from typing import Any

import numpy as np

from .._base.parallel import thread_count
from .._version import __version__
from ..corpus import Corpus
from ..kernels.layout import Layout
from .chunks import Chunks
from .rounds import LOCAL_SHARE_CHUNKS, Changes, fixed_shares, merge, plan, train_share
from .rows import Rows, aligned_rows
from .table import WordTable
from .trainer import Tally

THREAD_SHARE_TOKENS = 8_000_000  # At most, in a round, which then takes a few seconds.
RESTART_SECONDS = 300  # Replicas restart from the client this often, which bounds the work that a lost worker costs.
_DIRECT_SHARES = 3  # Up to here each worker fetches every share's changes. More are first merged into one.


def _replica(table: Rows) -> Rows:
    """A copy, padded for this worker's CPU."""
    replica = aligned_rows(*table.shape)
    replica[:, : table.shape[1]] = table
    return replica


def _fit(share: Changes, width: int) -> Changes:
    """Workers with other CPUs pad their rows differently."""
    missing = width - share.deltas.shape[1]
    return share._replace(
        deltas=np.pad(share.deltas, ((0, 0), (0, missing))) if missing > 0 else share.deltas[:, :width]
    )


def _advance(table: Rows, layout: Layout, dim: int, threads: int, *shares: Changes) -> Rows:
    advanced = _replica(table[:, :dim])
    merge(advanced, layout, [_fit(share, advanced.shape[1]) for share in shares], threads)
    return advanced


def _merged(layout: Layout, dim: int, threads: int, *shares: Changes) -> Changes:
    """All shares' changes as one."""
    deltas = aligned_rows(layout.size, dim)
    merge(deltas, layout, [_fit(share, deltas.shape[1]) for share in shares], threads)
    rows = np.flatnonzero(deltas.any(axis=1))
    return Changes(rows, deltas[rows], Tally())


def _check_workers(client: Any, corpus: Corpus) -> None:
    def inspect(path: str, version: str, digest: int) -> str | None:  # Nested, so that its code travels with it.
        try:
            import fastvec
        except ImportError:
            return "has no fastvec; install it there"
        if fastvec.__version__ != version:
            return f"has fastvec {fastvec.__version__}, not {version}; install the same version everywhere"
        try:
            same = fastvec.Corpus.open(path).tokens.digest == digest
        except (OSError, ValueError) as error:
            return f"cannot open the corpus ({error}); store it at a path that every worker sees"
        return None if same else f"sees another corpus at {path}"

    for worker, problem in client.run(inspect, str(corpus.path), __version__, corpus.tokens.digest).items():
        if problem:
            raise ValueError(f"worker {worker} {problem}")


class Cluster:
    def __init__(self, chunks: Chunks, client: Any, threads: int | None) -> None:
        self.chunks, self.table = chunks, WordTable(chunks.layout, chunks.settings.dim)
        self._client, self._threads_asked = client, None if threads in (None, -1) else thread_count(threads)
        if not client.nthreads():
            raise ValueError("the cluster has no workers; start some, and wait for them with client.wait_for_workers")
        _check_workers(client, chunks.corpus.source)
        self._workers: dict[str, int] = {}
        self._replicas: dict[str, Any] = {}
        self._chunks_on: dict[str, Any] = {}
        self._restarted, self._is_current = -math.inf, True

    def fetch(self) -> None:
        if not self._is_current:
            self.table.vectors[:] = next(iter(self._replicas.values())).result()[:, : self.chunks.settings.dim]
            self._is_current = True

    def edited(self) -> None:
        self._restarted = -math.inf

    def _submit(self, worker: str, *call: Any) -> Any:
        return self._client.submit(*call, workers=[worker], allow_other_workers=True, pure=False)

    def _restart_if_needed(self) -> None:
        """Give every worker the same table again, since recomputed Hogwild shares differ a little from lost ones."""
        workers = dict(sorted(self._client.nthreads().items()))
        if not workers or (workers == self._workers and time.monotonic() < self._restarted + RESTART_SECONDS):
            return
        if workers.keys() - self._workers.keys() and self._workers:
            _check_workers(self._client, self.chunks.corpus.source)
        self.fetch()
        with warnings.catch_warnings():
            # Dask advises scattering, but it cannot recover scattered data from a lost worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            root = self._submit(next(iter(workers)), _replica, np.ascontiguousarray(self.table.vectors))
        self._replicas = dict.fromkeys(workers, root)
        for worker in workers.keys() - self._workers.keys():
            self._chunks_on[worker] = self._submit(worker, pickle.loads, pickle.dumps(self.chunks))
        self._workers, self._restarted = workers, time.monotonic()

    def run(self, epoch: int, first_step: int, stop: int) -> Generator[Tally, None, None]:
        chunks, settings = self.chunks, self.chunks.settings
        while first_step < stop:
            self._restart_if_needed()
            threads = {worker: self._threads_asked or count for worker, count in self._workers.items()}
            workers = list(threads)
            if settings.deterministic:
                shares = plan(chunks, epoch, first_step, stop, fixed_shares(chunks), LOCAL_SHARE_CHUNKS)
            else:
                most = THREAD_SHARE_TOKENS * min(threads.values()) // chunks.length
                shares = plan(chunks, epoch, first_step, stop, len(workers), most)
            changes = []
            for number, steps in enumerate(shares):
                worker = workers[number % len(workers)]
                training = (
                    self._replicas[worker],
                    self._chunks_on[worker],
                    epoch,
                    1 if settings.deterministic else threads[worker],
                )
                changes.append(self._submit(worker, train_share, *training, steps))
            tallies = [self._client.submit(attrgetter("tally"), share, pure=False, priority=1) for share in changes]
            if len(changes) > _DIRECT_SHARES and not settings.deterministic:
                changes = [
                    self._submit(workers[0], _merged, chunks.layout, settings.dim, threads[workers[0]], *changes)
                ]
            self._replicas = {
                worker: self._submit(
                    worker, _advance, self._replicas[worker], chunks.layout, settings.dim, threads[worker], *changes
                )
                for worker in workers
            }
            del changes
            self._is_current = False
            tally = reduce(Tally.plus, self._client.gather(tallies))
            first_step += tally.steps
            yield tally
