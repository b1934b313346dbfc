"""Turning a batch of documents into numbers, mostly without the GIL."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import frozen, recycled
from .batches import Batch
from .columns import to_arrow
from .tokenizer import BROKEN_WORD, UNSPACED, WHITESPACE, Tokenize, Tokenizer, stops_at_spaces, tokens_of

if TYPE_CHECKING:
    from ..kernels.splitting import Pieces

MAX_TOKEN_BYTES = 1 << 20
MAX_THREADS = 16  # Each holds about 50 MB, and the one reading thread cannot keep more busy.

_SPACES = sum(1 << byte for byte in b"\t\n\v\f\r\x1c\x1d\x1e\x1f ")  # The ASCII ones of `str.split`.
_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 100, 30_000


class Encoded(NamedTuple):
    """The tokens are `words[ids]`, in documents of the given `lengths`. `words` may repeat or go unused."""

    words: pa.Array
    ids: NDArray[np.int32]
    lengths: NDArray[Any]
    unfinished: bool = False


def _encode_lists(lists: pa.Array) -> Encoded:
    tokens = lists.flatten().dictionary_encode()
    return Encoded(tokens.dictionary, tokens.indices.to_numpy(), pc.list_value_length(lists).fill_null(0).to_numpy())


def bytes_of(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    _, offsets, content = texts.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    return frozen(np.frombuffer(content or b"", np.uint8)), frozen(offsets)


def strings_of(spelled: NDArray[np.uint8], ends: NDArray[np.int64]) -> pa.Array:
    return pa.LargeStringArray.from_buffers(
        len(ends) - 1, *(pa.py_buffer(part.copy()) for part in (ends, spelled[: ends[-1]]))
    )


def _room(texts: int, pieces: int, size: int) -> "Pieces":
    from ..kernels.splitting import Pieces

    (ends := recycled(pieces + 1, np.int64))[0] = 0
    return Pieces(recycled(pieces, np.int32), np.zeros(texts, np.int64), recycled(size, np.uint8), ends)


def pieces_of(texts: pa.Array, spaces: int = _SPACES) -> Encoded:
    """What stands between spaces, in strings or in bytes."""
    from ..kernels.splitting import number_pieces

    content, offsets = bytes_of(texts.fill_null(""))
    own = content[offsets[0] : offsets[-1]]
    most = len(offsets) + int(np.count_nonzero(np.less_equal(own, ord(" "), out=recycled(len(own), bool))))
    bits, out = (most + most // 4).bit_length(), _room(len(texts), most, len(own))
    (slots := recycled(1 << bits, np.int32)).fill(0)
    count, distinct = number_pieces(content, offsets, spaces, bits, slots, recycled(most, np.uint64), out)
    return Encoded(strings_of(out.spelled, out.ends[: distinct + 1]), out.numbers[:count], out.lengths)


@lru_cache(maxsize=8)
def _ascii_tables(tokenizer: Tokenizer) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """What each character is, and how it is spelled. The tokeniser is asked, so that its options have one reader."""
    from ..kernels.splitting import HYPHEN, JOINER, LETTER, SYMBOL

    def kind(character: str) -> int:
        ties = [tokenizer(text := f"a{character * times}a") == [text] for times in (1, 2)]
        return (
            LETTER
            if character.isalnum()
            else (JOINER if ties[1] else HYPHEN * ties[0]) | SYMBOL * bool(tokenizer(character))
        )

    characters = "".join(map(chr, range(128)))
    folded = characters.lower() if tokenizer.lowercase else characters
    return np.array(list(map(kind, characters)), np.uint8), np.array(list(folded.encode()), np.uint8)


def _ascii_tokens(pieces: pa.Array, tokenizer: Tokenizer) -> tuple[pa.Array, NDArray[np.int64]]:
    """The tokens, and how many each piece has."""
    from ..kernels.splitting import split_ascii

    content, offsets = bytes_of(pieces)
    out = _room(len(pieces), len(content), len(content))
    count = split_ascii(content, offsets, *_ascii_tables(tokenizer), out)
    return strings_of(out.spelled, out.ends[: count + 1]), out.lengths


def _any_tokens(pieces: pa.Array, tokenizer: Tokenizer) -> tuple[pa.Array, NDArray[np.int64]]:
    lines = "\n".join([*pieces.to_numpy(zero_copy_only=False), ""])
    found = pa.array(tokenizer.scan(lines, line_breaks=True), pa.large_string())
    is_token = pc.not_equal(found, "\n")
    return found.filter(is_token), np.diff(np.flatnonzero(~is_token.to_numpy(zero_copy_only=False)), prepend=-1) - 1


def _has_other_spaces(words: pa.Array) -> bool:
    not_ascii = words.filter(pc.invert(pc.string_is_ascii(words)))
    return bool(pc.any(pc.match_substring_regex(not_ascii, r"[\pZ\x85]")).as_py())


def encode_text(texts: pa.Array, tokenizer: Tokenizer) -> Encoded:
    """A kernel cuts the text at spaces. The tokeniser then sees each distinct piece once: a tenth of the work."""
    pieces = pieces_of(texts)
    if tokenizer.joins_broken_words and pc.any(pc.ends_with(pieces.words, "\xad")).as_py():
        pieces = pieces_of(pc.replace_substring_regex(texts, BROKEN_WORD.pattern, ""))
    if tokenizer == WHITESPACE and not _has_other_spaces(pieces.words):
        return pieces
    # The regular expression holds the GIL, so a kernel takes what it can.
    is_plain = tokenizer.pattern is None and tokenizer.numbers and not tokenizer.stop_words
    is_quick = pc.string_is_ascii(pieces.words).to_numpy(zero_copy_only=False) & is_plain
    found = [_any_tokens(pieces.words.filter(~is_quick), tokenizer)]
    found += [_ascii_tokens(pieces.words.filter(is_quick), tokenizer)] if is_quick.any() else []
    places = np.where(is_quick, np.cumsum(is_quick) + len(found[0][1]), np.cumsum(~is_quick)) - 1
    offsets = np.cumsum(np.concatenate([[0], *(sizes for _, sizes in found)]))
    tokens = (
        pa.LargeListArray.from_arrays(offsets, np.arange(offsets[-1], dtype=np.int32)).take(places).take(pieces.ids)
    )
    ends = tokens.offsets.to_numpy()[np.cumsum(pieces.lengths)]
    return Encoded(pa.concat_arrays([words for words, _ in found]), tokens.values.to_numpy(), np.diff(ends, prepend=0))


def is_unspaced(texts: pa.Array) -> bool | None:
    """Whether these texts run their words together. None if too little is in a script that does so."""
    sample = texts.take(np.arange(0, len(texts), 1 + len(texts) // _SAMPLE_TEXTS))
    sample = pc.utf8_slice_codeunits(sample, 0, _SAMPLE_CHARACTERS // max(1, len(sample)))
    if pc.all(pc.string_is_ascii(sample)).as_py() is not False:
        return None

    text = "\0".join(sample.drop_null().to_pylist())
    runs = re.findall(f"[{UNSPACED}]+", text)
    letters, of_any_script = sum(map(len, runs)), sum(map(str.isalpha, text))
    if letters <= max(of_any_script / 10, len(re.findall("[가-힣]", text))):  # Korean quotes Chinese, and has spaces.
        return None
    syllables = np.array([len(run) / (2 if run < "\u3000" else 1) for run in runs])  # Thai takes two letters for one.
    # A segmenter may leave a tag on each word. Where there are no sentences, commas part the items of baskets.
    gap = r"\s" if re.search("[。！？.!?]", text) else r"[\s,;|]"
    are_parted = (
        len(re.findall(rf"[{UNSPACED}](?:[/_][a-zA-Z]+)?{gap}+(?=[{UNSPACED}，。、！？])", text)) > len(runs) / 3
    )
    # Spaces may also part clauses, as in Thai and in subtitles. Those are longer than names, or else never recur.
    are_long, mean = syllables[syllables > 7].sum() > 0.4 * syllables.sum(), syllables.mean()
    are_clauses = are_long or (mean > 4 and len(set(runs)) > max(50, 0.9 * len(runs)))
    are_lone_words = mean < (3 if letters > of_any_script / 4 else 6)
    return bool(are_clauses or not (are_parted or are_lone_words))


def encode(batch: Batch, tokenizer: Tokenize) -> Encoded:
    documents = batch.documents
    if documents.type != pa.large_string():
        encoded = _encode_lists(documents)
    elif isinstance(tokenizer, Tokenizer) and stops_at_spaces(tokenizer):
        encoded = encode_text(documents, tokenizer)
    else:
        encoded = _encode_lists(
            to_arrow([tokens_of(tokenizer, text) if text else [] for text in documents.to_pylist()] or [[]])
        )
    if (
        encoded.words.type == pa.large_string()
        and (pc.max(pc.binary_length(encoded.words)).as_py() or 0) > MAX_TOKEN_BYTES
    ):
        raise ValueError(
            f"a token is over {MAX_TOKEN_BYTES:,} bytes long; remove it, or pass a tokenizer= that splits it"
        )
    return encoded._replace(unfinished=batch.unfinished)
