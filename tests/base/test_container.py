"""The container that every stored file uses, with a kind that has one of each sort of column."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastvec._base import pages, store

from ..optional import from_polars

SAMPLE_FILE = store.Kind("sample")
ROWS = 5000  # More than the writer handles at once.


def as_others_read(path):
    return [pq.read_table(path), *from_polars(lambda pl: pl.read_parquet(path).to_arrow())]


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    starts = np.cumsum([0, *random.integers(3, size=ROWS)])
    return {
        "number": np.arange(ROWS, dtype=np.int32),
        "matrix": random.normal(size=(ROWS, 6)).astype(np.float32)[:, ::2],
        "lists": pa.LargeListArray.from_arrays(starts, random.normal(size=starts[-1])),
        "text": pa.array(["", "é", "a" * 200] * 1500),
        "bytes": pa.array([b"\xff\0"], pa.large_binary()),
        "nothing": pa.array([], pa.int64()),
    }


@pytest.mark.parametrize("page_bytes", [pages.PAGE_BYTES, 9000])
def test_every_column_comes_back_here_and_in_other_libraries(table, tmp_path, block_sizes, page_bytes):
    block_sizes(page_bytes=page_bytes, row_group_bytes=8000)
    store.Contents(SAMPLE_FILE, {}, table, {}).save(path := tmp_path / "a.parquet")
    expected = {name: column.tolist() for name, column in table.items()}
    assert {name: each.tolist() for name, each in store.Stored(path, SAMPLE_FILE).read().table.items()} == expected
    padded = {name: values + [None] * (ROWS - len(values)) for name, values in expected.items()}
    for found in as_others_read(path):
        assert found.to_pydict() == padded
    assert (pq.read_metadata(path).num_row_groups > 1) == (page_bytes == 9000)


@pytest.mark.parametrize("mapped", [False, True])
def test_named_arrays_keep_their_type_and_shape(table, tmp_path, mapped):
    arrays = {"codes.bytes": np.arange(-6, 6, dtype=np.int8).reshape(2, 3, 2), "none": np.empty((0, 4))}
    store.Contents(SAMPLE_FILE, {"note": "é"}, table, arrays).save(path := tmp_path / "a.parquet")
    found = store.Stored(path, store.Kind("other"), SAMPLE_FILE).read(7, mapped)
    assert (found.kind, found.header["note"], list(found.arrays_in("codes"))) == (SAMPLE_FILE, "é", ["bytes"])
    for name, array in arrays.items():
        np.testing.assert_array_equal(found.arrays[name], array, strict=True)
    np.testing.assert_array_equal(found.table["matrix"], table["matrix"][:7], strict=True)
    assert found.table["matrix"][:].flags.writeable != mapped


@pytest.mark.parametrize("width", [1, 2, 63, 64, 300])
def test_a_matrix_too_large_for_a_page_is_mapped_and_other_libraries_read_it(tmp_path, block_sizes, width):
    matrix = np.random.default_rng(0).normal(size=(1001, width)).astype(np.float32)
    table = {"matrix": matrix, "first": pa.array([7])}
    block_sizes(page_bytes=9 * len(matrix))
    store.Contents(SAMPLE_FILE, {}, table, {}).save(path := tmp_path / "a.parquet")
    found = store.Stored(path, SAMPLE_FILE).read(mapped=True).table["matrix"][:]
    assert (found.flags.writeable, found.flags.aligned, found.strides[0] > 4 * width) == (False, True, True)
    np.testing.assert_array_equal(found, matrix, strict=True)
    np.testing.assert_array_equal(store.Stored(path, SAMPLE_FILE).read(9).table["matrix"], matrix[:9], strict=True)
    for others in as_others_read(path):
        assert others["matrix"].to_pylist() == matrix.tolist()


def test_a_matrix_that_an_earlier_release_wrote_in_pieces_is_read_into_memory(table, tmp_path):
    parts = [{"matrix": part} for part in np.array_split(table["matrix"], 3)]
    store.write(path := tmp_path / "a.parquet", SAMPLE_FILE, dict, parts)
    with pytest.warns(UserWarning, match="not mapped.*save it again"):
        found = store.Stored(path, SAMPLE_FILE).read(ROWS - 1, mapped=True)
    np.testing.assert_array_equal(found.table["matrix"], table["matrix"][:-1])


@pytest.mark.parametrize("deflates", [False, True])
def test_the_size_is_known_before_saving_and_deflated_arrays_come_back(table, tmp_path, block_sizes, deflates):
    block_sizes(checksum_bytes=4096)
    arrays = {"table.codes": table["matrix"].astype(np.int8), "floats": table["matrix"], "none": np.empty((0, 4))}
    contents = store.Contents(SAMPLE_FILE, {}, table, arrays)
    contents.save(path := tmp_path / "a.parquet", deflates)
    assert contents.size(deflates) == path.stat().st_size
    assert contents.size(deflates=True) < contents.size()
    for name, found in store.Stored(path, SAMPLE_FILE).read(7).arrays.items():
        np.testing.assert_array_equal(found, arrays[name][: 7 if name == "table.codes" else None], strict=True)


@pytest.mark.parametrize("page_bytes", [pages.PAGE_BYTES, 3000])
def test_a_mapped_row_is_either_right_or_refused_wherever_the_damage_is(tmp_path, block_sizes, page_bytes):
    block_sizes(checksum_bytes=1024, page_bytes=page_bytes)
    matrix, words = np.arange(3000, dtype=np.float32).reshape(100, 30), pa.array([f"word {k}" for k in range(100)])
    store.Contents(SAMPLE_FILE, {}, {"word": words, "matrix": matrix}, {"more": matrix}).save(tmp_path / "a.parquet")
    content, outcomes = (tmp_path / "a.parquet").read_bytes(), []
    for place in range(4, len(content), 97):
        (path := tmp_path / f"{place}").write_bytes(
            content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        )
        with pytest.raises(ValueError, match=r"damaged|did not write|format version"):
            store.Stored(path, SAMPLE_FILE)
        for rows in (8, -1, np.array([[3, 50], [99, 17]]), slice(40, 45), slice(60, 30, -7)):
            try:
                found = store.Stored(path, SAMPLE_FILE, lazily=True).read(mapped=True)
                answers = found.table["matrix"][rows], found.arrays["more"][rows]
            except ValueError:
                outcomes.append("refused")
                continue
            outcomes.append("answered")
            assert found.table["word"] == words
            np.testing.assert_array_equal(answers, [matrix[rows]] * 2)
    assert outcomes.count("answered") > outcomes.count("refused") > 0
