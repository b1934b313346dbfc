"""Against fastText's own package, in the Python that FASTTEXT_PYTHON names. Either side trains, and both must agree."""

import inspect
import json
import os
import subprocess

import numpy as np
import pytest

import fastvec
from fastvec import fasttext

from .conftest import LINES, SMALL

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        "FASTTEXT_PYTHON" not in os.environ, reason="FASTTEXT_PYTHON names no Python with fasttext-wheel"
    ),
]


def make(fasttext, path, files, options, quantising):
    is_supervised = "model" not in options
    model = (fasttext.train_supervised if is_supervised else fasttext.train_unsupervised)(files[0], thread=1, **options)
    if quantising is not None:
        model.quantize(files[0], **quantising)
    model.save_model(path)
    return model.test(files[1])[1] if is_supervised else None


def ask(fasttext, path, files, lines):
    """Answers that must be the same, and numbers that must be close."""
    model, words = fasttext.load_model(path), ["naïve", "</s>", "unséen", "a", ""]
    words.append(model.words[3])
    same = [model.words, model.labels, model.is_quantized(), model.get_dimension(), model.get_line(lines[3])]
    same += [[model.get_word_id(word), word in model, *map(list, model.get_subwords(word))] for word in words]
    same += [
        fasttext.tokenize("\n".join(lines)),
        list(model.get_labels(include_freq=True)[1]),
        model.get_subword_id("é") if model.f.getArgs().bucket else 0,
    ]
    close = [
        *(model[word] for word in words),
        *(model.get_sentence_vector(line.replace("__label__", "")) for line in lines),
        model.get_input_vector(9),
    ]
    if not model.is_quantized():
        close += [model.get_input_matrix(), model.get_output_matrix()]
        for found in (model.get_nearest_neighbors(words[-1], 4), model.get_analogies(*model.words[1:4], k=3)):
            same.append([word for _, word in found])
            close.append([cosine for cosine, _ in found])
    if model.labels != model.words:
        for k, threshold in [(1, 0), (3, 0), (-1, 0.01), (2, 0.6)]:
            one_by_one = zip(*(model.predict(line, k, threshold) for line in lines), strict=True)
            for labels, chances in (model.predict(lines, k, threshold), one_by_one):
                for own, each in zip(labels, chances, strict=True):  # Rounding decides among the very unlikely.
                    same.append([own[: sum(each > 2e-5)], len(own), type(own).__name__, str(each.dtype)])
                close += chances
            close.append(model.test(files[1], k, threshold or 1e-4))
        for text in ("", "naïve a", "naïve a\nb"):
            same.append([label for _, label in model.f.predict(text, 1, 0.0, "strict")])
            close += model.f.multilinePredict([text], 1, 0.0, "strict")[1]
        close.append([scores["precision"] for _, scores in sorted(model.test_label(files[1]).items())])
    return json.loads(json.dumps([same, [np.ravel(part).tolist() for part in close]], default=int))


def theirs(function, *arguments):
    call = f"print(json.dumps({function.__name__}(fasttext, *json.load(sys.stdin))))"
    command = [
        os.environ["FASTTEXT_PYTHON"],
        "-c",
        f"import json, sys, fasttext, numpy as np\n{inspect.getsource(function)}\n{call}",
    ]
    # With under ten threads fastText leaves most of its matrix as it was allocated. This makes that zeros.
    environment = os.environ | {"MALLOC_PERTURB_": "255"}
    return json.loads(subprocess.check_output(command, input=json.dumps(arguments), text=True, env=environment))


CASES = {
    "plain": ({"verbose": 0, "epoch": 20}, None),
    **{loss: (SMALL | {"loss": loss}, None) for loss in ("softmax", "ova", "ns", "hs")},
    "quantised": (SMALL, {}),
    "pruned": (SMALL | {"loss": "hs"}, {"cutoff": 900, "retrain": True, "qnorm": True, "dsub": 4}),
    "skipgram": ({"model": "skipgram", "dim": 11, "bucket": 3000, "verbose": 0}, None),
    "cbow": ({"model": "cbow", "loss": "hs", "dim": 5, "maxn": 2, "minn": 2, "bucket": 99, "verbose": 0}, None),
}


@pytest.mark.parametrize("case", CASES)
def test_each_side_reads_the_other_s_models_and_learns_as_well(case, files, tmp_path):
    own, other = str(tmp_path / "own.bin"), str(tmp_path / "other.bin")
    precisions = make(fasttext, own, files, *CASES[case]), theirs(make, other, files, *CASES[case])
    assert precisions[0] is None or precisions[0] > precisions[1] - 0.03
    for path in (own, other):
        (same, close), expected = ask(fasttext, path, files, LINES), theirs(ask, path, files, LINES)
        assert same == expected[0]
        np.testing.assert_allclose(np.concatenate(close), np.concatenate(expected[1]), atol=2e-5, rtol=1e-5)
        if precisions[0]:
            labels, chances = fasttext.load_model(path).predict(LINES)
            best = [pairs[0] for pairs in fastvec.load(path).top(LINES, 1)]
            assert best == [
                (label, pytest.approx(chance, abs=1e-4)) for (label,), (chance,) in zip(labels, chances, strict=True)
            ]


def test_a_quantised_output_matrix(write, tmp_path):
    files = [str(write("a.txt", "".join(f"__label__{k % 300} w{k % 300} x{k % 7}\n" for k in range(3000))))] * 2
    options = (
        {"dim": 9, "epoch": 30, "lr": 1, "verbose": 0, "wordNgrams": 2, "bucket": 50},
        {"qout": True, "qnorm": True},
    )
    for maker in (lambda *arguments: make(fasttext, *arguments), lambda *arguments: theirs(make, *arguments)):
        path = str(tmp_path / "a.ftz")
        assert maker(path, files, *options) > 0.9
        lines = [f"w{k} x1" for k in range(9)]
        close, expected = ask(fasttext, path, files, lines)[1], theirs(ask, path, files, lines)[1]
        np.testing.assert_allclose(np.concatenate(close), np.concatenate(expected), atol=2e-5, rtol=1e-4)
