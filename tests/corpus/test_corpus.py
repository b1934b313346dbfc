import gc
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tempfile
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
from fastvec.text import encoding, files
from fastvec.text.recipe import Recipe

from ..conftest import ROOT, overwrites_a_map

GAPS = {"line": "\n", "paragraph": r"\n\s*\n", "file": "(?!)"}
EMOJI = [
    "👨\u200d👩\u200d👧",
    "🇫🇷",
    "🇩🇪",
    "❤\ufe0f",
    "#\ufe0f\u20e3",
    "🏃🏽\u200d♀\ufe0f",
    "🏴\U000e0067\U000e0062\U000e007f",
]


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
@pytest.mark.slow
def test_block_and_group_boundaries_change_nothing(write, block_sizes, split, tokenizer, seed):
    block_sizes(file_bytes=7 + 20 * seed, row_group_tokens=13)
    parts = ["a", "Bé", "中", "it's", "7", ",", " ", " ", "\u00a0", "\u2003", "\n", "\r\n", "\n \n"]
    text = "".join(parts[k] for k in np.random.default_rng(seed).integers(len(parts), size=400))
    tokenize = {"words": Tokenizer(), "whitespace": str.split}.get(tokenizer, tokenizer)
    expected = [found for part in re.split(GAPS[split], text.replace("\r\n", "\n")) if (found := tokenize(part))]
    corpus = Corpus.build(write("a.txt", text), split=split, tokenizer=tokenizer)
    assert list(corpus) == expected
    assert dict(zip(corpus.words, corpus.counts, strict=True)) == Counter(word for found in expected for word in found)
    assert corpus._tokens.longest_document == max(map(len, expected))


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
        ({}, "İyi iyi I\u0307YI", ["iyi"] * 3),
        ({"punctuation": True}, "ok 👍🏽", ["ok", "👍🏽"]),
        ({"punctuation": True}, "".join(EMOJI) + "a", [*EMOJI, "a"]),
        ({"punctuation": "👍"}, "ok👍🏽 👎", ["ok", "👍🏽"]),
        ({"hyphens": True}, "кто-то a--b -c- it's", ["кто-то", "a", "b", "c", "it's"]),
        ({"strip_marks": True}, "за\u0301мок мой ёж café", ["замок", "мой", "ёж", "café"]),
        ({"strip_marks": True}, "كِتَاب كتـــاب שָׁלוֹם हिन्दी", ["كتاب", "كتاب", "שלום", "हिन्दी"]),
        ({"characters": True}, "我用Python3写。 น้ำ", ["我", "用", "python3", "写", "น้", "ำ"]),
        ({"pattern": r"(new )?\w+"}, "New York now", ["new york", "now"]),
        ({"pattern": r"\w+"}, "भारत देश", ["भारत", "देश"]),
        ({}, "the \ufb01rst o\ufb03ce", ["the", "first", "office"]),
        ({}, "Ｔｏｋｙｏ２０ ｶﾞｲﾄﾞ \ufedb\ufe98\ufe8e\ufe8f ſun 𝐛𝐨𝐥𝐝", ["tokyo20", "ガイド", "كتاب", "sun", "bold"]),
        ({}, "10² ½ x₁ tm™", ["10²", "½", "x₁", "tm"]),
        ({}, "com\xad\nmerce com\xad \r\n  merce wo\u2060r\u200fd", ["commerce", "commerce", "word"]),
        ({}, "Col·legi co\u0140legi צה״ל a · b 1·2 a.b a:b", ["col·legi"] * 2 + ["צה״ל", *"ab12abab"]),
        ({}, "it\u02bcs it\u2018s \u2018it\u2019", ["it's", "it's", "it"]),
        ({"normalize": False}, "\ufb01rst", ["\ufb01rst"]),
    ],
)
def test_tokenizer_options(tmp_path, options, text, expected):
    tokenizer = Tokenizer(**options)
    assert tokenizer(text) == expected
    assert documents([text], path=tmp_path / "c.parquet", tokenizer=tokenizer) == [expected]
    assert Corpus.open(tmp_path / "c.parquet").tokenizer == tokenizer


