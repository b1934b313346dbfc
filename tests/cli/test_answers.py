"""`classify predict`'s answers can be joined to their rows, and `classify test` knows its training rows."""

import json
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import fasttext
from fastvec.cli import main

from ..classify.conftest import tickets

TEXTS, LABELS = tickets(400)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fastvec.train_classifier(TEXTS, LABELS, threads=1).save("c.parquet")

    def run(action, *arguments):
        assert not main(["classify", action, "c.parquet", *arguments])
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "source", [["crawl"], ["crawl/*"], ["crawl.zip"], ["crawl/0.jsonl", "crawl/1.jsonl.gz", "crawl/2.parquet"]]
)
@pytest.mark.parametrize("flags", [[], ["--id-column", "url"]])
def test_answers_from_several_files_name_the_file_and_the_row(run, source, flags, block_sizes):
    Path("crawl").mkdir()
    frames = np.array_split(np.arange(400), 3)
    frames = [pd.DataFrame({"url": [f"u{row}" for row in rows], "text": np.array(TEXTS)[rows]}) for rows in frames]
    frames[0].loc[3, "text"] = ""
    frames[0].to_json("crawl/0.jsonl", orient="records", lines=True)
    frames[1].to_json("crawl/1.jsonl.gz", orient="records", lines=True)
    frames[2].to_parquet("crawl/2.parquet", row_group_size=50)
    with zipfile.ZipFile("crawl.zip", "w") as archive:
        for path in sorted(Path("crawl").iterdir()):
            archive.write(path, path.name)
    answers = list(map(json.loads, run("predict", *source, "--column", "text", "--json", *flags).out.splitlines()))
    assert len(answers) == 400
    classifier = fastvec.load("c.parquet")
    for answer in answers:
        row = frames[int(Path(answer["file"]).name[0])].iloc[answer["row"]]
        assert answer.get("id") == (row.url if flags else None)
        assert [answer["label"]] == classifier.predict([row.text])


def test_the_file_and_the_row_keep_their_columns_under_a_threshold(run):
    Path("a.txt").write_text("x\n\ny\n")
    Path("b.txt").write_text("z\n")
    rows = [line.split("\t") for line in run("predict", "a.txt", "b.txt", "--threshold", "1").out.splitlines()]
    assert rows == [["", "", *place] for place in (("a.txt", "0"), ("a.txt", "1"), ("a.txt", "2"), ("b.txt", "0"))]
    assert run("predict", "b.txt").out.count("\t") == 1


def test_a_test_on_the_training_rows_says_so(run):
    pd.DataFrame({"text": TEXTS, "kind": LABELS}).to_csv("old.csv", index=False)
    pd.DataFrame(dict(zip(["text", "kind"], tickets(400, seed=1), strict=True))).to_csv("new.csv", index=False)
    assert "100% of these rows were trained on" in run("test", "old.csv", "--label-column", "kind").err
    assert not run("test", "new.csv", "--label-column", "kind").err


def test_a_quantised_model_stays_quantised_in_memory(tmp_path):
    lines = tmp_path / "lines.txt"
    lines.write_text("".join(f"__label__{label} {text}\n" for text, label in zip(TEXTS, LABELS, strict=True)))
    model = fasttext.train_supervised(str(lines), dim=64, wordNgrams=2, bucket=200_000, epoch=20, verbose=0)
    model.quantize(dsub=4)
    model.save_model(tmp_path / "m.ftz")
    expected = [labels[0] for labels in model.predict(TEXTS)[0]]
    fastvec.load(tmp_path / "m.ftz").predict(TEXTS)  # Compiling takes memory too.
    tracemalloc.start()
    try:
        assert fastvec.load(tmp_path / "m.ftz").predict(TEXTS) == expected
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4 * 64 * 200_000 / 3
