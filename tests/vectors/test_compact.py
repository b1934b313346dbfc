"""Compact files of vectors and models, and the rounded matrices in them."""

import logging
import pickle
import re
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastvec
from fastvec import Vectors
from fastvec._base.linalg import unit
from fastvec.cli import main
from fastvec.corpus import vocabulary
from fastvec.vectors import int8

from ..classify.conftest import tickets
from ..conftest import python
from ..optional import from_polars


@pytest.fixture(scope="module")
def subword_model():
    return fastvec.train(tickets(2000)[0], subwords=True, dim=40, threads=1)


@pytest.fixture
def saved(tmp_path):
    def saved(vectors, mmap=False, **options):
        vectors.save(tmp_path / "a.parquet", **options or {"compact": True})
        return fastvec.load(tmp_path / "a.parquet", mmap=mmap)

    return saved


def cosines(a, b):
    return (unit(a) * unit(b)).sum(axis=1)


@pytest.mark.parametrize("by_kernel", [False, True])
@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (2, 7), (7, 33), (130, 301)])
def test_products_and_lengths_are_those_of_the_decoded_rows(block_sizes, shape, by_kernel):
    block_sizes(int8_by_numpy=0 if by_kernel else 1, int8_values=5000, values=1000)
    generator = np.random.default_rng(0)
    codes, steps = generator.integers(-127, 128, shape, np.int8), generator.random(shape[0], np.float32)
    matrix, vector, plain = (
        int8.Int8Matrix(codes, steps),
        generator.random(shape[1]),
        codes * steps[:, None].astype(float),
    )
    np.testing.assert_allclose(matrix @ vector, plain @ vector, atol=0.002)
    np.testing.assert_allclose(matrix.lengths(), np.linalg.norm(plain, axis=1), rtol=1e-6)


@pytest.mark.parametrize("mmap", [False, True])
def test_each_number_is_within_half_a_step_at_any_scale(saved, mmap):
    matrix = np.random.default_rng(0).normal(size=(7, 9)) * np.array([[0, 1e-30, 1e-3, 1, 1, 1e5, 1e30]]).T
    vectors = Vectors(range(7), matrix, [2**40, 6, 5, 4, 3, 2, 1])
    small = saved(vectors, mmap)
    assert (type(small), small.words, small.counts.tolist()) == (Vectors, vectors.words, vectors.counts.tolist())
    assert (small.matrix.dtype, small.matrix.flags.writeable) == (np.float32, False)
    assert (np.abs(small.matrix - matrix) <= np.abs(matrix).max(axis=1, keepdims=True) / 253).all()
    assert 0 not in dict(small.most_similar(3))


@pytest.mark.parametrize("mmap", [False, True])
def test_every_query_answers_as_the_decoded_vectors_do(model, saved, mmap):
    small = saved(model, mmap)
    decoded, (a, b, c) = Vectors(small.words, small.matrix, small.counts), model.words[5:8]
    for ask in (
        lambda v: v.most_similar(a),
        lambda v: v.most_similar([a, b], metric="euclidean"),
        lambda v: v.most_similar(a, min_count=100),
        lambda v: v.most_similar(a, among=model.words[::3]),
        lambda v: v.most_similar_batch([a, b, c])[2],
        lambda v: v.analogy(a, b, c),
    ):
        assert ask(small) == ask(decoded)
    np.testing.assert_allclose(small.most_similar(a, topn=None), decoded.most_similar(a, topn=None), atol=1e-6)
    np.testing.assert_array_equal(small.embed([[a, b]]), decoded.embed([[a, b]]))
    assert small.align(model) == decoded.align(model)
    assert cosines(small.matrix, model.matrix).min() > 0.9999


def test_the_tokeniser_phrases_and_unseen_words_still_work(saved, tmp_path):
    texts = [f"New York {text}" for text in tickets(300)[0]]
    model = fastvec.train(fastvec.Corpus.build(texts).join_phrases(), subwords=True, dim=16, threads=1)
    small, unseen = saved(model), [f"{word}s" for word in model.words] * 9
    np.testing.assert_array_equal(small.embed(["New York!"])[0], small["new_york"])
    for words in (unseen[:3], unseen):  # By NumPy, and by the kernel.
        assert cosines(small.subwords.compose(words), model.subwords.compose(words)).min() > 0.999
    assert (small.settings, small.history) == (model.settings, model.history)
    for table in (
        pq.read_table(tmp_path / "a.parquet"),
        *from_polars(lambda pl: pl.read_parquet(tmp_path / "a.parquet").to_arrow()),
    ):
        assert table["word"].to_pylist() == list(model.words)


