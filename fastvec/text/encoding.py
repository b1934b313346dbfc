"""Turning a batch of documents into numbers, mostly without the GIL."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import recycled
from .batches import Batch, holds_texts, listed
from .columns import bytes_of, lengths_of, strings_of, to_arrow
from .tokenizer import (
    BROKEN_WORD,
    NUMBER,
    WHITESPACE,
    Tokenize,
    Tokenizer,
    joins_broken_words,
    scan,
    stops_at_spaces,
    tokenize_with,
)

if TYPE_CHECKING:
    from ..kernels.tokenising import StringTable

MAX_TOKEN_BYTES = 1 << 20

_SPACES = sum(1 << byte for byte in b"\t\n\v\f\r\x1c\x1d\x1e\x1f ")  # The ASCII ones of `str.split`.
_LONGEST_PIECE = 1 << 20  # In bytes. Longer ones are left to the regular expression.
_NUMBER = "^" + NUMBER.pattern.replace(r"\d", r"\p{Nd}") + "$"  # Arrow's \d has only ASCII's digits.


class Encoded(NamedTuple):
    """The tokens are `words[ids]`, in documents of the given `lengths`. `words` may repeat or go unused."""

    words: pa.Array
    ids: NDArray[np.int32]
    lengths: NDArray[Any]
    unfinished: bool = False


def empty_table(strings: int, size: int) -> "StringTable":
    """With room for this many strings, of `size` bytes in all."""
    from ..kernels.tokenising import StringTable

    slots = recycled(1 << (strings + strings // 2).bit_length(), np.int32)
    slots.fill(0)
    ends = recycled(strings + 1, np.int64)
    ends[0] = 0
    return StringTable(slots, ends, recycled(size, np.uint8))


def pieces_of(texts: pa.Array, spaces: int = _SPACES) -> Encoded:
    """What stands between spaces, in strings or in bytes."""
    from ..kernels.tokenising import number_pieces

    content, offsets = bytes_of(texts.fill_null(""))
    own = content[offsets[0] : offsets[-1]]
    most = len(texts) + int(np.count_nonzero(np.less_equal(own, ord(" "), out=recycled(len(own), bool))))
    table = empty_table(most, len(own))
    ids = recycled(most, np.int32)
    lengths = np.empty(len(texts), np.int64)
    distinct = number_pieces(content, offsets, spaces, table, ids, lengths)
    return Encoded(strings_of(table.spelled, table.ends[: distinct + 1]), ids[: lengths.sum()], lengths)


def _distinct(strings: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct strings, and each one's place among them."""
    from ..kernels.tokenising import number_strings

    content, offsets = bytes_of(strings)
    table = empty_table(len(strings), len(content))
    numbers = np.full(len(strings), -1, np.int32)
    distinct = number_strings(content, offsets, table, 0, True, numbers)
    return strings_of(table.spelled, table.ends[: distinct + 1]), numbers


def _split(pieces: pa.Array, tokenizer: Tokenizer) -> tuple[pa.Array, NDArray[np.int32], NDArray[np.int32]]:
    """`tokens`, `starts` and `sizes`, such that piece p has tokens[starts[p] : starts[p] + sizes[p]]."""
    from ..kernels.tokenising import PieceTokens, split_words
    from . import code_points

    content, offsets = bytes_of(pieces)
    table = code_points.table_of(tokenizer, tokenizer.revision)
    starts, sizes = np.empty((2, len(pieces)), np.int32)
    out = PieceTokens(recycled(len(content), np.uint8), recycled(len(content) + 1, np.int64), starts, sizes)
    out.ends[0] = 0
    entries = recycled(min(len(content), _LONGEST_PIECE) + 1, np.int64)
    while True:
        wanted = np.zeros(len(table), bool)
        count = split_words(content, offsets, table, entries, wanted, out)
        if not wanted.any():
            break
        code_points.describe(tokenizer, table, np.flatnonzero(wanted))
    tokens = strings_of(out.spelled, out.ends[: count + 1])

    # The tokeniser's regular expression holds the GIL, so it gets only what the kernel leaves.
    is_left = sizes < 0
    if not is_left.any():
        return tokens, starts, sizes
    lines = "\n".join([*pieces.filter(is_left).to_numpy(zero_copy_only=False), ""])
    more = pa.array(scan(tokenizer, lines, line_feeds=True), pa.large_string())
    is_token = pc.not_equal(more, "\n").to_numpy(zero_copy_only=False)
    more_sizes = np.diff(np.flatnonzero(~is_token), prepend=-1) - 1
    sizes[is_left] = more_sizes
    starts[is_left] = len(tokens) + np.cumsum(more_sizes) - more_sizes
    return pa.concat_arrays([tokens, more.filter(is_token)]), starts, sizes


def _kept_words(tokens: pa.Array, tokenizer: Tokenizer) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct words that the tokeniser keeps, and each token's place among them, or -1."""
    words, numbers = _distinct(tokens)
    if tokenizer.numbers and not tokenizer.stop_words:
        return words, numbers
    is_dropped = pc.is_in(words, pa.array(tokenizer.stop_words, pa.large_string()))
    if not tokenizer.numbers:
        is_dropped = pc.or_(is_dropped, pc.match_substring_regex(words, _NUMBER))
    is_kept = ~is_dropped.to_numpy(zero_copy_only=False)
    places = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, np.int32(-1))
    return words.filter(is_kept), places[numbers]


def _has_other_spaces(words: pa.Array) -> bool:
    not_ascii = words.filter(pc.invert(pc.string_is_ascii(words)))
    return bool(pc.any(pc.match_substring_regex(not_ascii, r"[\pZ\x85]")).as_py())


def _encode_texts(texts: pa.Array, tokenizer: Tokenizer) -> Encoded:
    """The text is cut at spaces, and then only the distinct pieces are tokenised, which are a tenth of it."""
    from ..kernels.tokenising import expand

    pieces = pieces_of(texts)
    if joins_broken_words(tokenizer) and pc.any(pc.ends_with(pieces.words, "\xad")).as_py():
        pieces = pieces_of(pc.replace_substring_regex(texts, BROKEN_WORD.pattern, ""))
    if tokenizer == WHITESPACE and not _has_other_spaces(pieces.words):
        return pieces
    tokens, starts, sizes = _split(pieces.words, tokenizer)
    words, numbers = _kept_words(tokens, tokenizer)
    lengths = np.empty(len(texts), np.int64)
    count = len(pieces.ids) * 3 // 2 + len(tokens)  # This is nearly always enough.
    while True:
        ids = recycled(count, np.int32)
        count = expand(pieces.ids, pieces.lengths, starts, sizes, numbers, ids, lengths)
        if count <= len(ids):
            return Encoded(words, ids[:count], lengths)


def encode(batch: Batch, tokenizer: Tokenize) -> Encoded:
    """Kernels take texts in Arrow. Those in a list are tokenised in Python, which spares a short text loading Numba."""
    documents = batch.documents
    if holds_texts(documents):
        if isinstance(documents, pa.Array) and isinstance(tokenizer, Tokenizer) and stops_at_spaces(tokenizer):
            return _encode_texts(documents, tokenizer)._replace(unfinished=batch.unfinished)
        documents = [tokenize_with(tokenizer, text) if text else [] for text in listed(documents)]
    lists = to_arrow(documents) if isinstance(documents, list) else documents
    tokens = lists.flatten().dictionary_encode()
    return Encoded(tokens.dictionary, tokens.indices.to_numpy(), lengths_of(lists), batch.unfinished)
