"""Every option, declared once. Checks, flags, `help`, estimators' parameters and saved metadata come from here.

After adding one, run `python -m tools.keywords`, which writes their types for type checkers. The defaults here are
the plain ones. Those that depend on the corpus or on other options are in training/defaults.py.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, TypeVar, get_args

import numpy as np

from .._base.checks import InputError, InputTypeError, one_of, real_number, suggestion, whole_number
from .keywords import ClassifierOptions as ClassifierOptions
from .keywords import Columns as Columns
from .keywords import InferenceOptions as InferenceOptions
from .keywords import ReadingOptions as ReadingOptions
from .keywords import TrainOptions as TrainOptions

_MAX_POSITION_WINDOW = 100
_CHOSEN: Any = None  # Stands for a default that is chosen for each corpus.


@dataclass(frozen=True)
class Option:
    kind: type
    help: str
    lowest: Any = -math.inf
    highest: float = math.inf
    choices: tuple[str, ...] = ()
    positive: bool = False
    metavar: str = "N"  # What the command line's help calls its value.
    repeats: bool = False  # Whether its flag may be given several times.

    def check(self, name: str, value: Any) -> Any:
        if self.kind is bool:
            if not isinstance(value, bool | np.bool_):
                raise InputTypeError(f"{name} must be True or False, not {value!r}")
            return bool(value)
        if self.choices:
            return one_of(name, value, self.choices)
        number = (whole_number if self.kind is int else real_number)(name, value, self.lowest, self.highest)
        if self.positive and number <= 0:
            raise InputError(f"{name} must be above 0, not {value}")
        return number


def options_of(kind: type) -> dict[str, Option]:
    return {field.name: get_args(field.type)[1] for field in fields(kind)}


SPLITS = ("line", "paragraph", "file")
_COLUMN: dict[str, Any] = {"metavar": "COLUMN", "repeats": True}


@dataclass(frozen=True, init=False)
class ReadingSettings:
    """The options of `Corpus.build`, which every call that takes raw text passes on. `text.reading` checks them."""

    split: Annotated[
        str | None,
        Option(str, "what a document is in a text file (by default a line, unless hard-wrapped)", choices=SPLITS),
    ] = None
    tokenizer: Annotated[
        str | Callable[[str], Iterable[str | int]] | None,
        Option(
            str,
            "lower-cased words, tokens as they stand, or characters (by default words, if spaces part them); in "
            "Python also a Tokenizer or a function",
            choices=("words", "whitespace", "characters"),
        ),
    ] = None
    column: Annotated[
        Columns | None,
        Option(str, "a table's column of documents, by name or position from 0, or several to join", **_COLUMN),
    ] = None
    group_by: Annotated[
        Columns | None,
        Option(str, "columns, such as an order's id, whose rows make a document, an item a row", **_COLUMN),
    ] = None
    order_by: Annotated[
        Columns | None,
        Option(str, "columns of numbers or times that sort each group into a sequence, oldest first", **_COLUMN),
    ] = None
    source_format: Annotated[
        str | None,
        Option(
            str,
            "such as 'xml' or 'sequences'; 'text' takes a source as it stands (by default, as each file shows)",
            metavar="NAME",
        ),
    ] = None
    encoding: Annotated[str | None, Option(str, "the files' encoding, if not UTF-8", metavar="NAME")] = None
    errors: Annotated[str, Option(str, "'replace' lets undecodable bytes pass, as for `open`", metavar="NAME")] = (
        "strict"
    )


READING_OPTIONS = tuple(options_of(ReadingSettings))


WindowSize = Annotated[int, Option(int, "how many tokens on each side are a token's context", 1, 1 << 30)]
Seed = Annotated[int, Option(int, "the seed of every random choice", 0)]
SubtractMean = Annotated[bool, Option(bool, "subtract the mean vector from every final vector")]
LearningRate = Annotated[float, Option(float, "the step size at the start", positive=True)]
Combine = Annotated[
    str, Option(str, "which tables make the final vectors", choices=("input", "context", "sum", "concat"))
]
Weighting = Annotated[
    str, Option(str, "how a pair's weight falls with its distance", choices=("uniform", "harmonic", "linear"))
]


@dataclass(frozen=True, kw_only=True)
class Checked:
    """Each of its fields is an `Option`, which checks the value."""

    def __post_init__(self) -> None:
        options = options_of(type(self))
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, options[field.name].check(field.name, value))


@dataclass(frozen=True, kw_only=True)
class WindowSettings(Checked):
    """Which words are kept, and which of them meet."""

    window: WindowSize = 5
    min_count: Annotated[int, Option(int, "leave out words that occur fewer times", 0)] = 5
    max_vocab: Annotated[int | None, Option(int, "keep at most this many words, the most frequent", 1)] = None


@dataclass(frozen=True, kw_only=True)
class CooccurrenceSettings(WindowSettings):
    weighting: Weighting = "uniform"


@dataclass(frozen=True, kw_only=True)
class MethodSettings(WindowSettings):
    method: ClassVar[str]

    dim: Annotated[int, Option(int, "the length of a vector", 1, 4096)] = 100
    subtract_mean: SubtractMean = True
    whiten: Annotated[
        float, Option(float, "even out the final vectors' directions, from 0 to 1 (by default, by the corpus)", 0, 1)
    ] = _CHOSEN
    seed: Seed = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A model in one of the first pickles was trained without these options, whatever their defaults are."""
        absent = {name: 0.0 for name in ("whiten", "rare_boost", "weight_decay") if name in options_of(type(self))}
        vars(self).update(absent | state)


