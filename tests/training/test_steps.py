"""The skip-gram, CBOW and Doc2Vec kernels, and the random choices that feed them."""

import heapq
import math
import os
from dataclasses import replace

import numpy as np
import pytest

import fastvec
from bench.sources import chunks_of
from fastvec.corpus.frequencies import keep_probabilities, noise_shares, rate_boosts
from fastvec.corpus.huffman import huffman_tree
from fastvec.kernels import sampling
from fastvec.kernels.tiles import BATCH
from fastvec.training.chunks import CorpusChunks, keep_thresholds
from fastvec.training.schedule.hogwild import Hogwild
from fastvec.training.step import Step
from fastvec.training.step.examples import Context, tags_as_centres, tags_of_centres
from fastvec.training.step.hidden import MeanOfRows, OwnRow, TagRow, most_pairs
from fastvec.training.step.losses import HierarchicalSoftmax, NegativeSampling, alias_table
from fastvec.training.table import Layout, VectorTable

from .. import twins
from ..conftest import python, random_rows
from ..optional import ABSENT

COUNTS = 1000 // np.arange(1, 24)
SIZES = [(1, 1, 1), (7, 5, 5), (17, 13, 2), (100, 5, 5), (129, 10, 15), (33, 50, 64), (4096, 2, 3)]


def step_of(method, context, counts=COUNTS, negatives=5, has_tree=False, skips_targets=False, **averaging):
    positions = 2 * context.window * averaging.get("has_positions", 0)
    layout = Layout({("positions",): positions, ("inputs", "contexts", "nodes"): len(counts)})
    most = most_pairs(negatives or 1)
    hidden = OwnRow(context, most) if method == "skipgram" else MeanOfRows(context, 30, most, **averaging)
    noise = negatives and NegativeSampling(
        layout["contexts"], counts / counts.sum(), negatives, hidden, 2, 3, skips_targets
    )
    tree = HierarchicalSoftmax(layout["nodes"], huffman_tree(counts)) if has_tree else None
    return Step(layout, layout.factors(), hidden, noise or None, tree)


def chunk_of(step, tokens, first=0, last=None, seed=0, rate=0.0, decaying=()):
    examples = step.hidden.context.examples(np.array(tokens, np.int32), first, last or len(tokens), seed)
    return step.prepare(examples, seed, rate, decaying)


def check_against_twin(method, dim, context=Context(5, 90), **options):  # noqa: B008
    generator, step = np.random.default_rng(dim), step_of(method, context, **options)
    step.gains[:] = generator.uniform(0, 2, len(step.gains))
    step.gains[0] = 30  # It also scales the position weights' small rate.
    # With positions a move is a product of two rows' values, so in long rows a low rate would be lost in rounding.
    rate = max(1e-4, 5e-7 * dim) if "has_positions" in options else 0.002
    chunk, table = (
        chunk_of(step, generator.integers(-1, 23, 90), 3, 85, dim, rate),
        random_rows(step.layout.size, dim, size=1.5),
    )
    check_chunk(method, chunk, table, dim)


def check_chunk(method, chunk, table, dim):
    before = table.astype(np.float64)
    expected = before.copy()
    assert chunk.train(table)[1:] == pytest.approx(getattr(twins, method)(expected, chunk), rel=1e-4)
    assert np.abs(expected - before).max() > 1e-6
    np.testing.assert_allclose(table - before, expected - before, atol=5e-3 * np.abs(expected - before).max())
    assert not table[:, dim:].any()


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize("skips_targets", [False, True])
@pytest.mark.parametrize("shape", [{}, {"alone": True}, {"shrinks": False, "side": "left"}], ids=str)
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_negative_sampling_matches_its_twin(method, shape, skips_targets, dim, window, negatives):
    check_against_twin(method, dim, Context(window, 90, **shape), negatives=negatives, skips_targets=skips_targets)