@pytest.mark.parametrize("limit", [60_000, 25_000, 20_000])
def test_a_limit_is_filled_and_every_word_keeps_a_vector(subword_model, saved, tmp_path, caplog, limit):
    with caplog.at_level(logging.INFO, "fastvec"):
        small = saved(subword_model, max_bytes=limit)
    assert 0.97 * limit < (tmp_path / "a.parquet").stat().st_size <= limit
    assert small.words == subword_model.words
    assert cosines(small.matrix, subword_model.matrix).min() > 0.85
    left, whole = len(small.subwords.used), len(subword_model.subwords.used)
    assert re.fullmatch(
        rf"Kept all 240 words and {left:,} of {whole:,} n-grams, at [\d.]+ bits a number", caplog.messages[-1]
    )
    assert left < whole or limit > 25_000


def test_a_size_that_cannot_be_met_gives_the_least_possible(subword_model, saved, tmp_path):
    before = saved(subword_model)
    with pytest.raises(ValueError, match="max_bytes=999 is too few for all 240 words") as error:
        saved(subword_model, max_bytes=999)
    least = int(re.search(r"possible is ([\d,]+)", str(error.value))[1].replace(",", ""))
    assert fastvec.load(tmp_path / "a.parquet") == before
    assert len(saved(subword_model, max_bytes=least)) == 240
    with pytest.raises(ValueError, match="too few"):
        saved(subword_model, max_bytes=least - 1)


def test_a_roomy_limit_gives_the_compact_file(subword_model, saved):
    assert saved(subword_model, max_bytes=10**9) == saved(subword_model)


def test_it_stays_compact_and_unchanged_when_it_is_saved_or_pickled(subword_model, saved, tmp_path):
    small = saved(subword_model, mmap=True)
    small.save(tmp_path / "again.parquet")
    assert (tmp_path / "again.parquet").read_bytes() == (tmp_path / "a.parquet").read_bytes()
    pickled = pickle.dumps(small)
    assert len(pickled) < 1.1 * (tmp_path / "a.parquet").stat().st_size
    np.testing.assert_array_equal(
        pickle.loads(pickled)[["unseen" + small.words[0]]], small[["unseen" + small.words[0]]]
    )
    small.save(tmp_path / "a.txt")
    assert fastvec.load(tmp_path / "a.txt") == small


@pytest.mark.parametrize("options", [{"compact": True}, {"max_bytes": 30_000}])
def test_limit_keeps_the_first_words(subword_model, saved, tmp_path, options):
    whole = saved(subword_model, **options)
    assert fastvec.load(tmp_path / "a.parquet", limit=9) == whole.subset(whole.words[:9])


def test_what_needs_the_training_state_says_so(model, corpus, saved):
    small = saved(model)
    with pytest.raises(ValueError, match="cannot be trained further"):
        fastvec.train(corpus, init=small)
    for use in (lambda: small.input_vectors, lambda: small.predict(model.words[0])):
        with pytest.raises(ValueError, match="a plain save"):
            use()


@pytest.mark.parametrize("loss", ["negative", "hierarchical"])
def test_a_model_of_baskets_still_predicts(saved, loss):
    items = np.random.default_rng(0).integers(5, size=(900, 3)) + 5 * (np.arange(900) % 6)[:, None]
    orders = {"order": np.arange(900).repeat(3), "item": items.ravel()}
    model = fastvec.train(pa.table(orders), column="item", group_by="order", loss=loss, threads=1)
    assert dict(saved(model).predict([5, 6], 3)) == pytest.approx(dict(model.predict([5, 6], 3)), abs=0.01)


