"""What a search matches: a text's words, the codes and pairs of characters beside them, and each word's prefixes.

Prefixes stand in for a stemmer, and need no language.
"""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._base.arrays import spans
from .._base.checks import InputTypeError
from .._base.threads import ordered_map
from ..text.batches import Batch
from ..text.columns import bytes_of
from ..text.encoding import Encoded, encode, pieces_of
from ..text.tokenizer import HANGUL, UNSPACED, Tokenize, Tokenizer, fold_as


def _class_for_arrow(characters: str) -> str:
    return "[" + re.sub(r"\\[uU]([0-9a-f]+)", r"\\x{\1}", characters) + "]"


EXTRA = " "  # It begins a word that no tokeniser gave, which has no vector.
_BLOCK_BYTES = 1 << 21
_CODE = re.compile(r"(?<![^\W_])[^\W_]++(?:(?:(?:[-.:@&+#]|(?<=\d)/|/(?=\d))[^\W_]++)++[+#]*+|[+#]++)")
_MAY_HAVE_EXTRAS = r"\S(?:[-.:@&/]\S|[+#])|" + _class_for_arrow(UNSPACED)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_PAIR = re.compile(f"(?=([{UNSPACED}]{{2}}))")

_SPELLINGS = {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "ς": "\u03c3"}
_SPELLINGS |= {"\u0629": "\u0647", "\u0649": "\u064a"}  # Arabic's final forms.
_ACCENTS = _class_for_arrow(r"\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670")
# "And", "the" and the prepositions, which Arabic writes as part of the next word.
_ARABIC_CLITICS = "^(?:[\u0648\u0641]?(?:[\u0628\u0643]?\u0627\u0644|\u0644\u0644)(..)|\u0648(...))"
_ELISION = "^(?:..?|.*(?:ll|qu))'(...)"  # As in l'essence and dell'arte.
_PUNCTUATION = _class_for_arrow(r"[:punct:]\u00a1\u00ab\u00bb\u00bf\u2010-\u2027")
# The lengths of the three prefixes. A Korean syllable is two or three letters.
_PREFIXES = (6, 4, 3)
_HANGUL_PREFIXES = (3, 2, 1)
_MAX_SHORT = 6  # Only words of up to this length match by the shortest prefix, as "cat" and "cats" do.
TERM_KINDS = 1 + len(_PREFIXES)


def sparse_rows(values: NDArray[Any], columns: NDArray[Any], starts: NDArray[Any], width: int) -> Any:
    from scipy.sparse import csr_matrix  # Unlike `csr_array`, it narrows indices to 32 bits where they fit.

    return csr_matrix((values, columns, starts), (len(starts) - 1, width))


class WordCounts(NamedTuple):
    """The term frequencies: document d has words[w] tf[d, w] times. `tf` is SciPy's CSR matrix."""

    words: pa.Array
    tf: Any

    @classmethod
    def _of_runs(cls, runs: list[tuple[pa.Array, NDArray[Any], NDArray[Any], NDArray[Any]]]) -> Self:
        """Each run of documents has its words, the numbers of those that occur, the documents' lengths, and the tf."""
        starts = np.cumsum(np.concatenate([[0], *(lengths for _, _, lengths, _ in runs)]))
        nothing = (runs[0][0][:0] if runs else pa.array([], pa.large_string()), *np.empty((3, 0), np.int32))
        words, ids, _, tf = zip(*([run for run in runs if len(run[0])] or [nothing]), strict=True)
        if len({array.type for array in words}) > 1:
            raise InputTypeError("tokens must be all strings or all integers, and these documents have both")
        distinct = pa.concat_arrays(words).dictionary_encode()
        numbers = np.split(distinct.indices.to_numpy(), np.cumsum(list(map(len, words))))
        columns = np.concatenate(list(map(np.take, numbers, ids)))
        return cls(distinct.dictionary, sparse_rows(np.concatenate(tf), columns, starts, len(distinct.dictionary)))

    @classmethod
    def counted(cls, batches: Iterable[Encoded]) -> Self:
        counts = cls._of_runs([(own.words, own.ids, own.lengths, np.ones(len(own.ids), np.int32)) for own in batches])
        counts.tf.sum_duplicates()
        return counts

    @classmethod
    def stacked(cls, parts: Iterable["WordCounts"]) -> Self:
        return cls._of_runs([(words, tf.indices, np.diff(tf.indptr), tf.data.astype(np.int32)) for words, tf in parts])

    def in_use(self) -> "WordCounts":
        """Without the words that no document has."""
        is_used = np.bincount(self.tf.indices, minlength=len(self.words)) > 0
        if is_used.all():
            return self
        columns = (np.cumsum(is_used, dtype=np.int32) - 1)[self.tf.indices]
        words = self.words.filter(is_used)
        return WordCounts(words, sparse_rows(self.tf.data, columns, self.tf.indptr, len(words)))