@pytest.mark.parametrize("method", ["skipgram", "cbow"])
@pytest.mark.parametrize(("dim", "window", "_"), SIZES)
def test_hierarchical_softmax_matches_its_twin(method, dim, window, _):
    check_against_twin(method, dim, Context(window, 90), negatives=0, has_tree=True)
    check_against_twin(method, dim, Context(window, 90), has_tree=True, sums=True)


@pytest.mark.parametrize("side", ["both", "right"])
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_positions_match_their_twin(dim, window, negatives, side):
    check_against_twin("cbow", dim, Context(window, 90, side), negatives=negatives, has_positions=True)


def tagged(seed, lengths=(0, 1, 2, 7, 30), documents=12):
    """Documents with from no tags to more than a tile's, and then their tokens and tags as a chunk takes them."""
    generator = np.random.default_rng(seed)
    texts = [generator.integers(len(COUNTS), size=size) for size in generator.choice(lengths, documents)]
    tags = [generator.integers(9, size=size) for size in generator.choice([0, 1, 1, 2, 6], documents)]
    return texts, tags, *(np.array([x for one in side for x in (*one, -1)], np.int32) for side in (texts, tags))


def tagged_chunk(method, seed, tokens, tags, window=5, negatives=5, has_tree=False, sums=False, alone=False):
    layout = Layout({("inputs", "contexts", "nodes"): len(COUNTS), ("tags",): 9})
    if method == "dbow":
        hidden = TagRow(min(window, 4))
        examples = tags_as_centres(tokens, tags, hidden.run)
    else:
        hidden = MeanOfRows(Context(window, 90, alone=alone, always_draws=True), 30, 1 if sums else 99, sums)
        examples = hidden.context.examples(tokens, 0, len(tokens), seed)._replace(tags=tags_of_centres(tokens, tags))
    noise = negatives and NegativeSampling(layout["contexts"], COUNTS / COUNTS.sum(), negatives, hidden, 2, 1, True)
    tree = HierarchicalSoftmax(layout["nodes"], huffman_tree(COUNTS)) if has_tree else None
    gains = np.random.default_rng(seed).uniform(0, 2, layout.size).astype(np.float32)
    step = Step(layout, gains, hidden, noise or None, tree, "tags" if method == "dbow" else "inputs")
    return step.prepare(examples, seed, 0.002)


@pytest.mark.parametrize(
    ("method", "options"), [("dbow", {}), ("cbow", {}), ("cbow", {"sums": True}), ("cbow", {"alone": True})], ids=str
)
@pytest.mark.parametrize("loss", [{}, {"has_tree": True}, {"has_tree": True, "negatives": 0}], ids=str)
@pytest.mark.parametrize(("dim", "window", "negatives"), SIZES)
def test_steps_with_tags_match_their_twins(method, options, loss, dim, window, negatives):
    chunk = tagged_chunk(method, dim, *tagged(dim)[2:], window, **{"negatives": negatives} | loss | options)
    check_chunk(method, chunk, random_rows(chunk.step.layout.size, dim, size=1.5), dim)


@pytest.mark.parametrize("seed", range(12))
def test_each_tag_meets_each_token_of_its_document_once(seed):
    texts, tags, *flat = tagged(seed, documents=[1, 2, 12][seed % 3])
    expected = sorted((tag, word) for text, own in zip(texts, tags, strict=True) for tag in own for word in text)
    inputs, targets, (_, centres, left, right, _), *_ = tags_as_centres(*flat, run := 1 + seed % 4)
    assert sorted((inputs[k], word) for k in range(centres) for word in targets[left[k] : right[k]]) == expected
    assert (right - left).max() <= run
    members, starts, stops = tags_of_centres(*flat)
    words = enumerate(np.concatenate(texts))
    assert sorted((tag, word) for k, word in words for tag in members[starts[k] : stops[k]]) == expected


