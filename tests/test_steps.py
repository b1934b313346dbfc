"""The skip-gram and CBOW kernels, and the random choices that feed them."""

import heapq
import math
import os

import numpy as np
import pytest

import fastvec
from fastvec.corpus.frequencies import keep_probabilities, noise_shares, rate_boosts
from fastvec.corpus.selection import frequent_words
from fastvec.kernels import sampling
from fastvec.kernels.layout import context_row, input_row
from fastvec.kernels.tiles import BATCH
from fastvec.settings import make_settings
from fastvec.training.chunks import Chunks, keep_thresholds
from fastvec.training.hogwild import Hogwild
from fastvec.training.huffman import huffman_tree
from fastvec.training.noise import alias_table
from fastvec.training.step import Step
from fastvec.training.table import WordTable
from fastvec.training.windows import window_band

from . import twins
from .conftest import python, random_rows

COUNTS = 1000 // np.arange(1, 24)
SIZES = [(1, 1, 1), (7, 5, 5), (17, 13, 2), (100, 5, 5), (129, 10, 15), (33, 50, 64), (4096, 2, 3)]


def fitted(method, options):
    return make_settings(method, options).fitted(1000)


def check_against_twin(method, dim, tree=None, cbow_mean=True, **options):
    generator = np.random.default_rng(dim)
    step = Step(fitted(method, options), COUNTS, 90, tree, cbow_mean)
    step.gains[:] = generator.uniform(0, 2, len(step.gains))
    step.gains[0] = 30  # It also scales the position weights' small rate.
    # With positions a move is a product of two rows' values, so in long rows a low rate would be lost in rounding.
    rate = max(1e-4, 5e-7 * dim) if "positions" in options else 0.002
    chunk = step.prepare(generator.integers(-1, 23, 90, np.int32), 3, 85, dim, rate)
    table = random_rows(step.layout.size, dim, size=1.5)
    before = table.astype(np.float64)
    expected, more = before.copy(), (cbow_mean, step._most_moves) if method == "cbow" else ()
    assert step.train(table, chunk)[1:] == pytest.approx(
        getattr(twins, method)(expected, chunk, step._shape, *more), rel=1e-4
    )
    assert np.abs(expected - before).max() > 1e-6
    np.testing.assert_allclose(table - before, expected - before, atol=5e-3 * np.abs(expected - before).max())
    assert not table[:, dim:].any()


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize("options", [{}, {"share_negatives": False}, {"shrink_window": False, "side": "left"}], ids=str)
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_negative_sampling_matches_its_twin(method, options, dim, window, negatives):
    check_against_twin(method, dim, window=window, negatives=negatives, **options)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize(("dim", "window", "_"), SIZES)
def test_hierarchical_softmax_matches_its_twin(method, dim, window, _):
    check_against_twin(method, dim, window=window, loss="hierarchical")
    check_against_twin(method, dim, huffman_tree(COUNTS), cbow_mean=False, window=window)


@pytest.mark.parametrize("side", ["both", "right"])
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_positions_match_their_twin(dim, window, negatives, side):
    check_against_twin("cbow", dim, window=window, negatives=negatives, positions=True, side=side)


def test_registers_of_the_other_width_give_the_same_answers(tmp_path):
    """AVX-512 has 16 lanes and others have 8. LLVM can lower either for any CPU, so both are tested on all."""
    code = (
        "from fastvec.kernels import llvm; llvm.WIDTH = 24 - llvm.WIDTH\n"
        "llvm.SLICE = llvm.ir.VectorType(llvm.ir.FloatType(), llvm.WIDTH)\n"
        "from tests import test_steps as t, test_glove\n"
        "t.check_against_twin('skipgram', 17, t.huffman_tree(t.COUNTS), window=13)\n"
        "t.check_against_twin('cbow', 100); t.check_against_twin('cbow', 33, positions=True)\n"
        "test_glove.test_glove_matches_its_twin(17, 0.75); print('same')"
    )
    assert python(code, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) == "same"


