"""Counting pairs of words in bounded memory, and joining those that are phrases.

The corpus is counted a piece at a time. If there are several pieces, their matrices wait on disk and are added up.
"""

import math
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from .._base.arrays import spans
from .._base.threads import ordered_map
from ..text.encoding import Encoded
from ..text.recipe import PHRASE_JOINER
from .tokens import END, GROUP_TOKENS, Tokens, encoded

CSR_BLOCK_CELLS = 1 << 20  # With more, each thread holds more memory; with fewer, Python's share of the time grows.
_SPILL_MEMORY_BYTES = 1 << 18  # A file this small stays in memory, where writing to it holds the GIL.
PIECE_TOKENS = 1 << 25  # Each takes 8 bytes. Smaller pieces share more cells, which costs time and disk.
FILES_PER_SUM = 16  # This many matrices are added into one. More would save a little time, and take more disk.
_BLOCK_TOKENS = 1 << 20


# A sparse matrix in blocks of rows, so that it need never be in memory whole


class CsrBlock(NamedTuple):
    """Consecutive rows of a sparse matrix, from row `first` on, in CSR form."""

    first: int
    indptr: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.floating[Any]]

    @property
    def stop(self) -> int:
        return self.first + len(self.indptr) - 1

    def fits(self, size: int) -> bool:
        """Whether every cell lies within a matrix of `size` rows and columns."""
        in_order = self.indptr[0] == 0 and (np.diff(self.indptr) >= 0).all()
        whole = self.indptr[-1] == len(self.columns) == len(self.values)
        return bool(in_order and whole and self.stop <= size and ((self.columns >= 0) & (self.columns < size)).all())

    def matrix(self, width: int) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.indptr), (self.stop - self.first, width))

    def rows(self) -> NDArray[np.int32]:
        """The row of each cell."""
        return np.repeat(np.arange(self.first, self.stop, dtype=np.int32), np.diff(self.indptr))


def block_spans(cells: NDArray[Any]) -> list[tuple[int, int]]:
    """The blocks for a square matrix with about so many cells in each row.

    Making a block starts by clearing a sum for every column, so a wide matrix needs larger blocks to repay that.
    """
    return spans(cells, max(CSR_BLOCK_CELLS, 2 * len(cells)))


class SpillFile:
    """A square matrix of `size` rows, set aside in nameless temporary files until it is closed."""

    def __init__(self, blocks: Iterable[CsrBlock], size: int, dtype: DTypeLike = np.float64) -> None:
        self.indptr = np.zeros(size + 1, np.int64)
        self._cells = 0
        self._dtype = dtype
        self._lock = threading.Lock()
        self._files = [tempfile.SpooledTemporaryFile(_SPILL_MEMORY_BYTES) for _ in range(2)]  # noqa: SIM115
        try:
            for block in blocks:
                self.append(block)
        except BaseException:
            self.close()
            raise

    def append(self, block: CsrBlock) -> None:
        """If it leaves out some rows, only the blocks as they were given can be read back."""
        self.indptr[block.first : block.stop + 1] = self._cells + block.indptr
        self._cells += len(block.columns)
        try:
            for file, array in zip(self._files, (block.columns, block.values), strict=True):
                file.write(array.data)
                file.flush()
        except OSError as error:
            raise OSError(f"the counts will not fit in {tempfile.gettempdir()}; set TMPDIR to a larger disk") from error

    def read(self, first: int, stop: int, columns: NDArray[np.int32], values: NDArray[Any]) -> None:
        """Copy the cells of some rows to the start of two arrays."""
        start, end = self.indptr[[first, stop]].tolist()
        with self._lock:
            for file, array in zip(self._files, (columns, values), strict=True):
                file.seek(start * array.itemsize)
                file.readinto(array[: end - start].data)

    def spans(self) -> list[tuple[int, int]]:
        return block_spans(np.diff(self.indptr))

    def block(self, first: int, stop: int) -> CsrBlock:
        indptr = self.indptr[first : stop + 1] - self.indptr[first]
        block = CsrBlock(first, indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], self._dtype))
        self.read(first, stop, block.columns, block.values)
        return block

    def __iter__(self) -> Iterator[CsrBlock]:
        return starmap(self.block, self.spans())

    def close(self) -> None:
        for file in self._files:
            file.close()


