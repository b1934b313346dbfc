"""What a method's record holds, and the whole run of any method that descends."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from ..._base.parallel import thread_count
from ...corpus.selection import Selection
from ...counts import Cooccurrence
from ...settings import DescentSettings, MethodSettings
from ...vectors import Epoch, Model, Vectors
from ..controls import Controls
from ..defaults import Rule
from ..loop import Trainer, run_epochs
from ..start import Start, WarmStart

DESCENT_CONTROLS = ("on_epoch", "checkpoint", "init")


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
                raise TypeError(f"{name} does not apply to method {self.settings.method!r}")


def descend(
    data: Selection | Cooccurrence,
    trainer_for: Callable[[Start], Trainer],
    settings: DescentSettings,
    controls: Controls,
) -> Model:
    """Start the table, train it, and finish the vectors."""
    if controls.init is None:
        start = Start(data.vocabulary, settings, thread_count(controls.threads))
    else:
        start = WarmStart(data.vocabulary, settings, controls.init, controls.freeze, controls.new_word_gain)
    if controls.checkpoint:
        inputs = {"corpus": data.digest, "init": start.digest(), "freeze": bool(controls.freeze)}
        controls.checkpoint.upgrade_digest("init", inputs["init"], start.digest)
        controls.checkpoint.claim(inputs | {"method": settings.method} | asdict(settings))
    trainer = trainer_for(start)
    start.load_into(trainer.table, trainer.ngrams)

    def report(record: Epoch) -> None:
        assert controls.on_epoch
        model = start.model(trainer, (), is_last=False)
        controls.on_epoch(record, Vectors(model.vocabulary, model.matrix, subwords=model.subwords))

    history = run_epochs(
        trainer, settings, controls.progress, report if controls.on_epoch else None, controls.checkpoint
    )
    return start.model(trainer, history, is_last=True)
