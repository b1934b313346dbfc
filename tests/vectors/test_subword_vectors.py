import gzip
import pickle
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import fastvec
from fastvec import Model, Vectors, fasttext
from fastvec.text import files
from fastvec.vectors.subwords import NgramRule, Subwords

WORDS = ["", "a", "where", "łódź", "日本語", "a👍🏽b", "aaaaaa", "<x>", "é" * 300]


@pytest.mark.parametrize("rule", [NgramRule(3, 6, 2_000_000), NgramRule(1, 2, 97), NgramRule(5, 5, 2**31 - 1)])
def test_buckets_are_fasttexts(block_sizes, rule):
    from gensim.models.fasttext import ft_ngram_hashes

    block_sizes(hashed_ngrams=20)
    starts, buckets = rule.of(pa.array(["skipped", "</s>", *WORDS])[1:])
    found = [part.tolist() for part in np.split(buckets, starts[1:-1])]
    assert found == [[], *(ft_ngram_hashes(word, *rule) for word in WORDS)]
    assert rule.of(pa.array([], pa.string()))[0].tolist() == [0]


def test_an_unseen_word_is_the_mean_of_its_buckets():
    from gensim.models.fasttext import ft_ngram_hashes

    rule = NgramRule(3, 6, 101)
    dense = np.random.default_rng(0).normal(size=(101, 3)).astype(np.float32)
    dense[::2] = 0
    subwords = Subwords(rule, np.arange(1, 101, 2), dense[1::2])
    expected = [dense[ft_ngram_hashes(word, *rule) or [0]].mean(axis=0) for word in WORDS]
    np.testing.assert_allclose(subwords.compose(WORDS), expected, atol=1e-5)
    np.testing.assert_allclose(subwords.compose(["where"]), expected[2:3], atol=1e-6)
    assert subwords.knowing(pa.array(["there"])).compose(WORDS).any(axis=1).tolist() == [w == "where" for w in WORDS]


UNSEEN = ["romans", "łódźka"]


@pytest.fixture(scope="module")
def small():
    """A model with random rows for its own words' buckets, and counts in no order."""
    plain, rule = fastvec.train(["Rome roman city łódź łódź 日本語"], dim=4, min_count=1), NgramRule(3, 6, 211)
    used = np.unique(rule.of(plain._vocabulary.array)[1])
    final, trained, extra = np.random.default_rng(0).normal(size=(3, len(used), 4)).astype(np.float32)
    tables = plain.matrix, plain.input_vectors, plain.context_vectors
    subwords, extras = Subwords(rule, used, final, trained), {"positions": extra[:3, :2], "none": extra[:0]}
    return Model(plain._vocabulary, *tables, plain.settings, subwords=subwords, extras=extras)


def assert_same_vectors(ours, theirs, words):
    np.testing.assert_allclose([ours[word] for word in words], [theirs[word] for word in words], atol=2e-6)


def test_queries_compose_unseen_words(small):
    vector = small["romans"]
    assert ("romans" in small, "romans" in small.words, len(small)) == (False, False, 5)
    assert dict(small.most_similar("Romans")) == pytest.approx(dict(small.most_similar(vector)), abs=1e-6)
    assert small.similarity("romans", vector) == pytest.approx(1)
    assert {word for word, _ in small.analogy("romans", "rome", "city")} == {"roman", "łódź", "日本語"}
    assert small.neighbour_arrays(["Romans"]).neighbours[0, 0] == small.neighbours("romans")[0]["word"]
    np.testing.assert_allclose(small.subset(["romans", "city"]).matrix, [vector, small["city"]], atol=1e-6)
    expected = [(2 * vector + small["city"]) / 3, small["łódźka"]]
    np.testing.assert_allclose(small.embed(["Romans, romans; qzxjvwkqzxjv city", "łódźka"]), expected, atol=1e-6)
    turned = small.align(Vectors(small.words, np.random.default_rng(0).normal(size=(5, 4))))
    assert turned.similarity("romans", "city") == pytest.approx(small.similarity("romans", "city"), abs=1e-5)


