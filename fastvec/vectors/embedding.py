"""A vector for each document."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..corpus.vocabulary import Vocabulary
from ..text.recipe import Recipe
from ..text.sources import is_missing, is_table
from ..text.tokenizer import Tokenize, Tokenizer, Word, resolve

if TYPE_CHECKING:
    from .vectors import Vectors


def tokenized(
    vocabulary: Vocabulary, documents: Iterable[Any], tokenizer: str | Tokenize | None = None
) -> Iterator[list[Word]]:
    if isinstance(documents, str):
        raise TypeError("documents must be a list; put a single text in one")
    if is_table(documents):
        raise TypeError("documents must be one column of the table, such as table['text']")
    rows, recipe = vocabulary.rows, vocabulary.recipe
    if tokenizer is not None:
        recipe = replace(recipe, tokenizer=resolve(tokenizer)) if recipe else Recipe(resolve(tokenizer))
    as_typed = Tokenizer(lowercase=False)
    for document in documents:
        document = document.as_py() if hasattr(document, "as_py") else document
        if is_missing(document):
            yield []
        elif isinstance(document, bytes | Mapping) or not isinstance(document, Iterable):
            raise TypeError(f"a document must be a string or a list of tokens, not {type(document).__name__}")
        elif recipe:
            yield recipe.tokens(document if isinstance(document, str) else list(document))
        elif isinstance(document, str):
            yield [token if token in rows else token.lower() for token in as_typed(document)]
        else:
            yield list(document)


def mean_vectors(vectors: "Vectors", documents: Iterable[Iterable[Word]]) -> NDArray[np.float32]:
    means = (
        vectors.matrix[rows].sum(axis=0, dtype=np.float64) / max(len(rows), 1)
        for rows in map(vectors.vocabulary.known_rows, documents)
    )
    return np.fromiter(means, np.dtype((np.float32, (vectors.dim,))))
