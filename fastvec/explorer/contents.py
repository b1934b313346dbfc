"""Everything that a page holds: quantised vectors, example questions, labels, maps and the corpus's evidence."""

import unicodedata
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

import numpy as np

from .._base.checks import InputError
from .._base.linalg import norms, unit
from .._base.shipped import shipped_path
from ..corpus import Corpus
from ..corpus.vocabulary import vocabulary_of
from ..evaluate.gold import read_questions
from ..evaluate.labels import purity
from ..settings import CooccurrenceSettings
from ..text.labelled import Labelled, labelled_argument
from ..text.tokenizer import Word
from ..vectors import Model, Vectors
from ..vectors.int8 import Int8Matrix
from .corpora import Sources, counts_in, cut_otherwise, known_recipe, origin
from .evidence import contexts, counting_for, training_examples
from .lexicon import PageWords, character_classes, phrase_strengths, tokenizer_options
from .maps import maps
from .quotations import passages

_STARTERS = 4
_SHORTLIST = 20
_CANDIDATES = 400
_FUNCTION_SHARE = 0.6  # Of a text's tokens. In most languages, the words that make up so many include its stop words.
_OPPOSITES = [("war", "peace"), ("good", "bad"), ("he", "she"), ("input", "output"), ("large", "small")]
# A word needs 20 uses for a label, as in purity's own limits. A small set of documents has too few such words.
_PURITY_LIMITS = [(20, 10), (5, 10), (1, 10), (1, 1)]


def _is_alphabetic(word: Word) -> bool:
    """Unlike `str.isalpha`, it allows the vowel signs of scripts such as Devanagari."""
    return all(unicodedata.category(character)[0] in "LM" for character in str(word))


def _upper_half(words: list[Word], values: list[float]) -> list[Word]:
    least = 0.999 * np.median(values)  # Unit vectors differ in length by rounding alone.
    return [word for word, value in zip(words, values, strict=True) if value >= least]


