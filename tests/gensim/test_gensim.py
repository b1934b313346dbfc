"""The subclasses of gensim's models, with gensim itself as the oracle."""

import copy
import functools
import inspect
import logging
import operator
import threading

import gensim.models
import numpy as np
import pytest
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.word2vec import LineSentence
from gensim.utils import RULE_DEFAULT, RULE_DISCARD

import fastvec
from bench.synthetic import topic_score
from fastvec.gensim import Doc2Vec, FastText, Word2Vec, epochs, sentences, translation
from fastvec.kernels import word2vec as word2vec_kernels

from ..conftest import TOPICS

# 200 sentences of 100 words. Each keeps to one topic, and word w has topic w % TOPICS.
RANKS = (41 ** np.random.default_rng(0).random((200, 100))).astype(int)
NUMBERS = (100 + TOPICS * RANKS + np.arange(200)[:, None] % TOPICS).tolist()
TEXT = [list(map(str, sentence)) for sentence in NUMBERS]
SMALL = {"vector_size": 12, "workers": 1, "epochs": 2, "min_count": 1}
BOTH = pytest.mark.parametrize(("kind", "more"), [(Word2Vec, {}), (FastText, {"bucket": 500})], ids=["words", "ngrams"])


@pytest.fixture(autouse=True)
def refusals(caplog):
    """Unless a test takes them, it fails on any sign that gensim's kernels ran."""

    def take():
        found = [record.message for record in caplog.get_records("call") if "own kernels" in record.message]
        caplog.clear()
        return found

    yield take
    assert take() == []


def original(kind):
    return getattr(gensim.models, kind.__name__)


def same(one, other):
    return one.wv.index_to_key == other.wv.index_to_key and np.array_equal(one.wv.vectors, other.wv.vectors)


def again(model, corpus=TEXT, **options):
    return model.train(corpus, **{"total_examples": len(TEXT), "epochs": 1} | options)


class Stream:
    def __init__(self, passes):
        self.passes, self.reads = passes, 0

    def __iter__(self):
        self.reads += 1
        yield from self.passes(self.reads)


class AfterEpoch(CallbackAny2Vec):
    def __init__(self, action):
        self.on_epoch_end = action


@pytest.mark.parametrize("kind", [Word2Vec, FastText, Doc2Vec])
def test_signatures_are_gensims(kind):
    assert issubclass(kind, original(kind))
    assert inspect.signature(kind) == inspect.signature(original(kind))
    assert inspect.signature(kind.train) == inspect.signature(original(kind).train)


@pytest.mark.parametrize(
    "options",
    [
        {"sg": 1},
        {"sg": 1, "shrink_windows": False, "ns_exponent": 0, "negative": 9},
        {"sg": 1, "hs": 1, "negative": 0},
        {"sg": 0},
        {"sg": 0, "cbow_mean": 0},
        {"sg": 0, "hs": 1},
    ],
    ids=str,
)
@pytest.mark.slow
def test_it_learns_what_gensim_learns(options, monkeypatch):
    if options.get("hs"):
        monkeypatch.setattr(translation, "_SHORT_RUN", 0)
    settings = SMALL | {"epochs": 4, "sample": 0.01, "compute_loss": True} | options
    ours, theirs = (kind(TEXT, **settings) for kind in (Word2Vec, gensim.models.Word2Vec))
    assert vars(ours).keys() == vars(theirs).keys()
    assert ours.get_latest_training_loss() == pytest.approx(theirs.get_latest_training_loss(), rel=0.15)
    assert ours.min_alpha_yet_reached == theirs.min_alpha_yet_reached
    assert topic_score(fastvec.Vectors.from_gensim(ours.wv), TOPICS) > 0.95
    if ours.hs:  # gensim's own code walks its tree over the nodes that we trained.
        assert ours.score(TEXT, len(TEXT)).sum() == pytest.approx(theirs.score(TEXT, len(TEXT)).sum(), rel=0.02)


