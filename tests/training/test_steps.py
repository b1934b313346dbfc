"""The skip-gram, CBOW and Doc2Vec kernels, and the random choices that feed them."""

import heapq
import math
import os
from dataclasses import replace

import numba
import numpy as np
import pytest

import fastvec
from bench.sources import chunks_of
from fastvec._base.threads import PerThread
from fastvec.corpus.frequencies import huffman_tree, keep_probabilities, noise_distribution, rate_boosts
from fastvec.corpus.tokens import TokenMap
from fastvec.kernels import sampling, word2vec
from fastvec.kernels.tiles import BATCH
from fastvec.training import sgd
from fastvec.training.sgd import Window
from fastvec.training.table import Layout, VectorTable, aligned_array
from fastvec.training.word2vec import documents_kernel, keep_thresholds, windows_kernel

from .. import twins
from ..conftest import python, random_rows
from ..optional import ABSENT
from .rounds import one_chunk, run_round

COUNTS = 1000 // np.arange(1, 24)
SIZES = [(1, 1, 1), (7, 5, 5), (17, 13, 2), (100, 5, 5), (129, 10, 15), (33, 50, 64), (4096, 2, 3)]


def step_of(method, window, dim=3, counts=COUNTS, negatives=5, has_tree=False, skips_targets=False, **averaging):
    positions = 2 * window.size * averaging.get("has_positions", 0)
    layout = Layout({("positions",): positions, ("inputs", "contexts", "nodes"): len(counts)})
    most = sgd.max_pairs(negatives or 1)
    kind = sgd.SkipGram(window, 30, most) if method == "skipgram" else sgd.Cbow(window, 30, most, **averaging)
    shares = counts / counts.sum()
    noise = (
        sgd.NegativeSampling(layout["contexts"], shares, negatives, kind, 2, 3, skips_targets) if negatives else None
    )
    tree = sgd.HierarchicalSoftmax(layout["nodes"], huffman_tree(counts)) if has_tree else None
    return sgd.Step(layout, dim, layout.factors(), kind, noise, tree)


def train_on(step, table, chunks, decay=None):
    return run_round(windows_kernel(chunks, PerThread(step.thread_state), decay), table, len(chunks.starts))


def check_against_twin(method, dim, window=Window(5, 90), measures_all=True, length=90, **options):  # noqa: B008
    generator = np.random.default_rng(dim)
    step = replace(step_of(method, window, dim, **options), measures_all=measures_all)
    step.multipliers[:] = generator.uniform(0, 2, len(step.multipliers))
    step.multipliers[step.layout.part("positions")] = 30  # Their own rate is small.
    # With positions a move is a product of two rows' values, so in long rows a low rate would be lost in rounding.
    rate = max(1e-4, 5e-7 * dim) if "has_positions" in options else 0.002
    tokens, state = generator.integers(-1, 23, length), step.thread_state()

    def twin(table):
        """The kernel takes the centres so many at a time, each lot with a seed of its own."""
        spans = [(first, min(first + state.centres, length - 5)) for first in range(3, length - 5, state.centres)]
        function = getattr(twins, method)
        return np.sum([function(table, state, tokens, *span, dim + span[0], rate) for span in spans], axis=0)

    chunks = one_chunk(tokens, dim, rate, 3, length - 5)
    check_same(lambda table: train_on(step, table, chunks), twin, random_rows(step.layout.size, dim, size=1.5), dim)


def check_same(kernel, twin, table, dim):
    before = table.astype(np.float64)
    expected = before.copy()
    assert kernel(table) == pytest.approx(tuple(twin(expected)), rel=1e-4)
    assert np.abs(expected - before).max() > 1e-6
    np.testing.assert_allclose(table - before, expected - before, atol=5e-3 * np.abs(expected - before).max())
    assert not table[:, dim:].any()


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize("measures_all", [False, True])
def test_a_long_chunk_matches_its_twin(method, measures_all):
    check_against_twin(method, 5, measures_all=measures_all, length=3000)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize("skips_targets", [False, True])
@pytest.mark.parametrize("shape", [{}, {"one_centre_per_step": True}, {"shrinks": False, "side": "left"}], ids=str)
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_negative_sampling_matches_its_twin(method, shape, skips_targets, dim, window, negatives):
    check_against_twin(method, dim, Window(window, 90, **shape), negatives=negatives, skips_targets=skips_targets)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize(("dim", "window", "_"), SIZES)
