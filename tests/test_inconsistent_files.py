"""Files whose checksum is right, and whose parts disagree or claim more than the file can back."""

import gzip
import io
import json
import pickle
import struct
import tracemalloc
import zlib
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastvec
from fastvec._base import pages, store
from fastvec.cli import main
from fastvec.fasttext import load_model
from fastvec.vectors.fasttext.file import _SHAPE, SOFTMAX, SUPERVISED, FileSettings, Header

from . import altering
from .altering import Parts, open_any


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return altering.write_samples(tmp_path_factory.mktemp("samples"))


def refusal(problem=""):
    return pytest.raises(ValueError, match=rf"altered\.\w+ is damaged or was altered: .*{problem}.*; restore it")


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


def last(value):
    def changed(array):
        numbers = np.array(array)
        numbers.flat[-1] = value
        return pa.array(numbers) if isinstance(array, pa.Array) else numbers

    return changed


def not_utf8(words):
    return pa.array([b"\xff"] * len(words), pa.large_binary()).view(pa.large_string())


def with_cells(change):
    return lambda lists: pa.LargeListArray.from_arrays(lists.offsets, change(lists.values))


def with_places(**changes):
    def changed(column):
        arrays = dict(np.load(io.BytesIO(column[0].as_py())))
        fields = json.loads(arrays["json"].tobytes()) | {name: changes[name] for name in changes.keys() - arrays}
        arrays |= {name: np.array(changes[name], np.int64) for name in changes.keys() & arrays}
        arrays["json"] = np.frombuffer(json.dumps(fields).encode(), np.uint8)
        np.savez(content := io.BytesIO(), **arrays)
        return pa.array([content.getvalue()], pa.large_binary())

    return changed


FAULTS = [
    ("index", "arrays", "ranking.documents", last(2**30)),
    ("index", "arrays", "ranking.documents", last(-1)),
    ("index", "arrays", "ranking.documents", lambda array: array.astype(np.int64)),
    ("index", "arrays", "ranking.starts", last(2**30)),
    ("index", "arrays", "ranking.starts", lambda array: array[[0, 2, 1, *range(3, len(array))]]),
    ("index", "arrays", "ranking.removed", lambda _: np.array([2**30])),
    ("index", "arrays", "ranking.removed", lambda _: np.array([0, 0])),
    ("index", "arrays", "ranking.matrix", last(np.nan)),
    ("index", "arrays", "ranking.word_ends", last(2**30)),
    ("index", "arrays", "ranking.words", lambda array: np.full_like(array, 255)),
    ("index", "arrays", "passages.text", last(255)),
    ("index", "arrays", "passages.places", lambda array: array + 2),
    ("index", "header", "reliability", lambda _: 2),
    ("index", "header", "reliability", str),
    ("index", "header", "has_row_labels", str),
    ("compact index", "arrays", "ranking.matrix.steps", lambda array: array[1:]),
    ("compact index", "header", "holds", None),
    ("classifier", "arrays", "output", last(np.nan)),
    ("classifier", "arrays", "class_weights", last(0)),
    ("classifier", "table", "row", last(np.inf)),
    ("classifier", "table", "key", lambda column: column[1:]),
    ("classifier", "header", "sketch", lambda _: [-1]),
    ("classifier", "header", "distinct", lambda _: 0),
    ("classifier", "header", "calibration", lambda fields: fields | {"scale": None}),
    ("compact classifier", "arrays", "table.row.codes", lambda array: array[1:]),
    ("fasttext", "table", "label", lambda column: column[1:]),
    ("compact fasttext", "arrays", "places", last(2**30)),
    ("compact fasttext", "arrays", "output", lambda array: array[1:]),
    ("vectors", "table", "vector", last(np.nan)),
    ("vectors", "table", "count", lambda column: column[1:]),
    ("model", "table", "word", not_utf8),
    ("model", "table", "context_vector", None),
    ("model", "arrays", "ngrams.used", last(2**30)),
    ("model", "arrays", "ngrams.used", lambda array: np.append(array[:1], array[:-1])),
    ("model", "arrays", "ngrams.matrix", lambda array: array[1:]),
    ("model", "arrays", "extras.positions", lambda array: array[1:]),
    ("model", "header", "settings", lambda settings: settings | {"dim": 4}),
    ("model", "header", "tokenizer", lambda options: options | {"lowercase": 3}),
    ("model", "header", "phrases", lambda _: [[["new"]]]),
    ("tree", "arrays", "extras.tree", lambda array: array + 2**30),
    ("corpus", "table", "word", not_utf8),
    ("corpus", "table", "places", with_places(firsts=[3, 4])),
    ("corpus", "table", "places", with_places(skipped=[6, 1, 11, 16])),
    ("corpus", "table", "places", with_places(origins=[[1], [2]])),
    ("corpus", "header", "digest", None),
    ("counts", "table", "contexts", with_cells(last(2**30))),
    ("counts", "table", "values", with_cells(last(np.nan))),
    ("counts", "header", "n_cells", lambda _: 2**40),
    ("glove checkpoint", "table", "vector", last(np.nan)),
    ("glove checkpoint", "header", "tally", lambda _: [2**30, 0, 0]),
    ("glove checkpoint", "header", "chunks", lambda _: 0),
]


