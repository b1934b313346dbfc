"""The co-occurrence matrix of a corpus, and its pointwise mutual information (PMI)."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any, Self, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import frozen
from .._base.calls import long_running, running
from .._base.checks import InputError, InputTypeError, PathLike, real_number
from .._base.destination import Destination
from .._base.schema import Checker
from .._base.threads import thread_count
from ..corpus import as_corpus
from ..corpus.bands import Band
from ..corpus.corpus import places_of, protect_source
from ..corpus.selection import Selection, frequent_words
from ..corpus.vocabulary import HasVocabulary, Vocabulary, vocabulary_of
from ..settings import CooccurrenceSettings, ReadingOptions
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenize, Word
from .cells import COUNTS_FILE, Cells, CorpusCells, MemoryCells, StoredCells, check_words, checked_matrix, to_csr

_CSR_ARRAYS = ("data", "indices", "indptr")


def _pmi_bands(
    bands: Iterable[Band], sums: NDArray[np.float64], shift: float, smoothing: float, positive: bool
) -> Iterator[Band]:
    """ln X_ij - ln X_i - ln p(j) - ln shift, with p(j) in proportion to X_j ** smoothing. `sums` has each X_i."""
    if real_number("shift", shift) <= 0:
        raise InputError(f"shift must be above 0, not {shift}")
    logs = np.log(np.maximum(sums, np.finfo(float).tiny))
    of_word = logs + math.log(shift)
    of_context = real_number("smoothing", smoothing, 0, 1) * logs - np.log(np.sum(sums**smoothing, where=sums > 0))
    for band in bands:
        pmi = (
            np.log(band.values)
            - of_word[band.first : band.stop].repeat(np.diff(band.indptr))
            - of_context[band.columns]
        )
        if positive:
            kept = np.flatnonzero(pmi > 0)
            yield Band(band.first, kept.searchsorted(band.indptr), band.columns[kept], pmi[kept])
        else:
            yield band._replace(values=pmi)


def pmi_matrix(
    cells: MemoryCells, shift: float, smoothing: float, positive: bool, dtype: type[np.floating[Any]]
) -> Any:
    sums = cells.matrix().sum(axis=1)
    bands, cell_bytes = _pmi_bands(cells.bands(), sums, shift, smoothing, positive), 24  # The counts and their PMI.
    return to_csr(bands, len(sums), cells.room(cell_bytes), dtype, cell_bytes)


class Cooccurrence(HasVocabulary):
    """How often each word has each other word in its window. `fastvec.cooccurrence` makes one.

    `counts["roman", "empire"]` is one cell, and `matrix` has them all. `settings` has the options that counted it.
    """

    def __init__(
        self, vocabulary: Vocabulary, settings: CooccurrenceSettings, n_tokens: int, digest: int, cells: Cells
    ) -> None:
        super().__init__(vocabulary)
        self.settings = settings
        self.n_tokens = n_tokens
        self._digest = digest
        self._cells = cells

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For the first releases' pickles. The very first held the SciPy array itself."""
        vocabulary = state["_vocabulary"]
        cells = MemoryCells(vocabulary.counts, state["matrix"]) if "matrix" in state else state["_cells"]
        digest = state["digest"] if "digest" in state else state["_digest"]
        Cooccurrence.__init__(self, vocabulary, state["settings"], state["n_tokens"], digest, cells)

    @classmethod
    def _described(cls, header: store.Header, words: pa.Array, cells: Cells, function: Tokenize | None = None) -> Self:
        vocabulary = Vocabulary(words, cells.counts, Recipe.from_json(header, function))
        return cls(vocabulary, CooccurrenceSettings(**header["settings"]), header["n_tokens"], header["digest"], cells)

    @classmethod
    @long_running
    def open(cls, path: PathLike, *, threads: int | None = None) -> Self:
        """Map a saved matrix. GloVe reads it a band at a time; `matrix` reads it all."""
        stored = store.Stored(path, COUNTS_FILE)
        words, counts = (stored.head(name, stored.parquet.metadata.num_rows) for name in ("word", "count"))
        counts = stored.check.column("count", counts, [pa.int64()]).to_numpy()
        check_words(stored.check, stored.header, words, counts)
        cells = StoredCells(counts, stored)
        cells.check()
        return cls._described(stored.header, words, cells)

    @property
    def counts(self) -> NDArray[np.int64]:
        """How often each word occurs in the corpus."""
        return frozen(self._cells.counts)

    def _in_memory(self) -> MemoryCells:
        self._cells = cells = self._cells.in_memory()
        return cells

    @property
    def matrix(self) -> Any:
        """A symmetric, read-only SciPy CSR array of float64, with rows and columns in the order of `words`."""
        return self._in_memory().matrix()

    def __getitem__(self, pair: tuple[Word, Word]) -> float:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputTypeError(f"a cell takes two words, as in counts['roman', 'empire'], not {pair!r}")
        return float(self.matrix[self._vocabulary.find(pair[0]), self._vocabulary.find(pair[1])])

    def __repr__(self) -> str:
        return (
            f"<Cooccurrence: {len(self.counts):,} words, {self._cells.most():,} cells, window {self.settings.window}>"
        )

    def pmi(self, shift: float = 1, smoothing: float = 1) -> Any:
        """PMI - ln(shift) as a CSR array. A pair that never met has no cell: its PMI is minus infinity, not 0."""
        return pmi_matrix(self._in_memory(), shift, smoothing, False, np.float64)

    def ppmi(self, shift: float = 1, smoothing: float = 1) -> Any:
        """max(PMI - ln(shift), 0) as a CSR array. `smoothing` raises the contexts' sums to that power."""
        return pmi_matrix(self._in_memory(), shift, smoothing, True, np.float64)

    @long_running
    def save(self, path: PathLike, *, threads: int | None = None, progress: bool | None = None) -> None:
        """Write one Parquet row a word, with lists of its contexts' numbers and their values."""
        _save(self, path, False)


