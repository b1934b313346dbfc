"""What comes first: forms of a word after its exact spelling, codes, unspaced scripts, and the formula itself."""

import numpy as np
import pyarrow as pa
import pytest

import fastvec
from fastvec import DocumentIndex
from fastvec.kernels import postings
from fastvec.search import ranking
from fastvec.search.terms import terms_of

from ..classify.conftest import spelled, tickets

pytestmark = pytest.mark.filterwarnings("ignore:.*no word with a vector")
FILLER = tickets(1200, labels=30, telling=0.7, length=12)[0]


@pytest.fixture(scope="module")
def trained():
    return fastvec.train(FILLER, dim=16, epochs=20, window=12, subsample=0, threads=1)


def first(documents, query, count=1):
    return DocumentIndex.build([*documents, *FILLER[:50]], threads=1).search(query)["document"][:count]


@pytest.mark.parametrize(
    ("query", "form"),
    [
        ("malaga", "Málaga"),
        ("Málaga", "malaga"),
        ("parkinson", "Parkinson’s"),
        ("essence", "l'essence"),
        ("arte", "dell'arte"),
        ("cat", "cats"),
        ("cities", "city"),
        ("strasse", "Straße"),
        ("lodz", "Łódź"),
        ("книга", "книгами"),
        ("서울", "서울에서"),
        ("집", "집에서"),
        ("كتاب", "والكتاب"),
    ],
)
def test_a_form_is_found_after_the_exact_spelling(query, form):
    assert first([f"{form} {form}", f"{query} {' '.join(FILLER[:9])}"], query, 2) == [1, 0]


@pytest.mark.parametrize(
    ("query", "others"),
    [
        ("C++", ["C", "C#"]),
        ("c#", ["C", "C++"]),
        ("1.2.3", ["3.1.2", "1 2 3"]),
        ("AB/123", ["123 AB"]),
        ("E-1234", ["1234 E", "F-1234 e"]),
        ("上海", ["海上", "上，海"]),
        ("iphone", ["phone"]),
    ],
)
@pytest.mark.parametrize("form", ["about {}, and more", "我们喜欢{}的东西", "({})"])
def test_an_exact_code_comes_first(query, others, form):
    assert first([*others * 120, f"{FILLER[99]} {form.format(query)}"], query) == [120 * len(others)]


def test_ids_and_numbers_match_only_whole(trained):
    assert DocumentIndex.build(["1234567", "1234568"], trained).search("1234567")["document"] == [0]
    baskets = DocumentIndex.build(["applepie,milk", "applepies,tea"], source_format="baskets", min_count=1, dim=2)
    assert (baskets.search(["applepie"])["score"][1:] or [0])[0] < 0.01


def test_a_few_chinese_documents_are_found_with_given_vectors(trained):
    index = DocumentIndex.build([*FILLER, "银行的信用卡丢了应该怎么办", "今天天气很好"], trained)
    assert index.search("信用卡")["document"] == [1200]


@pytest.mark.parametrize("more", ["", " of"])
def test_the_only_document_with_a_word_is_first_however_long(more):
    short = [f"{text} of" for text in FILLER[:300]] + FILLER[300:]
    index = DocumentIndex.build([*short, " ".join(FILLER[:60]) + " zebra"], min_count=1, threads=1)
    assert index.search("zebra" + more)["document"][0] == 1200


@pytest.mark.parametrize(
    "name", [lambda k: f"sku{k}", lambda k: f"a{k} b{k}", lambda k: [k]], ids=["one", "two", "integer"]
)
def test_documents_with_no_neighbours_to_learn_from(name, tmp_path):
    DocumentIndex.build(list(map(name, range(30_000)))).save(tmp_path / "a.parquet", compact=True)
    assert fastvec.load(tmp_path / "a.parquet").search(name(77))["document"] == [77]


def test_a_corpus_that_was_read_otherwise_is_read_again(index):
    index.add(fastvec.Corpus.build(["Zebra, REFUND-it!"], tokenizer="whitespace"))
    assert [index.search(word)["document"] for word in ("zebra", "it")] == [[90], [90]]


def test_vectors_count_as_far_as_they_know_the_documents(trained):
    noise = fastvec.Vectors(trained.words, np.random.default_rng(0).normal(size=trained.matrix.shape))
    good, bad, none = (DocumentIndex.build(FILLER, own) for own in (trained, noise, fastvec.Vectors(["x"], [[1]])))
    query = FILLER[5][:20]
    np.testing.assert_allclose(bad.search(query)["score"], none.search(query)["score"], atol=2e-3)
    assert np.abs(np.subtract(good.search(query)["score"], none.search(query)["score"])).max() > 0.05


def plain_bm25(documents, query):
    """By dense arrays, with a column for each document."""
    words = sorted({word for text in [*documents, query] for word in text.split()})
    keys, weights = terms_of(pa.array(words, pa.large_string()), False)
    tf = np.array([[text.split().count(word) for text in documents] for word in words])
    halves = 0.25 + 0.75 * tf.sum(axis=0) / tf.sum(axis=0).mean()
    asked = set(query.split())
    scores = np.zeros(len(documents))
    for word in map(words.index, asked):
        for kind in np.flatnonzero(weights[word]):
            own = tf[(keys[:, kind] == keys[word, kind]) & (weights[:, kind] > 0)].sum(axis=0)
            df = np.count_nonzero(own)
            burstiness = len(documents) * (1 - np.exp(-own.sum() / len(documents))) / max(df, 1)
            idf = np.log(1 + (len(documents) - df + 0.5) / (df + 0.5)) * burstiness**0.6
            scores += weights[word, kind] * idf * (own / (own + halves) + 0.5 / len(asked)) * (own > 0)
    return scores, (tf[list(map(words.index, asked))] > 0).all(axis=0)