@pytest.mark.parametrize("sg", [0, 1])
def test_ngrams_give_unseen_words_their_topic(sg):
    text = [[f"{'abcde'[word % TOPICS] * 3}{word}" for word in sentence] for sentence in NUMBERS]
    model = FastText(text, **SMALL | {"sg": sg, "epochs": 4, "sample": 0.01, "bucket": 5000})
    for letter in "abcde":
        guesses = model.syn1neg @ model.wv[letter * 3 + "x"]  # Untrained n-grams would predict nothing.
        assert {model.wv.index_to_key[row][0] for row in np.argsort(-guesses)[:10]} == {letter}


@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 20},
        {"sorted_vocab": 0, "null_word": 1},
        {"max_vocab_size": 150},
        {"max_final_vocab": 50},
        {"trim_rule": lambda word, *_: RULE_DISCARD if word % 2 else RULE_DEFAULT},
    ],
    ids=lambda options: next(iter(options)),
)
@pytest.mark.slow
def test_the_vocabulary_and_the_counts_of_words_trained_are_gensims(options):
    corpus = [[], *NUMBERS, [("a", "tuple"), 1.5] * ("trim_rule" not in options), []]
    ours, theirs = (kind(corpus, sample=0, **SMALL | options) for kind in (Word2Vec, gensim.models.Word2Vec))
    assert ours.wv.index_to_key == theirs.wv.index_to_key
    assert ours.wv.expandos["count"].tolist() == theirs.wv.expandos["count"].tolist()
    assert (ours.corpus_count, ours.corpus_total_words) == (theirs.corpus_count, theirs.corpus_total_words)
    assert again(ours, corpus, epochs=2) == again(theirs, corpus, epochs=2)


def test_thinning_and_rates_are_gensims():
    def run(kind):
        class Watched(kind):
            def _get_next_alpha(self, *progress):
                rates.append(super()._get_next_alpha(*progress))
                return rates[-1]

        rates, model = [], Watched(batch_words=2500, **SMALL)
        model.build_vocab(TEXT)
        trained, _ = again(model, epochs=2, start_alpha=0.05, end_alpha=0.01)
        again(model, total_examples=None, total_words=30_000)
        return trained, rates

    (ours, our_rates), (theirs, their_rates) = run(Word2Vec), run(gensim.models.Word2Vec)
    assert ours == pytest.approx(theirs, rel=0.03)
    assert our_rates == their_rates


@BOTH
def test_a_seed_repeats_however_the_corpus_is_given(kind, more, write):
    path = write("text.txt", "".join(" ".join(sentence) + "\n" for sentence in TEXT))
    options = SMALL | more
    model, in_steps = kind(TEXT, **options), kind(**options)
    in_steps.build_vocab(TEXT)
    again(in_steps, epochs=2)
    assert same(model, in_steps)
    for source in (tuple(TEXT), Stream(lambda _: TEXT), LineSentence(path)):
        assert same(model, kind(source, **options))
    assert same(model, kind(corpus_file=str(path), **options))
    assert same(model, kind(TEXT, callbacks=[CallbackAny2Vec()], **options))
    assert not same(model, kind(TEXT, seed=2, **options))


def test_files_are_read_once_and_other_iterables_each_epoch(write, block_sizes, monkeypatch):
    path, reads, read = str(write("text.txt", "a b c\n" * 9)), [], LineSentence.__iter__
    monkeypatch.setattr(LineSentence, "__iter__", lambda self: reads.append(self.source) or read(self))
    block_sizes(recorded_bytes=1)
    read_file = sentences.LineFile.__iter__
    monkeypatch.setattr(sentences.LineFile, "__iter__", lambda self: reads.append(self.path) or read_file(self))
    Word2Vec(corpus_file=path, **SMALL)
    again(Word2Vec(LineSentence(path), **SMALL), LineSentence(path), epochs=3)
    assert reads == [path] * 3

    class Fresh(list):
        def __iter__(self):
            return iter(stream)

    stream = Stream(lambda number: TEXT[:number])
    assert again(Word2Vec(TEXT, sample=0, **SMALL), Fresh(), epochs=3) == (600, 600)


