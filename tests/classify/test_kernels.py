"""The classifier's kernels against plain Python and NumPy."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from fastvec import Tokenizer
from fastvec.classify.features import Features, commonest, key_counts_of
from fastvec.corpus.frequencies import huffman_tree
from fastvec.kernels.features import Bags
from fastvec.text.batches import Batch
from fastvec.text.encoding import encode
from fastvec.text.recipe import Recipe
from fastvec.training import sgd
from fastvec.training.supervised import BagStep, Dataset, FullSoftmax, bags_kernel, examples_of
from fastvec.vectors.pooling import hidden_vectors
from fastvec.vectors.product_quantisation import quantise

from .. import twins
from ..conftest import random_rows
from ..training.rounds import run_round

MASK = 2**64 - 1


def hashed(start, *parts):
    for part in parts:
        start = (start ^ part) * 0x9E3779B97F4A7C15 & MASK
        start ^= start >> 32
    return start


def keys_of(tokens, has_ngrams):
    words = [hashed(1, *token.encode()) for token in tokens]
    pairs = [hashed(2, *pair) for pair in pairwise([32, *words, 32])] if words else []
    spellings = [[int.from_bytes(letter.encode()) for letter in f" {token} "] for token in tokens if has_ngrams]
    ngrams = [hashed(3, *own[k : k + n]) for own in spellings for n in range(2, 6) for k in range(len(own) - n + 1)]
    return [Counter(key % 2**32 for key in kind) for kind in (words, pairs, ngrams)]


@pytest.mark.parametrize("ngram_weight", [0, 0.4, 1])
@pytest.mark.parametrize("in_arrow", [False, True])
def test_bags_match_their_twin(ngram_weight, in_arrow):
    generator = np.random.default_rng(0)
    words = ["".join(generator.choice(list("abé中😀"), size)) for size in generator.integers(1, 9, 40)]
    texts = [generator.choice(words, size).tolist() for size in (0, 1, 2, 7, 300, 0, 33)]
    expected = [keys_of(tokens, ngram_weight) for tokens in texts]
    uses = Counter(key for kinds in expected for kind in kinds for key in kind)
    known = dict(list(uses.items())[::2])
    table = Features(
        Recipe(str.split), *(np.array(list(own), np.uint32) for own in (known, known.values())), 7, ngram_weight
    )
    ((rows, weights, ends),) = map(
        table.bags,
        table.parts(Batch(pa.array(texts, pa.large_list(pa.large_string())) if in_arrow else texts), table.recipe),
    )
    lengths = np.array([1, 1, 0.7 * ngram_weight])
    for kinds, span in zip(expected, pairwise(ends), strict=True):
        bag = {}
        for kind, length in zip(kinds, lengths / np.linalg.norm(lengths), strict=True):
            raw = {key: (1 + math.log(n)) * (1 + math.log(8 / (1 + known.get(key, 0)))) for key, n in kind.items()}
            bag |= {key: length * weight / math.hypot(*raw.values()) for key, weight in raw.items() if key in known}
        found = dict(zip(table.keys[rows[slice(*span)]].tolist(), weights[slice(*span)].tolist(), strict=True))
        assert found == pytest.approx(bag, rel=1e-4)


@pytest.mark.parametrize("most_counted", [1 << 23, 64])
def test_the_commonest_keys_are_found_in_bounded_memory(block_sizes, most_counted):
    block_sizes(counted_features=most_counted, features_a_thread=5)
    generator = np.random.default_rng(0)
    parts = [
        np.unique(generator.zipf(1.3, size) % 2**31 * 0x9E3779B1 % 2**32).astype(np.uint32)
        for size in [0, 1, *[50] * 60]
    ]
    keys, counts = commonest((key_counts_of(part, 1) for part in parts), 9, 3)
    uses = Counter(np.concatenate(parts).tolist())
    assert counts.tolist() == [uses[key] for key in keys.tolist()] == [count for _, count in uses.most_common(9)]


def random_bags(generator, texts, rows):
    ends = np.cumsum([0, *generator.integers(0, 20, texts)])
    return Bags(generator.integers(rows, size=ends[-1], dtype=np.uint32), generator.random(ends[-1], np.float32), ends)


@pytest.mark.parametrize("dim", [1, 2, 17, 129])
def test_weighted_sums_match_their_twin(dim):
    generator = np.random.default_rng(dim)
    bags, table = random_bags(generator, 30, 9), generator.random((9, dim), np.float32)
    spans = [slice(*span) for span in pairwise(bags.ends)]
    expected = [[*bags.weights[own] @ table[bags.rows[own]], np.sum(bags.weights[own] ** 2)] for own in spans]
    np.testing.assert_allclose(hidden_vectors(table, bags), expected, rtol=1e-5)


def is_kept(seed, place, dropout):
    return twins.random_bits(seed, place // 8 * 8) >> 8 * (place % 8) & 255 >= round(256 * dropout)


def shuffled(visits, seed):
    """Fisher and Yates's shuffle, inside out, of each text as often as its visits round to."""
    order = []
    for text, mean in enumerate(visits):
        for _ in range(int(mean + twins.below(twins.random_bits(seed, text), 2**24) / 2**24)):
            other = twins.below(twins.random_bits(seed + 1, len(order)), len(order) + 1)
            order.append(text)
            order[other], order[-1] = text, order[other]
    return order


