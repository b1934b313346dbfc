"""Stored files and pickles of each kind, and ways to alter them that leave the checksum right."""

import copy
import json
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

import fastvec
from fastvec._base import checksum, pages, store
from fastvec.fasttext import train_supervised

TEXTS = ["the cat sat on the mat", "", "a café in new york", "the dog sat in new york", "a cat and a dog"] * 4
LABELS = ["cat", "none", "place", "place", "cat"] * 4
TRAINING = {"dim": 3, "min_count": 1, "epochs": 2, "threads": 1}
CHECKPOINTS = {
    "skipgram checkpoint": TRAINING | {"method": "skipgram", "subwords": True, "buckets": 50},
    "glove checkpoint": TRAINING | {"method": "glove"},
}


def _interrupt(*_):
    raise InterruptedError


def write_samples(folder):
    """A small file of each kind, by name."""
    paths = {}

    def path(name, ending=".parquet"):
        paths[name] = folder / f"{name}{ending}"
        return paths[name]

    (folder / "text.txt").write_text("\n".join(TEXTS), "utf-8")
    corpus = fastvec.Corpus.build(folder / "text.txt", path("corpus"))
    corpus.join_phrases(path("phrases"), min_count=2, threshold=0.3)
    fastvec.cooccurrence(corpus, min_count=1, path=path("counts"))
    for name, options in CHECKPOINTS.items():
        try:
            fastvec.train(corpus, checkpoint=path(name), on_epoch=_interrupt, **options)
        except InterruptedError:
            continue

    model = fastvec.train(paths["phrases"], "cbow", subwords=True, buckets=50, positions=True, whiten=0.5, **TRAINING)
    tree = fastvec.train(corpus, loss="hierarchical", **TRAINING)
    lines = (f"__label__{label} {text}" for label, text in zip(LABELS, TEXTS, strict=True))
    (folder / "labelled.txt").write_text("\n".join(lines), "utf-8")
    supervised = train_supervised(
        str(folder / "labelled.txt"), dim=4, loss="hs", wordNgrams=2, maxn=3, minn=2, bucket=400, thread=1, verbose=0
    )
    supervised.save_model(str(path("bin", ".bin")))
    supervised.quantize(cutoff=300, qnorm=True)
    supervised.save_model(str(path("ftz", ".ftz")))
    model.save(path("vectors bin", ".bin"), format="fasttext")
    objects = {
        "vectors": fastvec.Vectors([7, -1, 3], [[1, 2], [3, 4], [0, 1]], [3, 2, 1]),
        "model": model,
        "tree": fastvec.train(TEXTS[:3], init=tree, **TRAINING),
        "baskets": fastvec.train(
            pa.table({"item": [1, 2, 2, 3] * 5, "order": np.arange(20) // 2}),
            column="item",
            group_by="order",
            **TRAINING,
        ),
        "classifier": fastvec.train_classifier(TEXTS, LABELS, threads=1),
        "fasttext": fastvec.load(paths["bin"]),
        "index": fastvec.DocumentIndex.build(folder / "text.txt", model),
        "items": fastvec.DocumentIndex.build([[7, 3], [], [3, -1, 3]], fastvec.Vectors([7, 3], [[1, 2], [3, 1]])),
    }
    for name, each in objects.items():
        each.save(path(name))
        each.save(path(f"compact {name}"), compact=True)
    return paths


def open_any(name, path, **options):
    if name in CHECKPOINTS:
        return fastvec.train(path.parent / "corpus.parquet", checkpoint=path, **CHECKPOINTS[name])
    if name == "counts":
        return fastvec.Cooccurrence.open(path)
    return fastvec.Corpus.open(path) if name in ("corpus", "phrases") else fastvec.load(path, **options)


class Parts:
    """A stored file's `header`, `table` and `arrays`, to be altered and then saved.

    `places` has changes to what the header says of each array, and `streams` other zlib streams for deflated ones.
    """

    def __init__(self, path):
        self.header = store.unchecked_header(path)
        stored = store.Stored(path, store.Kind(self.header["kind"], (dict,) * 9))
        contents = stored.read()
        self.table = dict(contents.table)
        self.arrays = {name: np.array(array) for name, array in contents.arrays.items()}
        self.places = {}
        self.streams = {}
        if "token" in self.table:
            self.table["token"] = self.table["token"].to_numpy().copy()
        self.groups = [stored.parquet.metadata.row_group(k).num_rows for k in range(stored.parquet.num_row_groups)]
        del self.header["arrays"]

    def save(self, path, deflates=False):
        with Path(path).open("wb") as file:
            writer = pages.PageWriter(file)
            cuts = [0, *np.cumsum(self.groups[:-1]).tolist(), None]
            for start, stop in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
                writer.add_group({name: column[start:stop] for name, column in self.table.items()})
            places = {
                name: writer.add_array(array, deflates)
                for name, array in self.arrays.items()
                if name not in self.streams
            }
            for name, stream in self.streams.items():
                offset = writer.add_array(np.frombuffer(stream, np.uint8), False)["offset"]
                array = self.arrays[name]
                places[name] = {
                    "offset": offset,
                    "dtype": array.dtype.str,
                    "shape": array.shape,
                    "deflated": len(stream),
                }
            places = {name: place | self.places.get(name, {}) for name, place in places.items()}
            writer.finish(store._footer(json.dumps({"arrays": places} | self.header), []))
        Path(path).write_bytes(mended(Path(path).read_bytes()))
        return path


def mended(content):
    """A stored file that lists no blocks, with the checksum that its bytes call for."""
    place = content.rfind(checksum.SEAL) + len(checksum.SEAL)
    blocks = [
        content[start : min(start + checksum.BLOCK_BYTES, place)] for start in range(0, place, checksum.BLOCK_BYTES)
    ]
    sums = [zlib.crc32(block) for block in [*blocks, content[place + 8 :]]]
    return content[:place] + b"%08x" % zlib.crc32(struct.pack(f"<{len(sums)}I", *sums)) + content[place + 8 :]


def pickled(kind, *parts):
    """The pickle that calls `fastvec.restore` with these."""

    class Call:
        def __reduce__(self):
            return fastvec.restore, (kind, *parts)

    return pickle.dumps(Call())


def pickle_parts(owner):
    """The arguments of `fastvec.restore` in an object's pickle."""
    return list(copy.deepcopy(copy.dispatch_table[type(owner)](owner)[1]))


# Random alterations

_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    7,
    2**30,
    2**31,
    2**63,
    10**400,
    0.5,
    -1e30,
    float("nan"),
    "",
    "x",
    "<f4",
    [],
    [[]],
    {},
]


def altered_json(value, random):
    """With one part, at any depth, replaced or dropped."""
    if not isinstance(value, dict | list | tuple) or not value or random.random() < 0.1:
        if type(value) is int and random.random() < 0.5:
            return value + random.choice([-1, 1, 4])
        return copy.copy(random.choice(_VALUES))
    value = dict(value) if isinstance(value, dict) else list(value)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.15:
        del value[key]
    else:
        value[key] = altered_json(value[key], random)
    return value


def altered_bytes(content, random):
    content = bytearray(content)
    place = random.randrange(len(content) if random.random() < 0.7 else min(len(content), 100))
    if random.random() < 0.6:
        content[place] ^= 1 << random.randrange(8)
    else:
        place -= place % 4
        content[place : place + 4] = struct.pack("<i", random.choice([-1, 0, 1, 500_000_000, 2**31 - 1]))
    return bytes(content)


def _with_value(array, random):
    array = array.copy()
    values = [np.nan, np.inf, -1, 0, 3e38] if array.dtype.kind == "f" else [-2, -1, 0, 1, 200, 255, 2**30, 2**31 - 1]
    array.flat[random.choice([0, -1, random.randrange(array.size)])] = np.array(random.choice(values)).astype(
        array.dtype
    )
    return array


def altered_array(array, random):
    if array.size and random.random() < 0.5:
        return _with_value(array, random)
    ways = [
        lambda: array[:-1],
        lambda: array[:0],
        lambda: array[::-1],
        lambda: np.concatenate([array, array[:1]]),
        lambda: np.concatenate([array, array], axis=-1),
        lambda: array[..., :-1],
        lambda: array.T,
        lambda: array.ravel(),
        lambda: array[..., None],
        lambda: np.zeros_like(array),
        lambda: array.astype(random.choice(["i1", "u1", "i4", "u4", "i8", "f4", "f8", ">i4"])),
    ]
    return np.ascontiguousarray(random.choice(ways)())


def altered_column(column, random):
    """One that `pages` can still write."""
    if isinstance(column, np.ndarray):
        other = altered_array(column, random)
        is_writable = other.size and other.ndim < 3 and other.dtype.str in ("<i4", "<i8", "<f4", "<f8")
        return other if is_writable else _with_value(column, random)
    if not len(column) or random.random() < 0.3:
        others = [column[:-1], pa.concat_arrays([column[:1], column]), pa.array(np.arange(len(column)))]
        return random.choice([*others, pa.array(["x"] * len(column), pa.string())])
    if pa.types.is_large_list(column.type):
        return pa.LargeListArray.from_arrays(column.offsets, _with_value(column.values.to_numpy(), random))
    if pa.types.is_integer(column.type):
        return pa.array(_with_value(column.to_numpy(), random))
    cells = column.cast(pa.large_binary()).to_pylist()
    row = random.randrange(len(cells))
    cells[row] = random.choice([b"\xff", b"", cells[0], altered_bytes(cells[row] or b"x", random)])
    return pa.array(cells, pa.large_binary()).view(column.type)


def alter_one(parts, alter, random):
    """Alter or drop one of a dict's values."""
    name = random.choice(list(parts))
    if len(parts) > 1 and random.random() < 0.08:
        del parts[name]
    else:
        parts[name] = alter(parts[name], random)
