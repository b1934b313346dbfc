"""Which corpus belongs to each set of vectors, and whether the two were tokenised alike."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._base.atomic import PathLike
from ..corpus import Corpus, as_corpus, is_built
from ..corpus.corpus import spare_source
from ..corpus.vocabulary import Vocabulary
from ..text.recipe import PHRASE_JOINER, NamedOnly, Recipe
from ..text.sources import hides_its_files
from ..text.tokenizer import WHITESPACE, Tokenizer, Word
from ..vectors import Vectors
from .document import is_page

_CHECKED_WORDS = 20_000
# Where a tokeniser is not on record, more than this share of the most frequent words must show a difference.
_FREQUENT_WORDS, _TOLERATED_SHARE = 1000, 0.1


def _known_recipe(vocabulary: Vocabulary) -> Recipe | None:
    """Other tools' files, ready-made tokens and a stored function's name do not tell how text was cut."""
    recipe = vocabulary.recipe
    if not recipe or isinstance(recipe.tokenizer, NamedOnly):
        return None
    return None if (recipe.tokenizer, recipe.cells) == (WHITESPACE, "lists") else recipe


def _phrases(recipe: Recipe) -> set[Word]:
    return {f"{a}{PHRASE_JOINER}{b}" for pairs in recipe.phrases for a, b in pairs}


def _misfits(ours: Vocabulary, theirs: Vocabulary, limit: int) -> Iterator[Word]:
    """Those of our first words that the other side lacks because it makes other tokens of them."""
    our_recipe, their_recipe = _known_recipe(ours), _known_recipe(theirs)
    unjoined = _phrases(our_recipe) - _phrases(their_recipe) if our_recipe and their_recipe else set()
    for word in ours.words[:limit]:
        if isinstance(word, str) and word.strip() and word not in theirs.rows:
            tokens = (their_recipe or Recipe(Tokenizer())).tokens(word)
            if word in unjoined or all(token in theirs.rows for token in tokens):
                yield word


def _check_tokens(name: str, vectors: Vectors, corpus: Corpus) -> None:
    """Tokenisers that differ are refused only if the words show it."""
    sides = {f"the set {name!r}": vectors.vocabulary, "the corpus": corpus.vocabulary}
    first, second = map(_known_recipe, sides.values())
    if first and second and (first.tokenizer, first.phrases) == (second.tokenizer, second.phrases):
        return
    for (holder, ours), theirs in zip(sides.items(), reversed(sides.values()), strict=True):
        misfits = list(_misfits(ours, theirs, _CHECKED_WORDS if first and second else _FREQUENT_WORDS))
        if len(misfits) > (0 if first and second else _TOLERATED_SHARE * min(len(ours), _FREQUENT_WORDS)):
            raise ValueError(
                f"the corpus is tokenised otherwise than the set {name!r}: only {holder} has tokens such as "
                f"{', '.join(map(repr, misfits[:3]))}; pass the corpus that the set was trained on, or the raw text "
                "(with tokenizer= only if the vectors do not record theirs)"
            )


def _sources(sets: dict[str, Vectors], corpus: Any) -> dict[str, Any]:
    if not isinstance(corpus, Mapping):
        return dict.fromkeys(sets, corpus)
    sources = {str(name): source for name, source in corpus.items() if source is not None}
    if sources.keys() != sets.keys() or len(sources) < len(corpus):
        raise ValueError(
            f"the sets are named {list(sets)}, but there are corpora for {list(sources)}; give each set one corpus "
            "under its own name"
        )
    return sources


def corpora_of(sets: dict[str, Vectors], corpus: Any, path: PathLike | None, **reading: Any) -> list[Corpus]:
    """Each set's corpus. Raw text is read as that set's own was, and only once for sets that read it alike."""
    sources, corpora = _sources(sets, corpus), []
    readings: dict[int, list[tuple[Recipe | None, Corpus]]] = {id(source): [] for source in sources.values()}
    for name, vectors in sets.items():
        source, recipe = sources[name], vectors.vocabulary.recipe
        earlier = readings[id(source)]
        can_vary = _known_recipe(vectors.vocabulary) and not (is_built(source) or hides_its_files(source))
        built = next((built for like, built in earlier if like == recipe or not can_vary), None)
        if built is None:
            spare_source(path, source, is_page)
            built = as_corpus(source, None, recipe, **reading)
            built.refuse_overwriting(path)
            earlier.append((recipe, built))
        _check_tokens(name, vectors, built)
        corpora.append(built)
    return corpora


def was_trained_on(vectors: Vectors, corpus: Corpus) -> bool:
    """Whether the corpus uses each word exactly as often as the vectors' own text did."""
    rows = corpus.vocabulary.rows_of(list(vectors.words))
    return vectors.counts is not None and np.array_equal(np.where(rows >= 0, corpus.counts[rows], 0), vectors.counts)