@pytest.mark.parametrize("word", ["qzxjvwkqzxjv", "", "</s>", "\ud800", 7])
def test_a_string_with_no_known_ngram_has_no_vector(small, word):
    assert small.subwords.sums(pa.array(["qzxjvwkqzxjv"]))[0].any()  # Some of its buckets are in use.
    assert small.get(word) is None
    with pytest.raises(KeyError, match="not in the vocabulary"):
        small.most_similar(word)


@pytest.mark.parametrize("mmap", [True, False])
def test_our_file_and_pickles_keep_ngrams_and_extras(small, tmp_path, mmap):
    small.save(tmp_path / "m.parquet")
    for loaded in (fastvec.load(tmp_path / "m.parquet", mmap=mmap, limit=2), pickle.loads(pickle.dumps(small))):
        np.testing.assert_equal(vars(loaded.subwords), vars(small.subwords))
        np.testing.assert_equal(loaded._extras, small._extras)


def test_gensim_gets_our_vectors_and_gives_them_back(small, tmp_path):
    from gensim.models.fasttext import FastTextKeyedVectors, load_facebook_vectors

    small.save(tmp_path / "m.bin", "fasttext")
    small.to_gensim().save(str(tmp_path / "m.kv"))
    theirs = [load_facebook_vectors(tmp_path / "m.bin"), FastTextKeyedVectors.load(str(tmp_path / "m.kv"))]
    for other in theirs:
        assert_same_vectors(small, other, [*small.words, *UNSEEN])
    for back in (fastvec.load(tmp_path / "m.bin"), *map(Vectors.from_gensim, theirs)):
        assert_same_vectors(small, back, [*small.words, *UNSEEN])
        assert (back.words, back.counts.tolist(), back.get("qzxjvwkqzxjv")) == (
            small.words,
            small.counts.tolist(),
            None,
        )


def test_plain_vectors_in_fasttexts_format(tmp_path):
    from gensim.models.fasttext import load_facebook_vectors

    vectors = Vectors(["a b", "c"], [[1, 2], [3, 4]])
    vectors.save(tmp_path / "m.bin", "fasttext")
    assert_same_vectors(vectors, load_facebook_vectors(tmp_path / "m.bin"), vectors.words)
    loaded = fastvec.load(tmp_path / "m.bin")
    assert (loaded, loaded.counts, loaded.subwords) == (vectors, None, None)


@pytest.mark.parametrize("name", ["lee_fasttext", "lee_fasttext_new", "non_ascii_fasttext", "crime-and-punishment"])
def test_fasttexts_own_files(block_sizes, name):
    from gensim.models.fasttext import load_facebook_vectors
    from gensim.test.utils import datapath

    block_sizes(file_bytes=997)
    ours, theirs = fastvec.load(path := datapath(f"{name}.bin")), load_facebook_vectors(path)
    assert list(ours) == theirs.index_to_key
    assert ours.counts.tolist() == theirs.expandos["count"].tolist()
    # gensim always gives "</s>" n-grams, as only the oldest fastText did.
    words = [*(word for word in ours if word != "</s>" or name == "lee_fasttext"), *UNSEEN, "хозяин"]
    assert_same_vectors(ours, theirs, words)
    first = fastvec.load(path, limit=3)
    assert first.words == ours.words[:3]
    assert_same_vectors(first, ours, [*first.words, *UNSEEN])


def test_a_classifier_and_a_file_that_is_not_utf8():
    from gensim.test.utils import datapath

    model = fasttext.load_model(datapath("pang_lee_polarity_fasttext.bin"))
    printed = fastvec.load(datapath("pang_lee_polarity_fasttext.vec"), encoding="latin-1")
    assert tuple(model.get_words(on_unicode_error="replace")[:50]) == printed.words[:50]
    np.testing.assert_allclose(model.get_input_matrix()[: len(printed)], printed.matrix, atol=1e-4)
    own = fastvec.load(datapath("pang_lee_polarity_fasttext.bin"), encoding="latin-1")
    assert own.explain("clichés unseen")["phrase"] == ["clichés"]
    with pytest.raises(ValueError, match="encoding="):
        fastvec.load(datapath("cp852_fasttext.bin"))
    czech = fastvec.load(datapath("cp852_fasttext.bin"), encoding="cp852")
    sums, sizes = czech.subwords.sums(pa.array(["kterýž".encode("cp852")]))
    assert "který" in czech
    np.testing.assert_allclose(czech["kterýž"], sums[0] / sizes[0], atol=1e-6)


