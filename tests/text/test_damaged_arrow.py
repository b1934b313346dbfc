"""Arrow's readers trust the offsets and indices in a file, so ours must not."""

import io
import os
import pickle
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastvec

from .. import altering

TEXTS = ["a cat", "the dog sat", "on a mat"]
OFFSETS = np.array([0, 5, 16, 24], np.int32).tobytes()


def written(table, format):
    content = io.BytesIO()
    if format == "parquet":
        pq.write_table(table, content, compression="none")
    elif format == "ipc":
        with pa.ipc.new_file(content, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            writer.write_table(table)
    else:
        with (pa.ipc.new_file if format == "feather" else pa.ipc.new_stream)(content, table.schema) as writer:
            writer.write_table(table)
    return content.getvalue()


def flipped(content, found, byte):
    place = content.index(found) + byte
    return content[:place] + bytes([content[place] ^ 64]) + content[place + 1 :]


@pytest.mark.parametrize("format", ["feather", "arrows"])
def test_a_flipped_bit_in_the_offsets_is_an_error_that_names_the_file(write, format):
    content = written(pa.table({"text": TEXTS, "label": ["x", "y", "x"]}), format)
    path = write(f"texts.{format}", flipped(content, OFFSETS, 7))
    calls = [
        lambda: fastvec.Corpus.build(path, column="text"),
        lambda: fastvec.Corpus.build(path, column="text", group_by="label"),
        lambda: fastvec.train_classifier(path, column="label", label_column="text"),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=rf"texts\.{format} is truncated, damaged.*; restore it"):
            call()


def test_a_batch_that_claims_a_terabyte_is_an_error(write):
    content = written(pa.table({"text": TEXTS}), "arrows")
    body = pa.ipc.read_message(content[len(pa.schema({"text": pa.string()}).serialize()) :]).body
    claiming = content.replace(body.size.to_bytes(8, "little"), (2**40).to_bytes(8, "little"), 1)
    with pytest.raises(ValueError, match=r"texts\.arrows is truncated.*1099511627776"):
        fastvec.Corpus.build(write("texts.arrows", claiming))


def test_a_table_that_arrow_read_from_such_a_file_is_an_error():
    table = pa.ipc.open_stream(flipped(written(pa.table({"text": TEXTS}), "arrows"), OFFSETS, 7)).read_all()
    with pytest.raises(ValueError, match="the column is damaged"):
        fastvec.Corpus.build(table)


def test_a_pickled_column_is_checked():
    content = pickle.dumps(fastvec.Vectors(TEXTS, np.eye(3)))
    with pytest.raises(ValueError, match="the pickle is damaged"):
        pickle.loads(flipped(content, np.array([0, 5, 16, 24], np.int64).tobytes(), 11))


def test_parquet_that_is_not_utf8_is_named(write):
    table = pa.table({"text": pa.array([b"caf\xe9"]).view(pa.string())})
    with pytest.raises(ValueError, match=r"texts\.parquet .*UTF8"):
        fastvec.Corpus.build(write("texts.parquet", written(table, "parquet")))


@pytest.mark.parametrize("format", ["feather", "ipc", "arrows", "parquet"])
@pytest.mark.parametrize("layout", ["strings", "lists", "categories"])
def test_any_altered_byte_gives_an_error_or_a_corpus(write, format, layout):
    column = pa.array([text.split() for text in TEXTS] if layout == "lists" else TEXTS)
    content = written(pa.table({"text": column.dictionary_encode() if layout == "categories" else column}), format)
    refused = 0
    for seed in range(int(os.environ.get("FASTVEC_SEEDS", "40"))):
        try:
            fastvec.Corpus.build(write(f"{seed}.{format}", altering.altered_bytes(content, Random(seed))))
        except (ValueError, TypeError):
            refused += 1
    assert refused
