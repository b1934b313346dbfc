"""A whole run of skip-gram, CBOW or GloVe, from settings to model."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from .._base.atomic import PathLike
from .._base.parallel import thread_count
from .._base.scratch import scratch_array
from ..corpus import Corpus
from ..counts import Cooccurrence
from ..counts.cells import no_pairs_error
from ..settings import DescentSettings, GloveSettings, Word2VecSettings
from ..vectors import Epoch, Model, Vectors
from .checkpoint import Checkpoint
from .chunks import Chunks
from .cluster import Cluster
from .glove import Glove
from .hogwild import Hogwild
from .loop import run_epochs
from .rounds import Deterministic
from .trainer import Trainer
from .warm_start import WarmStart
from .weights import final_vectors


def _trainer(
    data: Corpus | Cooccurrence, settings: DescentSettings, threads: int | None, progress: bool | None, cluster: Any
) -> Trainer:
    if isinstance(data, Cooccurrence):
        assert isinstance(settings, GloveSettings)
        return Glove(data, settings, thread_count(threads), progress)
    assert isinstance(settings, Word2VecSettings)
    if data.tokens.longest_document < 2:
        raise no_pairs_error()
    chunks = Chunks(data, settings)
    if cluster is not None:
        return Cluster(chunks, cluster, threads)
    return (Deterministic if settings.deterministic else Hogwild)(chunks, thread_count(threads))


def descend(
    data: Corpus | Cooccurrence,
    settings: DescentSettings,
    threads: int | None,
    progress: bool | None,
    on_epoch: Callable[[Epoch, Vectors], object] | None,
    checkpoint: PathLike | None,
    init: Vectors | None,
    cluster: Any,
) -> Model:
    vocabulary = data.vocabulary.frequent(settings.min_count, settings.max_vocab)
    start = None if init is None else WarmStart(init, vocabulary, settings)
    saver = None
    if checkpoint is not None:
        inputs = {
            "corpus": data.digest if isinstance(data, Cooccurrence) else data.tokens.digest,
            "init": start.digest() if start else None,
            "method": settings.method,
        }
        saver = Checkpoint(checkpoint, inputs | asdict(settings))
    trainer = _trainer(data, settings, threads, progress, cluster)
    if start:
        start.load_into(trainer.state()["vector"])

    def report(record: Epoch) -> None:
        assert on_epoch
        table = trainer.state()["vector"]
        if start:
            on_epoch(record, Vectors(start.vocabulary, start.result(table)[0]))
        else:
            matrix = final_vectors(table[::2], table[1::2], settings.combine, settings.subtract_mean)
            on_epoch(record, Vectors(vocabulary, matrix))

    # Room for the result is found now, while a failure costs nothing.
    width = settings.dim * (2 if settings.combine == "concat" else 1)
    matrix = scratch_array(0 if start else len(vocabulary) * width, np.float32).reshape(-1, width)
    history = run_epochs(trainer, settings, progress, report if on_epoch else None, saver)
    table = trainer.state()["vector"]
    if start:
        return Model(start.vocabulary, *start.result(table), settings, history)
    final_vectors(table[::2], table[1::2], settings.combine, settings.subtract_mean, out=matrix)
    return Model(vocabulary, matrix, table[::2], table[1::2], settings, history)
