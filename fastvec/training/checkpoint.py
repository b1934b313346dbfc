"""The state of a run, saved so that the same call can take it up again."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base import store
from .._base.atomic import owning
from .._base.checks import InputError, PathLike
from .._base.destination import Destination
from .._base.schema import ABSENT, COUNT, FINITE, Interval
from ..settings import METHODS, make_settings, options_of
from ..text.batches import REVISION
from ..vectors import Epoch
from ..vectors.model import HISTORY

State: TypeAlias = dict[str, list[NDArray[np.float32]]]  # Each name has as many rows in all.


def _from_version_1(header: store.Header) -> store.Header:
    """Version 1 had fewer options and other defaults, and `init` did not keep known words below `min_count`."""
    identity = header["identity"] | {"whiten": 0.0, "freeze": False}
    if identity["method"] != "glove":
        identity |= {"subwords": False, "positions": False, "loss": "negative", "side": "both", "rare_boost": 0.0}
    changed = ("epochs", "learning_rate", "subsample", "whiten", "rare_boost")
    defaults = {name: identity[name] for name in changed if name in identity} | {"method": "skipgram"}
    return header | {"identity": identity, "defaults": defaults, "drops_rare_known_words": True}


def _from_version_2(header: store.Header) -> store.Header:
    """Version 2 had no weight decay, and other defaults for the noise and the epochs."""
    if header["identity"]["method"] == "glove":
        return header
    defaults = {"weight_decay": 0.0} | {name: header["identity"][name] for name in ("noise_exponent", "epochs")}
    return header | {"identity": header["identity"] | defaults, "defaults": header["defaults"] | defaults}


def _from_version_3(header: store.Header) -> store.Header:
    """Version 3 chose nothing from a source's content, and did not record which of its settings were defaults."""
    by_size = ("epochs", "subsample", "whiten", "weight_decay", "noise_exponent")
    defaults = {name: value for name, value in header["identity"].items() if name in by_size} | header["defaults"]
    tally = [header["tally"][name] for name in ("steps", "loss", "terms")]
    return header | {"reads_by_ending": True, "defaults": defaults, "tally": tally, "chunks": header["steps"]}


def _from_version_4(header: store.Header) -> store.Header:
    """Version 4 knew two revisions of the rules of reading."""
    return header | {"reading_revision": 1 if header["reads_by_ending"] else 2}


_FIELDS = {
    "identity": {"method": tuple(METHODS), "epochs": COUNT},
    "defaults": {"method": (ABSENT, *METHODS)},
    "drops_rare_known_words": bool,
    "reading_revision": range(1, REVISION + 1),
    "history": HISTORY,
    "tally": [COUNT, float, Interval(0)],
    "chunks": range(1, 2**63),
    "seconds": Interval(0),
}
_UPGRADES = _from_version_1, _from_version_2, _from_version_3, _from_version_4
CHECKPOINT_FILE = store.Kind("checkpoint", _UPGRADES, _FIELDS)
INTERVAL_SECONDS = 60.0
_MAX_TIME_SAVING = 0.1  # Large tables are saved less often.


class Tally(NamedTuple):
    """Work done: how many of an epoch's chunks, their summed loss, and how many predictions or cells that covers."""

    chunks: int = 0
    loss: float = 0.0
    terms: float = 0.0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.chunks + other.chunks, self.loss + other.loss, self.terms + other.terms)


@dataclass
class Position:
    """The finished epochs, and the work and time so far in the next."""

    history: list[Epoch] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    seconds: float = 0.0


def _opened(path: Path) -> store.Stored:
    stored = store.Stored(path, CHECKPOINT_FILE)
    header = stored.header
    identity = header["identity"]
    is_within = header["tally"][0] < header["chunks"] and len(header["history"]) <= identity["epochs"]
    stored.check.require(is_within, "its position lies past the end of its run")
    known = options_of(METHODS[identity["method"]])
    options = {name: value for name, value in (identity | header["defaults"]).items() if name in known}
    with stored.check.parsing("settings", TypeError, ValueError, OverflowError):
        make_settings(identity["method"], options)
    return stored


