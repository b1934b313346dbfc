"""Whatever a file or a pickle holds, it gives one of the documented errors or an answer, and never a crash.

For a longer search, set FASTVEC_SEEDS=1000, NUMBA_BOUNDSCHECK=1, and NUMBA_CACHE_DIR to a folder of its own.
"""

import os
import pickle
from functools import partial
from random import Random

import numpy as np
import pytest

import fastvec
from fastvec.search.index import segments_of

from . import altering
from .altering import LABELS, TEXTS

SEEDS = range(int(os.environ.get("FASTVEC_SEEDS", "40")))
DOCUMENTED = (ValueError, TypeError, KeyError, OSError)
OBJECTS = ["vectors", "model", "tree", "baskets", "classifier", "fasttext", "index", "items"]
PICKLED = [*OBJECTS, *(f"compact {name}" for name in OBJECTS), "counts"]
FOREIGN = ["bin", "ftz", "vectors bin"]

pytestmark = pytest.mark.filterwarnings("ignore")  # Huge numbers overflow, and altered queries find nothing.


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return altering.write_samples(tmp_path_factory.mktemp("samples"))


def uses_of(found):
    """Calls that take each of an object's arrays to a kernel."""
    training = {"epochs": 1, "threads": 1}
    if isinstance(found, fastvec.Corpus):
        return [
            lambda: found.concordance(found.words[0]),
            lambda: fastvec.train(found, dim=2, min_count=1, **training),
            lambda: fastvec.DocumentIndex.build(found, fastvec.Vectors(["cat"], [[1]])).search("cat"),
        ]
    if isinstance(found, fastvec.Cooccurrence):
        return [lambda: fastvec.train(found, "glove", dim=2, **training), found.ppmi]
    if isinstance(found, fastvec.Classifier):
        return [
            lambda: found.probabilities(TEXTS),
            lambda: found.explain(TEXTS[0]),
            lambda: fastvec.train_classifier(TEXTS, LABELS, init=found, **training),
        ]
    if isinstance(found, fastvec.DocumentIndex):
        texts = [[7, 3, -1]] if segments_of(found).vocabulary().has_integers else TEXTS
        return [
            lambda: found.search_batch(texts, 100),
            lambda: found.similar_batch(range(len(found))),
            lambda: found.add(texts).search(texts[0]),
        ]
    texts = [[1, 2, 3, 7]] if found._vocabulary.has_integers else [*TEXTS, "catty"]
    uses = [
        lambda: found.most_similar(found.words[0]),
        lambda: found.embed(texts),
        lambda: fastvec.train(texts, init=found, min_count=1, **training),
    ]
    return [*uses, lambda: found.predict(found.words[0])] if isinstance(found, fastvec.Model) else uses


def outcome(opening, source):
    """Either "refused", with the source's name, or "opened". Any undocumented error passes through."""
    try:
        found = opening()
    except ValueError as error:
        if source not in str(error) and "diverged" not in str(error):  # Opening a checkpoint trains from it.
            raise
        return "refused"
    for use in [*uses_of(found), lambda: pickle.loads(pickle.dumps(found))]:
        try:
            use()
        except DOCUMENTED:
            continue
    return "opened"


def outcomes(case):
    """`case` takes a seed."""
    found = set()
    for seed in SEEDS:
        try:
            found.add(case(seed))
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise
    return found


def write_altered(original, path, random):
    if original.suffix != ".parquet":
        path.write_bytes(altering.altered_bytes(original.read_bytes(), random))
        return
    parts = altering.Parts(original)
    way = random.choice(["header", "table", "bytes", *["arrays", "arrays", "places"] * bool(parts.arrays)])
    if way == "header":
        altering.alter_one(parts.header, altering.altered_json, random)
    elif way == "table":
        altering.alter_one(parts.table, altering.altered_column, random)
    elif way == "arrays":
        altering.alter_one(parts.arrays, altering.altered_array, random)
    elif way == "places":
        name = random.choice(list(parts.arrays))
        place = {"offset": random.randrange(3000), "dtype": "<i4", "shape": parts.arrays[name].shape, "deflated": 9}
        field = random.choice(list(place))
        parts.places[name] = {field: random.choice([place[field], altering.altered_json(place[field], random)])}
    parts.save(path, deflates=random.random() < 0.3)
    if way == "bytes":
        path.write_bytes(altering.mended(altering.altered_bytes(path.read_bytes(), random)))


@pytest.mark.parametrize("name", [*PICKLED, *FOREIGN, "corpus", "phrases", *altering.CHECKPOINTS])
def test_an_altered_file_is_refused_or_answers(samples, name):
    original = samples[name]

    def case(seed):
        random = Random(f"{name} {seed}")
        path = original.with_stem(f"{name} {seed}")  # Windows cannot overwrite a file that is mapped.
        write_altered(original, path, random)
        options = random.choice([{}, {"mmap": True}]) if name not in FOREIGN else {}
        if name.endswith(("vectors", "model", "tree")) and random.random() < 0.3:
            options["limit"] = 2
        return outcome(partial(altering.open_any, name, path, **options), path.name)

    assert "refused" in outcomes(case)


@pytest.mark.parametrize("name", PICKLED)
def test_an_altered_pickle_is_refused_or_answers(samples, name):
    owner = altering.open_any(name, samples[name])
    if name == "counts":
        assert owner.matrix.nnz  # They now pickle as cells, and not as a path.

    def altered_part(part, random):
        return (altering.altered_array if isinstance(part, np.ndarray) else altering.altered_bytes)(part, random)

    def case(seed):
        random = Random(f"{name} pickle {seed}")
        arguments = altering.pickle_parts(owner)
        _, header, table, arrays, *_ = arguments
        parts = random.choice([header, table, arrays or table])
        altering.alter_one(parts, altering.altered_json if parts is header else altered_part, random)
        return outcome(partial(pickle.loads, altering.pickled(*arguments)), "the pickle")

    assert "refused" in outcomes(case)


@pytest.mark.parametrize("name", [*PICKLED, "corpus", "phrases", *altering.CHECKPOINTS])
@pytest.mark.parametrize("deflates", [False, True])
def test_a_file_that_is_rewritten_unaltered_opens(samples, name, deflates):
    path = altering.Parts(samples[name]).save(samples[name].with_stem(f"{name} {deflates}"), deflates)
    assert outcome(partial(altering.open_any, name, path), path.name) == "opened"
