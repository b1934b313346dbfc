"""The options of `train_classifier`."""

from dataclasses import dataclass
from typing import Annotated

from .methods import Checked, Option
from .reading import ReadingOptions


@dataclass(frozen=True, kw_only=True)
class ClassifierSettings(Checked):
    epochs: Annotated[int, Option(int, "passes over the texts", 1)] = 5
    learning_rate: Annotated[float, Option(float, "the step size at the start", 0, 100, positive=True)] = 3.0
    subwords: Annotated[
        bool | None, Option(bool, "use character n-grams (by default, if the texts are short or few)")
    ] = None
    max_features: Annotated[
        int | None,
        Option(int, "keep at most this many features, the commonest (by default, what fits in 100 MB)", 1, 1 << 29),
    ] = None
    seed: Annotated[int, Option(int, "the seed of every random choice", 0)] = 0


class ClassifierOptions(ReadingOptions, total=False):
    """The same as keywords, with those of reading."""

    epochs: int | None
    learning_rate: float | None
    subwords: bool | None
    max_features: int | None
    seed: int | None
