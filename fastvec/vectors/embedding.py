"""A vector for each document.

Much text is tokenised and pooled by kernels, a batch on each thread. A little is done in Python and NumPy, which have
no fixed costs, so that one text is answered at once and never waits for Numba to load.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, count, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base import machine
from .._base.notices import warn
from .._base.parallel import ordered_map
from ..corpus.vocabulary import Vocabulary, is_word
from ..text.batches import Batch, holds_texts, listed, sized_up
from ..text.columns import is_missing
from ..text.documents import Documents
from ..text.encoding import MAX_THREADS, encode_text
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenize, Tokenizer, Word, resolve, stops_at_spaces
from .neighbours import has_vector
from .space import Space

Matrix: TypeAlias = NDArray[np.float32]

_LITTLE = 1 << 16  # Characters, or tokens that are given as such. Python takes some 20 ms for that many.
_AS_TYPED = Recipe(Tokenizer(lowercase=False), cells="markup")  # For vectors whose corpus is unknown.


def read(vocabulary: Vocabulary, source: Any, **reading: Any) -> Iterator[Batch]:
    """The documents as texts or as tokens, read as the vocabulary's own corpus was."""
    if isinstance(source, np.ndarray) and source.shape[1:] == (1,) and not vocabulary.has_integers:
        # A column of texts, as table[["text"]].values is. A cell that is a known word stays that token.
        source = [[cell] if is_word(cell) and cell in vocabulary.rows else cell for cell in source[:, 0]]
    return Documents(vocabulary.recipe or _AS_TYPED, known=vocabulary.rows, a_row_each=True, **reading).rows(source)


def _recipe(vocabulary: Vocabulary, tokenizer: str | Tokenize | None) -> Recipe:
    recipe = vocabulary.recipe or _AS_TYPED
    return recipe if tokenizer is None else replace(recipe, tokenizer=resolve(tokenizer))


def _known_case(vocabulary: Vocabulary, words: list[Any]) -> list[Word]:
    rows = vocabulary.rows
    return [word if word in rows else word.lower() for word in words]


def _tokens(vocabulary: Vocabulary, recipe: Recipe, documents: Any) -> list[list[Word]]:
    tokens = list(map(recipe.tokens, listed(documents)))
    if recipe is _AS_TYPED and holds_texts(documents):
        return [_known_case(vocabulary, words) for words in tokens]
    return tokens


def tokenized(vocabulary: Vocabulary, source: Any, **reading: Any) -> Iterator[list[Word]]:
    recipe = _recipe(vocabulary, reading.get("tokenizer"))
    for batch in read(vocabulary, source, **reading):
        yield from _tokens(vocabulary, recipe, batch.documents)


def _numbered(tokens: Iterable[Word]) -> tuple[list[Word], NDArray[np.int32]]:
    """The distinct words, and each token's place among them."""
    places: dict[Word, int] = defaultdict(count().__next__)
    ids = np.fromiter(map(places.__getitem__, tokens), np.int32)
    return list(places), ids


def _check_kind(vocabulary: Vocabulary, documents: list[list[Word]]) -> None:
    has_integers = vocabulary.has_integers
    for tokens in documents:
        if tokens and type(tokens[0]) is (int if has_integers else str):
            continue
        if not any(isinstance(token, str) != has_integers and not is_missing(token) for token in tokens):
            for token in (token for token in tokens if not is_missing(token)):
                raise TypeError(
                    f"a document has tokens like {token!r} where the keys are like {vocabulary.first_words[0]!r}; "
                    f"give each document as a list of {'integers' if has_integers else 'strings'}"
                )


