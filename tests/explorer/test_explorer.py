"""What Python puts in an explorer page. The browser tests show what the page does with it."""

import base64
import itertools
import json
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import fastvec
from fastvec import Corpus, Tokenizer, Vectors
from fastvec._base.linalg import unit
from fastvec.cli import main
from fastvec.corpus.tokens import TokenMap
from fastvec.explorer import evidence, quotations
from fastvec.explorer.document import packed


def unpacked(value):
    if "packed" not in value:
        return value
    kind, planes = np.dtype(value["packed"]), zlib.decompress(base64.b64decode(value["bytes"]))
    array = np.frombuffer(planes, np.uint8).reshape(kind.itemsize, -1).T.copy().view(kind).ravel()
    return array.cumsum(dtype=kind) if value["differences"] else array


def data_of(html):
    return json.loads(re.search('application/json">(.*?)</script>', html)[1], object_hook=unpacked)


def explored(*arguments, **options):
    return data_of(fastvec.explore(*arguments, **options).html)


def random_vectors(words, dim=8, seed=0):
    return Vectors(words, np.random.default_rng(seed).normal(size=(len(words), dim)))


@pytest.mark.parametrize("differences", [False, True])
@pytest.mark.parametrize("values", [[], [7], [32_000, -32_000, 0, 5]])
def test_packing_loses_nothing(values, differences):
    assert unpacked(packed(np.array(values, np.int16), differences=differences)).tolist() == values


def test_the_most_frequent_words_are_kept_and_the_rest_counted(caplog):
    vectors = Vectors(list("abcd"), np.eye(4), [1, 9, 5, 7])
    with caplog.at_level("INFO", "fastvec"):
        data = explored(vectors, max_words=2)
    assert (data["words"], data["leftOut"], data["corpora"]) == (["b", "d"], 2, [])
    assert "leaves out 2" in caplog.text


def test_a_set_keeps_its_rare_word_if_another_set_brings_it():
    data = explored({1850: random_vectors(list("abcd")), 1950: random_vectors(list("dxya"))}, max_words=3)
    held = {part["name"]: [data["words"][k] for k in part["ids"]] for part in data["sets"]}
    assert (held, data["leftOut"]) == ({"1850": ["a", "d", "b"], "1950": ["a", "d"]}, 3)


@pytest.mark.parametrize("seed", range(4))
def test_passages_are_real_uses_and_nothing_else_is_stored(seed, monkeypatch):
    blocks = TokenMap.blocks
    monkeypatch.setattr(TokenMap, "blocks", lambda tokens, size=97: blocks(tokens, size))
    random = np.random.default_rng(seed)
    documents = [random.integers(300, size=random.integers(1, 60) * (k % 7 > 0)).tolist() for k in range(40)]
    data = explored(random_vectors([*range(20), 999]), corpus=Corpus.build(documents))
    passages, shown = data["corpora"][0]["passages"], set()
    text = passages["text"]
    centres = passages["centres"].reshape(-1, 3)
    numbers = passages["numberOf"][passages["starts"].searchsorted(centres, "right") - 1]
    for word, its_centres, its_numbers in zip(data["words"], centres, numbers, strict=False):
        assert (its_centres >= 0).any() == any(int(word) in document for document in documents)
        for centre, number in zip(its_centres[its_centres >= 0], its_numbers, strict=False):
            around = range(max(centre - 10, 0), centre + 11)
            span = [k for k in around if (text[min(k, centre) : max(k, centre) + 1] >= 0).all()]
            document, tokens = documents[int(number)], [int(data["words"][k]) for k in text[span]]
            assert tokens in [document[max(k - 10, 0) : k + 11] for k, use in enumerate(document) if use == int(word)]
            shown.update(span)
    assert shown == set(np.flatnonzero(text >= 0))


@pytest.mark.parametrize("max_cells", [10**6, 500])
def test_cells_are_the_librarys_counts_and_ppmi(model, corpus, max_cells, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_CELLS", max_cells)
    order = np.random.default_rng(0).permutation(len(model))[:100]
    cells = explored(random_vectors([model.words[k] for k in order]), corpus=corpus)["contexts"][0]
    counted = fastvec.cooccurrence(corpus)
    counts, ppmi = (np.tril(matrix.toarray()[np.ix_(order, order)]) for matrix in (counted.matrix, counted.ppmi()))
    rows, columns = np.nonzero(counts >= cells["least"])
    assert cells["least"] == next(least for least in range(1, 10**6) if (counts >= least).sum() <= max_cells)
    assert (cells["least"] > 1) == (max_cells == 500)
    assert np.diff(cells["starts"]).tolist() == np.bincount(rows, minlength=100).tolist()
    assert (cells["columns"].tolist(), cells["counts"].tolist()) == (columns.tolist(), counts[rows, columns].tolist())
    np.testing.assert_allclose(cells["hundredths"] / 100, ppmi[rows, columns], atol=0.0051)


def test_a_turned_copy_lands_on_the_same_map_and_a_stranger_is_flagged(model):
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(model.dim + 3,) * 2))[0]
    turned = Vectors(model.words, model.matrix @ turn[: model.dim])
    first, second, third = explored({"a": model, "b": turned, "c": random_vectors(["?", "!"])})["sets"]
    assert (first["isAligned"], second["isAligned"], third["isAligned"]) == (True, True, False)
    for layout in ("pca", "clusters"):
        assert np.quantile(np.abs(first[layout].astype(int) - second[layout]), 0.95) < 100


