"""A tokenised corpus, stored in one memory-mapped Parquet file."""

import os
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import SetOnce
from .._base.atomic import temporary_folder
from .._base.checks import InputError, InputTypeError, PathLike, real_number, whole_number
from .._base.destination import Destination
from .._base.notices import note
from .._base.threads import long_running, thread_count
from ..settings import ReadingOptions, lists_options
from ..text.batches import REVISION
from ..text.columns import to_arrow
from ..text.documents import Documents, read
from ..text.encoding import Encoded
from ..text.names import as_key
from ..text.reading import Reading
from ..text.recipe import Recipe
from ..text.sources import hides_its_files
from ..text.tokenizer import Tokenize, Word
from . import writing
from .concordance import Occurrence, find_uses, numbers_of
from .pairs import find_phrases, join_phrases
from .places import Places
from .tokens import CORPUS_FILE, END, CorpusFile, TokenisedText, encoded, tokens_of
from .vocabulary import Vocabulary, vocabulary_of


class Corpus(SetOnce, TokenisedText):
    """Documents as word numbers. Make one with `Corpus.build`, or reopen one with `Corpus.open`.

    It keeps every word, so one corpus serves any `min_count`. Iterating gives each document's tokens.
    """

    def __init__(self, file: CorpusFile, own_tokenizer: Tokenize | None = None, is_temporary: bool = False) -> None:
        """`own_tokenizer` is the user's own tokeniser, of which the file has only the name."""
        self._file = file
        self._is_temporary = is_temporary
        self._recipe = Recipe.from_json(file.header, own_tokenizer)
        vocabulary = Vocabulary(file.words, file.counts, self._recipe)
        super().__init__(vocabulary, file.tokens(), file.header["n_tokens"], file.header["n_documents"])
        self.path: Path = file.path
        self.n_skipped: int = file.header["n_skipped"]

    @classmethod
    @long_running
    def open(cls, path: PathLike, *, threads: int | None = None) -> Self:
        """Map a stored corpus, after checking that it is whole."""
        return cls._reopen(Path(path))

    @classmethod
    @lists_options
    @long_running
    def build(
        cls,
        source: Any,
        path: PathLike | None = None,
        *,
        threads: int | None = None,
        progress: bool | None = None,
        **options: Unpack[ReadingOptions],
    ) -> Self:
        """Read `source` once, tokenise it, and store it at `path`, or in a temporary file.

        Args:
            source: A file, folder or glob; a table or column; or an iterable of strings, Paths or token lists.
            threads: By default, or with -1, every core. The corpus is the same for any number.
            progress: Whether to show a progress bar. By default, only on a terminal or in a notebook.
        """
        return cls._build(source, path, Reading.of(options, for_corpus=True))

    @classmethod
    def _build(cls, source: Any, path: PathLike | None, reading: Reading) -> Self:
        destination = None if path is None else Destination.of(path)
        protect_source(destination, source)
        documents = read(source, replace(reading, in_pieces=True), destination)
        places = Places(reading.column, reading.errors, other_paths=documents.paths)
        documents.observe(places.record)
        corpus = cls._write(destination, documents.encoded, documents.recipe, places)
        if corpus.n_skipped:
            note(f"Skipped {corpus.n_skipped:,} empty document{'s' * (corpus.n_skipped > 1)}")
        return corpus

    @classmethod
    def _write(
        cls, destination: Destination | None, batches: writing.Batches, recipe: Callable[[], Recipe], places: Places
    ) -> Self:
        if destination is None:
            return cls._temporary(
                lambda path: writing.write(Destination(path, lasts=False), batches, recipe, places),
                lambda: recipe().tokenizer,
            )
        writing.write(destination, batches, recipe, places)
        return cls(CorpusFile(destination.path), recipe().tokenizer)

    @classmethod
    def _temporary(cls, store_at: Callable[[Path], object], own_tokenizer: Callable[[], Tokenize | None]) -> Self:
        """A corpus whose file lasts as long as its tokens are in use."""
        with ExitStack() as cleanup:
            path = cleanup.enter_context(temporary_folder()) / "corpus.parquet"
            store_at(path)
            file = CorpusFile(path)
            cleanup.callback(file.close)  # This runs before the removal, which Windows refuses for a mapped file.
            corpus = cls(file, own_tokenizer(), is_temporary=True)
            weakref.finalize(corpus._tokens, cleanup.pop_all().close)
        return corpus

    @classmethod
    def _reopen(
        cls, source: PathLike | bytes, own_tokenizer: Tokenize | None = None, digest: int | None = None
    ) -> Self:
        """A pickle gives the file's content, or its path and the `digest` that it then had."""
        if isinstance(source, bytes):
            corpus = cls._temporary(lambda path: path.write_bytes(source), lambda: own_tokenizer)
        else:
            corpus = cls(CorpusFile(source), own_tokenizer)
            if digest not in (None, corpus._tokens.digest):
                raise InputError(f"{source} holds another corpus than the one that was pickled; build it again")
        corpus._file.check_counts()
        return corpus

    _from_content = _reopen  # The first release's pickles call it so.

    @property
    def counts(self) -> NDArray[np.int64]:
        assert self._vocabulary.counts is not None
        return self._vocabulary.counts

    @property
    def tokenizer(self) -> Tokenize:
        return self._recipe.tokenizer

    @property
    def phrases(self) -> list[tuple[str, str]]:
        """The pairs of tokens that `join_phrases` made into one."""
        return [(str(a), str(b)) for pairs in self._recipe.phrases for a, b in sorted(pairs)]

    def __len__(self) -> int:
        return self.n_documents

    def __iter__(self) -> Iterator[list[Word]]:
        words = np.array([*self.words, None], object)
        document: list[Word] = []
        for block in self._tokens.blocks():
            spelled = words[block].tolist()
            start = 0
            for end in np.flatnonzero(block == END).tolist():
                yield document + spelled[start:end]
                document = []
                start = end + 1
            document += spelled[start:]

    def __repr__(self) -> str:
        return f"<Corpus: {self.n_tokens:,} tokens, {self.n_documents:,} documents, {len(self._vocabulary):,} words>"

    def count(self, word: Word) -> int:
        """How often a word occurs; 0 if it never does."""
        try:
            return int(self.counts[self._vocabulary.find(word)])
        except KeyError:
            return 0

    def most_common(self, n: int = 10) -> list[tuple[Word, int]]:
        """The `n` most frequent words, with their counts."""
        n = whole_number("n", n, 0)
        return list(zip(self._vocabulary.head(n).words, self.counts[:n].tolist(), strict=True))

    @long_running
    def concordance(
        self,
        word: Word | Sequence[Word],
        window: int = 5,
        limit: int | None = None,
        *,
        written: bool = True,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> list[Occurrence]:
        """Each use of a word, or the first `limit`, with up to `window` tokens of its document on each side.

        `word` may be several words in a row, as a string or a list. With `written`, the source's files are read again
        for the text as it was written.
        """
        numbers = numbers_of(self._vocabulary, word)
        window = whole_number("window", window, 0)
        most = int(self.counts[numbers].min())
        limit = most if limit is None else min(most, whole_number("limit", limit, 0))
        return find_uses(self._tokens, self._vocabulary, self._file.places(), numbers, window, limit, written)

    @long_running
    def join_phrases(
        self,
        path: PathLike | None = None,
        *,
        min_count: int = 5,
        threshold: float = 0.5,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Self:
        """A new corpus in which collocations are single tokens, such as "los_angeles". Repeat it for longer phrases.

        A pair is joined if it occurs `min_count` times and its normalised PMI, from -1 to 1, is over `threshold`.
        Where two such pairs overlap, the one that scores higher is joined.
        """
        destination = None if path is None else Destination.of(path)
        protect_source(destination, self)
        min_count = whole_number("min_count", min_count, 0)
        threshold = real_number("threshold", threshold, -1, 1)
        if self._vocabulary.has_integers:
            raise InputTypeError("phrases are made of strings, and this corpus holds integers")
        pairs, strengths = find_phrases(self._tokens, self.counts, min_count, threshold, thread_count())
        spelled = [(str(self.words[a]), str(self.words[b])) for a, b in pairs.tolist()]
        found: dict[Any, int] = dict(zip(spelled, strengths.tolist(), strict=True))
        recipe = replace(self._recipe, phrases=(*self._recipe.phrases, found))
        batches = join_phrases(self._tokens, self._vocabulary.array, pairs, strengths, spelled)
        return self._write(destination, writing.of_encoded(batches), lambda: recipe, self._file.places())


def places_of(corpus: Corpus) -> Places:
    """Where in the source each document stood."""
    return corpus._file.places()


def _describe(corpus: Corpus) -> dict[str, Any]:
    sizes = {"tokens": corpus.n_tokens, "documents": corpus.n_documents, "empty documents skipped": corpus.n_skipped}
    return sizes | vocabulary_of(corpus).describe()


def _pickled(corpus: Corpus) -> tuple[str | bytes, Tokenize | None, int]:
    """The file's path, or the content of a temporary one, which may be gone by the time the pickle is loaded.

    A corpus serves without its tokenising function, so one that cannot be pickled, such as a lambda, is left out.
    """
    own_tokenizer = corpus._recipe.own_tokenizer
    try:
        pickle.dumps(own_tokenizer)
    except (pickle.PicklingError, AttributeError, TypeError):
        own_tokenizer = None
    return corpus._file.content() if corpus._is_temporary else str(corpus.path), own_tokenizer, tokens_of(corpus).digest


CORPORA = store.Storable(CORPUS_FILE, Corpus, lambda path, *_: Corpus.open(path), _describe, _pickled, Corpus._reopen)


def protect_source(
    destination: Destination | None, source: Any, is_ours: Callable[[Path], object] = store.kind_of
) -> None:
    """Raise if writing may destroy a file behind a corpus, or one that a source reads without naming it.

    That could be any of the user's files, so such a source replaces only those that `is_ours` recognises.
    """
    if destination is None or not destination.path.exists():
        return
    if is_built(source):
        corpus = as_corpus(source)
        cited = places_of(corpus).paths()
        destination.protect([corpus.path, *cited])
        is_hidden = not cited
    else:
        is_hidden = hides_its_files(source)
    if is_hidden and destination.path.stat().st_size and not is_ours(destination.path):
        raise InputError(
            f"{destination} is not a fastvec file, and may be an input; write under another name, or delete it"
        )


def from_batches(batches: writing.Batches, recipe: Recipe, destination: Destination | None, places: Places) -> Corpus:
    return Corpus._write(destination, batches, lambda: recipe, places)


def from_encoded(batches: Iterable[Encoded], recipe: Recipe) -> Corpus:
    """A temporary corpus of text that is already tokenised."""
    return from_batches(writing.of_encoded(batches), recipe, None, Places())


def from_documents(documents: Documents) -> Corpus:
    """A temporary corpus, which cites no places."""
    return Corpus._write(None, documents.encoded, documents.recipe, Places())


def with_ids_like(corpus: Corpus, known: Vocabulary) -> Corpus:
    """The corpus with its ids as `known` has them: as integers, as digits, or with a zero fraction."""
    own = vocabulary_of(corpus)
    assert own.recipe
    if not (known.are_ids and (own.recipe.is_grouped or own.has_integers or known.has_integers)):
        return corpus
    keys = [known.key(word) for word in corpus.words]
    keys = [key if key in known.rows else as_key(key, known.has_integers) for key in keys]
    if keys == list(corpus.words) or len(set(map(type, keys))) > 1:
        return corpus
    words = to_arrow([keys]).flatten()
    return from_encoded((encoded(words, block) for block in tokens_of(corpus).blocks()), own.recipe)


def is_built(source: Any) -> bool:
    return isinstance(source, Corpus) or (isinstance(source, str | os.PathLike) and bool(store.kind_of(source)))


def as_corpus(
    source: Any, like: Recipe | None = None, revision: int = REVISION, keeps_repeats: bool = False, /, **options: Any
) -> Corpus:
    """The corpus that `source` is or names, or else a temporary one built from it, by default as `like` was."""
    if not is_built(source):
        reading = Reading.of(options, for_corpus=True, like=like, revision=revision, keeps_repeats=keeps_repeats)
        return Corpus._build(source, None, reading)
    if options:
        raise InputError(f"{next(iter(options))}= applies to raw text, and this corpus is already built; leave it out")
    return source if isinstance(source, Corpus) else Corpus.open(source)
