import _thread
import subprocess
import sys
import time

import pytest

import fastvec
from bench.synthetic import topic_score
from fastvec._base import store
from fastvec._base.store import Stored
from fastvec.training import checkpoint
from fastvec.training.loop import Trainer
from fastvec.training.schedulers import Hogwild

from ..conftest import ROOT, TOPICS

REPEATABLE = {"dim": 12, "epochs": 3, "deterministic": True}
METHODS = ["skipgram", "cbow", "glove"]


def losses(model):
    return [record.loss for record in model.history]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_the_same_bits_at_any_thread_count(corpus, method):
    one, *others = (fastvec.train(corpus, method, threads=threads, **REPEATABLE) for threads in (1, 2, 7))
    assert all(other == one and losses(other) == losses(one) for other in others)
    assert fastvec.train(corpus, method, seed=1, **REPEATABLE) != one


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_ctrl_c_saves_and_the_same_call_resumes(corpus, tmp_path, monkeypatch, method):
    expected, path = fastvec.train(corpus, method, **REPEATABLE), tmp_path / "run.checkpoint"
    train = Trainer.train

    def interrupted(self, epoch, numbers, watch):
        if epoch == 1:
            _thread.interrupt_main()
        return train(self, epoch, numbers, watch)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fastvec.train(corpus, method, checkpoint=path, **REPEATABLE)
    assert Stored(path, checkpoint.CHECKPOINT_FILE).header["tally"][0] > 0
    epochs = []
    resumed = fastvec.train(
        corpus, method, checkpoint=path, threads=3, on_epoch=lambda r, _: epochs.append(r.epoch), **REPEATABLE
    )
    assert (resumed, losses(resumed), epochs) == (expected, losses(expected), [2, 3])
    assert fastvec.train(corpus, method, checkpoint=path, **REPEATABLE) == expected


@pytest.mark.slow
def test_killed_processes_resume_to_the_same_bits(corpus, tmp_path):
    options, path = REPEATABLE | {"epochs": 20}, tmp_path / "run.checkpoint"
    expected = fastvec.train(corpus, **options)
    code = (
        "import sys, fastvec; from fastvec.training import checkpoint; checkpoint.Checkpoint.is_due = lambda _: True\n"
        f"fastvec.train(sys.argv[1], checkpoint=sys.argv[2], on_epoch=lambda *_: print(flush=True), **{options})"
    )
    landed = []
    for delay in (0.003, 0.011, 0.02):
        with subprocess.Popen(
            [sys.executable, "-c", code, corpus.path, path], stdout=subprocess.PIPE, cwd=ROOT
        ) as process:
            assert process.stdout.readline()
            time.sleep(delay)
            process.kill()
        header = Stored(path, checkpoint.CHECKPOINT_FILE).header
        landed.append((len(header["history"]), header["tally"][0]))
    assert landed == sorted(set(landed))  # Each run went on from the last, and none reached the end.
    assert landed[-1][0] < options["epochs"]
    assert fastvec.train(corpus, checkpoint=path, **options) == expected
    assert list(tmp_path.iterdir()) == [path]


def stop_at_a_save(patch, steps):
    """Make a run fail just after it has saved this many steps of its second epoch."""
    save = checkpoint.Checkpoint.save

    def save_then_fail(self, state, chunks, position):
        if position.history and position.tally.chunks >= steps:
            save(self, state, chunks, position)
            raise OSError(f"after {position.tally.chunks} steps")

    patch.setattr(checkpoint.Checkpoint, "is_due", lambda _: True)
    patch.setattr(checkpoint.Checkpoint, "save", save_then_fail)


@pytest.mark.parametrize(
    "options", [{"weight_decay": 3}, {"subwords": True}, {"method": "cbow", "positions": True}], ids=str
)
def test_one_thread_resumes_within_an_epoch_to_the_same_bits(corpus, tmp_path, monkeypatch, options):
    options = options | {"epochs": 2, "threads": 1}
    with monkeypatch.context() as patch:
        stop_at_a_save(patch, 9)
        with pytest.raises(OSError, match="after 9 steps"):
            fastvec.train(corpus, checkpoint=tmp_path / "c", **options)
    assert fastvec.train(corpus, checkpoint=tmp_path / "c", **options) == fastvec.train(corpus, **options)


@pytest.mark.slow
def test_threads_finish_their_chunks_before_a_save_and_none_is_trained_again(corpus, tmp_path, monkeypatch):
    options, trained, train_round = {"dim": 10, "epochs": 10, "threads": 4}, [], Hogwild.train_round

    def noted(self, epoch, numbers, watch):
        tally = train_round(self, epoch, numbers, watch)
        trained.extend((epoch, number) for number in numbers[: tally.chunks])
        return tally

    monkeypatch.setattr(Hogwild, "train_round", noted)
    with monkeypatch.context() as patch:
        stop_at_a_save(patch, 50)
        with pytest.raises(OSError, match="after 5. steps"):
            fastvec.train(corpus, checkpoint=tmp_path / "c", **options)
    resumed = fastvec.train(corpus, checkpoint=tmp_path / "c", **options)
    chunks = 1 + trained[-1][1]
    assert trained == [divmod(k, chunks) for k in range(10 * chunks)]
    unbroken = fastvec.train(corpus, **options)
    assert resumed.history[-1].loss == pytest.approx(unbroken.history[-1].loss, rel=0.01)
    assert topic_score(resumed, TOPICS) > topic_score(unbroken, TOPICS) - 0.1


@pytest.mark.slow
def test_a_second_run_on_a_checkpoint_is_refused_and_harms_nothing(corpus, tmp_path):
    path = tmp_path / "c"

    def intrude(*_):
        with pytest.raises(OSError, match="in use by another run"):
            fastvec.train(corpus, checkpoint=path, **REPEATABLE)

    assert fastvec.train(corpus, checkpoint=path, on_epoch=intrude, **REPEATABLE) == fastvec.train(corpus, **REPEATABLE)
    assert list(tmp_path.iterdir()) == [path]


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


def test_digests_do_not_depend_on_this_pythons_unicode(tmp_path):
    """Python 3.11 does not know the pink heart of Unicode 15, and `repr` escapes only what it does not know."""
    documents = [["é", "\U0001fa77"]] * 9
    init = fastvec.Vectors(documents[0], [[1, 2], [3, 4]])
    fastvec.train(documents, init=init, epochs=1, checkpoint=tmp_path / "run")
    identity = store.unchecked_header(tmp_path / "run")["identity"]
    assert (identity["corpus"], identity["init"]) == (1732444189, 3783488741)


def test_a_checkpoint_whose_digests_hash_repr_resumes(tmp_path):
    documents, path = [["é", "ü"]] * 9, tmp_path / "run"
    init = fastvec.Vectors(documents[0], [[1, 2], [3, 4]])
    model = fastvec.train(documents, init=init, epochs=1, checkpoint=path)
    contents = store.Stored(path, checkpoint.CHECKPOINT_FILE).read()
    contents.header["identity"] |= {"corpus": 98894144, "init": 3023140687}  # As the release of format 4 wrote them.
    contents.save(path)
    assert fastvec.train(documents, init=init, epochs=1, checkpoint=path).history == model.history
    with pytest.raises(ValueError, match="another corpus"):
        fastvec.train(documents * 2, init=init, epochs=1, checkpoint=path)