def test_a_batch_has_tags_of_different_documents():
    tokens, tags = np.tile([*[0] * 9, -1], 8).astype(np.int32), np.c_[range(8), [-1] * 8].astype(np.int32).ravel()
    examples = tags_as_centres(tokens, tags, 4)
    assert {len(set(batch)) for batch in examples.inputs[: examples.windows.centres].reshape(-1, BATCH)} == {BATCH}


@pytest.mark.parametrize("method", ["dbow", "cbow"])
@pytest.mark.parametrize("seed", range(12))
def test_no_step_with_tags_reaches_past_its_arrays(method, seed):
    flat = tagged(seed, [[0], [1], [0, 3, 200]][seed % 3], 1 + seed // 2)[2:]
    check_fenced(tagged_chunk(method, seed, *flat, [1, 100][seed % 2], [1, 300][seed // 6], seed % 4 > 1))


@pytest.mark.slow
def test_registers_of_the_other_width_give_the_same_answers(tmp_path):
    """AVX-512 has 16 lanes and others have 8. LLVM can lower either for any CPU, so both are tested on all."""
    code = (
        "from fastvec.kernels import llvm; llvm.WIDTH = 24 - llvm.WIDTH\n"
        "llvm.SLICE = llvm.ir.VectorType(llvm.ir.FloatType(), llvm.WIDTH)\n"
        "from tests.training import test_steps as t, test_glove\n"
        "t.check_against_twin('skipgram', 17, t.Context(13, 90), has_tree=True, skips_targets=True)\n"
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
def test_no_step_reaches_past_its_arrays(seed):
    generator = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[generator.integers(len(choices))]

    method, counts = any_of("skipgram", "cbow"), any_of(COUNTS[:1], COUNTS, 3 ** np.arange(30)[::-1])
    shape = any_of(1, 2, 100), any_of(2, 500), any_of("both", "left", "right"), True, any_of(True, False)
    options = any_of({"negatives": 0, "has_tree": True}, {"negatives": any_of(1, 300), "skips_targets": seed % 2 > 0})
    step = step_of(method, Context(*shape), counts, **options, has_positions=method == "cbow" and any_of(True, False))
    tokens = generator.integers(any_of(-1, 0), len(counts), any_of(0, 1, 5, 200))
    check_fenced(chunk_of(step, tokens, seed=seed, rate=1e-4))


def check_fenced(chunk):
    """After each array of rows come entries that name a row of NaN, which spreads if it is ever read."""
    step, table = chunk.step, random_rows(chunk.step.layout.size + 1, 3)
    assert max(rows.max() for rows in chunk.touched) < step.layout.size
    table[-1] = np.nan

    def fenced(part):
        rows = {name: ids for name, ids in part._asdict().items() if any(ids is each for each in chunk.touched)}
        assert rows
        return part._replace(**{name: np.pad(rows[name], (0, 99), constant_values=len(table) - 1) for name in rows})

    names = "inputs", "noise", "paths", "positions", "tags"
    parts = {name: fenced(part) for name in names if (part := getattr(chunk, name))}
    assert math.isfinite(replace(chunk, **parts).train(table).loss)
    assert np.isfinite(table[:-1]).all()


def test_the_worked_step():
    step = step_of("skipgram", Context(1, 2, alone=True), np.ones(3, int), negatives=1)
    table, chunk = VectorTable(step.layout, 2), chunk_of(step, [0, 1], last=1, rate=0.5)
    table["inputs"][0], table["contexts"][1:] = (0.5, 0.5), [(1, 0), (0, 1)]
    chunk.noise.rows[:] = step.layout["contexts"][2]
    assert chunk.train(table.rows) == pytest.approx((1, 1.4482, 1), abs=1e-4)
    np.testing.assert_allclose(table["inputs"][0], (0.6888, 0.1888), atol=1e-4)


def pair_weights(chunk):
    """How much each word predicts each other."""
    region = chunk.step.layout["inputs"]
    words, matrix = (chunk.inputs.rows - region.start) // region.step, np.zeros((len(region),) * 2)
    for centres, around, weights in twins.batches(chunk):
        np.add.at(matrix, (words[centres], words[around, None]), weights)
    return matrix


def test_sixteen_tokens_give_130_pairs():
    step = step_of("skipgram", Context(5, 16, shrinks=False), np.ones(16, int))
    assert pair_weights(chunk_of(step, range(16))).sum() == 130


@pytest.mark.parametrize("side", ["both", "left", "right"])
@pytest.mark.parametrize("window", [1, 2, 3, 5, 12])
def test_the_mean_weight_of_an_offset_is_that_of_random_windows(window, side):
    context = Context(window, window, side)
    near = context.nearness(context.chances())
    offsets, means = np.arange(near.low, near.high)[:, None] - np.arange(BATCH), np.zeros(2 * window + 2 * BATCH + 1)
    np.add.at(means, offsets + window + BATCH, near.weights / BATCH)
    ramp = np.pad(np.arange(1, window + 1) / window, (BATCH, 0))
    np.testing.assert_allclose(means, [*ramp * (side != "right"), 0, *ramp[::-1] * (side != "left")])


@pytest.mark.parametrize(("window", "length"), [(5, 100), (5, 4), (1000, 9)])
def test_in_cbow_a_distance_has_its_mean_share_of_random_windows(window, length):
    contexts = np.minimum(2 * np.arange(1, window + 1), length - 1)
    shares = [np.sum(1 / contexts[distance:]) / window for distance in range(min(window, length))]
    np.testing.assert_allclose(Context(window, length).shares(length), contexts.mean() * np.array(shares))


def test_without_sharing_a_window_has_a_uniform_size():
    windows = Context(5, 99, alone=True).examples(np.zeros(50_020, np.int32), 10, 50_010, 3).windows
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
    table, drawn = alias_table(shares), np.empty(200_000, np.int32)
    own = table[:, 2] / 2**32
    chances = (np.bincount(table[:, 0], own) + np.bincount(table[:, 1], 1 - own, size)) / size
    np.testing.assert_allclose(chances, shares, atol=1e-8)
    sampling.draw_noise(table, 1, drawn)
    np.testing.assert_allclose(np.bincount(drawn, minlength=size) / len(drawn), shares, atol=0.005)


@pytest.mark.parametrize("seed", range(50))
def test_the_alias_table_is_exact_where_sums_tie(seed):
    weights = np.append(np.random.default_rng(seed).integers(5, size=seed % 9), 2)
    table, size = alias_table(weights / weights.sum()), len(weights)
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


def epoch_of(source, epoch=0, joined=1):
    numbers = (range(number, number + joined) for number in range(0, source.chunks, joined))
    return [prepare() for prepare in source.jobs(epoch, numbers)]


@pytest.fixture(scope="module")
def long_enough_to_join():
    return fastvec.Corpus.build(np.random.default_rng(0).integers(300, size=(997, 71)))


def test_a_group_taken_whole_holds_the_same_pairs(long_enough_to_join):
    source = chunks_of(long_enough_to_join, window=1, subsample=0.001)
    assert source.group == 4
    apart, joined = (epoch_of(source, joined=count)[: 8 // count] for count in (1, 4))
    assert [chunk.counts_as for chunk in joined] == [4, 4]
    np.testing.assert_array_equal(*(sum(map(pair_weights, some)) for some in (apart, joined)))


@pytest.mark.parametrize("numbers", [range(128), range(3, 9), range(4, 8), range(5, 6), range(7, 7)], ids=str)
def test_hogwild_takes_each_chunk_once_wherever_it_begins_and_ends(long_enough_to_join, numbers):
    source, taken = chunks_of(long_enough_to_join, dim=2), []
    jobs = source.jobs
    source.jobs = lambda epoch, parts: taken.extend(parts) or jobs(epoch, taken)
    assert sum(tally.chunks for tally in Hogwild(source, 1).run(0, numbers)) == len(numbers)
    assert [number for part in taken for number in part] == list(numbers)
    assert all(part[0] // 4 == part[-1] // 4 for part in taken)
    assert len(taken) <= len(numbers) // 4 + 2


@pytest.mark.parametrize("joined", [1, 4])
def test_each_words_rows_decay_once_an_epoch(long_enough_to_join, joined):
    source = chunks_of(long_enough_to_join, weight_decay=1)
    rows = [decay.rows for chunk in epoch_of(source, joined=joined) for decay in chunk.decays]
    assert sorted(np.concatenate(rows)) == list(range(source.layout.size))
    assert not any(chunk.decays for chunk in epoch_of(chunks_of(long_enough_to_join, weight_decay=0)))


@pytest.mark.parametrize("weight", [0.5, 1e9])
@pytest.mark.parametrize("words", [slice(1), slice(2, 23, 3)], ids=str)
@pytest.mark.parametrize("dim", [1, 17, 100])
def test_weight_decay_matches_its_twin(dim, words, weight):
    step = replace(step_of("cbow", Context(5, 90), has_positions=True), weight_decay=weight)
    step.gains[:] = np.random.default_rng(dim).choice([0, 0.3, 2], len(step.gains))
    table = random_rows(step.layout.size, dim)
    before, expected = table.copy(), table.astype(np.float64)
    decaying = [step.layout[name][words] for name in ("inputs", "contexts")]
    for rows in decaying:
        expected[rows] = twins.shrunk(expected[rows], 0.1 * weight * step.gains[rows])
    chunk_of(step, [], rate=0.1, decaying=decaying).train(table)
    np.testing.assert_allclose(table, expected, atol=1e-6)
    np.testing.assert_array_equal(table[step.gains == 0], before[step.gains == 0])


@pytest.mark.parametrize("seed", range(4))
def test_chunks_cut_no_window(seed):
    """Whatever the chunks' length, the pairs are the same: even where rare words leave long gaps."""
    generator = np.random.default_rng(seed)
    documents = [generator.integers(8 if k % 2 else 3000, size=generator.integers(1, 900)) for k in range(9)]
    corpus, subsample = fastvec.Corpus.build(documents), [0, 0.001][seed % 2]
    source, found = chunks_of(corpus, window=7, shrink_window=False, subsample=subsample, min_count=20), []
    source.group = 1
    for length in (37, len(corpus.tokens)):
        source.chunks = math.ceil(len(corpus.tokens) / length)
        chunks = (source._prepare(0, range(source.chunks), 1, 2, range(k, k + 1)) for k in range(source.chunks))
        found.append(sum(map(pair_weights, chunks)))
    assert found[0].any()
    np.testing.assert_array_equal(*found)
    if not subsample:
        np.testing.assert_array_equal(found[0], twins.cooccurrence(corpus, corpus.words[: len(found[0])], 7, "uniform"))


def test_the_rate_falls_in_a_line_over_the_whole_run(corpus):
    chunks = chunks_of(corpus, epochs=3, learning_rate=0.04, min_learning_rate=0.01)
    rates = [chunk.rate for epoch in range(3) for chunk in epoch_of(chunks, epoch)]
    np.testing.assert_allclose(rates, np.linspace(0.04, 0.01, len(rates), endpoint=False))


def test_chunks_past_two_to_the_32_positions():
    short = chunks_of(fastvec.Corpus.build([[0, 0, 0, 1, 1, 2]]), min_count=1, subsample=0)
    groups = [np.broadcast_to(np.int32(0), 2**32), np.array([1, 2, -1], np.int32)]
    short._words.tokens = fastvec.corpus.tokens.TokenMap(groups, 2**32, 0)
    source = CorpusChunks(short._words, short._settings, short.step)
    chunk = source._prepare(0, range(source.chunks), 1, 2, range(source.chunks - 1, source.chunks))
    assert chunk.inputs.rows[chunk.windows.first :][: chunk.windows.centres][-3:].tolist() == [0, 2, 4]
