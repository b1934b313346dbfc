"""Everything that a page holds: quantised vectors, example questions, labels, maps and the corpus's evidence.

The cluster map keeps like words together in a fraction of the time that t-SNE takes on all of them. Words are grouped
by k-means, t-SNE lays out the centres, and each word is moved from its own centre towards the nearby ones that it
resembles. So long distances mean little, and a word between two groups may jump from one set to the next. The PCA map
is linear, and has no such jumps. Every map is stretched to fill its frame.
"""

import os
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError
from .._base.linalg import norms, principal_axes, procrustes, unit
from .._base.shipped import shipped_path
from ..corpus import Corpus
from ..corpus.vocabulary import vocabulary_of
from ..evaluate.gold import read_questions
from ..evaluate.labels import purity
from ..text.documents import Documents
from ..text.labelled import Labelled, labelled_argument
from ..text.tokenizer import Word
from ..vectors import Model, Vectors, as_vectors
from ..vectors.int8 import Int8Matrix
from .corpora import counts_in, cut_otherwise, known_recipe, origin
from .evidence import contexts, counting_for, training_examples
from .lexicon import PageWords, character_classes, phrase_strengths, tokenizer_options
from .quotations import passages

_CENTRES = 400  # More keep more neighbours together, and t-SNE's time grows with the square.
_NEARBY = 12  # This is t-SNE's perplexity, and how many centres may pull at a word.
_MEANS_ROUNDS = 5
_TSNE_ROUNDS = 300
_STARTERS = 4
_SHORTLIST = 20
_CANDIDATES = 400
_FUNCTION_SHARE = 0.6  # Of a text's tokens. In most languages, the words that make up so many include its stop words.
_OPPOSITES = [("war", "peace"), ("good", "bad"), ("he", "she"), ("input", "output"), ("large", "small")]
_LAST_RESORT: dict[str, Any] = {"min_count": 1, "topn": 1}


# Maps


