import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastvec
from fastvec import Vectors
from fastvec.settings import METHODS
from fastvec.sklearn import Embedder, TextClassifier

from .classify.conftest import tickets

TOPICS = [["refund", "payment", "charged", "invoice"], ["delivery", "parcel", "courier", "shipping"]]
LABELS = [k % 2 for k in range(120)]
TEXTS = [f"My {' '.join(np.random.default_rng(k).choice(TOPICS[k % 2], 3))}, please!" for k in range(120)]
READY = Vectors(["a", "b", "c"], [[1, 0], [3, -2], [0, 1]])


def test_a_pipeline_classifies_misspelled_texts_and_survives_joblib(tmp_path):
    pipeline = make_pipeline(Embedder(dim=16), LogisticRegression()).fit(TEXTS, LABELS)
    joblib.dump(pipeline, tmp_path / "pipeline.joblib")
    loaded, unseen = joblib.load(tmp_path / "pipeline.joblib"), ["refunds paymentt", "deliveries parcell"]
    assert loaded.predict(unseen).tolist() == [0, 1]
    np.testing.assert_array_equal(loaded.predict_proba(unseen), pipeline.predict_proba(unseen))


@pytest.mark.slow
def test_a_search_on_two_processes_sets_training_options():
    pipeline = make_pipeline(Embedder(method="svd"), LogisticRegression())
    search = GridSearchCV(pipeline, {"embedder__dim": [3], "embedder__max_vocab": [4, 10]}, cv=2, n_jobs=2)
    settings = search.fit(TEXTS, LABELS).best_estimator_[0].vectors_.settings
    assert (search.best_score_, settings.dim, settings.max_vocab) == (1, 3, 10)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_repeats_in_a_clone(method):
    first = Embedder(method=method, dim=4, seed=3)
    np.testing.assert_array_equal(first.fit_transform(TEXTS), clone(first).fit(TEXTS).transform(TEXTS))


def test_clones_share_ready_vectors_and_are_unfitted():
    embedder = Embedder(READY, pooling="max").set_output(transform="pandas").fit(["a b"])
    twin = clone(embedder)
    assert twin.vectors is embedder.vectors is READY
    with pytest.raises(NotFittedError):
        twin.transform(["a"])
    frame = twin.fit_transform(pd.Series(["a", "b c"], index=[7, 9]))
    assert (list(frame.columns), list(frame.index)) == (["max_0", "max_1"], [7, 9])
    assert repr(Embedder(dim=5)) == "Embedder(dim=5)"


def test_features_are_the_mean_and_maximum_of_distinct_words(tmp_path):
    READY.save(tmp_path / "ready.txt")
    features = Embedder(tmp_path / "ready.txt", rescale=False).fit_transform(["A a b unknown", ["c"], None])
    assert features.tolist() == [[2, -1, 3, 0], [0, 1, 0, 1], [0, 0, 0, 0]]


def test_a_rescaled_row_depends_only_on_its_document():
    embedder = Embedder(READY).fit(["a b", "c", "b c"])
    features = embedder.transform(["a", "b c", ""])
    np.testing.assert_allclose(np.linalg.norm(features[:, :2], axis=1), [4, 4, 0], rtol=1e-5)
    np.testing.assert_allclose(features[1:2], embedder.transform(["b c"]), rtol=1e-5)


def test_columns_in_any_shape_give_the_same_features():
    frame = pd.DataFrame({"text": ["a b", "c", None], "other": 1})
    expected = Embedder(READY).fit_transform(["a b", "c", ""])
    for column in (frame["text"], frame[["text"]], frame[["text"]].to_numpy(), iter(frame["text"])):
        np.testing.assert_array_equal(Embedder(READY).fit(["a b", "c", ""]).transform(column), expected)
    np.testing.assert_array_equal(ColumnTransformer([("e", Embedder(READY), "text")]).fit_transform(frame), expected)


def test_baskets_of_integers_train_without_subwords():
    assert Embedder(dim=4).fit_transform([[1, 2, 3], [3, 4]] * 20).shape == (40, 8)


