"""Opening whatever was saved: vectors, a model or a classifier."""

from pathlib import Path
from typing import TYPE_CHECKING, cast

from . import vectors
from ._base import store
from ._base.atomic import PathLike
from .classify import Classifier
from .classify.classifier import CLASSIFIER_FILE, from_contents
from .vectors import Vectors, formats

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # To a type checker it is `Vectors`, unless the caller says otherwise: `classifier: Classifier = load(path)`.
    Loaded = TypeVar("Loaded", bound=Vectors | Classifier, default=Vectors)


def load(  # type: ignore[type-var]
    path: PathLike, *, limit: int | None = None, errors: str = "strict", encoding: str = "utf-8", mmap: bool = False
) -> "Loaded":
    """Open fastvec's Parquet, word2vec text or binary, GloVe text, fastText's .vec or .bin, or a CSV table.

    Any but the first may be compressed. It returns a `Model` or a `Classifier` where one was saved, and else `Vectors`.

    Args:
        limit: Keep only the first words.
        errors, encoding: How to decode the words in other tools' files, as for `open`.
        mmap: Use the numbers where they lie in a Parquet file, so that processes share them. Nothing may then write
            into that file: the answers would change, or the process crash. `save` over it is safe.
    """
    path = Path(path).expanduser()
    if not (formats.is_parquet(path) and store.kind_of(path) == CLASSIFIER_FILE.name):
        return cast("Loaded", vectors.load(path, limit=limit, errors=errors, encoding=encoding, mmap=mmap))
    if limit is not None:
        raise ValueError(f"limit= keeps the first words of vectors, and {path} is a classifier; leave it out")
    return cast("Loaded", from_contents(store.Stored(path, CLASSIFIER_FILE).read(mapped=mmap)))
