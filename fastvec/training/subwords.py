"""Subwords at the speed of plain words.

A word's input vector is the mean of a row of its own and its character n-grams' rows (Bojanowski and others, 2017).
That mean stands in the ordinary table and is trained by the ordinary kernel. Only once a round are its changes passed
on to the n-grams, so their cost depends on the vocabulary and not on the tokens.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix, spans
from .._base.machine import require_memory
from .._base.threads import PerThread, ThreadPool
from ..kernels import pooling as kernels
from ..kernels.llvm import padded
from ..vectors.subwords import Subwords
from .table import VectorTable, aligned_array, aligned_rows

_JOB_ROWS = 10_000, 1_000_000  # The fewest and the most that one job adds up. More would delay Ctrl-C.
_ROWS_PER_ITEM = 2  # A word or an n-gram itself takes as long as adding up this many rows.
_FITTING_ROUNDS = 4  # For n-grams that start from whole words. More would fit the words, not what they have in common.


def _inverted_index(starts: NDArray[np.int64], buckets: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The distinct buckets, each entry's number among them, and in CSR form the words that have each one."""
    # With its position in the lower bits of each key, a plain sort does the work of `argsort` in a fifth of the time.
    keys = buckets.astype(np.int64) << 32
    keys |= np.arange(len(keys))
    keys.sort()
    positions = keys.astype(np.uint32)
    in_order = (keys >> 32).astype(buckets.dtype)
    is_first = np.diff(in_order, prepend=-1) != 0
    numbers = np.empty(len(keys), np.uint32)
    numbers[positions] = np.cumsum(is_first, dtype=np.uint32) - 1
    words = np.arange(len(starts) - 1, dtype=np.uint32).repeat(np.diff(starts))
    return in_order[is_first], numbers, np.flatnonzero(np.append(is_first, True)), words[positions]


class Ngrams:
    """Word w has buckets[starts[w] : starts[w + 1]]. `used` lists them once each, and `vectors` has their rows.

    A part that n words share learns at n / (n + shrinkage) of the rate, so that what words have in common comes first.
    """

    def __init__(
        self,
        starts: NDArray[np.int64],
        buckets: NDArray[Any],
        table: VectorTable,
        pool: ThreadPool,
        shrinkage: float = 0,
    ) -> None:
        self._starts = starts
        self._table = table
        self._pool = pool
        self._shrinkage = float(shrinkage)
        self._inputs = table["inputs"]
        words, dim = self._inputs.shape
        self.used, self._parts, self._owner_starts, self._owners = _inverted_index(starts, buckets)
        # Each n-gram is held as trained and as final. Each word has two more rows here, and three in the table.
        size = 4 * padded(dim) * (2 * len(self.used) + 5 * words)
        what = f"tables of {words:,} words and {len(self.used):,} n-grams by {dim:,} dimensions"
        require_memory(size, what, "lower dim or buckets, or set max_vocab")
        self._word_jobs = self._jobs(self._starts)
        self._ngram_jobs = self._jobs(self._owner_starts)
        self._rows = np.arange(table.layout.size, dtype=np.uint32)[table.layout.part("inputs")].copy()
        self._own = aligned_rows(words, dim)
        self._composed = aligned_rows(words, dim)
        self._ngrams = aligned_rows(len(self.used), dim)
        self._squares = np.empty(words, np.float32)
        self._totals = PerThread(partial(aligned_array, padded(dim), np.float32))
        self.own = self._own[:, :dim]
        self.vectors = self._ngrams[:, :dim]

    def state(self) -> list[Matrix]:
        return [rows[:, : self.vectors.shape[1]] for rows in (self._own, self._composed, self._ngrams)]

    def _jobs(self, starts: NDArray[np.int64]) -> list[slice]:
        """An equal part of the work for each thread, within the limits of a job."""
        rows = np.diff(starts) + _ROWS_PER_ITEM
        return [slice(*span) for span in spans(rows, int(np.clip(rows.sum() // self._pool.threads + 1, *_JOB_ROWS)))]

    def compose(self) -> None:
        """Make the table's input vectors from `own` and `vectors`."""

        def compose_part(words: slice) -> None:
            arrays = self._rows[words], self._own[words], self._composed[words]
            starts = self._starts[words.start : words.stop + 1]
            kernels.compose(self._table.rows, *arrays, starts, self._parts, self._ngrams)

        self._pool.map(compose_part, self._word_jobs)

    def _fit(self, wanted: Matrix, is_known: NDArray[np.bool_]) -> None:
        """Let the n-grams take up the known words' vectors, as if those words had just learned them."""
        self.compose()
        for _ in range(_FITTING_ROUNDS):
            self._inputs[is_known] = wanted[is_known]
            self.propagate_changes()
        self._own[:] = 0

    def start(self, earlier: Subwords | None, is_known: NDArray[np.bool_], freeze: bool) -> None:
        """Take over the table's input vectors. A word that is not known also starts from what its n-grams know."""
        wanted = self._inputs.copy()
        stays = np.zeros(len(self.used), bool)
        if earlier:
            _, ours, theirs = np.intersect1d(self.used, earlier.used, assume_unique=True, return_indices=True)
            self.vectors[ours] = earlier.matrix[theirs]
            stays[ours] = True
        elif is_known.any():
            self._fit(wanted, is_known)
        if earlier or is_known.any():
            self.compose()
            wanted[is_known] -= self._inputs[is_known]
        self._own[:, : wanted.shape[1]] = wanted * (1 + np.diff(self._starts)[:, None]).astype(np.float32)
        self.compose()
        if freeze:  # An n-gram that has no owners takes no changes.
            stays[self._parts[is_known.repeat(np.diff(self._starts))]] = True
            owned = np.diff(self._owner_starts)
            self._owners = self._owners[~stays.repeat(owned)]
            self._owner_starts = np.concatenate([[0], np.cumsum(owned * ~stays)])

    def propagate_changes(self, relaxation: float = 1.0) -> None:
        """Pass the input vectors' changes to their parts, and compose them anew.

        Where the words of an n-gram agree, it takes `relaxation` times their mean change.
        """

        def take(words: slice) -> None:
            arrays = self._rows[words], self._own[words], self._composed[words], self._squares[words]
            kernels.take_changes(self._table.rows, *arrays, 1 / (1 + self._shrinkage))

        def push(ngrams: slice) -> None:
            starts = self._owner_starts[ngrams.start : ngrams.stop + 1]
            changes = starts, self._owners, self._composed, self._squares
            kernels.push(self._ngrams[ngrams], *changes, relaxation, self._shrinkage, self._totals.get())

        self._pool.map(take, self._word_jobs)
        self._pool.map(push, self._ngram_jobs)
        self.compose()