def test_stored_rules_go_on_as_they_were():
    text = "İ 👍🏽 a b c"
    header = {"tokenizer": {"punctuation": True}, "phrases": [[["a", "b"], ["b", "c"]]]}
    old = Recipe.from_json(header)
    for recipe in (old, Recipe.from_json(old.to_json()), pickle.loads(pickle.dumps(old))):
        assert recipe.tokens(text) == ["i\u0307", "👍", "🏽", "a_b", "c"]
    pickled = pickle.loads((ROOT / "tests" / "pickled" / "objects.pickle").read_bytes())
    assert pickled["tokenizer"]("İ") == ["i\u0307"]
    assert pickled["uses"][0].text is None
    new = Recipe(Tokenizer(punctuation=True), ({("a", "b"): 0, ("b", "c"): 1},))
    for recipe in (new, Recipe.from_json(new.to_json()), pickle.loads(pickle.dumps(new))):
        assert recipe.tokens(text) == ["i", "👍🏽", "a", "b_c"]


def test_a_stored_tokeniser_keeps_its_spellings():
    text, header = "\ufb01rst col·legi com\xad\nmerce", {"tokenizer": {"revision": 2}, "phrases": []}
    expected, old = ["\ufb01rst", "col", "legi", "com", "merce"], Recipe.from_json(header)
    assert Recipe.from_json(old.to_json()).tokens(text) == expected
    assert documents([text], tokenizer=old.tokenizer) == [expected]


def test_tokens_that_stand_as_they_are_keep_their_spelling():
    assert documents(["\ufb01rst a&amp;b"], tokenizer="whitespace") == [["\ufb01rst", "a&amp;b"]]
    assert documents([["\ufb01rst", "a&amp;b"]]) == [["\ufb01rst", "a&amp;b"]]