@pytest.mark.parametrize(("name", "pack"), [("m.bin", bytes), ("m.bin.gz", gzip.compress)])
@pytest.mark.slow
def test_a_cut_or_damaged_file_is_refused_before_memory_is_taken(write, name, pack):
    from gensim.test.utils import datapath

    whole = Path(datapath("toy-model.bin")).read_bytes()
    buckets, dim = struct.unpack_from("<i", whole, 40)[0], struct.unpack_from("<i", whole, 8)[0]
    n_words = struct.unpack_from("<i", whole, 68)[0]
    shape = whole.index(struct.pack("<2q", n_words + buckets, dim))

    def changed(content, place, layout, *values):
        return content[:place] + struct.pack(layout, *values) + content[place + struct.calcsize(layout) :]

    damaged = [whole[:size] for size in (*range(4, len(whole), 101), len(whole) - 1)] + [whole + b"\0"]
    damaged += [changed(whole, place, "<i", value) for place in (4, 8, 40, 48, 64, 68) for value in (-1, 2**31 - 1)]
    damaged.append(changed(changed(whole, 40, "<i", 10**7), shape, "<q", n_words + 10**7))
    damaged.append(changed(whole, shape + 16, "<f", np.nan))
    tracemalloc.start()
    for content in damaged:
        with pytest.raises(ValueError, match="damaged or truncated fastText model"):
            fastvec.load(write(name, pack(content)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * files.BLOCK_BYTES
    with pytest.raises(ValueError, match="damaged"):
        fastvec.load(write(name, pack(changed(whole, shape - 1, "?", True))))


def fasttext_model(rule, rows, florets_fields=b""):
    """A model of the one word "ab" in fastText's layout, with the given input rows and a trained output row."""
    dim = rows.shape[1]
    head = struct.pack("<14i", 793712314, 12, dim, 5, 5, 1, 5, 1, 2, 2, rule.buckets, *rule[:2], 0)[:-4]
    head += florets_fields + struct.pack("<id3i2q", 100, 1e-4, 1, 1, 0, 9, -1) + b"ab" + struct.pack("<xqx", 9)
    return head + struct.pack("<x2q", *rows.shape) + rows.tobytes() + struct.pack("<x2q", 1, dim) + rows[0].tobytes()


@pytest.mark.parametrize("rule", [NgramRule(3, 6, 50), NgramRule(3, 300, 50)])
def test_fasttexts_vector_for_any_string(write, rule):
    from gensim.models.fasttext import ft_ngram_hashes

    rows = np.random.default_rng(0).normal(size=(51, 2)).astype("<f4")
    rows[6:] = 0  # With one thread, fastText fills only the first tenth of its rows at the start.
    loaded = fastvec.load(write("m.bin", fasttext_model(rule, rows)))
    for word in ("qzxj", "qzxj" * 90):
        np.testing.assert_allclose(loaded[word], rows[1:][ft_ngram_hashes(word, *rule)].mean(axis=0), atol=1e-5)


def test_fasttexts_zeros_for_buckets_that_it_never_filled(write):
    loaded = fastvec.load(write("m.bin", fasttext_model(NgramRule(3, 6, 5000), np.eye(5001, 2, dtype="<f4"))))
    assert loaded["qzxj"].tolist() == [0, 0]
    with pytest.raises(KeyError, match="all zeros"):
        loaded.most_similar("qzxj")


def test_florets_model_is_named(write):
    content = fasttext_model(NgramRule(3, 6, 5), np.ones((6, 2), "<f4"), struct.pack("<2i", 2, 2))
    with pytest.raises(ValueError, match="floret"):
        fastvec.load(write("m.bin", content))


def test_a_row_for_each_of_too_many_buckets_is_refused(tmp_path):
    vectors = Vectors(["a"], [[1]], subwords=Subwords(NgramRule(3, 6, 2**31 - 1), np.array([5]), np.ones((1, 1))))
    for export in (vectors.to_gensim, lambda: vectors.save(tmp_path / "m.bin", "fasttext")):
        with pytest.raises(ValueError, match="limit is 100,000,000"):
            export()
