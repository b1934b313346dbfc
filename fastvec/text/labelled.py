"""Documents with labels."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.atomic import PathLike
from ..settings import Columns
from .batches import listed
from .labels import read_labelled


class Labelled(NamedTuple):
    """Documents, as text or token lists, and the label of each."""

    documents: Sequence[Any]
    labels: Sequence[Hashable]

    @classmethod
    def read(cls, path: PathLike, column: Columns, label_column: Columns, *, encoding: str | None = None) -> Self:
        """Columns of a CSV, JSON Lines or Parquet table. Rows with no label are skipped, with a warning."""
        options = {"column": column, "encoding": encoding, "source_format": "text"}
        documents, rows = read_labelled(path, None, label_column, False, options)
        texts = [text for batch in documents for text in listed(batch.documents)]
        labels = rows.labels(len(texts))
        if not labels.are_exclusive:
            raise ValueError(f"{path} has rows with several labels, and each needs one; choose another column")
        kept = np.flatnonzero(~labels.is_missing).tolist()
        return cls([texts[row] for row in kept], [labels.names[number] for number in labels.numbers.tolist()])
