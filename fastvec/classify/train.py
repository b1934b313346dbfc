"""The one call that makes a classifier: its arguments, and the reading of its texts and labels."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import InputError, InputTypeError, PathLike, real_number, suggestion
from .._base.threads import long_running
from ..corpus import Corpus, as_corpus, is_built
from ..corpus.corpus import from_documents, places_of
from ..corpus.writing import EmptySourceError
from ..settings import READING_OPTIONS, ClassifierOptions, ClassifierSettings, Columns, lists_options, options_of
from ..text import files
from ..text.documents import read
from ..text.labelled import Labelled, LabelRows, Labels, in_order, one_spelling_each, read_labelled
from ..text.reading import Reading
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenizer
from ..vectors import Vectors
from ..vectors.formats.compaction import refuse_training
from ..vectors.int8 import Int8Matrix
from ..vectors.model import as_vectors
from .classifier import Classifier, opened_if_classifier, scorer_of
from .scorer import TfidfScorer

if TYPE_CHECKING:
    from .folds import Tokenised

# A question mark or an emoji often tells as much as a word. Pairs of characters stand in for Chinese or Thai words,
# whether or not spaces part those.
TOKENIZER = Tokenizer(punctuation=True, characters=True)
_ARGUMENTS = "label_column", "label_separator", "unlabelled", "class_weight", "sample_weight", "init"
_FASTTEXT_NAMES = {"epoch": "epochs=", "lr": "learning_rate=", "thread": "threads=", "pretrainedVectors": "init="}


def _settings(options: Mapping[str, Any]) -> ClassifierSettings:
    known = [*options_of(ClassifierSettings), *READING_OPTIONS, *_ARGUMENTS]
    for name in options.keys() - known:
        hint = f"; use {_FASTTEXT_NAMES[name]}" if name in _FASTTEXT_NAMES else suggestion(name, known)
        raise InputTypeError(f"there is no option {name!r}{hint or '; there are ' + ', '.join(known)}")
    return ClassifierSettings(**{name: options[name] for name in options if name not in READING_OPTIONS})


def _row_weights(sample_weight: ArrayLike | None, labels: Labels) -> NDArray[np.float64]:
    """With a mean of 1 among the labelled rows that take part."""
    if isinstance(sample_weight, str):
        raise InputTypeError(
            f"sample_weight must be a number for each text, such as table[{sample_weight!r}], not a name"
        )
    weights = np.ones(len(labels.is_missing)) if sample_weight is None else np.array(sample_weight, np.float64)
    if weights.shape != labels.is_missing.shape:
        raise InputError(
            f"sample_weight needs a number for each of {len(labels.is_missing):,} texts, not {weights.shape}"
        )
    labelled = weights[~labels.is_missing]
    if not (np.isfinite(labelled).all() and labelled.min(initial=0) >= 0 and labelled.any()):
        raise InputError("each sample_weight must be a finite number of 0 or more, and some must be above 0")
    return np.asarray(weights / labelled[labelled > 0].mean())


def _class_weights(class_weight: Any, labels: Labels) -> NDArray[np.float64] | None:
    """What each label's odds are multiplied by. None stands for "balanced"."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return None
    if not isinstance(class_weight, Mapping | None):
        raise InputTypeError(f"class_weight must be 'balanced' or a dict from label to weight, not {class_weight!r}")
    names = set(labels.names)
    spelled = one_spelling_each(dict.fromkeys(class_weight or (), 1), labels.names)
    given = {spelled[label]: weight for label, weight in (class_weight or {}).items()}
    for label, weight in given.items():
        if label not in names:
            raise InputError(f"class_weight has {label!r}, which is no label; labels are like {labels.names[0]!r}")
        if real_number(f"the class_weight of {label!r}", weight, 0) == 0:
            raise InputError(f"the class_weight of {label!r} must be above 0; to drop a label, leave its rows out")
    return np.array([given.get(label, 1) for label in labels.names], np.float64)


def _to_continue(classifier: Classifier) -> TfidfScorer:
    scorer = scorer_of(classifier)
    if not isinstance(scorer, TfidfScorer):
        raise InputError(
            "a classifier that fastText trained has other features, and cannot be continued; leave out init"
        )
    if isinstance(scorer.rows, Int8Matrix):
        refuse_training()
    return scorer


def _earlier_class_weight(earlier: TfidfScorer) -> Any:
    output = earlier.output
    return "balanced" if output.is_balanced else dict(zip(earlier.labels, output.class_weights.tolist(), strict=True))


def _names_text_files(source: Any) -> bool:
    is_list = isinstance(source, list | tuple) and all(isinstance(one, os.PathLike) for one in source)
    names = source if is_list else [source]
    if not (names and isinstance(names[0], str | os.PathLike)) or "-" in map(str, names):
        return False
    return all(files.ending(path) == ".txt" for name in names for path in files.find(name))


