"""A classifier's features: words, pairs of neighbouring words and character n-grams, weighted by TF-IDF."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._base.arrays import recycled, slices, spans
from .._base.locks import cached_property
from .._base.threads import ThreadPool
from ..kernels import features
from ..kernels.features import KINDS, N_NGRAM_SIZES, Bags, Index, KeyLists, Texts, Words
from ..text.batches import Batch, listed
from ..text.columns import bytes_of
from ..text.encoding import encode
from ..text.recipe import Recipe
from ..text.tokenizer import Word

KeyCounts: TypeAlias = NDArray[np.uint64]

_PART_KEYS = 1 << 19  # Features that are handled at a time. Fewer would add to Python's share.
_PART_TEXTS = 512
SKETCH_SIZE = 256
_NGRAM_NORM = 0.7  # The L2 norm of a text's n-gram weights, where that of its words' and of its pairs' is 1.
_THREAD_KEYS = 1 << 16  # The fewest that are worth a thread's sorting.
_MAX_COUNTED = 1 << 23  # Distinct features. Past twice this many, the rarest so far are forgotten.


def _hashed(spelled: Any, ends: NDArray[np.int64]) -> Words:
    words = Words(np.array(memoryview(spelled), np.uint8), ends, np.empty(len(ends) - 1, np.uint64))
    features.hash_words(words)
    return words


def words_of(tokens: pa.Array | list[Word]) -> Words:
    """An integer stands for its digits."""
    if isinstance(tokens, list):
        spellings = [str(token).encode("utf-8", "replace") for token in tokens]
        return _hashed(b"".join(spellings), np.array([0, *accumulate(map(len, spellings))], np.int64))
    spelled, ends = bytes_of(tokens.cast(pa.large_string()))
    return _hashed(spelled, ends.copy())


def text_hashes(words: Words, texts: Texts) -> NDArray[np.uint32]:
    hashes = np.empty(len(texts.starts), np.uint32)
    features.hash_texts(words, texts, hashes)
    return hashes


def sketch_of(words: Words, texts: Texts, earlier: Sequence[int]) -> list[int]:
    """The least hashes of the texts and of `earlier` ones, which are those of a random sample. (A bottom-k sketch.)"""
    hashes = np.append(text_hashes(words, texts), np.array(earlier, np.uint32))
    return list(np.unique(hashes)[:SKETCH_SIZE].tolist())


class TextBatch(NamedTuple):
    """Some texts, which have at most `size` features in all, and `longest` in any one."""

    words: Words
    texts: Texts
    size: int
    longest: int

    def keys(self, has_ngrams: bool) -> KeyLists:
        capacity = self.size + N_NGRAM_SIZES
        ends = np.empty(KINDS * len(self.texts.starts) + 1, np.int64)
        lists = KeyLists(recycled(capacity, np.uint32), recycled(capacity, np.int32), ends)
        features.list_keys(self.words, self.texts, has_ngrams, lists)
        return lists

    def distinct_keys(self, has_ngrams: bool) -> KeyLists:
        lists = self.keys(has_ngrams)
        features.count_repeats(lists, np.empty(8 * self.longest, np.int32))
        return lists


def parts_of(words: Words, texts: Texts, has_ngrams: bool) -> list[tuple[slice, TextBatch]]:
    """The texts in turn, a few milliseconds' work at a time."""
    sizes = np.empty(len(texts.starts), np.int64)
    features.max_key_counts(words, texts, has_ngrams, sizes)
    cuts = (slice(*span) for span in spans(np.maximum(sizes, _PART_KEYS // _PART_TEXTS), _PART_KEYS))
    ids, starts, stops = texts
    return [
        (cut, TextBatch(words, Texts(ids, starts[cut], stops[cut]), int(sizes[cut].sum()), int(sizes[cut].max())))
        for cut in cuts
    ]


def key_counts_of(keys: NDArray[np.uint32], counts: Any) -> KeyCounts:
    """Each is a key in its upper half and a count in its lower half, so one sort brings equal keys together."""
    key_counts = np.left_shift(keys, np.uint64(32), dtype=np.uint64, out=recycled(len(keys), np.uint64))
    return np.asarray(np.bitwise_or(key_counts, np.asarray(counts, np.uint64), out=key_counts))


def _added_up(key_counts: KeyCounts) -> KeyCounts:
    key_counts.sort()
    return key_counts[: features.add_counts(key_counts)]


def counted(part: TextBatch, has_ngrams: bool) -> KeyCounts:
    """Each key with the number of texts that have it."""
    lists = part.distinct_keys(has_ngrams)
    return _added_up(key_counts_of(lists.keys[: lists.ends[-1]], 1))


def _merged(parts: list[KeyCounts], pool: ThreadPool) -> KeyCounts:
    """Sorted key counts as one. Keys are hashes, so equal ranges of them give the threads equal work."""
    ranges = min(pool.threads, 1 + sum(map(len, parts)) // _THREAD_KEYS)
    bounds = np.arange(1, ranges, dtype=np.uint64) * np.uint64(2**32 // ranges) << np.uint64(32)
    by_range = zip(*(np.split(part, part.searchsorted(bounds)) for part in parts), strict=True)
    return np.concatenate(pool.map(lambda own: _added_up(np.concatenate(own)), by_range))


def _commonest(key_counts: KeyCounts, most: int) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    by_count = key_counts << np.uint64(32) | key_counts >> np.uint64(32)
    by_count.sort()
    by_count = by_count[::-1][:most]
    return by_count.astype(np.uint32), (by_count >> np.uint64(32)).astype(np.uint32)


def commonest(
    parts: Iterable[KeyCounts], most: int, threads: int | None = None
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The keys that the most texts have, the commonest first, and their counts. Each part is sorted."""
    kept = max(most, _MAX_COUNTED)
    total = np.empty(0, np.uint64)
    waiting: list[KeyCounts] = []
    with closing(ThreadPool(threads)) as pool:
        for key_counts in parts:
            waiting.append(key_counts)
            if sum(map(len, waiting)) > max(len(total), _MAX_COUNTED // 4):
                total = _merged([total, *waiting], pool)
                waiting = []
                if len(total) >= 2 * kept:
                    total = np.sort(key_counts_of(*_commonest(total, kept)))
        return _commonest(_merged([total, *waiting], pool), most)


@dataclass(frozen=True, eq=False)
class Features:
    """Feature k has the hash keys[k], and counts[k] of the `texts` that were trained on have it.

    A text's words and its pairs each make a vector of length 1, and its n-grams one of 0.7 times `ngram_weight`.
    Together they are scaled to length 1.
    """

    recipe: Recipe
    keys: NDArray[np.uint32]
    counts: NDArray[np.uint32]
    texts: int
    ngram_weight: float

    @cached_property
    def index(self) -> Index:
        slots = np.zeros((2 << len(self.keys).bit_length(), 2), np.uint32)
        features.fill_slots(self.keys, slots)
        return Index(slots, self._idf())

    def _idf(self) -> NDArray[np.float32]:
        counts = np.append(np.float32(0), self.counts.astype(np.float32))
        return np.asarray(1 + np.log((1 + self.texts) / (1 + counts)), np.float32)

    def squared_weights(self) -> NDArray[np.float32]:
        """About how much each feature's squared weights add up to, over the training texts."""
        return np.asarray(self.counts.astype(np.float32) * self._idf()[1:] ** 2, np.float32)

    @cached_property
    def _norms(self) -> NDArray[np.float32]:
        norms = np.array([1, 1, _NGRAM_NORM * self.ngram_weight], np.float32)
        return np.asarray(norms / np.linalg.norm(norms))

    def bags(self, part: TextBatch) -> Bags:
        lists = part.distinct_keys(self.ngram_weight > 0)
        ends = np.empty(len(part.texts.starts) + 1, np.int64)
        rows = np.empty(lists.ends[-1], np.uint32)
        weights = np.empty(lists.ends[-1], np.float32)
        features.tfidf(lists, self.index, self._norms, Bags(rows, weights, ends))
        return Bags(rows[: ends[-1]], weights[: ends[-1]], ends)

    def _part(self, documents: list[list[Word]]) -> TextBatch:
        words = words_of(list(chain.from_iterable(documents)))
        ends = np.array([0, *accumulate(map(len, documents))])
        texts = Texts(np.arange(len(words.hashes), dtype=np.int32), ends[:-1], ends[1:])
        most = len(ends) + (2 + N_NGRAM_SIZES) * len(texts.ids) + N_NGRAM_SIZES * len(words.spelled)
        return TextBatch(words, texts, most, most)

    def parts(self, batch: Batch, recipe: Recipe) -> Iterator[TextBatch]:
        """A list is tokenised in Python, which has no fixed cost. An Arrow array is tokenised mostly by kernels."""
        if isinstance(batch.documents, list):
            blocks = (batch.documents[block] for block in slices(len(batch.documents), _PART_TEXTS))
            return (self._part(list(map(recipe.tokens, texts))) for texts in blocks)
        words, ids, lengths, _ = encode(batch, recipe.as_tokenizer())
        stops = np.cumsum(lengths, dtype=np.int64)
        parts = parts_of(words_of(words), Texts(ids.copy(), stops - lengths, stops), self.ngram_weight > 0)
        return (part for _, part in parts)

    def phrases(self, batch: Batch) -> tuple[list[str], Bags]:
        """A text's distinct words and pairs, each with its share of the text's bag. A word has its n-grams too."""
        tokens = self.recipe.tokens(listed(batch.documents)[0])
        has_ngrams = self.ngram_weight > 0
        words = list(map(str, tokens))
        part = self._part([tokens])
        ngrams = np.diff(self._part([[token] for token in tokens]).keys(has_ngrams).ends)[2::KINDS]
        pairs = [" ".join(filter(None, pair)) for pair in pairwise(["", *words, ""])] if words else []
        owners = [*words, *pairs, *np.repeat(np.array(words, object), ngrams)]
        listing = part.keys(has_ngrams)
        rows, weights, _ = self.bags(part)
        keys = listing.keys[: listing.ends[-1]].tolist()
        repeats = Counter(keys)
        places = {key: place for place, key in enumerate(self.keys[rows].tolist())}
        owned: dict[str, list[int]] = {}
        for owner, key in zip(owners, keys, strict=True):
            if key in places:
                owned.setdefault(owner, []).append(key)
        in_turn = list(chain.from_iterable(owned.values()))
        chosen = np.array([places[key] for key in in_turn], np.int64)
        shares = weights[chosen] / np.array([repeats[key] for key in in_turn], np.float32)
        return list(owned), Bags(rows[chosen], shares, np.array([0, *accumulate(map(len, owned.values()))]))
