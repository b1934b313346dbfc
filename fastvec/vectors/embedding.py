"""A vector for each document.

Much text is tokenised and pooled by kernels, a batch on each thread. A little is done in Python and NumPy, which have
no fixed costs, so that one text is answered at once and never waits for Numba to load.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Matrix
from .._base.checks import InputError, InputTypeError
from .._base.linalg import has_vector
from .._base.notices import warn
from ..corpus.vocabulary import Vocabulary, is_word
from ..text.batches import Batch, holds_texts, listed
from ..text.columns import Column, is_missing
from ..text.documents import Documents, read
from ..text.encoding import encode
from ..text.names import as_key
from ..text.reading import Reading, columns_in
from ..text.recipe import Recipe
from ..text.tokenizer import Tokenizer, Word, stops_at_spaces
from .pooling import pool
from .space import Space

_LITTLE = 1 << 16  # Characters, or tokens that are given as such. Python takes some 20 ms for that many.
_AS_TYPED = Recipe(Tokenizer(lowercase=False), cells="markup")  # For vectors whose corpus is unknown.


def documents_for(vocabulary: Vocabulary, source: Any, keys: tuple[Column, ...] = (), /, **options: Any) -> Documents:
    """The documents as texts or as tokens, read as the vocabulary's own corpus was, with any columns of `keys`."""
    if isinstance(source, np.ndarray) and source.shape[1:] == (1,) and not vocabulary.has_integers:
        # A column of texts, as table[["text"]].values is. A cell that is a known word stays that token.
        source = [[cell] if is_word(cell) and cell in vocabulary.rows else cell for cell in source[:, 0]]
    like = vocabulary.recipe or _AS_TYPED
    return read(source, Reading.of(options, like=like, known=vocabulary.rows, keeps_empty=True, other_columns=keys))


def _known_case(vocabulary: Vocabulary, words: list[Any]) -> list[Word]:
    rows = vocabulary.rows
    return [word if word in rows else word.lower() for word in words]


def _tokens(vocabulary: Vocabulary, recipe: Recipe, documents: Any) -> list[list[Word]]:
    if not holds_texts(documents):
        return [recipe.tokens(_keys(vocabulary, tokens)) for tokens in listed(documents)]
    tokens = list(map(recipe.tokens, listed(documents)))
    if vocabulary.has_integers:
        return [_keys(vocabulary, words) for words in tokens]
    return [_known_case(vocabulary, words) for words in tokens] if recipe is _AS_TYPED else tokens


def _keys(vocabulary: Vocabulary, tokens: list[Any]) -> list[Word]:
    """Words need no second look, but ids may come in another type than they were trained in."""
    are_items = vocabulary.recipe is not None and vocabulary.recipe.is_grouped
    if are_items or vocabulary.are_ids or (tokens and not isinstance(tokens[0], str)):
        return list(map(vocabulary.key, tokens))
    return tokens


def tokenized(vocabulary: Vocabulary, source: Any, **options: Any) -> Iterator[list[Word]]:
    documents = documents_for(vocabulary, source, **options)
    return chain.from_iterable(documents.map(lambda batch, recipe: _tokens(vocabulary, recipe, batch.documents)))


def _numbered(tokens: Iterable[Word]) -> tuple[list[Word], NDArray[np.int32]]:
    """The distinct words, and each token's place among them."""
    places: dict[Word, int] = defaultdict(count().__next__)
    ids = np.fromiter(map(places.__getitem__, tokens), np.int32)
    return list(places), ids


def _checked_tokens(vocabulary: Vocabulary, recipe: Recipe, batch: Any) -> list[list[Word]]:
    """A document is refused if it has only integers where the keys are words, or the other way round."""
    documents = _tokens(vocabulary, recipe, batch)
    has_integers = vocabulary.has_integers
    for tokens in documents:
        if tokens and type(tokens[0]) is (int if has_integers else str):
            continue
        given = [token for token in tokens if not is_missing(token)]
        unlike = [token for token in given if not (vocabulary.are_ids and isinstance(as_key(token, True), int))]
        if unlike and all(isinstance(token, str) == has_integers for token in given):
            raise InputTypeError(
                f"a document has tokens like {unlike[0]!r} where the keys are like {vocabulary.first_words[0]!r}; "
                f"give each document as a list of {'integers' if has_integers else 'strings'}"
            )
    return documents


