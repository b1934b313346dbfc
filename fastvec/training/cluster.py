"""Training in rounds on a Dask cluster. Each worker has a replica of the table, and a round is three kinds of task:

1. `train`, on each worker, takes the rows that the last round merged, and trains on the worker's shard.
2. `changes`, for each pair of workers, picks out the one's changes to the rows that the other owns.
3. `merge`, on each worker, merges all changes to its rows, and returns those rows.

Dask carries the results from worker to worker. They are views of a replica's arrays, which is safe because every
`merge` waits for every `train`, and every `train` for every `merge`. The tasks change their replica, so none may run
twice; Dask cannot repeat a lost one, since all descend from scattered data that it has dropped. Instead the client
keeps the table as last fetched and a list of the rounds since, so any set of workers can take the run up again.
"""

import io
import logging
import math
import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import closing
from functools import partial, reduce
from itertools import accumulate, chain, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4
from weakref import WeakSet, WeakValueDictionary

import numpy as np

from .._base.arrays import Matrix
from .._base.checks import InputError
from .._base.threads import ThreadPool, thread_count
from .._version import __version__
from ..corpus import Corpus
from ..corpus.tokens import tokens_of
from . import schedulers
from .checkpoint import Tally
from .schedulers import Changes, ChunkSource, Deterministic, Hogwild, Scheduler, Watch
from .table import VectorTable, aligned_rows

Result = TypeVar("Result")

# In a whole run. Workers drift apart between merges, so fewer rounds lower the scores; more add traffic and waiting.
_ROUNDS_PER_WORKER = 16
_MAX_THREAD_TOKENS = 8_000_000  # In a round, which then takes a few seconds. Progress and Ctrl-C wait for its end.
# Most rounds merge only the most frequent eighth of the rows, and every eighth round merges all. Rare rows change
# seldom, and the frequent ones keep the workers' spaces in line. A higher number saves traffic and lets them drift.
_TIER = 8
_MIN_MERGED_ROWS = 16_000  # In a small vocabulary all words are frequent, and a few megabytes cost next to nothing.
_FETCH_SECONDS = 300  # The client fetches the table this often, so a lost worker costs no more work than this.
_MAX_LOSSES = 5  # In a row, with no new round done. Then something kills the workers, and would go on doing so.
_STALL_SECONDS = 15  # A worker that is paused, or sends no heartbeat, for this long counts as lost.
_POLL_SECONDS = 1.0  # A waiting client asks the scheduler about the workers this often.

_log = logging.getLogger("fastvec")
_replicas: "WeakValueDictionary[str, Replica]" = WeakValueDictionary()  # Those in this process, by name.


class WorkerLostError(ConnectionError):
    """A worker died, left, stalled, or cannot be reached."""


def _fitted(changes: Changes, dim: int, width: int) -> Changes:
    """Changes as the kernels need them. A worker with another CPU pads its rows to another width."""
    rows, deltas = changes
    if deltas.shape[1] != width:
        deltas = np.pad(deltas[:, :dim], ((0, 0), (0, width - dim)))
    return Changes(np.require(rows, requirements=["C", "A", "W"]), np.require(deltas, requirements=["C", "A", "W"]))


class Replica:
    """One worker's table as last merged, and its copy in training. The rows that it receives make a third copy."""

    def __init__(self, name: str, pickled_source: bytes, deterministic: bool, threads: int) -> None:
        source: ChunkSource = pickle.loads(pickled_source)
        self._layout = source.layout
        self._dim = source.dim
        self._scheduler = Deterministic(source, threads) if deterministic else Hogwild(source, threads)
        self._merged = self._scheduler.table.rows if deterministic else aligned_rows(source.layout.size, source.dim)
        self._changes: list[Changes] = []
        _replicas[name] = self

    def train(self, epoch: int, shards: Sequence[range], merged_rows: int, parts: Sequence[Matrix]) -> list[Tally]:
        """`parts` replace the first rows. Rows from `merged_rows` on keep their changes for a later round."""
        self._changes = []
        replaced = 0
        for part in parts:
            self._merged[replaced : replaced + len(part), : self._dim] = part[:, : self._dim]
            replaced += len(part)
        if isinstance(self._scheduler, Deterministic):
            trained = self._scheduler.train_shards(epoch, shards)
        else:
            rows = self._scheduler.table.rows
            rows[:replaced] = self._merged[:replaced]
            tally = self._scheduler.train_round(epoch, shards[0], schedulers.carry_on)
            in_place = np.arange(merged_rows, dtype=np.uint32)
            trained = [(schedulers.changes_from(self._merged, np.arange(merged_rows), rows, in_place, rows), tally)]
        self._changes = [changes for changes, _ in trained]
        return [tally for _, tally in trained]

    def changes(self, part: slice, _after: object = None) -> list[Changes]:
        return [changes.within(part.start, part.stop) for changes in self._changes]

    def merge(self, part: slice, by_worker: Iterable[list[Changes] | None], _after: object) -> Matrix:
        """None stands for this worker's own changes, since the order of the shards decides the last bits."""
        ordered = chain(*(self.changes(part) if sent is None else sent for sent in by_worker))
        shards = [_fitted(changes, self._dim, self._merged.shape[1]) for changes in ordered]
        schedulers.merge(self._merged, self._layout, shards, self._scheduler.pool)
        return self._merged[part]


