"""Word vectors in fastText's model file. A word's vector is the mean of its own row and its n-grams' rows."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base import machine
from ..._base.arrays import slices
from ..._base.checks import InputError
from ..fasttext import file
from ..space import Space
from ..subwords import NgramRule, Subwords
from .lines import LoadOptions, decoded, spelled, without_duplicates


def read(name: str, blocks: Iterator[bytes], size: int | None, request: LoadOptions) -> Space:
    """It keeps only what word vectors need, and skips the output matrix and any rows past the limit."""
    reader = file.ModelReader(name, blocks, size)
    header = reader.header
    settings = header.settings
    if (
        settings.model == file.SUPERVISED
        or reader.begin_matrix(header.input_rows, "input matrix")
        or header.kept is not None
    ):
        raise InputError(f"{name} is one of fastText's classifiers, and word vectors are needed")
    dim = settings.dim
    kept = min(header.n_words, request.limit or header.n_words)
    rule = NgramRule.if_any(settings.min_ngram, settings.max_ngram, settings.buckets)
    machine.require_memory(4 * dim * (kept + (rule.buckets if rule else 0)), name, "load its .vec file, with limit=")
    words = decoded(f"{name}, row", count(1), header.entries[:kept], request)
    spellings = pa.array(header.entries[: header.n_words], pa.large_binary())
    header.entries.clear()  # As Python's objects, millions of them would add to the peak.

    matrix = reader.rows(kept, dim)
    reader.skip(4 * dim * (header.n_words - kept), "input matrix")
    subwords = None
    if rule:
        subwords = Subwords.from_dense(rule, reader.rows(rule.buckets, dim))
        subwords = replace(subwords, encoding=codecs.lookup(request.encoding).name.removesuffix("-sig"))
    else:
        reader.skip(4 * dim * settings.buckets, "input matrix")
    reader.begin_matrix(header.n_words, "output matrix")
    # Only a file that we wrote has nothing in its output matrix. fastText's own compose a vector for any string.
    is_ours = reader.skip(4 * dim * header.n_words, "output matrix")
    reader.finish()
    if subwords:
        if is_ours and len(subwords.used) < settings.buckets:
            subwords = subwords.knowing(spellings)
        for rows in slices(kept):
            sums, sizes = subwords.sums(spellings[rows], every_word=not reader.has_magic)  # The oldest split "</s>".
            matrix[rows] = (matrix[rows] + sums) / (1 + sizes[:, None])
    space = without_duplicates(name, words, matrix, header.counts[:kept] if header.n_tokens else None)
    return Space(space.vocabulary, space.matrix, subwords)


def blocks(space: Space) -> Iterator[Any]:
    """The file, piece by piece. Its output matrix is zeros, as before training: final vectors have none that fits."""
    vocabulary = space.vocabulary
    matrix = space.matrix[:]
    subwords = space.subwords
    words = spelled(vocabulary, "fasttext", r"^$|\x00")
    (size, dim) = matrix.shape
    if subwords:
        subwords.check_dense()
    settings = file.FileSettings(dim, **(subwords.rule._asdict() if subwords else {}))
    # Readers drop a word whose count is 0, so unknown counts are written as 1, with a total of 0 to tell so.
    counts = np.broadcast_to(0, size) if vocabulary.counts is None else vocabulary.counts
    entries = words.cast(pa.large_binary())
    header = file.Header(settings, entries, np.maximum(counts, 1), size, int(counts.sum()))
    inputs: Iterator[Any] = iter([matrix])
    if subwords:
        buckets = (subwords.dense(part.start, part.stop) for part in slices(settings.buckets))
        inputs = chain(subwords.own_rows(words, matrix), buckets)
    return file.blocks(header, inputs, [np.broadcast_to(np.float32(0), matrix.shape)])
