"""Our classes in the place of gensim's: `install`, saved files, the command, and some of gensim's own tests."""

import copy
import multiprocessing
import pickle
import subprocess
import sys
import unittest

import gensim.models
import numpy as np
import pytest
from gensim.models import doc2vec, fasttext, word2vec
from gensim.test.utils import datapath

from fastvec.gensim import Doc2Vec, FastText, Word2Vec, install, uninstall

from ..conftest import ROOT, python
from .test_doc2vec import DOCUMENTS
from .test_gensim import SMALL, TEXT, AfterEpoch, refusals, same  # noqa: F401

pytestmark = pytest.mark.slow

ORIGINALS = gensim.models.Word2Vec, gensim.models.FastText, gensim.models.Doc2Vec
# The quick ones that train. The manual has the command for them all.
GENSIMS_TESTS = {
    "test_word2vec.TestWord2VecModel": "online_learning online_learning_after_save_from_file persistence large_mmap "
    "training training_from_file scoring training_cbow_negative r_n_g train_warning reset_from",
    "test_fasttext.SaveFacebookFormatModelTest": "skipgram",
    "test_fasttext.TestFastTextModel": "training_fromfile persistence online_learning_through_ft_format_saves",
    "test_fasttext.NativeTrainingContinuationTest": "continuation_native save_load_gensim",
    "test_fasttext.ZeroBucketTest": "cbow_neg",
    "test_doc2vec.TestDoc2VecModel": "persistence load_mmap mixed_tag_types int_doctags deterministic_neg",
}


@pytest.fixture
def installed():
    install()
    yield
    uninstall()


def test_install_and_uninstall_may_be_repeated():
    for change, classes in [(install, (Word2Vec, FastText, Doc2Vec)), (uninstall, ORIGINALS)]:
        for _ in range(2):
            change()
            assert (gensim.models.Word2Vec, gensim.models.FastText, gensim.models.Doc2Vec) == classes
            assert (word2vec.Word2Vec, fasttext.FastText, doc2vec.Doc2Vec) == classes
            assert pickle.loads(pickle.dumps(Word2Vec)) is Word2Vec
    assert not isinstance(ORIGINALS[0](), Word2Vec)


@pytest.mark.usefixtures("installed")
def test_gensims_other_models_go_on_working(tmp_path):
    path = str(tmp_path / "model")
    documents = ORIGINALS[2](DOCUMENTS[:2], **SMALL)
    for model in (documents, ORIGINALS[0](TEXT[:2], **SMALL), ORIGINALS[1](TEXT[:2], bucket=9, **SMALL)):
        assert isinstance(model, gensim.models.Word2Vec)
        model.save(path)
        assert same(type(model).load(path), model)
    assert isinstance(documents, gensim.models.Doc2Vec)
    assert not isinstance(documents, gensim.models.FastText)
    assert type(fasttext.load_facebook_model(datapath("toy-model.bin"))) is FastText


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("kind", [Word2Vec, FastText, Doc2Vec])
def test_a_subclass_may_have_its_own_metaclass(kind):
    class Own(kind, metaclass=type("Meta", (type,), {})):
        pass

    assert isinstance(Own(), gensim.models.Word2Vec)


def test_saved_models_load_without_fastvec(tmp_path):
    def save_both(name):
        during = AfterEpoch(lambda model: model.save(str(tmp_path / f"{name} during")))
        Word2Vec(TEXT, callbacks=[during], **SMALL).save(str(tmp_path / f"{name} words"), sep_limit=1)
        FastText(TEXT, bucket=9, **SMALL).save(str(tmp_path / f"{name} ngrams"))

    save_both("plain")
    install()
    try:
        save_both("installed")
    finally:
        uninstall()
    code = """import sys; sys.modules["fastvec"] = None
from gensim.models import Word2Vec
for path in sys.argv[1:]:
    model = Word2Vec.load(path)
    print(type(model).__name__, model.train([["1", "2"]], total_examples=1, epochs=1)[1])"""
    paths = sorted(path for path in tmp_path.iterdir() if not path.suffix)
    assert python(code, *paths).splitlines() == ["Word2Vec 2", "FastText 2", "Word2Vec 2"] * 2
    assert [type(Word2Vec.load(str(path))) for path in paths] == [Word2Vec, FastText, Word2Vec] * 2