def _on_replica(name: str, method: Callable[..., Any], *arguments: Any) -> Any:
    replica = _replicas.get(name)
    if replica is None:
        raise WorkerLostError("a worker has restarted")
    return method(replica, *arguments)


async def _reach(addresses: Iterable[str], dask_worker: Any) -> None:
    """Dask itself would try for ever to fetch a result from a worker that it cannot reach."""
    from distributed.comm import connect  # type: ignore[attr-defined]

    for address in addresses:
        await (await connect(address, **dask_worker.security.get_connection_args("worker"))).close()


def _pickled_with_path(source: ChunkSource) -> bytes:
    """A temporary corpus would otherwise be pickled with all its content."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    pickler.dispatch_table = {Corpus: lambda corpus: (Corpus.open, (corpus.path,))}
    pickler.dump(source)
    return file.getvalue()


class Workers:
    """Which workers can train, by what the scheduler knows of them."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._heartbeats: dict[str, tuple[float, float]] = {}  # The last while running: by Dask's clock, and by ours.
        self._stalls: Counter[str] = Counter()

    def _survey(self) -> dict[str, dict[str, Any]]:
        workers = self._client.scheduler_info(n_workers=-1).get("workers")
        now = time.monotonic()
        if workers is None:
            raise ConnectionError("the Dask scheduler is gone; with checkpoint=, a run can resume on another")
        for address, worker in workers.items():
            last = self._heartbeats.get(address)
            if not last or (worker["status"] == "running" and worker["last_seen"] != last[0]):
                last = self._heartbeats[address] = worker["last_seen"], now
            worker["is_stalled"] = now - last[1] > _STALL_SECONDS
            if worker["is_stalled"] and worker["status"] == "running":
                worker["status"] = "not answering"
        return dict(sorted(workers.items()))

    def require(self, addresses: Iterable[str]) -> None:
        workers = self._survey()
        for address in addresses:
            if address not in workers:
                raise WorkerLostError(f"worker {address} is gone")
            if workers[address]["is_stalled"]:
                self._stalls[address] += 1
                raise WorkerLostError(f"worker {address} is {workers[address]['status']}")

    def ready(self, logs: bool = False) -> dict[str, int]:
        """Each one's threads. One that has stalled twice is a last resort: the tables may not fit its memory."""
        workers = self._survey()
        running = [address for address, worker in workers.items() if worker["status"] == "running"]
        chosen = [address for address in running if self._stalls[address] < 2] or running
        for address in workers.keys() - chosen if logs else ():
            reason = "has stalled twice" if address in running else f"is {workers[address]['status']}"
            _log.warning("Training without worker %s, which %s", address, reason)
        return {address: workers[address]["nthreads"] for address in chosen}

    def wait_for_any(self) -> dict[str, int]:
        ready = self.ready(logs=True)
        if not ready:
            _log.warning("Waiting for a worker")
        while not ready:
            _demand = self._client.submit(int, pure=False)  # Adaptive scaling and `idle_timeout` see a waiting task.
            time.sleep(_POLL_SECONDS)
            ready = self.ready()
        return ready


