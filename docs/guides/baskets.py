"""Scoring recommendations beside plain counts. The shop and its customers are made up, so nothing is downloaded."""

import numpy as np
import pyarrow as pa

import fastvec

ITEMS = 2000
generator = np.random.default_rng(0)


def hit_rate(rankings, hidden):
    """How often the hidden item is among a ranking's ten."""
    return float(np.mean([item in ranking for item, ranking in zip(hidden, rankings, strict=True)]))


def best_by_counts(counts, given, weights):
    """The ten other items that have the highest weighted sum of counts with the given ones."""
    sums = weights @ counts[given]
    sums[given] = -1
    return np.argsort(-sums, kind="stable")[:10]


def best_by_model(model, queries):
    return [[item for item, _ in answers] for answers in model.predict_batch(queries, skip_unknown=True)]


def show(hidden, **rankings):
    print(fastvec.Table({"ranking": name, "hit rate": hit_rate(own, hidden)} for name, own in rankings.items()))


def as_table(lists):
    """An item a row."""
    rows = [
        {"user": user, "time": time, "item": item} for user, own in enumerate(lists) for time, item in enumerate(own)
    ]
    return pa.Table.from_pylist(rows)


print("## Baskets")
# The items stand on 100 shelves of 20. A shopper takes a few from one or two shelves, and one from anywhere.
appeal = generator.permutation(1 / np.arange(10, ITEMS + 10))
shelves = appeal.reshape(100, 20) / appeal.reshape(100, 20).sum(axis=1, keepdims=True)
baskets = []
for extra in generator.choice(ITEMS, 9000, p=appeal / appeal.sum()):
    visited = generator.integers(100, size=generator.integers(1, 3))
    items = {extra, *(item for shelf in visited for item in 20 * shelf + generator.choice(20, 3, p=shelves[shelf]))}
    baskets.append(generator.permutation(list(items)).tolist())
past = baskets[:8000]
hidden = [basket[0] for basket in baskets[8000:]]
given = [basket[1:] for basket in baskets[8000:]]

shop = fastvec.train(as_table(past), column="item", group_by="user")
together = np.zeros((ITEMS, ITEMS))
for basket in past:
    together[np.ix_(basket, basket)] += 1
by_counts = [best_by_counts(together, basket, np.ones(len(basket))) for basket in given]
show(hidden, counts=by_counts, predict=best_by_model(shop, given))

print("## Sequences")
# A viewer mostly goes on to one of the next few items, and now and then jumps to any other.
moves = generator.geometric(0.2, (2000, 8))
jumps = generator.integers(ITEMS, size=moves.shape)
is_jump = (generator.random(moves.shape) < 0.3) | (np.arange(8) == 0)
whole = np.where(is_jump, jumps, moves).cumsum(axis=1) % ITEMS
histories = whole[:, :-1].tolist()

player = fastvec.train(as_table(histories), column="item", group_by="user", order_by="time")
follows = np.zeros((ITEMS, ITEMS))
for distance in range(1, 6):
    np.add.at(follows, (whole[:, : -1 - distance], whole[:, distance:-1]), 1 / distance)
follows += follows.T / 2
by_counts = [best_by_counts(follows, history, 0.6 ** np.arange(7)[::-1]) for history in histories]
show(whole[:, -1], counts=by_counts, predict=best_by_model(player, histories))
