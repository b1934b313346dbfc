"""Compact files of classifiers, ours and fastText's."""

import pickle

import numpy as np
import pytest

import fastvec
from fastvec import fasttext
from fastvec.cli import main

from .conftest import accuracy, tickets


def labelled(count, seed):
    texts, labels = tickets(count, seed=seed)
    return texts, [f"__label__{label}" for label in labels]


TEXTS, LABELS = labelled(400, seed=1)


@pytest.fixture(scope="module")
def fasttext_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fasttext")
    (folder / "train.txt").write_text("".join(map("{1} {0}\n".format, *labelled(1500, 0))))
    options = {"dim": 11, "bucket": 9000, "minn": 3, "maxn": 4, "epoch": 20, "lr": 0.5, "thread": 1, "verbose": 0}
    (model := fasttext.train_supervised(str(folder / "train.txt"), **options)).save_model(str(folder / "m.bin"))
    model.quantize(cutoff=2000)
    model.save_model(str(folder / "m.ftz"))
    return folder


@pytest.fixture(params=["ours", "m.bin", "m.ftz"])
def full(request, fasttext_files):
    if request.param == "ours":
        return fastvec.train_classifier(*labelled(1500, 0), threads=1)
    return fastvec.load(fasttext_files / request.param)


@pytest.mark.parametrize("mmap", [False, True])
def test_a_compact_classifier_gives_nearly_the_same_answers(full, tmp_path, mmap):
    full.save(tmp_path / "plain.parquet")
    full.save(path := tmp_path / "a.parquet", compact=True)
    small = fastvec.load(path, mmap=mmap)
    assert path.stat().st_size <= (tmp_path / "plain.parquet").stat().st_size
    assert small.labels == full.labels
    np.testing.assert_allclose(small.probabilities(TEXTS), full.probabilities(TEXTS), atol=0.02)
    assert small.explain(TEXTS[0])[0]["phrase"] == full.explain(TEXTS[0])[0]["phrase"]


def test_under_a_limit_the_features_that_matter_stay(full, tmp_path):
    full.save(path := tmp_path / "a.parquet", max_bytes=12_000)
    small = fastvec.load(path)
    assert path.stat().st_size <= 12_000
    assert len(small._scorer.rows) < len(full._scorer.rows)
    assert accuracy(small, TEXTS, LABELS) > accuracy(full, TEXTS, LABELS) - 0.02 > 0.7
    small.save(path)
    for same in (fastvec.load(path), pickle.loads(pickle.dumps(small))):
        np.testing.assert_array_equal(same.probabilities(TEXTS), small.probabilities(TEXTS))
    with pytest.raises(ValueError, match="cannot be (trained further|continued)"):
        fastvec.train_classifier(TEXTS, LABELS, init=small)
    with pytest.raises(ValueError, match="least possible"):
        full.save(path, max_bytes=100)


def test_convert_compacts_a_classifier_of_fasttexts(fasttext_files, tmp_path, capsys):
    path = str(tmp_path / "a.parquet")
    assert main(["convert", str(fasttext_files / "m.bin"), "-o", path, "--max-bytes", "20000"]) == 0
    assert accuracy(fastvec.load(path), TEXTS, LABELS) > 0.7
    assert fastvec.evaluate.classification(fastvec.load(path), fasttext_files / "train.txt").accuracy > 0.7
    assert main(["similar", path, "word"]) != 0
    assert "is a fastvec classifier file" in capsys.readouterr().err
