"""Vectors for the items of a shop and the nodes of a graph. Both are made up here, so nothing is downloaded."""

import numpy as np
import pyarrow as pa

import fastvec

generator = np.random.default_rng(0)


def hit_rates(rankings, cases):
    """How often a case's hidden id is among the first ten of a ranking, once the ids that it has are left out."""
    table = fastvec.Table()
    for name, ranking in rankings.items():
        hits = [hidden in [near for near in ranking(asked) if near not in has][:10] for asked, has, hidden in cases]
        table.append({"ranking": name, "hit rate": float(np.mean(hits))})
    return table


def nearest(model):
    return lambda ids: [near for near, _ in model.most_similar(ids, topn=100)]


print("## Baskets")
# 2,000 items stand on 100 shelves. A shopper takes a few from one or two shelves, and one from anywhere.
appeal = generator.permutation(1 / np.arange(10, 2010))
shelves = appeal.reshape(100, 20) / appeal.reshape(100, 20).sum(axis=1, keepdims=True)
baskets = []
for extra in generator.choice(2000, 16_000, p=appeal / appeal.sum()):
    visited = generator.integers(100, size=generator.integers(1, 3))
    items = {extra, *(item for shelf in visited for item in 20 * shelf + generator.choice(20, 3, p=shelves[shelf]))}
    baskets.append(generator.permutation(list(items)).tolist())
past, future = baskets[:15_000], baskets[15_000:]
lines = pa.table({"order_id": [k for k, basket in enumerate(past) for _ in basket], "item": np.concatenate(past)})

corpus = fastvec.Corpus.build(lines, column="item", group_by="order_id")
shop = fastvec.train(corpus, min_count=1)
cases = [(rest, rest, hidden) for hidden, *rest in future if rest and all(item in shop for item in rest)]
rankings = {"best sellers": lambda _: corpus.words[:30], "most_similar": nearest(shop)}
rankings["predict"] = lambda basket: [item for item, _ in shop.predict(basket)]
print(corpus, hit_rates(rankings, cases), sep="\n")
shelved = np.mean([row["word"] // 20 == row["neighbour"] // 20 for row in shop.neighbour_table()])
print(f"{shelved:.0%} of an item's ten neighbours are from its shelf")
in_stock = shop.words[::2]
print(shop.neighbour_table([40, 1234, 99_999], topn=2, among=in_stock, skip_unknown=True))

print("## Graph walks")
# Each of 1,000 people knows some of those who live near, and the sociable know more. A tenth of the ties are hidden.
homes, sociable = generator.random((1000, 2)), generator.lognormal(size=1000)
chance = np.outer(sociable, sociable) * np.exp(-np.linalg.norm(homes - homes[:, None], axis=2) / 0.03)
ties = generator.permutation(np.argwhere(np.triu(generator.random(chance.shape) < chance, 1))).tolist()
hidden, friends = ties[: len(ties) // 10], {}
for a, b in ties[len(hidden) :]:
    friends.setdefault(a, []).append(b)
    friends.setdefault(b, []).append(a)

walks = [[person] for person in friends for _ in range(10)]
for walk in walks:
    for draw in generator.random(19):
        walk.append(friends[walk[-1]][int(draw * len(friends[walk[-1]]))])
network = fastvec.train(walks, min_count=1, noise_exponent=0, dim=32, epochs=5)
popular = sorted(friends, key=lambda person: -len(friends[person]))[:100]
cases = [([a], {a, *friends[a]}, b) for tie in hidden for a, b in (tie, tie[::-1]) if a in friends]
print(hit_rates({"popularity": lambda _: popular, "vectors": nearest(network)}, cases))
