"""What steers a run, and is not among a model's settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.parallel import thread_count
from ..vectors import Epoch, Vectors
from ..vectors.formats import compact
from .checkpoint import Checkpoint


class Controls(NamedTuple):
    """`train`'s own arguments, and how much faster than the others the words that `init` lacks learn."""

    threads: int | None = None
    progress: bool | None = None
    on_epoch: Callable[[Epoch, Vectors], object] | None = None
    checkpoint: Checkpoint | None = None
    init: Vectors | None = None
    freeze: bool = False
    cluster: Any = None
    new_word_gain: float = 1.0

    def check(self) -> None:
        thread_count(self.threads)
        if not isinstance(self.freeze, bool | np.bool_):
            raise TypeError(f"freeze must be True or False, not {self.freeze!r}")
        if self.on_epoch is not None and not callable(self.on_epoch):
            raise TypeError(f"on_epoch must be a function of (record, vectors), not {self.on_epoch!r}")
        if self.cluster is not None and not hasattr(self.cluster, "submit"):
            raise TypeError(f"cluster must be a dask.distributed.Client, not {self.cluster!r}")
        if self.init is not None and not isinstance(self.init, Vectors):
            kind_name = type(self.init).__name__
            raise TypeError(f"init must be a Model or Vectors, such as fastvec.load returns, not {kind_name}")
        if self.init is not None and self.init.space.is_compact:
            compact.refuse_training()
        if self.freeze and self.init is None:
            raise ValueError("freeze keeps the vectors of init as they are, so it needs init")