class _Pooling(NamedTuple):
    """Both ways give an array for each of `names`, with a row for each document."""

    space: Space
    recipe: Recipe
    names: Sequence[str]
    distinct: bool

    def _checked_tokens(self, documents: Any) -> list[list[Word]]:
        tokens = _tokens(self.space.vocabulary, self.recipe, documents)
        _check_kind(self.space.vocabulary, tokens)
        return tokens

    def by_numpy(self, batch: Batch) -> list[Matrix]:
        documents = self._checked_tokens(batch.documents)
        if self.distinct:
            documents = [list(dict.fromkeys(tokens)) for tokens in documents]
        table, is_found = self.space.vectors_of(list(chain.from_iterable(documents)))
        pooled = [np.zeros((len(documents), table.shape[1]), np.float32) for _ in self.names]
        for k, (start, stop) in enumerate(pairwise(accumulate(map(len, documents), initial=0))):
            if len(rows := table[start:stop].compress(is_found[start:stop], axis=0)):
                for name, out in zip(self.names, pooled, strict=True):
                    out[k] = np.add.reduce(rows, dtype=np.float64) / len(rows) if name == "mean" else rows.max(axis=0)
        return pooled

    def _encoded(self, documents: Any) -> tuple[list[Word], NDArray[np.int32], NDArray[np.int64]]:
        """The distinct words, each token's place among them, and the documents' lengths."""
        vocabulary, tokenizer = self.space.vocabulary, self.recipe.as_tokenizer()
        are_arrow_texts = not isinstance(documents, list) and holds_texts(documents) and not vocabulary.has_integers
        if not (are_arrow_texts and isinstance(tokenizer, Tokenizer) and stops_at_spaces(tokenizer)):
            tokens = self._checked_tokens(documents)
            return *_numbered(chain.from_iterable(tokens)), np.array(list(map(len, tokens)), np.int64)
        spellings, ids, lengths, _ = encode_text(documents, tokenizer)
        distinct = spellings.dictionary_encode()
        words, places = distinct.dictionary.to_numpy(zero_copy_only=False).tolist(), distinct.indices.to_numpy()
        if self.recipe is _AS_TYPED:
            words, folded = _numbered(_known_case(vocabulary, words))
            places = folded[places]
        return words, places.take(ids), lengths

    def by_kernels(self, batch: Batch) -> list[Matrix]:
        from ..kernels import pooling

        words, ids, lengths = self._encoded(batch.documents)
        table, is_found = self.space.vectors_of(words)
        pooling.drop(ids, lengths, is_found, self.distinct, np.zeros(len(words), np.int32))
        pooled = [np.zeros((len(lengths), table.shape[1]), np.float32) for _ in self.names]
        for name, out in zip(self.names, pooled, strict=True):
            if name == "mean":
                pooling.add_up(table, ids, lengths, True, np.empty(table.shape[1]), out)
            else:
                pooling.maxima(table, ids, lengths, out)
        return pooled


def pooled(
    space: Space,
    batches: Iterable[Batch],
    tokenizer: str | Tokenize | None = None,
    poolings: Sequence[str] = ("mean",),
    distinct: bool = False,
) -> Iterator[list[Matrix]]:
    """For each run of documents, the "mean" or the "max" of their tokens' vectors, or of their `distinct` words'."""
    pooling = _Pooling(space, _recipe(space.vocabulary, tokenizer), poolings, distinct)
    batches, is_much = sized_up(batches, _LITTLE)
    if not is_much:
        return map(pooling.by_numpy, batches)
    # A user's function holds the GIL, and need not be safe on threads.
    threads = min(machine.cores(), MAX_THREADS) if type(pooling.recipe.tokenizer) is Tokenizer else 1
    return ordered_map(pooling.by_kernels, batches, threads)


def stacked(blocks: Iterable[Matrix], width: int) -> Matrix:
    """Unlike `np.concatenate`, it never holds the rows twice."""
    rows = bytearray()
    for block in blocks:
        rows += block.data
    return np.frombuffer(rows, np.float32).reshape(-1, width)


def warn_of_blanks(vocabulary: Vocabulary, rows: Matrix) -> None:
    if np.count_nonzero(rows[:, 0]) < len(rows) / 2 < (blank := np.count_nonzero(~has_vector(rows))):
        warn(
            f"{blank:,} of {len(rows):,} documents have no known token, so they get zeros; a document is a text, "
            f"or a list of tokens like {vocabulary.first_words[0]!r}"
        )


def mean_vectors(space: Space, batches: Iterable[Batch], tokenizer: str | Tokenize | None = None) -> Matrix:
    return stacked((means for (means,) in pooled(space, batches, tokenizer)), space.dim)


def embed(space: Space, source: Any, **reading: Any) -> Matrix:
    means = mean_vectors(space, read(space.vocabulary, source, **reading), reading.get("tokenizer"))
    warn_of_blanks(space.vocabulary, means)
    return means