def matching(words: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """No pattern here matches an integer or plain letters, so those are spared it. Arrow compiles it for each call."""
    found = np.zeros(len(words), bool)
    if not pa.types.is_integer(words.type):
        others = pc.indices_nonzero(pc.invert(pc.ascii_is_alpha(words)))
        if len(others):
            found[others.to_numpy()] = pc.match_substring_regex(words.take(others), pattern).to_numpy(False)
    return found


def are_unspaced(words: pa.Array) -> NDArray[np.bool_]:
    return matching(words, _class_for_arrow(UNSPACED))


def _extras_of(tokenizer: Tokenizer, piece: str) -> list[str]:
    text = fold_as(tokenizer, piece)
    if text.isascii():
        return [EXTRA + code for code in _CODE.findall(text)]
    spaced = _UNSPACED.sub(" ", text)
    found = _CODE.findall(spaced) + _PAIR.findall(text)
    if tokenizer.characters or spaced == text:
        return [EXTRA + each for each in found]
    # The tokeniser took a whole clause for one word.
    return [EXTRA + each for each in found + _UNSPACED.findall(text)] + tokenizer(spaced)


def _extras(tokenizer: Tokenizer, texts: pa.Array) -> Encoded:
    """Each distinct piece between spaces is searched once."""
    pieces = pieces_of(texts)
    may_have = matching(pieces.words, _MAY_HAVE_EXTRAS)
    found = [_extras_of(tokenizer, piece) for piece in pieces.words.filter(may_have).to_pylist()]
    places = np.flatnonzero(may_have[pieces.ids])
    in_turn = pa.array(found, pa.large_list(pa.large_string())).take((np.cumsum(may_have) - 1)[pieces.ids[places]])
    ends = in_turn.offsets.take(places.searchsorted(np.append(0, np.cumsum(pieces.lengths))))
    return encode(Batch(pa.LargeListArray.from_arrays(ends, in_turn.values)), tokenizer)


def with_extras(counts: WordCounts, texts: pa.Array, tokenizer: Tokenize) -> WordCounts:
    """With what the word rule takes apart: codes such as C++ and 1.2.3, and pairs of Chinese or Thai characters."""
    if type(tokenizer) is not Tokenizer or tokenizer.pattern is not None or pa.types.is_integer(counts.words.type):
        return counts
    blocks = [texts[start:stop] for start, stop in spans(np.diff(bytes_of(texts)[1]), _BLOCK_BYTES)]
    if len(blocks) == 1 and not matching(texts, _MAY_HAVE_EXTRAS).any():
        return counts
    extras = WordCounts.counted(ordered_map(partial(_extras, tokenizer), blocks))
    if not extras.tf.nnz:
        return counts
    words, tf = WordCounts.stacked([counts, extras])
    return WordCounts(words, tf[: len(texts)] + tf[len(texts) :])


def _rewritten(words: pa.Array, pattern: str, rewrite: Any) -> pa.Array:
    """Only the words that have the pattern are rewritten, which is quicker where they are few."""
    are_chosen = matching(words, pattern)
    if not are_chosen.any():
        return words
    return pc.replace_with_mask(words, pa.array(are_chosen), rewrite(words.filter(are_chosen)))


def _without_accents(words: pa.Array) -> pa.Array:
    words = pc.utf8_normalize(pc.replace_substring_regex(pc.utf8_normalize(words, "NFD"), _ACCENTS, ""), "NFC")
    for letter, spelling in _SPELLINGS.items():
        words = pc.replace_substring(words, letter, spelling)
    return pc.replace_substring_regex(words, _ARABIC_CLITICS, r"\1\2")


def _without_punctuation(words: pa.Array) -> pa.Array:
    for pattern, replacement in (
        (f"^{_PUNCTUATION}+(.)", r"\1"),
        (_ELISION, r"\1"),
        (f"(.)(?:'.*|{_PUNCTUATION}+)$", r"\1"),
    ):
        words = pc.replace_substring_regex(words, pattern, replacement)
    return words


def _hashes(words: pa.Array) -> NDArray[np.uint64]:
    from ..classify.features import words_of  # Only now, because it loads Numba.

    return words_of(words).hashes


def terms_of(words: pa.Array, are_items: bool) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """A row for each word: the hashes of itself and of its three prefixes, and their weights, which are 0 for none.

    Items, numbers and extras match only as they are. The weights were chosen on eight judged collections.
    """
    spelled = words.cast(pa.large_string())
    keys = np.zeros((len(words), TERM_KINDS), np.uint64)
    weights = np.zeros(keys.shape, np.float32)
    keys[:, 0] = _hashes(spelled)
    weights[:, 0] = 2.3
    if are_items:
        return keys, weights
    weights[matching(spelled, f"^{EXTRA}[^{_class_for_arrow(UNSPACED)[1:]}"), 0] = 0.7  # A code's parts count too.
    has_forms = ~matching(spelled, rf"^{EXTRA}|\p{{Nd}}|{_class_for_arrow(UNSPACED)}")
    folded = pc.utf8_lower(spelled.filter(has_forms))
    folded = _rewritten(_rewritten(folded, r"[^\x00-\x7f]", _without_accents), _PUNCTUATION, _without_punctuation)
    is_hangul = matching(folded, f"^{_class_for_arrow(HANGUL)}")
    for kind, (usual, hangul) in enumerate(zip(_PREFIXES, _HANGUL_PREFIXES, strict=True), 1):
        hashes = _hashes(pc.utf8_slice_codeunits(folded, 0, usual))
        if is_hangul.any():
            hashes[is_hangul] = _hashes(pc.utf8_slice_codeunits(folded.filter(is_hangul), 0, hangul))
        keys[has_forms, kind] = hashes + np.uint64(kind)
    lengths = pc.utf8_length(folded).to_numpy()
    has_long, has_middle, has_short = (lengths[:, None] >= np.where(is_hangul[:, None], _HANGUL_PREFIXES, _PREFIXES)).T
    # A word that is too short for a prefix is its own, at half the weight.
    whole = (1 + has_long + ~has_middle) / 2
    own = np.column_stack([np.full(len(lengths), 0.3), whole, has_middle, 0.3 * (has_short & (lengths <= _MAX_SHORT))])
    # A lone letter is mostly "a", "I" or an initial.
    weights[has_forms] = own * np.where(has_short | (lengths > 1), 1, 0.3)[:, None]
    return keys, weights
