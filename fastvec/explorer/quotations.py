"""Passages for each of the page's words: as they were written, and with the place to cite.

The source is read again, as for a concordance. Where that fails, as for token lists, a generator or a file that has
changed, a passage is its tokens, and the page says so.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..corpus import Corpus
from ..corpus.concordance import Excerpt, as_written
from ..corpus.corpus import places_of
from ..corpus.tokens import END, Tokens, tokens_of
from ..corpus.vocabulary import vocabulary_of
from ..search.file_names import short_names
from ..text.documents import Documents
from ..text.offsets import cut_at_tokens
from .document import packed
from .lexicon import PageWords

# Passages for each word, and tokens on each side of it. They trade evidence for the page's size.
EACH = 3
REACH = 10
_RUN = 32  # A run of this many tokens shares one random priority, so many words choose the same text, stored once.
_STRATA = 32  # Runs are dealt into strata, and a word takes at most one use from each, so its passages differ.
_ROOM = 4  # A use with fewer tokens than this on either side is chosen only if there is no other.
_PLACE_BITS = 44
_PRIORITY_BITS = 16
_NONE = np.iinfo(np.int64).max
_BLOCK = 1 << 20
_LONGEST_GAP = 200  # Characters between two tokens. A tokeniser that picks out a few words may skip whole pages.


def _chosen_uses(tokens: Tokens, id_of_token: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """For each word, the positions of `EACH` uses, as a stratified random sample of the corpus, or -1."""
    best = np.full(size * _STRATA, _NONE)
    start = 0
    random = np.random.default_rng(0)
    for block in tokens.blocks():
        places = start + np.arange(len(block))
        ends = block == END
        runs = np.cumsum(ends | (places % _RUN == 0))
        priorities = random.integers(1 << _PRIORITY_BITS, size=runs[-1] + 1)[runs]
        cramped = np.convolve(ends, np.ones(2 * _ROOM + 1, bool))[_ROOM:-_ROOM] | (places < _ROOM)
        keys = (priorities + (cramped << _PRIORITY_BITS)) << _PLACE_BITS | places  # The lowest key wins.
        ids = id_of_token[block]
        np.minimum.at(best, (ids * _STRATA + runs % _STRATA)[ids >= 0], keys[ids >= 0])
        start += len(block)
    winners = np.sort(best.reshape(size, _STRATA))[:, :EACH]
    return np.where(winners == _NONE, -1, winners % (1 << _PLACE_BITS))


def _excerpts(corpus: Corpus, uses: NDArray[np.int64]) -> Iterator[Excerpt]:
    """The text within `REACH` of these sorted positions, and within their documents. What overlaps is joined."""
    blocks = tokens_of(corpus).blocks(_BLOCK)
    ends = np.concatenate([k * _BLOCK + np.flatnonzero(block == END) for k, block in enumerate(blocks)])
    documents = ends.searchsorted(uses)
    firsts = np.where(documents > 0, ends[documents - 1] + 1, 0)
    starts = np.maximum(uses - REACH, firsts)
    stops = np.minimum(uses + REACH + 1, ends[documents])
    breaks = np.flatnonzero(starts[1:] > stops[:-1])
    places = places_of(corpus)
    for first, last in zip(np.append(0, breaks + 1), np.append(breaks, -1), strict=True):
        yield Excerpt(places.of(int(documents[first])), int(firsts[first]), int(starts[first]), int(stops[last]))


def _tokens_at(tokens: Tokens, positions: NDArray[np.int64]) -> NDArray[np.int32]:
    """The positions are sorted."""
    found = np.empty(len(positions), np.int32)
    for k, block in enumerate(tokens.blocks(_BLOCK)):
        own = slice(*positions.searchsorted([k * _BLOCK, (k + 1) * _BLOCK]))
        found[own] = block[positions[own] - k * _BLOCK]
    return found


def passages(corpus: Corpus, source: Documents | None, numbers: NDArray[np.int64], words: PageWords) -> dict[str, Any]:
    """The `Passages` of page/data.js. `numbers` has the corpus's number for each of the page's words."""
    tokens = tokens_of(corpus)
    id_of_token = np.full(len(vocabulary_of(corpus)) + 1, -1)  # The extra entry, at index -1, is for END.
    id_of_token[numbers[numbers >= 0]] = np.flatnonzero(numbers >= 0)
    uses = _chosen_uses(tokens, id_of_token, words.size).ravel()
    excerpts = list(_excerpts(corpus, np.sort(uses[uses >= 0]))) if uses.max() >= 0 else []

    # The page must hold no text that it does not show, so it gets only the excerpts, each followed by END.
    starts = np.array([excerpt.start for excerpt in excerpts], np.int64)
    bounds = np.cumsum([0, *(excerpt.stop - excerpt.start + 1 for excerpt in excerpts)])
    sizes = np.diff(bounds)
    text = _tokens_at(tokens, np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(sizes))
    text[bounds[1:] - 1] = END
    lines = np.array([excerpt.place.line or 0 for excerpt in excerpts], np.int32).repeat(sizes) * (text != END)

    strings: dict[str, int] = {}
    number_of = cache(lambda string: strings.setdefault(_tidied(string), len(strings)))
    written = np.full((3, len(text)), -1, np.int32)
    vocabulary = vocabulary_of(corpus)
    for number, document, spans, own_lines in as_written(excerpts, tokens, vocabulary, places_of(corpus), source):
        own = slice(bounds[number], bounds[number + 1] - 1)
        lines[own] = [line or 0 for line in own_lines]
        befores, spellings, afters = cut_at_tokens(document, spans)
        pairs = zip(spellings, vocabulary.spell(text[own]), strict=True)
        written[0, own] = list(map(number_of, befores))
        written[1, own] = [-1 if spelling == word else number_of(spelling) for spelling, word in pairs]
        written[2, own] = list(map(number_of, afters))
    distinct, which = np.unique(text[text != END], return_inverse=True)
    text[text != END] = words.ids(corpus.words[number] for number in distinct.tolist())[which]

    of_use = starts.searchsorted(uses[uses >= 0], "right") - 1
    centres = np.full(len(uses), -1, np.int32)
    centres[uses >= 0] = uses[uses >= 0] - starts[of_use] + bounds[of_use]
    cited = [excerpt.place for excerpt in excerpts]
    origins = {origin: k for k, origin in enumerate(dict.fromkeys(place.origin for place in cited))}
    names = short_names(list(origins))
    return {
        "each": EACH,
        "reach": REACH,
        "text": text,
        "centres": centres,
        "strings": list(strings),
        "before": written[0],
        "spellings": written[1],
        "after": written[2],
        "lines": packed(lines, differences=True),
        "files": [{"name": name, "hasRows": origin.has_rows} for name, origin in zip(names, origins, strict=True)],
        "starts": bounds[:-1].astype(np.int32),
        "fileOf": np.array([origins[place.origin] for place in cited], np.int32),
        "numberOf": np.array([place.number for place in cited], np.float64),
    }


def _tidied(text: str) -> str:
    """With single spaces for line ends and the like, and of a bounded length."""
    text = re.sub(r"\s+", " ", text)
    return text if len(text) <= _LONGEST_GAP else f"{text[: _LONGEST_GAP // 2]} […] {text[-_LONGEST_GAP // 2 :]}"