def test_hierarchical_softmax_matches_its_twin(method, dim, window, _):
    check_against_twin(method, dim, Window(window, 90), negatives=0, has_tree=True)
    check_against_twin(method, dim, Window(window, 90), has_tree=True, sums=True)


@pytest.mark.parametrize("side", ["both", "right"])
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_positions_match_their_twin(dim, window, negatives, side):
    check_against_twin("cbow", dim, Window(window, 90, side), negatives=negatives, has_positions=True)


def tagged(seed, lengths=(0, 1, 2, 7, 30), documents=12):
    """Texts, and their tags: from none to more than a tile's."""
    generator = np.random.default_rng(seed)
    texts = [generator.integers(len(COUNTS), size=size) for size in generator.choice(lengths, documents)]
    return texts, [generator.integers(9, size=size) for size in generator.choice([0, 1, 1, 2, 6], documents)]


def flat(documents):
    return [item for document in documents for item in (*document, -1)]


def tagged_step(method, dim, window=5, negatives=5, has_tree=False, sums=False, one_centre_per_step=False):
    layout = Layout({("inputs", "contexts", "nodes"): len(COUNTS), ("tags",): 9})
    if method == "dbow":
        kind = sgd.Dbow(min(window, 4), 30)
    else:
        kind = sgd.Cbow(
            Window(window, 90, one_centre_per_step=one_centre_per_step, always_samples_size=True),
            30,
            1 if sums else 99,
            sums,
        )
    shares = COUNTS / COUNTS.sum()
    noise = sgd.NegativeSampling(layout["contexts"], shares, negatives, kind, 2, 1, True) if negatives else None
    tree = sgd.HierarchicalSoftmax(layout["nodes"], huffman_tree(COUNTS)) if has_tree else None
    multipliers = np.random.default_rng(dim).uniform(0, 2, layout.size).astype(np.float32)
    return sgd.Step(layout, dim, multipliers, kind, noise, tree)


def train_on_tagged(step, table, texts, tags, seed):
    pairs = sum(len(text) * len(own) for text, own in zip(texts, tags, strict=True))
    steps = (None, step) if isinstance(step.architecture, sgd.Dbow) else (step, None)
    return run_round(documents_kernel(one_chunk(flat(texts), seed, 0.002), one_chunk(flat(tags)), pairs, *steps), table)


@pytest.mark.parametrize(
    ("method", "options"),
    [("dbow", {}), ("cbow", {}), ("cbow", {"sums": True}), ("cbow", {"one_centre_per_step": True})],
    ids=str,
)
@pytest.mark.parametrize("loss", [{}, {"has_tree": True}, {"has_tree": True, "negatives": 0}], ids=str)
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_steps_with_tags_match_their_twins(method, options, loss, dim, window, negatives):
    step = tagged_step(method, dim, window, **{"negatives": negatives} | loss | options)
    texts, tags = tagged(dim)

    def twin(table):
        if method == "dbow":
            return twins.dbow(table, step.thread_state(), texts, tags, dim, 0.002)
        return twins.cbow(table, step.thread_state(), flat(texts), 0, math.inf, dim, 0.002, tags)

    table = random_rows(step.layout.size, dim, size=1.5)
    check_same(lambda table: train_on_tagged(step, table, texts, tags, dim), twin, table, dim)


@pytest.fixture
def check_fenced(monkeypatch):
    """A thread's arrays of rows start out naming a row of NaN, which spreads if it is ever read.

    Each array is followed by more of the same, which must not be written either.
    """

    def check(step, train):
        table, fences = random_rows(step.layout.size + 1, step.dim), []
        table[-1] = np.nan

        def fenced(length, dtype):
            array = aligned_array(length + 99, dtype)
            array[0 if dtype == np.uint32 else length :] = len(table) - 1
            fences.append(array[length:])
            return array[:length]

        monkeypatch.setattr(sgd, "aligned_array", fenced)
        assert np.isfinite(train(table)).all()
        assert np.isfinite(table[:-1]).all()
        assert len(fences) > 5
        assert all((fence == len(table) - 1).all() for fence in fences)

    return check


