"""Opening whatever was saved: vectors, a model, a classifier or a document index."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from . import vectors
from ._base import store
from ._base.atomic import PathLike
from ._base.calls import running
from ._base.checks import check_decoding
from .classify import Classifier
from .classify.classifier import CLASSIFIER_FILE, from_contents, from_fasttext
from .search import index
from .text import files
from .vectors import Vectors, formats
from .vectors.formats import compact, fasttext_file
from .vectors.formats.words import Request, decoded

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # To a type checker it is `Vectors`, unless the caller says otherwise: `classifier: Classifier = load(path)`.
    Loaded = TypeVar("Loaded", bound=Vectors | Classifier | index.DocumentIndex, default=Vectors)

_FASTTEXT = "classifier of fastText's"
_READERS: dict[Any, tuple[store.Kind, Callable[[store.Contents, None, Path], object]]] = {
    CLASSIFIER_FILE.name: (CLASSIFIER_FILE, from_contents),
    index.INDEX_FILE.name: (index.INDEX_FILE, index.from_contents),
}


def _is_supervised(path: Path) -> bool:
    """Whether it is one of fastText's classifiers. A file that cannot be read is left to the reader of vectors."""
    with suppress(OSError, ValueError):
        for file in files.unpack(path) if path.is_file() else ():
            with file.reporting_damage():
                start = file.stream.read(100)
            return fasttext_file.recognises(start) and fasttext_file.kind_in(start) == fasttext_file.SUPERVISED
    return False


def load(  # type: ignore[type-var]
    path: PathLike,
    *,
    limit: int | None = None,
    errors: str = "strict",
    encoding: str = "utf-8",
    mmap: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> "Loaded":
    """Open fastvec's Parquet, word2vec text or binary, GloVe text, fastText's .vec, .bin or .ftz, or a CSV table.

    Any but the first may be compressed. It returns a `Model`, a `Classifier` or a `DocumentIndex` where one was saved,
    and else `Vectors`.

    Args:
        limit: Keep only the first words.
        errors, encoding: How to decode the words in other tools' files, as for `open`.
        mmap: Use the numbers where they lie in a Parquet file, so that only what an answer needs is read, and
            processes share it. Replace that file with `save` or `mv`. Once something has written into it, each query
            is an error.
    """
    with running(threads, progress):
        return cast("Loaded", _loaded(Path(path).expanduser(), limit, errors, encoding, mmap))


def _loaded(path: Path, limit: int | None, errors: str, encoding: str, mmap: bool) -> object:
    kind = compact.kind_held(path) if formats.is_parquet(path) else _is_supervised(path) and _FASTTEXT
    if kind not in (*_READERS, _FASTTEXT):
        return vectors.load(path, limit=limit, errors=errors, encoding=encoding, mmap=mmap)
    if limit is not None:
        raise ValueError(f"limit= keeps the first words of vectors, and {path} is a {kind}; leave it out")
    if kind in _READERS:
        stored_kind, reader = _READERS[kind]
        return reader(compact.read(path, (stored_kind,), None, mmap), None, path)
    if mmap:
        raise ValueError(f"mmap=True needs a classifier that fastvec trained; load {path} without it")
    from .classify.fasttext_model import FastTextModel  # Only now, because it loads Numba.

    check_decoding(encoding, errors)
    model = FastTextModel.open(path)
    labels = decoded(f"{path}, label", count(1), model.labels, Request(None, encoding, errors))
    return from_fasttext(model, labels, encoding)