@pytest.mark.parametrize(("name", "group", "part", "change"), FAULTS)
def test_parts_that_disagree_are_refused_on_loading(samples, tmp_path, name, group, part, change):
    parts = Parts(samples[name])
    changed = getattr(parts, group)
    if change:
        changed[part] = change(changed[part])
    else:
        del changed[part]
    path = parts.save(tmp_path / "altered.parquet")
    (tmp_path / "corpus.parquet").write_bytes(samples["corpus"].read_bytes())
    for mmap in (False, True):
        with refusal():
            open_any(name, path, mmap=mmap)


@pytest.mark.parametrize(
    "place", [{"offset": 2**30}, {"offset": 0}, {"dtype": "|O"}, {"shape": [2**30]}, {"shape": []}], ids=str
)
def test_an_array_that_is_not_as_the_header_says_is_refused(samples, tmp_path, place):
    parts = Parts(samples["model"])
    parts.places["ngrams.known"] = place
    with refusal("ngrams.known"):
        fastvec.load(parts.save(tmp_path / "altered.parquet"), limit=2)


def test_the_commands_name_the_file(samples, tmp_path, capsys):
    index = Parts(samples["index"])
    index.arrays["ranking.documents"][0] = 2**30
    checkpoint = Parts(samples["glove checkpoint"])
    del checkpoint.header["history"]
    assert main(["search", str(index.save(tmp_path / "a.parquet")), "cat"]) == 1
    assert main(["info", str(checkpoint.save(tmp_path / "b.parquet"))]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "a.parquet is damaged" in first
    assert "b.parquet is damaged" in second


@pytest.mark.parametrize(("name", "part"), [("index", "ranking.documents"), ("counts", "indices")])
def test_a_pickle_is_checked_as_a_file_is(samples, name, part):
    owner = open_any(name, samples[name])
    assert owner.matrix.shape  # Counts now pickle as cells, and not as a path.
    arguments = altering.pickle_parts(owner)
    arguments[3][part] = last(2**30)(arguments[3][part])
    with pytest.raises(ValueError, match="the pickle is damaged"):
        pickle.loads(altering.pickled(*arguments))


def test_a_temporary_corpus_in_a_pickle_is_checked(samples, tmp_path):
    parts = Parts(samples["corpus"])
    parts.table["token"][0] = 2**30
    arguments = altering.pickle_parts(fastvec.Corpus.build(["a b"]))
    arguments[1] = parts.save(tmp_path / "altered.parquet").read_bytes()
    with pytest.raises(ValueError, match="is damaged"):
        pickle.loads(altering.pickled(*arguments))


def test_a_large_mapped_array_is_checked_as_it_is_used(samples, tmp_path, block_sizes):
    model = Parts(samples["model"])
    indexes = {part: Parts(samples["index"]) for part in ("ranking.documents", "passages.text")}
    block_sizes(checksum_bytes=32)
    model.table["vector"][-1] = np.nan
    mapped = fastvec.load(model.save(tmp_path / "altered.model"), mmap=True)
    np.testing.assert_array_equal(mapped[mapped.words[0]], model.table["vector"][0])
    for use in (lambda: mapped[mapped.words[-1]], lambda: mapped.most_similar(mapped.words[0]), lambda: mapped.matrix):
        with refusal("table.vector"):
            use()
    for part, value in (("ranking.documents", 2**30), ("passages.text", 255)):
        indexes[part].arrays[part][0] = value
        mapped = fastvec.load(indexes[part].save(tmp_path / f"altered.{value}"), mmap=True)
        with refusal(part):
            mapped.search("mat", 100)


# Sizes that the file cannot back


def four_gigabytes():
    """A zlib stream of zeros."""
    packer = zlib.compressobj()
    first, other = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + other * 4200


@pytest.mark.parametrize("name", ["compact index", "compact model", "compact classifier", "compact fasttext"])
@pytest.mark.parametrize("is_honest", [False, True])
def test_no_array_inflates_beyond_what_the_others_allow(samples, tmp_path, name, is_honest):
    stream = four_gigabytes()
    for part, array in Parts(samples[name]).arrays.items():
        for axis in range(array.ndim if is_honest else 1):
            parts = Parts(samples[name])
            parts.streams[part] = stream
            if is_honest:
                shape = list(array.shape)
                shape[axis] = max(shape[axis], 1) * (2**32 // max(array.nbytes, array.itemsize))
                parts.places[part] = {"shape": shape}
            (tmp_path / f"{part}{axis}").mkdir()
            path = parts.save(tmp_path / f"{part}{axis}" / "altered.parquet")
            with little_memory(), refusal():
                fastvec.load(path)


@pytest.mark.parametrize(
    "options",
    [{"compression": "zstd"}, {"use_dictionary": True}, {"column_encoding": {"word": "DELTA_BYTE_ARRAY"}}, {}],
    ids=str,
)
def test_only_plain_pages_are_read(samples, tmp_path, options):
    table = pq.read_table(samples["model"])
    header = store.unchecked_header(samples["model"]) | {"arrays": {}, "ngrams": None}
    plain = {"compression": "none", "use_dictionary": False}
    with pq.ParquetWriter(content := io.BytesIO(), table.schema.remove_metadata(), **plain | options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(store._footer(json.dumps(header), []))
    (path := tmp_path / "altered.parquet").write_bytes(altering.mended(content.getvalue()))
    if options:
        with refusal("(compressed|not plain)"):
            fastvec.load(path)
    else:
        assert fastvec.load(path) == fastvec.load(samples["model"])


@pytest.mark.parametrize("is_in_footer", [False, True])
def test_pages_that_claim_many_rows_are_refused(samples, tmp_path, monkeypatch, is_in_footer):
    """A run of nulls takes a few bytes, however long it is."""
    parts = Parts(samples["vectors"])
    page = pages._page
    finish = pages.PageWriter.finish

    def finish_claiming(writer, metadata):
        (group,) = writer._groups
        group[3] = np.int64(2**30 if is_in_footer else 3)
        for chunk in group[1]:
            chunk[3][5] = group[3]
        finish(writer, metadata)

    monkeypatch.setattr(pages, "_page", lambda column, _: page(column, 2**30))
    monkeypatch.setattr(pages.PageWriter, "finish", finish_claiming)
    with refusal("claims more" if is_in_footer else "pages of 'word'"):
        fastvec.load(parts.save(tmp_path / "altered.parquet"))


def tiny_classifier(buckets, is_pruned):
    settings = FileSettings(1, loss=SOFTMAX, model=SUPERVISED, bucket=buckets, wordNgrams=2)
    kept = np.empty((0, 2), np.int32) if is_pruned else None
    head = Header(settings, [b"a", b"__label__a"], np.ones(2, np.int64), 1, 2, kept)
    matrices = (b"\0" + _SHAPE.pack(rows, 1) + struct.pack("<f", 1) for rows in (head.input_rows, 1))
    return b"".join([*head.blocks(), *matrices])


def test_a_tiny_pruned_classifier_may_have_the_usual_buckets(write):
    assert fastvec.load(write("a.ftz", tiny_classifier(2_000_000, True))).predict(["a b"]) == ["__label__a"]


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize(
    "content",
    [
        tiny_classifier(500_000_000, True),
        tiny_classifier(50_000_000, True),
        tiny_classifier(500_000_000, False),
        b"".join(Header(FileSettings(1, bucket=500_000_000, maxn=3), [b"a"], np.ones(1, int), 1, 1).blocks())
        + b"\0"
        + _SHAPE.pack(500_000_001, 1),
        tiny_classifier(0, False).replace(struct.pack("<3i", 2, 1, 1), struct.pack("<3i", 10**7 + 1, 10**7, 1)),
        b"2000000 2\na 1 2\n",
        b"2000000 300\na " + bytes(1200),
        b"1 2000000000\na " + bytes(1200),
    ],
    ids=["pruned", "pruned, fewer", "whole", "vectors", "words", "text rows", "binary rows", "dim"],
)
def test_another_tools_header_takes_no_memory(write, content, ending):
    path = write(f"claim.bin{ending}", gzip.compress(content) if ending else content)
    for opening in (fastvec.load, load_model):
        with little_memory(), pytest.raises(ValueError, match=r"claim\.bin"):
            opening(path)