def test_a_stream_is_read_while_training_runs(block_sizes, monkeypatch):
    model, ahead, train = Word2Vec(TEXT, batch_words=2000, **SMALL), threading.Event(), word2vec_kernels.train

    def passes(_):
        yield from TEXT[:60]
        ahead.set()

    def train_once_read(*arguments):
        assert ahead.wait(60)
        train(*arguments)

    block_sizes(gensim_jobs_a_round=1)
    monkeypatch.setattr(word2vec_kernels, "train", train_once_read)
    assert again(model, Stream(passes))[1] == 6000


def test_an_error_in_a_stream_reaches_the_caller_and_earlier_steps_stay():
    model = Word2Vec(**SMALL)
    model.build_vocab(TEXT)
    with pytest.raises(IndexError):
        again(model, Stream(lambda _: (TEXT[k] for k in range(len(TEXT) + 1))))
    assert model.syn1neg.any()


def test_many_workers_train_every_word(block_sizes, monkeypatch):
    monkeypatch.setattr(epochs.machine, "cores", lambda: 4)
    block_sizes(gensim_jobs_a_thread=1)
    for corpus in (TEXT, Stream(lambda _: TEXT)):
        model = Word2Vec(TEXT, sg=1, sample=0, batch_words=2000, **SMALL | {"workers": 4})
        assert again(model, corpus, epochs=3) == (60_000, 60_000)
        assert topic_score(fastvec.Vectors.from_gensim(model.wv), TOPICS) > 0.8


def test_batches_hold_each_word_once():
    generator = np.random.default_rng(0)
    for _ in range(20):
        corpus = [range(length) for length in generator.choice([0, 1, 7, 40, 10_000, 20_001], generator.integers(8))]
        made = list(sentences.jobs_of(corpus, iter, int(generator.integers(1, 60))))
        assert [word for batch in made for word in batch.ids if word >= 0] == [word for one in corpus for word in one]
        assert sum(batch.sentences for batch in made) == len(corpus)
        assert sum(batch.words for batch in made) == sum(map(len, corpus))


@BOTH
def test_callbacks_see_and_may_change_the_model_and_the_list(kind, more):
    corpus, seen = list(TEXT), []

    def meddle(model):
        seen.append(model.syn1neg.copy())
        model.syn1neg[:] = 7
        corpus.clear()

    kind(corpus, callbacks=[AfterEpoch(meddle)], **SMALL | more)
    assert 0 < np.abs(seen[0]).max() < 7
    assert (seen[1] == 7).all()


@pytest.mark.parametrize("sg", [0, 1])
def test_vectors_lockf_scales_each_words_steps(sg):
    model = Word2Vec(TEXT, sg=sg, **SMALL)
    free, vectors, before = copy.deepcopy(model), model.wv.vectors, model.wv.vectors.copy()
    model.wv.vectors_lockf = np.array([0, 0.5, 1], np.float32)  # gensim repeats a short one.
    for each in (model, free):
        again(each, start_alpha=2e-5, end_alpha=2e-5)
    assert model.wv.vectors is vectors
    shares = np.linalg.norm(vectors - before, axis=1) / np.linalg.norm(free.wv.vectors - before, axis=1)
    assert not shares[::3].any()
    np.testing.assert_allclose(shares, np.resize([0, 0.5, 1], len(shares)), atol=0.05)


@BOTH
def test_an_updated_vocabulary_trains_on(kind, more):
    model, news = kind(TEXT, hs=1, **SMALL | more), [["brand", "new"] * 20] * 20
    model.build_vocab(news, update=True)
    before = model.wv["brand"].copy()
    assert again(model, news)[1] == 800
    assert not np.array_equal(before, model.wv["brand"])
    assert model.syn1neg[model.wv.get_index("new")].any()


class OwnKernel(Word2Vec):
    def _do_train_job(self, *job):
        return super()._do_train_job(*job)


