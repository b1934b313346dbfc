"""The one way from a source to documents, for a corpus and for every call that answers for each document."""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .._base import machine
from .._base.checks import suggestion
from .._base.destination import Destination
from .._base.parallel import ordered_map
from ..settings import READING_OPTIONS
from . import cells, formats, token_lists
from .batches import BY_ENDING, IN_MEMORY, Batch, holds_texts, listed, merged
from .columns import to_arrow
from .encoding import MAX_THREADS, Encoded, encode, is_unspaced
from .formats import gutenberg
from .recipe import Recipe
from .sources import Reader, placed
from .tokenizer import WHITESPACE, Tokenize, Tokenizer, Word, resolve, stops_at_spaces

_SAMPLE_DOCUMENTS, _SAMPLE_TOKENS = 300, 30
_UNDECIDED = Tokenizer()


def _first_filled(texts: Any) -> list[str]:
    if isinstance(texts, list):
        return list(islice(filter(None, texts), _SAMPLE_DOCUMENTS))
    return listed(texts.take(pc.indices_nonzero(pc.binary_length(texts))[:_SAMPLE_DOCUMENTS]))


def _may_hold_markup(texts: Any) -> bool:
    """A quick look at an Arrow array, which saves taking it into Python."""
    return isinstance(texts, list) or bool(
        pc.any(pc.match_substring_regex(texts, r"<[a-zA-Z/!]|&#?\w+;|GUTENBERG|SMALL PRINT")).as_py()
    )


def check_reading(options: Mapping[str, Any]) -> None:
    for name in options.keys() - READING_OPTIONS:
        raise TypeError(f"there is no option {name!r} for reading documents{suggestion(name, READING_OPTIONS)}")


