"""The co-occurrence matrix of a corpus."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from . import machine, store
from .atomic import PathLike, check_destination
from .bands import BAND_PAIRS, Band, count_bands, spans, to_csr
from .corpus import Corpus, as_corpus
from .parallel import thread_count
from .pmi import pmi_bands
from .progress import progress_bar
from .settings import CooccurrenceSettings
from .text.recipe import Recipe
from .text.tokenizer import Word
from .vocabulary import Vocabulary

_SAMPLE_EVERY = 32
_SMALLER = "raise min_count, set max_vocab or narrow the window"


def no_pairs_error() -> ValueError:
    return ValueError(
        "the corpus has no pairs: no document holds two words that reach min_count; "
        "lower min_count, or make longer documents with split="
    )


def _scaled_weights(settings: CooccurrenceSettings, reach: int) -> tuple[NDArray[np.float64], int]:
    """Weights by distance, and their common denominator. Whole numbers add up exactly, in any order."""
    distances = np.arange(1.0, reach + 1)
    if settings.weighting == "harmonic":
        denominator = math.lcm(*range(1, min(reach, 22) + 1))  # Past 22, the rare distances round in float64.
        return denominator / distances, denominator
    return (settings.window + 1 - distances, settings.window) if settings.weighting == "linear" else (np.ones(reach), 1)


class Cooccurrence:
    """How often each word has each other word in its window. `fastvec.cooccurrence` makes one.

    `counts["roman", "empire"]` is one cell, and `matrix` has them all. `settings` has the options that counted it.
    """

    # The cells come from the first of these that there is: `matrix`, a stored file, or counting the corpus anew.
    _stored: store.Stored | None = None
    _corpus: Corpus
    _threads: int

    def __init__(self, vocabulary: Vocabulary, settings: CooccurrenceSettings, n_tokens: int, digest: int) -> None:
        self._vocabulary, self.settings, self.n_tokens, self._digest = vocabulary, settings, n_tokens, digest

    @classmethod
    def _of(cls, corpus: Corpus, settings: CooccurrenceSettings, threads: int) -> Self:
        """Counts nothing yet."""
        self = cls(
            corpus._vocabulary.frequent(settings.min_count, settings.max_vocab),
            settings,
            corpus.n_tokens,
            corpus._digest,
        )
        self._corpus, self._threads = corpus, threads
        return self

    @classmethod
    def open(cls, path: PathLike) -> Self:
        """Map a saved matrix. GloVe reads it a band at a time; `matrix` reads it all."""
        stored = store.Stored(path, "co-occurrence")
        header, size = stored.header, stored.parquet.metadata.num_rows
        vocabulary = Vocabulary(
            stored.head("word", size), stored.head("count", size).to_numpy(), Recipe.from_json(header)
        )
        self = cls(vocabulary, CooccurrenceSettings(**header["settings"]), header["n_tokens"], header["digest"])
        self._stored = stored
        return self

    @property
    def words(self) -> tuple[Word, ...]:
        return self._vocabulary.words

    @property
    def counts(self) -> NDArray[np.int64]:
        """How often each word occurs in the corpus."""
        assert self._vocabulary.counts is not None
        return self._vocabulary.counts

    @cached_property
    def matrix(self) -> Any:
        """A symmetric SciPy CSR array of float64, with rows and columns in the order of `words`."""
        return to_csr(self._bands(), len(self.counts), self._room(12), np.float64)

    def __getitem__(self, pair: tuple[Word, Word]) -> float:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise TypeError(f"a cell takes two words, as in counts['roman', 'empire'], not {pair!r}")
        return float(self.matrix[self._vocabulary.find(pair[0]), self._vocabulary.find(pair[1])])

    def __repr__(self) -> str:
        return (
            f"<Cooccurrence: {len(self.counts):,} words, {self._most_cells():,} cells, window {self.settings.window}>"
        )

    def _count(self, counts: NDArray[np.int64]) -> Iterator[Band]:
        weights, denominator = _scaled_weights(self.settings, min(self.settings.window, self._corpus._longest_document))
        for band in count_bands(self._corpus._tokens, counts, weights, self._threads):
            np.divide(band.values, denominator, out=band.values)
            yield band

    def _bands(self, progress: bool | None = False) -> Iterator[Band]:
        cells = 0
        with progress_bar(progress, "Counting", int(self.counts.sum())) as bar:
            for band in self._read_bands():
                cells += len(band.values)
                yield band
                bar.update(int(self.counts[band.first : band.stop].sum()))
        if not cells:
            raise no_pairs_error()

    def _read_bands(self) -> Iterator[Band]:
        if "matrix" in vars(self):
            indptr = self.matrix.indptr.astype(np.int64)
            for first, stop in spans(np.diff(indptr), BAND_PAIRS):
                cells = slice(indptr[first], indptr[stop])
                columns = self.matrix.indices[cells].astype(np.int32, copy=False)
                yield Band(first, indptr[first : stop + 1] - indptr[first], columns, self.matrix.data[cells])
        elif self._stored:
            first = 0
            for group in range(self._stored.parquet.num_row_groups):
                lists = self._stored.parquet.read_row_group(group, ["contexts", "values"], use_threads=False)
                columns, values = (column.combine_chunks() for column in lists.columns)
                yield Band(first, *(np.array(part) for part in (columns.offsets, columns.values, values.values)))
                first += len(lists)
        else:
            yield from self._count(self.counts)

    def _most_cells(self) -> int:
        """The number of cells, or an upper bound if they have not been counted."""
        if "matrix" in vars(self):
            return int(self.matrix.nnz)
        if self._stored:
            return int(self._stored.header["n_cells"])
        reach = min(self.settings.window, self._corpus._longest_document)
        return int(np.minimum(2.0 * reach * self.counts, len(self.counts)).sum())

    def _room(self, cell_bytes: int) -> int:
        """How many cells to reserve. In doubt, it counts a sample of the rows, to refuse before the long work."""
        likely = most = self._most_cells()
        if most * cell_bytes > machine.memory() and not self._stored and "matrix" not in vars(self):
            sample = self.counts * (np.arange(len(self.counts)) % _SAMPLE_EVERY == _SAMPLE_EVERY // 2)
            likely = _SAMPLE_EVERY * sum(len(band.values) for band in self._count(sample))
        remedy = f"{_SMALLER}; GloVe can also train on counts that were written to a file with path="
        machine.require_memory(likely * cell_bytes, f"a matrix of about {likely:,} cells", remedy)
        return int(min(most, machine.memory() / cell_bytes))

    def _pmi(self, shift: float, smoothing: float, positive: bool, dtype: type[np.floating[Any]]) -> Any:
        sums = self.matrix.sum(axis=1)
        return to_csr(pmi_bands(self._bands(), sums, shift, smoothing, positive), len(sums), self._room(24), dtype)

    def pmi(self, shift: float = 1, smoothing: float = 1) -> Any:
        """PMI - ln(shift) as a CSR array. A pair that never met has no cell: its PMI is minus infinity, not 0."""
        return self._pmi(shift, smoothing, False, np.float64)

    def ppmi(self, shift: float = 1, smoothing: float = 1) -> Any:
        """max(PMI - ln(shift), 0) as a CSR array. `smoothing` raises the contexts' sums to that power."""
        return self._pmi(shift, smoothing, True, np.float64)

    def save(self, path: PathLike) -> None:
        """Write one Parquet row a word, with lists of its contexts' numbers and their values."""
        self._save(path, False)

    def _save(self, path: PathLike, progress: bool | None) -> None:
        assert self._vocabulary.recipe
        header = {"settings": asdict(self.settings), "n_tokens": self.n_tokens, "digest": self._digest}
        sizes = []

        def groups() -> Iterator[dict[str, Any]]:
            for band in self._bands(progress):
                sizes.append(len(band.values))
                yield {
                    "word": self._vocabulary.array[band.first : band.stop],
                    "count": self.counts[band.first : band.stop],
                    "contexts": pa.LargeListArray.from_arrays(band.indptr, band.columns),
                    "values": pa.LargeListArray.from_arrays(band.indptr, band.values),
                }

        header |= self._vocabulary.recipe.to_json()
        lists = [("contexts", pa.large_list(pa.int32())), ("values", pa.large_list(pa.float64()))]
        schema = pa.schema([("word", self._vocabulary.array.type), ("count", pa.int64()), *lists])
        store.write(path, "co-occurrence", lambda: header | {"n_cells": sum(sizes)}, schema, groups())

    def _load(self, progress: bool | None, cell_bytes: int = 12) -> Self:
        if "matrix" not in vars(self):
            self.matrix = to_csr(self._bands(progress), len(self.counts), self._room(cell_bytes), np.float64)
        return self


def opened_if_counts(source: Any) -> Any:
    """The stored counts that `source` names, or else `source` as it is."""
    is_stored = isinstance(source, str | os.PathLike) and store.kind_of(source) == "co-occurrence"
    return Cooccurrence.open(source) if is_stored else source


def cooccurrence(
    corpus: Any,
    window: int = 5,
    weighting: str = "uniform",
    min_count: int = 5,
    max_vocab: int | None = None,
    threads: int | None = None,
    *,
    path: PathLike | None = None,
    progress: bool | None = None,
) -> Cooccurrence:
    """Count the pairs of words within `window` of each other, in a corpus or any source of one.

    A pair r apart weighs 1 ("uniform"), 1 / r ("harmonic") or (window - r + 1) / window ("linear").
    With `path` the cells stream into that file, so they need not fit in memory.
    """
    settings = CooccurrenceSettings(window=window, weighting=weighting, min_count=min_count, max_vocab=max_vocab)
    threads, destination = thread_count(threads), None if path is None else check_destination(path)
    counts = Cooccurrence._of(as_corpus(corpus, progress), settings, threads)
    if destination is None:
        return counts._load(progress)
    counts._save(destination, progress)
    return Cooccurrence.open(destination)
