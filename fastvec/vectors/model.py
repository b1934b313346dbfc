"""Vectors with the record of their training, and loading either kind."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from .._base import store
from .._base.arrays import frozen
from .._base.atomic import PathLike
from .._base.checks import check_decoding, whole_number
from .._base.table import Table
from ..corpus.vocabulary import Vocabulary
from ..settings import MethodSettings, Settings, make_settings
from ..text.tokenizer import Tokenize
from . import formats
from .formats import parquet
from .subwords import Subwords
from .vectors import Vectors


class Epoch(NamedTuple):
    """One pass over the data: its number from 1, its mean loss for each prediction or cell, and its duration."""

    epoch: int
    loss: float
    seconds: float


class Model(Vectors):
    """What `fastvec.train` returns.

    Attributes:
        settings: The options in force, including those chosen from the corpus's size, and `method`.
        history: One record an epoch.
        input_vectors, context_vectors: The two tables as trained, before `combine` and `subtract_mean`.
        explained_share: For SVD, the share of the squared singular values that is kept. Otherwise None.
        extras: Other arrays that training needs in order to continue, such as position weights.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        matrix: NDArray[np.float32],
        input_vectors: NDArray[np.float32],
        context_vectors: NDArray[np.float32],
        settings: MethodSettings,
        history: Iterable[Epoch] = (),
        explained_share: float | None = None,
        *,
        subwords: Subwords | None = None,
        extras: Mapping[str, NDArray[np.float32]] | None = None,
    ) -> None:
        if subwords and subwords.known is None:
            subwords = subwords.knowing(vocabulary.array)
        super().__init__(vocabulary, matrix, subwords=subwords)
        self.extras = {name: frozen(np.asarray(array, np.float32)) for name, array in (extras or {}).items()}
        self.input_vectors, self.context_vectors = frozen(input_vectors), frozen(context_vectors)
        self.settings = cast(Settings, settings)
        self.history = tuple(history)
        self.explained_share = explained_share

    def _repr_html_(self) -> str:
        return Table([summary(self) | {"first words": ", ".join(map(str, self.words[:8]))}])._repr_html_()

    def _contents(self) -> store.Contents:
        _, header, table, arrays = super()._contents()
        training = {
            "method": self.settings.method,
            "settings": asdict(self.settings),
            "history": [record._asdict() for record in self.history],
            "explained_share": self.explained_share,
        }
        return store.Contents(
            parquet.MODEL_FILE,
            header | training,
            {**table, "input_vector": self.input_vectors, "context_vector": self.context_vectors},
            {**arrays, **{f"extras.{name}": array for name, array in self.extras.items()}},
        )


def from_contents(contents: store.Contents, function: Tokenize | None = None) -> Vectors:
    """The vectors or the model that a file or a pickle holds. Only a pickle keeps a user's tokenising `function`."""
    space, header = parquet.space_in(contents, function), contents.header
    if contents.kind is parquet.VECTORS_FILE:
        return Vectors(space.vocabulary, space.matrix[:], subwords=space.subwords)
    return Model(
        space.vocabulary,
        space.matrix[:],
        contents.table["input_vector"],
        contents.table["context_vector"],
        make_settings(header["method"], header["settings"]),
        [Epoch(**record) for record in header["history"]],
        header["explained_share"],
        subwords=space.subwords,
        extras=contents.arrays_in("extras"),
    )


def summary(vectors: Vectors) -> dict[str, Any]:
    """The main facts about any vectors."""
    sizes = {"words": len(vectors), "dim": vectors.dim}
    if not isinstance(vectors, Model):
        return sizes
    facts = {"method": vectors.settings.method} | sizes
    if not vectors.history:
        return facts | {"explained share": vectors.explained_share}
    seconds = sum(record.seconds for record in vectors.history)
    return facts | {"epochs": len(vectors.history), "loss": vectors.history[-1].loss, "seconds": seconds}


def load(
    path: PathLike, *, limit: int | None = None, errors: str = "strict", encoding: str = "utf-8", mmap: bool = False
) -> Vectors:
    """What `fastvec.load` does, where only word vectors will do."""
    check_decoding(encoding, errors)
    limit, path = limit if limit is None else whole_number("limit", limit, 1), Path(path).expanduser()
    if formats.is_parquet(path):
        return from_contents(store.Stored(path, parquet.VECTORS_FILE, parquet.MODEL_FILE).read(limit, mmap))
    if mmap and path.exists():
        raise ValueError(f"mmap=True needs fastvec's own format; load {path} without it, and save it as .parquet")
    space = formats.read(path, formats.Request(limit, encoding, errors))
    return Vectors(space.vocabulary, space.matrix[:], subwords=space.subwords)
