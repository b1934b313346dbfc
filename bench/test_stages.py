"""One benchmark for each stage, on generated text.

Rounds are short, on one thread, and measured in CPU time, so their minimum is steady on a busy machine too.
"""

import time

import numpy as np
import pytest

import fastvec
from bench.synthetic import text_batches, topic_score
from fastvec._base.threads import limited_to
from fastvec.text import files

pytestmark = pytest.mark.benchmark(timer=time.process_time, max_time=0.2, min_rounds=2)


@pytest.fixture(autouse=True)
def one_thread():
    with limited_to(1):  # Otherwise BLAS's idle threads would spin, and that would count.
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("bench")


@pytest.fixture(scope="module")
def text(folder):
    path = folder / "text.txt"
    path.write_text("\n".join(text_batches(300_000, 5000, topics=5).read_all()["text"].to_pylist()))
    return path


@pytest.fixture(scope="module")
def corpus(text):
    return fastvec.Corpus.build(text)


@pytest.fixture(scope="module")
def counts(corpus):
    return fastvec.cooccurrence(corpus, window=10, max_vocab=1000)


@pytest.fixture(scope="module")
def vectors():
    return fastvec.Vectors([f"w{k}" for k in range(10_000)], np.random.default_rng(0).normal(size=(10_000, 100)))


def trains(benchmark, *arguments, **options):
    """Speed counts for nothing without quality, so the score is checked and saved beside the time."""
    model = benchmark(fastvec.train, *arguments, **options)
    benchmark.extra_info["topic_score"] = score = topic_score(model, topics=5, most=300)
    assert score > 0.3  # Chance is 0.2, and these runs are short.


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
def test_build(benchmark, text, tokenizer):
    assert benchmark(fastvec.Corpus.build, text, tokenizer=tokenizer).n_tokens == 300_000


@pytest.mark.parametrize("count", [300, 3000])
def test_build_from_small_files(benchmark, tmp_path, count):
    """Ten times the files should take at most ten times as long."""
    for k in range(count):
        (tmp_path / f"{k}.txt").write_text(f"Review {k} has one short line.\n")
    assert benchmark(fastvec.Corpus.build, tmp_path).n_documents == count


@pytest.mark.parametrize("megabytes", [4, 40])
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_refuse_text_without_spaces(benchmark, folder, monkeypatch, name, megabytes):
    """The limit on a run of text, or on a row, is lowered to the file's size, and blocks in proportion."""
    (folder / name).write_bytes(b"a" * (megabytes << 20) + b"a")
    monkeypatch.setattr(files, "BLOCK_BYTES", 1 << 19)
    monkeypatch.setattr(files, "MAX_ROW_CHARACTERS", megabytes << 20)
    assert "characters" in str(benchmark(pytest.raises, ValueError, fastvec.Corpus.build, folder / name).value)


def test_phrases(benchmark, corpus):
    assert benchmark(corpus.join_phrases).n_documents == corpus.n_documents


@pytest.mark.parametrize(("method", "deterministic"), [("skipgram", False), ("cbow", False), ("skipgram", True)])
def test_word2vec(benchmark, corpus, method, deterministic):
    trains(benchmark, corpus, method, epochs=3, learning_rate=0.1, subsample=1e-3, deterministic=deterministic)


@pytest.mark.parametrize(
    "options", [{"subwords": True}, {"method": "cbow", "positions": True}, {"loss": "hierarchical"}], ids=",".join
)
def test_other_steps(benchmark, corpus, options):
    trains(benchmark, corpus, epochs=3, learning_rate=0.05, subsample=1e-3, **options)


def test_cooccurrence(benchmark, corpus):
    assert benchmark(fastvec.cooccurrence, corpus, window=10).matrix.nnz


def test_glove(benchmark, counts):
    trains(benchmark, counts, "glove", epochs=8)


def test_svd(benchmark, counts):
    trains(benchmark, counts, "svd", dim=20)


@pytest.mark.parametrize("name", ["v.parquet", "v.txt", "v.bin"])
def test_save_and_load(benchmark, vectors, tmp_path, name):
    def round_trip():
        vectors.save(tmp_path / name)
        return fastvec.load(tmp_path / name)

    assert benchmark(round_trip) == vectors


def test_neighbours(benchmark, vectors):
    assert len(benchmark(vectors.most_similar_batch, vectors.words[:500])) == 500


def test_analogies(benchmark, vectors, tmp_path):
    questions = np.random.default_rng(0).integers(300, size=(2000, 4))
    np.savetxt(tmp_path / "questions.txt", questions, fmt="w%d")
    assert benchmark(fastvec.evaluate.analogies, vectors, tmp_path / "questions.txt").covered == 2000


@pytest.fixture(scope="module")
def labelled():
    """Texts of 20 words, whose label is the topic of most of those."""
    generator = np.random.default_rng(0)
    topics = generator.integers(40, size=5000)
    words = generator.zipf(1.3, (5000, 20)) % 500 * 40 + (topics[:, None] + (generator.random((5000, 20)) < 0.2)) % 40
    return [" ".join(f"w{word}" for word in row) for row in words.tolist()], topics.tolist()


def test_train_classifier(benchmark, labelled):
    texts, labels = labelled
    classifier = benchmark(fastvec.train_classifier, texts[:4000], labels[:4000])
    benchmark.extra_info["accuracy"] = np.mean(np.equal(classifier.predict(texts[4000:]), labels[4000:]))
    assert benchmark.extra_info["accuracy"] > 0.9


@pytest.mark.parametrize("size", [1, 5000])
def test_classify(benchmark, labelled, size):
    texts, labels = labelled
    guesses = benchmark(fastvec.train_classifier(texts, labels).predict, texts[:size])
    assert np.mean(np.equal(guesses, labels[:size])) > 0.9
