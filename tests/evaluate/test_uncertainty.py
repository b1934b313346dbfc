"""Samples of a corpus, and the two questions that they answer: stability and shift."""

import itertools
import json
import shlex

import numpy as np
import pytest
import tqdm.auto

import fastvec
from bench.synthetic import COMMON, id_batches
from fastvec import Corpus, evaluate, plot
from fastvec.cli import main
from fastvec.corpus.selection import Pool, Sample
from fastvec.corpus.tokens import END
from fastvec.evaluate import change, resampling
from fastvec.settings import METHODS

from ..conftest import TOPICS

QUICK = {"dim": 16, "epochs": 5, "threads": 1}


def documents(seed, tokens=60_000):
    return np.concatenate(list(id_batches(tokens, 600, TOPICS, seed))).tolist()


def spelled(rows):
    return [[f"w{word}" for word in row] for row in rows]


def read(sample):
    tokens = np.concatenate(list(sample._tokens.blocks()))
    parts = np.split(tokens, np.flatnonzero(tokens == END) + 1)[:-1]
    return [[sample._vocabulary.words[k] for k in part[:-1]] for part in parts]


@pytest.fixture(scope="module")
def ragged():
    """Two corpora whose vocabularies differ, with documents of any length."""
    generator = np.random.default_rng(0)
    parts = [
        [generator.zipf(1.5, generator.integers(1, 30)) % 60 + 9 * k for _ in range(n)] for k, n in [(0, 90), (1, 30)]
    ]
    return [spelled(part) for part in parts]


def test_a_sample_reads_as_the_corpus_of_its_documents_would(ragged):
    pool, pooled, generator = (
        Pool([Corpus.build(part) for part in ragged]),
        ragged[0] + ragged[1],
        np.random.default_rng(0),
    )
    for size in (1, 7, 120, 300):
        chosen = generator.integers(120, size=size)
        sample, built = Sample(pool, chosen), Corpus.build([pooled[k] for k in sorted(chosen)])
        assert read(sample) == list(built)
        assert list(sample._vocabulary.counts) == built.counts.tolist()
        assert [built.count(word) for word in sample._vocabulary.words] == built.counts.tolist()
        assert (sample.n_tokens, sample._tokens.longest_document) == (built.n_tokens, built._tokens.longest_document)
        whole = np.concatenate(list(sample._tokens.blocks(13)))
        for start, length in generator.integers(len(whole), size=(30, 2)):
            assert sample._tokens.read(start, start + length + 1).tolist() == whole[start : start + length + 1].tolist()


def test_a_sample_of_an_overwritten_file_is_an_error(ragged, tmp_path):
    path = tmp_path / "corpus.parquet"
    sample = Sample(Pool([Corpus.build(ragged[0], path=path)]), np.arange(50))
    try:
        path.write_bytes(b"")
    except OSError:
        pytest.skip("this system lets nobody overwrite a mapped file")
    with pytest.raises(ValueError, match="overwritten"):
        sample._tokens.read(0, 10)


def test_blocks_are_neighbouring_documents_of_one_corpus_and_deals_keep_the_real_sizes():
    corpora = [Corpus.build(documents(0, tokens)) for tokens in (120_000, 8_000)]
    pool = Pool(corpora)
    sizes = np.bincount(pool.blocks)
    assert set(np.diff(pool.blocks)) == {0, 1}
    assert (sizes.min(), sizes.max(), len(set(pool.blocks[1200:]))) == (5, 5, 16)  # The small corpus sets the size.
    splits = pool.splits(np.random.default_rng(0), 20)
    assert splits[0][pool.blocks].tolist() == [True] * 1200 + [False] * 80
    assert (splits @ sizes).tolist() == [1200] * 21
    assert len(np.unique(splits, axis=0)) == 21


def test_training_on_a_sample_equals_training_on_its_documents(ragged):
    sample = Pool([Corpus.build(ragged[0])]).resampled(np.random.default_rng(0), 12)
    assert set(sample._vocabulary.words[:12]) == set(Corpus.build(ragged[0]).words[:12])
    retrain = resampling.Retraining("svd", {"dim": 4, "min_count": 1})
    ours, plain = retrain(sample), retrain(Corpus.build(read(sample)))
    cosines = [[model.similarity("w1", word) for word in plain.words] for model in (ours, plain)]
    np.testing.assert_allclose(*cosines, atol=1e-2)