@pytest.mark.parametrize("seed", range(60))
def test_no_step_reaches_past_its_arrays(seed):
    """After each part of `ids` come entries that name a row of NaN, which spreads if it is ever read."""
    generator = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[generator.integers(len(choices))]

    method, counts = any_of("skipgram", "cbow"), any_of(COUNTS[:1], COUNTS, 3 ** np.arange(30)[::-1])
    options = {"window": any_of(1, 2, 100), "side": any_of("both", "left", "right")} | any_of(
        {"loss": "hierarchical"}, {"negatives": any_of(1, 300), "share_negatives": any_of(True, False)}
    )
    if method == "cbow":
        options["positions"] = any_of(True, False)
    step = Step(fitted(method, options), counts, any_of(2, 500))
    kept = generator.integers(any_of(-1, 0), len(counts), any_of(0, 1, 5, 200), np.int32)
    chunk, table = step.prepare(kept, 0, len(kept), seed, 1e-4), random_rows(step.layout.size + 1, 3)
    assert chunk.ids.max() < step.layout.size
    table[-1] = np.nan

    def fenced(part):
        rows = {name: ids for name, ids in part._asdict().items() if getattr(ids, "base", None) is chunk.ids}
        return part._replace(
            **{name: np.pad(ids, (0, 99), constant_values=len(table) - 1) for name, ids in rows.items()}
        )

    tally = step.train(table, chunk._make([chunk.ids, *(part and fenced(part) for part in chunk[1:5]), *chunk[5:]]))
    assert math.isfinite(tally.loss)
    assert np.isfinite(table[:-1]).all()


def test_the_worked_step():
    step = Step(fitted("skipgram", {"window": 1, "negatives": 1, "share_negatives": False}), np.ones(3, int), 2)
    table, chunk = WordTable(step.layout, 2), step.prepare(np.array([0, 1], np.int32), 0, 1, 0, 0.5)
    table.inputs[0], table.contexts[1], table.contexts[2] = (0.5, 0.5), (1, 0), (0, 1)
    chunk.noise.rows[:] = step.layout.size - 1
    assert step.train(table.rows, chunk) == pytest.approx((1, 1.4482, 1), abs=1e-4)
    np.testing.assert_allclose(table.inputs[0], (0.6888, 0.1888), atol=1e-4)


def pair_weights(step, chunk):
    """How much each word predicts each other."""
    words = (chunk.windows.inputs - input_row(step.layout, 0)) // step.layout.rows_per_word
    matrix = np.zeros((step.layout.words,) * 2)
    for centres, around, weights in twins.batches(chunk.windows, step._shape):
        np.add.at(matrix, (words[centres], words[around, None]), weights)
    return matrix


def test_sixteen_tokens_give_130_pairs():
    step = Step(fitted("skipgram", {"shrink_window": False}), np.ones(16, int), 16)
    assert pair_weights(step, step.prepare(np.arange(16, dtype=np.int32), 0, 16, 0, 0)).sum() == 130


@pytest.mark.parametrize("side", ["both", "left", "right"])
@pytest.mark.parametrize("window", [1, 2, 3, 5, 12])
def test_the_mean_weight_of_an_offset_is_that_of_random_windows(window, side):
    band = window_band(make_settings("skipgram", {"window": window, "side": side}), window, alone=False)
    offsets, means = np.arange(band.low, band.high)[:, None] - np.arange(BATCH), np.zeros(2 * window + 2 * BATCH + 1)
    np.add.at(means, offsets + window + BATCH, band.weights / BATCH)
    ramp = np.pad(np.arange(1, window + 1) / window, (BATCH, 0))
    np.testing.assert_allclose(means, [*ramp * (side != "right"), 0, *ramp[::-1] * (side != "left")])


def test_in_cbow_an_offset_has_its_mean_share_of_random_windows():
    band, means = window_band(make_settings("cbow", {}), 5, alone=False), np.zeros(9)
    np.add.at(means, np.abs(np.arange(band.low, band.high)[:, None] - np.arange(BATCH)), band.weights / BATCH)
    shares = [np.mean([(distance <= size) / size for size in range(1, 6)]) for distance in range(1, 6)]
    np.testing.assert_allclose(means[1:6], 6 * np.array(shares))  # A window of 5 has 6 contexts on average.


def test_without_sharing_a_window_has_a_uniform_size():
    step = Step(fitted("skipgram", {"share_negatives": False}), np.ones(1, int), 99)
    windows = step.prepare(np.zeros(50_020, np.int32), 10, 50_010, 3, 0).windows
    radii = (windows.right - windows.left)[: windows.centres] // 2
    np.testing.assert_allclose(np.bincount(radii) / len(radii), [0, 0.2, 0.2, 0.2, 0.2, 0.2], atol=0.01)


