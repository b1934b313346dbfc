import json
import shlex

import pytest

import fastvec
from fastvec.cli import main

from ..conftest import python


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, write):
    monkeypatch.chdir(tmp_path)
    write("text.txt", "The cat sat on the mat [1].\nThe dog sat on the log in New York.\n" * 30)

    def run(line, code=0):
        try:
            assert main(shlex.split(line)) == code
        except SystemExit as stop:
            assert stop.code == code  # noqa: PT017
        printed = capsys.readouterr()
        return printed.err if code else printed.out

    return run


@pytest.mark.slow
def test_from_text_to_answers(run, write, tmp_path):
    write("stop.txt", "# not the cat\non\n")
    assert "60 documents" in run("corpus text.txt -o c.parquet --punctuation [] --stop-words stop.txt")
    assert "punctuation='[]'" in run("info c.parquet")
    assert run("concordance c.parquet Cat --limit 1 --window 2") == "text.txt:1  The  cat  sat on the\n"
    assert "phrases" in run("phrases c.parquet -o p.parquet")
    assert "cells" in run("cooccur c.parquet -o x.parquet --window 3")
    assert "window: 3" in run("info x.parquet")
    run("train x.parquet -o g.parquet --method glove --dim 4")
    run("train c.parquet -o m.parquet --dim 4 --no-subtract-mean --checkpoint run.checkpoint")
    assert "subtract_mean: False" in run("info m.parquet")
    assert "epochs done" in run("info run.checkpoint")
    assert run("similar m.parquet cat -n 2 --metric euclidean").split()[:5] == [
        "word",
        "cosine",
        "distance",
        "norm",
        "count",
    ]
    assert "log is answer number" in run("analogy m.parquet mat cat dog --expect log")
    assert len(json.loads(run("bias m.parquet --a cat --b dog --words mat log --json"))) == 2
    assert "effect_size" in run("bias m.parquet --a cat --b dog --x mat --y log")
    run("convert m.parquet -o m.bin")
    assert fastvec.load("m.bin") == fastvec.load("m.parquet")
    run("train text.txt -o more.parquet --init m.bin")
    write("pairs.txt", "cat dog 9\ncat mat 2\nsat log 1\n")
    assert json.loads(run("evaluate m.bin --similarity pairs.txt --json"))[0]["coverage"] == 1
    assert len(run("compare c.parquet --dim 3 --vectors m.bin --similarity pairs.txt").splitlines()) == 6
    for picture in (
        "loss m.parquet",
        "word-map m.parquet cat dog --labels a b",
        "analogy m.parquet mat cat dog",
        "heat-map x.parquet cat sat --shift 2",
        "pmi-fit m.parquet c.parquet",
        "noise m.parquet",
        "norms m.bin",
    ):
        run(f"plot {picture} -o picture.png")
        assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
        (tmp_path / "picture.png").unlink()


def test_concordance_lines_can_be_cited(run):
    command = "concordance text.txt 'new york' --limit 1 --window 2"
    assert run(command) == run(f"{command} --cite") == "text.txt:2  log in  New York  .\n"
    assert run(f"{command} --no-cite") == "log in  new york\n"
    assert run("concordance text.txt cat --limit 1 --window 1 --csv").splitlines() == [
        "file,line,row,document,left,word,right,text",
        "text.txt,1,,0,The,cat,sat,The cat sat",
    ]
    assert json.loads(run("concordance text.txt dog --json"))[-1]["line"] == 60


def test_reading_flags(run, write):
    write("orders.csv", "order,item\n1,Green tea\n2,milk\n1,milk\n")
    run("corpus orders.csv --group-by order -o c.parquet")
    assert list(fastvec.Corpus.open("c.parquet")) == [["Green tea", "milk"], ["milk"]]
    write("other.txt", "我们 кто\u0301-то")
    run("corpus other.txt --tokenizer characters --hyphens --strip-marks -o d.parquet")
    assert list(fastvec.Corpus.open("d.parquet")) == [["我", "们", "кто-то"]]


def test_integer_keys(run):
    fastvec.Vectors([10, 20], [[1, 0], [1, 1]]).save("v.parquet")
    assert "20" in run("similar v.parquet 10")


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("", 2, "COMMAND"),
        ("train text.txt", 2, "--output"),
        ("train text.txt -o m --dim x", 2, "--dim"),
        ("train text.txt -o m --dim 0", 1, "dim must be"),
        ("train absent.txt -o m", 1, "no file matches"),
        ("train absent.txt -o no/m", 1, "cannot write"),
        ("train text.txt -o text.txt", 1, "also an input"),
        ("train . -o text.txt", 1, "also an input"),
        ("phrases *.txt -o text.txt", 1, "also an input"),
        ("corpus . -o text.txt", 1, "another name"),
        ("train text.txt -o m.csv", 1, "give a format"),
        ("train text.txt -o m.parquet.gz", 1, "cannot write parquet"),
        ("train text.txt -o m --encoding utf-16", 1, "--encoding"),
        ("train text.txt -o m --min-count 999", 1, "--min-count 999 leaves no words"),
        ("train text.txt -o m --buckets 9", 1, "add --subwords, or"),
        ("similar errors=.txt cat", 1, "error: errors=.txt: No such file"),
        ("similar absent cat", 1, "absent: No such file"),
        ("info text.txt", 1, "not a vector file"),
        ("concordance text.txt catt", 1, "did you mean 'cat'"),
    ],
)
def test_a_mistake_gives_one_line(run, line, code, message):
    (printed,) = run(line, code).splitlines()
    assert message in printed


def test_a_model_that_its_format_cannot_hold_is_not_lost(run):
    assert "m.txt.parquet" in run("train text.txt -o m.txt --pattern 'new york|\\w+'", 1)
    assert "new york" in fastvec.load("m.txt.parquet")


@pytest.mark.slow
def test_help_does_not_load_numba():
    code = (
        "import runpy, sys\ntry: runpy.run_module('fastvec', run_name='__main__')\n"
        "except SystemExit: print('numba' in sys.modules)"
    )
    printed = python(code, "train", "--help")
    assert "--share-negatives" in printed
    assert printed.endswith("False")


@pytest.mark.slow
def test_the_demo_needs_no_files(run):
    printed = run("demo")
    assert "million tokens a second" in printed
    assert "matrix: " in printed


def test_a_picture_takes_the_flags_of_every_command(run):
    fastvec.Vectors(["a", "b"], [[1, 0], [1, 1]]).save("v.parquet")
    assert run("plot norms v.parquet -o a.png --threads 1 --no-progress") == "a.png\n"
    assert "given twice" in run("plot norms v.parquet -o a.png -o b.png", 2)
