"""The one way from a source to documents, for a corpus and for every call that answers for each document.

The calling thread reads the bytes and makes every guess, in the source's order. The other threads do the rest: they
cut blocks into documents, read cells as what they stand for, and tokenise.
"""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from .._base.checks import InputError, InputTypeError
from .._base.destination import Destination
from .._base.notices import progress_is_asked_for, tracked
from . import cells, files, formats, guessing
from .batches import IN_MEMORY, Batch, Kept, holds_texts, listed, merged
from .columns import to_arrow
from .encoding import Encoded, encode
from .formats import gutenberg
from .groups import WITHOUT_REPEATS, without_repeats
from .guessing import SAMPLE_DOCUMENTS, SAMPLE_TOKENS
from .reading import Reading
from .recipe import Recipe
from .sources import Reader
from .tokenizer import WHITESPACE, Tokenizer, is_undecided, stops_at_spaces

Result = TypeVar("Result")

MARK = "__label__"  # fastText's, before each label in a text.
LITTLE = 1 << 13  # Characters, or tokens that are given as such. For fewer, Python tokenises faster than the kernels.
_MARKED = re.compile(rf"{MARK}(?<!\S{MARK})(\S+)")
_OF_TEXT = ("markup", "references")


def _tracked(batches: Iterable[Batch]) -> Iterator[Batch]:
    return tracked(batches, "Reading", "bytes", size=lambda batch: batch.size)


def _first_filled(texts: Any) -> list[str]:
    if isinstance(texts, list):
        return list(islice(filter(None, texts), SAMPLE_DOCUMENTS))
    return listed(texts.take(pc.indices_nonzero(pc.binary_length(texts))[:SAMPLE_DOCUMENTS]))


def _texts_in_arrow(batch: Batch) -> Batch:
    """Texts with half of a character in them stay in Python, since Arrow has no room for those."""
    if isinstance(batch.documents, list) and holds_texts(batch.documents):
        with suppress(ValueError):
            return batch._replace(documents=to_arrow(batch.documents))
    return batch


def _with_marks_as_column(batch: Batch) -> Batch:
    parts = [_MARKED.split(line) for line in listed(batch.documents) if line and not line.isspace()]
    labels = [line[1] if len(line) == 3 else line[1::2] or None for line in parts]
    texts = pa.array(["".join(line[::2]) for line in parts], pa.large_string())
    return Batch(texts, lines=[0], origin=batch.origin, columns=(labels,))


def _without_marks(batch: Batch) -> Batch:
    """They would give the answer away."""
    texts = cells.rewritten(batch.documents, "_", MARK, lambda text: _MARKED.sub("", text) if MARK in text else text)
    return batch if texts is batch.documents else batch._replace(documents=texts)


