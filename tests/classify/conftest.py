import numpy as np
import pytest

import fastvec


def tickets(count, labels=4, seed=0, telling=0.25, length=8):
    """Each label has ten words of its own, which make up a `telling` share of its texts. A tenth of those mislead."""
    generator = np.random.default_rng(seed)
    numbers = generator.integers(labels, size=count)
    owners = np.where(
        generator.random((count, length)) < 0.1, generator.integers(labels, size=(count, length)), numbers[:, None]
    )
    words = np.where(generator.random((count, length)) < telling, 200 + 10 * owners, 0)
    words += np.where(words, generator.integers(10, size=words.shape), generator.integers(200, size=words.shape))
    return [" ".join(map(spelled, row)) for row in words.tolist()], [f"label{number}" for number in numbers]


def spelled(word):
    """Letters that tell nothing of the word's number."""
    return "".join(chr(97 + (word * 2654435761 >> 5 * k) % 26) for k in range(6))


def accuracy(classifier, texts, labels):
    return np.mean([guess == label for guess, label in zip(classifier.predict(texts), labels, strict=True)])


@pytest.fixture(scope="session")
def classifier():
    return fastvec.train_classifier(*tickets(1500), threads=1)
