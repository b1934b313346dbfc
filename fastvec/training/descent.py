"""A whole run of skip-gram, CBOW or GloVe, from settings to model."""

from dataclasses import asdict

from .._base.parallel import thread_count
from ..corpus.selection import Selection
from ..counts import Cooccurrence
from ..counts.cells import no_pairs_error
from ..settings import DescentSettings, GloveSettings, Word2VecSettings
from ..vectors import Epoch, Model, Vectors
from .chunks import Chunks
from .controls import Controls
from .fresh_start import FreshStart
from .glove import Glove
from .loop import run_epochs
from .trainer import Trainer
from .warm_start import WarmStart
from .word2vec import Word2Vec


def descend(
    data: Selection | Cooccurrence, settings: DescentSettings, controls: Controls, new_word_gain: float
) -> Model:
    """The rows of words that `init` lacks multiply the learning rate by `new_word_gain`."""
    threads, progress, on_epoch, checkpoint, init, freeze, cluster = controls
    start = (
        FreshStart(data.vocabulary, settings)
        if init is None
        else WarmStart(init, data.vocabulary, settings, freeze, new_word_gain)
    )
    if checkpoint:
        digest = data.digest if isinstance(data, Cooccurrence) else data.tokens.digest
        inputs = {"corpus": digest, "init": start.digest(), "freeze": bool(freeze), "method": settings.method}
        checkpoint.claim(inputs | asdict(settings))
    trainer: Trainer
    if isinstance(data, Cooccurrence):
        assert isinstance(settings, GloveSettings)
        trainer, ngrams = Glove(data, settings, thread_count(threads), progress), None
    else:
        assert isinstance(settings, Word2VecSettings)
        if data.tokens.longest_document < 2:
            raise no_pairs_error()
        trainer = word2vec = Word2Vec(Chunks(data, settings, start.gains), threads, cluster)
        ngrams = word2vec.ngrams
    start.load_into(trainer.table, ngrams)

    def report(record: Epoch) -> None:
        assert on_epoch
        model = start.model(trainer.table, ngrams, (), is_last=False)
        on_epoch(record, Vectors(model.vocabulary, model.matrix, subwords=model.subwords))

    history = run_epochs(trainer, settings, progress, report if on_epoch else None, checkpoint)
    return start.model(trainer.table, ngrams, history, is_last=True)