@pytest.mark.parametrize(
    ("kind", "options", "reason"),
    [
        (OwnKernel, {}, "OwnKernel has its own _do_train_job"),
        (Word2Vec, {"workers": -1}, "nothing is learned"),
        (Word2Vec, {"vector_size": 5000}, "dim must be"),
        (Word2Vec, {"sg": 1, "alpha": 5.0}, "alpha=5"),
        (FastText, {"cbow_mean": 0, "bucket": 50}, "cbow_mean"),
    ],
)
def test_what_our_kernels_cannot_do_runs_on_gensims_with_one_line(kind, options, reason, refusals):
    model = kind(TEXT[:20], **SMALL | options)
    assert np.isfinite(model.wv.vectors).all()
    assert again(model, TEXT[:20])[1] == (2000 if model.workers > 0 else 0)
    (line,) = refusals()
    assert reason in line


def test_a_little_text_for_a_large_vocabulary_is_left_to_gensim(refusals, monkeypatch):
    model = Word2Vec(TEXT, **SMALL)
    monkeypatch.setattr(translation, "_QUICK_WORDS", 10)
    for length in (5, 6):
        assert again(model, [TEXT[0][:length]])[1] == length
    assert len(refusals()) == 1


def test_words_too_short_for_any_ngram():
    model = FastText([["a", "b"] * 9], min_n=5, bucket=9, sample=0, **SMALL)
    assert model.syn1neg.any()


def test_locked_ngrams_stay(refusals):
    model = FastText(TEXT, bucket=50, **SMALL)
    model.wv.vectors_ngrams_lockf[:], before = 0, model.wv.vectors_ngrams.copy()
    again(model)
    np.testing.assert_array_equal(model.wv.vectors_ngrams, before)
    assert "vectors_ngrams_lockf" in refusals()[0]


def test_what_would_hang_or_crash_gensim_is_an_error(caplog):
    with pytest.raises(ValueError, match="window must be at least 1"):
        Word2Vec(TEXT, window=0)
    model = Word2Vec(TEXT, **SMALL)
    model.wv.add_vectors(["added"], np.ones((1, 12)))
    with pytest.raises(ValueError, match="update=True"):
        again(model)
    with caplog.at_level(logging.WARNING):
        Word2Vec(iter(TEXT), **SMALL)
    assert "an iterator can be read only once" in caplog.text


@pytest.mark.parametrize("options", [{}, {"sg": 1, "hs": 1}], ids=str)
@pytest.mark.parametrize("corpus", [[["a"]], [["a"] * 9], [["a"], ["b"], []]], ids=str)
@pytest.mark.slow
def test_the_smallest_corpora(corpus, options):
    assert np.isfinite(Word2Vec(corpus, sample=0, **SMALL | options).wv.vectors).all()


def mean_cosine(model):
    return float(np.linalg.norm(model.wv.get_normed_vectors().mean(axis=0)) ** 2)


@pytest.mark.parametrize("short_run", [0, 10**9])
def test_cbow_with_much_noise_and_wide_windows_takes_gensims_step(monkeypatch, short_run):
    monkeypatch.setattr(translation, "_SHORT_RUN", short_run)
    options = SMALL | {"negative": 20, "window": 10, "sample": 0, "epochs": 1, "vector_size": 30}
    ours, theirs = (kind(TEXT, **options) for kind in (Word2Vec, gensim.models.Word2Vec))
    assert mean_cosine(ours) == pytest.approx(mean_cosine(theirs), abs=0.05)
    assert np.linalg.norm(ours.wv.vectors) == pytest.approx(np.linalg.norm(theirs.wv.vectors), rel=0.15)


@pytest.mark.parametrize(("sg", "short_run"), [(0, 0), (0, 10**9), (1, 0)])
def test_a_noise_word_that_is_the_target_is_skipped(monkeypatch, sg, short_run):
    monkeypatch.setattr(translation, "_SHORT_RUN", short_run)
    text = np.random.default_rng(0).choice(list("abcd"), (500, 20), p=[0.7, 0.1, 0.1, 0.1]).tolist()
    ours, theirs = (kind(text, sg=sg, sample=0, **SMALL) for kind in (Word2Vec, gensim.models.Word2Vec))
    chances = [dict(model.predict_output_word(["a", "b"]))["a"] for model in (ours, theirs)]
    assert chances[0] == pytest.approx(chances[1], abs=0.06)
    assert chances[0] > 0.5  # With no skipping it is 0.35.