@pytest.mark.parametrize("block", range(5, 12))
def test_a_broken_word_is_joined_wherever_a_block_ends(write, block_sizes, block):
    block_sizes(file_bytes=block)
    path = write("a.txt", "the com\xad\nmerce of Ro\xad\n  me\n\n" * 3)
    assert documents(path, split="paragraph") == [["the", "commerce", "of", "rome"]] * 3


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
    for names in (list(map(str, paths)), map(str, paths)):
        with pytest.raises(ValueError, match="Path"):
            Corpus.build(names)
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
    monkeypatch.setattr(files, "MAX_ROW_CHARACTERS", 100)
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
    assert not any(group.flags.owndata or group.flags.writeable for group in corpus._tokens._groups)
    fastvec.train([["a", "b"]], min_count=1, threads=1)  # It loads the kernels, and what limits the threads.
    tracemalloc.start()
    fastvec.train(corpus, dim=8, epochs=1, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < corpus.n_tokens


def test_a_large_vocabulary_stays_out_of_the_footer(block_sizes):
    block_sizes(row_group_tokens=40_000)
    corpus = Corpus.build(np.arange(100_000).reshape(-1, 100))
    assert corpus.words == tuple(range(100_000))
    assert pq.read_metadata(corpus.path).serialized_size < 5000


def test_positions_past_two_to_the_31():
    filler = np.broadcast_to(np.int32(7), 2**32)
    mapped = tokens.TokenMap([filler, np.arange(5, dtype=np.int32)], 0, 0)
    assert mapped.read(2**32 - 2, 2**32 + 99).tolist() == [7, 7, 0, 1, 2, 3, 4]


@pytest.mark.slow
def test_every_damaged_byte_is_caught(write, tmp_path):
    whole = Corpus.build(["a b c a"], tmp_path / "c.parquet").path.read_bytes()
    for place in range(0, len(whole), 7):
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

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(store.checksum, "seal_of", interrupt)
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


def test_a_temporary_corpus_is_removed_and_its_pickle_outlives_it():
    corpus = Corpus.build(["a"])
    path, pickled = corpus.path, pickle.dumps(corpus)
    twin = pickle.loads(pickled)
    del corpus
    gc.collect()
    assert not path.parent.exists()
    assert list(twin) == list(pickle.loads(pickled)) == [["a"]]


def test_a_killed_build_leaves_nothing_after_the_next(tmp_path, monkeypatch):
    code = "import fastvec, os, signal; fastvec.Corpus.build(os.kill(os.getpid(), signal.SIGTERM) for _ in 'a')"
    killed = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert abs(killed.returncode) == signal.SIGTERM
    assert list(tmp_path.glob("fastvec-*"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(ValueError, match="empty"):
        Corpus.build([])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "changes",
    [
        {"token": [0, 2, 0, -1]},
        {"token": [0, -2, 0, -1]},
        {"token": [0, 1, -1, 0]},
        {"count": [1, 2, None, None]},
        {"count": [2, None, None, None]},
        {"n_tokens": 2},
        {"n_words": 9},
        {"longest_document": 1},
    ],
    ids=str,
)
def test_a_file_that_disagrees_with_itself_is_refused(tmp_path, changes):
    stored = store.Stored(Corpus.build(["a b a"], tmp_path / "c.parquet").path, tokens.CORPUS_FILE)
    table = stored.parquet.read().to_pydict()

    def rewritten(changes):
        columns = {name: pa.array(changes.get(name, values)).drop_null() for name, values in table.items()}
        columns["token"] = np.array(columns["token"], np.int32)
        columns |= {name: stored.head(name, rows) for name, rows in [("word", 2), ("places", 1)]}
        store.Contents(tokens.CORPUS_FILE, stored.header | changes, columns, {}).save(tmp_path / "d.parquet")
        return Corpus.open(tmp_path / "d.parquet")

    assert list(rewritten({})) == [["a", "b", "a"]]
    with pytest.raises(ValueError, match="disagree"):
        rewritten(changes)


@overwrites_a_map
@pytest.mark.parametrize("other", ["b a b", "much longer"])
def test_an_overwritten_file_is_an_error_and_a_replaced_one_is_not(tmp_path, other):
    replaced = Corpus.build(["old"], tmp_path / "c.parquet")
    corpus = Corpus.build(["a b a"], tmp_path / "c.parquet")
    os.utime(corpus.path, (0, 0))
    assert (list(replaced), list(corpus)) == ([["old"]], [["a", "b", "a"]])
    shutil.copy(Corpus.build([other], tmp_path / "d.parquet").path, corpus.path)
    for use in (list, lambda corpus: corpus.concordance("a"), lambda corpus: fastvec.train(corpus, min_count=1)):
        with pytest.raises(ValueError, match="overwritten"):
            use(corpus)


def test_a_corpus_cannot_be_changed(corpus):
    for name in ("n_tokens", "words", "counts"):
        with pytest.raises(AttributeError):
            setattr(corpus, name, 0)
    with pytest.raises(ValueError, match="WRITEABLE"):
        corpus.counts.flags.writeable = True


def test_the_strongest_pair_is_joined():
    filler = [" ".join(map(str, row)) for row in np.random.default_rng(0).integers(40, size=(100, 6))]
    joined = Corpus.build(["visit hong kong", "leave hong kong"] * 5 + filler).join_phrases()
    assert ("visit", "hong") in joined.phrases
    assert list(joined)[:2] == [["visit", "hong_kong"], ["leave", "hong_kong"]]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.slow
def test_the_kernel_joins_phrases_as_the_recipe_does(block_sizes, seed):
    block_sizes(phrase_tokens=7)
    generator = np.random.default_rng(seed)
    texts = [" ".join(generator.choice(list("abcde"), length)) for length in generator.integers(1, 30, 60)]
    joined = Corpus.build(texts).join_phrases(min_count=1, threshold=[-1, -0.02, 0][seed % 3])
    assert joined.phrases
    assert list(joined) == [Corpus.open(joined.path)._vocabulary.recipe.tokens(text) for text in texts]


def test_phrases_are_joined_kept_and_applied_to_new_text(tmp_path, block_sizes):
    block_sizes(phrase_tokens=7)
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


def test_the_parts_of_a_corpus_cannot_be_replaced():
    corpus = Corpus.build(["a b a"])
    for owner, name in [(corpus._vocabulary, "counts"), (corpus._vocabulary, "array"), (corpus._tokens, "digest")]:
        with pytest.raises(AttributeError):
            setattr(owner, name, None)
    corpus._vocabulary.counts.shape = (1, 2)
    assert corpus.counts.tolist() == [2, 1]


def test_joining_phrases_keeps_a_subclass():
    class Own(Corpus):
        pass

    assert type(Own.build(["new york is big"] * 9).join_phrases()) is Own