class Team:
    """The client's side of some workers, which are given with their threads."""

    def __init__(self, client: Any, threads: dict[str, int], workers: Workers) -> None:
        self._client = client
        self.threads = threads
        self._workers = workers
        self._names = {address: uuid4().hex for address in threads}
        self._futures: WeakSet[Any] = WeakSet()
        self._actors: list[Any] = []
        self._parts: list[Any] = []  # Futures of the rows that the next round starts from, one for each owner.

    def _require_all(self) -> None:
        self._workers.require(self.threads)
        if any(actor.status != "finished" for actor in self._actors):
            raise WorkerLostError("a worker has restarted")

    def _wait(self, call: Callable[[], Any], runs_tasks: bool = False) -> Any:
        """The result of a call to Dask, which by itself would wait for ever on a lost worker."""
        with closing(ThreadPool(1, waits=False)) as pool:
            outcome = pool.submit(call)
            while not wait([outcome], _POLL_SECONDS).done:
                self._require_all()
        error = outcome.exception()
        if error:  # Dask may raise anything for a worker that is closing, or has come back.
            self._require_all()
            if isinstance(error, OSError | KeyError) and not runs_tasks:
                raise WorkerLostError(f"a worker does not answer ({error})") from error
        return outcome.result()

    def _gather(self, futures: list[Any]) -> Any:
        return self._wait(partial(self._client.gather, futures), runs_tasks=True)

    def _scatter(self, address: str, data: object) -> Any:
        (future,) = self._wait(partial(self._client.scatter, [data], workers=[address], hash=False))
        self._futures.add(future)
        return future

    def _submit(self, address: str, label: str, *call: Any, **options: Any) -> Any:
        future = self._client.submit(*call, key=f"fastvec-{label}-{uuid4().hex}", workers=[address], **options)
        self._futures.add(future)
        return future

    def _check(self, corpus: Corpus | None) -> None:
        """Of the corpus, only the footer is read. Each worker checks the rest as it opens the file to train."""

        def inspect(version: str, path: str, digest: int) -> str | None:  # Nested, so that its code travels with it.
            try:
                from .._version import __version__ as installed
            except ImportError:
                return "has no fastvec; install it there"
            if installed != version:
                return f"has fastvec {installed}, not {version}; install the same version everywhere"
            from .._base.store import unchecked_header  # Only now is it known to be there.

            try:
                same = not path or unchecked_header(path).get("digest") == digest
            except (OSError, ValueError) as error:
                return f"cannot open the corpus ({error}); store it at a path that every worker sees"
            return None if same else f"sees another corpus at {path}"

        stored = ("", 0) if corpus is None else (str(corpus.path), tokens_of(corpus).digest)
        problems = self._gather([self._submit(at, "check", inspect, __version__, *stored) for at in self.threads])
        for address, problem in zip(self.threads, problems, strict=True):
            if problem:
                raise InputError(f"worker {address} {problem}")
        self._wait(partial(self._client.run, _reach, [*self.threads], workers=[*self.threads]))

    def start(self, source: ChunkSource, deterministic: bool) -> None:
        """Each replica is an actor, so Dask never moves or spills it, and frees it even if the client is killed."""
        self._check(getattr(source, "corpus", None))
        sent = self._scatter(min(self.threads), _pickled_with_path(source))
        actors = [
            self._submit(address, "replica", Replica, self._names[address], sent, deterministic, threads, actor=True)
            for address, threads in self.threads.items()
        ]
        self._gather(actors)
        self._actors = actors

    def split(self, count: int) -> dict[str, slice]:
        """Each worker's equal part of so many rows or shards."""
        workers = len(self.threads)
        return {at: slice(count * k // workers, count * (k + 1) // workers) for k, at in enumerate(self.threads)}

    def put(self, table: Matrix) -> None:
        self._parts = [self._scatter(at, table[part]) for at, part in self.split(len(table)).items()]

    def take(self, epoch: int, shards: Sequence[Sequence[range]], merged_rows: int) -> Tally:
        """One round, with some shards for each worker. It returns as the merge begins, so that the next can queue."""
        from dask import annotate  # type: ignore[attr-defined]

        train, changes, merge = (f"fastvec-{label}-{uuid4().hex}" for label in ("train", "changes", "merge"))
        owners = self.split(merged_rows)
        graph: dict[tuple[str, ...], tuple[Any, ...]] = {}
        for (address, part), own in zip(owners.items(), shards, strict=True):
            call = partial(_on_replica, self._names[address])
            others = [at for at in owners if at != address]
            graph[train, address] = partial(call, Replica.train, epoch, own, merged_rows), self._parts
            for owner in others:
                graph[changes, address, owner] = partial(call, Replica.changes, owners[owner]), (train, address)
            incoming = [(changes, at, address) if at in others else None for at in owners]
            graph[merge, address] = partial(call, Replica.merge, part), incoming, (train, address)
        wanted = [[(label, address) for address in owners] for label in (train, merge)]
        with annotate(workers=itemgetter(1)):  # One graph costs the scheduler less than a `submit` for each task.
            trained, self._parts = self._client.get(graph, wanted, sync=False)
        self._futures.update(trained + self._parts)
        return reduce(Tally.plus, chain(*self._gather(trained)), Tally())

    def get(self, vectors: Matrix) -> None:
        """Fill in the table, after a round that merged all of it."""
        for part, rows in zip(self.split(len(vectors)).values(), self._gather(self._parts), strict=True):
            vectors[part] = rows[:, : vectors.shape[1]]

    def dismiss(self) -> None:
        """Free the workers' memory now, though an exception's traceback may still hold the futures."""
        for future in list(self._futures):
            future.release()


class _RoundOrder(NamedTuple):
    epoch: int
    numbers: range
    merged_rows: int  # The first, which are the most frequent.


class Cluster(Scheduler):
    def __init__(self, source: ChunkSource, client: Any, threads: int | None, deterministic: bool) -> None:
        super().__init__(VectorTable(source.layout, source.dim), source.chunks, thread_count(threads))
        if not client.nthreads():
            raise InputError("the cluster has no workers; start some, and wait for them with client.wait_for_workers")
        self.source = source
        self._client = client
        self._workers = Workers(client)
        self._deterministic = deterministic
        self._threads_asked = None if threads in (None, -1) else thread_count(threads)
        self._team: Team | None = None
        self._unfetched: list[_RoundOrder] = []
        self._is_edited = False
        self._fetch_at = math.inf

    def _ready_team(self) -> Team:
        """Workers that have the table and have taken every round since it was fetched."""
        team = self._team
        if not team:
            threads = {at: self._threads_asked or count for at, count in self._workers.wait_for_any().items()}
            team = self._team = Team(self._client, threads, self._workers)
            team.start(self.source, self._deterministic)
            team.put(self.table.rows)
            for lost in self._unfetched:
                self._take(lost, team)
            self._fetch(team)  # So that the next loss does not repeat them again.
        elif self._is_edited:
            team.put(self.table.rows)
        self._is_edited = False
        return team

    def _dismiss_team(self) -> None:
        if self._team:
            self._team.dismiss()
        self._team = None

    def _despite_losses(self, work: Callable[[Team], Result]) -> Result:
        for _ in range(_MAX_LOSSES):
            try:
                return work(self._ready_team())
            except BaseException as error:
                self._dismiss_team()
                if not isinstance(error, WorkerLostError | CancelledError):  # Dask cancels tasks whose inputs are lost.
                    raise
                cause = str(error) if isinstance(error, WorkerLostError) else "a worker's rows are gone"
                _log.warning("Training lost a worker (%s); rounds to repeat: %d", cause, len(self._unfetched))
        raise WorkerLostError(
            f"training lost a worker {_MAX_LOSSES} times in a row (last: {cause}); check that the workers can reach"
            " each other and have memory for three copies of the tables"
        )

    def _take(self, order: _RoundOrder, team: Team) -> Tally:
        if self._deterministic:
            fixed = schedulers.round_robin(order.numbers, schedulers.shard_count(self.source))
            shards = [fixed[part] for part in team.split(len(fixed)).values()]
        else:
            threads = [0, *accumulate(team.threads.values())]
            cuts = (len(order.numbers) * so_far // threads[-1] for so_far in threads)
            shards = [[order.numbers[first:stop]] for first, stop in pairwise(cuts)]
        return team.take(order.epoch, shards, order.merged_rows)

    def _plan(self, epoch: int, left: range, team: Team) -> _RoundOrder:
        source = self.source
        size = source.layout.size
        if self._deterministic:
            return _RoundOrder(epoch, schedulers.repeatable_round(source, epoch, left), size)
        threads = sum(team.threads.values())
        each = source.chunks * source.epochs / (_ROUNDS_PER_WORKER * len(team.threads) * threads)
        numbers = schedulers.next_round(left, threads, min(each, _MAX_THREAD_TOKENS / source.chunk_length))
        whole = len(self._unfetched) % _TIER == _TIER - 1
        frequent = max(size // _TIER, _MIN_MERGED_ROWS, len(source.layout["positions"]))
        return _RoundOrder(epoch, numbers, size if whole else min(frequent, size))

    def train_round(self, epoch: int, numbers: range, watch: Watch) -> Tally:
        def take_next(team: Team) -> Tally:
            order = self._plan(epoch, numbers, team)
            tally = self._take(order, team)
            self._unfetched.append(order)
            return tally

        if self._team and self._workers.ready().keys() - self._team.threads.keys():  # A worker has joined.
            self.fetch()
            self._dismiss_team()
        elif time.monotonic() > self._fetch_at:
            self.fetch()
        return self._despite_losses(take_next)

    def _fetch(self, team: Team) -> None:
        if self._unfetched:
            if self._unfetched[-1].merged_rows < self.source.layout.size:
                self._take(_RoundOrder(0, range(0), self.source.layout.size), team)
            team.get(self.table.vectors)
        self._unfetched = []
        self._fetch_at = time.monotonic() + _FETCH_SECONDS

    def fetch(self) -> None:
        if self._unfetched:
            self._despite_losses(self._fetch)

    def edited(self) -> None:
        self._is_edited = True