def _for_source(reading: dict[str, Any], source: Any, other: Any) -> dict[str, Any]:
    """Two sources share the options. If just one of them is a plain text file, `column` is for the other."""
    is_shared = "column" in reading and not isinstance(other, bool | None)
    if is_shared and _names_text_files(source) and not _names_text_files(other):
        return {name: value for name, value in reading.items() if name != "column"}
    return reading


def _read(
    source: Any, given: Any, label_column: Any, separator: Any, like: Recipe | None, reading: Any
) -> tuple[Corpus, LabelRows]:
    if is_built(source):
        if given is None or label_column is not None:
            raise InputError("a built corpus has no labels; pass labels= with one for each document of its source")
        rows = LabelRows(separator)
        rows.add_given(given)
        return as_corpus(source, **reading), rows
    options = ({} if like or "group_by" in reading else {"tokenizer": TOKENIZER}) | reading
    documents, rows = read_labelled(source, given, label_column, separator, options, like=like, for_corpus=True)
    return from_documents(documents), rows


def _read_unlabelled(source: Any, like: "Tokenised", options: Mapping[str, Any]) -> "Tokenised":
    """As the labelled texts were read. Any labels that it has are passed over."""
    if is_built(source):
        return like.of(as_corpus(source))
    options = {name: value for name, value in options.items() if name != "tokenizer"}
    reading = Reading.of(options, like=like.recipe, for_corpus=True, for_classifier=True)
    try:
        return like.of(from_documents(read(source.documents if isinstance(source, Labelled) else source, reading)))
    except EmptySourceError:
        return like.take(np.zeros(0, np.int64))
    except InputError as error:
        raise InputError(f"in the unlabelled text: {error}") from None


@lists_options
@long_running
def train_classifier(
    source: Any,
    labels: Any = None,
    *,
    label_column: Columns | None = None,
    label_separator: str | Literal[False] | None = None,
    unlabelled: Any = False,
    class_weight: Mapping[Any, float] | str | None = None,
    sample_weight: ArrayLike | None = None,
    init: Vectors | Classifier | PathLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Unpack[ClassifierOptions],
) -> Classifier:
    """Train a classifier of texts.

    Args:
        source: Texts, a table or their files, as for `Corpus.build`. With no other labels, each line of a file or a
            list must have its own, as in fastText's "__label__spam Buy now", or the files lie in a folder for each.
        labels: A label for each text, or a list of labels for each.
        label_column: The column of a table that holds those, or several that each say yes or no for their label.
            `column=` names the texts', unless it is the only other.
        label_separator: What stands between several labels in a cell, such as ",". False keeps each cell whole.
        unlabelled: More texts to learn from, as any source, or True for the rows that have no label. They are left out
            unless the labelled rows show a gain.
        class_weight: How much each label counts, as a dict or as "balanced". It multiplies the label's odds.
        sample_weight: How much each text counts.
        init: Word vectors, which tell what words mean that the texts seldom use, or a classifier to continue; or
            the file of either.
        threads: By default, or with -1, every core. With 1, a run repeats exactly.
        progress: Whether to show a progress bar. By default, only on a terminal or in a notebook.
    """
    from . import fitting, folds, self_training  # Only now, because they load Numba.

    given = {name: value for name, value in options.items() if value is not None}
    settings = _settings(given)
    reading = {name: given[name] for name in READING_OPTIONS if name in given}
    init = opened_if_classifier(init)
    earlier = _to_continue(init) if isinstance(init, Classifier) else None
    start = earlier or (None if init is None else as_vectors(init, "init, unless it is a classifier,"))
    unlabelled = bool(unlabelled) if isinstance(unlabelled, np.bool_ | None) else unlabelled

    like = earlier.recipe if earlier else None
    own_reading = _for_source(reading, source, unlabelled)
    corpus, label_rows = _read(source, labels, label_column, label_separator, like, own_reading)
    known = earlier.labels if earlier else ()
    found = label_rows.labels(len(corpus) + corpus.n_skipped, known, skips_missing=unlabelled is not True)
    weights = _row_weights(sample_weight, found)
    is_unlabelled = found.is_missing & (weights > 0)
    weights[found.is_missing] = 0
    found = found.only(weights > 0)
    if earlier:
        found = found.renamed(in_order({*earlier.labels, *found.names}))
        class_weight = _earlier_class_weight(earlier) if class_weight is None else class_weight
    if len(found.names) == 1 and found.are_exclusive:
        raise InputError(f"every text has the label {found.names[0]!r}; add texts with another, or with an empty list")
    texts = folds.Tokenised.of(corpus)
    rows = places_of(corpus).documents(np.arange(len(corpus)))  # In the source. A corpus lacks the empty ones.
    split = folds.split(texts, rows, found, weights, settings.seed)
    request = fitting.Request(split, _class_weights(class_weight, found), start, settings)
    if unlabelled is False:
        return Classifier(fitting.fit(request).scorer)
    if unlabelled is True:
        others = texts.take(np.flatnonzero(is_unlabelled[rows]))
    else:
        others = _read_unlabelled(unlabelled, texts, _for_source(reading, unlabelled, source))
    return Classifier(self_training.fit(request, others))
