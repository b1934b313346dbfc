"""The state of a run, saved so that the same call can take it up again."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .._base import store
from .._base.atomic import PathLike, check_destination, drafts_of
from ..vectors import Epoch
from ..vectors.formats.parquet import GROUP_BYTES, matrix_column, matrix_field
from .trainer import Tally, Trainer

CHECKPOINT_FILE = store.Kind("checkpoint")
INTERVAL_SECONDS = 60.0
_MOST_TIME_SAVING = 0.1  # Large tables are saved less often.


@dataclass
class Position:
    """The finished epochs, and the work and time so far in the next."""

    history: list[Epoch] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    seconds: float = 0.0


class Checkpoint:
    """`identity` has all that must be the same for a run to resume: the settings, and digests of the inputs."""

    def __init__(self, path: PathLike, identity: dict[str, Any]) -> None:
        self.path, self._identity = check_destination(path), identity
        self._due = time.monotonic() + INTERVAL_SECONDS
        self._stored = store.Stored(self.path, CHECKPOINT_FILE) if self.path.exists() else None
        if self._stored:
            saved = self._stored.header["identity"]
            differences = [
                f"another {name}" if name in ("corpus", "init") else f"{name}={saved[name]!r}, not {value!r}"
                for name, value in identity.items()
                if saved.get(name, value) != value
            ]
            if differences:
                raise ValueError(
                    f"{path} is from a run with {' and '.join(differences)}; repeat that run, or use another path"
                )
        for draft in drafts_of(self.path):  # Left by a process that was killed while it saved.
            draft.unlink(missing_ok=True)

    def restore(self, trainer: Trainer) -> Position:
        stored, self._stored = self._stored, None
        if not stored:
            return Position()
        for name, array in trainer.state().items():
            start = 0
            for part in stored.mapped(name, "<f4"):
                rows = part.reshape(-1, array.shape[1])
                array[start : start + len(rows)] = rows
                start += len(rows)
        header, tally = stored.header, Tally(**stored.header["tally"])
        # Another release may cut an epoch into another number of steps.
        tally = tally._replace(steps=tally.steps * trainer.steps // header["steps"])
        return Position([Epoch(**record) for record in header["history"]], tally, header["seconds"])

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, trainer: Trainer, position: Position) -> None:
        started, state = time.monotonic(), trainer.state()
        fields = [matrix_field(name, array.shape[1]) for name, array in state.items()]
        step = max(1, GROUP_BYTES // 4 // state["vector"][0].nbytes)

        def groups() -> Iterator[dict[str, Any]]:
            for start in range(0, len(state["vector"]), step):
                yield {
                    column.name: matrix_column(state[column.name][start : start + step], column) for column in fields
                }

        header = {
            "identity": self._identity,
            "history": [record._asdict() for record in position.history],
            "tally": position.tally._asdict(),
            "steps": trainer.steps,
            "seconds": position.seconds,
        }
        store.write(self.path, CHECKPOINT_FILE, lambda: header, pa.schema(fields), groups())
        self._due = time.monotonic() + max(INTERVAL_SECONDS, (time.monotonic() - started) / _MOST_TIME_SAVING)
