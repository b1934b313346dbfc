"""One method with one set of options, trained again and again."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from .._base.checks import InputTypeError
from ..corpus.tokens import TokenisedText
from ..train import Plan
from ..training.controls import Controls
from ..vectors import Model

_FOR_ONE_RUN = ("on_epoch", "checkpoint", "init", "freeze", "cluster")
_FEWEST_EPOCHS = 3
MAX_RUNS = 10_000  # Each is a whole training, and a few dozen are usual.


class Retraining:
    """Checks the options before any work. `generator` makes every random choice, each run's seed included."""

    def __init__(self, method: str | None, threads: int | None, keywords: Mapping[str, Any]) -> None:
        if name := next((name for name in _FOR_ONE_RUN if name in keywords), None):
            raise InputTypeError(f"{name} applies to a single run of train, not to many runs on samples; leave it out")
        self._method, self._keywords, self._controls = method, dict(keywords), Controls(threads, progress=False)
        plan = Plan(method, keywords, self._controls)
        self.reading, self.settings = plan.reading, plan.unread
        self.generator = np.random.default_rng(self.settings.seed)

    def __call__(self, text: TokenisedText, **changes: Any) -> Model:
        options = self._keywords | changes | {"seed": int(self.generator.integers(1 << 31))}
        usual = asdict(Plan(self._method, options, self._controls).settings_for(text)).get("epochs")
        if usual and options.get("epochs") is None:
            # The second half of a usual run adds little to its scores, and here it would be paid many times.
            options["epochs"] = max(usual // 2, min(usual, _FEWEST_EPOCHS))
        return Plan(self._method, options, self._controls).fit(text)
