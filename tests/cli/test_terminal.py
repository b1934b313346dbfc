"""Users' text stays text in a terminal and in a spreadsheet."""

import csv
import io
import json
import re
import sys

import numpy as np
import pytest

import fastvec
from fastvec.cli import main

WORDS = ["plain", "\x1b]0;title\x07", "\x9b2J", "a\r=1+1", "\x7f"]
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, words=WORDS, is_terminal=True):
        fastvec.Vectors(words, np.random.default_rng(0).normal(size=(len(words), 3))).save("v.parquet")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
        main(arguments)
        return "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("form", [[], ["--csv"], ["--json"]])
def test_no_word_steers_a_terminal(run, form):
    printed = run("similar", "v.parquet", *WORDS, *form)
    assert "]0;title" in printed
    assert not CONTROL.search(printed)


def test_another_program_gets_the_exact_cells(run):
    printed = run("similar", "v.parquet", "plain", "--csv", is_terminal=False)
    assert {row["word"] for row in csv.DictReader(io.StringIO(printed, newline=""))} == set(WORDS[1:])


def test_no_label_steers_a_terminal(run, write):
    fastvec.train_classifier(["red boat", "blue car"] * 30, WORDS[1:3] * 30).save("c.parquet")
    write("a.txt", "red boat\nblue car\n")
    lines = run("classify", "predict", "c.parquet", "a.txt", "--json").splitlines()
    assert [json.loads(line)["label"] for line in lines] == WORDS[1:3]
    assert not CONTROL.search("".join(lines) + run("classify", "predict", "c.parquet", "a.txt", "--csv"))

    write("b.txt", "__label__\x1b[2J red boat\n" * 9)
    run("fasttext", "supervised", "-input", "b.txt", "-output", "m", "-dim", "4")
    assert run("fasttext", "predict", "m.bin", "a.txt").startswith("__label__\\x1b[2J\n" * 2)


@pytest.mark.parametrize("command", ["info", "corpus -o c.parquet", "similar v.parquet"])
def test_no_name_steers_a_terminal_through_an_error(run, command):
    printed = run(*command.split(), "\x1b[2J\udcff")
    assert "error" in printed
    assert "\\x1b[2J" in printed
    assert not CONTROL.search(printed)


def test_only_what_a_spreadsheet_would_run_gets_an_apostrophe(run):
    formulas = ["+1+cmd", "=A1", "-2+3", "@SUM(1)", "+A1", "-a&b", " =1", "\t+cmd|x", "-$B$2"]
    tokens = ["@name", "@user12", "-ing", "==", "--", "-5", "+1", "a+b", "c++"]
    printed = run("similar", "v.parquet", "a", "-n", "99", "--csv", words=["a", *formulas, *tokens], is_terminal=False)
    assert {row["word"] for row in csv.DictReader(io.StringIO(printed))} == {*tokens, *(f"'{f}" for f in formulas)}


def test_running_out_of_memory_is_named(run, monkeypatch):
    monkeypatch.setattr(fastvec.Vectors, "neighbours", lambda *_: bytes(2**62))
    assert run("similar", "v.parquet", "plain").startswith("fastvec: error: out of memory")
