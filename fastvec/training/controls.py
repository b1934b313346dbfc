"""The arguments of `fastvec.train` that steer a run, and are not among a model's settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.parallel import thread_count
from ..settings import METHODS, DescentSettings, Word2VecSettings
from ..vectors import Epoch, Vectors
from .checkpoint import Checkpoint

_METHODS_OF = {
    "on_epoch": DescentSettings,
    "checkpoint": DescentSettings,
    "init": DescentSettings,
    "freeze": Word2VecSettings,
    "cluster": Word2VecSettings,
}


class Controls(NamedTuple):
    threads: int | None
    progress: bool | None
    on_epoch: Callable[[Epoch, Vectors], object] | None
    checkpoint: Checkpoint | None
    init: Vectors | None
    freeze: bool
    cluster: Any

    def check(self, method: str) -> None:
        thread_count(self.threads)
        if not isinstance(self.freeze, bool | np.bool_):
            raise TypeError(f"freeze must be True or False, not {self.freeze!r}")
        given = self._asdict() | {"freeze": self.freeze or None}
        for name, kind in _METHODS_OF.items():
            if given[name] is not None and not issubclass(METHODS[method], kind):
                raise TypeError(f"{name} does not apply to method {method!r}")
        if self.on_epoch is not None and not callable(self.on_epoch):
            raise TypeError(f"on_epoch must be a function of (record, vectors), not {self.on_epoch!r}")
        if self.cluster is not None and not hasattr(self.cluster, "submit"):
            raise TypeError(f"cluster must be a dask.distributed.Client, not {self.cluster!r}")
        if self.init is not None and not isinstance(self.init, Vectors):
            kind_name = type(self.init).__name__
            raise TypeError(f"init must be a Model or Vectors, such as fastvec.load returns, not {kind_name}")
        if self.freeze and self.init is None:
            raise ValueError("freeze keeps the vectors of init as they are, so it needs init")
