"""The training loop: rounds, divergence, epochs, progress, checkpoints and Ctrl-C, for every method that descends."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import row_blocks
from .._base.checks import InputError
from .._base.notices import progress_bar
from ..corpus.vocabulary import vocabulary_of
from ..counts import no_pairs_error
from ..vectors import Epoch, Model, Vectors
from .checkpoint import Checkpoint, Position, State, Tally
from .schedulers import Scheduler, Watch
from .start import Start
from .subwords import Ngrams

_DIVERGED = 3  # Times the loss of untrained vectors.


class Diverged(InputError):
    """The learning rate was too high."""


@dataclass
class Trainer:
    """Runs a scheduler's rounds, and checks each for divergence.

    Attributes:
        rate: The name and the value of the option to lower if training diverges.
        untrained_loss: For one prediction with its negatives, which `Tally.terms` counts. An upper bound will do.
        period: A round never runs past a multiple of this many chunks. There the `ngrams` take their words' changes.
    """

    scheduler: Scheduler
    rate: tuple[str, float]
    untrained_loss: float = math.inf
    ngrams: Ngrams | None = None
    period: int | None = None

    def train(self, epoch: int, numbers: range, watch: Watch) -> Tally:
        """One round, on the first of these chunks. `watch` can cut it short. Then `state` is fit to be saved."""

        def wants_stop(tally: Tally) -> bool:
            self._require(math.isfinite(tally.loss))
            return watch(tally)

        wanted = numbers[: self.period - numbers.start % self.period] if self.period else numbers
        tally = self.scheduler.train_round(epoch, wanted, wants_stop)
        self._require(math.isfinite(tally.loss + self.scheduler.table.rows.item(0)))  # A sigmoid can hide NaN.
        if self.ngrams and tally.chunks == len(wanted):
            self.scheduler.fetch()
            self.ngrams.propagate_changes()
            self.scheduler.edited()
        return tally

    def state(self) -> State:
        self.scheduler.fetch()
        state = self.scheduler.state()
        state["vector"] += self.ngrams.state() if self.ngrams else []
        return state

    def _require(self, is_sound: bool) -> None:
        if not is_sound:
            name, value = self.rate
            raise Diverged(f"training diverged; lower {name}, which is {value:g}")

    def check_loss(self, tally: Tally) -> None:
        self._require(tally.loss <= _DIVERGED * self.untrained_loss * tally.terms)

    def check_table(self) -> None:
        """Vectors can grow huge while the loss stays low. This takes a pass over all of them."""
        table = self.state()["vector"][0]
        squares = self.scheduler.pool.map(lambda block: np.einsum("ij,ij", block, block), row_blocks(table))
        self._require(all(square < 1e30 for square in squares))


class Run(NamedTuple):
    """What a method sets up. An epoch has `size` of its `unit`. A word that never `has_context` learns nothing."""

    trainer: Trainer
    size: int
    unit: str
    has_context: NDArray[np.bool_]

    def done(self, epochs: int, tally: Tally) -> int:
        return round((epochs + tally.chunks / self.trainer.scheduler.chunks) * self.size)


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


def _train_epoch(
    run: Run, position: Position, checkpoint: Checkpoint | None, interrupt: threading.Event, bar: Any
) -> None:
    """Train from the position to the end of its epoch, and stop on the way whenever a checkpoint is due."""
    trainer = run.trainer
    chunks = trainer.scheduler.chunks
    started = time.perf_counter() - position.seconds

    def watch(more: Tally) -> bool:
        tally = position.tally.plus(more)
        if tally.terms:
            bar.set_postfix_str(f"loss {tally.loss / tally.terms:.4f}", refresh=False)
        bar.update(run.done(len(position.history), tally) - bar.n)
        return bool(checkpoint and (interrupt.is_set() or checkpoint.is_due()))

    while position.tally.chunks < chunks:
        more = trainer.train(len(position.history), range(position.tally.chunks, chunks), watch)
        wants_save = watch(more)
        position.tally = position.tally.plus(more)
        position.seconds = time.perf_counter() - started
        if checkpoint and wants_save and position.tally.chunks < chunks:
            trainer.check_table()
            checkpoint.save(trainer.state(), chunks, position)
            if interrupt.is_set():
                raise KeyboardInterrupt
    trainer.check_loss(position.tally)


def _vectors_of(model: Model) -> Vectors:
    return Vectors(vocabulary_of(model), model.matrix, subwords=model.subwords)


def train_model(
    run: Run, start: Start, checkpoint: Checkpoint | None, on_epoch: Callable[[Epoch, Vectors], object] | None
) -> Model:
    """Start the table, train it, and make the final vectors."""
    trainer = run.trainer
    scheduler = trainer.scheduler
    epochs = start.settings.epochs
    start.load_into(scheduler.table, trainer.ngrams)
    position = checkpoint.restore(trainer.state(), scheduler.chunks) if checkpoint else Position()
    done = run.done(len(position.history), position.tally)
    with closing(scheduler), progress_bar(None, "Training", epochs * run.size, run.unit, done) as bar:
        for epoch in range(len(position.history) + 1, epochs + 1):
            bar.set_description(f"Epoch {epoch}/{epochs}", refresh=False)
            with _deferred_interrupt(checkpoint is not None) as interrupt:
                _train_epoch(run, position, checkpoint, interrupt, bar)
                if checkpoint or on_epoch or epoch == epochs:
                    trainer.check_table()  # It also brings the table up to date.
                # Subsampling can leave an epoch of a tiny corpus with no pair, and then nothing changed.
                tally = position.tally
                unchanged = position.history[-1].loss if position.history else trainer.untrained_loss
                record = Epoch(epoch, tally.loss / tally.terms if tally.terms else unchanged, position.seconds)
                if epoch == epochs and not tally.terms and record.loss == trainer.untrained_loss:
                    raise no_pairs_error(subsampled=bool(getattr(start.settings, "subsample", 0)))
                position = Position([*position.history, record])
                if checkpoint:
                    checkpoint.save(trainer.state(), scheduler.chunks, position)
            try:
                if on_epoch:
                    on_epoch(record, _vectors_of(start.model(scheduler.table, trainer.ngrams, run.has_context)))
            except StopIteration:
                break
    return start.model(scheduler.table, trainer.ngrams, run.has_context, position.history)