def _k_means(rows: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
    from scipy.sparse import csr_array

    centres = rows[random.permutation(len(rows))[:_CENTRES]]
    for _ in range(_MEANS_ROUNDS):
        members = (rows @ centres.T).argmax(axis=1), np.arange(len(rows))
        sums = csr_array((np.ones(len(rows), np.float32), members)) @ rows
        centres = unit(sums[np.unique(members[0])])
    return centres


def _affinities(centres: NDArray[np.float32]) -> NDArray[np.float32]:
    """t-SNE's p, with each centre's sharpness found by bisection so that it has `_NEARBY` neighbours in effect."""
    gaps = 1 - centres @ centres.T + 9 * np.eye(len(centres), dtype=np.float32)  # None is its own neighbour.
    gaps -= gaps.min(axis=1, keepdims=True)
    sharpness = np.full((len(gaps), 1), 16, np.float32)
    entropy = np.log(min(_NEARBY, len(gaps) / 3))
    for step in 0.5 ** np.arange(-2, 8):
        shares = np.exp(-np.minimum(sharpness * gaps, 50))
        shares /= shares.sum(axis=1, keepdims=True)
        sharpness *= 2 ** (step * np.sign(-np.sum(shares * np.log(shares), axis=1, keepdims=True) - entropy))
    return np.asarray((shares + shares.T) / (2 * len(gaps)))


def _squared_distances(points: NDArray[Any]) -> NDArray[Any]:
    x, y = points.T
    return np.asarray((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2)


def _tsne(centres: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.float32]:
    """Van der Maaten and Hinton (2008), with attraction exaggerated for the first third of the rounds."""
    affinities = _affinities(centres)
    points = random.normal(0, 0.01, (len(centres), 2)).astype(np.float32)
    velocity = np.zeros_like(points)
    for turn in range(_TSNE_ROUNDS):
        closeness = 1 / (1 + _squared_distances(points))
        pull = (affinities * (4 if turn < _TSNE_ROUNDS / 3 else 1) - closeness / closeness.sum()) * closeness
        velocity = 0.8 * velocity + len(points) / 4 * (pull @ points - pull.sum(axis=1, keepdims=True) * points)
        points += velocity
    return points


class _ClusterMap:
    """Fitted to unit rows, and then able to place any others of the same space."""

    def __init__(self, rows: NDArray[np.float32]) -> None:
        random = np.random.default_rng(0)
        self._centres = _k_means(rows, random)
        self._points = _tsne(self._centres, random)
        squares = _squared_distances(self._points)
        self._nearby = np.argsort(squares)[:, 1 : _NEARBY + 1]
        self._room = np.sqrt(np.sort(squares)[:, min(4, len(squares) - 1)]) / 2

    def place(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        cosines = rows @ self._centres.T
        homes = cosines.argmax(axis=1)
        points = self._points[homes]
        for home in np.unique(homes):
            members = np.flatnonzero(homes == home)
            nearby = self._nearby[home]
            leanings = cosines[np.ix_(members, nearby)] @ unit(self._points[nearby] - self._points[home])
            leanings -= leanings.mean(axis=0)
            # Whitened, so that a group fills a disc and not a streak.
            left, spreads, right = np.linalg.svd(leanings, full_matrices=False)
            points[members] += (left * (spreads > 1e-6)) @ right * (self._room[home] * np.sqrt(len(members) / 2))
        return np.asarray(points)


def _centred(vectors: Vectors, dim: int) -> Vectors:
    """Directions about their mean. Added zeros change no cosine, and let sets of any length be aligned."""
    directions = unit(vectors.matrix)
    return Vectors(
        vocabulary_of(vectors), np.pad(directions - directions.mean(axis=0), ((0, 0), (0, dim - vectors.dim)))
    )


def _aligned(vectors: Vectors, target: Vectors) -> tuple[Vectors, bool]:
    """The vectors turned onto the target, and whether they share enough words for that to mean anything."""
    shared = [word for word in vectors.words if word in target]
    turn = procrustes(vectors[shared], target[shared]) if shared else np.eye(vectors.dim, dtype=np.float32)
    return Vectors(vocabulary_of(vectors), vectors.matrix @ turn), len(shared) >= min(vectors.dim, len(vectors))


def _steps(points: list[NDArray[Any]]) -> list[NDArray[np.int16]]:
    """All sets' points on one scale, which fills the range of 16 bits."""
    low = np.vstack(points).min(axis=0)
    high = np.vstack(points).max(axis=0)
    reach = max(float((high - low).max()) / 2, 1e-9)
    return [np.rint((part - (low + high) / 2) * (32_000 / reach)).astype(np.int16) for part in points]


def maps(sets: list[Vectors], words: PageWords) -> list[dict[str, Any]]:
    """Each set is rotated onto the first, as by `align`. Layouts are fitted to the sets' mean, and applied to each."""
    dim = max(2, *(vectors.dim for vectors in sets))
    first, *others = (_centred(vectors, dim) for vectors in sets)
    spaces, aligned = zip((first, True), *(_aligned(other, first) for other in others), strict=True)
    directions = [unit(space.matrix) for space in spaces]
    mean = np.zeros((words.size, dim), np.float32)
    for space, rows in zip(spaces, directions, strict=True):
        mean[words.ids(space.words)] += rows
    mean = unit(mean)
    plane = principal_axes(np.cov(mean.T, bias=True))[1][:, :2]
    cluster_map = _ClusterMap(mean)
    by_pca = _steps([rows @ plane for rows in directions])
    by_clusters = _steps([cluster_map.place(rows) for rows in directions])
    return [
        {"isAligned": is_aligned, "pca": pca, "clusters": clusters}
        for is_aligned, pca, clusters in zip(aligned, by_pca, by_clusters, strict=True)
    ]


# A word needs 20 uses for a label, as in purity's own limits. A small set of documents has too few such words.
_LIMITS: list[dict[str, Any]] = [{"min_count": count, "topn": 10} for count in (20, 5, 1)]


# Example questions, and the whole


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
    documents, labels = labelled
    for limits in _LIMITS:
        with suppress(InputError):
            score = purity(whole, documents, labels, **limits)
            break
    else:
        limits = _LAST_RESORT
        score = purity(whole, documents, labels, **limits)
    names = sorted(set(labels), key=str)  # Every set lists them all, so that a label keeps its colour.
    numbers = {label: number for number, label in enumerate(names)}
    of_row = [numbers[score.word_labels[word]] if word in score.word_labels else -1 for word in shown]
    return {
        "names": [str(name) for name in names],
        "ofRow": np.array(of_row, np.int32),
        "purity": score.purity,
        "chance": score.chance,
        "minCount": limits["min_count"],
        "topn": limits["topn"],
    }


def is_dict_of_sets(vectors: Any) -> TypeGuard[Mapping[Any, Any]]:
    """One set is a mapping too, from words to vectors."""
    return isinstance(vectors, Mapping) and not isinstance(vectors, Vectors)


def named_sets(vectors: Any) -> dict[str, Vectors]:
    if is_dict_of_sets(vectors):
        sets = {str(name): as_vectors(source) for name, source in vectors.items()}
        if not sets or len(sets) < len(vectors):
            raise InputError("a dict of vectors needs at least one set, and a different name for each")
        return sets
    only = as_vectors(vectors)
    if isinstance(vectors, str | os.PathLike):
        return {Path(vectors).stem: only}
    return {only.settings.method if isinstance(only, Model) else "vectors": only}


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
    whole: list[Vectors],
    shown: list[Vectors],
    corpora: list[Corpus],
    sources: dict[Corpus, Documents],
    words: PageWords,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """What the corpora add to the page, and to each set. Passages and counts that sets share are stored once."""
    countings = [(corpus, counting_for(vectors)) for vectors, corpus in zip(whole, corpora, strict=True)]
    distinct = list(dict.fromkeys(corpora))
    tables = list(dict.fromkeys(countings))
    quoted = {corpus: np.zeros(words.size, bool) for corpus in distinct}
    of_sets: list[dict[str, Any]] = []
    for vectors, part, (corpus, counting) in zip(whole, shown, countings, strict=True):
        quoted[corpus][words.ids(part.words)] = True
        recut = words.ids(cut_otherwise(part.words, vectors, corpus))
        evidence = {
            "corpus": distinct.index(corpus),
            "contexts": tables.index((corpus, counting)),
            "shift": getattr(vectors.settings, "negatives", 5) if isinstance(vectors, Model) else 5,
            "origin": origin(vectors, corpus, is_shared=corpora.count(corpus) > 1),
            "cutOtherwise": recut,
            "givesCounts": vectors.counts is None,
        }
        of_sets.append({"evidence": evidence, "training": training_examples(vectors, corpus, words)})
        if vectors.counts is None:
            of_sets[-1]["counts"] = np.where(
                np.isin(words.ids(part.words), recut), np.nan, counts_in(corpus, part.words)
            )
    described = [
        {
            "tokens": corpus.n_tokens,
            "documents": corpus.n_documents,
            "passages": passages(
                corpus, sources.get(corpus), np.where(quoted[corpus], words.numbers_in(corpus), -1), words
            ),
        }
        for corpus in distinct
    ]
    counted = [contexts(corpus, words.numbers_in(corpus), counting) for corpus, counting in tables]
    return {"corpora": described, "contexts": counted}, of_sets


def contents(
    sets: dict[str, Vectors], words: PageWords, corpora: list[Corpus], sources: dict[Corpus, Documents], labelled: Any
) -> dict[str, Any]:
    """The `PageData` of page/data.js, but for its title and first word. `corpora` has one for each set, or none."""
    shown = [vectors.subset(words.held_by(vectors)) for vectors in sets.values()]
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
        for (name, whole), part, placed, corpus in zip_longest(sets.items(), shown, maps(shown, words), corpora)
    ]
    evidence: dict[str, Any] = {"corpora": [], "contexts": []}
    if corpora:
        evidence, of_sets = _evidence(list(sets.values()), shown, corpora, sources, words)
        described = [plain | added for plain, added in zip(described, of_sets, strict=True)]
    return {
        "size": words.size,
        "leftOut": words.left_out,
        "words": words.spellings(),
        "sets": described,
        **evidence,
        "characters": character_classes(),
        "examples": _examples(shown, next(iter(sets.values())), words),
    }
