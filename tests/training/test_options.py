"""What subwords, positions, whitening, sides and hierarchical softmax do to a model."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

import fastvec
from bench.synthetic import topic_score
from fastvec._base.threads import ThreadPool
from fastvec.cli import main
from fastvec.training import defaults, subwords
from fastvec.training.table import Layout, VectorTable, randomise
from fastvec.vectors.subwords import NgramRule

from .. import twins
from ..conftest import TOPICS

STEMS = ["".join(letters) for letters in itertools.permutations("bdgkp", 4)][::12]
ENDINGS = ["ami", "ovi", "ech", "um"]


@pytest.fixture(scope="module")
def inflected():
    """Each document has the forms of one stem, among filler. One form of each stem is held back."""
    generator = np.random.default_rng(0)
    documents = [
        [stem + ENDINGS[k] if k < 3 else f"w{k}" for k in generator.integers(7, size=8)] for stem in STEMS * 60
    ]
    return fastvec.Corpus.build(documents)


def nearest_stems(model):
    return [model.most_similar(stem + ENDINGS[3], topn=1)[0][0][:4] for stem in STEMS]


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "cbow"}, {"method": "cbow", "positions": True}, {"deterministic": True}, {"combine": "concat"}],
    ids=str,
)
@pytest.mark.slow
def test_an_unseen_form_lies_beside_its_stem(inflected, tmp_path, options):
    model = fastvec.train(inflected, dim=16, subwords=True, **options)
    assert STEMS[0] + ENDINGS[3] not in model
    assert nearest_stems(model) == STEMS
    assert len(model.subwords.used) < 1000
    model.save(tmp_path / "model")
    later = fastvec.train([["zzzami", "zzzovi", "w3"]] * 400, init=fastvec.load(tmp_path / "model"))
    assert nearest_stems(later) == STEMS
    # "w3" has the very contexts of the new forms, so it may be as near as they are.
    forms = [word for word in later.words if not word.startswith("w")]
    assert later.most_similar("zzzum", among=forms)[0][0].startswith("zzz")


@pytest.mark.parametrize("freeze", [False, True])
def test_subwords_added_to_a_plain_model_take_up_what_it_knows(inflected, freeze):
    plain = fastvec.train(inflected, dim=16, threads=1)
    later = fastvec.train(inflected, init=plain, subwords=True, freeze=freeze, epochs=1, learning_rate=1e-6)
    np.testing.assert_allclose(later.matrix, plain.matrix, atol=1e-2)
    assert nearest_stems(later) == STEMS


@pytest.mark.parametrize("shrinkage", [0, 3])
@pytest.mark.parametrize("dim", [1, 17, 100])
def test_a_round_of_subwords_matches_its_twin(block_sizes, dim, shrinkage):
    block_sizes(ngram_rows=(20, 20))
    words, generator = pa.array(["a", "banana", "bandana", "ananas", "é" * 9]), np.random.default_rng(dim)
    table = VectorTable(Layout({("inputs", "contexts"): 5}), dim)
    randomise(table["inputs"], 0)
    starts, buckets = NgramRule(3, 6, 41).of(words)
    parts, start = subwords.Ngrams(starts, buckets, table, ThreadPool(2), shrinkage), table["inputs"].copy()
    parts.start(None, np.zeros(5, bool), freeze=False)
    np.testing.assert_allclose(table["inputs"], start, atol=1e-7)
    uses = np.array([(buckets[a:b, None] == parts.used).sum(axis=0) for a, b in itertools.pairwise(starts)])
    changes = generator.normal(1, 1, (5, dim))
    table["inputs"][:] += changes
    parts.propagate_changes()
    pushed = twins.merged((buckets[:, None] == parts.used)[..., None] * changes.repeat(np.diff(starts), 0)[:, None], 1)
    pushed *= (uses.sum(0) / (uses.sum(0) + shrinkage))[:, None]
    np.testing.assert_allclose(parts.vectors, pushed, atol=1e-4)
    moved = (changes / (1 + shrinkage) + uses @ pushed) / (1 + uses.sum(1, keepdims=True))
    np.testing.assert_allclose(table["inputs"], start + moved, atol=1e-4)


def shared_ngram_after(changes):
    """The row of one n-gram that every word has, after the words have changed so."""
    words, dim = changes.shape
    table = VectorTable(Layout({("inputs", "contexts"): words}), dim)
    parts = subwords.Ngrams(np.arange(words + 1), np.zeros(words, np.int64), table, ThreadPool(1))
    parts.start(None, np.zeros(words, bool), freeze=False)
    table["inputs"][:] += changes
    parts.propagate_changes()
    return parts.vectors[0]


def test_a_common_ending_learns_from_its_few_frequent_words_and_not_from_the_noise_of_all():
    agreeing = np.zeros((3000, 8))
    agreeing[:30] = 1
    np.testing.assert_allclose(shared_ngram_after(agreeing), 1, rtol=1e-4)
    unrelated = np.eye(600)
    np.testing.assert_allclose(shared_ngram_after(unrelated), 128 * unrelated.mean(axis=0), rtol=1e-4)


def test_subwords_repeat_at_any_thread_count(inflected):
    one, other = (fastvec.train(inflected, subwords=True, deterministic=True, epochs=2, threads=k) for k in (1, 3))
    assert one == other
    np.testing.assert_array_equal(one.subwords.matrix, other.subwords.matrix)


@pytest.mark.parametrize("words", [["x" * 10_000, "xy"], ["a", "b"]], ids=["long", "no n-grams"])
def test_subwords_of_extreme_words(words):
    assert np.isfinite(fastvec.train([words] * 9, subwords=True, min_ngram=4, epochs=2).matrix).all()


@pytest.mark.slow
def test_positions_tell_word_orders_apart():
    """The same contexts stand round "x" and "y", but on opposite sides, which a plain mean cannot see."""
    documents = [["a", "x", "b"], ["b", "y", "a"], ["c", "x", "d"], ["d", "y", "c"]] * 500
    options = {"dim": 16, "window": 1, "subsample": 0, "epochs": 100, "threads": 1, "learning_rate": 0.1}
    plain, ordered = (fastvec.train(documents, "cbow", positions=flag, **options) for flag in (False, True))
    assert ordered.history[-1].loss < 0.8 * plain.history[-1].loss


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_side_leaves_the_other_out(method, side):
    model = fastvec.train([list(range(20))] * 200, method, side=side, window=1, dim=20, subsample=0, epochs=10)
    dots = model.input_vectors @ model.context_vectors.T
    dots = dots if method == "skipgram" else dots.T  # Now a row for each centre, and a column for each context.
    assert dots[1:-1].argmax(axis=1).tolist() == [word + (1 if side == "right" else -1) for word in range(1, 19)]


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.slow
def test_hierarchical_softmax_learns(corpus, method):
    model = fastvec.train(corpus, method, loss="hierarchical", dim=10, epochs=20)
    assert topic_score(model, TOPICS) > 0.6
    shares = model.counts / model.counts.sum()
    assert model.history[-1].loss < model.history[0].loss < -2 * shares @ np.log(shares)


@pytest.mark.parametrize("method", ["skipgram", "cbow", "glove", "svd"])
def test_whitening_evens_out_the_directions(corpus, method):
    options = {"dim": 8, "threads": 1} | ({} if method == "svd" else {"epochs": 5})
    plain, half, whole = (fastvec.train(corpus, method, whiten=power, **options) for power in (0, 0.5, 1))
    weights = (plain.counts**0.25 / np.linalg.norm(plain.matrix, axis=1))[:, None]
    spreads = [np.linalg.svd(model.matrix * weights, compute_uv=False) for model in (plain, half, whole)]
    np.testing.assert_allclose(spreads[1] / spreads[1][0], np.sqrt(spreads[0] / spreads[0][0]), rtol=1e-2)
    np.testing.assert_allclose(spreads[2], spreads[2][0], rtol=1e-2)


@pytest.mark.parametrize("options", [{}, {"subwords": True}, {"method": "cbow", "positions": True}], ids=str)
def test_without_subtract_mean_the_vectors_are_as_trained(inflected, monkeypatch, options):
    monkeypatch.setattr(defaults, "_ramp", lambda *_: 1)
    model = fastvec.train(inflected, epochs=1, subtract_mean=False, combine="input", whiten=None, **options)
    np.testing.assert_array_equal(model.matrix, model.input_vectors)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subwords": True}, "holds integers"),
        ({"min_ngram": 2}, "add subwords=True"),
        ({"subwords": True, "min_ngram": 7}, "above max_ngram"),
        ({"subwords": True, "combine": "context"}, "use another"),
        ({"method": "skipgram", "positions": True}, "'cbow'"),
        ({"method": "cbow", "positions": True, "window": 101}, "at most 100"),
        ({"loss": "hierarchical", "negatives": 9}, "draws no noise"),
        ({"loss": "hierarchical", "combine": "sum"}, "no context vectors"),
        ({"method": "glove", "side": "left"}, "'skipgram'"),
        ({"whiten": 2}, "from 0 to 1"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fastvec.train([[1, 2]] * 9, **options)


@pytest.mark.slow
def test_the_command_line(inflected, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    flags = "--method cbow --subwords --max-ngram 5 --positions --whiten 0.1 --side left --loss hierarchical --epochs 1"
    assert main(["train", str(inflected.path), "-o", str(first), *flags.split()]) == 0
    assert main(["train", str(inflected.path), "-o", str(second), "--init", str(first), "--freeze"]) == 0
    later = fastvec.load(second)
    assert later == fastvec.load(first)
    assert (later.settings.positions, later.settings.max_ngram, later.settings.side) == (True, 5, "left")


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
def test_weight_decay_draws_rare_words_in_most(corpus, method):
    plain, decayed = (fastvec.train(corpus, method, dim=20, epochs=5, threads=1, weight_decay=w) for w in (0, 30))
    kept = np.linalg.norm(decayed.matrix, axis=1) / np.linalg.norm(plain.matrix, axis=1)
    assert kept[-50:].mean() < min(0.9, kept[:50].mean())