def test_mistakes_are_named():
    for call, message in [
        (lambda: Embedder(dimm=3), "did you mean 'dim'"),
        (lambda: Embedder(READY, dim=3).fit(["a"]), "dim applies to training"),
        (lambda: Embedder(READY, method="cbow").fit(["a"]), "method applies to training"),
        (lambda: Embedder(pooling="sum").fit(TEXTS), "pooling must be one of"),
        (lambda: Embedder(window=0).fit(TEXTS), "window must be"),
        (lambda: Embedder().fit("one text"), "in a list"),
        (lambda: Embedder().fit([]), "no documents"),
        (lambda: Embedder().fit(pd.DataFrame({"a": TEXTS, "b": TEXTS})), "2 columns"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
    with pytest.warns(UserWarning, match="2 of 3 documents have no known token"):
        Embedder(READY).fit(["x", "y", "a"])


def test_a_fitted_embedder_pickles_only_what_makes_its_features():
    texts = tickets(300)[0]
    embedder = Embedder(dim=100, epochs=1).fit(texts)
    again = pickle.loads(pickled := pickle.dumps(embedder))
    assert len(pickled) < len(pickle.dumps(embedder.vectors_)) / 5
    assert again.vectors_.settings == embedder.vectors_.settings
    np.testing.assert_array_equal(again.transform(unseen := [f"{text}s" for text in texts]), embedder.transform(unseen))

    given = Embedder(embedder.vectors_, rescale=False).fit(texts)
    again = pickle.loads(pickled := pickle.dumps(given))
    assert len(pickled) < len(pickle.dumps(embedder.vectors_)) / 2
    np.testing.assert_array_equal(clone(again).fit_transform(unseen), given.transform(unseen))


def test_a_fitted_classifier_pickles_without_what_it_started_from():
    texts, labels = tickets(300)
    estimator = TextClassifier(init=(vectors := fastvec.train(texts, subwords=True, epochs=1))).fit(texts, labels)
    again = pickle.loads(pickled := pickle.dumps(estimator))
    assert len(pickled) < len(pickle.dumps(estimator.classifier_)) + 2000
    assert estimator.init is clone(estimator).init is vectors
    np.testing.assert_array_equal(again.predict_proba(texts), estimator.predict_proba(texts))
    with pytest.raises(ValueError, match="set_params"):
        again.fit(texts, labels)


def test_copies_keep_what_pickles_leave_out_and_later_changes_count():
    model = fastvec.train(TEXTS, dim=2, min_count=1)
    embedder, estimator = Embedder(dim=2, rescale=False).fit(TEXTS), TextClassifier(init=model).fit(TEXTS, LABELS)
    for way in (copy.copy, copy.deepcopy):
        assert way(estimator).init == model
        assert not way(embedder).vectors_._space.is_compact
        np.testing.assert_array_equal(way(embedder).transform(TEXTS), embedder.transform(TEXTS))
    assert pickle.loads(pickle.dumps(Embedder(model).fit(TEXTS).set_params(vectors=READY))).vectors == READY
    embedder.vectors_ = READY
    for same in (embedder, pickle.loads(pickle.dumps(embedder))):
        assert same.transform(["b"]).tolist() == [[3, -2, 3, -2]]


def beside_logistic_regression(y, sample_weight=None, **options):
    ours = TextClassifier(**options).fit(TEXTS, y, sample_weight)
    features = READY.matrix[LABELS]
    theirs = LogisticRegression(**options).fit(features, y, sample_weight)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert ours.predict_proba(TEXTS).shape == theirs.predict_proba(features).shape
    return ours


@pytest.mark.parametrize("names", [["['a']", "['b']"], ["a,b", "a"], ["Yes", "yes"], ["NULL", " x"], ["1", "1.0"]])
def test_labels_stay_exactly_as_they_are(names):
    y = [names[label] for label in LABELS]
    assert beside_logistic_regression(y).predict(TEXTS).tolist() == y


def test_a_class_of_weight_0_keeps_its_column():
    y = np.array(["a"] * 6 + ["bc"[label] for label in LABELS[6:]])
    by_rows = beside_logistic_regression(y, sample_weight=(y != "a").astype(float))
    by_class = beside_logistic_regression(y, class_weight={"a": 0, "b": 1, "c": 1})
    for fitted in (by_rows, by_class):
        assert fitted.predict(TEXTS[6:]).tolist() == y[6:].tolist()
        assert fitted.predict_proba(TEXTS)[:, 0].max() < 0.01


def test_a_fold_may_lack_a_class_that_has_a_weight():
    beside_logistic_regression(LABELS, class_weight={0: 1, 1: 2, 2: 5})


@pytest.mark.parametrize("y", [np.linspace(0, 1, 120), np.arange(240).reshape(120, 2) % 3])
def test_a_continuous_or_multi_output_y_is_refused(y):
    with pytest.raises(ValueError, match="continuous|1d array"):
        TextClassifier().fit(TEXTS, y)


@pytest.mark.parametrize("form", [list, pd.Series])
@pytest.mark.parametrize(
    ("missing", "names"), [(None, "xy"), ("", "xy"), (np.nan, "xy"), (np.nan, [0, 1]), (None, [0, 1])]
)
def test_rows_without_a_label_are_skipped(missing, names, form):
    y = [missing, *(names[label] for label in LABELS[1:])]
    with pytest.warns(UserWarning, match="label"):
        fitted = TextClassifier(class_weight={names[0]: 2}).fit(TEXTS, form(y))
    assert fitted.classes_.tolist() == list(names)
    assert fitted.predict(TEXTS[1:]).tolist() == y[1:]
