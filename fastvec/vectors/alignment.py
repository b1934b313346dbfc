"""Turning one space of vectors so that it lies on another."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._base.checks import InputError, PathLike, check_decoding
from .._base.linalg import procrustes
from .._base.notices import note, warn
from ..corpus.vocabulary import word_list
from ..text import delimited, files, guessing
from ..text.columns import is_table
from ..text.tokenizer import Word
from .space import Space

Dictionary: TypeAlias = Mapping[Word, Word] | Iterable[tuple[Word, Word]] | PathLike


def _shared_rows(source: Space, target: Space) -> NDArray[np.int64]:
    theirs = target.vocabulary.rows
    rows = [(row, theirs[word]) for row, word in enumerate(source.vocabulary.words) if word in theirs]
    if not rows:
        raise InputError("the two have no word in common; pass pairs= of a word here and its match in the other")
    return np.array(rows).T


def _read_pairs(path: PathLike, encoding: str) -> list[list[str]]:
    """The lines of a dictionary, such as MUSE's. A header is one more pair, whose words are unknown."""
    check_decoding(encoding, "strict")
    numbered = enumerate(files.read_text(path, encoding).split("\n"), 1)
    lines = {line: text for line, text in numbered if text.strip()}
    separator = guessing.find_separator(list(lines.values()))
    rows = {
        row.line: [*filter(None, row.cells)] for row in delimited.read_lines(lines.items(), separator) if any(row.cells)
    }
    pairs = {line: cells for line, cells in rows.items() if len(cells) == 2}
    if not pairs:
        raise InputError(f"{path} has no line with two cells, a word here and its match in the other")
    first = min(pairs) if len(pairs) > len(rows) / 2 else 0
    for line in sorted(rows.keys() - pairs.keys()):
        if line > first and not lines[line].startswith("#"):
            raise InputError(f"{path}, line {line}: expected a word and its match, not {lines[line][:60]!r}")
        note(f"{path}, line {line}: skipped {lines[line][:60]!r}")
    return list(pairs.values())


def _paired_rows(source: Space, target: Space, pairs: Any) -> NDArray[np.int64]:
    pairs = pairs.items() if isinstance(pairs, Mapping) else np.asarray(pairs, object) if is_table(pairs) else pairs
    listed = [word_list("each of pairs", pair) for pair in pairs]
    wrong = [pair for pair in listed if len(pair) != 2]
    if wrong:
        raise InputError(f"each of pairs must be a word here and its match in the other, not {wrong[0]!r}")
    rows = np.array([side.vocabulary.find_all([pair[k] for pair in listed]) for k, side in enumerate((source, target))])
    known = (rows >= 0).all(axis=0)
    if not known.any():
        raise InputError("no pair has both words known; each must be a word here and then its match in the other")
    if not known.all():
        share = f"{np.count_nonzero(~known):,} of {len(listed):,} pairs, such as {tuple(listed[known.argmin()])!r}"
        warn(f"{share}, have an unknown word and are left out")
    return np.asarray(rows[:, known])


def fit(source: Space, target: Space, pairs: Dictionary | None, encoding: str) -> NDArray[np.float32]:
    """The rotation of `source` onto `target`."""
    if source.dim != target.dim:
        raise InputError(f"cannot turn {source.dim} dimensions onto {target.dim}; train both with the same dim")
    if isinstance(pairs, str | os.PathLike):
        pairs = [(a, b) for a, b in _read_pairs(pairs, encoding)]
    rows = _shared_rows(source, target) if pairs is None else np.unique(_paired_rows(source, target, pairs), axis=1)
    ours = source.matrix[rows[0]]
    theirs = target.matrix[rows[1]]
    # A word that stands in several pairs still fixes only one direction.
    usable = min(len(np.unique(side)) for side in rows[:, ours.any(axis=1) & theirs.any(axis=1)])
    if usable < source.dim:
        raise InputError(
            f"{usable:,} matched words cannot fix a rotation in {source.dim} dimensions; give at least {source.dim} "
            "in pairs=, not counting repeated words and rows of zeros, or train with a lower dim"
        )
    return procrustes(ours, theirs)