@pytest.mark.parametrize("method", ["dbow", "cbow"])
@pytest.mark.parametrize("seed", range(12))
def test_no_step_with_tags_reaches_past_its_arrays(check_fenced, method, seed):
    documents = tagged(seed, [[0], [1], [0, 3, 200]][seed % 3], 1 + seed // 2)
    step = tagged_step(method, 3, [1, 100][seed % 2], [1, 300][seed // 6], seed % 4 > 1)
    check_fenced(step, lambda table: train_on_tagged(step, table, *documents, seed))


@pytest.mark.slow
def test_registers_of_the_other_width_give_the_same_answers(tmp_path):
    """AVX-512 has 16 lanes and others have 8. LLVM can lower either for any CPU, so both are tested on all."""
    code = (
        "from fastvec.kernels import llvm; llvm.WIDTH = 24 - llvm.WIDTH\n"
        "llvm.SLICE = llvm.ir.VectorType(llvm.ir.FloatType(), llvm.WIDTH)\n"
        "from tests.training import test_steps as t, test_glove\n"
        "t.check_against_twin('skipgram', 17, t.Window(13, 90), has_tree=True, skips_targets=True)\n"
        "t.check_against_twin('cbow', 100); t.check_against_twin('cbow', 33, has_positions=True)\n"
        "for m in 'dbow', 'cbow': t.test_steps_with_tags_match_their_twins(m, {}, {}, 17, 5, 5)\n"
        "from tests.classify.test_kernels import test_a_step_matches_its_twin as step\n"
        "step(17, 33, 13, 0.3, 0.5, True); step(17, 33, 13, 0.3, 0.5, False)\n"
        "test_glove.test_glove_matches_its_twin(17, 0.75); print('same')\n"
    )
    if "gensim" not in ABSENT:
        code += "from tests.gensim.test_inference import test_the_kernel_matches_its_twin as f; f({'dm': 1}, 17, 3)"
    assert python(code, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}) == "same"


@pytest.mark.parametrize("seed", range(60))
def test_no_step_reaches_past_its_arrays(check_fenced, seed):
    generator = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[generator.integers(len(choices))]

    method, counts = any_of("skipgram", "cbow"), any_of(COUNTS[:1], COUNTS, 3 ** np.arange(30)[::-1])
    window = Window(any_of(1, 2, 100), any_of(2, 500), any_of("both", "left", "right"), True, any_of(True, False))
    options = any_of({"negatives": 0, "has_tree": True}, {"negatives": any_of(1, 300), "skips_targets": seed % 2 > 0})
    step = step_of(method, window, 3, counts, **options, has_positions=method == "cbow" and any_of(True, False))
    tokens = generator.integers(any_of(-1, 0), len(counts), any_of(1, 5, 200, 2500))
    check_fenced(step, lambda table: train_on(step, table, one_chunk(tokens, seed, 1e-5)))


def test_the_worked_step():
    step = step_of("skipgram", Window(1, 2, one_centre_per_step=True), 2, np.array([0, 0, 1]), negatives=1)
    table = VectorTable(step.layout, 2)
    table["inputs"][0], table["contexts"][1:] = (0.5, 0.5), [(1, 0), (0, 1)]
    assert train_on(step, table.rows, one_chunk([0, 1], rate=0.5, last=1)) == pytest.approx((1.4482, 1), abs=1e-4)
    np.testing.assert_allclose(table["inputs"][0], (0.6888, 0.1888), atol=1e-4)


def test_sixteen_tokens_give_130_pairs():
    step = step_of("skipgram", Window(5, 16, shrinks=False), 3, np.ones(16, int))
    assert train_on(step, random_rows(step.layout.size, 3), one_chunk(range(16)))[1] == 130


@pytest.mark.parametrize("side", ["both", "left", "right"])
@pytest.mark.parametrize("size", [1, 2, 3, 5, 12])
def test_the_mean_weight_of_an_offset_is_that_of_random_windows(size, side):
    window = Window(size, size, side)
    low, weights = window.weights(window.chances())
    offsets, means = low + np.arange(len(weights))[:, None] - np.arange(BATCH), np.zeros(2 * size + 2 * BATCH + 1)
    np.add.at(means, offsets + size + BATCH, weights / BATCH)
    ramp = np.pad(np.arange(1, size + 1) / size, (BATCH, 0))
    np.testing.assert_allclose(means, [*ramp * (side != "right"), 0, *ramp[::-1] * (side != "left")])


@pytest.mark.parametrize(("size", "length"), [(5, 100), (5, 4), (1000, 9)])
def test_in_cbow_a_distance_has_its_mean_share_of_random_windows(size, length):
    contexts = np.minimum(2 * np.arange(1, size + 1), length - 1)
    shares = [np.sum(1 / contexts[distance:]) / size for distance in range(min(size, length))]
    np.testing.assert_allclose(Window(size, length).shares(length), contexts.mean() * np.array(shares))


def test_without_sharing_a_window_has_a_uniform_size():
    words, left, right = np.zeros((3, 50_020), np.int32)
    draw = numba.njit(lambda tokens, *arrays: sampling.draw_windows(tokens, 10, 50_010, (5, 5, 5), 3, *arrays))
    assert draw(words.copy(), words, left, right) == (50_020, 10, 50_000)
    np.testing.assert_allclose(np.bincount((right - left)[:50_000] // 2) / 50_000, [0, *[0.2] * 5], atol=0.01)


@numba.njit
def subsample(tokens, subsampler, start, stop, out):
    return out[: sampling.subsample(tokens, subsampler, start, stop, out)]


def test_subsampling_follows_the_rule_and_drops_what_is_no_word():
    chances = keep_probabilities(np.array([54, 946]), 0.001)
    assert chances[0] == pytest.approx(0.155, abs=5e-4)
    tokens = np.tile(np.array([0, 1, -1, 2, 2**31 - 1, -7], np.int32), 20_000)
    subsampler = sampling.Subsampler(keep_thresholds([chances[0], 1]), np.empty(0, np.int32), 5)
    kept = subsample(sampling.stream_of(tokens), subsampler, 0, len(tokens), np.empty_like(tokens))
    np.testing.assert_allclose(np.bincount(kept + 1) / 20_000, [1, 0.155, 1], atol=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_tokens_are_read_and_renumbered_across_groups_of_any_sizes(seed):
    generator = np.random.default_rng(seed)
    groups = [generator.integers(-1, 3, size, np.int32) for size in generator.integers(1, 30, 1 + seed % 6)]
    whole, numbers = np.concatenate(groups), np.array([7, 8, 9, -1], np.int32)
    start, stop = sorted(generator.integers(len(whole) + 1, size=2).tolist())
    with TokenMap(groups, 0, 0).stream() as tokens:
        subsampler = sampling.Subsampler(keep_thresholds([1, 0, 1]), numbers, seed)
        kept = subsample(tokens, subsampler, start, stop, np.empty_like(whole))
    assert kept.tolist() == [numbers[token] for token in whole[start:stop] if token != 1]


def test_tokens_past_two_to_the_32_positions():
    ids = np.array([0, 0, 0, 1, 2], np.int32)
    addresses = ids.ctypes.data + np.array([-4 * (2**32 - 3), 12])  # Only the first group's last three are read.
    tokens = sampling.stream_of(ids)._replace(starts=np.array([0, 2**32, 2**32 + 2]), addresses=addresses)
    subsampler = sampling.Subsampler(keep_thresholds([1, 1, 1]), np.empty(0, np.int32), 0)
    assert subsample(tokens, subsampler, 2**32 - 3, 2**32 + 2, np.empty_like(ids)).tolist() == ids.tolist()


@pytest.mark.parametrize("exponent", [0.75, 0, -1, 500])
@pytest.mark.parametrize("size", [1, 2, 997])
def test_noise_has_the_right_distribution(size, exponent):
    shares = noise_distribution(np.random.default_rng(size).zipf(1.5, size), exponent)
    table, drawn = sgd.alias_table(shares), np.empty(200_000, np.int32)
    own = table[:, 2] / 2**32
    chances = (np.bincount(table[:, 0], own) + np.bincount(table[:, 1], 1 - own, size)) / size
    np.testing.assert_allclose(chances, shares, atol=1e-8)
    numba.njit(lambda table, drawn: sampling.draw_noise(table, 1, drawn))(table, drawn)
    np.testing.assert_allclose(np.bincount(drawn, minlength=size) / len(drawn), shares, atol=0.005)


@pytest.mark.parametrize("seed", range(50))
def test_the_alias_table_is_exact_where_sums_tie(seed):
    weights = np.append(np.random.default_rng(seed).integers(5, size=seed % 9), 2)
    table, size = sgd.alias_table(weights / weights.sum()), len(weights)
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


@pytest.mark.parametrize("weight", [0.5, 1e9])
@pytest.mark.parametrize(("turn", "stride"), [(0, 23), (2, 3)])
@pytest.mark.parametrize("dim", [1, 17, 100])
def test_weight_decay_matches_its_twin(dim, turn, stride, weight):
    step = step_of("cbow", Window(5, 90), dim, has_positions=True)
    step.multipliers[:] = np.random.default_rng(dim).choice([0, 0.3, 2], len(step.multipliers))
    table = random_rows(step.layout.size, dim)
    before, expected = table.copy(), table.astype(np.float64)
    regions = step.layout["inputs"], step.layout["contexts"]
    for rows in (region[turn::stride] for region in regions):
        expected[rows] = twins.shrunk(expected[rows], 0.1 * weight * step.multipliers[rows])
    decay = word2vec.Decay(float(weight), tuple(map(sgd.region_of, regions)), len(COUNTS), stride, np.array([turn]))
    train_on(step, table, one_chunk([-1], rate=0.1), decay)
    np.testing.assert_allclose(table, expected, atol=1e-6)
    np.testing.assert_array_equal(table[step.multipliers == 0], before[step.multipliers == 0])


def epoch_on(source, table, epoch=0):
    with source.kernel(epoch, range(source.chunks)) as kernel:
        return run_round(kernel, table, source.chunks)


@pytest.mark.parametrize(("words", "uses"), [(300, 200), (40_000, 1), (30, 2000)])
@pytest.mark.parametrize("weight", [0, 1])
def test_each_words_rows_decay_once_an_epoch(words, uses, weight):
    """Documents of one word take no other steps. Each row halves its distance from the mean of those it decays with."""
    corpus = fastvec.Corpus.build([[0, 0], *np.arange(words).repeat(uses)[:, None].tolist()])
    options = {"learning_rate": 1, "min_learning_rate": 1, "rare_boost": 0, "min_count": 1}
    source = chunks_of(corpus, dim=1, weight_decay=weight, **options)
    source.step.multipliers[:2] = 0
    table = VectorTable(source.layout, 1)
    table.vectors[2:, 0] = before = np.random.default_rng(0).normal(size=source.layout.size - 2)
    source._states = PerThread(
        lambda: (own := source.step.thread_state())._replace(noise=own.noise._replace(negatives=0))
    )
    epoch_on(source, table.rows)
    assert np.polyfit(before, table.vectors[2:, 0], 1)[0] == pytest.approx(0.5 if weight else 1, abs=0.07)
    assert np.mean(table.vectors[2:, 0] != before.astype(np.float32)) == pytest.approx(weight, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_chunks_cut_no_window(seed):
    """Whatever the chunks' length, there are as many pairs: even where rare words leave gaps."""
    generator = np.random.default_rng(seed)
    documents = [generator.integers(8 if k % 2 else 50, size=generator.integers(1, 900)) for k in range(9)]
    corpus, subsample = fastvec.Corpus.build(documents), [0, 0.02][seed % 2]
    source = chunks_of(corpus, dim=1, window=7, shrink_window=False, subsample=subsample, min_count=50)
    table, found = VectorTable(source.layout, 1).rows, []
    for source.chunk_length in (37, len(corpus._tokens)):
        source.chunks = math.ceil(len(corpus._tokens) / source.chunk_length)
        found.append(epoch_on(source, table)[1])
    assert found[0] == found[1] > 0
    if not subsample:
        words = corpus.words[: len(source.layout["inputs"])]
        assert len(words) < len(corpus.words)
        assert found[0] == twins.cooccurrence(corpus, words, 7, "uniform").sum()


def test_the_rate_falls_in_a_line_over_the_whole_run(corpus, monkeypatch):
    source, rates = chunks_of(corpus, dim=1, epochs=3, learning_rate=0.04, min_learning_rate=0.01), []
    monkeypatch.setattr(word2vec, "train", lambda *arguments: rates.extend(arguments[-1].chunks.rates))
    for epoch in range(3):
        epoch_on(source, VectorTable(source.layout, 1).rows, epoch)
    np.testing.assert_allclose(rates, np.linspace(0.04, 0.01, 3 * source.chunks, endpoint=False))
