"""What fastText's tutorial and other packages ask of it."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pytest

from fastvec import fasttext

from .conftest import LINES, SMALL

TOPICS = [[f"{letter}{k}" for k in range(30)] for letter in "ab"]


@pytest.fixture(scope="module")
def model(files):
    return fasttext.train_supervised(files[0], thread=1, **SMALL)


@pytest.fixture
def two_topics(write):
    generator = np.random.default_rng(0)
    return write("text.txt", "".join(" ".join(generator.choice(TOPICS[k % 2], 20)) + "\n" for k in range(3000)))


@pytest.mark.parametrize("loss", ["ns", "hs"])
@pytest.mark.parametrize("kind", ["skipgram", "cbow"])
def test_the_tutorial_s_high_rate_trains(two_topics, kind, loss):
    with pytest.warns(UserWarning, match="lr=0.5 would overshoot"):
        trained = fasttext.train_unsupervised(two_topics, kind, lr=0.5, epoch=1, loss=loss, maxn=0, t=1, verbose=0)
    assert {word for _, word in trained.get_nearest_neighbors("a0")} <= set(TOPICS[0])


def test_one_line_is_answered_as_in_a_batch(model):
    for k, threshold in [(1, 0), (3, 0.05), (-1, 0.0), (np.int64(2), np.float32(0))]:
        labels, probabilities = model.predict(LINES, k, threshold)
        for line, wanted, chances in zip(LINES, labels, probabilities, strict=True):
            assert model.predict([line], k, threshold)[0] == [wanted]
            assert model.predict(line, k, threshold)[0] == tuple(wanted)
            np.testing.assert_allclose(model.predict(line, k, threshold)[1], chances, atol=1e-6)


def test_a_word_s_and_a_sentence_s_vectors_match_their_twins(model, two_topics):
    words = fasttext.train_unsupervised(two_topics, dim=13, epoch=1, bucket=500, verbose=0)
    for each in (model, words):
        for word in (each.words[1], "unseen", "中"):
            rows = each.get_input_matrix()[each.get_subwords(word)[1]]
            np.testing.assert_allclose(each[word], rows.mean(axis=0), atol=1e-6)
    vectors = np.array([words[word] for word in ("a1", "b2", "a1")])
    wanted = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).mean(axis=0)
    np.testing.assert_allclose(words.get_sentence_vector(" a1 b2\ta1"), wanted, atol=1e-6)
    assert not words.get_sentence_vector("").any()


def test_a_model_that_is_there_needs_no_download(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="fetch cc.en.300.bin.gz"):
        fasttext.util.download_model("en", if_exists="ignore")
    (tmp_path / "cc.en.300.bin.gz").write_bytes(gzip.compress(b"a model"))
    for _ in range(2):
        assert fasttext.util.download_model("en", if_exists="ignore") == "cc.en.300.bin"
        assert (tmp_path / "cc.en.300.bin").read_bytes() == b"a model"


def test_the_lesser_calls(model):
    assert fasttext.util.find_nearest_neighbor(np.array([1, 0.5]), np.array([[1, 0], [0, 1], [2, 2]]), {2}) == 0
    assert fasttext.util.test([["a"], ["b"]], [["a", "c"], ["c"]]) == (1 / 2, 1 / 3)
    arguments = model.f.getArgs()
    assert (arguments.qout, arguments.dim) == (False, SMALL["dim"])
    empty = fasttext.FastText._FastText()
    empty.set_args(arguments)
    assert empty.epoch == SMALL["epoch"]


@pytest.mark.parametrize("count", [2, 9])
def test_pretrained_vectors_may_miscount_and_hold_any_bytes(write, count):
    vectors = write("a.vec", b"%d 2\ncaf\xe9 3 4\nplain 5 6\nlast 7 8\n" % count)
    lines = write("a.txt", "__label__a one\n__label__b two\n")
    trained = fasttext.train_supervised(lines, dim=2, pretrainedVectors=str(vectors), verbose=0)
    assert trained["plain"].tolist() == [5, 6]
    assert ("last" in trained) == (count > 2)  # fastText reads no more rows than the header says.
    row = trained.get_words(on_unicode_error="replace").index("caf\ufffd")
    assert trained.get_input_vector(row).tolist() == [3, 4]


@pytest.mark.slow
def test_datatrove_filters_by_the_manual_s_recipe(model, write, tmp_path):
    pytest.importorskip("datatrove")
    model.save_model(tmp_path / "a.bin")
    write("fasttext_numpy2_wheel.dist-info/METADATA", "Name: fasttext-numpy2-wheel\n")
    (label,), (chance,) = model.predict(LINES[-1])
    lines = [
        "from datatrove.data import Document",
        "from datatrove.pipeline.filters import FastTextClassifierFilter",
        f"step = FastTextClassifierFilter('a.bin', keep_labels=({label.removeprefix('__label__')!r}, {chance - 0.01}))",
        f"print([step.filter(Document(text, '1')) for text in ({LINES[-1]!r}, 'nothing')])",
    ]
    command = [sys.executable, "-m", "fastvec.fasttext", write("a.py", "\n".join(lines))]
    offline = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, text=True, check=False)
    assert done.stdout == "[True, False]\n", done.stderr