def twin_steps(table, step, examples, seed, rate):
    (bags, labels, ends, visits), classes, loss = examples, step.loss, 0
    order = shuffled(visits, seed + (1 << 60))
    sampled = twins.Losses(table, step.thread_state(1, 1), len(order), seed, rate)
    for first in range(0, len(order), 4):
        texts = order[first : first + 4]
        inputs, truth = np.zeros((len(texts), len(table))), np.zeros((len(texts), step.labels))
        for b, text in enumerate(texts):
            places = range(bags.ends[text], bags.ends[text + 1])
            kept = [k for k in places if is_kept(seed + first + b, k - places.start, step.dropout)]
            np.add.at(inputs[b], step.labels + bags.rows[kept], bags.weights[kept])
            own = labels[ends[text] : ends[text + 1]]
            drawn = twins.below(twins.random_bits(seed + (1 << 60) + 2, first + b), len(own))
            truth[b, own[drawn] if step.draws_label else own] = 1
        hidden, output = inputs @ table / (1 - round(256 * step.dropout) / 256), table[: step.labels]
        if not isinstance(classes, FullSoftmax):
            table += inputs.T @ sampled.predict(hidden, truth.argmax(axis=1), np.eye(len(texts)))
            continue
        odds = np.exp(hidden @ output.T + classes.offsets - classes.margin * truth)
        chances = odds / (odds.sum(axis=1, keepdims=True) if classes.exclusive else 1 + odds)
        loss -= np.log(chances[truth > 0]).sum()
        moves = rate * (truth / (truth.sum(axis=1, keepdims=True) if classes.exclusive else 1) - chances)
        most = rate * (4 + truth.sum(axis=1, keepdims=True))
        moves *= most / np.maximum(np.abs(moves).sum(axis=1, keepdims=True), most)
        change = moves @ output
        multipliers = classes.multiplier / np.sqrt(1 + classes.normalised * (hidden**2).sum(axis=1))
        output += moves.T @ (multipliers[:, None] * hidden)
        table += inputs.T @ change
    return loss + sampled.total, len(order)


