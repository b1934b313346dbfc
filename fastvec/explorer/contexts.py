"""How often the page's words meet in the corpus, and their PPMI."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..corpus import Corpus
from ..counts import cooccurrence
from ..settings import CooccurrenceSettings
from ..vectors import Model, Vectors
from .document import packed

MAX_CELLS = 2_000_000  # Each adds about 2.5 bytes to the page. Past this, the pairs that meet least are left out.
_COUNTED_WORDS = 50_000  # Rarer words hardly change a PMI, and counting a large corpus's would take gigabytes.


def contexts(corpus: Corpus, numbers: NDArray[np.int64], vectors: Vectors) -> dict[str, Any]:
    """The `Contexts` of page/data.js, counted in the model's window. The matrix is symmetric, so half of it is kept."""
    from scipy.sparse import csr_array

    settings = vectors.settings if isinstance(vectors, Model) else CooccurrenceSettings()
    last = int(numbers.max())
    counts = cooccurrence(
        corpus,
        settings.window,
        min_count=min(settings.min_count, int(corpus.counts[last])),
        max_vocab=max(last + 1, settings.max_vocab or _COUNTED_WORDS),
    )
    matrix, ppmi = counts.matrix, counts.pmi().data.clip(0)  # Unlike `ppmi`, `pmi` has a value for every cell.
    id_of_row = np.full(matrix.shape[0], -1, np.int32)
    id_of_row[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)
    rows, columns = id_of_row.repeat(np.diff(matrix.indptr)), id_of_row[matrix.indices]
    cells, least = np.flatnonzero((columns >= 0) & (columns <= rows)), 1
    if len(cells) > MAX_CELLS:
        least = int(np.partition(matrix.data[cells], -MAX_CELLS - 1)[-MAX_CELLS - 1]) + 1
        cells = cells[matrix.data[cells] >= least]
    ordered = csr_array((cells, (rows[cells], columns[cells])), shape=(len(numbers),) * 2)
    return {
        "window": settings.window,
        "least": least,
        "shift": getattr(settings, "negatives", 5),
        "starts": packed(ordered.indptr.astype(np.int32), differences=True),
        "columns": packed(ordered.indices.astype(np.int32), differences=True),
        "counts": matrix.data[ordered.data].astype(np.uint32),
        "hundredths": packed(np.rint(100 * ppmi[ordered.data]).astype(np.int16), differences=True),
    }
