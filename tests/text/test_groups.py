"""Baskets, sequences and flat arrays of ids."""

import gzip
import io
from datetime import date

import numpy as np
import pandas as pd
import pytest

import fastvec
from fastvec import Corpus
from fastvec.text.formats import tables

BY_TIME = {"column": "item", "group_by": "user", "order_by": "time"}


def events(times):
    return pd.DataFrame({"user": [1, 2, 1, 1, 2], "item": list("cxaby"), "time": times})


@pytest.mark.parametrize(
    "times",
    [
        [10, 1, -3, 9, 1],
        [1.5, 0, 0.25, 1, 0],
        ["10", "1", "-3", " 9", "1"],
        ["10:00", "1:00", "8:59:59", "9:00", "1:00"],
        [date(2020, 1, day) for day in (10, 1, 2, 9, 1)],
        [f"2020/01/0{day} 7:00:00 UTC" for day in (5, 1, 2, 4, 1)],
        [
            "2020-01-01T01:00-05:00",
            "2020-01-01T00:00Z",
            "2020-01-01 03:00 +02:00",
            "2020-01-01T02:00Z",
            "2020-01-02T00:00Z",
        ],
        pd.to_datetime([10, 1, 2, 9, 1], utc=True),
        ["9999-12-31", "2024-3-1", "2024-9", "2024-10-01", "2024-03-01"],
        pd.PeriodIndex([f"2020-{month}" for month in (10, 1, 2, 9, 1)], freq="M"),
        pd.to_timedelta([10, 1, 2, 9, 1]),
    ],
)
def test_order_by_sorts_numbers_and_times_and_keeps_ties_in_order(times):
    assert list(Corpus.build(events(times), **BY_TIME)) == [list("abc"), list("xy")]


def test_files_sort_alike_across_blocks_and_by_several_columns(tmp_path, block_sizes):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.integers(12, size=(300, 4)), columns=["user", "item", "day", "hour"])
    frame["item"] = "i" + frame["item"].astype(str)
    frame["hour"] = frame["hour"].astype(object)
    frame.loc[299, "hour"] = 0.5
    in_order = frame.sort_values(["day", "hour"], kind="stable").groupby("user")["item"].agg(list)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    block_sizes(file_bytes=500)
    for source in (frame, tmp_path / "a.csv", tmp_path / "a.jsonl"):
        corpus = Corpus.build(source, group_by="user", order_by=["day", "hour"])
        assert list(corpus) == in_order[frame["user"].unique()].tolist()


@pytest.mark.parametrize("gap", [None, "", "NaN"])
def test_rows_without_a_time_are_counted(gap):
    with pytest.warns(UserWarning, match="skipped 1 of 5 rows"):
        assert list(Corpus.build(events(["3", "1", gap, "2", "1"]), **BY_TIME)) == [list("bc"), list("xy")]


def test_an_order_that_is_in_doubt_is_refused():
    with pytest.raises(ValueError, match="has '01/02/2020'; convert it"):
        Corpus.build(events(["01/02/2020"] * 5), **BY_TIME)
    with pytest.raises(ValueError, match="of one kind"):
        Corpus.build([events([1] * 5), events([date(2020, 1, 1)] * 5)], **BY_TIME)
    with pytest.raises(ValueError, match="needs group_by="):
        Corpus.build(events([1] * 5), column="item", order_by="time")


def test_an_item_counts_once_in_a_basket_and_each_time_where_order_counts(write):
    frame = pd.DataFrame({"user": [1, 1, 2, 1, 2, 1], "item": list("ababba"), "time": range(6)})
    by_user = {"column": "item", "group_by": "user"}
    assert list(Corpus.build(frame, **by_user)) == [list("ab"), list("ab")]
    assert list(Corpus.build(frame, **BY_TIME)) == [list("abba"), list("ab")]
    assert fastvec.train(frame, dim=2, min_count=1, **by_user).counts.tolist() == [2, 2]
    assert fastvec.train(frame, dim=2, min_count=1, window=5, **by_user).counts.tolist() == [3, 3]
    for source in (write("a.txt", "b a b\nc c\n"), [["b", "a", "b"], [], ["c", "c"]]):
        assert list(Corpus.build(source, source_format="baskets")) == [["b", "a"], ["c"]]
        assert list(Corpus.build(source, source_format="sequences")) == [["b", "a", "b"], ["c", "c"]]


def test_embed_gives_its_groups_keys():
    vectors = fastvec.Vectors(list("abcxy"), np.eye(5))
    frame = events([5, 5, 5, 6, 5]).assign(user=[9, 2, 9, 9, 2])
    keys, rows = vectors.embed(frame, column="item", group_by="user", return_keys=True)
    assert (keys, (rows > 0).sum(axis=1).tolist()) == ([9, 2], [3, 2])
    assert vectors.embed(frame, group_by=["user", "time"], return_keys=True)[0] == [(9, 5), (2, 5), (9, 6)]
    with pytest.raises(ValueError, match="keys of group_by="):
        vectors.embed(["a"], return_keys=True)


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">i4", "i8"])
def test_a_flat_array_of_ids_is_one_document(tmp_path, block_sizes, dtype):
    ids = np.random.default_rng(0).integers(2, size=1001).astype(dtype) * 7
    np.save(tmp_path / "a.npy", ids.astype(dtype))
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
    block_sizes(file_bytes=80)
    for source in (ids, np.load(tmp_path / "a.npy", mmap_mode="r"), tmp_path / "a.npy", tmp_path / "a.npy.gz"):
        assert list(Corpus.build(source)) == [ids.tolist()]


def test_an_npy_file_as_standard_input(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", [[5, 6, 7], [8, 9, 5]])
    with (tmp_path / "a.npy").open() as stream:
        stream.buffer.raw.name = "<stdin>"
        monkeypatch.setattr("sys.stdin", stream)
        assert list(Corpus.build("-", source_format="npy")) == [[5, 6, 7], [8, 9, 5]]


def test_other_npy_files(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, [[5, 6, 7], [8, 9, 5]])
    assert list(Corpus.build(path)) == [[5, 6, 7], [8, 9, 5]]
    assert list(Corpus.build(path.rename(tmp_path / "a"), source_format="npy")) == [[5, 6, 7], [8, 9, 5]]
    (tmp_path / "a").rename(path)
    whole = path.read_bytes()
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]))
    for content in (whole[:-1], b"", pickled.getvalue()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or is no array of ids"):
            Corpus.build(path)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("separator", [",", "\t", "::"])
@pytest.mark.parametrize("odd", ["", "1|a", '9|"x"', "|", " 2 | z ", "user|item", "1|a|b", '1|"a'])
def test_splitting_plain_lines_changes_nothing(write, block_sizes, monkeypatch, has_header, separator, odd):
    rows = [f"{k % 3}|i{k}" for k in range(40)]
    path = write("a.dat", "\n".join(["user|item"] * has_header + [*rows, odd, *rows[:5]]).replace("|", separator))

    def read():
        try:
            return list(Corpus.build(path, column=1, group_by=0))
        except ValueError as error:
            return str(error)

    block_sizes(id_lines=7)
    quickly = read()
    monkeypatch.setattr(tables, "separated_ids", tables.separated)
    assert quickly == read()
    assert "line" in quickly if isinstance(quickly, str) else quickly[0][:2] == ["i0", "i3"]