def _encoded(
    vocabulary: Vocabulary, recipe: Recipe, documents: Any
) -> tuple[list[Word], NDArray[np.int32], NDArray[np.int64]]:
    """The distinct words, each token's place among them, and the documents' lengths."""
    tokenizer = recipe.as_tokenizer()
    are_arrow_texts = not isinstance(documents, list) and holds_texts(documents) and not vocabulary.has_integers
    if not (are_arrow_texts and isinstance(tokenizer, Tokenizer) and stops_at_spaces(tokenizer)):
        tokens = _checked_tokens(vocabulary, recipe, documents)
        return *_numbered(chain.from_iterable(tokens)), np.array(list(map(len, tokens)), np.int64)
    spellings, ids, lengths, _ = encode(Batch(documents), tokenizer)
    words = spellings.to_numpy(zero_copy_only=False).tolist()
    if recipe is not _AS_TYPED:
        return words, ids, lengths
    words, places = _numbered(_known_case(vocabulary, words))
    return words, places.take(ids), lengths


def row_numbers(vocabulary: Vocabulary, source: Any, unknown: int | None, **options: Any) -> list[list[int]]:
    """Each document's tokens as rows. An unknown one is left out, or else is `unknown`."""

    def of_batch(batch: Batch, recipe: Recipe) -> list[list[int]]:
        words, ids, lengths = _encoded(vocabulary, recipe, batch.documents)
        rows = vocabulary.rows_of(words)[ids]
        bounds = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        if unknown is None:
            bounds = np.flatnonzero(rows >= 0).searchsorted(bounds)
        flat = (rows[rows >= 0] if unknown is None else np.where(rows >= 0, rows, unknown)).tolist()
        return [flat[start:stop] for start, stop in pairwise(bounds.tolist())]

    return list(chain.from_iterable(documents_for(vocabulary, source, **options).map(of_batch, _LITTLE)))


def pooled(
    space: Space, documents: Documents, poolings: Sequence[str] = ("mean",), distinct: bool = False
) -> Iterator[list[Matrix]]:
    """For each run of documents, the "mean" or the "max" of their tokens' vectors, or of their `distinct` words'."""

    def pool_batch(batch: Batch, recipe: Recipe) -> list[Matrix]:
        if isinstance(batch.documents, list) and sum(map(len, batch.documents)) < _LITTLE:
            bags = _checked_tokens(space.vocabulary, recipe, batch.documents)
            bags = [list(dict.fromkeys(tokens)) for tokens in bags] if distinct else bags
            table, is_found = space.vectors_of(list(chain.from_iterable(bags)))
            rows = np.where(is_found, np.arange(len(table)), -1)
            return [pool(table, rows, list(map(len, bags)), how, by_numpy=True) for how in poolings]

        from ..kernels.pooling import drop

        words, ids, lengths = _encoded(space.vocabulary, recipe, batch.documents)
        table, is_found = space.vectors_of(words)
        drop(ids, lengths, is_found, distinct, np.zeros(len(words), np.int32))
        return [pool(table, ids, lengths, how, by_numpy=False) for how in poolings]

    return documents.map(pool_batch, _LITTLE)


def stacked(blocks: Iterable[Matrix], width: int) -> Matrix:
    """Unlike `np.concatenate`, it never holds the rows twice."""
    rows = bytearray()
    for block in blocks:
        rows += block.data
    return np.frombuffer(rows, np.float32).reshape(-1, width)


def warn_of_blanks(vocabulary: Vocabulary, rows: Matrix) -> None:
    if np.count_nonzero(rows[:, 0]) >= len(rows) / 2:
        return
    blank = np.count_nonzero(~has_vector(rows))
    if blank > len(rows) / 2:
        warn(
            f"{blank:,} of {len(rows):,} documents have no known token, so they get zeros; a document is a text, "
            f"or a list of tokens like {vocabulary.first_words[0]!r}"
        )


def _means(space: Space, documents: Documents) -> Matrix:
    return stacked((means for (means,) in pooled(space, documents)), space.dim)


def mean_vectors(space: Space, source: Any, **options: Any) -> Matrix:
    return _means(space, documents_for(space.vocabulary, source, **options))


def embed(space: Space, source: Any, return_keys: bool, /, **options: Any) -> Matrix | tuple[list[Any], Matrix]:
    columns = columns_in("group_by", options.get("group_by")) if return_keys else ()
    if return_keys and not columns:
        raise InputError("return_keys=True gives the keys of group_by=; without that, the rows follow the documents")
    keys: list[tuple[Any, ...]] = []
    documents = documents_for(space.vocabulary, source, columns, **options)
    if return_keys:
        documents.observe(lambda batch: keys.extend(zip(*batch.columns, strict=True)))
    means = _means(space, documents)
    warn_of_blanks(space.vocabulary, means)
    return ([key if columns[1:] else key[0] for key in keys], means) if return_keys else means
