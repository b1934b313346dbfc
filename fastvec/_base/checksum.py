"""A stored file's checksum, and numbers that are checked only when they are first used.

The footer's seal is a CRC of the CRCs of all other bytes' blocks. The footer also lists the CRCs of the whole blocks
before it. So the seal can be checked without reading those, and then vouches for the list, by which each block is
checked alone.
"""

import mmap
import os
import sys
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .checks import InputError
from .threads import ordered_map

SEAL = b"fastvec-crc32:"  # Eight hexadecimal digits follow it in the footer.
BLOCK_BYTES = 1 << 23
_PIECE_BYTES = 1 << 18
_CRC_POLYNOMIAL = 0xEDB88320  # As in a CRC itself, the highest bit stands for x ** 0.


def _product(a: int, b: int) -> int:
    """Of two polynomials, modulo the CRC's."""
    product = 0
    for bit in reversed(range(32)):
        product ^= b * (a >> bit & 1)
        b = b >> 1 ^ _CRC_POLYNOMIAL * (b & 1)
    return product


@lru_cache(maxsize=128)
def _power_of_x(exponent: int) -> int:
    if exponent < 32:
        return 1 << 31 - exponent
    return _product(_power_of_x(exponent // 2), _power_of_x(exponent - exponent // 2))


def joined_crc(first: int, second: int, second_bytes: int) -> int:
    """The CRC-32 of two strings in a row, from that of each: first * x ** (the second's bits) + second."""
    return _product(first, _power_of_x(8 * second_bytes)) ^ second


def release_pages(content: mmap.mmap, start: int, stop: int) -> None:
    """Take what was read out of the process's resident memory. It stays in the system's cache, and views work."""
    if sys.platform != "win32":
        first = start - start % mmap.PAGESIZE
        content.madvise(mmap.MADV_DONTNEED, first, stop - first)


def _crcs(content: mmap.mmap, spans: list[tuple[int, int]]) -> list[int]:
    def crc(span: tuple[int, int]) -> int:
        value = 0
        for start in range(*span, _PIECE_BYTES):
            with memoryview(content)[start : (stop := min(start + _PIECE_BYTES, span[1]))] as piece:
                value = zlib.crc32(piece, value)
            release_pages(content, start, stop)
        return value

    is_large = sum(stop - start for start, stop in spans) >= 2 * BLOCK_BYTES
    return list(ordered_map(crc, spans) if is_large else map(crc, spans))


def block_sums(content: mmap.mmap, blocks: Iterable[int]) -> list[int]:
    return _crcs(content, [(block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES) for block in blocks])


def seal_of(content: mmap.mmap, listed: list[int]) -> tuple[int, bytes]:
    """Where the seal's digits stand, and what they should be if the first blocks have the `listed` CRCs."""
    place = content.rfind(SEAL) + len(SEAL)
    starts = range(len(listed) * BLOCK_BYTES, place, BLOCK_BYTES)
    rest = _crcs(content, [*((start, min(start + BLOCK_BYTES, place)) for start in starts), (place + 8, len(content))])
    return place, b"%08x" % zlib.crc32(np.array(listed + rest, "<u4").tobytes())


def damage(path: object) -> InputError:
    return InputError(f"{path} is damaged or was altered: its checksum is wrong; restore it or make it again")


class CheckedBlocks:
    """The listed blocks of a file whose seal is right. Two threads may both check one, which does no harm."""

    def __init__(self, path: Path, content: mmap.mmap, listed: list[int], seal: bytes, status: os.stat_result) -> None:
        self._path = path
        self._content = content
        self._listed = listed
        self._seal = seal
        self._status = status
        self.unchecked = set(range(len(listed)))

    def check_unchanged(self) -> None:
        """Raise if the file was overwritten in place, which changes a map's numbers or kills its reader.

        A file that was removed, or replaced by another as fastvec's own writes do, stays mapped as it was.
        """
        try:
            now = self._path.stat()
        except OSError:
            return
        same_size = now.st_size == self._status.st_size
        if not os.path.samestat(now, self._status) or (same_size and now.st_mtime_ns == self._status.st_mtime_ns):
            return
        if not same_size or seal_of(self._content, [])[1] != self._seal:
            raise InputError(f"{self._path} was overwritten while it was open; open or make it again")
        self._status = now  # It was only touched.

    def check(self, starts: Any, size: int) -> None:
        """Raise unless the `size` bytes at each of `starts` are whole."""
        firsts = np.ravel(starts) // BLOCK_BYTES
        lasts = (np.ravel(starts) + size - 1) // BLOCK_BYTES
        spans = set(zip(firsts.tolist(), lasts.tolist(), strict=True))
        blocks = sorted(self.unchecked & {block for first, last in spans for block in range(first, last + 1)})
        if block_sums(self._content, blocks) != [self._listed[block] for block in blocks]:
            raise damage(self._path)
        self.unchecked = self.unchecked.difference(blocks)


class Mapped:
    """An array that lies in a file from `offset` on. Indexing gives rows once their blocks have proved whole."""

    def __init__(self, array: NDArray[Any], offset: int, blocks: CheckedBlocks) -> None:
        self._array = array
        self._offset = offset
        self._blocks = blocks
        self.shape = array.shape
        self.dtype = array.dtype
        self._is_whole = not array.size

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: Any, /) -> Any:
        self._blocks.check_unchanged()
        found = self._array[rows]
        stride = self._array.strides[0]
        row_bytes = self._array[:1].nbytes
        if self._is_whole or not self._blocks.unchecked:
            return found
        if not isinstance(rows, slice):
            self._blocks.check(self._offset + np.asarray(rows, np.int64) % len(self) * stride, row_bytes)
        elif numbers := range(len(self))[rows]:
            first, last = sorted([numbers[0], numbers[-1]])
            self._blocks.check(self._offset + first * stride, (last - first) * stride + row_bytes)
            self._is_whole = len(numbers) == len(self)
        return found

    def __matmul__(self, vector: NDArray[Any], /) -> Any:
        return self[:] @ vector

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[:], dtype) if copy else np.asarray(self[:], dtype)
