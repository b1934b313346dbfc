"""`predict` for models of baskets and of sequences."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec.cli import main
from fastvec.kernels.cooccurrence import keep_largest
from fastvec.vectors.model import extras_of


def runs(items=30, count=400, seed=0):
    """Each item is followed by the next one."""
    return ((np.random.default_rng(seed).integers(items, size=(count, 1)) + np.arange(4)) % items).tolist()


@pytest.fixture(scope="module")
def model():
    rows = [(user, time, item) for user, run in enumerate(runs()) for time, item in enumerate(run)]
    frame = pd.DataFrame(rows, columns=["user", "time", "item"]).sample(frac=1, random_state=0)
    return fastvec.train(frame, group_by="user", order_by="time", dim=16, threads=1)


def items(answers):
    return [item for item, _ in answers]


@pytest.mark.parametrize("options", [{}, {"method": "cbow"}, {"loss": "hierarchical"}], ids=str)
def test_what_comes_next_follows_the_latest_item(options):
    model = fastvec.train(runs(), source_format="sequences", dim=16, **options)
    assert items(model.predict([3, 20], 1) + model.predict([20, 3], 1)) == [21, 4]
    assert sum(chance for _, chance in model.predict([3, 20], 99)) == pytest.approx(1, abs=1e-5)


def test_a_history_has_an_order(model):
    with pytest.raises(TypeError, match="oldest first"):
        model.predict({3, 20})
    assert model.predict([3] * 5000 + [99, 20], skip_unknown=True)[0][0] in (4, 21)


def test_exclude_only_picks_from_the_answers(model):
    whole = model.predict([5], 5)
    first, second = items(whole[:2])
    assert model.predict([5], 4, exclude=first) == whole[1:]
    assert model.predict([5], 3, exclude={first, str(second), 1234}) == whole[2:]
    found = model.predict_batch([[5]] * 3, 1, exclude=[[first], [], np.array([first, second])])
    assert list(map(items, found)) == [[second], [first], [whole[2][0]]]
    assert list(map(items, model.predict_batch([[5]] * 2, 1, exclude=[first]))) == [[second]] * 2
    assert model.predict([5], among=[first], exclude=[first]) == []
    with pytest.raises(ValueError, match="1 lists for 2 queries"):
        model.predict_batch([[5], [6]], exclude=[[1]])


def test_the_command_excludes(model, tmp_path, write, capsys):
    model.save(tmp_path / "m.parquet")
    main(["predict", str(tmp_path / "m.parquet"), "20", "5", "-n", "1", "--csv", "--exclude", str(write("x", "6\n"))])
    assert capsys.readouterr().out.splitlines()[1].startswith(f"{model.predict([20, 5], 2)[1][0]},")


def test_the_counts_are_stored(model, tmp_path):
    model.save(tmp_path / "plain")
    model.save(tmp_path / "compact", compact=True)
    for same in (fastvec.load(tmp_path / "plain", mmap=True), pickle.loads(pickle.dumps(model))):
        assert same.predict([3, 20]) == model.predict([3, 20])
    assert dict(fastvec.load(tmp_path / "compact").predict([3, 20], 3)) == pytest.approx(
        dict(model.predict([3, 20], 3)), abs=0.01
    )
    first_rows = fastvec.load(tmp_path / "plain", limit=9)
    assert sum(chance for _, chance in first_rows.predict(model.words[0])) == pytest.approx(1, abs=1e-5)


def stored_pairs(model):
    extras = extras_of(model)
    found = np.zeros((len(model),) * 2)
    np.add.at(found, (np.arange(len(model))[:, None], extras["pair_words"]), extras["pair_counts"])
    return found


@pytest.mark.parametrize("kind", ["baskets", "sequences"])
def test_pairs_add_up_over_pieces_and_over_runs(kind, block_sizes):
    block_sizes(counted_tokens=300, csr_cells=1)
    earlier, later = runs(20), runs(25, 99, seed=1)
    first = fastvec.train(earlier, source_format=kind, dim=2, epochs=1, min_count=1)
    model = fastvec.train(later, init=first)
    expected = np.zeros((25, 25))
    for run in earlier + later:
        for a, b in np.argwhere(~np.eye(4, dtype=bool)):
            weight = 1 if kind == "baskets" else 1 / (b - a) if b > a else 0.5 / (a - b)
            expected[model.index(run[a]), model.index(run[b])] += weight
    np.testing.assert_allclose(stored_pairs(model), expected, rtol=1e-5)


@pytest.mark.parametrize("width", [1, 3, 11])
def test_keep_largest_agrees_with_numpy(width):
    from scipy.sparse import csr_array

    dense = np.random.default_rng(width).integers(4, size=(5, 11)).astype(float)
    rows = np.array([7, 0, 3, 10, 4])
    matrix = csr_array(dense)
    words, counts = np.zeros((11, width), np.int32), np.zeros((11, width), np.float32)
    keep_largest(rows, matrix.indptr.astype(np.int64), matrix.indices, matrix.data, words, counts)
    dense[np.arange(5), rows] = 0
    order = np.argsort(-dense, axis=1, kind="stable")[:, :width]
    np.testing.assert_array_equal(counts[rows], np.take_along_axis(dense, order, axis=1))
    np.testing.assert_array_equal(words[rows], order * (counts[rows] > 0))


def test_a_basket_s_repeats_and_order_change_no_answer():
    shop = fastvec.train(runs(), source_format="baskets", dim=8)
    assert dict(shop.predict([3, 20, 3, 3], 99)) == pytest.approx(dict(shop.predict([20, 3], 99)), abs=1e-5)


@pytest.mark.parametrize("kind", ["baskets", "sequences", "text"])
def test_a_model_that_was_loaded_with_a_limit_is_whole(kind, tmp_path):
    options = {"source_format": kind, "dim": 2, "epochs": 1}
    fastvec.train(runs(), init=fastvec.train(runs(), **options), **options).save(tmp_path / "a")
    part = fastvec.load(tmp_path / "a", limit=9)
    assert pickle.loads(pickle.dumps(part)).predict(part.words[0]) == part.predict(part.words[0])
    assert len(pickle.loads(pickle.dumps(fastvec.train([[77, 78]] * 9, init=part)))) == 11


def test_baskets_and_sequences_do_not_mix(model):
    with pytest.raises(ValueError, match="trained on sequences, and these are baskets"):
        fastvec.train(runs(), source_format="baskets", init=model)
    with pytest.warns(UserWarning, match="lost its repeated items"):
        fastvec.train(fastvec.Corpus.build([[1, 2, 1]] * 9, source_format="baskets"), window=2, dim=2)
