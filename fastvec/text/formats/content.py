"""A file as the readers of formats take it."""

from collections.abc import Iterator
from itertools import chain

from ..._base.locks import cached_property
from ..files import File

_HEAD_CHARACTERS = 1 << 20
_TOP_CHARACTERS = 1 << 13


class Content:
    """Text whose start can be looked at before it is read. Nothing is decoded until it is asked for.

    `file` has the bytes, unless the user opened the file as text.
    """

    def __init__(self, name: str, suffix: str, blocks: Iterator[str], errors: str, file: File | None = None) -> None:
        self.name, self.suffix, self.errors, self.file = name, suffix, errors, file
        self._blocks = blocks

    @cached_property
    def head(self) -> str:
        """The first million characters."""
        seen, size = [], 0
        for block in self._blocks:
            seen.append(block)
            if (size := size + len(block)) >= _HEAD_CHARACTERS:
                break
        self._blocks = chain(seen, self._blocks)
        return "".join(seen)[:_HEAD_CHARACTERS]

    @property
    def is_short(self) -> bool:
        """Whether the head is all of it."""
        return len(self.head) < _HEAD_CHARACTERS

    def top_lines(self) -> list[str]:
        """The first few hundred short lines, or at least the first line, without white space at their ends."""
        end = self.head.find("\n", _TOP_CHARACTERS)
        return [line.rstrip() for line in self.head[: end if end > 0 else None].strip().split("\n")]

    def __iter__(self) -> Iterator[str]:
        yield from self._blocks  # Lazily, so that the head may be looked at until reading begins.
