"""Every kind of stored file, and `load`, which opens any of them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ._base import store
from ._base.checks import InputError, PathLike
from ._base.threads import running
from .classify.classifier import CLASSIFIERS, Classifier, from_fasttext
from .corpus.corpus import CORPORA, Corpus
from .counts import COUNTS, Cooccurrence
from .search.index import INDEXES, DocumentIndex
from .training.checkpoint import CHECKPOINTS
from .vectors import Vectors, formats
from .vectors.fasttext.file import is_classifier
from .vectors.formats.compaction import COMPACT_FILE
from .vectors.model import MODELS, VECTORS, as_vectors

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    # To a type checker it is `Vectors`, unless the caller says otherwise: `classifier: Classifier = load(path)`.
    Loaded = TypeVar("Loaded", bound=Vectors | Classifier | DocumentIndex | Corpus | Cooccurrence, default=Vectors)

KINDS = {each.kind.name: each for each in (CORPORA, COUNTS, VECTORS, MODELS, CHECKPOINTS, CLASSIFIERS, INDEXES)}


def _storable_in(path: Path) -> store.Storable:
    """The handler for this kind of file. Another tool's file holds a fastText classifier, or else vectors."""
    name = formats.kind_in(path)
    if name is None:
        return CLASSIFIERS if is_classifier(path) else VECTORS
    if name not in KINDS:
        raise InputError(f"{path} holds a {name}, which this fastvec does not know; upgrade fastvec")
    return KINDS[name]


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

    Any but the first may be compressed. It returns what was stored: a `Model`, a `Classifier`, a `DocumentIndex`, a
    `Corpus`, a `Cooccurrence`, or else `Vectors`.

    Args:
        limit: Keep only the first words of vectors.
        errors, encoding: How to decode the words in other tools' files, as for `open`.
        mmap: Use the numbers where they lie in a Parquet file, so that only what an answer needs is read, and
            processes share it. Replace that file with `save` or `mv`. If it is changed in place while it is mapped,
            queries raise an error. A corpus and counts are always mapped.
    """
    path = Path(path).expanduser()
    with running(threads, progress):
        storable = _storable_in(path)
        if storable in (VECTORS, MODELS):
            return cast("Loaded", as_vectors(path, limit=limit, errors=errors, encoding=encoding, mmap=mmap))
        if storable is CHECKPOINTS:
            raise InputError(
                f"{path} is a checkpoint, which has no words; pass it to train as checkpoint= to finish it"
            )
        if limit is not None:
            raise InputError(
                f"limit= keeps the first words of vectors, and {path} is a {storable.kind.name}; leave it out"
            )
        if formats.is_parquet(path):
            return cast("Loaded", storable.open(path, None, mmap))
        if mmap:
            raise InputError(f"mmap=True needs a classifier that fastvec trained; load {path} without it")
        return cast("Loaded", from_fasttext(path, encoding, errors))


def describe(file: PathLike) -> dict[str, Any]:
    """The main facts about any file that `load` opens, or about a checkpoint."""
    path = Path(file).expanduser()
    storable = _storable_in(path)
    opened = storable.open(path, None, True) if formats.kind_in(path) else load(path)
    is_compact = store.kind_of(path) == COMPACT_FILE.name
    return {"kind": storable.kind.name} | ({"compact": True} if is_compact else {}) | storable.describe(opened)
