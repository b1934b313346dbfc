"""Opening whatever was saved: vectors, a model or a classifier."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, cast

from . import vectors
from ._base import store
from ._base.atomic import PathLike
from ._base.checks import check_decoding
from .classify import Classifier
from .classify.classifier import CLASSIFIER_FILE, from_contents, from_fasttext
from .text import files
from .vectors import Vectors, formats
from .vectors.formats import fasttext_file
from .vectors.formats.words import Request, decoded

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # To a type checker it is `Vectors`, unless the caller says otherwise: `classifier: Classifier = load(path)`.
    Loaded = TypeVar("Loaded", bound=Vectors | Classifier, default=Vectors)


def _is_supervised(path: Path) -> bool:
    """Whether it is one of fastText's classifiers. A file that cannot be read is left to the reader of vectors."""
    with suppress(OSError, ValueError):
        for file in files.unpack(path) if path.is_file() else ():
            with file.reporting_damage():
                start = file.stream.read(100)
            return fasttext_file.recognises(start) and fasttext_file.kind_in(start) == fasttext_file.SUPERVISED
    return False


def load(  # type: ignore[type-var]
    path: PathLike, *, limit: int | None = None, errors: str = "strict", encoding: str = "utf-8", mmap: bool = False
) -> "Loaded":
    """Open fastvec's Parquet, word2vec text or binary, GloVe text, fastText's .vec, .bin or .ftz, or a CSV table.

    Any but the first may be compressed. It returns a `Model` or a `Classifier` where one was saved, and else `Vectors`.

    Args:
        limit: Keep only the first words.
        errors, encoding: How to decode the words in other tools' files, as for `open`.
        mmap: Use the numbers where they lie in a Parquet file, so that processes share them. Nothing may then write
            into that file: the answers would change, or the process crash. `save` over it is safe.
    """
    path = Path(path).expanduser()
    is_ours = formats.is_parquet(path)
    if not (store.kind_of(path) == CLASSIFIER_FILE.name if is_ours else _is_supervised(path)):
        return cast("Loaded", vectors.load(path, limit=limit, errors=errors, encoding=encoding, mmap=mmap))
    if limit is not None:
        raise ValueError(f"limit= keeps the first words of vectors, and {path} is a classifier; leave it out")
    if is_ours:
        return cast("Loaded", from_contents(store.Stored(path, CLASSIFIER_FILE).read(mapped=mmap)))
    if mmap:
        raise ValueError(f"mmap=True needs a classifier that fastvec trained; load {path} without it")
    from .classify.fasttext_model import FastTextModel  # Only now, because it loads Numba.

    check_decoding(encoding, errors)
    model = FastTextModel.open(path)
    labels = decoded(f"{path}, label", count(1), model.labels, Request(None, encoding, errors))
    return cast("Loaded", from_fasttext(model, labels, encoding))
