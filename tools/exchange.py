"""Check that files move between platforms: one saves a folder of them with its answers, and another must agree.

$ python -m tools.exchange save FOLDER
$ python -m tools.exchange check FOLDER...
"""

import argparse
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np

import fastvec
from bench.synthetic import text_batches

DIM = 20  # It is padded to 24 or to 32, according to the CPU.
_QUERIES = ["café 70 75 天气", "71 76 naïve", "72 7700"]


def _answers(folder: Path) -> dict[str, dict[str, Any]]:
    """For each file, what it holds, which must be equal, and what is computed from it, which may round otherwise."""
    corpus = fastvec.Corpus.open(folder / "corpus.parquet")
    answers: dict[str, dict[str, Any]] = {
        "corpus.parquet": {"held": list(corpus), "computed": fastvec.cooccurrence(corpus).matrix.sum(axis=0).tolist()}
    }
    for name in "model.parquet", "compact.parquet":
        model = fastvec.load(folder / name, mmap=True)
        assert isinstance(model, fastvec.Vectors)
        answers[name] = {
            "held": [list(model.words), zlib.crc32(model.matrix.tobytes())],
            "computed": model.embed(_QUERIES).tolist(),
        }
    classifier = fastvec.load(folder / "classifier.parquet")
    assert isinstance(classifier, fastvec.Classifier)
    answers["classifier.parquet"] = {"held": classifier.labels, "computed": classifier.probabilities(_QUERIES).tolist()}
    index = fastvec.load(folder / "index.parquet")
    assert isinstance(index, fastvec.DocumentIndex)
    answers["index.parquet"] = {
        "held": zlib.crc32(index.matrix.tobytes()),
        "computed": [[row["score"] for row in index.search(query)] for query in _QUERIES],
    }
    return answers


def save(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    texts = text_batches(10_000, 200, topics=5).read_all()["text"].to_pylist() + ["café naïve 天气"] * 10
    corpus = fastvec.Corpus.build(texts, folder / "corpus.parquet")
    model = fastvec.train(corpus, dim=DIM, epochs=2, subwords=True)
    model.save(folder / "model.parquet")
    model.save(folder / "compact.parquet", compact=True)
    labels = ["déjà vu" if "70" in text.split() else "new" for text in texts]
    fastvec.train_classifier(texts, labels).save(folder / "classifier.parquet")
    fastvec.DocumentIndex.build(texts, model).save(folder / "index.parquet")
    (folder / "answers.json").write_text(json.dumps(_answers(folder)), "utf-8")


def check(folder: Path) -> None:
    expected = json.loads((folder / "answers.json").read_text("utf-8"))
    for name, found in _answers(folder).items():
        message = f"{folder / name} differs from what was saved"
        assert found["held"] == expected[name]["held"], message
        np.testing.assert_allclose(found["computed"], expected[name]["computed"], rtol=1e-5, atol=1e-5, err_msg=message)


if __name__ == "__main__":
    actions = {"save": save, "check": check}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=actions)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        actions[arguments.action](folder)
        print(f"{arguments.action} {folder}: ok")
