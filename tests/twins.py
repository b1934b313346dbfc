"""Plain NumPy versions of the kernels, written from the formulas."""

import itertools
import math

import numpy as np

from fastvec.kernels.losses import PATHS_PER_STEP
from fastvec.kernels.tiles import BATCH
from fastvec.kernels.word2vec import LOSS_SAMPLE


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def random_bits(seed, position):
    """SplitMix64."""
    z = (int(seed) + int(position) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def below(bits, limit):
    return (bits >> 32) * int(limit) >> 32


def rows_of(region, members):
    return region.start + region.step * np.asarray(members, int)


def logistic_step(table, hidden, rows, multipliers, weights, rate):
    """Descend on -|weight| ln sigmoid(sign * u . x) for each row u and hidden vector x. Returns loss and x's change."""
    margins = np.sign(weights) * (table[rows] @ hidden.T)
    moves = rate * weights * (1 - sigmoid(margins))
    change = moves.T @ table[rows]
    np.add.at(table, rows, multipliers[rows, None] * moves @ hidden)
    return -np.sum(np.abs(weights) * np.log(sigmoid(margins))), change


class Losses:
    """Each loss that a thread's state has. Only its constants are used."""

    def __init__(self, table, state, centres, seed, rate):
        self.table, self.state, self.centres, self.seed, self.rate = table, state, centres, seed, rate
        self.used = self.total = 0

    def draw(self, number):
        bits = random_bits(self.seed + (1 << 61), number)
        own, alias, threshold = self.state.noise.aliases[below(bits, len(self.state.noise.aliases))]
        return own if bits % 2**32 < threshold else alias

    def predict(self, hidden, classes, pairs, loss_weight=1):
        noise, paths = self.state.noise, self.state.paths
        each = []
        for target, weights in zip(classes, pairs, strict=True) if paths else ():
            depths = np.arange(paths.lengths[target])
            signs = 1 - 2 * (paths.turns[target] >> depths & 1)
            each.append((rows_of(paths.region, paths.tree[target, depths]), np.outer(signs, weights)))
        together = (each[k : k + PATHS_PER_STEP] for k in range(0, len(each), PATHS_PER_STEP))
        steps = [tuple(map(np.concatenate, zip(*some, strict=True))) for some in together]
        if noise:
            pool = np.array([self.draw(self.used + k) for k in range(noise.pool_sizes[len(classes)])])
            self.used += noise.strides[len(classes)]
            self.used *= self.used < 1 + int(self.centres * noise.draws_per_centre)
            counted = ~(noise.skips_targets & (pool[:, None] == classes))
            weights = np.vstack([pairs, -noise.negatives * (counted @ pairs) / len(pool)])
            steps.append((rows_of(noise.region, np.append(classes, pool)), weights))
        change = 0
        for rows, weights in steps:
            loss, more = logistic_step(self.table, hidden, rows, self.state.multipliers, weights, self.rate)
            self.total += loss_weight * loss
            change = change + more
        return change


def within(places, left, right):
    return (left <= places[:, None]) & (places[:, None] < right)


class Windows:
    """Those of tokens[first:last]. Places count only the words, and each centre has a place, a left and a right."""

    def __init__(self, state, tokens, first, last, seed):
        tokens = np.asarray(tokens, int)
        before, after, widest = state.shape.sides
        self.state, self.words = state, tokens[tokens >= 0]
        documents = np.cumsum(tokens < 0)[tokens >= 0]
        positions = np.flatnonzero(tokens >= 0)
        self.places = np.flatnonzero((first <= positions) & (positions < last))
        self.documents = documents[self.places]
        radii = np.full(len(self.places), before + after)
        if widest:
            radii[:] = [1 + below(random_bits(seed, k - first), widest) for k in positions[self.places]]
        self.left = np.maximum(self.places - np.minimum(before, radii), documents.searchsorted(self.documents))
        ends = documents.searchsorted(self.documents, "right")
        self.right = np.minimum(self.places + np.minimum(after, radii) + 1, ends)
        self.phase = random_bits(seed, -1) >> 32

    def batches(self):
        """The numbers of each batch's centres, their contexts' places and weights, and what its loss counts for."""
        shape, k = self.state.shape, 0
        while k < len(self.places):
            place = self.places[k]
            count = min(shape.batch, len(self.places) - k, BATCH if k else 1 + self.phase // LOSS_SAMPLE % BATCH)
            while len(set(self.words[place : place + count])) < count:
                count -= 1
            left, right = self.left[k : k + count], self.right[k : k + count]
            around = np.arange(max(left.min(), place + shape.low), min(right.max(), place + shape.high))
            weights = shape.weights.reshape(-1, BATCH)[around - place - shape.low, :count].astype(float)
            measures_all = self.state.measures_all or len(self.places) < 32 * LOSS_SAMPLE
            loss_weight = measures_all or LOSS_SAMPLE * ((k // 32 + self.phase) % LOSS_SAMPLE == 0)
            yield k + np.arange(count), around, weights * within(around, left, right), loss_weight
            k += count


def skipgram(table, state, tokens, first, last, seed, rate):
    windows = Windows(state, tokens, first, last, seed)
    losses, pairs, most = Losses(table, state, len(windows.places), seed, rate), 0, state.skipgram.max_targets
    for centres, around, weights, loss_weight in windows.batches():
        rows = rows_of(state.region, windows.words[windows.places[centres]])
        for part in (slice(k, k + most) for k in range(0, len(around), most)):
            change = losses.predict(table[rows], windows.words[around[part]], weights[part], loss_weight)
            table[rows] += state.multipliers[rows, None] * change
        pairs += weights.sum()
    return losses.total, pairs


def cbow(table, state, tokens, first, last, seed, rate, tags=()):
    """`tags` has a list for each document.

    With position weights it is exact only to first order in the rate, since the kernel moves them tile by tile.
    """
    windows = Windows(state, tokens, first, last, seed)
    losses, predicted, kind = Losses(table, state, len(windows.places), seed, rate), 0, state.cbow
    for centres, around, weights, loss_weight in windows.batches():
        rows, places = rows_of(state.region, windows.words[around]), windows.places[centres]
        for document in sorted(set(windows.documents[centres])) if tags else ():
            weights = np.vstack([weights, *[windows.documents[centres] == document] * len(tags[document])])
            rows = np.append(rows, rows_of(kind.tags.region, tags[document]))
        mass, scales = weights.sum(axis=0), np.ones((*weights.shape, table.shape[1]))
        if kind.positions:
            members = kind.positions.members[BATCH - state.shape.low + around[:, None] - places]
            offsets = rows_of(kind.positions.region, members)
            scales = table[offsets]
        shares = weights / (np.maximum(mass, 1e-9) if kind.mean else 1)
        hidden = np.einsum("jb,jbd,jd->bd", shares, scales, table[rows])
        change = losses.predict(hidden, windows.words[places], np.diag(mass > 0) * 1.0, loss_weight)
        moves = (weights * kind.max_gradient_weight / np.maximum(mass, kind.max_gradient_weight))[..., None] * change
        if kind.positions:
            np.add.at(table, offsets, kind.positions.multiplier * state.multipliers[0] * moves * table[rows, None])
        np.add.at(table, rows, state.multipliers[rows, None] * (moves * scales).sum(axis=1))
        predicted += np.count_nonzero(mass)
    return losses.total, predicted


def dbow(table, state, texts, tags, seed, rate):
    """Each tag meets each word of its text once, in runs that fill the batches lane by lane."""
    size = state.shape.reach
    runs = [
        (tag, text[k : k + size])
        for text, own in zip(texts, tags, strict=True)
        for tag in own
        for k in range(0, len(text), size)
    ]
    batches = math.ceil(len(runs) / BATCH)
    losses = Losses(table, state, BATCH * batches, seed + (1 << 59), rate)
    for batch in (runs[k::batches] for k in range(batches)):
        rows = rows_of(state.region, [tag for tag, _ in batch])
        pairs = np.eye(len(batch)).repeat([len(words) for _, words in batch], axis=0)
        change = losses.predict(table[rows], np.concatenate([words for _, words in batch]), pairs)
        np.add.at(table, rows, state.multipliers[rows, None] * change)
    return losses.total, sum(len(words) for _, words in runs)


def spread_evenly(seed, choice, turn):
    """32 bits of SplitMix64's output for the choice, moved on by the golden ratio in each turn."""
    return (random_bits(seed, choice) + turn * 0x9E3779B97F4A7C15) % 2**64 >> 32


def infer(vector, text, contexts, noise, paths, rates):
    """`vector` is not padded."""
    drawn = itertools.count()

    def hidden_and_share(kept, k, epoch):
        if not contexts:
            return vector, 1
        cut = contexts.shrinks * (spread_evenly(text.seed, 2 * kept[k] + 1, epoch) * contexts.window >> 32)
        around = [place for j, place in enumerate(kept) if 0 < abs(j - k) <= contexts.window - cut]
        total, count = vector + contexts.vectors[text.words[around]].sum(axis=0), 1 + len(around)
        return (total / count, 1) if contexts.mean else (total, 1 / count)

    def terms(place):
        for at in range(*paths.starts[place : place + 2]) if paths else ():
            yield paths.vectors[paths.nodes[at]], -1 if paths.turns[at] else 1
        if noise:
            yield noise.vectors[text.words[place]], 1
            for _ in range(noise.each):
                number = spread_evenly(text.seed, -1, next(drawn)) * int(noise.cumulative[-1]) >> 32
                if (word := noise.cumulative.searchsorted(number, "right")) != text.words[place]:
                    yield noise.vectors[word], -noise.negatives / noise.each

    for epoch, rate in enumerate(rates):
        kept = [k for k, keep in enumerate(text.keep) if spread_evenly(text.seed, 2 * k, epoch) <= keep]
        for first in range(0, len(kept), BATCH):
            change = 0
            for k in range(first, min(first + BATCH, len(kept))):
                hidden, share = hidden_and_share(kept, k, epoch)
                change += share * sum(w * (1 - sigmoid(np.sign(w) * u @ hidden)) * u for u, w in terms(kept[k]))
            vector = vector + rate * change
    return vector


def shrunk(rows, pulls):
    mean = rows.mean(axis=0)
    return mean + (rows - mean) / (1 + pulls[:, None])


def cooccurrence(documents, words, window, weighting):
    rows = {word: row for row, word in enumerate(words)}
    matrix = np.zeros((len(words), len(words)))
    for document in documents:
        ids = np.array([rows[word] for word in document if word in rows], int)
        for r in range(1, min(window + 1, len(ids))):
            weight = {"uniform": 1, "harmonic": 1 / r, "linear": (window - r + 1) / window}[weighting]
            np.add.at(matrix, (ids[:-r], ids[r:]), weight)
    return matrix + matrix.T


def merged(changes, relaxation):
    """The merge rule for a stack of changes to the same rows."""
    total = changes.sum(axis=0)
    ratio = relaxation * (changes**2).sum(axis=(0, 2)) / np.maximum((total**2).sum(axis=1), 1e-30)
    return total * np.minimum(1, ratio)[:, None]


def join_pairs(tokens, numbers):
    joined, k = [], 0
    while k < len(tokens):
        pair = tuple(tokens[k : k + 2])
        joined.append(numbers.get(pair, tokens[k]))
        k += 2 if pair in numbers else 1
    return joined
