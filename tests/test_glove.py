import numpy as np
import pytest

import fastvec
from fastvec.kernels import glove
from fastvec.settings import make_settings
from fastvec.training.glove import Glove
from fastvec.training.rows import padded


def glove_step(table, width, word, contexts, counts, x_max, rate, gain):
    """One word against some of its contexts. Rows end with a bias and a sum of squares."""
    w, c = table[2 * word], table[2 * contexts + 1]
    errors = c[:, :width] @ w[:width] + w[width] + c[:, width] - np.log(counts)
    slopes = np.minimum(1, (counts / x_max) ** 0.75) * errors
    w[width + 1] += gain * np.sum(slopes**2)
    c[:, width + 1] += gain * slopes**2
    word_moves, context_moves = -rate * slopes / np.sqrt(w[width + 1]), -rate * slopes / np.sqrt(c[:, width + 1])
    before = np.append(w[:width], 1)
    w[: width + 1] += word_moves @ np.column_stack([c[:, :width], np.ones(len(c))])
    c[:, : width + 1] += np.outer(context_moves, before)
    table[2 * contexts + 1] = c
    return np.sum(slopes * errors)


@pytest.mark.parametrize("dim", [1, 7, 17, 100, 129])
def test_glove_matches_its_twin(dim):
    counts = fastvec.cooccurrence(np.random.default_rng(dim).zipf(1.3, (30, 90)) % 200, 4, "harmonic", 1)
    trainer = Glove(counts, make_settings("glove", {"dim": dim, "x_max": 5, "learning_rate": 0.05}), 1, False)
    expected, matrix, classes = trainer.table.rows.astype(np.float64), counts.matrix.toarray(), trainer.cells.classes
    losses = glove.train_blocks(trainer.table.rows, trainer.width, trainer.cells, trainer.objective, 0, classes**2)
    loss = 0
    for diagonal, a in np.ndindex(classes, classes):
        for word in range(a, len(matrix), classes):
            contexts = np.array([j for j in matrix[word].nonzero()[0] if j % classes == (a + diagonal) % classes])
            for part in (contexts[k : k + 8] for k in range(0, len(contexts), 8)):
                loss += glove_step(expected, padded(dim), word, part, matrix[word, part], 5, 0.05, glove.GAIN)
    assert losses.sum() == pytest.approx(loss, rel=1e-4)
    np.testing.assert_allclose(trainer.table.rows, expected, atol=5e-4)
