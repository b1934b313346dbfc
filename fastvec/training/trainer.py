"""What the epoch loop needs from a method, and what skip-gram and CBOW need from whoever takes their steps."""

from collections.abc import Generator
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from .rows import Rows
    from .table import WordTable


class Tally(NamedTuple):
    """Work done: how many of an epoch's steps, their summed loss, and how many predictions or cells that covers."""

    steps: int = 0
    loss: float = 0.0
    terms: float = 0.0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.steps + other.steps, self.loss + other.loss, self.terms + other.terms)


class Trainer(Protocol):
    steps: int  # In one epoch.
    size: int  # Of one epoch, in `unit`.
    unit: str
    untrained_loss: float
    table: "WordTable"

    def state(self) -> dict[str, list["Rows"]]:
        """Up-to-date views of all that training changes. Each name has as many rows in all; "vector" has the table."""

    def run(self, epoch: int, first_step: int) -> Generator[Tally, None, None]:
        """Train to the end of an epoch. It yields often, and each time `state` is fit to be saved."""


class Scheduler(Protocol):
    """Takes the steps of some `Chunks`. It may work on copies of `table` elsewhere."""

    table: "WordTable"

    def run(self, epoch: int, first_step: int, stop: int) -> Generator[Tally, None, None]:
        """Take an epoch's steps from `first_step` up to `stop`. It yields often, and may be closed at any yield."""

    def fetch(self) -> None:
        """Bring `table` up to date."""

    def edited(self) -> None:
        """Note that the caller has changed `table` since `fetch`."""