def cells_of(counts: Cooccurrence) -> Cells:
    return counts._cells


def digest_of(counts: Cooccurrence) -> int:
    """That of the corpus which was counted."""
    return counts._digest


def _header(counts: Cooccurrence) -> store.Header:
    recipe = vocabulary_of(counts).recipe
    assert recipe
    facts = {"settings": asdict(counts.settings), "n_tokens": counts.n_tokens, "digest": counts._digest}
    return facts | recipe.to_json()


def _save(counts: Cooccurrence, path: PathLike, progress: bool | None) -> None:
    sizes = []

    def groups() -> Iterator[dict[str, Any]]:
        for band in counts._cells.bands(progress):
            sizes.append(len(band.values))
            yield {
                "word": vocabulary_of(counts).array[band.first : band.stop],
                "count": pa.array(counts.counts[band.first : band.stop]),
                "contexts": pa.LargeListArray.from_arrays(band.indptr, band.columns),
                "values": pa.LargeListArray.from_arrays(band.indptr, band.values),
            }

    store.write(path, COUNTS_FILE, lambda: _header(counts) | {"n_cells": sum(sizes)}, groups())


def _describe(counts: Cooccurrence) -> dict[str, Any]:
    return {"cells": counts._cells.most()} | vocabulary_of(counts).describe() | asdict(counts.settings)


def _pickled(counts: Cooccurrence) -> tuple[Any, ...]:
    """The file's header, words and CSR arrays. Cells in a file need not fit in memory, so they pickle as its path."""
    vocabulary = vocabulary_of(counts)
    if isinstance(counts._cells, StoredCells):
        header_alone = store.Contents(COUNTS_FILE, _header(counts), {}, {})
        return *header_alone.pickled(), vocabulary.function, str(counts._cells.path)
    table = {"word": vocabulary.array, "count": counts.counts}
    arrays = {name: getattr(counts.matrix, name) for name in _CSR_ARRAYS}
    return *store.Contents(COUNTS_FILE, _header(counts), table, arrays).pickled(), vocabulary.function, None


def _unpickled(header: Any, table: Any, arrays: Any, function: Tokenize | None, path: str | None) -> Cooccurrence:
    _, header, table, arrays = store.Contents.unpickled([COUNTS_FILE], header, table, arrays)
    check = Checker("the pickle")
    if path is None:
        check_words(check, header, table.get("word"), table.get("count"))
        matrix = checked_matrix(check, arrays, len(table["count"]))
        return Cooccurrence._described(header, table["word"], MemoryCells(table["count"], matrix), function)
    stored = Cooccurrence.open(path)
    words = vocabulary_of(stored).array
    check_words(check, header, words, stored.counts)
    if (stored._digest, stored.settings) != (header["digest"], CooccurrenceSettings(**header["settings"])):
        raise InputError(f"{path} holds other counts than those that were pickled; count again")
    return Cooccurrence._described(header, words, stored._cells, function)


COUNTS = store.Storable(
    COUNTS_FILE, Cooccurrence, lambda path, *_: Cooccurrence.open(path), _describe, _pickled, _unpickled
)


def uncounted(corpus: Selection, settings: CooccurrenceSettings, threads: int) -> Cooccurrence:
    """A matrix whose cells are counted only when they are read."""
    cells = CorpusCells(corpus.counts, corpus, settings, threads)
    return Cooccurrence(vocabulary_of(corpus), settings, corpus.n_tokens, corpus.tokens.digest, cells)


def opened_if_counts(source: Any) -> Any:
    """The stored counts that `source` names, or else `source` as it is."""
    is_stored = isinstance(source, str | os.PathLike) and store.kind_of(source) == COUNTS_FILE.name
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
    **reading: Unpack[ReadingOptions],
) -> Cooccurrence:
    """Count the pairs of words within `window` of each other, in a corpus or any source of one.

    A pair r apart weighs 1 ("uniform"), 1 / r ("harmonic") or (window - r + 1) / window ("linear").
    With `path` the cells stream into that file, so they need not fit in memory.
    Raw text takes `Corpus.build`'s options.
    """
    settings = CooccurrenceSettings(window=window, weighting=weighting, min_count=min_count, max_vocab=max_vocab)
    destination = None if path is None else Destination.of(path)
    protect_source(destination, corpus)
    with running(threads, progress):
        corpus = as_corpus(corpus, **reading)
        counts = uncounted(frequent_words(corpus, settings.min_count, settings.max_vocab), settings, thread_count())
        if destination is not None:
            destination.protect(places_of(corpus).paths())
            _save(counts, destination, progress)
        cells = counts._cells.in_memory(progress) if destination is None else Cooccurrence.open(destination.path)._cells
    return Cooccurrence(vocabulary_of(counts), settings, counts.n_tokens, counts._digest, cells)
