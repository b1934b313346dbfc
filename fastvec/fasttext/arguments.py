"""fastText's training arguments, under its own names and with its own defaults."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from enum import Enum
from typing import Any

from .._base import machine
from .._base.checks import InputError, InputTypeError, one_of, real_number, whole_number
from .._base.notices import warn
from ..vectors.fasttext.file import MAX_FILE_DIM, FileSettings
from ..vectors.subwords import MAX_DENSE_BUCKETS


class _Named(Enum):
    def __int__(self) -> int:
        """Its number in a file."""
        return int(self.value)


class loss_name(_Named):
    hs = 1
    ns = 2
    softmax = 3
    ova = 4


class model_name(_Named):
    cbow = 1
    skipgram = 2
    supervised = 3


SUPERVISED = {"lr": 0.1, "minCount": 1, "minn": 0, "maxn": 0, "loss": "softmax", "model": "supervised"}
# What `getArgs` has besides the arguments of training.
UNUSED = {"output": "", "saveOutput": False, "cutoff": 0, "dsub": 2, "qnorm": False, "retrain": False}
_ALIASES = {
    "min_count": "minCount",
    "word_ngrams": "wordNgrams",
    "lr_update_rate": "lrUpdateRate",
    "label_prefix": "label",
    "pretrained_vectors": "pretrainedVectors",
}
_AUTOTUNE = [f"autotune{what}" for what in ("ValidationFile", "Metric", "Predictions", "Duration", "ModelSize")]
_LIMITS = {
    "dim": (1, MAX_FILE_DIM),
    "bucket": (0, MAX_DENSE_BUCKETS),
    **dict.fromkeys(["minn", "maxn", "wordNgrams"], (0, 255)),
}


@dataclass
class Args:
    """The fields are in the order in which the calls take them. The defaults are those for word vectors."""

    input: Any = None
    model: Any = "skipgram"
    lr: float = 0.05
    dim: int = 100
    ws: int = 5
    epoch: int = 5
    minCount: int = 5
    minCountLabel: int = 0
    minn: int = 3
    maxn: int = 6
    neg: int = 5
    wordNgrams: int = 1
    loss: Any = "ns"
    bucket: int = 2_000_000
    thread: int = max((os.cpu_count() or 1) - 1, 1)
    lrUpdateRate: int = 100
    t: float = 1e-4
    label: str = "__label__"
    verbose: int = 2
    pretrainedVectors: Any = ""
    seed: int = 0

    @classmethod
    def of_call(cls, defaults: Mapping[str, Any], positional: Sequence[Any], keywords: Mapping[str, Any]) -> "Args":
        names = [field.name for field in fields(cls) if field.name != "model" or not defaults]
        given = {}
        if len(positional) > len(names):
            raise InputTypeError(f"there are at most {len(names)} positional arguments, not {len(positional)}")
        for typed, value in [*zip(names, positional, strict=False), *keywords.items()]:
            name = _ALIASES.get(typed, typed)
            if name in _AUTOTUNE:
                if name == "autotuneValidationFile" and value:  # As in fastText, the others then have no effect.
                    raise InputError(f"{name} is not supported; fastvec.train_classifier needs no tuning, so use that")
            elif name not in names or name in given:
                problem = "multiple values for" if name in given else "unexpected keyword"
                raise InputTypeError(f"{problem} argument '{name}'")
            else:
                given[name] = value
        return cls(**{**defaults, **given})._checked()

    def _checked(self) -> "Args":
        if not isinstance(self.input, str | os.PathLike):
            raise InputTypeError(f"input must be the path of a text file, not {self.input!r}")
        self.verbose = max(int(self.verbose), 0)
        self.seed = whole_number("seed", self.seed, -(2**31)) % 2**31
        for name, value in vars(self).items():
            if type(getattr(Args, name)) is int:
                least, most = _LIMITS.get(name, (int(name in ("epoch", "thread")), 2**31 - 1))
                setattr(self, name, whole_number(name, value, least, most))
        self.lr = real_number("lr", self.lr, 0)
        self.t = real_number("t", self.t, 0)
        self.model = model_name[one_of("model", self.model, model_name.__members__)]
        self.loss = loss_name[one_of("loss", "ova" if self.loss == "one-vs-all" else self.loss, loss_name.__members__)]
        if self.wordNgrams <= 1 and not self.maxn:
            self.bucket = 0
        elif not self.bucket:
            raise InputError("bucket=0 leaves no room for n-grams; raise it, or pass maxn=0 and wordNgrams=1")
        if self.lrUpdateRate != Args.lrUpdateRate:
            warn("lrUpdateRate has no effect: the rate falls in the same straight line, in steps of a few milliseconds")
        return self

    @classmethod
    def of_file(cls, settings: FileSettings) -> "Args":
        return replace(cls(**settings._asdict()), loss=loss_name(settings.loss), model=model_name(settings.model))

    def for_file(self) -> FileSettings:
        settings = FileSettings(*(getattr(self, name) for name in FileSettings._fields))
        return settings._replace(loss=self.loss.value, model=self.model.value)

    @property
    def threads(self) -> int:
        """More than there are cores would only wait for each other."""
        return min(self.thread, machine.cores())


SHOWN = [field.name for field in fields(Args) if field.name not in ("input", "model", "seed")]  # By `set_args`.
