"""The declared options, as keywords. `python -m tools.keywords` writes this file; do not edit it."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypedDict

Columns: TypeAlias = str | int | Sequence[str | int]  # A name, a position from 0, or a list of those.


class ReadingOptions(TypedDict, total=False):
    column: str | int | Sequence[str | int] | None
    encoding: str | None
    errors: str | None
    group_by: str | int | Sequence[str | int] | None
    order_by: str | int | Sequence[str | int] | None
    source_format: str | None
    split: str | None
    tokenizer: str | Callable[[str], Iterable[str | int]] | None


class InferenceOptions(ReadingOptions, total=False):
    """The keywords of a call that answers for each of many texts."""

    threads: int | None
    progress: bool | None


class TrainOptions(ReadingOptions, total=False):
    """The keywords that `fastvec.train` takes as options."""

    buckets: int | None
    combine: str | None
    deterministic: bool | None
    dim: int | None
    epochs: int | None
    learning_rate: float | None
    loss: str | None
    max_ngram: int | None
    max_vocab: int | None
    min_count: int | None
    min_learning_rate: float | None
    min_ngram: int | None
    negatives: int | None
    neighbour_weight: float | None
    noise_exponent: float | None
    positions: bool | None
    rare_boost: float | None
    seed: int | None
    share_negatives: bool | None
    shift: float | None
    shrink_window: bool | None
    side: str | None
    singular_exponent: float | None
    smoothing: float | None
    subsample: float | None
    subtract_mean: bool | None
    subwords: bool | None
    weight_decay: float | None
    weight_exponent: float | None
    weighting: str | None
    whiten: float | None
    window: int | None
    x_max: float | None


class ClassifierOptions(ReadingOptions, total=False):
    epochs: int | None
    learning_rate: float | None
    max_features: int | None
    seed: int | None
    subwords: bool | None