def summed(spills: Sequence[SpillFile], threads: int) -> Iterator[CsrBlock]:
    """The sum of some matrices. Each is read once, from start to end."""
    from ..kernels.cooccurrence import sum_rows

    size = len(spills[0].indptr) - 1

    def add(span: tuple[int, int]) -> CsrBlock:
        first, stop = span
        starts = np.array([spill.indptr[first : stop + 1] - spill.indptr[first] for spill in spills])
        starts[1:] += np.cumsum(starts[:-1, -1])[:, None]  # One matrix's cells follow another's.
        columns = np.empty(starts[-1, -1], np.int32)
        values = np.empty(starts[-1, -1])
        for spill, start in zip(spills, starts[:, 0], strict=True):
            spill.read(first, stop, columns[start:], values[start:])
        return CsrBlock(first, *sum_rows(starts, columns, values, size))

    return ordered_map(add, block_spans(np.diff(sum(spill.indptr for spill in spills))), threads)


# Counting


class _Piece(NamedTuple):
    """tokens[start:stop] are the words to count. The tokens around them are only their contexts."""

    tokens: NDArray[np.int32]
    start: int
    stop: int
    is_last: bool


def _pieces(tokens: Tokens, size: int, reach: int, rare_ends_window: bool) -> Iterator[_Piece]:
    """Pieces of about equal length, without the words from `size` on. Each overwrites the one before it."""
    from ..kernels.cooccurrence import keep_known

    count = math.ceil(len(tokens) / PIECE_TOKENS)
    block_size = min(_BLOCK_TOKENS, PIECE_TOKENS, len(tokens))
    blocks = tokens.blocks(block_size)
    blocks_per_piece = math.ceil(len(tokens) / (count * block_size))
    kept = np.empty(blocks_per_piece * block_size + 2 * reach + 2, np.int32)
    kept[0] = END
    start = length = 1
    for number in range(1, count + 1):
        for block in islice(blocks, blocks_per_piece):
            length += keep_known(block, size, rare_ends_window, kept[length:])
        kept[length] = END
        # The last words wait for the contexts that follow them, and take those before them along to the next piece.
        stop = length if number == count else max(start, length - reach)
        yield _Piece(kept[: length + 1], start, stop, number == count)
        dropped = max(0, stop - reach - 1)
        kept[1 : length - dropped] = kept[1 + dropped : length]
        start = stop - dropped
        length = length - dropped


def _count_piece(
    piece: _Piece, wanted: NDArray[np.bool_], weights: NDArray[np.float64], backward: float, threads: int
) -> Iterator[tuple[CsrBlock, int]]:
    """Each block comes with the number of tokens that it counted."""
    from ..kernels import cooccurrence as kernels

    size = len(wanted)
    starts, positions = kernels.index_positions(piece.tokens, piece.start, piece.stop, wanted)
    pairs = np.diff(starts) * len(weights) * (2 if backward else 1)

    def count_block(span: tuple[int, int]) -> tuple[CsrBlock, int]:
        first, stop = span
        capacity = int(np.minimum(pairs[first:stop], size).sum())
        rows = starts[first : stop + 1]
        cells = kernels.count_rows(piece.tokens, rows, positions, weights, backward, size, capacity)
        return CsrBlock(first, *cells), int(rows[-1] - rows[0])

    return ordered_map(count_block, block_spans(pairs), threads)