def test_clusters_keep_groups_together_where_pca_cannot():
    random, groups = np.random.default_rng(0), np.arange(1200) % 40
    matrix = unit(random.normal(size=(40, 50)))[groups] + random.normal(0, 0.12, (1200, 50))
    (placed,) = explored(Vectors(range(1200), matrix))["sets"]

    def share_beside_their_own(layout):
        points = placed[layout].reshape(-1, 2) @ [1, 1j]
        return np.mean(groups[np.argsort(np.abs(points[:, None] - points))[:, 1]] == groups)

    assert share_beside_their_own("clusters") > 0.9 > 0.5 > share_beside_their_own("pca")


def test_a_few_labelled_documents_are_enough():
    (part,) = explored(random_vectors(list("abcz")), labelled=(iter(["a b", "c b b"]), iter([2, 1])))["sets"]
    assert (part["labels"]["names"], part["labels"]["ofRow"].tolist()) == (["1", "2"], [1, 0, 0, -1])


@pytest.mark.parametrize("options", [{"loss": "hierarchical"}, {"method": "cbow"}, {"method": "svd"}], ids=str)
def test_only_skipgram_with_negative_sampling_has_training_examples(options):
    text = ["a b c d", "b a d e"] * 5
    assert explored(fastvec.train(text, dim=2, **options), corpus=text)["sets"][0]["training"] is None


def test_a_compact_model_has_no_training_examples(tmp_path):
    fastvec.train(text := ["a b c d", "b a d e"] * 5, dim=2).save(tmp_path / "a.parquet", compact=True)
    assert explored(fastvec.load(tmp_path / "a.parquet"), corpus=text)["sets"][0]["training"] is None


def test_raw_text_is_tokenised_as_the_models_corpus_was():
    text = ["Rome, and ROME!"] * 5
    model = fastvec.train(text, dim=2, tokenizer="whitespace", epochs=1)
    data = explored(model, corpus=text)
    assert [data["words"][k] for k in data["sets"][0]["training"]["documents"][0]["tokens"]] == text[0].split()


TEXT = ["The top-up, in Los Angeles.", "A card in 1999 top up", "The card, a top"] * 6
TOKENISED = {
    "case": lambda: Corpus.build(TEXT, tokenizer=Tokenizer(lowercase=False)),
    "hyphens": lambda: Corpus.build(TEXT, tokenizer=Tokenizer(hyphens=True)),
    "numbers": lambda: Corpus.build(TEXT, tokenizer=Tokenizer(numbers=False)),
    "stop words": lambda: Corpus.build(TEXT, tokenizer=Tokenizer(stop_words=["the"])),
    "whitespace": lambda: Corpus.build(TEXT, tokenizer="whitespace"),
    "phrases": lambda: Corpus.build(TEXT).join_phrases(threshold=0.9),
    "token lists": lambda: Corpus.build([text.split() for text in TEXT]),
}


def vectors_of(corpus):
    return Vectors(corpus._vocabulary, random_vectors(corpus.words).matrix)


@pytest.mark.parametrize("way", TOKENISED)
def test_a_corpus_that_was_tokenised_otherwise_is_refused(way):
    for trained, given in itertools.permutations([Corpus.build(TEXT), TOKENISED[way]()]):
        with pytest.raises(ValueError, match="tokenised otherwise than the set 'vectors'"):
            fastvec.explore(vectors_of(trained), corpus=given)


@pytest.mark.parametrize("word", ["top_up", "top-up", "?", "Top"])
def test_one_word_cut_otherwise_refuses_a_sets_own_text_but_not_a_strangers(word):
    words = [f"w{k}" for k in range(40)]
    text = [" ".join(words[: k + 1]) for k in range(40)] + ["Top-up?"]
    with pytest.raises(ValueError, match=f"tokens such as '{re.escape(word)}'.*with a tokenizer="):
        fastvec.explore(random_vectors([*words, word]), corpus=text)
    for stranger in ([*words, "unused", word], [*words[::-1], word]):
        data = explored(random_vectors(stranger), corpus=text)
        assert [data["words"][k] for k in data["sets"][0]["evidence"]["cutOtherwise"]] == [word]


