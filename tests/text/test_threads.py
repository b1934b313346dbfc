"""Reading gives one result on any number of threads, and `threads=` holds for all that a call does."""

import gzip
import io
import json
import sys
import threading
import types
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import threadpoolctl

import fastvec
from fastvec import evaluate
from fastvec._base import checksum, machine
from fastvec._base.threads import limited_to
from fastvec.corpus import tokens, writing
from fastvec.text import files
from fastvec.text.batches import Batch
from fastvec.text.documents import read
from fastvec.text.encoding import encode
from fastvec.text.reading import Reading

ALPHABETS = ["abcdeß", "ÄÖÜäöü", "абвгдЁ", "αβΣςσά", "कखगािी्", "0129"]


def random_lines(count, seed=0):
    random = np.random.default_rng(seed)
    words = ["".join(random.choice(list(ALPHABETS[k % 6]), random.integers(1, 6))) for k in range(3000)]
    words += ["", "l'eau,", "<br />", "&amp;"]
    return [" ".join(words[k] for k in random.integers(0, len(words), random.integers(0, 30))) for _ in range(count)]


@pytest.fixture
def small_blocks(block_sizes):
    block_sizes(file_bytes=3001, small_file_bytes=400, row_group_tokens=4001)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("kind", ["text", "folder", "jsonl", "parquet", "list"])
def test_the_corpus_is_the_same_on_any_number_of_threads(tmp_path, kind):
    lines = random_lines(900)
    source = tmp_path / f"source.{kind}"
    if kind == "folder":
        source.mkdir()
        for k in range(6):
            (source / f"{k}.txt.gz").write_bytes(gzip.compress("\n".join(lines[150 * k : 150 * k + 150]).encode()))
    elif kind == "parquet":
        pq.write_table(pa.table({"text": lines}), source, row_group_size=70)
    else:
        rows = (json.dumps({"text": line}, ensure_ascii=False) if kind == "jsonl" else line for line in lines)
        source.write_text("\n".join(rows), "utf-8")
    named = {"source_format": "text"} if kind in ("text", "folder") else {}
    built = [
        fastvec.Corpus.build(lines if kind == "list" else source, tmp_path / f"{n}.parquet", threads=n, **named)
        for n in (1, 2, 7)
    ]
    assert len({corpus.path.read_bytes() for corpus in built}) == 1
    plain = lines if named else (line.replace("<br />", "").replace("&amp;", "") for line in lines)
    assert list(fastvec.Corpus.open(built[2].path)) == list(filter(None, map(fastvec.Tokenizer(), plain)))
    assert built[2]._tokens.digest == tokens.corpus_digest(built[2]._vocabulary.array, built[2]._tokens, ascii)


@pytest.mark.parametrize("sizes", [(0, 0), (5, 0), (0, 1), (3, 4), (100, 70_001)])
def test_two_checksums_join(sizes):
    first, second = map(np.random.default_rng(0).bytes, sizes)
    assert checksum.joined_crc(zlib.crc32(first), zlib.crc32(second), len(second)) == zlib.crc32(first + second)


TOKENIZERS = [
    fastvec.Tokenizer(),
    fastvec.Tokenizer(punctuation=True, characters=True),
    fastvec.Tokenizer(lowercase=False, normalize=False, hyphens=True, punctuation="'-."),
    fastvec.Tokenizer(strip_marks=True, numbers=False, stop_words=["a"]),
    fastvec.Tokenizer(revision=1, punctuation=True),
    fastvec.Tokenizer(revision=2),
    fastvec.Tokenizer(pattern=r"\S+"),
]
AWKWARD = "aAΣσİıé'’_-.,·1\xad\u0301\u0323\u0307\u200d\u200c\ufe0f\u093c\u094dकाொொᄀ가ᅡ漢かกิ😀🇦\u00a0\u2003  \n"


def by_kernels(texts, tokenizer):
    words, ids, lengths, _ = encode(Batch(pa.array(texts, pa.large_string())), tokenizer)
    return [part.tolist() for part in np.split(np.array(words.to_pylist(), object)[ids], np.cumsum(lengths)[:-1])]


@pytest.mark.parametrize("tokenizer", TOKENIZERS, ids=range(len(TOKENIZERS)))
def test_the_kernels_cut_awkward_text_as_the_regular_expression_does(tokenizer):
    random = np.random.default_rng(0)
    others = [chr(point) for point in random.integers(0x80, 0x3100, 400)]
    characters = [*AWKWARD * 8, *others]
    texts = ["".join(characters[k] for k in random.integers(0, len(characters), size % 9)) for size in range(4000)]
    assert by_kernels(texts, tokenizer) == list(map(tokenizer, texts))


