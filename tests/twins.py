"""Plain NumPy versions of the kernels, written from the formulas."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def contrast(table, x, positives, noise, negatives, rate):
    """Update the targets' rows, and return the loss and the move of x. Eight targets at a time meet x's running sum."""
    targets = np.concatenate([positives, noise]).astype(int)
    is_positive = np.arange(len(targets)) < len(positives)
    signs, weights = np.where(is_positive, 1, -1), np.where(is_positive, 1, len(positives) * negatives / len(noise))
    margins = signs * (table[targets] @ x)
    move = np.zeros_like(x)
    for target, step in zip(targets, rate * signs * weights * (1 - sigmoid(margins)), strict=True):
        move += step * table[target]
        table[target] += step * x
    return -np.sum(weights * np.log(sigmoid(margins))), move


def contexts_of(windows):
    for k, (left, right) in enumerate(zip(windows.left, windows.right, strict=True)):
        place = windows.first + k
        yield windows.rows[place], np.array([windows.rows[j] for j in range(left, right) if j != place], int)


def skipgram(table, windows, noise, pools, rate):
    loss = pairs = used = 0
    most = len(pools.size) - 1
    for centre, contexts in contexts_of(windows):
        for part in (contexts[start : start + most] for start in range(0, len(contexts), most)):
            pool = noise[used : used + pools.size[len(part)]]
            more, move = contrast(table, table[centre - 1].copy(), part, pool, pools.negatives, rate)
            table[centre - 1] += move
            loss, pairs, used = loss + more, pairs + len(part), used + pools.fresh[len(part)]
    return loss, pairs


def cbow(table, windows, noise, pools, rate):
    loss = centres = used = 0
    for centre, contexts in contexts_of(windows):
        if len(contexts):
            pool = noise[used : used + pools.size[1]]
            more, move = contrast(table, table[contexts - 1].mean(axis=0), [centre], pool, pools.negatives, rate)
            np.add.at(table, contexts - 1, move * min(1, np.clip(50 / pools.negatives, 1, 10) / len(contexts)))
            loss, centres, used = loss + more, centres + 1, used + pools.fresh[1]
    return loss, centres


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
