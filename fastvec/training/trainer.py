"""What the epoch loop needs from a method."""

from collections.abc import Generator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Tally(NamedTuple):
    """Work done: how many of an epoch's steps, their summed loss, and how many predictions or cells that covers."""

    steps: int = 0
    loss: float = 0.0
    terms: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.steps + other.steps, self.loss + other.loss, self.terms + other.terms)


class Trainer(Protocol):
    steps: int  # In one epoch.
    size: int  # Of one epoch, in `unit`.
    unit: str
    untrained_loss: float

    def state(self) -> dict[str, NDArray[np.float32]]:
        """Views of all that training changes, two rows a word, with the unpadded table under "vector"."""

    def run(self, epoch: int, first_step: int) -> Generator[Tally, None, None]:
        """Train to the end of an epoch. It yields often, and each time `state` is fit to be saved."""
