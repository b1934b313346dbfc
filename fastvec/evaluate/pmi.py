"""The link between skip-gram and counts: at its optimum, v . u = PMI - ln K (Levy and Goldberg 2014)."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import slices
from .._base.checks import InputError, PathLike
from .._base.threads import long_running
from ..corpus import as_corpus
from ..corpus.vocabulary import vocabulary_of
from ..counts import Cooccurrence, cooccurrence, opened_if_counts
from ..settings import ReadingOptions
from ..text.tokenizer import Word
from ..vectors import Model, Vectors, as_vectors
from .words import correlation


@dataclass(frozen=True)
class PmiFit:
    """Pearson's r and the line dots = slope * shifted_pmi + intercept, over `pairs` of (word, context)."""

    r: float
    slope: float
    intercept: float
    pairs: list[tuple[Word, Word]] = field(repr=False)
    shifted_pmi: NDArray[np.float64] = field(repr=False)
    dots: NDArray[np.float64] = field(repr=False)


@long_running
def pmi_fit(
    model: Vectors | PathLike,
    source: Any,
    *,
    min_meetings: float = 5,
    threads: int | None = None,
    progress: bool | None = None,
    **reading: Unpack[ReadingOptions],
) -> PmiFit:
    """Compare a skip-gram model's v . u with PMI - ln K, over pairs that meet at least `min_meetings` times.

    `source` is a `Cooccurrence` or its path, or a corpus or text to count with uniform weights and the model's window.
    Text takes `Corpus.build`'s options.
    """
    model = as_vectors(model, "model")
    if not isinstance(model, Model) or model.settings.method != "skipgram":
        raise InputError("the fit to PMI needs a model that was trained with method='skipgram'")
    settings = model.settings
    inputs = model.input_vectors
    outputs = model.context_vectors
    if (settings.loss, settings.side) != ("negative", "both"):
        raise InputError(
            "PMI is what negative sampling learns from both sides of a word, and this model has "
            f"loss={settings.loss!r} and side={settings.side!r}; train one without those options"
        )
    counts = opened_if_counts(source)
    if not isinstance(counts, Cooccurrence):
        corpus = as_corpus(source, vocabulary_of(model).recipe, **reading)
        counts = cooccurrence(corpus, settings.window, "uniform", settings.min_count, settings.max_vocab)
    elif reading:
        raise InputError(f"{next(iter(reading))}= applies to raw text, and these are counts; leave it out")
    rows = vocabulary_of(model).rows_of(list(counts.words))
    cells = counts.pmi(shift=settings.negatives).tocoo(copy=False)
    chosen = (counts.matrix.data >= min_meetings) & (rows[cells.row] >= 0) & (rows[cells.col] >= 0)
    words = rows[cells.row[chosen]]
    contexts = rows[cells.col[chosen]]
    pmi = cells.data[chosen]
    if len(pmi) < 3:
        raise InputError(f"only {len(pmi)} pairs of the model's words meet {min_meetings} times; lower min_meetings")
    parts = slices(len(pmi))
    dots = np.concatenate([np.einsum("ij,ij->i", inputs[words[k]], outputs[contexts[k]]) for k in parts], dtype=float)
    r = correlation(pmi, dots, "the dot products or the PMI values")
    slope, intercept = np.polyfit(pmi, dots, 1).tolist()
    spelled = np.array(model.words, object)
    return PmiFit(r, slope, intercept, list(zip(spelled[words], spelled[contexts], strict=True)), pmi, dots)