class Documents:
    """One reading of a source. What the options leave open is chosen from the first text that shows it, and then kept.

    `like` is the recipe of an earlier corpus, whose choices hold here too unless an option says otherwise. `known` has
    its words.
    """

    def __init__(
        self,
        like: Recipe | None = None,
        tokenizer: str | Tokenize | None = None,
        *,
        known: Container[Word] = (),
        a_row_each: bool = False,
        destination: Destination | None = None,
        **options: Any,
    ) -> None:
        check_reading(options)
        if options.get("group_by") is not None:
            if tokenizer not in (None, "words", "whitespace"):
                raise ValueError("with group_by= each cell is one token, so tokenizer= does not apply; leave it out")
            like = None
        if tokenizer is None and like:
            self._recipe = like
        else:
            self._recipe = Recipe(_UNDECIDED if tokenizer is None else resolve(tokenizer))
        self._is_given = like is not None or tokenizer not in (None, "words")
        self._is_inherited = self._recipe is like
        stops = stops_at_spaces(self._recipe.tokenizer)
        self.reader = Reader(**options, a_row_each=a_row_each, destination=destination)
        self.reader.in_pieces = stops and not self._recipe.phrases and not a_row_each

        named = self.reader.source_format
        if named == BY_ENDING and type(tokenizer := self._recipe.tokenizer) is Tokenizer:
            self._recipe = replace(self._recipe, tokenizer=replace(tokenizer, revision=min(tokenizer.revision, 2)))
        # How a string in a table or a list is read, once that is known; see `cells.read_cells`.
        self._cells: str | None = "text" if named == BY_ENDING else named if named in formats.OF_CELLS else None
        self._usual_cells = "text" if self._recipe.tokenizer == WHITESPACE else "markup"
        if self._is_inherited and self._cells is None:
            self._cells = self._recipe.cells
            self.reader.line_formats = [self._cells if self._cells in formats.OF_CELLS else "baskets"]
        else:  # A function of the user's may be there to parse the lists.
            self.reader.line_formats = [self._usual_cells, *(["lists"] if stops else [])]
        self._known, self._has_text = known, False
        self._pad: Any = None
        # Ready tokens are taken on trust where the user said what they are, or the vectors were trained on such.
        is_trusted = named in (BY_ENDING, "text", "lists", "baskets") or self.reader.group_by is not None
        if a_row_each and not (like and like.cells == "markup"):
            is_trusted = True
        self._sample: list[Any] | None = None if is_trusted else []

    def recipe(self) -> Recipe:
        """How later text is to be read, to be treated as this source was."""
        recipe, cells = self._recipe, self._cells or (self._usual_cells if self._has_text else "lists")
        if not (self._has_text or self._is_given):  # Ready-made tokens stood as they were, and so should later text.
            recipe = Recipe(WHITESPACE)
        elif type(recipe.tokenizer) is Tokenizer:  # A copy is no longer undecided.
            recipe = replace(recipe, tokenizer=replace(recipe.tokenizer))
        choices = tuple(dict.fromkeys([*recipe.choices, *self.reader.choices]))
        named = self.reader.source_format
        is_grouped = (
            self._recipe.is_grouped or named == "baskets" or (self.reader.group_by is not None and named != BY_ENDING)
        )
        return replace(recipe, cells=cells, choices=choices, is_grouped=is_grouped)

    def rows(self, source: Any) -> Iterator[Batch]:
        """Batches with every document, empty ones too, for a call that answers for each."""
        if isinstance(source, str | bytes):
            raise TypeError("documents must be a list of texts or of token lists; put a single text in one")
        return self.read(self.reader.batches(source))

    def arrays(self, source: Any) -> Iterator[Batch]:
        """Batches in Arrow's arrays, for a corpus."""
        for batch in self.read(self.reader.batches(source)):
            documents = to_arrow(batch.documents) if isinstance(batch.documents, list) else batch.documents
            if documents.type == pa.large_string():
                self._has_text = self._has_text or bool(pc.any(pc.not_equal(documents, "")).as_py())
            elif self.reader.source_format not in ("text", BY_ENDING) and self.reader.group_by is None:
                documents = self._without_padding(documents)
            yield batch._replace(documents=documents)

    def encoded(self, arrays: Iterable[Batch]) -> Iterator[Encoded]:
        """The tokens of the batches that `arrays` gives, as numbers."""
        jobs = ((batch, self._choose_tokenizer(batch)) for batch in merged(arrays))
        # A user's function holds the GIL, and need not be safe on threads.
        threads = min(machine.cores(), MAX_THREADS) if stops_at_spaces(self.recipe().as_tokenizer()) else 1
        return ordered_map(lambda job: encode(*job), jobs, threads)

    def _choose_tokenizer(self, batch: Batch) -> Tokenize:
        """The tokeniser for a batch. The first that has much Chinese or Thai shows whether its words are spaced."""
        tokenizer = self._recipe.tokenizer
        if type(tokenizer) is Tokenizer and tokenizer.is_undecided and batch.documents.type == pa.large_string():
            if (characters := is_unspaced(batch.documents)) is not None:
                self._recipe = replace(self._recipe, tokenizer=replace(tokenizer, characters=characters))
            if characters:
                self.reader.choose("single characters, since no spaces part its words", "the text", "tokenizer='words'")
        return self._recipe.as_tokenizer()

    def read(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches, with their cells read as what they stand for."""
        for whole in batches:
            if whole.origin is IN_MEMORY and self.reader.source_format not in (None, BY_ENDING, *formats.OF_CELLS):
                raise ValueError(
                    f"source_format={self.reader.source_format!r} is a format of files; for documents in memory, leave "
                    f"it out or pass one of {', '.join(map(repr, formats.OF_CELLS))}"
                )
            has_cells = whole.origin.has_rows and holds_texts(whole.documents)
            for batch in self._read_cells(whole) if has_cells else [whole]:
                if self._sample is not None and not holds_texts(batch.documents):
                    self._add_to_sample(batch.documents[:_SAMPLE_DOCUMENTS])
                yield batch
        if self._sample:
            token_lists.refuse_sentences(self._sample, self._known)

    def _add_to_sample(self, lists: Any) -> None:
        assert self._sample is not None
        lists = lists if isinstance(lists, list) else pc.list_slice(lists, 0, _SAMPLE_TOKENS).to_pylist()
        self._sample += [tokens[:_SAMPLE_TOKENS] for tokens in lists if tokens]
        if len(self._sample) >= _SAMPLE_DOCUMENTS:
            token_lists.refuse_sentences(self._sample, self._known)
            self._sample = None

    def _read_cells(self, batch: Batch) -> Iterable[Batch]:
        documents, subject = batch.documents, batch.origin.name or "the documents"
        if self._cells in (None, "baskets"):
            if not (sample := _first_filled(documents)):
                return [batch]
            if self._cells:
                self._cells = cells.basket_separator(listed(documents))
            elif "lists" in self.reader.line_formats and cells.are_lists(sample):
                self._cells = "lists"
                if batch.origin.format != "lists":
                    self.reader.choose("a written list a cell", subject)
            else:
                self._cells = self._usual_cells
        reading = "lists" if batch.origin.format == "lists" else str(self._cells)
        if reading == "text" or (reading == "markup" and not _may_hold_markup(documents)):
            return [batch]
        texts = listed(documents)
        found = cells.read_cells(texts, reading, not self._is_inherited, self.reader.source_format == "lists")
        if reading != "markup":
            for items in found:
                if isinstance(items, list) and None in items:
                    items[:] = [item for item in items if item is not None]
                    self.reader.choose("lists without their missing items", subject)
            return placed(self.reader.items(found), batch.lines, batch.origin)
        if found != texts and not self._is_inherited and self.reader.source_format != "markup":
            self.reader.choose(formats.FORMATS["markup"].what, subject)
        for k, text in enumerate(() if self.reader.source_format else found):
            if "*" in text and gutenberg.is_book(text):
                found[k] = "".join(gutenberg.book(subject, iter([text])))
                self.reader.choose(gutenberg.CHOICE, subject)
        return [batch._replace(documents=found)]

    def _without_padding(self, lists: pa.Array) -> pa.Array:
        if self._pad is None and (pad := token_lists.find_padding(lists)) is not None:
            self._pad = pad
            self.reader.choose(f"lists that are padded with {pad!r}, which is dropped", "the documents")
        return lists if self._pad is None else token_lists.without_padding(lists, self._pad)
