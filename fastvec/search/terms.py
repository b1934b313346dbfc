"""Documents as how often each has each word."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base.checks import InputTypeError
from ..text.encoding import Encoded


def sparse_rows(values: NDArray[Any], columns: NDArray[Any], starts: NDArray[Any], width: int) -> Any:
    from scipy.sparse import csr_matrix  # Unlike `csr_array`, it narrows indices to 32 bits where they fit.

    return csr_matrix((values, columns, starts), (len(starts) - 1, width))


class TermCounts(NamedTuple):
    """Document d has words[w] `uses[d, w]` times. `uses` is SciPy's CSR matrix."""

    words: pa.Array
    uses: Any

    @classmethod
    def counted(cls, batches: Iterable[Encoded], earlier: "TermCounts | None" = None) -> Self:
        """Any `earlier` documents come first, and their words keep their numbers."""
        parts = [(each.words, each.ids, each.lengths, np.ones(len(each.ids), np.int32)) for each in batches]
        if earlier:
            parts.insert(0, (earlier.words, earlier.uses.indices, np.diff(earlier.uses.indptr), earlier.uses.data))
        starts = np.cumsum(np.concatenate([[0], *(lengths for _, _, lengths, _ in parts)]))
        parts = [part for part in parts if len(part[1])] or [(pa.array([], pa.large_string()), *np.empty((3, 0), int))]
        words, ids, _, uses = zip(*parts, strict=True)
        if len({array.type for array in words}) > 1:
            raise InputTypeError("tokens must be all strings or all integers, and these documents have both")
        distinct = pa.concat_arrays(words).dictionary_encode()
        numbers = np.split(distinct.indices.to_numpy(), np.cumsum(list(map(len, words))))
        columns = np.concatenate(list(map(np.take, numbers, ids)))
        matrix = sparse_rows(np.concatenate(uses), columns, starts, len(distinct.dictionary))
        matrix.sum_duplicates()
        return cls(distinct.dictionary, matrix)
