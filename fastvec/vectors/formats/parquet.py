"""fastvec's own format: one row a word, with its count and its vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..._base import store
from ..._base.atomic import PathLike
from ...corpus.vocabulary import Vocabulary
from ...text.recipe import Recipe
from .contents import Contents

VECTORS_FILE, MODEL_FILE = store.Kind("vectors"), store.Kind("model")
MAPPED_BYTES = 1 << 30  # A matrix up to this size is one page, and opens mapped. A page cannot reach 2 GB.
GROUP_BYTES = 1 << 26  # A larger one is written in pieces of this size, and read into memory.


def matrix_field(name: str, width: int) -> pa.Field:
    return pa.field(name, pa.list_(pa.field("element", pa.float32(), nullable=False), width), nullable=False)


def matrix_column(rows: NDArray[np.float32], field: pa.Field) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(np.ascontiguousarray(rows).ravel(), type=field.type)


def write(contents: Contents, path: PathLike) -> None:
    vocabulary, size = contents.vocabulary, len(contents.matrix)
    matrices = {"vector": contents.matrix} | (contents.tables or {})
    fields = [matrix_field(name, matrix.shape[1]) for name, matrix in matrices.items()]
    counts = pa.nulls(size, pa.int64()) if vocabulary.counts is None else pa.array(vocabulary.counts)
    step = size if contents.matrix.nbytes <= MAPPED_BYTES else GROUP_BYTES // contents.matrix[0].nbytes

    def groups() -> Iterator[dict[str, Any]]:
        for part in (slice(start, start + step) for start in range(0, size, step)):
            columns = {field.name: matrix_column(matrices[field.name][part], field) for field in fields}
            yield {"word": vocabulary.array[part], "count": counts[part]} | columns

    header = (vocabulary.recipe.to_json() if vocabulary.recipe else {}) | (contents.training or {})
    schema = pa.schema([("word", vocabulary.array.type), ("count", pa.int64()), *fields])
    store.write(
        path, MODEL_FILE if contents.training else VECTORS_FILE, lambda: header, schema, groups(), aligned="vector"
    )


def read(path: PathLike, limit: int | None) -> Contents:
    stored = store.Stored(path, VECTORS_FILE, MODEL_FILE)
    size = min(stored.parquet.metadata.num_rows, limit or stored.parquet.metadata.num_rows)
    words, counts = stored.head("word", size), stored.head("count", size)
    recipe = Recipe.from_json(stored.header) if "tokenizer" in stored.header else None
    matrices = {}
    for field in list(stored.parquet.schema_arrow)[2:]:
        parts = [part.reshape(-1, field.type.list_size) for part in stored.mapped(field.name, np.float32)]
        parts = parts[: -(-size // len(parts[0]))]
        matrices[field.name] = (parts[0] if len(parts) == 1 else np.concatenate(parts))[:size]
    vocabulary = Vocabulary(words, None if counts.null_count else counts.to_numpy(), recipe)
    return Contents(vocabulary, matrices.pop("vector"), stored.header if matrices else None, matrices)