@dataclass(frozen=True, kw_only=True)
class DescentSettings(MethodSettings):
    epochs: Annotated[int, Option(int, "passes over the data (by default, more for a smaller corpus)", 1)] = _CHOSEN
    learning_rate: LearningRate = 0.05
    combine: Combine = "sum"
    deterministic: Annotated[bool, Option(bool, "give the same bits for the same seed, at any thread count")] = False


@dataclass(frozen=True, kw_only=True)
class Word2VecSettings(DescentSettings):
    negatives: Annotated[int, Option(int, "noise words for each prediction", 1, 1_000_000)] = 5
    subsample: Annotated[
        float, Option(float, "thin out words above this share of tokens; 0 keeps all (by default, by the corpus)", 0, 1)
    ] = _CHOSEN
    noise_exponent: Annotated[
        float, Option(float, "noise words are drawn in proportion to count ** this (by default, by the corpus)")
    ] = _CHOSEN
    shrink_window: Annotated[
        bool, Option(bool, "let a context count less the farther it is, as in windows of random size")
    ] = True
    min_learning_rate: Annotated[
        float, Option(float, "the step size at the end (by default 0.0001, or learning_rate if lower)", 0)
    ] = _CHOSEN
    share_negatives: Annotated[bool, Option(bool, "let neighbouring pairs share noise words, for speed")] = True
    rare_boost: Annotated[
        float, Option(float, "how much faster than frequent words the rare ones learn; 0 for none", 0, 1)
    ] = 0.2
    weight_decay: Annotated[
        float, Option(float, "how hard each vector is pulled towards the mean (by default, by the corpus)", 0)
    ] = _CHOSEN
    neighbour_weight: Annotated[
        float, Option(float, "add this times its neighbours' mean to each final unit vector (by default, for walks)", 0)
    ] = 0.0
    loss: Annotated[
        str, Option(str, "negative sampling, or hierarchical softmax", choices=("negative", "hierarchical"))
    ] = "negative"
    side: Annotated[str, Option(str, "where a token's contexts stand", choices=("both", "left", "right"))] = "both"
    subwords: Annotated[bool, Option(bool, "learn character n-grams too, which give unseen words a vector")] = False
    min_ngram: Annotated[int, Option(int, "with subwords, the fewest characters in an n-gram", 1, 255)] = 3
    max_ngram: Annotated[int, Option(int, "with subwords, the most characters in an n-gram", 1, 255)] = 6
    buckets: Annotated[int, Option(int, "with subwords, how many rows the n-grams are hashed into", 1, 2**31 - 1)] = (
        2_000_000
    )

    def _refuse_unused(self, names: tuple[str, ...], remedy: str) -> None:
        for name in names:
            if getattr(self, name) != getattr(type(self), name):
                raise InputError(f"{name}={getattr(self, name)!r} would have no effect; {remedy}")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.subwords:
            self._refuse_unused(("min_ngram", "max_ngram", "buckets"), "add subwords=True, or leave it out")
        elif self.min_ngram > self.max_ngram:
            raise InputError(f"min_ngram={self.min_ngram} is above max_ngram={self.max_ngram}")
        elif self.neighbour_weight:
            raise InputError("an unseen word has no neighbours, so subwords and neighbour_weight exclude each other")
        elif self.combine == "context":
            raise InputError("subwords are parts of the input vectors, which combine='context' leaves out; use another")
        if self.loss == "hierarchical":
            exponent = () if self.noise_exponent == 0.75 else ("noise_exponent",)
            self._refuse_unused(("negatives", "share_negatives", *exponent), "hierarchical softmax draws no noise")
            if self.combine != "input":
                raise InputError("hierarchical softmax gives words no context vectors; leave combine out")
        if (self.min_learning_rate or 0) > self.learning_rate:
            raise InputError(f"min_learning_rate={self.min_learning_rate} is above learning_rate={self.learning_rate}")


