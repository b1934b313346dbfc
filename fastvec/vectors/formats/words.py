"""What other tools' formats share: their limits, and the conversion of words to and from their bytes."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._base.checks import InputError
from ..._base.notices import warn
from ...corpus.vocabulary import Vocabulary
from ..space import Space


class Request(NamedTuple):
    """The options of `load` that other tools' files take."""

    limit: int | None = None
    encoding: str = "utf-8"
    errors: str = "strict"
    checks_row_count: bool = True  # fastText itself reads as many rows as the header says, or as there are.


def decoded(place: str, numbers: Iterable[int], words: list[bytes], request: Request) -> list[str]:
    """Decode the words. For an error message, `place` is such as "a.txt, line", and `numbers` has one for each word."""
    found: list[str] = []
    try:
        found.extend(word.decode(request.encoding, request.errors) for word in words)
    except UnicodeError:
        number = next(islice(numbers, len(found), None))
        raise InputError(
            f"{place} {number}: the word {words[len(found)][:40]!r} is not {request.encoding}; load or convert the "
            "file with its own encoding= (such as 'latin-1'), or with errors='replace' if only a few words are broken"
        ) from None
    return found


def without_duplicates(
    name: str, words: list[Any], matrix: NDArray[np.float32], counts: NDArray[np.int64] | None = None
) -> Space:
    if not words:
        raise InputError(f"{name} holds no vectors")
    if len(set(words)) < len(words):
        rows = sorted(dict(zip(reversed(words), reversed(range(len(words))), strict=True)).values())
        warn(f"{name} has {len(words) - len(rows):,} duplicate words; the first of each is kept")
        words, matrix, counts = [words[row] for row in rows], matrix[rows], None if counts is None else counts[rows]
    kind = pa.large_string() if isinstance(words[0], str) else pa.int64()
    return Space(Vocabulary(pa.array(words, kind), counts), matrix)


def spelled(vocabulary: Vocabulary, format: str, forbidden: str) -> pa.Array:
    """The words as strings, if none matches what the format cannot hold."""
    words = vocabulary.array.cast(pa.large_string())
    if len(bad := words.filter(pc.match_substring_regex(words, forbidden))):
        raise InputError(f"the {format} format cannot hold the word {bad[0].as_py()!r}; rename it, or save as Parquet")
    return words
