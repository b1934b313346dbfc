"""Writing the formats of word2vec, GloVe and TensorBoard's projector, compressed if the file's name says so."""

import lzma
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base.destination import Destination
from ..._base.notices import tracked
from ..._base.parallel import ordered_map
from ..._base.threads import thread_count
from ...text.files import CODECS, compressed
from ..space import Space
from .words import spelled

_PRIMES = (0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5)
_P1, _P2, _P3, _P4, _P5 = _PRIMES
_MASK = 2**64 - 1
_STRIPE_BYTES = 32  # Eight bytes for each of four lanes.
_DESCRIPTOR_OFFSET, _HAS_CHECKSUM = 4, 0b100  # The byte after the frame's magic number, and its flag.

_FEWEST_VALUES, _MOST_VALUES = 1 << 12, 1 << 17  # These bound one job's size. Below the first, overhead dominates.
_POOL = pa.system_memory_pool()  # Arrow's own allocator sets aside several megabytes for each thread.
# The usual dictionary of 8 MB takes 94 MB to write with, and gains nothing on numbers.
_XZ = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 16}]


def _rotated(value: int, bits: int) -> int:
    value &= _MASK
    return (value << bits | value >> 64 - bits) & _MASK


def _round(value: int) -> int:
    return _rotated(value * _P2, 31) * _P1


class _Xxh64:
    """XXH64 with the seed 0, of bytes that come in pieces."""

    def __init__(self) -> None:
        self._lanes = np.array([(_P1 + _P2) & _MASK, _P2, 0, -_P1 & _MASK], np.uint64)
        self._rest, self._length = b"", 0

    def update(self, block: Any) -> None:
        from ...kernels.xxhash import absorb

        content = b"".join([self._rest, block])
        self._length += len(content) - len(self._rest)
        whole = len(content) - len(content) % _STRIPE_BYTES
        absorb(self._lanes, np.frombuffer(content, "<u8", whole // 8), np.array(_PRIMES, np.uint64))
        self._rest = content[whole:]

    def digest(self) -> int:
        value, lanes, rest = _P5, self._lanes.tolist(), self._rest
        if self._length >= _STRIPE_BYTES:
            value = sum(map(_rotated, lanes, (1, 7, 12, 18)))
            for lane in lanes:
                value = (value ^ _round(lane)) * _P1 + _P4
        value += self._length
        while len(rest) >= 8:
            value, rest = _rotated(value ^ _round(int.from_bytes(rest[:8], "little")), 27) * _P1 + _P4, rest[8:]
        if len(rest) >= 4:
            value, rest = _rotated(value ^ int.from_bytes(rest[:4], "little") * _P1, 23) * _P2 + _P3, rest[4:]
        for byte in rest:
            value = _rotated(value ^ byte * _P5, 11) * _P1
        for bits, prime in ((33, _P2), (29, _P3), (32, 1)):
            value &= _MASK
            value = (value ^ value >> bits) * prime
        return value


def write_zstd(path: Path, blocks: Iterable[Any]) -> None:
    """Write one Zstandard frame with its checksum (RFC 8878), which Arrow verifies but cannot write.

    The checksum is the low four bytes of the content's XXH64, and a flag in the frame's header says that it is there.
    """
    checksum = _Xxh64()
    with path.open("wb") as raw, pa.CompressedOutputStream(raw, "zstd") as stream:
        for block in blocks:
            stream.write(block)
            checksum.update(block)
    with path.open("rb+") as file:
        descriptor = file.read(_DESCRIPTOR_OFFSET + 1)[-1]
        if not descriptor & _HAS_CHECKSUM:  # A later Arrow may write its own.
            file.seek(_DESCRIPTOR_OFFSET)
            file.write(bytes([descriptor | _HAS_CHECKSUM]))
            file.seek(0, 2)
            file.write(checksum.digest().to_bytes(8, "little")[:4])


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _lines(*fields: pa.Array | pa.Scalar) -> pa.Buffer:
    lines = pc.binary_join_element_wise(*fields, _text("\n"), _text(""), memory_pool=_POOL)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _numbers(rows: NDArray[np.float32], separator: str) -> pa.Array:
    """Each row as text. Arrow prints the fewest digits that give the same float32 back."""
    cells = pc.cast(pa.array(rows.ravel()), pa.large_string(), memory_pool=_POOL)
    lists = pa.LargeListArray.from_arrays(np.arange(len(rows) + 1) * rows.shape[1], cells)
    return pc.binary_join(lists, _text(separator), memory_pool=_POOL)


def _in_parallel(function: Callable[[slice], Any], matrix: NDArray[np.float32]) -> Iterator[Any]:
    """Map over slices of rows. Formatting a value takes 15 times its size, so few rows are in hand at once."""
    in_hand = max(matrix.size // 256, _FEWEST_VALUES)
    threads = min(thread_count(), in_hand // _FEWEST_VALUES)
    step = max(1, min(in_hand // threads, _MOST_VALUES) // matrix.shape[1])
    return ordered_map(function, (slice(start, start + step) for start in range(0, len(matrix), step)), threads)


def _write(draft: Path, path: Destination, blocks: Iterable[bytes | pa.Buffer]) -> None:
    if (codec := CODECS.get(Path(path).suffix.lower())) == "zstd":
        write_zstd(draft, blocks)
        return
    with ExitStack() as stack:
        stream: Any = stack.enter_context(draft.open("wb"))
        if codec == "xz":
            stream = stack.enter_context(lzma.open(stream, "wb", filters=_XZ))
        elif codec:
            stream = stack.enter_context(compressed(stream, codec, "wb"))
        for block in blocks:
            stream.write(block)


def write_file(destination: Destination, blocks: Iterable[bytes | pa.Buffer]) -> None:
    """Write a whole file or none, compressed if its name says so."""
    with destination.draft() as draft:
        _write(draft, destination, tracked(blocks, "Saving", "bytes"))


def word2vec(space: Space, format: str) -> Iterator[bytes | pa.Buffer]:
    """The file, piece by piece. GloVe's format is word2vec's text without the header."""
    # Other tools end a word at its first space.
    words, matrix = spelled(space.vocabulary, format, r"^$|[ \n]|\t[-+.\d]"), space.matrix[:]

    def records(part: slice) -> bytes | pa.Buffer:
        if format == "word2vec-binary":
            pairs = zip(words[part].to_pylist(), matrix[part].astype("<f4"), strict=True)
            return b"".join(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in pairs)
        return _lines(words[part], _text(" "), _numbers(matrix[part], " "))

    if format == "glove" and matrix.shape[1] == 1 and words[0].as_py().isdigit() and matrix[0, 0].is_integer():
        raise ValueError("in the glove format this first row would read as a header; save as word2vec")
    return chain([b"" if format == "glove" else b"%d %d\n" % matrix.shape], _in_parallel(records, matrix))


def projector_words(path: Path) -> Path:
    """The projector keeps its words beside its vectors: "a.tsv" has "a.metadata.tsv"."""
    return path.with_suffix(".metadata.tsv")


def projector(space: Space, path: Destination) -> None:
    words, matrix = spelled(space.vocabulary, "projector", r"^\s*$|[\t\n\r]"), space.matrix[:]
    rows = _in_parallel(lambda part: _lines(_numbers(matrix[part], "\t")), matrix)
    labels = path.sibling(projector_words(Path(path)))
    with path.draft() as vectors_draft, labels.draft() as labels_draft:
        _write(vectors_draft, path, rows)
        _write(labels_draft, labels, _in_parallel(lambda part: _lines(words[part]), matrix))
