"""The uses of a word, each with the tokens around it and its place in the source."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text import offsets
from ..text.documents import Documents
from ..text.recipe import NamedOnly
from ..text.tokenizer import Word
from .places import Place, Places
from .tokens import END, Tokens
from .vocabulary import UnknownWordError, Vocabulary


class _SpelledTokens(NamedTuple):
    document: int
    left: list[Word]
    word: Word
    right: list[Word]


class Occurrence(_SpelledTokens):
    """One use of a word. It unpacks into `document`, `left`, `word` and `right`.

    Attributes:
        document: Its document's number in the source, from 0, with empty documents counted.
        left: The tokens before it.
        word: The token, or several with spaces between them.
        right: The tokens after it.
        file: The file that it came from, if any.
        line: Its line in that file, from 1. If the file cannot be read, the line on which its document starts.
        row: Its row in a table or list, from 0.
        written: The left side, the word and the right side as they were written, if the file can still be read.
    """

    file: str | None = None
    line: int | None = None
    row: int | None = None
    written: tuple[str, str, str] | None = None

    @property
    def text(self) -> str | None:
        """The three parts of `written` as one passage."""
        return "".join(self.written) if self.written else None


class Excerpt(NamedTuple):
    """The tokens from `start` up to `stop`, within one document. All three numbers are positions in the corpus."""

    place: Place
    document_start: int
    start: int
    stop: int


class WrittenExcerpt(NamedTuple):
    """An excerpt's number, its document's text, and each token's span and line. A table's row has one line at most."""

    number: int
    text: str
    spans: list[offsets.Span]
    lines: list[int | None]


def numbers_of(vocabulary: Vocabulary, query: Word | Sequence[Word]) -> list[int]:
    """The number of a word, or those of several words in a row, which may be typed as one string."""
    if isinstance(query, list | tuple) and query:
        return list(map(vocabulary.find, query))
    try:
        return [vocabulary.find(query)]  # type: ignore[arg-type]
    except UnknownWordError:
        if not isinstance(query, str):
            raise
        recipe = vocabulary.recipe
        several = recipe.tokens(query) if recipe and not isinstance(recipe.tokenizer, NamedOnly) else query.split()
        if len(several) < 2:
            raise
    return list(map(vocabulary.find, several))


def _positions(tokens: Tokens, numbers: list[int]) -> Iterator[tuple[int, int, int]]:
    """For each use, its document's number, where that document starts and where the use does."""
    start = documents = document_start = 0
    for block in tokens.blocks():
        ends = np.flatnonzero(block == END)
        found = np.flatnonzero(block == numbers[0])
        if len(numbers) > 1 and len(found):  # The corpus ends with END, so no match can run past it.
            longer = tokens.read(start, start + len(block) + len(numbers))
            for distance, number in enumerate(numbers):
                found = found[longer[found + distance] == number]
        starts = np.append(document_start, start + ends + 1)
        inside = ends.searchsorted(found)
        yield from zip((documents + inside).tolist(), starts[inside].tolist(), (start + found).tolist(), strict=True)
        start = start + len(block)
        documents = documents + len(ends)
        document_start = starts[-1]


def find_uses(
    tokens: Tokens,
    vocabulary: Vocabulary,
    places: Places,
    numbers: list[int],
    window: int,
    limit: int,
    written: bool,
) -> list[Occurrence]:
    words = vocabulary.words
    word = words[numbers[0]] if len(numbers) == 1 else " ".join(str(words[number]) for number in numbers)
    window = min(window, tokens.longest_document)

    def spelled(side: NDArray[np.int32]) -> list[Word]:
        return [words[k] for k in side[np.minimum.accumulate(side) != END].tolist()]

    uses = []
    excerpts = []
    for kept, document_start, start in islice(_positions(tokens, numbers), limit):
        reach = min(window, start - document_start)
        place = places.of(kept)
        around = tokens.read(start - reach, start + len(numbers) + window)
        use = Occurrence(place.document, spelled(around[:reach]), word, spelled(around[reach + len(numbers) :]))
        use.file = place.origin.name
        use.line = place.line
        use.row = place.number if place.origin.has_rows else None
        uses.append(use)
        excerpts.append(Excerpt(place, document_start, start - reach, start + len(numbers) + len(use.right)))
    for number, text, spans, lines in as_written(excerpts, tokens, vocabulary, places) if written else ():
        use = uses[number]
        first = len(use.left)
        last = first + len(numbers) - 1
        use.written = offsets.quoted(text, spans[0][0], spans[first][0], spans[last][1], spans[-1][1])
        use.line = lines[first]
    return uses


def as_written(
    excerpts: Sequence[Excerpt], tokens: Tokens, vocabulary: Vocabulary, places: Places, source: Documents | None = None
) -> Iterator[WrittenExcerpt]:
    """Read the source again, and find each excerpt whose document still has the tokens that the corpus holds.

    The excerpts must be in the corpus's order. `source` is a new reading of any documents that came from no file.
    """
    recipe = vocabulary.recipe
    if not recipe:
        return
    by_document: dict[offsets.Address, list[int]] = {}
    for number, (place, *_) in enumerate(excerpts):
        by_document.setdefault((place.origin, place.number), []).append(number)
    aligner = offsets.Aligner(recipe)
    words = vocabulary.words
    from_files = offsets.read_again(by_document, recipe, places.column, places.errors)
    from_memory = offsets.read_from_memory(by_document, source) if source else ()
    for address, text in chain(from_files, from_memory):
        inside = [excerpts[number] for number in by_document[address]]
        place, first, *_ = inside[0]
        wanted = {position for excerpt in inside for position in range(excerpt.start, excerpt.stop)}
        blocks = tokens.blocks(start=first, stop=inside[-1].stop)
        stored = (str(words[k]) for block in blocks for k in block.tolist())
        spans = {k: span for k, span in enumerate(aligner.spans(text, stored), first) if k in wanted}
        lines = _lines(text, spans, place)
        for number, excerpt in zip(by_document[address], inside, strict=True):
            if excerpt.stop - 1 in spans:
                own = range(excerpt.start, excerpt.stop)
                yield WrittenExcerpt(number, text, [spans[k] for k in own], [lines[k] for k in own])


def _lines(text: str, spans: Mapping[int, offsets.Span], place: Place) -> Mapping[int, int | None]:
    line = place.line
    if not line or place.origin.has_rows:
        return dict.fromkeys(spans, line)
    lines = {}
    counted = 0
    for position, (start, _) in spans.items():
        line += offsets.line_ends(text[counted:start], place.origin)
        lines[position] = line
        counted = start
    return lines
