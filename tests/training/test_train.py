import _thread
import dataclasses
import gzip
import math
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastvec
from bench.synthetic import topic_score
from fastvec._base import machine
from fastvec.kernels import word2vec

from ..conftest import TOPICS, python

TINY = ["the cat sat on the mat", "the dog sat on the log"] * 5


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "cbow"},
        {"method": "glove"},
        {"method": "svd", "dim": 5},
        {"share_negatives": False, "epochs": 10},
        {"window": 10, "negatives": 15, "epochs": 10},
        {"window": 50, "negatives": 20, "epochs": 3},
        {"method": "cbow", "window": 50, "negatives": 20},
        {"threads": 32},
        {"deterministic": True},
    ],
    ids=str,
)
@pytest.mark.slow
def test_planted_topics_are_found(corpus, options):
    model = fastvec.train(corpus, **{"dim": 10} | options)
    assert topic_score(model, TOPICS) > 0.6  # Chance is 0.2.


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize(("negatives", "threads", "share"), [(2, 1, True), (5, 3, False), (15, 2, True)])
def test_the_loss_starts_at_its_known_value(corpus, method, negatives, threads, share):
    options = {"negatives": negatives, "threads": threads, "share_negatives": share}
    (record,) = fastvec.train(corpus, method, epochs=1, learning_rate=1e-12, **options).history
    # Both tables start small and random, so their dot products are only nearly 0.
    assert record.loss == pytest.approx((1 + negatives) * math.log(2), rel=1e-3)


@pytest.mark.parametrize("method", ["skipgram", "cbow", "glove"])
def test_history_and_snapshots(corpus, method):
    seen = []
    model = fastvec.train(corpus, method, dim=9, epochs=4, on_epoch=lambda *arguments: seen.append(arguments))
    assert [record for record, _ in seen] == list(model.history)
    assert [record.epoch for record in model.history] == [1, 2, 3, 4]
    assert model.history[-1].loss < model.history[0].loss
    assert seen[0][1] != seen[-1][1] == model


@pytest.mark.parametrize("subtract_mean", [False, True])
@pytest.mark.parametrize("combine", ["input", "context", "sum", "concat"])
def test_final_vectors(combine, subtract_mean):
    model = fastvec.train(TINY, dim=3, combine=combine, subtract_mean=subtract_mean, max_vocab=4)
    v, u = model.input_vectors, model.context_vectors
    expected = {"input": v, "context": u, "sum": v + u, "concat": np.hstack([v, u])}[combine]
    np.testing.assert_allclose(model.matrix, expected - subtract_mean * expected.mean(axis=0), atol=1e-6)
    assert model.words == ("the", "on", "sat", "cat")


@pytest.mark.parametrize("method", ["skipgram", "cbow", "glove"])
@pytest.mark.parametrize(
    "options",
    [{"dim": 1}, {"dim": 4096}, {"window": 10**9}, {"min_count": 0, "threads": -1}, {"max_vocab": 1}],
    ids=str,
)
def test_extreme_options(method, options):
    model = fastvec.train([*TINY, "<unk>"], method, tokenizer="whitespace", epochs=3, **options)
    assert np.isfinite(model.matrix).all()
    assert model.matrix.any()
    assert model.dim == options.get("dim", 100)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize(("window", "negatives"), [(5, 5), (10, 15), (50, 20)])
@pytest.mark.slow
def test_repeated_tokens_do_not_diverge(method, window, negatives):
    model = fastvec.train(
        [["a"] * 500 + ["b"] * 500] * 10, method, window=window, negatives=negatives, subsample=0, epochs=5
    )
    assert model.history[-1].loss < (1 + negatives) * math.log(2)


def test_the_tail_of_a_long_document_trains():
    model = fastvec.train([["a", "b"] * 100_000 + ["y", "z"] * 5], dim=4, epochs=1, subsample=0, noise_exponent=100)
    assert model.context_vectors[model.index("z")].any()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"vector_size": 5}, TypeError, "dim="),
        ({"workers": 2}, TypeError, "threads="),
        ({"sg": 1}, TypeError, "method="),
        ({"windw": 2}, TypeError, "'window'"),
        ({"x_max": 2}, TypeError, "'glove'"),
        ({"method": "svd", "on_epoch": print}, TypeError, "does not apply"),
        ({"method": "skip-gram"}, ValueError, "'skipgram'"),
        ({"window": 0}, ValueError, "window must be"),
        ({"dim": 4097}, ValueError, "4,096"),
        ({"dim": 2.5}, TypeError, "whole number"),
        ({"threads": 0}, ValueError, "threads"),
        ({"learning_rate": math.nan}, ValueError, "finite"),
        ({"min_learning_rate": 1}, ValueError, "above learning_rate"),
        ({"subtract_mean": "no"}, TypeError, "True or False"),
        ({"split": "sentence"}, ValueError, "'paragraph'"),
        ({"encoding": "klingon"}, ValueError, "encoding must be"),
    ],
)
def test_options_are_checked_before_the_source_is_read(options, error, message):
    source = iter(TINY)
    with pytest.raises(error, match=message):
        fastvec.train(source, **options)
    assert list(source) == TINY


