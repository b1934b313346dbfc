"""`Doc2Vec.infer_vector`."""

import copy
import inspect
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import gensim.models
import numpy as np
import pytest

from fastvec.gensim import Doc2Vec
from fastvec.kernels import doc2vec

from .. import twins
from ..conftest import python
from .test_doc2vec import DOCUMENTS
from .test_gensim import SMALL, TEXT

FORMS = [{"dm": 0}, {"dm": 1}, {"dm": 1, "cbow_mean": 0, "shrink_windows": False}]
FORMS += [{"dm": 0, "hs": 1, "negative": 0}, {"dm": 1, "hs": 1, "negative": 11}]
EITHER_KERNEL = pytest.mark.parametrize("form", [{"dm": 0}, {"dm": 1}, {"dm_concat": 1}], ids=str)


@cache
def trained(**form):
    return Doc2Vec(DOCUMENTS, **SMALL | {"epochs": 6, "sample": 0.01} | form)


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize(("dim", "window"), [(1, 1), (7, 2), (16, 6), (17, 3), (100, 5), (129, 500)])
def test_the_kernel_matches_its_twin(form, dim, window):
    model, generator = Doc2Vec(**SMALL | form | {"vector_size": dim, "window": window}), np.random.default_rng(dim)
    model.build_vocab(DOCUMENTS[:9], sample=0.01)
    for rows in filter(np.ndim, [model.wv.vectors, getattr(model, "syn1", 0), getattr(model, "syn1neg", 0)]):
        rows[:] = generator.normal(size=rows.shape) / dim**0.25
    kernel, expected = doc2vec.infer, []

    def beside_its_twin(vector, *arguments):
        expected.append(twins.infer(vector[:dim].astype(float), *arguments[:4], arguments[-1]))
        kernel(vector, *arguments)
        assert not vector[dim:].any()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(doc2vec, "infer", beside_its_twin)
        found = [model.infer_vector(TEXT[0][:length], 0.02, 0.01, 3) for length in (1, 3, 38)]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("form", [*FORMS, {"dm_concat": 1}], ids=str)
@pytest.mark.parametrize("options", [{}, {"alpha": 0.015, "min_alpha": 0.01, "epochs": 3}], ids=str)
@pytest.mark.slow
def test_it_finds_gensims_vector(form, options, monkeypatch):
    """On average over their random choices and starts. An unknown word changes nothing but those."""
    monkeypatch.setattr("gensim.models.doc2vec.pseudorandom_weak_vector", lambda size, **_: np.zeros(size, np.float32))
    model, texts = copy.deepcopy(trained(**form)), [[*TEXT[0] * 4, f"unknown {k}"] for k in range(100)]
    ours, theirs = (
        np.mean([kind.infer_vector(model, text, **options) for text in texts], axis=0)
        for kind in (Doc2Vec, gensim.models.Doc2Vec)
    )
    assert np.linalg.norm(ours - theirs) < 0.02 + 0.15 * np.linalg.norm(theirs)


def test_the_arguments_are_gensims(monkeypatch):
    model, rates = trained(dm=0), []
    assert inspect.signature(Doc2Vec.infer_vector) == inspect.signature(gensim.models.Doc2Vec.infer_vector)
    monkeypatch.setattr(doc2vec, "infer", lambda *arguments: rates.append(arguments[-1]))
    for options in ({}, {"alpha": 3, "min_alpha": 1, "epochs": 3}, {"epochs": 1}):
        model.infer_vector(TEXT[0], **options)
    np.testing.assert_allclose(np.concatenate(rates), [*np.linspace(0.025, 0.0001, 6), 3, 2, 1, 0.025])
    with pytest.raises(TypeError, match="not a single string"):
        model.infer_vector("a string")


@EITHER_KERNEL
def test_it_repeats_on_any_thread_and_leaves_the_model_alone(form):
    model = trained(**form)
    before, alone = pickle.dumps(model), [model.infer_vector(words) for words in TEXT[:40]]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(model.infer_vector, map(iter, TEXT[:40]))), alone)
    assert pickle.dumps(model) == before


@pytest.mark.slow
def test_it_repeats_in_another_process_from_mapped_files(tmp_path):
    models, paths = [trained(dm=1), trained(dm_concat=1)], [str(tmp_path / name) for name in "ab"]
    for model, path in zip(models, paths, strict=True):
        model.save(path, sep_limit=1)
    code = f"""import sys; from fastvec.gensim import Doc2Vec
print([Doc2Vec.load(path, mmap="r").infer_vector({TEXT[0]}).tolist() for path in sys.argv[1:]])"""
    here = str([model.infer_vector(TEXT[0]).tolist() for model in models])
    assert [python(code, *paths, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"] == [here] * 2


@EITHER_KERNEL
@pytest.mark.parametrize("text", [[], ["unknown", "\udcff"]], ids=ascii)
def test_a_text_with_no_known_word_keeps_its_small_start(form, text):
    vector = trained(**form).infer_vector(text)
    assert (vector.shape, vector.dtype) == ((12,), np.float32)
    assert 0 < np.abs(vector).max() <= 0.5 / 12
    np.testing.assert_array_equal(vector, trained(**form).infer_vector(text))


def test_it_sees_edits_and_refuses_arrays_that_do_not_fit():
    model = Doc2Vec(DOCUMENTS[:9], **SMALL)
    model.syn1neg[:] = 0
    np.testing.assert_array_equal(model.infer_vector(TEXT[0]), model.infer_vector(TEXT[0], alpha=1))
    for rows, message in (model.syn1neg[:5], "has only 5"), (np.tile(model.syn1neg, 2), "24 columns"):
        model.syn1neg = rows
        with pytest.raises(ValueError, match=message):
            model.infer_vector(TEXT[0])


def test_a_replaced_kernel_is_called(monkeypatch):
    model, calls = trained(dm=1), []
    monkeypatch.setattr("gensim.models.doc2vec.train_document_dm", lambda *given, **_: calls.append(given[3]))
    model.infer_vector(TEXT[0], 3, 1, 3)
    assert calls == [3, 2, 1]
