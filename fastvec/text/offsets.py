"""Finding a corpus's tokens again in the text that they were made from."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache, partial
from itertools import chain, tee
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
from .tokenizer import BROKEN_WORD, Located, Tokenize, Tokenizer, joins_broken_words, located, stops_at_spaces

Address: TypeAlias = tuple[Origin, int]  # A file, and a document's number in it.
Span: TypeAlias = tuple[int, int]

# A part of a text is a stretch of ASCII that ends at a space, or else what stands between two spaces.
_ASCII = r"(?P<ascii>[\x00-\x7f]{2,65536})(?!\S)"
_PARTS = re.compile(rf"{_ASCII}|\S+")
_UNBROKEN_PARTS = re.compile(rf"{_ASCII}|(?:[^\s\xad]+|{BROKEN_WORD.pattern}|\xad)+")
_MOST_MARKS = 8  # Of the punctuation that touches a token, so many are quoted with it.
_MARKS = re.compile(rf"[^\w\s]{{0,{_MOST_MARKS}}}")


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


def _folded(text: str) -> str:
    """Each character stays one character."""
    return text.replace("İ", "i").replace("\u2019", "'").replace(LINE_END, " ").lower()


def _search(text: str, tokens: Iterable[str]) -> Iterator[Located]:
    """Each token with its start and stop, for as long as they are found in turn, whatever their case."""
    text = _folded(text)
    stop = 0
    for token in tokens:
        start = text.find(_folded(token), stop)
        if start < 0:
            return
        stop = start + len(token)
        yield token, start, stop


class Aligner:
    """Says which characters of a text each of its tokens came from."""

    def __init__(self, tokenizer: Tokenize) -> None:
        self._tokenizer = tokenizer
        self._in_piece = lru_cache(1 << 17)(self._tokenise_piece)

    def _tokenise_piece(self, piece: str) -> list[Located]:
        tokens = list(map(str, self._tokenizer(piece)))
        found = list(_search(piece, tokens))
        return found if len(found) == len(tokens) else [(token, 0, len(piece)) for token in tokens]

    def _in_part(self, part: re.Match[str]) -> Iterable[Located]:
        offset = part.start()
        if part["ascii"] and isinstance(self._tokenizer, Tokenizer):
            return located(self._tokenizer, part[0], offset)
        return [(token, offset + start, offset + stop) for token, start, stop in self._in_piece(part[0])]

    def spans(self, text: str, tokens: Iterator[str]) -> Iterator[Span]:
        """One for each token, up to the first that the text does not have. That of a phrase takes in its words."""
        found: Iterator[Located]
        if stops_at_spaces(self._tokenizer):
            parts = (_UNBROKEN_PARTS if joins_broken_words(self._tokenizer) else _PARTS).finditer(text)
            found = chain.from_iterable(map(self._in_part, parts))
        else:  # A user's function tells nothing of positions, and a stored corpus does not even keep it.
            tokens, again = tee(tokens)
            found = _search(text, (word for token in again for word in token.split(PHRASE_JOINER)))
        with suppress(StopIteration):
            for token, (spelled, start, stop) in zip(tokens, found, strict=False):
                while spelled != token:
                    if not token.startswith(spelled):
                        return
                    following, _, stop = next(found)
                    spelled += PHRASE_JOINER + following
                yield start, stop


def _leading_marks(text: str) -> str:
    marks = _MARKS.match(text)
    assert marks
    return marks[0]


def quoted(text: str, begin: int, start: int, stop: int, end: int) -> tuple[str, str, str]:
    """The text from `begin` to `end` with any punctuation that touches it, cut at `start` and `stop`."""
    before = _leading_marks(text[max(0, begin - _MOST_MARKS) : begin][::-1])
    after = _leading_marks(text[end : end + _MOST_MARKS])
    sides = text[begin - len(before) : start], text[start:stop], text[stop : end + len(after)]
    left, word, right = (side.replace(LINE_END, " ") for side in sides)
    return left, word, right


def cut_at_tokens(text: str, spans: Sequence[Span]) -> tuple[list[str], list[str], list[str]]:
    """For some consecutive tokens: what stands before each, their own spellings, and the marks that follow each.

    Joined, these are the passage that `quoted` gives. Of tokens that share a span, the first has all of its text.
    """
    starts, stops = zip(*spans, strict=True)
    leading, _, _ = quoted(text, starts[0], starts[0], stops[0], stops[0])
    gaps = [text[stop:start] for stop, start in zip(stops, (*starts[1:], stops[-1] + _MOST_MARKS), strict=True)]
    afters = ["" if gap == " " else _leading_marks(gap) for gap in gaps]
    befores = [leading, *map(str.removeprefix, gaps[:-1], afters)]
    own_starts = map(max, starts, (0, *stops))
    return befores, [text[start:stop] for start, stop in zip(own_starts, stops, strict=True)], afters