@pytest.mark.parametrize("method", ["skipgram", "cbow", "glove", "svd"])
@pytest.mark.slow
def test_corpora_with_nothing_to_learn(method):
    with pytest.raises(ValueError, match="60 tokens.* 20; lower min_count"):
        fastvec.train(TINY, method, min_count=21)
    with pytest.raises(ValueError, match="only 'a' occurs"):
        fastvec.train(["a a a a a a"] * 50, method)
    for source in (["a", "b"] * 9, [f"{'ab'[k % 2]} {k}" for k in range(20)]):
        with pytest.raises(ValueError, match="no pairs"):
            fastvec.train(source, method, dim=1)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
def test_pairs_lost_to_subsampling_name_the_option(method):
    with pytest.raises(ValueError, match="no pairs.*set subsample=0"):
        fastvec.train(["a b"] * 9, method, subsample=1e-12)
    assert len(fastvec.train(["a b"] * 9, method, subsample=0)) == 2


@pytest.mark.parametrize("method", ["skipgram", "cbow", "glove"])
@pytest.mark.parametrize("rate", [30, 1e30])
def test_divergence_names_the_option(corpus, method, rate):
    with pytest.raises(ValueError, match="diverged; lower learning_rate"):
        fastvec.train(corpus, method, learning_rate=rate)


@pytest.mark.parametrize("method", ["skipgram", "glove"])
def test_tables_too_large_for_memory(corpus, monkeypatch, method):
    monkeypatch.setattr(machine, "memory", lambda: 1e6)
    with pytest.raises(ValueError, match="lower dim.*max_vocab"):
        fastvec.train(corpus, method, dim=4096)


def test_a_workers_exception_reaches_the_caller_and_stops_the_rest(corpus, monkeypatch):
    monkeypatch.setattr(word2vec, "train", lambda *_: 1 / 0)
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        fastvec.train(corpus, threads=4)
    assert not [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("fastvec")]


@pytest.mark.parametrize("method", ["skipgram", "glove"])
def test_ctrl_c_stops_training(corpus, method):
    def interrupt_soon(record, _):
        if record.epoch == 1:
            threading.Timer(0.02, _thread.interrupt_main).start()

    with pytest.raises(KeyboardInterrupt):
        fastvec.train(corpus, method, epochs=10**6, threads=2, on_epoch=interrupt_soon)


def train_tiny(_=None):
    return fastvec.train(TINY, dim=5, threads=2, deterministic=True)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.slow
def test_concurrent_and_forked_callers():
    expected = train_tiny()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(train_tiny, range(3))) == [expected] * 3
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(train_tiny).get(120) == expected


@pytest.mark.parametrize("method", ["skipgram", "glove", "svd"])
@pytest.mark.slow
def test_a_thread_trains_after_the_main_one_has_ended(write, method):
    code = """import sys, threading, fastvec
def train():
    threading.main_thread().join()
    print(len(fastvec.train(sys.argv[1], sys.argv[2], dim=2, threads=2, progress=True)))
threading.Thread(target=train).start()"""
    assert python(code, write("a.txt.gz", gzip.compress("\n".join(TINY).encode())), method) == "7"


def test_progress_shows_speed_and_loss_and_is_otherwise_silent(corpus, capsys):
    fastvec.train(corpus, epochs=1)
    assert capsys.readouterr() == ("", "")
    fastvec.train(corpus, epochs=2, progress=True, on_epoch=lambda *_: threading.Event().wait(0.15))
    shown = capsys.readouterr().err
    assert "tokens/s" in shown
    assert "loss " in shown


def test_settings_are_frozen_and_complete(model):
    assert (model.settings.method, model.settings.epochs) == ("skipgram", 10)
    assert model.settings.subsample > 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.settings.dim = 3


@pytest.mark.parametrize(
    "imports",
    [
        "import fastvec",
        "import fastvec.train",
        "from fastvec.train import train; import fastvec; assert train is fastvec.train",
    ],
)
@pytest.mark.slow
def test_train_stays_callable_and_importing_loads_nothing_heavy(imports):
    heavy = "{'numba', 'scipy', 'matplotlib', 'pandas'} & set(sys.modules)"
    assert python(f"import sys; {imports}; print(callable(fastvec.train), {heavy})") == "True set()"


@pytest.mark.parametrize(
    "options", [{}, {"method": "glove"}, {"deterministic": True}, {"subwords": True, "buckets": 99}], ids=str
)
def test_on_epoch_stops_training_with_the_model_so_far(corpus, tmp_path, options):
    seen = []

    def stop(record, vectors):
        seen.append(vectors)
        if record.epoch == 2:
            raise StopIteration

    options = {"dim": 4, "epochs": 3, "checkpoint": tmp_path / "run"} | options
    model = fastvec.train(corpus, on_epoch=stop, **options)
    assert (len(model.history), len(seen)) == (2, 2)
    np.testing.assert_array_equal(model.matrix, seen[-1].matrix)
    assert fastvec.train(corpus, **options).history[:2] == model.history
