"""Training `Doc2Vec`, with gensim itself as the oracle."""

import copy

import gensim.models
import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument, TaggedLineDocument

from fastvec.gensim import Doc2Vec, epochs, translation

from ..conftest import TOPICS
from .test_gensim import SMALL, TEXT, AfterEpoch, Stream, again, refusals  # noqa: F401

DOCUMENTS = [TaggedDocument(words, [number]) for number, words in enumerate(TEXT)]
FORMS = [{"dm": 0}, {"dm": 0, "dbow_words": 1}, {"dm": 1}, {"dm": 1, "cbow_mean": 0}]
BOTH = pytest.mark.parametrize("dm", [0, 1])


def same(one, other):
    return np.array_equal(one.dv.vectors, other.dv.vectors) and np.array_equal(one.syn1neg, other.syn1neg)


def share_in_topic(model):
    """How often a document's nearest has its topic."""
    vectors = model.dv.get_normed_vectors()[: len(TEXT)]
    return np.mean(np.argsort(vectors @ vectors.T)[:, -2] % TOPICS == np.arange(len(TEXT)) % TOPICS)


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize("loss", [{}, {"hs": 1, "negative": 0}, {"hs": 1}], ids=str)
@pytest.mark.slow
def test_it_learns_what_gensim_learns(form, loss):
    options = SMALL | {"epochs": 8, "sample": 0.01} | form | loss
    ours, theirs = (kind(DOCUMENTS, **options) for kind in (Doc2Vec, gensim.models.Doc2Vec))
    assert vars(ours).keys() == vars(theirs).keys()
    assert share_in_topic(ours) > share_in_topic(theirs) - 0.05 > 0.5
    for part in ("dv", "wv"):
        sizes = [np.linalg.norm(getattr(model, part).vectors) for model in (ours, theirs)]
        assert sizes[0] == pytest.approx(sizes[1], rel=0.3 if ours.dbow_words and ours.hs else 0.15)


@BOTH
def test_long_runs_on_many_workers_with_a_tag_that_all_share(block_sizes, monkeypatch, dm):
    monkeypatch.setattr(epochs.machine, "cores", lambda: 4)
    block_sizes(gensim_jobs_a_thread=1)
    monkeypatch.setattr(translation, "_SHORT_RUN", 0)
    corpus = [TaggedDocument(words, [*tags, "all"]) for words, tags in DOCUMENTS]
    model = Doc2Vec(corpus, dm=dm, sample=0, batch_words=2000, **SMALL | {"workers": 4, "epochs": 8})
    assert epochs.job_words(model) == 4000
    assert share_in_topic(model) > 0.9


@BOTH
def test_tags_words_and_counts_are_gensims(dm):
    corpus = [TaggedDocument(words, [2 * k, f"topic {k % TOPICS}"][: k % 3]) for k, words in enumerate(TEXT)]
    corpus += [TaggedDocument([], ["empty"]), TaggedDocument(TEXT[0], (np.int64(1), ("a", "tuple")))]
    options = SMALL | {"dm": dm, "sample": 0, "min_count": 20}
    ours, theirs = (kind(corpus, **options) for kind in (Doc2Vec, gensim.models.Doc2Vec))
    for part in ("wv", "dv"):
        one, other = getattr(ours, part), getattr(theirs, part)
        assert (one.index_to_key, one.key_to_index) == (other.index_to_key, other.key_to_index)
        np.testing.assert_equal(one.expandos, other.expandos)
    assert (ours.corpus_count, ours.corpus_total_words) == (theirs.corpus_count, theirs.corpus_total_words)
    untouched = (ours.dv.vectors == theirs.dv.vectors).all(axis=1)
    used = {ours.dv.get_index(tag) for words, tags in corpus for tag in tags if words}
    assert set(np.flatnonzero(~untouched)) == used
    corpus.append(TaggedDocument(TEXT[1], ["unknown", 10**12, -1, 0]))
    assert again(ours, corpus, epochs=2) == again(theirs, corpus, epochs=2)


@pytest.mark.parametrize("form", FORMS[:3], ids=str)
def test_a_seed_repeats_however_the_corpus_is_given(form, write):
    path, options = str(write("text.txt", "".join(" ".join(words) + "\n" for words in TEXT))), SMALL | form
    model, in_steps = Doc2Vec(DOCUMENTS, **options), Doc2Vec(**options)
    in_steps.build_vocab(DOCUMENTS)
    again(in_steps, DOCUMENTS, epochs=2)
    assert same(model, in_steps)
    for source in (Stream(lambda _: DOCUMENTS), TaggedLineDocument(path)):
        assert same(model, Doc2Vec(source, **options))
    assert same(model, Doc2Vec(corpus_file=path, **options))
    assert same(model, Doc2Vec(DOCUMENTS, callbacks=[AfterEpoch(id)], **options))
    assert not same(model, Doc2Vec(DOCUMENTS, seed=2, **options))