@pytest.mark.parametrize("order", [1, -1])
def test_a_given_tokeniser_is_for_the_sets_that_record_none(order):
    plain, spaced = Corpus.build(TEXT), TOKENISED["whitespace"]()
    sets = [("plain", vectors_of(plain)), ("spaced", random_vectors(spaced.words))]
    data = explored(dict(sets[::order]), corpus=TEXT, tokenizer="whitespace")
    assert [corpus["tokens"] for corpus in data["corpora"]][::order] == [plain.n_tokens, spaced.n_tokens]


def test_the_same_tokens_pass_whatever_made_them():
    corpus = TOKENISED["phrases"]()
    for vectors in (vectors_of(Corpus.build(list(corpus))), random_vectors([*corpus.words, "unused"])):
        assert explored(vectors, corpus=corpus)["corpora"][0]["tokens"] == corpus.n_tokens
    assert explored(vectors_of(Corpus.build(TEXT)), corpus=TEXT, tokenizer=Tokenizer(strip_marks=True))["corpora"]


def test_one_text_is_read_once_for_each_way_of_tokenising():
    plain, phrased = Corpus.build(TEXT), TOKENISED["phrases"]()
    sets = {"a": vectors_of(plain), "b": vectors_of(phrased), "c": vectors_of(plain), "d": random_vectors(["card"])}
    data = explored(sets, corpus=TEXT)
    assert [corpus["tokens"] for corpus in data["corpora"]] == [plain.n_tokens, phrased.n_tokens]
    assert [(part["evidence"]["corpus"], part["evidence"]["contexts"]) for part in data["sets"]] == [
        (0, 0),
        (1, 1),
        (0, 0),
        (0, 0),
    ]
    assert [part["evidence"]["origin"] for part in data["sets"]] == ["own", "own", "own", "pooled"]
    with pytest.raises(ValueError, match="tokenised otherwise than the set 'b'.*as a list or as files"):
        fastvec.explore(sets, corpus=iter(TEXT))


def test_a_corpus_holds_no_passages_for_words_that_its_set_lacks():
    sets = {"a": random_vectors(["x"]), "b": random_vectors(["y"])}
    assert "secret" not in explored(sets, corpus={"a": ["x", "y secret"], "b": ["y"]})["words"]