def check_against_twin(step, texts, min_labels):
    generator = np.random.default_rng(step.labels)
    sizes = generator.integers(min_labels, 3, texts)
    labels = np.concatenate([generator.permutation(step.labels)[:size] for size in sizes])
    visits = np.append(1, generator.uniform(0, 2.5, texts - 1))
    examples = examples_of(random_bags(generator, texts, step.inputs), labels, np.cumsum([0, *sizes]), visits)
    dataset = Dataset([examples], lambda examples: examples, step.inputs, 1)
    squares = examples.bags.weights**2 * visits.repeat(np.diff(examples.bags.ends))
    np.testing.assert_allclose(dataset.squares, np.bincount(examples.bags.rows, squares, step.inputs), rtol=1e-5)

    table = random_rows(step.labels + step.inputs, step.dim, size=0.5)
    before = table.astype(np.float64)
    expected = before.copy()
    kernel = bags_kernel([examples], np.array([0.01]), np.array([7]), step, dataset)
    assert run_round(kernel, table) == pytest.approx(twin_steps(expected, step, examples, 7, 0.01), rel=1e-3)
    assert np.abs(expected - before).max() > 1e-5
    np.testing.assert_allclose(table - before, expected - before, atol=2e-3 * np.abs(expected - before).max())


@pytest.mark.parametrize("has_tree", [False, True])
@pytest.mark.parametrize(("labels", "dim", "texts"), [(2, 2, 1), (17, 33, 13)])
def test_a_step_with_a_sampled_loss_matches_its_twin(labels, dim, texts, has_tree):
    loss = sgd.HierarchicalSoftmax(range(labels), huffman_tree(np.arange(1, labels + 1)))
    if not has_tree:
        loss = sgd.NegativeSampling(range(labels), np.full(labels, 1 / labels), 5, sgd.Cbow(sgd.Window(1, 2), 2, 1), 1)
    check_against_twin(BagStep(loss, labels, 25, dim, draws_label=True), texts, 1)


@pytest.mark.parametrize("exclusive", [True, False])
@pytest.mark.parametrize(
    ("labels", "dim", "texts", "dropout", "multiplier"),
    [(2, 2, 1, 0, 0), (3, 1, 6, 0.3, 1), (17, 33, 13, 0.3, 0.5), (131, 128, 9, 0.9, 2)],
)
def test_a_step_matches_its_twin(labels, dim, texts, dropout, multiplier, exclusive):
    offsets = np.random.default_rng(labels).normal(size=labels)
    loss = FullSoftmax(offsets, 1.5, exclusive, multiplier, normalised=labels > 3)
    check_against_twin(BagStep(loss, labels, 25, dim, dropout), texts, int(exclusive))


@pytest.mark.parametrize("seed", range(40))
def test_the_kernel_for_ascii_gives_the_tokens_of_the_regular_expression(seed):
    generator = np.random.default_rng(seed)
    options = {name: bool(generator.integers(2)) for name in ("lowercase", "hyphens", "characters", "normalize")}
    tokenizer = Tokenizer(
        punctuation=[True, False, "'-", "_?", "a.", "\\]"][seed % 6], **options, revision=1 + seed % 3
    )
    alphabet = [*"aZ9''__--  é", *map(chr, generator.integers(128, size=4))]
    texts = ["".join(generator.choice(np.array(alphabet, object), size)) for size in generator.integers(0, 25, 200)]
    words, ids, lengths, _ = encode(Batch(pa.array(texts, pa.large_string())), tokenizer)
    assert lengths.tolist() == [len(tokenizer(text)) for text in texts]
    assert words.take(ids).to_pylist() == [token for text in texts for token in tokenizer(text)]


@pytest.mark.parametrize("has_norms", [False, True])
@pytest.mark.parametrize(("dim", "width"), [(1, 2), (7, 2), (16, 2), (7, 3), (5, 1), (4, 9)])
def test_sums_of_product_codes_match_their_twin(dim, width, has_norms):
    generator = np.random.default_rng(dim)
    rows = quantise(generator.standard_normal((300, dim), np.float32), slice(None), width, has_norms, 1)
    bags = Bags(
        generator.integers(300, size=41, dtype=np.uint32), generator.random(41, np.float32), np.array([0, 0, 1, 41])
    )
    decoded = np.array([rows[row] for row in range(300)])
    np.testing.assert_allclose(hidden_vectors(rows, bags), hidden_vectors(decoded, bags), atol=1e-5)