@pytest.mark.parametrize("window", [7, 1 << 15])
@pytest.mark.parametrize("length", [1, 2, 5])
def test_scores_follow_the_formula(trained, monkeypatch, length, window):
    monkeypatch.setattr(ranking, "_WINDOW", window)
    documents = [text.replace(spelled(201), spelled(200)[:4] + "s") for text in FILLER]
    index = DocumentIndex.build(documents, trained)
    query = " ".join([spelled(200), *map(spelled, range(length - 1))])
    bm25, are_exact = plain_bm25(documents, query)
    weight = index._segments.embedding.reliability
    bonus = (1 + 1.2 * weight) / length**2
    scores = bm25 / bm25.max() + bonus * are_exact + 0.2 * weight * index.matrix @ index.embed([query])[0]
    leaders = np.argsort(-scores)[:3]
    scores += (
        0.4 * weight * index.matrix @ (scores[leaders] ** 2 @ index.matrix[leaders]) / (scores[leaders] ** 2).sum()
    )
    scores /= 1 + bonus * are_exact.any() + 0.6 * weight
    found = index.search(query, 1200)
    assert weight > 0.5
    np.testing.assert_allclose(found["score"], scores[found["document"]], atol=1e-5)
    np.testing.assert_allclose(index.search(query, 5)["score"], np.sort(scores)[::-1][:5], atol=1e-5)


def test_a_large_index_defers_common_words_and_finds_the_same(trained, monkeypatch):
    documents = [f"{text} {'of' if k % 3 else 'a'} word{k % 9}" for k, text in enumerate(FILLER)]
    index = DocumentIndex.build(documents, fastvec.Vectors(["x"], [[1]]))
    expected = index.search("of word4")
    monkeypatch.setattr(ranking, "_SMALL", 100)
    found = index.search("of word4")
    assert found["document"] == expected["document"]
    np.testing.assert_allclose(found["score"], expected["score"], atol=0.02)


@pytest.mark.parametrize(("size", "window", "kept"), [(1, 1, 1), (7, 3, 7), (300, 64, 5), (300, 300, 33)])
def test_the_kernels_against_numpy(size, window, kept):
    generator = np.random.default_rng(size)
    tf = generator.integers(256, size=(9, size), dtype=np.uint8) * (generator.random((9, size)) < 0.4)
    tf[3] = 0
    members = [[0], [1, 2, 3], [8, 0], [4], [3]]
    arrays = np.append(0, np.cumsum((tf > 0).sum(axis=1))), tf.nonzero()[1].astype(np.int32), tf[tf > 0]
    own = postings.Postings(*arrays, np.cumsum([0, *map(len, members)]), np.concatenate(members))
    by_term = np.array([tf[words].sum(axis=0) for words in members])
    df, cf = np.empty((2, 5), np.int64)
    postings.count_terms(own, np.full(size, -1, np.int32), df, cf)
    np.testing.assert_array_equal([df, cf], [(by_term > 0).sum(axis=1), by_term.sum(axis=1)])

    lengths = generator.random(size, np.float32) * 900
    is_excluded = generator.random(size) < 0.2
    weights = np.float32([1, 2, 3, 4, 5, 6])
    terms = np.array([0, 1, -1, 2, 3, 4])
    flags = np.array([[1, 0, 0, 0, 1, 0], [0, 0, 0, 0, 1, 0]], bool)
    queries = postings.WeightedTerms(
        np.array([0, 6, 6]), terms, weights, *flags, np.float32([0.1, 0]), np.float32([9, 1])
    )
    work = postings.Accumulators(
        np.zeros((window, 3), np.float32),
        np.empty((sum(map(len, members)), 2), np.int64),
        np.empty(kept, np.int64),
        np.empty((size + 7) // 8, np.uint8),
    )
    bitmaps = postings.Bitmaps(terms, np.packbits(by_term > 0, axis=1, bitorder="little"))
    out = postings.Matches(*(np.empty((2, kept), dtype) for dtype in (np.int64, np.float32, bool)))
    postings.best_matches(own, postings.Collection(lengths, 0.25, 0.5, is_excluded), queries, bitmaps, work, out)
    shares = (by_term / (by_term + 0.25 + 0.5 * lengths) + 0.1) * (by_term > 0)
    scanned = [1, 2, 4] @ shares[:3]
    order = np.argsort(-(scanned + 1000 * (by_term[[0, 3]] > 0).all(axis=0)), kind="stable")
    is_found = out.documents[0] >= 0
    found = out.documents[0, is_found]
    assert sorted(found) == sorted(order[(scanned[order] > 0) & ~is_excluded[order]][:kept])
    np.testing.assert_allclose(out.scores[0, is_found], (scanned + 5 * shares[3])[found], atol=1e-4)
    np.testing.assert_array_equal(out.are_exact[0, is_found], (by_term[[0, 3]] > 0).all(axis=0)[found])
    assert (out.documents[1] == -1).all()
    assert not work.sums.any()


def test_answers_share_one_copy_of_a_passage(index):
    index.add(["loan " * 999 + "zebra"])
    assert index.search("zebra")[0]["text"] is index.search("zebra loan")[0]["text"]


def test_a_large_index_finds_the_only_document_with_two_common_words(monkeypatch):
    monkeypatch.setattr(ranking, "_SMALL", 100)
    documents = [f"{'shirt' if k % 5 else 'red'} item{k % 50}" for k in range(3000)]
    index = DocumentIndex.build([*documents, "red shirt item1 size1"], dim=4)
    assert index.search("red shirt")["document"][0] == 3000