def test_stability_reports_the_runs_figures(ragged, monkeypatch):
    """The rare word is missing from some samples."""
    corpus, runs = Corpus.build([*ragged[0], ["w1", "rare", "w2", "rare"]]), []
    fit = resampling.Plan.fit
    monkeypatch.setattr(resampling.Plan, "fit", lambda *given: runs.append(fit(*given)) or runs[-1])
    monkeypatch.setattr(Corpus, "build", None)  # Nothing is copied.
    table = evaluate.stability(corpus, ["w1", "rare", "w1"], runs=8, topn=3, min_count=2, **QUICK)
    assert 0 < sum("rare" in run for run in runs) < 8
    assert all(corpus.count(word) >= 2 for run in runs for word in run)
    for word in ("w1", "rare"):
        rows = [row for row in table if row["word"] == word]
        listed = [near for run in runs if word in run for near, _ in run.most_similar(word, topn=3)]
        assert {row["neighbour"]: row["share"] for row in rows} == {near: listed.count(near) / 8 for near in listed}
        assert [row["share"] for row in rows] == sorted((row["share"] for row in rows), reverse=True)
        for row in rows:
            cosines = [run.similarity(word, row["neighbour"]) for run in runs if {word, row["neighbour"]} <= run.keys()]
            assert row["mean_cosine"] == pytest.approx(np.mean(cosines), abs=1e-5)
            assert row["spread"] == (pytest.approx(np.std(cosines, ddof=1), abs=1e-3) if cosines[1:] else None)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_steady_neighbours_share_the_words_topic(method):
    options = {"dim": 8} if method == "svd" else QUICK | {"epochs": 40 if method == "glove" else 15}
    table = evaluate.stability(documents(0, 40_000), 61, runs=3, method=method, **options)
    assert sum(row["share"] for row in table) == pytest.approx(10)
    assert np.mean([row["neighbour"] % TOPICS == 61 % TOPICS for row in table[:10]]) >= 0.5  # Chance is 0.2.


@pytest.mark.slow
def test_a_neighbour_that_one_chapter_gives_is_not_steady():
    """The same eight documents, spread through the text, are in nearly every sample."""
    text = documents(0, 102_400)
    chapter = [[[700, 701, 702][k % 3] for k in range(99)] + [1]] * 8
    spread = [row for k in range(8) for row in (chapter[k], *text[127 * k : 127 * (k + 1)])]
    shares = []
    for source in (chapter + text[:1016], spread):
        table = evaluate.stability(source, 700, runs=20, topn=2, **QUICK | {"epochs": 2})
        shares.append(next(row["share"] for row in table if row["neighbour"] == 701))
    assert shares[0] <= 0.8 < 0.95 <= shares[1]