def moved(model, corpus=None, **options):
    before = model.dv.vectors.copy()
    again(model, corpus, **options)
    return np.linalg.norm(model.dv.vectors - before, axis=1)


def test_a_blank_line_of_a_corpus_file_keeps_its_tag(write):
    path = str(write("text.txt", "a b a\n\nb a b\n"))
    model = Doc2Vec(corpus_file=path, sample=0, **SMALL)
    assert (moved(model, corpus_file=path, total_words=6) > 0).tolist() == [True, False, True]


@BOTH
def test_each_piece_of_a_long_document_has_its_tags(dm):
    model = Doc2Vec(DOCUMENTS, dm=dm, sample=0, **SMALL)
    assert moved(model, [TaggedDocument(["unknown"] * 20_000 + TEXT[0], [3, 5])]).nonzero()[0].tolist() == [3, 5]


@pytest.mark.parametrize("form", FORMS[:3], ids=str)
def test_locks_scale_the_steps_of_tags_and_words(form):
    model = Doc2Vec(DOCUMENTS, **SMALL | form)
    free, words, vectors = copy.deepcopy(model), model.wv.vectors.copy(), model.dv.vectors
    model.dv.vectors_lockf, model.wv.vectors_lockf = np.array([0, 0.5, 1], np.float32), np.array([0, 1], np.float32)
    locked, unlocked = (moved(each, DOCUMENTS, start_alpha=2e-5, end_alpha=2e-5) for each in (model, free))
    assert model.dv.vectors is vectors
    assert not locked[::3].any()
    np.testing.assert_allclose(locked / unlocked, np.resize([0, 0.5, 1], len(locked)), atol=0.05)
    assert (model.wv.vectors[::2] == words[::2]).all()
    assert (model.wv.vectors[1::2] == words[1::2]).all() == (form == {"dm": 0})


def test_a_callback_may_edit_tags_and_their_vectors():
    corpus = copy.deepcopy(DOCUMENTS[:3])

    def meddle(model):
        seen.append((model.dv.vectors != 0.5).any(axis=1).tolist())
        model.dv.vectors[:], corpus[0].tags[0] = 0.5, 1

    seen = []
    Doc2Vec(corpus, callbacks=[AfterEpoch(meddle)], **SMALL)
    assert seen == [[True] * 3, [False, True, True]]


class OwnKernel(Doc2Vec):
    def _do_train_job(self, *job):
        return super()._do_train_job(*job)


@pytest.mark.parametrize(
    ("kind", "options", "reason"),
    [
        (Doc2Vec, {"dm_concat": 1}, "dm_concat=1"),
        (OwnKernel, {}, "own _do_train_job"),
        (Doc2Vec, {"dm": 0, "alpha": 5.0}, "alpha=5"),
    ],
)
def test_what_our_kernels_cannot_do_runs_on_gensims(kind, options, reason, refusals, write):  # noqa: F811
    path = str(write("text.txt", "".join(" ".join(words) + "\n" for words in TEXT[:20])))
    for corpus in ({"documents": DOCUMENTS[:20]}, {"corpus_file": path}):
        assert kind(**corpus, **SMALL | options).syn1neg.any()
        (line,) = refusals()
        assert reason in line


def test_documents_without_any_tag_are_left_to_gensim(refusals):  # noqa: F811
    assert Doc2Vec([TaggedDocument(TEXT[0], [])], **SMALL).syn1neg.any()
    assert "no document has a tag" in refusals()[0]


def test_what_would_hang_or_crash_gensim_is_an_error(caplog):
    assert Doc2Vec(DOCUMENTS[:2], dm=0, window=0, **SMALL).syn1neg.any()  # It has no use for a window.
    with pytest.raises(ValueError, match="window must be at least 1"):
        Doc2Vec(DOCUMENTS[:2], window=0, **SMALL)
    model = Doc2Vec(DOCUMENTS[:2], **SMALL)
    model.build_vocab(DOCUMENTS[:9], update=True)
    with pytest.raises(ValueError, match="9 tags, but vectors for only 2"):
        again(model, DOCUMENTS[:9])
    Doc2Vec([TaggedDocument("a string", [0])], **SMALL)
    assert "should be a list of words" in caplog.text
