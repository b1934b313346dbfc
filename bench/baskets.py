"""Recommending from real orders, with no options but `group_by=`, beside best sellers and summed counts.

FOLDER holds two tables of the Complete Journey: orders.parquet, with `basket_id`, `product_id` and `week`, and
products.parquet, with `product_id` and `product_category`. Weeks 1 to 13 train. One item is hidden from each later
basket, and a hit is a ranking that has it among its first ten. An item that was never seen counts as a miss.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_array

import fastvec

from .setting import timed

_LAST_WEEK = 13


def by_counts(corpus: fastvec.Corpus, baskets: list[list[int]]) -> list[list[int]]:
    """The items that shared the most training baskets with the given ones, summed over those."""
    rows = {item: row for row, item in enumerate(corpus.words)}
    cells = np.array([(number, rows[item]) for number, basket in enumerate(corpus) for item in set(basket)])
    has = csr_array((np.ones(len(cells)), tuple(cells.T)))
    together, answers = (has.T @ has).tocsr(), []
    for given in ([rows[item] for item in basket] for basket in baskets):
        sums = together[given].sum(axis=0)
        sums[given] = -1
        answers.append([corpus.words[row] for row in np.argpartition(-sums, 10)[:10]])
    return answers


def main(folder: Path) -> None:
    orders, products = (pq.read_table(folder / f"{name}.parquet") for name in ("orders", "products"))
    is_past, reading = pc.field("week") <= _LAST_WEEK, {"column": "product_id", "group_by": "basket_id"}
    past, future = (fastvec.Corpus.build(orders.filter(part), **reading) for part in (is_past, ~is_past))
    fastvec.train(past, epochs=1, progress=False)  # Loads or compiles the kernels.
    training, generator = timed(lambda: fastvec.train(past, progress=False)), np.random.default_rng(0)
    model = training.result
    cases = [generator.permutation(sorted(set(basket))).tolist() for basket in future]
    cases = [(hidden, known) for hidden, *rest in cases if (known := [item for item in rest if item in model])]
    baskets = [basket for _, basket in cases]

    def items(answers: list[list[tuple[Any, float]]]) -> list[list[int]]:
        return [[item for item, _ in pairs] for pairs in answers]

    rankings = {
        "best sellers": lambda: [[item for item in past.words[:200] if item not in own][:10] for own in baskets],
        "most_similar": lambda: items(model.most_similar_batch([[(item, 1.0) for item in own] for own in baskets])),
        "summed counts": lambda: by_counts(past, baskets),
        "predict": lambda: items(model.predict_batch(baskets)),
    }
    table = fastvec.Table()
    for name, run in ((name, timed(ranking)) for name, ranking in rankings.items()):
        hits = [hidden in best for (hidden, _), best in zip(cases, run.result, strict=True)]
        table.append({"ranking": name, "hit rate": float(np.mean(hits)), "seconds": run.seconds})
    print(f"{model}, trained in {training.seconds:.1f} s; {len(cases):,} later baskets", table, sep="\n")

    categories = dict(zip(*(products[name].to_pylist() for name in ("product_id", "product_category")), strict=True))
    category, found = np.vectorize(categories.get, [object]), model.neighbour_arrays()
    shares = (category(found.neighbours) == category(found.words)[:, None]).mean(axis=1)
    for least in (5, 20):
        print(f"Neighbours in the category, for items sold {least} times: {shares[model.counts >= least].mean():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