def test_runs_take_half_the_usual_epochs_unless_told(ragged):
    corpus = Corpus.build(ragged[0])
    usual = fastvec.train(corpus, "glove", dim=2).settings.epochs
    for options, expected in [({}, usual // 2), ({"epochs": 7}, 7)]:
        assert resampling.Retraining("glove", options | {"dim": 2})(corpus).settings.epochs == expected


def test_a_seed_repeats_the_samples(ragged):
    first, again, other = (evaluate.stability(ragged[0], "w1", runs=2, seed=seed, **QUICK) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_two_random_halves_have_not_changed(method):
    whole = documents(1, 120_000)
    order = np.random.default_rng(0).permutation(len(whole))
    halves = [[whole[k] for k in half] for half in np.split(order, 2)]
    table = evaluate.shift(*halves, runs=4, method=method, **({"dim": 16} if method == "svd" else QUICK))
    assert len(table) > 400
    assert sum(row["significant"] for row in table) <= len(table) / 100


@pytest.mark.slow
def test_words_swapped_on_purpose_come_first():
    swaps = {60: 71, 71: 60, 83: 104, 104: 83}
    before, after = documents(2), [[swaps.get(word, word) for word in row] for row in documents(3)]
    table = evaluate.shift(before, after, runs=5, **QUICK | {"epochs": 10})
    assert {row["word"] for row in table[:4]} == swaps.keys()
    assert [row["significant"] for row in table[:4]] == [True] * 4
    assert sum(row["significant"] for row in table[4:]) <= 2
    row = next(row for row in table if row["word"] == 60)
    assert (row["before_count"], row["after_count"]) == (np.sum(np.equal(before, 60)), np.sum(np.equal(after, 60)))
    topics = [
        [word % TOPICS for word in row[side] if word >= COMMON] for side in ("before_neighbours", "after_neighbours")
    ]
    assert (topics[0].count(60 % TOPICS) >= 4, topics[1].count(71 % TOPICS) >= 4) == (True, True)
    figure = plot.shift(table, topn=4)
    assert [text.get_text() for text in figure.axes[0].texts] == [str(row["word"]) for row in table[:4]]


def flagged(before, after, **options):
    return {row["word"] for row in evaluate.shift(before, after, runs=2, **QUICK | options) if row["significant"]}


def book(seed):
    """Twenty chapters, each with one word that opens all its documents, among words of another topic."""
    text, generator = np.array(documents(seed, 80_000)), np.random.default_rng(seed + 100)
    for chapter, word in zip(np.split(text, 20), range(200 + 20 * seed, 220 + 20 * seed), strict=True):
        company = generator.integers(12, 100, (len(chapter), 6)) * TOPICS + (word + 1) % TOPICS
        chapter[:, :7] = np.insert(company, 3, word, axis=1)
    return text


@pytest.mark.slow
def test_a_word_that_one_chapter_uses_in_its_own_way_has_not_changed():
    """Spread through the whole of a source, the same uses are a change."""
    before, after = book(0), book(1)
    assert len(flagged(before.tolist(), after.tolist())) <= 2
    shuffled = (np.random.default_rng(0).permutation(text).tolist() for text in (before, after))
    assert len(flagged(*shuffled) & set(range(200, 240))) >= 20


@pytest.mark.slow
def test_flags_repeat_under_another_seed():
    """The swapped words run from frequent to rare, so some are near the threshold."""
    swaps = np.arange(600)
    swaps[60:580:13] = swaps[60:580:13][::-1].copy()
    before, after = book(0).tolist(), swaps[book(1)].tolist()
    found = [flagged(before, after, seed=seed) for seed in range(3)]
    assert min(map(len, found)) >= 15
    assert all(len(a & b) >= 0.75 * len(a) for a, b in itertools.permutations(found, 2))


@pytest.mark.slow
def test_a_word_that_only_became_rare_has_not_changed():
    thinned, generator = set(range(55, 95)), np.random.default_rng(0)
    after = [
        [word for word in row if word not in thinned or generator.random() < 0.07] for row in documents(3, 120_000)
    ]
    table = evaluate.shift(documents(2, 120_000), after, runs=2, **QUICK)
    scores = [row["score"] for row in table if row["word"] in thinned]
    assert len(scores) >= 30
    assert abs(np.mean(scores)) < 1
    assert sum(row["significant"] for row in table) <= 1


@pytest.mark.parametrize(("first", "second"), [(40, 40), (40, 1000), (1000, 40)])
@pytest.mark.slow
def test_few_documents_show_no_change_by_chance(first, second):
    assert flagged(documents(4, 100 * first), documents(5, 100 * second)) == set()


def test_a_word_without_contexts_scores_zero(ragged):
    table = evaluate.shift(ragged[0] + [["alone"]] * 5, ragged[0] + [["alone"]] * 5, runs=2, **QUICK)
    assert next(row["score"] for row in table if row["word"] == "alone") == 0


@pytest.mark.slow
def test_distances_equal_those_of_the_mean_contexts(ragged, block_sizes):
    """The limits are so low that words and pairs come in several batches. The rarest words have no vectors."""
    block_sizes(shift_sums=2000, shift_pairs=20)
    pool, generator = Pool([Corpus.build(part) for part in ragged]), np.random.default_rng(0)
    text, splits = pool.whole(), pool.splits(generator, 2)
    vectors = np.column_stack([generator.normal(size=(31, 4)), np.ones(31)]) * generator.random((31, 1))
    vectors[30] = 0
    found = change.context_distances(text, pool.bounds, vectors.astype(np.float32), 3, np.arange(40), splits)
    rows = [[text._vocabulary.find(word) for word in document] for document in ragged[0] + ragged[1]]
    for split, distances, errors in zip(splits, *found, strict=True):
        sums, totals = np.zeros((2, len(text._vocabulary), 5)), np.zeros((2, 1, 5))
        for part, row in zip(split[pool.blocks].astype(int), rows, strict=True):
            totals[part] += vectors[np.minimum(row, 30)].sum(axis=0)
            for i, j in itertools.permutations(range(len(row)), 2):
                sums[part, row[i]] += max(4 - abs(i - j), 0) / 3 * vectors[min(row[j], 30)]
        with np.errstate(all="ignore"):
            a, b = sums[:, :40] / sums[:, :40, 4:] - totals / totals[..., 4:]
            np.testing.assert_allclose(errors, (1 / sums[:, :40, 4]).sum(axis=0), rtol=1e-4)
        expected = 1 - (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
        np.testing.assert_allclose(distances, expected, atol=1e-4)


def test_scores_do_not_favour_rare_words():
    """By chance alone, rare words' distances are larger."""
    usual = np.geomspace(0.01, 0.5, 4000)
    distances = usual * np.random.default_rng(0).chisquare(10, (100, 4000)) / 10
    scores = change.standard_scores(distances, np.ones_like(distances))
    assert scores[1:].std() == pytest.approx(1)
    assert [band.mean() for band in np.split(scores[0], 4)] == pytest.approx([0] * 4, abs=0.15)


def test_discoveries_follow_benjamini_and_hochberg():
    assert change.discoveries(np.array([0.024, 0.9, 0.02, 0.04])).tolist() == [True, False, True, False]
    assert not change.discoveries(np.array([0.03, 0.9])).any()


def test_text_beside_a_corpus_is_read_as_that_was(ragged):
    before, after = ([" ".join(row).upper() for row in ragged[0][start::2]] for start in (0, 1))
    table = evaluate.shift(Corpus.build(before, tokenizer="whitespace"), after, runs=2, min_count=1, **QUICK)
    assert "W1" in {row["word"] for row in table}


def test_errors_say_what_to_do(ragged):
    text, long = ragged[0], [["w1", "w2"] * 2000]
    for call, message in [
        (lambda: evaluate.stability(text[:3], "w1"), "too few documents.*paragraphs"),
        (lambda: evaluate.shift(text, text + long), "too few documents.*over half"),
        (lambda: evaluate.stability(text, ["w1", "w1x"]), "'w1x' is not in the vocabulary; did you mean"),
        (lambda: evaluate.stability([*text, ["once"]], "once"), "count of 1.*lower min_count"),
        (lambda: evaluate.stability(text, []), "name the words"),
        (lambda: evaluate.stability(text, "w1", runs=1), "runs must be from 2"),
        (lambda: evaluate.stability(text, "w1", checkpoint="c"), "checkpoint applies to a single run"),
        (lambda: evaluate.shift(text, text, cluster=object()), "cluster applies to a single run"),
        (lambda: evaluate.shift(text, text, dimm=3), "did you mean 'dim'"),
        (lambda: evaluate.shift(text, [["x", "y"]] * 20), "no shared words.*lower min_count"),
        (lambda: evaluate.shift(text, [[1, 2]] * 20), "no shared words.*'w1' and 1"),
        (lambda: plot.stability([{"word": "a"}]), "evaluate.stability"),
    ]:
        with pytest.raises((ValueError, TypeError, KeyError), match=message):
            call()


def test_all_runs_share_one_progress_bar(ragged, monkeypatch):
    corpus, bars, make = Corpus.build(ragged[0]), [], tqdm.auto.tqdm
    monkeypatch.setattr(tqdm.auto, "tqdm", lambda **options: bars.append(options["disable"]) or make(**options))
    evaluate.stability(corpus, "w1", runs=3, progress=True, **QUICK)
    evaluate.shift(corpus, corpus, runs=2, progress=True, **QUICK)
    assert bars.count(False) == 2


@pytest.mark.slow
def test_commands(write, tmp_path, monkeypatch, capsys):
    def run(command, status=0):
        assert main([*shlex.split(command), "--runs=2", "--dim=8", "--epochs=2"]) == status
        return capsys.readouterr()[status]

    monkeypatch.chdir(tmp_path)
    for name, seed in [("a.txt", 0), ("b.txt", 1)]:
        write(name, "\n".join(map(" ".join, spelled(documents(seed, 5000)))))
    rows = json.loads(run("stability a.txt b.txt --words w1 w2 --topn 3 --json --plot s.png"))
    assert sum(row["share"] for row in rows) == 6
    assert len(run("shift a.txt b.txt --plot c.svg").splitlines()) == 21
    assert len(run("shift a.txt b.txt --csv").splitlines()) > 50
    assert len(json.loads(run("shift a.txt b.txt --json --limit 1 --topn 2"))[0]["after_neighbours"]) == 2
    assert ((tmp_path / "s.png").read_bytes()[1:4], "<svg" in (tmp_path / "c.svg").read_text()) == (b"PNG", True)
    monkeypatch.setattr(resampling.Plan, "fit", None)  # Mistakes come out before any training.
    assert "add --plot" in run("shift a.txt b.txt --font Absent", 1)
    assert "two sources" in run("shift a.txt", 1)
    assert "format" in run("shift a.txt b.txt --plot c.docx", 1)
    assert "font" in run("stability a.txt --words w1 --plot s.png --font Absent", 1)