def test_edits_inside_sentences_and_files_are_seen(write):
    def trained(wrap):
        corpus, generator = copy.deepcopy(TEXT[:20]), np.random.default_rng(0)
        shuffling = AfterEpoch(lambda _: [generator.shuffle(sentence) for sentence in corpus])
        return Word2Vec(wrap(corpus), callbacks=[shuffling], **SMALL)

    assert same(trained(lambda corpus: corpus), trained(lambda corpus: Stream(lambda _: corpus)))
    model, path = Word2Vec(TEXT, sample=0, **SMALL), write("a.txt", "105 110")
    growing = AfterEpoch(lambda _: path.write_text("105 110 105"))
    assert again(model, LineSentence(path), epochs=2, callbacks=[growing]) == (5, 5)


def test_an_override_of_an_epoch_may_edit_vectors_and_locks():
    class Pinning(Word2Vec):
        def _train_epoch(self, *arguments, **options):
            if options["cur_epoch"]:
                self.wv.vectors[:], self.wv.vectors_lockf = 0.5, np.zeros(1, np.float32)
            return super()._train_epoch(*arguments, **options)

    assert (Pinning(TEXT, **SMALL).wv.vectors == 0.5).all()


@pytest.mark.parametrize("name", ["train_batch_sg", "Word2Vec._do_train_job", "Word2Vec._train_epoch"])
def test_what_is_replaced_inside_gensim_is_called(monkeypatch, refusals, name):
    calls, real = [], operator.attrgetter(name)(gensim.models.word2vec)
    noting = functools.wraps(real)(lambda *given, **more: calls.append(1) or real(*given, **more))
    monkeypatch.setattr(f"gensim.models.word2vec.{name}", noting)
    Word2Vec(TEXT[:5], sg=1, **SMALL)
    assert calls
    assert name.rpartition(".")[2] in refusals()[0]


def test_unknown_words_train_no_row_after_a_key_is_deleted():
    model = Word2Vec(TEXT, sample=0, **SMALL)
    del model.wv.key_to_index[model.wv.index_to_key[3]]
    before = model.wv.vectors.copy()
    assert again(model, [["unknown", "other"] * 9]) == (0, 18)
    np.testing.assert_array_equal(model.wv.vectors, before)


def test_a_corpus_file_is_bytes_split_at_ascii_spaces(write):
    invalid, valid = write("a", b"new\xc2\xa0york \xff is\tbig\r\n" * 9), write("b", "new\xa0york is big\n" * 9)
    for kind in (Word2Vec, gensim.models.Word2Vec):
        model = kind(sample=0, **SMALL)
        model.build_vocab_from_freq({"new\xa0york": 9, "is": 9, "big": 9})
        assert model.train(corpus_file=str(invalid), total_words=36, epochs=1) == (27, 36)
        model = kind(corpus_file=str(valid), sample=0, **SMALL)
        assert sorted(model.wv.index_to_key) == ["big", "is", "new", "york"]
        assert model.train(corpus_file=str(valid), total_words=36, epochs=1)[0] == 18


def test_a_huge_window_weighs_a_short_baskets_items_alike():
    model = Word2Vec(TEXT, window=1000, **SMALL)
    shape = translation.window_step(model, 10**8, 8).architecture.shape
    weights = shape.weights.reshape(-1, 4)[1 - shape.low :, 0]
    assert weights[0] == pytest.approx(weights[6], rel=0.02)


def test_cbow_among_few_words_takes_gensim_s_own_steps_however_long_the_run():
    model = Word2Vec(TEXT, **SMALL)
    assert translation.window_step(model, 10**9, 20).architecture.window.one_centre_per_step