def test_a_saved_or_pickled_doc2vec_names_only_gensims_class(tmp_path):
    def save(name):
        model = Doc2Vec(DOCUMENTS, **SMALL)
        model.infer_vector(TEXT[0])
        model.save(str(tmp_path / name))
        assert b"fastvec" not in pickle.dumps(model) + (tmp_path / name).read_bytes()

    save("plain")
    install()
    try:
        save("installed")
    finally:
        uninstall()
    for name in ("plain", "installed"):
        assert [type(kind.load(str(tmp_path / name))) for kind in (Doc2Vec, ORIGINALS[2])] == [Doc2Vec, ORIGINALS[2]]


@pytest.mark.parametrize(("kind", "corpus"), [(Word2Vec, TEXT), (Doc2Vec, DOCUMENTS)], ids=["words", "documents"])
def test_copies_stay_ours(kind, corpus):
    model = kind(corpus, **SMALL)
    for twin in (copy.copy(model), copy.deepcopy(model)):
        assert type(twin) is kind
        assert same(twin, model)
    assert not np.shares_memory(twin.wv.vectors, model.wv.vectors)


@pytest.mark.parametrize("how", [["folder/script.py"], ["-m", "folder.script"]], ids=" ".join)
def test_the_command_runs_a_program_as_python_would(how, write, tmp_path, monkeypatch):
    script = """import os, sys
from gensim.models.word2vec import Word2Vec
print(__name__, __file__, sys.argv[0], sys.modules[__name__].os is os, sys.argv[1:], os.path.realpath(sys.path[0]))
sys.exit(3 if len(Word2Vec.__mro__) > 3 else 4)"""
    write("folder/script.py", script)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    ours, plain = (
        subprocess.run([sys.executable, *runner, *how, "-h", "a b"], cwd=tmp_path, capture_output=True, text=True)
        for runner in (["-m", "fastvec.gensim"], [])
    )
    assert (ours.returncode, plain.returncode, ours.stdout) == (3, 4, plain.stdout), ours.stderr


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    "name", [f"{case}.test_{name}" for case, names in GENSIMS_TESTS.items() for name in names.split()]
)
def test_gensims_own(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Some of them leave files where they run.
    suite = unittest.defaultTestLoader.loadTestsFromName(f"gensim.test.{name}")
    assert suite.countTestCases() == 1
    suite.debug()


WORKERS = """
import multiprocessing, sys
import joblib
from gensim.models import Doc2Vec, Word2Vec
from gensim.models.doc2vec import TaggedDocument

def is_ours(_):
    from gensim.models import Word2Vec
    return "fastvec" in Word2Vec.train.__code__.co_filename

if __name__ == "__main__":
    words = [f"w{k % 7}" for k in range(40)]
    model = Doc2Vec([TaggedDocument(words, [k]) for k in range(20)], vector_size=8, sample=0)
    if sys.argv[1] == "joblib":
        print(joblib.Parallel(2)(joblib.delayed(is_ours)(k) for k in range(2)))
        vectors = joblib.Parallel(2)(joblib.delayed(model.infer_vector)(words) for _ in range(2))
    else:
        with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
            print(pool.map(is_ours, range(2)))
            vectors = pool.map(model.infer_vector, [words, words])
    print([(vector == model.infer_vector(words)).all().item() for vector in vectors])
"""


@pytest.mark.parametrize("start", [*multiprocessing.get_all_start_methods(), "joblib"])
def test_worker_processes_get_our_classes_and_infer_the_same(write, start):
    command = [sys.executable, "-m", "fastvec.gensim", write("script.py", WORKERS), start]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False)
    assert done.stdout.splitlines() == ["[True, True]"] * 2, done.stderr