def test_the_command_gives_each_set_its_corpus(write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "old.txt": "a 1 2\n",
        "new.txt": "a 2 1\n",
        "1.txt": "a",
        "x=2.txt": "a a",
        "3.html": "a b c d",
    }.items():
        write(name, text)
    command = ["explore", "old.txt", "late=new.txt", "-o", "page.html", "--corpus"]
    assert main([*command, "late=3.html", "old=1.txt", "--corpus", "old=x=*.txt"]) == 0
    assert [corpus["tokens"] for corpus in data_of((tmp_path / "page.html").read_text("utf-8"))["corpora"]] == [3, 4]
    assert main([*command, "x=*.txt"]) == 0
    for mistake, message in {
        "old=1.txt": "give each set one corpus",
        "old=1.txt new=3.html": "new=3.html names none of the sets",
        "odl=1.txt lat=3.html": "odl=1.txt names none of the sets ['old', 'late']",
    }.items():
        assert main([*command, *mistake.split()]) == 1
        assert message in capsys.readouterr().err
    assert main([*command[:3], "-o", "3.html", "--corpus", "old=1.txt", "late=3.html"]) == 1
    assert "also an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"vectors": [1, 2]}, TypeError, "must be Vectors"),
        ({"vectors": {}}, ValueError, "at least one set"),
        ({"vectors": {"a": random_vectors([1]), "b": random_vectors(["1"])}}, TypeError, "integer keys"),
        ({"vectors": {"a": random_vectors([1]), "b": random_vectors([2])}, "max_words": 1}, ValueError, "raise it"),
        ({"max_words": 0}, ValueError, "max_words must be at least 1"),
        ({"title": 1850}, TypeError, "title must be a string"),
        ({"word": ["a"]}, TypeError, "word must be one word"),
        ({"word": "z"}, KeyError, "cannot open on it; choose another word="),
        ({"word": "b", "max_words": 1}, ValueError, "raise max_words"),
        ({"corpus": ["x y"]}, ValueError, "none of the vectors' words"),
        ({"corpus": {"early": ["a b"]}}, ValueError, r"named \['vectors'\], but there are corpora for \['early'\]"),
        ({"corpus": {"vectors": None}}, ValueError, "give each set one corpus"),
        ({"labelled": "tickets.csv"}, FileNotFoundError, "tickets.csv"),
        ({"labelled": (["a", "b"], ["x"])}, ValueError, "2 documents but 1 labels"),
        ({"path": "no/such/page.html"}, OSError, "cannot write"),
        ({"path": "vectors.parquet"}, ValueError, "must end in .html"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(options, error, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=message):
        fastvec.explore(**{"vectors": random_vectors(["a", "b"])} | options)


def test_the_command_names_sets_and_reads_a_table(write, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = write("tickets.csv", "body,kind\n" + "a b a,x\nc b c,y\n" * 3)
    for name in ("old/v.txt", "new/v.txt", "w.txt", "x=y.txt"):
        write(name, "a 1 2\nb 2 1\nc 0 1\n")
    reading = f"--corpus {table.name} --column body --labelled {table.name} --label-column kind"
    assert main(f"explore old/v.txt new/v.txt mine=w.txt x=y.txt -o page.html {reading}".split()) == 0
    data = data_of((tmp_path / "page.html").read_text("utf-8"))
    assert [part["name"] for part in data["sets"]] == ["old/v.txt", "new/v.txt", "mine", "x=y"]
    assert (data["corpora"][0]["documents"], data["sets"][0]["labels"]["names"]) == (6, ["x", "y"])
    assert data["sets"][0]["counts"].tolist() == [6, 6, 6]
    assert "holds passages" in capsys.readouterr().err
    for mistake in ("w.txt w.txt -o p.html", "w.txt -o p.html --split file", "w.txt -o w.txt"):
        assert main(["explore", *mistake.split()]) == 1


def test_the_command_takes_a_title_and_a_word(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    random_vectors([5, 17, 9]).save("items.parquet")
    command = ["explore", "items.parquet", "-o", "page.html", "--title", "Our shop", "--word"]
    assert main([*command, "17"]) == 0
    data = data_of((tmp_path / "page.html").read_text("utf-8"))
    assert (data["title"], data["words"][data["opening"]]) == ("Our shop", "17")
    assert main([*command, "18"]) == 1
    assert "cannot open on it" in capsys.readouterr().err


@pytest.mark.parametrize("has_counts", [True, False])
@pytest.mark.parametrize(
    "letters", ["abcdefghijklmnopqrst", "कखगघचछजझटठडढतथदधनपफब", "一二三四五六七八九十山川日月水火木金土人"]
)
def test_the_first_word_is_no_function_word_in_any_script(letters, has_counts):
    """Here function words are as long as any other, and are closer to each other."""
    random = np.random.default_rng(0)
    words = [a + b + "ि" * (a == "क") for a in letters for b in letters]
    counts = 10**5 // np.arange(1, 401)
    matrix = unit(random.normal(size=(40, 30)))[np.arange(400) % 40] + random.normal(0, 0.1, (400, 30))
    matrix[:40] = 0.1 + random.normal(0, 0.01, (40, 30))
    data = explored(Vectors(words, matrix, counts if has_counts else None))
    assert 40 <= min(data["examples"]["words"]) < 150


def test_only_the_short_names_of_quoted_files_are_on_the_page(write, tmp_path, monkeypatch):
    names = ["secret/1850/a.txt", "secret/1900/a.txt", "secret in Latin/b in c.txt", "secret/unquoted.txt"]
    (tmp_path / "secret").mkdir()
    for name in names:
        write(name, "dog" if "unquoted" in name else "cat")
    with zipfile.ZipFile(tmp_path / "secret" / "d.zip", "w") as archive:
        archive.writestr("inner/e in f.txt", "cat")
    monkeypatch.chdir(tmp_path / "secret")
    monkeypatch.setattr(quotations, "EACH", 9)
    for folder in (tmp_path, Path("..")):
        sources = [folder / name for name in [*names, "secret/d.zip"]]
        html = fastvec.explore(random_vectors(["cat"]), corpus=sources).html
        cited = [file["name"] for file in data_of(html)["corpora"][0]["passages"]["files"]]
        assert cited == ["1850/a.txt", "1900/a.txt", "b in c.txt", "inner/e in f.txt in d.zip"]
        assert "secret" not in html


@pytest.mark.slow
def test_the_demo_writes_a_page_when_asked(corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(fastvec.datasets, "gibbon", lambda: corpus)
    assert main(["demo", "gibbon", "-o", str(tmp_path / "page.html")]) == 0
    assert "page.html" in capsys.readouterr().out
    assert data_of((tmp_path / "page.html").read_text("utf-8"))["sets"][0]["training"]["losses"]


def test_vectors_of_nothing_but_zeros_are_refused():
    with pytest.raises(ValueError, match="all zeros"):
        fastvec.explore(fastvec.Vectors(["a", "b"], np.zeros((2, 2))))