def count_by_piece(
    tokens: Tokens, size: int, weights: NDArray[np.float64], backward: float, threads: int
) -> Iterator[Iterator[CsrBlock]]:
    """The matrices that add up to the counts of the first `size` words, for a caller who need not have their sum.

    A context before a word weighs `backward` times as much as one after it.
    """
    for piece in _pieces(tokens, size, len(weights), False):
        yield (block for block, _ in _count_piece(piece, np.ones(size, bool), weights, backward, threads))


def count_blocks(
    tokens: Tokens,
    counts: NDArray[np.int64],
    weights: NDArray[np.float64],
    threads: int,
    *,
    successors: bool = False,
    advance: Callable[[int], object] = lambda _: None,
) -> Iterator[CsrBlock]:
    """Count the words that have `counts`, as if rarer ones were absent. A word given a count of 0 gets an empty row.

    The counts need not be those of the tokens. With `successors`, count only the words that follow, and let a rare word
    stand between two others. `advance` is told of each further number of tokens that have been counted.
    """
    size = len(counts)

    def count_piece(piece: _Piece) -> Iterator[CsrBlock]:
        for block, counted in _count_piece(piece, counts > 0, weights, float(not successors), threads):
            advance(counted)
            yield block

    pieces = _pieces(tokens, size, len(weights), successors)
    if len(tokens) <= PIECE_TOKENS:
        yield from count_piece(next(pieces))
        return
    spills: list[SpillFile] = []
    try:
        for done, piece in enumerate(pieces, 1):
            spills.append(SpillFile(count_piece(piece), size))
            # Like a carry in arithmetic: 16 pieces become one sum, 16 such sums become one, and so on.
            while done % FILES_PER_SUM == 0 and not piece.is_last:
                spills.append(SpillFile(summed(spills[-FILES_PER_SUM:], threads), size))
                for _ in range(FILES_PER_SUM):
                    spills.pop(-2).close()
                done //= FILES_PER_SUM
        yield from summed(spills, threads)
    finally:
        for spill in spills:
            spill.close()


# Phrases


def find_phrases(
    tokens: Tokens, counts: NDArray[np.int64], min_count: int, threshold: float, threads: int
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Sorted pairs of words whose normalised PMI, ln(p(a b) / (p(a) p(b))) / -ln p(a b), is over the threshold.

    Also returns each pair's strength, which is its rank by that score, from 0 for the weakest.
    """
    log_shares = np.log(counts / counts.sum())
    frequent = counts[: max(1, int(np.count_nonzero(counts >= min_count)))]
    found = []
    scores = []
    for block in count_blocks(tokens, frequent, np.ones(1), threads, successors=True):
        often = np.flatnonzero(block.values >= min_count)
        first = block.rows()[often]
        second = block.columns[often]
        log_joint = np.log(block.values[often] / counts.sum())
        pmi = log_joint - log_shares[first] - log_shares[second]
        strong = pmi > -log_joint * threshold
        scores.append(pmi[strong] / -log_joint[strong])
        found.append(np.column_stack([first[strong], second[strong]]))
    _, strengths = np.unique(np.concatenate(scores).round(9), return_inverse=True)  # Rounding errors break no ties.
    return np.concatenate(found), strengths


def join_phrases(
    tokens: Tokens,
    words: pa.Array,
    pairs: NDArray[np.int32],
    strengths: NDArray[np.int64],
    spelled: list[tuple[str, str]],
) -> Iterator[Encoded]:
    from ..kernels.cooccurrence import join_pairs

    starts = np.searchsorted(pairs[:, 0], np.arange(len(words) + 1))
    seconds = pairs[:, 1].copy()
    with_phrases = pa.concat_arrays([words, pa.array(map(PHRASE_JOINER.join, spelled), words.type)])
    waiting = np.empty(0, np.int32)
    for block in tokens.blocks(max(GROUP_TOKENS, 4 * len(words))):
        block = np.concatenate([waiting, block])
        joined, used = join_pairs(block, starts, seconds, strengths, len(words))
        waiting = block[used:]
        yield encoded(with_phrases, joined)