def _fill(arrays: list[NDArray[np.float32]], stored: store.Stored, name: str) -> None:
    """Copy a column into `arrays`. Each of its row groups lies within one array."""
    parts = stored.mapped(name, "<f4")
    if sum(map(len, parts)) != sum(map(len, arrays)) or parts[0].shape[1:] != arrays[0].shape[1:]:
        raise InputError(f"{stored.path} holds tables of another size than this run's; use another path")
    remaining = iter(parts)
    for array in arrays:
        done = 0
        while done < len(array):
            part = stored.check.values(name, next(remaining), FINITE)
            stored.check.require(done + len(part) <= len(array), "its row groups and its tables disagree")
            array[done : done + len(part)] = part
            done += len(part)


class Checkpoint:
    """A checkpoint's file, which may not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = time.monotonic() + INTERVAL_SECONDS
        self._stored = _opened(path) if path.exists() else None
        header = self._stored.header if self._stored else {}
        self._saved: dict[str, Any] = header.get("identity", {})
        # What was chosen for the run when it began. A later release may choose otherwise, and must still resume it.
        self.defaults: dict[str, Any] = header.get("defaults", {})
        self.drops_rare_known_words: bool = header.get("drops_rare_known_words", False)
        self.reading_revision: int = header.get("reading_revision", REVISION)

    def claim(self, identity: dict[str, Any]) -> None:
        """Refuse another run's file. The last call's `identity` is saved: the settings, and digests of the inputs."""
        self._identity = identity
        differences = [
            f"another {name}" if name in ("corpus", "init") else f"{name}={self._saved[name]!r}, not {value!r}"
            for name, value in identity.items()
            if self._saved.get(name, value) != value
        ]
        if differences:
            raise InputError(
                f"{self.path} is from a run with {' and '.join(differences)}; repeat that run, or use another path"
            )

    def upgrade_digest(self, name: str, digest: int | None, by_spelling: Callable[[Any], int | None]) -> None:
        """Up to format 4, an input's digest may spell its words by `repr`, and not by `ascii`. Either will do."""
        if self._saved.get(name, digest) != digest and self._saved[name] in map(by_spelling, (repr, ascii)):
            self._saved[name] = digest

    def restore(self, state: State, chunks: int) -> Position:
        """Fill in a trainer's state, whose epochs have this many chunks."""
        stored = self._stored
        self._stored = None
        if not stored:
            return Position()
        for name, arrays in state.items():
            _fill(arrays, stored, name)
        header = stored.header
        tally = Tally(*header["tally"])
        # Another release may cut an epoch into another number of chunks.
        tally = tally._replace(chunks=tally.chunks * chunks // header["chunks"])
        return Position([Epoch(**record) for record in header["history"]], tally, header["seconds"])

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: State, chunks: int, position: Position) -> None:
        started = time.monotonic()
        parts = (dict(zip(state, arrays, strict=True)) for arrays in zip(*state.values(), strict=True))
        header = {
            "identity": self._identity,
            "defaults": self.defaults,
            "drops_rare_known_words": self.drops_rare_known_words,
            "reading_revision": self.reading_revision,
            "history": [record._asdict() for record in position.history],
            "tally": position.tally,
            "chunks": chunks,
            "seconds": position.seconds,
        }
        store.write(self.path, CHECKPOINT_FILE, lambda: header, parts)
        self._due = time.monotonic() + max(INTERVAL_SECONDS, (time.monotonic() - started) / _MAX_TIME_SAVING)


@contextmanager
def opened_checkpoint(path: PathLike | None) -> Iterator[Checkpoint | None]:
    """Meanwhile, any other run that asks for the same file is refused."""
    if path is None:
        yield None
    else:
        destination = Destination(path)
        with owning(destination):
            destination.remove_abandoned_drafts()
            yield Checkpoint(destination.path)


def _describe(stored: store.Stored) -> dict[str, Any]:
    return {"epochs done": len(stored.header["history"]), **stored.header["identity"]}


CHECKPOINTS = store.Storable(CHECKPOINT_FILE, None, lambda path, *_: store.Stored(path, CHECKPOINT_FILE), _describe)
