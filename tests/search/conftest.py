import numpy as np
import pytest

import fastvec

TOPICS = [
    "bank card loan money account credit payment",
    "goal match team player coach league score",
    "doctor nurse patient illness cure clinic fever",
]


@pytest.fixture(scope="session")
def vectors():
    """Each word lies near its topic's axis."""
    generator, words = np.random.default_rng(0), " ".join(TOPICS).split()
    return fastvec.Vectors(words, np.eye(3, 7).repeat(7, axis=0) + generator.normal(0, 0.15, (21, 7)))


@pytest.fixture(scope="session")
def texts():
    """Text k is of topic k % 3, and alone has the word "idk". None has the last word of a topic."""
    generator = np.random.default_rng(1)
    drawn = (generator.choice(["the", *TOPICS[k % 3].split()[:-1]], 2 + k % 9) for k in range(90))
    return [f"{' '.join(words).capitalize()}, id{k}." for k, words in enumerate(drawn)]


@pytest.fixture
def index(texts, vectors):
    return fastvec.DocumentIndex.build(texts, vectors)
