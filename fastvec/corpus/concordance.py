"""The uses of a word, each with the tokens around it and its place in the source."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..text import offsets
from ..text.recipe import NamedOnly, Recipe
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


class _Hit(NamedTuple):
    use: Occurrence
    place: Place
    document_start: int  # A position in the corpus, as is `start`.
    start: int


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

    hits = []
    for kept, document_start, start in islice(_positions(tokens, numbers), limit):
        reach = min(window, start - document_start)
        place = places.of(kept)
        around = tokens.read(start - reach, start + len(numbers) + window)
        use = Occurrence(place.document, spelled(around[:reach]), word, spelled(around[reach + len(numbers) :]))
        use.file = place.origin.name
        use.line = place.line
        use.row = place.number if place.origin.has_rows else None
        hits.append(_Hit(use, place, document_start, start))
    if written and vocabulary.recipe:
        _add_passages(hits, len(numbers), tokens, words, vocabulary.recipe, places)
    return [hit.use for hit in hits]


def _add_passages(
    hits: list[_Hit], length: int, tokens: Tokens, words: Sequence[Word], recipe: Recipe, places: Places
) -> None:
    """Read the source again, and quote each use whose document still has the tokens that the corpus holds."""
    by_document: dict[offsets.Address, list[_Hit]] = {}
    for hit in hits:
        by_document.setdefault((hit.place.origin, hit.place.number), []).append(hit)
    aligner = offsets.Aligner(recipe)
    for (origin, number), text in offsets.read_again(by_document, recipe, places.column, places.errors):
        inside = by_document[origin, number]
        first = inside[0].document_start
        line = inside[0].place.line
        counted = 0
        # For each use, its first token of context, its own first and last tokens, and its last token of context.
        edges = [
            (k - len(use.left), k, k + length - 1, k + length - 1 + len(use.right))
            for use, k in ((hit.use, hit.start - first) for hit in inside)
        ]
        stored = (
            words[k] for block in tokens.blocks(start=first, stop=first + edges[-1][-1] + 1) for k in block.tolist()
        )
        wanted = {k for four in edges for k in four}
        spans = {k: span for k, span in enumerate(aligner.spans(text, map(str, stored))) if k in wanted}
        for hit, (left, own_first, own_last, right) in zip(inside, edges, strict=True):
            if right in spans:
                start = spans[own_first][0]
                stop = spans[own_last][1]
                hit.use.written = offsets.quoted(text, spans[left][0], start, stop, spans[right][1])
                if line and not origin.has_rows:
                    line += offsets.line_ends(text[counted:start], origin)
                    hit.use.line = line
                    counted = start
