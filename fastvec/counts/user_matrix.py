"""Checks of the matrix and the words that a user gives to `Cooccurrence.from_matrix`."""

from collections.abc import Mapping
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from .._base.checks import InputError, InputTypeError
from .._base.schema import POSITIVE
from ..corpus.vocabulary import word_list
from ..text.tokenizer import Word

_ROUNDING = 1e-5  # A product such as X.T @ X in float32 is only this symmetric.


def words_in_order(words: Any, matrix: Any) -> list[Word]:
    """The word of each row."""
    if isinstance(words, set | frozenset):
        raise InputTypeError("a set has no order; pass words as a list, with the word of each row in turn")
    if isinstance(words, Mapping) and all(isinstance(row, Integral) for row in words.values()):
        if sorted(words.values()) != list(range(len(words))):
            raise InputError("words must map each word to its own row, from 0 on; or else pass them as a list")
        words = sorted(words, key=words.__getitem__)
    listed = word_list("words", words)
    for labels in map(list, getattr(matrix, "axes", ())):  # A DataFrame's. Mere positions may be its default ones.
        if labels not in (listed, list(range(len(labels)))) and set(labels) == set(listed):
            raise InputError("the table's labels are not in the order of words; pass matrix.loc[words, words]")
    return listed


def symmetric_csr(given: Any, words: pa.Array) -> Any:
    """A user's matrix as a CSR array that a file could hold."""
    from scipy.sparse import csr_array, issparse

    try:
        matrix = csr_array(given if issparse(given) else np.asarray(given), copy=True)
        matrix.check_format()
        matrix = matrix.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"matrix must be a dense or sparse matrix of real numbers ({error})") from None
    if matrix.shape != (len(words),) * 2:
        raise InputError(f"matrix needs a row and a column for each of {len(words):,} words, not shape {matrix.shape}")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()

    def refuse_any(cells: Any, problem: str, remedy: str) -> None:
        for row, column in islice(zip(*cells.nonzero(), strict=True), 1):
            pair = f"{words[int(row)].as_py()!r} and {words[int(column)].as_py()!r}"
            raise InputError(f"matrix has {matrix[row, column]:g} for {pair}, {problem}; {remedy}")

    is_count = (matrix.data >= POSITIVE.lowest) & (matrix.data <= POSITIVE.highest)
    wrong = csr_array((~is_count, matrix.indices, matrix.indptr), matrix.shape)
    refuse_any(wrong, "and a count is 0 or a positive number within float32's range", "pass counts, not PMI or logs")
    if not matrix.nnz:
        raise InputError("matrix has only zeros, so no word meets another")
    mirrored = matrix.T.tocsr()
    differs = abs(matrix - mirrored) > _ROUNDING * matrix
    refuse_any(differs, "but not the other way round, and it must be symmetric", "pass matrix + matrix.T")
    return (matrix + mirrored) / 2
