"""The uses of a word, each with the tokens around it and its place in the source."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text import offsets
from ..text.batches import LINE_END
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
        start += len(block)
        documents += len(ends)
        document_start = starts[-1]


def find_uses(
    tokens: Tokens, vocabulary: Vocabulary, places: Places, numbers: list[int], window: int, limit: int, written: bool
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
    aligner = offsets.Aligner(recipe.tokenizer)
    from_files = offsets.read_again(by_document, recipe, places.column, places.errors)
    from_memory = offsets.read_from_memory(by_document, source) if source else ()
    for address, text in chain(from_files, from_memory):
        numbers = by_document[address]
        place, done, *_ = excerpts[numbers[0]]
        blocks = tokens.blocks(start=done, stop=excerpts[numbers[-1]].stop)
        following = aligner.spans(text, map(str, chain.from_iterable(map(vocabulary.spell, blocks))))
        line_end = LINE_END if place.origin.has_line_marks else "\n"
        line = place.line or 0
        counted = 0
        spans: list[offsets.Span] = []
        for number in numbers:
            *_, start, stop = excerpts[number]
            overlap = spans[len(spans) - (done - start) :] if start < done else []
            spans = [*overlap, *islice(following, max(0, start - done), stop - done)]
            done = stop
            if len(spans) < stop - start:
                break
            lines = [place.line] * len(spans)
            if line and not place.origin.has_rows:
                starts = [begin for begin, _ in spans]
                line += text.count(line_end, counted, starts[0])
                counted = starts[0]
                lines = list(accumulate(map(text.count, repeat(line_end), starts, starts[1:]), initial=line))
            yield WrittenExcerpt(number, text, spans, lines)
