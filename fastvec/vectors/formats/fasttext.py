"""Word vectors in fastText's model file. A word's vector is the mean of its own row and its n-grams' rows."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base import machine
from ..space import Space
from ..subwords import NgramRule, Subwords, row_blocks
from .fasttext_file import MAGIC, SHAPE, Arguments, Head, Input, dense_blocks, read_head, read_shape
from .words import Request, decoded, spelled, without_duplicates


def read(name: str, blocks: Iterator[bytes], start: bytes, file_size: int | None, request: Request) -> Space:
    """`blocks` begin with `start`. The size is unknown for a pipe or a compressed file."""
    source, has_magic = Input(name, blocks, file_size), start.startswith(MAGIC)
    head = read_head(source, has_magic)
    if head.kept is not None or (has_magic and source.take(1, "input matrix") == b"\1"):
        raise ValueError(f"{name} is a quantised classifier (.ftz), and word vectors are needed; use its .bin")
    settings, raw_words, counts = head.settings, head.entries[: head.n_words], head.counts if head.n_tokens else None
    read_shape(source, head.input_rows, settings.dim, "input matrix")
    output_bytes = 4 * settings.dim * head.output_rows
    dim, size = settings.dim, min(len(raw_words), request.limit or len(raw_words))
    rule = NgramRule.if_any(settings.min_ngram, settings.max_ngram, settings.buckets)
    whole = source.position + 4 * dim * (len(raw_words) + settings.buckets) + has_magic + SHAPE.size + output_bytes
    if file_size not in (None, whole):
        source.refuse(f"it has {file_size:,} bytes where its header calls for {whole:,}")
    machine.require_memory(4 * dim * (size + (rule.buckets if rule else 0)), name, "load its .vec file, with limit=")
    words, hashed = decoded(f"{name}, row", count(1), raw_words[:size], request), pa.array(raw_words, pa.large_binary())
    del raw_words, head

    matrix, subwords = source.rows(size, dim), None
    source.skip(4 * dim * (len(hashed) - size), "input matrix")
    if rule:
        subwords = Subwords.from_dense(rule, source.rows(rule.buckets, dim))
        subwords = replace(subwords, encoding=codecs.lookup(request.encoding).name.removesuffix("-sig"))
    source.skip(whole - output_bytes - source.position, "output matrix")
    # Only a file that we wrote has nothing in its output matrix. fastText's own compose a vector for any string.
    if source.skip(output_bytes, "output matrix") and subwords and len(subwords.used) < settings.buckets:
        subwords = subwords.knowing(hashed)
    if not source.is_spent():
        source.refuse("it goes on after its last matrix")
    if subwords:
        for part in row_blocks(size):
            sums, sizes = subwords.sums(hashed[part], every_word=not has_magic)  # The oldest split "</s>" too.
            matrix[part] = (matrix[part] + sums) / (1 + sizes[:, None])
    space = without_duplicates(name, words, matrix, None if counts is None else counts[:size])
    return Space(space.vocabulary, space.matrix, subwords)


def blocks(space: Space) -> Iterator[Any]:
    """The file, piece by piece. Its output matrix is zeros, as before training: final vectors have none that fits."""
    vocabulary, matrix, subwords = space.vocabulary, space.matrix[:], space.subwords
    words, (size, dim) = spelled(vocabulary, "fasttext", r"^$|\x00"), matrix.shape
    if subwords:
        subwords.check_dense()
    settings = Arguments(dim, **(subwords.rule._asdict() if subwords else {}))
    # Readers drop a word whose count is 0, so unknown counts are written as 1, with a total of 0 to tell so.
    counts = np.broadcast_to(0, size) if vocabulary.counts is None else vocabulary.counts
    entries = words.cast(pa.large_binary())
    yield from Head(settings, entries, np.maximum(counts, 1), size, int(counts.sum())).blocks()
    rows: Iterator[Any] = iter([matrix])
    if subwords:
        buckets = (subwords.dense(part.start, part.stop) for part in row_blocks(settings.buckets))
        rows = chain(subwords.own_rows(words, matrix), buckets)
    yield from dense_blocks(size + settings.buckets, dim, rows)
    yield from dense_blocks(size, dim, [np.broadcast_to(np.float32(0), matrix.shape)])
