"""Another tool's Parquet table of words and their vectors, as Spark saves one."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._base.checks import InputError
from ..._base.parallel import ThreadPool
from ...text import files
from ...text.columns import is_text, unpacked
from ...text.formats import content_of, tables
from ..fasttext.file import MAX_FILE_DIM
from ..space import Space
from .words import Request, without_duplicates

_LISTS = pa.ListType | pa.LargeListType | pa.FixedSizeListType


def _holds_vectors(kind: pa.DataType) -> bool:
    """Spark's own type of vector is a structure, whose "values" are all there if it is dense."""
    if pa.types.is_struct(kind):
        return kind.get_field_index("values") >= 0 and _holds_vectors(kind.field("values").type)
    return isinstance(kind, _LISTS) and bool(pa.types.is_floating(kind.value_type))


def _columns(path: Path) -> list[str]:
    schema = pq.read_schema(path)
    kinds = {
        field.name: field.type.value_type if pa.types.is_dictionary(field.type) else field.type for field in schema
    }
    words = [name for name, kind in kinds.items() if is_text(kind)]
    words = words or [name for name, kind in kinds.items() if pa.types.is_integer(kind)]
    vectors = [name for name, kind in kinds.items() if _holds_vectors(kind)]
    if len(words) != 1 or len(vectors) != 1:
        raise InputError(
            f"{path} is a Parquet table that fastvec did not write, and it needs one column of words and one of lists "
            "of floats; read it with pandas, and pass the words and the matrix to fastvec.Vectors"
        )
    return [words[0], f"{vectors[0]}.values" if pa.types.is_struct(kinds[vectors[0]]) else vectors[0]]


def read(path: Path, request: Request) -> Space:
    columns = _columns(path)
    words: list[Any] = []
    values = bytearray()
    widths = set()
    for file in files.unpack(path):
        for rows in tables.columnar(content_of(file, "parquet", None, "strict"), columns, ThreadPool(1)):
            own, vectors = (unpacked(column)[: request.limit and request.limit - len(words)] for column in rows.columns)
            words += own.to_pylist()
            widths |= set(pc.list_value_length(vectors).unique().to_pylist())
            values += vectors.flatten().to_numpy(zero_copy_only=False).astype(np.float32).data
            if len(words) == request.limit:
                break
    numbers = np.frombuffer(values, np.float32)
    if (
        None in words
        or len(widths) > 1
        or not widths <= set(range(1, MAX_FILE_DIM + 1))
        or not np.isfinite(numbers).all()
    ):
        raise InputError(f"{path} must have a word in each row, and equally many finite numbers; drop the other rows")
    return without_duplicates(str(path), words, numbers.reshape(len(words), max(widths, default=1)))
