"""Steps and schedulers know nothing of words: documents and labels train through them too."""

from functools import partial

import numpy as np
import pytest

from fastvec.corpus.huffman import huffman_tree
from fastvec.training.loop import Scheduled
from fastvec.training.schedule import scheduler_for
from fastvec.training.step import Step
from fastvec.training.step.examples import Context
from fastvec.training.step.hidden import MeanOfRows, OwnRow
from fastvec.training.step.losses import HierarchicalSoftmax, NegativeSampling
from fastvec.training.table import Layout, randomise

WORDS, LABELS, LENGTH = 40, 4, 12
LABEL_OF = np.arange(160) % LABELS
DOCUMENTS = LABELS * np.random.default_rng(0).integers(WORDS // LABELS, size=(160, LENGTH)) + LABEL_OF[:, None]


class Documents:
    """A source whose chunks are ten documents each. `relabel` says what their places' inputs or targets are."""

    dim, epochs, chunks, chunk_length, group, corpus = 8, 30, 16, 10 * LENGTH, 1, None

    def __init__(self, step, relabel):
        self.step, self.layout, self._relabel = step, step.layout, relabel

    def jobs(self, epoch, numbers):
        return (partial(self._prepare, epoch * self.chunks + part.start, 10 * part.start) for part in numbers)

    def _prepare(self, seed, first):
        tokens = np.pad(DOCUMENTS[first : first + 10], ((0, 0), (0, 1)), constant_values=-1).astype(np.int32).ravel()
        examples = self.step.hidden.context.examples(tokens, 0, len(tokens), seed)
        owners = np.resize(np.arange(first, first + 10).repeat(LENGTH), len(examples.inputs))
        return self.step.prepare(self._relabel(examples, owners), seed, 0.05)


def trained(source, threads, deterministic):
    trainer = Scheduled(scheduler_for(source, threads, deterministic), DOCUMENTS.size, source.step.untrained_loss)
    randomise(trainer.table[source.step.inputs], seed=0)
    for epoch in range(source.epochs):
        assert sum(tally.chunks for tally in trainer.run(epoch, 0)) == source.chunks
    return trainer.table


SCHEDULERS = pytest.mark.parametrize(("threads", "deterministic"), [(1, False), (3, False), (3, True)])


@SCHEDULERS
@pytest.mark.slow
def test_a_documents_row_predicts_its_words(threads, deterministic):
    layout, hidden = Layout({("contexts",): WORDS, ("documents",): len(DOCUMENTS)}), OwnRow(Context(1, LENGTH), 10)
    noise = NegativeSampling(layout["contexts"], np.full(WORDS, 1 / WORDS), 5, hidden, 4)
    step = Step(layout, layout.factors(), hidden, noise, inputs="documents")
    table = trained(Documents(step, lambda examples, owners: examples._replace(inputs=owners)), threads, deterministic)
    assert ((table["documents"] @ table["contexts"].T).argmax(axis=1) % LABELS == LABEL_OF).all()


@SCHEDULERS
@pytest.mark.parametrize("has_tree", [False, True])
@pytest.mark.slow
def test_words_predict_their_documents_label(threads, deterministic, has_tree):
    layout, hidden = Layout({("labels",): LABELS, ("inputs",): WORDS}), MeanOfRows(Context(LENGTH, LENGTH), LENGTH, 10)
    noise = NegativeSampling(layout["labels"], np.full(LABELS, 1 / LABELS), 2, hidden, 1, skips_targets=True)
    tree = HierarchicalSoftmax(layout["labels"], huffman_tree(np.ones(LABELS, np.int64)))
    step = Step(layout, layout.factors(), hidden, *((None, tree) if has_tree else (noise,)))
    source = Documents(step, lambda examples, owners: examples._replace(targets=LABEL_OF[owners]))
    table = trained(source, threads, deterministic)
    (prepare,) = source.jobs(0, [range(1)])
    tally = prepare().train(table.rows)
    assert tally.loss / tally.terms < 0.05 * step.untrained_loss