def test_mistakes_are_named(model, tmp_path):
    for name, options, message in (
        ("a.bin", {"compact": True}, "compact file is Parquet"),
        ("a.parquet", {"max_bytes": 10**6, "format": "glove"}, "compact file is Parquet"),
        ("a.parquet", {"compact": 4_000_000}, "use max_bytes"),
        ("a.parquet", {"max_bytes": "4MB"}, "whole number"),
        ("a.parquet", {"max_bytes": 0}, "max_bytes"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            model.save(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{}, {"compact": True}, {"max_bytes": 4_000_000}])
def test_saving_adds_less_than_a_quarter_of_the_matrix(tmp_path, options):
    vectors = Vectors(range(30_000), np.random.default_rng(0).standard_normal((30_000, 300), np.float32))
    vectors.subset(range(999)).save(tmp_path / "a.parquet", max_bytes=200_000)  # Imports do not count.
    tracemalloc.start()
    vectors.save(tmp_path / "a.parquet", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < vectors.matrix.nbytes / 4


@pytest.mark.parametrize("compact", [False, True])
def test_damage_stops_only_the_answers_that_use_it(model, tmp_path, block_sizes, capsys, compact):
    block_sizes(checksum_bytes=512)
    model.save(path := tmp_path / "a.parquet", compact=compact)
    whole, content = fastvec.load(path), bytearray(path.read_bytes())
    content[content.index((whole._space.matrix.codes if compact else whole.matrix)[200].tobytes())] ^= 1
    path.write_bytes(content)
    mapped = fastvec.load(path, mmap=True)
    np.testing.assert_array_equal(mapped[model.words[100]], whole[model.words[100]])
    assert main(["info", str(path)]) == 0
    for use in (
        lambda: mapped[model.words[200]],
        lambda: mapped.most_similar(model.words[100]),
        lambda: mapped.embed([model.words[200:201]]),
        lambda: mapped.matrix,
        lambda: mapped.save(tmp_path / "b.parquet"),
        lambda: pickle.dumps(mapped),
        lambda: fastvec.load(path),
    ):
        with pytest.raises(ValueError, match="damaged"):
            use()
    assert main(["similar", str(path), str(model.words[100])]) != 0
    assert "damaged" in capsys.readouterr().err


def test_a_first_answer_loads_no_heavy_package(model, saved, tmp_path):
    saved(model)
    code = (
        "import sys, fastvec; fastvec.corpus.vocabulary._MAX_IN_PYTHON = 0; v = fastvec.load(sys.argv[1], mmap=True);"
        f"v.most_similar({model.words[0]!r}); print(sys.modules.keys() & {{'numba', 'pandas', 'scipy'}})"
    )
    assert python(code, tmp_path / "a.parquet") == "set()"


@pytest.mark.parametrize("words", [["a", "", "é", "B", "b"], [5, -1, -2, 2**61 + 4, 2**33 + 5, 2**63 - 1]])
def test_a_large_vocabulary_finds_its_words_without_a_dict(block_sizes, words):
    """Python gives -1 and -2 one hash, and also integers that differ by 2**61 - 1."""
    block_sizes(words_in_python=0)
    vectors, absent = Vectors(words, np.eye(len(words))), ["c", 7, 2**62 + 3]
    assert [vectors.index(word) for word in words] == list(range(len(words)))
    assert vectors._vocabulary.find_all(words + absent).tolist() == [*range(len(words)), -1, -1, -1]
    assert not any(word in vectors for word in absent)
    assert [word for word, _ in vectors.most_similar(words[0])] == words[1:]
    assert "words" not in vars(vectors._vocabulary)


def test_packed_ids_get_distinct_keys():
    assert len(set(vocabulary._keys([shop << 32 | item for shop in range(300) for item in range(30)]))) > 8990


@pytest.mark.parametrize("options", [{"compact": True}, {"max_bytes": 60_000}])
def test_a_model_of_baskets_with_subwords_predicts_for_an_unseen_item(saved, options):
    orders = {"order": np.arange(900).repeat(8), "item": " ".join(tickets(900, telling=0.9)[0]).split()}
    model = fastvec.train(pa.table(orders), column="item", group_by="order", subwords=True, dim=20, threads=1)
    unseen = [model.words[0] + "s"]
    assert saved(model, **options).predict(unseen)[0][0] in dict(model.predict(unseen, 5))


def test_convert_has_both_flags_and_takes_fasttexts_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fastvec.train(tickets(500)[0], subwords=True, buckets=5000, dim=20).save("m.bin", "fasttext")
    assert main(["convert", "m.bin", "-o", "a.parquet", "--compact"]) == 0
    assert main(["convert", "a.parquet", "-o", "b.parquet", "--max-bytes", "30000"]) == main(["info", "b.parquet"]) == 0
    assert (tmp_path / "b.parquet").stat().st_size <= 30_000 < (tmp_path / "a.parquet").stat().st_size
    full, small = fastvec.load("m.bin"), fastvec.load("a.parquet")
    assert cosines(full[unseen := [full.words[0] + "s"]], small[unseen]) > 0.999
    said = capsys.readouterr()
    assert "Kept all" in said.err
    assert "kind: vectors\ncompact: True" in said.out
    assert main(["convert", "m.bin", "-o", "a.txt", "--compact"]) != 0