def _content_words(vectors: Vectors, whole: Vectors) -> list[Word]:
    """Frequent words that are unlikely to be function words, in any language. `vectors` are the page's part of `whole`.

    Function words are very frequent and short. Their vectors are short too, since they occur in every context, and
    their neighbours are other frequent words.
    """
    counts = 1 / np.arange(1, len(whole) + 1) if whole.counts is None else np.sort(whole.counts)[::-1]  # Zipf's law.
    first = min(int(np.cumsum(counts).searchsorted(_FUNCTION_SHARE * counts.sum())), len(vectors) // 2)
    frequent = list(vectors.words[first : first + _CANDIDATES])
    words = list(filter(_is_alphabetic, frequent)) or frequent
    words = _upper_half(words, [len(str(word)) for word in words])
    words = _upper_half(words, norms(vectors[words]).tolist())
    ranks = [sum(np.log1p(vectors.index(near)) for near, _ in found) for found in vectors.most_similar_batch(words)]
    return _upper_half(words, ranks)


def _starters(vectors: Vectors, whole: Vectors) -> list[Word]:
    """Content words with close neighbours, each from a different subject."""
    candidates = _content_words(vectors, whole)
    closeness = [
        sum(cosine for near, cosine in found if _is_alphabetic(near) == _is_alphabetic(word))
        for word, found in zip(candidates, vectors.most_similar_batch(candidates), strict=True)
    ]
    chosen: list[Word] = []
    for place in np.sort(np.argsort(closeness)[-_SHORTLIST:]):  # The very closest are often numbers or months.
        if len(chosen) < _STARTERS and all(vectors.similarity(candidates[place], word) < 0.3 for word in chosen):
            chosen.append(candidates[place])
    return chosen


def _analogy(vectors: Vectors) -> list[Word]:
    """Of the built-in English questions that the vectors get right, the one that spelling helps least."""
    questions = [words for _, words in read_questions(shipped_path("analogies.txt")).items]
    solved = [
        (SequenceMatcher(None, a + c, b + d).ratio(), b, a, c)
        for a, b, c, d in questions
        if all(word in vocabulary_of(vectors).rows for word in (a, b, c, d)) and vectors.analogy_rank(b, a, c, d) == 1
    ]
    return list(min(solved)[1:]) if solved else []


def _examples(sets: list[Vectors], whole: Vectors, words: PageWords) -> dict[str, Any]:
    """The `Examples` of page/data.js. If it can, it keeps to words that every set has, so that each has an answer."""
    vectors = sets[0]
    shared = [word for word in vectors.words if all(word in vocabulary_of(other).rows for other in sets)]
    if 0 < len(shared) < len(vectors):
        vectors = vectors.subset(shared)
    starters = _starters(vectors, whole)
    opposites = (pair for pair in _OPPOSITES if all(word in vocabulary_of(vectors).rows for word in pair))
    chosen = {"words": starters, "analogy": _analogy(vectors), "axis": next(opposites, starters[:2])}
    return {kind: words.ids(example).tolist() for kind, example in chosen.items()}


def _label_colouring(whole: Vectors, shown: Vectors, labelled: Labelled) -> dict[str, Any]:
    """The `Labels` of page/data.js. Purity is that of the whole set, as `fastvec.evaluate` reports it."""
    for min_count, topn in _PURITY_LIMITS:
        try:
            score = purity(whole, *labelled, min_count=min_count, topn=topn)
            break
        except InputError:
            if topn == 1:
                raise
    names = sorted(set(labelled.labels), key=str)  # Every set lists them all, so that a label keeps its colour.
    numbers = {label: number for number, label in enumerate(names)}
    of_row = [numbers[score.word_labels[word]] if word in score.word_labels else -1 for word in shown]
    return {
        "names": [str(name) for name in names],
        "ofRow": np.array(of_row, np.int32),
        "purity": score.purity,
        "chance": score.chance,
        "minCount": min_count,
        "topn": topn,
    }


def _quantised(vectors: Vectors) -> dict[str, Any]:
    """A row is norm * unit(centre + scale * codes), at one byte a code. That moves a cosine by about 0.001.

    So near ties may swap. Taking out the centre keeps the scales small where all vectors point much the same way.
    """
    directions = unit(vectors.matrix)
    centre = directions.mean(axis=0)
    directions -= centre
    int8 = Int8Matrix.of(directions)
    lengths = norms(vectors.matrix)
    return {"dim": vectors.dim, "centre": centre, "scales": int8.scales, "codes": int8.codes, "norms": lengths}


def _reading(vectors: Vectors, corpus: Corpus | None, words: PageWords) -> dict[str, Any]:
    """How typed text is read for a set: as its own text was or, if that is not on record, as its corpus was."""
    own = known_recipe(vocabulary_of(vectors))
    recipe = own or (None if corpus is None else known_recipe(vocabulary_of(corpus))) or vocabulary_of(vectors).recipe
    return {
        "tokenizer": tokenizer_options(recipe),
        "hasOwnTokenizer": own is not None,
        "phrases": phrase_strengths(recipe, words.spellings()),
    }


def _evidence(
    described: list[dict[str, Any]], sets: list[Vectors], corpora: list[Corpus], sources: Sources, words: PageWords
) -> dict[str, Any]:
    """What any corpora add to the page and to the `described` sets. Passages and counts that they share stand once."""
    numbers = {corpus: words.numbers_in(corpus) for corpus in corpora}
    quoted = {corpus: np.full(words.size, -1) for corpus in corpora}
    countings: dict[tuple[Corpus, CooccurrenceSettings], int] = {}
    for own, vectors, corpus in zip(described, sets, corpora, strict=False):
        held = words.held_by(vectors)
        quoted[corpus][own["ids"]] = numbers[corpus][own["ids"]]
        recut = words.ids(cut_otherwise(held, vectors, corpus))
        own["evidence"] = {
            "corpus": list(quoted).index(corpus),
            "contexts": countings.setdefault((corpus, counting_for(vectors)), len(countings)),
            "shift": getattr(vectors.settings, "negatives", 5) if isinstance(vectors, Model) else 5,
            "origin": origin(vectors, corpus, is_shared=corpora.count(corpus) > 1),
            "cutOtherwise": recut,
            "givesCounts": vectors.counts is None,
        }
        own["training"] = training_examples(vectors, corpus, words)
        if vectors.counts is None:
            own["counts"] = np.where(np.isin(own["ids"], recut), np.nan, counts_in(corpus, held))
    of_corpora = [
        {
            "tokens": corpus.n_tokens,
            "documents": corpus.n_documents,
            "passages": passages(corpus, sources.get(corpus), quoted[corpus], words),
        }
        for corpus in quoted
    ]
    counted = [contexts(corpus, numbers[corpus], settings) for corpus, settings in countings]
    return {"corpora": of_corpora, "contexts": counted}


def contents(
    sets: dict[str, Vectors], words: PageWords, corpora: list[Corpus], sources: Sources, labelled: Any
) -> dict[str, Any]:
    """The `PageData` of page/data.js, but for its title and first word. `corpora` has one for each set, or none."""
    wholes = list(sets.values())
    shown = [vectors.subset(words.held_by(vectors)) for vectors in wholes]
    labelled = None if labelled is None else Labelled(*map(list, labelled_argument("labelled", labelled)))
    described = [
        {
            "name": name,
            "method": whole.settings.method if isinstance(whole, Model) else None,
            **_reading(whole, corpus, words),
            "ids": words.ids(part.words),
            "counts": None if part.counts is None else part.counts.astype(np.float64),
            **_quantised(part),
            **placed,
            "labels": None if labelled is None else _label_colouring(whole, part, labelled),
            "evidence": None,
            "training": None,
        }
        for name, whole, part, placed, corpus in zip_longest(sets, wholes, shown, maps(shown, words), corpora)
    ]
    evidence = _evidence(described, wholes, corpora, sources, words)
    return {
        "size": words.size,
        "leftOut": words.left_out,
        "words": words.spellings(),
        "sets": described,
        **evidence,
        "characters": character_classes(),
        "examples": _examples(shown, wholes[0], words),
    }
