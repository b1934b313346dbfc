"""The options in methods.py, as keywords. `python -m tools.keywords` writes this file; do not edit it."""

from .reading import ReadingOptions


class TrainOptions(ReadingOptions, total=False):
    """The keywords that `fastvec.train` takes as options."""

    buckets: int
    combine: str
    deterministic: bool
    dim: int
    epochs: int | None
    learning_rate: float
    loss: str
    max_ngram: int
    max_vocab: int | None
    min_count: int
    min_learning_rate: float | None
    min_ngram: int
    negatives: int
    noise_exponent: float | None
    positions: bool
    rare_boost: float
    seed: int
    share_negatives: bool
    shift: float
    shrink_window: bool
    side: str
    singular_exponent: float
    smoothing: float
    subsample: float | None
    subtract_mean: bool
    subwords: bool
    weight_decay: float | None
    weight_exponent: float
    weighting: str
    whiten: float | None
    window: int
    x_max: float
