"""The epoch loop: progress, history, divergence, checkpoints and Ctrl-C, for every method that descends."""

import math
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .._base.notices import progress_bar
from ..counts.cells import no_pairs_error
from ..settings import DescentSettings
from ..vectors import Epoch
from .checkpoint import Checkpoint, Position, State
from .ngrams import Ngrams
from .schedule import Scheduler
from .source import Tally
from .table import VectorTable, blocks

_DIVERGED = 3  # Times the loss of untrained vectors.


class Trainer(Protocol):
    """What the loop needs from a method."""

    table: VectorTable
    ngrams: Ngrams | None
    has_context: NDArray[np.bool_]  # For each word. One that never has a neighbour learns nothing.
    chunks: int  # In one epoch.
    size: int  # Of one epoch, in `unit`.
    unit: str
    untrained_loss: float

    def state(self) -> State:
        """Up-to-date views of all that training changes. The first under "vector" is the table."""

    def run(self, epoch: int, first_chunk: int) -> Generator[Tally, None, None]:
        """Train to the end of an epoch. It yields often, and each time `state` is fit to be saved."""


@dataclass
class Scheduled:
    """The trainer for any source of chunks. With `ngrams`, it stops after each round to pass changes on to them.

    `agreement` gives what `Ngrams.share_changes` takes, for the round that has just ended.
    """

    scheduler: Scheduler
    size: int
    untrained_loss: float
    ngrams: Ngrams | None = None
    round_chunks: int = 0
    agreement: Callable[[], float] = lambda: 1.0
    unit: str = "tokens"
    has_context: NDArray[np.bool_] = field(init=False)

    def __post_init__(self) -> None:
        self.table, self.chunks = self.scheduler.table, self.scheduler.source.chunks

    def state(self) -> State:
        self.scheduler.fetch()
        return {"vector": [self.table.vectors, *(self.ngrams.state() if self.ngrams else ())]}

    def _end_round(self) -> None:
        if self.ngrams:
            self.scheduler.fetch()
            self.ngrams.share_changes(self.agreement())
            self.scheduler.edited()

    def run(self, epoch: int, first_chunk: int) -> Generator[Tally, None, None]:
        done, length = first_chunk, self.round_chunks or self.chunks
        while done < self.chunks:
            stop = min(done - done % length + length, self.chunks)
            with closing(self.scheduler.run(epoch, range(done, stop))) as tallies:
                for tally in tallies:
                    if (done := done + tally.chunks) == stop:  # Before the yield, so no checkpoint falls in between.
                        self._end_round()
                    yield tally
            if done < stop:  # A stream has run out.
                return self._end_round()


def has_diverged(trainer: Trainer, tally: Tally, checks_table: bool) -> bool:
    """Whether the loss is far above the untrained one, or else the vectors are huge, which is slow to see."""
    if not tally.loss <= _DIVERGED * trainer.untrained_loss * tally.terms:
        return True
    table = trainer.state()["vector"][0] if checks_table else trainer.table.vectors[:0]
    return not all(np.einsum("ij,ij", table[block], table[block]) < 1e30 for block in blocks(table))


@contextmanager
def _deferred_interrupt(wanted: bool) -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a request, so that the state can be saved between chunks. A second acts at once."""
    requested = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not (wanted and in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield requested
        return

    def request(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        requested.set()

    signal.signal(signal.SIGINT, request)
    try:
        yield requested
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if requested.is_set():
        raise KeyboardInterrupt


def run_epochs(
    trainer: Trainer,
    settings: DescentSettings,
    progress: bool | None,
    after_epoch: Callable[[Epoch], object] | None,
    checkpoint: Checkpoint | None,
) -> list[Epoch]:
    """At the end, and for each call of `after_epoch`, the trainer's table is up to date."""
    position = checkpoint.restore(trainer.state(), trainer.chunks) if checkpoint else Position()

    def check(has_failed: bool) -> None:
        if has_failed:
            raise ValueError(
                f"training diverged in epoch {epoch + 1}; lower learning_rate, which is {settings.learning_rate:g}"
            )

    def done() -> int:
        return round((len(position.history) + position.tally.chunks / trainer.chunks) * trainer.size)

    with progress_bar(progress, "Training", settings.epochs * trainer.size, trainer.unit, done()) as bar:
        for epoch in range(len(position.history), settings.epochs):
            bar.set_description(f"Epoch {epoch + 1}/{settings.epochs}", refresh=False)
            started, is_last = time.perf_counter() - position.seconds, epoch + 1 == settings.epochs
            with _deferred_interrupt(checkpoint is not None) as interrupt:
                with closing(trainer.run(epoch, position.tally.chunks)) as tallies:
                    for more in tallies:
                        tally = position.tally = position.tally.plus(more)
                        position.seconds = time.perf_counter() - started
                        check(not math.isfinite(tally.loss))
                        bar.set_postfix_str(f"loss {tally.loss / max(tally.terms, 1):.4f}", refresh=False)
                        bar.update(done() - bar.n)
                        if checkpoint and tally.chunks < trainer.chunks and (interrupt.is_set() or checkpoint.is_due()):
                            check(has_diverged(trainer, Tally(), checks_table=True))
                            checkpoint.save(trainer.state(), trainer.chunks, position)
                            if interrupt.is_set():
                                raise KeyboardInterrupt
                tally = position.tally
                check(has_diverged(trainer, tally, checks_table=bool(checkpoint or after_epoch or is_last)))
                # Subsampling can leave an epoch of a tiny corpus with no pair, and then nothing changed.
                unchanged = position.history[-1].loss if position.history else trainer.untrained_loss
                record = Epoch(epoch + 1, tally.loss / tally.terms if tally.terms else unchanged, position.seconds)
                if is_last and not tally.terms and record.loss == trainer.untrained_loss:
                    raise no_pairs_error(subsampled=bool(getattr(settings, "subsample", 0)))
                position = Position([*position.history, record], Tally())
                if checkpoint:
                    checkpoint.save(trainer.state(), trainer.chunks, position)
            if after_epoch:
                after_epoch(record)
    return position.history
