"""Which corpus belongs to each set of vectors, and whether the two were tokenised alike."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.destination import Destination
from ..corpus import Corpus, as_corpus, is_built
from ..corpus.corpus import places_of, protect_source
from ..corpus.vocabulary import Vocabulary, vocabulary_of
from ..text.documents import Documents, read
from ..text.reading import Reading
from ..text.recipe import PHRASE_JOINER, NamedOnly, Recipe
from ..text.sources import hides_its_files
from ..text.tokenizer import WHITESPACE, Tokenizer, Word
from ..vectors import Vectors
from .document import is_page

Sources: TypeAlias = dict[Corpus, Documents]

_CHECKED_WORDS = 20_000
_FREQUENT_WORDS = 1000
_TOLERATED_SHARE = 0.1
_IN_ORDER = 2 / 3  # Of neighbours in a set's list. About half are in the order of an unrelated text's counts.
_PIECE = re.compile(r"[^\W_]+?(?=n't)|n't|[^\W_]+")  # The Treebank's rule, which GloVe follows, cuts off "n't".


def known_recipe(vocabulary: Vocabulary) -> Recipe | None:
    """Other tools' files, ready-made tokens and a stored function's name do not tell how text was cut."""
    recipe = vocabulary.recipe
    if not recipe or isinstance(recipe.tokenizer, NamedOnly):
        return None
    return None if (recipe.tokenizer, recipe.cells) == (WHITESPACE, "lists") else recipe


def _phrases(recipe: Recipe) -> set[Word]:
    return {f"{a}{PHRASE_JOINER}{b}" for pairs in recipe.phrases for a, b in pairs}


def _are_cut_alike(vectors: Vectors, corpus: Corpus) -> bool:
    first = known_recipe(vocabulary_of(vectors))
    second = known_recipe(vocabulary_of(corpus))
    return bool(first and second and (first.tokenizer, first.phrases) == (second.tokenizer, second.phrases))


def cut_otherwise(words: Sequence[Word], vectors: Vectors, corpus: Corpus) -> list[Word]:
    """Those of a set's words that are no token of the corpus, although its text may use them."""
    if _are_cut_alike(vectors, corpus) or vocabulary_of(corpus).has_integers:
        return []
    rows = vocabulary_of(corpus).rows
    recipe = known_recipe(vocabulary_of(corpus)) or Recipe(Tokenizer())
    pieces = set(_PIECE.findall(" ".join(map(str, corpus.words)).lower()))
    return [
        word
        for word in words
        if isinstance(word, str) and word not in rows
        if word in pieces or recipe.tokens(word) != [word] or all(part in rows for part in word.split(PHRASE_JOINER))
    ]


def _own_words_cut_otherwise(vectors: Vectors, corpus: Corpus) -> list[Word]:
    """The set's words that are cut otherwise, if it seems to come from this very text.

    It does if the text lacks no other word of it, and its frequent words are mostly in the order of the text's counts.
    """
    words = vectors.words[:_CHECKED_WORDS]
    rows = vocabulary_of(corpus).rows_of(list(words))
    recut = cut_otherwise(words, vectors, corpus)
    steps = np.diff(corpus.counts[rows[rows >= 0][:_FREQUENT_WORDS]])
    return recut if len(recut) == (rows < 0).sum() and (steps <= 0).sum() > _IN_ORDER * len(steps) else []


def _misfits(ours: Vocabulary, theirs: Vocabulary, limit: int) -> Iterator[Word]:
    """Those of our first words that the other side lacks because it makes other tokens of them."""
    our_recipe = known_recipe(ours)
    their_recipe = known_recipe(theirs)
    unjoined = _phrases(our_recipe) - _phrases(their_recipe) if our_recipe and their_recipe else set()
    for word in ours.words[:limit]:
        if isinstance(word, str) and word.strip() and word not in theirs.rows:
            tokens = (their_recipe or Recipe(Tokenizer())).tokens(word)
            if word in unjoined or all(token in theirs.rows for token in tokens):
                yield word


def _difference(name: str, vectors: Vectors, corpus: Corpus) -> tuple[str, list[Word]] | None:
    """Which side has tokens that show another tokeniser, and those tokens.

    One word is proof if both tokenisers are on record, or if the set comes from this text. Otherwise it takes a share
    of the frequent words, since pretrained vectors have a few, such as "," and "n't", that fit nobody's text.
    """
    sides = {f"the set {name!r}": vocabulary_of(vectors), "the corpus": vocabulary_of(corpus)}
    are_on_record = all(map(known_recipe, sides.values()))
    checked, share = (_CHECKED_WORDS, 0.0) if are_on_record else (_FREQUENT_WORDS, _TOLERATED_SHARE)
    # A set lacks its own text's rarer words, whatever the tokeniser, so those are no sign of another.
    limits = checked, checked if are_on_record else min(checked, len(vectors))
    for (holder, ours), theirs, limit in zip(sides.items(), reversed(sides.values()), limits, strict=True):
        misfits = list(_misfits(ours, theirs, limit))
        if len(misfits) > share * min(len(ours), limit):
            return holder, misfits
    recut = [] if are_on_record else _own_words_cut_otherwise(vectors, corpus)
    return (f"the set {name!r}", recut) if recut else None


