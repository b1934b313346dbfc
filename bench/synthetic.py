"""Seeded Zipfian text with planted topics, so that a run of any size can check that it learned something."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

import fastvec

COMMON = 50  # The most frequent words belong to no topic, like "the". Any other word w has topic w % topics.
DOCUMENT = 100


def id_batches(tokens: int, words: int, topics: int = 20, seed: int = 0) -> Iterator[NDArray[np.int64]]:
    """Arrays of documents. Word w has a chance of about 1 / w, and half of a document's words are of its topic."""
    generator = np.random.default_rng(seed)
    for done in range(0, tokens // DOCUMENT, 10_000):
        shape = min(10_000, tokens // DOCUMENT - done), DOCUMENT
        ids = np.exp(generator.random(shape) * np.log(words)).astype(np.int64)
        on_topic = (generator.random(shape, np.float32) < 0.5) & (ids >= COMMON + topics)
        yield np.where(on_topic, ids - ids % topics + generator.integers(topics, size=(shape[0], 1)), ids)


def text_batches(tokens: int, words: int, topics: int = 20, seed: int = 0) -> pa.RecordBatchReader:
    """The same documents as a stream of text, in which word 17 is "17"."""

    def batches() -> Iterator[pa.RecordBatch]:
        for ids in id_batches(tokens, words, topics, seed):
            lists = pa.ListArray.from_arrays(
                np.arange(len(ids) + 1) * DOCUMENT, pa.array(ids.ravel()).cast(pa.string())
            )
            yield pa.record_batch({"text": pc.binary_join(lists, " ")})

    return pa.RecordBatchReader.from_batches(pa.schema([("text", pa.string())]), batches())


def topic_score(vectors: fastvec.Vectors, topics: int = 20, most: int = 2000) -> float:
    """The share of frequent words' 5 nearest neighbours that have their topic. Chance is 1 / topics."""
    words = [word for word in vectors.words[:most] if int(word) >= COMMON + topics]
    frequent = fastvec.Vectors(words, [vectors[word] for word in words])
    found = zip(words, frequent.most_similar_batch(words, topn=5), strict=True)
    return float(np.mean([int(near) % topics == int(word) % topics for word, nearest in found for near, _ in nearest]))
