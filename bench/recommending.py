"""Recommending from real orders and histories, with no options but those that read them, beside counting.

BASKETS holds the Complete Journey's orders.parquet, with `basket_id`, `product_id` and `week`. Weeks 1 to 13 train, and
one item is hidden from each later basket. Each of SEQUENCES has a user a line, with item ids in time order, and each
user's last item is hidden.

A hit is a ranking that has the hidden item among the first ten that were not given. An unknown item is a miss.
"""

import argparse
import gzip
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.linalg import lapack
from scipy.sparse import csr_array

import fastvec
from fastvec._base.arrays import slices

from .setting import timed, warm_up

Items = list[list[int]]

_LAST_WEEK = 13
_EASE_RIDGE = 300


def _rows(items: Sequence[Any], lists: Items, weights: Callable[[int], Any] = np.ones) -> Any:
    """A sparse row for each list, given the weights for a list's length. Other items than these are left out."""
    places = {item: place for place, item in enumerate(items)}
    known = [[places[item] for item in own if item in places] for own in lists]
    lengths = list(map(len, known))
    cells = np.concatenate(list(map(weights, lengths))), np.concatenate(known).astype(int), np.cumsum([0, *lengths])
    return csr_array(cells, (len(lists), len(items)), dtype=np.float32)


def _ranked(items: Sequence[Any], given: Items, matrix: Any, weights: Callable[[int], Any] = np.ones) -> Items:
    """The best ten for each list, by the weighted sum of its items' rows of a matrix. Ties go to the commoner item."""
    queries = _rows(items, given, weights)
    is_given = _rows(items, given)
    answers = []
    for block in slices(len(given), 1000):
        sums = queries[block] @ matrix
        sums = (sums if isinstance(sums, np.ndarray) else sums.toarray()) - 1e-9 * np.arange(len(items))
        sums[is_given[block].nonzero()] = -np.inf
        answers += np.array(items)[np.argpartition(-sums, 10)[:, :10]].tolist()
    return answers


def _by_ease(items: Sequence[Any], past: Items, given: Items) -> Items:
    """Steck's EASE (2019): each item is regressed on all the others."""
    has = _rows(items, past)
    gram = (has.T @ has).toarray(order="F")
    gram[np.diag_indices(len(items))] += _EASE_RIDGE
    upper, _ = lapack.spotri(lapack.spotrf(gram, overwrite_a=True)[0], overwrite_c=True)
    inverse = upper + np.triu(upper, 1).T
    return _ranked(items, given, inverse / -inverse.diagonal())


def _by_summed_counts(items: Sequence[Any], past: Items, given: Items) -> Items:
    has = _rows(items, past)
    return _ranked(items, given, (has.T @ has).tocsr())


def _by_recent_counts(histories: Items) -> Items:
    """A pair d apart adds 1 / d forwards and half that backwards, up to 5. The last five items weigh 0.6 ** age."""
    items, tokens, counts = np.unique(np.concatenate(histories), return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    tokens = order.argsort()[tokens]
    users = np.arange(len(histories)).repeat(list(map(len, histories)))
    forwards = csr_array((len(items),) * 2)
    for distance in range(1, 6):
        firsts = np.flatnonzero(users[:-distance] == users[distance:])
        cells = np.full(len(firsts), 1 / distance), (tokens[firsts], tokens[firsts + distance])
        forwards += csr_array(cells, forwards.shape)

    def by_age(length: int) -> Any:
        ages = np.arange(length)[::-1]
        return np.where(ages < 5, 0.6**ages, 0)

    return _ranked(items[order].tolist(), histories, forwards + forwards.T / 2, by_age)


def _by_fastvec(table: Any, given: Items, **reading: Any) -> Items:
    model = fastvec.train(table, progress=False, **reading)
    return [[item for item, _ in pairs] for pairs in model.predict_batch(given, skip_unknown=True, progress=False)]


def _scored(data: str, hidden: list[int], rankings: dict[str, Callable[[], Items]]) -> list[dict[str, Any]]:
    """The seconds are those to learn and to answer."""
    rows = []
    for name, ranking in rankings.items():
        run = timed(ranking)
        hits = [item in best for item, best in zip(hidden, run.result, strict=True)]
        rows.append({"data": data, "ranking": name, "hit rate": float(np.mean(hits)), "seconds": run.seconds})
    return rows


def baskets(folder: Path) -> list[dict[str, Any]]:
    orders = pq.read_table(folder / "orders.parquet")
    is_past = pc.field("week") <= _LAST_WEEK
    reading: dict[str, Any] = {"column": "product_id", "group_by": "basket_id"}
    corpus = fastvec.Corpus.build(orders.filter(is_past), **reading)
    past: Any = list(corpus)
    items = corpus.words[: np.count_nonzero(corpus.counts >= 5)]
    known = set(items)
    generator = np.random.default_rng(0)
    hidden = []
    given = []
    for basket in fastvec.Corpus.build(orders.filter(~is_past), **reading):
        first, *rest = generator.permutation(sorted(basket)).tolist()
        if known.intersection(rest):
            hidden.append(first)
            given.append(rest)
    rankings = {
        "summed counts": lambda: _by_summed_counts(items, past, given),
        "EASE": lambda: _by_ease(items, past, given),
        "fastvec": lambda: _by_fastvec(orders.filter(is_past), given, **reading),
    }
    return _scored(folder.name, hidden, rankings)


def sequences(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt") as file:
        whole = [list(map(int, line.split())) for line in file]
    histories = [history[:-1] for history in whole]
    events = [(user, time, item) for user, history in enumerate(histories) for time, item in enumerate(history)]
    table = pa.table(list(np.random.default_rng(0).permutation(events).T), ["user", "time", "item"])
    rankings = {
        "recent counts": lambda: _by_recent_counts(histories),
        "fastvec": lambda: _by_fastvec(table, histories, group_by="user", order_by="time"),
    }
    return _scored(path.name.partition(".")[0], [history[-1] for history in whole], rankings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baskets", type=Path, nargs="*", default=[], metavar="BASKETS")
    parser.add_argument("--sequences", type=Path, nargs="*", default=[], metavar="SEQUENCES", help="gzipped files")
    options = parser.parse_args()
    for kind in ("baskets", "sequences"):
        warm_up(source_format=kind)
    results = [*map(baskets, options.baskets), *map(sequences, options.sequences)]
    print(fastvec.Table(row for rows in results for row in rows))
