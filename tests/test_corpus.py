import gc
import pickle
import tracemalloc
import unicodedata
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastvec
from fastvec import Corpus, Tokenizer
from fastvec._base import store
from fastvec.corpus import tokens
from fastvec.text import encoding, files, plain


def documents(source, **options):
    return list(Corpus.build(source, **options))


def test_words_counts_and_documents():
    corpus = Corpus.build(["The cat, the DOG.", "", None, "...", "a dog"])
    assert list(corpus) == [["the", "cat", "the", "dog"], ["a", "dog"]]
    assert (corpus.words, corpus.counts.tolist()) == (("dog", "the", "a", "cat"), [2, 2, 1, 1])
    assert (corpus.n_tokens, corpus.n_documents, corpus.n_skipped) == (6, 2, 3)
    assert (corpus.count("The"), corpus.count("bird"), corpus.most_common(1)) == (2, 0, [("dog", 2)])


@pytest.mark.parametrize("split", ["line", "paragraph", "file"])
@pytest.mark.parametrize("tokenizer", ["words", "whitespace", str.split, Tokenizer(punctuation=True, numbers=False)])
@pytest.mark.parametrize("seed", range(3))
def test_block_and_group_boundaries_change_nothing(write, monkeypatch, split, tokenizer, seed):
    monkeypatch.setattr(files, "BLOCK_BYTES", 7 + 20 * seed)
    monkeypatch.setattr(tokens, "GROUP_TOKENS", 13)
    parts = ["a", "Bé", "中", "it's", "7", ",", " ", " ", "\u00a0", "\u2003", "\n", "\r\n", "\n \n"]
    text = "".join(parts[k] for k in np.random.default_rng(seed).integers(len(parts), size=400))
    tokenize = {"words": Tokenizer(), "whitespace": str.split}.get(tokenizer, tokenizer)
    expected = [found for part in plain.SPLITS[split].split(text.replace("\r\n", "\n")) if (found := tokenize(part))]
    corpus = Corpus.build(write("a.txt", text), split=split, tokenizer=tokenizer)
    assert list(corpus) == expected
    assert dict(zip(corpus.words, corpus.counts, strict=True)) == Counter(word for found in expected for word in found)
    assert corpus.tokens.longest_document == max(map(len, expected))


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({}, "Don\u2019t 'quote' _me_, snake_case--x", ["don't", "quote", "me", "snake_case", "x"]),
        ({}, "हिन्दी भाषा a", ["हिन्दी", "भाषा", "a"]),
        ({}, unicodedata.normalize("NFD", "Café") + " ΟΔΟΣ co\xadop", ["café", "οδος", "coop"]),
        ({}, "a\u00a0b\u3000c\u2028d", ["a", "b", "c", "d"]),
        ({"lowercase": False}, "Rome rome", ["Rome", "rome"]),
        ({"numbers": False}, "in 476 b52", ["in", "b52"]),
        ({"punctuation": True}, "a, (b)!", ["a", ",", "(", "b", ")", "!"]),
        ({"punctuation": "()[]"}, "a, [b]^", ["a", "[", "b", "]"]),
        ({"stop_words": ["The"]}, "the end", ["end"]),
        ({"pattern": r"(new )?\w+"}, "New York now", ["new york", "now"]),
    ],
)
def test_tokenizer_options(tmp_path, options, text, expected):
    tokenizer = Tokenizer(**options)
    assert tokenizer(text) == expected
    assert documents([text], path=tmp_path / "c.parquet", tokenizer=tokenizer) == [expected]
    assert Corpus.open(tmp_path / "c.parquet").tokenizer == tokenizer


def test_unspaced_text_warns():
    with pytest.warns(UserWarning, match="tokenizer="):
        Corpus.build(["我们今天一起去公园散步。天气非常好。"])


def test_any_iterable_is_read_once_and_keys_keep_their_type():
    assert documents(iter(["a b", ["C", "d e"]])) == [["a", "b"], ["C", "d e"]]
    assert documents(row for row in [(7, -1), np.array([2**40])]) == [[7, -1], [2**40]]


def test_folders_globs_and_paths(write, tmp_path):
    paths = [write("books/a.txt", "one"), write("books/b [2].txt", "two")]
    write("books/.hidden", b"\xff")
    for source in (tmp_path / "books", str(tmp_path / "books" / "*.txt"), paths):
        assert documents(source) == [["one"], ["two"]]
    for _ in range(2):
        assert documents(tmp_path / "books", path=tmp_path / "books" / "c.parquet") == [["one"], ["two"]]
    with pytest.raises(ValueError, match="Path"):
        Corpus.build(list(map(str, paths)))
    with pytest.raises(ValueError, match="another name"):
        Corpus.build(paths[0], paths[0])
    assert paths[0].read_text() == "one"


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ([], ValueError, "empty"),
        (["", " ."], ValueError, "empty"),
        ("no such file", FileNotFoundError, "in a list"),
        ([[1], ["a"]], TypeError, "all strings or all"),
        (["a", [1]], TypeError, "all strings or all"),
        ([[1.5]], TypeError, "list of integers"),
        ([["a", None]], ValueError, "missing"),
        ([1, 2], TypeError, "list of tokens"),
        ([b"a"], TypeError, "list of tokens"),
        (["\ud800"], ValueError, "half of a character"),
        (None, TypeError, "a source must be"),
    ],
)
def test_bad_sources(source, error, message):
    with pytest.raises(error, match=message):
        Corpus.build(source)


