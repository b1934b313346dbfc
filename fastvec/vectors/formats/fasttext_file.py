"""The layout of fastText's model file: settings, a dictionary, the input matrix and the output matrix.

The input matrix has a row for each word and then one for each bucket. A classifier's matrices may be quantised.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base import machine
from ..._base.pages import blocks_of
from ...text.encoding import MAX_TOKEN_BYTES
from ..subwords import MAX_NGRAM, row_blocks
from .words import MAX_FILE_DIM, WORD_BYTES

MAGIC, _VERSION = struct.pack("<i", 793712314), 12
_SETTINGS, SHAPE = struct.Struct("<12id"), struct.Struct("<2q")
_ENTRY = re.compile(rb"([^\0]*+)\0(.{8})[\0\1]", re.DOTALL)  # A word, its count, and whether it is a label.
_LEAST_ENTRY_BYTES = 10
HIERARCHICAL, NEGATIVE_SAMPLING, SOFTMAX = 1, 2, 3  # Losses. 4 is one-vs-all.
SKIPGRAM, SUPERVISED = 2, 3  # Models. 1 is CBOW.
CENTROIDS = 256


class Arguments(NamedTuple):
    """fastText's settings, in the file's order. The defaults matter only to a tool that goes on training."""

    dim: int
    window: int = 5
    epochs: int = 5
    min_count: int = 1
    negatives: int = 5
    word_ngrams: int = 1
    loss: int = NEGATIVE_SAMPLING
    model: int = SKIPGRAM
    buckets: int = 0
    min_ngram: int = 0
    max_ngram: int = 0
    rate_updates: int = 100
    subsample: float = 1e-4

    def are_sound(self) -> bool:
        kinds = 1 <= self.loss <= 4 and 1 <= self.model <= 3
        ngrams = self.buckets >= 0 and 0 <= self.min_ngram <= MAX_NGRAM and 0 <= self.max_ngram <= MAX_NGRAM
        return kinds and ngrams and self.word_ngrams <= MAX_NGRAM and 0 < self.dim <= MAX_FILE_DIM

    def are_florets(self) -> bool:
        """floret adds its mode and its number of hashes. Two integers then lie where the threshold is looked for."""
        return self.rate_updates in (1, 2) and 0 < self.subsample < 1e-300


def recognises(start: bytes) -> bool:
    """The oldest files have no magic number, and begin with the settings."""
    if start.startswith(MAGIC):
        return True
    return len(start) >= _SETTINGS.size and Arguments(*_SETTINGS.unpack_from(start)).are_sound()


class Input:
    """Bytes from blocks. Memory is taken only as they arrive, so a false header cannot claim any.

    `size` is unknown for a pipe or a compressed file.
    """

    def __init__(self, name: str, blocks: Iterator[Any], size: int | None) -> None:
        self.name, self.position, self.size = name, 0, size
        self._blocks, self._held = blocks, memoryview(b"")

    def refuse(self, problem: str) -> NoReturn:
        raise ValueError(f"{self.name} is a damaged or truncated fastText model: {problem}; fetch or write it again")

    def _following(self, part: str) -> bytes:
        return next(self._blocks, b"") or self.refuse(f"it ends in its {part}")

    def _pieces(self, size: int, part: str) -> Iterator[memoryview]:
        self.position += size
        if size < 0 or (self.size is not None and self.position > self.size):
            self.refuse(f"it ends in its {part}")
        while size:
            self._held = self._held or memoryview(self._following(part))
            piece, self._held = self._held[:size], self._held[size:]
            size -= len(piece)
            yield piece

    def take(self, size: int, part: str) -> bytearray:
        content = bytearray()
        for piece in self._pieces(size, part):
            content += piece
        return content

    def skip(self, size: int, part: str) -> bool:
        """Pass over some bytes, and tell whether all of them were zero."""
        are_zero = True
        for piece in self._pieces(size, part):
            are_zero = are_zero and not np.frombuffer(piece, np.uint8).any()
        return are_zero

    def unpack(self, layout: str, part: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.take(struct.calcsize(layout), part))

    def entries(self, size: int) -> tuple[list[bytes], NDArray[np.int64]]:
        words: list[bytes] = []
        counts = bytearray()
        while True:
            end = 0
            while len(words) < size and (entry := _ENTRY.match(self._held, end)):
                words.append(entry[1])
                counts += entry[2]
                end = entry.end()
            self.skip(end, "dictionary")
            if len(words) == size:
                return words, np.frombuffer(counts, "<i8")
            if len(self._held) > MAX_TOKEN_BYTES:
                self.refuse(f"entry {len(words) + 1:,} of its dictionary makes no sense")
            self._held = memoryview(bytes(self._held) + self._following("dictionary"))

    def rows(self, size: int, dim: int, part: str = "input matrix") -> NDArray[np.float32]:
        matrix = np.frombuffer(self.take(4 * size * dim, part), "<f4").reshape(size, dim)
        if not all(np.isfinite(matrix[block]).all() for block in row_blocks(size)):
            self.refuse("a value is NaN or infinite")
        return matrix

    def is_spent(self) -> bool:
        return not self._held and not next(self._blocks, b"")


class Head(NamedTuple):
    """All that comes before the matrices. The `entries` are `n_words` words and then the labels.

    If the buckets were pruned, each row of `kept` has one that is left, and its place after the words' rows.
    """

    settings: Arguments
    entries: list[bytes]
    counts: NDArray[np.int64]
    n_words: int
    n_tokens: int
    kept: NDArray[np.int32] | None = None

    @property
    def input_rows(self) -> int:
        return self.n_words + (self.settings.buckets if self.kept is None else len(self.kept))

    @property
    def output_rows(self) -> int:
        return len(self.entries) - self.n_words if self.settings.model == SUPERVISED else self.n_words

    def with_words(self, words: NDArray[np.int64]) -> "Head":
        """With only the words that have these numbers, and all the labels."""
        numbers = np.append(words, np.arange(self.n_words, len(self.entries)))
        entries = [self.entries[number] for number in numbers.tolist()]
        return self._replace(entries=entries, counts=self.counts[numbers], n_words=len(words))

    def blocks(self) -> Iterator[bytes]:
        sizes = len(self.entries), self.n_words, len(self.entries) - self.n_words, self.n_tokens
        yield MAGIC + struct.pack("<i", _VERSION) + _SETTINGS.pack(*self.settings)
        yield struct.pack("<3i2q", *sizes, -1 if self.kept is None else len(self.kept))
        for part in row_blocks(len(self.entries)):
            words = pa.array(self.entries[part], pa.large_binary()).to_pylist()  # They may be in Arrow already.
            entries = enumerate(zip(words, self.counts[part].tolist(), strict=True), part.start)
            yield b"".join(word + struct.pack("<xq?", uses, k >= self.n_words) for k, (word, uses) in entries)
        yield b"" if self.kept is None else self.kept.astype("<i4").tobytes()


def kind_in(start: bytes) -> int:
    """The `model` of the file that begins so, which `recognises` has accepted."""
    offset = 8 * start.startswith(MAGIC)
    return Arguments(*_SETTINGS.unpack_from(start.ljust(offset + _SETTINGS.size, b"\0"), offset)).model


def read_head(source: Input, has_magic: bool) -> Head:
    version = source.unpack("<4xi", "header")[0] if has_magic else 0
    if not 0 <= version <= _VERSION:
        source.refuse(f"its format version is {version}, and the last is {_VERSION}")
    settings = Arguments(*source.unpack(_SETTINGS.format, "header"))
    if settings.are_florets():
        raise ValueError(f"{source.name} is a floret model, whose layout is not fastText's; load its .vec file")
    size, n_words, n_labels, n_tokens = source.unpack("<3iq", "header")
    n_kept = source.unpack("<q", "header")[0] if has_magic else -1
    if not settings.are_sound() or min(n_words, n_labels, n_kept + 1) < 0 or size != n_words + n_labels:
        source.refuse("its header makes no sense")
    if source.size is not None and _LEAST_ENTRY_BYTES * size > source.size:
        source.refuse(f"it has {source.size:,} bytes, and its header claims {size:,} words")
    machine.require_memory(WORD_BYTES * size, f"the {size:,} words of {source.name}", "load its .vec file, with limit=")
    (entries, counts), kept = source.entries(size), None
    if n_kept >= 0:
        kept = np.frombuffer(source.take(8 * n_kept, "dictionary"), "<i4").reshape(-1, 2)
        if (kept < 0).any() or (kept >= [settings.buckets, n_kept]).any():
            source.refuse("its list of buckets makes no sense")
    if settings.model == SUPERVISED and not (n_labels and counts[n_words:].min() >= 0):
        source.refuse("its labels make no sense")
    if settings.model == SUPERVISED and version < _VERSION:  # Classifiers had no n-grams then, whatever they say.
        settings = settings._replace(max_ngram=0)
    return Head(settings, entries, counts, n_words, n_tokens, kept)


class Codes(NamedTuple):
    """Product quantisation: each `width` numbers of a row are one byte, which names one of their own 256 centroids.

    Centroid c of the columns first:stop is centroids[c, first:stop].
    """

    codes: NDArray[np.uint8]
    centroids: NDArray[np.float32]
    width: int

    def decoded(self, rows: Any) -> NDArray[np.float32]:
        columns = np.arange(self.centroids.shape[1])
        return np.asarray(self.centroids[self.codes[rows].repeat(self.width, axis=1)[:, : len(columns)], columns])

    def blocks(self) -> Iterator[bytes]:
        dim, parts = self.centroids.shape[1], self.codes.shape[1]
        yield self.codes.tobytes() + struct.pack("<4i", dim, parts, self.width, dim - self.width * (parts - 1))
        yield from (self.centroids[:, first : first + self.width].tobytes() for first in range(0, dim, self.width))


class Quantised(NamedTuple):
    """With `norms`, the `directions` are those of unit vectors."""

    directions: Codes
    norms: Codes | None

    def decoded(self, rows: Any) -> NDArray[np.float32]:
        return self.directions.decoded(rows) * (self.norms.decoded(rows) if self.norms else np.float32(1))

    def blocks(self) -> Iterator[bytes]:
        codes, centroids, _ = self.directions
        yield struct.pack("<2?2qi", True, bool(self.norms), len(codes), centroids.shape[1], codes.size)
        for part in filter(None, self):
            yield from part.blocks()


StoredMatrix: TypeAlias = NDArray[np.float32] | Quantised


def dense_blocks(rows: int, dim: int, blocks: Iterable[NDArray[np.float32]]) -> Iterator[bytes]:
    yield b"\0" + SHAPE.pack(rows, dim)
    for block in blocks:
        yield from blocks_of(block)


def _read_codes(source: Input, rows: int, dim: int, size: int, part: str) -> Codes:
    codes, (own_dim, parts, width, last) = source.take(size, part), source.unpack("<4i", part)
    if own_dim != dim or not 0 < last <= width or width * (parts - 1) + last != dim or rows * parts != size:
        source.refuse(f"the quantiser of its {part} contradicts its header")
    centroids = [source.rows(CENTROIDS, min(width, dim - first), part) for first in range(0, dim, width)]
    return Codes(np.frombuffer(codes, np.uint8).reshape(rows, parts), np.hstack(centroids), min(width, dim))


def read_shape(source: Input, rows: int, dim: int, part: str) -> None:
    if (shape := source.unpack(SHAPE.format, part)) != (rows, dim):
        source.refuse(f"its {part} has the shape {shape}, which contradicts its header")


def read_matrices(source: Input, head: Head, has_magic: bool) -> tuple[StoredMatrix, StoredMatrix]:
    """The input matrix and the output matrix."""
    matrices, dim, may_be_quantised = list[StoredMatrix](), head.settings.dim, has_magic
    for rows, part in ((head.input_rows, "input matrix"), (head.output_rows, "output matrix")):
        is_quantised = may_be_quantised = has_magic and source.take(1, part) == b"\1" and may_be_quantised
        has_norms = is_quantised and source.take(1, part) == b"\1"
        read_shape(source, rows, dim, part)
        if source.size is not None and rows * (1 if is_quantised else 4 * dim) > source.size - source.position:
            source.refuse(f"it ends in its {part}")
        machine.require_memory(4 * rows * dim, source.name, "use a smaller model")
        if is_quantised:
            directions = _read_codes(source, rows, dim, source.unpack("<i", part)[0], part)
            matrices.append(Quantised(directions, _read_codes(source, rows, 1, rows, part) if has_norms else None))
        else:
            matrices.append(source.rows(rows, dim, part))
    if not source.is_spent():
        source.refuse("it goes on after its last matrix")
    return matrices[0], matrices[1]
