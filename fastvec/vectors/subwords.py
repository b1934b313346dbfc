"""Character n-grams, hashed into buckets exactly as fastText does it, and the vectors that they give unseen words."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import frozen, slices, spans
from .._base.checks import InputError
from .neighbours import Storage, read_only
from .pooling import pool

MAX_NGRAM = 10_000
MAX_BUCKETS = 2**31 - 1

_END_OF_SENTENCE = b"</s>"
_FNV_START = np.uint32(2166136261)
_FNV_PRIME = np.uint32(16777619)
_BLOCK_NGRAMS = 1 << 17  # This many are hashed at once, which hides NumPy's overhead and stays in cache.

MAX_DENSE_BUCKETS = 100_000_000  # Fifty times as many as fastText's published models have.


class NgramRule(NamedTuple):
    """Every run of `min_ngram` to `max_ngram` characters in "<word>" goes to one of `buckets` rows."""

    min_ngram: int
    max_ngram: int
    buckets: int

    @classmethod
    def if_any(cls, min_ngram: int, max_ngram: int, buckets: int) -> Self | None:
        """The rule of another tool's settings, or None where they turn n-grams off."""
        if max_ngram > MAX_NGRAM:
            raise InputError(f"n-grams can have up to {MAX_NGRAM:,} characters, not {max_ngram:,}")
        rule = cls(max(int(min_ngram), 1), int(max_ngram), int(buckets))
        return rule if rule.buckets > 0 and rule.min_ngram <= rule.max_ngram else None

    def of(self, words: pa.Array, every_word: bool = False) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """`starts` and `buckets`: word k has buckets[starts[k] : starts[k + 1]], repeats included.

        The words are strings, or bytes that need not be UTF-8. "</s>" has none, unless `every_word` is set.
        """
        words = words.cast(pa.large_binary())
        opening, closing, nothing = (pa.scalar(mark, words.type) for mark in (b"<", b">", b""))
        wrapped = pc.binary_join_element_wise(opening, words, closing, nothing)
        if not every_word:
            wrapped = pc.if_else(pc.equal(words, _END_OF_SENTENCE), nothing, wrapped)
        lengths = pc.utf8_length(wrapped.view(pa.large_string())).to_numpy()
        starts = np.zeros(len(words) + 1, np.int64)
        for n in range(self.min_ngram, min(self.max_ngram, lengths.max(initial=0)) + 1):
            starts[1:] += np.maximum(lengths - (2 if n == 1 else n - 1), 0)
        np.cumsum(starts, out=starts)
        buckets = np.empty(starts[-1], np.int32)
        for first, last in spans(np.diff(starts), _BLOCK_NGRAMS):
            if starts[first] < starts[last]:
                buckets[starts[first] : starts[last]] = self._hashes(wrapped[first:last], lengths[first:last])
        return starts, buckets

    def _hashes(self, wrapped: pa.Array, lengths: NDArray[np.int64]) -> NDArray[np.uint32]:
        """One FNV-1a hash starts at each character, and all of them take in one more character at each step."""
        _, offsets, content = wrapped.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(wrapped) + 1, 8 * wrapped.offset)
        # fastText reads bytes as signed, so those above 127 fill all 32 bits.
        text = np.frombuffer(content, np.int8)[offsets[0] : offsets[-1]].astype(np.uint32)
        characters = np.flatnonzero(text & 0xC0 != 0x80)
        widths = np.diff(characters, append=len(text))
        leading = text[characters]
        wide = np.flatnonzero(widths > 1)
        remaining = np.cumsum(lengths).repeat(lengths) - np.arange(len(characters))  # To the end of the word.
        sizes = np.arange(1, min(self.max_ngram, lengths.max()) + 1)
        hashes = np.empty((len(sizes), len(characters)), np.uint32)
        state = np.full(len(characters), _FNV_START)
        for step in range(len(sizes)):
            state[: len(state) - step] = (state[: len(state) - step] ^ leading[step:]) * _FNV_PRIME
            unfinished = wide[wide >= step]
            byte = 1
            while len(unfinished):
                owners = unfinished - step
                state[owners] = (state[owners] ^ text[characters[unfinished] + byte]) * _FNV_PRIME
                byte += 1
                unfinished = unfinished[widths[unfinished] > byte]
            hashes[step] = state
        wanted = (sizes >= self.min_ngram) & (sizes <= remaining[:, None])
        wanted[:, 0] &= (remaining > 1) & (remaining < lengths.repeat(lengths))  # "<" and ">" alone do not count.
        return np.asarray(hashes.T[wanted] % np.uint32(self.buckets))


def _places(ordered: NDArray[np.int32], values: NDArray[np.int32]) -> NDArray[np.int32]:
    """Where each value stands in a sorted array, or -1."""
    if not len(ordered):
        return np.full_like(values, -1)
    # In order, a search finds its path in cache.
    order = np.argsort(values)
    found = np.empty_like(values)
    values = values[order]
    places = np.minimum(ordered.searchsorted(values), len(ordered) - 1)
    found[order] = np.where(ordered[places] == values, places, -1)
    return found


