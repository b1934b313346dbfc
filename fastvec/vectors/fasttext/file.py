"""The layout of fastText's model file: settings, a dictionary, the input matrix and the output matrix.

The input matrix has a row for each word and then one for each bucket. A classifier's matrices may be quantised.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base import machine
from ..._base.arrays import slices
from ..._base.checks import InputError
from ..._base.pages import blocks_of
from ...text import files
from ...text.encoding import MAX_TOKEN_BYTES
from ..product_quantisation import CENTROIDS, Quantised
from ..subwords import MAX_DENSE_BUCKETS, MAX_NGRAM

_MAGIC = struct.pack("<i", 793712314)
_VERSION = 12
_SETTINGS = struct.Struct("<12id")
_SHAPE = struct.Struct("<2q")
_ENTRY = re.compile(rb"([^\0]*+)\0(.{8})[\0\1]", re.DOTALL)  # A word, its count, and whether it is a label.
_MIN_ENTRY_BYTES = 10
# Losses. 4 is one-vs-all.
HIERARCHICAL = 1
NEGATIVE_SAMPLING = 2
SOFTMAX = 3
# Models. 1 is CBOW.
SKIPGRAM = 2
SUPERVISED = 3
# A pruned model lists only the buckets that are left, but in memory all have a place. So any file may claim ten times
# fastText's default, and a larger one this many for each of its bytes.
_FREE_BUCKETS = 20_000_000
_BUCKETS_PER_BYTE = 10_000
MAX_FILE_DIM = 1 << 16
WORD_BYTES = 100  # The least memory that a word takes while a file is read, as Python's objects.


class FileSettings(NamedTuple):
    """fastText's arguments, in the file's order. The defaults matter only to a tool that goes on training."""

    dim: int
    ws: int = 5
    epoch: int = 5
    minCount: int = 1
    neg: int = 5
    wordNgrams: int = 1
    loss: int = NEGATIVE_SAMPLING
    model: int = SKIPGRAM
    bucket: int = 0
    minn: int = 0
    maxn: int = 0
    lrUpdateRate: int = 100
    t: float = 1e-4

    def are_sound(self) -> bool:
        kinds = 1 <= self.loss <= 4 and 1 <= self.model <= 3
        ngrams = self.bucket >= 0 and 0 <= self.minn <= MAX_NGRAM and 0 <= self.maxn <= MAX_NGRAM
        return kinds and ngrams and self.wordNgrams <= MAX_NGRAM and 0 < self.dim <= MAX_FILE_DIM


def is_fasttext_binary(start: bytes) -> bool:
    """The oldest files have no magic number, and begin with the settings."""
    if start.startswith(_MAGIC):
        return True
    return len(start) >= _SETTINGS.size and FileSettings(*_SETTINGS.unpack_from(start)).are_sound()


class Header(NamedTuple):
    """All that comes before the matrices. The `entries` are `n_words` words and then the labels.

    If the buckets were pruned, each row of `kept` has one that is left, and its place after the words' rows.
    """

    settings: FileSettings
    entries: list[bytes]
    counts: NDArray[np.int64]
    n_words: int
    n_tokens: int
    kept: NDArray[np.int32] | None = None

    @property
    def input_rows(self) -> int:
        return self.n_words + (self.settings.bucket if self.kept is None else len(self.kept))

    @property
    def output_rows(self) -> int:
        return len(self.entries) - self.n_words if self.settings.model == SUPERVISED else self.n_words

    def with_words(self, words: NDArray[np.int64]) -> "Header":
        """With only the words that have these numbers, and all the labels."""
        numbers = np.append(words, np.arange(self.n_words, len(self.entries)))
        entries = [self.entries[number] for number in numbers.tolist()]
        return self._replace(entries=entries, counts=self.counts[numbers], n_words=len(words))

    def blocks(self) -> Iterator[bytes]:
        sizes = len(self.entries), self.n_words, len(self.entries) - self.n_words, self.n_tokens
        yield _MAGIC + struct.pack("<i", _VERSION) + _SETTINGS.pack(*self.settings)
        yield struct.pack("<3i2q", *sizes, -1 if self.kept is None else len(self.kept))
        for part in slices(len(self.entries)):
            words = pa.array(self.entries[part], pa.large_binary()).to_pylist()  # They may be in Arrow already.
            entries = enumerate(zip(words, self.counts[part].tolist(), strict=True), part.start)
            yield b"".join(word + struct.pack("<xq?", count, k >= self.n_words) for k, (word, count) in entries)
        yield b"" if self.kept is None else self.kept.astype("<i4").tobytes()


StoredMatrix: TypeAlias = Quantised | Iterable[NDArray[np.float32]]  # A dense one comes in blocks of rows.


def unpack_one(path: Path) -> Iterator[files.File]:
    """As `files.unpack`, but an archive must hold one file."""

    def select(members: list[str]) -> list[str]:
        if len(members) != 1:
            names = ", ".join(members[:10])
            raise InputError(f"{path} must hold one file, and it has {len(members)}; unzip the one you want: {names}")
        return members

    return files.unpack(path, select)


def is_classifier(path: Path) -> bool:
    """A file that cannot be read is none, so that the reader of vectors reports it."""
    with suppress(OSError, InputError, struct.error):
        for file in unpack_one(path) if path.is_file() else ():
            with file.reporting_damage():
                start = file.stream.read(100)
            settings = FileSettings(*_SETTINGS.unpack_from(start, 8 * start.startswith(_MAGIC)))
            return is_fasttext_binary(start) and settings.model == SUPERVISED
    return False


class ModelReader:
    """It reads the `header` at once, and then the input matrix and the output matrix as it is asked.

    Memory is taken only as bytes arrive, so a false header cannot claim any. A pipe or a compressed file has no `size`.
    """

    def __init__(self, name: str, blocks: Iterator[Any], size: int | None) -> None:
        self.name = name
        self.size = size
        self.position = 0
        self._blocks = blocks
        self._held = memoryview(next(blocks, b""))
        if not is_fasttext_binary(bytes(self._held[:100])):
            raise InputError(f"{name} has wrong file format: it is not a fastText model (.bin or .ftz)")
        self.has_magic = self._held[:4] == _MAGIC
        self._may_be_quantised = self.has_magic
        self.header = self._read_header()

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.name} is a damaged or truncated fastText model: {problem}; fetch or write it again")

    def _following(self, part: str) -> bytes:
        return next(self._blocks, b"") or self.refuse(f"it ends in its {part}")

    def _pieces(self, size: int, part: str) -> Iterator[memoryview]:
        self.position += size
        if size < 0 or (self.size is not None and self.position > self.size):
            self.refuse(f"it ends in its {part}")
        while size:
            self._held = self._held or memoryview(self._following(part))
            piece = self._held[:size]
            self._held = self._held[size:]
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
        if not all(np.isfinite(matrix[block]).all() for block in slices(size)):
            self.refuse("a value is NaN or infinite")
        return matrix

    def _read_header(self) -> Header:
        version = self.unpack("<4xi", "header")[0] if self.has_magic else 0
        if not 0 <= version <= _VERSION:
            self.refuse(f"its format version is {version}, and the last is {_VERSION}")
        settings = FileSettings(*self.unpack(_SETTINGS.format, "header"))
        # floret adds its mode and its number of hashes. Two integers then lie where the threshold is looked for.
        if settings.lrUpdateRate in (1, 2) and 0 < settings.t < 1e-300:
            raise InputError(f"{self.name} is a floret model, whose layout is not fastText's; load its .vec file")
        size, n_words, n_labels, n_tokens = self.unpack("<3iq", "header")
        n_kept = self.unpack("<q", "header")[0] if self.has_magic else -1
        if not settings.are_sound() or min(n_words, n_labels, n_kept + 1) < 0 or size != n_words + n_labels:
            self.refuse("its header makes no sense")
        if self.size is not None and _MIN_ENTRY_BYTES * size > self.size:
            self.refuse(f"it has {self.size:,} bytes, and its header claims {size:,} words")
        what = f"the {size:,} words of {self.name}"
        machine.require_memory(WORD_BYTES * size, what, "load its .vec file, with limit=")
        entries, counts = self.entries(size)
        kept = None
        if n_kept >= 0:
            kept = np.frombuffer(self.take(8 * n_kept, "dictionary"), "<i4").reshape(-1, 2)
            if (kept < 0).any() or (kept >= [settings.bucket, n_kept]).any():
                self.refuse("its list of buckets makes no sense")
        if settings.model == SUPERVISED and not (n_labels and counts[n_words:].min() >= 0):
            self.refuse("its labels make no sense")
        if settings.model == SUPERVISED and version < _VERSION:  # Classifiers had no n-grams then, whatever they say.
            settings = settings._replace(maxn=0)
        return Header(settings, entries, counts, n_words, n_tokens, kept)

    def _read_codes(self, rows: int, dim: int, size: int, part: str) -> Quantised:
        codes = np.frombuffer(self.take(size, part), np.uint8)
        own_dim, parts, width, last = self.unpack("<4i", part)
        if own_dim != dim or not 0 < last <= width or width * (parts - 1) + last != dim or rows * parts != size:
            self.refuse(f"the quantiser of its {part} contradicts its header")
        centroids = [self.rows(CENTROIDS, columns.stop - columns.start, part) for columns in slices(dim, width)]
        return Quantised(codes.reshape(rows, parts), np.hstack(centroids), min(width, dim))

    def begin_matrix(self, rows: int, part: str) -> Quantised | None:
        """The next matrix if it is quantised. Otherwise its numbers follow, for `rows` or `skip` to take."""
        dim = self.header.settings.dim
        # The output matrix's flag counts only if the input matrix is quantised.
        is_quantised = self.has_magic and self.take(1, part) == b"\1" and self._may_be_quantised
        self._may_be_quantised = is_quantised
        has_norms = is_quantised and self.take(1, part) == b"\1"
        shape = self.unpack(_SHAPE.format, part)
        if shape != (rows, dim):
            self.refuse(f"its {part} has the shape {shape}, which contradicts its header")
        if self.size is not None and rows * (1 if is_quantised else 4 * dim) > self.size - self.position:
            self.refuse(f"it ends in its {part}")
        if not is_quantised:
            return None
        directions = self._read_codes(rows, dim, self.unpack("<i", part)[0], part)
        return replace(directions, norms=self._read_codes(rows, 1, rows, part)) if has_norms else directions

    def matrix(self, rows: int, part: str) -> NDArray[np.float32] | Quantised:
        dim = self.header.settings.dim
        quantised = self.begin_matrix(rows, part)
        if quantised is not None:
            return quantised
        machine.require_memory(4 * rows * dim, self.name, "use a smaller model")
        return self.rows(rows, dim, part)

    def check_buckets(self, size: int) -> None:
        """Refuse buckets that a model of `size` bytes cannot back. Past the usual limit, each needs a byte."""
        buckets = self.header.settings.bucket
        if buckets > max(_FREE_BUCKETS, min(_BUCKETS_PER_BYTE * size, MAX_DENSE_BUCKETS), size):
            self.refuse(f"it has {size:,} bytes, and its header claims {buckets:,} buckets")

    def finish(self) -> None:
        if len(self._held) or any(self._blocks):
            self.refuse("it goes on after its last matrix")


def _code_blocks(matrix: Quantised) -> Iterator[bytes]:
    dim = matrix.shape[1]
    parts = matrix.codes.shape[1]
    yield matrix.codes.tobytes() + struct.pack("<4i", dim, parts, matrix.width, dim - matrix.width * (parts - 1))
    yield from (matrix.centroids[:, columns].tobytes() for columns in slices(dim, matrix.width))
    if matrix.norms is not None:
        yield from _code_blocks(matrix.norms)


def blocks(header: Header, inputs: StoredMatrix, output: StoredMatrix) -> Iterator[bytes]:
    """The file, piece by piece."""
    yield from header.blocks()
    for rows, matrix in ((header.input_rows, inputs), (header.output_rows, output)):
        if isinstance(matrix, Quantised):
            yield struct.pack("<2?2qi", True, matrix.norms is not None, *matrix.shape, matrix.codes.size)
            yield from _code_blocks(matrix)
        else:
            yield b"\0" + _SHAPE.pack(rows, header.settings.dim)
            yield from chain.from_iterable(map(blocks_of, matrix))
