"""Plain NumPy versions of the kernels, written from the formulas."""

import itertools

import numpy as np

from fastvec.kernels.tiles import BATCH


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def logistic_step(table, hidden, rows, gains, weights, rate):
    """Descend on -|weight| ln sigmoid(sign * u . x) for each row u and hidden vector x. Returns loss and x's change."""
    margins = np.sign(weights) * (table[rows] @ hidden.T)
    moves = rate * weights * (1 - sigmoid(margins))
    change = moves.T @ table[rows]
    np.add.at(table, rows, gains[:, None] * moves @ hidden)
    return -np.sum(np.abs(weights) * np.log(sigmoid(margins))), change


class Losses:
    """Each loss that the chunk has, on the tokens at some places."""

    def __init__(self, table, chunk):
        self.table, self.chunk, self.used, self.total = table, chunk, 0, 0

    def predict(self, hidden, places, pairs):
        noise, paths, rate = self.chunk.noise, self.chunk.paths, self.chunk.rate
        steps = []
        for place, weights in zip(places, pairs, strict=True) if paths else ():
            depths = np.arange(paths.lengths[place])
            signs, path = 1 - 2 * (paths.turns[place] >> depths & 1), place * paths.depth + depths
            steps.append((paths.rows[path], paths.gains[path], np.outer(signs, weights)))
        if noise:
            pool = self.used + np.arange(noise.size[len(places)])
            self.used += noise.advance[len(places)]
            self.used *= self.used < noise.limit
            counted = ~(noise.skips_targets & (noise.rows[pool, None] == noise.targets[places]))
            weights = np.vstack([pairs, -noise.negatives * (counted @ pairs) / len(pool)])
            rows = np.append(noise.targets[places], noise.rows[pool])
            steps.append((rows, np.append(noise.target_gains[places], noise.gains[pool]), weights))
        losses, changes = zip(*(logistic_step(self.table, hidden, *step, rate) for step in steps), strict=True)
        self.total += sum(losses)
        return sum(changes)


def within(places, left, right):
    return (left <= places[:, None]) & (places[:, None] < right)


def batches(chunk):
    """The places of each batch's centres and of their contexts, and the weight of each context for each centre."""
    windows, shape, k = chunk.windows, chunk.step.hidden.shape, 0
    while k < windows.centres:
        place, count = windows.first + k, min(shape.batch, windows.centres - k, BATCH if k else windows.first_batch)
        while len(set(chunk.inputs.rows[place : place + count])) < count:
            count -= 1
        left, right = windows.left[k : k + count], windows.right[k : k + count]
        around = np.arange(max(left.min(), place + shape.low), min(right.max(), place + shape.high))
        weights = shape.nearness.reshape(-1, BATCH)[around - place - shape.low, :count].astype(float)
        yield place + np.arange(count), around, weights * within(around, left, right)
        k += count


def skipgram(table, chunk):
    (rows, gains), losses, pairs, most = chunk.inputs, Losses(table, chunk), 0, chunk.step.hidden.shape.most_targets
    for centres, around, weights in batches(chunk):
        for part in (slice(k, k + most) for k in range(0, len(around), most)):
            change = losses.predict(table[rows[centres]], around[part], weights[part])
            table[rows[centres]] += gains[centres, None] * change
        pairs += weights.sum()
    return losses.total, pairs


def cbow(table, chunk):
    """With position weights it is exact only to first order in the rate, since the kernel moves them tile by tile."""
    losses, predicted, kind = Losses(table, chunk), 0, chunk.step.hidden
    shape, mean, most_moves = kind.shape, not kind.sums, kind.most_moves
    for centres, around, weights in batches(chunk):
        rows, gains = (part[around] for part in chunk.inputs)
        if tags := chunk.tags:
            own = centres - chunk.windows.first
            weights = np.vstack([weights, within(np.arange(len(tags.rows)), tags.left[own], tags.right[own])])
            rows, gains = np.append(rows, tags.rows), np.append(gains, tags.gains)
        mass, scales = weights.sum(axis=0), np.ones((*weights.shape, table.shape[1]))
        if chunk.positions:
            offsets = chunk.positions.rows[BATCH - shape.low + around[:, None] - centres]
            scales = table[offsets]
        hidden = np.einsum("jb,jbd,jd->bd", weights / (np.maximum(mass, 1e-9) if mean else 1), scales, table[rows])
        change = losses.predict(hidden, centres, np.diag(mass > 0) * 1.0)
        moves = (weights * most_moves / np.maximum(mass, most_moves))[..., None] * change
        if chunk.positions:
            np.add.at(table, offsets, chunk.positions.gain * moves * table[rows, None])
        np.add.at(table, rows, gains[:, None] * (moves * scales).sum(axis=1))
        predicted += np.count_nonzero(mass)
    return losses.total, predicted


def dbow(table, chunk):
    (rows, gains), windows, losses = chunk.inputs, chunk.windows, Losses(table, chunk)
    for centres in np.arange(windows.centres).reshape(-1, BATCH):
        left, right = windows.left[centres], windows.right[centres]
        places = np.arange(left[0], right[-1])
        change = losses.predict(table[rows[centres]], places, 1.0 * within(places, left, right))
        np.add.at(table, rows[centres], gains[centres, None] * change)
    return losses.total, np.sum(windows.right - windows.left)


def spread_evenly(seed, choice, turn):
    """32 bits of SplitMix64's output for the choice, moved on by the golden ratio in each turn."""
    golden, size = 0x9E3779B97F4A7C15, 2**64
    z = (seed + choice * golden) % size
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % size
    z = (z ^ z >> 27) * 0x94D049BB133111EB % size
    return ((z ^ z >> 31) + turn * golden) % size >> 32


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


def merged(changes, boldness):
    """The merge rule for a stack of changes to the same rows."""
    total = changes.sum(axis=0)
    ratio = boldness * (changes**2).sum(axis=(0, 2)) / np.maximum((total**2).sum(axis=1), 1e-30)
    return total * np.minimum(1, ratio)[:, None]


def join_pairs(tokens, numbers):
    joined, k = [], 0
    while k < len(tokens):
        pair = tuple(tokens[k : k + 2])
        joined.append(numbers.get(pair, tokens[k]))
        k += 2 if pair in numbers else 1
    return joined