def _check_tokens(name: str, vectors: Vectors, corpus: Corpus, is_spent: bool) -> None:
    """Tokenisers that differ are refused only if the words show it. `is_spent` if another set used up the source."""
    if _are_cut_alike(vectors, corpus) or not (difference := _difference(name, vectors, corpus)):
        return
    holder, tokens = difference
    if is_spent:
        remedy = "the text as a list or as files, since this source can be read only once"
    elif known_recipe(vocabulary_of(vectors)):
        remedy = "the raw text with no tokenizer="
    else:
        remedy = "the raw text with a tokenizer= that makes the set's words"
    raise InputError(
        f"the corpus is tokenised otherwise than the set {name!r}: only {holder} has tokens such as "
        f"{', '.join(map(repr, tokens[:3]))}; pass the Corpus that the set was trained on, or {remedy}"
    )


def _sources(sets: dict[str, Vectors], corpus: Any) -> dict[str, Any]:
    if not isinstance(corpus, Mapping):
        return dict.fromkeys(sets, corpus)
    sources = {str(name): source for name, source in corpus.items() if source is not None}
    if sources.keys() != sets.keys() or len(sources) < len(corpus):
        raise InputError(
            f"the sets are named {list(sets)}, but there are corpora for {list(sources)}; give each set one corpus "
            "under its own name"
        )
    return sources


def corpora_of(
    sets: dict[str, Vectors], corpus: Any, destination: Destination | None, **reading: Any
) -> tuple[list[Corpus], Sources]:
    """Each set's corpus, and a new reading of each source that allows one, for its text as written.

    Raw text is read as that set's own was, and only once for sets that read it alike.
    """
    sources = _sources(sets, corpus)
    corpora = []
    second_readings = {}
    readings: dict[str | int, list[tuple[tuple[Recipe | None, str | None], Corpus]]] = {}
    # Where some sets record no tokeniser, tokenizer= is meant for those alone.
    of_recorded = dict(reading)
    if not all(known_recipe(vocabulary_of(vectors)) for vectors in sets.values()):
        of_recorded.pop("tokenizer", None)
    for name, vectors in sets.items():
        source = sources[name]
        recipe = vocabulary_of(vectors).recipe
        is_recorded = bool(known_recipe(vocabulary_of(vectors)))
        earlier = readings.setdefault(os.fspath(source) if isinstance(source, str | os.PathLike) else id(source), [])
        is_spent = bool(earlier) and not is_built(source) and hides_its_files(source)
        split = reading.get("split") or (recipe.split if recipe else None)
        can_vary = (is_recorded or split or "tokenizer" in reading) and not (is_built(source) or is_spent)
        built = next((built for like, built in earlier if like == (recipe, split) or not can_vary), None)
        if built is None:
            protect_source(destination, source, is_page)
            options = of_recorded if is_recorded else reading
            if split and not is_built(source):
                options = options | {"split": split}
            built = as_corpus(source, recipe, **options)
            like = known_recipe(vocabulary_of(built))
            if like and not (like.is_grouped or is_built(source) or hides_its_files(source)):
                second_readings[built] = read(source, Reading.of(options, for_corpus=True, like=like))
            if destination:
                destination.protect(places_of(built).paths())
            earlier.append(((recipe, split), built))
        _check_tokens(name, vectors, built, is_spent)
        corpora.append(built)
    return corpora, second_readings


def counts_in(corpus: Corpus, words: Sequence[Word]) -> NDArray[np.int64]:
    """How often the corpus has exactly each word. `Corpus.count` would give "Rome" the count of "rome"."""
    rows = vocabulary_of(corpus).rows_of(list(words))
    return np.where(rows >= 0, corpus.counts[rows], 0)


def was_trained_on(vectors: Vectors, corpus: Corpus) -> bool:
    """Whether the corpus uses each word exactly as often as the vectors' own text did."""
    return vectors.counts is not None and np.array_equal(counts_in(corpus, vectors.words), vectors.counts)


def origin(vectors: Vectors, corpus: Corpus, is_shared: bool) -> str:
    """Whose text the corpus is, as `Evidence` of page/data.js has it."""
    if was_trained_on(vectors, corpus):
        return "own"
    return "pooled" if is_shared else "unknown" if vectors.counts is None else "other"