@dataclass(frozen=True, kw_only=True)
class SkipgramSettings(Word2VecSettings):
    method = "skipgram"


@dataclass(frozen=True, kw_only=True)
class CbowSettings(Word2VecSettings):
    method = "cbow"

    positions: Annotated[bool, Option(bool, "learn a weight vector for each offset in the window")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.positions and self.window > _MAX_POSITION_WINDOW:
            raise InputError(f"with positions, window must be at most {_MAX_POSITION_WINDOW}, not {self.window}")


@dataclass(frozen=True, kw_only=True)
class GloveSettings(DescentSettings):
    method = "glove"

    window: WindowSize = 15
    subtract_mean: SubtractMean = False
    learning_rate: LearningRate = 0.1
    weighting: Weighting = "harmonic"
    x_max: Annotated[float, Option(float, "the count from which a cell has full weight", positive=True)] = 5.0
    weight_exponent: Annotated[float, Option(float, "a smaller count weighs (count / x_max) ** this", 0)] = 0.75


@dataclass(frozen=True, kw_only=True)
class SvdSettings(MethodSettings):
    method = "svd"

    weighting: Weighting = "linear"
    shift: Annotated[float, Option(float, "subtract ln(shift) from PMI before clipping it at 0", positive=True)] = 1.0
    smoothing: Annotated[float, Option(float, "raise the contexts' sums to this power", 0, 1)] = 0.75
    singular_exponent: Annotated[
        float, Option(float, "scale dimensions by singular value ** this (by default 0, or more for few words)", 0, 2)
    ] = _CHOSEN


@dataclass(frozen=True, kw_only=True)
class Settings(SkipgramSettings, CbowSettings, GloveSettings, SvdSettings):
    """The type of `model.settings`, for editors and type checkers. A model has only its own method's options."""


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
    seed: Seed = 0


METHODS: dict[str, type[MethodSettings]] = {
    kind.method: kind for kind in (SkipgramSettings, CbowSettings, GloveSettings, SvdSettings)
}

# Other libraries' names for our options, for the message that refuses them.
_OTHER_TOOLS = {
    **dict.fromkeys(["vector_size", "size", "no_components"], "dim="),
    **dict.fromkeys(["workers", "n_jobs"], "threads="),
    **dict.fromkeys(["sg", "model"], "method='skipgram' or method='cbow'"),
    **dict.fromkeys(["alpha", "lr"], "learning_rate="),
    **dict.fromkeys(["max_final_vocab", "max_vocab_size"], "max_vocab="),
    **dict.fromkeys(["sentences", "corpus_file"], "the first argument"),
    **dict.fromkeys(["min_n", "minn"], "min_ngram="),
    **dict.fromkeys(["max_n", "maxn"], "max_ngram="),
    "bucket": "buckets=",
    "min_alpha": "min_learning_rate=",
    "iter": "epochs=",
    "negative": "negatives=",
    "sample": "subsample=",
    "ns_exponent": "noise_exponent=",
    "shrink_windows": "shrink_window=",
    "callbacks": "on_epoch=",
    "compute_loss": "model.history, which always has the loss",
    "hs": "loss='hierarchical'",
}


def checked_options(method: str, options: Mapping[str, Any], also_known: tuple[str, ...] = ()) -> dict[str, Any]:
    """Each option as its own declaration allows it. Whether they suit each other shows in `make_settings`."""
    kind = METHODS[one_of("method", method, METHODS)]
    for name in options.keys() - options_of(kind).keys():
        if name in _OTHER_TOOLS:
            raise InputTypeError(f"there is no option {name!r}; use {_OTHER_TOOLS[name]}")
        owners = [repr(other) for other in METHODS if name in options_of(METHODS[other])]
        if owners:
            raise InputTypeError(f"{name} is an option of method {' and '.join(owners)}, not of {method!r}")
        known = [*options_of(kind), *also_known]
        raise InputTypeError(
            f"there is no option {name!r}{suggestion(name, known) or '; there are ' + ', '.join(known)}"
        )
    return {name: options_of(kind)[name].check(name, value) for name, value in options.items()}


def make_settings(method: str, options: Mapping[str, Any]) -> MethodSettings:
    return METHODS[method](**options)


# Showing the options behind `**options` to `help`, to completion and on the command line

Function = TypeVar("Function", bound=Callable[..., Any])


class _Chosen:
    """Stands in a signature for a default that depends on the method, the corpus or `init`."""

    def __repr__(self) -> str:
        return "..."


def describe_option(name: str, kinds: Mapping[str, type] = METHODS) -> str:
    """An option's meaning, then its defaults and the methods that have it, as in "[glove: 5.0]"."""
    owners = {method: kind for method, kind in kinds.items() if name in options_of(kind)}
    by_default: dict[Any, list[str]] = {}
    for method, kind in owners.items():
        by_default.setdefault(getattr(kind, name), []).append(method)
    notes = []
    for default, methods in by_default.items():
        parts = ["" if len(methods) == len(kinds) else ", ".join(methods), "" if default is None else str(default)]
        notes.append(": ".join(filter(None, parts)))
    meaning = options_of(next(iter(owners.values())))[name].help
    return f"{meaning} [{'; '.join(notes)}]" if any(notes) else meaning


def _help_for(name: str, keywords: type) -> str:
    if name in READING_OPTIONS:
        return describe_option(name, {"": ReadingSettings})
    return describe_option(name, {"": ClassifierSettings} if keywords is ClassifierOptions else METHODS)


def lists_options(function: Function) -> Function:
    """Spell out a function's `**options: Unpack[...]` in its signature and its docstring."""
    signature = inspect.signature(function)
    *parameters, options = signature.parameters.values()
    (keywords,) = get_args(options.annotation)
    lines = [inspect.getdoc(function) or "", "", "Options:"]
    for name, kind in keywords.__annotations__.items():
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_Chosen(), annotation=kind))
        lines.append(f"    {name}: {_help_for(name, keywords)}")
    vars(function)["__signature__"] = signature.replace(parameters=parameters)
    function.__doc__ = "\n".join(lines)
    return function
