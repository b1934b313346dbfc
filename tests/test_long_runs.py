import _thread
import subprocess
import sys
import time

import numpy as np
import pytest

import fastvec
from fastvec import Corpus, Vectors
from fastvec.corpus import tokens
from fastvec.settings import make_settings
from fastvec.training import checkpoint, rounds
from fastvec.training.chunks import Chunks
from fastvec.training.glove import Glove
from fastvec.training.rounds import Deterministic

from .conftest import ROOT

REPEATABLE = {"dim": 12, "epochs": 3, "deterministic": True}
METHODS = ["skipgram", "cbow", "glove"]


def losses(model):
    return [record.loss for record in model.history]


@pytest.mark.parametrize("method", METHODS)
def test_the_same_bits_at_any_thread_count(corpus, method):
    one, *others = (fastvec.train(corpus, method, threads=threads, **REPEATABLE) for threads in (1, 2, 7))
    assert all(other == one and losses(other) == losses(one) for other in others)
    assert fastvec.train(corpus, method, seed=1, **REPEATABLE) != one


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_saves_and_the_same_call_resumes(corpus, tmp_path, monkeypatch, method):
    expected, path = fastvec.train(corpus, method, **REPEATABLE), tmp_path / "run.checkpoint"
    trainer = Glove if method == "glove" else Deterministic
    run = trainer.run

    def interrupted(self, epoch, first_step):
        for count, tally in enumerate(run(self, epoch, first_step)):
            if (epoch, count) == (1, 2):
                _thread.interrupt_main()
            yield tally

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "run", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fastvec.train(corpus, method, checkpoint=path, **REPEATABLE)
    assert fastvec._base.store.Stored(path, checkpoint.CHECKPOINT_FILE).header["tally"]["steps"] > 0
    epochs = []
    resumed = fastvec.train(
        corpus, method, checkpoint=path, threads=3, on_epoch=lambda r, _: epochs.append(r.epoch), **REPEATABLE
    )
    assert (resumed, losses(resumed), epochs) == (expected, losses(expected), [2, 3])
    assert fastvec.train(corpus, method, checkpoint=path, **REPEATABLE) == expected


def test_a_share_sends_the_same_changes_whether_or_not_it_copies_every_row(corpus, monkeypatch):
    chunks = Chunks(corpus, make_settings("cbow", {"dim": 9}).fitted(corpus.n_tokens))
    table, found = Deterministic(chunks, 1).table, []
    for tokens_a_word in (0, 10**9):
        monkeypatch.setattr(rounds, "_LONG_SHARE", tokens_a_word)
        found.append(rounds.train_share(table, chunks, 0, 1, range(2)))
    assert 0 < len(found[0].rows) < len(table)
    np.testing.assert_equal(*found)


def test_killed_processes_resume_to_the_same_bits(corpus, tmp_path):
    options, path = REPEATABLE | {"epochs": 12}, tmp_path / "run.checkpoint"
    expected = fastvec.train(corpus, **options)
    code = (
        "import sys, fastvec; from fastvec.training import checkpoint; checkpoint.Checkpoint.is_due = lambda _: True\n"
        f"fastvec.train(sys.argv[1], checkpoint=sys.argv[2], on_epoch=lambda *_: print(flush=True), **{options})"
    )
    for delay in (0.003, 0.011, 0.02):
        with subprocess.Popen(
            [sys.executable, "-c", code, corpus.path, path], stdout=subprocess.PIPE, cwd=ROOT
        ) as process:
            assert process.stdout.readline()
            time.sleep(delay)
            process.kill()
    assert fastvec.train(corpus, checkpoint=path, **options) == expected
    assert list(tmp_path.iterdir()) == [path]


def test_hogwild_saves_within_an_epoch(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    save = checkpoint.Checkpoint.save

    def save_then_fail(self, trainer, position):
        save(self, trainer, position)
        raise OSError(f"after {position.tally.steps} steps")

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Checkpoint, "save", save_then_fail)
        with pytest.raises(OSError, match="after 1 steps"):
            fastvec.train(corpus, epochs=2, threads=1, checkpoint=tmp_path / "c")
    assert fastvec.train(corpus, epochs=2, threads=1, checkpoint=tmp_path / "c") == fastvec.train(
        corpus, epochs=2, threads=1
    )


def test_a_checkpoint_of_another_run_or_a_damaged_one_is_left_alone(write, tmp_path):
    path, text = tmp_path / "c", ["a b c"] * 9
    fastvec.train(text, dim=3, checkpoint=path)
    whole = path.read_bytes()
    with pytest.raises(ValueError, match="dim=3, not 4"):
        fastvec.train(text, dim=4, checkpoint=path)
    with pytest.raises(ValueError, match="another corpus"):
        fastvec.train(["a c b"] * 9, dim=3, checkpoint=path)
    assert len(fastvec.train(iter(text), dim=3, checkpoint=path)) == 3
    for content in (whole[:-9], whole[:50] + b"x" + whole[51:], b"notes"):
        with pytest.raises(ValueError, match="damaged|not a fastvec checkpoint"):
            fastvec.train(text, dim=3, checkpoint=write("c", content))
        assert path.read_bytes() == content


@pytest.mark.parametrize("kind", ["model", "vectors"])
def test_init_adds_new_words_and_keeps_the_rest(model, kind):
    earlier = model if kind == "model" else Vectors(model.words, model.matrix)
    later = fastvec.train(["100 105 new 110"] * 50, init=earlier, epochs=1, learning_rate=0.005)
    assert later.words == (*earlier.words, "new")
    changed = {word for word in earlier if not np.array_equal(later[word], earlier[word])}
    assert changed == {"100", "105", "110"}
    assert later.similarity("100", earlier["100"]) > 0.9


def test_a_little_new_text_does_not_wipe_out_the_earlier_vectors(corpus, model):
    later = fastvec.train(list(corpus)[:40], init=model, min_count=1)
    assert np.mean([later.similarity(word, model[word]) for word in model.words[100:]]) > 0.95


def test_glove_starts_from_long_vectors(corpus, model):
    assert fastvec.train(corpus, "glove", init=Vectors(model.words, model.matrix * 3)).history[-1].loss < 1


def test_init_refusals(model):
    with pytest.raises(ValueError, match="dim=20, not 5"):
        fastvec.train(["a b"] * 9, init=model, dim=5)
    with pytest.raises(TypeError, match="keys like"):
        fastvec.train([[1, 2]] * 9, init=model)
    with pytest.raises(TypeError, match="fastvec.load"):
        fastvec.train(["a b"] * 9, init="model.parquet")


def test_chunks_past_two_to_the_32_positions():
    corpus = Corpus.build([[0, 0, 0, 1, 1, 2]])
    corpus.tokens = tokens.TokenMap([np.broadcast_to(np.int32(0), 2**32), np.array([1, 2, -1], np.int32)], 2**32, 0)
    chunks = Chunks(corpus, make_settings("skipgram", {"min_count": 1, "subsample": 0}).fitted(2**32))
    last = int(chunks._order(0)[0].argmax())
    windows = chunks.draw(0, last).windows
    assert (windows.rows[windows.first :][: len(windows.left)][-3:] // 2).tolist() == [0, 1, 2]
