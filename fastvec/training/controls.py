"""What `train` hands to a method besides its settings, and what it knows of each method."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import InputError, InputTypeError
from .._base.threads import thread_count
from ..settings import MethodSettings
from ..vectors import Epoch, Model, Vectors
from ..vectors.formats import compaction
from ..vectors.vectors import space_of
from .checkpoint import Checkpoint
from .defaults import Rule

DESCENT_CONTROLS = ("on_epoch", "checkpoint", "init")


class Controls(NamedTuple):
    """`train`'s own arguments, and how much faster than the others the words that `init` lacks learn."""

    threads: int | None = None
    progress: bool | None = None
    on_epoch: Callable[[Epoch, Vectors], object] | None = None
    checkpoint: Checkpoint | None = None
    init: Vectors | None = None
    freeze: bool = False
    cluster: Any = None
    new_word_multiplier: float = 1.0

    def check(self) -> None:
        thread_count(self.threads)
        if not isinstance(self.freeze, bool | np.bool_):
            raise InputTypeError(f"freeze must be True or False, not {self.freeze!r}")
        if self.on_epoch is not None and not callable(self.on_epoch):
            raise InputTypeError(f"on_epoch must be a function of (record, vectors), not {self.on_epoch!r}")
        if self.cluster is not None and not hasattr(self.cluster, "submit"):
            raise InputTypeError(f"cluster must be a dask.distributed.Client, not {self.cluster!r}")
        if self.init is not None and space_of(self.init).is_compact:
            compaction.refuse_training()
        if self.freeze and self.init is None:
            raise InputError("freeze keeps the vectors of init as they are, so it needs init")


class Method(NamedTuple):
    """All that `train` knows of a method.

    Attributes:
        settings: The class that declares its options.
        defaults: Its rule in `defaults.py`.
        fit: Makes the model from the data, the settings and the controls.
        controls: Those that apply to it, besides `threads` and `progress`.
        takes_counts: Whether its data is a `Cooccurrence`, and not a `Selection` of a corpus's tokens.
    """

    settings: type[MethodSettings]
    defaults: Rule
    fit: Callable[[Any, Any, Controls], Model]
    controls: tuple[str, ...] = ()
    takes_counts: bool = False

    def check(self, controls: Controls) -> None:
        given = controls._asdict() | {"freeze": controls.freeze or None}
        for name in (*DESCENT_CONTROLS, "freeze", "cluster"):
            if given[name] is not None and name not in self.controls:
                raise InputTypeError(f"{name} does not apply to method {self.settings.method!r}")
