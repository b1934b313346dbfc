"""Finding a corpus's tokens again in the text that they were made from."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

from .._base.notices import tracked
from . import files
from .batches import LINE_END, Batch, Cited, Origin
from .columns import Column
from .documents import Documents, read
from .reading import Reading
from .recipe import PHRASE_JOINER, Recipe
from .sources import without_side_files
from .tokenizer import BROKEN_WORD, joins_broken_words, stops_at_spaces

Address: TypeAlias = tuple[Origin, int]  # A file, and a document's number in it.
Span: TypeAlias = tuple[int, int]

_PIECE = re.compile(r"\S+")
_UNBROKEN_PIECE = re.compile(rf"(?:[^\s\xad]+|{BROKEN_WORD.pattern}|\xad)+")
_MARKS = re.compile(r"[^\w\s]{0,8}")


def _picked(batches: Iterable[Batch], numbers: Collection[int], as_written: bool) -> Iterator[tuple[int, str]]:
    """The documents with these numbers, each put together from its pieces."""
    waiting = sorted(numbers, reverse=True)
    first = 0
    pieces: list[str] = []
    for batch in batches:
        documents = batch.written if as_written and batch.written is not None else batch.documents
        following = first + len(documents) - batch.unfinished
        while waiting[-1] < first + len(documents):
            piece = documents[waiting[-1] - first]
            piece = piece if isinstance(documents, list) else piece.as_py()
            pieces.append(piece if isinstance(piece, str) else "")
            if waiting[-1] == following:
                break
            yield waiting.pop(), "".join(pieces)
            if not waiting:
                return
            pieces = []
        first = following


def read_again(
    addresses: Iterable[Address], recipe: Recipe, column: tuple[Column, ...], errors: str, as_written: bool = False
) -> Iterator[tuple[Address, str]]:
    """The text of those documents whose files can still be read: as it was tokenised, or with a cell's markup."""
    wanted: dict[str, dict[int, tuple[Origin, set[int]]]] = {}
    for origin, number in addresses:
        if origin.path:
            wanted.setdefault(origin.path, {}).setdefault(origin.member, (origin, set()))[1].add(number)
    for name, members in tracked(wanted.items(), "Reading", "files", len(wanted), lambda _: 1):
        last = max(members)
        # The pieces are joined here, with their marks for line ends.
        reading = Reading(like=recipe, column=column, errors=errors, in_pieces=True, revision=members[last][0].revision)
        with suppress(OSError, ValueError, TypeError):
            select = partial(without_side_files, reading)
            # A pipe cannot be read twice.
            for member, file in enumerate(files.unpack(Path(name), select) if Path(name).is_file() else ()):
                if member in members:
                    origin, numbers = members[member]
                    with closing(iter(read(Cited(file, origin), reading))) as batches:
                        yield from (((origin, number), text) for number, text in _picked(batches, numbers, as_written))
                if member == last:
                    break


def read_from_memory(addresses: Iterable[Address], source: Documents) -> Iterator[tuple[Address, str]]:
    """The text of those documents that came from no file, given a new reading of their source."""
    origins = {number: origin for origin, number in addresses if origin.name is None}
    if origins:
        with suppress(OSError, ValueError, TypeError), closing(iter(source)) as batches:
            yield from (((origins[number], number), text) for number, text in _picked(batches, origins, False))


def _search(text: str, tokens: Iterable[str]) -> Iterator[tuple[str, int, int]]:
    """Each token with its start and stop, for as long as they are found in turn, whatever their case."""

    def folded(text: str) -> str:  # Each character stays one character.
        return text.replace("İ", "i").replace("\u2019", "'").replace(LINE_END, " ").lower()

    text = folded(text)
    stop = 0
    for token in tokens:
        start = text.find(folded(token), stop)
        if start < 0:
            return
        stop = start + len(token)
        yield token, start, stop


class Aligner:
    """Says which characters of a text each of its tokens came from."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._in_piece = lru_cache(1 << 17)(self._tokenise_piece)

    def _tokenise_piece(self, piece: str) -> list[tuple[str, int, int]]:
        tokens = list(map(str, self._recipe.tokenizer(piece)))
        found = list(_search(piece, tokens))
        return found if len(found) == len(tokens) else [(token, 0, len(piece)) for token in tokens]

    def spans(self, text: str, tokens: Iterable[str]) -> Iterator[Span]:
        """One for each token, up to the first that the text does not have."""
        tokenizer = self._recipe.tokenizer
        if not stops_at_spaces(tokenizer):
            return self._searched(text, tokens)
        joins = joins_broken_words(tokenizer) and "\xad" in text
        found = (
            (token, piece.start() + start, piece.start() + stop)
            for piece in (_UNBROKEN_PIECE if joins else _PIECE).finditer(text)
            for token, start, stop in self._in_piece(piece[0])
        )
        return _matched(found, tokens)

    def _searched(self, text: str, tokens: Iterable[str]) -> Iterator[Span]:
        """A user's function tells nothing of positions, and a stored corpus does not even keep it."""
        tokens = list(tokens)
        parts = (part for token in tokens for part in token.split(PHRASE_JOINER))
        return _matched(_search(text, parts), tokens)


def _matched(found: Iterator[tuple[str, int, int]], tokens: Iterable[str]) -> Iterator[Span]:
    """The span of each token, which takes in several of those `found` if it is a phrase."""
    with suppress(StopIteration):
        for token in tokens:
            spelled, start, stop = next(found)
            while spelled != token:
                if not token.startswith(spelled):
                    return
                following, _, stop = next(found)
                spelled += PHRASE_JOINER + following
            yield start, stop


def quoted(text: str, begin: int, start: int, stop: int, end: int) -> tuple[str, str, str]:
    """The text from `begin` to `end` with any punctuation that touches it, cut at `start` and `stop`."""
    before = _MARKS.match(text[max(0, begin - 8) : begin][::-1])
    after = _MARKS.match(text, end)
    assert before and after  # noqa: PT018
    sides = text[begin - before.end() : start], text[start:stop], text[stop : after.end()]
    left, word, right = (side.replace(LINE_END, " ") for side in sides)
    return left, word, right


def cut_at_tokens(text: str, spans: Sequence[Span]) -> Iterator[tuple[str, str, str]]:
    """For each of some consecutive tokens: what stands before it, its own spelling, and the marks that follow it.

    Joined, these are the passage that `quoted` gives. Of tokens that share a span, the first has all of its text.
    """
    start, stop = spans[0]
    done = start - len(quoted(text, start, start, stop, stop)[0])
    for (start, stop), (following, _) in pairwise([*spans, (len(text), len(text))]):
        marks = _MARKS.match(text, stop, max(stop, following))
        assert marks
        yield text[done:start], text[max(done, start) : stop], marks[0]
        done = marks.end()


def line_ends(text: str, origin: Origin) -> int:
    return text.count(LINE_END if origin.has_line_marks else "\n")
