"""Writing a file loses nothing: no input, no other file, and none of the work."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastvec
import fastvec.fasttext
from fastvec import Corpus, Vectors
from fastvec.cli import main

from .conftest import ROOT

TEXT = "a red boat\na blue boat\n" * 9
LABELLED = "__label__sea a red boat\n__label__land a blue car\n" * 30


def vectors(seed=0, size=50):
    return Vectors(range(size), np.random.default_rng(seed).normal(size=(size, 8)))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_rescued_model_takes_a_free_name(here, write, capsys):
    corpus = Corpus.build([["new york", "city"]] * 9, "c.txt.parquet")
    write("c.txt.1.parquet", "the user's")
    assert main(["train", "c.txt.parquet", "-o", "c.txt", "--dim", "4"]) == 1
    assert "the model is in c.txt.2.parquet" in capsys.readouterr().err
    assert list(Corpus.open("c.txt.parquet")) == list(corpus)
    assert Path("c.txt.1.parquet").read_text() == "the user's"
    assert "new york" in fastvec.load("c.txt.2.parquet")


@pytest.mark.parametrize(
    "command",
    [
        "train a.txt --init x -o x",
        "convert x -o x",
        "blend a.txt x -o x",
        "index a.txt --vectors x -o x",
        "index a.txt --add-to x -o x",
        "classify train a.txt --init x -o x",
        "classify test x a.txt --plot x",
        "classify test a.txt x --plot x",
        "explore name=x -o x",
        "explore a.txt --corpus a=x -o x",
        "explore a.txt --labelled x -o x",
        "plot loss x -o x",
        "plot pmi-fit a.txt x -o x",
        "plot word-map a.txt red --font x -o x",
        "shift a.txt x --plot x",
        "train a.txt --checkpoint x -o x",
    ],
)
def test_no_command_overwrites_any_of_its_arguments(here, write, capsys, command):
    write("a.txt", TEXT)
    kept = write("x", "the user's")
    assert main(command.split()) == 1
    assert "also an input" in capsys.readouterr().err
    assert kept.read_text() == "the user's"


def test_no_command_overwrites_its_standard_input(write, monkeypatch, capsys):
    path = write("a.txt", TEXT)
    with path.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert main(["train", "-", "-o", str(path)]) == 1
    assert "also an input" in capsys.readouterr().err


def test_a_stored_corpus_that_cites_no_file_replaces_none_of_the_users(write, tmp_path):
    path = write("a.txt", TEXT)
    Corpus.build(iter(TEXT.splitlines()), tmp_path / "c.parquet")
    with pytest.raises(ValueError, match="may be an input"):
        fastvec.cooccurrence(tmp_path / "c.parquet", path=path)


def test_a_folders_corpus_can_be_stored_in_it_again_while_it_is_open(write, tmp_path):
    write("a.txt", TEXT)
    first = Corpus.build(tmp_path, tmp_path / "c.parquet")
    write("b.txt", "one more")
    second = Corpus.build(tmp_path, tmp_path / "c.parquet")
    assert list(second) == [*first, ["one", "more"]]
    del first
    assert names(tmp_path) == ["a.txt", "b.txt", "c.parquet"]


def test_a_mapped_file_keeps_its_answers_when_it_is_saved_over(tmp_path):
    path = tmp_path / "v.parquet"
    vectors(0).save(path)
    mapped = fastvec.load(path, mmap=True)
    vectors(1).save(path)
    assert (mapped, fastvec.load(path)) == (vectors(0), vectors(1))


@pytest.mark.parametrize("is_placeholder", [False, True])
def test_threads_that_save_to_one_path_leave_one_whole_file(tmp_path, is_placeholder):
    path = tmp_path / "v.parquet"
    if is_placeholder:
        path.touch()
    sets = [vectors(seed, 500 + seed) for seed in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: each.save(path), sets))
    assert fastvec.load(path) in sets
    assert names(tmp_path) == ["v.parquet"]


@pytest.mark.skipif(sys.platform != "win32", reason="POSIX replaces an open file")
def test_a_file_that_another_program_holds_stays_and_the_new_one_is_kept(tmp_path):
    path = tmp_path / "v.parquet"
    vectors(0).save(path)
    with path.open("rb"), pytest.raises(PermissionError, match="kept as .*new-v.parquet"):
        vectors(1).save(path)
    assert (fastvec.load(path), fastvec.load(tmp_path / "new-v.parquet")) == (vectors(0), vectors(1))


def test_an_open_temporary_file_gets_what_is_saved_under_its_name(tmp_path):
    vectors().save(tmp_path / "v.parquet")
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        vectors().save(file.name)
        assert file.read() == (tmp_path / "v.parquet").read_bytes()
        assert fastvec.load(file.name) == vectors()


class TestSaveModel:
    """fastText writes into the file that a name leads to."""

    @pytest.fixture
    def model(self, write):
        return fastvec.fasttext.train_supervised(str(write("a.txt", LABELLED)), dim=4, verbose=0, thread=1)

    @pytest.fixture
    def content(self, model, tmp_path):
        model.save_model(tmp_path / "plain.bin")
        return (tmp_path / "plain.bin").read_bytes()

    def test_an_open_file(self, model, content, tmp_path):
        with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
            file.write(b"longer than the model" * 1000)
            file.flush()
            model.save_model(file.name)
            file.seek(0)
            assert file.read() == content

    def test_a_hard_link(self, model, content, write, tmp_path):
        os.link(write("first.bin", "old"), tmp_path / "second.bin")
        model.save_model(tmp_path / "second.bin")
        assert (tmp_path / "first.bin").read_bytes() == content

    @pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="only POSIX has FIFOs")
    def test_a_fifo(self, model, content, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit((tmp_path / "pipe").read_bytes)
            model.save_model(tmp_path / "pipe")
            assert reading.result() == content


@pytest.mark.parametrize("size", [50, 5])
def test_a_mapped_file_that_is_copied_over_gives_no_other_answers(tmp_path, size):
    live, new = tmp_path / "live.parquet", tmp_path / "new.parquet"
    vectors(0).save(live)
    vectors(1, size).save(new)
    mapped = fastvec.load(live, mmap=True)
    answers = mapped.most_similar(0)
    os.utime(live, (1, 1))
    assert mapped.most_similar(0) == answers
    try:
        shutil.copyfile(new, live)
    except OSError:  # Windows does not cut a mapped file short.
        assert mapped.most_similar(0) == answers
        return
    with pytest.raises(ValueError, match="live.parquet was overwritten"):
        mapped.most_similar(0)


@pytest.mark.slow
def test_a_running_predict_keeps_its_answers_when_its_file_is_copied_over(tmp_path):
    live, texts = tmp_path / "live.parquet", ["a red boat", "a blue car"] * 30
    fastvec.train_classifier(texts, ["sea", "land"] * 30).save(live)
    command = [sys.executable, "-m", "fastvec", "classify", "predict", str(live)]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print("a red boat", file=process.stdin, flush=True)
        first = process.stdout.readline()
        live.write_bytes(b"")
        assert process.communicate("a red boat\n")[0] == first
    assert (first.split()[0], process.returncode) == ("sea", 0)


def test_a_corpuss_pickle_opens_no_other_corpus(tmp_path):
    path = tmp_path / "c.parquet"
    pickled = pickle.dumps(Corpus.build(["a red boat"], path))
    Corpus.build(["a red boat"], path)
    assert list(pickle.loads(pickled)) == [["a", "red", "boat"]]
    Corpus.build(["a blue car"], path)
    with pytest.raises(ValueError, match="another corpus than the one that was pickled"):
        pickle.loads(pickled)