def test_subsampling_follows_the_rule_and_drops_what_is_no_word():
    chances = keep_probabilities(np.array([54, 946]), 0.001)
    assert chances[0] == pytest.approx(0.155, abs=5e-4)
    tokens = np.tile(np.array([0, 1, -1, 2, 2**31 - 1, -7], np.int32), 20_000)
    count, first, last = sampling.subsample(tokens, 0, keep_thresholds([chances[0], 1]), 5, 0, len(tokens))
    np.testing.assert_allclose(np.bincount(tokens[:count] + 1) / 20_000, [1, 0.155, 1], atol=0.01)
    assert (first, last) == (0, count)


@pytest.mark.parametrize("exponent", [0.75, 0, -1, 500])
@pytest.mark.parametrize("size", [1, 2, 997])
def test_noise_has_the_right_distribution(size, exponent):
    shares = noise_shares(np.random.default_rng(size).zipf(1.5, size), exponent)
    table, drawn = alias_table(shares, np.arange(size)), np.empty(200_000, np.uint32)
    own = table[:, 2] / 2**32
    chances = (np.bincount(table[:, 0], own) + np.bincount(table[:, 1], 1 - own, size)) / size
    np.testing.assert_allclose(chances, shares, atol=1e-8)
    sampling.draw_noise(table, 1, drawn)
    np.testing.assert_allclose(np.bincount(drawn, minlength=size) / len(drawn), shares, atol=0.005)


@pytest.mark.parametrize("seed", range(50))
def test_the_alias_table_is_exact_where_sums_tie(seed):
    weights = np.append(np.random.default_rng(seed).integers(5, size=seed % 9), 2)
    table, size = alias_table(weights / weights.sum(), np.arange(len(weights))), len(weights)
    own = table[:, 2] / 2**32
    chances = (np.bincount(table[:, 0], own) + np.bincount(table[:, 1], 1 - own, size)) / size
    np.testing.assert_allclose(chances, weights / weights.sum(), atol=1e-8)


def test_rare_words_learn_faster_and_the_typical_token_does_not():
    counts = np.array([1000, 100, 10])
    boosts = rate_boosts(counts, 0, 0.25, 4)
    np.testing.assert_allclose(boosts[1:] / boosts[:-1], 10**0.25)
    assert np.average(np.log(boosts), weights=counts) == pytest.approx(0, abs=1e-12)
    assert (rate_boosts(counts, 0.01, 0, 4) == 1).all()


@pytest.mark.parametrize("size", [1, 2, 3, 500])
def test_the_huffman_tree_is_an_optimal_prefix_code(size):
    counts = np.random.default_rng(size).zipf(1.4, size)
    nodes, lengths, turns = huffman_tree(counts)
    heap, least = sorted(counts), 0
    while len(heap) > 1:
        heapq.heappush(heap, joined := heapq.heappop(heap) + heapq.heappop(heap))
        least += joined
    assert counts @ lengths == least
    # Whatever the nodes predict, the words' probabilities add up to 1.
    chances, depths = np.random.default_rng(0).random(size)[nodes], np.arange(nodes.shape[1])
    along = np.where(turns[:, None] >> depths & 1, chances, 1 - chances)
    assert along.prod(axis=1, where=depths < lengths[:, None]).sum() == pytest.approx(1)


def chunks_of(corpus, **options):
    settings = make_settings("skipgram", options).fitted(corpus.n_tokens)
    return Chunks(frequent_words(corpus, settings.min_count, None), settings)


def epoch_of(chunks, epoch=0, joined=1):
    return [chunks.draw(epoch, range(step, step + joined)) for step in range(0, chunks.steps, joined)]


@pytest.fixture(scope="module")
def long_enough_to_join():
    return fastvec.Corpus.build(np.random.default_rng(0).integers(300, size=(997, 71)))