class Documents:
    """One reading of a source. What the options leave open is chosen from the first text that shows it."""

    def __init__(self, source: Any, reading: Reading, destination: Destination | None) -> None:
        self._source = source
        self._reading = reading
        self._recipe = reading.recipe()
        self._observers: list[Callable[[Batch], object]] = []
        self._has_text = False
        self._has_tags = False
        self._pad: Any = None
        self._document_type = reading.document_type or self._recipe.document_type
        is_set = self._document_type == "baskets" and not (reading.keeps_repeats or reading.for_classifier)
        self._drops_repeats = is_set and reading.revision > 2

        # How a string in a table or a list is read, once that is known; see `Recipe.cells`.
        named = reading.source_format
        self._cells = "text" if not reading.detects else named if named in formats.OF_CELLS else None
        self._usual_cells = "references" if reading.for_classifier else "markup"
        if self._recipe.tokenizer == WHITESPACE:
            self._usual_cells = "text"
        stops = stops_at_spaces(self._recipe.tokenizer)
        self._may_be_lists = stops  # A function of the user's may be there to parse them.
        line_formats = [self._usual_cells, *(["lists"] if stops else [])]
        if reading.is_inherited and self._cells is None:
            self._cells = self._recipe.cells
            line_formats = [self._cells if self._cells in formats.OF_CELLS else "baskets"]
        in_pieces = reading.in_pieces and (not reading.for_corpus or (stops and not self._recipe.phrases))
        self._reader = Reader(reading, () if reading.for_classifier else line_formats, in_pieces, destination)

        # Ready tokens are taken on trust where the user said what they are, or the vectors were trained on such.
        is_trusted = not reading.detects or named == "text" or bool(reading.group_by)
        expects_text = reading.for_corpus or (reading.like is not None and reading.like.cells in _OF_TEXT)
        self._sample: list[Any] | None = [] if expects_text and not is_trusted else None

    @property
    def paths(self) -> list[str]:
        """Of the files that have been read."""
        return self._reader.paths

    def observe(self, observer: Callable[[Batch], object]) -> None:
        """Have each batch shown to `observer`, in order and on the calling thread, with its place and other columns."""
        self._observers.append(observer)

    def recipe(self) -> Recipe:
        """How later text is to be read, to be treated as this source was."""
        reading = self._reading
        recipe = self._recipe
        if not (self._has_text or reading.like or reading.tokenizer not in (None, "words")):
            recipe = Recipe(WHITESPACE)  # Ready-made tokens stood as they were, and so should later text.
        elif type(recipe.tokenizer) is Tokenizer:  # A copy is no longer undecided.
            recipe = replace(recipe, tokenizer=replace(recipe.tokenizer))
        kind = self._cells or (self._usual_cells if self._has_text else "lists")
        if kind == "references" and not (self._has_tags or reading.is_inherited):
            kind = "markup"  # Tags that training never met tell nothing.
        choices = tuple(dict.fromkeys([*recipe.choices, *sorted(self._reader.choices)]))  # Threads change their order.
        return replace(recipe, cells=kind, choices=choices, document_type=self._document_type, split=reading.split)

    def kept(self) -> Kept:
        """The source in a form that can be read again."""
        with closing(self._reader):
            return Kept(list(self._reader.batches(self._source)), tuple(self._reader.choices))

    def __iter__(self) -> Generator[Batch, None, None]:
        with closing(self._reader):
            yield from self._batches()

    def map(self, function: Callable[[Batch, Recipe], Result], little: int = LITTLE) -> Generator[Result, None, None]:
        """What `function` makes of each run of documents, on all threads, in order.

        A source of up to `little` characters or tokens comes in Python's lists, and a larger one ready for kernels.
        """
        rest = self._batches()
        try:
            first = []
            size = 0
            for batch in rest:
                first.append(batch)
                size += batch.size
                if size > little:
                    break
            if size <= little:
                batches = merged(first) if len(first) > 1 else first
                for batch in _tracked(batches) if progress_is_asked_for() else batches:
                    recipe = self._recipe_for(batch)
                    yield function(Batch(listed(batch.documents), batch.unfinished), recipe)
                return
            batches = _tracked(merged(map(_texts_in_arrow, chain(first, rest))))
            jobs = ((batch, self._recipe_for(batch)) for batch in batches)
            # A user's function holds the GIL, and need not be safe on threads.
            is_own = type(self._recipe.tokenizer) is Tokenizer
            yield from self._reader.pool.imap(lambda job: function(*job), jobs, is_quick=lambda _: not is_own)
        finally:
            rest.close()
            self._reader.close()

    def encoded(
        self, then: Callable[[Encoded], Any] = lambda encoded: encoded, little: int = LITTLE
    ) -> Generator[Any, None, None]:
        """The tokens as numbers, or what `then` makes of each run of them on the thread that numbered it."""
        return self.map(lambda batch, recipe: then(encode(batch, recipe.as_tokenizer())), little)

    def _recipe_for(self, batch: Batch) -> Recipe:
        """The first batch that has much Chinese or Thai shows whether its words are spaced."""
        tokenizer = self._recipe.tokenizer
        if self._reading.for_corpus and isinstance(tokenizer, Tokenizer) and is_undecided(tokenizer):
            characters = guessing.is_unspaced(batch.documents) if holds_texts(batch.documents) else None
            if characters is not None:
                self._recipe = replace(self._recipe, tokenizer=replace(tokenizer, characters=characters))
            if characters:
                choice = "single characters, since no spaces part its words"
                self._reader.choices.add(choice, "the text", "tokenizer='words'")
        return self._recipe

    def _batches(self) -> Generator[Batch, None, None]:
        jobs = map(self._with_kind_of_cells, self._unmarked(self._reader.batches(self._source)))
        for batch in chain.from_iterable(self._reader.pool.imap(self._read_cells, jobs, 1, self._is_quick)):
            if self._sample is not None and not holds_texts(batch.documents):
                self._add_to_sample(self._sample, batch.documents[:SAMPLE_DOCUMENTS])
            ready = self._for_corpus(batch) if self._reading.for_corpus else batch
            for observer in self._observers:
                observer(ready)
            yield ready
        self._check_sample()

    def _choose(self, choice: str, batch: Batch) -> None:
        self._reader.choices.add(choice, batch.origin.name or "the documents")

    def _unmarked(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        reading = self._reading
        for batch in batches:
            has_several = isinstance(batch.documents, list) and len(batch.documents) > 1
            ready = _texts_in_arrow(batch) if has_several and batch.size >= files.SMALL_BYTES else batch
            if reading.for_classifier and holds_texts(ready.documents):
                ready = _with_marks_as_column(batch) if reading.has_marked_labels else _without_marks(ready)
            if len(ready.documents):
                yield ready

    def _with_kind_of_cells(self, batch: Batch) -> tuple[Batch, str]:
        named = self._reading.source_format
        if batch.origin is IN_MEMORY and named not in (None, *formats.OF_CELLS):
            raise InputError(
                f"source_format={named!r} is a format of files; for documents in memory, leave it out or pass one of "
                f"{', '.join(map(repr, formats.OF_CELLS))}"
            )
        if not ((batch.origin.has_rows or self._reading.for_classifier) and holds_texts(batch.documents)):
            return batch, "text"
        if self._cells in (None, *formats.OF_ITEMS):
            sample = _first_filled(batch.documents)
            if not sample:
                return batch, "text"
            if self._cells:
                self._cells = guessing.basket_separator(listed(batch.documents))
            elif self._may_be_lists and guessing.are_lists(sample):
                self._cells = "lists"
                if batch.origin.format != "lists":
                    self._choose("a written list a cell", batch)
            else:
                self._cells = self._usual_cells
        return batch, "lists" if batch.origin.format == "lists" else str(self._cells)

    @staticmethod
    def _is_quick(job: tuple[Batch, str]) -> bool:
        """Only markup is sought without the GIL."""
        batch, kind = job
        return kind not in _OF_TEXT or isinstance(batch.documents, list) or batch.size < files.SMALL_BYTES

    def _read_cells(self, job: tuple[Batch, str]) -> Iterable[Batch]:
        batch, kind = job
        reading = self._reading
        if kind == "text":
            return [batch]
        if kind in _OF_TEXT:
            return [self._read_texts(batch, keeps_tags=kind == "references")]
        texts = listed(batch.documents)
        if kind != "lists":
            return [batch._replace(documents=cells.as_baskets(texts, kind, reading.revision))]
        found = cells.as_lists(texts, not reading.is_inherited, reading.source_format == "lists")
        for items in found:
            if isinstance(items, list) and None in items:
                items[:] = [item for item in items if item is not None]
                self._choose("lists without their missing items", batch)
        return batch.shared_by(list(run) for _, run in groupby(found, type))

    def _read_texts(self, batch: Batch, keeps_tags: bool) -> Batch:
        reading = self._reading

        def without_notices(text: str) -> str:
            is_book = "*" in text and guessing.is_book(text)
            return "".join(gutenberg.book(batch.origin.name or "the documents", iter([text]))) if is_book else text

        plain = cells.without_markup_in(batch.documents, keeps_tags)
        if plain is not batch.documents and not reading.is_inherited and reading.source_format != "markup":
            self._choose("text without its &amp; and <br />" if keeps_tags else formats.FORMATS["markup"].what, batch)
        seeks_tags = keeps_tags and reading.for_corpus and not self._has_tags
        if seeks_tags and cells.without_markup_in(plain, False) is not plain:
            self._has_tags = True
        texts = plain if reading.source_format else cells.rewritten(plain, "*", "GUTENBERG|Gutenberg", without_notices)
        if texts is not plain:
            self._choose(gutenberg.CHOICE, batch)
        return batch if texts is batch.documents else batch._replace(documents=texts, written=batch.documents)

    def _add_to_sample(self, sample: list[Any], lists: Any) -> None:
        lists = lists if isinstance(lists, list) else pc.list_slice(lists, 0, SAMPLE_DOCUMENTS + 1).to_pylist()
        sample += [tokens[: SAMPLE_DOCUMENTS + 1] for tokens in lists if tokens]
        if len(sample) >= SAMPLE_DOCUMENTS:
            self._check_sample()

    def _check_sample(self) -> None:
        reading = self._reading
        sample = self._sample
        self._sample = None
        if sample and reading.for_corpus and reading.revision > 2 and guessing.is_matrix(sample):
            guessing.refuse_matrix()
        if sample and reading.source_format not in ("lists", *formats.OF_ITEMS):
            guessing.refuse_sentences([tokens[:SAMPLE_TOKENS] for tokens in sample], reading.known)

    def _for_corpus(self, batch: Batch) -> Batch:
        """In Arrow's arrays, without padding, and with an item once in a basket."""
        reading = self._reading
        documents = batch.documents
        if isinstance(documents, list):
            if self._sample and not holds_texts(documents) and guessing.is_matrix(self._sample):
                self._check_sample()  # Arrow would only say that floats are no tokens.
            documents = to_arrow(documents)
        if holds_texts(documents):
            self._has_text = self._has_text or bool(pc.any(pc.not_equal(documents, "")).as_py())
        elif reading.detects and reading.source_format != "text" and not reading.group_by:
            if self._pad is None:
                self._pad = guessing.find_padding(documents, reading.revision)
            if self._pad is not None:
                self._reader.choices.add(f"lists that are padded with {self._pad!r}, which is dropped", "the documents")
                documents = guessing.without_padding(documents, self._pad)
        if self._drops_repeats and not holds_texts(documents):
            distinct = without_repeats(documents)
            if distinct is not documents:
                remedy = "order_by=" if reading.group_by else "source_format='sequences'"
                self._reader.choices.add(WITHOUT_REPEATS, "the documents", remedy)
            documents = distinct
        return batch if documents is batch.documents else batch._replace(documents=documents)


def read(source: Any, reading: Reading, destination: Destination | None = None) -> Documents:
    """Nothing is read until the documents are asked for. No file that is read may be the `destination`."""
    if isinstance(source, str | bytes) and reading.keeps_empty and not (reading.for_corpus or reading.for_classifier):
        raise InputTypeError("documents must be a list of texts or of token lists; put a single text in one")
    return Documents(source, reading, destination)
