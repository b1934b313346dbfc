"""Documents with labels."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

from .._base.atomic import PathLike
from .sources import Reader


class Labelled(NamedTuple):
    """Documents, as text or token lists, and the label of each."""

    documents: Sequence[Any]
    labels: Sequence[Hashable]

    @classmethod
    def read(cls, path: PathLike, column: str, label_column: str, *, encoding: str | None = None) -> Self:
        """Two columns of a CSV, JSON Lines or Parquet table. Rows that have neither are skipped."""
        documents, labels = (
            list(Reader(column=name, encoding=encoding).cells(path)) for name in (column, label_column)
        )
        labels = [label.strip() if isinstance(label, str) else label for label in labels]
        rows = [(text, label) for text, label in zip(documents, labels, strict=True) if text or label not in (None, "")]
        return cls([text for text, _ in rows], [label for _, label in rows])