def test_joined_steps_hold_the_same_pairs(long_enough_to_join):
    chunks = chunks_of(long_enough_to_join, window=1, subsample=0.001)
    assert chunks.joined == 4
    apart, joined = (epoch_of(chunks, joined=count)[: 8 // count] for count in (1, 4))
    assert [chunk.steps for chunk in joined] == [4, 4]
    np.testing.assert_array_equal(*(sum(pair_weights(chunks.step, c) for c in some) for some in (apart, joined)))


@pytest.mark.parametrize(("first", "stop"), [(0, 128), (3, 9), (5, 6), (7, 7)])
def test_hogwild_takes_each_step_once_wherever_it_begins_and_ends(long_enough_to_join, first, stop):
    chunks, taken = chunks_of(long_enough_to_join, dim=2), []
    draw = chunks.draw
    chunks.draw = lambda epoch, steps: taken.append(steps) or draw(epoch, steps)
    assert sum(tally.steps for tally in Hogwild(chunks, 1).run(0, first, stop)) == stop - first
    assert [step for steps in taken for step in steps] == list(range(first, stop))
    assert all(steps[0] // 4 == steps[-1] // 4 for steps in taken)
    assert len(taken) <= (stop - first) // 4 + 2


@pytest.mark.parametrize("joined", [1, 4])
def test_each_words_rows_decay_once_an_epoch(long_enough_to_join, joined):
    chunks = chunks_of(long_enough_to_join, weight_decay=1)
    rows = [decay.rows for chunk in epoch_of(chunks, joined=joined) for decay in chunk.decays]
    assert sorted(np.concatenate(rows)) == list(range(chunks.layout.size))
    assert not any(chunk.decays for chunk in epoch_of(chunks_of(long_enough_to_join, weight_decay=0)))


@pytest.mark.parametrize("weight", [0.5, 1e9])
@pytest.mark.parametrize("words", [range(1), range(2, 23, 3)], ids=str)
@pytest.mark.parametrize("dim", [1, 17, 100])
def test_weight_decay_matches_its_twin(dim, words, weight):
    step = Step(fitted("cbow", {"weight_decay": weight, "positions": True}), COUNTS, 90)
    step.gains[:] = np.random.default_rng(dim).choice([0, 0.3, 2], len(step.gains))
    table = random_rows(step.layout.size, dim)
    before, expected = table.copy(), table.astype(np.float64)
    for row in (input_row, context_row):
        rows = row(step.layout, np.array(words))
        expected[rows] = twins.shrunk(expected[rows], 0.1 * weight * step.gains[rows])
    step.train(table, step.prepare(np.empty(0, np.int32), 0, 0, 0, 0.1, words))
    np.testing.assert_allclose(table, expected, atol=1e-6)
    np.testing.assert_array_equal(table[step.gains == 0], before[step.gains == 0])


@pytest.mark.parametrize("seed", range(4))
def test_chunks_cut_no_window(seed):
    """Whatever the chunks' length, the pairs are the same: even where rare words leave long gaps."""
    generator = np.random.default_rng(seed)
    documents = [generator.integers(8 if k % 2 else 3000, size=generator.integers(1, 900)) for k in range(9)]
    corpus, subsample = fastvec.Corpus.build(documents), [0, 0.001][seed % 2]
    chunks, found = chunks_of(corpus, window=7, shrink_window=False, subsample=subsample, min_count=20), []
    chunks._order, chunks.joined = lambda _: (np.arange(chunks.steps), [1, 2]), 1
    for length in (37, len(corpus.tokens)):
        chunks.steps = math.ceil(len(corpus.tokens) / length)
        found.append(sum(pair_weights(chunks.step, chunk) for chunk in epoch_of(chunks)))
    assert found[0].any()
    np.testing.assert_array_equal(*found)
    if not subsample:
        np.testing.assert_array_equal(found[0], twins.cooccurrence(corpus, corpus.words[: len(found[0])], 7, "uniform"))


def test_the_rate_falls_in_a_line_over_the_whole_run(corpus):
    chunks = chunks_of(corpus, epochs=3, learning_rate=0.04, min_learning_rate=0.01)
    rates = [chunk.rate for epoch in range(3) for chunk in epoch_of(chunks, epoch)]
    np.testing.assert_allclose(rates, np.linspace(0.04, 0.01, len(rates), endpoint=False))


def test_chunks_past_two_to_the_32_positions():
    chunks = chunks_of(fastvec.Corpus.build([[0, 0, 0, 1, 1, 2]]), min_count=1, subsample=0)
    groups = [np.broadcast_to(np.int32(0), 2**32), np.array([1, 2, -1], np.int32)]
    chunks.corpus.tokens = fastvec.corpus.tokens.TokenMap(groups, 2**32, 0)
    chunks = Chunks(chunks.corpus, chunks.settings)
    last = (int(chunks._order(0)[0].argmax()) + 1) * chunks.joined
    windows = chunks.draw(0, range(last - 1, last)).windows
    assert windows.inputs[windows.first :][: windows.centres][-3:].tolist() == [0, 2, 4]