@dataclass(frozen=True, eq=False)
class Subwords:
    """A row for each bucket in use. Any other bucket counts as zeros.

    Attributes:
        used: The buckets that have rows, in ascending order.
        matrix: Their final rows, as wide as the word vectors.
        trained: The same rows as training left them, from which it can continue.
        known: Sorted 31-bit hashes of the trained words' shortest n-grams. Buckets collide, so nearly any string hits
            one that is in use; these show whether it really shares an n-gram with the vocabulary.
            It is None for a model that fastText or gensim trained, which has a vector for any string.
        encoding: Hashes are taken of bytes, and a fastText model may have been trained on other text than UTF-8.
    """

    rule: NgramRule
    used: NDArray[np.int32]
    matrix: Storage
    trained: Storage | None = None
    known: NDArray[np.int32] | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        for name in ("used", "matrix", "trained", "known"):
            array = getattr(self, name)
            if array is not None:
                held = read_only(array) if name in ("matrix", "trained") else frozen(np.asarray(array, np.int32))
                object.__setattr__(self, name, held)

    @classmethod
    def from_dense(cls, rule: NgramRule, dense: NDArray[np.float32]) -> Self:
        """Take over another tool's row for every bucket, moving the rows that are not zero to the front."""
        if dense.ndim != 2 or len(dense) != rule.buckets:
            raise InputError(f"{rule.buckets:,} buckets need a row each, and the n-grams have the shape {dense.shape}")
        used = np.flatnonzero(np.concatenate([dense[part].any(axis=1) for part in slices(len(dense))]))
        if len(used) == len(dense):
            return cls(rule, used.astype(np.int32), dense)
        for part in slices(len(used)):
            dense[part] = dense[used[part]]
        matrix = dense[: len(used)].copy() if len(used) < len(dense) // 2 else dense[: len(used)]
        return cls(rule, used.astype(np.int32), matrix)

    def check_dense(self) -> None:
        """Call before giving every bucket a row."""
        if self.rule.buckets > MAX_DENSE_BUCKETS:
            raise InputError(
                f"fastText and gensim keep a row for each of the {self.rule.buckets:,} buckets, and the limit is "
                f"{MAX_DENSE_BUCKETS:,}; train with fewer buckets, or leave the n-grams out with subset(words)"
            )

    def dense(self, start: int, stop: int) -> NDArray[np.float32]:
        """A row for every bucket in a range, as fastText and gensim keep them."""
        part = slice(*self.used.searchsorted(np.array([start, stop], np.int32)))
        rows = np.zeros((stop - start, self.matrix.shape[1]), np.float32)
        rows[self.used[part] - start] = self.matrix[part]
        return rows

    def own_rows(self, words: pa.Array, vectors: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
        """In blocks, the rows that make fastText's (own row + sum of n n-grams' rows) / (1 + n) equal `vectors`."""
        for part in slices(len(words)):
            sums, sizes = self.sums(words[part])
            yield vectors[part] * (1 + sizes[:, None]).astype(np.float32) - sums

    @property
    def _shortest(self) -> NgramRule:
        return NgramRule(self.rule.min_ngram, self.rule.min_ngram, MAX_BUCKETS)

    def knowing(self, words: pa.Array) -> Self:
        """The same rows, with `known` taken from these words."""
        return replace(self, known=np.unique(self._shortest.of(words)[1]))

    def _rows(self, buckets: NDArray[np.int32]) -> NDArray[np.int32]:
        return buckets if len(self.used) == self.rule.buckets else _places(self.used, buckets)

    def owners(self, words: pa.Array) -> NDArray[np.int64]:
        """For each row, how often these words have it."""
        owners = np.zeros(len(self.used) + 1, np.int64)  # The last is for buckets without a row.
        for part in slices(len(words)):
            np.add.at(owners, self._rows(self.rule.of(words[part])[1]), 1)
        return owners[:-1]

    def sums(self, words: pa.Array, every_word: bool = False) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """For each word, the sum of its n-grams' rows, and how many n-grams it has."""
        starts, buckets = self.rule.of(words, every_word)
        sizes = np.diff(starts)
        return pool(self.matrix, self._rows(buckets), sizes, "sum"), sizes

    def compose(self, words: list[str]) -> NDArray[np.float32]:
        """Each word's mean n-gram row, as fastText has it for an unseen word. With no known n-gram, zeros."""
        vectors = np.empty((len(words), self.matrix.shape[1]), np.float32)
        for part in slices(len(words)):
            block = pa.array([word.encode(self.encoding, "replace") for word in words[part]], pa.large_binary())
            sums, sizes = self.sums(block)
            if self.known is not None:
                starts, hashes = self._shortest.of(block)
                found = np.concatenate([[0], np.cumsum(_places(self.known, hashes) >= 0)])
                sums[np.diff(found[starts]) == 0] = 0
            np.divide(sums, np.maximum(sizes, 1).astype(np.float32)[:, None], out=vectors[part])
        return vectors
