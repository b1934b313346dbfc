"""A file as the readers of formats take it."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from .._base import arrays
from . import files
from .batches import REVISION

_HEAD_CHARACTERS = 1 << 20
_TOP_CHARACTERS = 1 << 13
_SLICE_BYTES = 1 << 18


@dataclass
class Content:
    """Text whose start can be looked at before it is read. Nothing is decoded until it is asked for.

    `file` has the bytes, unless the user opened the file as text. `revision` is that of the rules to read it by.
    """

    name: str
    suffix: str
    _blocks: Iterator[bytes]
    encoding: str
    errors: str
    revision: int = REVISION
    file: files.File | None = None

    @cached_property
    def head(self) -> str:
        """The first million characters."""
        seen: list[bytes] = []

        def slices() -> Iterator[bytes]:
            for block in self._blocks:
                seen.append(block)
                yield from (block[part] for part in arrays.slices(len(block), _SLICE_BYTES))

        parts = []
        size = 0
        for text in files.decode(self.name, slices(), self.encoding, self.errors):
            parts.append(text)
            size += len(text)
            if size >= _HEAD_CHARACTERS:
                break
        self._blocks = chain(seen, self._blocks)
        return "".join(parts)[:_HEAD_CHARACTERS]

    @property
    def is_short(self) -> bool:
        """Whether the head is all of it."""
        return len(self.head) < _HEAD_CHARACTERS

    def top_lines(self, start: int = 0) -> list[str]:
        """The first few hundred short lines, or at least the first line, without white space at their ends."""
        end = self.head.find("\n", start + _TOP_CHARACTERS)
        return [line.rstrip() for line in self.head[start : end if end > 0 else None].strip().split("\n")]

    def __iter__(self) -> Iterator[str]:
        """It starts lazily, so that the head may be looked at until reading begins."""
        yield from files.decode(self.name, self._blocks, self.encoding, self.errors)

    def utf8_blocks(self) -> Iterator[bytes]:
        """For `files.as_clean_utf8`. A file in that encoding is neither decoded nor checked here."""
        yield from self._blocks if codecs.lookup(self.encoding).name == "utf-8" else map(str.encode, self)
