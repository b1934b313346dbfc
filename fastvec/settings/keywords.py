"""The options in methods.py, as keywords. `python -m tools.keywords` writes this file; do not edit it."""

from .reading import ReadingOptions


class TrainOptions(ReadingOptions, total=False):
    """The keywords that `fastvec.train` takes as options."""

    combine: str
    deterministic: bool
    dim: int
    epochs: int | None
    learning_rate: float
    max_vocab: int | None
    min_count: int
    min_learning_rate: float | None
    negatives: int
    noise_exponent: float
    seed: int
    share_negatives: bool
    shift: float
    shrink_window: bool
    singular_exponent: float
    smoothing: float
    subsample: float | None
    subtract_mean: bool
    weight_exponent: float
    weighting: str
    window: int
    x_max: float