def test_limits(write, monkeypatch):
    with pytest.raises(ValueError, match="token is over"):
        Corpus.build(["a" * (encoding.MAX_TOKEN_BYTES + 1)])
    monkeypatch.setattr(plain, "MAX_ROW_CHARACTERS", 100)
    with pytest.raises(ValueError, match="without a space"):
        Corpus.build(write("a.txt", "a" * 200))


def test_undecodable_bytes(write):
    path = write("a.txt", "one\ntwo café\n".encode("latin-1"))
    with pytest.raises(ValueError, match=r"a.txt, line 2: .*encoding="):
        Corpus.build(path)
    assert documents(path, encoding="latin-1")[1] == ["two", "café"]
    assert documents(path, errors="replace")[1] == ["two", "caf"]
    for name in ("utf-16", "utf-16-le"):
        with pytest.raises(ValueError, match="utf-16"):
            Corpus.build(write("b.txt", "one two".encode(name)))


def test_pyarrow_reads_the_store(corpus):
    table = pq.read_table(corpus.path)
    assert table.schema.field("token").type == pa.int32()
    words = table["word"].drop_null().to_pylist()
    assert [words[k] for k in table["token"].to_pylist() if k >= 0] == [
        word for document in corpus for word in document
    ]


def test_training_maps_the_corpus_and_does_not_copy_it():
    corpus = Corpus.build(np.random.default_rng(0).integers(50, size=(20_000, 100)))
    assert not any(group.flags.owndata or group.flags.writeable for group in corpus.tokens.groups)
    fastvec.train([["a", "b"]], min_count=1)
    tracemalloc.start()
    fastvec.train(corpus, dim=8, epochs=1, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < corpus.n_tokens


def test_a_large_vocabulary_stays_out_of_the_footer(monkeypatch):
    monkeypatch.setattr(tokens, "GROUP_TOKENS", 40_000)
    corpus = Corpus.build(np.arange(100_000).reshape(-1, 100))
    assert corpus.words == tuple(range(100_000))
    assert pq.read_metadata(corpus.path).serialized_size < 5000


def test_positions_past_two_to_the_31():
    filler = np.broadcast_to(np.int32(7), 2**32)
    mapped = tokens.TokenMap([filler, np.arange(5, dtype=np.int32)], 0, 0)
    assert mapped.read(2**32 - 2, 2**32 + 99).tolist() == [7, 7, 0, 1, 2, 3, 4]


def test_every_damaged_byte_is_caught(write, tmp_path):
    whole = Corpus.build(["a b c a"], tmp_path / "c.parquet").path.read_bytes()
    for place in range(0, len(whole), 3):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x21]) + whole[place + 1 :]):
            with pytest.raises(ValueError, match="bad.parquet"):
                Corpus.open(write("bad.parquet", content))


def test_foreign_and_newer_files(tmp_path, model, monkeypatch):
    pq.write_table(pa.table({"token": [1]}), tmp_path / "foreign.parquet")
    model.save(tmp_path / "model.parquet")
    with monkeypatch.context() as patch:
        patch.setattr(store.Kind, "version", 99)
        Corpus.build(["a"], tmp_path / "newer.parquet")
    for name, message in {"foreign": "did not write", "model": "model file, not a corpus", "newer": "upgrade"}.items():
        with pytest.raises(ValueError, match=message):
            Corpus.open(tmp_path / f"{name}.parquet")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = Corpus.build(["old"], tmp_path / "c.parquet").path

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(store, "_checksum", interrupt)
        with pytest.raises(KeyboardInterrupt):
            Corpus.build(["new"], path)
    assert list(Corpus.open(path)) == [["old"]]
    assert list(tmp_path.iterdir()) == [path]


def test_the_destination_is_checked_before_reading(tmp_path):
    source = iter(["a"])
    for path in (tmp_path, tmp_path / "no" / "c.parquet"):
        with pytest.raises(OSError, match="cannot write"):
            Corpus.build(source, path)
    assert next(source) == "a"


def test_a_temporary_corpus_pickles_and_is_removed():
    corpus = Corpus.build(["a"])
    path = corpus.path
    assert list(pickle.loads(pickle.dumps(corpus))) == [["a"]]
    del corpus
    gc.collect()
    assert not path.exists()


def test_concordance():
    corpus = Corpus.build(["x a b x", "c d", "e f g X h"])
    assert corpus.concordance("X", window=2) == [
        (0, [], "x", ["a", "b"]),
        (0, ["a", "b"], "x", []),
        (2, ["f", "g"], "x", ["h"]),
    ]
    assert len(corpus.concordance("x", limit=2)) == 2


def test_phrases_are_joined_kept_and_applied_to_new_text(tmp_path, monkeypatch):
    monkeypatch.setattr("fastvec.corpus.phrases.GROUP_TOKENS", 7)
    filler = np.random.default_rng(0).integers(12, size=(300, 6))
    texts = [
        " ".join(map(str, row)) + (" new york city " if k % 3 else " ") + str(row[0]) for k, row in enumerate(filler)
    ]
    once = Corpus.build(texts).join_phrases()
    assert {("new", "york"), ("york", "city")} == set(once.phrases)
    twice = once.join_phrases(tmp_path / "c.parquet")
    assert (twice.count("New York City"), twice.count("new"), twice.n_documents) == (200, 0, 300)
    assert list(twice) == [twice._recipe.tokens(text) for text in texts]
    fastvec.train(tmp_path / "c.parquet", dim=4, epochs=1).save(tmp_path / "m.parquet")
    model = fastvec.load(tmp_path / "m.parquet")
    np.testing.assert_array_equal(model.embed(["New York city!"])[0], model["new_york_city"])
    assert fastvec.train(["new york city rocks"] * 9, init=model).words == (*model.words, "rocks")