@pytest.mark.slow
def test_the_kernels_know_each_character():
    points = [*range(0x3400), *range(0xA000, 0xAC10), *range(0xF900, 0x12000), *range(0x12000, sys.maxunicode, 97)]
    texts = [f"{own} a{own}a {own}{own}A" for own in map(chr, points)]
    assert by_kernels(texts, TOKENIZERS[1]) == list(map(TOKENIZERS[1], texts))


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    texts = random_lines(2000)
    labels = ["a", "b"] * 1000
    path = tmp_path_factory.mktemp("threads") / "vectors.txt"
    model = fastvec.train(texts, dim=8, epochs=1)
    model.save(path)
    classifier = fastvec.train_classifier(texts, labels, epochs=1)
    index = fastvec.DocumentIndex.build(texts, model)
    return {
        "build": lambda **controls: fastvec.Corpus.build(texts, **controls),
        "train": lambda **controls: fastvec.train(texts, dim=8, epochs=1, **controls),
        "cooccurrence": lambda **controls: fastvec.cooccurrence(texts, **controls),
        "embed": lambda **controls: model.embed(texts, **controls),
        "neighbours": lambda **controls: model.neighbour_table(**controls),
        "baskets": lambda **controls: model.predict_batch(model.words[:9], **controls),
        "save": lambda **controls: model.save(path, **controls),
        "load": lambda **controls: fastvec.load(path, **controls),
        "classifier": lambda **controls: fastvec.train_classifier(texts, labels, epochs=1, **controls),
        "predict": lambda **controls: classifier.predict(texts, **controls),
        "test": lambda **controls: evaluate.classification(classifier, texts, labels, **controls),
        "index": lambda **controls: fastvec.DocumentIndex.build(texts, model, **controls),
        "add": lambda **controls: index.add(texts, **controls),
        "search": lambda **controls: index.search_batch(texts[1:40], **controls),
        "similar": lambda **controls: index.similar_batch([1, 2], **controls),
    }


NAMES = "build train cooccurrence embed neighbours baskets save load classifier predict test index add search similar"


@pytest.mark.filterwarnings("ignore:.*nothing is found")
@pytest.mark.parametrize("name", NAMES.split())
def test_one_thread_means_one_at_work_and_a_bar_can_be_asked_for(calls, name, block_sizes, monkeypatch, capsys):
    monkeypatch.setattr(machine, "cores", lambda: 8)
    block_sizes(file_bytes=20_000)
    at_once = []
    before = working()
    start = threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (start(thread), at_once.append(working() - before)))
    calls[name](threads=1, progress=False)
    assert not capsys.readouterr().err
    calls[name](threads=1, progress=True)
    assert capsys.readouterr().err
    assert max(at_once, default=0) <= 1  # Training's one thread leaves the caller free for Ctrl-C.


def working():
    return sum(thread.name == "fastvec" for thread in threading.enumerate())


def test_blas_obeys_too_and_gets_its_threads_back(model):
    def limits():
        return [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]

    before = limits()
    during = []
    model.embed(["1"], tokenizer=lambda text: during.extend(limits()) or [text], threads=1)
    assert (during, limits()) == ([1] * len(before), before)


@pytest.mark.parametrize("count", [9, 9000])
def test_json_lines_are_read_alike_at_any_size(write, count):
    def words(rows, **options):
        corpus = fastvec.Corpus.build(write("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows)), **options)
        return dict(corpus.most_common())

    assert words([{"text": 7}] * count, column="text") == {"7": count}
    assert words([{"text": True}] * count, column="text") == {"true": count}
    assert words([{"a": "one"}] * count + [{"b": "two", "a": "one"}, {"b": "two"}]) == {"one": count + 1, "two": 1}
    assert words([{"a": "one", "b": "two"}] * count + [{"b": "two", "a": "one"}], column=0) == {"one": count + 1}


def test_a_repetitive_row_group_is_not_decoded_whole(tmp_path, block_sizes):
    block_sizes(file_bytes=10_000, small_file_bytes=100)
    pq.write_table(pa.table({"text": ["word " * 40] * 200_000}), tmp_path / "a.parquet", row_group_size=100_000)
    before = pa.total_allocated_bytes()
    with limited_to(2):
        assert max(pa.total_allocated_bytes() for _ in read(tmp_path / "a.parquet", Reading())) < before + 10_000_000


@pytest.fixture
def shards(tmp_path, small_blocks):
    for k in range(4):
        (tmp_path / f"{k}.txt.gz").write_bytes(gzip.compress("\n".join(random_lines(300, k)).encode()))
    return tmp_path


def test_a_full_disk_only_ends_the_prefetching(shards, monkeypatch):
    class Full(io.BytesIO):
        def write(self, block):
            if self.tell() > 5000:
                raise OSError(28, "No space left on device")
            return super().write(block)

    expected = fastvec.Corpus.build(shards, threads=1)._tokens.digest
    fake = types.SimpleNamespace(SpooledTemporaryFile=lambda _: Full(), gettempdir=lambda: shards)
    monkeypatch.setattr(files, "tempfile", fake)
    assert fastvec.Corpus.build(shards, threads=3)._tokens.digest == expected


def test_an_error_that_is_kept_leaves_no_thread_running(shards, monkeypatch):
    def interrupted(batches, skipped):
        next(batches)
        raise KeyboardInterrupt

    monkeypatch.setattr(writing, "_in_order", interrupted)
    before = working()
    with pytest.raises(KeyboardInterrupt) as kept:
        fastvec.Corpus.build(shards, threads=3)
    assert kept.traceback
    assert working() <= before
